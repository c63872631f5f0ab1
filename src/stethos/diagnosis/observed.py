"""How much of a system a scenario showed."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from stethos._base.document import listed
from stethos.system import STEP, Observation, Port, Scenario
from stethos.system.describer import time_text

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
        shorter = sorted(own for own in self.intervals if own != self.longest_blind)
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
            self._has_whole_reading = all(own.is_held for own in self._rhythms.values())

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
