"""The one way from rows to steps, for files, data frames, pipes and live links.

Without a period, a row is a step. With one, `timeline.StepGrid` gives each row its step.
core/feed.c does the same for exported programs, by the same rules in core/timing.c.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import chain, pairwise
from typing import Any

import numpy as np

from stethos._base.options import option
from stethos.trace.coverage import Coverage, Ledger, clock_zero, lapse_text
from stethos.trace.log import Log, Request
from stethos.trace.steps import Filling, Slots, Steps, held, is_known, moment_starts, unknown_like
from stethos.trace.steps.staleness import Staleness
from stethos.trace.steps.timeline import Placed, StepGrid, Timeline
from stethos.trace.time.find import timed_pieces
from stethos.trace.trace import Samples, Trace

CHUNK_STEPS = 1 << 18
_LEAST_PIECE_ROWS = 20_000
MAX_LIVE_ROWS_A_STEP = 1_000_000

# Past both, a wrong unit is likelier than so fine a rate.
_SUSPECT_STEPS = 100_000
_SUSPECT_STEPS_PER_ROW = 500
_SUSPECT_REPEATS = 10  # fewer stamps that repeat say nothing about the clock


class Sampler:
    """Turns a log's pieces into `Steps`, and keeps the ledger. Iterate it, or `push` and `close`.

    `prepare` turns a piece's columns into `signals`. A restart of the clock stands for
    `restart_steps` steps at which every signal is unknown.
    """

    def __init__(
        self,
        log: Log,
        requests: Sequence[Request],
        period: Fraction | None,
        chunk_steps: int = CHUNK_STEPS,
        prepare: Callable[[Trace], Trace] = lambda piece: piece,
        is_own_rate: bool = False,
        restart_steps: int = 0,
    ) -> None:
        self.log = log
        self.period = period
        self.steps = 0
        self.ledger = Ledger(log.losses)
        self.held: dict[str, Any] = {}
        """Each signal's latest value. Set one beforehand for a value that holds from the start."""
        self._requests = [
            request._replace(is_kept=True)
            if not request.is_counted and log.is_logged_on_change(request.column)
            else request
            for request in requests
        ]
        self.staleness = Staleness(self._requests, period, log.has_many_rates)
        self._counted = {request.name for request in requests if request.is_counted}
        self._sampled = {request.name: -math.inf for request in requests if request.is_timed}
        self._chunk_steps = chunk_steps
        self._prepare = prepare
        self._is_own_rate = is_own_rate
        self._timeline = Timeline(log, period, self.ledger, restart_steps)
        self._grid = StepGrid(log, period) if period else None
        self._first_time: float | None = None
        self._latest_time = 0.0
        self._present = -math.inf  # how far time is known to have run, in the log's seconds
        self._end = 0.0  # the same in the staleness' unit
        self._repeats = 0  # the rows that replace a sample of their own stamp
        self._nothing: Trace | None = None  # no rows, of the same signals
        self._doubted: Trace | None = None  # a row whose stamp the next must bear out
        self._waiting: Trace | None = None  # opening rows, until it shows if they keep the rate
        self._open: tuple[Trace, Placed] | None = None  # the latest step's rows

    @property
    def start(self) -> float:
        """The time of step 0."""
        return self._first_time or 0.0 if self._grid else 0.0

    def __iter__(self) -> Iterator[Steps]:
        if self.log.is_live:
            for piece in self.pieces():
                yield from self.push(piece)
        else:
            # A file's last step goes with those before it, since each chunk costs a whole pass.
            for rows, following in pairwise(chain(_gathered(self.pieces()), [None])):
                if rows:
                    yield from self._take(self._prepare(rows), is_last=following is None)
        yield from self.close()

    def pieces(self) -> Iterator[Trace]:
        """The log's rows, as its reader delivers them."""
        return timed_pieces(self.log, self._requests, needs_time=self.period is not None)

    def push(self, piece: Trace) -> Iterator[Steps]:
        """Take the next rows, and give the steps that they complete."""
        if len(piece):
            yield from self._take(self._prepare(piece))

    def advance(self, now: float) -> Iterator[Steps]:
        """Give the steps that are over, as no row before this time is still to come."""
        if self._first_time is None:
            return
        place = (now - self._first_time) / float(self.period or 1)
        self._end = max(self._end, place)
        if self._grid is None:
            return
        if self._waiting is not None and now < self._latest_time + 2 * float(self.period or 0):
            return
        yield from self._place(None, is_final=True)
        # A row that keeps to the rate may be up to half a step late.
        end = math.ceil(place - 0.5)
        if end > self.steps:
            yield from self._flush(end)

    def run_on(self, seconds: float) -> Iterator[Steps]:
        """The same where a source that stamps its rows has been silent for this long."""
        yield from self._settle()
        self._present = self._latest_time + seconds
        yield from self.advance(self._present)

    def close(self) -> Iterator[Steps]:
        """Give the last steps."""
        yield from self._settle()
        yield from self._finish_rows()
        if self.steps == 1 and self._repeats >= _SUSPECT_REPEATS:
            self.ledger.note_standstill(self.start)

    def coverage(self, columns: Mapping[str, Sequence[str]]) -> Coverage:
        """What was seen of the signals in use. `columns` are as for the ledger."""
        staleness = self.staleness
        has_gap = self.period is None and staleness.has_gap(self._end)
        late = {
            name: f"{name} has no value until {self._moment(*staleness.first_known[name])}"
            for name in sorted(staleness.late().intersection(columns))
        }
        gaps = staleness.gaps(columns, self._end, self._first_time)
        gaps = tuple(gap._replace(zero=self._zero) for gap in gaps)
        unjudged = staleness.silent_events(gaps)
        unjudged.update(filter(staleness.is_watched, columns) if has_gap else ())
        seconds = None if self._first_time is None else float(self.period or 1)
        lapsed = {
            name: lapse_text(name, round(length * (seconds or 1), 6), "s" if seconds else "steps")
            for name, length in staleness.lapses(columns, self._end).items()
        }
        seen = self.ledger.coverage(columns)
        return replace(seen, gaps=gaps, late=late, lapsed=lapsed, unjudged=frozenset(unjudged))

    def overdue(self) -> set[str]:
        """The signals that are held, though their next sample is long overdue."""
        return self.staleness.overdue(self._end)

    def _moment(self, step: int, time: float) -> str:
        if self._first_time is None:
            return f"step {step}"
        return f"{round(self._first_time - self._zero + time * float(self.period or 1), 3):.15g} s"

    @property
    def _zero(self) -> float:
        return 0.0 if self.log.is_live else clock_zero(self.start, self.log.has_many_rates)

    @property
    def warnings(self) -> list[str]:
        """What suggests that the time was misread."""
        rows = self.ledger.rows
        stamps = rows - self._repeats
        if self._repeats >= max(_SUSPECT_REPEATS, stamps) and self.steps > stamps:
            return [
                f"the clock is coarser than a step: {rows:,} rows have only {stamps:,} times, and "
                f"those of one time are judged as one step; {option('time')} names another column"
            ]
        if self.steps < max(_SUSPECT_STEPS, _SUSPECT_STEPS_PER_ROW * rows) or self._is_own_rate:
            return []
        return [
            f"{rows:,} rows became {self.steps:,} steps; if the times are not in seconds, "
            f"state their unit with {option('time_unit')}"
        ]

    def _settle(self) -> Iterator[Steps]:
        """Stop waiting for a row that would bear out the last stamp."""
        doubted = self._doubted
        self._doubted = None
        if doubted is not None:
            yield from self._take(doubted, may_wait=False)

    def _take(self, rows: Trace, may_wait: bool = True, is_last: bool = False) -> Iterator[Steps]:
        if self._doubted is not None:
            rows = self._doubted.followed_by(rows)
            self._doubted = None
        if rows.times is None:
            self.ledger.enter(rows)
            yield from self._emit(rows, None, self.steps + len(rows))
            return
        times, restarts = self._timeline.mend(rows.times, may_wait and not is_last)
        if len(times) < len(rows):
            self._doubted = rows.between(len(times), len(rows))
            rows = rows.between(0, len(times))
        if not len(rows):
            return
        if self._grid and times[0] < self._present - float(self.period or 0):
            self.ledger.note_pause(self._latest_time)
            delay = self._present + self._timeline.restart_seconds - times[0]
            self._timeline.postpone(delay)
            times = times + delay
            restarts = [0, *restarts]
        rows = Trace(rows.signals, times)
        self.ledger.enter(rows)
        if self._first_time is None:
            self._first_time = float(times[0])
            self._nothing = rows.between(0, 0)
        self._latest_time = float(times[-1])
        for first, end in pairwise(sorted({0, *restarts, len(rows)})):
            if first in restarts:
                yield from self._finish_rows()
                self.staleness.cut_off()
            part = rows.between(first, end) if restarts else rows
            if self._grid and is_last:
                yield from self._finish_rows(part)
            elif self._grid:
                yield from self._place(part, is_final=False)
            else:
                yield from self._emit(part, None, self.steps + len(part))

    def _place(self, rows: Trace | None, is_final: bool, is_last: bool = False) -> Iterator[Steps]:
        if self._waiting is not None:
            rows = self._waiting if rows is None else self._waiting.followed_by(rows)
        if rows is None:
            return
        assert self._grid
        assert rows.times is not None
        placed = self._grid.place(rows.times, is_final, self.steps)
        count = len(placed.steps)
        self._waiting = rows.between(count, len(rows)) if count < len(rows) else None
        if not count:
            return
        rows = rows.between(0, count)
        if self._open is not None:
            rows = self._open[0].followed_by(rows)
            placed = self._open[1].followed_by(placed)
        open_step = int(placed.steps[-1])
        if is_last:
            self._open = None
            yield from self._emit(rows, placed, open_step + 1)
            return
        # The last row's step stays open, since the next rows may belong to it too.
        closed = int(np.searchsorted(placed.steps, open_step))
        self._open = rows.between(closed, len(rows)), placed.between(closed)
        if self.log.is_live and len(rows) - closed > MAX_LIVE_ROWS_A_STEP:
            cause = f"its clock has stood still for {MAX_LIVE_ROWS_A_STEP:,} rows"
            raise self.log.error(self.ledger.rows - 1, cause)
        yield from self._emit(rows.between(0, closed), placed.between(0, closed), open_step)

    def _finish_rows(self, rows: Trace | None = None) -> Iterator[Steps]:
        """Give the steps of all the rows so far, and of these."""
        yield from self._place(rows, is_final=True, is_last=True)
        if self._open is not None:
            yield from self._flush(self.steps + 1)

    def _flush(self, end: int) -> Iterator[Steps]:
        assert self._nothing is not None
        no_places = Placed(np.empty(0), np.empty(0, np.int64), np.empty(0, np.bool_))
        rows, placed = self._open or (self._nothing, no_places)
        self._open = None
        yield from self._emit(rows, placed, end)

    def _emit(self, rows: Trace, placed: Placed | None, end: int) -> Iterator[Steps]:
        """All steps before `end`. Unless the rows are `placed`, each is a step."""
        base = self.steps
        if end == base:
            return
        leads = self._grid.leads(placed) if self._grid and placed else None
        times = self._row_times(rows, placed, leads)
        slots = self._slots(rows, placed, times, end)
        now = float(end - 1 if placed else times[-1])
        self._end = max(self._end, now)
        expiries = self.staleness.take(rows, times, now)
        self._note_first_known(rows, placed, times)
        filling = Filling(rows, slots, expiries, self.held, self._counted)
        for first in range(0, end - base, self._chunk_steps):
            last = min(end - base, first + self._chunk_steps)
            moments = slots.moments(first, last)
            step_times = self._own_times(rows, placed, base, slice(first, last))
            signals = filling.signals(first, last)
            steps = Steps(base + first, last - first, signals, step_times, moments)
            if leads is not None:
                lateness = steps.first + steps.step_of - slots.times(first, last)
                steps = steps._replace(leads=lateness if lateness.any() else None)
            self.steps = base + last
            yield steps._replace(sampled=self._sample_times(rows, slots, times, steps, base))
        for name, signal in rows.signals.items():
            if len(signal.values):
                self.held[name] = signal.values[-1]
            if len(signal.values) and name in self._sampled:
                self._sampled[name] = float(times[-1 if signal.rows is None else signal.rows[-1]])

    def _row_times(
        self, rows: Trace, placed: Placed | None, leads: Samples | None
    ) -> Samples | range:
        """In steps, or without a rate in seconds from the start. Without a clock, their numbers."""
        if placed:
            return placed.steps - (0.0 if leads is None else leads)
        if rows.times is None:
            return range(self.steps, self.steps + len(rows))
        return rows.times - (self._first_time or 0.0)

    def _slots(self, rows: Trace, placed: Placed | None, times: Samples | range, end: int) -> Slots:
        if placed is None:
            return Slots(self.steps, None, None, times)
        places, steps, _ = placed
        is_shared = steps[1:] == steps[:-1]
        if not is_shared.any():
            is_one_row_a_step = len(rows) == end - self.steps
            return Slots(self.steps, None if is_one_row_a_step else steps - self.steps, None, times)
        is_later = places[1:] != places[:-1]
        groups = np.cumsum(np.concatenate([[False], ~is_shared | (is_later & self._parts(rows))]))
        starts = moment_starts(rows, groups, self._counted)
        slots = Slots(self.steps, steps - self.steps, starts, times)
        self.ledger.shared_steps += len(np.unique(slots.cut_steps))
        self._repeats += int(np.count_nonzero(starts[1:] & ~is_later))
        return slots

    def _parts(self, rows: Trace) -> Samples | bool:
        """Whether a new stamp between each two rows begins a moment.

        A vehicle's topics are logged one after the other, and are judged together. Only an event
        keeps its own place among them.
        """
        if not self.log.has_many_rates:
            return True
        has_arrival = self.staleness.arrivals(rows)
        return np.asarray(has_arrival[1:] | has_arrival[:-1]) if len(has_arrival) else False

    def _note_first_known(self, rows: Trace, placed: Placed | None, times: Samples | range) -> None:
        first_known = self.staleness.first_known
        for name, (values, places) in rows.signals.items():
            if name in first_known or not len(values):
                continue
            has_default = is_known(np.array([self.held.get(name, unknown_like(values))]))[0]
            if has_default or name in self._counted:
                first_known[name] = -1, 0.0  # known from before the log
                continue
            are_known = is_known(values[:1] if is_known(values[:1])[0] else values)
            if not are_known.any():
                continue
            at = int(are_known.argmax())
            row = at if places is None else int(places[at])
            step = int(placed.steps[row]) if placed else self.steps + row
            first_known[name] = step, float(times[row])

    def _sample_times(
        self, rows: Trace, slots: Slots, times: Samples | range, steps: Steps, base: int
    ) -> dict[str, Samples] | None:
        """At each moment, when each timed signal had its latest sample, unless that is now."""
        span = slots.span(steps.first - base, steps.first - base + steps.length)
        by_name = {}
        for name in self._sampled.keys() & rows.signals.keys():
            signal = rows.signals[name]
            own_slots = slots.of(signal)
            if own_slots is None and steps.leads is None:
                continue
            stamps = np.asarray(times, np.float64)[signal.row_numbers]
            sampled = held(stamps, own_slots, self._sampled[name], span)
            if not np.array_equal(sampled, steps.first + steps.step_of):
                by_name[name] = sampled
        return by_name or None

    def _own_times(
        self, rows: Trace, placed: Placed | None, base: int, part: slice
    ) -> Samples | None:
        """Without a stated rate, a step has its last row's time. `part` counts from `base`."""
        if rows.times is None or (placed and not self._is_own_rate):
            return None
        if placed is None:
            return rows.times[part]
        first = base + part.start
        times = self.start + np.arange(first, base + part.stop) * float(self.period or 0)
        low, high = np.searchsorted(placed.steps, [first, base + part.stop])
        times[placed.steps[low:high] - first] = rows.times[low:high]
        return np.round(times, 6)


def _gathered(pieces: Iterator[Trace]) -> Iterator[Trace]:
    """The same rows in longer pieces. A wide table's are so short that overheads would dominate."""
    for first in pieces:
        later = []
        rows = len(first)
        while rows < _LEAST_PIECE_ROWS and (piece := next(pieces, None)) is not None:
            later.append(piece)
            rows += len(piece)
        yield first.followed_by(*later) if later else first
