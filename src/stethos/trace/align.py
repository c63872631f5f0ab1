"""Rows of a log to steps: a value for every signal at every step.

With a period, step k is at the first row's time plus k periods, and takes each signal's latest
sample at or before then. Without one, a row is a step. Either way a value holds until the next.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from stethos.trace.log import Log, Request
from stethos.trace.trace import Samples, Signal, Trace

CHUNK_STEPS = 1 << 17
# A grid far larger than the log means a wrong stamp or a wrong unit.
MAX_SPARE_STEPS = 20_000_000
MAX_STEPS_PER_ROW = 1000


class Steps(NamedTuple):
    first: int
    length: int
    signals: dict[str, Samples]
    times: Samples | None  # each row's, where a row is a step


class Aligner:
    def __init__(
        self,
        log: Log,
        requests: Sequence[Request],
        period: Fraction | None,
        chunk_steps: int = CHUNK_STEPS,
        prepare: Callable[[str, Signal], Signal] = lambda name, signal: signal,
        is_own_rate: bool = False,
    ) -> None:
        self._prepare, self._is_own_rate = prepare, is_own_rate
        self._counted = {request.name for request in requests if request.is_counted}
        self.log, self.period = log, period
        self.start = 0.0  # the time of step 0
        self.steps = 0
        self.empty_cells: Counter[str] = Counter()
        self.dropped: Counter[str] = Counter()  # samples that no step sees
        self._requests, self._chunk_steps = requests, chunk_steps
        self._held: dict[str, Any] = {
            r.name: None if r.kind == "string" else np.nan for r in requests
        }
        self._held |= dict.fromkeys(self._counted, 0.0)  # arrivals at the step that is still open
        self._latest_step = {request.name: -1 for request in requests}
        self._rows = 0
        self._recent = np.empty(0)

    def __iter__(self) -> Iterator[Steps]:
        ends_on_grid = None
        for trace in self.log.read(self._requests, needs_time=self.period is not None):
            if not len(trace):
                continue
            for name, signal in trace.signals.items():
                trace.signals[name] = self._prepare(name, signal)
                if not (self.log.has_many_rates or name in self._counted):
                    self.empty_cells[name] += max(0, len(trace) - len(signal.values))
            if trace.times is not None:
                self._check_order(trace.times)
            if trace.times is None or self.period is None:
                yield from self._row_steps(trace)
            else:
                row_steps, ends_on_grid = self._place(trace.times, float(self.period))
                yield from self._resampled(trace, row_steps)
            self._rows += len(trace)
        has_late_events = any(self._held[name] for name in self._counted)
        if ends_on_grid or has_late_events or (self.log.has_many_rates and self._rows):
            nothing = Signal(np.empty(0), np.empty(0, np.intp))
            yield from self._emit(dict.fromkeys(self._held, nothing), self.steps + 1, None)
        elif ends_on_grid is not None:
            self.dropped.update(k for k, step in self._latest_step.items() if step == self.steps)

    @property
    def warnings(self) -> list[str]:
        dropped = [] if self._is_own_rate else (+self.dropped).most_common(5)
        listed = ", ".join(f"{count:,} of {name}" for name, count in dropped)
        return [f"at this rate no step sees some samples ({listed}); raise it"] if dropped else []

    def _row_steps(self, trace: Trace) -> Iterator[Steps]:
        placed = {
            name: Signal(values, None if rows is None else rows + self.steps)
            for name, (values, rows) in trace.signals.items()
        }
        return self._emit(placed, self.steps + len(trace), trace.times)

    def _resampled(self, trace: Trace, row_steps: Samples) -> Iterator[Steps]:
        placed = {}
        for name, (values, rows) in trace.signals.items():
            steps = row_steps if rows is None else row_steps[rows]
            if self._is_own_rate and name not in self._counted:
                steps = _without_collisions(steps, row_steps[-1])
            placed[name] = Signal(values, steps)
            if len(steps) and name not in self._counted:
                # Values from before the log began all land on its first step.
                repeats = np.diff(steps, prepend=self._latest_step[name]) == 0
                repeats &= (steps > 0) | (not self.log.has_many_rates)
                self.dropped[name] += int(np.count_nonzero(repeats))
                self._latest_step[name] = int(steps[-1])
        # The last row's step stays open, since the next rows may belong to it too.
        return self._emit(placed, int(row_steps[-1]), None)

    def _emit(self, placed: dict[str, Signal], end: int, times: Samples | None) -> Iterator[Steps]:
        """The steps before `end`, from signals whose `rows` are steps."""
        base = self.steps
        while self.steps < end:
            first, last = self.steps, min(end, self.steps + self._chunk_steps)
            part = slice(first - base, last - base)
            signals = {
                name: values[part] if at is None else self._spread(name, values, at, first, last)
                for name, (values, at) in placed.items()
            }
            self.steps = last
            yield Steps(first, last - first, signals, None if times is None else times[part])
        for name, (values, at) in placed.items():
            if name in self._counted:
                self._held[name] += 0 if at is None else values[at >= end].sum()
            elif len(values):
                self._held[name] = values[-1]

    def _spread(self, name: str, values: Samples, at: Samples, first: int, last: int) -> Samples:
        low, high = np.searchsorted(at, [first, last])
        if name in self._counted:
            sums = np.bincount(at[low:high] - first, values[low:high], last - first).astype(float)
            sums[0] += self._held[name]
            self._held[name] = 0.0
            return sums
        before = np.array([values[low - 1] if low else self._held[name]])
        before = before if before.dtype.kind in "bf" else before.astype(object)
        lengths = np.diff(at[low:high], prepend=first, append=last)
        return np.repeat(np.concatenate([before, values[low:high]]), lengths)

    def _check_order(self, times: Samples) -> None:
        if not np.isfinite(times).all():
            raise self.log.error(self._rows + int(np.isfinite(times).argmin()), "it has no time")
        known = len(self._recent)
        self.start = self.start if known else float(times[0])
        times = np.concatenate([self._recent, times])
        self._recent = times[-2:]
        backwards = times[1:] < times[:-1]
        if not backwards.any():
            return
        i = int(backwards.argmax()) + 1
        before, after = _show(times[i - 1]), _show(times[i])
        row = self._rows - known + i
        if i > 1 and times[i - 1] - times[i] > 100 * (times[i] - times[i - 2]) > 0:
            cause = f"the time {before} is an outlier: time runs backwards after it, to {after}"
            raise self.log.error(row - 1, cause)
        raise self.log.error(row, f"time runs backwards, from {before} to {after}")

    def _place(self, times: Samples, period: float) -> tuple[Samples, bool]:
        """The first step that sees each row, and whether the last row is at that step's time."""
        slack = lateness_allowed(period)
        exact = (times - self.start) / period
        if exact[-1] > MAX_SPARE_STEPS + MAX_STEPS_PER_ROW * (self._rows + len(times)):
            i = int(np.diff(exact, prepend=self.steps).argmax())
            raise self.log.error(
                self._rows + i,
                f"the time {_show(times[i])} is an outlier, or in another unit (see --time-unit): "
                f"reaching the end from {_show(self.start)} takes {exact[-1]:.3g} steps",
            )
        steps = np.ceil(exact - slack).astype(np.int64)
        return steps, bool(steps[-1] <= exact[-1] + slack)


def lateness_allowed(period: float) -> float:
    """In steps. Stamps are rounded when they are written, so one that is barely late is on time."""
    return min(1e-6 / period, 1e-3)


def _without_collisions(steps: Samples, last: int) -> Samples:
    """Jitter puts two samples in one step and none in the next, so the second waits a step."""
    order = np.arange(len(steps))
    spread = np.maximum.accumulate(steps - order) + order
    return np.asarray(np.minimum(np.minimum(spread, steps + 1), last))


def _show(seconds: float) -> str:
    return f"{seconds:.15g} s"
