"""Messages from a file, or from a socket as they arrive.

Nearly all are `sensors` and `ack`. Their usual spellings take a short cut past the grammar.
"""

import codecs
import heapq
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from stethos._base.files import PathLike, read_text
from stethos._base.outputs import write_whole
from stethos.dxf.meaning import interpret
from stethos.dxf.messages import Ack, Command, Info, Injection, Message, Sensors
from stethos.dxf.syntax import COMMENT, QUOTED, WORD, parse_tree, value_of
from stethos.dxf.write import format_message
from stethos.errors import InputError, Location, NoEvidenceError
from stethos.system import Fault, Observation, Scenario, Value
from stethos.system.scenario import STEP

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
    while match := _MESSAGE.match(text, start):
        pieces.append(match[1])
        start = match.end()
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


# Scenario files (.scn).


def read_scenario(path: PathLike) -> Scenario:
    """A scenario from DXF's `.scn`.

    Commands, and the readings that follow them at the same time, make one observation.
    """
    data: list[Message] = []
    faults: list[Fault] = []
    unit = "ms"
    for where, message in read_messages(path):
        if isinstance(message, Sensors | Command):
            if data and message.time < data[-1].time:
                raise InputError(
                    f"the time goes back from {data[-1].time} to {message.time}", where
                )
            data.append(message)
        elif isinstance(message, Injection) and message.is_injection:
            faults += message.faults
        elif isinstance(message, Info) and message.fields.get("timeUnit") == STEP:
            unit = STEP
    if not data:
        raise NoEvidenceError("there are no sensors or command messages", Location(str(path)))
    faults.sort(key=lambda fault: fault.time)
    return Scenario(Path(path).stem, list(observations_of(data)), tuple(faults), unit)


def write_scenario(scenario: Scenario, path: PathLike) -> None:
    """Save a scenario as DXF's `.scn`."""
    write_whole(path, scenario_text(scenario))


def scenario_text(scenario: Scenario) -> str:
    """A scenario as the text of DXF's `.scn`."""
    injections = injections_of(scenario.faults)
    data = messages_of(scenario.observations)
    messages = list(heapq.merge(injections, data, key=_time))
    if scenario.time_unit == STEP:
        messages.insert(0, Info("scenarioInfo", 0, {"timeUnit": STEP}))
    return "".join(map(format_message, messages))


def injections_of(faults: Iterable[Fault], source: str = "") -> list[Message]:
    return sorted((Injection(fault.time, (fault,), True, source) for fault in faults), key=_time)


def messages_of(observations: Iterable[Observation]) -> Iterator[Message]:
    for time, sensors, commands in observations:
        for name, value in commands.items():
            yield Command(time, {name: value})
        if sensors or not commands:
            yield Sensors(time, sensors)


def observations_of(messages: Iterable[Message]) -> Iterator[Observation]:
    """Commands wait for the next message, which may bring readings of the same time."""
    waiting: Observation | None = None
    for message in messages:
        if isinstance(message, Sensors):
            if waiting and waiting.time != message.time:
                yield waiting
                waiting = None
            yield Observation(message.time, message.values, waiting.commands if waiting else {})
            waiting = None
        elif isinstance(message, Command):
            earlier = waiting.commands if waiting else {}
            if waiting and (waiting.time != message.time or earlier.keys() & message.values):
                yield waiting
                earlier = {}
            waiting = Observation(message.time, {}, {**earlier, **message.values})
    if waiting:
        yield waiting


def _time(message: Message) -> float:
    return message.time
