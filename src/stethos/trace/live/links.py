"""Datagrams and serial ports, and the MAVLink messages or CCSDS packets in them."""

import re
import socket
import struct
import sys
import threading
from collections.abc import Callable, Collection, Iterator
from typing import Any

from stethos._base.names import loose
from stethos.errors import import_extra
from stethos.runtime.program import UNREADABLE
from stethos.trace.coverage import LinkLoss, Loss
from stethos.trace.flight import mavlink
from stethos.trace.live.sources import TICK, Content, Message, Notice, Put, absent_signals
from stethos.trace.log import ReadOptions
from stethos.trace.xtce import alarms
from stethos.trace.xtce.definition import Definition
from stethos.trace.xtce.frames import Framer
from stethos.trace.xtce.layout import Layout
from stethos.trace.xtce.packets import messages

_SPANNING = (
    "descendant-or-self::*"
    "[@minViolations > 1 or @minConformance > 1 or starts-with(local-name(), 'Change')]"
)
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
                reason = "they came faster than they were read, and overflowed the socket"
                put([Loss(reason, samples=more)])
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


def live_alarms(options: ReadOptions) -> str:
    """The XTCE's alarms as a specification, before any packet has come."""
    definition = Definition(str(options.xtce))
    text = alarms.specification(Layout(definition, Framer(options.packet_prefix).frame(b"")))
    # Only packets show where the parts of arrays and aggregates are, so theirs stay undecided.
    references = definition.root.xpath("//Member/@typeRef | //ArrayParameterType/@arrayTypeRef")
    of_parts = {reference.rpartition("/")[2] for reference in references}
    kinds = definition.root.xpath("//ParameterTypeSet/*")
    if any(kind.get("name") in of_parts and alarms.levels_of(kind) for kind in kinds):
        title = "the alarms inside arrays and aggregates are judged only in a recording"
        text += f'  parts "{title}": {UNREADABLE};\n'
    return text


def _alarm_messages(layout: Layout, columns: Collection[str]) -> Iterator[dict[str, Any]]:
    """The columns NAME:LEVEL. That of an alarm which spans datagrams never comes."""
    for column in columns:
        name, _, level = column.rpartition(":")
        kind = layout.types.get(name)
        if kind is None or layout.time_tags[name]:
            continue
        if not any(part.xpath(_SPANNING) for part in kind.parts):
            raised = alarms.Alarm(layout, name, level, None).series().values
            yield from ({column: value} for value in raised.tolist())


def read_packets(
    address: str, options: ReadOptions, expected: Collection[str], put: Put, stop: threading.Event
) -> None:
    """The source for `udp:HOST:PORT` with an XTCE file. A datagram holds whole packets."""
    definition = Definition(str(options.xtce), options.container)
    framer = Framer(options.packet_prefix)
    # A member or an item is known by its parameter.
    wholes = [re.split(r"[.\[:]", name)[0] for name in expected]
    put(absent_signals(wholes, definition.names.values(), "the XTCE"))
    wanted = {loose(name) for name in [*expected, options.time or ""]}
    levels = [name for name in expected if name.rpartition(":")[2] in alarms.LEVELS]
    said: set[str] = set()

    def take(datagram: bytes) -> list[Content]:
        layout = Layout(definition, framer.frame(datagram))
        names = [name for name in layout.places if not expected or loose(name) in wanted]
        rows = [*messages(layout, names, options.time), *_alarm_messages(layout, levels)]
        notices = [Notice(text) for text in dict.fromkeys(layout.warnings) if text not in said]
        said.update(layout.warnings)
        losses = [loss._replace(place="") for loss in layout.frames.losses]
        return [*losses, *map(Message, rows), *notices]

    listen(address, take, put, stop)


# MAVLink over UDP or a serial port.


def read_udp(address: str, vehicle: int | None, put: Put, stop: threading.Event) -> None:
    """The source for `udp:HOST:PORT`, on which it listens."""
    listen(address, MavlinkReader(address, vehicle).take, put, stop)


def read_serial(address: str, vehicle: int | None, put: Put, stop: threading.Event) -> None:
    """The source for `serial:DEVICE[,BAUD]`."""
    device, _, baud = address.partition(":")[2].partition(",")
    serial = import_extra("serial", "ardupilot")
    with serial.Serial(device, int(baud or 57600), timeout=TICK) as port:
        link = MavlinkReader(address, vehicle)
        while not stop.is_set():
            put(link.take(port.read(port.in_waiting or 1)))


class MavlinkReader:
    """Turns a link's bytes into the samples of one vehicle."""

    def __init__(self, name: str, vehicle: int | None) -> None:
        self._name = name
        self._vehicle = vehicle
        self._parser = mavlink.parser()
        self._parser.robust_parsing = True
        self._senders = mavlink.Senders(vehicle)
        self._named = {vehicle}
        self._is_in_noise = True  # listening may begin in the middle of a packet

    def take(self, data: bytes) -> list[Content]:
        """What these bytes complete."""
        contents: list[Content] = []
        for message in self._parser.parse_buffer(data) or ():
            is_bad = message.get_type() == "BAD_DATA"
            if is_bad and not self._is_in_noise:
                contents.append(Loss(f"bytes are no MAVLink message ({message.reason})"))
            self._is_in_noise = is_bad
            if not is_bad and (lost := self._senders.lost_before(message.get_msgbuf())):
                contents.append(LinkLoss(mavlink.SKIPPED_NUMBERS, samples=lost))
            if not is_bad and self._senders.is_followed(message):
                topic, fields = self._senders.topic_and_fields(message)
                named = {f"{topic}.{key}" if key else topic: item for key, item in fields.items()}
                contents.append(Message(named))
        self._senders.require_one(self._name)
        if self._vehicle is not None:
            for system in sorted(self._senders.heartbeats.keys() - self._named):
                self._named.add(system)
                contents.append(Notice(f"the link carries vehicle {system}, which is not followed"))
        return contents
