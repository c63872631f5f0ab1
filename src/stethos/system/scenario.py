"""A run of a system: what was commanded and seen, and what was really wrong."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

Value = bool | int | float | str

NOTHING: Mapping[str, Any] = {}  # a plain dict, so that it can go to another process


class Observation(NamedTuple):
    """The commands take effect first, and then the sensors are read.

    A sensor that is left out keeps its last reading, and one given as None has none any more.
    """

    time: float  # in the scenario's own unit: milliseconds for DXF, steps for a Model
    sensors: Mapping[str, Value | None] = NOTHING
    commands: Mapping[str, Value] = NOTHING


class Fault(NamedTuple):
    time: float
    component: str
    mode: str
    parameters: Mapping[str, Value] = NOTHING


class Scenario(NamedTuple):
    name: str
    observations: Sequence[Observation]
    faults: Sequence[Fault] = ()  # the truth, which no diagnoser is shown
