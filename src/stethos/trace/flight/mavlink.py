"""MAVLink messages as samples, and ground stations' .tlog files, through pymavlink."""

import re
import struct
from collections import Counter
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from stethos._base.files import naming
from stethos._base.options import option
from stethos.errors import InputError, Location
from stethos.trace.coverage import LinkLoss
from stethos.trace.flight.damage import ByteRange, Collected, is_padding
from stethos.trace.flight.framing import PADDING, STAMP_BYTES, V1, V2, Packets, sound_packets
from stethos.trace.flight.topics import MODE_NAME
from stethos.trace.flight.vehicles import MAV_TYPES, Vehicle, VehicleSurvey, marks_of
from stethos.trace.flight.vehicles.ardupilot import airframe
from stethos.trace.log import ReadOptions
from stethos.trace.records import by_instance, gather, grouped, numbers_at
from stethos.trace.tables import flattened
from stethos.trace.trace import Samples

SKIPPED_NUMBERS = "MAVLink's sequence numbers skip them"

_GROUND_STATION_IDS = range(250, 256)
_ARDUPILOT = 3  # of MAV_AUTOPILOT
_NO_AUTOPILOT = 8
_CLOCK_STEP = 10.0  # seconds
_WITNESSES = 20  # packets
_AUTOPILOT = 1  # of MAV_COMPONENT
_PX4 = 12
_AUTOPILOTS = {_ARDUPILOT: "ArduPilot", _PX4: "PX4"}
# By main mode and sub-mode, as in PX4's px4_custom_mode.h, with the names that a ULog gives them.
_PX4_MODES = {(1, 0): "Manual", (2, 0): "Altitude", (3, 0): "Position", (3, 1): "Orbit"}
_PX4_MODES |= {(4, 2): "Takeoff", (4, 3): "Hold", (4, 4): "Mission", (4, 5): "Return"}
_PX4_MODES |= {(4, 6): "Land", (4, 8): "Follow", (4, 9): "Precision land", (5, 0): "Acro"}
_PX4_MODES |= {(6, 0): "Offboard", (7, 0): "Stabilized", (10, 0): "Termination"}
_HEARTBEAT, _PARAM_VALUE = 0, 22  # the messages' ids
_ARMED_BIT = 128  # of base_mode
# Of MAV_TYPE: a ground station, a companion computer, a gimbal, ADS-B, a camera and the like
_PERIPHERALS = {6, 18, 26, 27, *range(30, 35), *range(36, 43), 44, 45}
_VEHICLE_STATE = {"ATTITUDE", "ATTITUDE_QUATERNION", "GLOBAL_POSITION_INT", "GPS_RAW_INT"}
_VEHICLE_STATE |= {"HIGHRES_IMU", "RAW_IMU", "SCALED_PRESSURE", "SYS_STATUS", "VFR_HUD"}
_VEHICLE_STATE |= {"PARAM_VALUE", "SERVO_OUTPUT_RAW", "VIBRATION", "AUTOPILOT_VERSION"}
"""What only the autopilot can say of the vehicle. A gimbal sends these of itself."""
_INTEGER_PARAMETERS = {1: "<B", 2: "<b", 3: "<H", 4: "<h", 5: "<I", 6: "<i"}  # MAV_PARAM_TYPE


@cache
def _dialect() -> Any:
    return import_module("pymavlink.dialects.v20.ardupilotmega")


def parser() -> Any:
    """It reads both versions of the protocol, and checks each message's checksum."""
    return _dialect().MAVLink(None)


