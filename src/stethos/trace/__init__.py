"""Signals over time, and the readers that bring every log format to them."""

import os
from collections.abc import Collection
from importlib import import_module
from typing import TYPE_CHECKING, Any, cast

from stethos.errors import InputError, Location
from stethos.files import PathLike, extension, naming
from stethos.trace.log import Log, ReadOptions, Request
from stethos.trace.trace import Signal, Trace

if TYPE_CHECKING:
    from stethos.trace.table import Table

__all__ = ["Log", "ReadOptions", "Request", "Signal", "Trace", "open_log", "open_table"]

# By name, so that a format's library is imported only for a file of that format.
_TABLES = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".txt"], "delimited.Delimited"),
    **dict.fromkeys([".jsonl", ".ndjson"], "json_lines.JsonLines"),
    **dict.fromkeys([".parquet", ".pq"], "parquet.Parquet"),
}
_LOGS = {
    **_TABLES,
    ".scn": "scn.ScenarioLog",
}


def open_log(data: Any, expected: Collection[str] = (), options: ReadOptions | None = None) -> Log:
    """A file, or data in memory. `expected` names columns, and helps to find a header."""
    if isinstance(data, Log):
        return data
    if isinstance(data, str | os.PathLike):
        return _open(data, _LOGS, expected, options)
    from stethos.trace.memory import InMemory

    return InMemory(data, options or ReadOptions())


def open_table(
    path: PathLike, expected: Collection[str] = (), options: ReadOptions | None = None
) -> "Table":
    """A CSV, TSV, JSON lines or Parquet file, which can also give its cells as text."""
    return cast("Table", _open(path, _TABLES, expected, options))


def _open(
    path: PathLike, readers: dict[str, str], expected: Collection[str], options: ReadOptions | None
) -> Log:
    with naming(path):
        os.stat(path)
    if extension(path) not in readers:
        raise InputError(f"the name must end in one of {' '.join(readers)}", Location(str(path)))
    module, name = readers[extension(path)].split(".")
    reader = getattr(import_module(f"stethos.trace.{module}"), name)
    return cast(Log, reader(str(path), options or ReadOptions(), expected))
