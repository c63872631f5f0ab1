"""Arrays, data frames and `Trace`s, as logs."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from stethos.errors import InputError
from stethos.trace import cells
from stethos.trace.clock import find_clock, ticks_per_second, warn_of_unused_clock
from stethos.trace.log import Log, ReadOptions, Request, loose
from stethos.trace.trace import Samples, Signal, Trace, as_samples


class InMemory(Log):
    is_in_memory = True
    is_ordered = False

    def __init__(self, data: Any, options: ReadOptions) -> None:
        super().__init__("the data", options)
        self._trace = data if isinstance(data, Trace) else None
        self._index = getattr(data, "index", None)
        if self._trace is not None:
            named: list[tuple[Any, Any]] = list(self._trace.signals.items())
        elif isinstance(data, Mapping):
            named = list(data.items())
        elif names := getattr(getattr(data, "dtype", None), "names", None):
            named = [(name, data[name]) for name in names]
        elif hasattr(data, "columns"):
            named = [(name, data[name]) for name in getattr(data, "column_names", data.columns)]
            index = getattr(self._index, "name", None)
            if index is not None and all(
                loose(str(index)) != loose(str(name)) for name, _ in named
            ):
                named.append((index, self._index))
        else:
            raise InputError("give a log's path, a Trace, a data frame or a mapping to arrays")
        self.columns, self._data = [], list[Any]()
        for name, values in named:
            is_matrix = isinstance(values, np.ndarray) and values.ndim == 2
            self.columns += (
                [f"{name}[{i}]" for i in range(values.shape[1])] if is_matrix else [str(name)]
            )
            self._data += list(values.T) if is_matrix else [values]

    def read(self, requests: Sequence[Request], needs_time: bool) -> Iterator[Trace]:
        signals = {request.name: self._signal(request) for request in requests}
        length = None if self._trace is None else len(self._trace)
        if length is None and self._data:
            length = len(self._data[requests[0].column if requests else 0])
        yield Trace(signals, self._times(requests, needs_time), length)

    def _column(self, column: int) -> Signal:
        data = self._data[column]
        return data if isinstance(data, Signal) else Signal(as_samples(self.columns[column], data))

    def _signal(self, request: Request) -> Signal:
        values, rows = self._column(request.column)

        def refuse(index: int) -> InputError:
            cause = cells.complaint(values[index], self.columns[request.column], request)
            return self.error(index if rows is None else int(rows[index]), cause)

        if values.dtype.kind in "Mm" and len(values):
            raise refuse(0)  # as a number, it would be in whatever unit the array has
        if values.dtype.kind == "b" and request.kind == "bool":
            return Signal(values, rows)
        if values.dtype.kind in "biuf" and request.kind != "string":
            if request.kind != "float":
                bad = ~(cells.fits(values, request) | np.isnan(values))
                if bad.any():
                    raise refuse(int(bad.argmax()))
            is_flag = request.kind == "bool" and values.dtype.kind != "f"
            return Signal(values != 0 if is_flag else values.astype(np.float64, copy=False), rows)
        # Such columns mostly repeat themselves, so only each change is read.
        listed = values.tolist()
        starts = [i for i, cell in enumerate(listed) if i == 0 or cell is not listed[i - 1]]
        read = np.empty(len(starts), dtype=object)
        for place, index in enumerate(starts):
            try:
                read[place] = cells.read_cell(listed[index], request)
            except ValueError:
                raise refuse(index) from None
        read = np.repeat(read, np.diff([*starts, len(listed)]))
        present = np.not_equal(read, np.array(None))
        if not present.all():
            read, rows = read[present], np.flatnonzero(present) if rows is None else rows[present]
        if request.kind == "string":
            return Signal(np.where(read != read, np.array(None), read), rows)
        return Signal(read.astype(np.float64), rows)

    def _times(self, requests: Sequence[Request], needs_time: bool) -> Samples | None:
        if self._trace is not None and self._trace.times is not None and not self.options.time:
            return self._trace.times
        clock = find_clock(self, requests, needs_time)
        if clock is not None:
            data = self._data[clock]
        elif getattr(getattr(self._index, "dtype", None), "kind", "") in ("M", "m"):
            data = self._index
        else:
            if needs_time:
                warn_of_unused_clock(self, requests)
            return None
        if getattr(getattr(data, "dtype", None), "tz", None):
            data = data.to_numpy(dtype="datetime64[ns]")
        stamps = as_samples("the time", data.values if isinstance(data, Signal) else data)
        if not len(stamps):
            return np.empty(0)
        try:
            stamps = _typed_times(stamps, self.options.time_format)
        except (ValueError, TypeError, OverflowError) as error:
            if needs_time:
                raise InputError(f"the times must be numbers or dates: {error}") from error
            return None
        if stamps.dtype.kind in "iuf" and clock is not None:
            return np.asarray(stamps / ticks_per_second(self, clock, stamps))
        if stamps.dtype.kind == "M":
            self.origin, stamps = str(stamps[0]), stamps - stamps[0]
        return np.asarray(stamps / np.timedelta64(1, "s"))


def _typed_times(stamps: Samples, format: str | None) -> Samples:
    """As numbers, dates or durations. NumPy would take a number in a column of objects for a
    date."""
    if stamps.dtype.kind in "iufm":
        return stamps
    if isinstance(stamps[0], timedelta):
        return stamps.astype("timedelta64[ns]")
    if format and isinstance(stamps[0], str):
        stamps = np.array([datetime.strptime(each, format) for each in stamps])
    elif stamps.dtype == object:
        with suppress(ValueError, TypeError):
            return stamps.astype(np.float64)
    return stamps.astype("datetime64[ns]")