class Senders:
    """Who is on a link, as their heartbeats say, and what their messages mean."""

    def __init__(self, chosen: int | None) -> None:
        self.heartbeats: dict[int, Any] = {}  # the last of each autopilot, by system id
        self._chosen = chosen
        self._sequences: dict[tuple[int, int], int] = {}  # each component's latest number

    def lost_before(self, packet: bytes) -> int:
        """How many of the autopilot's messages are missing before this one, up to 254."""
        number, system, component = packet[2:5] if packet[0] == V1 else packet[4:7]
        latest = self._sequences.get((system, component), number)
        self._sequences[system, component] = number
        missing = (number - latest - 1) % 256 if number != latest else 0
        return missing if missing and self.is_counted(system, component) else 0

    def is_counted(self, system: int, component: int) -> bool:
        """Whether a gap in this sender's sequence numbers is a loss of the vehicle's messages."""
        is_vehicle = system in self.heartbeats or not (
            self.heartbeats or system in _GROUND_STATION_IDS
        )
        is_followed = system == self._chosen or (self._chosen is None and is_vehicle)
        # A camera or a companion computer also numbers its messages to others.
        return is_followed and self._is_autopilot(system, component)

    def _is_autopilot(self, system: int, component: int) -> bool:
        heartbeat = self.heartbeats.get(system)
        return component == heartbeat.get_srcComponent() if heartbeat else component <= _AUTOPILOT

    def is_followed(self, message: Any) -> bool:
        """Whether a message is the vehicle's. A ground station, a gimbal and a camera speak too."""
        kind = message.get_type()
        system = message.get_srcSystem()
        if kind.startswith("UNKNOWN") or (system in _GROUND_STATION_IDS and system != self._chosen):
            return False
        if kind == "HEARTBEAT":
            if message.autopilot == _NO_AUTOPILOT or message.type in _PERIPHERALS:
                return False
            self.heartbeats[system] = message
        if kind in _VEHICLE_STATE and not self._is_autopilot(system, message.get_srcComponent()):
            return False
        # A radio has a system id of its own.
        return self._chosen in (None, system) or kind in ("RADIO", "RADIO_STATUS")

    @property
    def listed(self) -> str:
        """The vehicles' system ids, for a message."""
        return ", ".join(map(str, sorted(self.heartbeats))) or "none"

    def require_one(self, name: str) -> None:
        """Refuse several vehicles, unless one is chosen."""
        if self._chosen is None and len(self.heartbeats) > 1:
            cause = f"it mixes the vehicles with the system ids {self.listed}"
            raise InputError(f"{cause}; pick one with {option('vehicle')}", Location(name))

    def topic_and_fields(self, message: Any) -> tuple[str, dict[str, Any]]:
        """A message's topic, with its instance, and its values by field."""
        if message.get_type() == "PARAM_VALUE":
            return f"param.{message.param_id}", {"": self._parameter(message)}
        fields = message.to_dict()
        topic = fields.pop("mavpackettype")
        if topic == "HEARTBEAT":
            fields[MODE_NAME] = _mode_name(message)
        if message._instance_field and (instance := fields[message._instance_field]):
            topic += f"[{instance}]"
        return topic, {name: value for name, _, value in flattened(fields)}

    def _parameter(self, message: Any) -> float:
        """PX4 sends an integer's own bytes in the float field, and ArduPilot its value."""
        value: float = message.param_value
        code = _INTEGER_PARAMETERS.get(message.param_type)
        if code is None:
            return value
        heartbeat = self.heartbeats.get(message.get_srcSystem())
        is_bytewise = heartbeat is not None and heartbeat.autopilot == _PX4
        # No integer's value is a fraction or NaN, whoever sends it.
        if not is_bytewise and value.is_integer():
            return value
        # The float itself would not do: converting a NaN can change its bits.
        packet = bytes(message.get_msgbuf())
        payload = packet[6 if packet[0] == V1 else 10 :]
        return float(struct.unpack_from(code, payload)[0])


