"""The user's logs, as runs of numbers."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import chain, islice
from statistics import median_low
from typing import Any, NamedTuple

import numpy as np

from stethos._base.names import loose
from stethos._base.notices import warn
from stethos._base.options import option
from stethos._base.typed import Kind
from stethos.errors import InputError, Location, NoEvidenceError
from stethos.learning.detector import tuning
from stethos.system.labels import COLUMNS, fault_named
from stethos.trace import Log, ReadOptions, Request, open_log
from stethos.trace.flight.topics import TopicLog
from stethos.trace.steps.matrix import Rows, are_spaced_alike, read_matrix, row_seconds
from stethos.trace.steps.scenarios import unused_columns
from stethos.trace.summary import choose
from stethos.trace.tables import cells
from stethos.trace.trace import Samples

HEALTHY = -1
_LABELS = "holds labels"
_CELLS_TO_JUDGE = 100
_LEAD_SECONDS = 1.0  # so that a log whose topics begin together keeps every row
_LARGEST = 1e100  # past this a number is a marker, and its square would overflow


class RecordedRows(NamedTuple):
    """Consecutive rows of one log."""

    values: Samples  # a column for each signal
    labels: Samples  # each row's fault, by its position, or HEALTHY
    log: int


class Recordings(NamedTuple):
    """All that a detector is learned from."""

    signals: dict[str, Kind]  # by column
    runs: list[RecordedRows]
    faults: list[str]
    period: Fraction | None
    rows: int  # in the logs, of which `runs` may hold a part
    left_out: dict[str, str]  # column, to why
    row_seconds: float | None = None  # the usual time between rows

    def only(self, kept: Sequence[int]) -> "Recordings":
        """The same rows of these signals."""
        columns = list(self.signals)
        signals = {columns[at]: self.signals[columns[at]] for at in kept}
        runs = [run._replace(values=run.values[:, kept]) for run in self.runs]
        return self._replace(signals=signals, runs=runs)


def read_recordings(
    sources: Sequence[tuple[Any, str | None]],
    wanted: Sequence[str],
    ignored: Sequence[str],
    label: str | None,
    reading: ReadOptions | None,
) -> Recordings:
    """Read each log. Beside it stands the fault that it has throughout, or None."""
    logs = [open_log(source, (), reading) for source, _ in sources]
    left_out: dict[str, str] = {}
    signals = _candidates(logs[0], wanted, [*ignored, *filter(None, [label])], left_out)
    for log, (_, fault) in zip(logs, sources, strict=True):
        if fault is None and label is None:
            _warn_of_labels(log, left_out)
    for log in logs[1:]:
        _check_columns(logs[0], log, signals, left_out)
    if not signals:
        raise InputError("no numeric signal is left to learn from", Location(logs[0].name))
    requests = _requests(logs[0], signals)
    period = logs[0].fastest_period(requests)
    period = period and max(period, tuning.FLIGHT_PERIOD)
    faults = {name: None for _, name in sources if name is not None}
    positions = {name: at for at, name in enumerate(faults)}
    runs: list[RecordedRows] = []
    rows = 0
    spacing = None
    most = max(tuning.MAX_CELLS // len(signals) // len(logs), 4 * tuning.STRETCH_ROWS)
    for number, (log, (_, fault)) in enumerate(zip(logs, sources, strict=True)):
        requests = _requests(log, signals)
        if label and fault is None:
            requests.append(Request("", log.require(label), "string"))
        pieces = read_matrix(log, requests, period)
        if isinstance(log, TopicLog):
            pieces = _from_time(pieces, _start_of_logging(log, requests))
        first = next(pieces, None)
        if first is None:
            raise NoEvidenceError("the log has no rows", Location(log.name))
        labelled = (
            RecordedRows(_measured(piece.numbers), _labels(piece, fault, positions, log), number)
            for piece in chain([first], pieces)
        )
        own, count = _thinned(labelled, most)
        runs += own
        rows += count
        if not are_spaced_alike(spacing, row_seconds(first.times)):
            warn(
                f"{log.name}: its rows are {row_seconds(first.times):.4g} s apart, and those of "
                f"the logs before it {spacing:.4g} s, but each row is learned as one step"
            )
        spacing = spacing or row_seconds(first.times)
    return Recordings(signals, runs, list(positions), period, rows, left_out, spacing)


def _start_of_logging(log: TopicLog, requests: Sequence[Request]) -> float:
    """Just before half of the signals have begun. A ULog opens with far older commands."""
    times = (log.samples(request.column)[0] for request in requests)
    starts = [float(own[0]) for own in times if len(own)]
    return median_low(starts or [log.span[0]]) - _LEAD_SECONDS


def _from_time(pieces: Iterator[Rows], start: float) -> Iterator[Rows]:
    for numbers, texts, times in pieces:
        assert times is not None
        first = int(np.searchsorted(times, start))
        if first < len(times):
            later = {name: own[first:] for name, own in texts.items()}
            yield Rows(numbers[first:], later, times[first:])


def _measured(numbers: Samples) -> Samples:
    """The numbers, with infinities and their like as unknown."""
    return np.where(np.abs(numbers) < _LARGEST, numbers, np.nan)


def _warn_of_labels(log: Log, left_out: Mapping[str, str]) -> None:
    """Says so if a log that is given as healthy has rows that are labelled as faulty."""
    for name in (name for name, reason in left_out.items() if reason == _LABELS):
        column = log.find(name)
        if column is not None and any(map(fault_named, _filled_cells(log, column))):
            warn(
                f"{log.name}: the column {name!r} marks faults, but every row is learned as "
                f"healthy; {option('label', name)} reads it"
            )


def _filled_cells(log: Log, column: int) -> Iterator[str]:
    for piece in log.read([Request("cell", column, "string")], needs_time=False):
        yield from filter(None, piece.signals["cell"].values.tolist())


def _requests(log: Log, signals: Mapping[str, Kind]) -> list[Request]:
    return [Request(column, log.require(column), kind) for column, kind in signals.items()]


def _candidates(
    log: Log, wanted: Sequence[str], ignored: Sequence[str], left_out: dict[str, str]
) -> dict[str, Kind]:
    """The columns that hold numbers over time."""
    chosen = _chosen(log, wanted)  # first, since to name a derived signal adds its column
    passed_over = set(_chosen(log, ignored)) if ignored else set()
    untimed = set(log.columns if log.has_many_rates else unused_columns(log, []))
    signals: dict[str, Kind] = {}
    for column in chosen:
        name = log.columns[column]
        if column in passed_over or name not in untimed:
            continue
        if isinstance(log, TopicLog):
            if name.startswith("param.") and not wanted:
                continue
            kind: Kind = "string" if log.samples(column)[1].dtype == object else "float"
            is_regular = log.find(name) is not None and log.period_of(column) is not None
            reason = "" if is_regular or wanted else "comes only now and then"
        elif loose(name) in COLUMNS and not wanted:
            kind = "string"
            reason = _LABELS
        else:
            kind = _kind_of(log, column)
            reason = ""
        if kind == "string" or reason:
            left_out[name] = reason or "is text"
        else:
            signals[name] = kind
    return signals


def _chosen(log: Log, patterns: Sequence[str]) -> list[int]:
    """Columns by name or pattern. Commas part several, unless a column has them in its name."""
    parted = ([text] if log.find(text) is not None else text.split(",") for text in patterns)
    return choose(log, [pattern.strip() for own in parted for pattern in own])


def _kind_of(log: Log, column: int) -> Kind:
    """By its first filled cells. A few bad ones do not make it text: reading it names them."""
    head = [cell for cell in log.head(column) if cell]
    head = head or list(islice(_filled_cells(log, column), _CELLS_TO_JUDGE))
    kinds: tuple[Kind, ...] = ("float", "bool")
    for kind in kinds:
        _, bad = cells.read_cells(head, Request("", column, kind), log.decimal_mark([column]))
        if len(bad) <= len(head) // 2:
            return kind
    return "string"


def _check_columns(
    first: Log, log: Log, signals: dict[str, Kind], left_out: dict[str, str]
) -> None:
    missing = [column for column in signals if log.find(column) is None]
    if missing and not log.has_many_rates:
        cause = (
            f"{log.lacks(missing[0])}, though {first.name} has it; {option('ignore')} leaves it out"
        )
        raise InputError(cause, Location(log.name))
    # Flights differ in the topics that they log.
    for column in missing:
        del signals[column]
        left_out[column] = f"is not in {log.name}"
    known = set(map(loose, first.columns))
    for column in [] if log.has_many_rates else unused_columns(log, []):
        if loose(column) not in known:
            left_out[column] = f"is not in {first.name}"


def _labels(piece: Rows, fault: str | None, positions: dict[str, int], log: Log) -> Samples:
    if not piece.texts:
        return np.full(len(piece.numbers), HEALTHY if fault is None else positions[fault])
    texts = piece.texts[""].tolist()
    codes = {}
    for text in dict.fromkeys(texts):
        name = fault_named(text)
        codes[text] = HEALTHY if name is None else positions.setdefault(name, len(positions))
    if len(positions) > tuning.MAX_FAULTS:
        cause = f"the labels name over {tuning.MAX_FAULTS} faults, as a continuous signal would"
        raise InputError(cause, Location(log.name))
    return np.array([codes[text] for text in texts])


def _thinned(pieces: Iterable[RecordedRows], most: int) -> tuple[list[RecordedRows], int]:
    """A log as one run or, if it has over `most` rows, as evenly spaced stretches. And its rows."""
    kept: list[RecordedRows] = []
    stride = 1
    rows = 0
    for number, stretch in enumerate(_stretches(pieces)):
        rows += len(stretch.values)
        if number % stride == 0:
            kept.append(stretch)
        if len(kept) * tuning.STRETCH_ROWS > most:
            kept = kept[::2]
            stride *= 2
    return [_joined(kept)] if stride == 1 and kept else kept, rows


def _stretches(pieces: Iterable[RecordedRows]) -> Iterator[RecordedRows]:
    rest: list[RecordedRows] = []
    for piece in pieces:
        values, labels, log = _joined([*rest, piece])
        whole = len(values) - len(values) % tuning.STRETCH_ROWS
        for first in range(0, whole, tuning.STRETCH_ROWS):
            part = slice(first, first + tuning.STRETCH_ROWS)
            yield RecordedRows(values[part].copy(), labels[part].copy(), log)
        rest = [RecordedRows(values[whole:], labels[whole:], log)] if whole < len(values) else []
    yield from rest


def _joined(runs: Sequence[RecordedRows]) -> RecordedRows:
    values = np.concatenate([run.values for run in runs])
    return RecordedRows(values, np.concatenate([run.labels for run in runs]), runs[0].log)
