"""Units of time: their lengths and their spellings."""

import re
from fractions import Fraction

from stethos._base.names import caseless
from stethos.errors import InputError, Location

SECONDS = {
    "ns": Fraction(1, 10**9),
    "us": Fraction(1, 10**6),
    "ms": Fraction(1, 1000),
    "s": Fraction(1),
    "min": Fraction(60),
    "h": Fraction(3600),
    "d": Fraction(86400),
}
"""The length of each unit."""

_SPELLED = {
    "ns": "ns nsec nsecs nanos nanosecond nanoseconds",
    "us": "us μs usec usecs micros microsecond microseconds",
    "ms": "ms msec msecs millis millisecond milliseconds",
    "s": "s sec secs second seconds",
    "min": "min mins minute minutes",
    "h": "h hr hrs hour hours",
    "d": "d day days",
}
SPELLINGS = {word: unit for unit, words in _SPELLED.items() for word in words.split()}
"""The unit that each word means. The words are in lower case."""

_HERTZ = {"hz": 1, "khz": 1000}
_NUMBER = re.compile(r"(\d{1,40}(\.\d{0,40})?|\.\d{1,40})(e[-+]?\d{1,2})?", re.I)
_QUANTITY = re.compile(r"(.*?[\d.])\s*([^\d.\s]*)")


def unit_of(word: str) -> str | None:
    """The key in `SECONDS` of a unit as a user spells it.

    >>> unit_of("Milliseconds")
    'ms'
    """
    return SPELLINGS.get(caseless(word))


def require_unit(word: str, location: Location | None = None) -> str:
    """As `unit_of`, but a word that is no unit is an error."""
    unit = unit_of(word)
    if unit is None:
        raise InputError(f"the time unit {word!r} is none of {', '.join(SECONDS)}", location)
    return unit


def split_unit(text: str) -> tuple[str, str]:
    """A quantity's number and the word after it, both as they are written.

    >>> split_unit("1e3 ms"), split_unit("7"), split_unit("inf")
    (('1e3', 'ms'), ('7', ''), ('inf', ''))
    """
    quantity = _QUANTITY.fullmatch(text.strip())
    return (quantity[1], quantity[2]) if quantity else (text, "")


def parse_duration(
    text: str, default_unit: str | None = None, location: Location | None = None
) -> Fraction:
    """The seconds in a number and its unit. A bare number needs a `default_unit`.

    >>> parse_duration("1.5 min")
    Fraction(90, 1)
    """
    number, word = split_unit(text)
    unit = unit_of(word) if word else default_unit
    if unit is None or not _NUMBER.fullmatch(number):
        cause = f"{text[:40]!r} is no duration; write a number and one of {', '.join(SECONDS)}"
        raise InputError(cause, location)
    return Fraction(number) * SECONDS[unit]


def parse_period(text: str) -> Fraction:
    """The seconds in a duration such as 40s, or between the samples of a rate such as 10Hz."""
    number, word = split_unit(text.lower())
    if word in _HERTZ and _NUMBER.fullmatch(number) and Fraction(number):
        return 1 / (Fraction(number) * _HERTZ[word])
    return parse_duration(text)
