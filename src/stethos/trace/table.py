"""Tables in files, read by DuckDB a piece at a time and by each signal's declared type."""

import os
import re
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import duckdb
import nanoarrow
import numpy as np

from stethos.errors import InputError, Location
from stethos.trace import cells
from stethos.trace.clock import (
    TIME_OF_DAY,
    compact_format,
    date_readings,
    find_clock,
    ticks_per_second,
    warn_of_unused_clock,
)
from stethos.trace.log import Log, Request, loose
from stethos.trace.trace import Samples, Signal, Trace

_NO_DATE = -(2**62)
_MIDNIGHT = "[ T]0?0:00(:00)?$"  # as spreadsheets write a date
_DTYPES = {"g": np.float64, "c": np.int8, "l": np.int64}
_NUMBER_TYPES = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL.*|BOOLEAN")


def connect() -> duckdb.DuckDBPyConnection:
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    # Sharing subexpressions would compute a cell's slow spellings even where the usual one fits.
    lazy = {"disabled_optimizers": "common_subexpressions"}
    return duckdb.connect(config={**offline, **lazy, "python_enable_replacements": False})


def path_sql(path: str) -> str:
    """DuckDB reads a path as a pattern."""
    return cells.quoted(re.sub(r"([*?[])", r"[\1]", os.path.abspath(path)))


class Table(Log):
    _date: int | None = None  # the column that gives a time of day its day

    @cached_property
    def connection(self) -> duckdb.DuckDBPyConnection:
        return connect()

    @abstractmethod
    def _rows_sql(self) -> str:
        """What follows FROM."""

    @abstractmethod
    def _cell_sql(self, column: int) -> str: ...

    def _type(self, column: int) -> str:
        return "VARCHAR"

    def decimal_mark(self, columns: list[int]) -> cells.Decimal:
        return self.options.decimal or "."

    def _repair(self) -> bool:
        """After DuckDB fails: raise the exact error, or make the rows readable and say so."""
        return False

    def _text_sql(self, column: int) -> str:
        return f"{self._cell_sql(column)}::VARCHAR"

    def _first_cell(self, column: int) -> str:
        return self.cell(0, column)

    def cell(self, row: int, column: int) -> str:
        for (texts,) in self._pieces([self._text_sql(column)], f"LIMIT 1 OFFSET {row}"):
            return str(texts[0] or "").strip()
        return ""

    def text_rows(self, columns: Sequence[int] | None = None) -> Iterator[tuple[str | None, ...]]:
        """Each row's cells as trimmed text, with None for an empty one."""
        chosen = range(len(self.columns)) if columns is None else columns
        for piece in self._pieces([self._string_sql(column) for column in chosen]):
            yield from zip(*piece, strict=True)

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
                relation = cursor.sql(f"SELECT {names} FROM {self._rows_sql()} {limit}")
                passed = 0
                for batch in nanoarrow.c_array_stream(relation):
                    skip, passed = delivered - passed, passed + len(batch)
                    if passed > delivered:
                        delivered = passed
                        yield [_samples(child)[skip:] for child in batch.children]
                return
            except (duckdb.Error, RuntimeError, UnicodeDecodeError) as error:
                if not self._repair():
                    raise self._unreadable(error) from error

    def _unreadable(self, error: Exception) -> InputError:
        cause = str(error).split("\n")[0].rpartition("Error: ")[2]
        return InputError(f"cannot be read: {cause}", Location(self.name))

    def _string_sql(self, column: int) -> str:
        return f"nullif({cells.trimmed_sql(self._text_sql(column))}, '')"

    def _signal_sql(self, request: Request, decimal: cells.Decimal) -> str:
        column = request.column
        if request.kind == "string":
            return self._string_sql(column)
        if _NUMBER_TYPES.fullmatch(self._type(column)):
            return f"coalesce({self._cell_sql(column)}::DOUBLE, {cells.EMPTY})"
        if request.kind == "bool":
            return cells.bool_sql(self._text_sql(column))
        return cells.number_sql(self._text_sql(column), decimal, cells.member_words(request))

    def read(self, requests: Sequence[Request], needs_time: bool) -> Iterator[Trace]:
        clock = find_clock(self, requests, needs_time)
        if clock is None and needs_time:
            warn_of_unused_clock(self, requests)
        numeric = [each.column for each in requests if each.kind in ("int", "float")]
        decimal = self.decimal_mark(numeric + ([] if clock is None else [clock]))
        selected = [self._signal_sql(request, decimal) for request in requests]
        readings, to_seconds = self._clock_sql(clock, decimal, needs_time)
        row = 0
        for piece in self._pieces(selected + readings or ["0::TINYINT"]):
            signals = {
                request.name: self._signal(request, samples, row)
                for request, samples in zip(requests, piece, strict=False)
            }
            times = to_seconds(piece[len(requests) :], row) if readings else None
            yield Trace(signals, times, len(piece[0]))
            row += len(piece[0])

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

    def _clock_sql(
        self, clock: int | None, decimal: cells.Decimal, needs_time: bool
    ) -> tuple[list[str], Callable[[list[Samples], int], Samples]]:
        """SQL for the ways to read the time column, and what turns their results into seconds."""
        first = "" if clock is None else self._first_cell(clock)
        if clock is None or not (first or needs_time):
            return [], lambda readings, row: readings[0]
        stated = self.options.time_format
        if not (stated or self.options.time_unit):
            stated = compact_format(self.columns[clock], first)
        if re.fullmatch(r"([-+−]?[\d.,]+(e[-+]?\d+)?)?", first, re.I) and first.count(".") < 2:
            sql = self._signal_sql(Request("the time", clock, "float"), decimal)
            if not stated:
                return [sql], _Numbers(self, clock)
        readings = []
        dates = [i for i, name in enumerate(self.columns) if loose(name) == "date" and i != clock]
        if dates and TIME_OF_DAY.fullmatch(first) and (not stated or "%d" in stated):
            day = f"regexp_replace({self._string_sql(dates[0])}, '{_MIDNIGHT}', '')"
            both = f"{day} || ' ' || {self._string_sql(clock)}"
            dated = f"{re.sub(_MIDNIGHT, '', self._first_cell(dates[0]))} {first}"
            if readings := date_readings(both, dated, stated):
                first, self._date = dated, dates[0]
        readings = readings or date_readings(self._text_sql(clock), first, stated)
        if not stated and re.fullmatch(r"\d\d?:\d\d", first):
            self.warnings.append(
                f"{first!r} is read as hours and minutes; --time-format '%M:%S' overrides that"
            )
        if not readings and (needs_time or self.options.time):
            raise self._bad_time(0, clock)
        if readings:
            self.origin = first
            self.connection.execute("SET GLOBAL TimeZone = 'UTC'")
        return [f"coalesce(epoch_us({each}), {_NO_DATE})" for each in readings], _Dates(self, clock)

    def _time_cell(self, row: int, clock: int) -> str:
        return " ".join(self.cell(row, each) for each in (self._date, clock) if each is not None)

    def _bad_time(self, row: int, clock: int) -> InputError:
        for each in (clock, self._date):
            if each is not None and not self.cell(row, each):
                return self.error(row, f"the time column {self.columns[each]!r} is empty")
        cell, name = self._time_cell(row, clock), self.columns[clock]
        return self.error(
            row,
            f"{name!r} holds {cell[:60]!r}, which is not a time in the column's spelling; "
            "--time names another column, and --time-format a spelling of dates",
        )


