"""What a cell means, by its signal's declared type: in Python, and in SQL for files.

The two must agree, which tests/monitor/test_tables.py checks.
"""

import math
import numbers
import re
from typing import Any, Literal

import numpy as np

from stethos.trace.log import Request

MAX_INT = 2**53 - 1
WORDS = {"true": 1, "t": 1, "yes": 1, "on": 1, "false": 0, "f": 0, "no": 0, "off": 0}

# SQL gives one number a cell, so two values that no sensor reads stand for the other outcomes.
EMPTY = -1.2345678987654321e-307
BAD = -2.3456789876543212e-307
# The same for a bool, which travels as a byte.
BOOL_UNKNOWN, BOOL_EMPTY, BOOL_BAD = 2, 3, 4

_NO_READING = (complex, np.complexfloating, np.timedelta64)

Decimal = Literal[".", ",", "either"]
# 1,234 is a thousand and more in one country, and little more than one in the next.
GROUPED = r"[-+]?[1-9][0-9]{0,2},[0-9]{3}"


def read_cell(cell: Any, request: Request) -> float | str | None:
    """None is no sample and NaN is unknown. Raises ValueError for a cell of the wrong kind."""
    if cell is None or type(cell).__name__ == "NAType":
        return None
    if isinstance(cell, bytes):
        cell = cell.decode()
    if isinstance(cell, str):
        cell = cell.strip()
        if request.kind == "string" or not cell:
            return cell or None
        words = WORDS if request.kind == "bool" else member_words(request)
        cell = words.get(cell.lower(), cell.replace("−", "-"))
        cell = int(cell, 16) if str(cell).lower().startswith("0x") else cell
    elif not isinstance(cell, numbers.Number | np.bool_) or isinstance(cell, _NO_READING):
        raise ValueError(cell)
    elif request.kind == "string":
        return math.nan if cell != cell else str(cell)
    number = float(cell if not isinstance(cell, int) or abs(cell) < 1e308 else "too large")
    if not (math.isnan(number) or fits(np.float64(number), request)):
        raise ValueError(cell)
    return number


def with_point(cell: Any, decimal: Decimal) -> Any:
    """A cell with a point for its decimal comma, if it has one."""
    if decimal == "." or not isinstance(cell, str):
        return cell
    if decimal == "either" and re.fullmatch(GROUPED, cell.strip()):
        return cell
    is_number = re.fullmatch(r"[-+−]?\d*,\d+([eE][-+]?\d+)?", cell.strip())
    return cell.replace(",", ".") if is_number else cell


def member_words(request: Request) -> dict[str, int]:
    """An enumeration's members in lower case, without those that differ in case alone."""
    names = [name.lower() for name, _ in request.members]
    return {name.lower(): value for name, value in request.members if names.count(name.lower()) < 2}


def fits(values: Any, request: Request) -> Any:
    """Where numbers are of the requested kind."""
    if request.kind == "bool":
        return (values == 0) | (values == 1)
    if request.kind == "int":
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
    if text.lower().lstrip("#") in ("na", "n/a", "null", "none", "-", "?"):
        hint = "; write nan for an unknown value, or leave the cell empty to hold the last one"
    elif request.kind != "bool" and any(map(str.isdigit, text)) and set(text) & {",", "."}:
        hint = "; if the decimal mark is in doubt, state it with --decimal"
        hint = "" if request.kind == "int" and "," not in text else hint
    return f"{column!r} holds {text[:60]!r}, but {request.name} must be {expected}{hint}"


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''").replace("\0", "") + "'"


def trimmed_sql(cell: str) -> str:
    return f"trim({cell}, ' \t\r\n\u00a0')"


def number_sql(cell: str, decimal: Decimal, words: dict[str, int] | None = None) -> str:
    """A text cell as a double, `EMPTY` or `BAD`. Usual spellings take the first, fast branch."""
    text = f"replace({trimmed_sql(cell)}, '−', '-')"
    swapped = f"translate({text}, ',.', '.,')"
    usual, other = {
        ".": (cell, f"TRY_CAST(CASE WHEN {_grouped(text)} THEN replace({text}, ',', '') "
              f"ELSE {text} END AS DOUBLE)"),
        ",": (f"translate({cell}, ',.', '.,')", f"TRY_CAST(CASE WHEN {_grouped(swapped)} AND "
              f"contains({text}, ',') THEN replace({swapped}, ',', '') "
              f"ELSE {swapped} END AS DOUBLE)"),
        "either": (cell, f"coalesce(TRY_CAST({text} AS DOUBLE), CASE WHEN NOT "
                   f"regexp_full_match({text}, '{GROUPED}') "
                   f"THEN TRY_CAST({swapped} AS DOUBLE) END)"),
    }[decimal]  # fmt: skip
    spelt = "".join(f" WHEN lower({text}) = {quoted(k)} THEN {v}" for k, v in (words or {}).items())
    return (
        f"coalesce(TRY_CAST({usual} AS DOUBLE), CASE WHEN coalesce({text}, '') = '' THEN {EMPTY}"
        f"{spelt} WHEN {text} ILIKE '0x%' THEN TRY_CAST({text} AS BIGINT) ELSE {other} END, {BAD})"
    )


def _grouped(text: str) -> str:
    return f"regexp_full_match({text}, '[-+]?[1-9][0-9]{{0,2}}(,[0-9]{{3}})+([.][0-9]*)?')"


def bool_sql(cell: str) -> str:
    """A text cell as a byte: 0, 1 or one of the `BOOL_` values."""
    plain = f"regexp_replace(lower({trimmed_sql(cell)}), '^([01])[.,]0*$', '\\1')"
    codes = f"['0', '1', 'nan', '', {', '.join(map(quoted, WORDS))}]"
    values = [0, 1, BOOL_UNKNOWN, BOOL_EMPTY, *WORDS.values()]
    return (
        f"CASE WHEN {cell} = '0' THEN 0 WHEN {cell} = '1' THEN 1 WHEN {cell} IS NULL THEN "
        f"{BOOL_EMPTY} ELSE coalesce({values}[list_position({codes}, {plain})], "
        f"CASE TRY_CAST({cell} AS DOUBLE) WHEN 0 THEN 0 WHEN 1 THEN 1 ELSE {BOOL_BAD} END) "
        "END::TINYINT"
    )
