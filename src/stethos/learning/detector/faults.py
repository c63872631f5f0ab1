"""Tells named faults apart by their symptoms, and from faults that were never seen.

The features are taken in their healthy sizes and on a logarithmic scale, so that a fault's pattern
counts for more than its size. A linear discriminant scores each fault against health.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stethos._base import stats
from stethos.learning.detector import tuning
from stethos.learning.detector.limits import Limits
from stethos.learning.detector.recordings import HEALTHY
from stethos.trace.trace import Samples


class Labelled(NamedTuple):
    """Consecutive rows' features, and each row's fault or HEALTHY."""

    features: Samples
    labels: Samples
    log: int


class Features(NamedTuple):
    """What kind the features are."""

    symptoms: int  # how many of the first give the distances
    shift: float = 0.0  # the variance that each may have beyond what the recordings show


class Classifier(NamedTuple):
    """Weights with a row for each fault."""

    evidence: Samples  # over the features: the log of its likelihood against health's
    distances: Samples  # over the offsets and jumps, and their squares: how unlike it they are

    def scores(self, features: Samples) -> tuple[Samples, Samples]:
        """For each row of a run, each fault's gathered evidence, and its distance."""
        evidence = stats.settled(stats.apply(self.evidence, features), tuning.FAULT_MEMORY_STEPS)
        symptoms = features[:, : self.distances.shape[1] // 2]
        distances = stats.apply(self.distances, np.hstack([symptoms, symptoms**2]))
        return evidence, stats.lowpass(distances, tuning.FAULT_MEMORY_STEPS)


class HeldOut(NamedTuple):
    """Rows, as a classifier that had not seen them scores them."""

    labels: Samples
    evidence: Samples
    distances: Samples
    is_by_run: bool  # whole runs were held out, and else blocks of them


def fit_classifier(parts: Sequence[Labelled], count: int, kind: Features) -> Classifier:
    """For `count` faults."""
    symptoms = kind.symptoms
    features = np.concatenate([part.features for part in parts])
    is_known = np.isfinite(features).all(axis=1)
    features = features[is_known]
    labels = np.concatenate([part.labels for part in parts])[is_known]
    classes = np.where(labels == HEALTHY, count, labels)
    shrunken = features - _chance_shifts(features, classes, count)[classes]
    weights = stats.discriminant(shrunken, classes, count + 1, tuning.CLASS_SHRINKAGE, kind.shift)
    distances = []
    least = features[classes == count, :symptoms].var(axis=0) + kind.shift
    for fault in range(count):
        examples = features[classes == fault, :symptoms]
        mean = examples.mean(axis=0)
        inverse = 1 / np.maximum(examples.var(axis=0) + least, 1e-12) / len(mean)
        distances.append([*(-2 * mean * inverse), *inverse, mean**2 @ inverse])
    return Classifier(weights[:count] - weights[count], np.array(distances))


def _chance_shifts(features: Samples, classes: Samples, count: int) -> Samples:
    """For each class, the part of its mean's difference from health that chance explains.

    Left in, that part of many features drowns a faint fault's few (Tibshirani et al., 2002).
    """
    means = np.array([features[classes == k].mean(axis=0) for k in range(count + 1)])
    independent_rows = np.bincount(classes) / (2 * tuning.OFFSET_STEPS)
    errors = features[classes == count].std(axis=0) / np.sqrt(independent_rows)[:, None]
    chance = tuning.CHANCE_ERRORS * errors
    return np.asarray(np.clip(means - means[count], -chance, chance))


def held_out(parts: Sequence[Labelled], count: int, kind: Features) -> HeldOut:
    """Scores each row by a fit without its run or, if a fault has only one, its block."""
    logs = {k: sorted({p.log for p in parts if (p.labels == k).any()}) for k in range(count)}
    fewest = min(map(len, logs.values()))
    folds = tuning.FOLDS if fewest < 2 else min(fewest, tuning.FOLDS)
    fold_of = _folds(parts, folds, logs if fewest > 1 else {})
    scored = []
    for fold in range(folds):
        pairs = list(zip(parts, fold_of, strict=True))
        seen = [
            Labelled(p.features[row_folds != fold], p.labels[row_folds != fold], p.log)
            for p, row_folds in pairs
        ]
        classifier = fit_classifier(seen, count, kind)
        for part, row_folds in pairs:
            # Each block is scored afresh, since the rows before it were fitted to.
            if (unseen := row_folds == fold).any():
                scored.append((part.labels[unseen], *classifier.scores(part.features[unseen])))
    labels, evidence, distances = (np.concatenate(column) for column in zip(*scored, strict=True))
    is_known = np.isfinite(evidence + distances).all(axis=1)
    return HeldOut(labels[is_known], evidence[is_known], distances[is_known], fewest > 1)


def _folds(parts: Sequence[Labelled], folds: int, logs: dict[int, list[int]]) -> list[Samples]:
    """Each row's fold: by its log for the faults in `logs`, and else by its place in its class."""
    labels = np.concatenate([part.labels for part in parts])
    log_of = np.concatenate([np.full(len(part.labels), part.log) for part in parts])
    fold_of = np.empty(len(labels), np.intp)
    for label in np.unique(labels).tolist():
        rows = np.flatnonzero(labels == label)
        if label in logs:
            fold_of[rows] = np.searchsorted(logs[label], log_of[rows]) % folds
        else:
            fold_of[rows] = np.arange(len(rows)) * folds // len(rows)
    return np.split(fold_of, np.cumsum([len(part.labels) for part in parts])[:-1])


def evidence_limit(unseen: Samples, seen: Sequence[Samples], limits: Limits) -> float:
    """From the evidence on held-out healthy rows, and on each run's healthy rows as fitted."""
    # A filter's start at 0 is no peak, and would hide how the true ones scatter.
    chance = limits.range_of(_strongest(unseen, unseen.mean(axis=0)), may_drift=False)
    highest = max(chance.high, *(np.nanmax(_strongest(run), initial=-np.inf) for run in seen))
    return float(max(highest + chance.over, tuning.LEAST_EVIDENCE))


def _strongest(evidence: Samples, start: Samples | float = 0.0) -> Samples:
    """At each row, the most that any fault has both now and in its slower mean."""
    slower = start + stats.settled(evidence - start, tuning.EVIDENCE_STEPS)
    return np.asarray(np.minimum(evidence, slower).max(axis=1))


def strange_distances(scored: HeldOut, count: int, kind: Features) -> Samples:
    """For each fault, the distance past which a row is unlike it."""
    examples = (scored.distances[scored.labels == fault, fault] for fault in range(count))
    usual = [np.quantile(distances, tuning.STRANGE_QUANTILE) for distances in examples]
    # A row that has shifted by as much as is allowed lies at a distance of about 1.
    return np.asarray(tuning.STRANGE_MARGIN * np.maximum(usual, 1.0 if kind.shift else 0.0))


def confusion(scored: HeldOut, count: int, strange: Samples) -> list[list[int]]:
    """For each fault, how many held-out rows were taken for each fault, and for none."""
    is_faulty = scored.labels != HEALTHY
    likeliest = scored.evidence[is_faulty].argmax(axis=1)
    distances = scored.distances[is_faulty][np.arange(len(likeliest)), likeliest]
    answers = np.where(distances > strange[likeliest], count, likeliest)
    truths = scored.labels[is_faulty]
    return [np.bincount(answers[truths == k], minlength=count + 1).tolist() for k in range(count)]
