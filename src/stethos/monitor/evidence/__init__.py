"""The steps of a run, kept so that explanations, margins and measures can compute them again."""

import pickle
import tempfile
import weakref
from collections.abc import Callable, Collection, Iterator, Mapping
from fractions import Fraction
from typing import IO, Any, NamedTuple

import numpy as np

from stethos.monitor.engine.batch import Batch
from stethos.monitor.engine.moments import Moments
from stethos.runtime.program import Program
from stethos.trace.steps import Steps
from stethos.trace.trace import Samples

# The steps of a run, kept so that an explanation can look at them again.
#
# The first few chunks stay in memory and the rest go to a temporary file.

MEMORY_BYTES = 48 << 20


class _Chunk(NamedTuple):
    first: int
    length: int
    stored: Steps | int  # or its place in the file


class Recording:
    """A program's inputs at every moment of a run, and the steps' times."""

    def __init__(self, period: Fraction | None, is_in_memory: bool) -> None:
        self.period = period
        self.start = 0.0
        self.steps = 0
        self.moments = 0
        self.has_times = period is not None
        self.has_moments = False
        self.strings: list[str] = []
        self._has_own_times = False
        self._room = float("inf") if is_in_memory else MEMORY_BYTES
        self._chunks: list[_Chunk] = []
        self._file: IO[bytes] | None = None

    def __getstate__(self) -> dict[str, Any]:
        chunks = [chunk._replace(stored=self._load(chunk)) for chunk in self._chunks]
        return vars(self) | {"_chunks": chunks, "_file": None}

    def add(self, steps: Steps) -> None:
        """Keep the next steps."""
        self.steps += steps.length
        self.moments += steps.moment_count
        self._has_own_times |= steps.times is not None
        self.has_times |= self._has_own_times
        self.has_moments |= not steps.is_plain
        arrays = [*steps.signals.values(), *(steps.sampled or {}).values()]
        arrays += [
            array for array in (steps.times, steps.moments, steps.leads) if array is not None
        ]
        size = sum(array.nbytes for array in arrays if any(array.strides))  # a constant has none
        self._room -= size
        if self._room >= 0 or not size:
            self._chunks.append(_Chunk(steps.first, steps.length, steps))
            return
        if self._file is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        self._chunks.append(_Chunk(steps.first, steps.length, self._file.seek(0, 2)))
        pickle.dump(steps, self._file, protocol=5)

    def _load(self, chunk: _Chunk) -> Steps:
        if isinstance(chunk.stored, Steps):
            return chunk.stored
        assert self._file
        self._file.seek(chunk.stored)
        steps: Steps = pickle.load(self._file)
        return steps

    def replay(self, end: int) -> Iterator[Steps]:
        """The chunks, up to step `end`."""
        for chunk in self._chunks:
            if chunk.first < end:
                yield self._load(chunk).head(end - chunk.first)

    def ends(self, opening: int, closing: int) -> Iterator[Steps]:
        """The chunks that have steps up to `opening`, or from `closing` on."""
        for chunk in self._chunks:
            if chunk.first <= opening or chunk.first + chunk.length > closing:
                yield self._load(chunk)

    def times(self, steps: Samples) -> Samples:
        """Seconds, for steps in rising order."""
        if self.period is not None and not self._has_own_times:
            return seconds_at(steps, self.start, self.period)
        pieces = [np.empty(0)]
        for chunk in self._chunks:
            low, high = np.searchsorted(steps, [chunk.first, chunk.first + chunk.length])
            if low < high and (times := self._load(chunk).times) is not None:
                pieces.append(times[steps[low:high] - chunk.first])
        return np.concatenate(pieces)


class Tap(NamedTuple):
    """Follows one requirement, which does not look ahead, as a run goes on."""

    requirement: int  # its position
    nodes: Collection[int]
    take: Callable[[Samples, Samples, dict[int, Samples], Samples | None], None]
    """Gets each chunk's times and verdicts, the `nodes` at each moment, and each moment's step."""


def times_of(steps: Steps, start: float, period: Fraction | None) -> Samples:
    """The seconds of these steps, or their numbers where there is no clock."""
    if steps.times is not None:
        return steps.times
    numbers = np.arange(steps.first, steps.first + steps.length)
    return numbers if period is None else seconds_at(numbers, start, period)


def seconds_at(steps: Samples, start: float, period: Fraction) -> Samples:
    """The times of steps on a grid, without the noise of floating point."""
    return np.asarray(np.round(start + steps * float(period), 9 if abs(start) < 1e5 else 6))


# A recorded run, computed again for the values of some of its instructions.


def moment_values(
    program: Program,
    recording: Recording,
    nodes: Collection[int],
    end: int,
    constants: Mapping[int, Samples] | None = None,
) -> Iterator[tuple[Steps, dict[int, Samples]]]:
    """Each chunk up to step `end`, and these nodes' values at each of its moments.

    Only a recording that `has_moments` gives verdicts too, and only those that do not look ahead.
    The `constants` stand in place of the program's own at their positions.
    """
    engine = Moments(program, nodes) if recording.has_moments else Batch(program, (), only=nodes)
    engine.constants |= constants or {}
    for steps in recording.replay(end):
        if not nodes:
            yield steps, {}
        elif isinstance(engine, Moments):
            yield steps, engine.feed(steps, nodes)
        else:
            yield steps, engine.feed(list(steps.signals.values()), steps.length, nodes)
