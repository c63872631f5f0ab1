"""A table's columns as a model's commands and readings, by name or through thresholds."""

from collections.abc import Collection
from functools import cache
from typing import Any

from stethos._base.files import PathLike
from stethos._base.names import find_name, loose
from stethos._base.notices import warn
from stethos.errors import InputError, Location, suggest
from stethos.model.names import find_value
from stethos.model.observations import command_of, is_withdrawal
from stethos.model.structure import Structure
from stethos.system import Scenario, Value
from stethos.trace import Log, ReadOptions, Request, open_log
from stethos.trace.steps import scenarios


def column_names(model: Structure) -> list[str]:
    """The title that each command's and each observable's column is expected to have."""
    return [model.column_of(name) for name in [*model.commands, *model.observables]]


def variable_columns(model: Structure, table: Log, skipped: Collection[int] = ()) -> dict[int, str]:
    """The variable that each column is named after, for the columns that are."""
    interface = [*model.commands, *model.observables]
    spelling = cache(loose)
    columns: dict[int, str] = {}
    for position, title in enumerate(table.columns):
        if position in skipped:
            continue
        is_term = title.strip().startswith("(") and title.count("(") == title.count(")")
        text = title.strip() if is_term else title.strip().lstrip("(")
        name = text if text in model.variables else find_name(title, interface, spelling)
        name = name or model.names.find(text, Location(table.name))
        if name in columns.values():
            raise InputError(f"two columns hold {name}", Location(table.name))
        if name:
            columns[position] = name
    return columns


class Columns:
    """The columns of a log that a model reads, and what their cells mean.

    A specification gives the variables in `labelled`, and reads the columns in `monitored`.
    Such a column may hold a command too, but no reading.
    """

    def __init__(
        self,
        model: Structure,
        log: Log,
        labelled: Collection[str] = (),
        monitored: Collection[int] = (),
    ) -> None:
        self._model = model
        self._log = log
        self._monitored = monitored
        stated = {
            name: position
            for name, sensor in model.sensors.items()
            if sensor.column and (position := log.find(sensor.column)) is not None
        }
        named = dict(stated)
        for position, name in variable_columns(model, log, set(stated.values())).items():
            is_command = model.representative[name] in model.commands
            if name in stated:
                warn(f"{log.name}: {name} is read from {log.columns[stated[name]]!r} alone")
            elif is_command or position not in monitored:
                named[name] = position
        self.requests = [
            Request(name, position, "float" if self._is_numeric(name, position) else "string")
            for name, position in named.items()
            if name not in labelled
        ]
        self._numeric = {request.name for request in self.requests if request.kind == "float"}
        # A sample that may be wrong is evidence once, so an empty cell does not repeat it.
        self._sampled = [
            name for name in named if name in self._numeric and model.sensors[name].misread
        ]
        self._missing = [
            sensor.column
            for name, sensor in model.sensors.items()
            if sensor.column and name not in named and name not in labelled
        ]

    def _is_numeric(self, name: str, position: int) -> bool:
        """Whether a column goes through thresholds. One named after its variable need not."""
        sensor = self._model.sensors.get(name)
        if sensor is None or not sensor.thresholds:
            return False
        if sensor.column:
            return self._log.find(sensor.column) == position
        values = self._model.variables[name].values
        return not any(find_value(cell, values) for cell in self._log.head(position) if cell)

    def interpret(self, cells: dict[str, Any]) -> scenarios.Row:
        """A row's readings and commands. A question mark, or a NaN, withdraws a reading."""
        model = self._model
        sensors: dict[str, Value | None] = dict.fromkeys(self._sampled)
        commands: dict[str, Value] = {}
        for name, cell in cells.items():
            if name in self._numeric:
                sensors[name] = model.sensors[name].value_of(cell)
            elif cell is None:
                continue  # a live source's bad cell, which is among its losses
            elif model.representative[name] in model.commands:
                command, value = command_of(model, name, cell)
                if value != model.commands[command].idle:
                    commands[command] = value
            elif is_withdrawal(model, name, cell):
                sensors[name] = None
            else:
                sensors[name] = model.assignment(name, cell)[1]
        return sensors, commands

    def unused(self) -> list[str]:
        """The titles of the columns that nothing reads."""
        positions = [*self._monitored, *map(self._log.find, self._log.read_elsewhere)]
        monitored = [Request("", at, "float") for at in positions if at is not None]
        return scenarios.unused_columns(self._log, [*self.requests, *monitored])

    def check(self) -> None:
        """Refuse a log that has nothing of the model's, or only misnamed observables."""
        model = self._model
        log = self._log
        expected = column_names(model)
        if not self.requests:
            hint = log.lacks(expected[0]) if expected else "it declares none"
            cause = f"no column is a command or an observable of {model.name}: {hint}"
            raise InputError(cause, Location(log.name))
        if all(model.representative[request.name] in model.commands for request in self.requests):
            for title in self.unused():
                if hint := suggest(title, expected[len(model.commands) :]):
                    raise InputError(
                        f"the column {title!r} is no observable{hint}", Location(log.name)
                    )

    def warn_of_gaps(self) -> None:
        """Name the model's columns that the log lacks, and the log's that nothing reads."""
        for column in dict.fromkeys(self._missing):
            warn(f"{self._log.name}: {self._log.lacks(column)}")
        if not self._log.has_many_rates:  # a flight log has hundreds of other signals
            scenarios.warn_of_unused(self._log, self.unused(), column_names(self._model))


def read_table(model: Structure, path: PathLike, reading: ReadOptions | None = None) -> Scenario:
    """A log with a column for each command and observable that it gives."""
    log = open_log(path, column_names(model), reading)
    columns = Columns(model, log)
    columns.check()
    scenario = scenarios.read_rows(log, columns.requests, columns.interpret, keeps_numbers=True)
    columns.warn_of_gaps()
    return scenario
