"""Tables in files, read by DuckDB a piece at a time and by each signal's declared type."""

import gzip
import os
import re
import tempfile
import zlib
from abc import abstractmethod
from collections import deque
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import IO

import duckdb
import numpy as np

from stethos._base.files import extension, naming
from stethos.errors import InputError, Location
from stethos.trace.log import DecimalMark, Log, ReadOptions, Request
from stethos.trace.tables import cells
from stethos.trace.tables.sql import FAILURES, batches, connect, use_utc
from stethos.trace.time.find import open_clock
from stethos.trace.time.read import Clock
from stethos.trace.trace import Samples, Signal, Trace

_MANY_COLUMNS = 64
_SMALL_BYTES = 4 << 20
_MANY_IN_A_SMALL_FILE = 8  # whose query takes longer to plan than to run
_NUMBER_TYPES = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL.*|BOOLEAN")


class Table(Log):
    """A log in a file of rows and columns, which can also give its cells as text."""

    _keeps_empty_rows = False  # where rows are steps, an empty one is a step too
    _has_early_empty_row = False

    @cached_property
    def connection(self) -> duckdb.DuckDBPyConnection:
        return connect()

    @abstractmethod
    def _rows_sql(self) -> str:
        """What follows FROM."""

    @abstractmethod
    def _cell_sql(self, column: int) -> str: ...

    def _rows_for_sql(self, selected: str) -> str:
        """What follows FROM, for a query that selects this."""
        return self._rows_sql()

    def _type(self, column: int) -> str:
        return "VARCHAR"

    def holds_numbers(self, column: int) -> bool:
        return bool(_NUMBER_TYPES.fullmatch(self._type(column)))

    def _empty_end_sql(self) -> str | None:
        """Whether a row has no cell at all, for a file that may end with such rows."""
        return None

    def _repair(self) -> bool:
        """After DuckDB fails: raise the exact error, or make the rows readable and say so."""
        return False

    def _text_sql(self, column: int) -> str:
        return f"{self._cell_sql(column)}::VARCHAR"

    def cell(self, row: int, column: int) -> str:
        """One cell as trimmed text, for an error's message."""
        for (texts,) in self._pieces([self._text_sql(column)], f"LIMIT 1 OFFSET {row}"):
            return str(texts[0] or "").strip()
        return ""

    def text_rows(self, columns: Sequence[int] | None = None) -> Iterator[tuple[str | None, ...]]:
        """Each row's cells as trimmed text, with None for an empty one."""
        for piece in self.text_pieces(range(len(self.columns)) if columns is None else columns):
            yield from zip(*piece, strict=True)

    def text_pieces(self, columns: Sequence[int]) -> Iterator[list[Samples]]:
        """The same cells by column, some rows at a time."""
        self._keeps_empty_rows = False
        return self._pieces([self._string_sql(column) for column in columns])

    def _pieces(self, selected: list[str], limit: str = "") -> Iterator[list[Samples]]:
        names = ", ".join(f"{sql} AS v{i}" for i, sql in enumerate(selected))
        delivered = 0
        while True:
            try:
                # A cursor of its own, since an error's message reads a cell in mid-query.
                cursor = self.connection.cursor()
                cursor.execute(
                    "SET enable_progress_bar = false; SET streaming_buffer_size = '32MB'"
                )
                relation = cursor.sql(f"SELECT {names} FROM {self._rows_for_sql(names)} {limit}")
                passed = 0
                for batch in batches(relation):
                    skip = delivered - passed
                    passed += len(batch[0])
                    if passed > delivered:
                        delivered = passed
                        yield [samples[skip:] for samples in batch]
                return
            except FAILURES as error:
                if not self._repair():
                    raise self._unreadable(error) from error

    def _unreadable(self, error: Exception) -> InputError:
        cause = str(error).split("\n")[0].rpartition("Error: ")[2]
        return InputError(f"cannot be read: {cause}", Location(self.name))

    def _string_sql(self, column: int) -> str:
        if self.holds_numbers(column):
            return cells.number_text_sql(self._text_sql(column))
        return f"nullif({cells.seldom_trimmed_sql(self._text_sql(column))}, '')"

    def _signal_sql(self, request: Request, decimal: DecimalMark) -> str:
        column = request.column
        if request.kind == "string":
            return self._string_sql(column)
        if self.holds_numbers(column):
            return f"coalesce({self._cell_sql(column)}::DOUBLE, {cells.EMPTY})"
        if request.kind == "bool":
            return cells.bool_sql(self._text_sql(column), request.is_c_bool)
        return cells.number_sql(self._number_text_sql(column), decimal, cells.member_words(request))

    def _signals_sql(self, requests: Sequence[Request], decimal: DecimalMark) -> list[str]:
        """Many numbers are one list, since DuckDB is slow to plan an expression for each."""
        are_plain = (r.kind == "float" and not self.holds_numbers(r.column) for r in requests)
        is_small = os.path.isfile(self.name) and os.path.getsize(self.name) < _SMALL_BYTES
        many = _MANY_IN_A_SMALL_FILE if is_small else _MANY_COLUMNS
        if len(requests) < many or not all(are_plain):
            return [self._signal_sql(request, decimal) for request in requests]
        texts = ", ".join(self._number_text_sql(request.column) for request in requests)
        return [f"list_transform([{texts}], lambda cell: {cells.number_sql('cell', decimal)})"]

    def _number_text_sql(self, column: int) -> str:
        return self._text_sql(column)

    def read(self, requests: Sequence[Request], needs_time: bool) -> Iterator[Trace]:
        clock = open_clock(self, requests, needs_time)
        self._keeps_empty_rows = clock is None
        if clock is None and self._has_early_empty_row:
            self.warn("there is no time column, so an empty row is a step like any other")
        # A column is read once, though `age` asks for it again.
        readings = [
            Request("", r.column, r.kind, r.members, is_c_bool=r.is_c_bool) for r in requests
        ]
        distinct: dict[Request, Request] = {}
        for reading, request in zip(readings, requests, strict=True):
            distinct.setdefault(reading, request)
        pieces = self._selected(list(distinct), clock)
        row = 0
        for piece in pieces:
            read = {
                reading: self._signal(request, samples, row)
                for (reading, request), samples in zip(distinct.items(), piece, strict=False)
            }
            signals = {r.name: read[reading] for r, reading in zip(requests, readings, strict=True)}
            times = self._seconds(clock, piece[len(distinct) :], row) if clock else None
            yield Trace(signals, times, len(piece[0]))
            row += len(piece[0])

    def _selected(self, requests: list[Request], clock: Clock | None) -> Iterator[list[Samples]]:
        """Each request's cells and then the clock's, some rows at a time."""
        numeric = [request.column for request in requests if request.kind in ("int", "float")]
        if clock and clock.is_numeric:
            numeric.append(clock.column)
        decimal = self.decimal_mark(numeric)
        selected = self._signals_sql(requests, decimal)
        if clock:
            return self._pieces(selected + self._clock_sql(clock, decimal))
        if is_empty := self._empty_end_sql():
            return self._without_empty_end(self._pieces([*selected, is_empty]))
        return self._pieces(selected or ["0::TINYINT"])

    def _without_empty_end(self, pieces: Iterator[list[Samples]]) -> Iterator[list[Samples]]:
        """Hold back empty rows until a row follows. Each piece's last column marks them."""
        held: list[list[Samples]] = []
        for piece in pieces:
            is_empty = piece[-1]
            filled = len(is_empty) - int(is_empty[::-1].argmin()) if not is_empty.all() else 0
            if filled:
                yield from held
                yield [samples[:filled] for samples in piece]
                held = []
            if filled < len(is_empty):
                held.append([samples[filled:] for samples in piece])

    def _signal(self, request: Request, samples: Samples, row: int) -> Signal:
        if samples.dtype == object:
            bad, empty = np.False_, np.equal(samples, np.array(None))
        elif samples.dtype == np.int8:
            if samples.max() <= 1:
                return Signal(samples.view(np.bool_))
            bad, empty = samples == cells.BOOL_BAD, samples == cells.BOOL_EMPTY
            samples = np.where(samples == cells.BOOL_UNKNOWN, np.nan, samples)
        else:
            bad, empty = samples == cells.BAD, samples == cells.EMPTY
            if request.kind != "float":
                bad = ~(cells.fits(samples, request) | empty | np.isnan(samples))
        if bad.any():
            row += int(bad.argmax())
            cell, column = self.cell(row, request.column), self.columns[request.column]
            raise self.error(row, cells.complaint(cell, column, request))
        return Signal(samples[~empty], np.flatnonzero(~empty)) if empty.any() else Signal(samples)

    def _clock_sql(self, clock: Clock, decimal: DecimalMark) -> list[str]:
        """SQL for each way to read the time column."""
        if clock.is_numeric:
            return [self._signal_sql(Request("the time", clock.column, "float"), decimal)]
        day = "" if clock.day_column is None else self._text_sql(clock.day_column)
        readings = clock.readings_sql(self._text_sql(clock.column), day)
        if not readings:
            raise self._bad_time(0, clock)
        use_utc(self.connection)
        return readings

    def _seconds(self, clock: Clock, readings: list[Samples], row: int) -> Samples:
        if clock.is_numeric:
            (ticks,) = readings
            is_bad = (ticks == cells.BAD) | (ticks == cells.EMPTY)
            seconds = clock.from_ticks(np.where(is_bad, np.nan, ticks) if is_bad.any() else ticks)
        else:
            seconds = clock.from_readings(readings, row)
        if (is_bad := np.isnan(seconds)).any():
            raise self._bad_time(row + int(is_bad.argmax()), clock)
        self.warn(*clock.warnings)
        return seconds

    def _bad_time(self, row: int, clock: Clock) -> InputError:
        day = "" if clock.day_column is None else self.cell(row, clock.day_column)
        return self.error(row, clock.complaint(self.cell(row, clock.column), day))


