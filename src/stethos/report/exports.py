"""A run for other programs: tables of measures and of steps, and R2U2's verdict lines."""

from collections.abc import Iterator, Mapping
from heapq import merge
from typing import Any

import numpy as np

from stethos._base.document import Document
from stethos.monitor import Result
from stethos.monitor.engine.planes import AS_NUMBER, FALSE, TRUE, UNKNOWN
from stethos.monitor.evidence.series import Verdicts, replayed
from stethos.trace.trace import Samples

# The table of logs by measures and margins, from each log's JSON.

_Documents = Mapping[str, Mapping[str, Any]]
_Columns = dict[str, dict[str, float | None]]  # by name, and then by log


def measure_text(value: float | None) -> str:
    """A measure or a margin, to six digits."""
    return "unknown" if value is None else f"{value:.6g}"


def measure_table(documents: _Documents) -> dict[str, Samples]:
    """A row for each log: its name, its measures, and each requirement's `NAME.margin`."""
    columns = measure_columns(documents)
    columns |= {f"{name}.margin": margins for name, margins in _margins(documents).items()}
    table: dict[str, Samples] = {"log": np.array(list(documents), dtype=object)}
    for name, by_log in columns.items():
        values = np.array([by_log.get(log) for log in documents], dtype=np.float64)
        table[f"{name}_" if name in table else name] = values
    return table


def describe_measures(document: Document, documents: _Documents) -> None:
    """Add the logs' measures and, on a page, their margins."""
    _describe(document, "Measures", list(documents), measure_columns(documents))
    document.page_only(_describe, "Margins", list(documents), _margins(documents))


def _describe(document: Document, heading: str, logs: list[str], columns: _Columns) -> None:
    if columns:
        rows = [
            [log, *(measure_text(column.get(log)) for column in columns.values())] for log in logs
        ]
        document.heading(heading)
        document.table(["log", *columns], rows)


def measure_columns(documents: _Documents) -> _Columns:
    """Each measure's value on each log that has it."""
    columns: _Columns = {}
    for log, document in documents.items():
        for name, value in document.get("measures", {}).items():
            columns.setdefault(name, {})[log] = value
    return columns


def _margins(documents: _Documents) -> _Columns:
    """Those of the requirements that have one on some log."""
    columns: _Columns = {}
    for log, document in documents.items():
        for name, outcome in document.get("specs", {}).items():
            if outcome.get("margin") is not None:
                columns.setdefault(name, {})[log] = outcome["margin"]
    return columns


# Every verdict and posterior of a run, as a table with a row a step.


def step_table(
    result: Result, defined: Mapping[str, Samples] | None = None
) -> Iterator[dict[str, Samples]]:
    """In pieces. A verdict is 1, 0 or NaN. `defined` has more columns, for the whole run."""
    watched = [variable for network in result.program.networks for variable in network.watched]
    posteriors = {
        f"{w.name}.{s}": n for w in watched for s, n in zip(w.states, w.nodes, strict=True)
    }
    for first, length, numbers in replayed(result, set(posteriors.values())):
        steps = np.arange(first, first + length)
        piece = {"time": result.recording.times(steps)} if result.recording.has_times else {}
        piece["step"] = steps
        for name, outcome in result.items():
            verdicts = AS_NUMBER[result.outputs[outcome.output].codes(first, length)]
            piece[f"{name}_" if name in piece else name] = verdicts
        piece |= {name: numbers[node] for name, node in posteriors.items()}
        for name, values in (defined or {}).items():
            piece[f"{name}_" if name in piece else name] = values[first : first + length]
        yield piece


# R2U2's output: `id:t,T` covers every step since that id's last line.
#
# R2U2 has no unknown verdict. Here `?` marks one that has decided steps after it.


def verdict_lines(result: Result) -> Iterator[str]:
    """A run's verdicts as R2U2 prints them, in the order of their steps."""
    outputs = result.outputs
    streams = []
    for whole, requirement in zip(outputs, result.program.requirements, strict=False):
        number = requirement.number
        if not requirement.contract:
            streams.append(_runs(whole, number))
            continue
        assumed, verified = (outputs[output] for output in requirement.contract)
        streams += [
            _runs(verdicts, number + i) for i, verdicts in enumerate([assumed, whole, verified])
        ]
        streams.append(_contract(requirement.name, number, assumed, whole, verified))
    return (line for _, _, line in merge(*streams))


def _runs(verdicts: Verdicts, number: int) -> Iterator[tuple[int, int, str]]:
    for last, code in zip(*(column.tolist() for column in verdicts.runs()), strict=True):
        if code != UNKNOWN or last < verdicts.steps - 1:
            yield last, number, f"{number}:{last},{'F?T'[code]}"


def _contract(
    name: str, number: int, assumed: Verdicts, kept: Verdicts, verified: Verdicts
) -> Iterator[tuple[int, int, str]]:
    states = np.select(
        [assumed.codes() == FALSE, kept.codes() == FALSE, verified.codes() == TRUE], [1, 2, 3]
    )
    for step in np.flatnonzero(states).tolist():
        state = ("", "inactive", "invalid", "verified")[states[step]]
        yield step, number + 3, f"Contract {name} {state} at {step}"
