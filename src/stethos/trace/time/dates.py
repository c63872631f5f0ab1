"""The spellings of dates, times of day and durations, as SQL that gives microseconds."""

import re
from datetime import datetime
from functools import lru_cache

from stethos._base.units import SECONDS, unit_of
from stethos.trace.tables.cells import quoted, trimmed_sql

TIME_OF_DAY = re.compile(
    r"\d\d?:\d\d(:\d\d([.,]\d+|:\d{3})?)?( ?[AP]M)?( ?[A-Z]{1,5}|[-+][\d:]+)?", re.I
)
MIDNIGHT = "[ T]0?0:00(:00)?$"  # as spreadsheets write a date

_DATES = ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y", "%d/%m/%y", "%m/%d/%y"]
_DATES += ["%d.%m.%y", "%Y/%m/%d", "%Y.%m.%d", "%Y-%m-%d", "%d-%b-%Y", "%d-%b-%y", "%d %b %Y"]
_DATES += ["%b %d, %Y", "%b %d %Y", "%d %B %Y", "%B %d, %Y", "%Y%m%d", "%a, %d %b %Y"]
_DATES += ["%a %b %d %Y", "%Y:%m:%d", ""]
_CLOCKS = ["%H:%M:%S.%f", "%H:%M:%S,%f", "%H:%M:%S", "%H:%M", "%I:%M:%S.%f %p", "%I:%M:%S %p"]
_CLOCKS += ["%I:%M %p", "%H:%M:%S.%f%z", "%H:%M:%S%z", "%H:%M:%S.%f %z", "%H:%M:%S %z", ""]
_UNIX_DATES = ["%a %b %d %H:%M:%S %Y", "%a %b %d %H:%M:%S.%f %Y"]
# Days of the year, as spacecraft count them, and ISO 8601 without its separators.
_STAMPS = ["%Y-%jT%H:%M:%S", "%Y-%j %H:%M:%S", "%Y/%j %H:%M:%S", "%Y:%j:%H:%M:%S"]
_STAMPS += ["%Y-%j-%H:%M:%S", "%Y%m%dT%H%M%S", "%Y%m%d_%H%M%S"]
_STAMP_ENDS = ["", ".%f", "Z", ".%fZ"]
_FRACTION = r"(:\d\d)[.,](\d{1,6})\d*"
_MILLISECONDS = r"((?:^|[ T])\d\d?:\d\d:\d\d):(\d{3})$"  # fewer digits may count a video's frames

