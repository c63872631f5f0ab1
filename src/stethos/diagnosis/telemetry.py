"""Numeric telemetry as a model's readings and commands, through a monitor specification."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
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
from stethos.trace import Log, ReadOptions, open_log
from stethos.trace.steps.scenarios import Observations, Row, read_rows
from stethos.trace.steps.timeline import StepGrid
from stethos.trace.tables.table import Table

Verdict = tuple[str, int, int, bool | None]  # a label, its first and last step, and its value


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
        senses = sorted(spelled.get(plain(requirement.name).replace(".", ""), ()))
        where = Location(monitor.program.source, requirement.line)
        if not senses:
            hint = suggest(requirement.name, examples) or f", as in {examples[0]}"
            raise InputError(
                f"{requirement.name!r} must name a variable and its value{hint}", where
            )
        if len(senses) > 1:
            listed = " or ".join(f"{name} = {value}" for name, value in senses[:3])
            raise InputError(f"{requirement.name!r} could be {listed}", where)
        meanings[requirement.name] = senses[0]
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


class Labelling:
    """The steps of a specification on a log, as a model's observations.

    The model's own columns and the labels' verdicts each arrive in their own time. A step is given
    once it has all of both.
    """

    def __init__(self, labels: Labels, monitor: Monitor, log: Log) -> None:
        self.inputs = Binding(monitor.program, log).requests
        self._labels = labels
        self._log = log
        self._count = len(monitor.program.requirements)
        self._period = monitor.program.period
        self._grid = StepGrid(log, self._period) if self._period else None
        self._unplaced: list[Observation] = []
        self._rows: defaultdict[int, Row] = defaultdict(lambda: ({}, {}))
        self._verdicts: defaultdict[int, dict[str, bool | None]] = defaultdict(dict)
        self._times: dict[int, float] = {}
        self._placed = 0  # the steps that no further row can join
        self._given = 0

    def columns(self, model: Model) -> Columns:
        """The columns that the model reads itself."""
        monitored = {request.column for request in self.inputs}
        return Columns(model, self._log, self._labels.variables, monitored)

    def add_rows(self, rows: list[Observation], time_unit: str | None, is_final: bool) -> None:
        """Put each row's own cells into its step."""
        rows = self._unplaced + rows
        if self._grid and time_unit != STEP and rows:
            times = np.array([row.time for row in rows], np.float64)
            steps = self._grid.place(times, is_final, self._placed).steps.tolist()
            self._placed = max(steps, default=self._placed)
        else:
            steps = range(self._placed, self._placed + len(rows))
            self._times |= {step: row.time for step, row in zip(steps, rows, strict=True)}
            self._placed += len(rows)
        self._unplaced = rows[len(steps) :]
        for step, row in zip(steps, rows, strict=False):
            sensors, commands = self._rows[step]
            sensors.update(row.sensors)
            for name, value in row.commands.items():
                if commands.setdefault(name, value) != value:
                    cause = f"{name} is both {commands[name]} and {value} in one step"
                    raise InputError(f"{self._log.name}: at {row.time:g}, {cause}; raise the RATE")

    def decided(self, verdicts: Iterable[Verdict], is_final: bool) -> Iterator[Observation]:
        """Take runs of verdicts, and give the steps that are whole."""
        for label, first, last, value in verdicts:
            for step in range(first, last + 1):
                self._verdicts[step][label] = value
        while len(self._verdicts[step := self._given]) == self._count:
            if step >= self._placed and not is_final:
                return
            self._given += 1
            sensors, commands = self._rows.pop(step, ({}, {}))
            read, issued = self._labels.interpret(self._verdicts.pop(step), step)
            start = (self._grid.start if self._grid else 0) or 0
            time = self._times.pop(step, round(start + step * float(self._period or 1), 9))
            yield Observation(time, sensors | read, commands | issued)


def _has_rows(log: Log) -> bool:
    return isinstance(log, Table) or log.is_in_memory or log.is_live


def scenario_from_telemetry(
    model: Model, monitor: Monitor, log: Any, reading: ReadOptions | None = None
) -> Scenario:
    """A step for each of the monitor's, with what the model's own columns add."""
    labels = Labels(model, monitor)
    opened = open_log(log, [signal.column for signal in monitor.program.inputs], reading)
    result = monitor.run(opened)
    check_has_rows(result)
    warn(*monitor.warnings, *result.warnings)
    labelling = Labelling(labels, monitor, opened)
    if _has_rows(opened):
        columns = labelling.columns(model)
        if columns.requests:
            table = read_rows(opened, columns.requests, columns.interpret, is_quiet=True)
            is_placed = monitor.program.period and table.time_unit != STEP
            if not is_placed and len(table.observations) != result.steps:
                cause = "rows are not steps here, so give the commands labels too"
                raise InputError(f"{table.name}: {cause}")
            labelling.add_rows(list(table.observations), table.time_unit, is_final=True)
        columns.warn_of_gaps()
    meaning = {0: False, 1: True}
    verdicts = (
        (label, step, step, meaning.get(verdict))
        for label in result
        for step, verdict in enumerate(result[label].verdicts.tolist())
    )
    observations = []
    for step, observation in enumerate(labelling.decided(verdicts, is_final=True)):
        time = result.time_of(step)
        observations.append(observation._replace(time=step + 1 if time is None else time))
    time_unit = "s" if result.recording.has_times else STEP
    name = Path(opened.name).stem
    return Scenario(name, observations, (), time_unit, result.coverage, origin=result.origin)


class LiveLabels:
    """A live source's observations, in batches, by way of a specification's stream."""

    def __init__(self, model: Model, labels: Labels, monitor: Monitor, log: Log) -> None:
        self._labelling = Labelling(labels, monitor, log)
        self._monitor = monitor
        self.columns = self._labelling.columns(model)
        inputs = self._labelling.inputs
        self._titles = {f"input {request.name}": log.columns[request.column] for request in inputs}
        self._samples: list[dict[str, Any]] = []
        renamed = [request._replace(name=f"input {request.name}") for request in inputs]
        self.rows = Observations(log, [*self.columns.requests, *renamed], self._interpret)

    def _interpret(self, cells: dict[str, Any]) -> Row:
        titles = self._titles
        row = self.columns.interpret({key: cells[key] for key in cells if key not in titles})
        self._samples.append({titles[key]: cells[key] for key in cells if key in titles})
        return row

    def __iter__(self) -> Iterator[list[Observation]]:
        stream = self._monitor.stream()
        for batch in self.rows:
            has_clock = self._monitor.program.period and self.rows.time_unit != STEP
            verdicts: list[Verdict] = []
            for row, sample in zip(batch, self._samples, strict=True):
                verdicts += stream.step({"time": row.time, **sample} if has_clock else sample)
            self._samples.clear()
            self._labelling.add_rows(batch, self.rows.time_unit, is_final=False)
            yield list(self._labelling.decided(verdicts, is_final=False))
        stream.close()
        self._labelling.add_rows([], self.rows.time_unit, is_final=True)
        yield list(self._labelling.decided(stream.final_verdicts, is_final=True))
