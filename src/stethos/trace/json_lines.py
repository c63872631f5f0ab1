"""JSON lines: an object a row. Nested values are columns such as gps.lat and cell[0]."""

import json
from collections.abc import Collection, Iterator
from itertools import islice
from typing import IO, Any

from stethos.errors import InputError, Location
from stethos.trace.cells import quoted
from stethos.trace.json_values import flattened
from stethos.trace.layout import HEAD_LINES
from stethos.trace.log import ReadOptions
from stethos.trace.table import path_sql
from stethos.trace.text_table import TextTable

MAX_COLUMNS = 100_000


class JsonLines(TextTable):
    is_ordered = False

    def __init__(self, name: str, options: ReadOptions, expected: Collection[str]) -> None:
        super().__init__(name, options)
        self._pointers: dict[str, str] = {}
        self._discover(HEAD_LINES)
        if not expected or any(self.find(each) is None for each in expected):
            self._discover(None)
        if not self.columns:
            raise InputError("the file is empty", Location(name))

    def _discover(self, lines: int | None) -> None:
        for line, row in islice(self._objects(), lines):
            self._pointers |= {pointer: name for name, pointer, _ in flattened(row)}
            if len(self._pointers) > MAX_COLUMNS:
                cause = f"there are over {MAX_COLUMNS:,} keys, which is the limit"
                raise InputError(cause, Location(self.name, line))
        self.columns = list(self._pointers.values())

    def _objects(self) -> Iterator[tuple[int, dict[str, Any]]]:
        for number, line in enumerate(self._lines(), start=1):
            if not line.strip():
                continue
            try:
                row = json.loads(line)
            except (ValueError, RecursionError) as error:
                if line.lstrip().startswith("{") and number > 1 and not line.endswith("\n"):
                    self._cut_short(number)
                    return
                cause = getattr(error, "msg", "it is nested too deeply, or a number is too long")
                where = Location(self.name, number, getattr(error, "colno", None))
                raise InputError(f"the line is not a JSON object: {cause}", where) from error
            if not isinstance(row, dict):
                raise InputError("each line must be one JSON object", Location(self.name, number))
            yield number, row

    def _row_lines(self) -> Iterator[tuple[int, int]]:
        return ((line, 1) for line, _ in self._objects())

    def _write_clean(self, out: IO[str]) -> None:
        out.writelines(json.dumps(row) + "\n" for _, row in self._objects())

    def _rows_sql(self) -> str:
        return (
            f"read_ndjson_objects({path_sql(self._path)}, compression = 'uncompressed', "
            "hive_partitioning = false) "
            "WHERE CASE WHEN ltrim(json) LIKE '{%' THEN true ELSE error('not an object') END"
        )

    def _cell_sql(self, column: int) -> str:
        return f"json_extract_string(json, {quoted(list(self._pointers)[column])})"
