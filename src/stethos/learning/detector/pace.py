"""The rate at which a detector takes steps, from the times of a log's first samples."""

from collections.abc import Collection, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from stethos.learning.detector import tuning
from stethos.trace import Log, Request
from stethos.trace.steps.matrix import as_stated
from stethos.trace.trace import Samples

_JITTER = 0.25  # of the usual interval
_FILLED_SHARE = 0.9


class Pace(NamedTuple):
    """How a log's samples fall on steps."""

    period: Fraction | None = None  # without a clock, a row is a step
    is_averaged: bool = False  # a step may have several samples of a signal, and takes their mean
    dense: Collection[str] = ()  # the columns that have a sample in nearly every step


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
    period = min(periods.values())
    is_crowded = any((apart < (1 - _JITTER) * float(period)).any() for apart in intervals.values())
    dense = [name for name in periods if periods[name] <= (1 + _JITTER) * period]
    return Pace(period, is_crowded or log.has_many_rates, dense)


def _period(intervals: Samples) -> Fraction:
    """That of regular samples. For uneven ones, it is a time within which nearly all come."""
    usual, longer = np.quantile(intervals, [0.5, _FILLED_SHARE], method="higher")
    if longer > (1 + _JITTER) * usual:
        return Fraction(f"{longer:.2g}")
    return as_stated(float(intervals[np.abs(intervals / usual - 1) <= _JITTER].mean()))
