"""Weka's ARFF files. A value may be in either kind of quote, with backslash escapes."""

import re
from collections.abc import Iterator

from stethos._base.files import PathLike, read_text
from stethos.errors import InputError, Location
from stethos.rules.parts import (
    MAX_BYTES,
)

_QUOTED = r"""'(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s++({_QUOTED}|[^\s{{%]+)", re.I)
_VALUES = {
    ",": re.compile(rf"""\s*+({_QUOTED}|(?!['"])[^,%]*+)\s*+(,|%|$)"""),
    "\t": re.compile(rf""" *+({_QUOTED}|(?!['"])[^\t%]*+) *+(\s*+%|\t|$)"""),
}
_ESCAPE = re.compile(r"""\\([\\'"%nrt])""")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}


def read_rows(path: PathLike) -> Iterator[tuple[Location, dict[str, str]]]:
    """Each row's place, and its values by attribute."""
    names: dict[str, None] = {}
    is_data = False
    for number, line in enumerate(read_text(path, MAX_BYTES).split("\n"), start=1):
        line = line.strip()
        where = Location(str(path), number)
        if not is_data:
            if match := _ATTRIBUTE.match(line):
                name = _unquoted(match[1])
                if name in names:
                    raise InputError(f"the attribute {name!r} is declared twice", where)
                names[name] = None
            is_data = line.lower().startswith("@data")
        elif line and not line.startswith("%"):
            values = _values(line, ",")
            if len(values) < min(2, len(names)) and "\t" in line:
                values = _values(line, "\t")
            if not values:
                raise InputError("a quote is not closed, or text follows it", where)
            if len(values) != len(names) or line.startswith("{"):
                cause = f"the row has {len(values)} values for {len(names)} attributes"
                raise InputError(cause, where)
            yield where, dict(zip(names, values, strict=True))


def _values(line: str, separator: str) -> list[str]:
    """A row's values up to its comment, or none where a quote is out of place."""
    values = []
    position = 0
    while match := _VALUES[separator].match(line, position):
        values.append(_unquoted(match[1]).strip())
        if match[2] != separator:
            return values
        position = match.end()
    return []


def _unquoted(value: str) -> str:
    if not re.fullmatch(_QUOTED, value):
        return value
    return _ESCAPE.sub(lambda match: _CONTROLS.get(match[1], match[1]), value[1:-1])
