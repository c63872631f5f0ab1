"""Which column of a log holds the time. Its name or its first cells show it."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from stethos._base.names import loose
from stethos._base.options import option
from stethos.errors import InputError, Location
from stethos.trace.applying import refuse_for_clock
from stethos.trace.log import Log, Request
from stethos.trace.time import (
    best_time_name,
    is_likely_name,
    mentions_time,
    name_of_part,
    name_rank,
    unit_in_name,
)
from stethos.trace.time.read import Clock, is_number
from stethos.trace.trace import Samples, Signal, Trace

NO_CLOCK = "none"
"""The time column's name that says that each row is a step."""

_AGREEMENT = 0.1  # two clocks whose spans differ by less than this share tell the same time
_RISES_PER_FALL = 2  # a clock may restart, but a column that falls more often is none


class _PossibleClock(NamedTuple):
    """What a possible clock's first cells show."""

    column: int
    rank: int | None  # of its name, if that is a clock's usual one
    rises: int
    falls: int
    span: float  # in seconds
    has_unit: bool
    day_column: int | None

    @property
    def runs(self) -> bool:
        """Whether it mostly rises."""
        return self.rises > _RISES_PER_FALL * self.falls


def open_clock(log: Log, requests: Sequence[Request], needs_time: bool) -> Clock | None:
    """The log's clock. If time is needed and there is none, the log gets a warning."""
    column = find_clock(log, requests, needs_time)
    if column is None:
        if has_no_clock(log) or not possible_clocks(log, [], True):
            lacking = f"a log without a time column; {option('time')} names one"
            refuse_for_clock(log.options, (), lacking)
        if needs_time and not has_no_clock(log):
            check_unused_clock(log, requests)
        return None
    clock = Clock(log, column)
    if clock.is_readable:
        heeded = ["time_unit" if clock.is_numeric else "time_format"]
        refuse_for_clock(
            log.options, heeded, f"{log.columns[column]!r}, which holds no bare numbers"
        )
    is_label = clock.is_readable and any(log.head(column))
    if not (is_label or needs_time or log.options.time):
        return None
    log.origin = clock.origin
    log.clock = clock
    return clock


def find_clock(log: Log, requests: Sequence[Request], needs_time: bool) -> int | None:
    """The time column: the one that is stated, or else the one that is plainly right."""
    if has_no_clock(log):
        return None
    if log.options.time:
        return log.require(log.options.time)
    columns = possible_clocks(log, requests, needs_time)
    if not is_in_doubt(log, columns):
        best = columns[0] if columns else None
    else:
        best = _choose(log, columns, requests, needs_time)
    if best is not None and log.columns[best] == "T":
        log.warn(f"'T' is read as the time; {option('time')} names another column")
    return best


def has_no_clock(log: Log) -> bool:
    """Whether the user has said that each row is a step."""
    return log.options.time == NO_CLOCK and NO_CLOCK not in log.columns


def possible_clocks(log: Log, requests: Sequence[Request], needs_time: bool) -> list[int]:
    """The columns that are named like a clock, or that hold dates or durations."""
    # A column that a formula reads is a signal, unless the rate depends on it.
    taken = {
        request.column
        for request in requests
        if not needs_time or request.kind in ("bool", "string")
    }
    columns = []
    for column, name in enumerate(log.columns):
        is_temperature = name == "T" and not needs_time
        if column in taken or is_temperature:
            continue
        is_named = name_rank(name) is not None or is_likely_name(name)
        unit = name if loose(name) == "second" else log.units.get(0, "")
        is_axis = column == 0 and unit_in_name(f"time {unit}") is not None
        if is_named or is_axis or _holds_dates(log, column):
            columns.append(column)
    return columns


def is_in_doubt(log: Log, columns: Sequence[int]) -> bool:
    """Whether it takes several rows to tell which of these is the clock, if any."""
    return len(columns) > 1 or any(name_rank(log.columns[column]) is None for column in columns)


