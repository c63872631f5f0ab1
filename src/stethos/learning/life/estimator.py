"""Small networks that tell remaining life, and intervals from the units that each has not seen.

One network is for the usual pace of wear, and one for any pace. The answer moves from the first
to the second as a third finds a unit more like the copies at other paces.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.ndimage import minimum_filter1d
from scipy.special import expit, stdtrit

from stethos.learning.life.examples import Examples, Source, joined
from stethos.trace.trace import Samples

KNOTS = 6
# The log odds of being a copy at which each end begins to move out, and has moved all the way.
# Usual units stray too, so the interval widens on a doubt, but the estimate waits for certainty.
LOW_MOVES = (-0.5, 3)
HIGH_MOVES = (-0.5, 1.5)
MOST_DOUBT = 0.33  # of the horizon, by which a mere doubt lowers the low end
CERTAINTY_SPAN = 0.3  # of log odds, over which the estimate moves
_USUAL_COVERAGE = 0.86  # Doubts and the hold widen it, to over nine in ten.
_COPIES_COVERAGE = 0.96  # more, as its misses fall on the few kinds of copy that are hardest
_PLAIN_ODDS = 2  # as a logarithm, from which a copy stands out
_NETWORKS = 5
_HIDDEN = 16  # Fewer miss a rare way of failing, and more make the exported C too large.
_FEW_COPIES = 0.04  # of their weight. So few steady the usual estimator, and more would mislead it.
_MANY_COPIES = 2.5
_ROUNDS = 4000
_ROUNDS_FOR_AGE = 500
_BATCH = 256
_LEARNING_RATE = 0.01
_DECAY = 2e-4  # tried from 1e-4 to 3e-3, by the errors on unseen training units


class Network(NamedTuple):
    """The mean of some networks with one hidden layer, as one wider network."""

    hidden: Samples  # for each unit of the layer, weights of the last features, and a constant
    output: Samples
    unseen: Samples  # each example's estimate, by the network that did not learn its unit


class Estimator(NamedTuple):
    """All that tells remaining life from a row's features."""

    usual: Network
    any_pace: Network
    like_copy: Network
    ends: Samples  # at each knot, the usual interval's low and high end, and then the other's
    certain: float  # the log odds of being a copy that few usual units reach in their whole life

    def unseen(self, source: Source, unit: Samples) -> Samples:
        """The estimates of the units' examples, and their low and high ends, as three rows."""
        usual, any_pace, odds = (network.unseen[: len(unit)] for network in self[:3])
        knots = np.linspace(0, 1, KNOTS)
        low, high = np.clip([np.interp(usual, knots, end) for end in self.ends[:2]], 0, 1)
        far = np.clip([np.interp(any_pace, knots, end) for end in self.ends[2:]], 0, 1)
        low -= np.clip((low - far[0]) * np.interp(odds, LOW_MOVES, [0, 1]), 0, MOST_DOUBT)
        high += np.maximum((far[1] - high) * np.interp(odds, HIGH_MOVES, [0, 1]), 0)
        near = np.array([usual, low, high])
        certainty = np.interp(odds - self.certain, [0, CERTAINTY_SPAN], [0, 1])
        estimates, low, high = near + certainty * (np.vstack([any_pace, far]) - near)
        hold = math.ceil(source.hold / source.stride)
        lows = np.split(np.minimum(low, estimates), np.flatnonzero(np.diff(unit)) + 1)
        held = [minimum_filter1d(x, hold, mode="nearest", origin=-(hold // 2)) for x in lows]
        return np.array([estimates, np.concatenate(held), np.maximum(high, estimates)])


def fit_by_age(units: Examples) -> Estimator:
    """A guess from the last feature, the age. That tells no pace, so one network does for all."""
    network = _fit(units._replace(features=units.features[:, -1:]), _ROUNDS_FOR_AGE)
    return Estimator(network, network, network, np.tile(_interval(network, units), (2, 1)), 0)


def fit_by_wear(units: Examples, copies: Examples, ways: int) -> Estimator:
    """The usual interval is set on the units, and the other on the copies that stand out."""
    few, many = (
        joined([units, copies._replace(weight=copies.weight * share)])
        for share in (_FEW_COPIES, _MANY_COPIES)
    )
    is_copy = np.arange(len(many.left)) >= len(units.left)
    usual = _fit(few._replace(features=few.features[:, ways + 1 :]))
    any_pace = _fit(many)
    like_copy = _fit(many._replace(left=is_copy * 1.0), as_odds=True)
    odds = like_copy.unseen
    peaks = [odds[~is_copy][units.unit == unit].max() for unit in np.unique(units.unit)]
    stands_out = is_copy & (odds >= min(_PLAIN_ODDS, np.median(odds[is_copy])))
    near = _interval(usual, few, ~is_copy, _USUAL_COVERAGE)
    far = _interval(any_pace, many, stands_out, _COPIES_COVERAGE)
    certain = max(_PLAIN_ODDS, float(np.quantile(peaks, 0.9)))
    return Estimator(usual, any_pace, like_copy, np.vstack([near, far]), certain)


def _fit(examples: Examples, rounds: int = _ROUNDS, as_odds: bool = False) -> Network:
    """By Adam's method, on squared errors or log loss. Each network leaves out some units."""
    features, left, is_exact, unit, weight = examples
    count = min(_NETWORKS, len(np.unique(unit[is_exact])))
    mean = np.average(features, axis=0, weights=weight)
    spread = np.maximum(np.average((features - mean) ** 2, axis=0, weights=weight) ** 0.5, 1e-9)
    scaled = np.column_stack([(features - mean) / spread, np.ones(len(unit))]).astype(np.float32)
    generator = np.random.default_rng(0)
    first = generator.normal(0, scaled.shape[1] ** -0.5, (scaled.shape[1], count * _HIDDEN))
    starts = first, np.zeros((count, _HIDDEN)), np.full(count, 0.5)
    parameters = [start.astype(np.float32) for start in starts]
    speeds, sizes = ([np.zeros_like(part) for part in parameters] for _ in range(2))
    decay = _DECAY / 2 if as_odds else _DECAY  # so that plain evidence gives long odds
    # More than the horizon is as good as the horizon, and a withdrawn unit may have had more.
    is_open = (~is_exact | (left == 1)) & (not as_odds)
    batches = generator.choice(len(unit), (rounds, _BATCH), p=weight / weight.sum())
    for turn, rows in enumerate(batches, 1):
        active, estimates = _forward(parameters, scaled[rows])
        errors = (expit(estimates) if as_odds else estimates) - left[rows, None].astype(np.float32)
        is_free = (errors > 0) & is_open[rows, None]
        errors *= ~is_free & (unit[rows, None] % count != np.arange(count))
        back = ((active > 0) * parameters[1] * errors[:, :, None]).reshape(_BATCH, -1)
        gradients = [
            scaled[rows].T @ back,
            np.einsum("rnh,rn->nh", active, errors),
            errors.sum(axis=0),
        ]
        rate = _LEARNING_RATE * (1 - turn / rounds) * min(1, turn / 50)
        for part, gradient, speed, size in zip(parameters, gradients, speeds, sizes, strict=True):
            gradient = gradient / _BATCH + decay * part * (part.ndim > 1)
            speed += 0.1 * (gradient - speed)
            size += 0.01 * (gradient**2 - size)
            part -= rate * speed / (np.sqrt(size) + 1e-6)
    pieces = np.array_split(scaled, 1 + len(scaled) // 10_000)
    estimates = np.concatenate([_forward(parameters, piece)[1] for piece in pieces])
    weights = parameters[0][:-1].T / spread
    hidden = np.column_stack([weights, parameters[0][-1] - weights @ mean])
    # Decay leaves many units of the layer with no weight at all.
    is_used = np.abs(parameters[1].ravel()) >= 1e-2 * np.abs(parameters[1]).max()
    output = np.append(parameters[1].ravel()[is_used] / count, parameters[2].mean())
    unseen = estimates[np.arange(len(unit)), unit % count]
    return Network(hidden[is_used], output[None], unseen if as_odds else unseen.clip(0, 1))


def _forward(parameters: list[Samples], scaled: Samples) -> tuple[Samples, Samples]:
    active = np.maximum(scaled @ parameters[0], 0).reshape(len(scaled), *parameters[1].shape)
    return active, np.einsum("rnh,nh->rn", active, parameters[1]) + parameters[2]


def _interval(
    network: Network, examples: Examples, chosen: Samples | bool = True, coverage: float = 0.9
) -> Samples:
    """For evenly spaced estimates from 0 to 1, the low and the high end of the truth, as two rows.

    A unit's errors go together, so it is the units that count, and few of them widen the interval.
    """
    is_known = chosen & (examples.is_exact | (examples.left == 1))
    estimates, truths, unit = (x[is_known] for x in (network.unseen, examples.left, examples.unit))
    units = max(2, len(np.unique(unit)))
    upper = (1 + coverage) / 2
    widening = float(stdtrit(units - 1, upper) / stdtrit(1e9, upper)) * math.sqrt(1 + 1 / units)
    ends = []
    for knot in np.linspace(0, 1, KNOTS):
        # Rows count by how near their estimate is to the knot, and far ones only if none is near.
        nearness = np.maximum(1 - np.abs(estimates - knot) * (KNOTS - 1), 1e-9)
        weights = nearness / np.maximum(1, np.bincount(unit, nearness))[unit]
        low, high = np.quantile(
            truths - estimates, [1 - upper, upper], weights=weights, method="inverted_cdf"
        )
        doubt = (widening - 1) * max(-low, high)  # A few units may all err to one side by chance.
        ends.append([knot + min(0, low) - doubt, knot + max(0, high) + doubt])
    return np.array(ends).T
