"""The one clock: what the cells of a time column mean, in a file, a frame or a live source."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from stethos._base.names import loose
from stethos._base.options import option
from stethos._base.units import unit_of
from stethos.errors import InputError, Location
from stethos.trace.log import Log, Request
from stethos.trace.tables import cells
from stethos.trace.time import PER_SECOND, dates, named_unit, unit_in_name, words
from stethos.trace.trace import Samples

_NO_DATE = -(2**62)
_NUMBER = re.compile(r"[-+−]?[\d.,]+(e[-+]?\d+)?", re.I)
_SPREADSHEET_DAYS = (30_000, 60_000)  # from 1982 to 2064
_LATE_SECONDS = 60  # a row from before midnight may be written this long after it


def is_number(text: str) -> bool:
    """Whether a cell looks like a number, and not like a date."""
    return bool(_NUMBER.fullmatch(text)) and text.count(".") < 2


class Clock:
    """Turns a log's time column into seconds, a piece at a time. A bad stamp becomes NaN.

    The first stamp settles the spelling. Numbers and durations keep their own zero, and dates
    count from the first. Times that run backwards are given as they are written.
    """

    def __init__(self, log: Log, column: int) -> None:
        self.column = column
        self.day_column: int | None = None  # gives a time of day its day
        self.origin: str | None = None
        self.unit: str | None = None  # of numbers, if the user, the header or their size says it
        self.warnings: list[str] = []
        self._log = log
        self._name = log.columns[column]
        self._first = next(filter(None, log.head(column)), "")
        self._format = log.options.time_format
        if not (self._format or log.options.time_unit):
            self._format = _compact_format(self._name, self._first)
        self.is_numeric = not self._format and (not self._first or is_number(self._first))
        self._is_duration = not self._format and bool(dates.duration_sql("", self._first))
        self._per_second: float | None = None
        self._is_unix_time = False
        self._origins: dict[int, int] = {}  # of each reading that has fitted so far
        self._latest: dict[int, int] = {}
        self._wrap: int | None = None
        self._wraps = 0
        if not (self.is_numeric or self._is_duration):
            self._settle_dates()

    def _settle_dates(self) -> None:
        has_day = not self._format or "%d" in self._format
        if has_day and dates.TIME_OF_DAY.fullmatch(self._first):
            self._join_day()
        self.origin = self._first
        if not self._format:
            self._wrap = dates.wrap_period(self._first)
            if re.fullmatch(r"\d\d?:\d\d", self._first):
                self.warnings.append(
                    f"{self._first!r} is read as hours and minutes; "
                    f"{option('time_format', '%M:%S')} overrides that"
                )
        elif not re.search("%[djcx]", self._format):
            self._wrap = 86400 if re.search("%[HIX]", self._format) else 3600

    def _join_day(self) -> None:
        """Take the day from a column named for it: `date`, or else such as `GPS Date`."""
        names = self._log.columns
        named = [i for i, name in enumerate(names) if {"date", "datum", "day"} & set(words(name))]
        exact = [i for i in named if loose(names[i]) == "date"]
        for column in exact or named:
            days = [re.sub(dates.MIDNIGHT, "", cell) for cell in self._log.head(column) if cell]
            dated = f"{days[0]} {self._first}" if days else ""
            if column != self.column and days and dates.date_readings("", dated, self._format):
                self._first = dated
                self.day_column = column
                return

    @property
    def is_readable(self) -> bool:
        """Whether the first stamp is in any spelling that is known."""
        return self.is_numeric or bool(self.readings_sql("", ""))

    @property
    def epoch(self) -> float | None:
        """The Unix time of second 0, once a stamp has been read, if the stamps have dates."""
        if self.is_numeric:
            return 0.0 if self._is_unix_time else None
        if self._is_duration or self._wrap or not self._origins:
            return None
        return next(iter(self._origins.values())) / 1e6

    def readings_sql(self, cell: str, day_cell: str) -> list[str]:
        """For a column that is not numeric, the SQL whose results `from_readings` takes."""
        if self.day_column is not None:
            day = f"regexp_replace({cells.trimmed_sql(day_cell)}, '{dates.MIDNIGHT}', '')"
            cell = f"nullif({day}, '') || ' ' || nullif({cells.trimmed_sql(cell)}, '')"
        if self._is_duration:
            readings = [str(dates.duration_sql(cell, self._first))]
        else:
            readings = dates.date_readings(cell, self._first, self._format)
        return [f"coalesce({reading}, {_NO_DATE})" for reading in readings]

    def from_cells(self, stamps: Sequence[Any], days: Sequence[Any] = ()) -> Samples:
        """The seconds of cells in memory."""
        if self.is_numeric:
            mark = self._log.decimal_mark([self.column])
            (values, rows), _ = cells.read_cells(stamps, Request("", self.column, "float"), mark)
            ticks = np.full(len(stamps), np.nan)
            ticks[slice(None) if rows is None else rows] = values
            return self.from_ticks(ticks)
        readings = self.readings_sql("stamp", "day")
        if not (readings and len(stamps)):
            return np.full(len(stamps), np.nan)
        return self.from_readings(_query(readings, stamps, days), 0)

    def from_ticks(self, ticks: Samples) -> Samples:
        """The seconds of a numeric column."""
        is_finite = np.isfinite(ticks)
        if not is_finite.all():
            ticks = np.where(is_finite, ticks, np.nan)
        if self._per_second is None and is_finite.any():
            self.unit = self._unit(ticks[is_finite][:100])
            self._per_second = PER_SECOND[self.unit or "s"]
            self._is_unix_time = bool(1e9 <= ticks[is_finite][0] / self._per_second < 4e9)
        return ticks if self._per_second in (None, 1) else np.asarray(ticks / self._per_second)

    def _unit(self, ticks: Samples) -> str | None:
        """As stated, as named, or as large as a date must be."""
        if stated := self._log.options.time_unit:
            if not unit_of(stated):
                raise InputError(f"the time unit {stated!r} is none of {', '.join(PER_SECOND)}")
            return unit_of(stated)
        if under_header := unit_in_name(f"time {self._log.units.get(self.column, '')}"):
            return under_header
        first = float(ticks[0])
        unit, evidence = named_unit(self._name, first)
        if evidence == "size":
            self.warnings.append(
                f"{self._name!r} is read as {unit} since 1970; {option('time_unit')} overrides that"
            )
        if not evidence and _SPREADSHEET_DAYS[0] < first < _SPREADSHEET_DAYS[1]:
            self._doubt_days(ticks)
        return unit if evidence or 1e9 <= first < 4e9 else None

    def _doubt_days(self, ticks: Samples) -> None:
        start = f"{self._name!r} starts at {float(ticks[0])}, which"
        advice = f"state its unit with {option('time_unit')} d or s"
        gaps = np.diff(ticks)
        is_crowded = len(gaps) > 0 and 0 < gaps.max() < 9e-4
        if is_crowded or "date" in loose(self._name):
            cause = f"{start} looks like a spreadsheet's count of days; {advice}"
            raise InputError(cause, Location(self._log.name))
        if (ticks != ticks.round(3)).any():
            self.warnings.append(
                f"{start} may be a spreadsheet's count of days, and is not read as one; {advice}"
            )

    def from_readings(self, readings: list[Samples], row: int) -> Samples:
        """The seconds of dates. Readings that fit all rows equally well must also agree."""
        alive = list(self._origins) or list(range(len(readings)))
        misses = {i: np.count_nonzero(readings[i] == _NO_DATE) for i in alive}
        alive = [i for i in alive if misses[i] == min(misses.values())]
        if not misses[alive[0]]:
            return self._elapsed({i: readings[i] for i in alive}, row)
        good = np.flatnonzero(readings[alive[0]] != _NO_DATE)
        seconds = np.full(len(readings[0]), np.nan)
        if len(good):
            seconds[good] = self._elapsed({i: readings[i][good] for i in alive}, row)
        return seconds

    def _elapsed(self, micros: dict[int, Samples], row: int) -> Samples:
        def steps(i: int) -> Samples:
            return np.diff(micros[i], prepend=self._latest.get(i, micros[i][0]))

        alive = list(micros)
        if len(alive) > 1:
            alive = [i for i in alive if (steps(i) >= 0).all()] or alive
        zeros = {i: 0 if self._is_duration else int(micros[i][0]) for i in alive}
        self._origins = {i: self._origins.get(i, zeros[i]) for i in alive}
        elapsed, *others = (micros[i] - origin for i, origin in self._origins.items())
        for other in others:
            if (other != elapsed).any():
                raise self._log.error(
                    row + int((other != elapsed).argmax()),
                    f"the dates from {self._first!r} to here can be day first or month first; "
                    f"state which, as in {option('time_format', '%d/%m/%Y %H:%M:%S')}",
                )
        if self._wrap:
            elapsed = elapsed + self._periods_passed(steps(alive[0]) / 1e6) * self._wrap * 10**6
        self._latest = {i: int(micros[i][-1]) for i in alive}
        return np.asarray(elapsed / 1e6)

    def _periods_passed(self, steps: Samples) -> Samples:
        """At each row, how often a clock without a date has passed midnight, or its hour."""
        assert self._wrap
        passes = (steps < -self._wrap / 2) & (steps > -self._wrap)
        returns = (steps > self._wrap - _LATE_SECONDS) & (steps < self._wrap)
        passed = self._wraps + np.cumsum(passes.astype(np.int64) - returns)
        passed -= np.minimum(np.minimum.accumulate(passed), 0)  # only what has passed can return
        self._wraps = int(passed[-1])
        return np.asarray(passed)

    def complaint(self, stamp: str, day: str = "") -> str:
        """Why these cells are no time."""
        if not stamp:
            return f"the time column {self._name!r} is empty"
        if self.day_column is not None and not day:
            return f"the time column {self._log.columns[self.day_column]!r} is empty"
        cell = f"{day} {stamp}".strip()
        if self.is_numeric and is_number(stamp):
            hint = f"if the decimal mark is in doubt, state it with {option('decimal')}"
        else:
            hint = f"{option('time')} names another column"
            hint += f", and {option('time_format')} a spelling of dates"
        cause = "which is not a time in the column's spelling"
        return f"{self._name!r} holds {cell[:60]!r}, {cause}; {hint}"


def cell_text(cell: Any) -> str:
    """A cell in memory as a file would have it. A null is empty."""
    if cell is None or type(cell).__name__ in ("NAType", "NaTType"):
        return ""
    if type(cell).__name__ == "timedelta":  # whose own text changes its form at one day
        return f"{cell.total_seconds():.6f} s"
    return str(cell).strip()


def _compact_format(name: str, first: str) -> str | None:
    """The format of dates that are all digits, and so would pass for numbers."""
    if not re.match("19[7-9]|20", first) or unit_in_name(name):
        return None
    if len(first) == 8 and "date" in loose(name) and dates.parses(first, "%Y%m%d"):
        return "%Y%m%d"
    return "%Y%m%d%H%M%S" if len(first) == 14 and dates.parses(first, "%Y%m%d%H%M%S") else None


@cache
def _database() -> Any:
    from stethos.trace.tables import sql

    connection = sql.connect()
    sql.use_utc(connection)
    return connection


def _query(readings: list[str], stamps: Sequence[Any], days: Sequence[Any]) -> list[Samples]:
    """Read cells in memory with the SQL that reads files."""
    from stethos.trace.tables import sql

    def column(texts: Sequence[Any]) -> str:
        lines = "\n".join(cell_text(text).replace("\n", " ") for text in texts)
        literal = cells.quoted(lines.encode(errors="replace").decode())
        return f"unnest(string_split({literal}, chr(10)))"

    rows = f"SELECT {column(stamps)} AS stamp, {column(days)} AS day"
    try:
        relation = _database().cursor().sql(f"SELECT {', '.join(readings)} FROM ({rows})")
        pieces = list(sql.batches(relation))
    except sql.FAILURES as error:
        raise InputError(f"the times cannot be read: {str(error).splitlines()[0]}") from error
    return [np.concatenate(parts) for parts in zip(*pieces, strict=True)]
