"""How a signal lags behind the inputs that drive it, as a casing's heat lags behind its load.

The response is of the first order: one running mean, of a weighted sum of the inputs and their
squares. Its lasting error shows a bias or a slow climb that stays inside the signal's own range.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stethos._base import stats
from stethos.learning.detector import tuning
from stethos.learning.detector.limits import Limits, Range
from stethos.learning.detector.relations import persistence
from stethos.trace.trace import Samples

_ROWS_TO_SEARCH = 20_000
_LAGS_TRIED = 12  # in each of two rounds, the second between the neighbours of the first's best


class Response(NamedTuple):
    """A signal is the running mean of the constant, plus the weights times the inputs' terms."""

    centres: dict[int, float]  # by each input's column. Its terms are it less this, and the square.
    lag: int  # the time constant, in steps
    weights: list[float]  # of the plain terms, and then of the squares if it has those
    constant: float
    offset: Range  # of the lasting error, once the running mean has settled

    @property
    def steps_to_settle(self) -> int:
        """After a start or a gap."""
        return tuning.LAGS_TO_SETTLE * self.lag


def fit_response(
    runs: Sequence[Samples], signal: int, inputs: list[int], limits: Limits, least_margin: float
) -> Response | None:
    """None, unless a lag explains nearly all of the signal and leaves no drift."""
    centres = np.nanmean(np.concatenate([run[:, inputs] for run in runs]), axis=0)
    plain = [(run[:, inputs] - centres, run[:, signal]) for run in runs]
    pairs = [(np.hstack([terms, terms**2]), values) for terms, values in plain]
    lag = _best_lag(pairs)
    if lag < tuning.LAG_STEPS[0]:
        return None  # the signal's relation does as well
    weights, share = _fit(pairs, lag)
    plain_weights, plain_share = _fit(plain, lag)
    # An input that was seen at two levels tells nothing of a curve between them.
    if 1 - share > tuning.CURVED_GAIN * (1 - plain_share):
        pairs, weights, share = plain, plain_weights, plain_share
    if share < tuning.RESPONSE_SHARE:
        return None
    settled = tuning.LAGS_TO_SETTLE * lag
    offsets = []
    for terms, values in pairs:
        errors = values[:, None] - stats.apply(weights[None], stats.lowpass(terms, lag))
        offsets.append(stats.settled(errors[settled:], tuning.OFFSET_STEPS))
    lasting = np.concatenate(offsets)
    known = lasting[np.isfinite(lasting)]
    if persistence(known[:, None])[0] > tuning.DRIFT_CORRELATION:
        return None
    *slopes, constant = weights.tolist()
    # A lost row delays an input's change by a step, and the response by this much.
    drives = np.concatenate([stats.apply(weights[None], terms) for terms, _ in pairs])
    delayed = float(np.nanmax(drives) - np.nanmin(drives)) / lag
    offset = limits.range_of(known, max(least_margin, delayed))
    return Response(dict(zip(inputs, centres.tolist(), strict=True)), lag, slopes, constant, offset)


def _best_lag(pairs: Sequence[tuple[Samples, Samples]]) -> int:
    """By the longest run, which must be long enough to settle in twice."""
    terms, values = max(pairs, key=lambda pair: len(pair[1]))
    opening = [(terms[:_ROWS_TO_SEARCH], values[:_ROWS_TO_SEARCH])]
    least, most = 1, max(1, min(tuning.LAG_STEPS[-1], len(values) // (2 * tuning.LAGS_TO_SETTLE)))
    for _ in range(2):
        lags = np.unique(np.geomspace(least, most, _LAGS_TRIED).round().astype(int)).tolist()
        best = int(np.argmax([_fit(opening, lag)[1] for lag in lags]))
        least, most = lags[max(0, best - 1)], lags[min(best + 1, len(lags) - 1)]
    return int(lags[best])


def _fit(pairs: Sequence[tuple[Samples, Samples]], lag: int) -> tuple[Samples, float]:
    """The weights with the constant last, and the share of the variance that they explain."""
    rows = np.concatenate(
        [
            np.column_stack([stats.lowpass(terms, lag), values])[tuning.LAGS_TO_SETTLE * lag :]
            for terms, values in pairs
        ]
    )
    rows = rows[np.isfinite(rows).all(axis=1)]
    if len(rows) < tuning.LEAST_ROWS or not np.ptp(rows[:, -1]):
        return np.empty(0), -math.inf
    means, scales = rows.mean(axis=0), np.maximum(rows.std(axis=0), 1e-300)
    scaled = (rows - means) / scales
    # A switch's square is the switch again, so the weights that nothing pins down are left at 0.
    slopes = np.linalg.lstsq(scaled[:, :-1], scaled[:, -1], rcond=tuning.RIDGE)[0]
    share = float(np.var(scaled[:, :-1] @ slopes))
    slopes *= scales[-1] / scales[:-1]
    return np.append(slopes, means[-1] - slopes @ means[:-1]), share
