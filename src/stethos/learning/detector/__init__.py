"""Learns a detector, and names for faults, from the user's own recordings.

The product is an ordinary specification, which needs nothing of this package to run.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from stethos._base.document import listed
from stethos._base.files import PathLike
from stethos._base.notices import warn
from stethos._base.options import one_or_several, option
from stethos._base.outputs import write_whole
from stethos._base.threads import one_thread
from stethos._base.units import parse_duration
from stethos.errors import InputError
from stethos.learning.detector import tuning
from stethos.learning.detector.fitting import DetectorFit, fit
from stethos.learning.detector.recordings import HEALTHY, Choice, Recordings, read_recordings
from stethos.learning.detector.selection import without_unknown_columns
from stethos.learning.detector.text import specification
from stethos.monitor import Monitor
from stethos.system.labels import UNKNOWN
from stethos.trace import ReadOptions

FEW_ROWS = 1000
FEW_COLUMNS = 500  # whose detector is well within the limits of a specification


class LearnedDetector(NamedTuple):
    """A learned specification, with the requirement `normal`."""

    text: str

    @property
    def monitor(self) -> Monitor:
        """The specification, compiled."""
        return Monitor.from_text(self.text)

    def save(self, path: PathLike) -> None:
        """Write the .stx file."""
        write_whole(path, self.text)


def learn_detector(
    sources: Sequence[Any],
    faults: Mapping[str, Any] | Iterable[tuple[str, Any]] = (),
    label: str | None = None,
    signals: Sequence[str] = (),
    ignore: Sequence[str] = (),
    inputs: Sequence[str] = (),
    false_alarms: float | str | None = None,
    reading: ReadOptions | None = None,
) -> tuple[LearnedDetector, dict[str, int], dict[str, Any]]:
    """The detector, the counts of what it was learned from, and how it did on held-out rows."""
    logs: list[tuple[Any, str | None]] = [(source, None) for source in sources]
    for name, runs in faults.items() if isinstance(faults, Mapping) else faults:
        logs += [(log, str(name)) for log in one_or_several(runs)]
    if not sources:
        raise InputError("name at least one healthy log")
    choice = Choice(one_or_several(signals), one_or_several(ignore), one_or_several(inputs), label)
    recordings = without_unknown_columns(read_recordings(logs, choice, reading))
    if taken := {UNKNOWN, "none"}.intersection(recordings.faults):
        raise InputError(f"{taken.pop()!r} is one of a detector's own answers; rename that fault")
    recordings = _without_rare_faults(recordings, {name for _, name in logs if name})
    with one_thread():
        fitted = fit(recordings, quiet_steps(false_alarms, recordings.pace.period))
    if fitted.healthy_rows < FEW_ROWS:
        warn(f"{fitted.healthy_rows:,} healthy rows are few, so the limits are rough")
    facts = _facts(recordings, fitted)
    counts = {"rows": recordings.rows, "signals": len(facts["used"])}
    counts |= {"inputs": len(facts["used_inputs"]), "faults": len(recordings.faults)}
    detector = LearnedDetector(specification(recordings, fitted))
    if len(recordings.columns) > FEW_COLUMNS:
        _check_that_it_loads(detector, len(recordings.columns))
    return detector, counts, facts


def _check_that_it_loads(detector: LearnedDetector, columns: int) -> None:
    try:
        Monitor.from_text(detector.text)
    except InputError as error:
        cause = f"{columns:,} signals are too many for one detector, since {error.cause}"
        raise InputError(f"{cause}; choose some with {option('signals')}") from None


def quiet_steps(false_alarms: float | str | None, step: Fraction | None) -> float | None:
    """The steps for one false incident, from a rate such as "1/30d", or a chance for each step."""
    if false_alarms is None:
        return None
    count, _, span = str(false_alarms).partition("/")
    try:
        rate = float(count)
    except ValueError:
        rate = math.nan
    if not 0 < rate < (math.inf if span else 0.5):
        raise InputError(f"write false incidents as in {option('false_alarms', '1/30d')}")
    if not span:
        return 1 / rate
    if not step:
        raise InputError("the log has no clock, so give the chance for each step, as in 0.00001")
    return float(parse_duration(span if span[0].isdigit() else f"1{span}") / step / rate)


def _without_rare_faults(recordings: Recordings, stated: set[str]) -> Recordings:
    """Rows with a label that is too rare to learn are unknown, and so not healthy either."""
    labels = np.concatenate([run.labels for run in recordings.runs])
    kept = [
        at
        for at, name in enumerate(recordings.faults)
        if name in stated or np.count_nonzero(labels == at) >= tuning.LEAST_FAULT_ROWS
    ]
    if rare := [name for at, name in enumerate(recordings.faults) if at not in kept]:
        warn(f"too few rows are labelled {listed(rare)} to learn the fault, so they are left out")
    renumbered = np.full(len(recordings.faults) + 1, HEALTHY)
    renumbered[kept] = range(len(kept))
    for run in recordings.runs:
        run.values[(run.labels != HEALTHY) & (renumbered[run.labels] == HEALTHY)] = np.nan
        run.labels[:] = renumbered[run.labels]
    return recordings._replace(faults=[recordings.faults[at] for at in kept])


def _facts(recordings: Recordings, fitted: DetectorFit) -> dict[str, Any]:
    def names(columns: Iterable[int]) -> list[str]:
        return list(dict.fromkeys(recordings.columns[at].name for at in columns))

    variables = fitted.predictors and fitted.predictors.variables
    step = recordings.pace.period
    facts = {
        "used": names(fitted.roles.signals),
        "used_inputs": names(fitted.roles.inputs),
        "drifting": names(compress(variables.columns, variables.drifts)) if variables else [],
        "left_out": recordings.left_out,
        "healthy_rows": fitted.healthy_rows,
        "quiet_steps": round(fitted.quiet_steps),
        "quiet_seconds": float(fitted.quiet_steps * step) if step else None,
    }
    if not fitted.faults:
        return facts
    answers = [*recordings.faults, UNKNOWN]
    rows = zip(recordings.faults, fitted.faults.confusion, strict=True)
    confusion = {name: dict(zip(answers, row, strict=True)) for name, row in rows}
    right = sum(row[name] for name, row in confusion.items())
    return facts | {
        "confusion": confusion,
        "held_out": "runs" if fitted.faults.is_by_run else "blocks",
        "accuracy": right / sum(map(sum, fitted.faults.confusion)),
    }
