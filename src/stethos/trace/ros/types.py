"""Decodes ROS messages, by the bag's own definitions, the user's, or a distribution's."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from stethos._base.files import read_text
from stethos._base.options import option
from stethos.errors import InputError, Location, import_extra
from stethos.trace.ros.arrays import Columns, UnlikeError
from stethos.trace.ros.storage import ZSTD_MAGIC, Channel, unzstd

MAX_DEFINITION_BYTES = 1 << 20
# Bags hold their own definitions from Iron on, so one without them is most likely Humble's.
_DISTRIBUTIONS = ("ros2_humble", "latest", "ros2_foxy", "ros2_dashing")

Decode = Callable[[bytes], Any]


class UndecodableError(Exception):
    """A message that no definition fits. Its text is the reason, as a `Loss` gives it."""


class Decoders:
    """Tries each definition of a channel's type, and keeps to the one that fits."""

    def __init__(self, folders: Sequence[str], distribution: str | None) -> None:
        self._typesys = import_extra("rosbags.typesys", "ros")
        known = {store.value for store in self._typesys.Stores}
        named = [f"ros2_{distribution}", *_DISTRIBUTIONS]
        self._distributions = [
            candidate for candidate in dict.fromkeys(named) if candidate in known
        ]
        self._stores: dict[str, Any] = {}
        self._decoders: dict[Channel, list[Decode]] = {}
        self._untried: dict[Channel, Iterator[Decode]] = {}
        self._files: dict[str, list[Path]] = {}
        for folder in folders:
            paths = sorted(Path(folder).rglob("*.msg"))
            if not paths:
                raise InputError("this is no folder with .msg files", Location(str(folder)))
            for path in paths:
                self._files.setdefault(path.stem, []).append(path)

    def decode(self, channel: Channel, raw: bytes) -> Any:
        """One message, which may be compressed. Raises `UndecodableError`."""
        if channel not in self._decoders:
            self._decoders[channel] = []
            self._untried[channel] = self._candidates(channel)
        decoders = self._decoders[channel]
        for decode in decoders:
            with suppress(Exception):  # the library raises several kinds on bad bytes
                return decode(unzstd(raw) if raw.startswith(ZSTD_MAGIC) else raw)
        if untried := next(self._untried[channel], None):
            decoders.append(untried)
            return self.decode(channel, raw)
        if decoders:
            raise UndecodableError(f"its messages do not fit {channel.type or channel.encoding}")
        if channel.encoding not in ("cdr", "ros1"):
            raise UndecodableError(f"its encoding {channel.encoding!r} cannot be decoded")
        raise UndecodableError(
            f"the bag has no usable definition of {channel.type}; "
            f"{option('message_folders')} takes a folder of .msg files"
        )

    def columns(self, channel: Channel, raws: Sequence[bytes]) -> dict[str, Any] | None:
        """Messages as one, with a column for each number, if they are all laid out alike."""
        if len(set(map(len, raws))) > 1:
            return None
        with suppress(UndecodableError, UnlikeError, TypeError, UnicodeDecodeError):
            self.decode(channel, raws[0])
            decode = self._decoders[channel][-1]
            if isinstance(decode, Decoding):
                rows = np.frombuffer(b"".join(raws), np.uint8).reshape(len(raws), -1)
                is_cdr = decode.encoding == "cdr"
                return Columns(rows, decode.store.fielddefs, is_cdr).whole(decode.name)
        return None

    def _candidates(self, channel: Channel) -> Iterator[Decode]:
        if channel.encoding == "json":
            yield json.loads
        if channel.encoding == "protobuf" and channel.descriptors:
            files = import_extra("google.protobuf.descriptor_pb2", "ros").FileDescriptorSet
            factory = import_extra("google.protobuf.message_factory", "ros")
            pool = import_extra("google.protobuf.descriptor_pool", "ros").DescriptorPool()
            with suppress(Exception):  # the library raises several kinds on a bad schema
                factory.GetMessages(files.FromString(channel.descriptors).file, pool)
                yield factory.GetMessageClass(pool.FindMessageTypeByName(channel.type)).FromString
        if channel.encoding not in ("cdr", "ros1"):
            return
        name = re.sub(r"^(\w+)/(\w+)$", r"\1/msg/\2", channel.type)
        embedded = None
        with suppress(Exception):  # such as a service's event, whose definition is no message's
            embedded = self._decoder(self._embedded(channel, name), name, channel.encoding)
        if embedded:
            yield embedded
            return  # if its own definition does not fit a message, another would misread it
        if name.rpartition("/")[2] in self._files:
            yield from self._from_folders(name, channel.encoding)
            return
        for distribution in self._distributions:
            store = self._store(distribution)
            if name in store.fielddefs and channel.encoding == "cdr":
                yield Decoding(store, name, channel.encoding)

    def _store(self, distribution: str) -> Any:
        if distribution not in self._stores:
            stores = self._typesys.Stores
            self._stores[distribution] = self._typesys.get_typestore(stores(distribution))
        return self._stores[distribution]

    def _embedded(self, channel: Channel, name: str) -> dict[str, Any]:
        if not channel.definition:
            raise KeyError(name)
        if channel.language != "ros2idl":
            return dict(self._typesys.get_types_from_msg(channel.definition, name))
        types = {}
        for text in filter(str.strip, re.split(r"={80}\nIDL: .*\n", channel.definition)):
            types.update(self._typesys.get_types_from_idl(text))
        return types

    def _from_folders(self, name: str, encoding: str) -> Iterator[Decode]:
        try:
            yield self._decoder({}, name, encoding)
        except KeyError:  # a type that it uses is in no folder
            return

    def _decoder(self, types: dict[str, Any], name: str, encoding: str) -> Decode:
        """From these types and all that they use. Raises KeyError if one cannot be found."""
        waiting = [name]
        used = {}
        while waiting:
            current = waiting.pop()
            if current not in used:
                used[current] = types.get(current) or self.definition(current)
                waiting += re.findall(r"'(\w+/\w+/\w+)'", repr(used[current][1]))
        store = self._typesys.get_typestore(self._typesys.Stores.EMPTY)
        store.register(used)
        return Decoding(store, name, encoding)

    def definition(self, name: str) -> Any:
        """From the user's folders, best from one named for the package, or else a standard one."""
        package, _, bare = name.split("/")
        paths = self._files.get(bare, [])
        in_package = [path for path in paths if package in path.resolve().parts]
        standard = self._store(self._distributions[0]).fielddefs
        if not in_package and (name in standard or not paths):
            return standard[name]
        path = (in_package or paths)[0]
        text = read_text(path, MAX_DEFINITION_BYTES)
        try:
            return self._typesys.get_types_from_msg(text, name)[name]
        except self._typesys.TypesysError as error:
            raise InputError("this is no message definition", Location(str(path))) from error


@dataclass
class Decoding:
    """Decodes messages of one type of a store."""

    store: Any
    name: str
    encoding: str

    def __call__(self, raw: bytes) -> Any:
        if self.encoding == "cdr":
            return self.store.deserialize_cdr(raw, self.name)
        return self.store.deserialize_ros1(raw, self.name)
