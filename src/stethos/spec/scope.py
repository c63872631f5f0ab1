"""What names mean while a specification is checked."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from typing import NamedTuple

from stethos._base.units import parse_period
from stethos.errors import InputError, suggest
from stethos.runtime.program import MAX_BOUND, UNBOUNDED, Input
from stethos.spec.syntax import MAX_NESTING, MAX_TERMS, Node
from stethos.spec.terms import NUMERIC, Term, Type, constant

STEPS = "steps"  # marks a count of steps, in place of an enumeration's name
# Stands in for the period while a specification without RATE is checked.
_PROVISIONAL_PERIOD = Fraction(1, 1000)
_CONSTANTS = {"pi": math.pi, "unknown": math.nan}


class Struct(NamedTuple):
    name: str
    fields: dict[str, "Value"]


class Member(NamedTuple):
    """An enumeration's member. Several enumerations may share its name."""

    name: str
    values: dict[str, int]


class Unlimited(NamedTuple):
    """`inf`, or `M` where no mission time is stated."""

    name: str


Value = Term | Struct | Member | Unlimited | list["Value"]


class Instances(list[Value]):
    """An array over a topic's instances, of which a log may have only some.

    `absent` holds for an instance that has had no sample. It is unknown while none has.
    """

    def __init__(self, items: list[Value], absent: list[Term]) -> None:
        super().__init__(items)
        self.absent = absent


class Keyed(list[Value]):
    """A template's requirements, where their names hold values and not positions."""

    def __init__(self, items: list[Value], keys: list[str]) -> None:
        super().__init__(items)
        self.keys = keys


class Macro(NamedTuple):
    """A user's function, with what the names in its body meant where it was defined."""

    name: Node
    parameters: tuple[str, ...]
    body: Node
    names: dict[str, Value]
    functions: dict[str, "Macro"]
    terms: int  # that one call of it expands to, at least


def seconds(text: str) -> Fraction | None:
    """The length of a duration such as 40s, or the period of a rate such as 10Hz."""
    try:
        return parse_period(text)
    except InputError:
        return None


def describe(value: Value) -> str:
    if isinstance(value, Term):
        names = {"bool": "a condition", "int": "an int"}
        return names.get(value.type, f"a {value.type}")
    if isinstance(value, Struct):
        return f"a {value.name}"
    return "an array" if isinstance(value, list) else value.name