def check_unused_clock(log: Log, requests: Sequence[Request]) -> None:
    """Refuse to take rows as steps beside a column that runs like a clock. Otherwise, say so."""
    signals = {request.column for request in requests}
    for column, name in enumerate(log.columns):
        may_be_time = (
            mentions_time(name) or name_of_part(name) == "second" or _holds_dates(log, column)
        )
        if column in signals or not may_be_time:
            continue
        tried = _try(log, column)
        if tried and tried.runs:
            cause = (
                f"{name!r} runs like a clock, but is not read as one; name the time column with "
                f"{option('time')}, or take each row as a step with {option('time', NO_CLOCK)}"
            )
            raise InputError(cause, Location(log.name))
        log.warn(f"each row is taken as a step; if {name!r} is the time, use {option('time')}")
        return
    log.warn(f"there is no time column, so each row is taken as a step; {option('time')} names one")


def _holds_dates(log: Log, column: int) -> bool:
    if log.holds_numbers(column):
        return False
    first = next(filter(None, log.head(column)), "")
    if not re.search(r"\d", first) or is_number(first) or re.fullmatch(r"\d+:\d\d", first):
        return False
    if log.options.time_format:
        return not np.isnan(Clock(log, column).from_cells([first])).any()
    return Clock(log, column).is_readable


def _choose(
    log: Log, columns: list[int], requests: Sequence[Request], needs_time: bool
) -> int | None:
    """A clock that runs, and of several the finest. If none runs, the one with the usual name."""
    candidates = _candidates(log, columns, requests)
    running = [clock for clock in candidates if clock.runs]
    if not running:
        usual = [clock.column for clock in candidates if clock.rank is not None] or columns
        best = best_time_name([log.columns[column] for column in usual])
        return None if best is None else usual[best]
    finest = _finest(running)
    chosen = finest[0]
    for other in finest[1:]:
        chosen = _better(log, chosen, other, needs_time)
    return chosen.column


def _candidates(log: Log, columns: list[int], requests: Sequence[Request]) -> list[_PossibleClock]:
    """A column of days is no clock by itself. A signal, and `T`, is one only if nothing else is."""
    tried = [clock for column in columns if (clock := _try(log, column))]
    days = {clock.day_column for clock in tried}
    signals = {request.column for request in requests}
    clocks = [clock for clock in tried if clock.column not in days]
    clocks = [clock for clock in clocks if clock.column not in signals] or clocks
    return [clock for clock in clocks if log.columns[clock.column] != "T"] or clocks


def _finest(running: list[_PossibleClock]) -> list[_PossibleClock]:
    """Those that tick most often, with the usual names first.

    One with a usual name need only keep up with others that have one.
    """
    most_rises = max(clock.rises for clock in running)
    usual_rises = max((clock.rises for clock in running if clock.rank is not None), default=0)
    finest = [
        clock
        for clock in running
        if clock.rises >= (1 - _AGREEMENT) * (most_rises if clock.rank is None else usual_rises)
    ]
    return sorted(finest, key=lambda clock: (clock.rank is None, clock.rank or 0, clock.column))


def _better(
    log: Log, preferred: _PossibleClock, other: _PossibleClock, needs_time: bool
) -> _PossibleClock:
    """Of two running clocks, the one that is plainly right."""
    ratio = preferred.span / other.span
    if abs(ratio - 1) < _AGREEMENT:
        return other if preferred.rises < (1 - _AGREEMENT) * other.rises else preferred
    thousands = math.log(ratio, 1000)
    is_other_unit = abs(ratio / 1000 ** round(thousands) - 1) < _AGREEMENT
    if is_other_unit and preferred.has_unit != other.has_unit:
        return preferred if preferred.has_unit else other
    is_coarse = preferred.rises < other.rises and abs(preferred.span - other.span) <= 1
    if is_coarse:
        return other
    # Written dates need no unit, so a usual name does not outrank them if they are called a time.
    is_rival = _holds_dates(log, other.column) and mentions_time(log.columns[other.column])
    if not needs_time or (preferred.rank is not None and other.rank is None and not is_rival):
        return preferred
    both = " or ".join(
        f"{log.columns[clock.column]!r} (column {clock.column + 1})" for clock in (preferred, other)
    )
    cause = f"the time could be {both}, and they disagree; name one with {option('time')}"
    raise InputError(cause, Location(log.name))


