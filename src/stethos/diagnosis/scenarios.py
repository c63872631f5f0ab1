"""The scenario that `diagnose` and `recover` are given, in any of its forms."""

import os
from typing import TYPE_CHECKING, Any, TypeGuard

from stethos._base.files import PathLike, extension
from stethos.errors import InputError
from stethos.system import Scenario, System, read_scenario

if TYPE_CHECKING:
    from stethos.monitor import Monitor
    from stethos.trace import ReadOptions


def load_scenario(
    system: System, given: Any, monitor: "Monitor | PathLike | None", reading: "ReadOptions | None"
) -> Scenario:
    """A scenario, its file, or numeric telemetry that `monitor` turns into a model's readings."""
    if monitor is None:
        return given if isinstance(given, Scenario) else read_scenario(system, given, reading)
    from stethos.diagnosis.telemetry import scenario_from_telemetry
    from stethos.model import Model
    from stethos.monitor import Monitor

    if not isinstance(system, Model):
        raise InputError("--monitor needs a model in MPL or XMPL")
    if not isinstance(monitor, Monitor):
        monitor = Monitor.from_file(monitor)
    return scenario_from_telemetry(system, monitor, given, reading)


def is_script(scenario: object) -> TypeGuard[PathLike]:
    """Whether it is a Livingstone script, whose author chose which sensors to read."""
    return isinstance(scenario, str | os.PathLike) and extension(scenario) == ".scr"
