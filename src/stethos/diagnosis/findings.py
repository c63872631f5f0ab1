"""What a diagnosis found, and how much of the system its scenario showed."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from stethos._base.document import listed
from stethos._base.status import exit_status
from stethos.system import STEP, Candidate, Diagnoser, Observation, Port, Scenario, System
from stethos.system.describer import Describer, Expected, SelfDescribing, time_text
from stethos.system.incident import Incident
from stethos.system.scenario import LogCoverage

if TYPE_CHECKING:
    pass

MISSED_READINGS = 5
"""A sensor is blind once it has missed this many readings."""
_KEPT_INTERVALS = 1000
_USUAL_SHARE = 0.95  # of a sensor's intervals are usual ones, so that uneven readings pass


@dataclass
class _Rhythm:
    """When one sensor was read."""

    latest: float
    is_held: bool = False  # a state holds until it is withdrawn, and a number does not
    intervals: list[float] = field(default_factory=list)
    longest_blind: float = 0

    def enter(self, time: float, holds: bool) -> None:
        interval = time - self.latest
        if interval > 0 and len(self.intervals) < _KEPT_INTERVALS:
            self.intervals.append(interval)
        self.longest_blind = self.blind_until(time)
        self.latest = time
        self.is_held = holds

    def blind_until(self, time: float) -> float:
        return self.longest_blind if self.is_held else max(self.longest_blind, time - self.latest)

    def usual(self) -> float | None:
        shorter = sorted(interval for interval in self.intervals if interval != self.longest_blind)
        if len(shorter) < len(self.intervals) - 2:  # it recurs, and so is usual itself
            shorter = sorted(self.intervals)
        return shorter[int(_USUAL_SHARE * (len(shorter) - 1))] if shorter else None


@dataclass
class ObservedCounts:
    """A count of observations, commands and readings, and of the sensors that gave none."""

    sensors: Mapping[str, Port]
    steps: int = 0
    commands: int = 0
    readings: Counter[str] = field(default_factory=Counter)
    _rhythms: dict[str, _Rhythm] = field(default_factory=dict)
    _rows: _Rhythm | None = None
    _start: float = 0
    _has_whole_reading: bool = False  # of all sensors at once

    def count(self, observation: Observation) -> None:
        """Add one observation."""
        time = observation.time
        if self._rows is None:
            self._rows = _Rhythm(time)
            self._start = time
        self._rows.enter(time, holds=False)
        self.steps += 1
        self.commands += len(observation.commands)
        for name, value in observation.sensors.items():
            rhythm = self._rhythms.get(name) or self._rhythms.setdefault(name, _Rhythm(self._start))
            # A NaN is not equal to itself, and is no reading either.
            if value is not None and value == value:
                self.readings[name] += 1
                rhythm.enter(time, holds=not isinstance(value, float))
            elif rhythm.is_held:
                rhythm.latest = time
                rhythm.is_held = False
        if not self._has_whole_reading and len(self.readings) >= len(self.sensors):
            self._has_whole_reading = all(rhythm.is_held for rhythm in self._rhythms.values())

    @property
    def unread(self) -> list[str]:
        """The sensors that never gave a reading."""
        return [name for name in self.sensors if name not in self.readings]

    def blind_spots(self, scenario: Scenario, needs_every_sensor: bool) -> list[str]:
        """What the scenario does not show, so that a fault may have gone unseen."""
        if not self.readings:
            return ["nothing was ever observed: every reading is missing or unknown"]
        spots = self._of_sensors(scenario.time_unit) if needs_every_sensor else []
        if scenario.coverage and (summary := scenario.coverage.summary()):
            spots.append(summary)
        return spots

    def _of_sensors(self, time_unit: str | None) -> list[str]:
        assert self._rows
        spots = [f"there is no reading of {listed(self.unread)}"] if self.unread else []
        blind = {}
        for name in self.readings:
            rhythm = self._rhythms[name]
            longest = rhythm.blind_until(self._rows.latest)
            if longest > MISSED_READINGS * (rhythm.usual() or self._rows.usual() or longest):
                blind[name] = longest
        if blind:
            length = time_text(max(blind.values()), time_unit).removeprefix("step ")
            length += " steps" * (time_unit == STEP)
            spots.append(f"there is no reading of {listed(list(blind))} for up to {length}")
        # A logic circuit's test tells nothing without both its inputs and its outputs.
        is_logic = all(port.kind == "bool" for port in self.sensors.values())
        if is_logic and not (spots or self._has_whole_reading):
            spots.append("no one step has a reading of every sensor")
        return spots

    def to_json(self) -> dict[str, Any]:
        """The value of `observed` in a diagnosis's JSON."""
        return {
            "steps": self.steps,
            "commands": self.commands,
            "readings": self.readings.total(),
            "sensors": len(self.sensors),
            "unread": self.unread,
        }


