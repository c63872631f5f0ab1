"""The user's logs, as runs of numbers."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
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
from stethos.learning.detector.pace import Pace, pace_of
from stethos.system.labels import COLUMNS, fault_named
from stethos.trace import Log, ReadOptions, Request, open_log
from stethos.trace.flight.topics import TopicLog
from stethos.trace.steps.matrix import Rows, are_spaced_alike, read_matrix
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
    extremes: Samples | None = None  # where values are means, the lowest and highest behind each

    def samples(self, column: int) -> Samples:
        """For each row, a signal's lowest and highest sample, or its only one."""
        values = self.values[:, [column]]
        return values if self.extremes is None else self.extremes[:, column] + 0 * values


class Column(NamedTuple):
    """A log's column as a number. A mode that is text has one for each of its states."""

    name: str
    kind: Kind
    is_input: bool = False  # as the user stated, or as a mode is
    state: str | None = None


class Recordings(NamedTuple):
    """All that a specification is learned from."""

    columns: list[Column]
    runs: list[RecordedRows]
    faults: list[str]
    pace: Pace
    rows: int  # in the logs, of which `runs` may hold a part
    left_out: dict[str, str]  # column, to why

    def only(self, kept: Sequence[int]) -> "Recordings":
        """The same rows of these columns."""
        runs = [
            RecordedRows(values[:, kept], labels, log, None if ends is None else ends[:, kept])
            for values, labels, log, ends in self.runs
        ]
        return self._replace(columns=[self.columns[at] for at in kept], runs=runs)

    def healthy_samples(self, column: int) -> Samples:
        """The `samples` of all healthy rows."""
        return np.concatenate([run.samples(column)[run.labels == HEALTHY] for run in self.runs])

    def healthy(self) -> list[Samples]:
        """The values of each stretch of consecutive healthy rows."""
        stretches = []
        for run in self.runs:
            edges = np.flatnonzero(np.diff(run.labels == HEALTHY, prepend=0, append=0))
            stretches += [run.values[first:end] for first, end in edges.reshape(-1, 2).tolist()]
        return stretches or [np.empty((0, len(self.columns)))]


class Choice(NamedTuple):
    """What the user said of the columns. All but the label are names or patterns."""

    wanted: Sequence[str] = ()
    ignored: Sequence[str] = ()
    inputs: Sequence[str] = ()
    label: str | None = None


