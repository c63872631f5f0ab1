"""A simulated run as its sensors would log it: numbers that lag, with noise and wild samples."""

import math
import random
from collections.abc import Collection, Mapping
from itertools import pairwise
from typing import NamedTuple

from stethos.model.extension import Extension
from stethos.model.parts import Sensor, Settling
from stethos.model.realtime import LAG_SHARES, RealTime
from stethos.model.structure import Structure
from stethos.model.tables import column_names
from stethos.system import STEP, Fault, Scenario

ROWS_A_SETTLING = 10
"""The rows come about this often within the longest settling time or delay."""
SETTLED_ROWS = 10
"""How many rows each step lasts beyond the longest settling time and delay."""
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
    instruments = Instruments(model, chance)
    system = RealTime(Extension(model), instruments.period) if model.is_timed else None
    if system:
        system.restart(chance)
    due = {fault.time: fault for fault in scenario.faults}
    faults = []
    for step, observation in enumerate(scenario.observations):
        commands = {name: str(value) for name, value in observation.commands.items()}
        readings = {name: str(value) for name, value in observation.sensors.items()}
        event = None
        if fault := due.get(step):
            faults.append(fault._replace(time=instruments.time))
            event = fault.component, fault.mode
        for _ in range(instruments.dwell):
            if system:  # a run in steps has no say in when a timed transition is taken
                system.step(commands, event)
            instruments.record(commands, system.readings if system else readings)
            commands = {}
            event = None
    return Measurements(instruments.columns, faults)


class Instruments:
    """A model's sensors and their log. Those in `prompt` do not lag."""

    def __init__(
        self, model: Structure, chance: random.Random, prompt: Collection[str] = ()
    ) -> None:
        self._model = model
        sensors = {name: model.sensors.get(name, Sensor()) for name in model.observables}
        settlings = [sensor.settle for sensor in sensors.values() if sensor.settle]
        moves = (move for part in model.components.values() for move in part.transitions)
        delays = [move.after.most for move in moves if move.after]
        longest = max((time.length for time in settlings + delays if time.unit != STEP), default=0)
        self.period = 10.0 ** math.floor(math.log10(longest / ROWS_A_SETTLING)) if longest else 1.0
        """A round number of seconds between rows."""
        slowest = max(map(self._rows, settlings), default=0) + max(
            map(self._rows, delays), default=0
        )
        self.dwell = math.ceil(slowest) + SETTLED_ROWS
        """The rows after which any change has settled."""
        self.columns: dict[str, list[float | str]] = {t: [] for t in ["time", *column_names(model)]}
        self._channels = {
            name: _Channel(sensor, model.variables[name].values, lag, chance)
            for name, sensor in sensors.items()
            for lag in [self._rows(sensor.settle) if sensor.settle and name not in prompt else 0]
        }

    def _rows(self, time: Settling) -> float:
        return time.length / (1 if time.unit == STEP else self.period)

    @property
    def time(self) -> float:
        """That of the next row."""
        return round(len(self.columns["time"]) * self.period, 9)

    def record(
        self, commands: Mapping[str, str], truth: Mapping[str, str]
    ) -> dict[str, str | None]:
        """Add a row, and give the readings that it stands for."""
        model = self._model
        self.columns["time"].append(self.time)
        for name in model.commands:
            self.columns[name].append(commands.get(name, ""))
        readings: dict[str, str | None] = {}
        for name, channel in self._channels.items():
            cell = channel.sample(truth[name])
            self.columns[model.column_of(name)].append(cell)
            is_number = name in model.sensors and model.sensors[name].thresholds
            readings[name] = model.sensors[name].value_of(float(cell)) if is_number else str(cell)
        return readings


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
        self._before = self._after = ""
        self._ramp = 1  # the rows that the way from the one to the other takes
        self._rows = 0

    def sample(self, value: str) -> float | str:
        if value != self._after:
            self._before = self._after or value
            self._after = value
            self._ramp = 1 + math.floor(self._lag * self._chance.uniform(*LAG_SHARES))
            self._rows = 0
        self._rows += 1
        return self._cell(self._before, value, min(1, self._rows / self._ramp))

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
