"""A run of a system: what was commanded and seen, and what was really wrong."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

Value = bool | int | float | str

NOTHING: Mapping[str, Any] = {}  # a plain dict, so that it can go to another process

STEP = "step"
"""The `time_unit` of a scenario whose times count steps."""


class Observation(NamedTuple):
    """One moment of a run. The commands take effect first, and then the sensors are read.

    A sensor that is left out keeps its last reading, and one given as None has none any more.
    """

    time: float  # in the scenario's `time_unit`
    sensors: Mapping[str, Value | None] = NOTHING
    commands: Mapping[str, Value] = NOTHING


class Fault(NamedTuple):
    """A component's failure into one of its fault modes."""

    time: float
    component: str
    mode: str
    parameters: Mapping[str, Value] = NOTHING


class LogCoverage(Protocol):
    """What was read of a log, and what was missing."""

    @property
    def complete(self) -> bool:
        """Whether nothing is missing."""

    def summary(self) -> str:
        """One line on what is missing, or nothing."""

    def to_json(self) -> dict[str, Any]:
        """The document under a result's `coverage`."""


Sample = tuple[float, float]
"""A time and a number."""


@dataclass(frozen=True)
class Scenario:
    """A run's observations and true faults."""

    name: str
    observations: Sequence[Observation]
    faults: Sequence[Fault] = ()
    """The truth, which no diagnoser is shown."""
    time_unit: str | None = None
    """One of "s", "ms" and "step", or None where the maker did not say."""
    coverage: LogCoverage | None = field(default=None, compare=False)
    """If it was read from a log, what was missing there."""
    is_exact: bool = field(default=False, compare=False)
    """Whether a script or a simulation gave the readings, so that none is wrong or late."""
    origin: str | None = field(default=None, compare=False)
    """If its log has dates, the one from which its times count."""
    numbers: Mapping[str, Sequence[Sample]] = field(default_factory=dict, compare=False)
    """By column, the times and the numbers from which a model's readings were made."""
