"""A DXF scenario as a log: a row an observation, and a column a sensor or command."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np

from stethos.dxf import read_scenario
from stethos.errors import InputError, Location
from stethos.system.scenario import STEP
from stethos.trace.log import ReadOptions
from stethos.trace.memory import InMemory
from stethos.trace.trace import Signal, Trace


class ScenarioLog(InMemory):
    is_in_memory = False

    def __init__(self, name: str, options: ReadOptions, expected: Collection[str]) -> None:
        scenario = read_scenario(name)
        observations = scenario.observations
        columns: dict[str, tuple[list[Any], list[int]]] = {}
        for row, (_, sensors, commands) in enumerate(observations):
            for column, value in {**commands, **sensors}.items():
                values, rows = columns.setdefault(column, ([], []))
                values.append(math.nan if value is None else value)
                rows.append(row)
        signals = {
            column: Signal(_samples(values), np.array(rows, np.intp))
            for column, (values, rows) in columns.items()
        }
        self._stamps = [observation.time for observation in observations]
        times = None if scenario.time_unit == STEP else np.array(self._stamps) / 1000
        super().__init__(Trace(signals, times, len(observations)), options)
        self.name = name

    def error(self, row: int, cause: str) -> InputError:
        return InputError(f"@{self._stamps[row]}: {cause}", Location(self.name))


def _samples(values: list[Any]) -> Any:
    has_text = any(isinstance(value, str) for value in values)
    return np.array(values, dtype=object if has_text else None)
