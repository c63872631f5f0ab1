"""Finds a delimited file's separator and header from its first lines.

DuckDB's sniffer takes the rows before a ragged one for a title, and cannot use the names that
the reader is looking for, which are the best evidence of where the header is.
"""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from stethos._base.names import loose
from stethos._base.units import unit_of
from stethos.trace.cells import GROUPED, WORDS
from stethos.trace.coverage import Loss

HEAD_LINES = 200
# R2U2's "@T v,...", which holds its values through step T.
THROUGH = re.compile(r"@(\d{1,18})\s+")

_SEPARATORS = "\t;|, "  # a tie goes to the one that is less likely inside a cell
_VALUE = re.compile(r"(@\d+\s+)?[-+−]?(\.?\d[\d.,:/TZe+\- ]*|nan|inf|true|false)", re.I)
_NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,]*(e[-+]?\d+)?|nan", re.I)
_UNIT = re.compile(
    r"[\[(].*[\])]|(?!N/A$)([kMmμµunhc]?(m|g|V|A|W|Wh|Ah|Pa|N|Nm|Hz|T|J|bar|rad|Ω|l|L)|deg|°[CFK]?"
    r"|deg ?[CF]|%|rpm|RPM|psi|ft|kts?|mph|dBm?|K|(?i:volts?|amps?|met(er|re)s?|feet|degrees?))"
    r"(/[a-z]+(\^?[23²³])?)*|(?i:[hmsdy:./\- ]*(hh:mm|mm:ss|yyyy)[hmsdyf:./\- 0]*)"
)


class Layout(NamedTuple):
    """How a delimited table is laid out."""

    separator: str
    skip: int  # lines before the first row
    header: list[str] | None
    width: int
    rows: list[list[str]]  # the first few
    units: list[str] | None = None  # from a row under the header
    above: tuple[int, ...] = ()  # the lines of rows of data that stand above the header
    has_blank_rows: bool = False  # whether a blank line is a row, as in a table of one column

    def head(self, column: int) -> list[str]:
        """A column's first cells, trimmed."""
        texts = [row[column].strip() for row in self.rows if column < len(row)]
        return [THROUGH.sub("", text) for text in texts] if column == 0 else texts

    def is_empty_row(self, cells: list[str]) -> bool:
        """Whether a line is a row without any value. A blank line between wider rows is none."""
        is_row = len(cells) == self.width if self.width > 1 else self.has_blank_rows
        return is_row and not any(cell.strip() for cell in cells)

    def repeats_header(self, cells: list[str]) -> bool:
        """Whether a line is the header again, or its units, as where a logger restarts."""
        return self.width > 1 and [cell.strip() for cell in cells] in (self.header, self.units)

    @property
    def losses(self) -> list[Loss]:
        """The rows of data that cannot be read, since they come before the header."""
        if not self.above:
            return []
        first, last = self.above[0], self.above[-1]
        place = f"line {first}" if first == last else f"lines {first} to {last}"
        return [Loss("rows of data stand above the header", place, len(self.above))]


def records(lines: Iterable[str], separator: str) -> Iterator[tuple[int, int, list[str]]]:
    """The first line, last line and cells of each record. Raises csv.Error on a stray quote."""
    lines = (line.strip() + "\n" for line in lines) if separator == " " else lines
    reader, last = csv.reader(lines, delimiter=separator, skipinitialspace=True), 0
    for cells in reader:
        yield last + 1, reader.line_num, cells
        last = reader.line_num


def split_line(line: str, separator: str) -> list[str]:
    """The cells of one line, whatever its quotes leave open."""
    return next(records([line[:100_000]], separator))[2]


def is_filler(cells: list[str], width: int) -> bool:
    """A blank row or a comment."""
    if not any(cell.strip() for cell in cells):
        return True
    return cells[0].startswith("# " if len(cells) == width else "#")


def find_layout(lines: list[str], expected: Collection[str]) -> Layout | None:
    """The likeliest layout of these first lines, or None if they are blank."""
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
    split = [split_line(line, separator) for line in lines]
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
    units = None
    if header and rows and _are_units(rows[0], rows[1:]):
        skip = 1 + next(i for i, cells in filled.items() if cells is rows[0])
        units = [cell.strip() for cell in rows.pop(0)]
    if header and rows and all(len(row) == width + 1 and not row[-1].strip() for row in rows):
        header, width = [*header, ""], width + 1  # each row ends with a separator
    fit = sum(len(row) == width for row in rows) / len(rows) if rows else 1.0
    if width == 1:
        fit = 0.5 * fit if separator == "," else 0.0
    score = (matches, fit * (0.4 if separator == " " else 1), header is not None)
    layout = Layout(separator, skip, header, width, rows, units)
    rows = [row for row in rows if not layout.repeats_header(row)]
    above = {i + 1: cells for i, cells in filled.items() if at is not None and i < at}
    is_double_spaced = not any(i + 1 in filled for i in filled)
    return score, layout._replace(
        rows=rows,
        above=_rows_of_data(above, rows),
        has_blank_rows=width == 1 and not is_double_spaced,
    )


def may_be_units(cells: list[str]) -> bool:
    """Whether a row has units and no values."""
    return not has_value(cells) and (_are_dashes(cells) or any(map(_is_unit, cells)))


def _are_dashes(cells: list[str]) -> bool:
    """As where no column has a unit, or as a rule under the header."""
    return len(cells) > 1 and all(re.fullmatch(r"\s*-+\s*", cell) for cell in cells)


def _is_unit(cell: str) -> bool:
    return bool(unit_of(cell) or _UNIT.fullmatch(cell.strip()))


def _are_units(cells: list[str], below: list[list[str]]) -> bool:
    """Whether a row has no values, and a unit stands above a column of them."""
    pairs = zip(cells, below[0] if below else [], strict=False)
    is_above_values = any(
        _is_unit(cell) and _VALUE.fullmatch(value.strip()) for cell, value in pairs
    )
    return may_be_units(cells) and (is_above_values or _are_dashes(cells))


def _rows_of_data(above: dict[int, list[str]], rows: list[list[str]]) -> tuple[int, ...]:
    """The lines above the header that are built like the rows below it, and so are no title."""
    shapes = {_shape(row) for row in rows}
    alike = {
        line: cells
        for line, cells in above.items()
        if has_value(cells) and (_shape(cells) in shapes or _is_all_numbers(cells, rows))
    }
    # One line such as "Run,7" can be a title above any table of words and numbers.
    is_data = len(alike) > 1 or any(_VALUE.fullmatch(row[0].strip()) for row in alike.values())
    return tuple(alike) if is_data else ()


def _is_all_numbers(cells: list[str], rows: list[list[str]]) -> bool:
    """As in a row whose start was not captured. A title is padded with empty cells."""
    is_wide = len(cells) > 1 and bool(rows)
    return is_wide and _shape(cells).count("number") > 1 and "text" not in _shape(cells)


def _shape(cells: list[str]) -> tuple[str, ...]:
    def kind(cell: str) -> str:
        if _NUMBER.fullmatch(cell):
            return "number"
        return "value" if _VALUE.fullmatch(cell) else "text" if cell else "empty"

    return tuple(kind(cell.strip()) for cell in cells)


def _as_names(cells: list[str]) -> list[str]:
    first = cells[0].strip().lstrip("#").strip().strip('"')
    return [first, *(cell.strip() for cell in cells[1:])]


def has_value(cells: list[str]) -> bool:
    """Whether any cell is a number, a date or a truth value."""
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
