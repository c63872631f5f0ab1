"""Finds a delimited file's separator and header from its first lines.

DuckDB's sniffer takes the rows before a ragged one for a title, and cannot use the names that
the reader is looking for, which are the best evidence of where the header is.
"""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import zip_longest
from statistics import fmean, median_low
from typing import NamedTuple

from stethos._base.names import loose
from stethos._base.units import unit_of
from stethos.trace.coverage import Loss
from stethos.trace.tables.cells import GROUPED, NO_VALUE, WORDS
from stethos.trace.time import best_time_name, name_rank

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
    optional: int = 0  # the last columns, which rows may leave out
    preamble: frozenset[tuple[str, ...]] = frozenset()  # the words of each line above the header

    def fitted(self, cells: list[str]) -> list[str]:
        """A row's cells, with empty ones for the columns that it may leave out."""
        missing = self.width - len(cells)
        return cells + [""] * missing if missing <= self.optional else cells

    def head(self, column: int) -> list[str]:
        """A column's first cells, trimmed."""
        texts = [row[column].strip() for row in self.rows if column < len(row)]
        return [THROUGH.sub("", text) for text in texts] if column == 0 else texts

    def is_empty_row(self, cells: list[str]) -> bool:
        """Whether a line is a row without any value. A blank line between wider rows is none."""
        is_row = len(cells) == self.width if self.width > 1 else self.has_blank_rows
        return is_row and not any(cell.strip() for cell in cells)

    def repeats_header(self, cells: list[str]) -> bool:
        """Whether a line is the header again, or its units, as where a logger restarts.

        A line of the preamble may come again too, with other numbers and dates.
        """
        if self.preamble and not has_value(cells[:1]) and _words(cells) in self.preamble:
            return True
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


def find_layout(
    lines: list[str], expected: Collection[str], header: int | None = None
) -> Layout | None:
    """The likeliest layout of these first lines, or None if they are blank.

    `header` is the index of the header's line, where the user has stated it.
    """
    wanted = {loose(name) for name in expected}
    present = [
        separator
        for separator in _SEPARATORS
        if separator == "," or any(separator in line for line in lines)
    ]
    readings = [
        reading
        for separator in present
        if (reading := _read_with(lines, separator, wanted, header))
    ]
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


def _read_with(
    lines: list[str], separator: str, wanted: set[str], header_line: int | None
) -> _Reading | None:
    filled = {at: cells for at, cells in _split(lines, separator) if any(map(str.strip, cells))}
    if not filled or header_line not in (None, *filled):
        return None
    rows_by_line = _likely_rows(filled)
    matches = 0
    if header_line is None:
        header_line, matches = _header_line(filled, rows_by_line, wanted)
    if header_line is None:
        layout = _without_header(filled, separator, _usual_width(rows_by_line or filled))
    else:
        layout = _under_header(filled, separator, header_line)
    if "value" in map(loose, layout.header or ()):  # in long format, names stand in the rows
        matches += len(wanted & {loose(cell) for row in layout.rows for cell in row})
    even_share = fmean([len(layout.fitted(row)) == layout.width for row in layout.rows] or [1])
    return _Reading(_finished(layout, filled, header_line), matches, even_share)


def _finished(layout: Layout, filled: _Lines, header_line: int | None) -> Layout:
    """Without repeats of the header, and with what the lines above and between the rows mean."""
    rows = [row for row in layout.rows if not layout.repeats_header(row)]
    above = {at + 1: cells for at, cells in filled.items() if at < (header_line or 0)}
    is_double_spaced = not any(at + 1 in filled for at in filled)
    has_blank_rows = layout.width == 1 and not is_double_spaced
    return layout._replace(
        rows=rows, above=_rows_of_data(above, rows), has_blank_rows=has_blank_rows
    )


