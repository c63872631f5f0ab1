"""A table, or any other log, as a `Scenario`: a row is an observation.

A system says which columns are its own and what their cells mean. The rest is the same for all.
"""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from stethos._base.names import find_name
from stethos._base.notices import warn
from stethos._base.units import SECONDS
from stethos.errors import InputError, Location, NoEvidenceError, suggest
from stethos.system import STEP, Observation, Scenario, Value, labels
from stethos.trace.coverage import Coverage, Ledger
from stethos.trace.log import Log, Request
from stethos.trace.steps import held
from stethos.trace.steps.staleness import Staleness
from stethos.trace.steps.timeline import Timeline
from stethos.trace.time.find import find_clock
from stethos.trace.time.read import Clock
from stethos.trace.trace import Samples, Signal, Trace

Cells = dict[str, Any]
"""A row's cells that are not empty, by the names of their requests."""

Row = tuple[dict[str, Value | None], dict[str, Value]]
"""A row's readings and commands."""

_COUNTER = "the step"


def text_requests(columns: Mapping[int, str]) -> list[Request]:
    """Requests for these columns' cells as text, under these names."""
    return [Request(name, position, "string") for position, name in columns.items()]


def unused_columns(log: Log, requests: Sequence[Request], needs_time: bool = False) -> list[str]:
    """The titles of the columns that hold neither a request, the step nor the time."""
    used = {request.column for request in requests}
    timing = [_find_counter(log, requests)]
    clock = find_clock(log, requests, needs_time)
    if clock is not None:
        timing += [clock, Clock(log, clock).day_column]
    return [
        title
        for position, title in enumerate(log.columns)
        if position not in used and position not in timing and title.strip()
    ]


def warn_of_unused(log: Log, titles: Sequence[str], known: Collection[str]) -> None:
    """Name each column that is ignored, with the `known` name that it may stand for.

    The column of true faults, which `simulate` writes and `bench` reads, is no reading.
    """
    for title in titles:
        hint = suggest(title, known)
        if hint or not find_name(title, labels.COLUMNS):
            warn(f"{log.name}: ignored the column {title!r}{hint}")