class Leaders(NamedTuple):
    """The leading candidates after one observation, without their details."""

    time: float
    candidates: list[Candidate]


@dataclass(frozen=True)
class Findings:
    """The last diagnosis of a scenario. Times are in the scenario's `time_unit`."""

    system: str
    scenario: Scenario
    detected: bool
    detected_at: float | None
    isolated: bool
    complete: bool  # false where a budget or limit cut the search short
    count: int  # of all candidates, listed or not
    candidates: list[Candidate]  # best first
    details: dict[str, Any]  # what the engine adds
    describer: Describer
    timeline: list[Leaders]
    warnings: list[str]
    observed: ObservedCounts
    blind_spots: Sequence[str] = ()  # what the scenario does not show
    expected: Expected = field(default_factory=dict)  # kept with the timeline
    incidents: Sequence[Incident] = ()

    @property
    def time_unit(self) -> str | None:
        """The unit of every time here: "s", "ms", "step", or None if the scenario states none."""
        return self.scenario.time_unit

    @property
    def exit_status(self) -> int:
        """1 for a fault. Without one, it is 3 if anything was `not_decided`, and otherwise 0."""
        return exit_status(has_finding=self.detected, is_covered=not self.not_decided)

    @property
    def not_decided(self) -> list[str]:
        """Why a fault may have gone unseen."""
        return [*self.blind_spots, *([] if self.complete else ["the search was cut short"])]

    @property
    def coverage(self) -> LogCoverage | None:
        """What was missing from the log, if the scenario is one."""
        return self.scenario.coverage

    def to_json(self) -> dict[str, Any]:
        """What `stethos diagnose --json` prints."""
        return {
            "detected": self.detected,
            "detected_at": self.detected_at,
            "time_unit": self.time_unit,
            **({"origin": self.scenario.origin} if self.scenario.origin else {}),
            "isolated": self.isolated,
            "complete": self.complete,
            "count": self.count,
            "candidates": [candidate._asdict() for candidate in self.candidates],
            "incidents": [incident.to_json() for incident in self.incidents],
            "details": self.details,
            "not_decided": self.not_decided,
            "observed": self.observed.to_json(),
            **({"coverage": self.coverage.to_json()} if self.coverage else {}),
            "warnings": self.warnings,
        }


def conclude(
    system: System,
    scenario: Scenario,
    engine: Diagnoser,
    limit: int,
    detected_at: float | None,
    observed: ObservedCounts,
    needs_every_sensor: bool = True,
) -> Findings:
    """The findings of an engine that has followed a scenario, as yet without its warnings."""
    last = engine.diagnosis()
    # An engine may work details out on demand, and a result must not hold the engine.
    candidates = [
        Candidate(dict(candidate.faults), candidate.weight, dict(candidate.details))
        for candidate in last.candidates.first(limit)
    ]
    details: dict[str, Any] = dict(last.details)
    if details.get("overturned"):  # the first alarm was not the one that stands
        detected_at = detected_at if details["since"] is None else details["since"]
    return Findings(
        system=system.catalog.name,
        scenario=scenario,
        detected=last.detected,
        detected_at=detected_at if last.detected else None,
        isolated=last.isolated,
        complete=last.complete,
        count=last.candidates.count,
        candidates=candidates,
        details=details,
        describer=engine.describer if isinstance(engine, SelfDescribing) else Describer(),
        timeline=[],
        warnings=[],
        observed=observed,
        blind_spots=observed.blind_spots(scenario, needs_every_sensor) or last.blind_spots,
        incidents=last.incidents,
    )
