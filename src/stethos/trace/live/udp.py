"""Datagrams, and the CCSDS packets in them."""

import socket
import struct
import sys
import threading
from collections.abc import Callable, Collection

from stethos.trace.coverage import Loss
from stethos.trace.live.sources import TICK, Content, Message, Notice, Put, absent_signals

_SO_MEMINFO = 55
_MEMINFO = struct.Struct("9I")  # as in linux/sock_diag.h, where the drops come last


def listen(
    address: str, take: Callable[[bytes], list[Content]], put: Put, stop: threading.Event
) -> None:
    """Put what `take` makes of each datagram to `udp:HOST:PORT`, and of no bytes at each tick."""
    host, _, port = address.partition(":")[2].removeprefix("//").rpartition(":")
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as listener:
        listener.bind((host or "127.0.0.1", int(port)))
        listener.settimeout(TICK)
        dropped = 0
        while not stop.is_set():
            if more := _drops(listener) - dropped:
                dropped += more
                put(
                    [
                        Loss(
                            "they came faster than they were read, and overflowed the socket",
                            "",
                            more,
                        )
                    ]
                )
            try:
                datagram = listener.recv(65536)
            except TimeoutError:
                datagram = b""
            put(take(datagram))


def _drops(listener: socket.socket) -> int:
    """How many datagrams the system has dropped for a full buffer. Only Linux tells."""
    if sys.platform != "linux":
        return 0
    try:
        counts = listener.getsockopt(socket.SOL_SOCKET, _SO_MEMINFO, _MEMINFO.size)
        return int(_MEMINFO.unpack(counts)[-1])
    except (OSError, struct.error):
        return 0


def read_packets(
    address: str, xtce: str, expected: Collection[str], put: Put, stop: threading.Event
) -> None:
    """The source for `udp:HOST:PORT` with an XTCE file. A datagram holds whole packets."""
    from stethos.trace.xtce import Decoder, misfit_warning

    decoder = Decoder(xtce)
    put(absent_signals(expected, decoder.parameters, "the XTCE"))

    def take(datagram: bytes) -> list[Content]:
        named = len(decoder.misfits)
        contents: list[Content] = [
            packet._replace(place="") if isinstance(packet, Loss) else Message(packet)
            for packet in decoder.packets(datagram)
        ]
        return contents + [Notice(misfit_warning(apid)) for apid in list(decoder.misfits)[named:]]

    listen(address, take, put, stop)
