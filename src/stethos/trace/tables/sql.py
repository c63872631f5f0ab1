"""DuckDB, offline, with its results as NumPy arrays."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import duckdb
import nanoarrow
import numpy as np

from stethos.trace.tables.cells import quoted
from stethos.trace.trace import Samples

# What a query can raise. The last two come when a name or a message holds bytes that are not UTF-8.
FAILURES = (duckdb.Error, RuntimeError, UnicodeDecodeError)
_DTYPES = {"g": np.float64, "c": np.int8, "l": np.int64}


def connect() -> duckdb.DuckDBPyConnection:
    """A connection of its own to this process's database, which takes 10 ms to make."""
    return _database(os.getpid()).cursor()


@cache
def _database(process: int) -> duckdb.DuckDBPyConnection:
    """It is in memory, and downloads nothing. A forked process cannot use its parent's."""
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    # Sharing subexpressions would compute a cell's slow spellings even where the usual one fits.
    lazy = {"disabled_optimizers": "common_subexpressions"}
    # One file must leave nothing behind for the next, which may be the same file rewritten.
    forgetful = {"enable_external_file_cache": False, "disable_database_invalidation": True}
    settings: dict[str, Any] = {**offline, **lazy, **forgetful, "python_enable_replacements": False}
    return duckdb.connect(config=settings)


def use_utc(connection: duckdb.DuckDBPyConnection) -> None:
    """Take a date without a zone as UTC, so that the machine's summer time does not shift it."""
    connection.execute("SET GLOBAL TimeZone = 'UTC'")


def path_sql(path: str) -> str:
    """A path as a literal. DuckDB reads a path as a pattern."""
    return quoted(re.sub(r"([*?[])", r"[\1]", os.path.abspath(path)))


def batches(relation: duckdb.DuckDBPyRelation) -> Iterator[list[Samples]]:
    """A query's columns, a batch of rows at a time."""
    for batch in nanoarrow.c_array_stream(relation):
        yield [samples for child in batch.children for samples in _columns(child)]


def _columns(array: Any) -> Iterable[Samples]:
    """Lists, which are all of one length, give a column for each item."""
    if array.schema.format != "+l":
        return [_samples(array)]
    return _samples(array.child(0)).reshape(len(array), -1).T


def _texts(array: Any) -> list[str] | None:
    """A column of text with no nulls, decoded in one call: five times as fast as cell by cell."""
    if array.schema.format != "u" or array.null_count or not len(array):
        return None
    view = array.view()
    ends = np.frombuffer(view.buffer(1), np.int32)[array.offset : array.offset + len(array) + 1]
    content = np.frombuffer(view.buffer(2), np.uint8)[ends[0] : ends[-1]]
    if not content.all():
        return None
    return np.insert(content, ends[1:-1] - ends[0], 0).tobytes().decode().split("\0")


def _samples(array: Any) -> Samples:
    dtype = _DTYPES.get(array.schema.format)
    if dtype is None:
        return np.array(_texts(array) or nanoarrow.Array(array).to_pylist(), dtype=object)
    values = np.frombuffer(array.view().buffer(1), dtype)
    return values[array.offset : array.offset + len(array)]
