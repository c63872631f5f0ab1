"""From recordings to all the numbers of a detector."""

from typing import NamedTuple

import numpy as np

from stethos._base.notices import warn
from stethos._base.options import option
from stethos.errors import InputError
from stethos.learning.detector import faults, normal, tuning
from stethos.learning.detector.baseline import Baseline, fit_baseline
from stethos.learning.detector.recordings import HEALTHY, Recordings
from stethos.trace.trace import Samples


class Faults(NamedTuple):
    """What names a fault."""

    sizes: Samples  # of the features on healthy rows
    classifier: faults.Classifier
    limit: float  # on the evidence for any fault
    strange: Samples  # for each fault, the distance past which a row is unlike it
    false_alarms: float  # the share of held-out healthy rows that is over the limit
    confusion: list[list[int]]
    is_by_run: bool


class DetectorFit(NamedTuple):
    """A detector's numbers."""

    baseline: Baseline
    predictors: normal.Predictors
    limits: Samples  # on the signals' offsets, and then on their jumps
    false_alarms: float  # measured on blocks that neither the fit nor the limits had seen
    healthy_rows: int
    faults: Faults | None


def fit(recordings: Recordings, false_alarms: float) -> DetectorFit:
    """Limits are set for this share of false alarms, on blocks that the fit has not seen."""
    _check_sizes(recordings)
    baseline = fit_baseline(recordings.runs)
    deviations = [baseline.deviations(run.values) for run in recordings.runs]
    stretches = [
        normal.healthy_stretch(own[first:end])
        for run, own in zip(recordings.runs, deviations, strict=True)
        for first, end in _spans(run.labels == HEALTHY)
    ]
    healthy = np.concatenate([stretch.deviations for stretch in stretches])
    spread = np.concatenate([run.values[run.labels == HEALTHY] for run in recordings.runs])
    # A signal that only says which mode it is has no deviation at all.
    variances = np.maximum(np.nanvar(healthy, axis=0), 1e-6 * np.nanvar(spread, axis=0))
    predictors = normal.fit_predictors(stretches, variances)
    blocks = normal.held_out_symptoms(stretches, variances)
    typical = normal.typical_sizes(np.concatenate(blocks), variances)
    sizes = np.concatenate([predictors.offset_sizes, typical[len(variances) :]])
    groups = [_worst_of_each_kind(block / sizes) for block in blocks]
    rows = sum(map(len, blocks))
    if rows * false_alarms < 2 * tuning.OFFSET_STEPS:
        warn(
            f"{rows:,} healthy rows are few for {false_alarms:.2%} false alarms, so the limits are "
            f"rough; {round(2 * tuning.OFFSET_STEPS / false_alarms):,} or more set them better"
        )
    share = false_alarms
    named = None
    if recordings.faults:
        for_faults = false_alarms * tuning.FAULTS_SHARE_OF_ALARMS
        named = _fit_faults(recordings, deviations, predictors, variances, for_faults)
        share -= for_faults
    limits = np.repeat(_limits(groups, share), len(variances)) * sizes
    measured = _measured_false_alarms(groups, share) + (named.false_alarms if named else 0)
    return DetectorFit(baseline, predictors, limits, measured, rows, named)


def _check_sizes(recordings: Recordings) -> None:
    known = [run.labels[np.isfinite(run.values).all(axis=1)] for run in recordings.runs]
    counts = np.bincount(np.concatenate(known) - HEALTHY, minlength=len(recordings.faults) + 1)
    if counts[0] < tuning.LEAST_ROWS:
        raise InputError(
            f"only {counts[0]} healthy rows have a value for every signal; "
            f"{option('ignore')} leaves out those that are often unknown"
        )
    for name, count in zip(recordings.faults, counts[1:].tolist(), strict=True):
        if count < tuning.LEAST_FAULT_ROWS:
            cause = f"the fault {name!r} has {count} usable rows"
            raise InputError(f"{cause}, and learning one takes {tuning.LEAST_FAULT_ROWS}")


def _spans(flags: Samples) -> list[list[int]]:
    """The start and end of each run of true flags."""
    spans: list[list[int]] = (
        np.flatnonzero(np.diff(flags, prepend=0, append=0)).reshape(-1, 2).tolist()
    )
    return spans


def _worst_of_each_kind(ratios: Samples) -> Samples:
    """Two rows: each step's worst offset, and its worst jump."""
    return np.array([np.abs(half).max(axis=1) for half in np.hsplit(ratios, 2)])


def _limits(blocks: list[Samples], false_alarms: float) -> Samples:
    scores = np.concatenate(blocks, axis=1)
    steps = (tuning.OFFSET_STEPS, tuning.JUMP_STEPS)
    margins = [normal.margin_for(scores.shape[1], own) for own in steps]
    return np.asarray(np.array(normal.limits_for(list(scores), false_alarms)) * margins)


def _measured_false_alarms(blocks: list[Samples], false_alarms: float) -> float:
    """The share of alarms in each block, under limits that were set on the others."""
    alarms = []
    for at, block in enumerate(blocks):
        limits = _limits(blocks[:at] + blocks[at + 1 :], false_alarms)
        alarms.append((block > limits[:, None]).any(axis=0))
    return float(np.concatenate(alarms).mean())


def _fit_faults(
    recordings: Recordings,
    deviations: list[Samples],
    predictors: normal.Predictors,
    variances: Samples,
    false_alarms: float,
) -> Faults:
    raw = [faults.raw_features(predictors, own) for own in deviations]
    runs = list(zip(recordings.runs, raw, strict=True))
    of_health = np.concatenate([own[run.labels == HEALTHY] for run, own in runs])
    sizes = normal.typical_sizes(of_health, variances)
    parts = [faults.Labelled(np.arcsinh(own / sizes), run.labels, run.log) for run, own in runs]
    count = len(recordings.faults)
    scored = faults.held_out(parts, count)
    healthy = scored.evidence[scored.labels == HEALTHY].max(axis=1)
    limit = max(0.0, float(np.quantile(healthy, 1 - false_alarms)))
    limit *= normal.margin_for(len(healthy), tuning.FAULT_MEMORY_STEPS) ** 2  # it is a square
    strange = faults.strange_distances(scored, count)
    return Faults(
        sizes,
        faults.fit_classifier(parts, count),
        limit,
        strange,
        float((healthy > limit).mean()),
        faults.confusion(scored, count, strange),
        scored.is_by_run,
    )
