"""Excel and OpenDocument workbooks, through fastexcel. A sheet is read as its CSV would be."""

import csv
import re
from collections.abc import Collection
from datetime import datetime
from typing import Any

from stethos._base.files import naming
from stethos._base.names import loose
from stethos.errors import InputError, Location, import_extra
from stethos.trace.log import DecimalMark, ReadOptions
from stethos.trace.tables.layout import HEAD_LINES
from stethos.trace.tables.measurements import Measurements

_DAY_ZERO = datetime(1899, 12, 31)  # the date that a time of day or a duration is given
_WITHOUT_A_DATE = re.compile(r"(1899-12-31|1900-01-(0[1-9]|[12]\d)) \d\d:[0-5]\d:[0-5]\d(\.\d+)?")
_ROUNDED = re.compile(r"-?\d+(\.\d+)?")

Sheet = list[list[str]]


class Workbook(Measurements):
    """The one sheet that holds data, or else the one that names most of the expected columns."""

    def __init__(self, name: str, options: ReadOptions, expected: Collection[str]) -> None:
        self._wanted = {loose(wanted) for wanted in expected}
        super().__init__(name, options, expected)

    def decimal_mark(self, columns: list[int]) -> DecimalMark:
        """Numbers are written with a point here, whatever their sheet shows."""
        return "either"

    def _as_text(self) -> str:
        library = import_extra("fastexcel", "excel")
        import_extra("pyarrow", "excel")
        try:
            book = library.read_excel(self.name)
            sheets = {name: _rows(book, name) for name in book.sheet_names}
        except BaseException as error:
            is_panic = type(error).__name__ == "PanicException"  # Rust's, which is no Exception
            if not (is_panic or isinstance(error, Exception)):
                raise
            first_line = str(error).partition("\n")[0]
            cause = f"this is no workbook that can be read: {first_line}"
            raise InputError(cause, Location(self.name)) from error
        path = f"{self._scratch.name}/sheet"
        with naming(path), open(path, "w", encoding="utf-8", newline="") as out:
            csv.writer(out, lineterminator="\n").writerows(self._choose(sheets))
        return path

    def _choose(self, sheets: dict[str, Sheet]) -> Sheet:
        matches = {name: self._matches(rows) for name, rows in sheets.items() if rows}
        if not matches:
            return []
        best = [name for name, count in matches.items() if count == max(matches.values())]
        if len(best) > 1 and matches[best[0]]:
            listed = " and ".join(map(repr, best[:5]))
            cause = f"the sheets {listed} all hold these signals; save the one that is meant alone"
            raise InputError(cause, Location(self.name))
        chosen = max(best, key=lambda name: len(sheets[name]))
        if len(matches) > 1:
            others = ", ".join(repr(name) for name in matches if name != chosen)
            self.warn(f"the sheet {chosen!r} is read, and not {others}")
        return sheets[chosen]

    def _matches(self, rows: Sheet) -> int:
        """The most expected names in one row, which may be the header."""
        return max(len(self._wanted.intersection(map(loose, row))) for row in rows[:HEAD_LINES])


def _rows(book: Any, name: str) -> Sheet:
    """A sheet's cells as text. It is read twice, since the library's own text rounds numbers."""

    def load(kind: str) -> Any:
        return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind)

    sheet = load("string")
    if not sheet.width:
        return []
    texts, failures = sheet.to_arrow_with_errors()
    columns = [
        list(map(_cell_text, text.to_pylist(), numbers.to_pylist()))
        for text, numbers in zip(texts.columns, load("float").to_arrow().columns, strict=True)
    ]
    for failure in failures.errors if failures else ():
        row, column = failure.offset_position
        columns[column][row] = "#ERROR"  # a formula that failed is no empty cell
    return [list(row) for row in zip(*columns, strict=True)]


def _cell_text(text: str | None, number: float | None) -> str:
    if text is None:
        return ""
    if number is not None and _ROUNDED.fullmatch(text) and float(text) != number:
        return repr(number)
    if _WITHOUT_A_DATE.fullmatch(text):
        days = (datetime.fromisoformat(text) - _DAY_ZERO).days
        return f"{24 * days + int(text[11:13]):02}{text[13:]}"
    return text
