"""A stretch of trouble, as detectors, models and `watch` all report it."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

Level = Literal["warn", "fail", "stale"]


@dataclass
class Incident:
    """A stretch of trouble. Its times are the log's seconds, or its steps if it has no clock."""

    start: float
    end: float | None = None  # None while it lasts
    level: Level = "fail"
    worst: float | None = None  # the first signal's value where the trouble was greatest
    signals: tuple[str, ...] = ()  # the most telling first
    fault: str | None = None
    size: float | None = None  # of the fault, where equations can tell it

    def to_json(self) -> dict[str, Any]:
        """One entry of `incidents`."""
        return asdict(self) | {"signals": list(self.signals)}
