"""The approaches that learn from sample runs: Fault Buster's statistics and RulesRule's rules."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stethos._base import stats
from stethos.plant import tuning
from stethos.plant.competition.window import CauseSet, SteadyWindow, WindowDiagnoser
from stethos.plant.history import Setting
from stethos.plant.library import Array
from stethos.plant.steady import Break, Shift, SteadyModel
from stethos.rules import Engine
from stethos.rules.learning import scores_from
from stethos.rules.parts import Question

HEALTHY_SAMPLES = 600
"""The healthy sample runs."""
SAMPLES_A_CAUSE = 40
"""The sample runs of each cause that has a size."""
SAMPLES_A_BREAK = 10
"""The sample runs of each cause that has none."""
LEAST_SAMPLE_SIZE = 0.7
"""The least share of a listed size that a sample has, which fills the gaps between the sizes."""
SAMPLE_SHOWS = 4
"""The deviations by which a sample's fault must move some reading."""
LIMIT_MARGIN = 1.5
"""The limit on T², as a multiple of its largest healthy value."""
LINEAR_DEVIATIONS = 5
"""The deviations beyond which a feature counts by its logarithm."""
SIZE_WEIGHT = 0.5
"""How much the size of a pattern counts, beside its direction."""
HIDDEN_UNITS = 300
"""The network's hidden units."""
UNIT_WIDTH = 0.5
"""The width of each."""
NETWORK_RIDGE = 0.01
"""The share by which their variances are raised when the output layer is fitted."""
NETWORK_TEMPERING = 4
"""How many times the output layer's scores are discounted."""
GRADE_EDGES = (-120, -25, -3, 3, 25, 120)
"""The deviations that part a feature's grades."""
RULES_A_SOLUTION = 24
"""The most rules that are learned for a cause in one direction."""
TIED_POINTS = 2
"""The points within which two solutions are tied."""

# Sample runs to learn from, each cut down to its healthy start and one later window.
#
# Each run has its own parameters, drifts and sensor errors, and at most one fault. The learners see
# only these readings and their labels, and never the model.

HEALTHY = -1
_LEAST_ERROR = -0.9  # as a share, so that a parameter stays above zero


class Situation(NamedTuple):
    """What the sample runs must have in common with the run that is judged."""

    start: Setting
    later: Setting
    has_start: tuple[bool, ...]  # for each sensor
    is_silent: tuple[bool, ...]  # likewise, in the later window
    seconds: float  # the most between the two

    @classmethod
    def of(cls, model: SteadyModel, start: SteadyWindow, window: SteadyWindow) -> "Situation":
        """That of a window. A run that outlasts the described ones needs longer samples."""
        seconds = model.plant.description.duration
        while seconds < window.second - start.second:
            seconds *= 2
        has_start = tuple(start.is_known.tolist())
        is_silent = tuple(window.is_silent.tolist())
        return cls(start.setting, window.setting, has_start, is_silent, seconds)


class Samples(NamedTuple):
    """A row for each run: how its readings changed, against the healthy runs' mean and spread."""

    features: Array
    causes: NDArray[np.intp]  # or HEALTHY
    mean: Array
    spread: Array
    noise: Array  # of the sensors in a sample's window

    def features_of(self, start: SteadyWindow, window: SteadyWindow) -> Array:
        """Those of a run. A reading counts for less as far as it is noisier than the samples'."""
        changes = window.levels - start.levels * start.is_known - self.mean
        excess = np.maximum(window.noise**2 - self.noise**2, 0)
        return np.asarray(changes / np.sqrt(self.spread**2 + excess))


@lru_cache(maxsize=16)
def sample_runs(model: SteadyModel, situation: Situation, are_faulty: bool) -> Samples:
    """Healthy runs, and if `are_faulty` also runs with each cause, where that shows."""
    sampler = _Sampler(model, situation)
    if not are_faulty:
        causes = np.full(HEALTHY_SAMPLES, HEALTHY)
        changes = sampler.changes(causes)
        mean = changes.mean(axis=0)
        spread = changes.std(axis=0)
        return Samples((changes - mean) / spread, causes, mean, spread, sampler.noise)
    healthy = sample_runs(model, situation, False)
    counts = [
        SAMPLES_A_BREAK if isinstance(cause, Break) else SAMPLES_A_CAUSE
        for cause in model.causes.all
    ]
    causes = np.repeat(np.arange(len(counts)), counts)
    features = (sampler.changes(causes) - healthy.mean) / healthy.spread
    features[:, situation.is_silent] = 0  # or a silent sensor would seem to rule causes out
    shows = np.abs(features).max(axis=1) > SAMPLE_SHOWS
    return healthy._replace(features=features[shows], causes=causes[shows])


