"""The one way from rows to steps, for files, data frames, pipes and live links.

Without a period, a row is a step. With one, `timeline.Grid` gives each row its step. Either way a
value holds until the next. No sample is dropped: a step in which a signal has several is made of
as many *moments*, each with a value for every signal.
"""

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from stethos.trace.ledger import Ledger
from stethos.trace.log import Log, Request
from stethos.trace.timeline import StepGrid, Timeline
from stethos.trace.trace import Samples, Signal, Trace

CHUNK_STEPS = 1 << 17
MAX_LIVE_ROWS_A_STEP = 1_000_000

# Past both, a wrong unit is likelier than so fine a rate.
_SUSPECT_STEPS = 100_000
_SUSPECT_STEPS_PER_ROW = 500
_SUSPECT_REPEATS = 10  # fewer stamps that repeat say nothing about the clock


class Steps(NamedTuple):
    """Consecutive steps, with each signal's value at each of their moments."""

    first: int
    length: int
    signals: dict[str, Samples]
    times: Samples | None  # each step's, where they are the log's own
    moments: Samples | None = None  # each moment's step from 0, unless each step has one

    @property
    def ends(self) -> Samples | slice:
        """Where each step's last moment is."""
        if self.moments is None:
            return slice(None)
        return np.flatnonzero(np.diff(self.moments, append=self.length))

    @property
    def step_of(self) -> Samples:
        """Each moment's step, from 0."""
        return np.arange(self.length) if self.moments is None else self.moments

    def head(self, length: int) -> "Steps":
        """At most this many of the first steps."""
        if length >= self.length:
            return self
        count = length if self.moments is None else int(np.searchsorted(self.moments, length))
        signals = {name: values[:count] for name, values in self.signals.items()}
        times = None if self.times is None else self.times[:length]
        moments = None if self.moments is None else self.moments[:count]
        return Steps(self.first, length, signals, times, moments)


