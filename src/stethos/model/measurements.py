"""A simulated run as its sensors would log it: numbers that lag, with noise and wild samples."""

import math
import random
from itertools import pairwise
from typing import NamedTuple

from stethos.model.parts import Sensor
from stethos.model.structure import Structure
from stethos.model.tables import column_names
from stethos.system import STEP, Fault, Scenario

ROWS_A_SETTLING = 10
"""The rows come about this often within the longest settling time."""
SETTLED_ROWS = 10
"""How many rows each step lasts beyond the longest settling time."""
LAG_SHARES = (0.1, 0.7)
"""A reading takes from and to this share of its settling time to reach its new level."""
NOISE_SHARE = 1 / 8
"""The noise's standard deviation, as a share of the least distance from a level to a threshold."""
_NOISE_DIGITS = 2


class Measurements(NamedTuple):
    """A log's columns, of which the first is `time` in seconds, and its faults at those times."""

    columns: dict[str, list[float | str]]
    faults: list[Fault]


def measure(model: Structure, scenario: Scenario, seed: int) -> Measurements:
    """The log of a run in steps. Each step lasts until every reading has settled."""
    chance = random.Random(f"{seed} {scenario.name} measured")
    sensors = {name: model.sensors.get(name, Sensor()) for name in model.observables}
    period = _period(list(sensors.values()))
    lags = {name: _lag_rows(sensor, period) for name, sensor in sensors.items()}
    dwell = math.ceil(max(lags.values(), default=0)) + SETTLED_ROWS
    steps = scenario.observations
    times: list[float | str] = [round(row * period, 9) for row in range(len(steps) * dwell)]
    columns = {"time": times}
    titles = dict(zip([*model.commands, *sensors], column_names(model), strict=True))
    for name in model.commands:
        issued = (str(step.commands.get(name, "")) for step in steps)
        columns[titles[name]] = [cell for first in issued for cell in [first, *[""] * (dwell - 1)]]
    for name, sensor in sensors.items():
        channel = _Channel(sensor, model.variables[name].values, lags[name], chance)
        values = (str(step.sensors[name]) for step in steps)
        columns[titles[name]] = [cell for value in values for cell in channel.rows(value, dwell)]
    faults = [
        fault._replace(time=round(fault.time * dwell * period, 9)) for fault in scenario.faults
    ]
    return Measurements(columns, faults)


def _period(sensors: list[Sensor]) -> float:
    """A round number of seconds between rows."""
    stated = [sensor.settle for sensor in sensors if sensor.settle and sensor.settle.unit != STEP]
    longest = max((settle.length for settle in stated), default=0)
    return 10.0 ** math.floor(math.log10(longest / ROWS_A_SETTLING)) if longest else 1.0


def _lag_rows(sensor: Sensor, period: float) -> float:
    if sensor.settle is None:
        return 0
    return sensor.settle.length / (1 if sensor.settle.unit == STEP else period)


def _levels(sensor: Sensor) -> tuple[dict[str, float], float]:
    """A number inside each value's range, and the least distance from one to a threshold."""
    thresholds = sensor.thresholds
    halves = [(upper - lower) / 2 for lower, upper in pairwise(thresholds)]
    outer = min(halves, default=abs(thresholds[0]) / 2 or 1)
    inner = [lower + half for lower, half in zip(thresholds, halves, strict=False)]
    levels = [thresholds[0] - outer, *inner, thresholds[-1] + outer]
    return dict(zip(sensor.values, levels, strict=True)), outer


class _Channel:
    """One observable's cells: numbers where it has thresholds, and otherwise its values."""

    def __init__(
        self, sensor: Sensor, values: tuple[str, ...], lag: float, chance: random.Random
    ) -> None:
        self._sensor = sensor
        self._values = sensor.values or values
        self._lag = lag
        self._chance = chance
        self._levels, clearance = _levels(sensor) if sensor.thresholds else ({}, 0)
        self._noise = clearance * NOISE_SHARE
        self._before: str | None = None

    def rows(self, value: str, count: int) -> list[float | str]:
        before = self._before or value
        self._before = value
        lag = math.floor(self._lag * self._chance.uniform(*LAG_SHARES))
        return [self._cell(before, value, min(1, (row + 1) / (lag + 1))) for row in range(count)]

    def _cell(self, before: str, after: str, share: float) -> float | str:
        if self._chance.random() < self._sensor.misread:
            after = self._chance.choice([v for v in self._values if v != after] or [after])
            share = 1
        if not self._levels:
            return after if share == 1 else before
        if after not in self._levels:
            return "nan"  # no range stands for this value
        target = self._levels[after]
        level = target + (1 - share) * (self._levels.get(before, target) - target)
        noisy = self._chance.gauss(level, self._noise)
        return round(noisy, _NOISE_DIGITS - math.floor(math.log10(self._noise)))
