"""Change detection, as in RacerX: a filtered reading moves by a percentage. It never isolates."""

import numpy as np

from stethos.plant import tuning
from stethos.plant.history import RunHistory, require_plant
from stethos.system import Diagnosis, Observation, System

CHANGE_SHARE = 0.03
"""The share of its reference by which a reading must move."""
CHANGE_DEVIATIONS = 6
"""The deviations by which it must also move."""


class ChangeDetector:
    """A detector with no model: a sensor's reference is its reading once a command has settled."""

    def __init__(self, system: System, /, budget: float | None = None) -> None:
        plant = require_plant(system)
        self._history = RunHistory(plant)
        self._settling = tuning.WINDOW_SECONDS + tuning.LAGS_TO_SETTLE * plant.network.lags
        self._references = np.full(len(self._settling), np.nan)
        self._wander = np.array([sensor.wander for sensor in plant.network.sensors])
        self._since = 0
        self._answer = Diagnosis(complete=False)

    def observe(self, observation: Observation) -> None:
        """Take in readings, and test them once a second is complete."""
        history = self._history
        history.add(observation)
        if self._answer.detected or len(history) == len(history.means):
            return
        history.update()
        if self._since != history.settings[-1][0]:
            self._since = history.settings[-1][0]
            self._references[:] = np.nan
        means, variances = history.recent(tuning.WINDOW_SECONDS)
        is_read = np.isfinite(history.variances[-tuning.WINDOW_SECONDS :]).all(axis=0)
        is_settled = is_read & (len(history) - self._since >= self._settling)
        self._references = np.where(
            is_settled & np.isnan(self._references), means, self._references
        )
        noise = np.sqrt(2 * (variances + self._wander**2))
        allowed = np.maximum(CHANGE_SHARE * np.abs(self._references), CHANGE_DEVIATIONS * noise)
        if is_settled.any():
            has_moved = is_settled & (np.abs(means - self._references) > allowed)
            self._answer = Diagnosis(detected=bool(has_moved.any()))

    def diagnosis(self) -> Diagnosis:
        """Whether a change was detected. It is `complete` once a reading has been compared."""
        return self._answer
