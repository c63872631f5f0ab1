"""Gathers a stream's samples into the input values of one step.

The C binding reads a plain, complete sample by itself, and leaves every other to this.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from stethos._base.names import loose
from stethos.errors import InputError
from stethos.monitor.binding import (
    Block,
    PythonBlocks,
    Vocabulary,
    absent_value,
    converted,
    request_for,
)
from stethos.monitor.result import Blindness
from stethos.runtime.program import Input, Program, Source
from stethos.trace import Log, open_log
from stethos.trace.coverage import LEAST_SILENT_STEPS, Patience, SilenceWatch, lapse_text
from stethos.trace.log import index_of
from stethos.trace.tables import cells
from stethos.trace.time.find import open_clock
from stethos.trace.time.read import Clock, cell_text


class StepInputs:
    """Reads the samples of `Stream.step`, by the rules of a frame's cells."""

    def __init__(self, program: Program, blocks: Mapping[str, Block]) -> None:
        self.vocabulary = Vocabulary(program.strings)
        self.is_plain = all(
            signal.role == "level"
            and signal.default is None
            and signal.sources == (Source(signal.column),)
            for signal in program.inputs
        )
        self._inputs = program.inputs
        self._has_c_bools = program.has_c_bools
        # Once a source has spoken, the ones listed after it are ignored.
        self._ranks = [len(signal.sources) for signal in self._inputs]
        self._blocks = PythonBlocks(program, blocks)
        self._arguments = {signal.name: np.array([absent_value(signal)]) for signal in self._inputs}

    def read(self, sample: Mapping[str, Any]) -> list[float | None]:
        """Each input's value in a sample, or None where it has none."""
        if not hasattr(sample, "keys"):
            raise InputError(f"a sample maps names to values, and is no {type(sample).__name__}")
        keys = list(map(str, sample.keys()))
        cells = [self._find(position, sample, keys) for position in range(len(self._inputs))]
        for position, (rank, value) in enumerate(cells):
            if value is not None and rank < len(self._inputs[position].sources):
                self._ranks[position] = rank
        values = [value for _, value in cells]
        return self._with_blocks(values) if self._blocks else values

    def _find(
        self, position: int, sample: Mapping[str, Any], keys: list[str]
    ) -> tuple[int, float | None]:
        """The rank of the input's best source that the sample names, and its value."""
        signal = self._inputs[position]
        own_name = Source(signal.name.removesuffix(".fresh"))
        for rank, source in enumerate([*signal.sources, own_name][: self._ranks[position] + 1]):
            key = index_of(tuple(keys)).find(source.column)
            if key is not None and not signal.block:
                return rank, self._value(signal, source, keys[key], sample[keys[key]])
        return 0, None

    def _value(self, signal: Input, source: Source, key: str, cell: Any) -> float | None:
        request = request_for(signal, source, 0)._replace(is_c_bool=self._has_c_bools)
        (values, _), bad_cells = cells.read_cells([cell], request, "either")
        if bad_cells:
            raise InputError(cells.complaint(cell, key, request))
        if not len(values):
            return None
        return float(self.vocabulary.encode(converted(signal, source, values))[0])

    def _with_blocks(self, values: list[float | None]) -> list[float | None]:
        for signal, value in zip(self._inputs, values, strict=True):
            if value is not None or signal.role != "level":
                self._arguments[signal.name] = np.array([value or 0.0])
        self._blocks.fill(self._arguments, 1)
        return [
            float(self._arguments[signal.name][0]) if signal.block else value
            for signal, value in zip(self._inputs, values, strict=True)
        ]


class SampleClock:
    """Gives a sample's time in seconds. `key` is set where that is just the value under it."""

    def __init__(self, log: Log, clock: Clock) -> None:
        self._clock = clock
        self._keys = [log.columns[at] for at in (clock.column, clock.day_column) if at is not None]
        is_in_seconds = clock.is_numeric and clock.from_ticks(np.ones(1))[0] == 1
        self.key = self._keys[0] if is_in_seconds else None

    @classmethod
    def of(cls, sample: Mapping[str, Any], program: Program) -> "SampleClock | None":
        """The clock of samples like this one, if they have one that is no input."""
        if not hasattr(sample, "keys"):
            return None
        signals = {loose(source.column) for signal in program.inputs for source in signal.sources}
        others = {
            key: [cell] for key, cell in dict(sample).items() if loose(str(key)) not in signals
        }
        log = open_log(others)
        clock = open_clock(log, (), needs_time=bool(program.period)) if others else None
        return None if clock is None else cls(log, clock)

    def __call__(self, sample: Mapping[str, Any]) -> float:
        stamp, *day = (sample.get(key) for key in self._keys)
        seconds = float(self._clock.from_cells([stamp], day)[0])
        if math.isnan(seconds):
            raise InputError(self._clock.complaint(cell_text(stamp), "".join(map(cell_text, day))))
        return seconds


