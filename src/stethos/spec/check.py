"""The second pass: declarations to typed terms, with every name resolved."""

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import TYPE_CHECKING, NamedTuple

from stethos.errors import InputError, suggest
from stethos.runtime.program import MAX_BOUND, WARN_SUFFIX, Requirement
from stethos.spec.expressions import condition, evaluate, ungrouped, unquoted
from stethos.spec.inputs import Inputs, check_type, known_types
from stethos.spec.parse import Dialect, parse
from stethos.spec.scope import Member, Scope, Unlimited, Value, describe, seconds
from stethos.spec.syntax import Node, Source
from stethos.spec.terms import NUMERIC, Term, constant, logic

if TYPE_CHECKING:
    from stethos.bayes import BayesNet
    from stethos.spec.health import Network

R2U2_TOLERANCE = 1e-5


class Options(NamedTuple):
    mission_time: int | str | None = None  # steps, or a duration such as "600s"
    positions: Mapping[str, int] | None = None  # input to column, from a map file
    constants: Mapping[str, float | str] | None = None
    python_blocks: tuple[str, ...] = ()
    networks: "Mapping[str, BayesNet] | None" = None  # in place of HEALTH sections' files


class Checked(NamedTuple):
    requirement: Requirement  # as far as it is known before lowering
    term: Term
    is_contract: bool


