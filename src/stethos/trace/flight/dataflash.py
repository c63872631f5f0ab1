"""ArduPilot's DataFlash. pymavlink finds the records and their formats; NumPy reads the fields."""

import os
import struct
import tempfile
from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from stethos._base.files import naming
from stethos.errors import InputError, Location, NoEvidenceError
from stethos.trace.coverage import Loss
from stethos.trace.flight.damage import ByteRange, Recorded, damaged_bytes, is_padding
from stethos.trace.flight.topics import BEFORE_THE_LOG, MODE_NAME, mode_names
from stethos.trace.flight.vehicles import Vehicle, VehicleSurvey
from stethos.trace.flight.vehicles.ardupilot import dataflash_vehicle, error_text
from stethos.trace.log import ReadOptions
from stethos.trace.records import by_instance, gather
from stethos.trace.trace import Samples

# Finds a DataFlash log's sound records, where pymavlink would stop or misread.

MAGIC = b"\xa3\x95"
HEADER_BYTES = 3
FMT = 128
FMT_BYTES = 89

_FMT_FIELDS = struct.Struct("<3xBB4s16s64s")
_NEXT = (MAGIC, MAGIC[:1], b"", b"\0\0", b"\xff\xff")  # what follows a whole record


def text_of(field: bytes) -> str:
    """A text field, without the zeros that fill it."""
    return field.partition(b"\0")[0].decode(errors="replace")


def format_flaw(record: bytes, types: Mapping[str, Any]) -> str | None:
    """Why the records that an FMT record describes cannot be read, if so."""
    _, length, _, letters, columns = _FMT_FIELDS.unpack(record)
    letters = text_of(letters)
    if unknown := [letter for letter in letters if letter not in types]:
        return f"its format has the unknown type {unknown[0]!r}"
    size = struct.calcsize("<" + "".join(types[letter][0] for letter in letters))
    if HEADER_BYTES + size > length or not text_of(columns):
        return "its format does not fit its records"
    return None


def is_end(tail: bytes, lengths: Mapping[int, int]) -> bool:
    """Whether what follows the last whole record is padding, or the start of one more."""
    if is_padding(tail) or MAGIC.startswith(tail):
        return True
    return tail.startswith(MAGIC) and len(tail) < lengths.get(tail[2], 0)


def sound_copy(data: bytes, types: Mapping[str, Any]) -> tuple[bytes, list[Loss]]:
    """The records of a known type that another record, padding or the file's end follows."""
    lengths = {FMT: FMT_BYTES}
    definitions: dict[int, bytes] = {}
    flaws: dict[int, tuple[str, str]] = {}  # the topic and the reason, by type
    dropped = Counter[tuple[str, str]]()
    damaged: list[ByteRange] = []
    kept = []
    at = 0
    done = 0
    while 0 <= (at := data.find(MAGIC, at)) <= len(data) - HEADER_BYTES:
        code = data[at + 2]
        end = at + lengths.get(code, len(data) + 1)
        if end > len(data) or data[end : end + 2] not in _NEXT:
            at += 1
            continue
        if at > done and (done or not is_padding(data[:at])):
            damaged.append((done, at))
        record = data[at:end]
        at = done = end
        if code in flaws:
            dropped[flaws[code]] += 1
        elif code != FMT:
            kept.append(record)
        elif record[3] != FMT and record[4] >= HEADER_BYTES:
            defined = record[3]
            lengths[defined] = record[4]
            is_changed = definitions.setdefault(defined, record) != record
            flaw = "its type is defined twice" if is_changed else format_flaw(record, types)
            flaws.pop(defined, None)
            if flaw:
                flaws[defined] = (text_of(record[5:9]), flaw)
            else:
                kept.append(record)
    if not is_end(data[done:], lengths):
        damaged.append((done, len(data)))
    losses = [Loss(reason, "", count, topic) for (topic, reason), count in dropped.items()]
    return b"".join(kept), damaged_bytes(damaged) + losses


METADATA = ("FMT", "FMTU", "UNIT", "MULT", "FILE")
_ARRAY_ITEMS = 32  # whole numbers of 16 bits
_VEHICLES = {"Plane": "mode_mapping_apm", "Rover": "mode_mapping_rover", "Sub": "mode_mapping_sub"}
_VOLT_SCALES = {"V": 1.0, "cV": 0.01, "mV": 0.001}

Indexed = list[tuple[Any, Samples]]
"""Each format, with the offsets of its records."""


