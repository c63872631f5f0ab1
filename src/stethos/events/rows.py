"""Events as rows and as arrays. Their times are exact, since nanoseconds fit no float."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from itertools import count
from math import lcm
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stethos.errors import InputError

Number = int | float | str | Decimal | Fraction

_NUMBER = re.compile(r"[-+]?(\d{1,40}(\.\d{0,40})?|\.\d{1,40})(e[-+]?\d\d?)?", re.I)


def exact(number: Number) -> int | Fraction:
    """A number as it was written: the float 0.1 is one tenth."""
    if isinstance(number, int | Fraction):
        return number
    text = str(number).strip()
    if not _NUMBER.fullmatch(text):
        raise InputError(f"{text[:60]!r} is not a time")
    return int(text) if text.isdigit() else Fraction(*Decimal(text).as_integer_ratio())


def decimal_text(number: Fraction) -> str:
    """Every digit of a number, or 30 places of one that has no end.

    >>> decimal_text(Fraction(1700000000000000001, 1000))
    '1700000000000000.001'
    """
    whole, part = divmod(round(abs(number) * 10**30), 10**30)
    return f"{'-' * (number < 0)}{whole}.{part:030}".rstrip("0").rstrip(".")


class Event(NamedTuple):
    """One event of a component, at its exact time."""

    time: Fraction
    component: str
    event: str
    key: str | None = None


EventRow = tuple[int, str, str, str | None]
Attributes = list[Mapping[str, Any]]


def on_ticks(rows: Iterable[Sequence[Any]]) -> tuple[list[EventRow], Fraction, Attributes]:
    """The rows in order of time, the tick in which their times are whole, and any attributes."""
    timed = []
    for row in rows:
        has_attributes = len(row) == 5 and isinstance(row[4], Mapping)
        if len(row) not in (3, 4) and not has_attributes:
            raise InputError(f"{row!r} is not (time, component, event) with an optional key")
        key = None if len(row) == 3 or row[3] is None else str(row[3])
        timed.append((exact(row[0]), row[1], row[2], key, row[4] if has_attributes else {}))
    per_unit = lcm(*{row[0].denominator for row in timed})
    ticks: list[Any] = [(t.numerator * (per_unit // t.denominator), *rest) for t, *rest in timed]
    ticks.sort(key=lambda row: row[0])
    attributes = [row[4] for row in ticks]
    return [row[:4] for row in ticks], Fraction(1, per_unit), attributes if any(attributes) else []


# An event log in arrays, which a million events fill in 24 MB.

Integers = NDArray[np.int64]

_PLACES = 9
_WHOLE_TIMES = re.compile(r"(?:(?:[0-9]{1,18}|[0-8][0-9]{18})\n)*")
_DECIMAL_TIMES = re.compile(r"(?:(?:[0-9]{1,9}|[0-8][0-9]{9})(?:\.[0-9]{1,9})?\n)*")


class EventArrays(NamedTuple):
    """Each event's time, and its places in `type_names` and `key_names`."""

    times: Integers
    types: Integers
    keys: Integers
    type_names: list[tuple[str, str]]
    key_names: list[str | None]

    def take(self, chosen: NDArray[Any]) -> "EventArrays":
        """The events that an index or a mask picks."""
        return self._replace(
            times=self.times[chosen], types=self.types[chosen], keys=self.keys[chosen]
        )

    def rows(self) -> list[EventRow]:
        """The events as `EventLog.rows` has them."""
        columns = zip(self.times.tolist(), self.types.tolist(), self.keys.tolist(), strict=True)
        return [(time, *self.type_names[type], self.key_names[key]) for time, type, key in columns]


def from_texts(
    pieces: Iterable[Sequence[Any]], has_points: bool
) -> tuple[EventArrays, Fraction] | None:
    """The events, and their tick, from columns of times, components, events and perhaps keys.

    Gives None if a cell is empty, or a time is not plain digits that 64 bits hold.
    """
    type_codes: dict[Any, int] = defaultdict(count().__next__)
    key_codes: dict[Any, int] = defaultdict(count().__next__)
    times = []
    types = []
    keys = []
    scales = set()
    for texts, components, events, *named in pieces:
        parsed = _times(texts, has_points)
        if parsed is None:
            return None
        times.append(parsed)
        scales.add(parsed[1])
        types.append(_codes(zip(components, events, strict=True), type_codes))
        keys.append(_codes(named[0] if named else [None] * len(texts), key_codes))
    if not times or not all(component and event for component, event in type_codes):
        return None
    scale = max(scales)
    if any(
        per_second < scale and ticks.max(initial=0) >= 2**63 // scale for ticks, per_second in times
    ):
        return None
    ticks = np.concatenate([ticks * (scale // per_second) for ticks, per_second in times])
    common = math.gcd(int(np.gcd.reduce(ticks)), scale)
    joined = ticks // common, np.concatenate(types), np.concatenate(keys)
    return EventArrays(*joined, list(type_codes), list(key_codes)), Fraction(common, scale)


def _times(texts: Sequence[str | None], has_points: bool) -> tuple[Integers, int] | None:
    """The times as whole numbers, and how many of those make a unit."""
    cells = [text or "" for text in texts]
    lines = "\n".join(cells) + "\n"
    if lines.count("\n") != len(cells):
        return None
    if _WHOLE_TIMES.fullmatch(lines):
        return np.fromiter(map(int, cells), np.int64), 1
    if not has_points or not _DECIMAL_TIMES.fullmatch(lines):
        return None
    parts = (cell.partition(".") for cell in cells)
    digits = (whole + fraction.ljust(_PLACES, "0") for whole, _, fraction in parts)
    return np.fromiter(map(int, digits), np.int64), 10**_PLACES


def _codes(names: Iterable[Any], codes: dict[Any, int]) -> Integers:
    return np.fromiter(map(codes.__getitem__, names), np.int64)
