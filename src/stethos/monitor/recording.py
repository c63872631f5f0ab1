"""The steps of a run, kept so that an explanation can look at them again.

The first few chunks stay in memory and the rest go to a temporary file.
"""

import pickle
import tempfile
import weakref
from collections.abc import Iterator
from fractions import Fraction
from typing import IO

import numpy as np

from stethos.trace.align import Steps
from stethos.trace.trace import Samples

MEMORY_BYTES = 48 << 20


class Recording:
    def __init__(self, period: Fraction | None, is_in_memory: bool) -> None:
        self.period = period
        self.start = 0.0
        self.has_times = period is not None
        self.strings: list[str] = []
        self._room = float("inf") if is_in_memory else MEMORY_BYTES
        self._chunks: list[tuple[int, int, Steps | int]] = []
        self._file: IO[bytes] | None = None

    def add(self, steps: Steps) -> None:
        self.has_times |= steps.times is not None
        arrays = [*steps.signals.values(), *([] if steps.times is None else [steps.times])]
        self._room -= sum(array.nbytes for array in arrays)
        if self._room >= 0:
            self._chunks.append((steps.first, steps.length, steps))
            return
        if self._file is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        self._chunks.append((steps.first, steps.length, self._file.seek(0, 2)))
        pickle.dump(steps, self._file, protocol=5)

    def _load(self, stored: Steps | int) -> Steps:
        if isinstance(stored, Steps):
            return stored
        assert self._file
        self._file.seek(stored)
        steps: Steps = pickle.load(self._file)
        return steps

    def replay(self, end: int) -> Iterator[tuple[int, int, list[Samples]]]:
        """The first step, length and inputs of each chunk, up to step `end`."""
        for first, length, stored in self._chunks:
            if first < end:
                length = min(length, end - first)
                yield first, length, [each[:length] for each in self._load(stored).signals.values()]

    def times(self, steps: Samples) -> Samples:
        """Seconds, for steps in rising order."""
        if self.period is not None:
            return seconds_at(steps, self.start, self.period)
        found = [np.empty(0)]
        for first, length, stored in self._chunks:
            low, high = np.searchsorted(steps, [first, first + length])
            if low < high and (times := self._load(stored).times) is not None:
                found.append(times[steps[low:high] - first])
        return np.concatenate(found)


def seconds_at(steps: Samples, start: float, period: Fraction) -> Samples:
    return np.asarray(np.round(start + steps * float(period), 9 if abs(start) < 1e5 else 6))
