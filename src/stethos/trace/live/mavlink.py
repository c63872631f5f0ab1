"""MAVLink over UDP or a serial port."""

import threading

from stethos.errors import import_extra
from stethos.trace.coverage import LinkLoss, Loss
from stethos.trace.flight import mavlink
from stethos.trace.live.sources import TICK, Content, Message, Notice, Put
from stethos.trace.live.udp import listen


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
            if not is_bad and (lost := self._senders.lost_before(message)):
                contents.append(LinkLoss(mavlink.SKIPPED_NUMBERS, samples=lost))
            if not is_bad and self._senders.is_followed(message):
                topic, fields = self._senders.topic_and_fields(message)
                named = {f"{topic}.{key}" if key else topic: each for key, each in fields.items()}
                contents.append(Message(named))
        self._senders.require_one(self._name)
        if self._vehicle is not None:
            for system in sorted(self._senders.heartbeats.keys() - self._named):
                self._named.add(system)
                contents.append(Notice(f"the link carries vehicle {system}, which is not followed"))
        return contents
