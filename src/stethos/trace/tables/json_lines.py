"""JSON lines: an object a row. Nested values are columns such as gps.lat and cell[0]."""

import json
import re
from collections.abc import Collection, Iterator
from itertools import islice
from typing import IO, Any

from stethos._base.names import loose, means_the_same
from stethos.errors import InputError, Location, NoEvidenceError
from stethos.trace.log import ReadOptions
from stethos.trace.tables import RepeatedKeyError, flattened, parsed
from stethos.trace.tables.cells import number_text_sql, quoted
from stethos.trace.tables.layout import HEAD_LINES
from stethos.trace.tables.sql import FAILURES, path_sql
from stethos.trace.tables.table import TextTable
from stethos.trace.time import name_rank
from stethos.trace.time.read import cell_text

MAX_COLUMNS = 100_000
_SEARCHED_KEYS = 20  # past which it is quicker to parse each line than to search it
_SHAPES = 1000  # with more kinds of object than this, every one is read


class JsonLines(TextTable):
    """A table of one JSON object a line.

    Keys that differ only in spelling are one column, unless one object has both.
    """

    is_ordered = False

    def __init__(self, name: str, options: ReadOptions, expected: Collection[str]) -> None:
        super().__init__(name, options)
        self.columns = []
        self._column_of: dict[str, int] = {}  # by JSON pointer
        self._pointers: list[list[str]] = []
        self._sql_names: dict[str, str] = {}  # by JSON pointer
        self._alike: dict[str, list[int]] = {}  # by loose name
        self._head: list[dict[str, Any]] = []
        for line, row in islice(self._objects(), HEAD_LINES):
            self._discover(line, row)
            self._head.append({pointer: value for _, pointer, value in flattened(row)})
        if len(self._head) == HEAD_LINES:
            self._discover_later_keys(expected)
        if not self.columns:
            raise NoEvidenceError("the file is empty", Location(name))

    def _discover_later_keys(self, expected: Collection[str]) -> None:
        """Read every object only if a key is missing, or may have another spelling later on."""
        places = [self.find(wanted) for wanted in expected]
        clocks = [i for i, name in enumerate(self.columns) if name_rank(name) is not None]
        in_use = {column for column in places if column is not None}.union(clocks)
        if not expected or None in places or self._has_other_spellings(in_use):
            for line, row in self._objects():
                self._discover(line, row)

    def _has_other_spellings(self, columns: Collection[int]) -> bool:
        """Whether a line that has these columns' words, but not their keys, has an unknown key."""
        lines = (
            f"read_csv({path_sql(self._source)}, auto_detect = false, header = false, "
            "delim = chr(1), quote = '', escape = '', columns = {json: 'VARCHAR'}, "
            "compression = 'none', hive_partitioning = false, buffer_size = 8000000)"
        )
        is_suspect = " OR ".join(map(self._lacks_keys_sql, columns))
        query = f"SELECT DISTINCT json_structure(json) FROM {lines} WHERE {is_suspect}"
        try:
            rows = self.connection.sql(f"{query} LIMIT {_SHAPES}").fetchall()
            shapes = [json.loads(shape) for (shape,) in rows]
        except (*FAILURES, RecursionError):
            return True
        pointers = {pointer for shape in shapes for _, pointer, _ in flattened(shape)}
        return len(shapes) == _SHAPES or not pointers <= self._column_of.keys()

    def _lacks_keys_sql(self, column: int) -> str:
        keys = [key for key in self._pointers[column][0].split("/")[1:] if not key.isdecimal()]
        has_keys = [f"contains(json, {quoted(json.dumps(key))})" for key in keys]
        words = [word for word in loose(self.columns[column]).split("_") if word.isascii()]
        has_words = [f"contains(lower(json), {quoted(w)})" for w in words if not w.isdecimal()]
        return (
            f"CASE WHEN {' AND '.join(has_keys) or 'false'} THEN false "
            f"ELSE {' AND '.join(has_words) or 'true'} END"
        )

    def _discover(self, line: int, row: dict[str, Any]) -> None:
        fields = {pointer: name for name, pointer, _ in flattened(row)}
        if fields.keys() <= self._column_of.keys():
            return
        filled = {self._column_of[pointer] for pointer in fields if pointer in self._column_of}
        for pointer, name in fields.items():
            if pointer in self._column_of:
                continue
            alike = self._alike.setdefault(loose(name), [])
            is_respelt = len(alike) == 1 and means_the_same(name, self.columns[alike[0]])
            if not is_respelt or alike[0] in filled or not loose(name):
                alike.append(len(self.columns))
                self.columns.append(name)
                self._pointers.append([])
            self._column_of[pointer] = alike[-1]
            self._sql_names[pointer] = f"value{len(self._sql_names)}"
            self._pointers[alike[-1]].append(pointer)
            filled.add(alike[-1])
        if len(self._column_of) > MAX_COLUMNS:
            cause = f"there are over {MAX_COLUMNS:,} keys, which is the limit"
            raise InputError(cause, Location(self.name, line))

    def head(self, column: int) -> list[str]:
        pointers = self._pointers[column]
        values = (
            next((row[pointer] for pointer in pointers if pointer in row), None)
            for row in self._head
        )
        return [cell_text(value) for value in values]

    def _objects(self) -> Iterator[tuple[int, dict[str, Any]]]:
        for number, line in enumerate(self._lines(), start=1):
            if not line.strip():
                continue
            try:
                row = parsed(line)
            except RepeatedKeyError as error:
                raise InputError(str(error), Location(self.name, number)) from None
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

    def _rows_for_sql(self, selected: str) -> str:
        """A line is parsed once. A parse for each cell takes memory by the square of the keys."""
        words = set(re.findall(r"\w+", selected))
        wanted = {pointer: name for pointer, name in self._sql_names.items() if name in words}
        if not wanted:
            return self._rows_sql()
        extracted = f"json_extract_string(json, [{', '.join(map(quoted, wanted))}])"
        values = ", ".join(f"found[{i}] AS {name}" for i, name in enumerate(wanted.values(), 1))
        lists = (
            f"SELECT json, {extracted} AS found FROM {self._rows_sql()} AND {_unique_sql(wanted)}"
        )
        return f"(SELECT json, {values} FROM ({lists}))"

    def _cell_sql(self, column: int) -> str:
        return (
            f"coalesce({', '.join(self._sql_names[pointer] for pointer in self._pointers[column])})"
        )

    def _string_sql(self, column: int) -> str:
        text = super()._string_sql(column)
        types = (f"json_type(json, {quoted(pointer)})" for pointer in self._pointers[column])
        is_fraction = f"ends_with({text}, '.0') AND 'DOUBLE' IN ({', '.join(types)})"
        return f"CASE WHEN {is_fraction} THEN {number_text_sql(text)} ELSE {text} END"


def _unique_sql(pointers: Collection[str]) -> str:
    """A condition that raises where an object repeats a key on the way to one of these values.

    Only a line that has the key's text twice is parsed for it.
    """
    texts: dict[str, set[str]] = {}  # for each object, its keys in use
    for pointer in pointers:
        parts = pointer.split("/")
        for depth in range(1, len(parts)):
            key = json.dumps(parts[depth].replace("~1", "/").replace("~0", "~"), ensure_ascii=False)
            texts.setdefault("/".join(parts[:depth]), set()).add(key)
    tests = []
    for parent, keys in texts.items():
        is_suspect = " OR ".join(f"json LIKE {quoted(f'%{key}%{key}%')}" for key in sorted(keys))
        keys_sql = f"json_keys(json, {quoted(parent or '$')})"
        repeats = f"len({keys_sql}) > len(list_distinct({keys_sql}))"
        is_suspect = is_suspect if len(keys) <= _SEARCHED_KEYS else "true"
        tests.append(f"CASE WHEN {is_suspect} THEN {repeats} ELSE false END")
    return f"CASE WHEN {' OR '.join(tests)} THEN error('a repeated key') ELSE true END"
