"""From recordings to all the numbers of a detector."""

import math
from typing import NamedTuple

import numpy as np

from stethos._base import stats
from stethos.errors import InputError
from stethos.learning.detector import faults, tuning
from stethos.learning.detector.drivers import Driver, fit_drivers
from stethos.learning.detector.habits import Habits, fit_habits, spectrum, with_samples
from stethos.learning.detector.limits import Limits, Range
from stethos.learning.detector.recordings import HEALTHY, RecordedRows, Recordings
from stethos.learning.detector.relations import Predictors, choose_variables, fit_relations
from stethos.learning.detector.responses import Response, fit_response
from stethos.learning.detector.selection import Roles, assign_roles, forget_markers
from stethos.trace.trace import Samples


class Faults(NamedTuple):
    """What names a fault."""

    sizes: Samples  # of the symptoms and swings on healthy rows
    classifier: faults.Classifier
    evidence_limit: float  # past which the evidence for any fault is an incident
    strange: Samples  # for each fault, the distance past which a row is unlike it
    confusion: list[list[int]]
    is_by_run: bool


class DetectorFit(NamedTuple):
    """A detector's numbers. Its mappings go by a column's position."""

    roles: Roles
    markers: dict[int, list[float]]
    conditions: dict[int, Range]  # of the inputs that are numbers
    drivers: dict[int, Driver]
    responses: dict[int, Response]
    habits: dict[int, Habits]
    predictors: Predictors | None
    offsets: dict[int, Range]
    jumps: dict[int, Range]
    faults: Faults | None
    healthy_rows: int
    quiet_steps: float  # in which one false incident is expected


def fit(recordings: Recordings, quiet_steps: float | None) -> DetectorFit:
    """Limits are set for at most one false incident in `quiet_steps`."""
    roles = assign_roles(recordings)
    markers = forget_markers(recordings, roles.signals)
    runs = recordings.healthy()
    rows = sum(map(len, runs))
    quiet_steps = quiet_steps or tuning.QUIET_LOGS * max(rows, recordings.rows)
    limits = Limits(rows, quiet_steps, tuning.LIMITS_A_SIGNAL * len(roles.signals))
    is_alone = len(roles.signals) <= tuning.FEW_SIGNALS
    is_fast = is_alone and (recordings.pace.period or math.inf) <= tuning.FAST_PERIOD
    habits = {
        at: fit_habits([run[:, at] for run in runs], limits, is_alone, is_fast)
        for at in roles.signals
    }
    for at in roles.signals if recordings.pace.is_averaged else ():
        means = np.concatenate([run[:, [at]] for run in runs])
        habits[at] = with_samples(habits[at], recordings.healthy_samples(at), means, limits)
    conditions = {
        at: _condition(np.concatenate([run[:, at] for run in runs])) for at in roles.inputs
    }
    drivers, responses = _fit_driven(runs, roles, conditions, habits, limits)
    fitted = DetectorFit(
        roles,
        markers,
        conditions,
        drivers,
        responses,
        habits,
        None,
        {},
        {},
        None,
        rows,
        quiet_steps,
    )
    related = [at for at in roles.related if habits[at].level]
    has_relations = related and len(related + roles.explaining) > 1
    if recordings.faults and not related:
        raise InputError("faults are told apart by signals that move and are mostly known")
    if not (has_relations or recordings.faults):
        return fitted
    variables = choose_variables(runs, related, roles.explaining)
    noise = np.array([habits[at].noise or habits[at].least_margin / 100 for at in related])
    predictors, symptoms = fit_relations(variables, runs, noise)
    for place, at in enumerate(related if has_relations else ()):
        least = habits[at].least_margin
        fitted.offsets[at] = limits.range_of(symptoms[:, place], least)
        fitted.jumps[at] = limits.range_of(symptoms[:, len(related) + place], least)
    fitted = fitted._replace(predictors=predictors)
    return fitted._replace(faults=_fit_faults(recordings, fitted)) if recordings.faults else fitted


