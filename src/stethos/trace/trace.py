"""Typed, named signals over time."""

from collections.abc import Mapping
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stethos.errors import InputError

Samples = NDArray[Any]
"""Booleans, floats (NaN is unknown), or strings as objects (None is unknown)."""


class Signal(NamedTuple):
    """One signal's samples, and where they stand among a trace's rows."""

    values: Samples
    rows: NDArray[np.intp] | None = None  # each sample's row, unless every row has one

    @property
    def row_numbers(self) -> NDArray[np.intp]:
        """Each sample's row."""
        return np.arange(len(self.values)) if self.rows is None else self.rows


class Trace:
    """Rows of samples, with a time in seconds for each row where that is known.

    >>> trace = Trace.merge({"a": ([0, 2], [5, 7]), "b": ([1], [6])})
    >>> trace.times.tolist(), trace.signals["a"].rows.tolist()
    ([0.0, 1.0, 2.0], [0, 2])
    """

    def __init__(
        self,
        signals: Mapping[str, ArrayLike | Signal],
        times: ArrayLike | None = None,
        length: int | None = None,
    ) -> None:
        self.signals = {
            name: values if isinstance(values, Signal) else Signal(as_samples(name, values))
            for name, values in signals.items()
        }
        self.times = None if times is None else np.asarray(times, dtype=np.float64)
        lengths = {repr(k): len(v.values) for k, v in self.signals.items() if v.rows is None}
        lengths |= {} if self.times is None else {"the times": len(self.times)}
        self._length = next(iter(lengths.values()), 0) if length is None else length
        if any(length != self._length for length in lengths.values()):
            listed = ", ".join(f"{name} has {count}" for name, count in lengths.items())
            raise InputError(f"the signals differ in length: {listed}")

    def __len__(self) -> int:
        return self._length

    def __repr__(self) -> str:
        return f"<Trace of {len(self)} rows: {', '.join(self.signals)}>"

    def between(self, first: int, end: int) -> "Trace":
        """The rows from `first` up to `end`."""
        signals = {}
        for name, (values, rows) in self.signals.items():
            if rows is None:
                signals[name] = Signal(values[first:end])
            else:
                low, high = np.searchsorted(rows, [first, end])
                signals[name] = Signal(values[low:high], rows[low:high] - first)
        return Trace(signals, None if self.times is None else self.times[first:end], end - first)

    def followed_by(self, *later: "Trace") -> "Trace":
        """These rows, and then those of other traces of the same signals."""
        traces = (self, *later)
        *starts, length = accumulate(map(len, traces), initial=0)
        signals = {}
        for name in self.signals:
            parts = [trace.signals[name] for trace in traces]
            rows = None
            if any(part.rows is not None for part in parts):
                placed = zip(parts, starts, strict=True)
                rows = np.concatenate([part.row_numbers + start for part, start in placed])
            signals[name] = Signal(np.concatenate([part.values for part in parts]), rows)
        stamps = [trace.times for trace in traces if trace.times is not None]
        return Trace(
            signals, np.concatenate(stamps) if len(stamps) == len(traces) else None, length
        )

    @classmethod
    def merge(cls, signals: Mapping[str, tuple[ArrayLike, ArrayLike]]) -> "Trace":
        """One trace from signals that each have their own (times, values).

        Where a signal repeats a time, each of its samples gets a row.
        """
        stamps = {name: np.asarray(times, np.float64) for name, (times, _) in signals.items()}
        values = {name: as_samples(name, values) for name, (_, values) in signals.items()}
        times = np.unique(np.concatenate([np.empty(0), *stamps.values()]))
        places = {}
        rows_needed = np.ones(len(times), np.intp)
        for name, times_of in stamps.items():
            if len(values[name]) != len(times_of) or not np.all(times_of[1:] >= times_of[:-1]):
                raise InputError(f"{name!r} needs one time for each value, in rising order")
            places[name] = np.searchsorted(times, times_of)
            rows_needed = np.maximum(rows_needed, np.bincount(places[name], None, len(times)))
        first_rows = np.cumsum(rows_needed) - rows_needed
        merged = {}
        for name, place in places.items():
            repeat = np.arange(len(place)) - np.searchsorted(place, place)
            merged[name] = Signal(values[name], first_rows[place] + repeat)
        return cls(merged, np.repeat(times, rows_needed))


def as_samples(name: str, values: ArrayLike) -> Samples:
    if np.ma.isMaskedArray(values):
        values = np.ma.asarray(values).tolist()  # a masked sample becomes None: no sample
    try:
        samples = np.asarray(values)
    except ValueError:  # rows of different lengths
        samples = np.empty((0, 0))
    if samples.dtype.kind in "US":
        samples = np.asarray(values, dtype=object)
    if samples.ndim != 1:
        raise InputError(f"{name!r} must be a sequence with one value a row")
    return samples
