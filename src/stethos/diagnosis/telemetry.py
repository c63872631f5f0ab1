"""Numeric telemetry as a model's readings and commands, through a monitor specification."""

from collections.abc import Mapping
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from stethos._base.names import plain
from stethos._base.notices import warn
from stethos.errors import InputError, Location, suggest
from stethos.model import Model
from stethos.model.tables import Columns
from stethos.monitor import Monitor
from stethos.monitor.binding import Binding
from stethos.monitor.run import check_has_rows
from stethos.system import STEP, Observation, Scenario, Value
from stethos.trace import ReadOptions, open_log
from stethos.trace.steps.scenarios import Row, read_rows
from stethos.trace.steps.timeline import StepGrid
from stethos.trace.tables.table import Table


def _meanings(model: Model, monitor: Monitor) -> dict[str, tuple[str, str]]:
    """A label is a variable and one of its values, as in `tank_pressure_is_high`."""
    spelled: dict[str, set[tuple[str, str]]] = {}
    examples = []
    for name in [*model.observables, *model.commands] or model.variables:
        parts = plain(name).split(".")
        for value in model.variables[name].values:
            examples.append(f"{name}_is_{value}".replace(".", "_").replace("-", "_"))
            for first in range(len(parts)):
                for link in ("", "is"):
                    key = "".join([*parts[first:], link, plain(value)])
                    spelled.setdefault(key, set()).add((name, value))
    meanings = {}
    for requirement in monitor.program.requirements:
        found = sorted(spelled.get(plain(requirement.name).replace(".", ""), ()))
        where = Location(monitor.program.source, requirement.line)
        if not found:
            hint = suggest(requirement.name, examples) or f", as in {examples[0]}"
            raise InputError(
                f"{requirement.name!r} must name a variable and its value{hint}", where
            )
        if len(found) > 1:
            listed = " or ".join(f"{name} = {value}" for name, value in found[:3])
            raise InputError(f"{requirement.name!r} could be {listed}", where)
        meanings[requirement.name] = found[0]
    return meanings


class Labels:
    """A specification's labels, as the values of a model's variables."""

    def __init__(self, model: Model, monitor: Monitor) -> None:
        self._model = model
        self._source = Location(monitor.program.source)
        self.variables: dict[str, dict[str, str]] = {}  # for each of a variable's values, its label
        for label, (name, value) in _meanings(model, monitor).items():
            if self.variables.setdefault(name, {}).setdefault(value, label) != label:
                raise InputError(f"two labels say that {name} = {value}", self._source)

    def interpret(self, verdicts: Mapping[str, bool | None], step: int) -> Row:
        """One step's readings and commands. A variable whose value no verdict gives is unread."""
        model = self._model
        sensors: dict[str, Value | None] = {}
        commands: dict[str, Value] = {}
        for name, labels in self.variables.items():
            true = [value for value, label in labels.items() if verdicts[label]]
            if len(true) > 1:
                cause = f"at step {step}, {name} is both {true[0]} and {true[1]}"
                raise InputError(cause, self._source)
            if name in model.commands:
                if true and true[0] != model.commands[name].idle:
                    commands[name] = true[0]
                continue
            left = true or [
                value
                for value in model.variables[name].values
                if value not in labels or verdicts[labels[value]] is None
            ]
            sensors[name] = left[0] if len(left) == 1 else None
        return sensors, commands


def scenario_from_telemetry(
    model: Model, monitor: Monitor, log: Any, reading: ReadOptions | None = None
) -> Scenario:
    """A step for each of the monitor's, with what the model's own columns add."""
    labels = Labels(model, monitor)
    opened = open_log(log, [signal.column for signal in monitor.program.inputs], reading)
    result = monitor.run(opened)
    check_has_rows(result)
    warn(*monitor.warnings, *result.warnings)
    rows: list[Row] = [({}, {}) for _ in range(result.steps)]
    if isinstance(opened, Table):
        monitored = {request.column for request in Binding(monitor.program, opened).requests}
        columns = Columns(model, opened, labels.variables, monitored)
        if columns.requests:
            own = read_rows(opened, columns.requests, columns.interpret, is_quiet=True)
            _place(own, opened, monitor.program.period, rows)
        columns.warn_of_gaps()
    meaning = {0: False, 1: True}
    verdicts = {label: list(map(meaning.get, result[label].verdicts.tolist())) for label in result}
    observations = []
    for step, (sensors, commands) in enumerate(rows):
        read, issued = labels.interpret({label: own[step] for label, own in verdicts.items()}, step)
        time = result.time_of(step)
        time = step + 1 if time is None else time
        observations.append(Observation(time, sensors | read, commands | issued))
    time_unit = "s" if result.recording.has_times else STEP
    return Scenario(Path(opened.name).stem, observations, (), time_unit, result.coverage)


def _place(own: Scenario, log: Table, period: Fraction | None, rows: list[Row]) -> None:
    """Add each row's own cells to its step."""
    steps = list(range(len(own.observations)))
    if period and own.time_unit != STEP:
        times = np.array([seen.time for seen in own.observations], np.float64)
        steps = StepGrid(log, period).place(times, is_final=True, open_step=0).steps.tolist()
    elif len(steps) != len(rows):
        raise InputError(f"{own.name}: rows are not steps here, so give the commands labels too")
    for step, seen in zip(steps, own.observations, strict=True):
        sensors, commands = rows[min(step, len(rows) - 1)]
        sensors.update(seen.sensors)
        for name, value in seen.commands.items():
            if commands.setdefault(name, value) != value:
                cause = f"{name} is both {commands[name]} and {value} in one step; raise the RATE"
                raise InputError(f"{own.name}: at {seen.time:g}, {cause}")
