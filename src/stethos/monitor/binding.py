"""Matches a program's inputs to a log's columns, and turns their samples into input values."""

import math
import operator
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

import numpy as np

from stethos._base.names import loose, plain
from stethos._base.options import option
from stethos.errors import InputError, Location
from stethos.runtime.program import Input, Measurement, Program, Requirement, Source
from stethos.trace import Log, Request, Signal, Trace
from stethos.trace.trace import Samples

Block = Callable[..., Callable[..., Any]]
"""A user's block: takes a call's constants, and gives a function from arrays to an array."""

_TESTS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
}
_TESTS |= {">": operator.gt, ">=": operator.ge, "contains": operator.contains}
_NO_EVENT = re.compile(r"[-+−]?(0++[.,]?0*|[.,]0+)(e[-+]?\d+)?|false|f|no|off|nan", re.I)


def request_for(signal: Input, source: Source, column: int) -> Request:
    if signal.role == "event":
        kind: Any = "float" if isinstance(source.operand, float) else "string"
        return Request(signal.name, column, kind, is_counted=True, is_measured=source.tests_limit)
    is_fresh = signal.role == "fresh"  # its count goes on through a silence, which it times
    is_kept = signal.is_kept or is_fresh
    return Request(signal.name, column, signal.kind, signal.members, is_fresh, is_kept=is_kept)


def _is_sensor(signal: Input, source: Source) -> bool:
    """Whether its column should have samples. An event's need not, unless it tests a limit."""
    return signal.role == "level" or source.tests_limit


def converted(signal: Input, source: Source, values: Samples, is_ready: bool = False) -> Samples:
    """Samples as the input takes them: scaled, or as the number of arrivals that each is."""
    if signal.role == "fresh":
        return np.ones(len(values), np.bool_)
    if signal.role == "level":
        is_scaled = (source.times, source.over) != (1, 1)
        return values * source.times / source.over if is_scaled else values
    if isinstance(source.operand, float):
        # A NaN among codes is no message, and one among measurements may have passed the limit.
        in_place_of_nan = np.nan if source.tests_limit else 0.0
        return np.where(
            np.isnan(values), in_place_of_nan, _TESTS[source.test](values, source.operand)
        )
    if source.test:
        _check_spelling(signal, source, set(values.tolist()) - {None}, is_ready)
        hits = [text is not None and _TESTS[source.test](text, source.operand) for text in values]
    else:
        hits = [text is not None and not _NO_EVENT.fullmatch(text) for text in values]
    return np.array(hits, float)


def _check_spelling(signal: Input, source: Source, texts: Iterable[str], is_ready: bool) -> None:
    """Refuse a value that an event's test would miss only for its case or spacing."""
    wanted = str(source.operand)
    for text in sorted(texts):
        if source.test == "contains":
            # Capitals, as in "ERROR", are meant. So is the case of a ready check's messages.
            is_meant = wanted.isupper() or is_ready
            word = rf"(?<!\w){re.escape(wanted)}(?!\w)"
            is_near = not is_meant and wanted not in text and bool(re.search(word, text, re.I))
        else:
            is_near = wanted != text and plain(wanted) == plain(text)
        if is_near:
            raise InputError(
                f"{source.column!r} holds {text!r}, but the event {signal.name} tests for "
                f"{wanted!r}; spell it as the log does"
            )


