"""Components' contracts and the system's properties. An event is named `Component.event`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

from stethos.blame.guards import Guard
from stethos.errors import InputError, Location
from stethos.events import Number, decimal_text, exact

MAX_BYTES = 1 << 20
MAX_REPEATS = 100
VERSIONS = (1, 2, 3)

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


class Sample(NamedTuple):
    """How many healthy requests a limit was learned from, and how many went wrong."""

    seen: int
    late: int = 0
    slow: int = 0
    slow_after: Fraction | None = None
    failed: int = 0


@dataclass(frozen=True, eq=False)
class SpanRule:
    """The most time of its own that a traced operation may take, or without one, a link."""

    component: str
    operation: str | None
    most: Fraction
    usual: Fraction | None = None  # what a repair gives it, if not any time up to `most`
    failures: Fraction = Fraction(0)  # the share of its spans that may fail
    where: Location | None = None
    healthy: Sample | None = None  # with one, only what is beyond chance is a breach
    calls: Sequence[frozenset[EventType]] = ()  # each set of calls that a span may make

    def __post_init__(self) -> None:
        slow_after = self.healthy and self.healthy.slow_after
        if self.usual is not None and self.usual > min(self.most, slow_after or self.most):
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
    healthy: Sample | None = None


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
