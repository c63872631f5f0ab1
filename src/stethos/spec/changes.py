"""What importers and --set change in the files that they load."""

from collections.abc import Mapping
from typing import NamedTuple

from stethos._base.options import option
from stethos.errors import InputError, suggest
from stethos.spec.expressions import evaluate
from stethos.spec.parse import parse
from stethos.spec.scope import Scope, Value, describe
from stethos.spec.syntax import Node, Source, unquoted
from stethos.spec.terms import Term, compute, constant


class _Import(NamedTuple):
    """An import that is being checked, with the names that its files have shown so far."""

    file: Node
    overrides: dict[str, tuple[Node, Value]]
    dropped: dict[str, Node]
    defined: list[str]
    droppable: list[str]


class Changes:
    """Of several values for one name, --set's wins, and then the outermost importer's."""

    def __init__(self, scope: Scope, settings: Mapping[str, float | str]) -> None:
        self._scope = scope
        self._settings = settings
        self._constants: list[str] = []
        self._imports: list[_Import] = []

    def enter(self, declaration: Node) -> None:
        """Begin an import."""
        file, *items = declaration.children
        entered = _Import(file, {}, {}, [], [])
        for item in items:
            name = item.children[0]
            if item.kind == "dropped":
                entered.dropped[unquoted(name)] = name
            elif name.value in entered.overrides:
                raise name.error(f"{name.value} is already given a value")
            else:
                entered.overrides[name.value] = name, evaluate(self._scope, item.children[1])
        self._imports.append(entered)

    def leave(self) -> list[str]:
        """End an import, which must have had all that it names. Gives the names that it dropped."""
        file, overrides, dropped, defined, droppable = self._imports.pop()
        for name, (node, _) in overrides.items():
            if name not in defined:
                raise node.error(f"{file.value} does not define {name!r}{suggest(name, defined)}")
        for name, node in dropped.items():
            if name not in droppable:
                cause = f"{file.value} has no requirement, measure or network {name!r}"
                raise node.error(cause + suggest(name, droppable))
        return list(dropped)

    def finish(self) -> None:
        """Refuse a setting that named no constant."""
        for name in self._settings:
            if name not in self._constants:
                raise InputError(f"there is no constant {name!r}{suggest(name, self._constants)}")

    def drops(self, name: str) -> bool:
        """Whether an importer leaves out the requirement, measure or network of this name."""
        for entered in reversed(self._imports):
            entered.droppable.append(name)
            if name in entered.dropped:
                return True
        return False

    def value_of(self, name: Node, value: Value) -> Value:
        """The value of a definition, given the one that its own file states."""
        for entered in reversed(self._imports):
            entered.defined.append(name.value)
            if name.value in entered.overrides:
                value = self._overridden(name, value, *entered.overrides[name.value])
        if name.value in self._settings:
            value = self._set(name.value, value)
        if isinstance(value, Term) and value.is_constant:
            self._constants.append(name.value)
        return value

    def _overridden(self, name: Node, value: Value, use: Node, given: Value) -> Value:
        if isinstance(value, Term) and not isinstance(given, list):
            given = self._scope.term(use, given, value.enum)
            if _is_alike(value, given):
                return _as_type_of(value, given)
        elif describe(value) == describe(given):
            return given
        cause = f"{name.value} is {describe(value)} at {name.location}"
        raise use.error(f"{cause}, so it cannot be {describe(given)}")

    def _set(self, name: str, value: Value) -> Term:
        """A constant's value from --set, which is written as in a specification."""
        given = self._settings[name]
        if not (isinstance(value, Term) and value.is_constant):
            raise InputError(f"{name} is no constant, so it cannot be set")
        if value.type == "string":
            return constant(str(given).strip('"'), "string")
        text = str(given).lower() if isinstance(given, bool) else str(given)
        try:
            (definition,) = parse(Source(option("constants"), f"DEFINE x := {text};"), "stx")
            term = self._scope.term(definition, evaluate(self._scope, definition.children[1]))
        except ValueError:
            term = constant(text, "string")
        if not (_is_alike(value, term) and term.is_constant):
            raise InputError(f"{name} must be set to {describe(value)}, not to {text!r}")
        return _as_type_of(value, term)


def _is_alike(value: Term, given: Term) -> bool:
    return given.type == value.type or {given.type, value.type} == {"int", "float"}


def _as_type_of(value: Term, given: Term) -> Term:
    """A float stays one, so that what divides it keeps the rest."""
    if (value.type, given.type) == ("float", "int"):
        return compute("ADD", "float", given, constant(0.0))
    return given