class Observations:
    """A log's rows as observations, in batches. A live source gives empty ones while it is idle.

    With a `time_unit`, the log must have a clock. Without, a row's time is its `step` column,
    or else the clock's seconds, or else its number. A clock that restarts is counted on. An
    `InputError` from `interpret` is given its row or, on a live source, costs only that row.
    A number that came regularly and has fallen silent is NaN.
    """

    def __init__(
        self,
        log: Log,
        requests: Sequence[Request],
        interpret: Callable[[Cells], Row],
        time_unit: str | None = None,
    ) -> None:
        self.time_unit = time_unit
        """That of the observations' times. On a live source, it is known once one has come."""
        self.ledger = Ledger(log.losses)
        self.kept: dict[str, list[tuple[float, float]]] = {}
        """The times and the numbers of each request whose name is entered here."""
        self._log = log
        self._interpret = interpret
        self._requests = list(requests)
        self._timeline = Timeline(log, None, self.ledger)
        self._rows = 0
        self._last_step = -math.inf
        self._numbers = [
            request
            for request in requests
            if request.kind == "float" and not log.is_logged_on_change(request.column)
        ]
        self._staleness = Staleness(self._numbers, None, log.has_many_rates)
        self._start: float | None = None
        self._elapsed = 0.0
        has_clock = (
            time_unit or log.options.time or log.options.time_unit or log.options.time_format
        )
        self._counter = None if has_clock else _find_counter(log, requests)
        if self._counter is not None:
            self._requests.append(Request(_COUNTER, self._counter, "int"))
            self.time_unit = STEP
        elif time_unit is None and not log.is_live:
            self.time_unit = STEP if find_clock(log, requests, False) is None else "s"

    def __iter__(self) -> Iterator[list[Observation]]:
        waiting: list[Cells] = []  # a row whose stamp only the next can bear out
        stamps = np.empty(0)
        for piece in self._log.read(self._requests, self.time_unit not in (None, STEP)):
            rows = _cells(piece)
            self.ledger.enter(piece)
            if not rows or (self._log.is_live and self._log.has_many_rates and not any(rows)):
                yield []
                continue
            self.time_unit = self.time_unit or (STEP if piece.times is None else "s")
            if self.time_unit == STEP:
                yield self._batch(self._steps(rows), rows)
                continue
            if piece.times is None:
                raise InputError("the log has no time column", Location(self._log.name))
            waiting += rows
            stamps = np.concatenate([stamps, piece.times])
            times = self._times(stamps, may_wait=True)
            yield self._batch(times, waiting[: len(times)])
            waiting = waiting[len(times) :]
            stamps = stamps[len(times) :]
        if waiting:
            yield self._batch(self._times(stamps, may_wait=False), waiting)
        self._log.warn(*(f"{self._log.name}: {note}" for note in self.ledger.coverage({}).clock))

    def _times(self, stamps: Samples, may_wait: bool) -> list[float]:
        seconds = self._timeline.mend(stamps, may_wait).times
        if self._log.is_live and self._log.has_many_rates:
            seconds = seconds.round(6)  # the digits of an arrival time beyond these are noise
        if self.time_unit == "s":
            return list(seconds.tolist())
        # Scaling leaves noise in the last digits: 1.1 s would be 1100.0000000000002 ms.
        return list((seconds * float(1 / SECONDS[str(self.time_unit)])).round(3).tolist())

    def _steps(self, rows: list[Cells]) -> Sequence[float]:
        if self._counter is None:
            return range(self._rows + 1, self._rows + len(rows) + 1)
        steps = []
        for row, cells in enumerate(rows, self._rows):
            step = _step(self._log, row, cells.pop(_COUNTER, None))
            if step < self._last_step:
                raise self._log.error(row, "time runs backwards here")
            self._last_step = step
            steps.append(step)
        return steps

    @property
    def _units_a_second(self) -> float:
        return float(1 / SECONDS.get(str(self.time_unit), 1))

    def _mark_stale(self, times: Samples, rows: list[Cells]) -> None:
        if not (rows and self._numbers):
            return
        self._start = float(times[0]) if self._start is None else self._start
        times = times - self._start
        self._elapsed = float(times[-1])
        places = {
            request.name: np.flatnonzero([request.name in cells for cells in rows])
            for request in self._numbers
        }
        signals = {
            name: Signal(np.zeros(len(rows_of)), rows_of) for name, rows_of in places.items()
        }
        stale = self._staleness.take(Trace(signals, times), times, self._elapsed)
        for name, expiries in stale.items():
            due = held(expiries[1:], places[name], expiries[0], slice(0, len(rows)))
            for row in np.flatnonzero(times > due).tolist():
                rows[row].setdefault(name, math.nan)

    def coverage(self) -> Coverage:
        """What was missing from the rows so far."""
        columns = {request.name: [self._log.columns[request.column]] for request in self._requests}
        start = None if self.time_unit == STEP else self._start
        gaps = self._staleness.gaps(columns, self._elapsed, start)
        return replace(self.ledger.coverage(columns), gaps=gaps)

    def _batch(self, times: Sequence[float], rows: list[Cells]) -> list[Observation]:
        self._mark_stale(np.array(times, np.float64) / self._units_a_second, rows)
        observations = []
        for time, cells in zip(times, rows, strict=True):
            for name in self.kept.keys() & cells.keys():
                self.kept[name].append((time, cells[name]))
            try:
                observations.append(Observation(time, *self._interpret(cells)))
            except InputError as error:
                if not self._log.is_live:
                    raise self._log.error(self._rows, error.cause) from None
                self._log.leave_out(f"a row, as {error.cause}")
            self._rows += 1
        return observations


def read_rows(
    log: Log,
    requests: Sequence[Request],
    interpret: Callable[[Cells], Row],
    time_unit: str | None = None,
    is_quiet: bool = False,
    keeps_numbers: bool = False,
) -> Scenario:
    """The scenario in a log, as `Observations` reads it. Unless `is_quiet`, with its warnings."""
    source = Observations(log, requests, interpret, time_unit)
    numeric = [request for request in requests if keeps_numbers and request.kind == "float"]
    source.kept = {request.name: [] for request in numeric}
    observations = [observation for batch in source for observation in batch]
    if not observations:
        raise NoEvidenceError("the table has no rows", Location(log.name))
    if not is_quiet:
        warn(*log.warnings)
        for loss in log.losses:
            warn(": ".join(filter(None, [log.name, loss.place, loss.reason])))
    return Scenario(
        Path(log.name).stem,
        observations,
        time_unit=source.time_unit,
        coverage=source.coverage(),
        origin=log.origin,
        numbers={log.columns[request.column]: source.kept[request.name] for request in numeric},
    )


def _find_counter(log: Log, requests: Sequence[Request]) -> int | None:
    counter = log.find("step")
    return None if any(request.column == counter for request in requests) else counter


def _step(log: Log, row: int, cell: float | None) -> int:
    if cell is None or math.isnan(cell):
        raise log.error(row, "every row needs its step")
    return int(cell)


def _cells(piece: Trace) -> list[Cells]:
    rows: list[Cells] = [{} for _ in range(len(piece))]
    for name, signal in piece.signals.items():
        values, places = signal
        filled = range(len(values)) if places is None else places.tolist()
        for row, value in zip(filled, values.tolist(), strict=True):
            rows[row][name] = value
    return rows
