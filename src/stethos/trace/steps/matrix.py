"""Some of a log's signals as a matrix: a row for each step, and a column for each signal."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from stethos._base.notices import warn
from stethos.trace.log import Log, Request
from stethos.trace.steps import Steps
from stethos.trace.steps.sampler import Sampler
from stethos.trace.trace import Samples

_CHUNK_STEPS = 1 << 15
_SPACING_FACTOR = 1.5


class Rows(NamedTuple):
    """Consecutive steps."""

    numbers: Samples  # of the signals that are not text: the mean of each step's samples
    texts: dict[str, Samples]  # of the others: each step's last
    times: Samples | None


def read_matrix(
    log: Log, requests: Sequence[Request], period: Fraction | None, with_extremes: bool = False
) -> Iterator[Rows]:
    """The log's steps, as a monitor at this rate has them. It warns of what is missing.

    `with_extremes`, the columns of means are followed by the lowest and then the highest samples.
    """
    sampler = Sampler(log, requests, period, _CHUNK_STEPS)
    numeric = [request.name for request in requests if request.kind != "string"]
    for steps in sampler:
        numbers = np.empty((steps.length, len(numeric)), order="F")
        for column, name in enumerate(numeric):
            numbers[:, column] = _means(steps, steps.signals[name])
        if with_extremes:
            samples = np.column_stack([steps.signals[name] for name in numeric])
            starts = np.flatnonzero(np.diff(steps.step_of, prepend=-1))
            extremes = (extreme.reduceat(samples, starts) for extreme in (np.minimum, np.maximum))
            numbers = np.hstack([numbers, *extremes])
        ends = steps.ends
        texts = {name: cells[ends] for name, cells in steps.signals.items() if name not in numeric}
        times = steps.times
        if period is not None:
            numbered = np.arange(steps.first, steps.first + steps.length)
            times = np.round(sampler.start + numbered * float(period), 6)
        yield Rows(numbers, texts, times)
    columns = {request.name: [log.columns[request.column]] for request in requests}
    warn(*log.warnings)
    if missing := sampler.coverage(columns).summary():
        warn(f"{log.name}: {missing}")


def are_spaced_alike(seconds: float | None, other: float | None) -> bool:
    """Whether rows this far apart can be taken for the same steps. Without a clock, they can."""
    return not seconds or not other or 1 / _SPACING_FACTOR < seconds / other < _SPACING_FACTOR


def _means(steps: Steps, values: Samples) -> Samples:
    if steps.moments is None:
        return values
    return np.asarray(np.bincount(steps.moments, values) / np.bincount(steps.moments))


# A period at which a log's rows are steps, for requirements that state none.

_OPENING_ROWS = 1000
_JITTER = 0.25  # of the usual interval
_REGULAR_SHARE = 0.7
_ROUNDING = 0.005


def _opening_times(log: Log, requests: Sequence[Request], needs_time: bool) -> Samples | None:
    opening = next(log.read(requests, needs_time), None)
    return None if opening is None or opening.times is None else opening.times[:_OPENING_ROWS]


def opening_intervals(log: Log, requests: Sequence[Request]) -> Samples:
    """The seconds between the first rows that differ in time. Without a clock, there are none."""
    times = _opening_times(log, requests[:1], needs_time=False)
    intervals = np.diff([] if times is None else times)
    return intervals[intervals > 0]


def row_period(log: Log, requests: Sequence[Request], unit: Fraction) -> Fraction | None:
    """The interval of regular rows, or None without a clock.

    For irregular rows it is `unit`, divided by ten until it parts most of them.
    """
    if period := log.fastest_period(requests):
        return period
    times = _opening_times(log, requests, needs_time=True)
    if times is None:
        return None
    intervals = np.diff(times)[np.diff(times) > 0]
    if not len(intervals):
        return unit
    usual = float(np.median(intervals))
    regular = intervals[np.abs(intervals - usual) <= _JITTER * usual]
    if len(regular) >= _REGULAR_SHARE * len(intervals):
        return as_stated(float(regular.mean()))
    short = float(np.quantile(intervals, 0.25))
    return unit / Fraction(10) ** max(0, math.ceil(math.log10(unit / short)))


def as_stated(seconds: float) -> Fraction:
    """The round period or rate that a measured interval stands for."""
    number = max(seconds, 1 / seconds)
    rounded = Fraction(f"{number:.2g}")
    if abs(rounded - number) > _ROUNDING * number:
        rounded = Fraction(f"{number:.3g}")
    return rounded if seconds >= 1 else 1 / rounded
