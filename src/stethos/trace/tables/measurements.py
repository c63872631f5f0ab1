"""Tables as instruments and dashboards export them: out of order, long, or with units in cells."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from operator import itemgetter

import numpy as np

from stethos._base.names import loose
from stethos.errors import InputError, Location
from stethos.trace.log import HEAD_ROWS, DecimalMark, ReadOptions, Request
from stethos.trace.tables.cells import quoted
from stethos.trace.tables.delimited import Delimited
from stethos.trace.tables.layout import has_value, is_unit
from stethos.trace.time import words
from stethos.trace.time.find import find_clock, possible_clocks
from stethos.trace.time.read import Clock
from stethos.trace.trace import Samples, Trace

MAX_SERIES = 2000
_VALUES = ("value", "val", "reading", "state")
_LABELS = ("series", "field", "metric", "signal", "sensor", "channel", "tag", "variable", "name")
_LABELS_IF_REPEATED = (*_LABELS, "parameter", "entity", "topic", "point", "key", "device")
_PROBED_ROWS = 20_000
_Labels = tuple[str | None, ...]
_MULTIPLIER = re.compile(r"k|(?i:thousands?|[mb]illions?|[mb]il|mio\.?|bn)")
_UNITS = ("unit", "units", "uom", "unit_of_measure", "unit_of_measurement")
_UNIT_AFTER_NUMBER = re.compile(r"[-+−]?[\d.,]*\d(?:[eE][-+]?\d+)?(\s?)(.*)")


class Measurements(Delimited):
    """In long format, a row has the `value` of one series, and each series becomes a column."""

    _sorted: Sequence[tuple[int, int, list[str]]] = ()
    _spacing: Sequence[float] = (0, 1)
    _keys: Sequence[int] = ()  # the columns that say which series a row is of
    _value = -1
    _unlabelled = 0  # values that are of no series

    def __init__(self, name: str, options: ReadOptions, expected: Collection[str]) -> None:
        super().__init__(name, options, expected)
        names = list(map(loose, self.columns))
        # The first column may count samples, whose spacing stands in the row of units.
        with suppress(ValueError, KeyError):
            self._spacing = [float(self.units[names.index(key)]) for key in ("start", "increment")]
            self.units[0] = "s"
        self._series: dict[_Labels, str] = {}  # each with its first value
        if (value := self._value_column()) is not None:
            self._value = value
            self._find_series(set(map(loose, expected)))

    def _value_column(self) -> int | None:
        """That called `value`, or one of a like name if no other column has changing numbers."""
        if "value" in (names := list(map(loose, self.columns))):
            return names.index("value")
        alike = [at for at, name in enumerate(self.columns) if words(name)[-1] in _VALUES]
        if len(alike) != 1:
            return None
        others = set(range(len(names))) - {*alike, *possible_clocks(self, (), needs_time=True)}
        has_signals = any(len(set(head)) > 1 and has_value(head) for head in map(self.head, others))
        return None if has_signals else alike[0]

    def _find_series(self, wanted: set[str]) -> None:
        self._is_value_wanted = loose(self.columns[self._value]) in wanted
        self._keys = self._key_columns()
        for *labels, value in self.text_rows([*self._keys, self._value]) if self._keys else ():
            if not labels[0]:
                self._unlabelled += bool(value)
            elif not self._series.get(tuple(labels)):
                self._series[tuple(labels)] = value or ""
        # A series has the labels of its further keys only where its first is not enough.
        uses = Counter(labels[0] for labels in self._series)
        names = ["/".join(filter(None, s if uses[s[0]] > 1 else s[:1])) for s in self._series]
        self._is_told_apart = any(loose(self.columns[key]) in wanted for key in self._keys)
        # One who asks for the labels alone parts the rows itself, as `learn --by` does.
        is_plain = len(names) == 1 or (self._is_told_apart and not self._is_value_wanted)
        if (is_plain and wanted.isdisjoint(map(loose, names))) or len(names) > MAX_SERIES:
            self._series, names = {}, []
        self.columns = [*self.columns, *names]

    def _key_columns(self) -> list[int]:
        """Those that are named like a label, and those of text that tell rows of one time apart."""
        names = list(map(loose, self.columns))
        is_value = names[self._value] == "value" or not self._is_value_wanted
        keys = [names.index(label) for label in _LABELS if label in names and is_value][:1]
        clock = next(iter(possible_clocks(self, (), needs_time=True)), None)
        others = [at for at in range(len(names)) if at not in (*keys, clock, self._value)]
        named = [at for at in others if set(words(self.columns[at])) & set(_LABELS_IF_REPEATED)]
        texts = [at for at in others if not has_value(self.head(at) or [""])]
        rows = list(islice(self.text_rows(), _PROBED_ROWS)) if named or texts else []

        def distinct(*columns: int) -> int:
            return len(set(map(itemgetter(*columns), rows)))

        for column in dict.fromkeys(named + texts):
            if not 1 < distinct(column) <= len(rows) / 2:
                continue
            if column in named and is_value:
                keys.append(column)
            elif clock is not None:
                moments = distinct(clock, *keys)
                told_apart = distinct(clock, *keys, column) - moments
                if told_apart >= max(2, (len(rows) - moments) / 2):
                    keys.append(column)
        return keys

    def _labels(self, column: int) -> _Labels:
        return list(self._series)[column - self._layout.width]

    def _text_sql(self, column: int) -> str:
        if column < self._layout.width:
            return super()._text_sql(column)
        labels = zip(self._keys, self._labels(column), strict=True)
        tests = (
            f"coalesce({self._string_sql(at)}, '') = {quoted(text or '')}" for at, text in labels
        )
        value = f"c{self._value}"
        if "quality" in (names := list(map(loose, self.columns[: self._layout.width]))):
            # By OPC's convention, a value of bad quality is only what the historian last had.
            is_bad = f"{self._string_sql(names.index('quality'))} ILIKE 'bad%'"
            value = f"CASE WHEN {is_bad} THEN 'nan' ELSE {value} END"
        return f"CASE WHEN {' AND '.join(tests)} THEN {value} END"

    def head(self, column: int) -> list[str]:
        is_series = column >= self._layout.width
        return [self._series[self._labels(column)]] if is_series else super().head(column)

    def decimal_mark(self, columns: list[int]) -> DecimalMark:
        return super().decimal_mark([c if c < self._layout.width else self._value for c in columns])

    def _number_text_sql(self, column: int) -> str:
        """Without the unit of the first cell, if the next have one too. Another is no number."""
        text = self._text_sql(column)
        parts = list(filter(None, map(_UNIT_AFTER_NUMBER.fullmatch, self.head(column))))
        if not parts or not all(part[2] for part in parts):
            return text
        space, unit = parts[0].groups()
        is_word = space and re.fullmatch(r"[^\W\d]\S*", unit) and not _MULTIPLIER.fullmatch(unit)
        if not (is_unit(unit) or is_word):
            return text
        # A number without the unit may be in another one, so it is made unreadable.
        ending = quoted(rf"(\S)\s*\Q{unit}\E\s*$")
        bare = rf"regexp_replace({text}, {ending}, '\1')"
        spoilt = rf"regexp_replace({text}, '(\d)\s*$', '\1?')"
        return f"CASE WHEN regexp_matches({text}, {ending}) THEN {bare} ELSE {spoilt} END"

    def read(self, requests: Sequence[Request], needs_time: bool) -> Iterator[Trace]:
        series = self.columns[self._layout.width :]
        if series[1:] and self._is_value_wanted and not self._is_told_apart:
            cause = f"it holds several series; read one by its name, such as {series[0]!r}"
            raise InputError(cause, Location(self.name))
        self.has_many_rates = bool(series)
        self._refuse_mixed_units(requests)
        for name in {self.columns[request.column] for request in requests}.intersection(series):
            self._note_strays(name, series)
        if not self._sorted and (column := find_clock(self, requests, needs_time)) is not None:
            steps = np.diff(self._seconds_of(column, self._layout.rows))
            is_newest_first = bool((steps < 0).sum() > 1 and (steps <= 0).all())
            if is_newest_first or series:
                self._sort(column, is_newest_first)
        return super().read(requests, needs_time)

    def _note_strays(self, name: str, series: Sequence[str]) -> None:
        """Count as left out the rows that may be of this series, and are not read as that."""
        if self._unlabelled:
            self.leave_out("a value's row names no series", "", self._unlabelled, name)
        for twin in series if len(name) > 2 else ():  # T and t are two quantities
            if twin != name and loose(twin) == loose(name):
                self.leave_out(f"some rows spell it {twin!r}", topic=name)

    def _refuse_mixed_units(self, requests: Sequence[Request]) -> None:
        """A series' numbers cannot be judged alike if its column of units changes."""
        names = [loose(name) for name in self.columns[: self._layout.width]]
        column = next((names.index(name) for name in _UNITS if name in names), None)
        columns = {request.column for request in requests}
        if column is None or column in columns or has_value(self.head(column) or [""]):
            return
        wanted = {self._labels(at): self.columns[at] for at in columns if at >= self._layout.width}
        units: dict[_Labels, str] = {}
        plain = self.columns[self._value] if self._value in columns else None
        rows = self.text_rows([*self._keys, column]) if wanted or plain else ()
        for row, (*labels, unit) in enumerate(rows):
            series = wanted.get(tuple(labels), plain)
            if series and unit and (first := units.setdefault(tuple(labels), unit)) != unit:
                raise self.error(row, f"{series!r} changes its unit from {first} to {unit}")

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
