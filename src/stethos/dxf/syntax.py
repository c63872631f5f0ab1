"""The one grammar of all messages, before their meaning.

    message = word ["@" number] ["<" word ">"] items ";"
    items   = [item {"," item}]
    item    = [atom "="] (atom | "{" items "}") ["[" items "]"]
    atom    = word | quoted

It is parsed by hand because a generated parser is too slow for the wire.
"""

import math
import re
from typing import NamedTuple

from stethos.errors import InputError
from stethos.system import Value

QUOTED = r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\""""
COMMENT = r"(?:\#|//)[^\n]*+"
WORD = r"""(?:[^\s=,;{}\[\]<>@'"\#/]++|/(?!/))++"""
MAX_DEPTH = 8

# If an escaped quote could open a text, each one after an unclosed quote would scan to the end.
_TOKEN = re.compile(rf"{COMMENT}|({WORD}|(?<!\\)(?:{QUOTED})|\S)", re.DOTALL)
_NUMBER = re.compile(r"[-+]?(?:(\d{1,18})|(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?)", re.ASCII)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|[\\'\"n])")
_MARKS = frozenset([*"=,;{}[]<>@'\"", ""])
_CONSTANTS: dict[str, Value | None] = {
    "true": True,
    "false": False,
    "null": None,
    "nan": math.nan,
    **dict.fromkeys(["inf", "infinity"], math.inf),
    **dict.fromkeys(["-inf", "-infinity"], -math.inf),
}


class Item(NamedTuple):
    key: str | None
    body: "str | list[Item]"  # a token as written, or what braces hold
    notes: "list[Item]"  # what the square brackets after it hold


class Tree(NamedTuple):
    kind: str
    time: float | None
    source: str
    items: list[Item]


def text_of(token: str) -> str:
    if token[0] not in "'\"":
        return token
    return _ESCAPE.sub(_unescaped, token[1:-1])


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    if code[0] == "u":
        return chr(int(code[1:], 16)).encode(errors="replace").decode()
    return "\n" if code == "n" else code


def value_of(token: str) -> Value | None:
    """
    >>> [value_of(each) for each in ["12", "-1.5e1", "TRUE", "open", "'12'"]]
    [12, -15.0, True, 'open', '12']
    """
    if number := _NUMBER.fullmatch(token):
        return int(token) if number[1] else float(token)
    return _CONSTANTS.get(token.lower(), text_of(token))


def parse_tree(text: str) -> Tree | None:
    """One message without its semicolon, or None if there are only comments."""
    tokens = [token for token in _TOKEN.findall(text) if token]
    return _Parser(tokens).message() if tokens else None


class _Parser:
    def __init__(self, tokens: list[str]) -> None:
        self._waiting = ["", "", *reversed(tokens)]

    def message(self) -> Tree:
        kind, source = self._atom(), ""
        time = self._time() if self._accept("@") else None
        if self._accept("<"):
            source = text_of(self._atom())
            self._expect(">")
        if self._waiting[-1] == "=":
            self._waiting.append(kind)  # as in "normalizationFactor = 0.4"
        return Tree(kind, time, source, self._items("", 0))

    def _time(self) -> float:
        token = self._atom()
        time = value_of(token)
        if time is None or isinstance(time, bool | str) or not math.isfinite(time):
            raise InputError(f"the time {token[:40]!r} is not a number")
        return time

    def _items(self, closer: str, depth: int) -> list[Item]:
        if depth > MAX_DEPTH:
            raise InputError("the brackets are nested too deeply")
        items, waiting = [], self._waiting
        while waiting[-1] != closer:
            key = None
            if waiting[-2] == "=":
                key = text_of(self._atom())
                waiting.pop()
            body = self._items("}", depth + 1) if self._accept("{") else self._atom()
            items.append(Item(key, body, self._items("]", depth + 1) if self._accept("[") else []))
            if not self._accept(","):
                break
        self._expect(closer)
        return items

    def _accept(self, mark: str) -> bool:
        return self._waiting[-1] == mark and self._waiting.pop() == mark

    def _expect(self, mark: str) -> None:
        if not self._accept(mark):
            raise self._unexpected(repr(mark or ";"))

    def _atom(self) -> str:
        if self._waiting[-1] in _MARKS:
            raise self._unexpected("a name or value")
        return self._waiting.pop()

    def _unexpected(self, wanted: str) -> InputError:
        return InputError(f"expected {wanted}, not {self._waiting[-1][:40] or ';'!r}")
