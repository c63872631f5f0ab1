"""The messages in a bag's files: MCAP, ROS 2's SQLite and ROS 1's own format."""

import io
import mmap
import shutil
import sqlite3
import struct
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from stethos.errors import import_extra
from stethos.trace.coverage import Loss
from stethos.trace.flight.damage import ByteRange, damaged_bytes, is_padding
from stethos.trace.formats import kind_of

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_MCAP_MAGIC = b"\x89MCAP0\r\n"
_RECORD = struct.Struct("<BQ")  # opcode and length
_MESSAGE = struct.Struct("<HIQQ")  # channel, sequence, and the times of logging and publishing
_CHUNK = struct.Struct("<QQQII")  # first and last time, size, checksum, length of the next text
_SCHEMA, _CHANNEL, _MESSAGE_RECORD, _CHUNK_RECORD, _DATA_END = 3, 4, 5, 6, 15


class Channel(NamedTuple):
    """A topic, and all that the file says about decoding its messages."""

    topic: str
    encoding: str  # cdr, ros1, json or protobuf
    type: str = ""
    language: str = ""  # of the definition: ros2msg, ros2idl or ros1msg
    definition: str = ""
    descriptors: bytes = b""  # the same, where it is Protobuf's


Stored = tuple[Channel, int, bytes] | Loss
"""A message with its time in nanoseconds, or what could not be read."""


def stored_messages(path: Path, is_last: bool) -> Iterator[Stored]:
    """The contents of one file. Only the last of a bag may end early without a loss."""
    kind = kind_of(path)
    with tempfile.TemporaryDirectory(prefix="stethos-") as folder:
        source = Path(folder, "part")
        if kind.endswith(".zstd"):
            with path.open("rb") as packed, source.open("wb") as out:
                import_extra("zstandard", "ros").ZstdDecompressor().copy_stream(packed, out)
        elif Path(f"{path}-wal").exists():
            # A recorder that is killed leaves messages in this journal. Reading it changes both.
            shutil.copyfile(path, source)
            shutil.copyfile(f"{path}-wal", f"{source}-wal")
        else:
            source = path
        if kind.startswith(".mcap"):
            yield from _Mcap(path.name, is_last).messages(source)
        elif kind == ".bag":
            yield from _ros1(source)
        else:
            yield from _sqlite(source, is_copy=source != path)


def _ros1(path: Path) -> Iterator[Stored]:
    with import_extra("rosbags.rosbag1", "ros").Reader(path) as reader:
        channels = {}
        for link in reader.connections:
            definition = getattr(link.msgdef, "data", link.msgdef)
            channels[link.id] = Channel(link.topic, "ros1", link.msgtype, "ros1msg", definition)
        for link, stamp, raw in reader.messages():
            yield channels[link.id], stamp, raw


def _sqlite(path: Path, is_copy: bool) -> Iterator[Stored]:
    uri = path.resolve().as_uri() + ("" if is_copy else "?immutable=1")
    with closing(sqlite3.connect(uri, uri=True)) as database:
        database.execute("PRAGMA writable_schema = ON")  # or a file that is cut off is refused
        definitions = {}
        if database.execute("PRAGMA table_info(message_definitions)").fetchall():
            query = (
                "SELECT topic_type, encoding, encoded_message_definition FROM message_definitions"
            )
            definitions = {type: rest for type, *rest in database.execute(query)}
        topics = database.execute("SELECT id, name, serialization_format, type FROM topics")
        channels = {
            number: Channel(str(name), encoding, type, *definitions.get(type, ()))
            for number, name, encoding, type in topics
        }
        for number, stamp, raw in database.execute(
            "SELECT topic_id, timestamp, data FROM messages"
        ):
            yield channels[number], int(stamp), bytes(raw)


