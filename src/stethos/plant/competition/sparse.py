"""Sparse estimation, as in StanfordDA: relax the faults to amounts, and solve with an L1 penalty.

The circuit is linearised, and its healthy drifts are hidden states. See Zymnis, Boyd and
Gorinevsky, "Relaxed maximum a posteriori fault identification" (2009).
"""

from itertools import islice, product

import numpy as np

from stethos.plant import tuning
from stethos.plant.competition.window import CauseSet, SteadyWindow, WindowDiagnoser, tared
from stethos.plant.history import Setting
from stethos.plant.library import Array

PENALTY = 5.0
"""The L1 penalty, in deviations of the residuals."""
BREAK_DISCOUNT = 0.95
"""A break's share of the penalty: of two causes that look alike, it is the one without a size."""
WHOLE_BREAK = 0.6
"""The amount of a break that rounds to 1."""
LINEAR_ERROR = 0.15
"""The deviation of the linear model's error, as a share of the model's greatest."""
LEAST_AMOUNT = 0.5
"""The deviations that a cause must explain, after the penalty, to be named."""
LEAST_SIGNATURE = 0.01
"""The deviations that a middling shift must move the readings by, to be looked for."""

_MOST_STEPS = 400
_LEAST_STEP = 0.01  # deviations
_MOST_ROUNDINGS = 12


class SparseDiagnoser(WindowDiagnoser):
    """The diagnoser that explains a window's residuals by few causes."""

    def judge(self, window: SteadyWindow) -> list[CauseSet]:
        tare = tared(self.model, self.windows.start(), window)
        # A linear model is only good to a share of a change.
        error = self.model.error(tare.residuals, tare.levels) * LINEAR_ERROR
        spread = np.hypot(tare.spread, error)
        spread[window.is_frozen] = np.inf
        drifts = tare.drifts / spread
        whitener = np.linalg.inv(np.linalg.cholesky(np.eye(len(spread)) + drifts.T @ drifts))
        signatures, signs = self._signatures(window.setting)
        columns = whitener @ (signatures / spread).T
        amounts = self._rounded(columns, signs, whitener @ (tare.residuals / spread))
        named = np.flatnonzero(np.abs(amounts) > LEAST_AMOUNT).tolist()
        named += self.model.misreadings(window.is_frozen)
        if not named:
            return []
        # Breaks that do the same are one column to the solver, which takes any of them.
        breaks = columns.T[: len(self.model.causes.breaks)]
        twins = [
            np.flatnonzero(np.abs(breaks - breaks[i]).max(axis=1) < 1).tolist()
            if i < len(breaks)
            else [i]
            for i in named
        ]
        return self.by_priors(map(set, islice(product(*twins), tuning.MOST_DIAGNOSES)))

    def _signatures(self, setting: Setting) -> tuple[Array, Array]:
        """For each cause, how it moves the readings, and the sign of its amount or else 0."""
        causes = self.model.causes
        effects = self.model.effects(setting)
        rows = np.searchsorted(effects.causes, np.arange(len(self.model.physical)))
        rows[len(causes.breaks) :] += tuning.SIZES_A_SIGN // 2
        signs = [1] * len(causes.breaks) + [abs(shift.sign) for shift in causes.shifts]
        sensors = len(causes.misreadings)
        return np.vstack([effects.changes[rows], np.eye(sensors)]), np.pad(signs, (0, sensors))

    def _rounded(self, columns: Array, signs: Array, seen: Array) -> Array:
        """The amounts, in deviations, once every break that is only partial has been ruled out."""
        norms = np.linalg.norm(columns, axis=0) + 1e-12
        breaks = len(self.model.causes.breaks)
        lowest = np.where(signs > 0, 0, -np.inf)
        highest = np.where(norms > LEAST_SIGNATURE, np.inf, 0)
        highest[len(self.model.physical) :] = np.inf
        lowest[highest == 0] = 0
        highest[:breaks] = norms[:breaks] * (norms[:breaks] > PENALTY)
        penalties = np.full(len(norms), PENALTY)
        penalties[:breaks] *= BREAK_DISCOUNT
        for _ in range(_MOST_ROUNDINGS):
            amounts = lasso(columns / norms, seen, penalties, lowest, highest)
            restored = (amounts + penalties)[:breaks] / norms[:breaks]
            is_partial = (amounts[:breaks] > 0) & (restored < WHOLE_BREAK)
            if not is_partial.any():
                break
            highest[:breaks][is_partial] = 0
        return amounts


def lasso(columns: Array, seen: Array, penalties: Array, lowest: Array, highest: Array) -> Array:
    """Minimise |seen - columns x|² / 2 + penalties |x| within bounds, for columns of length 1.

    Each step moves the one amount that has the furthest to go.

    >>> lasso(np.eye(2), np.array([5.0, 0.5]), np.ones(2), np.zeros(2), np.full(2, 9.0)).tolist()
    [4.0, 0.0]
    """
    amounts = np.zeros(len(penalties))
    pull = columns.T @ seen
    for _ in range(_MOST_STEPS):
        free = amounts + pull
        steps = (free - free.clip(-penalties, penalties)).clip(lowest, highest) - amounts
        i = np.abs(steps).argmax()
        if abs(steps[i]) < _LEAST_STEP:
            break
        amounts[i] += steps[i]
        pull -= steps[i] * (columns.T @ columns[:, i])
    return amounts
