"""What the sensors should read, by a model that is calibrated on this run."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from stethos.plant import tuning
from stethos.plant.history import RunHistory, Setting
from stethos.plant.library import Array
from stethos.plant.network import WiredPlant
from stethos.plant.steady import Causes, steady_model

CAUTION = 2.0
"""How much more an error of the model counts than noise: it lasts, and sensors share it."""
LAG_MARGIN = 1.3
"""How many times slower than described a slow sensor may be."""
SLOPE_STEP = 0.05
"""The share of a shift's unit over which its slope is measured."""
MOST_CALIBRATION = 5
"""The deviations from the file beyond which a fitted value is a fault, and no tolerance."""


class Response(NamedTuple):
    """The readings under one setting, and their slopes, a row for each."""

    readings: Array
    drifts: Array  # for a second of each healthy drift
    shifts: Array  # for a unit of each `Shift`
    loads: Array  # for a deviation of each load that varies, from where it was calibrated


class Expectation:
    """A plant's model, with the parameters and sensor errors of one run."""

    def __init__(self, plant: WiredPlant) -> None:
        network = plant.network
        self.network = network
        self.causes = Causes(plant)
        self.healthy = round(plant.description.healthy)
        self.first_onset = self.healthy  # the earliest second at which a fault may have begun
        self._described = steady_model(plant)
        self.is_slow = self._described.is_slow  # for each sensor
        self.values = network.nominal.copy()
        self._variations = {
            network.row[name, "resistance"]: share
            for name, component in plant.description.components.items()
            if (share := component.allowed_variation)
        }
        self._spread = network.spread.copy()
        for row, share in self._variations.items():
            self._spread[row] = math.hypot(self._spread[row], share * network.nominal[row])
        self._uncertain: list[int] = np.flatnonzero(self._spread).tolist()
        self._drifts = list(self._described.drift_rates.items())
        sensors = network.sensors
        self._gain_spread = np.array([sensor.gain for sensor in sensors])
        self._bias_spread = np.array([0 if s.is_position else s.noise + s.step for s in sensors])
        self._wander = np.array([sensor.wander for sensor in sensors])
        self._gain = np.ones(len(sensors))
        self._bias = np.zeros(len(sensors))
        self._covariance = np.eye(len(self._uncertain) + 2 * len(sensors))
        self._estimate = np.zeros(len(self._covariance))
        self.centre = 0.0  # the second that the calibration is most true of
        self._responses: dict[Setting, Response] = {}
        self._breaks: dict[Setting, Array] = {}
        self._doubts: dict[Setting, Array] = {}

    def calibrate(self, history: RunHistory, until: int) -> None:
        """The most probable parameters, gains and biases, if the first seconds were healthy.

        If they cannot have been within its tolerances, the file's values stay, and a fault may
        date from the start.
        """
        spans = [setting for setting in history.settings if setting[0] < until]
        settings = [setting for _, setting in spans]
        starts = [start for start, _ in spans]
        steady = self._read(settings, [{}])[:, 0]
        doubts = self.transients(starts, steady, until) ** 2
        means = []
        variances = []
        for start, end in pairwise([*starts, until]):
            weights = 1 / (history.variances[start:end] + doubts[start:end])
            total = np.maximum(weights.sum(axis=0), 1e-30)
            means.append((weights * history.means[start:end]).sum(axis=0) / total)
            variances.append(1 / total + doubts[end - 1] + self._wander**2 / 4)
        if self._is_unhealthy(settings[-1], means[-1], variances[-1]):
            self.first_onset = 0
            return
        scale = 1 / np.sqrt(np.concatenate(variances))
        noise = self._calibration_noise(settings, scale)
        earlier = self._estimate
        estimate = np.zeros(len(self._covariance))
        for _ in range(3):  # Gauss-Newton
            self._adopt(estimate)
            readings, slopes = self._linearised(settings)
            design = np.concatenate(slopes) * scale[:, None]
            misfit = (np.array(means) - readings).ravel() * scale + design @ estimate
            gain = np.linalg.solve(design @ design.T + noise, design).T
            estimate = gain @ misfit
        if np.abs(estimate).max() > MOST_CALIBRATION:
            self._adopt(earlier)
            self.first_onset = self.first_onset if earlier.any() else 0
            return
        self._adopt(estimate)
        self._covariance = np.eye(len(estimate)) - gain @ design
        self.centre = (starts[-1] + until) / 2
        self._responses = {}
        self._breaks = {}
        self._doubts = {}

    def _is_unhealthy(self, setting: Setting, levels: Array, variances: Array) -> bool:
        misfit = np.abs(levels - self._described.response(setting).readings)
        is_certain = misfit > tuning.LIVE_NOISES * np.sqrt(variances)
        return bool((self._described.is_far_from_healthy(setting, levels) & is_certain).any())

    def _adopt(self, estimate: Array) -> None:
        """`estimate` is in standard deviations from the description."""
        self._estimate = estimate
        parameters, gains, biases = np.split(estimate, [len(self._uncertain), -len(self._gain)])
        nominal = self.network.nominal
        rows = self._uncertain
        moved = nominal[rows] + self._spread[rows] * parameters
        self.values[rows] = np.maximum(moved, nominal[rows] / 10)
        self._gain = 1 + self._gain_spread * gains
        self._bias = self._bias_spread * biases

    def _linearised(self, settings: Sequence[Setting]) -> tuple[Array, list[Array]]:
        nudges = [{row: self.values[row] + self._spread[row] / 10} for row in self._uncertain]
        read = self._read(settings, [{}, *nudges])
        biases = np.diag(self._bias_spread)
        return read[:, 0], [
            np.hstack(
                [
                    10 * (readings[1:] - readings[0]).T,
                    np.diag(readings[0] * self._gain_spread),
                    biases,
                ]
            )
            for readings in read
        ]

    def _heavier_loads(self) -> list[dict[int, float]]:
        return [{row: self.values[row] * (1 - share)} for row, share in self._variations.items()]

    def _calibration_noise(self, settings: Sequence[Setting], scale: Array) -> Array:
        """The covariance of the scaled means. Loads are calibrated as they are under the last."""
        noise = np.eye(len(scale))
        count = len(self._gain)
        for position, response in enumerate(self.responses(settings)[:-1]):
            columns = slice(position * count, (position + 1) * count)
            loads = response.loads * scale[columns]
            noise[columns, columns] += loads.T @ loads
        return noise

    def drift_shares(self, drifted: Array) -> Array:
        """These seconds of each healthy drift, as shares of their parameters."""
        return drifted * [rate / (self.values[row] or np.inf) for row, rate in self._drifts]

    def _read(self, settings: Sequence[Setting], changes: Sequence[dict[int, float]]) -> Array:
        """By setting, change and sensor."""
        values = np.tile(self.values[:, None, None], (1, len(settings), len(changes)))
        for i, setting in enumerate(settings):
            for row, value in setting:
                values[row, i] = value
        for j, change in enumerate(changes):
            for row, value in change.items():
                values[row, :, j] = value
        readings = self.network.readings(values.reshape(len(values), -1))
        return np.asarray(readings.T * self._gain + self._bias).reshape(*values.shape[1:], -1)

    def responses(self, settings: Sequence[Setting]) -> list[Response]:
        """The steady readings under each setting, and their slopes."""
        if missing := _missing(settings, self._responses):
            changes = [{}, *({row: self.values[row] + rate * 10} for row, rate in self._drifts)]
            for shift in self.causes.shifts:
                value = self.values[shift.row]
                step = SLOPE_STEP * shift.unit
                moved = 1 / (1 / value + step) if shift.is_reciprocal else value + step
                changes.append({shift.row: moved})
            ends = [len(self._drifts), len(changes) - 1]
            changes += self._heavier_loads()
            for setting, read in zip(missing, self._read(missing, changes), strict=True):
                drifts, shifts, loads = np.split(read[1:] - read[0], ends)
                self._responses[setting] = Response(
                    read[0], drifts / 10, shifts / SLOPE_STEP, loads * math.sqrt(2)
                )
        return [self._responses[setting] for setting in settings]

    def breaks(self, settings: Sequence[Setting]) -> list[Array]:
        """How each `Break` would change the readings."""
        if missing := _missing(settings, self._breaks):
            changes = [{}, *({change.row: change.value} for change in self.causes.breaks)]
            for setting, read in zip(missing, self._read(missing, changes), strict=True):
                self._breaks[setting] = read[1:] - read[0]
        return [self._breaks[setting] for setting in settings]

    def doubts(self, settings: Sequence[Setting]) -> list[Array]:
        """The variance that no averaging removes: of the calibration, and of wander."""
        if missing := _missing(settings, self._doubts):
            for setting, slopes in zip(missing, self._linearised(missing)[1], strict=True):
                variance = ((slopes @ self._covariance) * slopes).sum(axis=1)
                self._doubts[setting] = CAUTION**2 * (np.maximum(variance, 0) + self._wander**2)
        return [self._doubts[setting] for setting in settings]

    def transients(self, starts: Sequence[int], steady: Iterable[Array], length: int) -> Array:
        """How far slow sensors may still be from each steady reading, by second."""
        distance = np.zeros((length, len(self._gain)))
        for start, (before, after) in zip(starts[1:], pairwise(steady), strict=True):
            distance[start:] += np.abs(after - before) * self.fading(length - start)
        return distance

    def fading(self, length: int) -> Array:
        """What is left of a sudden change that came in the first of these seconds."""
        lags = self.network.lags
        slow = self.is_slow
        left = np.zeros((length, len(lags)))
        left[:1] = 1
        left[:, slow] = np.exp(-np.arange(length)[:, None] / (LAG_MARGIN * lags[slow]))
        return left


def _missing(settings: Iterable[Setting], known: Iterable[Setting]) -> list[Setting]:
    return [setting for setting in dict.fromkeys(settings) if setting not in known]