def _split(lines: list[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """A line at a time, so that a quote in a title does not swallow the table.

    But a heading may be wrapped, and then has the number of its last line.
    """
    at = 0
    while at < len(lines):
        cells = split_line(lines[at], separator)
        if lines[at].count('"') % 2 and not has_value(cells):
            ahead = (f"{line[:20_000].rstrip()}\n" for line in lines[at : at + 6])
            _, count, whole = next(records(ahead, separator))
            if count < 6 and "".join(lines[at : at + count]).count('"') % 2 == 0:
                cells, at = [cell.replace("\n", " ") for cell in whole], at + count - 1
        yield at, cells
        at += 1


def _likely_rows(filled: _Lines) -> _Lines:
    """The lines with values, and no word where the last one has a value, as a key's line has."""
    shapes = {at: _shape(cells) for at, cells in filled.items() if has_value(cells)}
    last = shapes[max(shapes)] if shapes else ()
    last = ("value", *last[1:]) if last[:1] == ("empty",) else last
    clashes = {("text", "number"), ("text", "value")}
    return {at: filled[at] for at in shapes if clashes.isdisjoint(zip_longest(shapes[at], last))}


def _usual_width(filled: _Lines) -> int:
    """That of most lines that are no comment. In a tie, the later lines win."""
    lines = list(reversed(filled.values()))
    widths = Counter(len(cells) for cells in lines if not _is_comment(cells))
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
    """Units may follow the header, with a line of notes. Each row may end with a separator."""
    header = _as_names(filled[header_line])
    below = _rows_from(filled, header_line + 1, len(header))
    above = [cells for at, cells in filled.items() if at < header_line]
    units, rows = _units_and_rows(header, list(below.values()), has_title=bool(above))
    skip = [header_line, *below][len(below) - len(rows)] + 1
    preamble = _preamble(above, rows)
    if preamble:
        rows = [row for row in rows if has_value(row[:1]) or _words(row) not in preamble]
    if rows and all(len(row) == len(header) + 1 and not row[-1].strip() for row in rows):
        header = [*header, ""]
    # An instrument, which writes more than a header, may name columns that most rows leave out.
    usual = max(2, median_low(map(len, rows))) if rows and skip > 1 else len(header)
    optional = max(len(header) - usual, int(not header[-1]))
    layout = Layout(separator, skip, header, len(header), rows, units)
    return layout._replace(optional=optional, preamble=preamble)


def _units_and_rows(
    header: list[str], below: list[list[str]], has_title: bool
) -> tuple[list[str] | None, list[list[str]]]:
    """The row of units, if there is one, and the rows after it and after any line of notes."""
    if not (below and _are_units(header, below[0], below[1:], has_title)):
        return None, below
    units, *rows = below
    is_stamped = bool(rows[1:]) and any(map(str.isdigit, rows[1][0]))
    has_notes = is_stamped and _is_text(rows[0]) and not rows[0][0].strip()
    return [cell.strip() for cell in units], rows[1:] if has_notes else rows


def _preamble(above: list[list[str]], rows: list[list[str]]) -> frozenset[tuple[str, ...]]:
    """Where rows start with a value, a line that starts with a key is surely none of them."""
    if not (rows and has_value(rows[0][:1])):
        return frozenset()
    keyed = [cells for cells in above if cells[0].strip() and not has_value(cells[:1])]
    return frozenset(map(_words, keyed))


def _words(cells: list[str]) -> tuple[str, ...]:
    return tuple(cell.strip() for cell in cells if cell.strip() and not has_value([cell]))


def may_be_units(cells: list[str]) -> bool:
    """Whether a row has units and no values."""
    return not has_value(cells) and (_are_dashes(cells) or any(map(is_unit, cells)))


def _are_dashes(cells: list[str]) -> bool:
    """As where no column has a unit, or as a rule under the header."""
    return len(cells) > 1 and bool(re.fullmatch(r"\s*-[-\s]*", "".join(cells)))


def is_unit(cell: str) -> bool:
    return bool(unit_of(cell) or _UNIT.fullmatch(cell.strip()))


def _are_units(
    header: list[str], cells: list[str], below: list[list[str]], has_title: bool
) -> bool:
    """Whether a row has no values in the table's columns, and has units above values.

    In a unit that is not known, it shows by a word in the clock's column.
    """
    row = next(filter(has_value, below[:2]), [])
    above_values = [cell for cell, value in zip(cells, row, strict=False) if has_value([value])]
    width = max((at + 1 for at, cell in enumerate(row) if cell.strip()), default=len(cells))
    clock = best_time_name(header[: min(len(cells), len(row))])
    has_clock = clock is not None and has_value([row[clock]]) and bool(cells[clock].strip())
    is_wide = len(above_values) > (1 if has_title else 2)
    is_known = any(map(is_unit, above_values)) or _are_dashes(cells)
    return not has_value(cells[:width]) and (is_known or (has_clock and is_wide))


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
    return any(_VALUE.fullmatch(c.strip()) for c in cells) and not _is_comment(cells)


def _is_comment(cells: list[str]) -> bool:
    """A spreadsheet's error, such as #N/A, starts a row and no comment."""
    return cells[0].startswith("#") and not re.fullmatch(NO_VALUE, cells[0].strip().lower())


class _HeaderMerit(NamedTuple):
    """What speaks for a line as the header, the weightiest first."""

    matches: int  # of the wanted names
    names: int  # of the table's columns
    heads_the_rows: bool  # only units stand between, where a key's line has other lines below
    is_no_comment: bool


def _header_line(filled: _Lines, rows: _Lines, wanted: set[str]) -> tuple[int | None, int]:
    """Of the lines above the rows, the best that has a wanted name or is text as wide as they."""
    width = _usual_width(rows or filled)
    merits: dict[int, _HeaderMerit] = {}
    seen: list[list[str]] = []
    for (at, cells), after in zip(filled.items(), [*list(filled.values())[1:], []], strict=True):
        names = _as_names(cells)
        matches = 0 if at in rows and merits else len(wanted.intersection(map(loose, names)))
        is_wide = _is_wide(cells, width, rows)
        if (matches or (_is_text(cells) and is_wide)) and names not in seen:
            seen.append(names)
            heads_the_rows = _heads_the_rows(filled, rows, at)
            count = sum(map(bool, names[1:width])) if is_wide else -1
            merits[at] = _HeaderMerit(matches, count, heads_the_rows, not _is_comment(cells))
        is_row = at in rows if rows else not _is_text(cells)
        if is_row and _starts_the_table(cells, after, width) and (merits or not wanted):
            break
    return _best_header(merits, rows)


def _is_wide(cells: list[str], width: int, rows: _Lines) -> bool:
    """Rows may end with a separator, and a header with the names of unused columns."""
    return len(cells) == width or bool(rows and len(cells) >= max(2, width - 1))


def _heads_the_rows(filled: _Lines, rows: _Lines, at: int) -> bool:
    """Whether this is text with the rows right under it, or a first line that names a clock."""
    if at == 0 and name_rank(_as_names(filled[at])[0]) is not None:
        return True
    firsts = _under_header(filled, ",", at).rows[:1] if rows else []
    return _is_text(filled[at]) and any(row in rows.values() for row in firsts)


def _starts_the_table(row: list[str], after: list[str], width: int) -> bool:
    """Values in two lines running are the table, not a title's date or serial number."""
    return len(row) == width and (not after or has_value(after))


def _best_header(merits: dict[int, _HeaderMerit], rows: _Lines) -> tuple[int | None, int]:
    """The line of most merit, and how many of the wanted names it has."""
    best = max(merits, key=merits.__getitem__, default=None)
    if best is None or (not merits[best].matches and sum(at < best for at in rows) > 1):
        return None, 0  # a line of words among rows of values is a row
    return best, merits[best].matches


def _is_text(cells: list[str]) -> bool:
    return not has_value(cells) and not all(name.lower() in WORDS for name in _as_names(cells))
