"""Where values lie in a block of bytes, written `NAME=TYPE@OFFSET`."""

import re
import struct
from collections.abc import Iterable
from typing import NamedTuple

from stethos.errors import InputError

_CODES = {
    "u8": "B",
    "u16": "H",
    "u32": "I",
    "u64": "Q",
    "i8": "b",
    "i16": "h",
    "i32": "i",
    "i64": "q",
    "f32": "f",
    "f64": "d",
}
_FIELD = re.compile(r"([^=]+)=\s*(\w+)\s*@\s*(0x[0-9a-f]{1,8}|\d{1,9})", re.I)
MAX_TEXT_BYTES = 255


class Field(NamedTuple):
    """A number in the machine's own byte order, or text that ends at a zero byte."""

    name: str
    family: str  # u, i, f, or c for text
    size: int  # in bytes
    offset: int

    @property
    def end(self) -> int:
        """The offset after its last byte."""
        return self.offset + self.size

    def value(self, content: bytes) -> float | str:
        """What these bytes, which are the field's own, stand for."""
        if self.family == "c":
            return content.partition(b"\0")[0].decode(errors="replace")
        number: float = struct.unpack("=" + _CODES[f"{self.family}{8 * self.size}"], content)[0]
        return number


def parse_fields(texts: Iterable[str]) -> list[Field]:
    """A layout's fields.

    >>> parse_fields(["alt=f64@0x10"])
    [Field(name='alt', family='f', size=8, offset=16)]
    """
    fields: dict[str, Field] = {}
    for text in texts:
        field = _parse_field(text)
        if field.name in fields:
            raise InputError(f"the layout has {field.name!r} twice")
        fields[field.name] = field
    if not fields:
        raise InputError("the layout is missing: add ,NAME=TYPE@OFFSET for each signal")
    return list(fields.values())


def _parse_field(text: str) -> Field:
    match = _FIELD.fullmatch(text.strip())
    if not match:
        raise InputError(f"write a field as NAME=TYPE@OFFSET, and not {text[:80]!r}")
    name = match[1].strip()
    kind = match[2].lower()
    offset = int(match[3], 16 if "x" in match[3].lower() else 10)
    if kind in _CODES:
        return Field(name, kind[0], int(kind[1:]) // 8, offset)
    length = re.fullmatch(r"char(\d{1,3})", kind)
    if length and 0 < int(length[1]) <= MAX_TEXT_BYTES:
        return Field(name, "c", int(length[1]), offset)
    kinds = f"{', '.join(_CODES)}, and char1 to char{MAX_TEXT_BYTES}"
    raise InputError(f"{name} has the type {kind!r}, which is none of {kinds}")
