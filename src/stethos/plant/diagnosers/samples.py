"""Sample runs to learn from, each cut down to its healthy start and one later window.

Each run has its own parameters, drifts and sensor errors, and at most one fault. The learners see
only these readings and their labels, and never the model.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stethos.plant import tuning
from stethos.plant.causes import Break, Shift
from stethos.plant.component import Array
from stethos.plant.diagnosers.window import SteadyWindow
from stethos.plant.history import Setting
from stethos.plant.steady import SteadyModel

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
        causes = np.full(tuning.HEALTHY_SAMPLES, HEALTHY)
        changes = sampler.changes(causes)
        mean = changes.mean(axis=0)
        spread = changes.std(axis=0)
        return Samples((changes - mean) / spread, causes, mean, spread, sampler.noise)
    healthy = sample_runs(model, situation, False)
    counts = [
        tuning.SAMPLES_A_BREAK if isinstance(cause, Break) else tuning.SAMPLES_A_CAUSE
        for cause in model.causes.all
    ]
    causes = np.repeat(np.arange(len(counts)), counts)
    features = (sampler.changes(causes) - healthy.mean) / healthy.spread
    features[:, situation.is_silent] = 0  # or a silent sensor would seem to rule causes out
    shows = np.abs(features).max(axis=1) > tuning.SAMPLE_SHOWS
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
        return np.asarray(
            np.resize(sizes, count) * self._rng.uniform(tuning.LEAST_SAMPLE_SIZE, 1, count)
        )

    def _misread(self, sensor: int, truth: Array) -> Array:
        """Offsets of both signs, from slight to beyond the whole reading."""
        if self._sensors[sensor].is_position:
            return 1 - truth
        least = tuning.SAMPLE_SHOWS * np.hypot(self.noise[sensor], tuning.LEVEL_ERROR * truth)
        most = np.maximum(np.abs(truth), self._sensors[sensor].top / 2) + 10 * least
        shares = np.linspace(0, 1, len(truth))
        return np.asarray(truth + least * (most / least) ** shares * (-1) ** np.arange(len(truth)))
