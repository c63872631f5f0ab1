"""A file of CCSDS packets as a log: a packet is a row, and a parameter a column."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

from stethos._base.files import read_bytes
from stethos._base.names import loose
from stethos._base.options import option
from stethos.errors import InputError, Location
from stethos.trace.coverage import Loss
from stethos.trace.log import Log, ReadOptions, Request
from stethos.trace.memory import InMemory
from stethos.trace.trace import Samples, Signal, Trace, as_samples
from stethos.trace.xtce import Decoder, misfit_warning

MAX_BYTES = 1 << 30


class Packets(Log):
    """Only the expected parameters' values are kept, or all where none is expected."""

    is_ordered = False
    has_many_rates = True

    def __init__(self, name: str, options: ReadOptions, expected: Collection[str]) -> None:
        super().__init__(name, options)
        decoder = Decoder(str(options.xtce))
        clocks = [options.time] if options.time else decoder.clocks
        wanted = {loose(each) for each in [*expected, *clocks]}
        is_kept: dict[str, bool] = {}
        self._values: dict[str, list[Any]] = defaultdict(list)
        self._rows: dict[str, list[int]] = defaultdict(list)
        self._length = 0
        losses: dict[str, list[Loss]] = defaultdict(list)
        for packet in decoder.packets(read_bytes(name, MAX_BYTES)):
            if isinstance(packet, Loss):
                losses[packet.reason].append(packet)
                continue
            for parameter, value in packet.items():
                if parameter not in is_kept:
                    is_kept[parameter] = not expected or loose(parameter) in wanted
                if is_kept[parameter]:
                    self._values[parameter].append(value)
                    self._rows[parameter].append(self._length)
            self._length += 1
        if not self._length:
            cause = "; ".join(["no packet can be decoded", *list(losses)[:3]])
            raise InputError(cause, Location(name))
        self.columns = list(is_kept)
        self.losses = [_summed(alike) for alike in losses.values()]
        self.warn(*map(misfit_warning, decoder.misfits))
        self._clock = self._find_clock(clocks)

    def _find_clock(self, clocks: list[str]) -> str | None:
        if self.options.time:
            return self.columns[self.require(self.options.time)]
        usable = [name for name in clocks if len(self._rows.get(name, ())) == self._length]
        return usable[0] if len(usable) == 1 else None

    def read(self, requests: Sequence[Request], needs_time: bool) -> Iterator[Trace]:
        names = [self.columns[request.column] for request in requests]
        signals = {name: self._signal(name) for name in names}
        options = self.options
        if self._clock:
            signals[self._clock] = self._signal(self._clock)
            unit = options.time_unit or (None if options.time else "s")
            options = options._replace(time=self._clock, time_unit=unit)
        source = _PacketTable(Trace(signals, length=self._length), options)
        source.name = self.name
        own = [r._replace(column=source.require(self.columns[r.column])) for r in requests]
        traces = list(source.read(own, needs_time))
        self.warn(*source.warnings)
        self.losses += [loss for loss in source.losses if loss not in self.losses]
        return iter(traces)

    def _signal(self, name: str) -> Signal:
        rows = self._rows[name]
        values = as_samples(name, self._values[name])
        return Signal(values, None if len(rows) == self._length else np.array(rows, np.intp))


class _PacketTable(InMemory):
    """Packets' values, none of which passes for a clock by its name alone."""

    def _times(self, requests: Sequence[Request], needs_time: bool) -> Samples | None:
        if self.options.time:
            return super()._times(requests, needs_time)
        if needs_time:
            self.warn(
                f"the packets have no time, so each is a step; {option('time')} names a parameter"
            )
        return None


def _summed(alike: list[Loss]) -> Loss:
    """Losses of one reason, as one."""
    if len(alike) == 1:
        return alike[0]
    place = f"{len(alike):,} places from {alike[0].place} on"
    return Loss(alike[0].reason, place, sum(each.samples or 0 for each in alike) or None)
