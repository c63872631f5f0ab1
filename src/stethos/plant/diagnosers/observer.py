"""A Kalman filter that tracks a healthy plant from its raw readings.

Its state is each uncertain parameter, each sensor's scale and zero, and each healthy drift's level
and rate, all in standard deviations from what the file describes.
"""

import numpy as np

from stethos.plant import tuning
from stethos.plant.component import Array
from stethos.plant.diagnosers.window import Flags, SteadyWindow
from stethos.plant.history import Setting
from stethos.plant.steady import SteadyModel


class Observer:
    """The filter, begun on a run's healthy start."""

    def __init__(self, model: SteadyModel, start: SteadyWindow) -> None:
        self._model = model
        self._start = start
        self._design = self._linearised(start.setting)
        self._setting = start.setting
        self._second = start.second
        size = self._design.shape[1]
        drifts = len(model.drift_rates)
        self._levels = np.arange(size - 2 * drifts, size - drifts)
        self._rates = self._levels + drifts
        self._state = np.zeros(size)
        self._covariance = np.eye(size)
        self._covariance[self._levels, self._levels] = 0
        self.update(start, start.is_known)

    def predict(self, window: SteadyWindow) -> tuple[Array, Array]:
        """Move on to a window. Gives its residuals and their covariance."""
        seconds = window.second - self._second
        self._second = window.second
        levels, rates = self._levels, self._rates
        self._state[levels] += seconds * self._state[rates]
        self._covariance[levels] += seconds * self._covariance[rates]
        self._covariance[:, levels] += seconds * self._covariance[:, rates]
        self._covariance[rates, rates] += abs(seconds) / tuning.RATE_MEMORY_SECONDS
        if window.setting != self._setting:
            self._setting = window.setting
            self._design = self._linearised(window.setting)
            self._covariance[rates, rates] += 1  # another load, so another sag
        response = self._model.response(window.setting)
        nominal = response.readings
        commanded = nominal - self._model.response(self._start.setting).readings
        noise = window.noise**2 + (tuning.OBSERVER_ERROR * nominal) ** 2
        noise += (tuning.COMMANDED_ERROR * commanded) ** 2 + response.swings
        residuals = window.levels - nominal - self._design @ self._state
        return residuals, self._design @ self._covariance @ self._design.T + np.diag(noise)

    def update(self, window: SteadyWindow, trusted: Flags) -> None:
        """Learn from these sensors in the window."""
        residuals, covariance = self.predict(window)
        shared = self._design[trusted] @ self._covariance
        gain = np.linalg.solve(covariance[np.ix_(trusted, trusted)], shared).T
        self._state += gain @ residuals[trusted]
        self._covariance -= gain @ shared
        self._covariance = (self._covariance + self._covariance.T) / 2

    def _linearised(self, setting: Setting) -> Array:
        """How the readings depend on the state."""
        response = self._model.response(setting)
        scales = np.diag(response.readings * self._model.errors.gain)
        zeros = np.diag(self._model.errors.zero)
        drifts = tuning.OBSERVER_DRIFT * response.drifts.T
        return np.hstack([response.tolerances.T, scales, zeros, drifts, 0 * drifts])
