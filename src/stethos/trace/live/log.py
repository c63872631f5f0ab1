"""A live source as a log, read by the rules of files."""

import threading
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, closing
from fractions import Fraction
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from stethos._base.options import option
from stethos.errors import InputError, Location
from stethos.trace.applying import refuse_for_clock, refuse_for_source
from stethos.trace.coverage import Loss
from stethos.trace.live.rows import Messages, Received, RowBlock, Rows, any_spelling, since_start
from stethos.trace.live.shared_memory import Segment
from stethos.trace.live.sources import Arrival, Arrivals, Message, Notice, Source, shown
from stethos.trace.log import HEAD_ROWS, DecimalMark, Log, ReadOptions, Request
from stethos.trace.tables import cells
from stethos.trace.tables.layout import Layout
from stethos.trace.time.find import NO_CLOCK, is_in_doubt, open_clock, possible_clocks
from stethos.trace.time.read import Clock, cell_text
from stethos.trace.trace import Samples, Signal, Trace


def open_source(
    address: str,
    options: ReadOptions,
    expected: Collection[str],
    period: Fraction | None,
    session: str = "",
) -> Source:
    """A source that has not started. Only its own libraries are imported.

    With a `session`, an MQTT broker is waited for, and keeps messages under that name.
    """
    refuse_for_source(address, options)
    if options.xtce:
        from stethos.trace.live.links import read_packets

        if not address.startswith("udp"):
            raise InputError(f"{option('xtce')} reads packets from a file or from udp:HOST:PORT")
        return partial(read_packets, address, options, expected)
    if address == "-":
        from stethos.trace.live.pipe import read_pipe

        return partial(read_pipe, expected)
    if address.startswith("mqtt"):
        from stethos.trace.live.mqtt import read_mqtt

        return partial(read_mqtt, address, kept_as=session)
    if address.startswith("shm:"):
        return Segment(address, period, options.time, expected)
    if address.startswith("ros2:"):
        from stethos.trace.live.ros2 import read_ros2

        return partial(read_ros2, address, options, expected)
    from stethos.trace.live.links import read_serial, read_udp

    read = read_serial if address.startswith("serial") else read_udp
    return partial(read, address, options.vehicle)


def may_have_clock(address: str, options: ReadOptions, period: Fraction | None) -> bool:
    """Whether a clock is looked for among the source's fields. Otherwise arrival is the time."""
    if options.time:
        return True
    if address.startswith("shm:"):
        return Segment(address, period, None).has_clock
    return not address.startswith(("udp", "serial", "ros2:"))


MAX_LISTED_LOSSES = 20  # later ones are only counted, since a link may run for months
_ROWS_TO_TELL_CLOCKS = 3
_WAITING_BLOCKS = 2  # of a pipe, whose writer can wait
_WAITING_MESSAGES = 10_000  # of a link, which cannot
_CLOSING_SECONDS = 1.0  # for a link to free its port; a pipe may wait in a read for ever


def arrivals_at(address: str, source: Source, stop: threading.Event, pace: float = 0.0) -> Arrivals:
    """What arrives from the source of this address."""
    if address == "-":
        return Arrivals(source, shown(address), stop, _WAITING_BLOCKS)
    return Arrivals(source, shown(address), stop, _WAITING_MESSAGES, pace, _CLOSING_SECONDS)