class ArduPilotLog(Recorded):
    """What the binary and the text form share: topics, instances, stamps and parameters."""

    ready_specification = "ardupilot"
    message_columns = ("MSG.Message",)
    mode_topic = "MODE"

    def __init__(self, name: str, options: ReadOptions) -> None:
        super().__init__(name, options)
        self._records: dict[str, tuple[Any, Samples]] = {}

    @abstractmethod
    def _field(self, format: Any, offsets: Samples, field: str) -> Samples:
        """One field's values in the records at these offsets."""

    def _items(self, format: Any) -> list[str]:
        """The items of its arrays, where they are read."""
        return []

    def _add_topics(self, indexed: Indexed) -> None:
        stamps_by_format = [self._own_stamps(format, offsets) for format, offsets in indexed]
        stamped = [
            (at, t) for (_, at), t in zip(indexed, stamps_by_format, strict=True) if t is not None
        ]
        stamped = stamped or self._counted_clock(indexed)
        if not stamped:
            raise NoEvidenceError("the log holds no data", Location(self.name))
        # A record without a stamp takes that of the last record before it of the busiest kind.
        clock_offsets, clock = max(stamped, key=lambda pair: len(pair[0]))
        clock = np.concatenate([[BEFORE_THE_LOG], clock])
        for (format, offsets), stamps in zip(indexed, stamps_by_format, strict=True):
            stamps = clock[np.searchsorted(clock_offsets, offsets)] if stamps is None else stamps
            if format.name in self.stamps:
                self.leave_out("its type is defined twice", "", len(offsets), format.name)
                continue
            if format.name == "PARM" and {"Name", "Value"} <= set(format.columns):
                self._add_parameters(format, offsets, stamps)
                continue
            has_instances = format.instance_field in _readable(format)
            labels = self._field(format, offsets, format.instance_field) if has_instances else None
            for instance, rows in by_instance(labels):
                topic = f"{format.name}[{instance}]" if instance else format.name
                self._records[topic] = format, offsets[rows]
                fields = _readable(format) + self._items(format)
                if topic == self.mode_topic and "Mode" in _readable(format, without="anNZ"):
                    fields = [*fields, MODE_NAME]
                self._add(topic, stamps[rows], fields)

    def _counted_clock(self, indexed: Indexed) -> list[tuple[Samples, Samples]]:
        """Firmware before 3.1 stamps no record, and writes CTUN ten times a second while armed."""
        ticks = [offsets for format, offsets in indexed if format.name == "CTUN"]
        if ticks:
            self.warn(
                "it has no stamps, so its times are counted from CTUN, at 10 records a second"
            )
        return [(offsets, np.arange(len(offsets)) / 10) for offsets in ticks]

    def _add_parameters(self, format: Any, offsets: Samples, stamps: Samples) -> None:
        values = self._field(format, offsets, "Value")
        rows_by_name = defaultdict(list)
        for row, name in enumerate(self._field(format, offsets, "Name")):
            rows_by_name[name].append(row)
        # The log opens with every parameter, so the first value held from the start.
        stamps = stamps.copy()
        stamps[[rows[0] for rows in rows_by_name.values()]] = BEFORE_THE_LOG
        for name, rows in rows_by_name.items():
            self.derive(f"param.{name}", stamps[rows], {"": values[rows]})

    def _own_stamps(self, format: Any, offsets: Samples) -> Samples | None:
        numeric = _readable(format, without="anNZ")
        if "TimeUS" in numeric:
            return self._field(format, offsets, "TimeUS") / 1e6
        # In an older GPS record, TimeMS is the time of the week.
        column = "T" if "Week" in format.columns else "TimeMS"
        return self._field(format, offsets, column) / 1e3 if column in numeric else None

    def _values(self, topic: str, field: str) -> Samples:
        if (topic, field) == (self.mode_topic, MODE_NAME):
            return mode_names(self._values(topic, "Mode"), self._mode_names())
        return self._field(*self._records[topic], field)

    def messages(self) -> list[tuple[float, str]]:
        """The autopilot's texts, and its errors in words."""
        subsystem_column, code_column = self.find("ERR.Subsys"), self.find("ERR.ECode")
        if subsystem_column is None or code_column is None:
            return super().messages()
        times, subsystems = self.samples(subsystem_column)
        records = zip(times, subsystems, self.samples(code_column)[1], strict=True)
        errors = [
            (float(time), error_text(int(subsystem), int(code)))
            for time, subsystem, code in records
            if subsystem in range(256) and code in range(256)
        ]
        return sorted([*super().messages(), *errors])

    def _survey(self) -> Vehicle:
        return dataflash_vehicle(VehicleSurvey(self), self._volt_scale())

    def _volt_scale(self) -> float:
        """By the log's unit record. Firmware without those logs a whole number in centivolts."""
        for topic in ("BAT", "CURR"):
            if f"{topic}.Volt" in self.columns:
                format = self._records[topic][0]
                position = format.columns.index("Volt")
                if format.format[position] not in "hHiI":
                    return 1.0
                units = getattr(format, "units", None) or []
                return _VOLT_SCALES.get(units[position] if units[position:] else "", 0.01)
        return 1.0

    def _mode_names(self) -> dict[int, str]:
        texts: Any = self._values("MSG", "Message")[:50] if "MSG.Message" in self.columns else []
        banner = " ".join(text for text in map(str, texts) if text.startswith(("Ardu", "APM:")))
        table = next((v for k, v in _VEHICLES.items() if k in banner), "mode_mapping_acm")
        return dict(getattr(import_module("pymavlink.mavutil"), table))


