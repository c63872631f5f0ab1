"""One live source, cut into consecutive sources wherever a column names another stage."""

import threading
from collections import deque
from collections.abc import Collection, Iterator
from itertools import groupby
from typing import Any

from stethos._base.names import loose
from stethos.errors import InputError
from stethos.trace.live.rows import RowBlock
from stethos.trace.live.sources import Arrival, Content, Message, Put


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
