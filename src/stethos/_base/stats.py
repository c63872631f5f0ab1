"""Confidence in a mean, and the pieces of linear statistics that the learners share."""

import math
from collections.abc import Sequence
from statistics import stdev
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Confidence in a mean.


def student_margin(values: Sequence[float]) -> float:
    """Half the width of the 95% confidence interval of the mean, by Student's t.

    It needs two values or more.

    >>> round(student_margin([1.0, 2.0, 3.0]), 3)
    2.484
    """
    from scipy.special import stdtrit

    count = len(values)
    return float(stdtrit(count - 1, 0.975)) * stdev(values) / math.sqrt(count)


# The pieces of linear statistics that the learners share.

Samples = NDArray[Any]


def lowpass(values: Samples, steps: float) -> Samples:
    """The `lowpass` block down each column. A row with an unknown value is passed over."""
    from scipy.signal import lfilter  # it takes a second to load

    is_known = np.isfinite(values).all(axis=1)
    known = values[is_known]
    out = np.full_like(values, np.nan)
    if len(known):
        gain = -math.expm1(-1 / steps)
        out[is_known] = lfilter([gain], [1, gain - 1], known, 0, (1 - gain) * known[:1])[0]
    return out


def settled(values: Samples, steps: float) -> Samples:
    """The same from 0, and not from the first row, whose noise it would else take for the level."""
    return lowpass(np.concatenate([np.zeros_like(values[:1]), values[1:]]), steps)


def swing(values: Samples, steps: float) -> Samples:
    """The root of each column's recent mean square."""
    return np.asarray(np.sqrt(settled(values**2, steps)))


def apply(weights: Samples, values: Samples) -> Samples:
    """The language's `product`: each row of weights ends with a constant term."""
    return np.asarray(values @ weights[:, :-1].T + weights[:, -1])


def covariance(values: Samples) -> Samples:
    """Of the columns, as a matrix even for one."""
    return np.atleast_2d(np.cov(values.T, bias=True))


def precision(covariances: Samples, ridge: float, least: Samples | float = 0.0) -> Samples:
    """The inverse of a covariance whose variances grow by the share `ridge`, and by `least`."""
    scale = np.sqrt(np.maximum(np.diag(covariances) + least, np.finfo(float).tiny))
    correlations = covariances / scale / scale[:, None]
    np.fill_diagonal(correlations, 1 + ridge)
    return np.asarray(np.linalg.inv(correlations) / scale / scale[:, None])


def residual_weights(inverse: Samples, mean: Samples, count: int) -> Samples:
    """For each of the first `count` signals, what is left of it once the others predict it."""
    factors = inverse[:count] / np.diag(inverse)[:count, None]
    return np.column_stack([factors, -factors @ mean])


def discriminant(
    values: Samples, classes: Samples, count: int, ridge: float, least: float = 0.0
) -> Samples:
    """Fisher's linear discriminant: a row of weights for each class, whose score is highest."""
    means = np.array([values[classes == k].mean(axis=0) for k in range(count)])
    added = least + 1e-9 * values.var(axis=0)
    factors = means @ precision(covariance(values - means[classes]), ridge, added)
    return np.column_stack([factors, -(factors * means).sum(axis=1) / 2])
