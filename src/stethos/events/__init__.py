"""An event log: `Trace`'s sparse sibling. Its times are exact, since nanoseconds fit no float."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from itertools import count
from math import lcm
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stethos._base.files import PathLike
from stethos._base.names import find_name
from stethos._base.options import option
from stethos._base.units import SECONDS
from stethos.errors import InputError, Location, suggest
from stethos.trace.log import ReadOptions

if TYPE_CHECKING:
    from stethos.events.spans import Skew, Span
    from stethos.trace.tables.table import Table

Number = int | float | str | Decimal | Fraction

_NUMBER = re.compile(r"[-+]?(\d{1,40}(\.\d{0,40})?|\.\d{1,40})(e[-+]?\d\d?)?", re.I)
_PART_OF_A_SECOND = re.compile(r":\d\d[.,](\d+)")


def exact(number: Number) -> int | Fraction:
    """A number as it was written: the float 0.1 is one tenth."""
    if isinstance(number, int | Fraction):
        return number
    text = str(number).strip()
    if not _NUMBER.fullmatch(text):
        raise InputError(f"{text[:60]!r} is not a time")
    return int(text) if text.isdigit() else Fraction(*Decimal(text).as_integer_ratio())


def decimal_text(number: Fraction) -> str:
    """Every digit of a number, or 30 places of one that has no end.

    >>> decimal_text(Fraction(1700000000000000001, 1000))
    '1700000000000000.001'
    """
    whole, part = divmod(round(abs(number) * 10**30), 10**30)
    return f"{'-' * (number < 0)}{whole}.{part:030}".rstrip("0").rstrip(".")


class Event(NamedTuple):
    time: Fraction
    component: str
    event: str
    key: str | None = None


class EventColumns(NamedTuple):
    """The names of a table's columns. `ReadOptions` names that of the time."""

    component: str = "component"
    event: str = "event"
    key: str | None = None  # "key", if there is such a column
    attributes: Sequence[str] = ()  # those that are wanted


EventRow = tuple[int, str, str, str | None]


