"""Learns a detector, and names for faults, from the user's own recordings.

The product is an ordinary specification, which needs nothing of this package to run.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from stethos._base.files import PathLike
from stethos._base.outputs import write_whole
from stethos._base.threads import one_thread
from stethos.errors import InputError
from stethos.learning.detector.fitting import DetectorFit, fit
from stethos.learning.detector.recordings import Recordings, read_recordings
from stethos.learning.detector.selection import forget_wild_samples, select
from stethos.learning.detector.text import specification
from stethos.monitor import Monitor
from stethos.system.labels import UNKNOWN
from stethos.trace import ReadOptions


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
    false_alarms: float = 0.01,
    reading: ReadOptions | None = None,
) -> tuple[LearnedDetector, dict[str, int], dict[str, Any]]:
    """The detector, the counts of what it was learned from, and how it did on held-out rows."""
    if not 0 < false_alarms < 0.5:
        raise InputError("the share of false alarms must be above 0 and below 0.5, as in 0.01")
    logs: list[tuple[Any, str | None]] = [(source, None) for source in sources]
    for name, own in faults.items() if isinstance(faults, Mapping) else faults:
        logs += [(log, str(name)) for log in (own if isinstance(own, list | tuple) else [own])]
    if not sources:
        raise InputError("name at least one healthy log")
    recordings = read_recordings(logs, _listed(signals), _listed(ignore), label, reading)
    if taken := {UNKNOWN, "none"}.intersection(recordings.faults):
        raise InputError(f"{taken.pop()!r} is one of a detector's own answers; rename that fault")
    with one_thread():
        recordings = select(recordings)
        forget_wild_samples(recordings)
        fitted = fit(recordings, false_alarms)
    counts = {"rows": recordings.rows, "signals": len(recordings.signals)}
    counts |= {"modes": len(fitted.baseline.mode_centres), "faults": len(recordings.faults)}
    return LearnedDetector(specification(recordings, fitted)), counts, _facts(recordings, fitted)


def _listed(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _facts(recordings: Recordings, fitted: DetectorFit) -> dict[str, Any]:
    drifts = zip(recordings.signals, fitted.baseline.drifts, strict=True)
    facts = {
        "used": list(recordings.signals),
        "drifting": [column for column, is_drifting in drifts if is_drifting],
        "left_out": recordings.left_out,
        "healthy_rows": fitted.healthy_rows,
        "false_alarms": fitted.false_alarms,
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