class _Mcap:
    """Reads from front to back, since a file that was cut off has no index."""

    def __init__(self, name: str, is_last: bool) -> None:
        self._name = name
        self._is_last = is_last
        self._library = import_extra("mcap.records", "ros")
        self._stream = import_extra("mcap.data_stream", "ros").ReadDataStream
        self._schemas: dict[int, Any] = {}
        self._channels: dict[int, Channel] = {}
        self._damaged: list[ByteRange] = []
        self._orphans = 0

    def messages(self, path: Path) -> Iterator[Stored]:
        with path.open("rb") as file:
            if not _MCAP_MAGIC.startswith(file.read(len(_MCAP_MAGIC))):
                raise ValueError("it does not start as an MCAP file does")
            if file.tell():
                with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                    yield from self._file(data)
        yield from damaged_bytes(self._damaged, self._name)
        if self._orphans:
            yield Loss("messages are on a channel that is not defined", self._name, self._orphans)

    def _file(self, data: Any) -> Iterator[Stored]:
        at = len(_MCAP_MAGIC)
        while at + _RECORD.size <= len(data):
            opcode, length = _RECORD.unpack_from(data, at)
            if opcode == _DATA_END and length == 4:
                return
            start = at + _RECORD.size
            end = start + length
            is_cut = end > len(data)
            if not opcode or (is_cut and data[-len(_MCAP_MAGIC) :] == _MCAP_MAGIC):
                if not is_padding(data[at:]):
                    self._damaged.append((at, len(data)))
                break
            try:
                if opcode == _CHUNK_RECORD:
                    yield from self._chunk(data[start:end], is_cut, at)
                elif not is_cut:
                    yield from self._record(opcode, data[start:end])
            except Exception:  # the libraries raise several kinds on bad bytes
                self._damaged.append((at, min(end, len(data))))
            at = end
        if not self._is_last:
            yield Loss("a part of the bag is cut off", f"byte {len(data):,} of {self._name}")

    def _chunk(self, body: bytes, is_cut: bool, offset: int) -> Iterator[Stored]:
        if is_cut and len(body) <= _CHUNK.size + 12:
            return
        _, _, size, checksum, name_bytes = _CHUNK.unpack_from(body)
        compression = body[_CHUNK.size : _CHUNK.size + name_bytes]
        start = _CHUNK.size + name_bytes + 8
        packed = body[start : start + int.from_bytes(body[start - 8 : start], "little")]
        records = _unpacked(packed, compression.decode())
        if not is_cut and (len(records) != size or checksum not in (0, zlib.crc32(records))):
            raise ValueError("the chunk is damaged")
        at = 0
        while at + _RECORD.size <= len(records):
            opcode, length = _RECORD.unpack_from(records, at)
            at += _RECORD.size + length
            if at <= len(records):
                yield from self._record(opcode, records[at - length : at])
        if is_cut and compression and len(records) < size:
            place = f"from byte {offset:,} of {self._name}"
            yield Loss("the file ends within a compressed chunk of messages", place)
        elif not is_cut and at != len(records):
            raise ValueError("the chunk is damaged")

    def _record(self, opcode: int, body: bytes) -> Iterator[Stored]:
        if opcode == _MESSAGE_RECORD:
            number, _, stamp, _ = _MESSAGE.unpack_from(body)
            if number in self._channels:
                yield self._channels[number], stamp, body[_MESSAGE.size :]
            else:
                self._orphans += 1
        elif opcode == _SCHEMA:
            schema = self._library.Schema.read(self._stream(io.BytesIO(body)))
            self._schemas[schema.id] = schema
        elif opcode == _CHANNEL:
            record = self._library.Channel.read(self._stream(io.BytesIO(body)))
            channel = Channel(record.topic, record.message_encoding)
            if schema := self._schemas.get(record.schema_id):
                text = schema.data.decode(errors="replace")
                channel = Channel(*channel[:2], schema.name, schema.encoding, text, schema.data)
            self._channels[record.id] = channel


def unzstd(packed: bytes) -> bytes:
    """As much of a zstd frame as is there."""
    decompressor = import_extra("zstandard", "ros").ZstdDecompressor()
    return bytes(decompressor.decompressobj().decompress(packed))


def _unpacked(packed: bytes, compression: str) -> bytes:
    if compression == "zstd":
        return unzstd(packed)
    if compression == "lz4":
        return bytes(import_extra("lz4.frame", "ros").LZ4FrameDecompressor().decompress(packed))
    return packed
