"""Finds a delimited file's separator and header from its first lines.

DuckDB's sniffer takes the rows before a ragged one for a title, and cannot use the names that
the reader is looking for, which are the best evidence of where the header is.
"""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from statistics import fmean
from typing import NamedTuple

from stethos._base.names import loose
from stethos._base.units import unit_of
from stethos.trace.coverage import Loss
from stethos.trace.tables.cells import GROUPED, WORDS

HEAD_LINES = 200
# R2U2's "@T v,...", which holds its values through step T.
THROUGH = re.compile(r"@(\d{1,18})\s+")

_SEPARATORS = "\t;|, "  # a tie goes to the one that is less likely inside a cell
# Spaces also stand inside cells, and any text is one column, so these readings count for less.
_TRUST_IN_SPACES = 0.4
_TRUST_IN_ONE_COLUMN = 0.5
_Lines = dict[int, list[str]]  # the cells of each line that is not blank, by its number from 0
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
    present = [own for own in _SEPARATORS if own == "," or any(own in line for line in lines)]
    readings = [reading for own in present if (reading := _read_with(lines, own, wanted))]
    layout = max(readings, key=_Reading.merit).layout if readings else None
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


class _Reading(NamedTuple):
    """The first lines, as one separator parts them."""

    layout: Layout
    matches: int  # how many of the wanted names its header has
    even_share: float  # of its rows, those that are as wide as the table

    def merit(self) -> tuple[int, float, bool]:
        """The wanted names count most, then even rows, and then a header."""
        separator = self.layout.separator
        trust = _TRUST_IN_SPACES if separator == " " else 1.0
        if self.layout.width == 1:
            trust = _TRUST_IN_ONE_COLUMN if separator == "," else 0.0
        return self.matches, trust * self.even_share, self.layout.header is not None


def _read_with(lines: list[str], separator: str, wanted: set[str]) -> _Reading | None:
    # A line at a time, so that a quote in a title does not swallow the table.
    split = enumerate(split_line(line, separator) for line in lines)
    filled = {at: cells for at, cells in split if any(map(str.strip, cells))}
    if not filled:
        return None
    width = _usual_width(filled)
    header_line, matches = _header_line(filled, width, wanted)
    if header_line is None:
        layout = _without_header(filled, separator, width)
    else:
        layout = _under_header(filled, separator, header_line)
    even_share = fmean([len(row) == layout.width for row in layout.rows] or [1])
    rows = [row for row in layout.rows if not layout.repeats_header(row)]
    above = {at + 1: cells for at, cells in filled.items() if at < (header_line or 0)}
    is_double_spaced = not any(at + 1 in filled for at in filled)
    has_blank_rows = layout.width == 1 and not is_double_spaced
    layout = layout._replace(
        rows=rows, above=_rows_of_data(above, rows), has_blank_rows=has_blank_rows
    )
    return _Reading(layout, matches, even_share)


def _usual_width(filled: _Lines) -> int:
    """That of most lines that are no comment. In a tie, the later lines win."""
    lines = list(reversed(filled.values()))
    widths = Counter(len(cells) for cells in lines if not cells[0].startswith("#"))
    return widths.most_common(1)[0][0] if widths else len(lines[0])


def _rows_from(filled: _Lines, skip: int, width: int) -> _Lines:
    return {at: cells for at, cells in filled.items() if at >= skip and not is_filler(cells, width)}


def _without_header(filled: _Lines, separator: str, width: int) -> Layout:
    """The table starts at the first line with a value. In a wide one, a lone cell is a title."""
    least_cells = min(width, 2)
    data = (at for at, cells in filled.items() if has_value(cells) and len(cells) >= least_cells)
    skip = next(data, 0)
    return Layout(separator, skip, None, width, list(_rows_from(filled, skip, width).values()))


def _under_header(filled: _Lines, separator: str, header_line: int) -> Layout:
    """A row of units may follow the header, and each row may end with a separator."""
    header = _as_names(filled[header_line])
    skip = header_line + 1
    below = _rows_from(filled, skip, len(header))
    rows = list(below.values())
    units = None
    if rows and _are_units(rows[0], rows[1:]):
        skip = min(below) + 1
        units = [cell.strip() for cell in rows.pop(0)]
    if rows and all(len(row) == len(header) + 1 and not row[-1].strip() for row in rows):
        header = [*header, ""]
    return Layout(separator, skip, header, len(header), rows, units)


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


class _HeaderMerit(NamedTuple):
    """What speaks for a line as the header, the weightiest first."""

    matches: int  # of the wanted names
    is_full_width: bool
    names: int  # cells that are not empty
    values_below: int  # a title can name a signal too, but values follow the header
    is_no_comment: bool


def _header_line(filled: _Lines, width: int, wanted: set[str]) -> tuple[int | None, int]:
    """The line with most of the wanted names, or else the fullest one above the values."""
    merits: dict[int, _HeaderMerit] = {}
    seen: list[list[str]] = []
    for (at, cells), after in zip(filled.items(), [*list(filled.values())[1:], []], strict=True):
        merit = _header_merit(cells, after, width, wanted)
        if merit and _as_names(cells) not in seen:
            merits[at] = merit
            seen.append(_as_names(cells))
        if _starts_the_table(cells, after, width) and (merits or not wanted):
            break
    if not merits:
        return None, 0
    best = max(merits, key=merits.__getitem__)
    if not merits[best].matches and _is_below_values(filled, best, width):
        return None, 0
    return best, merits[best].matches


def _header_merit(
    cells: list[str], after: list[str], width: int, wanted: set[str]
) -> _HeaderMerit | None:
    """A header has a wanted name, or is a line of text as wide as the table."""
    names = _as_names(cells)
    matches = len(wanted.intersection(map(loose, names)))
    is_full_width = len(cells) == width
    if not (matches or (_is_text(cells) and is_full_width)):
        return None
    values_below = sum(bool(_VALUE.fullmatch(cell.strip())) for cell in after)
    values_below *= bool(matches) and _is_text(cells)
    is_no_comment = not cells[0].startswith("#")
    return _HeaderMerit(matches, is_full_width, sum(map(bool, names)), values_below, is_no_comment)


def _is_text(cells: list[str]) -> bool:
    return not has_value(cells) and not all(name.lower() in WORDS for name in _as_names(cells))


def _starts_the_table(cells: list[str], after: list[str], width: int) -> bool:
    """Values in two lines running are the table, not a title's date or serial number."""
    return not _is_text(cells) and len(cells) == width and (not after or has_value(after))


def _is_below_values(filled: _Lines, line: int, width: int) -> bool:
    """Whether only rows of values stand above a line, which is then a row of words."""
    above = [cells for at, cells in filled.items() if at < line and len(cells) == width]
    return len(above) > 1 and all(map(has_value, above))
