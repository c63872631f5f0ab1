"""A plant's recorded runs, from scenario files or from any log."""

import math

from stethos import dxf
from stethos._base.files import PathLike, extension
from stethos.errors import InputError, Location, suggest
from stethos.system import Catalog, Scenario, Value
from stethos.trace import ReadOptions, Request, open_log
from stethos.trace.steps import scenarios


def read_run(path: PathLike, catalog: Catalog, reading: ReadOptions | None = None) -> Scenario:
    """A run in milliseconds, with only the catalog's sensors and commands."""
    if extension(path) != ".scn":
        return _from_log(path, catalog, reading)
    scenario = dxf.read_scenario(path)
    for time, sensors, commands in scenario.observations:
        for what, given, known in [
            ("sensor", sensors, catalog.sensors),
            ("command", commands, catalog.commands),
        ]:
            for name, value in given.items():
                if name not in known:
                    cause = f"{catalog.name} has no {what} {name!r}{suggest(name, known)}"
                elif isinstance(value, str):
                    cause = f"{name} cannot be {value[:40]!r}"
                else:
                    continue
                raise InputError(f"@{time}: {cause}", Location(str(path)))
    return scenario


def _from_log(path: PathLike, catalog: Catalog, reading: ReadOptions | None) -> Scenario:
    ports = {**catalog.sensors, **catalog.commands}
    log = open_log(path, list(ports), reading)
    columns = {name: column for name in ports if (column := log.find(name)) is not None}
    if not columns.keys() & catalog.sensors:
        raise InputError(f"no column is a sensor of {catalog.name}", Location(str(path)))
    requests = [Request(name, column, ports[name].kind) for name, column in columns.items()]
    commanded: dict[str, bool] = {}

    def interpret(cells: scenarios.Cells) -> scenarios.Row:
        """A command's column holds its level, and only a change of that is a command."""
        sensors: dict[str, Value | None] = {}
        commands: dict[str, Value] = {}
        for name, value in cells.items():
            if name in catalog.sensors:
                sensors[name] = value
            elif not math.isnan(value) and commanded.get(name) != bool(value):
                commands[name] = commanded[name] = bool(value)
        return sensors, commands

    scenario = scenarios.read_rows(log, requests, interpret, "ms")
    if not log.has_many_rates:
        unused = scenarios.unused_columns(log, requests, needs_time=True)
        scenarios.warn_of_unused(log, unused, ports.keys() - columns.keys())
    return scenario