@dataclass
class EventLog:
    """A log of timed events: rows of (ticks, component, event, key), in order of time."""

    events: "list[EventRow] | EventArrays" = field(repr=False)
    tick: Fraction = Fraction(1)  # in `unit`
    unit: str | None = None  # None where the log does not say
    origin: str | None = None  # the date from which times count, if they were dates
    name: str = "<events>"
    warnings: list[str] = field(default_factory=list)
    attributes: list[Mapping[str, Any]] = field(default_factory=list, repr=False)  # of each row
    # Only traces have these.
    spans: "list[Span]" = field(default_factory=list, repr=False)  # parents first
    row_spans: "list[Span]" = field(default_factory=list, repr=False)  # the span of each row
    epoch: int = 0  # the spans' time at which the rows' is 0
    skews: "dict[str, Skew]" = field(default_factory=dict)  # what was removed, by service

    @classmethod
    def from_rows(cls, rows: Iterable[Sequence[Any]], unit: str | None = None) -> "EventLog":
        """From (time, component, event) or (time, component, event, key), in any order.

        A mapping of the event's attributes may follow the key.

        >>> EventLog.from_rows([(0.25, "Store", "reply"), (0, "Client", "request")]).rows
        [(0, 'Client', 'request', None), (1, 'Store', 'reply', None)]
        """
        if unit is not None and unit not in SECONDS:
            raise InputError(f"the time unit {unit!r} is none of {', '.join(SECONDS)}")
        timed = []
        for row in rows:
            has_attributes = len(row) == 5 and isinstance(row[4], Mapping)
            if len(row) not in (3, 4) and not has_attributes:
                raise InputError(f"{row!r} is not (time, component, event) with an optional key")
            key = None if len(row) == 3 or row[3] is None else str(row[3])
            timed.append((exact(row[0]), row[1], row[2], key, row[4] if has_attributes else {}))
        per_unit = lcm(*{row[0].denominator for row in timed})
        ticks: list[Any] = [
            (t.numerator * (per_unit // t.denominator), *rest) for t, *rest in timed
        ]
        ticks.sort(key=lambda row: row[0])
        log = cls([row[:4] for row in ticks], Fraction(1, per_unit), unit)
        if any(row[4] for row in ticks):
            log.attributes = [row[4] for row in ticks]
        return log

    @classmethod
    def from_file(
        cls,
        path: PathLike,
        columns: EventColumns | None = None,
        options: ReadOptions | None = None,
    ) -> "EventLog":
        """From a CSV, TSV, JSON lines or Parquet table, or OTLP, Jaeger or Zipkin traces."""
        from stethos.events import formats
        from stethos.trace import open_table

        if formats.is_tracing(path):
            return formats.read_tracing(path)
        columns, options = columns or EventColumns(), options or ReadOptions()
        expected = [options.time or "time", columns.component, columns.event, columns.key or "key"]
        return _read(open_table(path, expected, options), columns)

    @classmethod
    def of(cls, events: Any, columns: EventColumns, options: ReadOptions | None) -> "EventLog":
        """From a file, a data frame, a mapping of columns, or rows."""
        if isinstance(events, EventLog):
            return events
        if isinstance(events, str | os.PathLike):
            return cls.from_file(events, columns, options)
        if not (isinstance(events, Mapping) or hasattr(events, "columns")):
            return cls.from_rows(events)
        titles = list(events if isinstance(events, Mapping) else events.columns)
        options = options or ReadOptions()

        def cells(name: str) -> list[Any]:
            if (title := find_name(name, titles)) is None:
                raise InputError(f"there is no column {name!r}{suggest(name, titles)}")
            return list(np.asarray(events[title]).tolist())

        named = map(cells, (options.time or "time", columns.component, columns.event))
        key = columns.key or find_name("key", titles)
        rows = list(zip(*named, strict=True))
        keys = cells(key) if key else [None] * len(rows)
        wanted = {name: cells(name) for name in columns.attributes if find_name(name, titles)}
        attributes = [{name: own[at] for name, own in wanted.items()} for at in range(len(rows))]
        whole = ((*row, *more) for row, *more in zip(rows, keys, attributes, strict=True))
        return cls.from_rows(whole, options.time_unit)

    @cached_property
    def rows(self) -> list[EventRow]:
        """(ticks, component, event, key) for each event. Arrays become rows only when asked."""
        return self.events if isinstance(self.events, list) else self.events.rows()

    @property
    def arrays(self) -> "EventArrays | None":
        """The events as columns, if they were read so."""
        return None if isinstance(self.events, list) else self.events

    def __len__(self) -> int:
        return len(self.rows if self.arrays is None else self.arrays.times)


def _read(table: "Table", names: EventColumns) -> EventLog:
    from stethos.trace.time.find import find_clock

    clock = find_clock(table, [], needs_time=True)
    wanted = {"time": table.options.time or "time"}
    wanted |= {"component": names.component, "event": names.event}
    chosen = [clock, table.find(names.component), table.find(names.event)]
    for (flag, name), column in zip(wanted.items(), chosen, strict=True):
        if column is None:
            raise InputError(
                f"{table.lacks(name)}; {option(flag)} names another", Location(table.name)
            )
    chosen.append(table.require(names.key) if names.key else table.find("key"))
    columns = [column for column in chosen if column is not None]
    log = None
    if not (names.attributes or table.options.time_format):
        log = _read_arrays(table, columns)
    if log is None:
        log = _read_rows(table, columns, names.attributes)
    log.name = table.name
    log.warnings = table.warnings + [f"left out: {loss}" for loss in table.losses]
    return log


def _read_arrays(table: "Table", columns: list[int]) -> EventLog | None:
    """The log, if its times are plain numbers and no cell is empty."""

    has_points = table.decimal_mark(columns[:1]) in (".", "either")
    found = from_texts(table.text_pieces(columns), has_points)
    if found is None:
        return None
    arrays, tick = found
    unit = _unit(table, columns[0], [time * tick for time in arrays.times[:100].tolist()])
    return EventLog(arrays.take(arrays.times.argsort(kind="stable")), tick, unit)


def _read_rows(table: "Table", columns: list[int], attributes: Sequence[str]) -> EventLog:
    from stethos.trace.time.read import is_number

    described = [table.require(name) for name in attributes]
    rows: list[Any] = list(table.text_rows(columns + described))
    if described:
        rows = [_with_attributes(row, len(columns), attributes) for row in rows]
    for number, row in enumerate(rows):
        if not (row[0] and row[1] and row[2]):
            raise table.error(number, f"{table.columns[columns[row.index(None)]]!r} is empty")
    texts = [row[0] for row in rows]
    is_dated = bool(rows) and bool(table.options.time_format or not is_number(texts[0]))
    times = _dates(table, texts) if is_dated else _numbers(table, columns[0], texts)
    unit = "s" if is_dated else _unit(table, columns[0], times[:100] or [0])
    log = EventLog.from_rows(((t, *row[1:]) for t, row in zip(times, rows, strict=True)), unit)
    log.origin = texts[times.index(0)] if is_dated and table.origin else None
    return log


def _with_attributes(row: Sequence[Any], plain: int, names: Sequence[str]) -> tuple[Any, ...]:
    key = row[3] if plain > 3 else None
    return (*row[:3], key, dict(zip(names, row[plain:], strict=True)))


def _numbers(table: "Table", column: int, texts: list[str]) -> list[int | Fraction]:
    from stethos.trace.tables.cells import with_point

    mark = table.decimal_mark([column])
    times = []
    for row, text in enumerate(texts):
        try:
            times.append(exact(with_point(text.replace("−", "-"), mark)))
        except InputError:
            hint = (
                f"; state the decimal mark with {option('decimal')}"
                if set(text) & set(",.")
                else ""
            )
            cause = f"{table.columns[column]!r} holds {text[:60]!r}, which is not a time{hint}"
            raise table.error(row, cause) from None
    return times


def _dates(table: "Table", texts: list[str]) -> list[int | Fraction]:
    """Seconds since the earliest. The reader gives whole seconds, and the text the rest."""
    pieces = table.read([], needs_time=True)
    elapsed = [time for piece in pieces if piece.times is not None for time in piece.times.tolist()]
    if table.origin is None:  # durations, which keep their own zero
        return [Fraction(round(time * 10**6), 10**6) for time in elapsed]
    found = (_PART_OF_A_SECOND.search(text) for text in texts)
    parts = [exact(f"0.{each[1][:30]}") if each else 0 for each in found]
    first = float(parts[0])
    times = [round(e + first - float(part)) + part for e, part in zip(elapsed, parts, strict=True)]
    earliest = min(times)
    return [time - earliest for time in times]


def _unit(table: "Table", column: int, head: Sequence[int | Fraction]) -> str | None:
    import numpy as np

    from stethos.trace.time.read import Clock

    clock = Clock(table, column)
    clock.from_ticks(np.array(sorted(head), dtype=float))
    table.warn(*clock.warnings)
    return clock.unit


# An event log in arrays, which a million events fill in 24 MB.

Integers = NDArray[np.int64]
Row = tuple[int, str, str, str | None]

_PLACES = 9
_WHOLE_TIMES = re.compile(r"(?:(?:[0-9]{1,18}|[0-8][0-9]{18})\n)*")
_DECIMAL_TIMES = re.compile(r"(?:(?:[0-9]{1,9}|[0-8][0-9]{9})(?:\.[0-9]{1,9})?\n)*")


class EventArrays(NamedTuple):
    """Each event's time, and its places in `type_names` and `key_names`."""

    times: Integers
    types: Integers
    keys: Integers
    type_names: list[tuple[str, str]]
    key_names: list[str | None]

    def take(self, chosen: NDArray[Any]) -> "EventArrays":
        """The events that an index or a mask picks."""
        return self._replace(
            times=self.times[chosen], types=self.types[chosen], keys=self.keys[chosen]
        )

    def rows(self) -> list[Row]:
        """The events as `EventLog.rows` has them."""
        columns = zip(self.times.tolist(), self.types.tolist(), self.keys.tolist(), strict=True)
        return [(time, *self.type_names[type], self.key_names[key]) for time, type, key in columns]


def from_texts(
    pieces: Iterable[Sequence[Any]], has_points: bool
) -> tuple[EventArrays, Fraction] | None:
    """The events, and their tick, from columns of times, components, events and perhaps keys.

    Gives None if a cell is empty, or a time is not plain digits that 64 bits hold.
    """
    type_codes: dict[Any, int] = defaultdict(count().__next__)
    key_codes: dict[Any, int] = defaultdict(count().__next__)
    times = []
    types = []
    keys = []
    scales = set()
    for texts, components, events, *named in pieces:
        parsed = _times(texts, has_points)
        if parsed is None:
            return None
        times.append(parsed)
        scales.add(parsed[1])
        types.append(_codes(zip(components, events, strict=True), type_codes))
        keys.append(_codes(named[0] if named else [None] * len(texts), key_codes))
    if not times or not all(component and event for component, event in type_codes):
        return None
    scale = max(scales)
    if any(own < scale and ticks.max(initial=0) >= 2**63 // scale for ticks, own in times):
        return None
    ticks = np.concatenate([ticks * (scale // own) for ticks, own in times])
    common = math.gcd(int(np.gcd.reduce(ticks)), scale)
    joined = ticks // common, np.concatenate(types), np.concatenate(keys)
    return EventArrays(*joined, list(type_codes), list(key_codes)), Fraction(common, scale)


def _times(texts: Sequence[str | None], has_points: bool) -> tuple[Integers, int] | None:
    """The times as whole numbers, and how many of those make a unit."""
    cells = [text or "" for text in texts]
    lines = "\n".join(cells) + "\n"
    if lines.count("\n") != len(cells):
        return None
    if _WHOLE_TIMES.fullmatch(lines):
        return np.fromiter(map(int, cells), np.int64), 1
    if not has_points or not _DECIMAL_TIMES.fullmatch(lines):
        return None
    parts = (cell.partition(".") for cell in cells)
    digits = (whole + fraction.ljust(_PLACES, "0") for whole, _, fraction in parts)
    return np.fromiter(map(int, digits), np.int64), 10**_PLACES


def _codes(names: Iterable[Any], codes: dict[Any, int]) -> Integers:
    return np.fromiter(map(codes.__getitem__, names), np.int64)
