"""Which column holds the time, and what its numbers or dates mean."""

import re
from collections.abc import Sequence
from datetime import datetime

import numpy as np

from stethos.errors import InputError, Location
from stethos.trace.cells import quoted, trimmed_sql
from stethos.trace.log import Log, Request, loose
from stethos.trace.trace import Samples

PER_SECOND = {"ns": 1e9, "us": 1e6, "ms": 1e3, "s": 1.0, "min": 1 / 60, "h": 1 / 3600}
PER_SECOND["d"] = 1 / 86400

_UNIT_NAMES = {
    "s": "s sec secs second seconds",
    "ms": "ms msec millis milliseconds",
    "us": "us μs usec micros microseconds",
    "ns": "ns nsec nanos nanoseconds",
    "min": "min minutes",
    "h": "h hours",
}
_UNIT = {name: unit for unit, names in _UNIT_NAMES.items() for name in names.split()}
# In order of preference.
_STEMS = "timestamp time_stamp datetime date_time time elapsed_time elapsed stamp epoch ts t date"
_TIME_NAME = re.compile(rf"({_STEMS.replace(' ', '|')})(?:_?(boot_|utc_?)?({'|'.join(_UNIT)})?)")

_DATES = ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y", "%d/%m/%y", "%m/%d/%y"]
_DATES += ["%d.%m.%y", "%Y/%m/%d", "%Y.%m.%d", "%Y-%m-%d", "%d-%b-%Y", "%d-%b-%y", "%d %b %Y"]
_DATES += ["%b %d, %Y", "%b %d %Y", "%d %B %Y", "%B %d, %Y", "%Y%m%d", ""]
_CLOCKS = ["%H:%M:%S.%f", "%H:%M:%S,%f", "%H:%M:%S", "%H:%M", "%I:%M:%S.%f %p", "%I:%M:%S %p"]
_CLOCKS += ["%I:%M %p", "%H:%M:%S.%f%z", "%H:%M:%S%z", ""]


def find_clock(log: Log, requests: Sequence[Request], needs_time: bool) -> int | None:
    if log.options.time:
        return log.require(log.options.time)
    # A column that a formula reads is a signal, unless the rate depends on it.
    taken = {each.column for each in requests if not needs_time or each.kind in ("bool", "string")}
    ranked = []
    for position, column in enumerate(log.columns):
        name = loose(column)
        named = _TIME_NAME.fullmatch(name)
        if position not in taken and (named or name in ("seconds", "secs")):
            ranked.append((_STEMS.split().index(named[1] if named else "t"), position))
    if not ranked:
        return None
    best = min(ranked)[1]
    if log.columns[best] == "T" and not needs_time:
        return None  # more often a temperature
    return best


def ticks_per_second(log: Log, column: int, ticks: Samples) -> float:
    """The unit of a numeric time column: as stated, as named, or as large as a date must be."""
    name, stated = log.columns[column], log.options.time_unit
    if stated:
        if stated not in PER_SECOND:
            raise InputError(f"the time unit {stated!r} is none of {', '.join(PER_SECOND)}")
        return PER_SECOND[stated]
    first, gaps = float(ticks[0]), np.diff(ticks[:100])
    unit, evidence = named_unit(name, first)
    is_crowded = len(gaps) > 0 and 0 < gaps.max() < 9e-4
    if not evidence and 30_000 < first < 60_000 and ("date" in loose(name) or is_crowded):
        raise InputError(
            f"{name!r} starts at {first}, which looks like a spreadsheet's count of days; "
            "state its unit with --time-unit d or s",
            Location(log.name),
        )
    if evidence == "size":
        log.warnings.append(f"{name!r} is read as {unit} since 1970; --time-unit overrides that")
    return PER_SECOND[unit]


def is_time_name(name: str) -> bool:
    return name != "T" and bool(_TIME_NAME.fullmatch(loose(name)))


def named_unit(name: str, first: float) -> tuple[str, str]:
    """A time's unit, and whether its "name" or its "size" shows it."""
    named = _TIME_NAME.fullmatch(loose(name))
    suffix = named[3] if named and loose(name) != "ts" else loose(name).rpartition("_")[2]
    if suffix in _UNIT:
        return _UNIT[suffix], "name"
    since_1970 = (unit for unit in ("ms", "us", "ns") if 1e9 <= first / PER_SECOND[unit] < 4e9)
    return next(((unit, "size") for unit in since_1970), ("s", ""))


def date_readings(cell: str, first: str, stated: str | None) -> list[str]:
    """SQL for a text cell as a timestamp: one for each way in which the first cell can be read."""
    text = trimmed_sql(cell)
    if stated:
        return [f"try_strptime({text}, {quoted(stated)})"]
    if re.match(r"\d{4}-\d\d-\d\d", first) and not first.lower().endswith(("am", "pm")):
        with_seconds = f"regexp_replace({text}, '([T ]\\d\\d:\\d\\d)([Z+-])', '\\1:00\\2')"
        casts = (f"TRY_CAST({each} AS TIMESTAMPTZ)" for each in (cell, with_seconds))
        return [f"coalesce({', '.join(casts)})"]
    first = re.sub(r"(:\d\d[.,]\d{6})\d+", r"\1", first)
    readings = []
    for date in _DATES:
        formats = [f"{date}{gap}{clock}".strip() for clock in _CLOCKS for gap in " T"]
        formats = [each for each in dict.fromkeys(formats) if each.strip("T")]
        if any(_parses(first, each) for each in formats):
            readings += [
                "coalesce(" + ", ".join(f"try_strptime({text}, '{f}')" for f in formats) + ")"
            ]
    return readings


def _parses(text: str, format: str) -> bool:
    try:
        datetime.strptime(text, format)
    except ValueError:
        return False
    return True
