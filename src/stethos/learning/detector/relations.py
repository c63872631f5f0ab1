"""How healthy signals follow each other and the inputs.

Each signal is predicted twice. From the others alone, whose lasting error is its *offset*: that
shows a bias for as long as it lasts. And from the others and the steps before, whose recent error
is its *jump*: that shows sudden changes, noise and altered dynamics.
"""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from stethos._base import stats
from stethos.learning.detector import tuning
from stethos.trace.trace import Samples

_LEAST_DRIFT_LAG = 10
_ROWS_TO_TRY = 5000
_PARTNERS = 3  # the most alike signals, whose products are tried
PAST_STEPS = 2


class Variables(NamedTuple):
    """What relations are between: the judged signals, the inputs, and products of both."""

    columns: list[int]  # of the recordings, the signals first
    judged: int  # how many of them are signals
    centres: Samples
    drifts: Samples  # for each column, whether it is taken relative to its recent mean
    curves: list[tuple[int, ...]]  # each product's factors, by their place in `columns`

    def of(self, values: Samples) -> Samples:
        """A column for each variable, at each row of a run."""
        centred = values[:, self.columns] - self.centres
        for at in np.flatnonzero(self.drifts):
            centred[:, at] -= stats.lowpass(centred[:, [at]], tuning.DRIFT_STEPS)[:, 0]
        return np.column_stack([centred, *(centred[:, c].prod(axis=1) for c in self.curves)])

    def with_past(self, now: Samples) -> Samples:
        """The variables, then those of the step before, and the signals of the step before that."""
        before = np.concatenate([now[:1], now[:-1]])
        earlier = np.concatenate([before[:1], before[:-1]])
        return np.hstack([now, before, earlier[:, : self.judged]])


class Predictors(NamedTuple):
    """Weights that leave of each signal what the others do not predict."""

    variables: Variables
    relations: Samples  # over this step's variables
    dynamics: Samples  # over those and their past

    def symptoms(self, now: Samples) -> Samples:
        """For each row of a run's variables, the signals' offsets and then their jumps."""
        offsets = stats.settled(stats.apply(self.relations, now), tuning.OFFSET_STEPS)
        errors = stats.apply(self.dynamics, self.variables.with_past(now))
        errors[:PAST_STEPS] = 0
        return np.hstack([offsets, stats.swing(errors, tuning.JUMP_STEPS)])