class Binding:
    """Which column of a log each of a program's inputs comes from.

    A source of messages has no header to settle that, so there all of an input's columns are
    read, and once one has spoken, those listed after it are ignored.
    """

    def __init__(self, program: Program, log: Log, skip_missing: bool = False) -> None:
        self.requests: list[Request] = []
        self.sources: dict[str, Source] = {}
        self.missing: list[Input] = []
        self.defaults: dict[str, float] = {}
        """The values that hold until a message brings another."""
        self._inputs = {signal.name: signal for signal in program.inputs}
        self.is_ready = skip_missing
        self._timed = {program.inputs[position].name for position in program.timed_inputs}
        self._omitted: dict[str, str] = {}  # events whose topic the log lacks, in words
        self._choices: dict[str, list[tuple[str, Source]]] = {}  # by the requests' names
        for signal in program.inputs:
            self._bind(program, log, signal)
            if signal.name in self._choices:
                continue
            if signal.role == "event" and all(log.may_omit(s.column) for s in signal.sources):
                if not self._is_lenient(signal):  # looking for near names takes long
                    self._omitted[signal.name] = log.lacks(signal.column)
            elif signal.role in ("level", "event") and signal.default is None:
                self.missing.append(signal)
        groups = {self._inputs[name].group for name in self._choices} - {""}
        self.absent = [signal for signal in self.missing if signal.group in groups]
        """The instances that the log lacks, of signals of which it has others."""
        self.missing = [signal for signal in self.missing if signal.group not in groups]
        if not skip_missing:
            self._refuse_missing(program, log)

    def _refuse_missing(self, program: Program, log: Log) -> None:
        # An import's inputs have its line. A log that has none of them is of another kind.
        fitting = {self._inputs[name].line for name in self._choices}
        needed = [
            signal for signal in self.missing if not (signal.is_optional and signal.line in fitting)
        ]
        if needed:
            first, *others = needed
            cause = f"{first.name} is missing from {log.name}: {log.lacks(first.column)}"
            if others:
                listed = ", ".join(signal.column for signal in others[:8])
                cause += f" (also missing: {listed}{', …' if others[8:] else ''})"
            raise InputError(cause, Location(program.source, first.line))

    def _bind(self, program: Program, log: Log, signal: Input) -> None:
        for source in signal.sources:
            column = _column(program, log, signal, source.column)
            if column is None:
                continue
            choices = self._choices.setdefault(signal.name, [])
            name = f"{signal.name} or {len(choices)}" if choices else signal.name
            choices.append((name, source))
            request = request_for(signal, source, column)
            is_timed = signal.name in self._timed and name == signal.name
            request = request._replace(name=name, is_c_bool=program.has_c_bools, is_timed=is_timed)
            self.requests.append(request)
            if not log.has_open_columns:
                self.sources[signal.name] = source
                self._check_instances(program, log, signal, source)
                return
            if signal.default is not None:
                self.defaults[signal.name] = signal.default

    def _check_instances(self, program: Program, log: Log, signal: Input, source: Source) -> None:
        """Refuse a log that has more instances than the array, whose last this may be."""
        if not (signal.group and source.beyond) or self._is_lenient(signal):
            return
        if log.has_header and log.find(source.beyond) is not None:
            cause = f"{log.name} also has {source.beyond!r}; make the array {signal.group} larger"
            raise InputError(cause, Location(program.source, signal.line))

    def _is_lenient(self, signal: Input) -> bool:
        """Whether it belongs to ready checks, which are written for more than any one log has."""
        return self.is_ready or signal.is_optional

    def unheard(self, has_value: Collection[str]) -> dict[str, str]:
        """The inputs that should have had a sample, each with what became of it."""
        reasons = {name: f"{name} is never true, as {why}" for name, why in self._omitted.items()}
        for signal in self.never_came():
            reasons[signal.name] = f"no sample of {signal.column!r} ever came"
        for name, source in self.sources.items():
            if _is_sensor(self._inputs[name], source) and name not in has_value:
                reasons[name] = f"{source.column!r} has no value"
        return {
            name: text for name, text in reasons.items() if not self._is_lenient(self._inputs[name])
        }

    def stand_ins(self) -> dict[str, float]:
        """The defaults that stood in for columns."""
        return {
            name: signal.default
            for name, signal in self._inputs.items()
            if name not in self.sources and not self._is_lenient(signal)
            if signal.default is not None and math.isfinite(signal.default)
        }

    def lacks(self, user: Requirement | Measurement) -> list[str]:
        """The columns for want of which a requirement or a measure is skipped."""
        needed = [signal for signal in self.absent if signal.name not in user.spare]
        return [signal.column for signal in self.missing + needed if signal.name in user.inputs]

    def inputs_in(self, piece: Trace) -> dict[str, Signal]:
        """The inputs' samples, from a piece that was read with `requests`."""
        inputs = {}
        for name, choices in self._choices.items():
            parts = []
            end = len(piece)  # the row at which a better source first speaks
            for rank, (request, source) in enumerate(list(choices)):
                signal = piece.signals[request]
                if rank:
                    kept = signal.row_numbers < end
                    signal = Signal(signal.values[kept], signal.row_numbers[kept])
                is_ready = self._is_lenient(self._inputs[name])
                values = converted(self._inputs[name], source, signal.values, is_ready)
                parts.append(Signal(values, signal.rows))
                if len(values) and end == len(piece):
                    self.sources[name] = source
                    del choices[rank + 1 :]
                if len(values):
                    end = 0 if signal.rows is None else int(signal.rows[0])
            inputs[name] = parts[0] if len(parts) == 1 else _in_turn(parts[::-1])
        return inputs

    def complete(self, signals: Mapping[str, Samples], count: int) -> dict[str, Samples]:
        """Every input in order, with a constant for each that the log lacks."""
        return {
            name: signals[name] if name in signals else np.broadcast_to(absent_value(signal), count)
            for name, signal in self._inputs.items()
        }

    def columns_tried(self) -> dict[str, list[str]]:
        """For each input, its columns up to the one that it came from."""
        columns = {}
        for name, signal in self._inputs.items():
            if signal.role == "fresh" and name.removesuffix(".fresh") in self._inputs:
                continue
            tried = signal.sources
            if name in self.sources:
                tried = tried[: tried.index(self.sources[name]) + 1]
            columns[name] = [source.column for source in tried] or [name]
        return columns

    def never_came(self) -> list[Input]:
        """The inputs without a default of which no message brought a sample."""
        silent = (self._inputs[name] for name in self._choices if name not in self.sources)
        groups = {self._inputs[name].group for name in self.sources} - {""}
        return [
            signal
            for signal in silent
            if signal.default is None and signal.role != "fresh" and signal.group not in groups
        ]


