"""What a cell means, by its signal's declared type: in Python, and in SQL for files.

The two must agree, which tests/trace/test_tables.py checks.
"""

import math
import numbers
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from stethos._base.options import option
from stethos.trace.log import DecimalMark, Request
from stethos.trace.trace import Signal

MAX_INT = 2**53 - 1
WORDS = {"true": 1, "t": 1, "yes": 1, "on": 1, "false": 0, "f": 0, "no": 0, "off": 0}
# What loggers and spreadsheets write where they have no reading. It is unknown, as nan is.
NO_VALUE = r"#?n/?a|#(div/0!|value!|num!|ref!|null!|name[?]|error!?)"

# SQL gives one number a cell, so two values that no sensor reads stand for the other outcomes.
EMPTY = -1.2345678987654321e-307
BAD = -2.3456789876543212e-307
# The same for a bool, which travels as a byte.
BOOL_UNKNOWN, BOOL_EMPTY, BOOL_BAD = 2, 3, 4

_NO_READING = (complex, np.complexfloating, np.timedelta64)

# 1,234 is a thousand and more in one country, and little more than one in the next.
GROUPED = r"[-+]?[1-9][0-9]{0,2},[0-9]{3}"
GROUPED_BY_POINT = r"[-+]?[1-9][0-9]{0,2}[.][0-9]{3}"
_THOUSANDS = r"[-+]?[1-9][0-9]{0,2}(,[0-9]{3})+([.][0-9]*)?"
_WITH_COMMA = re.compile(r"[-+−]?(\d{1,3}(\.\d{3})+|\d*),\d+(e[-+]?\d+)?", re.I)
_WITH_POINT = re.compile(r"[-+−]?(\d{1,3}(,\d{3})+|\d*)\.\d+(e[-+]?\d+)?", re.I)
_SWAP_MARKS = str.maketrans(",.", ".,")
_USUAL_FLAGS = {"0": 0, "1": 1, "false": 0, "true": 1, "False": 0, "True": 1}  # tried first
_NULL_TYPES = ("NAType", "NaTType")
_PROBED_CELLS = 128  # spread over a column, to see whether it repeats itself


def read_cell(cell: Any, request: Request) -> float | str | None:
    """None is no sample and NaN is unknown. Raises ValueError for a cell of the wrong kind."""
    if cell is None or type(cell).__name__ in _NULL_TYPES:
        return None
    if isinstance(cell, bytes):
        cell = cell.decode()
    if isinstance(cell, str):
        cell = cell.strip()
        if request.kind == "string" or not cell:
            return cell or None
        cell = _spelt_number(cell, request)
    elif not isinstance(cell, numbers.Number | np.bool_) or isinstance(cell, _NO_READING):
        raise ValueError(cell)
    elif request.kind == "string":
        return math.nan if cell != cell else number_text(cell)
    return _checked_number(cell, request)


def _spelt_number(text: str, request: Request) -> float | str:
    """The number that a word or hexadecimal text stands for, or else the text for `float`."""
    words = WORDS if request.kind == "bool" else member_words(request)
    if text.lower() in words:
        return words[text.lower()]
    if re.fullmatch(NO_VALUE, text.lower()):
        return math.nan
    return int(text, 16) if text.lower().startswith("0x") else text.replace("−", "-")


def _checked_number(cell: Any, request: Request) -> float:
    number = float(cell if not isinstance(cell, int) or abs(cell) < 1e308 else "too large")
    if not (math.isnan(number) or fits(np.float64(number), request)):
        raise ValueError(cell)
    return number


def number_text(number: Any) -> str:
    """A typed number or truth value as a string signal has it, whatever its type was.

    >>> number_text(3), number_text(3.0), number_text(2.5), number_text(True)
    ('3', '3', '2.5', 'true')
    """
    if isinstance(number, bool | np.bool_):
        return str(number).lower()
    return re.sub(r"\.0+$", "", str(number))