class _Sampler:
    def __init__(self, model: SteadyModel, situation: Situation) -> None:
        self._model = model
        self._situation = situation
        self._rng = np.random.default_rng(0)
        self._sensors = model.plant.network.sensors
        rates = np.array([max(sensor.rate, 1) for sensor in self._sensors])
        readings = np.where(model.is_position, 1, rates) * tuning.WINDOW_SECONDS
        self.noise = np.sqrt(model.errors.variance / readings + model.errors.wander**2)

    def changes(self, causes: NDArray[np.intp]) -> Array:
        """For a run with each of these causes, how the readings changed after the start."""
        model = self._model
        rng = self._rng
        before, after = np.split(model.plant.network.readings(self._parameters(causes)).T, 2)
        for i in range(len(self._sensors)):
            runs = np.flatnonzero(causes == model.misreading(i))
            after[runs, i] = self._misread(i, after[runs, i])
        gains = 1 + rng.normal(size=after.shape) * model.errors.gain
        zeros = rng.normal(size=after.shape) * model.errors.resolution / 2
        noise = np.hypot(np.sqrt(2) * self.noise, tuning.LEVEL_ERROR * after)
        has_start = np.array(self._situation.has_start)
        changes = (after - before * has_start) * gains + zeros * ~has_start
        return np.asarray(changes + rng.normal(size=after.shape) * noise)

    def _parameters(self, causes: NDArray[np.intp]) -> Array:
        """A column of values for each run's start, and then one for each run's later window."""
        model = self._model
        network = model.plant.network
        count = len(causes)
        errors = network.spread[:, None] * self._deviations(len(network.spread), count)
        errors = np.maximum(errors, _LEAST_ERROR * network.nominal[:, None])
        start = model.values(self._situation.start)[:, None] + errors
        later = model.values(self._situation.later)[:, None] + errors
        for row, rate in model.drift_rates.items():
            reach = tuning.DRIFT_SHARE * rate * self._situation.seconds
            later[row] += self._rng.normal(0, reach, count)
        for row, share in model.variations.items():
            for values in (start, later):
                values[row] *= 1 + share * self._deviations(count)
        for position, cause in enumerate(model.physical):
            runs = np.flatnonzero(causes == position)
            if isinstance(cause, Shift):
                later[cause.row, runs] += self._sizes(cause, len(runs))
            else:
                later[cause.row, runs] = cause.value
        return np.hstack([start, later])

    def _deviations(self, *shape: int) -> Array:
        most = tuning.TOLERANCE_DEVIATIONS
        return self._rng.normal(size=shape).clip(-most, most)

    def _sizes(self, shift: Shift, count: int) -> Array:
        values = np.concatenate(self._model.sizes(shift))
        sizes = values - self._model.plant.network.nominal[shift.row]
        return np.asarray(np.resize(sizes, count) * self._rng.uniform(LEAST_SAMPLE_SIZE, 1, count))

    def _misread(self, sensor: int, truth: Array) -> Array:
        """Offsets of both signs, from slight to beyond the whole reading."""
        if self._sensors[sensor].is_position:
            return 1 - truth
        least = SAMPLE_SHOWS * np.hypot(self.noise[sensor], tuning.LEVEL_ERROR * truth)
        most = np.maximum(np.abs(truth), self._sensors[sensor].top / 2) + 10 * least
        shares = np.linspace(0, 1, len(truth))
        return np.asarray(truth + least * (most / least) ** shares * (-1) ** np.arange(len(truth)))


# Multivariate statistics and a neural network, as in Fault Buster, learned from sample runs.
#
# As in a learned detector, a sensor's residual is what the other sensors do not predict of it.
# Those residuals and Hotelling's T² detect. A network with one hidden layer then isolates: its
# hidden units are radial, and its output layer is the learned detector's discriminant.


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
            CauseSet((cause, *frozen), weight)
            for cause, weight in zip(network.causes.tolist(), odds.tolist(), strict=True)
            if weight > tuning.RIVAL_SHARE * odds.max()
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
        squashed = np.arcsinh(features / LINEAR_DEVIATIONS)
        size = np.linalg.norm(squashed, axis=1, keepdims=True) + 1e-9
        return np.hstack([squashed / size, SIZE_WEIGHT * np.log1p(size)])


