"""Arrays, data frames and `Trace`s, as logs."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from stethos._base.names import loose
from stethos.errors import InputError
from stethos.trace.applying import refuse_for_clock
from stethos.trace.log import HEAD_ROWS, Log, ReadOptions, Request
from stethos.trace.tables import cells
from stethos.trace.time.find import open_clock
from stethos.trace.time.read import Clock, cell_text
from stethos.trace.trace import Samples, Signal, Trace, as_samples


class InMemory(Log):
    """A `Trace`, a mapping to arrays, a structured array, or a pandas, polars or Arrow frame."""

    is_in_memory = True
    is_ordered = False

    def __init__(self, data: Any, options: ReadOptions) -> None:
        super().__init__("the data", options)
        self._trace = data if isinstance(data, Trace) else None
        self.columns = []
        self._data: list[Any] = []
        for name, values in _named_columns(data):
            if isinstance(values, np.ndarray) and values.ndim == 2:
                self.columns += [f"{name}[{i}]" for i in range(values.shape[1])]
                self._data += list(values.T)
            else:
                self.columns.append(str(name))
                self._data.append(values)

    def read(self, requests: Sequence[Request], needs_time: bool) -> Iterator[Trace]:
        signals = {request.name: self._signal(request) for request in requests}
        length = None if self._trace is None else len(self._trace)
        if length is None and self._data:
            length = len(self._data[requests[0].column if requests else 0])
        yield Trace(signals, self._times(requests, needs_time), length)

    def holds_numbers(self, column: int) -> bool:
        data = self._data[column]
        values = data.values if isinstance(data, Signal) else data
        return getattr(getattr(values, "dtype", None), "kind", "O") in "biuf"

    def head(self, column: int) -> list[str]:
        data = self._data[column]
        values = data.values if isinstance(data, Signal) else data
        if not hasattr(values, "__len__"):
            return []
        return [cell_text(cell) for cell in islice(values, HEAD_ROWS)]

    def text_rows(self) -> Iterator[tuple[str, ...]]:
        """Each row's cells as text, which is empty where there is no value."""
        columns = [data.values if isinstance(data, Signal) else data for data in self._data]
        for row in zip(*columns, strict=True):
            yield tuple("" if _is_nan(cell) else cell_text(cell) for cell in row)

    def _column(self, column: int) -> Signal:
        data = self._data[column]
        if isinstance(data, Signal):
            return data
        is_null = _nulls(data)
        if is_null is None or not is_null.any():
            return Signal(as_samples(self.columns[column], data))
        rows = np.flatnonzero(~is_null)
        present = data.iloc[rows] if hasattr(data, "iloc") else _take(data, rows)
        return Signal(as_samples(self.columns[column], present), rows)

    def _signal(self, request: Request) -> Signal:
        values, rows = self._column(request.column)

        def refuse(index: int) -> InputError:
            cause = cells.complaint(values[index], self.columns[request.column], request)
            return self.error(index if rows is None else int(rows[index]), cause)

        if values.dtype.kind in "Mm" and len(values):
            raise refuse(0)  # as a number, it would be in whatever unit the array has
        if values.dtype.kind == "b" and request.kind == "bool":
            return Signal(values, rows)
        if values.dtype.kind in "biuf" and request.kind == "string":
            distinct, places = np.unique(values, return_inverse=True)
            texts = [cells.number_text(number) if number == number else None for number in distinct]
            return Signal(np.array(texts, dtype=object)[places], rows)
        if values.dtype.kind in "biuf":
            if request.kind != "float":
                bad = ~(cells.fits(values, request) | np.isnan(values))
                if bad.any():
                    raise refuse(int(bad.argmax()))
            is_flag = request.kind == "bool" and values.dtype.kind != "f"
            return Signal(values != 0 if is_flag else values.astype(np.float64, copy=False), rows)
        mark = self.options.decimal or "either"
        (read, present), bad_cells = cells.read_cells(values.tolist(), request, mark)
        if bad_cells:
            raise refuse(bad_cells[0])
        if present is not None:
            rows = present if rows is None else rows[present]
        return Signal(read, rows)

    def _times(self, requests: Sequence[Request], needs_time: bool) -> Samples | None:
        if self._trace is not None and self._trace.times is not None and not self.options.time:
            refuse_for_clock(self.options, (), "a log that has its own times")
            return self._trace.times
        clock = open_clock(self, requests, needs_time)
        if clock is None:
            return None
        stamps = self._time_cells(clock.column)
        days = () if clock.day_column is None else self._time_cells(clock.day_column)
        seconds = self._seconds(clock, stamps, days)
        self.warn(*clock.warnings)
        if not (is_bad := np.isnan(seconds)).any():
            return seconds
        if not needs_time:
            self.origin = None
            return None
        row = int(is_bad.argmax())
        day = cell_text(days[row]) if len(days) else ""
        raise self.error(row, clock.complaint(cell_text(stamps[row]), day))

    def _time_cells(self, column: int) -> Samples:
        data = self._data[column]
        if getattr(getattr(data, "dtype", None), "tz", None):
            data = data.to_numpy(dtype="datetime64[ns]")
        return as_samples("the time", data.values if isinstance(data, Signal) else data)

    def _seconds(self, clock: Clock, stamps: Samples, days: Any) -> Samples:
        if not len(stamps):
            return np.empty(0)
        if stamps.dtype.kind == "M":
            self.origin = str(stamps[0])
            stamps = stamps - stamps[0]
        if stamps.dtype.kind == "m":
            return np.asarray(stamps / np.timedelta64(1, "s"))
        if stamps.dtype.kind in "iuf" and clock.is_numeric:
            return clock.from_ticks(stamps.astype(np.float64, copy=False))
        if len(days) and days.dtype.kind == "M":
            days = days.astype("datetime64[D]")
        return clock.from_cells(stamps.tolist(), days)


def _named_columns(data: Any) -> list[tuple[Any, Any]]:
    if isinstance(data, Trace):
        return list(data.signals.items())
    if isinstance(data, Mapping):
        return list(data.items())
    if names := getattr(getattr(data, "dtype", None), "names", None):
        return [(name, data[name]) for name in names]
    if hasattr(data, "collect_schema") and hasattr(type(data), "collect"):  # a lazy polars frame
        data = data.collect()
    if not hasattr(data, "columns"):
        raise InputError("give a log's path, a Trace, a data frame or a mapping to arrays")
    if not hasattr(data, "index"):
        return [(name, data[name]) for name in getattr(data, "column_names", data.columns)]
    named = list(data.items())
    taken = {loose(str(name)) for name, _ in named}
    for level, name in enumerate(data.index.names):
        index = data.index.get_level_values(level)
        if name is not None and loose(str(name)) not in taken:
            named.append((name, index))
        elif name is None and getattr(index.dtype, "kind", "") not in "iufb":
            is_dated = index.dtype.kind in "Mm" and "date" not in taken
            named.append(("date" if is_dated else "", index))
    return named


def _nulls(data: Any) -> Samples | None:
    """Where a frame's column has nulls, which NumPy would turn into NaN, the unknown value."""
    if hasattr(data, "is_null"):  # polars and Arrow
        return np.asarray(data.is_null())
    if hasattr(data, "isna") and getattr(data.dtype, "char", "") not in ("e", "f", "d"):
        return np.asarray(data.isna())
    return None


def _is_nan(cell: Any) -> bool:
    return isinstance(cell, float | np.floating) and cell != cell


def _take(data: Any, rows: Samples) -> Any:
    return data.gather(rows) if hasattr(data, "gather") else data.take(rows)