def _fit_driven(
    runs: list[Samples],
    roles: Roles,
    conditions: dict[int, Range],
    habits: dict[int, Habits],
    limits: Limits,
) -> tuple[dict[int, Driver], dict[int, Response]]:
    # A switch that no prediction uses is a command that is given, and not a state that is held.
    held = [
        at
        for at, seen in conditions.items()
        if seen.high > seen.low and (at in roles.explaining or (seen.low, seen.high) != (0, 1))
    ]
    drivers = fit_drivers(runs, held, [at for at in roles.signals if habits[at].trends])
    responses = {}
    for at in roles.signals:
        inputs = [by for by, driver in drivers.items() if at in driver.signals]
        if inputs and (response := fit_response(runs, at, inputs, limits, habits[at].least_margin)):
            responses[at] = response
    return drivers, responses


def _condition(values: Samples) -> Range:
    """What is known of an input is the range in which it was seen, and a little more."""
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    margin = max(tuning.LEAST_MARGIN * (high - low), tuning.ACCURACY * abs(high), 1e-12)
    return Range(low, high, margin, margin)


def _fit_faults(recordings: Recordings, fitted: DetectorFit) -> Faults:
    assert fitted.predictors
    raw = [_raw_features(fitted.predictors, run) for run in recordings.runs]
    runs = list(zip(recordings.runs, raw, strict=True))
    of_health = np.concatenate([features[run.labels == HEALTHY] for run, features in runs])
    variables = fitted.predictors.variables
    least = [fitted.habits[at].least_margin / 100 for at in variables.columns[: variables.judged]]
    sizes = np.maximum(np.sqrt(np.nanmean(of_health**2, axis=0)), np.tile(least, 4) + 1e-12)
    parts = []
    for run, features in runs:
        spectra = [
            spectrum(run.values[:, at] - h.centre) for at, h in fitted.habits.items() if h.bands
        ]
        scaled = np.hstack(spectra) if spectra else np.arcsinh(features / sizes)
        parts.append(faults.Labelled(scaled, run.labels, run.log))
    _check_sizes(recordings, parts)
    count = len(recordings.faults)
    kind = faults.Features(2 * variables.judged)
    if spectra:
        kind = faults.Features(parts[0].features.shape[1], tuning.BAND_SHIFT)
    scored = faults.held_out(parts, count, kind)
    classifier = faults.fit_classifier(parts, count, kind)
    seen = [classifier.scores(part.features)[0][part.labels == HEALTHY] for part in parts]
    # This one limit watches for all the known faults, so it gets half of the false incidents.
    limits = Limits(fitted.healthy_rows, fitted.quiet_steps, count=2)
    limit = faults.evidence_limit(scored.evidence[scored.labels == HEALTHY], seen, limits)
    strange = faults.strange_distances(scored, count, kind)
    confusion = faults.confusion(scored, count, strange)
    return Faults(sizes, classifier, limit, strange, confusion, scored.is_by_run)


def _raw_features(predictors: Predictors, run: RecordedRows) -> Samples:
    """Each signal's offset and jump, and how far it swings from its expected and usual values."""
    now = predictors.variables.of(run.values)
    residuals = stats.apply(predictors.relations, now)
    deviations = now[:, : predictors.variables.judged]
    swings = (stats.swing(values, tuning.OFFSET_STEPS) for values in (residuals, deviations))
    return np.hstack([predictors.symptoms(now), *swings])


def _check_sizes(recordings: Recordings, parts: list[faults.Labelled]) -> None:
    known = np.concatenate([part.labels[np.isfinite(part.features).all(axis=1)] for part in parts])
    for label, name in enumerate(recordings.faults):
        if (count := np.count_nonzero(known == label)) < tuning.LEAST_FAULT_ROWS:
            cause = f"the fault {name!r} has {count} usable rows"
            raise InputError(f"{cause}, and learning one takes {tuning.LEAST_FAULT_ROWS}")