class LiveLog(Log):
    """Standard input, a link, a subscription or shared memory.

    Exhaust `wait_for_columns`, choose the requests, and then `read`. A bad cell, stamp or message
    is a `Loss`. `losses` and `warnings` grow as it goes. It reads at most once in `pace` seconds.
    Several logs can share one source, each through a `feed` of its arrivals.
    """

    is_live = True

    def __init__(
        self,
        address: str,
        options: ReadOptions,
        expected: Collection[str],
        stop: threading.Event,
        source: Source | None = None,
        period: Fraction | None = None,
        *,
        pace: float = 0.0,
        feed: Iterator[list[Arrival]] | None = None,
    ) -> None:
        super().__init__(shown(address), options)
        self.columns = list(dict.fromkeys(expected))
        self.is_ordered = False
        self.is_link = address != "-"
        self.has_many_rates = self.is_link
        self.is_table = False
        self.has_open_columns = True  # until a header comes, any name may
        self.sampled_at: float | None = None  # when a requested column last had a sample
        self._has_own_clock = may_have_clock(address, options, period)
        if not self._has_own_clock:
            lacking = f"a source that is timed by arrival; {option('time')} names a clock"
            refuse_for_clock(options, (), lacking)
        self._closing = ExitStack()
        if feed is None:
            source = source or open_source(address, options, expected, period)
            feed = self._closing.enter_context(closing(arrivals_at(address, source, stop, pace)))
        self._arrivals = feed
        self._layout: Layout | None = None
        self._rows: Rows = Messages()  # that wait to be read
        self._head: Rows = Messages()
        self._opened = time.monotonic()
        self._start: float | None = None
        self._present = 0.0
        self._last_time = 0.0
        self._heard: set[int] = set()
        self._uncounted: dict[str | None, int] = {}  # the place in `losses` of each topic's rest

    def wait_for_columns(self) -> Iterator[None]:
        """Yield at each tick, until a pipe shows whether it has a header."""
        if self.is_link or self._rows or self.is_table:
            return
        for batch in self._arrivals:
            self._receive(batch)
            if self._rows or self.is_table:
                return
            yield

    def never_came(self, requests: Sequence[Request]) -> list[str]:
        """The requested columns of which no sample has come."""
        silent = (request.column for request in requests if request.column not in self._heard)
        return [self.columns[column] for column in dict.fromkeys(silent)]

    def read(self, requests: Sequence[Request], needs_time: bool) -> Iterator[Trace]:
        """A trace for each batch of arrivals, and one without rows when only time has passed.

        The source is closed when this ends, or is abandoned.
        """
        with self._closing:
            yield from self._traces(requests, needs_time)

    def _traces(self, requests: Sequence[Request], needs_time: bool) -> Iterator[Trace]:
        clock = None
        is_settled = False
        for batch in chain([[]], self._arrivals, [None]):
            self._receive(batch or [])
            if self.is_link and isinstance(self._rows, Messages):
                # A message that names no input is no step, and does not move the clock.
                self._rows = self._rows.naming(self.columns[request.column] for request in requests)
            if not is_settled and self._can_settle(requests, needs_time, is_last=batch is None):
                clock = self._settle(requests, needs_time)
                is_settled = True
            rows = self._ready_rows(clock, is_last=batch is None) if is_settled else Messages()
            if self._start is not None:
                self.now = self._present - self._start
            yield self._trace(rows, requests, clock, needs_time)

    def _receive(self, batch: list[Arrival]) -> None:
        for moment, contents in batch:
            # A tick can overtake a message on its way.
            arrived = max(moment - self._opened, self._present)
            self._present = arrived
            if contents:
                self.heard_at = self._opened + arrived
            for content in contents:
                if isinstance(content, Message):
                    assert isinstance(self._rows, Messages)  # a source has messages or a table
                    self._rows.received.append(Received(content.fields, content.line, arrived))
                elif isinstance(content, RowBlock):
                    self._take_layout(content.layout)
                    if isinstance(self._rows, RowBlock) and self._rows:
                        self._rows += content
                    else:
                        self._rows = content
                elif isinstance(content, Notice):
                    self.warnings.append(content.text)
                else:
                    self._lose(content._replace(place=content.place or since_start(arrived)))

    def _take_layout(self, layout: Layout) -> None:
        if self._layout is None:
            self._layout = layout
            self.is_table = True
            self.has_open_columns = False
            self.is_ordered = True
            self.has_header = layout.header is not None
            self.columns = layout.header or [f"column {i}" for i in range(layout.width)]
            self.units = dict(enumerate(layout.units or ()))

    def _can_settle(self, requests: Sequence[Request], needs_time: bool, is_last: bool) -> bool:
        """Whether the rows so far show which column is the clock."""
        self._head = self._rows[:HEAD_ROWS].without_empty()
        if not self._head:
            return False
        if not self._has_own_clock:
            return True
        if isinstance(self._head, Messages):
            known = {any_spelling(name) for name in self.columns}
            for key in chain.from_iterable(row.fields for row in self._head.received):
                if any_spelling(key) not in known:
                    known.add(any_spelling(key))
                    self.columns.append(key)
        if is_last or self.options.time or not needs_time:
            return True
        has_enough = len(self._head) >= _ROWS_TO_TELL_CLOCKS
        return has_enough or not is_in_doubt(self, possible_clocks(self, requests, needs_time))

    def _settle(self, requests: Sequence[Request], needs_time: bool) -> Clock | None:
        stated = self.options.time
        if stated and stated != NO_CLOCK and not self.is_table and self.find(stated) is None:
            self.columns.append(stated)  # a message that lacks it is a loss
        said = len(self.warnings)
        clock = open_clock(self, requests, needs_time) if self._has_own_clock else None
        if clock is None and self.is_link and isinstance(self._rows, Messages):
            del self.warnings[said:]  # rows are no steps here: arrival is the clock
            self._start = self._rows.received[0].arrived
            self.zero_at = self._opened + self._start
        return clock

    def _ready_rows(self, clock: Clock | None, is_last: bool) -> Rows:
        """Empty rows are steps only without a clock, and only once another row follows."""
        rows = self._rows
        end = len(rows)
        while end and rows.is_empty(end - 1):
            end -= 1
        self._rows = Messages() if clock or is_last else rows[end:]
        if clock:
            return rows.without_empty()
        return rows if end == len(rows) else rows[:end]

    def head(self, column: int) -> list[str]:
        return [cell_text(cell) for cell in self._cells(self._head, column)]

    def decimal_mark(self, columns: list[int]) -> DecimalMark:
        if self.options.decimal or not self._layout:
            return self.options.decimal or "."
        others = map(str.strip, self._head.cells)
        return cells.shown_mark(map(self.head, columns), others, self._layout.separator)

    def _cells(self, rows: Rows, column: int) -> list[Any]:
        return rows.field(column, self.columns[column])

    def _trace(
        self, rows: Rows, requests: Sequence[Request], clock: Clock | None, needs_time: bool
    ) -> Trace:
        if not rows:
            nothing = {request.name: _no_samples(request) for request in requests}
            return Trace(nothing, [] if clock or self.now is not None else None)
        numeric = [request.column for request in requests if request.kind in ("int", "float")]
        decimal = self._mark(rows, numeric + ([clock.column] if clock and clock.is_numeric else []))
        times = None
        if clock:
            rows, times = self._timed(rows, clock, needs_time)
        elif self._start is not None and isinstance(rows, Messages):
            times = np.array([row.arrived for row in rows.received]) - self._start
        signals = {request.name: self._signal(rows, request, decimal) for request in requests}
        if any(len(signal.values) for signal in signals.values()):
            self.sampled_at = self.heard_at
        return Trace(signals, times, len(rows))

    def _mark(self, rows: Rows, columns: list[int]) -> DecimalMark:
        """The decimal mark. Until the table has shown one, its latest rows may."""
        if self.is_table and not self.options.decimal:
            mark = self.decimal_mark(columns)
            if mark in ("either", "unknown") and not self._shows_points(columns):
                self._head = rows[:HEAD_ROWS]
                mark = self.decimal_mark(columns)
            if mark in (".", ","):
                self.options = self.options._replace(decimal="," if mark == "," else ".")
            return mark
        return self.options.decimal or "."

    def _shows_points(self, columns: list[int]) -> bool:
        has_points = any("." in cell for cell in self._head.cells)
        return has_points and self.decimal_mark(columns) == "either"

    def _timed(self, rows: Rows, clock: Clock, needs_time: bool) -> tuple[Rows, Samples]:
        """The rows that can be placed in time, and their seconds."""
        ticks = _numbers(rows, clock.column, self.decimal_mark([clock.column]))
        if clock.is_numeric and ticks is not None and np.isfinite(ticks).all():
            seconds = clock.from_ticks(ticks)
            self.warn(*clock.warnings)
            self._last_time = seconds[-1]
            return rows, seconds
        stamps = self._cells(rows, clock.column)
        days = [] if clock.day_column is None else self._cells(rows, clock.day_column)
        seconds = clock.from_cells(stamps, days)
        self.warn(*clock.warnings)
        is_bad = np.isnan(seconds)
        for index in np.flatnonzero(is_bad).tolist():
            if needs_time:
                day = cell_text(days[index]) if days else ""
                reason = clock.complaint(cell_text(stamps[index]), day)
                self._lose(Loss(reason, rows.place(index), 1))
            else:  # times only label the rows
                seconds[index] = seconds[index - 1] if index else self._last_time
        self._last_time = seconds[-1]
        if not needs_time or not is_bad.any():
            return rows, seconds
        return rows.only(np.flatnonzero(~is_bad).tolist()), seconds[~is_bad]

    def _signal(self, rows: Rows, request: Request, decimal: DecimalMark) -> Signal:
        numbers = None if request.kind == "string" else _numbers(rows, request.column, decimal)
        if numbers is not None and np.all(cells.fits(numbers, request)):
            self._heard.add(request.column)
            return Signal(numbers)
        if isinstance(rows, Messages) and rows.lack(self.columns[request.column]):
            return _no_samples(request)
        column = self._cells(rows, request.column)
        signal, bad = cells.read_cells(column, request, decimal)
        name = self.columns[request.column]
        for index in bad:
            reason = cells.complaint(column[index], name, request)
            self._lose(Loss(reason, rows.place(index), 1, name))
        if len(signal.values):
            self._heard.add(request.column)
        return signal

    def _lose(self, loss: Loss) -> None:
        self.malformed += 1
        if len(self.losses) < MAX_LISTED_LOSSES:
            self.losses.append(loss)
        elif loss.topic not in self._uncounted:
            self._uncounted[loss.topic] = len(self.losses)
            self.losses.append(
                Loss("more is lost", f"from {loss.place} on", loss.samples or 1, loss.topic)
            )
        else:
            place = self._uncounted[loss.topic]
            rest = self.losses[place]
            self.losses[place] = rest._replace(samples=(rest.samples or 0) + (loss.samples or 1))

    def error(self, row: int, cause: str) -> InputError:
        return InputError(cause, Location(self.name))


def _numbers(rows: Rows, column: int, decimal: DecimalMark) -> Samples | None:
    """A table's column, if it has been read as numbers already."""
    if decimal in (".", "either"):
        return rows.numbers.get(column)
    return None


def _no_samples(request: Request) -> Signal:
    values = np.empty(0, object if request.kind == "string" else np.float64)
    return Signal(values, np.empty(0, np.intp))