class Sampler:
    """Turns a log's pieces into `Steps`, and keeps the ledger. Iterate it, or `push` and `close`.

    `prepare` turns a piece's columns into `signals`. A counted signal is 0 without a sample, and
    any other holds its last value, or that in `initial`.
    """

    def __init__(
        self,
        log: Log,
        requests: Sequence[Request],
        period: Fraction | None,
        chunk_steps: int = CHUNK_STEPS,
        prepare: Callable[[Trace], Trace] = lambda piece: piece,
        is_own_rate: bool = False,
    ) -> None:
        self.log = log
        self.period = period
        self.steps = 0
        self.ledger = Ledger(log, period)
        self.held: dict[str, Any] = {}
        """Each signal's latest value. Set one beforehand for a value that holds from the start."""
        self._requests = requests
        self._counted = {request.name for request in requests if request.is_counted}
        self._chunk_steps = chunk_steps
        self._prepare = prepare
        self._is_own_rate = is_own_rate
        self._timeline = Timeline(log, period, self.ledger)
        self._grid = StepGrid(log, period) if period else None
        self._repeats = 0  # the rows that replace a sample of their own stamp
        self._doubted: Trace | None = None  # a row whose stamp the next must bear out
        self._open: tuple[Trace, Samples] | None = None  # the latest step's rows, and its number

    @property
    def start(self) -> float:
        """The time of step 0."""
        return self._grid.start if self._grid else 0.0

    def __iter__(self) -> Iterator[Steps]:
        for piece in self.pieces():
            yield from self.push(piece)
        yield from self.close()

    def pieces(self) -> Iterator[Trace]:
        """The log's rows, as its reader delivers them."""
        return self.log.read(self._requests, needs_time=self.period is not None)

    def push(self, piece: Trace) -> Iterator[Steps]:
        """Take the next rows, and give the steps that they complete."""
        if len(piece):
            yield from self._take(self._prepare(piece), may_wait=True)

    def settle(self) -> Iterator[Steps]:
        """Stop waiting for a row that would bear out the last stamp."""
        doubted = self._doubted
        self._doubted = None
        if doubted is not None:
            yield from self._take(doubted, may_wait=False)

    def close(self) -> Iterator[Steps]:
        """Give the last step."""
        yield from self.settle()
        if self._open is not None:
            rows, steps = self._open
            self._open = None
            yield from self._emit(rows, steps, self.steps + 1)
            if self.steps == 1 and self._repeats >= _SUSPECT_REPEATS:
                self.ledger.note_standstill(self.start)

    @property
    def warnings(self) -> list[str]:
        """What suggests that the time was misread."""
        rows = self.ledger.rows
        stamps = rows - self._repeats
        if self._repeats >= max(_SUSPECT_REPEATS, stamps) and self.steps > stamps:
            return [
                f"the clock is coarser than a step: {rows:,} rows have only {stamps:,} times, and "
                "those of one time are judged as one step; --time names another column"
            ]
        if self.steps < max(_SUSPECT_STEPS, _SUSPECT_STEPS_PER_ROW * rows) or self._is_own_rate:
            return []
        return [
            f"{rows:,} rows became {self.steps:,} steps; if the times are not in seconds, "
            "state their unit with --time-unit"
        ]

    def _take(self, rows: Trace, may_wait: bool) -> Iterator[Steps]:
        if self._doubted is not None:
            rows = self._doubted.followed_by(rows)
            self._doubted = None
        if rows.times is not None:
            times = self._timeline.mend(rows.times, may_wait)
            if len(times) < len(rows):
                self._doubted = rows.between(len(times), len(rows))
                rows = rows.between(0, len(times))
            rows = Trace(rows.signals, times)
        if not len(rows):
            return
        self.ledger.enter(rows, self._counted)
        if rows.times is None or self._grid is None:
            yield from self._emit(rows, None, self.steps + len(rows))
            return
        steps = self._grid.place(rows.times)
        if self._open is not None:
            rows = self._open[0].followed_by(rows)
            steps = np.concatenate([self._open[1], steps])
        # The last row's step stays open, since the next rows may belong to it too.
        closed = int(np.searchsorted(steps, steps[-1]))
        self._open = rows.between(closed, len(rows)), steps[closed:]
        if self.log.is_live and len(rows) - closed > MAX_LIVE_ROWS_A_STEP:
            cause = f"its clock has stood still for {MAX_LIVE_ROWS_A_STEP:,} rows"
            raise self.log.error(self.ledger.rows - 1, cause)
        yield from self._emit(rows.between(0, closed), steps[:closed], int(steps[-1]))

    def _emit(self, rows: Trace, steps: Samples | None, end: int) -> Iterator[Steps]:
        """All steps before `end`. Without `steps`, a row is a step."""
        base = self.steps
        cuts = np.empty(0, np.intp) if steps is None else self._cuts(rows, steps)
        cut_steps = cuts if steps is None else steps[cuts] - base
        self.ledger.shared_steps += len(np.unique(cut_steps))
        if len(cuts) and rows.times is not None:
            self._repeats += int(np.count_nonzero(rows.times[cuts] == rows.times[cuts - 1]))
        # A slot is a moment's place among all of these steps' moments.
        slots = None
        if steps is not None and not _is_one_row_a_step(steps, base, end):
            slots = steps - base + np.cumsum(np.bincount(cuts, minlength=len(rows)))
        placed = {
            name: self._placed(name, signal, slots, cut_steps)
            for name, signal in rows.signals.items()
        }
        for first in range(0, end - base, self._chunk_steps):
            last = min(end - base, first + self._chunk_steps)
            cuts_before, cuts_through = np.searchsorted(cut_steps, [first, last])
            span = slice(first + int(cuts_before), last + int(cuts_through))
            signals = {name: self._spread(name, signal, span) for name, signal in placed.items()}
            moments = None
            if cuts_through > cuts_before:
                extra = np.bincount(cut_steps[cuts_before:cuts_through] - first, None, last - first)
                moments = np.repeat(np.arange(last - first), extra + 1)
            times = self._own_times(rows, steps, base, slice(first, last))
            self.steps = base + last
            yield Steps(base + first, last - first, signals, times, moments)
        for name, signal in placed.items():
            if len(signal.values):
                self.held[name] = signal.values[-1]

    def _cuts(self, rows: Trace, steps: Samples) -> Samples:
        """The rows that start another moment in their step.

        A moment lasts until a signal repeats, so signals that are logged one after the other
        are judged together.
        """
        shared = np.flatnonzero(steps[1:] == steps[:-1]) + 1
        levels = [signal.rows for name, signal in rows.signals.items() if name not in self._counted]
        if not len(shared) or any(own is None for own in levels):
            return shared
        previous = np.full(len(rows), -1)  # the latest row that each row replaces a sample of
        for own in levels:
            assert own is not None
            repeats = np.flatnonzero(steps[own[1:]] == steps[own[:-1]])
            np.maximum.at(previous, own[repeats + 1], own[repeats])
        cuts = [-1]
        candidates = np.flatnonzero(previous >= 0)
        for row, replaced in zip(candidates.tolist(), previous[candidates].tolist(), strict=True):
            if replaced >= cuts[-1]:
                cuts.append(row)
        return np.array(cuts[1:], np.intp)

    def _placed(
        self, name: str, signal: Signal, slots: Samples | None, cut_steps: Samples
    ) -> Signal:
        """A signal whose `rows` are slots."""
        if slots is None:
            return signal
        own = slots if signal.rows is None else slots[signal.rows]
        if len(own) and name not in self.held and name not in self._counted:
            # A signal's first sample stands for all of its step, which would else be unknown.
            cut_slots = cut_steps + np.arange(1, len(cut_steps) + 1)
            step = own[0] - np.searchsorted(cut_slots, own[0], side="right")
            own = np.concatenate([[step + np.searchsorted(cut_steps, step)], own[1:]])
        return Signal(signal.values, own)

    def _spread(self, name: str, signal: Signal, span: slice) -> Samples:
        """A value for each slot."""
        values, slots = signal
        if slots is None:
            return values[span]
        low, high = np.searchsorted(slots, [span.start, span.stop])
        if name in self._counted:
            length = span.stop - span.start
            return np.bincount(slots[low:high] - span.start, values[low:high], length).astype(float)
        unknown = None if values.dtype == object else np.nan
        before = values[low - 1] if low else self.held.get(name, unknown)
        first = np.array([before], dtype=object if values.dtype == object else None)
        lengths = np.diff(slots[low:high], prepend=span.start, append=span.stop)
        return np.repeat(np.concatenate([first, values[low:high]]), lengths)

    def _own_times(
        self, rows: Trace, steps: Samples | None, base: int, part: slice
    ) -> Samples | None:
        """Without a stated rate, a step has its last row's time. `part` counts from `base`."""
        if rows.times is None or (steps is not None and not self._is_own_rate):
            return None
        if steps is None:
            return rows.times[part]
        first = base + part.start
        times = self.start + np.arange(first, base + part.stop) * float(self.period or 0)
        low, high = np.searchsorted(steps, [first, base + part.stop])
        times[steps[low:high] - first] = rows.times[low:high]
        return np.round(times, 6)


def _is_one_row_a_step(steps: Samples, first: int, end: int) -> bool:
    return len(steps) == end - first and bool((steps == np.arange(first, end)).all())
