"""CSV, TSV and R2U2's traces."""

import csv
import os
import re
from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import chain, islice
from typing import IO

from stethos._base.files import naming
from stethos._base.options import option
from stethos.errors import InputError, Location, NoEvidenceError
from stethos.trace.log import DecimalMark, ReadOptions
from stethos.trace.tables import cells
from stethos.trace.tables.layout import (
    HEAD_LINES,
    THROUGH,
    find_layout,
    is_filler,
    records,
    split_line,
)
from stethos.trace.tables.sql import path_sql
from stethos.trace.tables.table import TextTable

MAX_REPEATED_CELLS = 200_000_000
_TAIL_BYTES = 4096

# The start of a number or a truth value that is none by itself.
_STUMP = re.compile(r"[-+]?([0-9.]+e[-+]?)|[-+]|tru?|fa(ls?)?", re.I)
_PLAIN_FRACTION = re.compile(
    r'(?:^|;)[ "]*(?![-+]?[1-9]\d{0,2}[.,]\d{3}\b)([-+]?\d+[.,]\d+)[ "]*(?=;|$)', re.M
)
_USUAL_ROW = "c0 >= '$' AND c0 < '@'"  # it starts with a digit or a sign


class Delimited(TextTable):
    """A table whose cells are separated by one character."""

    def __init__(self, name: str, options: ReadOptions, expected: Collection[str]) -> None:
        super().__init__(name, options)
        header_line = None if options.header_line is None else options.header_line - 1
        head = list(islice(self._lines(), HEAD_LINES + (header_line or 0)))
        if any("\0" in line for line in head):
            raise InputError("this is not UTF-8 text; save it as UTF-8", Location(name))
        layout = find_layout(head, expected, header_line)
        if layout is None:
            raise NoEvidenceError("the file is empty", Location(name))
        self._layout = layout
        self.has_header = layout.header is not None
        self.columns = layout.header or [f"column {i}" for i in range(layout.width)]
        self.units = dict(enumerate(layout.units or ()))
        for loss in layout.losses:
            self.leave_out(*loss)
        self._has_early_empty_row = self._finds_empty_row(head)
        if layout.separator == " " or self._is_miscounted(head) or self._ends_in_a_stump():
            self._repair()

    def _finds_empty_row(self, head: list[str]) -> bool:
        """Whether one of the first rows is empty, and others follow it."""
        layout = self._layout
        rows = [split_line(line, layout.separator) for line in head[layout.skip :]]
        while rows and is_filler(rows[-1], layout.width):
            rows.pop()
        return any(map(layout.is_empty_row, rows))

    def _is_miscounted(self, head: list[str]) -> bool:
        """Whether quotes in a title, or mixed line ends, make DuckDB skip the wrong lines."""
        skip = self._layout.skip
        if any('"' in line for line in head[: max(0, skip - 1)]):
            return True
        with naming(self.name), open(self._source, encoding="latin-1") as file:
            file.read(sum(map(len, head[: skip + 1])))
            return isinstance(file.newlines, tuple)

    @cached_property
    def _tail(self) -> str:
        with naming(self.name), open(self._source, "rb") as file:
            file.seek(max(0, os.path.getsize(self._source) - _TAIL_BYTES))
            return file.read().decode("ascii", "replace")

    def _ends_in_a_stump(self) -> bool:
        line = re.split(r"[\r\n]", self._tail[-40:])[-1]
        is_stump = _STUMP.fullmatch(re.split(r"[,;|\t]", line)[-1])
        return bool(is_stump or line.endswith("\0") or line.count('"') % 2)

    def _cell_sql(self, column: int) -> str:
        return f"c{column}"

    def _rows_sql(self) -> str:
        layout = self._layout
        names = [self._cell_sql(column) for column in range(layout.width)]
        types = ", ".join(f"{name}: 'VARCHAR'" for name in names)
        separator, skip = (",", 0) if self._copy else (layout.separator, layout.skip)
        rows = (
            f"read_csv({path_sql(self._path)}, auto_detect = false, header = false, "
            f"skip = {skip}, delim = '{separator}', quote = '\"', escape = '\"', "
            f"columns = {{{types}}}, compression = 'none', hive_partitioning = false, "
            "buffer_size = 8000000, max_line_size = 2000000)"
        )
        is_kept = "true" if self._has_empty_rows else f"NOT {self._is_empty_sql()}::BOOLEAN"
        if self._copy:
            return f"{rows} WHERE {is_kept}"
        # The first test passes a usual row at once; the rest is is_filler and repeats_header.
        firsts = [row[0] for row in (layout.header, layout.units) if row and layout.width > 1]
        is_first = " OR ".join(f"coalesce(c0, '') = {cells.quoted(first)}" for first in firsts)
        may_repeat = f"({is_first or 'false'}) AND {self._may_repeat_sql()}"
        may_repeat += "".join(f" OR c0 = {cells.quoted(key)}" for key, *_ in layout.preamble)
        return (
            f"{rows} WHERE CASE WHEN {_USUAL_ROW} THEN true "
            f"WHEN regexp_matches(c0, '^@[0-9]+\\s') OR {may_repeat} "
            "THEN error('needs a clean copy') "
            f"WHEN c0 LIKE '# %' THEN false ELSE {is_kept} END"
        )

    def _may_repeat_sql(self) -> str:
        """Whether a row's second cell is the header's, or that of its units."""
        layout = self._layout
        seconds = [row[1] for row in (layout.header, layout.units) if row and len(row) > 1]
        listed = ", ".join(map(cells.quoted, seconds))
        return f"trim(c1) IN ({listed})" if seconds and layout.width > 1 else "false"

    @property
    def _has_empty_rows(self) -> bool:
        return self._keeps_empty_rows and (self._layout.width > 1 or self._layout.has_blank_rows)

    def _empty_end_sql(self) -> str | None:
        last_line = re.split(r"\r\n|\r|\n", self._tail.removesuffix("\n").removesuffix("\r"))[-1]
        ends_in_a_row = re.search(r"\d", last_line) and "#" not in self._tail and not self._copy
        return None if ends_in_a_row else self._is_empty_sql()

    def _is_empty_sql(self) -> str:
        joined = f"concat({', '.join(map(self._cell_sql, range(self._layout.width)))})"
        is_blank = f"{cells.trimmed_sql(joined)} = ''"
        return f"(CASE WHEN {_USUAL_ROW} THEN false ELSE {is_blank} END)::TINYINT"

    def head(self, column: int) -> list[str]:
        return self._layout.head(column)

    def lacks(self, name: str) -> str:
        hint = f"; no header was found, and {option('header_line')} names its line"
        return super().lacks(name) + ("" if self.has_header else hint)

    def decimal_mark(self, columns: list[int]) -> DecimalMark:
        if self.options.decimal:
            return self.options.decimal
        others = chain((cell.strip() for row in self._layout.rows for cell in row), self._later())
        return cells.shown_mark(map(self.head, columns), others, self._layout.separator)

    def _later(self) -> Iterator[str]:
        yield from self._first_plain_fraction

    @cached_property
    def _first_plain_fraction(self) -> list[str]:
        """The first cell of a semicolon file whose mark cannot be that of thousands, if any."""
        with naming(self.name), open(self._source, encoding="utf-8", errors="replace") as file:
            for _ in range(self._layout.skip):
                file.readline()
            while block := file.read(1 << 20) + file.readline():
                if ("." in block or "," in block) and (match := _PLAIN_FRACTION.search(block)):
                    return [match[1]]
        return []

    def _records(self) -> Iterator[tuple[int, int, list[str]]]:
        """The first line, number of rows and cells of each record that is a row, empty or not."""
        layout, rows, line = self._layout, 0, 0
        lines = islice(self._lines(), layout.skip, None)
        try:
            for first, line, record in records(lines, layout.separator):
                if layout.is_empty_row(record):
                    yield layout.skip + first, 1, [""] * layout.width
                    continue
                if is_filler(record, layout.width) or layout.repeats_header(record):
                    continue
                where, count = Location(self.name, layout.skip + first), 1
                if through := THROUGH.match(record[0]):
                    record[0], count = record[0][through.end() :], int(through[1]) + 1 - rows
                    if count < 1:
                        raise InputError(f"time runs backwards at @{through[1]}", where)
                    if (rows + count) * layout.width > MAX_REPEATED_CELLS:
                        limit = f"the limit of {MAX_REPEATED_CELLS:,} cells"
                        raise InputError(f"@{through[1]} takes the trace past {limit}", where)
                if line > first:
                    self._check_quotes(first, line)
                rows += count
                yield layout.skip + first, count, record
        except csv.Error as error:
            cause = "a quote is never closed, or a cell is over 131,072 characters"
            raise InputError(cause, Location(self.name, layout.skip + line + 1)) from error

    def _check_quotes(self, first: int, last: int) -> None:
        """A record of several lines may be a stray quote that swallows the rows after it."""
        if self._layout.skip + last == self._last_line[0]:
            lines = islice(self._lines(), self._layout.skip + first - 1, None)
            if sum(line.count('"') for line in lines) % 2:
                where = Location(self.name, self._layout.skip + first)
                raise InputError("a quote is never closed", where)

    def _row_lines(self) -> Iterator[tuple[int, int]]:
        for line, count, record in self._records():
            if self._has_empty_rows or any(record):
                yield line, count

    def _write_clean(self, out: IO[str]) -> None:
        width, writer = self._layout.width, csv.writer(out, lineterminator="\n")
        last, text = self._last_line
        opened = rf'(^|[{self._layout.separator}])"[^"]*$'
        has_open_quote = text.count('"') % 2 and re.search(opened, text)
        for line, count, written in self._records():
            record = self._layout.fitted(written)
            is_open = line == last and has_open_quote
            is_short = len(record) < width or _STUMP.fullmatch(record[-1]) or is_open
            if is_short and len(record) <= width and self._is_unfinished(line):
                self._cut_short(line)
            elif len(record) != width:
                against = "the header has" if self.has_header else "the others have"
                cause = f"the row has {len(record)} cells, but {against} {width}"
                if line <= self._layout.skip + 1 or not self.has_header:
                    cause += f"; {option('header_line')} names the header's line"
                raise InputError(cause, Location(self.name, line))
            elif count == 1:
                writer.writerow(record)
            else:
                writer.writerows(record for _ in range(count))
