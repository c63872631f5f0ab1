"""Outcomes as a table, with a row for each run."""

import csv
import io
from collections.abc import Callable, Sequence
from typing import Any

from stethos._base.files import PathLike, extension, spreadsheet_text
from stethos._base.outputs import replacing, write_whole
from stethos.errors import InputError, Location
from stethos.evaluation.metrics import BY_COMPONENT, FURTHER, METRICS
from stethos.evaluation.outcome import ScoredRun

_COLUMNS = dict.fromkeys(["algorithm", "system", "scenario"], "VARCHAR") | {"faults": "INTEGER"}
_COLUMNS |= dict.fromkeys([*METRICS, *BY_COMPONENT], "DOUBLE")
_COLUMNS |= {"cut": "BOOLEAN", "failure": "VARCHAR"}
_COLUMNS |= dict.fromkeys(FURTHER, "DOUBLE")


def check_export(path: PathLike) -> None:
    """Refuse a kind of file that `export` does not write."""
    if extension(path) not in (".csv", ".parquet"):
        raise InputError("the name must end in .csv or .parquet", Location(str(path)))


def exporter(paths: Sequence[PathLike]) -> Callable[[Sequence[ScoredRun]], None]:
    """A function that exports to all these files, whose names are checked now, before any run."""
    for path in paths:
        check_export(path)

    def export_all(outcomes: Sequence[ScoredRun]) -> None:
        for path in paths:
            export(outcomes, path)

    return export_all


def export(outcomes: Sequence[ScoredRun], path: PathLike) -> None:
    """Write a CSV or Parquet file."""
    check_export(path)
    rows = [outcome.to_json() for outcome in outcomes]
    if extension(path) == ".csv":
        text = io.StringIO()
        csv.writer(text).writerows([_COLUMNS, *([_cell(row[c]) for c in _COLUMNS] for row in rows)])
        write_whole(path, text.getvalue())
        return
    import duckdb

    columns = ", ".join(f'unnest(?::{type}[]) AS "{name}"' for name, type in _COLUMNS.items())
    values = [[row[name] for row in rows] for name in _COLUMNS]
    with replacing(path) as scratch, duckdb.connect() as connection:
        scratch.touch()  # so that a folder that cannot be written gives the usual error
        connection.sql(f"SELECT {columns}", params=values).write_parquet(str(scratch))


def _cell(value: Any) -> Any:
    return spreadsheet_text(value) if isinstance(value, str) else value
