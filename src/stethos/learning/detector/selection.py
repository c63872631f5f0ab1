"""Gives each column its role: a signal that is judged, or an input that explains the signals."""

import re
from typing import NamedTuple

import numpy as np

from stethos._base.document import counted, listed
from stethos._base.notices import warn
from stethos.errors import NoEvidenceError
from stethos.learning.detector import tuning
from stethos.learning.detector.recordings import Recordings
from stethos.trace.trace import Samples

_COMMAND_NAME = re.compile(r"(?<![a-z])(cmd|command|set_?point)s?(?![a-z])", re.I)


class Roles(NamedTuple):
    """Columns of the recordings, by their positions."""

    signals: list[int]
    inputs: list[int]
    related: list[int]  # the signals that enter relations
    explaining: list[int]  # the inputs that do


def without_unknown_columns(recordings: Recordings) -> Recordings:
    """The recordings of the columns that have enough healthy samples, with the rest left out."""
    healthy = np.concatenate(recordings.healthy())
    if len(healthy) < tuning.LEAST_ROWS:
        cause = f"there are {len(healthy)} healthy rows, and learning takes {tuning.LEAST_ROWS}"
        raise NoEvidenceError(f"{cause} at the very least")
    names = [column.name for column in recordings.columns]
    usable = np.flatnonzero(np.isfinite(healthy).sum(axis=0) >= tuning.LEAST_ROWS).tolist()
    if not usable:
        raise NoEvidenceError(f"no signal has {tuning.LEAST_ROWS} known samples to learn from")
    reasons = {name: "is too often unknown" for at, name in enumerate(names) if at not in usable}
    for at in usable[tuning.MAX_SIGNALS :]:
        reasons[names[at]] = f"comes after the first {tuning.MAX_SIGNALS:,}"
    kept = recordings.only(usable[: tuning.MAX_SIGNALS])
    return kept._replace(left_out=recordings.left_out | reasons)


def assign_roles(recordings: Recordings) -> Roles:
    """The inputs are those that were named, modes, commands and switches."""
    healthy = np.concatenate(recordings.healthy())
    healthy = healthy[np.isfinite(healthy).any(axis=1)]  # a gap in the log tells nothing of them
    columns = recordings.columns
    stated = [at for at, column in enumerate(columns) if column.is_input]
    switches = [at for at in _switches(recordings, healthy) if at not in stated]
    if len(stated) + len(switches) == len(columns):
        switches = []  # then they are all that there is to judge
    signals = [at for at in range(len(columns)) if at not in stated + switches]
    if not signals:
        raise NoEvidenceError("every column is an input, so no signal is left to judge")
    everything = np.concatenate([run.values for run in recordings.runs])
    moves = np.nanmax(everything, axis=0) > np.nanmin(everything, axis=0)
    is_relatable = moves & (np.isfinite(healthy).mean(axis=0) >= tuning.LEAST_KNOWN_SHARE)
    sample = healthy[:: 1 + len(healthy) // tuning.ROWS_TO_COMPARE]
    related = [at for at in signals if is_relatable[at]]
    room = min(tuning.MAX_RELATED, len(healthy) // tuning.ROWS_A_SIGNAL)
    related = sorted(related[at] for at in _most_telling(_correlations(sample[:, related]), room))
    toggling = [at for at in switches if is_relatable[at]]
    explaining = [at for at in stated if is_relatable[at]]
    explaining += toggling if _explain_a_signal(sample, toggling, related) else []
    if np.isfinite(healthy[:, related + explaining]).all(axis=1).sum() < tuning.LEAST_ROWS:
        warn("too few rows have a value for every signal, so each signal is judged by itself")
        related, explaining = [], []
    return Roles(signals, sorted(stated + switches), related, explaining)


def _switches(recordings: Recordings, healthy: Samples) -> list[int]:
    """Columns that are named as commands, go between 0 and 1, or are numbered like those."""
    names = [column.name for column in recordings.columns]
    is_binary = ((healthy == 0) | (healthy == 1) | np.isnan(healthy)).all(axis=0)
    toggles = is_binary & (np.nanmax(healthy, axis=0) > np.nanmin(healthy, axis=0))
    families = [re.sub(r"\d+", "#", name) for name in names]
    switching = {family for family, is_switch in zip(families, toggles, strict=True) if is_switch}
    return [
        at
        for at, name in enumerate(names)
        if _COMMAND_NAME.search(name) or (is_binary[at] and families[at] in switching)
    ]


def _explain_a_signal(rows: Samples, switches: list[int], signals: list[int]) -> bool:
    rows = rows[np.isfinite(rows[:, switches + signals]).all(axis=1)]
    if not (switches and signals and len(rows)):
        return False
    given = np.column_stack([rows[:, switches], np.ones(len(rows))])
    errors = rows[:, signals] - given @ np.linalg.lstsq(given, rows[:, signals])[0]
    return bool(
        (errors.var(axis=0) < (1 - tuning.SWITCHED_SHARE) * rows[:, signals].var(axis=0)).any()
    )


def _correlations(values: Samples) -> Samples:
    values = np.where(np.isfinite(values), values, np.nan)
    centred = np.nan_to_num(values - np.nanmean(values, axis=0))
    scaled = centred / np.maximum(np.linalg.norm(centred, axis=0), np.finfo(float).tiny)
    return np.asarray(scaled.T @ scaled)


def _most_telling(correlations: Samples, count: int) -> list[int]:
    """Greedily, the signals that explain most of what is still unexplained of all."""
    if len(correlations) <= count:
        return list(range(len(correlations)))
    rest = correlations.copy()
    chosen: list[int] = []
    while len(chosen) < count:
        gains = (rest**2).sum(axis=0) / (np.diag(rest) + tuning.RIDGE)
        gains[chosen] = -1
        best = int(gains.argmax())
        chosen.append(best)
        rest -= np.outer(rest[best], rest[best]) / (rest[best, best] + tuning.RIDGE)
    return chosen


def forget_markers(recordings: Recordings, signals: list[int]) -> dict[int, list[float]]:
    """For each signal, the values that stand for no reading, such as a logger's -9999.

    One such sample would widen the limits until nothing is found. They become unknown, in place.
    """
    markers = {}
    widened = []
    for at in signals:
        values = recordings.healthy_samples(at)
        least_rare = 2 * values.shape[1]
        values = np.sort(values[np.isfinite(values)])
        rare = max(least_rare, int(tuning.MOST_WILD_SHARE * len(values)))
        low, high = values[rare], values[-1 - rare]
        name = recordings.columns[at].name
        outside = (
            np.maximum(low - values, values - high) / (high - low) if high > low else 0 * values
        )
        is_wild = outside > tuning.WILD_RANGES
        is_marker = is_wild & ((values == 0) | (outside > tuning.MARKER_RANGES))
        wild = np.unique(values[is_wild]).tolist()
        if len(wild) > tuning.MAX_MARKERS or (is_wild & ~is_marker).any():
            widened.append(name)
        elif wild:
            markers[at] = wild
            shown = listed([f"{value:g}" for value in wild])
            warn(f"{name} has {counted(len(wild), 'wild value')}, taken for no reading: {shown}")
            for run in recordings.runs:
                run.values[np.isin(run.samples(at), wild).any(axis=1), at] = np.nan
    if widened:
        warn(f"the healthy rows have spikes of {listed(widened)}, so the like will be no incident")
    return markers
