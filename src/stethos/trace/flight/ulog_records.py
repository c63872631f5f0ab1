"""Finds a ULog's sound records.

pyulog stops in silence at some bad records and at a topic without stamps, and never says where
a file is damaged. So it is given a copy that holds only sound records, of the topics in use.
It is also slow, so the copy has only each topic's first data, and NumPy gathers the rest.
"""

import mmap
import re
import struct
from array import array
from collections import Counter
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from stethos.trace.coverage import Loss
from stethos.trace.flight.damage import ByteRange, damaged_bytes, is_padding
from stethos.trace.records import gather
from stethos.trace.trace import Samples

MAGIC = b"ULog\x01\x12\x35"
_FILE_HEADER_BYTES = 16
_HEADER = struct.Struct("<HBH")  # size, type, and for data the id of its topic
_DATA = ord("D")
_UNSTAMPED = b"PO"  # a changed parameter and a dropout
_MAX_RECORD = 0xFFFF
_MAX_NESTING = 32
_RECORDS_TO_RESUME = 3  # sound ones in a row, which chance does not give
_TYPE_BYTES = {"char": 1, "bool": 1, "float": 4, "double": 8}
_TYPE_BYTES |= {f"{sign}int{bits}_t": bits // 8 for sign in ("", "u") for bits in (8, 16, 32, 64)}
_FIELD = re.compile(r"(\w+)(?:\[(\d{1,5})\])? ([^\s;]+)")
_KNOWN_TYPE = re.compile(rb"[ABCDFILMOPQRS]")
_SYNC = b"\x2f\x73\x13\x20\x25\x0c\xbb\x12"


class _Topic(NamedTuple):
    name: str  # with its instance
    sizes: range  # of its records, whose last padding may be left off
    is_kept: bool
    flaw: str | None = None


class SoundCopy:
    """A ULog without its damage, and the `losses` that this leaves."""

    def __init__(self, data: bytes | mmap.mmap, wanted: Collection[str] | None) -> None:
        self._data = data
        self._wanted = wanted
        self._formats: dict[str, list[tuple[str, int, str]]] = {}
        self._sizes: dict[str, int] = {}
        self._topics: dict[int, _Topic] = {}
        self._kept = [data[:_FILE_HEADER_BYTES]]
        self._places: dict[int, array[int]] = {}  # of each kept topic's data
        self._copied: dict[int, int] = {}  # the latest of those that is in the copy
        self._unread: set[int] = set()  # the other topics that have data
        self._damaged: list[ByteRange] = []
        self._dropped = Counter[tuple[str | None, str]]()
        start = _FILE_HEADER_BYTES
        for end in [*self._appended_offsets(), len(data)]:
            self._scan(start, end)
            start = end
        self.content = b"".join(self._kept)
        self.losses = damaged_bytes(self._damaged)
        self.losses += [Loss(why, "", n, topic) for (topic, why), n in self._dropped.items()]

    def _appended_offsets(self) -> list[int]:
        """Where data was appended after a crash, maybe in the middle of a record."""
        flags = self._data[_FILE_HEADER_BYTES : _FILE_HEADER_BYTES + 43]
        if len(flags) < 43 or flags[2:3] != b"B" or not flags[11] & 1:
            return []
        offsets = struct.unpack_from("<3Q", flags, 19)
        return sorted(
            {offset for offset in offsets if _FILE_HEADER_BYTES < offset < len(self._data)}
        )

    def _scan(self, at: int, end: int) -> None:
        data = self._data
        places = self._places
        while at + _HEADER.size <= end:
            size, kind, number = _HEADER.unpack_from(data, at)
            after = at + 3 + size
            topic = self._topics.get(number) if kind == _DATA else None
            if topic and size in topic.sizes and after <= end:
                if topic.is_kept:
                    if number not in places:
                        places[number] = array("q")
                        self._kept.append(data[at:after])
                    places[number].append(at)
                else:
                    self._unread.add(number)
            elif self._is_sound(at, end):
                if kind in _UNSTAMPED:
                    self._repeat_latest()
                self._take(data[at:after])
            elif ord("A") <= kind <= ord("Z") and size and self._resumes(after, end):
                self._pass_over(kind, topic, at, after)
            else:
                after = self._resume(at, end)
            at = after

    def _repeat_latest(self) -> None:
        """Put each topic's latest data in the copy, since pyulog dates the next record by them."""
        for number, places in self._places.items():
            at = places[-1]
            if self._copied.get(number) != at:
                self._copied[number] = at
                size = _HEADER.unpack_from(self._data, at)[0]
                self._kept.append(self._data[at : at + 3 + size])

    def records(self, number: int, dtype: np.dtype[Any]) -> Samples:
        """All of a topic's data. The file must still be open."""
        starts = np.frombuffer(self._places[number], np.int64) + _HEADER.size
        content = np.frombuffer(self._data, np.uint8)
        return gather(content, starts, dtype.itemsize).view(dtype).ravel()

    def unread_columns(self) -> list[str]:
        """The fields of the topics that were not wanted, as hints for a misspelt name."""
        topics = [self._topics[number].name for number in sorted(self._unread)]
        formats = {topic: self._formats.get(topic.partition("[")[0], []) for topic in topics}
        return [f"{t}.{name}{'[0]' if n else ''}" for t in topics for _, n, name in formats[t]]

    def _pass_over(self, kind: int, topic: _Topic | None, at: int, after: int) -> None:
        """A whole record that cannot be used. The format lets later versions add types."""
        if topic:
            self._dropped[topic.name, topic.flaw or "its records do not fit its format"] += 1
        elif _KNOWN_TYPE.match(bytes([kind])) or self._fits_a_topic(at):
            self._damaged.append((at, after))

    def _fits_a_topic(self, at: int) -> bool:
        size, _, number = _HEADER.unpack_from(self._data, at)
        return number in self._topics and size in self._topics[number].sizes

    def _resume(self, at: int, end: int) -> int:
        """Where sound records go on. A file that ends within its last record is not damaged."""
        for match in _KNOWN_TYPE.finditer(self._data, at + 3, end):
            start = match.start() - 2
            if self._is_sound(start, end) and self._resumes(start, end):
                self._damaged.append((at, start))
                return start
        if not self._is_last(at, end):
            self._damaged.append((at, end))
        return end

    def _is_last(self, at: int, end: int) -> bool:
        """Whether all that is left is the start of a record, or padding."""
        if at + _HEADER.size > end:
            return at <= end
        size, kind, number = _HEADER.unpack_from(self._data, at)
        if size in (0, _MAX_RECORD):
            return is_padding(self._data[at:end])
        topic = self._topics.get(number)
        fits = kind != _DATA or (topic is not None and (size in topic.sizes or bool(topic.flaw)))
        return at + 3 + size > end and fits and bool(_KNOWN_TYPE.match(self._data, at + 2))

    def _resumes(self, at: int, end: int) -> bool:
        for _ in range(_RECORDS_TO_RESUME):
            if self._is_last(at, end):
                return True
            if at > end:
                return False
            size, kind, number = _HEADER.unpack_from(self._data, at)
            if not (number in self._topics if kind == _DATA else self._is_sound(at, end)):
                return False
            if kind == ord("A"):  # what follows may be of its topic
                return True
            at += 3 + size
        return True

    def _is_sound(self, at: int, end: int) -> bool:
        size = int.from_bytes(self._data[at : at + 2], "little")
        kind = chr(self._data[at + 2])
        if at + 3 + size > end or size < 2:
            return False
        if kind == "D":
            return self._fits_a_topic(at)
        body = self._data[at + 3 : at + 3 + min(size, 300)]
        if kind in "IPMQ":
            has_flag = kind in "MQ"
            return _is_key_and_value(body[has_flag:], size - has_flag)
        if kind in "LC":
            return size >= (9 if kind == "L" else 11) and body[0] % 48 < 8
        if kind in "AF":
            return bool(re.fullmatch(rb"(?s)...[\w/]+" if kind == "A" else rb"(?s)[\w/]+:.*", body))
        if kind == "B":
            return at == _FILE_HEADER_BYTES and size >= 40
        return (kind in "OR" and size == 2) or (kind == "S" and body == _SYNC)

    def _take(self, record: bytes) -> None:
        kind = chr(record[2])
        if kind == "B":  # the copy has no appended parts
            record = (
                record[:11] + bytes([record[11] & ~1]) + record[12:19] + bytes(len(record) - 19)
            )
        elif kind == "F":
            name, _, fields = record[3:].decode(errors="replace").partition(":")
            matches = [_FIELD.fullmatch(field) for field in fields.split(";") if field]
            if not all(matches) or self._topics:
                return
            self._formats[name] = [(f[1], int(f[2] or 0), f[3]) for f in matches if f]
        elif kind == "A" and not self._subscribe(record):
            return
        if kind != "R":
            self._kept.append(record)

    def _subscribe(self, record: bytes) -> bool:
        """Whether the copy gets this subscription."""
        instance, number = struct.unpack_from("<BH", record, 3)
        name = record[6:].decode(errors="replace")
        topic = f"{name}[{instance}]" if instance else name
        earlier = self._topics.get(number)
        if earlier and earlier.name == topic:
            return False
        is_repeat = earlier or any(
            subscription.name == topic for subscription in self._topics.values()
        )
        flaw = "it is subscribed to twice" if is_repeat else self._flaw(name)
        if flaw:
            self._topics[number] = _Topic(topic, range(0), is_kept=False, flaw=flaw)
            return False
        fields = self._formats[name]
        size = 2 + self._size(name)
        least = size
        for type, count, field in reversed(fields):
            if not field.startswith("_padding"):
                break
            least -= self._size(type) * max(count, 1)
        is_kept = self._wanted is None or name.lower() in self._wanted
        self._topics[number] = _Topic(topic, range(least, size + 1), is_kept)
        return is_kept

    def _flaw(self, name: str) -> str | None:
        try:
            is_readable = 0 < self._size(name) < _MAX_RECORD and name in self._formats
        except ValueError:
            is_readable = False
        if not is_readable:
            return "its format is missing or cannot be read"
        if ("uint64_t", 0, "timestamp") not in self._formats[name]:
            return "it has no timestamp"
        return None

    def _size(self, type: str, depth: int = 0) -> int:
        """The bytes of a type. Raises ValueError for one that is not defined, or defined badly."""
        if type in _TYPE_BYTES:
            return _TYPE_BYTES[type]
        if type not in self._sizes:
            fields = self._formats.get(type)
            if not fields or depth > _MAX_NESTING or len({f[2] for f in fields}) < len(fields):
                raise ValueError(type)
            sizes = (self._size(inner, depth + 1) * max(count, 1) for inner, count, _ in fields)
            self._sizes[type] = sum(sizes)
        return self._sizes[type]


def _is_key_and_value(body: bytes, size: int) -> bool:
    key = _FIELD.fullmatch(body[1 : 1 + body[0]].decode(errors="replace"))
    value_bytes = size - 1 - body[0]
    if not key or value_bytes < 0:
        return False
    return bool(key[2]) or _TYPE_BYTES.get(key[1], value_bytes) == value_bytes
