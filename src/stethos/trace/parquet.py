"""Parquet. A struct's fields are columns such as gps.lat."""

from collections.abc import Collection

import duckdb

from stethos.trace.log import ReadOptions
from stethos.trace.table import Table, path_sql


class Parquet(Table):
    def __init__(self, name: str, options: ReadOptions, expected: Collection[str]) -> None:
        super().__init__(name, options)
        try:
            relation = self.connection.sql(f"FROM {self._rows_sql()}")
        except duckdb.Error as error:
            raise self._unreadable(error) from error
        self.columns, self._cells, self._types = [], list[str](), list[str]()
        pairs = zip(relation.columns, relation.types, strict=True)
        waiting = [(column, _identifier(column), type) for column, type in pairs][::-1]
        while waiting:
            column, sql, type = waiting.pop()
            if type.id == "struct":
                for field, inner in reversed(type.children):
                    waiting.append((f"{column}.{field}", f"({sql}).{_identifier(field)}", inner))  # type: ignore[arg-type]
            elif type.id in ("list", "array"):
                items = [each for each in expected if each.startswith(f"{column}[")]
                indices = {each[len(column) + 1 :].partition("]")[0] for each in items}
                for index in sorted(filter(str.isdecimal, indices), reverse=True):
                    item = f"{sql}[{int(index) + 1}]"
                    waiting.append((f"{column}[{index}]", item, type.children[0][1]))  # type: ignore[arg-type]
            else:
                self.columns.append(column)
                self._cells.append(sql)
                self._types.append(str(type))

    def _rows_sql(self) -> str:
        return f"read_parquet({path_sql(self.name)}, hive_partitioning = false)"

    def _cell_sql(self, column: int) -> str:
        return self._cells[column]

    def _type(self, column: int) -> str:
        return self._types[column]


def _identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
