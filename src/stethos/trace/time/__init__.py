"""A log's clock. `find` chooses its column, and `read` turns its cells into seconds."""

import re
from collections.abc import Sequence

from stethos._base.names import loose
from stethos._base.units import SECONDS, SPELLINGS

PER_SECOND = {unit: float(1 / length) for unit, length in SECONDS.items()}

# "time_d" and "time_day" are no counts of days.
_UNITS = {word: unit for word, unit in SPELLINGS.items() if word not in ("d", "day")}
# In order of preference.
_STEMS = ["timestamp", "time_stamp", "datetime", "date_time", "time", "elapsed_time", "elapsed"]
_STEMS += ["stamp", "epoch", "ts", "t", "sim_time", "simtime", "mission_time", "unix_time"]
_STEMS += ["utc_time", "date", "x_value"]
_BARE_UNITS = ("seconds", "secs", "millis", "milliseconds", "micros", "microseconds")
_TIME_NAME = re.compile(rf"({'|'.join(_STEMS)})(?:_?(boot_|utc_?)?({'|'.join(_UNITS)})?)")
_TIME_WORDS = {"time", "timestamp", "stamp", "date", "datetime", "clock", "uptime", "utc"}
_LIKELY_STEMS = {"time", "timestamp", "stamp", "datetime", "elapsed", "t", "ts", "uptime", "zeit"}
_LIKELY_STEMS |= {"runtime", "elapsedtime", "reltime", "unixtime", "trel"}
_QUALIFIERS = {"rel", "relative", "abs", "absolute", "utc", "gmt", "local", "since", "from", "in"}
_QUALIFIERS |= {"start", "boot", "sim", "simulation", "mission", "unix", "epoch", "gps", "ros"}
_QUALIFIERS |= {"sys", "system", "log", "sample", "flight", "test", "run", "header", "offset"}

DATE_PARTS = {
    "year": ("year", "yr", "yyyy"),
    "month": ("month", "mon", "mo"),
    "day": ("day", "dd"),
    "hour": ("hour", "hours", "hr", "hh"),
    "minute": ("minute", "minutes", "min"),
    "second": ("second", "seconds", "sec", "ss"),
    "millisecond": ("millisecond", "milliseconds", "ms", "msec"),
}


def words(name: str) -> list[str]:
    """The words of a name, in lower case.

    >>> words("elapsedTime (ms)")
    ['elapsed', 'time', 'ms']
    """
    return loose(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)).split("_")


def name_rank(name: str) -> int | None:
    """The place of a clock's usual name in the order of preference, or None for other names."""
    for spelling in (loose(name), "_".join(words(name))):
        if named := _TIME_NAME.fullmatch(spelling):
            return _STEMS.index(named[1])
    return _STEMS.index("t") if loose(name) in _BARE_UNITS else None


def best_time_name(names: Sequence[str]) -> int | None:
    """The position of the most usual name for a clock."""
    ranks = {position: name_rank(name) for position, name in enumerate(names)}
    ranked = [(rank, position) for position, rank in ranks.items() if rank is not None]
    return min(ranked)[1] if ranked else None


def is_likely_name(name: str) -> bool:
    """Whether this is a clock's name with qualifiers, as `t_rel` and `time_since_boot_ms` are."""
    plain = {word for word in words(name) if word not in _QUALIFIERS and word not in _UNITS}
    return bool(plain) and plain <= _LIKELY_STEMS


def mentions_time(name: str) -> bool:
    """Whether a user may have meant this column as the clock."""
    return not _TIME_WORDS.isdisjoint(words(name))


def unit_in_name(name: str) -> str | None:
    """The unit of time that a column's name gives."""
    named = _TIME_NAME.fullmatch(loose(name))
    if named:
        return None if loose(name) == "ts" else _UNITS.get(named[3])
    parts = words(name)
    is_anywhere = is_likely_name(name) or name_rank(name) is not None
    candidates = parts if is_anywhere else [loose(name).rpartition("_")[2], parts[-1]]
    return next((_UNITS[word] for word in candidates if word in _UNITS), None)


def named_unit(name: str, first: float) -> tuple[str, str]:
    """A time's unit, and whether its "name" or its "size" shows it."""
    if unit := unit_in_name(name):
        return unit, "name"
    since_1970 = (unit for unit in ("ms", "us", "ns") if 1e9 <= first / PER_SECOND[unit] < 4e9)
    return next(((unit, "size") for unit in since_1970), ("s", ""))


def name_of_part(name: str) -> str | None:
    """The part of a date that a column of this name holds, where each part has a column."""
    return next((part for part, names in DATE_PARTS.items() if loose(name) in names), None)