def _in_turn(parts: list[Signal]) -> Signal:
    values = np.concatenate([part.values for part in parts])
    return Signal(values, np.concatenate([part.row_numbers for part in parts]))


def absent_value(signal: Input) -> float:
    if signal.role in ("event", "fresh"):
        return 0.0
    return np.nan if signal.default is None else signal.default


def _column(program: Program, log: Log, signal: Input, name: str) -> int | None:
    named = log.find(name) if log.has_header else None
    width = len(log.columns)
    if named is None and log.is_in_memory:
        named = log.find(signal.name.removesuffix(".fresh"))  # by the input's own name
    if named is not None and log.columns[named] != name and _is_taken(program, log, name, named):
        named = None
    if signal.position is not None and (log.is_ordered or named is None):
        if signal.position >= width:
            cause = f"{signal.name} is column {signal.position}, but they end at {width - 1}"
            raise InputError(cause, Location(log.name))
        if named not in (None, signal.position):
            log.warnings.append(
                f"{signal.name} is read from column {signal.position}, not by the header's name"
            )
        return signal.position
    if log.has_header:
        return named
    if width != program.declared_inputs:
        raise InputError(
            f"there is no header, and {width} columns do not match {program.declared_inputs} "
            f"declared inputs; add a header, or give the columns with {option('map_file')}",
            Location(log.name),
        )
    return signal.order


def _is_taken(program: Program, log: Log, name: str, column: int) -> bool:
    """Whether the specification tells this column apart from a name by letter case alone."""
    spelt = log.columns[column]
    return spelt.lower() == name.lower() and any(s.column == spelt for s in program.inputs)


class PythonBlocks:
    """Users' blocks, which make inputs from other inputs before the program runs."""

    def __init__(self, program: Program, blocks: Mapping[str, Block]) -> None:
        self._calls = [
            (signal, blocks[signal.block](*signal.constants))
            for signal in program.inputs
            if signal.block
        ]

    def __bool__(self) -> bool:
        return bool(self._calls)

    def fill(self, signals: dict[str, Samples], steps: int) -> None:
        for signal, function in self._calls:
            arguments = (np.array(signals[name], np.float64) for name in signal.arguments)
            values = signals[signal.name] = np.array(function(*arguments), np.float64)
            if values.shape != (steps,):
                raise InputError(f"the block {signal.block} must give one number for each sample")


class Vocabulary:
    """Strings as numbers. The program's own keep the numbers that it gave them."""

    def __init__(self, strings: Iterable[str]) -> None:
        self.codes = {text: float(code) for code, text in enumerate(strings)}
        self._by_loose = {loose(text): text for text in self.codes}
        self._by_whole = {_whole(text): text for text in self.codes}
        self.near_misses: dict[str, str] = {}

    def code(self, text: str | None) -> float:
        """The number for a log's text. One writer's 3 is the next one's 3.0, so those are equal."""
        if text is None:
            return np.nan
        if text not in self.codes:
            if _whole(text) in self._by_whole:
                return self.codes[self._by_whole[_whole(text)]]
            self.codes[text] = float(len(self.codes))
            if loose(text) in self._by_loose:
                self.near_misses[text] = self._by_loose[loose(text)]
        return self.codes[text]

    def encode(self, samples: Samples) -> Samples:
        if samples.dtype != object:
            return samples
        if not len(samples):
            return np.empty(0)
        starts = np.flatnonzero(np.concatenate([[True], samples[1:] != samples[:-1]]))
        codes = np.array([self.code(text) for text in samples[starts]])
        return np.repeat(codes, np.diff(starts, append=len(samples)))

    @property
    def warnings(self) -> list[str]:
        return [
            f"the log has {seen!r} and the specification {stated!r}: they differ in case or spacing"
            for seen, stated in list(self.near_misses.items())[:5]
        ]


def _whole(text: str) -> str:
    return re.sub(r"^(-?\d+)\.0$", r"\1", text)
