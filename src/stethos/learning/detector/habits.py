"""What each signal does by itself while healthy: its level, steps, swing, shapes and spectrum."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import maximum_filter1d, median_filter, minimum_filter1d

from stethos._base import stats
from stethos.learning.detector import tuning
from stethos.learning.detector.limits import Limits, Range
from stethos.trace.trace import Samples

_COUNTER_LAG = 40  # rows, which hide the jitter of a slower clock
_SHAPE_STEPS = tuning.SHAPE_POINTS * tuning.SHAPE_STRIDE
_FLICKER_SHARE = 0.2  # of the steps
_HIGH_SHARE = 0.95  # a gap seldom begins at a higher mean and also ends before the highest
_WINDOWS_TO_COMPARE = 20_000
LEAST_POWER = 1e-30  # so that a silent band has a logarithm


class Trend(NamedTuple):
    """A running mean's range."""

    limits: Range
    overshoot: float  # the share of its distance from the centre that a start or a gap may add


class Habits(NamedTuple):
    """The ranges of one signal's own symptoms."""

    centre: float
    noise: float  # the least error that its readings are taken to have
    least_margin: float
    level: Range | None  # a counter has none
    trends: dict[int, Trend]  # by the time constant. A constant has none either.
    change: Range
    shift: Range | None
    swings: dict[int, Range]  # by the window's steps
    shapes: Samples | None  # healthy windows, each less its own mean
    shape: Range | None  # of the distance to the nearest of those
    bands: list[Range]  # of the logarithm of each band's power
    spread: Range | None = None  # of its samples less their mean, where a step takes that
    extremes: Range | None = None  # and of those samples themselves

    @property
    def steps_to_fill(self) -> int:
        """How long a run must be to show the signal's trend, shape and spectrum."""
        if self.bands:
            return tuning.SPECTRUM_STEPS
        return _SHAPE_STEPS if self.shape else tuning.TREND_STEPS


def fit_habits(runs: Sequence[Samples], limits: Limits, is_alone: bool, is_fast: bool) -> Habits:
    """From a signal's runs of healthy rows. One that `is_alone` has few others to check it."""
    values = np.concatenate(runs)
    known = values[np.isfinite(values)]
    centre = float(known.mean())
    changes = np.concatenate([np.diff(run[np.isfinite(run)]) for run in runs])
    is_counter = _only_counts(known)
    error = tuning.ACCURACY * abs(centre)
    noise = 0.0 if is_counter else min(error, float(known.std()) / 2)
    grain = _resolution(known)
    least = max(1.1 * grain, 2 * noise) if grain else _margin_of_constant(float(known[0]))
    level = shift = shapes = shape = None
    if not is_counter:
        level = limits.range_of(values, least)
    trends = _fit_trends(runs, centre, limits, least, is_alone) if level and grain else {}
    # The first step of any log has no change.
    change = limits.range_of(changes, min(least, max(1.1 * grain, changes.std())) or least)
    change = change._replace(low=min(change.low, 0), high=max(change.high, 0))
    is_long = max(map(len, runs)) >= 4 * _SHAPE_STEPS
    if is_alone and trends and is_long and not is_fast:
        shapes, distances = _fit_shapes(np.concatenate([_windows(run) for run in runs]))
    if shapes is not None:
        shape = limits.range_of(distances, max(least, _step_distance(shapes)))
        shift = limits.range_of(np.concatenate([_shifts(run) for run in runs]), least)
    powers = (
        np.concatenate([spectrum(run - centre) for run in runs]) if is_fast else np.empty((0, 0))
    )
    bands = [limits.range_of(band) for band in powers.T if np.isfinite(band).any()]
    swings = _fit_swings(runs, limits, grain)
    if grain and np.median(np.abs(changes)) > noise:
        swings |= _frozen(values, grain)
    return Habits(centre, noise, least, level, trends, change, shift, swings, shapes, shape, bands)


def with_samples(habits: Habits, extremes: Samples, means: Samples, limits: Limits) -> Habits:
    """For a signal whose steps are means, given each step's lowest and highest sample."""
    spread = limits.range_of((extremes - means).ravel(), habits.least_margin)
    change = habits.change
    spans = np.ptp(extremes, axis=1)
    if np.nanmedian(spans) == 0:
        # A slow signal's next sample may come anywhere in a step, and so move its mean wholly.
        jump = float(np.nanmax(spans))
        spread, change = (
            seen._replace(low=min(seen.low, -jump), high=max(seen.high, jump))
            for seen in (spread, change)
        )
    seen = limits.range_of(extremes.ravel(), habits.least_margin)
    return habits._replace(change=change, spread=spread, extremes=seen)


