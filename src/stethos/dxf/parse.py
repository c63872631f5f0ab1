"""Messages from a file, or from a socket as they arrive.

Nearly all are `sensors` and `ack`. Their usual spellings take a short cut past the grammar.
"""

import codecs
import re
from collections.abc import Iterator

from stethos._base.files import PathLike, read_text
from stethos.dxf.meaning import interpret
from stethos.dxf.messages import Ack, Message, Sensors
from stethos.dxf.syntax import COMMENT, QUOTED, WORD, parse_tree, value_of
from stethos.errors import InputError, Location
from stethos.system import Value

MAX_FILE_BYTES = 256 << 20
MAX_MESSAGE_LENGTH = 16 << 20

_MESSAGE = re.compile(rf"""((?:[^;'"\#/]++|{QUOTED}|{COMMENT}|/)*+);""", re.DOTALL)
_BLANK = re.compile(rf"(?:\s++|{COMMENT})*+")
_USUAL = re.compile(r"\s*(?:sensors @([0-9]{1,18}) \{(.*)\}|ack @([0-9]{1,18}))")
_READING = re.compile(rf"\s*({WORD})\s*=\s*({WORD})\s*")


class _Readings(dict[str, tuple[str, Value | None]]):
    """What each "name = value" means. Sensors are quantised, so the same ones keep coming."""

    def __missing__(self, text: str) -> tuple[str, Value | None]:
        reading = _READING.fullmatch(text)
        if reading is None:
            raise KeyError(text)
        if len(self) >= 50_000:
            self.clear()
        self[text] = meaning = reading[1], value_of(reading[2])
        return meaning


_reading = _Readings().__getitem__


def _parse_one(text: str) -> Message | None:
    if usual := _USUAL.fullmatch(text):
        time, body, acknowledged = usual.groups()
        if acknowledged:
            return Ack(int(acknowledged))
        readings = body.split(",")
        try:
            values = dict(map(_reading, readings))
            if len(values) == len(readings):
                return Sensors(int(time), values)
        except KeyError:
            pass
    tree = parse_tree(text)
    return interpret(tree) if tree else None


def _split(text: str) -> list[str]:
    """Each message without its semicolon, and last what follows them."""
    if not ("'" in text or '"' in text or "#" in text or "//" in text):
        return text.split(";")
    pieces, start = [], 0
    while found := _MESSAGE.match(text, start):
        pieces.append(found[1])
        start = found.end()
    return [*pieces, text[start:]]


def located_messages(text: str, name: str) -> Iterator[tuple[Location, Message]]:
    pieces, line = _split(text), 1
    for position, piece in enumerate(pieces, start=1):
        start = len(piece) - len(_BLANK.sub("", piece, count=1))
        where = Location(name, line + piece.count("\n", 0, start))
        line += piece.count("\n")
        try:
            if len(piece) > MAX_MESSAGE_LENGTH:
                raise _too_long()
            message = _parse_one(piece)
        except InputError as error:
            raise InputError(error.cause, where) from None
        if message and position == len(pieces):
            raise InputError("the last message does not end in ';'", where)
        if message:
            yield where, message


def parse_messages(text: str, name: str = "the text") -> list[Message]:
    """The messages in DXF's text.

    >>> parse_messages("command @120 EY275_CL = false;")
    [Command(time=120, values={'EY275_CL': False})]
    """
    return [message for _, message in located_messages(text, name)]


def read_messages(path: PathLike) -> Iterator[tuple[Location, Message]]:
    """A DXF file's messages, each with its place."""
    return located_messages(read_text(path, MAX_FILE_BYTES), str(path))


class MessageStream:
    """A reader of DXF's messages from a connection.

    Takes bytes in pieces of any size, and gives each message once it is whole.
    """

    def __init__(self) -> None:
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._pieces: list[str] = []  # of a message that has not ended
        self._length = 0

    @property
    def is_inside_message(self) -> bool:
        """Whether a message has begun and not ended."""
        return not _BLANK.fullmatch("".join(self._pieces))

    def feed(self, received: bytes) -> list[Message]:
        """Take more bytes, and give the messages that they complete."""
        self._pieces.append(self._decode(received))
        self._length += len(received)
        whole: list[str] = []
        if b";" in received:
            *whole, rest = _split("".join(self._pieces))
            self._pieces, self._length = [rest], len(rest)
        if self._length > MAX_MESSAGE_LENGTH:
            raise _too_long()
        return [message for message in map(_parse_one, whole) if message]


def _too_long() -> InputError:
    return InputError(f"a message is over the limit of {MAX_MESSAGE_LENGTH:,} characters")
