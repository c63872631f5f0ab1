"""Where each signal usually is: in which operating mode, or relative to its own recent past."""

import warnings
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.cluster.vq import kmeans2

from stethos._base import stats
from stethos.learning.detector import tuning
from stethos.learning.detector.recordings import HEALTHY, RecordedRows
from stethos.trace.trace import Samples

_ROWS_TO_CLUSTER = 2000
_LEAST_MODE_SHARE = 0.03
_LEAST_DRIFT_LAG = 10


class Baseline(NamedTuple):
    """What turns a run's values into deviations from the usual."""

    drifts: Samples  # for each signal, whether it is taken relative to its recent mean
    centre: Samples  # of the levels
    mode_weights: Samples | None  # over the centred levels, if there are several modes
    mode_centres: Samples  # a row for each mode

    def centred_levels(self, values: Samples) -> Samples:
        """The signals without their drift, less their means."""
        return _levels(values, self.drifts) - self.centre

    def deviations(self, values: Samples) -> Samples:
        """Each signal's level, less its usual one in the row's mode."""
        levels = self.centred_levels(values)
        if self.mode_weights is None:
            return levels
        modes = stats.apply(self.mode_weights, np.nan_to_num(levels)).argmax(axis=1)
        return np.asarray(levels - self.mode_centres[modes])


def fit_baseline(runs: Sequence[RecordedRows]) -> Baseline:
    """From the healthy rows in which all signals are known."""
    usable = [(run.labels == HEALTHY) & np.isfinite(run.values).all(axis=1) for run in runs]
    values = np.concatenate([run.values[own] for run, own in zip(runs, usable, strict=True)])
    modes = _modes(values)
    count = int(modes.max()) + 1
    means = np.array([values[modes == mode].mean(axis=0) for mode in range(count)])
    drifts = _drifting(values - means[modes])
    pairs = zip(runs, usable, strict=True)
    levels = np.concatenate([_levels(run.values, drifts)[own] for run, own in pairs])
    centre = levels.mean(axis=0)
    levels -= centre
    centres = np.array([levels[modes == mode].mean(axis=0) for mode in range(count)])
    weights = stats.discriminant(levels, modes, count, tuning.RIDGE) if count > 1 else None
    return Baseline(drifts, centre, weights, centres)


def _levels(values: Samples, drifts: Samples) -> Samples:
    levels = values.copy()
    for at in np.flatnonzero(drifts):
        levels[:, at] -= stats.lowpass(values[:, [at]], tuning.DRIFT_STEPS)[:, 0]
    return levels


def _persistence(values: Samples, longest: float | None = None) -> Samples:
    """Each column's least correlation with itself, over lags up to a share of its length."""
    longest = longest or max(_LEAST_DRIFT_LAG, tuning.DRIFT_LAG * len(values))
    lags = np.unique(np.geomspace(1, longest, 8).astype(int))
    changes = np.array([((values[lag:] - values[:-lag]) ** 2).mean(axis=0) for lag in lags])
    return np.asarray(1 - changes.max(axis=0) / np.maximum(2 * values.var(axis=0), 1e-300))


def _drifting(values: Samples) -> Samples:
    """Which signals wander off for good, unless the others that do say where to."""
    drifts = _persistence(values) > tuning.DRIFT_CORRELATION
    if drifts.sum() < 2:
        return drifts
    own = values[:, drifts]
    inverse = stats.precision(stats.covariance(own), 1e-9)
    residuals = stats.apply(stats.residual_weights(inverse, own.mean(axis=0), own.shape[1]), own)
    is_explained = residuals.var(axis=0) < (1 - tuning.COMPANION_SHARE) * own.var(axis=0)
    has_companions = is_explained & (_persistence(residuals) < tuning.DRIFT_CORRELATION / 2)
    if has_companions.sum() > 1:
        drifts[drifts] = ~has_companions
    return drifts


def _modes(values: Samples) -> Samples:
    """Each row's operating mode: the most clusters that lie well apart, and each last a while."""
    scaled = (values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-300)
    rng = np.random.default_rng(0)
    sample = rng.choice(len(scaled), min(len(scaled), _ROWS_TO_CLUSTER), replace=False)
    best = np.zeros(len(values), np.intp)
    for view in [scaled, *(scaled[:, [at]] for at in range(scaled.shape[1]))]:
        for count in range(tuning.MAX_MODES, int(best.max()) + 1, -1):
            centres = _separate_clusters(view[sample], count)
            if centres is None:
                continue
            modes = (view @ centres.T - (centres**2).sum(axis=1) / 2).argmax(axis=1)
            if _are_modes(view, modes, centres):
                best = modes
                break
    return best


def _are_modes(view: Samples, modes: Samples, centres: Samples) -> bool:
    visits = 1 + np.count_nonzero(np.diff(modes))
    if len(modes) < tuning.LEAST_MODE_STEPS * visits:
        return False
    # A drift that once speeds up leaves a gap too, but it goes on drifting on both sides.
    within = (view - centres[modes]) @ (centres[0] - centres[-1])
    is_drift = _persistence(within[:, None], _LEAST_DRIFT_LAG)[0] > tuning.DRIFT_CORRELATION
    return bool(visits > 2 * len(centres) or not is_drift)


def _separate_clusters(points: Samples, count: int) -> Samples | None:
    # Starting from the points furthest apart finds small clusters, and needs no luck.
    seeds = [points[np.linalg.norm(points, axis=1).argmin()]]
    distances = np.full(len(points), np.inf)
    while len(seeds) < count:
        distances = np.minimum(distances, np.linalg.norm(points - seeds[-1], axis=1))
        seeds.append(points[np.argsort(distances)[int(len(points) * (1 - _LEAST_MODE_SHARE / 2))]])
    with warnings.catch_warnings(action="ignore"):  # of an empty cluster
        centres, labels = kmeans2(points, np.array(seeds), minit="matrix")
    least = max(tuning.LEAST_MODE_STEPS, _LEAST_MODE_SHARE * len(points))
    if np.bincount(labels, minlength=count).min() < least:
        return None
    for a, b in combinations(range(count), 2):
        between = centres[a] - centres[b]
        spread = np.sqrt(sum((points[labels == k] @ between).var() for k in (a, b)) / 2)
        if between @ between <= tuning.MODE_SEPARATION * spread:
            return None
    return np.asarray(centres)
