"""A topic whose messages are all laid out alike, read as arrays.

One message is walked by its definition, and each number in it stands for that place in all of
them. That is right if the messages agree in all lengths and texts, which the walk checks.
"""

from typing import Any

import numpy as np

from stethos.trace.trace import Samples

_CODES = {"bool": "u1", "char": "u1", "byte": "i1", "octet": "u1"}  # as rosbags reads them
_LITTLE_ENDIAN_CDR = b"\0\1"
_CDR_HEADER_BYTES = 4


class UnlikeError(Exception):
    """The messages are not laid out alike."""


class Columns:
    """Walks a row of bytes for each message."""

    def __init__(self, rows: Samples, definitions: Any, is_cdr: bool) -> None:
        self._rows = rows
        self._definitions = definitions
        self._is_cdr = is_cdr
        self._at = 0
        if is_cdr and not self._constant(_CDR_HEADER_BYTES).startswith(_LITTLE_ENDIAN_CDR):
            raise UnlikeError

    def whole(self, name: str) -> dict[str, Any]:
        """A message of this type, with a column in place of each number."""
        fields = self._message(name)
        if not 0 <= self._rows.shape[1] - self._at <= 3 * self._is_cdr:  # CDR may be padded
            raise UnlikeError
        return fields

    def _message(self, name: str) -> dict[str, Any]:
        return {field: self._value(*kind) for field, kind in self._definitions[name][1]}

    def _value(self, node: Any, detail: Any) -> Any:
        if node.name == "NAME":
            return self._message(detail)
        inner, bound = detail
        if node.name != "BASE":
            count = bound if node.name == "ARRAY" else self._length()
            return [self._value(*inner) for _ in range(count)]
        if inner == "string":
            text = self._constant(self._length())
            return (text[:-1] if self._is_cdr else text).decode()
        numbers = self._numbers(np.dtype(_CODES.get(inner, inner)).newbyteorder("<"))
        return numbers != 0 if inner == "bool" else numbers

    def _length(self) -> int:
        lengths = self._numbers(np.dtype("<u4"))
        if lengths[0] > self._rows.shape[1] or (lengths != lengths[0]).any():
            raise UnlikeError
        return int(lengths[0])

    def _numbers(self, dtype: np.dtype[Any]) -> Samples:
        if self._is_cdr:
            self._at += (_CDR_HEADER_BYTES - self._at) % dtype.itemsize
        return self._take(dtype.itemsize).view(dtype)[:, 0]

    def _constant(self, size: int) -> bytes:
        part = self._take(size)
        if (part != part[0]).any():
            raise UnlikeError
        return bytes(part[0])

    def _take(self, size: int) -> Samples:
        self._at += size
        if self._at > self._rows.shape[1]:
            raise UnlikeError
        return self._rows[:, self._at - size : self._at]
