"""XMPL, the flattened form of a model in clauses, in its older and its newer dialect."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lxml import etree

from stethos._base.files import PathLike, naming, read_bytes
from stethos.errors import InputError, Location, suggest
from stethos.model.builder import ComponentBuilder, StructureBuilder, idle_value
from stethos.model.formula import TRUE, Formula, Is, Not, Same, all_of, any_of
from stethos.model.names import require_value
from stethos.model.structure import MAX_FILE_BYTES, Structure


class _Element:
    def __init__(self, node: Any, file: str) -> None:
        self._node = node
        self.location = Location(file, node.sourceline)
        self.tag = node.tag.rpartition("}")[2].rpartition(":")[2].lower()
        self.text: str = node.text or ""

    def get(self, key: str) -> str:
        return str(self._node.get(key, "")).strip()

    def __getitem__(self, key: str) -> str:
        if not self.get(key):
            raise InputError(f"this {self.tag} needs a {key!r}", self.location)
        return self.get(key)

    def children(self, tag: str) -> list["_Element"]:
        inner = (_Element(child, self.location.file) for child in self._node.iterchildren("*"))
        return [child for child in inner if child.tag == tag]


def _elements(path: PathLike) -> Iterator[_Element]:
    # The newer dialect never declares its prefix, so that one error is let through.
    parser = etree.XMLParser(recover=True, resolve_entities=False, no_network=True, load_dtd=False)
    try:
        root = etree.fromstring(read_bytes(path, MAX_FILE_BYTES), parser)
    except etree.XMLSyntaxError as error:
        raise InputError(f"this is not XML: {error.msg}", Location(str(path))) from None
    errors: Any = parser.error_log
    for entry in errors.filter_from_errors():
        if entry.type_name != "NS_ERR_UNDEFINED_NAMESPACE":
            raise InputError(f"this is not XML: {entry.message}", Location(str(path), entry.line))
    return (_Element(node, str(path)) for node in root.iter("*"))


def read_xmpl(path: PathLike) -> Structure:
    """The model in an XMPL file, with the .hrn and .ini files of the same name."""
    path = Path(path)
    elements = list(_elements(path))
    with naming(path):
        beside = sorted(entry for entry in path.parent.iterdir() if entry.stem == path.stem)
    for sibling in beside:
        if sibling.suffix.lower() in (".hrn", ".ini"):
            elements += _elements(sibling)
    reader = _XmplReader(path.stem, elements)
    if not reader.builder.variables:
        raise InputError("there is no component here", Location(str(path)))
    return reader.builder.build()


class _XmplReader:
    def __init__(self, name: str, elements: list[_Element]) -> None:
        self.builder = StructureBuilder(name)
        self._types = {
            element["name"]: element["members"].split()
            for element in elements
            if element.tag in ("type", "attributetype")
        }
        parts = [element for element in elements if element.tag == "component"]
        roles: dict[str, str] = {}
        for part in parts:
            for attribute in part.children("attribute"):
                roles[self._declare(part["name"], attribute)] = attribute.get("interface")
        self._by_variable: dict[str, ComponentBuilder] = {}
        for part in parts:
            self._add(part, roles)
        harness = [element for element in elements if element.tag in ("cmd", "obs")]
        for child in harness:
            self._expose(self._variable(child["name"], "", child), child.tag, child.location)
        if not harness:
            self._infer_harness(roles)
        for child in elements:
            if child.tag == "assign":
                self._start(child)

    def _declare(self, owner: str, attribute: _Element) -> str:
        kind = attribute["type"]
        name = f"{owner}.{attribute['name']}"
        if kind not in self._types:
            raise InputError(
                f"unknown type {kind!r}{suggest(kind, self._types)}", attribute.location
            )
        return self.builder.variable(name, self._types[kind], location=attribute.location).name

    def _expose(self, name: str, role: str, location: Location | None) -> None:
        if role in ("cmd", "command"):
            self.builder.make_command(name, location=location)
        elif role in ("obs", "monitor"):
            self.builder.observables[name] = None

    def _infer_harness(self, roles: dict[str, str]) -> None:
        is_marked = any(role in ("cmd", "command") for role in roles.values())
        for name, variable in self.builder.variables.items():
            is_named = "cmd" in name.rpartition(".")[2].lower() and idle_value(variable.values)
            self._expose(
                name, "cmd" if is_named and not is_marked else roles[name], variable.location
            )

    def _find(self, name: str, owner: str) -> str | None:
        known = self.builder.variables
        return next((spelling for spelling in (f"{owner}.{name}", name) if spelling in known), None)

    def _variable(self, name: str, owner: str, element: _Element) -> str:
        variable = self._find(name, owner)
        if variable is None:
            known = self.builder.variables
            hint = suggest(name, known) or suggest(f"{owner}.{name}", known)
            raise InputError(f"unknown variable {name!r}{hint}", element.location)
        return variable

    def _term(self, text: str, owner: str, element: _Element) -> Formula:
        left, equals, right = text.removeprefix("!").partition("=")
        if not equals:
            raise InputError(f"{text!r} is not variable=value", element.location)
        name = self._variable(left, owner, element)
        values = self.builder.variables[name].values
        other = self._find(right, owner)
        atom: Formula
        if other and right not in values:
            atom = Same(name, other)
        else:
            atom = Is(name, require_value(right, values, name, element.location))
        return ~atom if text.startswith("!") else atom

    def _terms(self, clause: _Element, owner: str) -> list[Formula]:
        return [
            self._term(text, owner, source)
            for source in [clause, *clause.children("term")]
            for text in (source.get("disj") or source.text).split()
        ]

    def _add(self, part: _Element, roles: dict[str, str]) -> None:
        owner = part["name"]
        states = [
            name for vector in part.children("statevector") for name in vector["vars"].split()
        ]
        states += [
            transition["var"] for transition in part.children("transition") if transition.get("var")
        ]
        for attribute in part.children("attribute"):
            states += [attribute["name"]] * (roles[f"{owner}.{attribute['name']}"] == "state")
        variables = list(dict.fromkeys(self._variable(name, owner, part) for name in states))
        transitions: dict[str, list[_Element]] = {name: [] for name in variables}
        for transition in part.children("transition"):
            if not transition.get("var") and len(variables) != 1:
                raise InputError(
                    "this transition needs a 'var' or one statevector", transition.location
                )
            name = self._variable(transition.get("var") or variables[0], owner, transition)
            transitions[name].append(transition)
        for name in variables:
            component = self.builder.component(
                owner if len(variables) == 1 else name,
                type=part.get("type"),
                variable=name,
                location=part.location,
            )
            self._by_variable[name] = component
            self._add_modes(component, owner, transitions[name])
        for clause in part.children("clause"):
            terms = self._terms(clause, owner)
            mode = None
            for term in terms:
                atom = term.operand if isinstance(term, Not) else None
                if isinstance(atom, Is) and [atom.variable] == variables:
                    mode = atom
                    terms.remove(term)
                    break
            self.builder.constrain(any_of(terms), owner, mode, clause.location)

    def _add_modes(self, component: ComponentBuilder, owner: str, listed: list[_Element]) -> None:
        modes = self.builder.variables[component.variable].values
        faults: dict[str, tuple[str, Location]] = {}
        for entry in listed:
            target = require_value(entry["to"], modes, component.variable, entry.location)
            probability = entry.get("probability") or entry.get("prob")
            if entry["from"] == "*":
                faults[target] = probability or "unknownFaultRank", entry.location
                continue
            if probability:
                raise InputError('a fault can follow any mode: write from="*"', entry.location)
            # The clauses hold the negated guard.
            guards = [
                all_of([~term for term in self._terms(clause, owner)])
                for clause in entry.children("clause")
            ]
            try:
                cost = float(entry["cost"]) if entry.get("cost") else None
            except ValueError:
                raise InputError("a cost is a number from 0 up", entry.location) from None
            component.transition(
                require_value(entry["from"], modes, component.variable, entry.location),
                target,
                any_of(guards) if guards else TRUE,
                name=entry.get("name"),
                cost=cost,
                location=entry.location,
            )
        for mode in modes:
            stated, location = faults.get(mode, (None, None))
            component.mode(mode, probability=stated, location=location)

    def _start(self, assign: _Element) -> None:
        atom = self._term(assign["eq"], "", assign)
        if not isinstance(atom, Is) or atom.variable not in self._by_variable:
            raise InputError("an initial assignment gives a component its mode", assign.location)
        self._by_variable[atom.variable].initial = atom.value
