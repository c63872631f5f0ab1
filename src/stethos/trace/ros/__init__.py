"""ROS bags and MCAP files, through rosbags and mcap. A message counts from when it was recorded."""

import dataclasses
import math
import re
from collections import Counter
from collections.abc import Collection, MutableSequence
from pathlib import Path
from typing import Any

import numpy as np

from stethos._base.files import read_text
from stethos.errors import InputError, Location, StethosError
from stethos.trace.coverage import Loss
from stethos.trace.flight.damage import Collected
from stethos.trace.formats import bag_parts, part_number
from stethos.trace.log import ReadOptions
from stethos.trace.ros.storage import Channel, stored_messages
from stethos.trace.ros.types import Decoders, UndecodableError
from stethos.trace.tables import flattened

MAX_ARRAY = 256  # a longer one is an image or a scan, of which only expected items are read
_NO_MEMBER = "structure_needs_at_least_one_member"  # all that ROS 2 puts in an empty message
MAX_WAITING_BYTES = 4096
MAX_METADATA_BYTES = 1 << 26


class Bag(Collected):
    """One file of a bag, or a folder of its parts. What cannot be read costs only itself."""

    def __init__(self, name: str, options: ReadOptions, expected: Collection[str]) -> None:
        super().__init__(name, options, expected)
        self._items = expected_items(expected)
        self._arrays: dict[str, ArrayItems] = {}
        self._undecoded = Counter[tuple[str, str]]()
        self._waiting: dict[str, tuple[Channel, list[int], list[bytes]]] = {}
        path = Path(name)
        metadata = _metadata(path if path.is_dir() else path.parent)
        distribution = re.search(r'ros_distro"?: *"?(\w+)', metadata)
        self._decoders = Decoders(options.message_folders, distribution and distribution[1])
        parts = bag_parts(path) if path.is_dir() else [path]
        if path.is_dir():
            self._name_missing_parts(parts, metadata)
        for part in parts:
            self._read_part(part, is_last=part is parts[-1], is_only=len(parts) == 1)
        for topic in list(self._waiting):
            self._take_waiting(topic, is_whole=topic not in self._times)
        for (topic, reason), count in self._undecoded.items():
            self.leave_out(reason, "", count, topic)
        if not self._times:
            causes = [f"{loss.topic or loss.place}: {loss.reason}" for loss in self.losses[:3]]
            cause = "; ".join(["the log holds no message that can be decoded", *causes])
            raise InputError(cause, Location(name))
        self._sort()
        self._finish()

    def _name_missing_parts(self, parts: list[Path], metadata: str) -> None:
        present = {part_number(part) for part in parts}
        listed = {int(digits) for digits in re.findall(r"_(\d{1,9})\.(?:db3|mcap)", metadata)}
        # Without metadata, only a number that is skipped shows a missing part.
        due = listed or {number + 1 for number in present if number < max(present)}
        if missing := sorted(due - present):
            numbers = ", ".join(map(str, missing[:10]))
            self.leave_out("a part of the bag is missing", f"part {numbers}")

    def _read_part(self, part: Path, is_last: bool, is_only: bool) -> None:
        count = 0
        try:
            for stored in stored_messages(part, is_last):
                if isinstance(stored, Loss):
                    self.leave_out(*stored)
                else:
                    self._receive(*stored)
                    count += 1
        except StethosError:
            raise
        except Exception as error:  # the libraries raise anything at all on a bad file
            if is_only and not count:
                cause = f"this is no ROS bag or MCAP file: {error}"
                raise InputError(cause, Location(str(part))) from error
            place = f"{part.name}, after {count:,} messages"
            self.leave_out(f"the rest of the file cannot be read ({error})", place)

    def _receive(self, channel: Channel, nanoseconds: int, raw: bytes) -> None:
        """Small messages wait until the end, when their topic may be read as arrays."""
        waiting = self._waiting.get(channel.topic)
        if waiting is None and channel.topic not in self._times and len(raw) <= MAX_WAITING_BYTES:
            waiting = self._waiting[channel.topic] = channel, [], []
        if waiting and len(raw) <= MAX_WAITING_BYTES and waiting[0] == channel:
            waiting[1].append(nanoseconds)
            waiting[2].append(raw)
            return
        if waiting:
            self._take_waiting(channel.topic, is_whole=False)
        self._take_message(channel, nanoseconds, raw)

    def _take_waiting(self, topic: str, is_whole: bool) -> None:
        channel, stamps, raws = self._waiting.pop(topic)
        columns = self._decoders.columns(channel, raws) if is_whole else None
        if columns and _NO_MEMBER not in columns and _longest(columns) <= MAX_ARRAY:
            parts = flattened(_with_names(columns))
            fields = {name: np.broadcast_to(part, len(raws)) for name, _, part in parts}
            self._take_all(topic, np.array(stamps) / 1e9, fields)
            return
        for nanoseconds, raw in zip(stamps, raws, strict=True):
            self._take_message(channel, nanoseconds, raw)

    def _take_message(self, channel: Channel, nanoseconds: int, raw: bytes) -> None:
        fields = {}
        if self._needs(channel.topic):
            try:
                message = self._decoders.decode(channel, raw)
            except UndecodableError as error:
                self._undecoded[channel.topic, str(error)] += 1
                return
            fields = self._arrays.setdefault(channel.topic, ArrayItems()).completed(
                fields_of(message, self._items)
            )
        self._take(channel.topic, nanoseconds / 1e9, fields)


