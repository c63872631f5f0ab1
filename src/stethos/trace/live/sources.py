"""What live sources hand over, and the thread that each runs on.

A source puts all that has arrived on a queue at once, so that its reader can keep time, and
notice silence, while nothing arrives.
"""

import csv
import re
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from itertools import groupby
from queue import Empty, Full, Queue
from typing import Any, NamedTuple

import numpy as np

from stethos._base.names import loose
from stethos.errors import InputError, suggest
from stethos.runtime import _core
from stethos.trace.coverage import Loss
from stethos.trace.flight.topics import plain_name
from stethos.trace.tables.layout import Layout
from stethos.trace.trace import Samples

# Samples from a delimited table, kept so that a block of them costs no object for each row.


class RowBlock:
    """Rows as one flat list of cells, with each row's line number."""

    def __init__(self, layout: Layout, cells: list[str], lines: Sequence[int]) -> None:
        self.layout = layout
        self.cells = cells
        self.lines = lines
        self.numbers: dict[int, Samples] = {}
        """The columns that are known to hold only numbers with a decimal point."""

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: slice) -> "RowBlock":
        first, end, _ = rows.indices(len(self))
        width = self.layout.width
        return RowBlock(self.layout, self.cells[first * width : end * width], self.lines[first:end])

    def __add__(self, later: "RowBlock") -> "RowBlock":
        return RowBlock(self.layout, self.cells + later.cells, [*self.lines, *later.lines])

    def column(self, index: int) -> list[str]:
        """One cell of each row."""
        return self.cells[index :: self.layout.width]

    def is_empty(self, index: int) -> bool:
        """Whether a row has no value."""
        return not self.numbers and not any(self[index : index + 1].cells)

    def only(self, indices: Sequence[int]) -> "RowBlock":
        """The rows at these places."""
        width = self.layout.width
        cells = [cell for i in indices for cell in self.cells[i * width : (i + 1) * width]]
        return RowBlock(self.layout, cells, [self.lines[i] for i in indices])

    def without_empty(self) -> "RowBlock":
        """The rows that have a value."""
        if self.numbers or all(self.column(0)):
            return self
        return self.only([index for index in range(len(self)) if not self.is_empty(index)])


class _PlainRows(RowBlock):
    """Consecutive lines of bare cells, which are split only if someone asks for their text."""

    def __init__(
        self, layout: Layout, texts: list[str], numbers: dict[int, Samples], lines: range
    ) -> None:
        self.layout = layout
        self.numbers = numbers
        self.lines: range = lines
        self._texts = texts

    @cached_property
    def cells(self) -> list[str]:  # type: ignore[override]
        whole = self.layout.separator.join(self._texts)
        cells = whole.split(self.layout.separator) if self._texts else []
        return [cell.lstrip(" ") for cell in cells] if " " in whole else cells

    def __getitem__(self, rows: slice) -> RowBlock:
        numbers = {column: own[rows] for column, own in self.numbers.items()}
        return _PlainRows(self.layout, self._texts[rows], numbers, self.lines[rows])

    def __add__(self, later: RowBlock) -> RowBlock:
        if not isinstance(later, _PlainRows) or later.lines.start != self.lines.stop:
            return super().__add__(later)
        numbers = {
            column: np.concatenate([self.numbers[column], later.numbers[column]])
            for column in self.numbers.keys() & later.numbers.keys()
        }
        lines = range(self.lines.start, later.lines.stop)
        return _PlainRows(self.layout, self._texts + later._texts, numbers, lines)


def plain_rows(texts: list[str], layout: Layout, first_line: int) -> RowBlock | None:
    """These lines, if each is a row of bare cells, so that splitting them is all the work."""
    whole = "\n".join([*texts, ""])
    if not texts or layout.separator == " " or '"' in whole:
        return None
    columns = np.empty((layout.width, len(texts)))
    is_numeric = np.empty(layout.width, np.bool_)
    if not _core.read_numbers(whole.encode(), layout.separator.encode(), columns, is_numeric):
        return None
    if not is_numeric.all() and max(map(len, texts)) >= csv.field_size_limit():
        return None
    if not (is_numeric[0] or _start_as_rows(texts, layout)):
        return None
    numbers = {column: columns[column] for column in np.flatnonzero(is_numeric).tolist()}
    return _PlainRows(layout, texts, numbers, range(first_line, first_line + len(texts)))


def _start_as_rows(texts: list[str], layout: Layout) -> bool:
    """Whether none can be empty, a comment, a repeated row or the header again."""
    starts = {text[:1] for text in texts}
    if any(start in ("", "#", "@", layout.separator) or start.isspace() for start in starts):
        return False
    firsts = [row[0] for row in (layout.header, layout.units) if row]
    headings = tuple(first for first in firsts if first[:1] in starts)
    return not (headings and any(text.startswith(headings) for text in texts))


# What live sources hand over, and the thread that each runs on.

MAX_MESSAGE = 1 << 20
TICK = 0.05  # seconds for which anything waits before it looks for a stop
_MAX_NAMED = 5


class Message(NamedTuple):
    """One sample: values by name."""

    fields: dict[str, Any]
    line: int | None = None


class Notice(NamedTuple):
    """Something that the user should know, and that loses nothing."""

    text: str


