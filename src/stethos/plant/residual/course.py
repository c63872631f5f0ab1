"""A cause's mode and size, from the course of its size over time."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stethos.plant.description import DURATION, STUCK
from stethos.plant.library import SIZE_NAMES, Array
from stethos.plant.residual.fit import Fit, sums_from_each, surprise_by_past
from stethos.plant.steady import Break, Misreading, Shift
from stethos.system import Value

SHAPE_ERROR = 0.05
"""The share of its size by which any real fault departs from its shape."""
SHAPE_TEMPERING = 2.0
"""The seconds that hold one independent piece of evidence of a shape."""
PRECISE_SHARE = 0.25
"""The share of the usual precision from which a second's size is trusted."""
SIGNIFICANT_DEVIATIONS = 5
"""The deviations from zero from which a second's size is trusted, however imprecise."""
SIZE_COST = 2.0
"""The cost of a size that is fitted."""
WRONG_SIGN_COST = 50.0
"""The cost of a size whose sign the mode does not allow."""
SWITCH_COST = 2.0
"""The cost of each start and end of an intermittent fault."""
SECOND_ON_COST = 0.15
"""The cost of a second in which an intermittent fault shows."""
SECOND_OFF_COST = 0.05
"""The cost of a second in which an intermittent fault has let up."""
KNOWN_STATE_EVIDENCE = 2
"""The squared deviations of its level from which a second shows if such a fault is on."""


class Course(NamedTuple):
    """One mode's best fit to a size over time."""

    cost: float
    onset: int
    parameters: dict[str, Value]


def modes_of(fit: Fit) -> Iterator[tuple[str, float, dict[str, Value]]]:
    """For the fit's last suspect: each mode, its probability, and its parameters."""
    courses = _courses(fit)
    priors = fit.suspects[-1].cause.priors
    least = min(course.cost for course in courses.values())
    odds = {mode: priors[mode] * math.exp(least - course.cost) for mode, course in courses.items()}
    for mode, (_, onset, parameters) in courses.items():
        time = (fit.history.origin or 0) + 1000 * onset
        yield mode, odds[mode] / sum(odds.values()), {"FaultTime": time, **parameters}


def _courses(fit: Fit) -> dict[str, Course]:
    cause, onset, _ = suspect = fit.suspects[-1]
    if isinstance(cause, Break):
        lasted: dict[str, Value] = {} if suspect.end is None else {DURATION: suspect.end - onset}
        return {mode: Course(0, onset, lasted) for mode in cause.priors}
    sizes, precision = fit.sizes(suspect)
    if isinstance(cause, Shift):
        value = fit.expectation.values[cause.row]
        sizes, precision = _in_parameter(
            cause, value, sizes * cause.unit, precision / cause.unit**2
        )
    usual = np.median(precision[precision > 0]) if precision.any() else 0
    is_precise = precision > PRECISE_SHARE * usual
    is_significant = sizes**2 * precision > SIGNIFICANT_DEVIATIONS**2
    largest = np.abs(sizes[is_precise | is_significant]).max(initial=0)
    weights = precision / (1 + precision * (SHAPE_ERROR * largest) ** 2) / SHAPE_TEMPERING
    shapes = {
        shape: _FITTERS[shape](sizes, weights) for shape in {m.shape for m in cause.modes.values()}
    }
    courses = {}
    for label, mode in cause.modes.items():
        course = shapes[mode.shape]
        size = float(course.parameters[SIZE_NAMES[mode.shape]])
        cost = course.cost + SIZE_COST
        if np.sign(size) not in mode.signs:
            cost += WRONG_SIGN_COST
        courses[label] = course._replace(cost=cost)
    if isinstance(cause, Misreading) and cause.sensor in fit.noisy:
        # Of the catalog's modes, only an intermittent offset comes and goes.
        evidence, since = fit.noisy[cause.sensor]
        cost = min(course.cost for course in courses.values()) - evidence
        for label, mode in cause.modes.items():
            if mode.shape == "intermittent":
                courses[label] = courses[label]._replace(cost=cost, onset=since)
    if isinstance(cause, Misreading):
        stream = fit.history.streams[cause.component]
        since = stream.repeating_since
        cost = float(weights[:since] @ sizes[:since] ** 2) / 2 - surprise_by_past(stream)
        reading = stream.last if cause.modes else bool(stream.last)
        courses[STUCK] = Course(cost, since if cause.modes else onset, {"StuckAt": reading})
    return courses


def _in_parameter(
    cause: Shift, value: float, sizes: Array, precision: Array
) -> tuple[Array, Array]:
    if not cause.is_reciprocal:
        return sizes, precision
    moved = 1 / np.maximum(1 / value + sizes, 0.05 / value)
    return moved - value, precision / np.maximum(moved, value) ** 4


def _best_onset(name: str, along: Array, norm: Array, total: float) -> Course:
    amounts = along / (norm + 1e-30)
    onset = int(np.argmax(amounts * along))
    return Course(
        (total - amounts[onset] * along[onset]) / 2, onset, {name: _short(amounts[onset])}
    )


def _step(sizes: Array, weights: Array) -> Course:
    return _best_onset(
        "Offset",
        sums_from_each(weights * sizes),
        sums_from_each(weights),
        float(weights @ sizes**2),
    )


def _drift(sizes: Array, weights: Array) -> Course:
    # Summing twice from the end gives the products with every ramp 1, 2, 3…
    along = sums_from_each(sums_from_each(weights * sizes))
    once = sums_from_each(sums_from_each(weights))
    return _best_onset("Slope", along, 2 * sums_from_each(once) - once, float(weights @ sizes**2))


def _intermittent(sizes: Array, weights: Array) -> Course:
    level = sizes[np.argmax(weights * sizes**2)] or 1e-30
    for _ in range(3):
        is_on = sizes / level > 0.5
        level = (weights * sizes)[is_on].sum() / (weights[is_on].sum() + 1e-30) or 1e-30
    is_known = weights * level**2 > KNOWN_STATE_EVIDENCE
    seconds = np.flatnonzero(is_known)
    known_on = is_on[is_known]
    onset = int(seconds[known_on][0]) if known_on.any() else len(sizes) - 1
    switches = np.count_nonzero(np.diff(known_on))
    on = np.count_nonzero(is_on[onset:] & (weights[onset:] > 0))
    off = len(sizes) - onset - on
    cost = weights @ (sizes - level * is_on) ** 2 / 2
    cost += SWITCH_COST * switches + SECOND_ON_COST * on + SECOND_OFF_COST * off
    episodes = int((np.diff(is_on[onset:] * 1, prepend=0) > 0).sum()) or 1
    means = {"MeanOffset": level, "MeanNominalDuration": off / episodes}
    means["MeanFaultDuration"] = on / episodes
    return Course(float(cost), onset, {name: _short(value) for name, value in means.items()})


def _short(value: float) -> float:
    return float(f"{value:.3g}")


_FITTERS = {"step": _step, "drift": _drift, "intermittent": _intermittent}