class TelemetryLog(Collected):
    """A ground station's `.tlog`: each packet after the time at which it was received."""

    ready_specification = "mavlink"
    message_columns = ("STATUSTEXT.text",)
    mode_topic = "HEARTBEAT"

    def __init__(self, name: str, options: ReadOptions, expected: Sequence[str]) -> None:
        super().__init__(name, options, ())
        with naming(name), open(name, "rb") as file:
            self._content = file.read() + PADDING
        self._senders = Senders(options.vehicle)
        self._decoder = parser()
        self._read()
        del self._content
        self._senders.require_one(name)
        if options.vehicle is not None and options.vehicle not in self._senders.heartbeats:
            cause = f"it has no vehicle {options.vehicle}; its system ids are"
            raise InputError(f"{cause} {self._senders.listed}", Location(name))
        if not self._times:
            raise InputError("this is no MAVLink telemetry log", Location(name))
        self._finish()

    def _survey(self) -> Vehicle:
        survey = VehicleSurvey(self)
        modes = survey.series("HEARTBEAT.base_mode")
        armed = survey.add_state("arming.armed", marks_of(modes, lambda m: int(m) & _ARMED_BIT))
        systems = [self.options.vehicle] if self.options.vehicle else self._senders.heartbeats
        heartbeat = next((self._senders.heartbeats[system] for system in systems), None)
        if heartbeat is None:
            return survey.finish(armed)
        stated = heartbeat_vehicle(heartbeat.type, heartbeat.autopilot)
        facts = {"type": stated.type, "firmware": stated.firmware}
        if heartbeat.autopilot == _ARDUPILOT:
            facts = airframe(survey, heartbeat.type)
        version = survey.series("AUTOPILOT_VERSION.flight_sw_version")
        if version and facts["firmware"] in _AUTOPILOTS.values():
            major, minor, patch, _ = int(version.values[0]).to_bytes(4, "big")
            facts["firmware"] = f"{facts['firmware']} {major}.{minor}.{patch}"
        return survey.finish(armed, **{**facts, "age": self.span[0]})

    def _read(self) -> None:
        data = np.frombuffer(self._content, np.uint8)
        kinds = _dialect().mavlink_map
        packets = sound_packets(data, {number: kind.crc_extra for number, kind in kinds.items()})
        self._restarts, self._delays = _restarts(data, packets)
        if len(self._restarts):
            self.warn(f"{self.name}: its clock goes back, so the sessions are laid end to end")
        # The heartbeats say whose messages count, and their id comes first.
        for number, rows in grouped(packets.ids):
            if number in (_HEARTBEAT, _PARAM_VALUE):
                self._take_singly(data, packets.at(rows))
            elif number in kinds:
                self._take_arrays(kinds[number], data, self._followed(packets.at(rows)))
        lost = 0
        for sender, rows in grouped(packets.senders):
            if self._senders.is_counted(*divmod(sender, 256)):
                steps = np.diff(packets.sequences[rows])
                lost += int(steps.sum()) - int(np.count_nonzero(steps))
        if lost:
            self.losses.append(LinkLoss(SKIPPED_NUMBERS, samples=lost))
        self._name_losses(self._content, self._gaps(packets))

    def _times_of(self, data: Samples, packets: Packets) -> Samples:
        sessions = np.searchsorted(self._restarts, packets.starts, side="right")
        return np.asarray(_seconds(data, packets) + self._delays[sessions])

    def _gaps(self, packets: Packets) -> list[ByteRange]:
        """The bytes outside these packets. A file that ends within a packet is not damaged."""
        ends, stamps = np.append(0, packets.ends), packets.starts - STAMP_BYTES
        at = np.flatnonzero(stamps > ends[:-1])
        gaps = list(zip(ends[at].tolist(), stamps[at].tolist(), strict=True))
        done = int(ends[-1])
        tail = self._content[done : -len(PADDING)]
        size = _packet_size(tail[STAMP_BYTES : STAMP_BYTES + 3])
        if len(tail) >= STAMP_BYTES + max(size, 3) and not is_padding(tail):
            gaps.append((done, done + len(tail)))
        return gaps

    def _message(self, packets: Packets, row: int) -> Any:
        packet = self._content[packets.starts[row] : packets.ends[row]]
        return self._decoder.decode(bytearray(packet))

    def _followed(self, packets: Packets) -> Packets:
        """Of packets with one id, those that are the vehicle's."""
        is_followed = np.zeros(len(packets.senders), np.bool_)
        for _, rows in grouped(packets.senders):
            is_followed[rows] = self._senders.is_followed(self._message(packets.at(rows), 0))
        return packets if is_followed.all() else packets.at(is_followed)

    def _take_singly(self, data: Samples, packets: Packets) -> None:
        """Messages whose meaning depends on their values. Most repeat an earlier one."""
        meanings: dict[tuple[int, bytes], Any] = {}
        stops = packets.payloads + data[packets.starts + 1]
        columns = self._times_of(data, packets), packets.senders, packets.payloads, stops
        rows = zip(*(column.tolist() for column in columns), strict=True)
        for row, (time, sender, payload, stop) in enumerate(rows):
            if (key := (sender, self._content[payload:stop])) not in meanings:
                message = self._message(packets, row)
                is_followed = self._senders.is_followed(message)
                meanings[key] = is_followed and self._senders.topic_and_fields(message)
            if meanings[key]:
                topic, fields = meanings[key]
                self._take(topic, time, fields)

    def _take_arrays(self, kind: Any, data: Samples, packets: Packets) -> None:
        """All packets of one kind. Version 2 leaves off a payload's last zeros."""
        size, lengths = kind.unpacker.size, data[packets.starts + 1]
        payloads = gather(data, packets.payloads, size)
        if (lengths < size).any():
            payloads *= np.arange(size, dtype=np.uint8) < lengths[:, None]
        codes = re.findall(r"(\d*)(\w)", kind.unpacker.format)
        types = [f"S{count or 1}" if code in "sc" else f"{count}<{code}" for count, code in codes]
        records = payloads.view(list(zip(kind.ordered_fieldnames, types, strict=True)))[:, 0]
        columns = {name: _values(records[name]) for name in kind.fieldnames}
        times = self._times_of(data, packets)
        for instance, rows in by_instance(columns.get(kind.instance_field)) if len(times) else ():
            topic = f"{kind.msgname}[{instance}]" if instance else kind.msgname
            fields = {n: list(c[rows].T) if c.ndim > 1 else c[rows] for n, c in columns.items()}
            self._take_all(topic, times[rows], {name: c for name, _, c in flattened(fields)})

    def _name_losses(self, content: bytes, gaps: list[ByteRange]) -> None:
        """A message that never passes its checksum is of another dialect, and no damage.

        But a single one from the autopilot may be any message, with a damaged id.
        """
        packets = {gap: _whole_packets(content[gap[0] : gap[1]]) for gap in gaps}
        failed = [packet for run in packets.values() for packet in run]
        counts = Counter(name for name, _ in failed)
        autopilots = {beat.get_srcComponent() for beat in self._senders.heartbeats.values()}
        read = {topic.partition("[")[0] for topic in self._times}
        if any(topic.startswith("param.") for topic in read):
            read.add("PARAM_VALUE")
        foreign = {name for name, sender in failed if counts[name] > 1 or sender not in autopilots}
        foreign -= read
        for name in sorted(foreign - {""}):
            self.leave_out("its messages fail their checksum", "", counts[name], name)
        names = {gap: {name for name, _ in run} for gap, run in packets.items()}
        self._leave_out_bytes([gap for gap in gaps if not (names[gap] and names[gap] <= foreign)])


