"""A file of CCSDS packets as a log: a packet is a row, and a parameter a column."""

import io
import struct
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
from lxml import etree

from stethos._base.files import read_bytes
from stethos._base.names import loose
from stethos._base.options import option
from stethos._base.xml import read_xml
from stethos.errors import InputError, Location, import_extra
from stethos.trace.coverage import Loss
from stethos.trace.log import Log, ReadOptions, Request
from stethos.trace.memory import InMemory
from stethos.trace.trace import Samples, Signal, Trace, as_samples

# CCSDS space packets, decoded by an XTCE definition through space_packet_parser.

MAX_XTCE_BYTES = 1 << 27
_HEADER = struct.Struct(">HHH")  # identification, sequence, and the data's length less one
_APID_MASK = 0x7FF
_IDLE_APID = 0x7FF
_COUNTS = 1 << 14
_VERSION_SHIFT = 13


class Decoder:
    """Turns bytes into packets' calibrated values, and keeps track of their sequence counts."""

    def __init__(self, xtce: str) -> None:
        library = import_extra("space_packet_parser.xtce.definitions", "space")
        text = etree.tostring(read_xml(xtce, MAX_XTCE_BYTES))
        try:
            with warnings.catch_warnings(action="ignore"):
                self._definition = library.XtcePacketDefinition.from_xtce(io.BytesIO(text))
        except Exception as error:  # the library raises anything at all on a bad file
            raise InputError(f"this is no usable XTCE: {error}", Location(xtce)) from error
        self._root = self._root_container(xtce)
        self._counts: dict[int, int] = {}
        self.misfits: dict[int, None] = {}
        """The APIDs whose packets are longer than their definition."""

    @property
    def parameters(self) -> list[str]:
        """The name of every parameter."""
        return list(self._definition.parameters)

    @property
    def clocks(self) -> list[str]:
        """The parameters that are absolute times in seconds."""
        return [
            name
            for name, parameter in self._definition.parameters.items()
            if type(parameter.parameter_type).__name__ == "AbsoluteTimeParameterType"
            and parameter.parameter_type.unit in (None, "s", "seconds")
        ]

    def _root_container(self, xtce: str) -> str:
        containers = self._definition.containers
        if self._definition.root_container_name in containers:
            return str(self._definition.root_container_name)
        parts = {entry.name for each in containers.values() for entry in each.entry_list}
        roots = [name for name, each in containers.items() if not each.base_container_name]
        roots = [name for name in roots if name not in parts]
        roots = [name for name in roots if containers[name].inheritors] or roots
        if len(roots) != 1:
            cause = f"one container must start every packet, and {len(roots)} could"
            raise InputError(f"{cause}; name it CCSDSPacket", Location(xtce))
        return str(roots[0])

    def packets(self, data: bytes) -> Iterator[dict[str, Any] | Loss]:
        """Each packet's values by name, and what is lost, for packets that lie end to end."""
        start = 0
        while start < len(data):
            header = data[start : start + _HEADER.size].ljust(_HEADER.size, b"\0")
            identification, sequence, length = _HEADER.unpack(header)
            end = start + _HEADER.size + length + 1
            rest = f"bytes {start:,} to {len(data):,}"
            if identification >> _VERSION_SHIFT:
                yield Loss("no CCSDS packet starts here, so the rest cannot be framed", rest)
                return
            if end > len(data):
                yield Loss("a packet is cut short", rest, 1)
                return
            apid = identification & _APID_MASK
            if apid != _IDLE_APID:
                yield from self._gap(apid, sequence % _COUNTS, f"byte {start:,}")
                yield self._decode(apid, data[start:end], f"byte {start:,}")
            start = end

    def _gap(self, apid: int, count: int, place: str) -> Iterator[Loss]:
        missing = (count - self._counts.get(apid, count - 1) - 1) % _COUNTS
        self._counts[apid] = count
        if missing > _COUNTS // 2:
            yield Loss(f"the sequence count of APID {apid} repeats or goes back", place)
        elif missing:
            yield Loss(f"the sequence count of APID {apid} skips packets", place, missing)

    def _decode(self, apid: int, packet: bytes, place: str) -> dict[str, Any] | Loss:
        try:
            with warnings.catch_warnings(record=True, action="always") as said:
                values = self._definition.parse_bytes(packet, root_container_name=self._root)
        except Exception as error:  # as above
            if hasattr(error, "partial_data"):
                return Loss(f"the XTCE has no single container for APID {apid}", place, 1)
            cause = str(error).partition(". ")[0]
            return Loss(f"a packet of APID {apid} does not fit the XTCE ({cause})", place, 1)
        if any("bits parsed" in str(each.message) for each in said):
            self.misfits[apid] = None
        return {name: _plain(value) for name, value in values.items()}


def misfit_warning(apid: int) -> str:
    """What to say of an APID among a decoder's `misfits`."""
    return f"packets of APID {apid} are longer than the XTCE says; their last bytes are not read"


def _plain(value: Any) -> float | str:
    """The library's values are subclasses that also carry the raw value."""
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, str):
        return str(value)
    return int(value) if isinstance(value, int) else float(value)


# A file of CCSDS packets as a log: a packet is a row, and a parameter a column.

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