def read_cells(
    column: Sequence[Any], request: Request, decimal: DecimalMark = "."
) -> tuple[Signal, list[int]]:
    """A column's samples, and the places of its bad cells, which count as unknown."""
    is_text = set(map(type, column)) <= {str}
    is_long_text = is_text and len(column) > _PROBED_CELLS
    if is_long_text and len(set(column[:: len(column) // _PROBED_CELLS])) <= _PROBED_CELLS // 8:
        return _read_distinct(column, request, decimal)
    if request.kind != "string" and decimal in (".", "either"):
        plain = _plain_numbers(column, is_text)
        if plain is not None and np.all(fits(plain.values, request)):
            return plain, []
    return _read_each(column, request, decimal)


def _read_distinct(
    column: Sequence[str], request: Request, decimal: DecimalMark
) -> tuple[Signal, list[int]]:
    """`read_cells` for text that repeats itself, such as flags and modes."""
    distinct = {text: place for place, text in enumerate(set(column))}
    (values, rows), bad = _read_each(list(distinct), request, decimal)
    places = np.fromiter(map(distinct.__getitem__, column), np.intp, len(column))
    bad = np.flatnonzero(np.isin(places, bad)).tolist() if bad else []
    if rows is None:
        return Signal(values[places]), bad
    present = np.flatnonzero(np.isin(places, rows))
    return Signal(values[np.searchsorted(rows, places[present])], present), bad


def _read_each(
    column: Sequence[Any], request: Request, decimal: DecimalMark
) -> tuple[Signal, list[int]]:
    read = np.empty(len(column), dtype=object)
    bad: list[int] = []
    for index, cell in enumerate(column):
        # Such columns mostly repeat themselves, so only each change is read.
        if index and cell is column[index - 1] and bad[-1:] != [index - 1]:
            read[index] = read[index - 1]
            continue
        try:
            is_text = request.kind == "string"
            read[index] = read_cell(cell if is_text else with_point(cell, decimal), request)
        except (ValueError, OverflowError):
            read[index] = math.nan
            bad.append(index)
    is_present = np.not_equal(read, np.array(None))
    rows = None if is_present.all() else np.flatnonzero(is_present)
    read = read[is_present]
    if request.kind == "string":
        return Signal(np.where(read != read, np.array(None), read), rows), bad
    return Signal(read.astype(np.float64), rows), bad


def _plain_numbers(column: Sequence[Any], is_text: bool) -> Signal | None:
    """The usual column, in which every cell is a number or is empty, or None."""
    if not (is_text or set(map(type, column)) <= {str, int, float, bool}):
        return None
    rows = None
    if is_text and not all(column):
        rows = np.flatnonzero(np.fromiter(map(bool, column), np.bool_, len(column)))
        column = list(filter(None, column))
    with suppress(ValueError, OverflowError):
        return Signal(np.fromiter(map(float, column), np.float64, len(column)), rows)
    return None


def with_point(cell: Any, decimal: DecimalMark) -> Any:
    """A number's text with a decimal point and no thousands' marks. Other cells stay as they are.

    A number that does not fit the mark keeps a comma, and so is none.
    """
    if not isinstance(cell, str) or not ("," in cell or "." in cell):
        return cell
    text = cell.strip().replace("−", "-")
    if decimal == ",":
        text = text.translate(_SWAP_MARKS)
    if decimal in (".", ","):
        return text.replace(",", "") if re.fullmatch(_THOUSANDS, text) else text
    if re.fullmatch(GROUPED, text):
        return text
    if decimal == "unknown" and re.fullmatch(GROUPED_BY_POINT, text):
        return text.translate(_SWAP_MARKS)
    return text.replace(",", ".")


def shown_mark(used: Iterable[Sequence[str]], others: Iterable[str], separator: str) -> DecimalMark:
    """The decimal mark that a table shows in the columns in use, or else in its other cells."""
    columns = list(used)
    if any(map(_mixes_marks, columns)):
        return "unknown"
    cells = [cell for column in columns for cell in column]
    has_points = any(map(_WITH_POINT.fullmatch, cells))
    if any(map(_has_decimal_comma, cells)):
        return ","
    if separator != ";":
        return "." if has_points and separator == "," else "either"
    if any(map(_has_decimal_point, cells)):
        return "either"
    if any(map(_WITH_COMMA.fullmatch, cells)) and not has_points:
        return ","  # a semicolon is the separator of those who write decimal commas
    return _first_plain_mark(others)


def _mixes_marks(column: Sequence[str]) -> bool:
    """Whether it has cells such as both 1,5 and 1.500. A program writes one column in one way."""
    has_commas = any(_WITH_COMMA.fullmatch(cell) and "." not in cell for cell in column)
    return has_commas and any(re.fullmatch(GROUPED_BY_POINT, cell) for cell in column)


def _has_decimal_comma(cell: str) -> bool:
    """Whether its comma cannot be that of thousands."""
    return bool(_WITH_COMMA.fullmatch(cell)) and not re.fullmatch(GROUPED, cell)


def _has_decimal_point(cell: str) -> bool:
    """Whether its point cannot be that of thousands."""
    return bool(_WITH_POINT.fullmatch(cell)) and not re.fullmatch(GROUPED_BY_POINT, cell)


def _first_plain_mark(cells: Iterable[str]) -> DecimalMark:
    for cell in cells:
        if _has_decimal_comma(cell):
            return ","
        if _has_decimal_point(cell):
            return "either"
    return "unknown"


def member_words(request: Request) -> dict[str, int]:
    """An enumeration's members in lower case, without those that differ in case alone."""
    names = [name.lower() for name, _ in request.members]
    return {name.lower(): value for name, value in request.members if names.count(name.lower()) < 2}


def fits(values: Any, request: Request) -> Any:
    """Where numbers are of the requested kind."""
    if request.kind == "bool" and not request.is_c_bool:
        return (values == 0) | (values == 1)
    if request.kind in ("bool", "int"):
        return (np.abs(values) <= MAX_INT) & (np.trunc(values) == values)
    return np.True_


def complaint(cell: Any, column: str, request: Request) -> str:
    expected = {
        "bool": "true, false, 1 or 0",
        "int": "a whole number below 2^53",
        "float": "a number",
        "string": "text",
    }[request.kind]
    if request.members:
        expected += " or one of " + ", ".join(name for name, _ in request.members)
    text, hint = str(cell).strip(), ""
    if text.lower() in ("null", "none", "-", "?"):
        hint = "; write nan for an unknown value, or leave the cell empty to hold the last one"
    elif request.kind != "bool" and re.fullmatch(r"[-+−]?[\d.,]*\d\s?[^\W\d]\D*", text):
        hint = "; a unit may follow the numbers only if all of a signal's cells have the same one"
    elif request.kind != "bool" and any(map(str.isdigit, text)) and set(text) & {",", "."}:
        hint = f"; if the decimal mark is in doubt, state it with {option('decimal')}"
        hint = "" if request.kind == "int" and "," not in text else hint
    return f"{column!r} holds {text[:60]!r}, but {request.name} must be {expected}{hint}"


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''").replace("\0", "") + "'"


def trimmed_sql(cell: str) -> str:
    return f"trim({cell}, ' \t\r\n\u00a0')"


def seldom_trimmed_sql(cell: str) -> str:
    """The same for cells that are mostly bare, since DuckDB's trim is slow on every one."""
    is_bare = f"regexp_full_match({cell}, '[!-~]+')"
    return f"CASE WHEN {is_bare} THEN {cell} ELSE {trimmed_sql(cell)} END"


def number_sql(cell: str, decimal: DecimalMark, words: dict[str, int] | None = None) -> str:
    """A text cell as a double, `EMPTY` or `BAD`. Usual spellings take the first, fast branch."""
    text = f"replace({trimmed_sql(cell)}, '−', '-')"
    swapped = f"translate({text}, ',.', '.,')"
    if decimal == ".":
        usual = cell
        other = _without_thousands_sql(text)
    elif decimal == ",":
        usual = f"translate({cell}, ',.', '.,')"
        other = _without_thousands_sql(swapped)
    else:
        doubtful = GROUPED if decimal == "either" else f"{GROUPED}|{GROUPED_BY_POINT}"
        usual = cell if decimal == "either" else f"replace({cell}, '.', ',')"
        other = (
            f"CASE WHEN NOT regexp_full_match({text}, '{doubtful}') "
            f"THEN TRY_CAST(replace({text}, ',', '.') AS DOUBLE) END"
        )
    spelt = "".join(f" WHEN lower({text}) = {quoted(k)} THEN {v}" for k, v in (words or {}).items())
    spelt += f" WHEN regexp_full_match(lower({text}), '{NO_VALUE}') THEN 'nan'::DOUBLE"
    return (
        f"coalesce(TRY_CAST({usual} AS DOUBLE), CASE WHEN coalesce({text}, '') = '' THEN {EMPTY}"
        f"{spelt} WHEN {text} ILIKE '0x%' THEN TRY_CAST({text} AS BIGINT) ELSE {other} END, {BAD})"
    )


def _without_thousands_sql(text: str) -> str:
    is_grouped = f"regexp_full_match({text}, '{_THOUSANDS}')"
    return (
        f"TRY_CAST(CASE WHEN {is_grouped} THEN replace({text}, ',', '') ELSE {text} END AS DOUBLE)"
    )


def number_text_sql(text: str) -> str:
    """`number_text`, for a typed number that has been cast to text."""
    return f"regexp_replace({text}, '[.]0+$', '')"


def bool_sql(cell: str, is_c_bool: bool = False) -> str:
    """A text cell as a byte: 0, 1 or one of the `BOOL_` values."""
    plain = f"regexp_replace(lower({trimmed_sql(cell)}), '^([01])[.,]0*$', '\\1')"
    plain = f"regexp_replace({plain}, '^({NO_VALUE})$', 'nan')"
    codes = f"['0', '1', 'nan', '', {', '.join(map(quoted, WORDS))}]"
    values = [0, 1, BOOL_UNKNOWN, BOOL_EMPTY, *WORDS.values()]
    other = str(BOOL_BAD)
    if is_c_bool:
        other = f"CASE WHEN TRY_CAST({cell} AS DOUBLE) % 1 = 0 THEN 1 ELSE {BOOL_BAD} END"
    usual = " ".join(f"WHEN {cell} = '{text}' THEN {flag}" for text, flag in _USUAL_FLAGS.items())
    return (
        f"CASE {usual} WHEN {cell} IS NULL THEN "
        f"{BOOL_EMPTY} ELSE coalesce({values}[list_position({codes}, {plain})], "
        f"CASE TRY_CAST({cell} AS DOUBLE) WHEN 0 THEN 0 WHEN 1 THEN 1 ELSE {other} END) "
        "END::TINYINT"
    )