def choose_variables(runs: Sequence[Samples], signals: list[int], inputs: list[int]) -> Variables:
    """For these columns of the healthy runs."""
    columns = signals + inputs
    rows = _known(np.concatenate([run[:, columns] for run in runs]))
    drifts = np.zeros(len(columns), bool)
    moving = np.flatnonzero(np.ptp(rows, axis=0))
    drifts[moving] = _drifting(rows[:, moving])
    variables = Variables(columns, len(signals), rows.mean(axis=0), drifts, [])
    linear = _known(np.concatenate([variables.of(run) for run in runs]))
    curves = _curves(linear[:: 1 + len(linear) // _ROWS_TO_TRY], len(signals))
    return variables._replace(curves=curves)


def _known(rows: Samples) -> Samples:
    is_known = np.isfinite(rows).all(axis=1)
    return rows if is_known.all() else rows[is_known]


def persistence(values: Samples) -> Samples:
    """Each column's least correlation with itself, over lags up to a share of its length."""
    longest = max(_LEAST_DRIFT_LAG, tuning.DRIFT_LAG * len(values))
    lags = np.unique(np.geomspace(1, longest, 8).astype(int))
    changes = np.array([((values[lag:] - values[:-lag]) ** 2).mean(axis=0) for lag in lags])
    return np.asarray(1 - changes.max(axis=0) / np.maximum(2 * values.var(axis=0), 1e-300))


def _drifting(values: Samples) -> Samples:
    """Which signals wander off for good, unless the others that do say where to."""
    drifts = persistence(values) > tuning.DRIFT_CORRELATION
    if drifts.sum() < 2:
        return drifts
    slow = values[:, drifts]
    inverse = stats.precision(stats.covariance(slow), 1e-9)
    residuals = stats.apply(stats.residual_weights(inverse, slow.mean(axis=0), slow.shape[1]), slow)
    is_explained = residuals.var(axis=0) < (1 - tuning.COMPANION_SHARE) * slow.var(axis=0)
    has_companions = is_explained & (persistence(residuals) < tuning.DRIFT_CORRELATION / 2)
    if has_companions.sum() > 1:
        drifts[drifts] = ~has_companions
    return drifts


def _curves(rows: Samples, judged: int) -> list[tuple[int, ...]]:
    """Products of variables, each of which explains much of a signal in both halves of the rows."""
    scaled = (rows - rows.mean(axis=0)) / np.maximum(rows.std(axis=0), 1e-300)
    # A parabola about the centre does not correlate with its cause, but does with its square.
    likeness = np.abs(scaled.T @ scaled) + np.abs(scaled.T @ scaled**2) / 3
    np.fill_diagonal(likeness, -1)
    curves: list[tuple[int, ...]] = []
    for signal in range(judged if rows.shape[1] > 1 else 0):
        partners = sorted({*np.argsort(-likeness[signal])[:_PARTNERS].tolist()} - {signal})
        tried = [*combinations_with_replacement(partners, 2), *((p, p, p) for p in partners)]
        products = np.column_stack([scaled[:, curve].prod(axis=1) for curve in tried])
        given = np.delete(scaled, signal, axis=1)
        if _unseen_error(np.hstack([given, products]), scaled[:, signal]) < (
            tuning.CURVED_GAIN * _unseen_error(given, scaled[:, signal])
        ):
            curves += [curve for curve in tried if curve not in curves]
        if len(curves) >= tuning.MAX_CURVES:
            break
    return curves


def _unseen_error(given: Samples, signal: Samples) -> float:
    """The mean squared error in each half of the rows, by a fit to the other half."""
    halves = np.array_split(np.column_stack([signal, given]), 2)
    error = 0.0
    for seen, unseen in (halves, halves[::-1]):
        inverse = stats.precision(stats.covariance(seen), tuning.RIDGE, tuning.RIDGE)
        weights = stats.residual_weights(inverse, seen.mean(axis=0), 1)
        error += float(np.mean(stats.apply(weights, unseen) ** 2))
    return error + tuning.RIDGE


class _Moments(NamedTuple):
    """The sums of some rows, which add up to those of any set of blocks."""

    rows: int
    joint: Samples  # of the products of the variables with their past, and a column of ones
    smoothed: Samples  # the same for the variables' running means


def fit_relations(
    variables: Variables, runs: Sequence[Samples], noise: Samples
) -> tuple[Predictors, Samples]:
    """The predictors, and each healthy row's symptoms: the worse of those by this fit, and by one
    that has not seen the row's block. `noise` is the least error of each judged signal."""
    nows = [variables.of(run) for run in runs]
    edges = np.cumsum([0, *map(len, nows)])
    folds = np.split(np.arange(edges[-1]) * tuning.FOLDS // edges[-1], edges[1:-1])
    variances = np.nanvar(np.concatenate(nows), axis=0)
    least = tuning.RIDGE * variances + np.pad(noise**2, (0, len(variances) - len(noise)))
    blocks = [_moments(variables, nows, [f == fold for f in folds]) for fold in range(tuning.FOLDS)]
    whole = _predictors(variables, blocks, least)
    others = [
        _predictors(variables, blocks[:at] + blocks[at + 1 :], least) for at in range(len(blocks))
    ]
    worst = []
    for now, fold_of in zip(nows, folds, strict=True):
        symptoms = whole.symptoms(now)
        for fold in np.unique(fold_of).tolist():
            unseen = others[fold].symptoms(now)
            is_worse = (fold_of == fold)[:, None] & (np.abs(unseen) > np.abs(symptoms))
            symptoms[is_worse] = unseen[is_worse]
        worst.append(symptoms)
    return whole, np.concatenate(worst)


def _moments(variables: Variables, nows: Sequence[Samples], chosen: Sequence[Samples]) -> _Moments:
    joint, smoothed = [], []
    for now, is_chosen in zip(nows, chosen, strict=True):
        if is_chosen.any():
            joint.append(_known(variables.with_past(now)[is_chosen]))
            smoothed.append(_known(stats.settled(now, tuning.OFFSET_STEPS)[is_chosen]))
    sums = []
    for parts in (joint, smoothed):
        padded = (np.column_stack([part, np.ones(len(part))]) for part in parts)
        sums.append(np.sum([part.T @ part for part in padded], axis=0))
    return _Moments(sum(map(len, joint)), *sums)


def _predictors(variables: Variables, blocks: Sequence[_Moments], least: Samples) -> Predictors:
    rows = max(1, sum(block.rows for block in blocks))
    mean, joint = _mean_and_covariance(sum(block.joint for block in blocks))
    _, smoothed = _mean_and_covariance(sum(block.smoothed for block in blocks))
    count = len(least)
    lasting = smoothed + tuning.NOISE_ALLOWANCE * (joint[:count, :count] + np.diag(least))
    relations = _weights(variables, lasting, mean[:count], tuning.RIDGE)
    joint = joint + np.diag(np.resize(least, len(mean)))
    return Predictors(variables, relations, _weights(variables, joint, mean, 1 / rows))


def _mean_and_covariance(sums: Samples | int) -> tuple[Samples, Samples]:
    averages = np.asarray(sums) / max(1, np.asarray(sums)[-1, -1])
    mean = averages[-1, :-1]
    return mean, averages[:-1, :-1] - np.outer(mean, mean)


def _weights(variables: Variables, covariance: Samples, mean: Samples, ridge: float) -> Samples:
    """For each signal, what is left of it. No product that holds it helps to predict it."""
    weights = stats.residual_weights(stats.precision(covariance, ridge), mean, variables.judged)
    for signal in {factor for curve in variables.curves for factor in curve}:
        if signal < variables.judged:
            first = len(variables.columns)
            barred = [first + at for at, curve in enumerate(variables.curves) if signal in curve]
            kept = np.delete(np.arange(len(mean)), barred)
            inverse = stats.precision(covariance[np.ix_(kept, kept)], ridge)
            weights[signal] = 0
            weights[signal, [*kept, -1]] = stats.residual_weights(inverse, mean[kept], signal + 1)[
                -1
            ]
    return weights
