"""Small networks that tell remaining life, and intervals from the units that each has not seen."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from stethos.trace.trace import Samples

NETWORKS = 5
HIDDEN = 32
COVERAGE = 0.9
KNOTS = 6
_ROUNDS = 3000
_BATCH = 256
_LEARNING_RATE = 0.01
_DECAY = 4e-4  # tried from 1e-4 to 3e-3, by the errors on unseen training units


class Examples(NamedTuple):
    """Rows of features, with the steps that were left as a share of the horizon, up to 1."""

    features: Samples
    left: Samples
    is_exact: Samples  # or else the unit was withdrawn, and had at least that much left
    unit: Samples


class Estimator(NamedTuple):
    """The mean of some networks with one hidden layer, as one wider network."""

    hidden: Samples  # a row of weights for each unit of the layer, with a constant last
    output: Samples
    unseen: Samples  # each example's estimate, by the network that did not learn its unit


def fit_estimator(examples: Examples, basis: Samples, rounds: int = _ROUNDS) -> Estimator:
    """By Adam's method, on squared errors. Each network leaves out a share of the units.

    The networks see only the features' parts along the columns of `basis`.
    """
    _, left, is_exact, unit = examples
    features = examples.features @ basis
    count = min(NETWORKS, len(np.unique(unit[is_exact])))
    mean, spread = features.mean(axis=0), np.maximum(features.std(axis=0), 1e-9)
    scaled = np.column_stack([(features - mean) / spread, np.ones(len(features))]).astype(
        np.float32
    )
    generator = np.random.default_rng(0)
    first = generator.normal(0, scaled.shape[1] ** -0.5, (scaled.shape[1], count * HIDDEN))
    parameters = [
        first.astype(np.float32),
        np.zeros((count, HIDDEN), np.float32),
        np.full(count, 0.5, np.float32),
    ]
    speeds, sizes = ([np.zeros_like(part) for part in parameters] for _ in range(2))
    # A long life is one unit like any other, however many rows it has.
    chances = 1 / np.bincount(unit)[unit]
    batches = generator.choice(len(unit), (rounds, _BATCH), p=chances / chances.sum())
    for turn, rows in enumerate(batches, 1):
        active, estimates = _forward(parameters, scaled[rows])
        errors = estimates - left[rows, None].astype(np.float32)
        # More than the horizon is as good as the horizon, and a withdrawn unit may have had more.
        is_free = (errors > 0) & (~is_exact[rows] | (left[rows] == 1))[:, None]
        errors *= ~is_free & (unit[rows, None] % count != np.arange(count))
        back = ((active > 0) * parameters[1] * errors[:, :, None]).reshape(_BATCH, -1)
        gradients = [
            scaled[rows].T @ back,
            np.einsum("rnh,rn->nh", active, errors),
            errors.sum(axis=0),
        ]
        rate = _LEARNING_RATE * (1 - turn / rounds) * min(1, turn / 50)
        for part, gradient, speed, size in zip(parameters, gradients, speeds, sizes, strict=True):
            gradient = gradient / _BATCH + _DECAY * part * (part.ndim > 1)
            speed += 0.1 * (gradient - speed)
            size += 0.01 * (gradient**2 - size)
            part -= rate * speed / (np.sqrt(size) + 1e-6)
    pieces = np.array_split(scaled, 1 + len(scaled) // 10_000)
    estimates = np.concatenate([_forward(parameters, piece)[1] for piece in pieces])
    weights = parameters[0][:-1].T / spread
    hidden = np.column_stack([weights @ basis.T, parameters[0][-1] - weights @ mean])
    # Decay leaves many units of the layer with no weight at all.
    is_used = np.abs(parameters[1].ravel()) >= 1e-3 * np.abs(parameters[1]).max()
    output = np.append(parameters[1].ravel()[is_used] / count, parameters[2].mean())
    return Estimator(
        hidden[is_used], output[None], estimates[np.arange(len(unit)), unit % count].clip(0, 1)
    )


def _forward(parameters: list[Samples], scaled: Samples) -> tuple[Samples, Samples]:
    active = np.maximum(scaled @ parameters[0], 0).reshape(len(scaled), -1, HIDDEN)
    return active, np.einsum("rnh,nh->rn", active, parameters[1]) + parameters[2]


def fit_interval(estimates: Samples, examples: Examples) -> Samples:
    """For evenly spaced estimates from 0 to 1, the low and the high end of the truth, as two rows.

    A unit's errors go together, so it is the units that count, and few of them widen the interval.
    """
    is_known = examples.is_exact | (examples.left == 1)
    estimates, truths, unit = estimates[is_known], examples.left[is_known], examples.unit[is_known]
    units = len(np.unique(unit))
    upper = (1 + COVERAGE) / 2
    widening = float(stdtrit(units - 1, upper) / stdtrit(1e9, upper)) * math.sqrt(1 + 1 / units)
    ends = []
    for knot in np.linspace(0, 1, KNOTS):
        # Rows count by how near their estimate is to the knot, and far ones only if none is near.
        nearness = np.maximum(1 - np.abs(estimates - knot) * (KNOTS - 1), 1e-9)
        weights = (
            nearness
            / np.bincount(unit, nearness)[unit]
            * np.minimum(1, np.bincount(unit, nearness))[unit]
        )
        low, high = np.quantile(
            truths - estimates, [1 - upper, upper], weights=weights, method="inverted_cdf"
        )
        ends.append([knot + min(0, low) * widening, knot + max(0, high) * widening])
    return np.array(ends).T


def interval_at(interval: Samples, estimates: Samples) -> tuple[Samples, Samples]:
    """The ends for these estimates."""
    low, high = (
        np.interp(estimates, np.linspace(0, 1, KNOTS), ends).clip(0, 1) for ends in interval
    )
    return low, high