def expected_items(expected: Collection[str]) -> int:
    """How many items of a long array are read."""
    indices = [int(digits) for text in expected for digits in re.findall(r"\[(\d{1,9})\]", text)]
    return 1 + max(indices, default=-1)


def fields_of(message: Any, items: int) -> dict[str, Any]:
    """A decoded message's values by name, with so many items of each long array."""
    plain = _plain(message, items)
    if isinstance(plain, dict) and plain.keys() <= {_NO_MEMBER}:
        return dict.fromkeys(["", *plain], 1)  # all that it says is that it came
    return {name: value for name, _, value in flattened(_with_names(plain))}


class ArrayItems:
    """The items that a topic's arrays have had. One that has left its array is unknown."""

    def __init__(self) -> None:
        self._unknown: dict[str, float] = {}

    def completed(self, fields: dict[str, Any]) -> dict[str, Any]:
        """A message's fields, with those that its arrays no longer have."""
        self._unknown |= {name: math.nan for name in fields if "[" in name}
        return self._unknown | fields if self._unknown.keys() - fields.keys() else fields


def _plain(value: Any, items: int) -> Any:
    if dataclasses.is_dataclass(value):
        # A constant has a default, and a field has none.
        names = (f.name for f in dataclasses.fields(value) if f.default is dataclasses.MISSING)
        return {name: _plain(getattr(value, name), items) for name in names}
    if hasattr(value, "ListFields"):  # Protobuf, which does not list the fields that are 0
        names = (f.name for f in value.DESCRIPTOR.fields if not f.has_presence)
        parts = {name: getattr(value, name) for name in names}
        parts |= {field.name: part for field, part in value.ListFields()}
        return {name: _plain(part, items) for name, part in parts.items()}
    if isinstance(value, np.ndarray | MutableSequence):
        kept = value if len(value) <= MAX_ARRAY else value[:items]
        return [_plain(item, items) for item in kept]
    return None if isinstance(value, bytes) else value


def _with_names(value: Any) -> Any:
    """An item also goes by its `name` or `key`, or by that in the array `name` beside its own."""
    if not isinstance(value, dict):
        return list(map(_with_names, value)) if isinstance(value, list) else value
    parts = {field: _with_names(part) for field, part in value.items()}
    for field, items in list(parts.items()):
        if field == "name" or not isinstance(items, list):
            continue
        names: Any = [item.get("name", item.get("key")) for item in items if isinstance(item, dict)]
        names = [name if isinstance(name, str | int) else None for name in names]
        names = names if any(names) else value.get("name")
        if isinstance(names, list) and len(names) == len(items):
            for name, item in zip(names, items, strict=True):
                if name and names.count(name) == 1:
                    parts[f"{field}.{name}"] = item
    return parts


def _longest(value: Any) -> int:
    """The length of the longest array in a message."""
    parts = list(value.values()) if isinstance(value, dict) else value
    return max([len(parts), *map(_longest, parts)]) if isinstance(parts, list) else 0


def _metadata(folder: Path) -> str:
    """The text of `metadata.yaml`. The parts say all that is needed, so it may be missing."""
    path = folder / "metadata.yaml"
    return read_text(path, MAX_METADATA_BYTES) if path.is_file() else ""