class _Network(NamedTuple):
    centres: Array
    weights: Array
    causes: NDArray[np.intp]

    def likelihoods(self, inputs: Array) -> Array:
        """Of each cause, for one row of inputs."""
        scores = stats.apply(self.weights, _hidden(self.centres, inputs))[0]
        return np.asarray(np.exp((scores - scores.max()) / NETWORK_TEMPERING))


def _hidden(centres: Array, inputs: Array) -> Array:
    distances = (inputs**2).sum(axis=1)[:, None] - 2 * inputs @ centres.T + (centres**2).sum(axis=1)
    return np.asarray(np.exp(-distances / 2 / UNIT_WIDTH**2))


@lru_cache(maxsize=16)
def _normal(model: SteadyModel, situation: Situation) -> _Normal:
    features = sample_runs(model, situation, False).features
    precision = stats.precision(stats.covariance(features), 1 / len(features))
    distances = ((features @ precision) * features).sum(axis=1)
    return _Normal(precision, LIMIT_MARGIN * distances.max())


@lru_cache(maxsize=16)
def _network(model: SteadyModel, situation: Situation) -> _Network:
    samples = sample_runs(model, situation, True)
    inputs = _normal(model, situation).inputs(samples.features)
    # Each unit sits on the sample that is farthest from the units so far.
    distances = np.full(len(inputs), np.inf)
    lengths = (inputs**2).sum(axis=1)
    chosen = []
    for _ in range(min(HIDDEN_UNITS, len(inputs))):
        chosen.append(int(distances.argmax()))
        centre = inputs[chosen[-1]]
        distances = np.minimum(distances, lengths - 2 * inputs @ centre + centre @ centre)
    causes, classes = np.unique(samples.causes, return_inverse=True)
    hidden = _hidden(inputs[chosen], inputs)
    weights = stats.discriminant(hidden, classes, len(causes), NETWORK_RIDGE)
    return _Network(inputs[chosen], weights, causes)


# Rules over the characteristic features of faults, as in RulesRule, learned from sample runs.
#
# A feature is how far a sensor has moved since the start, in a few grades. Nothing detects but the
# rules: a fault is detected when one is isolated.

_GRADES = tuple(f"grade {grade}" for grade in range(len(GRADE_EDGES) + 1))


class LearnedRules(WindowDiagnoser):
    """The diagnoser that scores graded changes by rules, learned for each setting."""

    def judge(self, window: SteadyWindow) -> list[CauseSet]:
        start = self.windows.start()
        situation = Situation.of(self.model, start, window)
        features = sample_runs(self.model, situation, False).features_of(start, window)
        frozen = self.model.misreadings(window.is_frozen)
        features[window.is_frozen] = 0
        if np.abs(features).max() < tuning.ALARM_DEVIATIONS:  # every rule needs some symptom
            return self.by_priors([frozen]) if frozen else []
        engine, causes = _rules(self.model, situation)
        grades = np.digitize(features, GRADE_EDGES).astype(float)
        grades[~window.is_known] = np.nan
        sums = engine.run(grades[:, None]).sums[:, 0]
        leaders = np.flatnonzero(sums >= sums.max() - TIED_POINTS)
        return self.by_priors({causes[leader], *frozen} for leader in leaders)


@lru_cache(maxsize=16)
def _rules(model: SteadyModel, situation: Situation) -> tuple[Engine, list[int]]:
    """The rule base, and each solution's cause. A solution is a cause in one direction."""
    samples = sample_runs(model, situation, True)
    features = samples.features
    strongest = features[np.arange(len(features)), np.abs(features).argmax(axis=1)]
    kinds = 2 * samples.causes + (strongest > 0)
    distinct = np.unique(kinds)
    questions = {name: Question(name, "oc", _GRADES) for name in model.plant.description.sensors}
    answers = np.digitize(features, GRADE_EDGES).T.astype(float)
    solutions = [f"solution {kind}" for kind in distinct]
    labels = kinds == distinct[:, None]
    base = scores_from(questions, answers, solutions, labels, RULES_A_SOLUTION)
    return Engine(base), (distinct // 2).tolist()
