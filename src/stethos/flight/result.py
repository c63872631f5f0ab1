"""The result of checking a flight: a monitor's, with the vehicle, the outcome and the causes."""

import copy
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from stethos.flight.causes import FlightEvidence, RootCause, root_causes
from stethos.flight.cover import allow_for_dropouts
from stethos.flight.outcome import Ending, Outcome, ending_of
from stethos.monitor import Result
from stethos.trace import Log
from stethos.trace.flight.vehicle import Vehicle

MAX_MARGIN_MOMENTS = 50_000
"""Each check's margin costs a pass over the log, so JSON has them for short flights only."""


class Account(NamedTuple):
    """What happened to a vehicle, and why."""

    vehicle: Vehicle
    ending: Ending
    causes: list[RootCause]

    @classmethod
    def of(cls, observed: FlightEvidence) -> "Account":
        """The account that a run's observations give."""
        return cls(observed.vehicle, ending_of(observed), root_causes(observed))

    def to_json(self) -> dict[str, Any]:
        """The keys that `check` adds to those of `monitor`."""
        return {
            "vehicle": self.vehicle.to_json(),
            "outcome": self.ending.outcome,
            "crashed_at": self.ending.time,
            "causes": [cause.to_json() for cause in self.causes],
        }


class FlightResult(Result):
    """A checked flight. `stethos.check` makes one."""

    def __init__(
        self, result: Result, vehicle: Vehicle, reopen: Callable[[], Log] | None = None
    ) -> None:
        vars(self).update(vars(result))
        self.reopen = reopen
        """Reads the log again, for plots. A result holds no log, so that it stays small."""
        self.has_observers = "_knows_arming" in self.measures
        """Whether the specification has the shared observers, as the ready ones do."""
        if self.has_observers:
            allow_for_dropouts(self, self.program.period)
        self.account = Account.of(self._observed(vehicle))
        self.measures = without_working_values(self.measures)

    @property
    def vehicle(self) -> Vehicle:
        """The vehicle that wrote the log."""
        return self.account.vehicle

    @property
    def outcome(self) -> Outcome:
        """How the flight ended."""
        return self.account.ending.outcome

    @property
    def causes(self) -> list[RootCause]:
        """The most likely root cause first. A sound flight has none."""
        return self.account.causes

    @property
    def is_blind(self) -> bool:
        """Whether no ready check failed, and none had a number to judge."""
        if not self.has_observers or any(outcome.counts.false for outcome in self.values()):
            return False
        passed = [name for name, outcome in self.items() if outcome.status == "pass"]
        return not any(name in self.worst for name in passed if not name.startswith("ends_"))

    @property
    def is_covered(self) -> bool:
        return super().is_covered and not self.is_blind

    def _observed(self, vehicle: Vehicle) -> FlightEvidence:
        if not (self.has_observers and self.steps):
            return FlightEvidence(vehicle, 0.0, {}, {}, {})
        health = {}
        for node, history in self.health.items():
            left = next((step for step, state in history.changes if state != "ok"), history.since)
            health[node] = history.latest, self._seconds(left)
        violated = (own for own in self.by_first_failure() if own.counts.false)
        findings = {own.name: self._seconds(own.ranges[0, 0]) for own in violated}
        return FlightEvidence(
            vehicle, self._seconds(0), all_values(self.measures), health, findings
        )

    def _seconds(self, step: int) -> float:
        return self.time_of(step) or 0.0

    def to_json(self, explained: int | None = 10) -> dict[str, Any]:
        """The document that `stethos check --json` prints."""
        if self.recording.moments <= MAX_MARGIN_MOMENTS:
            return self.account.to_json() | super().to_json(explained)
        without_margins = copy.copy(self)
        without_margins._outcomes = {name: copy.copy(own) for name, own in self.items()}
        for outcome in without_margins.values():
            outcome.margin = math.nan
        return self.account.to_json() | Result.to_json(without_margins, explained)


def all_values(measures: Mapping[str, float | None]) -> dict[str, float | None]:
    """The measures and the working values, by the names that outcomes and causes know."""
    return {name.removeprefix("_"): value for name, value in measures.items()}


def without_working_values(measures: Mapping[str, float | None]) -> dict[str, float | None]:
    """The measures to show. A working value, as `_weak_motor`, is set in a sound flight too."""
    return {name: value for name, value in measures.items() if not name.startswith("_")}