Content = Message | RowBlock | Loss | Notice
Put = Callable[[list[Content]], None]
Source = Callable[[Put, threading.Event], None]
"""Puts what arrives, until it ends or the event is set."""


class Arrival(NamedTuple):
    """What arrived at one moment."""

    time: float  # on the monotonic clock
    contents: list[Content]


def shown(address: str) -> str:
    """An address without its password or layout."""
    if address.startswith("shm:"):
        return address.partition(",")[0]
    return "standard input" if address == "-" else re.sub(r"(?s)//.*@", "//", address)


def absent_signals(expected: Collection[str], offered: Collection[str], what: str) -> list[Content]:
    """Notices of the signals that a source with a fixed list of names can never give.

    A run that could never take a step is refused.
    """
    known = {loose(plain_name(name)) for name in offered}
    absent = [name for name in dict.fromkeys(expected) if loose(plain_name(name)) not in known]
    texts = [f"{what} has no {name!r}{suggest(name, offered)}" for name in absent[:_MAX_NAMED]]
    if absent and len(absent) == len(set(expected)):
        raise InputError(texts[0])
    if len(absent) > _MAX_NAMED:
        texts.append(f"{what} lacks {len(absent) - _MAX_NAMED:,} more of the signals")
    return [Notice(text) for text in texts]


def arrivals(
    source: Source, name: str, stop: threading.Event, capacity: int
) -> Iterator[list[Arrival]]:
    """All that has arrived since the last time. After a tick without any, an empty arrival."""
    queue: Queue[Arrival | Exception | None] = Queue(capacity)

    def enqueue(item: Arrival | Exception | None) -> None:
        while not stop.is_set():
            try:
                queue.put(item, timeout=TICK)
                return
            except Full:
                continue

    def put(contents: list[Content]) -> None:
        if contents:
            enqueue(Arrival(time.monotonic(), contents))

    def work() -> None:
        try:
            source(put, stop)
            enqueue(None)
        except Exception as error:
            enqueue(error)

    threading.Thread(target=work, daemon=True).start()
    while True:
        is_stopped = stop.is_set()  # what came before a stop is still judged
        items = _waiting(queue)
        yield [item for item in items if isinstance(item, Arrival)]
        last = items[-1]
        if isinstance(last, OSError | ValueError | OverflowError):
            raise InputError(f"{name}: {getattr(last, 'strerror', None) or last}") from last
        if isinstance(last, Exception):
            raise last
        if last is None or is_stopped:
            return


def _waiting(queue: "Queue[Arrival | Exception | None]") -> list[Arrival | Exception | None]:
    try:
        first = queue.get(timeout=TICK)
    except Empty:
        return [Arrival(time.monotonic(), [])]
    return [first, *(queue.get() for _ in range(queue.qsize()))]


# One live source, cut into consecutive sources wherever a column names another stage.


class Stages:
    """Call `advance` until it is true or `has_ended`, and then read `source` as that `stage`.

    A value that names no stage changes nothing. The stage before any is named is None.
    """

    def __init__(
        self, arrivals: Iterator[list[Arrival]], column: str, names: Collection[str]
    ) -> None:
        self.stage: str | None = None
        self.has_ended = False
        self.has_heard_column = False
        self._arrivals = arrivals
        self._column = column
        self._names = {_spelling(name): name for name in names}
        self._latest: str | None = None
        self._waiting: deque[tuple[str | None, Content]] = deque()

    def advance(self) -> bool:
        """Wait a tick for something to read, and go to its stage."""
        if not self._waiting:
            self._receive()
        if self._waiting:
            self.stage = self._waiting[0][0]
        return bool(self._waiting)

    def source(self, put: Put, stop: threading.Event) -> None:
        """The current stage's samples, up to the first of another."""
        while not self.has_ended:
            contents = []
            while self._waiting and self._waiting[0][0] == self.stage:
                contents.append(self._waiting.popleft()[1])
            put(contents)
            if self._waiting:
                return
            self._receive()

    def _receive(self) -> None:
        batch = next(self._arrivals, None)
        self.has_ended = batch is None
        for content in (each for arrival in batch or [] for each in arrival.contents):
            if isinstance(content, RowBlock):
                self._receive_rows(content)
                continue
            if isinstance(content, Message):
                for name, value in content.fields.items():
                    if loose(name) == loose(self._column):
                        self._follow(value)
            self._waiting.append((self._latest, content))

    def _receive_rows(self, rows: RowBlock) -> None:
        header = [loose(name) for name in rows.layout.header or []]
        if loose(self._column) not in header:
            raise InputError(f"there is no column {self._column!r} to tell the stages by")
        column = header.index(loose(self._column))
        stages = [self._follow(cell) for cell in rows.column(column)]
        first = 0
        for stage, run in groupby(stages):
            end = first + len(list(run))
            self._waiting.append((stage, rows[first:end]))
            first = end

    def _follow(self, value: Any) -> str | None:
        self.has_heard_column = True
        self._latest = self._names.get(_spelling(value), self._latest)
        return self._latest


def _spelling(value: Any) -> str | float:
    """3, 3.0 and "3" are one value, and letter case does not count."""
    try:
        return float(str(value))
    except ValueError:
        return str(value).strip().casefold()
