"""A period at which a log's rows are steps, for requirements that state none."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from stethos.trace.log import Log, Request

_OPENING_ROWS = 1000
_JITTER = 0.25  # of the usual interval
_REGULAR_SHARE = 0.7
_ROUNDING = 0.005


def row_period(log: Log, requests: Sequence[Request], unit: Fraction) -> Fraction | None:
    """The interval of regular rows, or None without a clock.

    For irregular rows it is `unit`, divided by ten until it parts most of them.
    """
    if period := log.fastest_period(requests):
        return period
    opening = next(log.read(requests, needs_time=True), None)
    if opening is None or opening.times is None:
        return None
    intervals = np.diff(opening.times[:_OPENING_ROWS])
    intervals = intervals[intervals > 0]
    if not len(intervals):
        return unit
    usual = float(np.median(intervals))
    regular = intervals[np.abs(intervals - usual) <= _JITTER * usual]
    if len(regular) >= _REGULAR_SHARE * len(intervals):
        return _as_stated(float(regular.mean()))
    short = float(np.quantile(intervals, 0.25))
    return unit / Fraction(10) ** max(0, math.ceil(math.log10(unit / short)))


def _as_stated(seconds: float) -> Fraction:
    """The round period or rate that a measured interval stands for."""
    number = max(seconds, 1 / seconds)
    rounded = Fraction(f"{number:.2g}")
    if abs(rounded - number) > _ROUNDING * number:
        rounded = Fraction(f"{number:.3g}")
    return rounded if seconds >= 1 else 1 / rounded