def read_recordings(
    sources: Sequence[tuple[Any, str | None]], choice: Choice, reading: ReadOptions | None
) -> Recordings:
    """Read each log. Beside it stands the fault that it has throughout, or None."""
    logs = [open_log(source, (), reading) for source, _ in sources]
    healthy_logs = [log for log, (_, fault) in zip(logs, sources, strict=True) if fault is None]
    columns, left_out = shared_columns(logs, healthy_logs, choice)
    kinds = {column.name: column.kind for column in columns}
    pace = _shared_pace(logs, healthy_logs, kinds)
    positions = {name: at for at, name in enumerate({name: None for _, name in sources if name})}
    runs: list[RecordedRows] = []
    rows = 0
    most = max(tuning.MAX_CELLS // len(columns) // len(healthy_logs), 4 * tuning.PIECE_ROWS)
    for number, (log, (_, fault)) in enumerate(zip(logs, sources, strict=True)):
        requests = requests_for(log, kinds)
        if fault is None and (label := _label_column(log, choice, kinds)) is not None:
            requests.append(Request("", label, "string"))
        pieces = read_matrix(log, requests, pace.period, with_extremes=pace.is_averaged)
        if isinstance(log, TopicLog):
            pieces = _from_time(pieces, _start_of_logging(log, requests))
        first = next(pieces, None)
        if first is None:
            raise NoEvidenceError("the log has no rows", Location(log.name))
        labelled = (
            RecordedRows(
                column_values(piece, columns), _labels(piece, fault, positions, log), number
            )
            for piece in chain([first], pieces)
        )
        kept, count = _thinned(labelled, most)
        runs += map(_with_extremes_apart, kept) if pace.is_averaged else kept
        rows += count
    return Recordings(columns, runs, list(positions), pace, rows, left_out)


def _with_extremes_apart(run: RecordedRows) -> RecordedRows:
    means, *extremes = np.hsplit(run.values, 3)
    means = np.clip(means, *extremes)  # or rounding would make the means of a constant move
    return run._replace(values=means, extremes=np.dstack(extremes))


def shared_columns(
    logs: Sequence[Log], healthy: Sequence[Log], choice: Choice
) -> tuple[list[Column], dict[str, str]]:
    """The columns to learn from, and why each other is left out."""
    left_out: dict[str, str] = {}
    kinds = _candidates(logs[0], choice, left_out)
    for log in logs[1:]:
        _check_columns(logs[0], log, kinds, left_out)
    columns = _columns(healthy, kinds, choice, left_out)
    if all(column.kind == "string" for column in columns):
        raise InputError("no numeric signal is left to learn from", Location(logs[0].name))
    return columns, left_out


def _shared_pace(logs: Sequence[Log], healthy: Sequence[Log], kinds: Mapping[str, Kind]) -> Pace:
    """That of the first log, with the pauses of all the healthy ones, which come first."""
    paces = [pace_of(log, requests_for(log, kinds)) for log in logs]
    step, *periods = (float(pace.period or 0) for pace in paces)
    for log, period in zip(logs[1:], periods, strict=True):
        if not are_spaced_alike(step, period):
            warn(f"{log.name}: its rows are {period:.4g} s apart, and the first log's {step:.4g} s")
    is_averaged = any(pace.is_averaged for pace in paces) or any(
        0 < other < step for other in periods
    )
    pauses = [pause for pace in paces[: len(healthy)] for pause in pace.pauses]
    least = min(pace.least_samples for pace in paces[: len(healthy)])
    return paces[0]._replace(is_averaged=is_averaged, pauses=pauses, least_samples=least)


def _label_column(log: Log, choice: Choice, kinds: Mapping[str, Kind]) -> int | None:
    """The one that was named, or else one whose name says that it holds labels."""
    if choice.label:
        return log.require(choice.label)
    ignored = _chosen(log, choice.ignored) if choice.ignored else []
    named = (
        at for at, name in enumerate(log.columns) if loose(name) in COLUMNS and name not in kinds
    )
    return next((at for at in named if at not in ignored), None)


def _columns(
    logs: Sequence[Log], kinds: Mapping[str, Kind], choice: Choice, left_out: dict[str, str]
) -> list[Column]:
    """The numbers, and then each state of each column of text that is a mode."""
    inputs = (
        {logs[0].columns[at] for at in _chosen(logs[0], choice.inputs)} if choice.inputs else set()
    )
    columns = [
        Column(name, kind, name in inputs) for name, kind in kinds.items() if kind != "string"
    ]
    for name in (name for name, kind in kinds.items() if kind == "string"):
        counts: Counter[str] = Counter()
        for cell in chain.from_iterable(_filled_cells(log, log.require(name)) for log in logs):
            counts[cell] += 1
            if len(counts) > tuning.MAX_STATES:
                break
        # A remark is no mode, since it is rare. Nor is a name that never changes.
        is_mode = name in inputs or (len(counts) > 1 and counts.total() >= tuning.LEAST_ROWS)
        if is_mode and 0 < len(counts) <= tuning.MAX_STATES:
            columns += [Column(name, "string", True, state) for state in sorted(counts)]
        elif name in inputs:
            raise InputError(f"the input {name!r} needs from 1 to {tuning.MAX_STATES} states")
        else:
            left_out[name] = "is text"
    return columns


def column_values(piece: Rows, columns: Sequence[Column]) -> Samples:
    """A piece's columns as numbers, with infinities and their like as unknown."""
    numbers = np.where(np.abs(piece.numbers) < _LARGEST, piece.numbers, np.nan)
    states = [piece.texts[name] == state for name, _, _, state in columns if state is not None]
    if not states:
        return numbers
    parts = np.hsplit(numbers, numbers.shape[1] // (len(columns) - len(states)))  # with extremes
    return np.hstack([np.column_stack([part, *states]) for part in parts])


def _start_of_logging(log: TopicLog, requests: Sequence[Request]) -> float:
    """Just before half of the signals have begun. A ULog opens with far older commands."""
    times = (log.samples(request.column)[0] for request in requests)
    starts = [float(time[0]) for time in times if len(time)]
    return median_low(starts or [log.span[0]]) - _LEAD_SECONDS


def _from_time(pieces: Iterator[Rows], start: float) -> Iterator[Rows]:
    for numbers, texts, times in pieces:
        assert times is not None
        first = int(np.searchsorted(times, start))
        if first < len(times):
            later = {name: cells[first:] for name, cells in texts.items()}
            yield Rows(numbers[first:], later, times[first:])


def _filled_cells(log: Log, column: int) -> Iterator[str]:
    for piece in log.read([Request("cell", column, "string")], needs_time=False):
        yield from filter(None, piece.signals["cell"].values.tolist())


def requests_for(log: Log, signals: Mapping[str, Kind]) -> list[Request]:
    return [Request(column, log.require(column), kind) for column, kind in signals.items()]


def _candidates(log: Log, choice: Choice, left_out: dict[str, str]) -> dict[str, Kind]:
    """The columns that hold numbers or text over time."""
    wanted = [*choice.wanted, *choice.inputs] if choice.wanted else []
    ignored = [*choice.ignored, *filter(None, [choice.label])]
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
        if reason:
            left_out[name] = reason
        else:
            signals[name] = kind
    return signals


def _chosen(log: Log, patterns: Sequence[str]) -> list[int]:
    """Columns by name or pattern. Commas part several, unless a column has them in its name."""
    parted = ([text] if log.find(text) is not None else text.split(",") for text in patterns)
    return choose(log, [pattern.strip() for parts in parted for pattern in parts])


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
        cause = f"there is no column {missing[0]!r}, as {first.name} has"
        cause += f"; {option('ignore')} leaves it out"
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
    if "" not in piece.texts:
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
    """A log as one run or, if it has over `most` rows, as some of its pieces. And its rows.

    Those are evenly spaced ones, and the ones in which a signal is highest or lowest.
    """
    spaced: dict[int, RecordedRows] = {}
    holders: dict[int, tuple[int, RecordedRows]] = {}
    records = np.array(-np.inf)
    stride = 1
    rows = 0
    for number, piece in enumerate(_stretches(pieces)):
        rows += len(piece.values)
        peaks = np.concatenate([np.fmax.reduce(piece.values), -np.fmin.reduce(piece.values)])
        # A record of noise is too little above the others to matter.
        scales = np.tile(np.nan_to_num(peaks.reshape(2, -1).sum(axis=0)), 2)
        for at in np.flatnonzero(peaks > records + tuning.LEAST_MARGIN * scales).tolist():
            holders[at] = number, piece
        records = np.fmax(records, peaks)
        if number % stride == 0:
            spaced[number] = piece
        if len(spaced) * tuning.PIECE_ROWS > most:
            stride *= 2
            spaced = {at: kept for at, kept in spaced.items() if at % stride == 0}
    if stride == 1:
        return [_joined(list(spaced.values()))] if spaced else [], rows
    return [piece for _, piece in sorted((spaced | dict(holders.values())).items())], rows


def _stretches(pieces: Iterable[RecordedRows]) -> Iterator[RecordedRows]:
    rest: list[RecordedRows] = []
    for piece in pieces:
        values, labels, log, _ = _joined([*rest, piece])
        whole = len(values) - len(values) % tuning.PIECE_ROWS
        for first in range(0, whole, tuning.PIECE_ROWS):
            part = slice(first, first + tuning.PIECE_ROWS)
            yield RecordedRows(values[part].copy(), labels[part].copy(), log)
        rest = [RecordedRows(values[whole:], labels[whole:], log)] if whole < len(values) else []
    yield from rest


def _joined(runs: Sequence[RecordedRows]) -> RecordedRows:
    values = np.concatenate([run.values for run in runs])
    return RecordedRows(values, np.concatenate([run.labels for run in runs]), runs[0].log)
