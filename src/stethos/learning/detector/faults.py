"""Tells named faults apart by their symptoms, and from faults that were never seen.

The features are taken in their healthy sizes and on a logarithmic scale, so that a fault's pattern
counts for more than its size. A linear discriminant scores each fault against health.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stethos._base import stats
from stethos.learning.detector import tuning
from stethos.learning.detector.normal import Predictors
from stethos.learning.detector.recordings import HEALTHY
from stethos.trace.trace import Samples


class Labelled(NamedTuple):
    """Consecutive rows' features, and each row's fault or HEALTHY."""

    features: Samples
    labels: Samples
    log: int


class Classifier(NamedTuple):
    """Weights with a row for each fault."""

    evidence: Samples  # over the features: the log of its likelihood against health's
    distances: Samples  # over the offsets and jumps, and their squares: how unlike it they are

    def scores(self, features: Samples) -> tuple[Samples, Samples]:
        """For each row of a run, each fault's gathered evidence, and its distance."""
        evidence = stats.settled(stats.apply(self.evidence, features), tuning.FAULT_MEMORY_STEPS)
        symptoms = _symptoms(features)
        distances = stats.apply(self.distances, np.hstack([symptoms, symptoms**2]))
        return evidence, stats.lowpass(distances, tuning.FAULT_MEMORY_STEPS)


class HeldOut(NamedTuple):
    """Rows, as a classifier that had not seen them scores them."""

    labels: Samples
    evidence: Samples
    distances: Samples
    is_by_run: bool  # whole runs were held out, and else blocks of them


def raw_features(predictors: Predictors, deviations: Samples) -> Samples:
    """Each signal's offset and jump, and how far it swings from its expected and usual values."""
    residuals = stats.apply(predictors.relations, deviations)
    swings = (stats.swing(own, tuning.OFFSET_STEPS) for own in (residuals, deviations))
    return np.hstack([predictors.symptoms(deviations), *swings])


def _symptoms(features: Samples) -> Samples:
    return features[:, : features.shape[1] // 2]


def fit_classifier(parts: Sequence[Labelled], count: int) -> Classifier:
    """For `count` faults."""
    features = np.concatenate([part.features for part in parts])
    is_known = np.isfinite(features).all(axis=1)
    features = features[is_known]
    labels = np.concatenate([part.labels for part in parts])[is_known]
    classes = np.where(labels == HEALTHY, count, labels)
    weights = stats.discriminant(features, classes, count + 1, tuning.CLASS_SHRINKAGE)
    distances = []
    least = _symptoms(features)[classes == count].var(axis=0)
    for fault in range(count):
        own = _symptoms(features)[classes == fault]
        mean = own.mean(axis=0)
        inverse = 1 / np.maximum(own.var(axis=0) + least, 1e-12) / len(mean)
        distances.append([*(-2 * mean * inverse), *inverse, mean**2 @ inverse])
    return Classifier(weights[:count] - weights[count], np.array(distances))


def held_out(parts: Sequence[Labelled], count: int) -> HeldOut:
    """Scores each row by a fit without its run or, if a fault has only one, its block."""
    logs = {k: sorted({p.log for p in parts if (p.labels == k).any()}) for k in range(count)}
    fewest = min(map(len, logs.values()))
    folds = tuning.FOLDS if fewest < 2 else min(fewest, tuning.FOLDS)
    fold_of = _folds(parts, folds, logs if fewest > 1 else {})
    scored = []
    for fold in range(folds):
        pairs = list(zip(parts, fold_of, strict=True))
        seen = [Labelled(p.features[own != fold], p.labels[own != fold], p.log) for p, own in pairs]
        classifier = fit_classifier(seen, count)
        for part, own in pairs:
            # Each block is scored afresh, since the rows before it were fitted to.
            if (unseen := own == fold).any():
                scored.append((part.labels[unseen], *classifier.scores(part.features[unseen])))
    labels, evidence, distances = (np.concatenate(column) for column in zip(*scored, strict=True))
    is_known = np.isfinite(evidence).all(axis=1)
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


def strange_distances(scored: HeldOut, count: int) -> Samples:
    """For each fault, the distance past which a row is unlike it."""
    own = (scored.distances[scored.labels == fault, fault] for fault in range(count))
    return np.array([tuning.STRANGE_MARGIN * np.quantile(d, tuning.STRANGE_QUANTILE) for d in own])


def confusion(scored: HeldOut, count: int, strange: Samples) -> list[list[int]]:
    """For each fault, how many held-out rows were taken for each fault, and for none."""
    is_faulty = scored.labels != HEALTHY
    likeliest = scored.evidence[is_faulty].argmax(axis=1)
    distances = scored.distances[is_faulty][np.arange(len(likeliest)), likeliest]
    answers = np.where(distances > strange[likeliest], count, likeliest)
    truths = scored.labels[is_faulty]
    return [np.bincount(answers[truths == k], minlength=count + 1).tolist() for k in range(count)]
