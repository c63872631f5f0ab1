"""What a log holds, and chosen signals as one aligned table."""

import re
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from fractions import Fraction
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from stethos._base.files import PathLike
from stethos._base.options import option
from stethos._base.status import exit_status
from stethos._base.typed import Kind
from stethos._base.units import parse_period
from stethos.errors import InputError
from stethos.trace import open_log
from stethos.trace.coverage import Loss
from stethos.trace.flight.topics import TopicLog, is_derived
from stethos.trace.log import Log, ReadOptions, Request
from stethos.trace.steps.sampler import Sampler
from stethos.trace.time.find import possible_clocks
from stethos.trace.trace import Samples
from stethos.trace.writer import write_table

_COLUMNS_A_READ = 4096  # bounds the memory of a very wide table


class SignalSummary(NamedTuple):
    """A signal's number of samples, usual rate and finite range."""

    name: str
    samples: int
    rate: float | None  # in Hz
    low: float | None
    high: float | None
    note: str = ""


class Inventory(NamedTuple):
    """What `signals` found in a log or, where it has a `path`, how many `rows` it wrote there."""

    signals: list[SignalSummary]
    left_out: list[Loss]
    warnings: list[str]
    path: str | None = None
    rows: int = 0

    @property
    def exit_status(self) -> int:
        """3 if the log has no sample, and otherwise 0."""
        has_samples = self.rows > 0 or any(signal.samples for signal in self.signals)
        return exit_status(has_finding=False, is_covered=has_samples)

    def to_json(self) -> dict[str, Any]:
        """What `stethos signals --json` prints."""
        notes = {"left_out": [loss._asdict() for loss in self.left_out], "warnings": self.warnings}
        if self.path is not None:
            return {"path": self.path, "rows": self.rows, **notes}
        return {"signals": [signal._asdict() for signal in self.signals], **notes}


def signals(
    log: Any,
    names: Sequence[str] = (),
    *,
    export: PathLike | None = None,
    rate: str | None = None,
    reading: ReadOptions | None = None,
) -> Inventory:
    """List a log's signals with their rates and ranges, or export some as one table.

    Args:
        log: A file, a `Trace`, a data frame, or a mapping from names to arrays.
        names: The signals that are wanted, or patterns such as "ATT.*". By default, all.
        export: A file to write them to, in place of the list.
        rate: That table's rate, such as "10Hz". By default, that of the fastest signal.
        reading: How to read a log's clock and numbers.

    Returns:
        Each signal with its number of samples, its rate in Hz and its range.

    >>> signals({"volts": [11.5, 12.5]}).signals[0].high
    12.5
    """
    period = _period(rate) if rate else None
    if export and not names:
        raise InputError("name the signals to export")
    opened = open_log(log, (), reading)
    columns = choose(opened, [names] if isinstance(names, str) else names)
    rows = _export(opened, columns, export, period) if export else 0
    extents = {} if export else _extents(opened, columns)
    summaries = [extent.summary(opened, opened.columns[at]) for at, extent in extents.items()]
    warnings = [*dict.fromkeys(opened.warnings), *(f"left out: {loss}" for loss in opened.losses)]
    return Inventory(summaries, opened.losses, warnings, str(export) if export else None, rows)


def _period(rate: str) -> Fraction:
    try:
        period = parse_period(rate if rate[-1].isalpha() else f"{rate}Hz")
    except InputError:
        period = None
    if not period:
        raise InputError(f"{rate!r} is no rate; write one such as 10Hz")
    return period


def choose(log: Log, patterns: Sequence[str]) -> list[int]:
    """Columns by name, or by a pattern with *. Without any, all of them."""
    chosen: list[int] = []
    for pattern in patterns:
        matches = _matches(log, pattern)
        chosen += matches if matches and "*" in pattern else matches[:1] or [log.require(pattern)]
    return list(dict.fromkeys(chosen)) if patterns else list(range(len(log.columns)))


def _matches(log: Log, pattern: str) -> list[int]:
    spellings = [pattern]
    if isinstance(log, TopicLog):
        if is_derived(pattern):
            log.vehicle()  # which adds the derived topics
        # The names of instance 0 have no number.
        spellings.append(re.sub(r"^([^.\[]*)\[[*0]\]\.", r"\1.", pattern))
    globs = [spelling.lower().replace("[", "[[]") for spelling in spellings]
    names = [name.lower() for name in log.columns]
    return [i for i, name in enumerate(names) if any(fnmatchcase(name, glob) for glob in globs)]


