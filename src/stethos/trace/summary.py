"""What a log holds, and chosen signals as one aligned table."""

import csv
import json
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from stethos.errors import InputError, Location
from stethos.files import PathLike, extension, replacing, spreadsheet_text
from stethos.runtime.program import Kind
from stethos.trace.align import Aligner
from stethos.trace.flight.topics import TopicLog
from stethos.trace.log import Log, Request
from stethos.trace.trace import Samples


class SignalSummary(NamedTuple):
    name: str
    samples: int
    rate: float | None  # in Hz
    low: float | None
    high: float | None
    note: str = ""


def choose(log: Log, patterns: Sequence[str]) -> list[int]:
    """Columns by name, or by a pattern with *. Without any, all of them."""
    chosen: list[int] = []
    for pattern in patterns:
        glob = pattern.lower().replace("[", "[[]")
        matches = [i for i, name in enumerate(log.columns) if fnmatchcase(name.lower(), glob)]
        chosen += matches if matches and "*" in pattern else matches[:1] or [log.require(pattern)]
    return list(dict.fromkeys(chosen)) if patterns else list(range(len(log.columns)))


def _kind(log: Log, column: int) -> Kind:
    if isinstance(log, TopicLog):
        return "string" if log.samples(column)[1].dtype == object else "float"
    for kind in ("float", "bool"):
        try:
            for _ in log.read([Request("", column, kind)], needs_time=False):
                pass
        except InputError:
            continue
        return kind
    return "string"


def _samples(log: Log, column: int) -> Iterator[tuple[Samples | None, Samples]]:
    if isinstance(log, TopicLog):
        yield log.samples(column)
        return
    for trace in log.read([Request("", column, _kind(log, column))], needs_time=False):
        values, rows = trace.signals[""]
        yield (trace.times if trace.times is None or rows is None else trace.times[rows]), values


def summarise(log: Log, column: int) -> SignalSummary:
    count, ends, gaps, is_text = 0, [], [], False
    for times, values in _samples(log, column):
        count, is_text = count + len(values), values.dtype == object
        finite = values[:0] if is_text else values[np.isfinite(values)]
        ends += [float(finite.min()), float(finite.max())] if len(finite) else []
        gaps += [float(np.median(np.diff(times)))] if times is not None and len(times) > 1 else []
    name, gap = log.columns[column], float(np.median(gaps)) if gaps else 0.0
    is_unusable = isinstance(log, TopicLog) and log.find(name) is None
    note = log.lacks(name) if is_unusable else "text" if is_text else ""
    low, high = min(ends, default=None), max(ends, default=None)
    return SignalSummary(name, count, 1 / gap if gap > 0 else None, low, high, note)


def export(log: Log, columns: Sequence[int], path: PathLike, period: Fraction | None) -> int:
    """Write a row a step, as CSV, TSV, JSON lines or Parquet. Gives the number of rows."""
    kind = extension(path)
    if kind not in (".csv", ".tsv", ".jsonl", ".parquet"):
        raise InputError("export to a .csv, .tsv, .jsonl or .parquet file", Location(str(path)))
    names = [log.columns[column] for column in columns]
    requests = [Request(name, log.require(name), _kind(log, log.require(name))) for name in names]
    own = None if period else log.fastest_period(requests)
    aligner = Aligner(log, requests, period or own, is_own_rate=bool(own))
    with replacing(path) as scratch:
        if kind == ".parquet":
            _write_parquet(str(scratch), list(_pieces(aligner)))
        else:
            with scratch.open("w", newline="", encoding="utf-8") as file:
                _write_text(file, kind, _pieces(aligner))
    log.warnings += aligner.warnings
    return aligner.steps


def _pieces(aligner: Aligner) -> Iterator[dict[str, Samples]]:
    for first, length, signals, times in aligner:
        if aligner.period:
            times = np.round(
                aligner.start + np.arange(first, first + length) * float(aligner.period), 6
            )
        yield signals if times is None else {"time": times} | signals | {"time": times}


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
    from stethos.trace.table import connect

    whole = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
    for name, values in whole.items():
        if values.dtype == object:
            whole[name] = np.array([text or "" for text in values])
    connect().register("steps", whole).table("steps").write_parquet(path)
