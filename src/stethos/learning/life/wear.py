"""The operating modes of some units, and the signals that show their wear."""

import warnings
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.cluster.vq import kmeans2

from stethos._base import stats
from stethos.learning.life.units import Lives, Unit
from stethos.trace.trace import Samples

MAX_MODES = 8
MAX_SIGNALS = 24
LEAST_HORIZON = 5  # steps
_MODE_SEPARATION = 6.0  # standard deviations, where halving an even spread gives 3.5
_LEAST_MODE_SHARE = 0.02
_ROWS_TO_CLUSTER = 3000
_TRIES = 6
_LEAST_WAYS = 3  # tried from 2 to 4
_WAY_STRENGTH = 5.0  # times the variance of the middle way, which is noise
_WEAR_DEVIATIONS = 2.5  # of chance, by which the end of a typical life differs from its start
_LOWPASS_SHARES = (0.005, 0.02, 0.08, 0.25)  # of a typical life
_NEW_SHARE = 0.2  # of a typical life, over which a unit is new. Tried from 0.1 to 0.3.


class Wear(NamedTuple):
    """What turns a unit's rows into the features from which its remaining life is told."""

    modes: Samples | None  # weights over all columns, whose highest result is the row's mode
    signals: list[int]  # the columns that wear, the clearest first
    inputs: list[int]
    effects: Samples  # of the inputs on each signal
    centres: Samples  # of each signal, in each mode
    scales: Samples
    new_steps: int  # over which a unit's own first level is taken
    time_constants: list[int]

    def without_signals(self) -> "Wear":
        """One whose only feature is the age."""
        nothing = np.empty((1, 0))
        return Wear(None, [], [], np.empty((0, 0)), nothing, nothing, *self[-2:])

    def deviations(self, values: Samples) -> Samples:
        """Each signal's distance from that of a new unit in the row's mode, in its noise."""
        mode = _mode_of(self.modes, values)
        plain = values[:, self.signals] - values[:, self.inputs] @ self.effects
        return np.asarray((plain - self.centres[mode]) / self.scales[mode])

    def rises(self, values: Samples) -> Samples:
        """How far each signal has worn from the unit's first level, by the second filter."""
        deviations = self.deviations(values)
        first = first_level(deviations, self.new_steps)
        return np.asarray(stats.settled(deviations, self.time_constants[1]) - first)


def first_level(values: Samples, steps: int) -> Samples:
    """For each row, each column's mean so far over the known values of the first steps."""
    counts = np.isfinite(values) & (np.arange(len(values)) < steps)[:, None]
    with np.errstate(invalid="ignore"):
        return np.asarray(np.cumsum(np.where(counts, values, 0), axis=0) / counts.cumsum(axis=0))


def find_wear(lives: Lives) -> Wear:
    """From the units that failed."""
    units = [unit for unit in lives.units if unit.has_failed]
    values = np.concatenate([unit.values for unit in units])
    stage = np.concatenate([np.linspace(0, 1, len(unit.values)) for unit in units])
    is_known = np.isfinite(values).all(axis=1)
    values, stage = values[is_known], stage[is_known]
    modes = _modes(values, stage)
    mode = _mode_of(modes, values)
    count = int(mode.max()) + 1
    inputs = [at for at, column in enumerate(lives.columns) if column.is_input]
    signals = [at for at in range(values.shape[1]) if at not in inputs]
    is_young = stage < 0.5
    given, levels = np.column_stack([values[:, inputs], np.eye(count)[mode]]), values[:, signals]
    weights = np.linalg.lstsq(given[is_young], levels[is_young])[0]
    errors = levels - given @ weights
    scales = np.array([errors[is_young & (mode == k)].std(axis=0) for k in range(count)])
    # A signal may have no noise: it shows only the mode, is coarse, or is still until it wears.
    least = np.maximum(scales.max(axis=0), errors.std(axis=0) * 2) / 10
    least = np.maximum(least, 1e-9 * np.abs(levels).max(axis=0) + 1e-300)
    life = float(np.median([len(unit.values) for unit in units]))
    constants = [max(1, round(share * life)) for share in _LOWPASS_SHARES]
    effects, centres = np.split(weights, [len(inputs)])
    scales, new_steps = np.maximum(scales, least), max(2, round(_NEW_SHARE * life))
    every = Wear(modes, signals, inputs, effects, centres, scales, new_steps, constants)
    typical, few = np.nanquantile([_change(every, unit) for unit in units], [0.5, 0.85], axis=0)
    strength = np.nan_to_num(np.maximum(typical, few / 2))  # some units may fail in their own way
    kept = [
        at for at in np.argsort(-strength)[:MAX_SIGNALS].tolist() if strength[at] > _WEAR_DEVIATIONS
    ]
    return every._replace(
        signals=[signals[at] for at in kept],
        effects=effects[:, kept],
        centres=centres[:, kept],
        scales=scales[:, kept],
    )


