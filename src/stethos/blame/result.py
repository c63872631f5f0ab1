"""What `blame` finds. Times are exact, and in the unit of the contracts."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any, Literal, NamedTuple

from stethos._base.status import exit_status
from stethos.blame.chance import Tally
from stethos.blame.design import DesignCheck
from stethos.blame.reconstruction import Level
from stethos.blame.search import Cause
from stethos.blame.terms import Rule, SpanRule
from stethos.events import Event, decimal_text

Names = tuple[str, ...]
SpanKind = Literal["late", "error", "missing", "spurious"]


class Breach(NamedTuple):
    """One broken obligation, or one event that nothing asked for."""

    component: str
    kind: Literal["missing", "late", "early", "spurious"]
    rule: Rule | None
    trigger: Event | None
    response: Event | None


class SpanBreach(NamedTuple):
    """A span that took too long of its own, failed of itself, or left out calls."""

    component: str
    kind: SpanKind
    rule: SpanRule
    trigger: Event  # its start
    response: Event  # its end
    took: Fraction  # its own time
    caller: str | None  # if it is a link
    calls: Names = ()  # those that are missing


class Excess(NamedTuple):
    """An operation or a link that goes wrong in more requests than it did while healthy."""

    component: str
    kind: SpanKind
    subject: str
    tally: Tally
    took: Fraction | None = None  # the median of its late spans
    usual: Fraction | None = None
    calls: Names = ()  # those that are missing or spurious


class Repair(NamedTuple):
    """What repairing one faulty component would do."""

    component: str
    removes: int  # the violations that its repair alone removes
    blamed: int  # those of which it is in a minimal cause


class Run(NamedTuple):
    """What could have happened, had the components `repaired` kept their contracts."""

    repaired: Names
    holds: bool
    events: tuple[Event, ...]
    assumed: tuple[Event, ...]  # the answers to triggers that the log never shows answered


class Evidence(NamedTuple):
    """The events round one violation, and the reruns that show its cause."""

    observed: tuple[Event, ...]
    breaches: Sequence[Breach | SpanBreach]  # among those events
    repaired: list[Run]  # for each culprit set, a run without the failure
    cleared: list[Run]  # for each other faulty component, a run in which it remains
    design: Run | None  # a run of correct components in which it remains


@dataclass
class PropertyViolation:
    """A property that fails at one event."""

    property: str
    at: Event
    culprits: list[Names]
    complete: bool
    by_design: bool  # no repair removes it, so nobody is blamed
    _explain: Callable[["PropertyViolation"], Evidence] = field(repr=False, compare=False)
    statement: str = ""  # the property, as it is written
    deadlines: tuple[Fraction, ...] = ()  # the times by which it wanted something to happen

    @cached_property
    def blamed(self) -> set[str]:
        """The components that are in any of its minimal causes."""
        return {name for names in self.culprits for name in names}

    @cached_property
    def evidence(self) -> Evidence:
        """Its events and reruns, worked out when first asked for."""
        return self._explain(self)


@dataclass
class Blame:
    """Which components broke their contracts, and which of them caused the violations."""

    faulty: list[str]
    culprits: list[Names]  # the minimal causes of all violations together, smallest first
    complete: bool
    violations: list[PropertyViolation]
    breaches: Sequence[Breach | SpanBreach]
    design: list[DesignCheck]
    cause: Cause
    level: Level
    unit: str | None
    origin: str | None
    events: int
    ignored: dict[str, int]  # the logged events that no contract mentions
    pending: int  # obligations still open at the end of observation
    undecided: int  # checks of a property that the end of observation leaves open
    warnings: list[str]
    _rerun: Callable[[Iterable[str], bool], Run | None] = field(repr=False, compare=False)
    strict: bool = False
    checks: int = 0  # of a property, that were decided
    repairs: list[Repair] = field(default_factory=list)  # most to blame first
    requests: int | None = None  # those that were judged, if the contracts are on spans
    skew: dict[str, Fraction] = field(default_factory=dict)  # how far each clock was ahead
    excesses: list[Excess] = field(default_factory=list)  # beyond chance, most to blame first
    doubts: list[Excess] = field(default_factory=list)  # neither healthy nor proof of a fault
    by_chance: int = 0  # the slow or failed requests that the healthy sample allows
    has_gaps: bool = False  # too many requests are undecided for an all-clear

    @property
    def ranking(self) -> list[str]:
        """The faulty components, most to blame first."""
        return [repair.component for repair in self.repairs]

    @property
    def violated(self) -> bool:
        """Whether any property fails."""
        return bool(self.violations)

    @property
    def exit_status(self) -> int:
        """1 for a violation, an excess or a flawed design, 3 if not covered, and otherwise 0."""
        return self._status(self.strict)

    def __bool__(self) -> bool:
        return not self.exit_status

    @property
    def is_covered(self) -> bool:
        """Whether a property was judged, and nothing stands in the way of an all-clear."""
        return self.checks > 0 and not (self.doubts or self.has_gaps)

    def _status(self, strict: bool) -> int:
        """With `strict`, a breach and an undecided property or design are findings too."""
        designs = {check.holds for check in self.design}
        has_finding = self.violated or bool(self.excesses) or False in designs
        if strict and (self.faulty or self.undecided or None in designs):
            has_finding = True
        return exit_status(has_finding=has_finding, is_covered=self.is_covered, strict=strict)

    def passed(self, strict: bool = False) -> bool:
        """Whether no property fails, and something was judged."""
        return not self._status(strict or self.strict)

    def run(self, repaired: Iterable[str], holds: bool = True) -> Run | None:
        """The whole log rerun, such that the properties hold or fail, or None if they cannot."""
        return self._rerun(repaired, holds)

    def to_json(self, explain: int = 10) -> dict[str, Any]:
        """What `--json` prints, with evidence for each property's first `explain` violations."""
        explained = set(map(id, self.first_violations(explain)))
        return {
            "violated": self.violated,
            "faulty": self.faulty,
            "culprits": _json(self.culprits),
            "complete": self.complete,
            "ranking": self.ranking,
            "violations": [
                {key: _json(getattr(violation, key)) for key in _VIOLATION_KEYS}
                | (_json(violation.evidence) if id(violation) in explained else {})
                for violation in self.violations
            ],
            "design": [_json(vars(check)) for check in self.design],
        } | {key: _json(getattr(self, key)) for key in _OTHER_KEYS}

    def first_violations(self, count: int) -> list[PropertyViolation]:
        """The first `count` of each property."""
        by_property: dict[str, list[PropertyViolation]] = {}
        for violation in self.violations:
            by_property.setdefault(violation.property, []).append(violation)
        return [
            violation for violations in by_property.values() for violation in violations[:count]
        ]


_VIOLATION_KEYS = ("property", "at", "culprits", "complete", "by_design", "statement", "deadlines")
_OTHER_KEYS = ["breaches", "cause", "level", "unit", "origin", "events", "ignored", "pending"]
_OTHER_KEYS += ["undecided", "warnings", "repairs", "requests", "skew"]
_OTHER_KEYS += ["excesses", "doubts", "by_chance"]


def _json(value: Any) -> Any:
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Fraction):
        if value.denominator == 1:
            return value.numerator
        if 10**9 % value.denominator == 0 and abs(value.numerator) < 10**6 * value.denominator:
            return float(value)  # which holds any 15 digits
        # A time that no float holds is given as text, never rounded.
        return float(value) if Fraction(repr(float(value))) == value else decimal_text(value)
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: _json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_json(item) for item in value]
    return str(value) if isinstance(value, Rule | SpanRule) else value
