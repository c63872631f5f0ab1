"""Writes columns, a piece at a time, as a table."""

import csv
import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from stethos._base.files import PathLike, extension, spreadsheet_text
from stethos._base.outputs import replacing
from stethos.errors import InputError, Location
from stethos.trace.trace import Samples


def write_table(path: PathLike, pieces: Iterator[dict[str, Samples]]) -> None:
    kind = extension(path)
    if kind not in (".csv", ".tsv", ".jsonl", ".parquet"):
        raise InputError("write to a .csv, .tsv, .jsonl or .parquet file", Location(str(path)))
    with replacing(path) as scratch:
        if kind == ".parquet":
            _write_parquet(str(scratch), list(pieces))
        else:
            with scratch.open("w", newline="", encoding="utf-8") as file:
                _write_text(file, kind, pieces)


def _write_text(file: Any, kind: str, pieces: Iterator[dict[str, Samples]]) -> None:
    writer = csv.writer(file, delimiter="\t" if kind == ".tsv" else ",", lineterminator="\n")
    for number, piece in enumerate(pieces):
        rows = zip(*(values.tolist() for values in piece.values()), strict=True)
        if kind == ".jsonl":
            file.writelines(json.dumps(dict(zip(piece, row, strict=True))) + "\n" for row in rows)
            continue
        for row in [piece, *rows] if number == 0 else rows:
            writer.writerow([spreadsheet_text(c) if isinstance(c, str) else c for c in row])


def _write_parquet(path: str, pieces: list[dict[str, Samples]]) -> None:
    from stethos.trace.tables.sql import connect

    whole = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
    for name, values in whole.items():
        if values.dtype == object:
            whole[name] = np.array([text or "" for text in values])
    connect().register("steps", whole).table("steps").write_parquet(path)