def _change(wear: Wear, unit: Unit) -> Samples:
    """How far each signal ends from where it began, in the deviations that chance would give."""
    deviations = wear.deviations(unit.values)
    start, end = deviations[: len(deviations) // 3], deviations[-max(2, len(deviations) // 20) :]
    with warnings.catch_warnings(action="ignore"):  # of a signal that is never known
        change = np.abs(np.nanmean(end, axis=0) - np.nanmean(start, axis=0))
    return np.asarray(change / np.sqrt(1 / len(start) + 1 / len(end)))


def directions(wear: Wear, units: Sequence[Unit]) -> Samples:
    """The few ways in which the signals wear together, as columns.

    The rest is noise, by which a network would learn to know each unit.
    """
    if not wear.signals:
        return np.eye(0)
    rises = np.concatenate([wear.rises(unit.values) for unit in units])
    strengths, ways = np.linalg.eigh(stats.covariance(rises[np.isfinite(rises).all(axis=1)]))
    kept = max(_LEAST_WAYS, int(np.sum(strengths > _WAY_STRENGTH * np.median(strengths))))
    return np.asarray(ways[:, -kept:])


def horizon_of(wear: Wear, units: Sequence[Unit]) -> int:
    """How many steps before its end a typical unit's wear stands out from what chance gives."""
    failed = [unit for unit in units if unit.has_failed]
    life = int(np.median([len(unit.values) for unit in failed]))
    if not wear.signals:
        return life
    profiles = np.full((len(failed), life), np.nan)
    for profile, unit in zip(profiles, failed, strict=True):
        rises = wear.rises(unit.values)[wear.new_steps :]
        backwards = np.sqrt((rises**2).mean(axis=1))[::-1][:life]
        profile[: len(backwards)] = backwards
    typical = np.nanmedian(profiles[:, np.isfinite(profiles).mean(axis=0) >= 0.3], axis=0)
    is_plain = typical > 1.5 * typical.min(initial=np.inf)
    return max(LEAST_HORIZON, int(np.argmin(is_plain)) if len(typical) else life)


def _mode_of(modes: Samples | None, values: Samples) -> Samples:
    if modes is None:
        return np.zeros(len(values), np.intp)
    return np.asarray(stats.apply(modes, np.nan_to_num(values)).argmax(axis=1))


def _modes(values: Samples, stage: Samples) -> Samples | None:
    """The most clusters that lie well apart, and come both early and late in life."""
    mean, spread = values.mean(axis=0), np.where(np.ptp(values, axis=0), values.std(axis=0), np.inf)
    rows = np.random.default_rng(0).choice(
        len(values), min(len(values), _ROWS_TO_CLUSTER), replace=False
    )
    points = (values[rows] - mean) / spread
    for count in range(MAX_MODES, 1, -1):
        centres, labels = _clusters(points, count)
        halves = (
            np.bincount(labels[half], minlength=count) / half.sum()
            for half in (stage[rows] < 0.5, stage[rows] >= 0.5)
        )
        if min(shares.min() for shares in halves) >= _LEAST_MODE_SHARE and _lie_apart(
            points, centres, labels
        ):
            # The nearest centre is the one with the highest result.
            weights = centres / spread
            return np.column_stack([weights, -weights @ mean - (centres**2).sum(axis=1) / 2])
    return None


def _clusters(points: Samples, count: int) -> tuple[Samples, Samples]:
    """The tightest of several tries."""
    with warnings.catch_warnings(action="ignore"):  # of an empty cluster
        tries = [kmeans2(points, count, minit="++", seed=seed) for seed in range(_TRIES)]
    misfits = [((points - centres[labels]) ** 2).sum() for centres, labels in tries]
    centres, labels = tries[np.argmin(misfits)]
    return centres, labels


def _lie_apart(points: Samples, centres: Samples, labels: Samples) -> bool:
    for a, b in combinations(range(len(centres)), 2):
        between = centres[a] - centres[b]
        spread = np.sqrt(sum((points[labels == k] @ between).var() for k in (a, b)) / 2)
        if between @ between <= _MODE_SEPARATION * spread:
            return False
    return True