class _Extent:
    """A signal's count, range and intervals, gathered piece by piece."""

    def __init__(self, kind: Kind) -> None:
        self.kind = kind
        self._count = 0
        self._extremes: list[float] = []
        self._intervals: list[float] = []
        self._is_text = False

    def add(self, times: Samples | None, values: Samples) -> None:
        self._count += len(values)
        self._is_text = values.dtype == object
        finite = values[:0] if self._is_text else values[np.isfinite(values)]
        if len(finite):
            self._extremes += [float(finite.min()), float(finite.max())]
        if times is not None and len(times) > 1:
            self._intervals.append(float(np.median(np.diff(times))))

    def summary(self, log: Log, name: str) -> SignalSummary:
        interval = float(np.median(self._intervals)) if self._intervals else 0.0
        note = "text" if self._is_text else ""
        if isinstance(log, TopicLog) and log.find(name) is None:
            note = log.lacks(name)
        rate = 1 / interval if interval > 0 else None
        low = min(self._extremes, default=None)
        high = max(self._extremes, default=None)
        return SignalSummary(name, self._count, rate, low, high, note)


def _extents(log: Log, columns: Sequence[int]) -> dict[int, _Extent]:
    """Each column, read as the first of float, bool and string as which all of it can be."""
    extents: dict[int, _Extent] = {}
    if isinstance(log, TopicLog):
        for column in columns:
            times, values = log.samples(column)
            extents[column] = _Extent("string" if values.dtype == object else "float")
            extents[column].add(times, values)
        return extents
    # A fault of the whole file is met by this, and not by halving.
    check_file = cache(partial(_read, log, columns[-1:], "string"))
    for rest in _groups(log, columns):
        for kind in ("float", "bool"):
            extents |= _readable(log, rest, kind, check_file)
            rest = [column for column in rest if column not in extents]
        extents |= _read(log, rest, "string")
    return {column: extents[column] for column in columns}


def _groups(log: Log, columns: Sequence[int]) -> Iterator[list[int]]:
    """Columns that begin alike, since a read has one decimal mark, and one that fails is slow."""
    clocks = set(possible_clocks(log, [], needs_time=False))
    by_start: dict[tuple[bool, ...], list[int]] = {}
    for column in columns:
        if column in clocks:
            yield [column]  # a column that is read as a signal gives no times to the others
            continue
        numeric = "".join(cell for cell in log.head(column) if cell[-1:].isdigit())
        by_start.setdefault((bool(numeric), "," in numeric, "." in numeric), []).append(column)
    for alike in by_start.values():
        for first in range(0, len(alike), _COLUMNS_A_READ):
            yield alike[first : first + _COLUMNS_A_READ]


def _readable(
    log: Log, columns: Sequence[int], kind: Kind, check_file: Callable[[], object]
) -> dict[int, _Extent]:
    """Those of the columns that can be read as this kind, found by halving a group that cannot."""
    try:
        return _read(log, columns, kind)
    except InputError:
        check_file()
    if not (half := len(columns) // 2):
        return {}
    first = _readable(log, columns[:half], kind, check_file)
    return first | _readable(log, columns[half:], kind, check_file)


def _read(log: Log, columns: Sequence[int], kind: Kind) -> dict[int, _Extent]:
    extents = {column: _Extent(kind) for column in columns}
    requests = [Request(str(column), column, kind) for column in columns]
    for trace in log.read(requests, needs_time=False) if requests else ():
        for request in requests:
            values, rows = trace.signals[request.name]
            times = trace.times if trace.times is None or rows is None else trace.times[rows]
            extents[request.column].add(times, values)
    return extents


def _export(log: Log, columns: Sequence[int], path: PathLike, period: Fraction | None) -> int:
    """Write a row a step, as CSV, TSV, JSON lines or Parquet. Gives the number of rows."""
    named = {log.columns[column]: log.require(log.columns[column]) for column in columns}
    extents = _extents(log, list(named.values()))
    requests = [Request(name, column, extents[column].kind) for name, column in named.items()]
    fastest = None if period else log.fastest_period(requests)
    sampler = Sampler(log, requests, period or fastest, is_own_rate=bool(fastest))
    write_table(path, _pieces(sampler))
    log.warnings += sampler.warnings
    if shared := sampler.ledger.shared_steps:
        hint = "" if fastest else f"; a higher {option('rate')} keeps more"
        log.warnings.append(f"{shared:,} rows have only the last of several samples{hint}")
    return sampler.steps


def _pieces(sampler: Sampler) -> Iterator[dict[str, Samples]]:
    for steps in sampler:
        ends = steps.ends
        signals = {name: values[ends] for name, values in steps.signals.items()}
        times = steps.times
        if sampler.period:
            numbers = np.arange(steps.first, steps.first + steps.length)
            times = np.round(sampler.start + numbers * float(sampler.period), 6)
        yield signals if times is None else {"time": times} | signals | {"time": times}
