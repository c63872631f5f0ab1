"""The result of checking a flight: a monitor's, with the vehicle, the outcome and the causes."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from stethos.flight.causes import FlightEvidence, RootCause, root_causes
from stethos.flight.outcome import (
    END_CHECKS,
    Ending,
    FlightOutcome,
    allow_for_dropouts,
    ending_of,
    has_observers,
)
from stethos.monitor import BatchOutcome, Result
from stethos.trace import Log
from stethos.trace.flight.vehicles import Vehicle

MAX_MARGIN_MOMENTS = 50_000
"""Each check's margin costs a pass over the log, so JSON has them for short flights only."""


class Account(NamedTuple):
    """What happened to a vehicle, and why."""

    vehicle: Vehicle
    ending: Ending
    causes: list[RootCause]
    measures: Mapping[str, float | None]  # with the working values

    @classmethod
    def of(cls, observed: FlightEvidence) -> "Account":
        """The account that a run's observations give."""
        return cls(observed.vehicle, ending_of(observed), root_causes(observed), observed.measures)

    @property
    def has_fault(self) -> bool:
        """Whether it crashed, or has a cause. Either is a finding."""
        return bool(self.causes) or self.ending.outcome == "crashed"

    def to_json(self) -> dict[str, Any]:
        """The keys that `check` adds to those of `monitor`."""
        return {
            "vehicle": self.vehicle.to_json(),
            "outcome": self.ending.outcome,
            "crashed_at": self.ending.time,
            "causes": [cause.to_json() for cause in self.causes],
        }


class FlightResult(Mapping[str, BatchOutcome]):
    """A checked flight, which `stethos.check` makes. It also answers for its `checks`."""

    def __init__(
        self, checks: Result, vehicle: Vehicle, reopen: Callable[[], Log] | None = None
    ) -> None:
        self.checks = checks
        """The monitor's result."""
        self.reopen = reopen
        """Reads the log again, for plots. A result holds no log, so that it stays small."""
        self.has_observers = has_observers(checks.measures)
        """Whether the specification has the shared observers, as the ready ones do."""
        if self.has_observers:
            allow_for_dropouts(checks, checks.program)
            checks.is_blind = _is_blind(checks)
        self.account = Account.of(self._observed(vehicle))
        checks.has_fault = self.account.has_fault
        # A rudder that does nothing may be stuck, or the plane may have none.
        rudder_idles = "rudder_effect" in checks and checks["rudder_effect"].status == "warn"
        doubts = {"crash": self.account.ending.may_hide_crash, "surfaces": rudder_idles}
        for name, is_doubted in doubts.items() if checks.passed() else ():
            if is_doubted and name in checks:
                checks[name].status = "undecided"
                checks[name].is_covered = False
        checks.measures = without_working_values(checks.measures)
        checks.has_margins = checks.recording.moments <= MAX_MARGIN_MOMENTS

    def __getattr__(self, name: str) -> Any:
        if name == "checks":  # as while it is unpickled
            raise AttributeError(name)
        return getattr(self.checks, name)

    def __getitem__(self, name: str | int) -> BatchOutcome:
        return self.checks[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.checks)

    def __len__(self) -> int:
        return len(self.checks)

    def __bool__(self) -> bool:
        return bool(self.checks)

    def __repr__(self) -> str:
        return f"<{self.outcome} flight: {self.checks!r}>"

    @property
    def vehicle(self) -> Vehicle:
        """The vehicle that wrote the log."""
        return self.account.vehicle

    @property
    def outcome(self) -> FlightOutcome:
        """How the flight ended."""
        return self.account.ending.outcome

    @property
    def causes(self) -> list[RootCause]:
        """The most likely root cause first. A sound flight has none."""
        return self.account.causes

    def _observed(self, vehicle: Vehicle) -> FlightEvidence:
        if not (self.has_observers and self.steps):
            return FlightEvidence(vehicle, 0.0, {}, {}, {})
        health = {}
        for node, history in self.health.items():
            left = next((step for step, state in history.changes if state != "ok"), history.since)
            health[node] = history.latest, self._seconds(left)
        violated = (outcome for outcome in self.by_first_failure() if outcome.counts.false)
        findings = {outcome.name: self._seconds(outcome.ranges[0, 0]) for outcome in violated}
        return FlightEvidence(
            vehicle, self._seconds(0), all_values(self.measures), health, findings
        )

    def _seconds(self, step: int) -> float:
        return self.time_of(step) or 0.0

    def to_json(self, explained: int | None = 10) -> dict[str, Any]:
        """The document that `stethos check --json` prints."""
        document = self.account.to_json() | self.checks.to_json(explained)
        specs = document["specs"]
        document["specs"] = {
            outcome.name: specs[outcome.name] for outcome in self.checks.by_first_failure()
        }
        return document


def _is_blind(checks: Result) -> bool:
    """Whether no check failed, and none had a number to judge."""
    if any(outcome.counts.false for outcome in checks.values()):
        return False
    passed = {name for name, outcome in checks.items() if outcome.status == "pass"}
    return not passed.intersection(checks.worst).difference(END_CHECKS)


def all_values(measures: Mapping[str, float | None]) -> dict[str, float | None]:
    """The measures and the working values, by the names that outcomes and causes know."""
    return {name.removeprefix("_"): value for name, value in measures.items()}


def without_working_values(measures: Mapping[str, float | None]) -> dict[str, float | None]:
    """The measures to show. A working value, as `_weak_motor`, is set in a sound flight too."""
    return {name: value for name, value in measures.items() if not name.startswith("_")}