def _seconds(data: Samples, packets: Packets) -> Samples:
    return numbers_at(data, packets.starts - STAMP_BYTES, ">u8") / 1e6


def _restarts(data: Samples, packets: Packets) -> tuple[Samples, Samples]:
    """The bytes at which the stamps go back for good, and the delay that each session needs.

    A computer without a clock of its own starts each session at the same date. Stamps have no
    checksum, so the packets on either side must bear out the step.
    """
    stamps = _seconds(data, packets)
    last = np.flatnonzero(np.diff(stamps) < -_CLOCK_STEP)
    earlier = stamps.take(last - _WITNESSES, mode="clip")
    later = stamps.take(last + _WITNESSES, mode="clip")
    last = last[later < earlier - _CLOCK_STEP]
    return packets.starts[last + 1], np.cumsum([0, *(stamps[last] - stamps[last + 1] + 1)])


def _values(column: Samples) -> Samples:
    """Numbers stay as they are, and a text ends at its first zero."""
    if column.dtype.kind != "S":
        return column
    distinct, places = np.unique(column, return_inverse=True)
    texts = [text.partition(b"\0")[0].decode("ascii", "replace") for text in distinct.tolist()]
    return np.array(texts, object)[places]


def heartbeat_vehicle(type: float | None, autopilot: float | None) -> Vehicle:
    """The vehicle, as far as these fields of its heartbeat tell."""
    return Vehicle(MAV_TYPES.get(int(type or 0), "unknown"), _AUTOPILOTS.get(int(autopilot or 0)))


def _mode_name(heartbeat: Any) -> str:
    mavutil = import_module("pymavlink.mavutil")
    name = None
    if heartbeat.autopilot == _ARDUPILOT:
        name = (mavutil.mode_mapping_bynumber(heartbeat.type) or {}).get(heartbeat.custom_mode)
    elif heartbeat.autopilot == _PX4:
        name = _PX4_MODES.get((heartbeat.custom_mode >> 16 & 0xFF, heartbeat.custom_mode >> 24))
    return name or f"mode {heartbeat.custom_mode}"


def _whole_packets(data: bytes) -> list[tuple[str, int]]:
    """Each message's name, if known, and its component, if these bytes are whole packets."""
    known = _dialect().mavlink_map
    packets = []
    at = 0
    while at < len(data):
        head = data[at + STAMP_BYTES : at + STAMP_BYTES + 10]
        size = _packet_size(head)
        at += STAMP_BYTES + size
        if not size or at > len(data):
            return []
        number = head[5] if head[0] == V1 else int.from_bytes(head[7:10], "little")
        component = head[4] if head[0] == V1 else head[6]
        packets.append((known[number].msgname if number in known else "", component))
    return packets


def _packet_size(head: bytes) -> int:
    if len(head) < 3 or head[0] not in (V1, V2):
        return 0
    is_signed = head[2] & 1
    return head[1] + (8 if head[0] == V1 else 12 + 13 * is_signed)
