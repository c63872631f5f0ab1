"""Some of a log's signals as a matrix: a row for each step, and a column for each signal."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from stethos._base.notices import warn
from stethos.trace.log import Log, Request
from stethos.trace.sampler import Sampler
from stethos.trace.steps import Steps
from stethos.trace.trace import Samples

_CHUNK_STEPS = 1 << 15
_SPACING_FACTOR = 1.5


class Rows(NamedTuple):
    """Consecutive steps."""

    numbers: Samples  # of the signals that are not text: the mean of each step's samples
    texts: dict[str, Samples]  # of the others: each step's last
    times: Samples | None


def read_matrix(log: Log, requests: Sequence[Request], period: Fraction | None) -> Iterator[Rows]:
    """The log's steps, as a monitor at this rate has them. It warns of what is missing."""
    sampler = Sampler(log, requests, period, _CHUNK_STEPS)
    numeric = [request.name for request in requests if request.kind != "string"]
    for steps in sampler:
        numbers = np.empty((steps.length, len(numeric)), order="F")
        for column, name in enumerate(numeric):
            numbers[:, column] = _means(steps, steps.signals[name])
        ends = steps.ends
        texts = {name: own[ends] for name, own in steps.signals.items() if name not in numeric}
        times = steps.times
        if period is not None:
            numbered = np.arange(steps.first, steps.first + steps.length)
            times = np.round(sampler.start + numbered * float(period), 6)
        yield Rows(numbers, texts, times)
    columns = {request.name: [log.columns[request.column]] for request in requests}
    warn(*log.warnings)
    if missing := sampler.coverage(columns).summary():
        warn(f"{log.name}: {missing}")


def row_seconds(times: Samples | None) -> float | None:
    """The usual time between rows, if they have a clock that runs."""
    if times is None or len(times) < 2:
        return None
    return float(np.median(np.diff(times))) or None


def are_spaced_alike(seconds: float | None, other: float | None) -> bool:
    """Whether rows this far apart can be taken for the same steps. Without a clock, they can."""
    return not seconds or not other or 1 / _SPACING_FACTOR < seconds / other < _SPACING_FACTOR


def _means(steps: Steps, values: Samples) -> Samples:
    if steps.moments is None:
        return values
    return np.asarray(np.bincount(steps.moments, values) / np.bincount(steps.moments))