class _Numbers:
    def __init__(self, table: Table, clock: int) -> None:
        self._table, self._clock, self._per_second = table, clock, 0.0

    def __call__(self, readings: list[Samples], row: int) -> Samples:
        (ticks,) = readings
        bad = ~np.isfinite(ticks) | (ticks == cells.BAD) | (ticks == cells.EMPTY)
        if bad.any():
            raise self._table._bad_time(row + int(bad.argmax()), self._clock)
        self._per_second = self._per_second or ticks_per_second(self._table, self._clock, ticks)
        return ticks if self._per_second == 1 else ticks / self._per_second


class _Dates:
    """Keeps the readings that fit every row, and objects only where those disagree."""

    def __init__(self, table: Table, clock: int) -> None:
        self._table, self._clock = table, clock
        self._origins: dict[int, int] = {}

    def __call__(self, readings: list[Samples], row: int) -> Samples:
        origins = self._origins or {i: each[0] for i, each in enumerate(readings)}
        fitting = {i: at for i, at in origins.items() if not (readings[i] == _NO_DATE).any()}
        if not fitting:
            row += max(int((readings[i] == _NO_DATE).argmax()) for i in origins)
            raise self._table._bad_time(row, self._clock)
        rising = {i: at for i, at in fitting.items() if (np.diff(readings[i]) >= 0).all()}
        self._origins = rising or dict([next(iter(fitting.items()))])
        elapsed, *others = (readings[i] - origin for i, origin in self._origins.items())
        for other in others:
            if (other != elapsed).any():
                row += int((other != elapsed).argmax())
                raise self._table.error(
                    row,
                    f"{self._table._time_cell(row, self._clock)!r} can be day first or "
                    "month first; state which, as in --time-format '%d/%m/%Y %H:%M:%S'",
                )
        return np.asarray(elapsed / 1e6)


def _samples(array: Any) -> Samples:
    dtype = _DTYPES.get(array.schema.format)
    if dtype is None:
        return np.array(nanoarrow.Array(array).to_pylist(), dtype=object)
    values = np.frombuffer(array.view().buffer(1), dtype)
    return values[array.offset : array.offset + len(array)]
