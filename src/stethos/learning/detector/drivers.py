"""The inputs that drive each signal, and how still they ever were in health.

A signal may go quiet, or settle far from its mean, only because its driver rests. If the driver
never rested so in health, then that is neither an incident nor known to be healthy.
"""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from stethos._base import stats
from stethos.learning.detector import tuning
from stethos.learning.detector.habits import longest_hold, swing
from stethos.trace.trace import Samples


class Driver(NamedTuple):
    """An input that explains much of some signals."""

    signals: list[int]
    longest_hold: int  # the most steps for which it kept one value
    least_swings: dict[int, float]  # by the window's steps. Below one of these, it rests.


def fit_drivers(
    runs: Sequence[Samples], inputs: list[int], signals: list[int]
) -> dict[int, Driver]:
    """The drivers among these columns of the healthy runs."""
    if not inputs:
        return {}
    stride = 1 + sum(map(len, runs)) // tuning.ROWS_TO_COMPARE
    effects = np.concatenate([run[::stride, signals] for run in runs])
    effects = np.nan_to_num(effects - np.nanmean(effects, axis=0))
    drivers = {}
    for at in inputs:
        values = [run[:, at] for run in runs]
        shares = _unseen_shares(_causes(values, stride), effects)
        if driven := list(compress(signals, shares > tuning.DRIVEN_SHARE)):
            drivers[at] = Driver(driven, max(map(longest_hold, values)), _least_swings(values))
    return drivers


def _causes(runs: Sequence[Samples], stride: int) -> Samples:
    """An input, its square and its running means."""
    centre = np.nanmean(np.concatenate(runs))
    causes = []
    for run in runs:
        now = run[:, None] - centre
        lagged = [stats.settled(now, steps) for steps in tuning.LAG_STEPS]
        causes.append(np.hstack([now, now**2, *lagged])[::stride])
    return np.concatenate(causes)


def _unseen_shares(causes: Samples, effects: Samples) -> Samples:
    """The share of each centred effect that is explained, in rows that the fit has not seen."""
    is_known = np.isfinite(causes).all(axis=1)
    if np.count_nonzero(is_known) < tuning.LEAST_ROWS:
        return np.zeros(effects.shape[1])
    causes, effects = causes[is_known], effects[is_known]
    scaled = (causes - causes.mean(axis=0)) / np.maximum(causes.std(axis=0), 1e-300)
    given = np.column_stack([scaled, np.ones(len(scaled))])
    products = given.T @ given + tuning.RIDGE * len(given) * np.eye(given.shape[1])
    moments = given.T @ effects
    errors = np.zeros(effects.shape[1])
    for block in np.array_split(np.arange(len(given)), tuning.FOLDS):
        unseen, truth = given[block], effects[block]
        weights = np.linalg.solve(products - unseen.T @ unseen, moments - unseen.T @ truth)
        errors += ((truth - unseen @ weights) ** 2).sum(axis=0)
    return np.asarray(1 - (errors + 1e-300) / ((effects**2).sum(axis=0) + 1e-300))


def _least_swings(runs: Sequence[Samples]) -> dict[int, float]:
    """Half of the least, so that the driver rests before a signal that follows it is quiet."""
    least = {}
    for window in tuning.SWING_STEPS:
        spans = np.concatenate([swing(run, window) for run in runs])
        if np.isfinite(spans).any() and np.nanmin(spans) > 0:
            least[window] = float(np.nanmin(spans)) / 2
    return least
