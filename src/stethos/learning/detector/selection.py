"""Chooses the signals that a detector watches, and says why it leaves the others out."""

import numpy as np
from scipy.ndimage import median_filter

from stethos._base.document import counted
from stethos._base.notices import warn
from stethos.errors import NoEvidenceError
from stethos.learning.detector import tuning
from stethos.learning.detector.recordings import HEALTHY, Recordings
from stethos.trace.trace import Samples

_COUNTER_LAG = 40  # rows, which hide the jitter of a slower clock
_SAME = 1 - 1e-9  # a correlation that no two sensors have
_ROWS_TO_COMPARE = 20_000


def select(recordings: Recordings) -> Recordings:
    """The recordings of the signals that are worth watching, with the rest in `left_out`."""
    healthy = np.concatenate([run.values[run.labels == HEALTHY] for run in recordings.runs])
    if len(healthy) < tuning.LEAST_ROWS:
        cause = f"there are {len(healthy)} healthy rows, and learning takes {tuning.LEAST_ROWS}"
        raise NoEvidenceError(f"{cause} at the very least")
    names = list(recordings.signals)
    reasons = {at: why for at in range(len(names)) if (why := _flaw(healthy[:, at]))}
    kept = [at for at in range(len(names)) if at not in reasons]
    if not kept:
        raise NoEvidenceError(f"no signal is left to learn from: {names[0]} {reasons[0]}, for one")
    correlations = _correlations(healthy[:: 1 + len(healthy) // _ROWS_TO_COMPARE, kept])
    for later, at in enumerate(kept):
        same = np.flatnonzero(np.abs(correlations[later, :later]) > _SAME)
        if len(same):
            reasons[at] = f"duplicates {names[kept[same[0]]]}"
    distinct = [place for place, at in enumerate(kept) if at not in reasons]
    room = min(tuning.MAX_SIGNALS, len(healthy) // tuning.ROWS_A_SIGNAL)
    telling = _most_telling(correlations[np.ix_(distinct, distinct)], room)
    for place in set(distinct) - {distinct[chosen] for chosen in telling}:
        reasons[kept[place]] = f"is not among the {room} signals that say most about the rest"
    left_out = recordings.left_out | {names[at]: why for at, why in sorted(reasons.items())}
    return recordings.only([at for at in kept if at not in reasons])._replace(left_out=left_out)


def _flaw(values: Samples) -> str:
    known = values[np.isfinite(values)]
    if len(known) < tuning.LEAST_KNOWN_SHARE * len(values):
        return "is too often unknown"
    if np.ptp(known) <= 1e-13 * np.abs(known).max():
        return "is constant"
    lag = min(_COUNTER_LAG, len(known) // 4)
    advances = known[lag:] - known[:-lag]
    usual = np.median(advances)
    is_one_way = np.mean(np.diff(known) * usual >= 0) > 0.99
    if usual and is_one_way and np.mean(np.abs(advances - usual) < 0.15 * abs(usual)) > 0.9:
        return "only counts, as a clock does"
    return ""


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


# Finds wild samples, such as a logger's -9999, among the healthy rows.
#
# Least squares gives way to a single one, and the limits would then be too wide to find anything.

_MAX_NAMED = 5


def forget_wild_samples(recordings: Recordings) -> None:
    """Make the wild samples of healthy rows unknown, in place, and warn of them."""
    counts: dict[str, int] = {}
    for at, name in enumerate(recordings.signals):
        columns = [run.values[:, at] for run in recordings.runs]
        pairs = zip(columns, recordings.runs, strict=True)
        rows = [np.flatnonzero((run.labels == HEALTHY) & np.isfinite(own)) for own, run in pairs]
        spikes = [_spikes(own[usable]) for own, usable in zip(columns, rows, strict=True)]
        usual = np.quantile(np.concatenate(spikes), 1 - tuning.MOST_WILD_SHARE)
        if not usual:  # a switch, whose every pulse would be wild
            continue
        for own, usable, sizes in zip(columns, rows, spikes, strict=True):
            wild = usable[sizes > tuning.WILD_FACTOR * usual]
            if len(wild):
                own[wild] = np.nan
                counts[name] = counts.get(name, 0) + len(wild)
    if counts:
        names = sorted(counts, key=lambda name: -counts[name])
        listed = ", ".join(names[:_MAX_NAMED]) + (", …" if names[_MAX_NAMED:] else "")
        warn(
            f"left out {counted(sum(counts.values()), 'wild sample')} of {listed}; "
            "the like will raise alarms, beyond the rate that is stated"
        )


def _spikes(values: Samples) -> Samples:
    """How far each value is from the median of its neighbours."""
    if not len(values):
        return values
    return np.asarray(np.abs(values - median_filter(values, tuning.WILD_WINDOW, mode="mirror")))
