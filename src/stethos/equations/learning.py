"""`learn` for equations: fit them, set their residuals' limits, and keep the telling ones."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from stethos._base.document import listed
from stethos._base.notices import warn
from stethos._base.options import one_or_several
from stethos._base.threads import one_thread
from stethos.equations.algebra import Expr, Values
from stethos.equations.fitting import Fit, fit, rms, with_more_noise
from stethos.equations.reading import Equations
from stethos.equations.residuals import Residual, candidates
from stethos.equations.signals import (
    TIMING,
    Clock,
    Logs,
    Sampled,
    Signals,
    moves_in_jumps,
    moves_of,
    read_signals,
    usual_gap,
)
from stethos.equations.text import Check, Writer
from stethos.errors import InputError, Location, NoEvidenceError, suggest
from stethos.learning.detector import LearnedDetector, quiet_steps, tuning
from stethos.learning.detector.limits import Limits
from stethos.spec.imports import has_equations
from stethos.trace import ReadOptions

QUIET_LOGS = 100
"""By default, limits are set for one false incident in this many times the healthy steps."""
FILTERS_A_LOG = 200
SMOOTHING_STEPS = (5, 20)
"""The filters' time constant is that share of the healthy steps, within these bounds."""
FILTERS_A_FIT = 30
PROBE = 1e-4  # the size of fault with which a residual's response is tried
LONGEST_TRIED_GAP = 3
GOOD_ENOUGH = 0.7
"""A residual that is kept already serves, if it responds with this share of the best response."""
WORTH_WATCHING = 0.2  # of the steps


