"""A run so far, with a row for each second."""

import math
from collections import defaultdict

import numpy as np

from stethos.errors import InputError, suggest
from stethos.plant.description import Description, Sensor
from stethos.plant.library import Array
from stethos.plant.network import WiredPlant
from stethos.system import Observation, System

SETTLING_SECONDS = 2
"""The time after a command that is left out, for contacts, position sensors and surges."""
SETTLING_DELAYS = 1.5
"""How many times a load's delay and a position sensor's lag are left out besides."""
LEAP_NOISES = 5
"""The deviations of noise beyond which a reading has leapt, and may be a spike."""

MAX_SECONDS = 4 * 3600

Setting = tuple[tuple[int, float], ...]  # parameters by row, where they are not as described


def require_plant(system: System) -> WiredPlant:
    """The system, if it is a plant, and otherwise an `InputError`."""
    if not isinstance(system, WiredPlant):
        raise InputError("this diagnoser needs a plant: a .plant file, adapt-lite or adapt")
    return system


class SensorStream:
    """One sensor's readings. Each waits for the next, which shows whether it was a spike."""

    def __init__(self, sensor: Sensor) -> None:
        self.leap = LEAP_NOISES * sensor.noise + sensor.step  # more than noise can explain
        self._waits = sensor.rate >= 1
        self.last = self._before = self._kept = math.nan
        self.last_second = 0
        self.bins: dict[int, list[float]] = {}  # sum, count, least and greatest
        self.count = self.changes = self.repeats = self.repeating_since = 0
        self.spikes: list[tuple[int, int]] = []  # each one's second, and the readings until then

    def add(self, second: int, value: float) -> None:
        """Take in a reading, and keep the one before it unless that was a spike."""
        last = self.last
        before = self._before
        self.count += 1
        if value == last:
            self.repeats += 1
        else:
            self.changes = self.changes + 1
            self.repeats = 0
            self.repeating_since = second
        if not self._waits:
            self._keep(second, value)
        elif last == last:
            is_peak = last - self.leap > value and last - self.leap > before
            is_dip = last + self.leap < value and last + self.leap < before
            if is_peak or is_dip:
                self.spikes.append((self.last_second, self.count))
            else:
                self._keep(self.last_second, last)
        self._before = last
        self.last = value
        self.last_second = second

    def _keep(self, second: int, value: float) -> None:
        bin = self.bins.get(second)
        if bin is None:
            kept = self._kept if self._kept == self._kept else value
            bin = self.bins[second] = [0.0, 0, kept, kept]
        bin[0] += value
        bin[1] += 1
        if value < bin[2]:
            bin[2] = value
        elif value > bin[3]:
            bin[3] = value
        self._kept = value


class RunHistory:
    """Each second's `means` and `variances`, by sensor. No reading is infinite variance."""

    def __init__(self, plant: WiredPlant) -> None:
        self._plant = plant
        sensors = plant.network.sensors
        self.streams = {sensor.name: SensorStream(sensor) for sensor in sensors}
        self.origin: float | None = None  # ms
        self.means = np.empty((0, len(sensors)))
        self.variances = np.empty((0, len(sensors)))
        self.settings: list[tuple[int, Setting]] = [(0, ())]  # each from the second it settled
        self._complete = 0
        self._commanded: dict[int, float] = {}
        self._moves: list[tuple[float, float, Setting]] = []  # from, until, and to what
        self.settling = _settling_times(plant.description)  # seconds, by component
        self._noise = np.array([sensor.noise**2 + sensor.step**2 / 12 for sensor in sensors])
        self._is_position = np.array([sensor.is_position for sensor in sensors])
        self._leaps = np.array([stream.leap for stream in self.streams.values()])

    def __len__(self) -> int:
        """The seconds that are complete, which are rows after `update`."""
        return self._complete

    def add(self, observation: Observation) -> None:
        """Take in an observation, whose time is in milliseconds."""
        if self.origin is None:
            self.origin = observation.time
        now = (observation.time - self.origin) / 1000
        if not 0 <= now <= MAX_SECONDS:
            raise InputError(f"a run's times must rise, and span at most {MAX_SECONDS:,} s")
        second = int(now)
        streams = self.streams
        for command, value in observation.commands.items():
            self._command(now, command, bool(value))
        for name, reading in observation.sensors.items():
            if name not in streams:
                raise InputError(f"there is no sensor {name!r}{suggest(name, streams)}")
            if not (reading is None or isinstance(reading, str)) and -1e12 < reading < 1e12:
                streams[name].add(second, reading + 0.0)
        self._complete = max(self._complete, second - 1)

    def _command(self, now: float, command: str, value: bool) -> None:
        controls = self._plant.description.controls
        network = self._plant.network
        if command not in controls:
            raise InputError(f"there is no command {command!r}{suggest(command, controls)}")
        component, parameter, when_true = controls[command]
        row = network.row[component, parameter]
        wanted = float(value == when_true)
        if self._commanded.get(row, network.nominal[row]) != wanted:
            self._commanded[row] = wanted
            changed = sorted(
                setting
                for setting in self._commanded.items()
                if setting[1] != network.nominal[setting[0]]
            )
            self._moves.append((now, now + self.settling[component], tuple(changed)))

    def update(self) -> None:
        """Add the complete seconds as rows."""
        seconds = range(len(self.means), self._complete)
        if not seconds:
            return
        empty = [0.0] * 4
        streams = self.streams.values()
        bins = np.array(
            [[stream.bins.pop(second, empty) for stream in streams] for second in seconds]
        )
        sums, counts, least, greatest = np.moveaxis(bins, 2, 0)
        shared = np.maximum(counts, 1)
        # A second in which a reading moved says little of where it is going.
        moved = np.maximum(greatest - least - self._leaps, 0) * (1 + self._plant.network.lags)
        variances = self._noise / np.where(self._is_position, 1, shared) + moved**2
        variances[counts == 0] = np.inf
        for second, row in zip(seconds, variances, strict=True):
            begun = [move for move in self._moves if move[0] < second + 1]
            if any(second < until for _, until, _ in begun):
                row[:] = np.inf
            elif begun:
                self.settings.append((second, begun[-1][2]))
                del self._moves[: len(begun)]
        self.means = np.concatenate([self.means, sums / shared])
        self.variances = np.concatenate([self.variances, variances])

    def recent(self, seconds: int) -> tuple[Array, Array]:
        """The mean of the last rows since a command settled, and its variance."""
        start = max(len(self.means) - seconds, self.settings[-1][0])
        weights = 1 / self.variances[start:]
        total = np.maximum(weights.sum(axis=0), 1e-30)
        return (weights * self.means[start:]).sum(axis=0) / total, 1 / total


def _settling_times(plant: Description) -> dict[str, float]:
    """After a command to each component. What it feeds may have a `delay` before it starts."""
    delays = defaultdict(float, {n: c.values.get("delay", 0) for n, c in plant.components.items()})
    is_spreading = True
    while is_spreading:
        is_spreading = False
        for source, target in plant.connections:
            if delays[source] < delays[target]:
                delays[source] = delays[target]
                is_spreading = True
    lag = max(sensor.lag if sensor.is_position else 0 for sensor in plant.sensors.values())
    return {
        name: SETTLING_SECONDS + SETTLING_DELAYS * (delay + lag) for name, delay in delays.items()
    }