# Hours east of UTC. Only differences matter, so CST is right for China too.
_ZONES = {"UTC": 0, "UT": 0, "GMT": 0, "Z": 0, "BST": 1, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2}
_ZONES |= {"MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3, "MSK": 3, "JST": 9, "KST": 9, "AEST": 10}
_ZONES |= {"AEDT": 11, "NZST": 12, "NZDT": 13, "AST": -4, "ADT": -3, "EST": -5, "EDT": -4}
_ZONES |= {"CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AKST": -9}
_ZONES |= {"AKDT": -8, "HST": -10}
_ZONE = r" ([A-Z]{3,5}|UT|Z)( \d{4})?$"
_ZONE_BESIDE_OFFSET = r"(?:UTC|GMT)([-+]\d)|([-+][\d:]+) ?(?:\[.*\]|\(.*\)|[A-Z]{3,5})$"

_DAYS = r"^(-?\d{1,6}) days?,? \+?(\d\d?):([0-5]\d):([0-5]\d(?:\.\d+)?)$"  # as pandas writes
_ISO_DURATION = r"^P(?:(\d{1,6})D)?T(?:(\d{1,6})H)?(?:(\d{1,6})M)?(?:(\d{1,9}(?:\.\d+)?)S)?$"
_WITH_UNIT = r"^(-?\d{1,19}(?:\.\d+)?) ?([a-zA-Zμµ]+)$"
_ELAPSED_HOURS = r"^(\d{1,6}):([0-5]\d):([0-5]\d(?:\.\d+)?)$"
_ELAPSED_MINUTES = r"^(\d{1,6}):([0-5]\d(?:\.\d+)?)$"
_DAY_TO_SECOND = (86400, 3600, 60, 1)


def duration_sql(cell: str, first: str) -> str | None:
    """A text cell as microseconds, if the column's first cell is a duration with its units."""
    text = trimmed_sql(cell)
    for pattern in (_DAYS, _ISO_DURATION):
        if re.fullmatch(pattern, first):
            return _sum_sql(text, pattern, _DAY_TO_SECOND)
    with_unit = re.fullmatch(_WITH_UNIT, first)
    unit = unit_of(with_unit[2]) if with_unit else None
    if with_unit and unit:
        pattern = _WITH_UNIT.replace("[a-zA-Zμµ]+", with_unit[2])
        return _sum_sql(text, pattern, (float(SECONDS[unit]),))
    return None


def date_readings(cell: str, first: str, stated: str | None) -> list[str]:
    """A text cell as microseconds since 1970: once for each way in which `first` can be read."""
    text = trimmed_sql(cell)
    if stated:
        return [f"epoch_us(try_strptime({text}, {quoted(stated)}))"]
    if re.search(r":\d\d(,\d|\.\d{7})", first):
        first, cell = _replaced(first, text, _FRACTION, r"\1.\2")
    if re.search(_MILLISECONDS, first):
        first, cell = _replaced(first, text, _MILLISECONDS, r"\1.\2")
    if re.search(_ZONE_BESIDE_OFFSET, first):
        first, cell = _replaced(first, trimmed_sql(cell), _ZONE_BESIDE_OFFSET, r"\1\2")
    if zone := re.search(_ZONE, first):
        offset = _offset_sql(trimmed_sql(cell), zone[1])
        first, cell = _replaced(first, trimmed_sql(cell), _ZONE, r"\2")
        return [f"({reading} - {offset})" for reading in _readings(cell, first)]
    return _readings(cell, first)


def wrap_period(first: str) -> int | None:
    """The seconds after which a clock that has no date starts again, if it is such a clock."""
    if re.fullmatch(r"\d\d?:\d\d[.,]\d+", first):
        return 3600
    return 86400 if TIME_OF_DAY.fullmatch(first) else None


def parses(text: str, format: str) -> bool:
    """Whether this is a date in this format."""
    try:
        datetime.strptime(text, format)
    except ValueError:
        return False
    return True


def _replaced(first: str, text: str, pattern: str, replacement: str) -> tuple[str, str]:
    """The same change to the first cell and to the SQL of every cell."""
    changed = f"regexp_replace({text}, '{pattern}', '{replacement}')"
    return re.sub(pattern, replacement, first), changed


def _offset_sql(text: str, first_zone: str) -> str:
    """A zone that is not known is good for as long as it does not change."""
    zones = _ZONES if first_zone in _ZONES else {first_zone: 0}
    cases = " ".join(f"WHEN '{name}' THEN {hours}" for name, hours in zones.items())
    return f"3600000000 * CASE regexp_extract({text}, '{_ZONE}', 1) {cases} END"


def _readings(cell: str, first: str) -> list[str]:
    text = trimmed_sql(cell)
    if re.fullmatch(_ELAPSED_HOURS, first):  # it may count past a day
        return [_sum_sql(text, _ELAPSED_HOURS, (3600, 60, 1))]
    if re.fullmatch(_ELAPSED_MINUTES, first) and "." in first:
        return [_sum_sql(text, _ELAPSED_MINUTES, (60, 1))]
    if re.match(r"\d{4}-\d\d-\d\d", first) and not first.lower().endswith(("am", "pm")):
        with_seconds = f"regexp_replace({text}, '([T ]\\d\\d:\\d\\d)([Z+-])', '\\1:00\\2')"
        joined = f"regexp_replace({with_seconds}, ' ([+-]\\d)', '\\1')"
        casts = (f"TRY_CAST({text} AS TIMESTAMPTZ)" for text in (cell, joined))
        return [f"epoch_us(coalesce({', '.join(casts)}))"]
    readings = []
    for formats in _fitting_formats(first):
        attempts = (f"try_strptime({text}, '{format}')" for format in formats)
        readings.append(f"epoch_us(coalesce({', '.join(attempts)}))")
    return readings


@lru_cache(maxsize=256)
def _fitting_formats(first: str) -> list[list[str]]:
    """For each order of day, month and year that fits, its formats with every kind of clock."""
    if not re.search(r"\d[-/.: ]\w|\d{8}", first) or len(first) > 60:
        return []
    usual = [_with_clocks(date) for date in _DATES if _starts_with(first, date)]
    fitting = [formats for formats in [*usual, _UNIX_DATES] if _fits(first, formats)]
    if fitting or not re.match(r"\d{4}([-/:]\d{3}\D|\d{4}[T_]\d{6})", first):
        return fitting
    stamps = ([stamp + end for end in _STAMP_ENDS] for stamp in _STAMPS)
    return [formats for formats in stamps if _fits(first, formats)]


def _with_clocks(date: str) -> list[str]:
    formats = (f"{date}{gap}{clock}".strip() for clock in _CLOCKS for gap in " T")
    return [spelling for spelling in dict.fromkeys(formats) if spelling.strip("T")]


def _fits(first: str, formats: list[str]) -> bool:
    return any(parses(first, spelling) for spelling in formats)


def _starts_with(first: str, date: str) -> bool:
    """A quick test, since Python compiles a pattern for each format that it tries."""
    ends = [match.start() for match in re.finditer("[ T]|$", first)]
    return not date or any(parses(first[:end], date) for end in ends)


def _sum_sql(text: str, pattern: str, seconds: tuple[float, ...]) -> str:
    """The microseconds in the groups of a pattern, each of which counts so many seconds."""
    terms = (
        f"coalesce(TRY_CAST(regexp_extract({text}, '{pattern}', {group}) AS DOUBLE), 0) * {size}"
        for group, size in enumerate(seconds, start=1)
    )
    total = f"TRY_CAST(({' + '.join(terms)}) * 1e6 AS BIGINT)"
    return f"CASE WHEN regexp_matches({text}, '{pattern}') THEN {total} END"