def learn_equations(
    sources: Sequence[Any],
    faults: Mapping[str, Any] | Iterable[tuple[str, Any]] = (),
    false_alarms: float | str | None = None,
    reading: ReadOptions | None = None,
) -> tuple[LearnedDetector, dict[str, int], dict[str, Any]]:
    """A detector from a file of equations and healthy logs, with counts and facts about it."""
    files = [source for source in sources if has_equations(source)]
    logs: list[tuple[Any, str | None]] = [(x, None) for x in sources if not has_equations(x)]
    if len(files) > 1 or not logs:
        raise InputError("name one file of equations, and at least one healthy log")
    model = Equations(files[0])
    names = [fault.name for fault in model.faults]
    for name, runs in faults.items() if isinstance(faults, Mapping) else faults:
        if name not in names:
            cause = f"there is no fault {name!r}{suggest(name, names)}"
            raise InputError(cause, Location(model.file))
        logs += [(log, name) for log in one_or_several(runs)]
    residuals = candidates(model)
    parts = [x for r in residuals for x in (r.expression, r.condition) if x is not None]
    inputs = [symbol for symbol in model.inputs if any(part.has(symbol) for part in parts)]
    signals, period = read_signals(model, inputs, logs, reading)
    healthy = signals.get(None, {})
    steps = min((int(np.isfinite(values).sum()) for values in healthy.values()), default=0)
    clock = Clock(period, int(np.clip(steps // FILTERS_A_LOG, *SMOOTHING_STEPS)))
    if (stated := model.constant("smoothing")) is not None:
        clock = Clock(period, max(1, round(stated / period)))
    if steps < (least := max(tuning.LEAST_ROWS, 20 * clock.smoothing)):
        raise NoEvidenceError(f"each input needs {least:,} healthy steps, and one has {steps}")
    quiet = quiet_steps(false_alarms, period) or QUIET_LOGS * steps
    with one_thread(), np.errstate(all="ignore"):
        fitted, checks = _checks(model, residuals, signals, clock, quiet)
    kept = _chosen(checks, list(model.faults))
    facts = _facts(model, fitted, kept)
    facts |= {"quiet_steps": round(quiet), "quiet_seconds": float(quiet * period)}
    counts = {"rows": steps, "signals": len(inputs), "residuals": len(kept)}
    counts["faults"] = len(facts["smallest"])
    lines = Writer(model, fitted.parameters, kept, clock).lines(healthy)
    return LearnedDetector("\n".join(lines) + "\n"), counts, facts


def _error_of_lost_rows(sampled: Sampled, healthy: Signals, values: Values) -> float:
    """Where rows get lost, one day that will be just as a signal changes most."""
    gap = min(usual_gap(moves_of(healthy)), LONGEST_TRIED_GAP if sampled.order else 1)
    weights = sampled.weights(values)
    residual = sampled.filtered(values, weights)
    spacing, worst = 5 * sampled.clock.smoothing, 0.0
    for symbol in healthy.keys() & sampled.expression.free_symbols if gap else ():
        signal = healthy[symbol]
        news = np.nan_to_num(np.abs(signal - np.roll(signal, 1)) * np.roll(weights, 1))
        # Every other stretch loses its rows with most news, so that the errors do not add up.
        for first in (0, spacing):
            rows = np.arange(len(news))
            for start in range(first, len(news), 2 * spacing):
                lost = start + news[start : start + spacing].argmax()
                rows[lost : lost + gap] = lost - 1
            lossy = {**values, **{x: healthy[x][rows] for x in healthy}}
            errors = sampled.filtered(lossy, sampled.weights(lossy)) - residual
            worst = max(worst, np.abs(errors).max())
    return worst


def _checks(
    model: Equations, residuals: Sequence[Residual], signals: Logs, clock: Clock, quiet: float
) -> tuple[Fit, list[Check]]:
    """The fit, and each residual that the healthy steps put to the test."""
    healthy = signals[None]
    no_faults = dict.fromkeys(model.faults, 0.0)
    is_command = {symbol: moves_in_jumps(x) for symbol, x in healthy.items()}
    guesses = {**model.parameters, TIMING: 0.5}
    usable, fitting = [], []
    for residual in residuals:
        sampled = Sampled(residual, clock, is_command)
        valid = int(sampled.weights(healthy | no_faults | guesses).sum())
        if valid >= 5 * clock.smoothing:
            usable.append(sampled)
            # Over few steps, a long filter would leave too little of the signals' variety to fit.
            brisk = clock._replace(smoothing=min(clock.smoothing, max(2, valid // FILTERS_A_FIT)))
            fitting.append(Sampled(residual, brisk, is_command))
    if not usable:
        cause = "the equations seldom hold or have a value; check their conditions and guesses"
        raise NoEvidenceError(cause, Location(model.file))
    tested = {name for sampled in usable for name in sampled.residual.equations}
    if untested := {name for residual in residuals for name in residual.equations} - tested:
        warn(f"not checked, as they seldom hold or have a value: {listed(sorted(untested))}")
    fitted = fit(fitting, guesses, healthy, no_faults)
    used = set().union(*(sampled.residual.expression.free_symbols for sampled in usable))
    if idle := [symbol.name for symbol in fitted.unexcited if symbol in used]:
        cause = f"the logs are too steady to determine {listed(idle)}; add one in which the "
        cause += "commands move over their range, or put a known value under DEFINE"
        raise NoEvidenceError(cause, Location(model.file))
    # Each residual has two limits, and all of them share the false incidents.
    quiet *= 2 * len(usable)
    # Smoothing the signals first calms their noise, but bends a function of them in transients.
    values = {**healthy, **no_faults, **fitted.parameters}
    for at, sampled in enumerate(usable):
        forms = sampled, Sampled(sampled.residual, clock, is_command, may_smooth=False)
        usable[at] = min(forms, key=lambda form: rms(form.filtered(values, form.weights(values))))
    return fitted, [_check(sampled, fitted, signals, no_faults, quiet) for sampled in usable]


def _check(sampled: Sampled, fitted: Fit, signals: Logs, no_faults: Values, quiet: float) -> Check:
    healthy = signals[None]
    values = {**healthy, **no_faults, **fitted.parameters}
    weights = sampled.weights(values)
    residual = sampled.filtered(values, weights)
    held_out = [
        np.array_split(sampled.filtered(values | parameters, weights), tuning.FOLDS)[block]
        for block, parameters in enumerate(fitted.folds)
    ]
    # A log with a fault that cannot move this residual shows how it varies from day to day.
    for fault in no_faults:
        if fault.name in signals and fault not in sampled.residual.faults:
            other = values | signals[fault.name]
            held_out.append(sampled.filtered(other, sampled.weights(other)))
    noise = rms(sampled.filtered(values | with_more_noise(healthy, 1), weights) - residual)
    # The peaks of a few blocks can agree by chance, so the margin is never under two deviations.
    least = max(2 * noise, 2 * rms(residual), _error_of_lost_rows(sampled, healthy, values))
    shown = np.concatenate(held_out)
    seen = Limits(len(shown), quiet, 1).range_of(shown, least, len(held_out) == tuning.FOLDS)
    seen = seen._replace(low=min(seen.low, residual.min()), high=max(seen.high, residual.max()))
    reach = max(seen.high + seen.over, seen.under - seen.low)

    # Equations that say something do far better on the signals than on the same out of step.
    lag = len(weights) // len(healthy)
    apart = {x: np.roll(healthy[x], at * lag) for at, x in enumerate(healthy)}
    if rms(residual) > max(10 * noise, 0.5 * rms(sampled.filtered(values | apart, weights))):
        names = listed(sampled.residual.equations)
        warn(f"{names} do not hold together on the healthy logs, so their limits are wide")

    responses = {}
    for fault in sampled.residual.faults:
        effect = rms(sampled.filtered(values | {fault: PROBE}, weights) - residual) / reach
        if effect > 1e-10:  # and not mere rounding, as of an offset that is only differentiated
            responses[fault] = effect / PROBE
    return Check(sampled, seen, reach, responses, weights)


def _chosen(checks: Sequence[Check], faults: Sequence[Expr]) -> list[Check]:
    """For each fault, one that responds well. The same for each pair, and each equation in one."""
    kept: set[int] = set()
    for fault, other in product(faults, [None, *faults]):
        responses = {
            at: check.responses[fault]
            for at, check in enumerate(checks)
            if fault in check.responses and other not in check.responses
        }
        served = max((responses.get(at, 0) for at in kept), default=0)
        if served < GOOD_ENOUGH * max(responses.values(), default=0):
            kept.add(max(responses, key=responses.__getitem__))
    for at, check in enumerate(checks):
        covered = {name for k in kept for name in checks[k].sampled.residual.equations}
        if not covered.issuperset(check.sampled.residual.equations):
            kept.add(at)
    # A fault is to be watched under all the conditions in which it can be.
    for fault in faults:
        telling = [at for at, check in enumerate(checks) if fault in check.responses]
        for at in sorted(telling, key=lambda at: -checks[at].responses[fault]):
            is_watched = sum(checks[k].weights for k in kept.intersection(telling)) > 0
            if np.mean((checks[at].weights > 0) & ~is_watched) > WORTH_WATCHING:
                kept.add(at)
    return [checks[at] for at in sorted(kept)]


def _facts(model: Equations, fitted: Fit, checks: Sequence[Check]) -> dict[str, Any]:
    undetermined = [symbol.name for symbol in fitted.undetermined if symbol in model.parameters]
    if undetermined:
        warn(f"the logs do not determine {listed(undetermined)}, so do not rely on such a value")
    best = {f.name: max(check.responses.get(f, 0) for check in checks) for f in model.faults}
    if unseen := [name for name, response in best.items() if not response]:
        warn(f"no residual responds to a lasting {listed(unseen)}, so that will not be detected")
    return {
        "parameters": {symbol.name: fitted.parameters[symbol] for symbol in model.parameters},
        "undetermined": undetermined,
        "undetectable": unseen,
        "smallest": {name: float(1 / response) for name, response in best.items() if response},
    }
