"""Matches a program's inputs to a log's columns, and turns their samples into input values."""

import operator
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from stethos.errors import InputError, Location
from stethos.runtime.program import Input, Program, Source
from stethos.trace import Log, Request, Signal
from stethos.trace.log import loose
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
_NO_EVENT = re.compile(r"[-+−]?(0+[.,]?0*|[.,]0+)(e[-+]?\d+)?|false|f|no|off|nan", re.I)


def request_for(signal: Input, source: Source, column: int) -> Request:
    if signal.role != "event":
        return Request(signal.name, column, signal.kind, signal.members, signal.role == "fresh")
    kind: Any = "float" if isinstance(source.operand, float) else "string"
    return Request(signal.name, column, kind, is_counted=True)


def converted(signal: Input, source: Source, values: Samples) -> Samples:
    """Samples as the input takes them: scaled, or as the number of arrivals that each is."""
    if signal.role == "fresh":
        return np.ones(len(values))
    if signal.role == "level":
        is_scaled = (source.times, source.over) != (1, 1)
        return values * source.times / source.over if is_scaled else values
    if isinstance(source.operand, float):
        return np.asarray(_TESTS[source.test](values, source.operand) & ~np.isnan(values), float)
    if source.test:
        hits = [text is not None and _TESTS[source.test](text, source.operand) for text in values]
    else:
        hits = [text is not None and not _NO_EVENT.fullmatch(text) for text in values]
    return np.array(hits, float)


class Binding:
    def __init__(self, program: Program, log: Log, skip_missing: bool = False) -> None:
        self.requests: list[Request] = []
        self.sources: dict[str, Source] = {}
        self.missing: list[Input] = []
        self._inputs = {each.name: each for each in program.inputs}
        for signal in program.inputs:
            found = ((s, _column(program, log, signal, s.column)) for s in signal.sources)
            if match := next(((s, column) for s, column in found if column is not None), None):
                self.sources[signal.name] = match[0]
                self.requests.append(request_for(signal, *match))
            elif signal.role == "event" and all(log.may_omit(s.column) for s in signal.sources):
                if not skip_missing:
                    log.warnings.append(f"{signal.name} is never true: {log.lacks(signal.column)}")
            elif signal.role in ("level", "event") and signal.default is None:
                self.missing.append(signal)
        if self.missing and not skip_missing:
            first, others = self.missing[0], [each.column for each in self.missing[1:]]
            cause = f"{first.name} is missing from {log.name}: {log.lacks(first.column)}"
            if others:
                cause += f" (also missing: {', '.join(others[:8])}{', …' if others[8:] else ''})"
            raise InputError(cause, Location(program.source, first.line))

    def prepare(self, name: str, signal: Signal) -> Signal:
        values = converted(self._inputs[name], self.sources[name], signal.values)
        return Signal(values, signal.rows)

    def complete(self, signals: Mapping[str, Samples], steps: int) -> dict[str, Samples]:
        """Every input in order, with a constant for each that the log lacks."""
        return {
            name: signals[name] if name in signals else np.broadcast_to(absent_value(each), steps)
            for name, each in self._inputs.items()
        }


def absent_value(signal: Input) -> float:
    if signal.role in ("event", "fresh"):
        return 0.0
    return np.nan if signal.default is None else signal.default


def _column(program: Program, log: Log, signal: Input, name: str) -> int | None:
    named, width = log.find(name) if log.has_header else None, len(log.columns)
    if named is None and log.is_in_memory:
        named = log.find(signal.name.removesuffix(".fresh"))  # by the input's own name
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
            "declared inputs; add a header, or give the columns with --map",
            Location(log.name),
        )
    return signal.order


class PythonBlocks:
    """Users' blocks, which make inputs from other inputs before the program runs."""

    def __init__(self, program: Program, blocks: Mapping[str, Block]) -> None:
        self._calls = [
            (each, blocks[each.block](*each.constants)) for each in program.inputs if each.block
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
        self.near_misses: dict[str, str] = {}

    def code(self, text: str | None) -> float:
        if text is None:
            return np.nan
        if text not in self.codes:
            self.codes[text] = float(len(self.codes))
            if loose(text) in self._by_loose:
                self.near_misses[text] = self._by_loose[loose(text)]
        return self.codes[text]

    def encode(self, samples: Samples) -> Samples:
        if samples.dtype != object:
            return samples
        starts = np.flatnonzero(np.concatenate([[True], samples[1:] != samples[:-1]]))
        codes = np.array([self.code(text) for text in samples[starts]])
        return np.repeat(codes, np.diff(starts, append=len(samples)))

    @property
    def warnings(self) -> list[str]:
        return [
            f"the log has {seen!r} and the specification {own!r}: they differ in case or spacing"
            for seen, own in list(self.near_misses.items())[:5]
        ]
