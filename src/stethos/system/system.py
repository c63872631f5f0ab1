"""The protocol of anything that can be diagnosed, and what a system may offer besides."""

import inspect
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, cast, runtime_checkable

from stethos._base.files import PathLike, extension
from stethos._base.options import refuse_given
from stethos._base.typed import Kind
from stethos.errors import InputError
from stethos.system.diagnoser import Diagnoser
from stethos.system.labels import SENSOR_SUFFIX, UNKNOWN
from stethos.system.scenario import Observation, Scenario

# What a diagnoser may know of any system: its parts, how they fail, and what it reports.


@dataclass(frozen=True)
class Port:
    """A sensor or a command. A string's `values` are all that it can take."""

    kind: Kind
    values: tuple[str, ...] = ()


@dataclass(frozen=True)
class Catalog:
    """A system's components, fault modes, sensors and commands."""

    name: str
    fault_modes: Mapping[str, tuple[str, ...]]  # for each component that has any
    sensors: Mapping[str, Port]
    commands: Mapping[str, Port] = field(default_factory=dict)
    types: Mapping[str, str] = field(default_factory=dict)  # each component's, where known
    connections: tuple[tuple[str, str], ...] = ()

    def is_unstated(self, component: str, mode: str) -> bool:
        """Whether this is the unknown fault of a component or a sensor, which no catalog lists."""
        is_part = component in self.fault_modes or component in self.types
        return mode.startswith(UNKNOWN) and (is_part or SENSOR_SUFFIX in component)


# The protocol of anything that can be diagnosed, and what a system may offer besides.


@runtime_checkable
class System(Protocol):
    """Anything that can be diagnosed."""

    @property
    def catalog(self) -> Catalog:
        """Its components, fault modes, sensors and commands."""

    def scenarios(self, count: int, seed: int) -> Iterator[Scenario]:
        """Simulated runs with injected faults. The same seed gives the same runs."""

    def read_scenario(self, path: PathLike) -> Scenario:
        """A recorded run, from any format that suits this system.

        It may take a second argument, `reading`: a `ReadOptions` or None.
        """

    def diagnoser(self, budget: float | None = None) -> Diagnoser:
        """A fresh default diagnoser, which may spend `budget` seconds on an answer."""


@runtime_checkable
class ConvertsToModel(Protocol):
    """A system that can be verified and recovered."""

    def to_model(self) -> Any:
        """The same system as a `stethos.Model`."""


@runtime_checkable
class ChecksConsistency(Protocol):
    """A system that can judge a candidate, which DXF's `sat` metric needs."""

    def is_consistent(self, observations: Sequence[Observation], faults: Mapping[str, str]) -> bool:
        """Whether these faults explain the observations."""


def read_scenario(system: System, path: PathLike, reading: Any = None) -> Scenario:
    """A recorded run of any system. `reading` is a `ReadOptions`, for a system that takes one."""
    if reading is None or not any(reading):
        return system.read_scenario(path)
    if isinstance(path, str | os.PathLike) and extension(path) in (".scn", ".scr"):
        refuse_given(reading._asdict(), f"a {extension(path)} scenario")
    if "reading" not in inspect.signature(system.read_scenario).parameters:
        raise InputError(f"{system.catalog.name} takes no options for reading a scenario")
    return cast(Scenario, cast(Any, system).read_scenario(path, reading=reading))