class Checker:
    def __init__(
        self, declarations: list[Node], dialect: Dialect, options: Options, period: Fraction | None
    ) -> None:
        self.scope = Scope(tolerance=R2U2_TOLERANCE if dialect == "c2po" else 0)
        self.requirements: dict[str, Checked] = {}
        self.scope.period, self.scope.python_blocks = period, options.python_blocks
        self.inputs = Inputs(self.scope, options.positions or {})
        self.networks: list[Network] = []
        self._constants: list[str] = []
        self._options = options
        self._next_number = 0
        self._set_clock(declarations)
        if dialect == "mltl":
            self._declare_atoms(declarations)
        handlers = {
            "struct": self._struct,
            "enum": self._enum,
            "input": self.inputs.declare,
            "health": self._health,
            "define": self._define,
            "requirement": self._requirement,
        }
        for declaration in declarations:
            if declaration.kind in handlers:
                handlers[declaration.kind](declaration)
        for name in options.constants or ():
            if name not in self._constants:
                raise InputError(f"there is no constant {name!r}{suggest(name, self._constants)}")

    @property
    def is_empty(self) -> bool:
        return not (self.requirements or self.networks)

    def _set_clock(self, declarations: list[Node]) -> None:
        scope = self.scope
        rate, mission = (_only(declarations, kind) for kind in ("rate", "mission"))
        if rate:
            scope.period = seconds(rate.value)
            if not scope.period or not 1e-9 <= scope.period <= 1e9:
                raise rate.error(f"{rate.value} is not a possible rate")
        if self._options.mission_time is not None:
            scope.mission = _mission_steps(str(self._options.mission_time), scope, declarations)
        elif mission:
            length = mission.children[0]
            scope.mission = math.floor(scope.steps(length, evaluate(scope, length)))

    def _declare_atoms(self, declarations: list[Node]) -> None:
        waiting = declarations[::-1]
        while waiting:
            node = waiting.pop()
            waiting += node.children[::-1]
            if node.kind == "atom" and node.value not in self.scope.names:
                self.inputs.declare_atom(node)

    def _struct(self, declaration: Node) -> None:
        name, *groups = declaration.children
        fields = {}
        for group in groups:
            names, type, *_ = group.children
            check_type(self.scope, type)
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

    def _new_type(self, name: Node) -> str:
        if name.value in known_types(self.scope):
            raise name.error(f"the type {name.value!r} is already declared")
        return name.value

    def _health(self, declaration: Node) -> None:
        from stethos.spec.health import declare_health

        self.networks.append(declare_health(self.scope, declaration, self._options.networks or {}))

    def _define(self, declaration: Node) -> None:
        name, body = declaration.children
        value = evaluate(self.scope, body)
        if name.value in (given := self._options.constants or {}):
            value = self._overridden(name.value, value, given[name.value])
        if isinstance(value, Term) and value.op in ("CONST", "true", "false"):
            self._constants.append(name.value)
        if isinstance(value, Term) and value.type in NUMERIC and value.op != "CONST":
            value = self._named(value, name.value)
        self.scope.declare(name, value)

    def _named(self, term: Term, name: str) -> Term:
        named = Term("named", term.type, term, text=name, enum=term.enum)
        if term.serial in self.scope.inputs:
            self.scope.inputs[named.serial] = self.scope.inputs[term.serial]
        return named

    def _overridden(self, name: str, value: Value, given: float | str) -> Term:
        """A constant's value from --set, which is written as in a specification."""
        if not (isinstance(value, Term) and value.op in ("CONST", "true", "false")):
            raise InputError(f"{name} is no constant, so it cannot be set")
        if value.type == "string":
            return constant(str(given).strip('"'), "string")
        text = str(given).lower() if isinstance(given, bool) else str(given)
        try:
            (definition,) = parse(Source("--set", f"DEFINE x := {text};"), "stx")
            term = self.scope.term(definition, evaluate(self.scope, definition.children[1]))
        except ValueError:
            term = constant(text, "string")
        is_alike = term.type == value.type or {term.type, value.type} == {"int", "float"}
        if not is_alike or term.op not in ("CONST", "true", "false"):
            raise InputError(f"{name} must be set to {describe(value)}, not to {text!r}")
        return constant(float(term.constant or 0)) if value.type == "float" else term

    def _requirement(self, declaration: Node) -> None:
        scope, parts = self.scope, list(declaration.children)
        is_advice, label, title = parts.pop(0).children if parts[0].kind == "label" else [None] * 3
        name = label.value if label else str(self._next_number)
        if name in self.requirements:
            raise declaration.error(f"there is already a requirement named {name!r}")
        scope.has_levels = False
        for suffix, level in (("", "fail"), (WARN_SUFFIX, "warn")):
            scope.level = level
            term = self._formula(parts[0], parts[1] if parts[1:] else None)
            if label:
                scope.names.setdefault(name, term)
            is_contract = len(parts) > 1 and bool(parts[1])
            if not is_contract and self._is_unbounded_always(parts[0]):
                term = term.args[0]
            requirement = Requirement(
                name + suffix,
                self._next_number,
                parts[0].text(parts[-1] or None, limit=2000),
                declaration.line,
                subformula=0,
                level="warn" if is_advice or suffix else "fail",
                title=unquoted(title) if title else "",
            )
            self.requirements[name + suffix] = Checked(requirement, term, is_contract)
            self._next_number += 3 if is_contract else 1
            if not scope.has_levels:
                break
        scope.level = None

    def _formula(self, body: Node, guarantee: Node | None) -> Term:
        term = condition(self.scope, body)
        if not guarantee:
            return term
        return logic("implies", term, condition(self.scope, guarantee), text=body.text(guarantee))

    def _is_unbounded_always(self, body: Node) -> bool:
        body = ungrouped(body)
        if body.kind != "unary" or body.children[0].value != "G":
            return False
        intervals = body.children[0].children
        bounds = [evaluate(self.scope, b) for each in intervals for b in each.children if b]
        starts_now = all(isinstance(low, Term) and low.constant == 0 for low in bounds[:-1])
        return not bounds or (starts_now and bounds[-1] == Unlimited("inf"))


def _only(declarations: list[Node], kind: str) -> Node | None:
    found = [each for each in declarations if each.kind == kind]
    if len(found) > 1:
        raise found[1].error(f"{kind.upper()} is already stated on line {found[0].line}")
    return found[0] if found else None


def _mission_steps(text: str, scope: Scope, declarations: list[Node]) -> int:
    length = seconds(text)
    if length is not None and declarations:
        if scope.period is None:
            scope.needs_rate = InputError(f"a mission time of {text} needs a RATE")
        text = str(length // scope.require_period(declarations[0]))
    if not (text.isascii() and text.isdigit() and len(text) < 12 and int(text) <= MAX_BOUND):
        raise InputError(
            f"the mission time must be 0 to {MAX_BOUND:,} steps, or a duration such as 600s"
        )
    return int(text)
