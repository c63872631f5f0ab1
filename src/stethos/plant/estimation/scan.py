"""Page's CUSUM test of what a fit leaves unexplained, for every cause at once."""

from itertools import pairwise

import numpy as np

from stethos.plant import tuning
from stethos.plant.causes import Break, Misreading
from stethos.plant.component import Array
from stethos.plant.estimation.fit import CLEARING_COST, Fit, Suspect, sums_from_each

_LEAST_PRECISION = 1e-9


def scan(fit: Fit) -> list[Suspect]:
    """The causes that pass the test and come near the best, each with its likeliest onset."""
    causes = fit.expectation.causes
    first = fit.expectation.first_onset
    gains = _gains(fit)[:, first:]
    if not gains.size:
        return []
    is_break = np.array([[isinstance(cause, Break)] for cause in causes.all])
    floors = -np.where(is_break, tuning.MOST_AGAINST_A_BREAK, tuning.QUIET_SECOND_COST)
    # A second that says nothing of a cause neither counts for it nor against it.
    allowance = np.minimum(np.abs(gains), tuning.ALLOWANCE)
    evidence = np.where(is_break, gains - allowance, gains - tuning.ALLOWANCE)
    evidence = evidence.clip(floors, tuning.MOST_EVIDENCE_A_SECOND)
    sums = sums_from_each(evidence)
    is_alarmed = np.where(is_break, _best_stretches(sums), sums).max(axis=1) > tuning.ALARM
    is_alarmed[-len(fit.surprises) :] |= fit.surprises > 0
    blamed = {each.cause.component for each in fit.suspects}
    scored = []
    for i in np.flatnonzero(is_alarmed):
        cause = causes.all[i]
        if cause.component in blamed:
            continue
        own = gains[i]
        if not isinstance(cause, Break):
            own = np.maximum(own - tuning.ONSET_ALLOWANCE, -tuning.QUIET_SECOND_COST)
        totals = sums_from_each(own)
        end = None
        if isinstance(cause, Break):
            totals, end = _until_cleared(totals)
        # Of equally likely onsets, the last.
        onset = first + int(np.flatnonzero(totals >= totals.max() - tuning.ONSET_TIE)[-1])
        score = totals.max()
        if isinstance(cause, Misreading) and fit.surprises[cause.sensor]:
            since = fit.history.streams[cause.component].repeating_since
            if cause.sensor in fit.noisy:
                since = min(fit.noisy[cause.sensor].onset, len(fit.residuals) - 1)
            onset = min(
                max(since, first), onset if score > tuning.ALARM else len(fit.residuals) - 1
            )
            score += tuning.TEMPERING * fit.surprises[cause.sensor]
        scored.append((score, Suspect(cause, onset, end and first + end)))
    scored.sort(key=lambda each: -each[0])
    return [
        each
        for score, each in scored[: tuning.SHORTLIST]
        if score > tuning.SHORTLIST_SHARE * scored[0][0]
    ]


def _best_stretches(sums: Array) -> Array:
    """From the sums to the end of the run, each second's sum to the end that suits it best."""
    least_later = np.minimum.accumulate(sums[..., ::-1], axis=-1)[..., ::-1]
    return np.asarray(sums - np.minimum(least_later, 0))


def _until_cleared(totals: Array) -> tuple[Array, int | None]:
    """A break's totals from each onset, and its end if the run speaks clearly for one."""
    stretches = _best_stretches(totals)
    if stretches.max() <= max(totals.max(), 0) + CLEARING_COST:
        return totals, None
    onset = int(stretches.argmax())
    end = onset + int(totals[onset:].argmin())
    return totals[:end] - totals[end], end


def _gains(fit: Fit) -> Array:
    """For each cause and second, the log-likelihood that it would add."""
    expectation = fit.expectation
    residuals = fit.residuals
    weights = fit.weights
    signs = np.array([each.sign for each in expectation.causes.shifts])[:, None]
    spans = pairwise([*fit.spans.starts, len(residuals)])
    gains = []
    for (start, end), response, breaks in zip(
        spans, fit.responses, expectation.breaks(fit.spans.actual), strict=True
    ):
        left = residuals[start:end].T
        weight = weights[start:end].T
        # A slow sensor has not yet moved at the onset, and must not outvote the quick ones.
        largest = np.abs(breaks).max(axis=0, initial=0)
        lagging = (tuning.UNMOVED_SHARE * largest * expectation.is_slow)[:, None] ** 2
        swings = (response.loads**2).sum(axis=0)[:, None]
        softened = weight / (1 + weight * (lagging + swings))
        whole = left + fit.varied[start:end].T
        broken = breaks @ (softened * whole) - breaks**2 @ softened / 2
        along = response.shifts @ (weight * left)
        precision = response.shifts**2 @ weight + tuning.SIZE_PRECISION
        best = weight.max(axis=1, initial=0)
        spread = 1 / precision + _likeness_to_loads(response.shifts, response.loads, best)
        shifted = along**2 * (along * signs >= 0) * spread / 2
        alone = _likeness_to_loads(np.eye(len(best)), response.loads, best)
        misread = weight * left**2 * (1 + weight * alone) / 2
        gains.append(np.vstack([broken, shifted, misread]))
    return np.hstack(gains)


def _likeness_to_loads(directions: Array, loads: Array, weights: Array) -> Array:
    """The variance that loads which vary add to the size of a change in each direction."""
    precision = directions**2 @ weights + _LEAST_PRECISION
    shared = loads @ (directions * weights).T
    among_loads = (loads * weights) @ loads.T + np.eye(len(loads))
    taken = (shared * np.linalg.solve(among_loads, shared)).sum(axis=0)
    return np.asarray(1 / np.maximum(precision - taken, _LEAST_PRECISION) - 1 / precision)[:, None]
