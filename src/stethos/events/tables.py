"""The events of a table."""

import re
from collections.abc import Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from stethos._base.options import option
from stethos.errors import InputError, Location
from stethos.events.rows import Attributes, EventArrays, EventRow, exact, from_texts, on_ticks

if TYPE_CHECKING:
    from stethos.trace.tables.table import Table

_PART_OF_A_SECOND = re.compile(r":\d\d[.,](\d+)")


class EventColumns(NamedTuple):
    """The names of a table's columns. `ReadOptions` names that of the time."""

    component: str = "component"
    event: str = "event"
    key: str | None = None  # "key", if there is such a column
    attributes: Sequence[str] = ()  # those that are wanted


class TableEvents(NamedTuple):
    """What `EventLog` takes from a table."""

    events: list[EventRow] | EventArrays
    tick: Fraction
    unit: str | None
    origin: str | None
    attributes: Attributes


def read_events(table: "Table", names: EventColumns) -> TableEvents:
    """The events in order of time, as arrays where the cells allow."""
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
    is_plain = not (names.attributes or table.options.time_format)
    arrays = _read_arrays(table, columns) if is_plain else None
    return arrays or _read_rows(table, columns, names.attributes)


def _read_arrays(table: "Table", columns: list[int]) -> TableEvents | None:
    """The log, if its times are plain numbers and no cell is empty."""

    has_points = table.decimal_mark(columns[:1]) in (".", "either")
    converted = from_texts(table.text_pieces(columns), has_points)
    if converted is None:
        return None
    arrays, tick = converted
    unit = _unit(table, columns[0], [time * tick for time in arrays.times[:100].tolist()])
    return TableEvents(arrays.take(arrays.times.argsort(kind="stable")), tick, unit, None, [])


def _read_rows(table: "Table", columns: list[int], attributes: Sequence[str]) -> TableEvents:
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
    events, tick, values = on_ticks((t, *row[1:]) for t, row in zip(times, rows, strict=True))
    origin = texts[times.index(0)] if is_dated and table.origin else None
    return TableEvents(events, tick, unit, origin, values)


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
    fractions = (_PART_OF_A_SECOND.search(text) for text in texts)
    parts = [exact(f"0.{match[1][:30]}") if match else 0 for match in fractions]
    first = float(parts[0])
    times = [round(e + first - float(part)) + part for e, part in zip(elapsed, parts, strict=True)]
    earliest = min(times)
    return [time - earliest for time in times]


def _unit(table: "Table", column: int, head: Sequence[int | Fraction]) -> str | None:
    from stethos.trace.time.read import Clock

    clock = Clock(table, column)
    clock.from_ticks(np.array(sorted(head), dtype=float))
    table.warn(*clock.warnings)
    return clock.unit
