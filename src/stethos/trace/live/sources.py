"""What live sources hand over, and the thread that each runs on.

A source puts all that has arrived on a queue at once, so that its reader can keep time, and
notice silence, while nothing arrives.
"""

import re
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from itertools import groupby
from queue import Empty, Full, Queue
from typing import Any, NamedTuple

from stethos._base.names import loose
from stethos.errors import InputError, suggest
from stethos.trace.coverage import Loss
from stethos.trace.flight.topics import plain_name
from stethos.trace.live.rows import RowBlock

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


class _Ending(threading.Event):
    """Is also set where the user's own event is. Setting it leaves that one alone."""

    def __init__(self, stop: threading.Event) -> None:
        super().__init__()
        self._stop = stop

    def is_set(self) -> bool:
        return super().is_set() or self._stop.is_set()

    def wait(self, timeout: float | None = None) -> bool:
        return self.is_set() or super().wait(timeout) or self.is_set()


class Arrivals(Iterator[list[Arrival]]):
    """All that has arrived since the last time. After a tick without any, an empty arrival.

    The source starts when the first is asked for. Arrivals gather for `pace` seconds, since judging
    many costs little more than judging one.
    """

    def __init__(
        self,
        source: Source,
        name: str,
        stop: threading.Event,
        capacity: int,
        pace: float = 0.0,
        closing_seconds: float = 0.0,
    ) -> None:
        self._queue: Queue[Arrival | Exception | None] = Queue(capacity)
        self._ending = _Ending(stop)
        self._thread = threading.Thread(target=self._work, args=[source], daemon=True)
        self._batches = self._gathered(name, stop, pace)
        self._closing_seconds = closing_seconds

    def __next__(self) -> list[Arrival]:
        return next(self._batches)

    def close(self) -> None:
        """End the source, and give it a little time to let go of what it holds."""
        self._ending.set()
        if self._thread.is_alive() and self._thread is not threading.current_thread():
            self._thread.join(self._closing_seconds)

    def _gathered(self, name: str, stop: threading.Event, pace: float) -> Iterator[list[Arrival]]:
        self._thread.start()
        while True:
            # What came before a stop is still judged.
            is_stopped = stop.wait(pace) or self._ending.is_set()
            items = _waiting(self._queue)
            yield [item for item in items if isinstance(item, Arrival)]
            last = items[-1]
            if isinstance(last, OSError | ValueError | OverflowError):
                raise InputError(f"{name}: {getattr(last, 'strerror', None) or last}") from last
            if isinstance(last, Exception):
                raise last
            if last is None or is_stopped:
                return

    def _work(self, source: Source) -> None:
        try:
            source(self._put, self._ending)
            self._enqueue(None)
        except Exception as error:
            self._enqueue(error)

    def _put(self, contents: list[Content]) -> None:
        if contents:
            self._enqueue(Arrival(time.monotonic(), contents))

    def _enqueue(self, item: Arrival | Exception | None) -> None:
        while not self._ending.is_set():
            with suppress(Full):
                self._queue.put(item, timeout=TICK)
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
        while not (self.has_ended or stop.is_set()):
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
        for content in (content for arrival in batch or [] for content in arrival.contents):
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
