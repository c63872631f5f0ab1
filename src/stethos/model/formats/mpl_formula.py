"""MPL's formulas."""

import re
from collections.abc import Callable, Sequence

from stethos.errors import InputError, suggest
from stethos.model.formats import lisp
from stethos.model.formats.lisp import Atom, Form, FormList
from stethos.model.formula import FALSE, TRUE, And, Formula, Is, Or, Same
from stethos.model.names import find_value, require_value
from stethos.model.structure import Structure

MAX_TERMS = 1_000_000
_ARITY = {"not": (1,), "implies": (2,), "iff": (2,), "if": (2, 3), "=": (2,), "/=": (2,)}


class Formulas:
    """Reads formulas. `find` gives the variable that a term names, if there is one."""

    def __init__(
        self,
        find: Callable[[Form], str | None],
        values: Callable[[str], Sequence[str]],
        known: Callable[[], Sequence[str]],
    ) -> None:
        self._find = find
        self._values = values
        self._known = known
        self._terms = 0

    def variable(self, term: Form) -> str:
        """The variable that a term must name."""
        name = self._find(term)
        if name is None:
            hint = suggest(lisp.dotted(term), self._known())
            raise InputError(f"unknown variable {lisp.show(term)}{hint}", term.location)
        return name

    def read(self, form: Form) -> Formula:
        """The formula that a form states, with its quantifiers expanded."""
        self._terms += 1
        if self._terms > MAX_TERMS:
            raise InputError(f"formulas grow past the limit of {MAX_TERMS:,} terms", form.location)
        if form in ("t", "true", ":true", "nil", "false", ":false"):
            return TRUE if form in ("t", "true", ":true") else FALSE
        form = lisp.as_group(form, "a formula", 1)
        head = form.head
        rest = form[1:]
        if head in _ARITY and len(rest) not in _ARITY[head]:
            counts = " or ".join(map(str, _ARITY[head]))
            raise InputError(f"{head} takes {counts} operands, not {len(rest)}", form.location)
        if head in ("forall", "exists") and len(rest) == 4 and rest[1] == "in":
            name = lisp.as_name(rest[0], "a ?name")
            members = lisp.as_group(rest[2], "a list")
            cases = tuple(self.read(lisp.substitute(rest[3], {name: member})) for member in members)
            return And(cases) if head == "forall" else Or(cases)
        if head in ("=", "/="):
            equal = self._equality(*rest)
            return equal if head == "=" else ~equal
        if head in ("and", "or") or head in _ARITY:
            return _connect(head, [self.read(operand) for operand in rest])
        return self.predicate(form)

    def predicate(self, form: FormList) -> Formula:
        """The formula of a form (value variable)."""
        if len(form) != 2 or not form.head:
            hint = suggest(form.head, ["and", "or", "forall", *_ARITY])
            raise InputError(f"{lisp.show(form)[:60]} is no formula{hint}", form.location)
        return self._has(self.variable(form[1]), form[0])

    def _has(self, name: str, value: Form) -> Formula:
        return Is(name, require_value(lisp.show(value), self._values(name), name, value.location))

    def _equality(self, left: Form, right: Form) -> Formula:
        names = [self._find(left), self._find(right)]
        for name, other in zip(names, (right, left), strict=True):
            if name and isinstance(other, Atom) and find_value(other, self._values(name)):
                return self._has(name, other)
        for name, other, other_name in zip(names, (right, left), names[::-1], strict=True):
            if name and isinstance(other, Atom) and not other_name:
                return self._has(name, other)
        if isinstance(left, Atom) and isinstance(right, FormList):
            self.variable(right)
        first = self.variable(left)
        second = self.variable(right)
        if not set(self._values(first)) & set(self._values(second)):
            raise InputError(f"{first} and {second} have no value in common", left.location)
        return Same(first, second)


def _connect(head: str, parts: list[Formula]) -> Formula:
    if head in ("and", "or"):
        return (And if head == "and" else Or)(tuple(parts))
    if head == "not":
        return ~parts[0]
    if head == "iff":
        return parts[0].iff(parts[1])
    forward = parts[0].implies(parts[1])
    return forward & (parts[0] | parts[2]) if len(parts) == 3 else forward


class ModelFormulas(Formulas):
    """Formulas about a finished model."""

    def __init__(self, model: Structure) -> None:
        super().__init__(
            lambda term: model.names.find(lisp.dotted(term), term.location),
            lambda name: model.variables[name].values,
            lambda: [*model.variables, *model.components],
        )


def parse_condition(model: Structure, text: str, reader: Formulas | None = None) -> Formula:
    """A formula written as `variable=value`, as `variable!=value`, or in MPL."""
    simple = re.fullmatch(r"\s*+([^=]*?[^=!\s(])\s*(!?=)=?\s*([^\s()=]+)\s*", text)
    if simple:
        equal = Is(*model.assignment(simple[1], simple[3]))
        return equal if simple[2] == "=" else ~equal
    if not text.lstrip().startswith("("):
        raise InputError(f"{text!r} is not VARIABLE=VALUE, VARIABLE!=VALUE or an MPL formula")
    return (reader or ModelFormulas(model)).read(lisp.read_one(text))
