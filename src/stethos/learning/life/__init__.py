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
from stethos.learning.life.estimator import fit_by_age, fit_by_wear
from stethos.learning.life.examples import Examples, Source
from stethos.learning.life.text import specification
from stethos.learning.life.units import read_lives
from stethos.learning.life.wear import directions, find_wear, horizon_of
from stethos.trace import ReadOptions
from stethos.trace.trace import Samples

FEW_UNITS = 10
_BANDS = 4
_LEAST_GAIN = 0.95  # of the error of a guess from age, which signals must get below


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
        showing = horizon_of(wear, lives.units)
        horizon = float(horizon or f"{showing * lives.step:.3g}")
        source = Source(lives, wear, directions(wear, lives.units), horizon)
        units = source.units()
        estimator = by_age = fit_by_age(units)
        if wear.signals:
            estimator = fit_by_wear(units, source.copies(showing), source.ways.shape[1])
    answers, guesses = estimator.unseen(source, units.unit), by_age.unseen(source, units.unit)
    is_late = units.is_exact & (units.left < 1 / _BANDS)  # where wear would show, if anywhere
    error, error_by_age = (_rms((x[0] - units.left)[is_late]) for x in (answers, guesses))
    if error > _LEAST_GAIN * error_by_age:
        warn("the signals tell no more than a unit's age does, so the estimate rests on age alone")
        wear, estimator, answers = wear.without_signals(), by_age, guesses
        source = Source(lives, wear, np.eye(0), horizon)
    failed = sum(unit.has_failed for unit in lives.units)
    if failed < FEW_UNITS:
        warn(
            f"{failed} units that failed are few, so the interval is widened, and is rough even so"
        )
    counts = {"units": len(lives.units), "signals": len(wear.signals), "modes": len(wear.centres)}
    facts = {
        "used": [lives.columns[at].name for at in wear.signals],
        "left_out": lives.left_out,
        "horizon": horizon,
        "errors": _errors(units, answers, guesses[0], horizon),
    }
    return LearnedDetector(specification(source, estimator)), counts, facts


def _rms(errors: Samples) -> float:
    return float(np.sqrt(np.mean(errors**2)))


def _errors(
    examples: Examples, answers: Samples, by_age: Samples, horizon: float
) -> list[dict[str, float]]:
    """By the life that was truly left, how the networks did on units that they had not seen."""
    (estimates, low, high), left = answers, examples.left
    rows = []
    for band in range(_BANDS + 1):
        within = examples.is_exact & (np.floor(left * _BANDS) == band)
        if within.any():
            rows.append(
                {
                    "from": horizon * band / _BANDS,
                    "rmse": horizon * _rms((estimates - left)[within]),
                    "rmse_by_age": horizon * _rms((by_age - left)[within]),
                    "coverage": float(((low <= left) & (left <= high))[within].mean()),
                    "width": horizon * float((high - low)[within].mean()),
                }
            )
    return rows