class Holding:
    """What becomes of the inputs that a stream's samples leave out, where each sample is a step.

    It hears only of the samples that are not plain and complete. All between those were.
    """

    def __init__(self, program: Program) -> None:
        self.blindness = Blindness()
        self._inputs = program.inputs
        self._watches = [SilenceWatch() for _ in program.inputs]
        self._first_known: dict[str, int] = {}
        self._patience = Patience(LEAST_SILENT_STEPS if program.period else 0, 1)
        self._steps = 0
        self._silent_limits: set[str] = set()
        self._are_unknown = [False] * len(program.inputs)

    def catch_up(self, step: int) -> None:
        """Enter that each sample up to this step was complete."""
        if step > self._steps:
            for signal, watch in zip(self._inputs, self._watches, strict=True):
                watch.take_each_row(self._steps, step, self._patience)
                self._first_known.setdefault(signal.name, self._steps)
            self._are_unknown = [False] * len(self._inputs)
        self._steps = step

    def complete(self, values: list[float | None], step: int) -> list[float | None]:
        """A step's values, with those that are stale unknown. None stands for one that holds."""
        self.catch_up(step)
        self._steps += 1
        return [self._complete(position, value, step) for position, value in enumerate(values)]

    def _complete(self, position: int, value: float | None, step: int) -> float | None:
        signal = self._inputs[position]
        if signal.role in ("event", "fresh"):
            if value is not None and math.isnan(value):
                self.blindness.note(signal.name, step, step)
            if signal.is_limit and self._is_stale(position, value, step):
                self._silent_limits.add(signal.name)
            return value or 0.0
        if self._is_stale(position, value, step) and not signal.is_kept:
            value = math.nan
        if value is not None:
            self._are_unknown[position] = math.isnan(value)
        if self._are_unknown[position] and signal.name in self._first_known:
            self.blindness.note(signal.name, step, step)
        elif value is not None and not math.isnan(value):
            self._first_known.setdefault(signal.name, step)
        return value

    def _is_stale(self, position: int, value: float | None, step: int) -> bool:
        times = np.empty(0) if value is None else np.array([step])
        return bool(self._watches[position].take(times, step, self._patience)[-1] < math.inf)

    def unjudged(self) -> frozenset[str]:
        """The events whose sensors fell silent, or never had a sample."""
        limits = ((at, signal.name) for at, signal in enumerate(self._inputs) if signal.is_limit)
        return frozenset(self._silent_limits).union(
            name for at, name in limits if not self.has_sampled(at)
        )

    def has_sampled(self, position: int) -> bool:
        """Whether an input has had a sample."""
        return self._watches[position].latest is not None

    def unheard(self) -> dict[str, str]:
        """The inputs that never had a value, in words. An instance may be left out altogether."""
        return {
            signal.name: f"{signal.column!r} has no value"
            for position, signal in enumerate(self._inputs)
            if signal.role == "level" and signal.name not in self._first_known
            if self.has_sampled(position) or (signal.default is None and not signal.group)
        }

    def lapsed(self) -> dict[str, str]:
        """The inputs with a pause that is out of all proportion, in words."""
        return {
            signal.name: lapse_text(signal.name, length, "steps")
            for signal, watch in zip(self._inputs, self._watches, strict=True)
            if signal.is_limit or (signal.role == "level" and not signal.is_kept)
            if (length := watch.lapse(self._steps - 1, self._patience))
        }

    def late(self) -> set[str]:
        """The inputs whose first known sample came late."""
        return {
            signal.name
            for signal, watch in zip(self._inputs, self._watches, strict=True)
            if watch.is_late(self._first_known.get(signal.name, 0), self._patience)
        }
