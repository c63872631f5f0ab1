"""Learns remaining life from units that ran until they failed.

Each signal is taken relative to its operating mode and to the unit's own first level. Small
networks turn the running means of those that wear into the life that is left. The product is an
ordinary specification, which needs nothing of this package to run.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from stethos._base.notices import warn
from stethos._base.options import one_or_several, option
from stethos._base.threads import one_thread
from stethos.errors import InputError, NoEvidenceError
from stethos.learning.detector import LearnedDetector
from stethos.learning.detector.recordings import Choice
from stethos.learning.life.estimator import Examples, fit_estimator, fit_interval, interval_at
from stethos.learning.life.text import LifeFit, specification
from stethos.learning.life.units import Lives, read_lives
from stethos.learning.life.wear import Wear, directions, find_wear, horizon_of
from stethos.trace import ReadOptions
from stethos.trace.trace import Samples

FEW_UNITS = 10
_BANDS = 4
_LEAST_GAIN = 0.95  # of the error of a guess from age, which signals must get below
_ROUNDS_FOR_AGE = 500


def learn_life(
    sources: Sequence[Any],
    by: str | None = None,
    horizon: float | None = None,
    withdrawn: Sequence[Any] = (),
    signals: Sequence[str] = (),
    ignore: Sequence[str] = (),
    inputs: Sequence[str] = (),
    reading: ReadOptions | None = None,
) -> tuple[LearnedDetector, dict[str, int], dict[str, Any]]:
    """The specification, the counts of what it was learned from, and how it did on unseen units."""
    if horizon is not None and not 0 < horizon < np.inf:
        raise InputError(f"{option('horizon')} must be above 0")
    choice = Choice(one_or_several(signals), one_or_several(ignore), one_or_several(inputs))
    lives = read_lives(sources, one_or_several(withdrawn), by, choice, reading)
    if not all(np.isfinite(unit.values).all(axis=1).any() for unit in lives.units):
        raise NoEvidenceError(
            f"a unit has no row with every signal; {option('ignore')} leaves one out"
        )
    with one_thread():
        wear = find_wear(lives)
        horizon = float(horizon or f"{horizon_of(wear, lives.units) * lives.step:.3g}")
        examples = _examples(lives, wear, horizon)
        ages = examples._replace(features=examples.features[:, -1:])
        estimator = from_age = fit_estimator(ages, np.eye(1), _ROUNDS_FOR_AGE)
        if wear.signals:
            estimator = fit_estimator(examples, directions(wear, examples.features))
    is_exact = examples.is_exact
    error, error_by_age = (
        _rms((e.unseen - examples.left)[is_exact]) for e in (estimator, from_age)
    )
    if error > _LEAST_GAIN * error_by_age:
        warn("the signals tell no more than a unit's age does, so the estimate rests on age alone")
        wear, estimator = wear.without_signals(), from_age
    failed = sum(unit.has_failed for unit in lives.units)
    if failed < FEW_UNITS:
        warn(
            f"{failed} units that failed are few, so the interval is widened, and is rough even so"
        )
    fit = LifeFit(wear, estimator, fit_interval(estimator.unseen, examples), horizon)
    counts = {"units": len(lives.units), "signals": len(wear.signals), "modes": len(wear.centres)}
    facts = {
        "used": [lives.columns[at].name for at in wear.signals],
        "left_out": lives.left_out,
        "horizon": horizon,
        "errors": _errors(fit, examples, from_age.unseen),
    }
    return LearnedDetector(specification(lives, fit)), counts, facts


def _examples(lives: Lives, wear: Wear, horizon: float) -> Examples:
    parts = []
    for number, unit in enumerate(lives.units):
        features = wear.features(unit.values)
        left = np.minimum((unit.clock[-1] - unit.clock) / horizon, 1)
        columns = (features, left, np.full(len(left), unit.has_failed), np.full(len(left), number))
        parts.append([column[np.isfinite(features).all(axis=1)] for column in columns])
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))


def _rms(errors: Samples) -> float:
    return float(np.sqrt(np.mean(errors**2)))


def _errors(fit: LifeFit, examples: Examples, by_age: Samples) -> list[dict[str, float]]:
    """By the life that was truly left, how the networks did on units that they had not seen."""
    estimates, left = fit.estimator.unseen, examples.left
    low, high = interval_at(fit.interval, estimates)
    rows = []
    for band in range(_BANDS + 1):
        within = examples.is_exact & (np.floor(left * _BANDS) == band)
        if within.any():
            rows.append(
                {
                    "from": fit.horizon * band / _BANDS,
                    "rmse": fit.horizon * _rms((estimates - left)[within]),
                    "rmse_by_age": fit.horizon * _rms((by_age - left)[within]),
                    "coverage": float(((low <= left) & (left <= high))[within].mean()),
                    "width": fit.horizon * float((high - low)[within].mean()),
                }
            )
    return rows
