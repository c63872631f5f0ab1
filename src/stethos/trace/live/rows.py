"""The rows of a live source that wait to be read: a table's, or messages.

Both kinds answer the same questions, so that one reader serves both.
"""

import csv
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from stethos._base.names import loose, means_the_same
from stethos.runtime import _core
from stethos.trace.flight.topics import plain_name
from stethos.trace.tables.layout import Layout
from stethos.trace.trace import Samples

_NESTED = "a list or an object"


@lru_cache(maxsize=4096)
def any_spelling(name: str) -> str:
    """A name in any spelling. Instance 0 of a topic goes without saying."""
    return loose(plain_name(name))


class Received(NamedTuple):
    """A message that has arrived."""

    fields: dict[str, Any]
    line: int | None
    arrived: float  # seconds after the source was opened


def since_start(seconds: float) -> str:
    """A moment of a source that has no lines, for a message."""
    return f"{seconds:.1f} s after the start"


class Messages:
    """Messages as rows. Each has its own fields, and none is empty."""

    def __init__(self, received: Iterable[Received] = ()) -> None:
        self.received = list(received)
        self.cells: list[str] = []  # a message's numbers are no text, so they show no decimal mark
        self.numbers: dict[int, Samples] = {}

    def __len__(self) -> int:
        return len(self.received)

    def __getitem__(self, rows: slice) -> "Messages":
        return Messages(self.received[rows])

    def field(self, index: int, name: str) -> list[Any]:
        """A column's values. A message knows a column by its name."""
        fields = [message.fields for message in self.received]
        with suppress(KeyError):
            return [message[name] for message in fields]
        keys = self._keys_for(name)
        return [None if keys.isdisjoint(message) else _field(message, name) for message in fields]

    def lack(self, name: str) -> bool:
        """Whether no message has this column."""
        return not (self.received and name in self.received[0].fields) and not self._keys_for(name)

    def _keys_for(self, name: str) -> set[str]:
        """The keys that may be this column in another spelling, or a part of it."""
        return self._keys.get(any_spelling(name), set())

    @cached_property
    def _keys(self) -> dict[str, set[str]]:
        keys: dict[str, set[str]] = {}
        for key in set().union(*(message.fields for message in self.received)):
            for name in _wholes(key):
                keys.setdefault(name, set()).add(key)
        return keys

    def place(self, index: int) -> str:
        """Where a message stands, or when it came."""
        _, line, arrived = self.received[index]
        return since_start(arrived) if line is None else f"line {line}"

    def is_empty(self, index: int) -> bool:
        """Never."""
        return False

    def only(self, indices: Sequence[int]) -> "Messages":
        """The messages at these places."""
        return Messages(self.received[index] for index in indices)

    def without_empty(self) -> "Messages":
        """All of them."""
        return self

    def naming(self, names: Iterable[str]) -> "Messages":
        """The messages that have any of these fields."""
        wanted = set(map(any_spelling, names))
        return Messages(
            message
            for message in self.received
            if not wanted.isdisjoint(map(any_spelling, message.fields))
        )


@lru_cache(maxsize=4096)
def _wholes(key: str) -> list[str]:
    """In any spelling, a key and each list or object that it is a part of."""
    ends = [mark.start() for mark in re.finditer(r"[.\[]", key)]
    return [any_spelling(key[:end]) for end in [*ends, len(key)]]


def _field(fields: dict[str, Any], name: str) -> Any:
    """A message's value under this name, or under another spelling of it."""
    if name in fields:
        return fields[name]
    wanted = any_spelling(name)
    for key, value in fields.items():
        if any_spelling(key) == wanted and means_the_same(name, key):
            return value
    # A list or an object arrives as its parts, and must not pass for a missing value.
    parts = (f"{name}[", f"{name}.")
    return _NESTED if any(key.startswith(parts) for key in fields) else None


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

    def field(self, index: int, name: str) -> list[Any]:
        """A column's cells. A table knows a column by its position."""
        return self.column(index)

    def place(self, index: int) -> str:
        """Where a row stands, for a message."""
        return f"line {self.lines[index]}"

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
        numbers = {column: values[rows] for column, values in self.numbers.items()}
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


Rows = Messages | RowBlock
