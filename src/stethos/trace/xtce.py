"""CCSDS space packets, decoded by an XTCE definition through space_packet_parser."""

import io
import struct
import warnings
from collections.abc import Iterator
from typing import Any

from lxml import etree

from stethos._base.xml import read_xml
from stethos.errors import InputError, Location, import_extra
from stethos.trace.coverage import Loss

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