def _try(log: Log, column: int) -> _PossibleClock | None:
    """None for a column whose first cells are no times."""
    clock = Clock(log, column)
    rank = name_rank(log.columns[column])
    days = () if clock.day_column is None else log.head(clock.day_column)
    try:
        seconds = clock.from_cells(log.head(column), days)
    except InputError:
        # If it is chosen, reading it gives the same error, with the right line.
        seconds = np.arange(float(len(log.head(column))))
    is_time = ~np.isnan(seconds)
    if not is_time.any() or (rank is None and is_time.mean() < 1 - _AGREEMENT):
        return None
    steps = np.diff(seconds[is_time])
    return _PossibleClock(
        column,
        rank,
        rises=int(np.count_nonzero(steps > 0)),
        falls=int(np.count_nonzero(steps < 0)),
        span=float(steps[steps > 0].sum()),
        has_unit=not clock.is_numeric or clock.unit is not None,
        day_column=clock.day_column,
    )


# A clock that has a column for each part of its date, from the year to the millisecond.

_SECONDS = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1, "millisecond": 0.001}
_NEEDED = {"hour", "minute"}
_PREFIX = "the time's "  # no input has such a name


def timed_pieces(log: Log, requests: Sequence[Request], needs_time: bool) -> Iterator[Trace]:
    """A log's pieces, whose times may come from a date in parts."""
    parts = _part_columns(log)
    if not parts:
        yield from log.read(requests, needs_time)
        return
    log.options = log.options._replace(time=NO_CLOCK)
    of_parts = [Request(_PREFIX + part, column, "float") for part, column in parts.items()]
    origin = None
    rows = 0
    for piece in log.read([*requests, *of_parts], needs_time=False):
        signals = dict(piece.signals)
        seconds = _seconds(
            {part: _filled(signals.pop(_PREFIX + part), len(piece)) for part in parts}
        )
        is_timed = ~np.isnan(seconds)
        for signal in signals.values():
            if not is_timed[signal.row_numbers].all():
                row = signal.row_numbers[is_timed[signal.row_numbers].argmin()]
                raise log.error(rows + int(row), "a part of its time is missing")
        rows += len(piece)
        if origin is None and is_timed.any():
            origin = seconds[is_timed][0] if "year" in parts else 0.0
            log.origin = str(np.datetime64(int(origin), "s")) if "year" in parts else None
        yield Trace(
            _without_empty_rows(signals, is_timed), (seconds[is_timed] - (origin or 0)).round(6)
        )


def _part_columns(log: Log) -> dict[str, int]:
    """Each part's column, if the log has no other clock that its user named."""
    if log.options.time or log.has_many_rates:
        return {}
    parts = {part: at for at, name in enumerate(log.columns) if (part := name_of_part(name))}
    is_whole_date = ("year" in parts) == ("month" in parts) and (
        "month" not in parts or "day" in parts
    )
    has_usual_clock = any(
        name_rank(name) is not None and not name_of_part(name) for name in log.columns
    )
    is_clock = parts.keys() >= _NEEDED and is_whole_date and not has_usual_clock
    return parts if is_clock else {}


def _filled(signal: Signal, length: int) -> Samples:
    values = np.full(length, np.nan)
    values[signal.row_numbers] = signal.values
    return values


def _seconds(parts: Mapping[str, Samples]) -> Samples:
    seconds = sum(parts[part] * length for part, length in _SECONDS.items() if part in parts)
    if "year" not in parts:
        return np.asarray(seconds)
    months = (parts["year"] - 1970) * 12 + parts["month"] - 1
    first_days = (
        np.nan_to_num(months)
        .clip(-1e6, 1e6)
        .astype(int)
        .astype("datetime64[M]")
        .astype("datetime64[s]")
    )
    return np.asarray(seconds + first_days.astype(np.int64) - _SECONDS["day"] + 0 * months)


def _without_empty_rows(signals: Mapping[str, Signal], is_kept: Samples) -> dict[str, Signal]:
    places = np.cumsum(is_kept) - 1
    return {
        name: signal if is_kept.all() else Signal(signal.values, places[signal.row_numbers])
        for name, signal in signals.items()
    }
