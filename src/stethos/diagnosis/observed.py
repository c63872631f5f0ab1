"""How much of a system a scenario showed."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from stethos._base.notices import warn
from stethos.system import Observation

REGULAR_READINGS = 10
MISSED_READINGS = 5
"""A sensor that was read that often has stopped, once it has missed this many of its readings."""
MAX_NAMED = 6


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

    def warn_if_blind(self) -> None:
        """Warn if there was no reading at all, or if a regular sensor has stopped."""
        if not self.readings:
            warn("nothing was ever observed: every reading is missing or unknown")
        stopped = [name for name in self.sensors if self._has_stopped(name)]
        if stopped:
            steps = self.steps - max(self._last_read[name] for name in stopped)
            names = ", ".join(stopped[:MAX_NAMED]) + (", …" if stopped[MAX_NAMED:] else "")
            warn(f"the last {steps:,} steps have no reading of {names}")

    def _has_stopped(self, name: str) -> bool:
        if name not in self._withdrawn or self.readings[name] < REGULAR_READINGS:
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
