"""Matches a program's inputs to a log's columns, and its strings to numbers."""

from collections.abc import Iterable

import numpy as np

from stethos.errors import InputError, Location
from stethos.runtime.program import Input, Program
from stethos.trace import Log, Request
from stethos.trace.log import loose
from stethos.trace.trace import Samples


def requests_for(program: Program, log: Log) -> list[Request]:
    columns = [_column(program, log, each) for each in program.inputs]
    missing = [each for each, at in zip(program.inputs, columns, strict=True) if at is None]
    if missing:
        first, others = missing[0], [each.column for each in missing[1:]]
        cause = f"{first.name} is missing from {log.name}: {log.lacks(first.column)}"
        if others:
            cause += f" (also missing: {', '.join(others[:8])}{', …' if others[8:] else ''})"
        raise InputError(cause, Location(program.source, first.line))
    return [
        Request(each.name, column or 0, each.kind, each.members)
        for each, column in zip(program.inputs, columns, strict=True)
    ]


def _column(program: Program, log: Log, signal: Input) -> int | None:
    named, width = log.find(signal.column) if log.has_header else None, len(log.columns)
    if named is None and log.is_in_memory:
        named = log.find(signal.name)  # from Python, by the input's own name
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
