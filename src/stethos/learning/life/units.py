"""Recordings of units, each from when it was new until it failed or was withdrawn."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from stethos._base.options import option
from stethos._base.units import SECONDS
from stethos.errors import InputError, Location
from stethos.learning.detector.recordings import (
    Choice,
    Column,
    column_values,
    requests_for,
    shared_columns,
)
from stethos.trace import Log, ReadOptions, Request, open_log
from stethos.trace.steps.matrix import read_matrix
from stethos.trace.time.find import NO_CLOCK
from stethos.trace.trace import Samples

LEAST_ROWS = 10


class Unit(NamedTuple):
    """One life, with a row for each step."""

    name: str
    values: Samples
    clock: Samples  # in the clock's own unit, or the rows' numbers
    has_failed: bool


class Lives(NamedTuple):
    """All that remaining life is learned from."""

    columns: list[Column]
    units: list[Unit]
    left_out: dict[str, str]
    clock: str | None  # its column, if that holds numbers
    is_dated: bool  # whether the clock holds dates, and so counts seconds

    @property
    def step(self) -> float:
        """How far the clock goes in a row, on average."""
        return float(
            sum(np.ptp(u.clock) for u in self.units) / sum(len(u.clock) - 1 for u in self.units)
        )


def read_lives(
    sources: Sequence[Any],
    withdrawn: Sequence[Any],
    by: str | None,
    choice: Choice,
    reading: ReadOptions | None,
) -> Lives:
    """Each log is a unit, or each value of the column `by`. Some were `withdrawn`."""
    logs = [open_log(source, [by] if by else (), reading) for source in (*sources, *withdrawn)]
    if any(log.has_many_rates for log in logs):
        raise InputError("a life is a table with a row for each cycle or moment, and no flight log")
    columns, left_out = shared_columns(logs, logs, choice._replace(label=by))
    _clock(logs[0], requests_for(logs[0], {columns[0].name: columns[0].kind}))
    clock = logs[0].clock
    clock_column = logs[0].columns[clock.column] if clock and clock.is_numeric else None
    units: list[Unit] = []
    for number, log in enumerate(logs):
        units += _units(log, columns, by, has_failed=number < len(sources))
    failed = [unit.name for unit in units if unit.has_failed]
    if len(failed) < 2:
        hint = "" if by else f", or name the column of units with {option('by')}"
        raise InputError(f"{failed[0]} is the only unit that failed; give two or more{hint}")
    is_dated = clock is not None and not clock.is_numeric
    return Lives(columns, units, left_out, clock_column, is_dated)


def _units(log: Log, columns: Sequence[Column], by: str | None, has_failed: bool) -> Iterator[Unit]:
    requests = requests_for(log, {column.name: column.kind for column in columns})
    if by:
        requests.append(Request("", log.require(by), "string"))
    clock = _clock(log, requests)
    log.options = log.options._replace(time=NO_CLOCK)  # that it restarts is no news here
    pieces = list(read_matrix(log, requests, None))
    if not pieces:
        raise InputError("the log has no rows", Location(log.name))
    values = np.concatenate([column_values(piece, columns) for piece in pieces])
    names = (
        np.concatenate([piece.texts[""] for piece in pieces]).astype(str)
        if by
        else np.zeros(len(values))
    )
    for label in dict.fromkeys(names.tolist()):
        name = f"{by} {label} of {log.name}" if by else log.name
        rows = np.flatnonzero(names == label)
        times = np.arange(len(rows)) if clock is None else clock[rows]
        if len(rows) < LEAST_ROWS:
            raise InputError(f"{name} has {len(rows)} rows, and a life takes {LEAST_ROWS}")
        if not (np.diff(times) > 0).all():
            row = rows[int(np.argmin(np.diff(times) > 0)) + 1] + 1
            hint = (
                "" if by else f"; if it holds several units, name their column with {option('by')}"
            )
            raise InputError(f"the clock of {name} does not run forwards at row {row:,}{hint}")
        yield Unit(name, values[rows], times, has_failed)


def _clock(log: Log, requests: Sequence[Request]) -> Samples | None:
    """Each row's time as it is written, which begins anew with each unit."""
    times = [piece.times for piece in log.read(requests[:1], needs_time=True)]
    if log.clock is None:
        return None
    seconds = np.concatenate([piece for piece in times if piece is not None])
    return np.asarray(seconds / float(SECONDS[log.clock.unit or "s"]))
