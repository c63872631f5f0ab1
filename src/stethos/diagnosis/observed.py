"""How much of a system a scenario showed."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from stethos._base.document import listed
from stethos.system import Observation, Scenario

MISSED_READINGS = 5
"""A sensor without a reading has stopped, once it has missed this many."""


class ObservedCounts:
    """A count of observations, commands and readings, and of the sensors that gave none."""

    def __init__(self, sensors: Iterable[str]) -> None:
        self.sensors = list(sensors)
        self.steps = 0
        self.commands = 0
        self.readings: Counter[str] = Counter()
        self._last_read: dict[str, int] = {}  # each sensor's step
        self._withdrawn: set[str] = set()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ObservedCounts) and vars(self) == vars(other)

    def count(self, observation: Observation) -> None:
        """Add one observation."""
        self.steps += 1
        self.commands += len(observation.commands)
        for name, value in observation.sensors.items():
            # A NaN is not equal to itself, and is no reading either.
            if value is None or value != value:
                self._withdrawn.add(name)
                continue
            self.readings[name] += 1
            self._last_read[name] = self.steps
            self._withdrawn.discard(name)

    @property
    def unread(self) -> list[str]:
        """The sensors that never gave a reading."""
        return [name for name in self.sensors if name not in self.readings]

    def blind_spots(self, scenario: Scenario, needs_every_sensor: bool) -> list[str]:
        """What the scenario does not show, so that a fault may have gone unseen."""
        if not self.readings:
            return ["nothing was ever observed: every reading is missing or unknown"]
        spots = []
        if needs_every_sensor and self.unread:
            spots.append(f"there is no reading of {listed(self.unread)}")
        if stopped := [name for name in self.sensors if self._has_stopped(name)]:
            steps = self.steps - max(self._last_read[name] for name in stopped)
            spots.append(f"the last {steps:,} steps have no reading of {listed(stopped)}")
        if scenario.coverage and (summary := scenario.coverage.summary()):
            spots.append(summary)
        return spots

    def _has_stopped(self, name: str) -> bool:
        if name not in self._withdrawn or name not in self.readings:
            return False
        usual_steps = self._last_read[name] / self.readings[name]
        return self.steps - self._last_read[name] > MISSED_READINGS * usual_steps

    def to_json(self) -> dict[str, Any]:
        """The value of `observed` in a diagnosis's JSON."""
        return {
            "steps": self.steps,
            "commands": self.commands,
            "readings": self.readings.total(),
            "sensors": len(self.sensors),
            "unread": self.unread,
        }