def _margin_of_constant(value: float) -> float:
    """A whole number may be a count or a code. Any other may flicker in its last digit."""
    error = tuning.ACCURACY * abs(value)
    if value.is_integer():
        return min(error, 1) / 2
    _, _, decimals = np.format_float_positional(value).partition(".")
    return float(np.clip(1.1 * 10.0 ** -len(decimals), error / 2, 2 * error))


def _resolution(values: Samples) -> float:
    """The least gap between two readings. A sensor that rests at a few levels may be far finer."""
    levels = np.unique(values)
    if len(levels) < 2:
        return 0.0
    flickers = np.mean(np.diff(values) != 0) > _FLICKER_SHARE
    return float(min(np.diff(levels).min(), math.inf if flickers else np.ptp(levels) / 5))


def _only_counts(values: Samples) -> bool:
    """Whether it goes one way at a steady pace, as a clock does."""
    lag = min(_COUNTER_LAG, len(values) // 4)
    advances = values[lag:] - values[:-lag]
    usual = np.median(advances)
    is_one_way = np.mean(np.diff(values) * usual >= 0) > 0.99
    return bool(usual and is_one_way and np.mean(abs(advances - usual) < 0.15 * abs(usual)) > 0.9)


def _fit_trends(
    runs: Sequence[Samples], centre: float, limits: Limits, least_margin: float, is_alone: bool
) -> dict[int, Trend]:
    """The ranges of its running means. The slow one needs a run in which it settles often."""
    is_long = max(map(len, runs)) >= tuning.PEAK_BLOCKS * tuning.SLOW_TREND_STEPS
    trends = {}
    for steps in [tuning.TREND_STEPS, *([tuning.SLOW_TREND_STEPS] if is_alone and is_long else [])]:
        means = np.concatenate([stats.settled(run[:, None] - centre, steps)[:, 0] for run in runs])
        seen = limits.range_of(centre + means, least_margin)
        means = means[np.isfinite(means)]
        overshoot = max(_overshoot(means, steps, seen.over), _overshoot(-means, steps, seen.under))
        trends[steps] = Trend(seen, overshoot)
    return trends


def _overshoot(means: Samples, steps: int, margin: float) -> float:
    """A gap may join a high mean to any healthy rows, as it joins two crests of a wave.

    This is the share by which the mean must then be shrunk, to stay within half of its margin.
    """
    high, highest = np.quantile(means, [_HIGH_SHARE, 1]).tolist()
    shares = [0.0]
    for lag in np.unique(np.geomspace(1, min(3 * steps, len(means) // 2), 16).astype(int)):
        memory = math.exp(-lag / steps)
        joined = float(np.max(means[lag:] + (high - means[:-lag]) * memory))
        shares.append((joined / (highest + margin / 2) - 1) / memory)
    return max(shares)


def _fit_swings(runs: Sequence[Samples], limits: Limits, grain: float) -> dict[int, Range]:
    """The windows in which it always moves. A longer one must show a far wider swing."""
    swings: dict[int, Range] = {}
    needed = 1.5 * grain
    for window in tuning.SWING_STEPS:
        spans = np.concatenate([swing(run, window) for run in runs])
        enough = window if window == tuning.SWING_STEPS[0] else 8 * window
        if np.isfinite(spans).sum() >= enough and np.nanmin(spans) > needed:
            swings[window] = limits.least_swing(spans)
            needed = swings[window].low / tuning.QUIET_SHARE
    return swings


def _frozen(values: Samples, grain: float) -> dict[int, Range]:
    """A noisy signal shows much sooner that it is frozen than that it has gone quiet."""
    window = max(tuning.FROZEN_STEPS, tuning.FROZEN_FACTOR * longest_hold(values))
    is_sooner = window < tuning.SWING_STEPS[0]
    return {window: Range(grain, math.inf, grain / 2, math.inf)} if is_sooner else {}


def longest_hold(values: Samples) -> int:
    """The most equal values in a row."""
    changes_at = np.flatnonzero(np.diff(values, prepend=np.inf, append=np.inf))
    return int(np.diff(changes_at).max())


def swing(values: Samples, window: int) -> Samples:
    """The highest less the lowest in each whole window that has no unknown value."""
    return _over(maximum_filter1d, values, window) - _over(minimum_filter1d, values, window)


def _shifts(values: Samples) -> Samples:
    """How far the last steps lie from those before them. Medians pass over a lone glitch."""
    latest = _over(median_filter, values[tuning.BASELINE_STEPS :], tuning.SHIFT_STEPS)
    return latest - _over(median_filter, values, tuning.BASELINE_STEPS)[: len(latest)]


def _over(statistic: Callable[..., Samples], values: Samples, window: int) -> Samples:
    """A filter's value for each whole window. It is unknown where one of the values is."""
    if len(values) < window:
        return np.empty(0)
    is_unknown = ~np.isfinite(values)
    trailing = {"size": window, "origin": (window - 1) // 2}
    filtered = statistic(np.where(is_unknown, 0, values), **trailing)
    return np.where(maximum_filter1d(is_unknown, **trailing), np.nan, filtered)[window - 1 :]


def _windows(values: Samples) -> Samples:
    """For each whole window without an unknown value, its points from the latest back.

    They are taken from the window's own mean, so a shape is the same at any level.
    """
    if len(values) < _SHAPE_STEPS:
        return np.empty((0, tuning.SHAPE_POINTS))
    means = sliding_window_view(values, tuning.SHAPE_STRIDE).mean(axis=1)
    span = _SHAPE_STEPS - tuning.SHAPE_STRIDE + 1
    windows = sliding_window_view(means, span)[:, :: -tuning.SHAPE_STRIDE]
    windows = windows[np.isfinite(windows).all(axis=1)]
    return np.asarray(windows - windows.mean(axis=1, keepdims=True))


def _step_distance(shapes: Samples) -> float:
    """How far a window moves in one step. A lost row, or another phase, moves it about as far."""
    return float(np.sqrt(np.mean(np.diff(shapes) ** 2)) / tuning.SHAPE_STRIDE)


def _fit_shapes(windows: Samples) -> tuple[Samples | None, Samples]:
    """Typical windows, and each window's distance from those that were chosen without its block."""
    if len(windows) < 2 * _SHAPE_STEPS:
        return None, windows
    blocks = np.array_split(windows, tuning.FOLDS)
    unseen = [
        _distances(block, _spread_out(np.concatenate(blocks[:at] + blocks[at + 1 :])))
        for at, block in enumerate(blocks)
    ]
    shapes = _spread_out(windows)
    return shapes, np.maximum(np.concatenate(unseen), _distances(windows, shapes))


def _spread_out(windows: Samples) -> Samples:
    """Windows that leave no other far from all: each is the furthest from those before it."""
    windows = windows[:: 1 + len(windows) // _WINDOWS_TO_COMPARE]
    chosen = [0]
    nearest = np.full(len(windows), np.inf)
    while len(chosen) < tuning.SHAPES:
        nearest = np.minimum(nearest, ((windows - windows[chosen[-1]]) ** 2).sum(axis=1))
        chosen.append(int(nearest.argmax()))
    return windows[list(dict.fromkeys(chosen))]


def _distances(windows: Samples, shapes: Samples) -> Samples:
    """The RMS distance of each window from the nearest shape."""
    from scipy.cluster.vq import vq

    return np.asarray(vq(windows, shapes, check_finite=False)[1] / np.sqrt(tuning.SHAPE_POINTS))


def band_edges(period: Fraction) -> list[tuple[float, float]]:
    """Each band's frequencies in hertz. They lie between the window's own, and leave out 0."""
    spacing = 1 / float(tuning.SPECTRUM_STEPS * period)
    bins = tuning.SPECTRUM_STEPS // 2 // tuning.BANDS
    edges = [(0.5 + band * bins) * spacing for band in range(tuning.BANDS + 1)]
    return list(pairwise(edges))


def spectrum(values: Samples) -> Samples:
    """For each row, the logarithm of each band's power over the window that ends there."""
    width = tuning.SPECTRUM_STEPS
    powers = np.full((len(values), tuning.BANDS), np.nan)
    for first in range(0, len(values) - width + 1, tuning.PIECE_ROWS):
        windows = sliding_window_view(values[first : first + tuning.PIECE_ROWS + width - 1], width)
        lines = 2 * np.abs(np.fft.rfft(windows)[:, 1:] / width) ** 2
        lines[:, -1] /= 2  # the highest frequency has no mirror image
        last = first + width - 1
        powers[last : last + len(lines)] = lines.reshape(len(lines), tuning.BANDS, -1).sum(axis=2)
    return np.asarray(np.log(powers + LEAST_POWER))
