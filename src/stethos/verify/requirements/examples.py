"""A witness as a log that `monitor` reads, and the monitor's word on it."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from stethos._base.files import PathLike
from stethos.errors import InputError
from stethos.monitor import Monitor
from stethos.monitor.engine.batch import End
from stethos.runtime.program import Input, Program, is_block
from stethos.trace.trace import Samples
from stethos.trace.writer import write_table
from stethos.verify.requirements.arithmetic import INEXACT
from stethos.verify.requirements.search import WitnessLog
from stethos.verify.requirements.unrolling import cone
from stethos.verify.result import Judgement, exit_status_of, file_stems

MAX_STRETCHED_STEPS = 100_000
_NOT_FREE = ("PREV", "SLOPE", "EVIDENCE", "HEALTH", "ITEM", "PRODUCT")
_MEETS = {"!=": 1, ">": 1, "<": -1}  # what to add to an event's operand to meet its test


class ExampleLog(NamedTuple):
    """A log, and the status that the monitor gave one requirement on it."""

    columns: dict[str, Samples]
    steps: int
    end: End
    status: str
    is_shortest: bool

    def to_json(self) -> list[dict[str, Any]]:
        """A mapping for each row, with null for a cell that is empty or unknown."""
        cells = (
            [None if v != v else v for v in column.tolist()] for column in self.columns.values()
        )
        return [dict(zip(self.columns, row, strict=True)) for row in zip(*cells, strict=True)]


def confirmed(
    monitor: Monitor, names: Sequence[str], witness: WitnessLog, end: End, is_failing: bool
) -> ExampleLog | None:
    """The witness as a log, if the monitor agrees with it on these requirements.

    A block needs time to follow its input, so a witness that took one as free is also tried with
    each row repeated.
    """
    program = monitor.program
    columns = _columns(program, witness)
    windows = {node.bound + 1 for node in program.instructions if is_block(node.op) and node.bound}
    repeats = [1] if witness.is_exact else sorted({1, 10, 100, *windows})
    for repeat in repeats:
        steps = witness.steps * repeat
        if repeat > 1 and steps > MAX_STRETCHED_STEPS:
            break
        log = {column: np.repeat(cells, repeat) for column, cells in columns.items()}
        if program.period and "time" not in log:
            log["time"] = np.round(np.arange(steps) * float(program.period), 9)
        try:
            result = monitor.run(log, end)
        except InputError:
            return None
        counts = [result[name].counts for name in names]
        if all(count.false if is_failing else count.true and not count.false for count in counts):
            status = result[names[0]].status
            return ExampleLog(log, steps, end, status, witness.is_shortest and repeat == 1)
    return None


def free_signals(program: Program, references: Sequence[int]) -> list[str]:
    """The blocks and functions behind these verdicts of which the checks know too little."""
    written = {shown.node: shown.name for part in program.subformulas for shown in part.shown}
    names = []
    for i in sorted(cone(program, references)):
        node = program.instructions[i]
        if node.op == "INPUT" and program.inputs[node.bound].block:
            names.append(program.inputs[node.bound].block)
        elif node.op in INEXACT or (is_block(node.op) and node.op not in _NOT_FREE):
            names.append(written.get(i, node.op.lower().replace("_", " ")))
    return list(dict.fromkeys(names))


def _columns(program: Program, witness: WitnessLog) -> dict[str, Samples]:
    """Each input's first column. Those that have a number stand in that place."""
    read = [(at, s) for at, s in enumerate(program.inputs) if s.role in ("level", "event")]
    placed = {signal.position: signal.column for _, signal in read if signal.position is not None}
    titles = [placed.get(at, f"unused {at}") for at in range(max(placed, default=-1) + 1)]
    cells: dict[str, list[Any]] = {title: [0] * witness.steps for title in titles}
    written: set[str] = set()
    # Of two inputs that share a column, the one that the witness speaks of comes first.
    for position, signal in sorted(read, key=lambda pair: pair[0] not in witness.samples):
        samples = witness.samples.get(position, np.zeros(witness.steps)).tolist()
        column = [_cell(program, signal, sample) for sample in samples]
        if signal.column in written:
            column = [
                b if a is None else a for a, b in zip(cells[signal.column], column, strict=True)
            ]
        cells[signal.column] = column
        written.add(signal.column)
    cells = cells or {"step": list(range(witness.steps))}
    return {title: np.array(column, dtype=object) for title, column in cells.items()}


def _cell(program: Program, signal: Input, sample: float) -> Any:
    source = signal.sources[0]
    if signal.role == "event":
        if not sample:
            return None
        if isinstance(source.operand, float):
            return source.operand + _MEETS.get(source.test, 0)
        return f"not {source.operand}" if source.test == "!=" else source.operand or 1
    if math.isnan(sample):
        return None if signal.kind == "string" else sample
    if signal.kind == "string":
        is_named = 0 <= sample < len(program.strings)
        return program.strings[int(sample)] if is_named else f"other {sample:g}"
    value = sample * source.over / source.times
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


# What checking a specification found.

MAX_TRACE_STEPS = 1000
"""A longer example is left out of JSON. `save_logs` writes it."""


class Example(NamedTuple):
    """A log on which a requirement passes or fails, and the property that it bears out."""

    requirement: str
    kind: str  # "passing" or "failing"
    property: str
    log: ExampleLog


class SpecVerification(NamedTuple):
    """The verdicts on a specification's requirements, with their example logs."""

    name: str
    verdicts: list[Judgement]
    examples: list[Example]
    free: list[str]  # the blocks and functions that were taken to give any value
    strict: bool = False  # whether all but "holds" is a finding
    warnings: Sequence[str] = ()

    def __bool__(self) -> bool:
        return not self.exit_status

    @property
    def exit_status(self) -> int:
        """1 if a property fails, 3 if one is undecided, and otherwise 0. "Is needed" informs."""
        binding = [v for v in self.verdicts if self.strict or v.kind != "is needed"]
        return exit_status_of(binding, self.strict)

    @property
    def file_names(self) -> list[str]:
        """The name under which each example is saved."""
        stems = file_stems(f"{example.requirement}-{example.kind}" for example in self.examples)
        return [f"{stem}.csv" for stem in stems]

    def to_json(self) -> dict[str, Any]:
        """What `stethos verify --json` prints."""
        properties = {verdict.name: verdict.to_json() for verdict in self.verdicts}
        logs = []
        for (requirement, kind, shown, log), file in zip(
            self.examples, self.file_names, strict=True
        ):
            if log.steps <= MAX_TRACE_STEPS:
                properties[shown]["trace"] = log.to_json()
            facts = {"steps": log.steps, "end": log.end, "status": log.status}
            names = {"requirement": requirement, "kind": kind, "file": file}
            logs.append(names | facts | {"shortest": log.is_shortest})
        return {
            "properties": list(properties.values()),
            "logs": logs,
            "free": self.free,
            "warnings": list(self.warnings),
        }

    def save_logs(self, folder: PathLike) -> None:
        """Write each example as a CSV file."""
        for example, file in zip(self.examples, self.file_names, strict=True):
            write_table(Path(folder, file), iter([example.log.columns]))
