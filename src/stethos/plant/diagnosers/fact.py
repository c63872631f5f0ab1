"""Detection by an observer, isolation by qualitative signatures, then identification, as in FACT.

A Z-test on the observer's residuals detects a fault, and the observer then runs free. Each deviant
residual becomes symbols: its sign, and whether it jumped. They prune the signatures of the temporal
causal graph. The size of each fault that is left is estimated by least squares, and the best fits
remain (Roychoudhury, Biswas and Koutsoukos, 2009). Like FACT, it looks for one fault.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from stethos.plant import tuning
from stethos.plant.causes import Break, Misreading
from stethos.plant.component import SIZE_NAMES, Array
from stethos.plant.diagnosers.causal import signatures_of
from stethos.plant.diagnosers.describer import SymptomDescriber
from stethos.plant.diagnosers.observer import Observer
from stethos.plant.diagnosers.window import CauseSet, Faults, Flags, SteadyWindow, WindowDiagnoser
from stethos.system import System
from stethos.system.scenario import NOTHING


class _Fit(NamedTuple):
    squares: float  # of the residuals that are left
    size: float  # what the cause adds to its parameter or reading


class ObserverDiagnoser(WindowDiagnoser):
    """The diagnoser that matches an observer's residuals to a causal graph's signatures."""

    describer = SymptomDescriber()

    def __init__(self, system: System, /, budget: float | None = None) -> None:
        super().__init__(system)
        self._observer: Observer | None = None
        self._has_detected = False
        self._sizes: dict[int, dict[float, float]] = {}  # of each cause, by the window's second
        self._jumped = np.zeros(len(self.model.is_slow), bool)

    def judge(self, window: SteadyWindow) -> list[CauseSet]:
        if self._observer is None:
            self._observer = Observer(self.model, self.windows.start())
        residuals, covariance = self._observer.predict(window)
        deviations = residuals / np.sqrt(np.diag(covariance))
        symbols = np.sign(deviations) * (np.abs(deviations) > tuning.ALARM_DEVIATIONS)
        if window.is_frozen.any():
            self._has_detected = True
            return self.by_priors([self.model.misreadings(window.is_frozen)[:1]])
        if not symbols.any():
            if not self._has_detected:
                is_usual = np.abs(deviations) < tuning.OBSERVER_GATE
                self._observer.update(window, window.is_known & is_usual)
            return []
        self._has_detected = True
        self._jumped |= (symbols != 0) & self._has_jumped(residuals)
        names = list(self.plant.description.sensors)
        signs = {names[i]: "+" if symbols[i] > 0 else "-" for i in np.flatnonzero(symbols)}
        self.details = {"symbols": signs}
        causes = self._matching(symbols, window)
        return self._identified(causes, residuals, covariance, window)

    def _has_jumped(self, residuals: Array) -> Flags:
        """Whether nearly all of a slow sensor's residual came from one second to the next."""
        recent = slice(-tuning.REJUDGE_SECONDS, None)
        means = np.where(
            self.history.variances[recent] < np.inf, self.history.means[recent], np.nan
        )
        moves = np.fmax.reduce(np.abs(np.diff(means, axis=0)), initial=0)
        return np.asarray(self.model.is_slow & (moves > tuning.JUMP_SHARE * np.abs(residuals)))

    def _matching(self, symbols: Array, window: SteadyWindow) -> list[int]:
        """The causes whose signatures contradict the fewest symbols. Calm readings have none."""
        causes, signs, can_jump = signatures_of(self.model, window.setting)
        is_contradicted = (symbols != 0) & ((signs != symbols) | (self._jumped & ~can_jump))
        counts = is_contradicted.sum(axis=1)
        return sorted(set(causes[counts == counts.min()].tolist()))

    def _identified(
        self, causes: list[int], residuals: Array, covariance: Array, window: SteadyWindow
    ) -> list[CauseSet]:
        """Each cause at its best size, with odds by how well it then fits."""
        levels = self.model.response(window.setting).readings + residuals
        error = self.model.error(residuals, levels) / tuning.TOLERANCE_DEVIATIONS
        # As correlations, since a silent sensor's variance is huge.
        scale = np.sqrt(np.diag(covariance) + error**2)
        correlations = (covariance + np.diag(error**2)) / scale / scale[:, None]
        whitener = np.linalg.inv(np.linalg.cholesky(correlations)) / scale
        seen = whitener @ residuals
        fits = {cause: self._fit(cause, whitener, seen, window) for cause in causes}
        best = min(fit.squares for fit in fits.values())
        explanations = []
        for cause, fit in fits.items():
            odds = math.exp((best - fit.squares) / 2 / tuning.FIT_TEMPERING)
            if odds > tuning.LEAST_WEIGHT**2:
                explanations.append(CauseSet((cause,), odds * self.model.priors[cause]))
                self._sizes.setdefault(cause, {})[window.second] = fit.size
        return explanations

    def _fit(self, cause: int, whitener: Array, seen: Array, window: SteadyWindow) -> _Fit:
        """The size of a cause that leaves the least of the whitened residuals."""
        described = self.model.causes.all[cause]
        if isinstance(described, Misreading):
            column = whitener[:, described.sensor]
            offset = float(seen @ column / (column @ column))
            return _Fit(((seen - offset * column) ** 2).sum(), offset)
        # The best point on the line between each size and the next smaller one.
        effects = self.model.effects(window.setting)
        rows = np.flatnonzero(effects.causes == cause)
        smaller = effects.smaller[rows]
        ends = effects.changes[rows] @ whitener.T
        steps = effects.changes[smaller] @ whitener.T - ends
        shares = ((seen - ends) * steps).sum(axis=1) / ((steps**2).sum(axis=1) + 1e-12)
        shares = shares.clip(0, 1)
        squares = ((seen - ends - shares[:, None] * steps) ** 2).sum(axis=1)
        values = effects.values[rows] + shares * (effects.values[smaller] - effects.values[rows])
        size = values[squares.argmin()] - self.plant.network.nominal[described.row]
        return _Fit(squares.min(), size)

    def details_of(self, faults: Faults) -> Mapping[str, object]:
        """The fault's size over the windows that showed it: their median, or a drift's slope."""
        [(name, label)] = faults.items()
        for cause in self.model.causes_of[name]:
            described = self.model.causes.all[cause]
            if isinstance(described, Break) or label not in described.modes:
                continue
            shape = described.modes[label].shape
            sizes = self._sizes.get(cause, {})
            if len(sizes) >= tuning.LEAST_SIZED_WINDOWS:
                seconds, values = np.array(list(sizes.items())).T
                size = np.polyfit(seconds, values, 1)[0] if shape == "drift" else np.median(values)
                return {"parameters": {name: {SIZE_NAMES[shape]: float(f"{size:.3g}")}}}
        return NOTHING
