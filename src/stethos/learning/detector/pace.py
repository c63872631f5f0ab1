"""The rate at which a detector takes steps, from the times of a log's samples."""

import math
from collections.abc import Collection, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from scipy.ndimage import rank_filter

from stethos.learning.detector import tuning
from stethos.trace import Log, Request
from stethos.trace.steps.matrix import as_stated
from stethos.trace.trace import Samples

_JITTER = 0.25  # of the usual interval
_FILLED_SHARE = 0.9
_THIN_STEPS = 2  # as a log has at its ends
_STEADY_SHARE = 0.7  # of its samples, with which a mean is a fifth noisier


class Pace(NamedTuple):
    """How a log's samples fall on steps."""

    period: Fraction | None = None  # without a clock, a row is a step
    is_averaged: bool = False  # a step may have several samples of a signal, and takes their mean
    dense: Collection[str] = ()  # the columns that have a sample in nearly every step
    pauses: Collection[float] = ()  # in seconds, if the log comes in bursts
    least_samples: int = 1  # in a step whose mean is about as steady as the healthy ones

    @property
    def longest_pause(self) -> float:
        """The seconds for which a later log may pause. Rare pauses are mishaps, and allow none."""
        is_habit = len(self.pauses) >= tuning.LEAST_PAUSES
        return round(tuning.PAUSE_MARGIN * max(self.pauses), 6) if is_habit else 0


def pace_of(log: Log, requests: Sequence[Request]) -> Pace:
    """A step is as short as it can be while some signal has a sample in nearly every one."""
    if fastest := log.fastest_period(requests):
        return Pace(max(fastest, tuning.FLIGHT_PERIOD), is_averaged=True)
    opening = next(log.read(requests, needs_time=False), None)
    if opening is None or opening.times is None:
        return Pace(is_averaged=log.has_many_rates)
    times = opening.times
    intervals = {name: np.diff(times[rows.row_numbers]) for name, rows in opening.signals.items()}
    periods = {
        name: _period(apart[apart > 0]) for name, apart in intervals.items() if any(apart > 0)
    }
    if not periods:
        return Pace(is_averaged=log.has_many_rates)
    # The first rows tell which signal is fastest, and all of its samples tell the pace.
    request = min(requests, key=lambda request: periods.get(request.name, math.inf))
    apart = intervals[request.name] = _all_intervals(log, request)
    period = _period(apart[apart > 0])
    is_crowded = any((apart < (1 - _JITTER) * float(period)).any() for apart in intervals.values())
    slowest = (1 + _JITTER) * max(period, periods[request.name])
    dense = [name for name in periods if periods[name] <= slowest]
    pauses = apart[apart > (tuning.PAUSE_STEPS + 1) * float(period)]
    is_in_bursts = pauses.sum() > (1 - _FILLED_SHARE) * apart[apart > 0].sum()
    is_averaged = is_crowded or log.has_many_rates
    least = _least_samples(apart, period) if is_averaged else 1
    return Pace(period, is_averaged, dense, pauses if is_in_bursts else (), least)


def _least_samples(intervals: Samples, period: Fraction) -> int:
    """Somewhat fewer samples than nearly every step has, also where the log is thinnest."""
    steps = np.ceil(np.round(np.cumsum(intervals) / float(period), 6))
    _, counts = np.unique(steps, return_counts=True)
    usual = rank_filter(counts, _THIN_STEPS, tuning.PACE_STEPS, mode="wrap")
    return math.ceil(_STEADY_SHARE * int(usual.min()))


def _all_intervals(log: Log, request: Request) -> Samples:
    times = [
        piece.times[piece.signals[request.name].row_numbers]
        for piece in log.read([request], needs_time=False)
        if piece.times is not None
    ]
    return np.diff(np.concatenate(times))


def _period(intervals: Samples) -> Fraction:
    """That of regular samples. For uneven ones, it is a time within which nearly all come."""
    usual, longer = np.quantile(intervals, [0.5, _FILLED_SHARE], method="higher")
    if longer > (1 + _JITTER) * usual:
        return Fraction(f"{longer:.2g}")
    return as_stated(float(intervals[np.abs(intervals / usual - 1) <= _JITTER].mean()))
