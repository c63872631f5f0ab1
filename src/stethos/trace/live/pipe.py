"""Standard input: JSON lines, or a delimited table that is laid out as a file may be."""

import codecs
import csv
import io
import json
import os
import sys
import threading
from collections.abc import Collection, Iterator
from typing import Any

from stethos._base.names import loose
from stethos.trace.coverage import Loss
from stethos.trace.live.rows import RowBlock, plain_rows
from stethos.trace.live.sources import MAX_MESSAGE, Content, Message, Notice, Put
from stethos.trace.tables import RepeatedKeyError, flattened, parsed
from stethos.trace.tables.layout import (
    HEAD_LINES,
    THROUGH,
    Layout,
    find_layout,
    has_value,
    is_filler,
    may_be_units,
    records,
)

MAX_REPEATED_ROWS = 20_000_000
_BLOCK_BYTES = 1 << 18
_ROWS_WITHOUT_A_NAME = 10  # after which no header that names an input is waited for


def read_pipe(expected: Collection[str], put: Put, stop: threading.Event) -> None:
    """The source for standard input."""
    text = PipedText(expected)
    for lines in _blocks_of_lines():
        if stop.is_set():
            return
        put(text.take(lines))
    put(text.take([], is_last=True))


def _blocks_of_lines() -> Iterator[list[str]]:
    """The whole lines that each read brings, without their ends."""
    utf8 = codecs.getincrementaldecoder("utf-8-sig")(errors="replace")
    decoder = io.IncrementalNewlineDecoder(utf8, translate=True)
    rest = ""
    # A reader of its own: a thread that waits in sys.stdin would block the interpreter's exit.
    with open(os.dup(sys.stdin.fileno()), "rb", buffering=0) as file:
        while block := file.read(_BLOCK_BYTES):
            *lines, rest = (rest + decoder.decode(block)).split("\n")
            rest = rest[: MAX_MESSAGE + 1]
            yield lines
    if rest := rest + decoder.decode(b"", final=True):
        yield [rest.removesuffix("\n")]


