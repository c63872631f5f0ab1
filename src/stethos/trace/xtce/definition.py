"""The types, parameters and containers of an XTCE file, version 1.1 or 1.2, by their names."""

import posixpath
import re
from collections import Counter, defaultdict
from functools import cached_property

from stethos._base.options import option
from stethos._base.xml import read_xml
from stethos.errors import InputError, Location
from stethos.trace.xtce.elements import Element, Unsupported, whole
from stethos.trace.xtce.vocabulary import INERT_ELEMENTS, foreign_parts

MAX_BYTES = 1 << 27
MAX_DEPTH = 50

_SETS = {"ParameterTypeSet": "type", "ParameterSet": "parameter", "ContainerSet": "container"}
_TYPE_ATTRIBUTES = {"Parameter": "parameterTypeRef", "Member": "typeRef"}
_DEFAULT_BITS = {"IntegerDataEncoding": 8, "FloatDataEncoding": 32}


class Definition:
    """Each item is known by its kind and its full path, such as /Sat/EPS/VOLTS."""

    def __init__(self, path: str, container: str | None = None) -> None:
        self._container = container
        self.path = path
        self.root = read_xml(path, MAX_BYTES)
        self.is_version_1_1 = self.root.tag.startswith("{http://www.omg.org/space/xtce}")
        for element in list(self.root.iter("{*}*")):
            element.tag = element.tag.rpartition("}")[2]
        if self.root.tag != "SpaceSystem":
            raise InputError("this is no XTCE: it has no SpaceSystem", Location(path))
        for element in list(self.root.iter(*INERT_ELEMENTS)):
            element.getparent().remove(element)
        # Drafts of 1.2 let a member have properties.
        for element in self.root.xpath("//Member/ParameterProperties[not(*)]"):
            element.getparent().remove(element)
        self.foreign = dict(foreign_parts(self.root, self.root))
        """The scopes that hold a part which is not understood."""
        self._items: dict[tuple[str, str], Element] = {}
        self._systems: dict[Element, str] = {}
        self._types: dict[Element, Element] = {}
        for system in self.root.iter("SpaceSystem"):
            folder = f"{self._systems.get(system.getparent(), '')}/{system.get('name')}"
            self._systems[system] = folder
            for tag, kind in _SETS.items():
                for item in system.iterfind(f"TelemetryMetaData/{tag}/*[@name]"):
                    if self._items.setdefault((kind, f"{folder}/{item.get('name')}"), item) != item:
                        raise self.error(item, f"the {kind} {item.get('name')} is defined twice")
        self.names = self._parameter_names()
        """Each parameter's name as a signal. Where systems share a name, it has its system's."""
        self.heirs: dict[Element, list[Element]] = defaultdict(list)
        self._bases: dict[Element, Element] = {}
        self._parts: set[Element] = set()
        self._link_containers()

    def error(self, element: Element, cause: str) -> InputError:
        return InputError(cause, Location(self.path, element.sourceline))

    def vet(self, *scopes: Element) -> None:
        """Raise `Unsupported` if one of these holds a part that is not understood."""
        for scope in scopes if self.foreign else ():
            if scope in self.foreign:
                raise self.foreign[scope].with_traceback(None)

    def _all(self, kind: str) -> dict[str, Element]:
        return {path: item for (its_kind, path), item in self._items.items() if its_kind == kind}

    def _parameter_names(self) -> dict[Element, str]:
        parameters = self._all("parameter")
        uses = Counter(parameter.get("name") for parameter in parameters.values())
        return {
            item: item.get("name") if uses[item.get("name")] == 1 else path.split("/", 2)[2]
            for path, item in parameters.items()
        }

    def _link_containers(self) -> None:
        for container in self._all("container").values():
            for link in container.iter("BaseContainer", "ContainerRefEntry"):
                other = self._find("container", link.get("containerRef", ""), link)
                if link.tag == "ContainerRefEntry":
                    self._parts.add(other)
                elif other is not None:
                    self._bases[container] = other
                    self.heirs[other].append(container)
        for container in self._bases:
            self.bases_of(container)  # which refuses a circle

    def bases_of(self, container: Element) -> list[Element]:
        """The containers whose entries come before its own."""
        bases: list[Element] = []
        while (container := self._bases.get(container)) is not None:
            bases.insert(0, container)
            if len(bases) > MAX_DEPTH:
                raise self.too_deep(container)
        return bases

    @cached_property
    def first_container(self) -> Element:
        """The container that starts every packet."""
        name, containers = self._container, self._all("container")
        roots = [item for item in containers.values() if item.find("BaseContainer") is None]
        roots = [item for item in roots if item not in self._parts] or roots
        roots = [item for item in roots if item in self.heirs] or roots
        suffix = "/" + (name or "CCSDSPacket").lstrip("/")
        named = [item for path, item in containers.items() if path.endswith(suffix)]
        if len(named) == 1 or (len(roots) == 1 and not name):
            return named[0] if len(named) == 1 else roots[0]
        cause = f"one container must start every packet, and {len(roots)} could"
        cause = f"{len(named)} containers are called {name!r}" if name else cause
        raise InputError(f"{cause}; name one with {option('container')}", Location(self.path))

    def _find(self, kind: str, reference: str, element: Element) -> Element | None:
        """A relative name is looked for in the element's own system, and then in those above."""
        for system in element.iterancestors("SpaceSystem"):
            path = f"{self._systems[system]}/{reference}"
            if "/" in reference:
                path = posixpath.normpath(posixpath.join(self._systems[system], reference))
            if (item := self._items.get((kind, path))) is not None:
                return item
        return None

    def resolve(self, kind: str, element: Element, attribute: str) -> Element:
        """The item that an attribute names."""
        if (item := self._find(kind, element.get(attribute, ""), element)) is None:
            raise Unsupported(element, f"names no {kind} of this file")
        return item

    def referred(self, element: Element) -> tuple[Element, str]:
        """The parameter that a reference names, and the signal, which may be a part of it."""
        reference = element.get("parameterRef", "")
        ends = [part.start() for part in re.finditer(r"[./\[]|$", reference)]
        for end in reversed(ends):
            if (parameter := self._find("parameter", reference[:end], element)) is not None:
                return parameter, self.names[parameter] + reference[end:].replace("/", ".")
        raise Unsupported(element, "names no parameter of this file")

    def computed(self) -> set[str]:
        """The names of the parameters that algorithms write."""
        outputs = self.root.xpath("//OutputParameterRef/@parameterRef | //@outputParameterRef")
        written = (self._find("parameter", output, output.getparent()) for output in outputs)
        return {self.names[parameter] for parameter in written if parameter is not None}

    def type_of(self, holder: Element) -> Element:
        """The type of a parameter, of a member, or of an array's items."""
        kind = self.resolve("type", holder, _TYPE_ATTRIBUTES.get(holder.tag, "arrayTypeRef"))
        ancestry = [kind]
        while kind not in self._types and ancestry[-1].get("baseType"):
            ancestry.append(self.resolve("type", ancestry[-1], "baseType"))
            if len(ancestry) > MAX_DEPTH:
                raise self.too_deep(kind)
        if kind not in self._types:
            self._types[kind] = Type(ancestry)
        return self._types[kind]

    def too_deep(self, element: Element) -> InputError:
        cause = f"refers to itself, or is nested more than {MAX_DEPTH} deep"
        return self.error(element, f"{element.get('name')} {cause}")


class Type:
    """Reads as its element does, but falls back on its base types."""

    def __init__(self, ancestry: list[Element]) -> None:
        self.ancestry = ancestry
        self.element = ancestry[0]
        self.tag = ancestry[0].tag
        self.sourceline = ancestry[0].sourceline
        self.parts = [part for kind in ancestry for part in kind]
        parts = (part for kind in ancestry for part in kind.iter("{*}*"))
        self.encoding = next((part for part in parts if part.tag.endswith("DataEncoding")), None)
        default = None if self.encoding is None else _DEFAULT_BITS.get(self.encoding.tag)
        self.size = default and whole(self.encoding, "sizeInBits", default)  # of a number

    def get(self, attribute: str, default: str | None = None) -> str | None:
        values = (kind.get(attribute) for kind in self.ancestry)
        return next((value for value in values if value is not None), default)

    def findall(self, path: str) -> list[Element]:
        return next(filter(None, (kind.findall(path) for kind in self.ancestry)), [])

    def find(self, path: str) -> Element | None:
        return next(iter(self.findall(path)), None)
