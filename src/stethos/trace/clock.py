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
    "min": "min mins minute minutes",
    "h": "h hr hrs hour hours",
    "d": "days",
}
_UNIT = {name: unit for unit, names in _UNIT_NAMES.items() for name in names.split()}
# In order of preference.
_STEMS = "timestamp time_stamp datetime date_time time elapsed_time elapsed stamp epoch ts t"
_STEMS += " sim_time simtime mission_time unix_time utc_time date"
_BARE_UNITS = ("seconds", "secs", "millis", "milliseconds", "micros", "microseconds")
_TIME_WORD = re.compile(r"(^|_)(time|timestamp|stamp|date|datetime|clock|uptime|utc)(_|$)")
_TIME_NAME = re.compile(rf"({_STEMS.replace(' ', '|')})(?:_?(boot_|utc_?)?({'|'.join(_UNIT)})?)")

_DATES = ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y", "%d/%m/%y", "%m/%d/%y"]
_DATES += ["%d.%m.%y", "%Y/%m/%d", "%Y.%m.%d", "%Y-%m-%d", "%d-%b-%Y", "%d-%b-%y", "%d %b %Y"]
_DATES += ["%b %d, %Y", "%b %d %Y", "%d %B %Y", "%B %d, %Y", "%Y%m%d", ""]
_CLOCKS = ["%H:%M:%S.%f", "%H:%M:%S,%f", "%H:%M:%S", "%H:%M", "%I:%M:%S.%f %p", "%I:%M:%S %p"]
_CLOCKS += ["%I:%M %p", "%H:%M:%S.%f%z", "%H:%M:%S%z", ""]
TIME_OF_DAY = re.compile(r"\d\d?:\d\d(:\d\d([.,]\d+)?)?( ?[AP]M|Z)?", re.I)
_FRACTION = r"(:\d\d)[.,](\d{1,6})\d*"


def find_clock(log: Log, requests: Sequence[Request], needs_time: bool) -> int | None:
    if log.options.time:
        return log.require(log.options.time)
    # A column that a formula reads is a signal, unless the rate depends on it.
    taken = {each.column for each in requests if not needs_time or each.kind in ("bool", "string")}
    best = best_time_name(["" if i in taken else name for i, name in enumerate(log.columns)])
    if best is not None and log.columns[best] == "T":  # more often a temperature
        if not needs_time:
            return None
        log.warnings.append("'T' is read as the time; --time names another column")
    return best


def best_time_name(names: Sequence[str]) -> int | None:
    ranked = []
    for position, name in enumerate(map(loose, names)):
        if (named := _TIME_NAME.fullmatch(name)) or name in _BARE_UNITS:
            ranked.append((_STEMS.split().index(named[1] if named else "t"), position))
    return min(ranked)[1] if ranked else None


def warn_of_unused_clock(log: Log, requests: Sequence[Request]) -> None:
    """For a log that has a rate and no time column, where another may have been meant as one."""
    signals = {each.column for each in requests}
    for position, name in enumerate(log.columns):
        if position not in signals and _TIME_WORD.search(loose(name)):
            log.warnings.append(f"each row is taken as a step; if {name!r} is the time, use --time")
            return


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
    may_be_days = not evidence and 30_000 < first < 60_000
    if may_be_days and ("date" in loose(name) or is_crowded):
        raise InputError(
            f"{name!r} starts at {first}, which looks like a spreadsheet's count of days; "
            "state its unit with --time-unit d or s",
            Location(log.name),
        )
    if may_be_days and (ticks[:100] != ticks[:100].round(3)).any():
        log.warnings.append(
            f"{name!r} starts at {first}, which may be a spreadsheet's count of days, and is not "
            "read as one; state its unit with --time-unit d or s"
        )
    if evidence == "size":
        log.warnings.append(f"{name!r} is read as {unit} since 1970; --time-unit overrides that")
    return PER_SECOND[unit]


def compact_format(name: str, first: str) -> str | None:
    """The format of dates that are all digits, and so would pass for numbers."""
    if not re.match("19[7-9]|20", first) or named_unit(name, 0)[1]:
        return None
    if len(first) == 8 and "date" in loose(name) and _parses(first, "%Y%m%d"):
        return "%Y%m%d"
    return "%Y%m%d%H%M%S" if len(first) == 14 and _parses(first, "%Y%m%d%H%M%S") else None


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
    if re.search(r":\d\d(,\d|\.\d{7})", first):
        first = re.sub(_FRACTION, r"\1.\2", first)
        text = f"regexp_replace({text}, '{_FRACTION}', '\\1.\\2')"
    if re.fullmatch(r"\d+:\d\d(:\d\d(\.\d+)?|\.\d+)", first):  # it may count past a day
        return [_elapsed_sql(text, has_hours=first.count(":") == 2)]
    if re.match(r"\d{4}-\d\d-\d\d", first) and not first.lower().endswith(("am", "pm")):
        with_seconds = f"regexp_replace({text}, '([T ]\\d\\d:\\d\\d)([Z+-])', '\\1:00\\2')"
        casts = (f"TRY_CAST({each} AS TIMESTAMPTZ)" for each in (cell, with_seconds))
        return [f"coalesce({', '.join(casts)})"]
    readings = []
    for date in _DATES:
        formats = [f"{date}{gap}{clock}".strip() for clock in _CLOCKS for gap in " T"]
        formats = [each for each in dict.fromkeys(formats) if each.strip("T")]
        if any(_parses(first, each) for each in formats):
            readings += [
                "coalesce(" + ", ".join(f"try_strptime({text}, '{f}')" for f in formats) + ")"
            ]
    return readings


def _elapsed_sql(text: str, has_hours: bool) -> str:
    pattern = r"^(\d{1,6}):([0-5]\d)" if has_hours else r"^(0?)(\d{1,6})"
    pattern += r":([0-5]\d(?:\.\d+)?)$"
    hours, minutes, seconds = (
        f"TRY_CAST(regexp_extract({text}, '{pattern}', {group}) AS DOUBLE)" for group in (1, 2, 3)
    )
    total = f"coalesce({hours}, 0) * 3600 + {minutes} * 60 + {seconds}"
    return f"make_timestamp(round(({total}) * 1e6)::BIGINT)"


def _parses(text: str, format: str) -> bool:
    try:
        datetime.strptime(text, format)
    except ValueError:
        return False
    return True
