"""A system and its run, as `diagnose`, `recover`, `bench` and `degrade` are given them."""

import os
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, TypeGuard

from stethos._base.files import PathLike, extension
from stethos._base.options import option
from stethos.errors import InputError
from stethos.model import Model
from stethos.system import Scenario, System, read_scenario

if TYPE_CHECKING:
    from stethos.monitor import Monitor
    from stethos.trace import ReadOptions


class Tolerances(NamedTuple):
    """A settling time and a chance of misreading, which replace a model's own."""

    settle: str | float | None = None
    misread: float | None = None

    def __str__(self) -> str:
        given = self._asdict().items()
        return " ".join(f"{name}={value}" for name, value in given if value is not None)

    def applied_to(self, system: System) -> System:
        """The system with these, by which its logs are read."""
        if isinstance(system, Model):
            return system.tolerating(*self)
        if self != Tolerances():
            named = f"{option('settle')} and {option('misread')}"
            raise InputError(f"{named} need a model in MPL or XMPL")
        return system

    def system_for(self, system: System, scenario: Scenario) -> System:
        """The system to diagnose a run by. A model's own tolerances are not for exact readings."""
        if isinstance(system, Model) and scenario.is_exact and self != Tolerances():
            system = replace(system, sensors={})
        elif scenario.is_exact and self == Tolerances():
            return system
        system = self.applied_to(system)
        return system.for_run(scenario.time_unit) if isinstance(system, Model) else system


def load_scenario(
    system: System, given: Any, monitor: "Monitor | PathLike | None", reading: "ReadOptions | None"
) -> Scenario:
    """A scenario, a log, or numeric telemetry that `monitor` turns into a model's readings."""
    if monitor is None:
        return given if isinstance(given, Scenario) else read_scenario(system, given, reading)
    from stethos.diagnosis.telemetry import scenario_from_telemetry
    from stethos.monitor.monitor import as_monitor

    if not isinstance(system, Model):
        raise InputError(f"{option('monitor')} needs a model in MPL or XMPL")
    return scenario_from_telemetry(system, as_monitor(monitor), given, reading)


def is_script(scenario: object) -> TypeGuard[PathLike]:
    """Whether it is a Livingstone script, whose author chose which sensors to read."""
    return isinstance(scenario, str | os.PathLike) and extension(scenario) == ".scr"
