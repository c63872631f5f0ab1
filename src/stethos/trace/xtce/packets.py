"""CCSDS packets as a log, in which a packet is a row and a parameter a column, and on a link."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

from stethos._base.files import read_bytes
from stethos._base.options import option
from stethos.errors import InputError, Location
from stethos.trace.log import Log, ReadOptions, Request
from stethos.trace.memory import InMemory
from stethos.trace.time.find import NO_CLOCK, has_no_clock
from stethos.trace.trace import Signal, Trace
from stethos.trace.xtce import alarms
from stethos.trace.xtce.definition import Definition
from stethos.trace.xtce.frames import Framer
from stethos.trace.xtce.layout import Layout
from stethos.trace.xtce.values import ORDER_BITS, Series, is_in_seconds

MAX_BYTES = 1 << 30


def messages(layout: Layout, names: Collection[str], clock: str | None) -> list[dict[str, Any]]:
    """Each packet's values of these signals. A signal that repeats goes on in further messages."""
    rows: dict[tuple[int, int], dict[str, Any]] = {}
    for name in names:
        series = layout.at_packet_time(name, layout.series(name), clock)
        layout.frames.losses.extend(layout.losses(name, series))
        repeats = np.arange(len(series.keys)) - np.searchsorted(series.packets, series.packets)
        for *row, value in zip(series.packets, repeats, series.values.tolist(), strict=True):
            rows.setdefault(tuple(row), {})[name] = value
    return [rows[row] for row in sorted(rows)]


class Packets(Log):
    """A parameter is decoded only once it is read."""

    is_ordered = False
    has_many_rates = True

    def __init__(self, name: str, options: ReadOptions) -> None:
        super().__init__(name, options)
        framer = Framer(options.packet_prefix)
        definition = Definition(str(options.xtce), options.container)
        self._layout = Layout(definition, framer.frame(read_bytes(name, MAX_BYTES)))
        self.losses = self._layout.frames.losses
        self._kept = np.flatnonzero(self._layout.is_kept)
        if not len(self._kept):
            reasons = [loss.reason for loss in self.losses[:3]]
            raise InputError("; ".join(["no packet can be decoded", *reasons]), Location(name))
        places = self._layout.places
        self.columns = sorted(places, key=lambda name: min(p.packets[0] for p in places[name]))
        self._alarms: dict[str, tuple[str, str]] = {}
        self.warn(*self._layout.warnings)
        # A time that another is an offset from is only its coarse part.
        origins = [kind.find("ReferenceTime/OffsetFrom") for kind in self._layout.types.values()]
        coarse = {o.get("parameterRef", "").rpartition("/")[2] for o in origins if o is not None}
        clocks = [
            name
            for name, kind in self._layout.types.items()
            if kind.tag == "AbsoluteTimeParameterType" and is_in_seconds(kind)
            if name not in coarse
            if np.array_equal(self._layout.series(name).packets, self._kept)
        ]
        self._clock = self._seconds = clocks[0] if len(clocks) == 1 else None
        if options.time:
            self._clock = None if has_no_clock(self) else self.columns[self.require(options.time)]
        if self._clock and options.time_unit == "s":
            self._seconds = self._clock

    def alarms(self) -> str:
        """The XTCE's alarms as a specification. The signals that it reads become columns."""
        layout = self._layout
        for name in list(layout.places):
            for level in alarms.levels_of(layout.types[name]) if name in layout.types else ():
                self._alarms[f"{name}:{level}"] = name, level
        self.columns += self._alarms
        return alarms.specification(layout)

    def _series(self, column: str) -> Series:
        name, level = self._alarms.get(column, (column, ""))
        series = self._layout.at_packet_time(name, self._layout.series(name), self._clock)
        losses = self._layout.losses(name, series)
        if level:
            series = alarms.Alarm(self._layout, name, level, self._seconds).series()
            series = self._layout.at_packet_time(name, series, self._clock)
            losses = [loss._replace(topic=column) for loss in losses]
            losses += self._layout.losses(column, series)
        for loss in losses:
            self.leave_out(*loss)
        return series

    def read(self, requests: Sequence[Request], needs_time: bool) -> Iterator[Trace]:
        names = [self.columns[request.column] for request in requests]
        columns = {name: self._series(name) for name in names}
        signals = {name: (series.packets, series.values) for name, series in columns.items()}
        merged = Trace.merge(signals | {"": (self._kept, self._kept)})
        rows = {name: merged.signals[name] for name in names}
        options = self.options._replace(time=self._clock or NO_CLOCK)
        if self._clock and merged.times is not None:
            # Each row of a packet has the packet's time.
            keys = (merged.times.astype(np.int64) + 1 << ORDER_BITS) - 1
            rows[self._clock] = Signal(self._layout.latest(self._clock, keys))
            unit = options.time_unit or (None if self.options.time else "s")
            options = options._replace(time_unit=unit)
        elif len(merged) > len(self._kept):
            self.warn("a parameter repeats within a packet, so each of its samples is a step")
        elif needs_time and not self.options.time:
            self.warn(f"the packets have no time, so each is a step; {option('time')} names one")
        source = InMemory(Trace(rows, length=len(merged)), options)
        source.name = self.name
        columns_read = [source.columns.index(name) for name in names]
        moved = [r._replace(column=at) for r, at in zip(requests, columns_read, strict=True)]
        traces = list(source.read(moved, needs_time))
        self.warn(*source.warnings)
        return iter(traces)
