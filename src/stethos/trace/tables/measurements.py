"""Tables as instruments and dashboards export them: out of order, long, or with units in cells."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

import numpy as np

from stethos._base.names import loose
from stethos.errors import InputError, Location
from stethos.trace.log import HEAD_ROWS, ReadOptions, Request
from stethos.trace.tables.cells import quoted
from stethos.trace.tables.delimited import Delimited
from stethos.trace.tables.layout import is_unit
from stethos.trace.time.find import find_clock
from stethos.trace.time.read import Clock
from stethos.trace.trace import Samples, Trace

MAX_SERIES = 2000
_LABELS = ("series", "field", "metric", "signal", "sensor", "channel", "tag", "variable", "name")
_UNIT_AFTER_NUMBER = re.compile(r"[-+−]?[\d.,]*\d(?:[eE][-+]?\d+)?\s?(.*)")


class Measurements(Delimited):
    """In long format, a row has the `value` of one series, and each series becomes a column."""

    _sorted: Sequence[tuple[int, int, list[str]]] = ()
    _spacing: Sequence[float] = (0, 1)

    def __init__(self, name: str, options: ReadOptions, expected: Collection[str]) -> None:
        super().__init__(name, options, expected)
        names = list(map(loose, self.columns))
        # The first column may count samples, whose spacing stands in the row of units.
        with suppress(ValueError, KeyError):
            self._spacing = [float(self.units[names.index(key)]) for key in ("start", "increment")]
            self.units[0] = "s"
        self._label = next((names.index(label) for label in _LABELS if label in names), None)
        if self._label is not None and "value" in names:
            self._value = names.index("value")
            labels = dict.fromkeys(label for (label,) in self.text_rows([self._label]) if label)
            self.columns = [*self.columns, *(labels if 1 < len(labels) <= MAX_SERIES else ())]
        wanted = set(map(loose, expected))
        self._mixes_series = "value" in wanted and wanted.isdisjoint(_LABELS)

    def _text_sql(self, column: int) -> str:
        if column < self._layout.width:
            return super()._text_sql(column)
        is_its_row = f"trim(c{self._label}) = {quoted(self.columns[column])}"
        return f"CASE WHEN {is_its_row} THEN c{self._value} END"

    def _number_text_sql(self, column: int) -> str:
        """Without the unit that all of the first cells have. Another unit makes no number."""
        text = self._text_sql(column)
        parts = map(_UNIT_AFTER_NUMBER.fullmatch, self.head(column))
        units = {part[1] for part in parts if part}
        if len(units) != 1 or not is_unit(unit := units.pop()):
            return text
        ending = quoted(rf"\Q{unit}\E\s*$")
        return f"regexp_replace({text}, {ending}, '')"

    def read(self, requests: Sequence[Request], needs_time: bool) -> Iterator[Trace]:
        series = self.columns[self._layout.width :]
        if series and self._mixes_series:
            cause = f"it holds several series; read one by its name, such as {series[0]!r}"
            raise InputError(cause, Location(self.name))
        self.has_many_rates = bool(series)
        self._refuse_mixed_units(requests)
        if not self._sorted and (column := find_clock(self, requests, needs_time)) is not None:
            steps = np.diff(self._seconds_of(column, self._layout.rows))
            is_newest_first = bool((steps < 0).sum() > 1 and (steps <= 0).all())
            if is_newest_first or series:
                self._sort(column, is_newest_first)
        return super().read(requests, needs_time)

    def _refuse_mixed_units(self, requests: Sequence[Request]) -> None:
        """A series' numbers cannot be judged alike if its column of units changes."""
        names = [loose(name) for name in self.columns[: self._layout.width]]
        column = next((names.index(name) for name in ("unit", "units") if name in names), None)
        if column is None or self._label is None or not self.has_many_rates:
            return
        wanted = {self.columns[request.column] for request in requests}
        units: dict[str | None, str] = {}
        for row, (series, unit) in enumerate(self.text_rows([self._label, column])):
            if series in wanted and unit and units.setdefault(series, unit) != unit:
                raise self.error(row, f"{series!r} changes its unit from {units[series]} to {unit}")

    def _seconds_of(self, column: int, rows: list[list[str]]) -> Samples:
        clock = Clock(self, column)
        parts = (column, column if clock.day_column is None else clock.day_column)
        stamps, days = ([row[at].strip() if row[at:] else "" for row in rows] for at in parts)
        try:
            return clock.from_cells(stamps, () if clock.day_column is None else days)
        except InputError:  # reading the column gives the same error, with the right line
            return np.zeros(len(rows))

    def _sort(self, column: int, is_newest_first: bool) -> None:
        records = [record for record in self._records() if any(record[2])]
        if is_newest_first:
            self.warn("the rows are newest first, so they are read from the last one up")
            records.reverse()
        if self.columns[self._layout.width :]:
            seconds = self._seconds_of(column, [cells for _, _, cells in records])
            records = [records[at] for at in np.argsort(seconds, kind="stable")]
        self._sorted = records
        self._layout = self._layout._replace(rows=[cells for _, _, cells in records[:HEAD_ROWS]])
        self._copy = None
        self._repair()

    def _records(self) -> Iterator[tuple[int, int, list[str]]]:
        return iter(self._sorted) if self._sorted else super()._records()

    def _seconds(self, clock: Clock, readings: list[Samples], row: int) -> Samples:
        start, increment = (0, 1) if clock.column else self._spacing
        return start + increment * super()._seconds(clock, readings, row)
