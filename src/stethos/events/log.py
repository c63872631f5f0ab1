"""An event log: `Trace`'s sparse sibling."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from stethos._base.files import PathLike
from stethos._base.names import find_name
from stethos._base.units import SECONDS
from stethos.errors import InputError, suggest
from stethos.events.formats import is_tracing, read_tracing
from stethos.events.rows import Attributes, EventArrays, EventRow, on_ticks
from stethos.events.spans import Skew, Span
from stethos.events.tables import EventColumns, read_events
from stethos.trace.log import ReadOptions


@dataclass
class EventLog:
    """A log of timed events: rows of (ticks, component, event, key), in order of time."""

    events: list[EventRow] | EventArrays = field(repr=False)
    tick: Fraction = Fraction(1)  # in `unit`
    unit: str | None = None  # None where the log does not say
    origin: str | None = None  # the date from which times count, if they were dates
    name: str = "<events>"
    warnings: list[str] = field(default_factory=list)
    attributes: Attributes = field(default_factory=list, repr=False)  # of each row
    is_table: bool = False  # if so, its clock may be in any unit that it does not name
    # Only traces have these. Their rows are made from the spans, when asked for.
    spans: list[Span] = field(default_factory=list, repr=False)  # parents first
    epoch: int = 0  # the spans' time at which the rows' is 0
    skews: dict[str, Skew] = field(default_factory=dict)  # what was removed, by service

    @classmethod
    def from_rows(cls, rows: Iterable[Sequence[Any]], unit: str | None = None) -> "EventLog":
        """From (time, component, event) or (time, component, event, key), in any order.

        A mapping of the event's attributes may follow the key.

        >>> EventLog.from_rows([(0.25, "Store", "reply"), (0, "Client", "request")]).rows
        [(0, 'Client', 'request', None), (1, 'Store', 'reply', None)]
        """
        if unit is not None and unit not in SECONDS:
            raise InputError(f"the time unit {unit!r} is none of {', '.join(SECONDS)}")
        events, tick, attributes = on_ticks(rows)
        return cls(events, tick, unit, attributes=attributes)

    @classmethod
    def from_file(
        cls,
        path: PathLike,
        columns: EventColumns | None = None,
        options: ReadOptions | None = None,
    ) -> "EventLog":
        """From a CSV, TSV, JSON lines or Parquet table, or OTLP, Jaeger or Zipkin traces."""
        from stethos.trace import open_table

        if is_tracing(path):
            return cls._from_tracing(path)
        columns, options = columns or EventColumns(), options or ReadOptions()
        expected = [options.time or "time", columns.component, columns.event, columns.key or "key"]
        table = open_table(path, expected, options)
        events, tick, unit, origin, attributes = read_events(table, columns)
        warnings = table.warnings + [f"left out: {loss}" for loss in table.losses]
        return cls(events, tick, unit, origin, table.name, warnings, attributes, is_table=True)

    @classmethod
    def _from_tracing(cls, path: PathLike) -> "EventLog":
        spans, skews, warnings = read_tracing(path)
        times = [span.start for span in spans] + [time for span in spans for time, _ in span.events]
        first = min(times, default=0)
        date = datetime.fromtimestamp(first // 10**9, UTC)
        origin = f"{date:%Y-%m-%dT%H:%M:%S}.{first % 10**9:09}Z"
        return cls(
            [],
            Fraction(1),
            "ns",
            origin,
            str(path),
            warnings,
            spans=spans,
            epoch=first,
            skews=skews,
        )

    @classmethod
    def of(cls, events: Any, columns: EventColumns, options: ReadOptions | None) -> "EventLog":
        """From a file, a data frame, a mapping of columns, or rows."""
        if isinstance(events, EventLog):
            return events
        if isinstance(events, str | os.PathLike):
            return cls.from_file(events, columns, options)
        if not (isinstance(events, Mapping) or hasattr(events, "columns")):
            return cls.from_rows(events)
        from stethos.trace.memory import InMemory
        from stethos.trace.time import unit_in_name
        from stethos.trace.time.find import find_clock

        titles = list(events if isinstance(events, Mapping) else events.columns)
        options = options or ReadOptions()

        def cells(name: str) -> list[Any]:
            if (title := find_name(name, titles)) is None:
                raise InputError(f"there is no column {name!r}{suggest(name, titles)}")
            return list(np.asarray(events[title]).tolist())

        frame = InMemory(events, options)
        clock = find_clock(frame, [], needs_time=True)
        time = "time" if clock is None else frame.columns[clock]
        named = map(cells, (time, columns.component, columns.event))
        key = columns.key or find_name("key", titles)
        rows = list(zip(*named, strict=True))
        keys = cells(key) if key else [None] * len(rows)
        wanted = {name: cells(name) for name in columns.attributes if find_name(name, titles)}
        attributes = [
            {name: values[at] for name, values in wanted.items()} for at in range(len(rows))
        ]
        whole = ((*row, *more) for row, *more in zip(rows, keys, attributes, strict=True))
        return cls.from_rows(whole, options.time_unit or unit_in_name(time))

    @cached_property
    def rows(self) -> list[EventRow]:
        """(ticks, component, event, key) for each event. Arrays become rows only when asked."""
        if self.spans:
            timed = self._span_events
            return [
                (time - self.epoch, span.service, name, span.trace) for time, name, span in timed
            ]
        return self.events if isinstance(self.events, list) else self.events.rows()

    @property
    def row_spans(self) -> list[Span]:
        """The span of each row, if the log holds traces."""
        return [span for _, _, span in self._span_events]

    @cached_property
    def _span_events(self) -> list[tuple[int, str, Span]]:
        events = [(time, name, span) for span in self.spans for time, name in span.all_events()]
        return sorted(events, key=lambda event: event[0])

    @property
    def arrays(self) -> EventArrays | None:
        """The events as columns, if they were read so."""
        return None if isinstance(self.events, list) else self.events

    def __len__(self) -> int:
        if self.spans:
            return sum(1 + len(span.events) + (span.end is not None) for span in self.spans)
        return len(self.rows if self.arrays is None else self.arrays.times)
