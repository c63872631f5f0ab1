"""The model of healthy behaviour, and its limits.

Each signal is predicted twice. From the other signals alone, whose lasting error is its *offset*:
that shows a bias for as long as it lasts. And from the others and the step before, whose recent
error is its *jump*: that shows sudden changes, noise and altered dynamics.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from stethos._base import stats
from stethos.learning.detector import tuning
from stethos.trace.trace import Samples


class Predictors(NamedTuple):
    """Weights that leave of each deviation what the others do not predict."""

    relations: Samples  # over this step's deviations
    dynamics: Samples  # over those, and then those of the step before
    offset_sizes: Samples  # the standard deviation that the fit allows each offset

    def symptoms(self, deviations: Samples) -> Samples:
        """For each row of a run, the signals' offsets and then their jumps."""
        offsets = stats.settled(stats.apply(self.relations, deviations), tuning.OFFSET_STEPS)
        errors = stats.apply(self.dynamics, _with_past(deviations))
        return np.hstack([offsets, stats.swing(errors, tuning.JUMP_STEPS)])


class HealthyRows(NamedTuple):
    """Consecutive healthy rows."""

    deviations: Samples
    smoothed: Samples


def healthy_stretch(deviations: Samples) -> HealthyRows:
    """The rows, with what the fit needs of them."""
    return HealthyRows(deviations, stats.settled(deviations, tuning.OFFSET_STEPS))


def fit_predictors(stretches: Sequence[HealthyRows], variances: Samples) -> Predictors:
    """`variances` are the deviations' over all data, since a part may not show a signal move."""
    rows = _known(np.concatenate([_with_past(stretch.deviations) for stretch in stretches]))
    smoothed = _known(np.concatenate([stretch.smoothed for stretch in stretches]))
    count = smoothed.shape[1]
    least = 1e-6 * variances
    joint = stats.covariance(rows)
    lasting = stats.covariance(smoothed) + tuning.NOISE_ALLOWANCE * joint[:count, :count]
    inverse = stats.precision(lasting, min(tuning.RIDGE, 1 / len(rows)), least)
    relations = stats.residual_weights(inverse, smoothed.mean(axis=0), count)
    joint_inverse = stats.precision(joint, 1 / len(rows), np.tile(least, 2))
    dynamics = stats.residual_weights(joint_inverse, rows.mean(axis=0), count)
    return Predictors(relations, dynamics, np.diag(inverse) ** -0.5)


def _with_past(deviations: Samples) -> Samples:
    return np.hstack([deviations, np.concatenate([deviations[:1], deviations[:-1]])])


def _known(rows: Samples) -> Samples:
    is_known = np.isfinite(rows).all(axis=1)
    return rows if is_known.all() else rows[is_known]


def held_out_symptoms(stretches: Sequence[HealthyRows], variances: Samples) -> list[Samples]:
    """For each block of the rows, its symptoms by a fit to the other blocks."""
    total = sum(len(stretch.deviations) for stretch in stretches)
    edges = np.linspace(0, total, tuning.FOLDS + 1).astype(int)
    blocks = []
    for first, end in pairwise(edges):
        others = [*_between(stretches, 0, first), *_between(stretches, end, total)]
        predictors = fit_predictors(others, variances)
        own = [predictors.symptoms(part.deviations) for part in _between(stretches, first, end)]
        blocks.append(_known(np.concatenate(own)))
    return blocks


def _between(stretches: Sequence[HealthyRows], first: int, end: int) -> list[HealthyRows]:
    parts = []
    for stretch in stretches:
        part = slice(max(0, first), max(0, end))
        if len(stretch.deviations[part]):
            parts.append(HealthyRows(stretch.deviations[part], stretch.smoothed[part]))
        first -= len(stretch.deviations)
        end -= len(stretch.deviations)
    return parts


def typical_sizes(symptoms: Samples, variances: Samples) -> Samples:
    """Each symptom's scale on healthy rows."""
    sizes = np.sqrt(np.nanmean(symptoms**2, axis=0))
    return np.asarray(np.maximum(sizes, 1e-6 * np.sqrt(np.resize(variances, len(sizes)))))


def limits_for(groups: Sequence[Samples], false_alarms: float) -> list[float]:
    """A limit for each group of scores, so that this share of the rows breaks any.

    Each group has a score for each held-out row, and is allowed as many alarms as the others.
    """
    own = [float(np.quantile(scores, 1 - false_alarms)) for scores in groups]
    worst = np.max([scores / limit for scores, limit in zip(groups, own, strict=True)], axis=0)
    factor = float(np.quantile(worst, 1 - false_alarms))
    return [limit * factor for limit in own]


def margin_for(rows: int, steps: float) -> float:
    """By how much to widen a limit on a mean over `steps`, for the few rows that it was set on."""
    independent = rows / (2 * steps)
    return float(np.sqrt(1 + tuning.SMALL_SAMPLE_MARGIN / independent))
