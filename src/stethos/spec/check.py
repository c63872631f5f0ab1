"""The second pass: declarations to typed terms, with every name resolved."""

import math
from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import TYPE_CHECKING, NamedTuple

from stethos.errors import InputError
from stethos.runtime.program import MAX_BOUND
from stethos.spec import functions, measures, tables
from stethos.spec.changes import Changes
from stethos.spec.expressions import evaluate
from stethos.spec.imports import SpecFile
from stethos.spec.inputs import Inputs, check_type, known_types
from stethos.spec.macros import define_function
from stethos.spec.parse import Dialect
from stethos.spec.requirements import Requirements
from stethos.spec.scope import Member, Scope, Struct, Value, describe, seconds
from stethos.spec.syntax import Node, unquoted
from stethos.spec.terms import Term

if TYPE_CHECKING:
    from stethos.bayes import BayesNet
    from stethos.spec.health import Network

R2U2_TOLERANCE = 1e-5

_BUILT_IN = {*functions.FUNCTIONS, *measures.FUNCTIONS}


class Options(NamedTuple):
    """What a user sets from outside a specification when compiling it."""

    mission_time: int | str | None = None  # steps, or a duration such as "600s"
    positions: Mapping[str, int] | None = None  # input to column, from a map file
    constants: Mapping[str, float | str] | None = None
    python_blocks: tuple[str, ...] = ()
    networks: "Mapping[str, BayesNet] | None" = None  # in place of HEALTH sections' files


class Measured(NamedTuple):
    """A measure before lowering."""

    title: str
    text: str
    term: Term


class Checker:
    """Checks a specification with its imports, and holds all that they declare."""

    def __init__(
        self, module: SpecFile, dialect: Dialect, options: Options, period: Fraction | None
    ) -> None:
        self.scope = Scope(tolerance=R2U2_TOLERANCE if dialect == "c2po" else 0)
        self.scope.period = period
        self.scope.python_blocks = options.python_blocks
        self.inputs = Inputs(self.scope, options.positions or {})
        self.networks: list[Network] = []
        self.measures: dict[str, Measured] = {}
        self._defined: list[Node] = []
        self._options = options
        self._changes = Changes(self.scope, options.constants or {})
        self._requirements = Requirements(self.scope, self._changes)
        self.requirements = self._requirements.checked
        self._set_clock(module)
        if dialect == "mltl":
            self._declare_atoms(module.declarations)
        self._check(module)
        self._changes.finish()

    @property
    def is_empty(self) -> bool:
        """Whether a run would have nothing to report."""
        return not (self.requirements or self.networks or self.measures)

    def definitions(self) -> dict[str, Term]:
        """Each signal under DEFINE, with arrays and structs taken apart."""
        return {
            own_name: term
            for name in self._defined
            for own_name, term in _terms_in(
                self.scope, name, name.value, self.scope.names[name.value]
            )
            if not term.is_constant
        }

    def _check(self, module: SpecFile) -> None:
        handlers = {
            "struct": self._struct,
            "enum": self._enum,
            "input": self.inputs.declare,
            "health": self._health,
            "define": self._define,
            "function": lambda declaration: define_function(self.scope, declaration, _BUILT_IN),
            "requirement": self._requirements.declare,
            "template": self._requirements.declare_template,
            "measure": self._measure,
        }
        # Tables come first, so that they can stand at the end, after all that a person reads.
        for declaration in module.declarations:
            if declaration.kind == "table":
                tables.declare_table(self.scope, declaration)
        for declaration in module.declarations:
            if declaration in module.imports:
                self._import(declaration, module.imports[declaration])
            elif declaration.kind in handlers:
                handlers[declaration.kind](declaration)

    def _import(self, declaration: Node, module: SpecFile) -> None:
        outer_line = self.scope.import_line
        self.scope.import_line = self.scope.line_of(declaration)
        self._changes.enter(declaration)
        self._check(module)
        for name in self._changes.leave():
            self.scope.forget_label(name)
            self.scope.measures.pop(name, None)
        self.scope.import_line = outer_line

    def _set_clock(self, module: SpecFile) -> None:
        scope = self.scope
        declarations = module.declarations
        rate = module.statement("rate")
        mission = module.statement("mission")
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
        for member, given in (member.children for member in members):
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

        network = declare_health(self.scope, declaration, self._options.networks or {})
        if not self._changes.drops(network.name):
            self.networks.append(network)

    def _define(self, declaration: Node) -> None:
        name, body = declaration.children
        value = self._changes.value_of(name, evaluate(self.scope, body))
        if isinstance(value, Term) and value.type != "bool" and not value.is_constant:
            value = self.scope.named(value, name.value)
        self.scope.declare(name, value)
        self._defined.append(name)

    def _measure(self, declaration: Node) -> None:
        scope = self.scope
        name, title, body = declaration.children
        if name.value in scope.measures:
            raise name.error(f"there is already a measure named {name.value!r}")
        scope.is_measuring = True
        value = evaluate(scope, body)
        scope.is_measuring = False
        if not isinstance(value, list | Struct):
            value = self._measured(body, value)
        scope.measures[name.value] = value
        if self._changes.drops(name.value):
            return
        for own_name, term in _terms_in(scope, name, name.value, value):
            self.measures[own_name] = Measured(
                unquoted(title), body.text(), self._measured(body, term)
            )

    def _measured(self, body: Node, value: Value) -> Term:
        term = self.scope.term(body, value)
        if term.type == "string":
            raise body.error(f"{body.text()} is {describe(term)}, and a measure is a number")
        if term.ahead:
            raise body.error(f"{body.text()} looks ahead, so it cannot be measured")
        return measures.as_measure(term)


def _terms_in(scope: Scope, node: Node, name: str, value: Value) -> Iterator[tuple[str, Term]]:
    """A single value, or those in an array or a struct, each with its name."""
    waiting = [(name, value)]
    while waiting:
        name, value = waiting.pop()
        if isinstance(value, Term):
            yield name, value
        elif isinstance(value, list):
            scope.spend(node, len(value))
            waiting += reversed([(f"{name}[{i}]", item) for i, item in enumerate(value)])
        elif isinstance(value, Struct):
            scope.spend(node, len(value.fields))
            waiting += reversed([(f"{name}.{key}", item) for key, item in value.fields.items()])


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