class DataFlash(ArduPilotLog):
    """A `.bin` file."""

    def __init__(self, name: str, options: ReadOptions, expected: Sequence[str]) -> None:
        super().__init__(name, options)
        self._library = import_module("pymavlink.DFReader")
        with naming(name), open(name, "rb") as file:
            if MAGIC + bytes([FMT]) not in file.read(4096):
                raise InputError("this is no DataFlash log", Location(name))
        self._bytes: Samples = np.memmap(name, np.uint8, "r")
        with self._parsing("DataFlash log"):
            indexed = None
            with suppress(Exception):  # pymavlink raises on a format that it does not know
                indexed = self._index(name)
            if indexed is None or not self._is_whole(indexed):
                indexed = self._index_past_damage()
            self._add_topics([entry for entry in indexed if entry[0].name not in METADATA])

    def _is_whole(self, indexed: Indexed) -> bool:
        """Whether the records leave no gap, and each type has one definition that fits."""
        covered = sum(len(offsets) * format.len for format, offsets in indexed)
        end = max((int(offsets[-1]) + format.len for format, offsets in indexed), default=0)
        lengths = {format.type: format.len for format, _ in indexed}
        if covered != end or not is_end(self._bytes[end:].tobytes(), lengths):
            return False
        starts = [at for format, offsets in indexed if format.type == FMT for at in offsets]
        records = {self._bytes[at : at + FMT_BYTES].tobytes() for at in starts}
        used = [record for record in records if record[3] in lengths]
        has_flaw = any(format_flaw(format, self._library.FORMAT_TO_STRUCT) for format in used)
        return not has_flaw and len({record[3] for record in used}) == len(used)

    def _index_past_damage(self) -> Indexed:
        """pymavlink stops for good at a record of an unknown type, so it gets a mended copy."""
        mended, losses = sound_copy(self._bytes.tobytes(), self._library.FORMAT_TO_STRUCT)
        for loss in losses:
            self.leave_out(*loss)
        if not mended:
            return []
        self._bytes = np.frombuffer(mended, np.uint8)
        with tempfile.TemporaryDirectory(prefix="stethos-") as folder:
            Path(folder, "log.bin").write_bytes(mended)
            return self._index(f"{folder}/log.bin")

    def _index(self, path: str) -> Indexed:
        # Its search for a GPS clock is not needed, and never ends on a record of length 0.
        indexer = type("Indexer", (self._library.DFReader_binary,), {"init_clock": lambda _: None})
        with _native_errors_hidden():
            reader = indexer(path)
        indexed = []
        for code, format in reader.formats.items():
            offsets = np.array(reader.offsets[code], np.int64)
            offsets = offsets[offsets + format.len <= len(self._bytes)]
            if len(offsets):
                indexed.append((format, offsets))
        reader.close()
        return indexed

    def _items(self, format: Any) -> list[str]:
        arrays = [name for name in _readable(format, without="") if name not in _readable(format)]
        return [f"{name}[{index}]" for name in arrays for index in range(_ARRAY_ITEMS)]

    def _field(self, format: Any, offsets: Samples, field: str) -> Samples:
        field, _, index = (field, "", "") if field in format.columns else field.rpartition("[")
        position = format.columns.index(field)
        codes = [self._library.FORMAT_TO_STRUCT[letter][0] for letter in format.format]
        start = HEADER_BYTES + struct.calcsize("<" + "".join(codes[:position]))
        size = struct.calcsize("<" + codes[position])
        raw = gather(self._bytes, offsets + start, size)
        if index:
            return raw.view("<i2")[:, int(index[:-1])]
        if codes[position].endswith("s"):
            texts = [text_of(bytes(row)) for row in raw]
            return np.array(texts, dtype=object)
        values = raw.view("<" + codes[position]).ravel()
        scale = format.msg_mults[position]
        return np.asarray(values / round(1 / scale) if scale else values)


def _readable(format: Any, without: str = "a") -> list[str]:
    """A format's columns, without those of these types. An `a` is an array."""
    pairs = zip(format.columns, format.format, strict=False)
    return [column for column, letter in pairs if letter not in without]


@contextmanager
def _native_errors_hidden() -> Iterator[None]:
    """pymavlink's compiled indexer prints a line for each damaged byte, and not through Python."""
    kept = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)
