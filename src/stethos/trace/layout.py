"""Finds a delimited file's separator and header from its first lines.

DuckDB's sniffer takes the rows before a ragged one for a title, and cannot use the names that
the reader is looking for, which are the best evidence of where the header is.
"""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from stethos.trace.cells import GROUPED, WORDS
from stethos.trace.log import loose

HEAD_LINES = 200
# R2U2's "@T v,...", which holds its values through step T.
THROUGH = re.compile(r"@(\d{1,18})\s+")

_SEPARATORS = "\t;|, "  # a tie goes to the one that is less likely inside a cell
_VALUE = re.compile(r"(@\d+\s+)?[-+−]?(\.?\d[\d.,:/TZe+\- ]*|nan|inf|true|false)", re.I)


class Layout(NamedTuple):
    separator: str
    skip: int  # lines before the first row
    header: list[str] | None
    width: int
    rows: list[list[str]]  # the first few


def records(lines: Iterable[str], separator: str) -> Iterator[tuple[int, int, list[str]]]:
    """The first line, last line and cells of each record. Raises csv.Error on a stray quote."""
    lines = (line.strip() + "\n" for line in lines) if separator == " " else lines
    reader, last = csv.reader(lines, delimiter=separator, skipinitialspace=True), 0
    for cells in reader:
        yield last + 1, reader.line_num, cells
        last = reader.line_num


def is_filler(cells: list[str], width: int) -> bool:
    """A blank row or a comment."""
    if not any(cell.strip() for cell in cells):
        return True
    return cells[0].startswith("# " if len(cells) == width else "#")


def find_layout(lines: list[str], expected: Collection[str]) -> Layout | None:
    wanted = {loose(name) for name in expected}
    candidates = [_split(lines, separator, wanted) for separator in _SEPARATORS]
    scored = [each for each in candidates if each]
    layout = max(scored, key=lambda each: each[0])[1] if scored else None
    if layout and layout.separator == "," and layout.width == 1:
        rows = [",".join(row).strip() for row in layout.rows]
        if _are_decimal_commas(rows):
            return layout._replace(separator=";", rows=[[row] for row in rows])
    return layout


def _are_decimal_commas(rows: list[str]) -> bool:
    """In one column, which has no separator to show its kind. Other causes of such rows are a
    ragged one, thousands, and row numbers without a name."""
    split = [row for row in rows if re.fullmatch(r"[-+−]?\d+,\d+", row)]
    wholes = [row.partition(",")[0] for row in rows]
    is_numbered = any(wholes == [str(i + start) for i in range(len(rows))] for start in (0, 1))
    is_grouped = all(re.fullmatch(GROUPED, row) for row in split)
    return len(split) > max(1, len(rows) / 2) and not is_numbered and not is_grouped


def _split(
    lines: list[str], separator: str, wanted: set[str]
) -> tuple[tuple[int, float, bool], Layout] | None:
    if separator != "," and not any(separator in line for line in lines):
        return None
    # A line at a time, so that a quote in a title does not swallow the table.
    split = [next(records([line[:100_000]], separator))[2] for line in lines]
    filled = {i: cells for i, cells in enumerate(split) if any(map(str.strip, cells))}
    if not filled:
        return None
    names = {i: _as_names(cells) for i, cells in filled.items()}
    widths = Counter(len(cells) for cells in reversed(filled.values()) if cells[0][:1] != "#")
    usual = widths.most_common(1)[0][0] if widths else len(next(reversed(names.values())))
    at, matches = _header_line(filled, names, usual, wanted)
    header = None if at is None else names[at]
    width = len(header) if header else usual
    if at is None:
        data = (i for i, cells in filled.items() if has_value(cells) and len(cells) > (usual > 1))
        skip = next(data, 0)
    else:
        skip = at + 1
    rows = [cells for i, cells in filled.items() if i >= skip and not is_filler(cells, width)]
    if header and rows and all(len(row) == width + 1 and not row[-1].strip() for row in rows):
        header, width = [*header, ""], width + 1  # each row ends with a separator
    fit = sum(len(row) == width for row in rows) / len(rows) if rows else 1.0
    if width == 1:
        fit = 0.5 * fit if separator == "," else 0.0
    score = (matches, fit * (0.4 if separator == " " else 1), header is not None)
    return score, Layout(separator, skip, header, width, rows)


def _as_names(cells: list[str]) -> list[str]:
    first = cells[0].strip().lstrip("#").strip().strip('"')
    return [first, *(cell.strip() for cell in cells[1:])]


def has_value(cells: list[str]) -> bool:
    return not cells[0].startswith("#") and any(_VALUE.fullmatch(c.strip()) for c in cells)


def _header_line(
    filled: dict[int, list[str]], names: dict[int, list[str]], width: int, wanted: set[str]
) -> tuple[int | None, int]:
    """The line with most of the wanted names, or else the fullest one above the values."""
    ranks: dict[int, tuple[int, ...]] = {}
    for (i, cells), after in zip(filled.items(), [*list(filled.values())[1:], []], strict=True):
        is_text = not has_value(cells) and not all(c.lower() in WORDS for c in names[i])
        matches = len(wanted.intersection(map(loose, names[i])))
        is_repeat = any(names[i] == names[earlier] for earlier in ranks)
        if (matches or (is_text and len(cells) == width)) and not is_repeat:
            # A title can name a signal too, but the header is the line that values follow.
            below = sum(bool(_VALUE.fullmatch(c.strip())) for c in after if matches and is_text)
            named = sum(map(bool, names[i]))
            ranks[i] = (matches, len(cells) == width, named, below, cells[0][:1] != "#")
        # Values in two lines running are the table, not a title's date or serial number.
        is_row = not is_text and len(cells) == width and (not after or has_value(after))
        if is_row and (ranks or not wanted):
            break
    if not ranks:
        return None, 0
    best = max(ranks, key=ranks.__getitem__)
    above = [cells for i, cells in filled.items() if i < best and len(cells) == width]
    if not ranks[best][0] and len(above) > 1 and all(map(has_value, above)):
        return None, 0
    return best, ranks[best][0]
