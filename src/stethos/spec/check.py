"""The second pass: declarations to typed terms, with every name resolved."""

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import NamedTuple, cast, get_args

from stethos.errors import InputError, suggest
from stethos.runtime.program import MAX_BOUND, Input, Kind
from stethos.spec.expressions import condition, evaluate, ungrouped, unquoted
from stethos.spec.parse import Dialect
from stethos.spec.scope import Member, Scope, Struct, Unlimited, Value, seconds
from stethos.spec.syntax import MAX_NESTING, Node
from stethos.spec.terms import NUMERIC, Term, constant, logic

R2U2_TOLERANCE = 1e-5


class Options(NamedTuple):
    mission_time: int | str | None = None  # steps, or a duration such as "600s"
    positions: Mapping[str, int] | None = None  # input to column, from a map file


class Checked(NamedTuple):
    name: str
    number: int
    text: str
    line: int
    term: Term
    is_contract: bool


class Checker:
    def __init__(self, declarations: list[Node], dialect: Dialect, options: Options) -> None:
        self.scope = Scope(tolerance=R2U2_TOLERANCE if dialect == "c2po" else 0)
        self.requirements: dict[str, Checked] = {}
        self.input_count = 0
        self._options = options
        self._next_number = 0
        self._set_clock(declarations)
        if dialect == "mltl":
            self._declare_atoms(declarations)
        handlers = {
            "struct": self._struct,
            "enum": self._enum,
            "input": self._input,
            "define": self._define,
            "requirement": self._requirement,
        }
        for declaration in declarations:
            if declaration.kind in handlers:
                handlers[declaration.kind](declaration)

    def _set_clock(self, declarations: list[Node]) -> None:
        scope = self.scope
        rate, mission = (_only(declarations, kind) for kind in ("rate", "mission"))
        if rate:
            scope.period = seconds(rate.value)
            if not scope.period or not 1e-9 <= scope.period <= 1e9:
                raise rate.error(f"{rate.value} is not a possible rate")
        if self._options.mission_time is not None:
            scope.mission = _mission_steps(str(self._options.mission_time), scope.period)
        elif mission:
            length = mission.children[0]
            scope.mission = math.floor(scope.steps(length, evaluate(scope, length)))

    def _declare_atoms(self, declarations: list[Node]) -> None:
        waiting = declarations[::-1]
        while waiting:
            node = waiting.pop()
            waiting += node.children[::-1]
            if node.kind == "atom" and node.value not in self.scope.names:
                column = (self._options.positions or {}).get(node.value, int(node.value[1:]))
                signal = Input(node.value, "bool", node.value, node.line, column, column)
                self.scope.declare(node, _signal(signal))

    def _struct(self, declaration: Node) -> None:
        name, *groups = declaration.children
        fields = {}
        for group in groups:
            names, type, _ = group.children
            self._check_type(type)
            for field in names.children:
                if field.value in fields:
                    raise field.error(f"{field.value!r} is already a field of {name.value}")
                fields[field.value] = type
        self.scope.structs[self._new_type(name)] = fields

    def _enum(self, declaration: Node) -> None:
        scope = self.scope
        name, *members = declaration.children
        values = scope.enums[self._new_type(name)] = {}
        number = -1
        for member, given in (each.children for each in members):
            number = scope.integer(given, evaluate(scope, given)) if given else number + 1
            shared = scope.names.get(member.value)
            if isinstance(shared, Member) and member.value not in values:
                shared.values[name.value] = number
            else:
                scope.declare(member, Member(member.value, {name.value: number}))
            values[member.value] = number

    def _types(self) -> list[str]:
        return [*get_args(Kind), *self.scope.structs, *self.scope.enums]

    def _new_type(self, name: Node) -> str:
        if name.value in self._types():
            raise name.error(f"the type {name.value!r} is already declared")
        return name.value

    def _check_type(self, type: Node) -> None:
        while type.kind == "array_type":
            type = type.children[0]
        if type.value not in self._types():
            hint = suggest(type.value, self._types()) or "; use bool, int, float or string"
            raise type.error(f"unknown type {type.value!r}{hint}")

    def _input(self, declaration: Node) -> None:
        names, type, source = declaration.children
        self._check_type(type)
        if source and len(names.children) > 1:
            raise source.error("only one input can come from a column; declare the others apart")
        for name in names.children:
            column = unquoted(source) if source else name.value
            self.scope.declare(name, self._signals(name, name.value, column, type, 0))

    def _signals(self, at: Node, name: str, column: str, type: Node, depth: int) -> Value:
        """An input, or for an array or struct, one for each of its parts."""
        scope = self.scope
        scope.spend(at)
        if depth > MAX_NESTING:
            raise at.error(f"its type is nested more than {MAX_NESTING} deep, which is the limit")

        def part(suffix: str, type: Node) -> Value:
            return self._signals(at, name + suffix, column + suffix, type, depth + 1)

        if type.kind == "array_type":
            element, *size = (child for child in type.children if child)
            if not size or (length := scope.integer(size[0], evaluate(scope, size[0]))) < 1:
                raise type.error("an input array needs a size of 1 or more, as in int[3]")
            return [part(f"[{i}]", element) for i in range(length)]
        if type.value in scope.structs:
            fields = scope.structs[type.value].items()
            return Struct(type.value, {field: part(f".{field}", each) for field, each in fields})
        members = tuple(scope.enums.get(type.value, {}).items())
        kind = "int" if members else cast(Kind, type.value)
        position = (self._options.positions or {}).get(name)
        signal = Input(name, kind, column, at.line, self.input_count, position, members)
        self.input_count += 1
        return _signal(signal, enum=type.value if members else "")

    def _define(self, declaration: Node) -> None:
        name, body = declaration.children
        value = evaluate(self.scope, body)
        if isinstance(value, Term) and value.type in NUMERIC and value.op != "CONST":
            value = Term("named", value.type, value, text=name.value, enum=value.enum)
        self.scope.declare(name, value)

    def _requirement(self, declaration: Node) -> None:
        scope, parts = self.scope, declaration.children
        label, body, guarantee = parts if len(parts) == 3 else (None, parts[0], None)
        text = body.text(guarantee, limit=2000)
        term = condition(scope, body)
        if guarantee:
            term = logic("implies", term, condition(scope, guarantee), text=text)
        name = label.value if label else str(self._next_number)
        if name in self.requirements:
            raise declaration.error(f"there is already a requirement named {name!r}")
        if label:
            scope.names.setdefault(name, term)
        if self._is_unbounded_always(body) and not guarantee:
            term = term.args[0]
        self.requirements[name] = Checked(
            name, self._next_number, text, declaration.line, term, bool(guarantee)
        )
        self._next_number += 3 if guarantee else 1

    def _is_unbounded_always(self, body: Node) -> bool:
        body = ungrouped(body)
        if body.kind != "unary" or body.children[0].value != "G":
            return False
        intervals = body.children[0].children
        bounds = [evaluate(self.scope, b) for each in intervals for b in each.children if b]
        starts_now = all(isinstance(low, Term) and low.constant == 0 for low in bounds[:-1])
        return not bounds or (starts_now and bounds[-1] == Unlimited("inf"))


def _signal(signal: Input, enum: str = "") -> Term:
    term = Term("INPUT", signal.kind, value=signal, text=signal.name, enum=enum)
    if signal.kind != "bool":
        return term
    return logic("atom", logic("not", logic("EQ", term, constant(0.0))), text=signal.name)


def _only(declarations: list[Node], kind: str) -> Node | None:
    found = [each for each in declarations if each.kind == kind]
    if len(found) > 1:
        raise found[1].error(f"{kind.upper()} is already stated on line {found[0].line}")
    return found[0] if found else None


def _mission_steps(text: str, period: Fraction | None) -> int:
    length = seconds(text)
    if length is not None and period is None:
        raise InputError(f"a mission time of {text} needs a RATE in the specification")
    if length is not None and period is not None:
        text = str(length // period)
    if not (text.isascii() and text.isdigit() and len(text) < 12 and int(text) <= MAX_BOUND):
        raise InputError(
            f"the mission time must be 0 to {MAX_BOUND:,} steps, or a duration such as 600s"
        )
    return int(text)