class Scope:
    def __init__(self, tolerance: float) -> None:
        self.tolerance = tolerance  # what a float's ==, !=, <= and >= allow
        self.period: Fraction | None = None
        self.mission = UNBOUNDED
        self.names: dict[str, Value] = {}
        self.structs: dict[str, dict[str, Node]] = {}
        self.enums: dict[str, dict[str, int]] = {}
        self.warnings: dict[str, None] = {}
        self.needs_rate: InputError | None = None
        self.inputs: dict[int, Input] = {}  # by their terms' serials
        self.arrivals: dict[int, Term] = {}  # likewise, each event's count
        self.orderings: dict[int, tuple[Term, str, Term]] = {}  # and each comparison's sides
        self.python_blocks: tuple[str, ...] = ()
        self.level: str | None = None  # which of its levels a requirement is being checked at
        self.has_levels = False
        self.chosen_levels: dict[str, str] = {}  # for each call of `levels`, the argument in use
        self.delays: list[int] | None = None  # in evidence, where a late verdict is welcome
        self.functions: dict[str, Macro] = {}
        self.calls = 0  # of users' functions, that are being expanded
        self.spanning: set[int] = set()  # terms that need only some instances, by their serials
        self.measures: dict[str, Value] = {}
        self.is_measuring = False
        self.import_line: int | None = None  # of the main file's IMPORT that is being checked
        self._places: dict[str, Node] = {}
        self._labels: set[str] = set()
        self._spent = 0
        self._depth = 0

    def declare(self, name: Node, value: Value) -> None:
        if name.value in self.names:
            is_input = isinstance(value, Term) and value.op == "INPUT"
            earlier = None if is_input else self._places.get(name.value)
            hint = self.hint_to_change(earlier, name, f"with {name.value} := …")
            raise name.error(f"{name.value!r} is already declared{hint}")
        self.names[name.value] = value
        self._places[name.value] = name

    def hint_to_change(self, earlier: Node | None, node: Node, clause: str) -> str:
        """The end of a message about a name that another file has taken, or nothing."""
        if earlier is None or earlier.source is node.source:
            return ""
        return f" at {earlier.location}; choose another name, or import that file {clause}"

    def label(self, name: str, value: Value) -> None:
        """Let later formulas use a requirement by its name, unless that means something else."""
        if name not in self.names:
            self.names[name] = value
            self._labels.add(name)

    def forget_label(self, name: str) -> None:
        """Free the name of a requirement that was dropped."""
        if name in self._labels:
            self._labels.remove(name)
            del self.names[name]

    @contextmanager
    def bound(self, name: str, value: Value) -> Iterator[None]:
        """Give a quantifier's variable a value for a while."""
        outer = self.names.get(name)
        self.names[name] = value
        try:
            yield
        finally:
            del self.names[name]
            if outer is not None:
                self.names[name] = outer

    @contextmanager
    def nested(self, node: Node) -> Iterator[None]:
        """Go a level deeper. Through calls and names, that can be deeper than any one text is."""
        if self._depth > MAX_NESTING:
            raise node.error(f"this is nested more than {MAX_NESTING} deep, which is the limit")
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1

    def line_of(self, node: Node) -> int:
        """The line of the main file on which something is declared or imported."""
        return self.import_line or node.line

    def named(self, term: Term, name: str, type: Type | None = None) -> Term:
        """The same value, under a name that explanations show."""
        named = Term("named", type or term.type, term, text=name, enum=term.enum)
        if term.serial in self.inputs:
            self.inputs[named.serial] = self.inputs[term.serial]
        return named

    def look_up(self, name: Node) -> Value:
        is_signal = name.value in self.names and (self.calls or name.value not in self._labels)
        if self.is_measuring and name.value in self.measures and not is_signal:
            return self.measures[name.value]
        if name.value in self.names:
            return self.names[name.value]
        if name.value == "TAU":
            return Term("TAU", "int", text="TAU")
        if name.value == "LAST":
            return Term("atom", "bool", Term("LAST", "bool", window=(0, 1)), text="LAST")
        if name.value in _CONSTANTS:
            return constant(_CONSTANTS[name.value])
        if name.value == "M" and self.mission != UNBOUNDED:
            return constant(self.mission, "int")
        if name.value in ("M", "inf"):
            return Unlimited(name.value)
        if name.value in self.measures:
            raise name.error(
                f"{name.value} is known only after the run, so only a measure can use it"
            )
        hint = suggest(name.value, self.names) or "; declare it under INPUT or DEFINE first"
        raise name.error(f"unknown name {name.value!r}{hint}")

    def warn(self, node: Node, message: str) -> None:
        self.warnings[f"{node.location}: {message}"] = None

    def spend(self, node: Node, terms: int = 1) -> None:
        self._spent += terms
        if self._spent > MAX_TERMS and self._spent > (most := node.source.most_terms):
            raise node.error(f"the specification expands past the limit of {most:,} terms")

    def term(self, node: Node, value: Value, enum: str = "") -> Term:
        """A single value. `enum` chooses among the enumerations that share a member."""
        if isinstance(value, Term):
            return value
        if isinstance(value, Member):
            if enum in value.values or len(set(value.values.values())) == 1:
                enum = enum if enum in value.values else next(iter(value.values))
                return constant(value.values[enum], "int", enum)
            owners = " and ".join(value.values)
            raise node.error(f"{value.name!r} has different values in {owners}")
        if isinstance(value, Unlimited):
            raise node.error(f"{value.name} has no value here; it can only end an interval")
        raise node.error(f"{node.text()} is {describe(value)}, where one value is needed")

    def number(self, node: Node, value: Value) -> Term:
        term = self.term(node, value)
        if term.type not in NUMERIC:
            raise node.error(f"{node.text()} is {describe(term)}, where a number is needed")
        return term

    def condition(self, node: Node, value: Value) -> Term:
        term = self.term(node, value)
        if term.type != "bool":
            raise node.error(f"{node.text()} is {describe(term)}, where a condition is needed")
        return term

    def integer(self, node: Node, value: Value) -> int:
        term = self.term(node, value)
        if term.type != "int" or term.constant is None or math.isnan(term.constant):
            raise node.error(f"{node.text()} must be a constant whole number")
        return int(term.constant)

    def require_period(self, node: Node) -> Fraction:
        if self.period is None and self.needs_rate is None:
            cause = f"{node.text()} needs the length of a step, such as RATE 10Hz;"
            self.needs_rate = node.error(cause)
        return self.period or _PROVISIONAL_PERIOD

    def step_length(self, node: Node) -> float:
        return float(self.require_period(node))

    def steps(self, node: Node, value: Value) -> Fraction:
        """A count of steps, or a duration in steps, which may fall between two."""
        if not (isinstance(value, Term) and isinstance(value.constant, Fraction)):
            steps = Fraction(self.integer(node, value))
        else:
            steps = value.constant / self.require_period(node)
        if not 0 <= steps <= MAX_BOUND:
            raise node.error(f"{node.text()} must be between 0 and {MAX_BOUND:,} steps")
        return steps
