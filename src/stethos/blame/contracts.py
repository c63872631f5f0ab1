"""Components' contracts and the system's properties. An event is named `Component.event`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

from stethos._base.files import PathLike, read_text
from stethos._base.units import SECONDS
from stethos.blame.guards import Guard
from stethos.errors import InputError, Location, suggest
from stethos.events import Number, decimal_text, exact

MAX_BYTES = 1 << 20
MAX_REPEATS = 100
VERSIONS = (1, 2)

# A component and one of its events. As text, the first dot divides them.
EventType = tuple[str, str]
Events = str | Sequence[str | EventType]


def event_type(name: str | EventType) -> EventType:
    if not isinstance(name, str):
        return name
    component, _, event = name.partition(".")
    if not event:
        raise InputError(f"{name!r} lacks its component, as in 'Pump.{name}'")
    return component, event


def event_types(names: Events) -> list[EventType]:
    """One event, or a union of several."""
    return list(dict.fromkeys(map(event_type, [names] if isinstance(names, str) else names)))


class Window:
    """Delays from `low` to `high`, where None is no bound. `ends` is "[]", "[)", "(]" or "()"."""

    def __init__(self, low: Number | None, high: Number | None, ends: str = "[]") -> None:
        self.low = None if low is None else Fraction(exact(low))
        self.high = None if high is None else Fraction(exact(high))
        self.ends = ends
        if ends not in ("[]", "[)", "(]", "()"):
            raise InputError(f"a window's ends are [], [), (] or (), not {ends!r}")
        if self.low is None or self.high is None:
            return
        if self.low > self.high or (self.low == self.high and ends != "[]"):
            raise InputError(f"the window {self} is empty")

    def __repr__(self) -> str:
        low = "-inf" if self.low is None else decimal_text(self.low)
        high = "inf" if self.high is None else decimal_text(self.high)
        return f"{self.ends[0]}{low}, {high}{self.ends[1]}"


class Rule:
    """Each `trigger` obliges the component of `response` to give one, within `window`.

    One of `otherwise` will do as well. `times` is the least and the most number of responses, and
    `guards` must all hold of the trigger's attributes.
    """

    def __init__(
        self,
        trigger: str | EventType,
        response: str | EventType,
        window: Window,
        where: Location | None = None,
        *,
        otherwise: Events = (),
        times: tuple[int, int] = (1, 1),
        guards: Sequence[Guard] = (),
    ) -> None:
        self.trigger = event_type(trigger)
        self.response = event_type(response)
        self.responses = event_types([self.response, *event_types(otherwise)])
        self.window = window
        self.where = where
        self.times = times
        self.guards = tuple(guards)
        if len({component for component, _ in self.responses}) > 1:
            raise InputError("the responses of a choice must be one component's", where)
        if not 0 <= times[0] <= times[1] or not 1 <= times[1] <= MAX_REPEATS:
            cause = f"a count is {{least, most}}, where the most is from 1 to {MAX_REPEATS}"
            raise InputError(cause, where)
        if window.low is None or window.low < 0:
            raise InputError(f"the window {window} lets a response precede its trigger", where)
        if window.high is None:
            raise InputError(f"the window {window} has no deadline", where)
        self.least, self.most = window.low, window.high

    def __repr__(self) -> str:
        trigger = ".".join(self.trigger)
        if self.guards:
            trigger += f" where {' and '.join(map(str, self.guards))}"
        count = {(1, 1): "", (0, 1): "?"}.get(self.times, "{{{}, {}}}".format(*self.times))
        return f"{trigger} -> {self.wanted}{count} within {self.window}"

    @property
    def wanted(self) -> str:
        """The response, or the choice of them, as it is written."""
        return " | ".join(map(".".join, self.responses))


@dataclass(frozen=True, eq=False)
class SpanRule:
    """The most time of its own that a traced operation may take, or without one, a link."""

    component: str
    operation: str | None
    most: Fraction
    usual: Fraction | None = None  # what a repair gives it, if not any time up to `most`
    failures: Fraction = Fraction(0)  # the share of its spans that may fail
    where: Location | None = None

    def __post_init__(self) -> None:
        if self.usual is not None and self.usual > self.most:
            raise InputError(f"the usual time of {self.subject} is past its limit", self.where)

    def __str__(self) -> str:
        return f"{self.subject} within {decimal_text(self.most)}"

    @property
    def subject(self) -> str:
        """The operation or the link, in words."""
        if self.operation is None:
            return f"the link to {self.component}"
        return f"{self.component}.{self.operation}"


@dataclass(frozen=True, eq=False)
class Deadline:
    """A traced request that starts with `first`, and goes on to `via`, succeeds in time."""

    name: str
    first: EventType
    via: EventType | None
    most: Fraction
    failures: Fraction = Fraction(0)  # the share of its requests that may fail
    where: Location | None = None


class AllOf:
    """A formula that holds where all of its parts do."""

    def __init__(self, *parts: "Formula") -> None:
        self.parts = parts


class AnyOf:
    """A formula that holds where some part does."""

    def __init__(self, *parts: "Formula") -> None:
        self.parts = parts


@dataclass(frozen=True)
class Negation:
    """A formula that holds where its part does not."""

    part: "Formula"


@dataclass(frozen=True)
class Quantifier:
    """Over the `events` in `window` of the enclosing event. Each in turn encloses `body`."""

    events: Events
    window: Window
    body: "Formula" = True
    same_key: bool = False
    where: Location | None = None

    @property
    def named(self) -> list[EventType]:
        """All the events that it ranges over."""
        meanwhile = self.meanwhile if isinstance(self, Until) else ()
        return event_types(self.events) + event_types(meanwhile)


class Exists(Quantifier):
    """A formula that holds if `body` does at some event in the window."""


class Forall(Quantifier):
    """A formula that holds if `body` does at every event in the window."""


@dataclass(frozen=True)
class Until(Quantifier):
    """One of `events` comes in `window`, and `body` holds at each of `meanwhile` before it."""

    meanwhile: Events = field(kw_only=True)


Formula = bool | AllOf | AnyOf | Negation | Quantifier


@dataclass(frozen=True)
class Property:
    """A requirement on the whole system.

    `formula` holds at each of the events `at`.
    """

    name: str
    at: Events
    formula: Formula
    where: Location | None = None


def quantifiers(formula: Formula) -> Iterator[Quantifier]:
    if isinstance(formula, Quantifier):
        yield formula
        yield from quantifiers(formula.body)
    elif isinstance(formula, Negation):
        yield from quantifiers(formula.part)
    elif not isinstance(formula, bool):
        for part in formula.parts:
            yield from quantifiers(part)


@dataclass(frozen=True)
class Contracts:
    """A system's timed contracts and its properties, from which failures are blamed.

    Windows are in `unit`, or without one, in whatever the log's times are in.
    """

    inputs: Events
    rules: Sequence[Rule]
    properties: Sequence[Property]
    unit: str | None = None
    # Whether a log that names no unit is in `unit` too, rather than in seconds.
    shares_unit: bool = field(default=True, kw_only=True)
    # From version 2 on, the events of traces are matched by their spans' parents.
    version: int = field(default=1, kw_only=True)
    span_rules: Sequence[SpanRule] = field(default=(), kw_only=True)
    deadlines: Sequence[Deadline] = field(default=(), kw_only=True)

    @classmethod
    def from_text(cls, text: str, name: str = "<contracts>") -> "Contracts":
        """Contracts from the text of a `.contracts` file."""
        from stethos.blame.parse import parse

        return parse(text, name)

    @classmethod
    def from_file(cls, path: PathLike) -> "Contracts":
        """Contracts from a `.contracts` file."""
        return cls.from_text(read_text(path, MAX_BYTES), str(path))

    def __post_init__(self) -> None:
        if self.unit is not None and self.unit not in SECONDS:
            raise InputError(f"the time unit {self.unit!r} is none of {', '.join(SECONDS)}")
        self._check_spans()
        inputs = set(event_types(self.inputs))
        known = set(self.events)
        for rule in self.rules:
            self._require(known, [rule.trigger], rule.where)
            for response in inputs.intersection(rule.responses):
                name = ".".join(response)
                raise InputError(f"{name} is an input, so no rule can give it", rule.where)
        names: set[str] = set()
        for each in self.properties:
            if each.name in names:
                raise InputError(f"there are two properties named {each.name!r}", each.where)
            names.add(each.name)
            self._require(known, each.at, each.where)
            for quantifier in quantifiers(each.formula):
                self._require(known, quantifier.named, quantifier.where)
        if cycle := _cycle([rule for rule in self.rules if rule.least == 0]):
            path = " -> ".join(".".join(rule.trigger) for rule in [*cycle, cycle[0]])
            cause = f"{path} is a zero-delay cycle; give one of its rules a least delay above 0"
            raise InputError(cause, cycle[-1].where)

    def _check_spans(self) -> None:
        spanned: list[SpanRule | Deadline] = [*self.span_rules, *self.deadlines]
        if spanned and (self.rules or self.properties):
            cause = "operations, links and requests cannot share a file with rules on events"
            raise InputError(cause, spanned[0].where)
        if spanned and self.unit is None:
            raise InputError("these times need a unit, as in `unit ms`", spanned[0].where)
        stated: set[object] = set()
        for rule in self.span_rules:
            if (rule.component, rule.operation) in stated:
                raise InputError(f"{rule.subject} has two limits", rule.where)
            stated.add((rule.component, rule.operation))
        for deadline in self.deadlines:
            if deadline.name in stated:
                cause = f"there are two properties named {deadline.name!r}"
                raise InputError(cause, deadline.where)
            if (deadline.first, deadline.via) in stated:
                raise InputError("these requests already have a property", deadline.where)
            stated |= {deadline.name, (deadline.first, deadline.via)}

    def _require(self, known: set[EventType], events: Events, where: Location | None) -> None:
        for event in event_types(events):
            if event not in known:
                name = ".".join(event)
                hint = suggest(name, map(".".join, known))
                raise InputError(f"unknown event {name}: no input or rule gives it{hint}", where)

    @cached_property
    def events(self) -> list[EventType]:
        """Every type of event: the inputs, and then the responses."""
        responses = [response for rule in self.rules for response in rule.responses]
        return list(dict.fromkeys(event_types(self.inputs) + responses))

    @cached_property
    def components(self) -> list[str]:
        """Those that have a contract, in the order in which they were written."""
        owners = [rule.response[0] for rule in self.rules]
        return list(dict.fromkeys(owners + [rule.component for rule in self.span_rules]))

    @cached_property
    def attributes(self) -> list[str]:
        """The attributes of events that guards read."""
        return list(dict.fromkeys(guard.name for rule in self.rules for guard in rule.guards))

    @cached_property
    def quantifiers(self) -> list[Quantifier]:
        """Every quantifier in the properties."""
        return [found for each in self.properties for found in quantifiers(each.formula)]

    @cached_property
    def is_cyclic(self) -> bool:
        """Whether a chain of rules can lead back to its first."""
        return bool(_cycle(self.rules))

    @cached_property
    def span(self) -> Fraction:
        """The longest that a chain of rules can take, if it uses none twice."""
        return sum((rule.most for rule in self.rules), Fraction(0))

    @cached_property
    def reach(self) -> Fraction:
        """How far ahead a property can look. A window without an end counts as one more span."""
        ahead = (
            self.span + max(each.window.low or 0, 0)
            if each.window.high is None
            else each.window.high
            for each in self.quantifiers
        )
        return sum((each for each in ahead if each > 0), Fraction(0))


def _cycle(rules: Sequence[Rule]) -> list[Rule]:
    sorter: TopologicalSorter[EventType] = TopologicalSorter()
    for rule in rules:
        for response in rule.responses:
            sorter.add(response, rule.trigger)
    try:
        sorter.prepare()
    except CycleError as error:
        by_ends = {(rule.trigger, response): rule for rule in rules for response in rule.responses}
        return [by_ends[ends] for ends in zip(error.args[1], error.args[1][1:], strict=False)]
    return []
