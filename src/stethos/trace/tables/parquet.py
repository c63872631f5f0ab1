"""Parquet. A struct's fields are columns such as gps.lat."""

import base64
from collections.abc import Collection

import duckdb
import nanoarrow

from stethos.errors import InputError, Location
from stethos.trace.log import HEAD_ROWS, ReadOptions
from stethos.trace.tables.sql import FAILURES, path_sql, use_utc
from stethos.trace.tables.table import Table

_DURATIONS = {"tDs": "s", "tDm": "ms", "tDu": "us", "tDn": "ns"}  # Arrow's format strings


class Parquet(Table):
    """A table in a Parquet file."""

    def __init__(self, name: str, options: ReadOptions, expected: Collection[str]) -> None:
        super().__init__(name, options)
        self.columns = []
        self._cells: list[str] = []
        self._types: list[str] = []
        self._durations: dict[int, str] = {}  # the SQL of each, as text with its unit
        self._heads: dict[int, list[str]] = {}
        try:
            self._list_columns(expected)
        except duckdb.Error as error:
            raise self._unreadable(error) from error
        except FAILURES as error:
            cause = "cannot be read: its column names are damaged, or are not UTF-8"
            raise InputError(cause, Location(name)) from error
        if any("TIME ZONE" in type for type in self._types):
            use_utc(self.connection)
        self._mark_durations()

    def _list_columns(self, expected: Collection[str]) -> None:
        """Make a column of each plain field, and of each expected item of a list."""
        relation = self.connection.sql(f"FROM {self._rows_sql()}")
        pairs = zip(relation.columns, relation.types, strict=True)
        waiting = [(column, _identifier(column), type) for column, type in pairs][::-1]
        while waiting:
            column, sql, type = waiting.pop()
            if type.id == "struct":
                for field, inner in reversed(type.children):
                    waiting.append((f"{column}.{field}", f"({sql}).{_identifier(field)}", inner))  # type: ignore[arg-type]
            elif type.id in ("list", "array"):
                items = [wanted for wanted in expected if wanted.startswith(f"{column}[")]
                indices = {item[len(column) + 1 :].partition("]")[0] for item in items}
                for index in sorted(filter(str.isdecimal, indices), reverse=True):
                    item = f"{sql}[{int(index) + 1}]"
                    waiting.append((f"{column}[{index}]", item, type.children[0][1]))  # type: ignore[arg-type]
            else:
                self.columns.append(column)
                self._cells.append(sql)
                self._types.append(str(type))

    def _mark_durations(self) -> None:
        """Give each duration its unit, as text. Parquet holds Arrow's as bare integers."""
        units = self._arrow_durations() if "BIGINT" in self._types else {}
        for column, name in enumerate(self.columns):
            cell = self._cells[column]
            if self._types[column] == "INTERVAL":
                self._durations[column] = f"epoch_us({cell}) || ' us'"
            elif name in units:
                self._durations[column] = f"{cell} || ' {units[name]}'"

    def _arrow_durations(self) -> dict[str, str]:
        """The unit of each column of durations, from the schema that Arrow's writers add."""
        metadata = f"parquet_kv_metadata({path_sql(self.name)})"
        try:
            query = f"SELECT value FROM {metadata} WHERE key = 'ARROW:schema'"
            rows = self.connection.sql(query).fetchall()
        except FAILURES as error:
            raise self._unreadable(error) from error
        if not rows:
            return {}
        from nanoarrow.ipc import InputStream

        try:
            with InputStream.from_readable(base64.b64decode(rows[0][0])) as stream:
                fields = nanoarrow.c_array_stream(stream).get_schema().children
                formats = {field.name: field.format for field in fields}
        except (RuntimeError, ValueError):
            self.warn("the file's Arrow schema cannot be read, so durations are plain numbers")
            return {}
        return {name: _DURATIONS[code] for name, code in formats.items() if code in _DURATIONS}

    def holds_numbers(self, column: int) -> bool:
        return column not in self._durations and super().holds_numbers(column)

    def _text_sql(self, column: int) -> str:
        return self._durations.get(column) or super()._text_sql(column)

    def head(self, column: int) -> list[str]:
        if column not in self._heads:
            others = [i for i in range(len(self.columns)) if not self.holds_numbers(i)]
            columns = [column] if self.holds_numbers(column) else others
            self._heads |= {column: [] for column in columns}
            for piece in self._pieces(list(map(self._text_sql, columns)), f"LIMIT {HEAD_ROWS}"):
                for index, texts in zip(columns, piece, strict=True):
                    self._heads[index] += [(text or "").strip() for text in texts]
        return self._heads[column]

    def _rows_sql(self) -> str:
        return f"read_parquet({path_sql(self.name)}, hive_partitioning = false)"

    def _cell_sql(self, column: int) -> str:
        return self._cells[column]

    def _type(self, column: int) -> str:
        return self._types[column]


def _identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
