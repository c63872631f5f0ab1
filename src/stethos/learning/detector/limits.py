"""A symptom's healthy range, and how far beyond it a healthy system may go."""

import math
from typing import NamedTuple

import numpy as np

from stethos.learning.detector import tuning
from stethos.trace.trace import Samples

_GUMBEL_SCALE = math.sqrt(6) / math.pi  # for each standard deviation


class Range(NamedTuple):
    """The lowest and highest healthy value of a symptom. Its limits lie a margin beyond them."""

    low: float
    high: float
    under: float
    over: float


class Limits:
    """Sets margins so that one of `count` limits is passed by chance once in `quiet_steps`.

    The peaks of long blocks follow Gumbel's law, whatever the symptom's own. So a peak that is k
    times rarer than the log's highest lies ln k scales above it.
    """

    def __init__(self, healthy_rows: int, quiet_steps: float, count: int) -> None:
        self._deviations = _GUMBEL_SCALE * max(0.0, math.log(count * quiet_steps / healthy_rows))

    def range_of(
        self, symptom: Samples, least_margin: float = 0.0, may_drift: bool = True
    ) -> Range:
        """From its values at consecutive healthy rows, of which some may be unknown."""
        known = symptom[np.isfinite(symptom)]
        blocks = np.array_split(known, min(tuning.PEAK_BLOCKS, len(known)))
        lows = np.array([block.min() for block in blocks])
        highs = np.array([block.max() for block in blocks])
        width = highs.max() - lows.min()
        wandering = tuning.DRIFT_MARGIN * width * _wandering_share(known) if may_drift else 0.0
        under, over = (
            max(tuning.LEAST_MARGIN * width + self._beyond(peaks, wandering), least_margin, 1e-12)
            for peaks in (-lows, highs)
        )
        return Range(float(lows.min()), float(highs.max()), under, over)

    def _beyond(self, peaks: Samples, wandering: float) -> float:
        """The margin above the highest of some peaks. Where several reach it, it is a bound."""
        highest = np.sort(peaks)[::-1]
        leads = highest[0] - highest[np.minimum([2, 3], len(peaks) - 1)]
        scatter = min(_scatter(peaks), leads[1] / _GUMBEL_SCALE)
        # A steady drift through ten blocks leads by a fifth of its range after two of them.
        drift = min(wandering, tuning.DRIFT_MARGIN * 5 * leads[0])
        return float(self._deviations * scatter + drift)

    def least_swing(self, swings: Samples) -> Range:
        """The same for a swing, whose lower limit is a share of the least that was seen."""
        known = swings[np.isfinite(swings)]
        lows = np.array([block.min() for block in np.array_split(known, tuning.PEAK_BLOCKS)])
        share = min(tuning.QUIET_SHARE, math.exp(-2 * self._deviations * _scatter(np.log(lows))))
        return Range(float(lows.min()), math.inf, float(lows.min()) * (1 - share), math.inf)


def _scatter(peaks: Samples) -> float:
    """Their standard deviation, as the middle ones show it, so that one freak does not set it."""
    return float(1.48 * np.median(np.abs(peaks - np.median(peaks))))


def _wandering_share(values: Samples) -> float:
    """The share of the variance between long blocks: 0 for noise, and near 1 for a drift."""
    means = [block.mean() for block in np.array_split(values, min(tuning.FOLDS, len(values)))]
    return float(np.var(means) / values.var()) if values.var() else 0.0
