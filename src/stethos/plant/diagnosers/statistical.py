"""Multivariate statistics and a neural network, as in Fault Buster, learned from sample runs.

As in a learned detector, a sensor's residual is what the other sensors do not predict of it. Those
residuals and Hotelling's T² detect. A network with one hidden layer then isolates: its hidden units
are radial, and its output layer is the learned detector's discriminant.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stethos._base import linear
from stethos.plant import tuning
from stethos.plant.component import Array
from stethos.plant.diagnosers.samples import Situation, sample_runs
from stethos.plant.diagnosers.window import CauseSet, SteadyWindow, WindowDiagnoser
from stethos.plant.steady import SteadyModel


class StatisticalDiagnoser(WindowDiagnoser):
    """The diagnoser that compares a run with healthy and faulty sample runs."""

    def judge(self, window: SteadyWindow) -> list[CauseSet]:
        start = self.windows.start()
        situation = Situation.of(self.model, start, window)
        features = sample_runs(self.model, situation, False).features_of(start, window)
        frozen = self.model.misreadings(window.is_frozen)
        normal = _normal(self.model, situation)
        features = normal.filled(features, window.is_known & ~window.is_frozen)
        if not normal.is_broken_by(features):
            return self.by_priors([frozen]) if frozen else []
        network = _network(self.model, situation)
        features[window.is_silent] = 0  # as in the network's samples
        likelihoods = network.likelihoods(normal.inputs(features[None]))
        odds = likelihoods * self.model.priors[network.causes]
        return [
            CauseSet((cause, *frozen), own)
            for cause, own in zip(network.causes.tolist(), odds.tolist(), strict=True)
            if own > tuning.RIVAL_SHARE * odds.max()
        ]


class _Normal(NamedTuple):
    """How the features vary together in healthy runs."""

    precision: Array
    limit: float  # on T²

    def residuals(self, features: Array) -> Array:
        """What the other sensors do not predict of each, in standard deviations."""
        return np.asarray(features @ self.precision / np.sqrt(np.diag(self.precision)))

    def filled(self, features: Array, is_known: NDArray[np.bool_]) -> Array:
        """With what the others predict, where a sensor has nothing to say."""
        lacking = self.precision[~is_known]
        filled = features.copy()
        pull = lacking[:, is_known] @ features[is_known]
        filled[~is_known] = -np.linalg.solve(lacking[:, ~is_known], pull)
        return filled

    def is_broken_by(self, features: Array) -> bool:
        is_astray = np.abs(self.residuals(features)).max() > tuning.ALARM_DEVIATIONS
        return bool(is_astray or features @ self.precision @ features > self.limit)

    def inputs(self, features: Array) -> Array:
        """The features' pattern, on a scale that lets the smaller ones count, and its size."""
        squashed = np.arcsinh(features / tuning.LINEAR_DEVIATIONS)
        size = np.linalg.norm(squashed, axis=1, keepdims=True) + 1e-9
        return np.hstack([squashed / size, tuning.SIZE_WEIGHT * np.log1p(size)])


class _Network(NamedTuple):
    centres: Array
    weights: Array
    causes: NDArray[np.intp]

    def likelihoods(self, inputs: Array) -> Array:
        """Of each cause, for one row of inputs."""
        scores = linear.apply(self.weights, _hidden(self.centres, inputs))[0]
        return np.asarray(np.exp((scores - scores.max()) / tuning.NETWORK_TEMPERING))


def _hidden(centres: Array, inputs: Array) -> Array:
    distances = (inputs**2).sum(axis=1)[:, None] - 2 * inputs @ centres.T + (centres**2).sum(axis=1)
    return np.asarray(np.exp(-distances / 2 / tuning.UNIT_WIDTH**2))


@lru_cache(maxsize=16)
def _normal(model: SteadyModel, situation: Situation) -> _Normal:
    features = sample_runs(model, situation, False).features
    precision = linear.precision(linear.covariance(features), 1 / len(features))
    distances = ((features @ precision) * features).sum(axis=1)
    return _Normal(precision, tuning.LIMIT_MARGIN * distances.max())


@lru_cache(maxsize=16)
def _network(model: SteadyModel, situation: Situation) -> _Network:
    samples = sample_runs(model, situation, True)
    inputs = _normal(model, situation).inputs(samples.features)
    # Each unit sits on the sample that is farthest from the units so far.
    distances = np.full(len(inputs), np.inf)
    lengths = (inputs**2).sum(axis=1)
    chosen = []
    for _ in range(min(tuning.HIDDEN_UNITS, len(inputs))):
        chosen.append(int(distances.argmax()))
        centre = inputs[chosen[-1]]
        distances = np.minimum(distances, lengths - 2 * inputs @ centre + centre @ centre)
    causes, classes = np.unique(samples.causes, return_inverse=True)
    hidden = _hidden(inputs[chosen], inputs)
    weights = linear.discriminant(hidden, classes, len(causes), tuning.NETWORK_RIDGE)
    return _Network(inputs[chosen], weights, causes)