# Tables in text files. DuckDB reads a clean one as it is, and any other through a clean copy.

MAX_LINE = 2_000_000
MAX_UNPACKED_BYTES = 1 << 34


class TextTable(Table):
    """A table in a text file, which may be gzipped."""

    def __init__(self, name: str, options: ReadOptions) -> None:
        super().__init__(name, options)
        self._copy: tempfile.TemporaryDirectory[str] | None = None
        self._source = self._as_text()

    @cached_property
    def _scratch(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix="stethos-")

    def _as_text(self) -> str:
        """The path of the table as plain text."""
        if extension(self.name) != ".gz":
            return self.name
        path = f"{self._scratch.name}/unpacked"
        with naming(self.name), gzip.open(self.name) as packed, open(path, "wb") as out:
            try:
                while block := packed.read1(1 << 16):
                    out.write(block)
                    if out.tell() > MAX_UNPACKED_BYTES:
                        cause = f"it unpacks to over {MAX_UNPACKED_BYTES:,} bytes, the limit"
                        raise InputError(cause, Location(self.name))
            except EOFError:
                self.leave_out("the gzip file is cut off", f"after {out.tell():,} bytes of text")
            except zlib.error as error:
                raise InputError("the gzip file is damaged", Location(self.name)) from error
        return path

    @property
    def _path(self) -> str:
        return f"{self._copy.name}/rows" if self._copy else self._source

    @abstractmethod
    def _row_lines(self) -> Iterator[tuple[int, int]]:
        """The line on which each record starts, and how many rows it stands for."""

    @abstractmethod
    def _write_clean(self, out: IO[str]) -> None:
        """Write every row in the plainest form, or raise the first row's error."""

    def _lines(self) -> Iterator[str]:
        with naming(self.name), open(self._source, encoding="utf-8-sig") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE), ""), start=1):
                if len(line) == MAX_LINE:
                    cause = f"the line is over the limit of {MAX_LINE:,} characters"
                    raise InputError(cause, Location(self.name, number))
                if number > 1 and line.endswith("\0"):  # as a logger that loses power leaves it
                    self._cut_short(number, has_data=bool(line.strip("\0")))
                    return
                yield line

    def _repair(self) -> bool:
        if self._copy:
            return False
        path = f"{self._scratch.name}/rows"
        with naming(path), open(path, "w", encoding="utf-8", newline="") as out:
            self._write_clean(out)
        self._copy = self._scratch  # only once it is whole, or a later read would lose the rest
        return True

    @cached_property
    def _last_line(self) -> tuple[int, str]:
        return deque(enumerate(self._lines(), start=1), maxlen=1)[0]

    def _is_unfinished(self, line: int) -> bool:
        """Whether this is the last line, and the file stops before its end."""
        return line == self._last_line[0] and not self._last_line[1].endswith("\n")

    def _cut_short(self, line: int, has_data: bool = True) -> None:
        self.warn(f"{self.name}:{line}: the last line is cut short, and is left out")
        if has_data:
            self.leave_out("the last line is cut short", f"line {line}", 1)

    def error(self, row: int, cause: str) -> InputError:
        for line, rows in self._row_lines():
            if (row := row - rows) < 0:
                return InputError(cause, Location(self.name, line))
        return InputError(cause, Location(self.name))
