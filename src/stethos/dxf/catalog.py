"""The XML system catalog."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from stethos._base.files import PathLike
from stethos._base.outputs import write_whole
from stethos._base.typed import Kind
from stethos.errors import InputError, Location, suggest
from stethos.system import Catalog, Port

NAMESPACE = "urn:org:dx-competition:system"
MAX_BYTES = 128 << 20

_SCHEMA = "http://www.w3.org/2001/XMLSchema-instance"
_XSI_TYPE = f"{{{_SCHEMA}}}type"
_DATA_TYPES: dict[Kind, str] = {"bool": "bool", "int": "int", "float": "real", "string": "string"}
_KINDS: dict[str, Kind] = {name: kind for kind, name in _DATA_TYPES.items()}
_KINDS |= {"boolean": "bool", "integer": "int", "float": "float", "double": "float"}

Element = Any  # lxml's


class _Type(NamedTuple):
    fault_modes: tuple[str, ...]
    sensor: Port | None


def read_catalog(path: PathLike) -> Catalog:
    """A system's catalog from DXF's XML.

    Every component is in `types`, in the file's order, even one that cannot fail.
    """
    from stethos._base.xml import read_xml

    return _CatalogReader(str(path)).catalog(read_xml(path, MAX_BYTES))


class _CatalogReader:
    def __init__(self, name: str) -> None:
        self._name = name

    def catalog(self, root: Element) -> Catalog:
        systems = root.findall("{*}systems/{*}system")
        if len(systems) != 1:
            raise self._error(root, f"a DXF catalog has one <system>, and this has {len(systems)}")
        declared = self._types(root)
        types: dict[str, str] = {}
        commands = {}
        for name, component in self._named(systems[0], "{*}components/{*}component"):
            types[name] = self._reference(component, "componentType", declared, "component type")
            for command in component.iterchildren("{*}command"):
                commands[self._text(command, "name")] = self._port(command, "commandValue")
        connections = tuple(
            (self._reference(connection, "c1", types), self._reference(connection, "c2", types))
            for connection in systems[0].iterfind("{*}connections/{*}connection")
        )
        return Catalog(
            self._text(systems[0], "systemName"),
            {name: modes for name, type in types.items() if (modes := declared[type].fault_modes)},
            {name: port for name, type in types.items() if (port := declared[type].sensor)},
            commands,
            types,
            connections,
        )

    def _types(self, root: Element) -> dict[str, _Type]:
        groups = {
            name: [
                self._text(mode, "name")
                for mode in group.iterchildren("{*}mode")
                if mode.get(_XSI_TYPE, "").endswith("faultMode")
            ]
            for name, group in self._named(root, "{*}modeCatalog/{*}modeGroup")
        }
        types = {}
        for name, type in self._named(root, "{*}componentTypeCatalog/{*}componentType"):
            references = type.iterchildren("{*}modesRef")
            modes = [
                m
                for reference in references
                for m in groups[self._known(reference, groups, "group")]
            ]
            is_sensor = type.find("{*}sensorValue") is not None
            sensor = self._port(type, "sensorValue") if is_sensor else None
            types[name] = _Type(tuple(dict.fromkeys(modes)), sensor)
        return types

    def _named(self, parent: Element, path: str) -> Iterator[tuple[str, Element]]:
        seen = set()
        for element in parent.iterfind(path):
            name = self._text(element, "name")
            if name in seen:
                raise self._error(element, f"{name!r} is declared twice")
            seen.add(name)
            yield name, element

    def _port(self, parent: Element, tag: str) -> Port:
        element = self._child(parent, tag)
        data_type = self._text(element, "dataType").lower()
        if data_type not in _KINDS:
            raise self._error(
                element, f"the data type {data_type!r} is none of {', '.join(_KINDS)}"
            )
        values = tuple(value.text or "" for value in element.iterchildren("{*}value"))
        return Port(_KINDS[data_type], values)

    def _reference(
        self, parent: Element, tag: str, known: Mapping[str, object], what: str = "component"
    ) -> str:
        return self._known(self._child(parent, tag), known, what)

    def _known(self, element: Element, known: Mapping[str, object], what: str) -> str:
        name: str = (element.text or "").strip()
        if name not in known:
            raise self._error(element, f"there is no {what} {name!r}{suggest(name, known)}")
        return name

    def _text(self, parent: Element, tag: str) -> str:
        text: str = (self._child(parent, tag).text or "").strip()
        if not text:
            raise self._error(parent, f"<{tag}> is empty")
        return text

    def _child(self, parent: Element, tag: str) -> Element:
        for child in parent.iterchildren("{*}" + tag):
            return child
        raise self._error(parent, f"<{parent.tag.rpartition('}')[2]}> has no <{tag}>")

    def _error(self, element: Element, cause: str) -> InputError:
        return InputError(cause, Location(self._name, element.sourceline))


def write_catalog(catalog: Catalog, path: PathLike) -> None:
    """Save a system's catalog as DXF's XML."""
    write_whole(path, catalog_xml(catalog))


def catalog_xml(catalog: Catalog) -> bytes:
    """A system's catalog as DXF's XML."""
    from lxml import etree
    from lxml.builder import ElementMaker

    tag = ElementMaker(namespace=NAMESPACE, nsmap={None: NAMESPACE, "xsi": _SCHEMA})

    def value(name: str, port: Port) -> Element:
        return tag(name, tag.dataType(_DATA_TYPES[port.kind]), *map(tag.value, port.values))

    def mode(name: str, kind: str) -> Element:
        return tag.mode({_XSI_TYPE: kind}, tag.name(name))

    types, declared = _component_types(catalog)
    components = {
        name: tag.component(tag.name(name), tag.componentType(type)) for name, type in types.items()
    }
    for name, port in catalog.commands.items():
        command = tag.command(tag.name(name), value("commandValue", port))
        components[_commanded(name, catalog)].append(command)
    type_catalog, mode_catalog = tag.componentTypeCatalog(), tag.modeCatalog()
    for name, (fault_modes, sensor) in declared.items():
        type_catalog.append(tag.componentType(tag.name(name), tag.modesRef(name)))
        if sensor:
            type_catalog[-1].set(_XSI_TYPE, "sensor")
            type_catalog[-1].append(value("sensorValue", sensor))
        faults = [mode(child, "faultMode") for child in fault_modes]
        mode_catalog.append(tag.modeGroup(tag.name(name), mode("healthy", "mode"), *faults))
    connections = [tag.connection(tag.c1(a), tag.c2(b)) for a, b in catalog.connections]
    system = tag.system(
        tag.systemName(catalog.name),
        tag.components(*components.values()),
        tag.connections(*connections),
    )
    instance = tag.systemInstance(id=catalog.name, system=catalog.name)
    root = tag.systemCatalog(
        tag.systemInstances(instance), tag.systems(system), type_catalog, mode_catalog
    )
    return bytes(etree.tostring(root, encoding="UTF-8", xml_declaration=True, pretty_print=True))


def _commanded(command: str, catalog: Catalog) -> str:
    """The component that takes a command such as EY144_CL or valve.in, or else its own."""
    owners = [command[:i] for i, mark in enumerate(command) if mark in "._"]
    return next((name for name in reversed(owners) if name in catalog.types), command)


def _component_types(catalog: Catalog) -> tuple[dict[str, str], dict[str, _Type]]:
    """In the file everything is a component, and those of one type fail and report alike."""
    names = [*catalog.types, *catalog.fault_modes, *catalog.sensors]
    names += [_commanded(command, catalog) for command in catalog.commands]
    names += [end for connection in catalog.connections for end in connection]
    types, declared = {}, dict[str, _Type]()
    for name in dict.fromkeys(names):
        described = _Type(tuple(catalog.fault_modes.get(name, ())), catalog.sensors.get(name))
        stem = type = catalog.types.get(name) or ("sensor" if described.sensor else "component")
        number = 1
        while declared.setdefault(type, described) != described:
            number += 1
            type = f"{stem}_{number}"
        types[name] = type
    return types, declared
