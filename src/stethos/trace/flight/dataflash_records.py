"""Finds a DataFlash log's sound records, where pymavlink would stop or misread."""

import struct
from collections import Counter
from collections.abc import Mapping
from typing import Any

from stethos.trace.coverage import Loss
from stethos.trace.flight.damage import ByteRange, damaged_bytes, is_padding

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