class PipedText:
    """Turns lines into samples as they arrive."""

    def __init__(self, expected: Collection[str]) -> None:
        self._expected = expected
        self._wanted = {loose(name) for name in expected}
        self._is_json = False
        self._layout: Layout | None = None
        self._waiting: list[str] = []  # until the layout is known, or a quote is closed
        self._line = 0  # the last that has been dealt with
        self._rows = 0

    def take(self, lines: list[str], is_last: bool = False) -> list[Content]:
        """What these lines complete."""
        self._waiting += lines
        contents: list[Content] = []
        if not (self._is_json or self._layout):
            self._is_json = any(line.lstrip().startswith("{") for line in self._waiting[:3])
        if self._is_json:
            return self._objects(self._pop(len(self._waiting)))
        if not self._layout:
            self._layout = self._settled_layout(is_last)
            if not self._layout:
                return []
            contents += self._layout.losses
            self._line += len(self._pop(self._layout.skip))
        return contents + self._table(self._layout, self._pop(self._closed_lines(is_last)))

    def _pop(self, count: int) -> list[str]:
        lines = self._waiting[:count]
        del self._waiting[:count]
        return lines

    def _objects(self, lines: list[str]) -> list[Content]:
        rows = _flat_objects(lines)
        if rows is None:
            return [content for line in lines if (content := self._object(line))]
        first = self._line + 1
        self._line += len(rows)
        self._rows += len(rows)
        return list(map(Message._make, zip(rows, range(first, self._line + 1), strict=True)))

    def _object(self, line: str) -> Content | None:
        self._line += 1
        if not line.strip():
            return None
        try:
            row = parsed(line)
        except RepeatedKeyError as error:
            return Loss(str(error), f"line {self._line}", 1)
        except (ValueError, RecursionError):
            row = None
        if not isinstance(row, dict):
            if not self._rows and not line.lstrip().startswith("{"):
                return Notice(f"line {self._line} comes before the first JSON object")
            return Loss("a line is not a JSON object", f"line {self._line}", 1)
        self._rows += 1
        return Message({name: value for name, _, value in flattened(row)}, self._line)

    def _settled_layout(self, is_last: bool) -> Layout | None:
        """The layout, once no later line is likely to change it."""
        head = [line.replace("\0", "") for line in self._waiting[:HEAD_LINES]]
        layout = find_layout(head, self._expected)
        if not layout or is_last or len(head) == HEAD_LINES:
            return layout
        rows = [row for row in layout.rows if len(row) == layout.width]
        if not self._wanted.intersection(map(loose, layout.header or ())):
            return layout if sum(map(has_value, rows)) >= _ROWS_WITHOUT_A_NAME else None
        # A title may name an input too, and a row of units shows itself by the row below it.
        if len(rows) == 1 and may_be_units(rows[0]):
            return None
        return layout if rows else None

    def _closed_lines(self, is_last: bool) -> int:
        """How many waiting lines there are before a quoted cell that a later one may close."""
        if '"' not in "".join(self._waiting):
            return len(self._waiting)
        opened = None
        for index, line in enumerate(self._waiting):
            if '"' in line and line.count('"') % 2:
                opened = index if opened is None and self._opens_a_cell(line) else None
        if opened is None or is_last or len(self._waiting) - opened > HEAD_LINES:
            return len(self._waiting)
        return opened

    def _opens_a_cell(self, line: str) -> bool:
        assert self._layout
        return line.startswith('"') or f'{self._layout.separator}"' in line

    def _table(self, layout: Layout, lines: list[str]) -> list[Content]:
        losses: list[Content] = []
        rows = plain_rows(lines, layout, self._line + 1) or self._rows_of(layout, lines, losses)
        self._line += len(lines)
        self._rows += len(rows)
        return [rows, *losses]

    def _rows_of(self, layout: Layout, lines: list[str], losses: list[Content]) -> RowBlock:
        """Any lines, read one by one. Those that are no rows go to `losses`."""
        all_cells: list[str] = []
        places: list[int] = []
        for first, cells in _records(lines, layout):
            line = self._line + first
            if cells is None:
                losses.append(Loss("a quote is never closed", f"line {line}", 1))
                continue
            is_usual = len(cells) == layout.width and cells[0][:1].isdigit()
            count = 1
            if not is_usual:
                try:
                    cells, count = self._unusual_row(layout, cells, self._rows + len(places))
                except ValueError as error:
                    losses.append(Loss(str(error), f"line {line}", 1))
                    continue
            all_cells += cells * count
            places += [line] * count
        return RowBlock(layout, all_cells, places)

    def _unusual_row(self, layout: Layout, cells: list[str], row: int) -> tuple[list[str], int]:
        """A row's cells, and how many rows it stands for. Raises ValueError for a bad one."""
        if layout.is_empty_row(cells):
            return [""] * layout.width, 1
        if is_filler(cells, layout.width) or layout.repeats_header(cells):
            return cells, 0
        is_extra = len(cells) == layout.width + 1 and not cells[-1].strip()
        cells = cells[:-1] if is_extra else layout.fitted(cells)
        if len(cells) != layout.width:
            raise ValueError(f"a row has {len(cells)} cells, but the header has {layout.width}")
        through = THROUGH.match(cells[0])
        if not through:
            return cells, 1
        count = int(through[1]) + 1 - row
        if not 0 < count <= MAX_REPEATED_ROWS:
            raise ValueError(f"@{through[1]} runs backwards, or is an outlier")
        return [cells[0][through.end() :], *cells[1:]], count


def _flat_objects(lines: list[str]) -> list[dict[str, Any]] | None:
    """All lines in one parse, if each is an object without a container or a repeated key."""
    text = ",\n".join(lines)
    if not (text.count("{") == text.count("},\n{") + 1 == len(lines)) or "[" in text:
        return None
    if not text.startswith("{") or " :" in text or "\t:" in text:
        return None
    try:
        rows: list[dict[str, Any]] = json.loads(f"[{text}]")
    except ValueError:
        return None
    # Each key ends in these two characters, so one that repeats leaves the objects short of them.
    return rows if len(rows) == len(lines) and sum(map(len, rows)) == text.count('":') else None


def _records(lines: list[str], layout: Layout) -> Iterator[tuple[int, list[str] | None]]:
    """Each record's first line and cells. A stray quote or an endless cell costs only its line."""
    done = 0
    while done < len(lines):
        start = done
        ended = (f"{line}\n" for line in lines[start:])
        try:
            for first, last, cells in records(ended, layout.separator):
                if last > first:
                    quotes = sum(line.count('"') for line in lines[done : start + last])
                    if quotes % 2 or len(cells) != layout.width:
                        raise csv.Error
                done = start + last
                yield start + first, cells
        except csv.Error:
            done += 1
            yield done, None
