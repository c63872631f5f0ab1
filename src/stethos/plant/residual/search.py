"""The set of causes that best explains a run, and each one's rivals."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from stethos.plant import tuning
from stethos.plant.history import RunHistory
from stethos.plant.library import Array
from stethos.plant.residual.expectation import Expectation
from stethos.plant.residual.fit import CLEARING_COST, Fit, Suspect, spans_of, sums_from_each
from stethos.plant.steady import Break, Misreading

ALLOWANCE = 8.0
"""The evidence that a second must exceed to count, which is four deviations."""
MOST_EVIDENCE_A_SECOND = 30.0
"""The most that one second counts. It is below `ALARM`, so two seconds must."""
ALARM = 40.0
"""The summed evidence at which a cause becomes a suspect."""
QUIET_SECOND_COST = 0.3
"""The most that a second counts against a fault with a size, which may be intermittent."""
MOST_AGAINST_A_BREAK = 1e3
"""The most that a second counts against a break, which never lets up."""
ONSET_ALLOWANCE = 2.0
"""The evidence that a second must exceed to draw the onset of a fault with a size earlier."""
ONSET_TIE = 1
"""The evidence within which two onsets are equally likely."""
UNMOVED_SHARE = 0.15
"""A slow sensor's doubt at a break's onset, as a share of the largest effect on it."""
SHORTLIST = 8
"""The most suspects that one test passes on."""
SHORTLIST_SHARE = 0.3
"""The share of the best suspect's evidence that another needs."""
FAULT_COST = 25.0
"""The cost of each fault, besides its prior."""
HOPELESS_COST = 300.0
"""How much more than the best a rival must cost, not to be tried again."""

# Page's CUSUM test of what a fit leaves unexplained, for every cause at once.

_LEAST_PRECISION = 1e-9


def scan(fit: Fit) -> list[Suspect]:
    """The causes that pass the test and come near the best, each with its likeliest onset."""
    causes = fit.expectation.causes
    first = fit.expectation.first_onset
    gains = _gains(fit)[:, first:]
    if not gains.size:
        return []
    is_break = np.array([[isinstance(cause, Break)] for cause in causes.all])
    floors = -np.where(is_break, MOST_AGAINST_A_BREAK, QUIET_SECOND_COST)
    # A second that says nothing of a cause neither counts for it nor against it.
    allowance = np.minimum(np.abs(gains), ALLOWANCE)
    evidence = np.where(is_break, gains - allowance, gains - ALLOWANCE)
    evidence = evidence.clip(floors, MOST_EVIDENCE_A_SECOND)
    sums = sums_from_each(evidence)
    is_alarmed = np.where(is_break, _best_stretches(sums), sums).max(axis=1) > ALARM
    is_alarmed[-len(fit.surprises) :] |= fit.surprises > 0
    blamed = {suspect.cause.component for suspect in fit.suspects}
    scored = []
    for i in np.flatnonzero(is_alarmed):
        cause = causes.all[i]
        if cause.component in blamed:
            continue
        gain = gains[i]
        if not isinstance(cause, Break):
            gain = np.maximum(gain - ONSET_ALLOWANCE, -QUIET_SECOND_COST)
        totals = sums_from_each(gain)
        end = None
        if isinstance(cause, Break):
            totals, end = _until_cleared(totals)
        # Of equally likely onsets, the last.
        onset = first + int(np.flatnonzero(totals >= totals.max() - ONSET_TIE)[-1])
        score = totals.max()
        if isinstance(cause, Misreading) and fit.surprises[cause.sensor]:
            since = fit.history.streams[cause.component].repeating_since
            if cause.sensor in fit.noisy:
                since = min(fit.noisy[cause.sensor].onset, len(fit.residuals) - 1)
            onset = min(max(since, first), onset if score > ALARM else len(fit.residuals) - 1)
            score += tuning.TEMPERING * fit.surprises[cause.sensor]
        scored.append((score, Suspect(cause, onset, end and first + end)))
    scored.sort(key=lambda pair: -pair[0])
    return [onset for score, onset in scored[:SHORTLIST] if score > SHORTLIST_SHARE * scored[0][0]]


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
    signs = np.array([shift.sign for shift in expectation.causes.shifts])[:, None]
    spans = pairwise([*fit.spans.starts, len(residuals)])
    gains = []
    for (start, end), response, breaks in zip(
        spans, fit.responses, expectation.breaks(fit.spans.actual), strict=True
    ):
        left = residuals[start:end].T
        weight = weights[start:end].T
        # A slow sensor has not yet moved at the onset, and must not outvote the quick ones.
        largest = np.abs(breaks).max(axis=0, initial=0)
        lagging = (UNMOVED_SHARE * largest * expectation.is_slow)[:, None] ** 2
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


# The set of causes that best explains a run, and each one's rivals.

MAX_FAULTS = 5


Beaten = set[tuple[frozenset[int], int]]  # the other causes, and a cause that lost beside them


class Rival(NamedTuple):
    """One way to explain what the other suspects leave. It is the last suspect of its fit."""

    cost: float
    fit: Fit


class CauseSearch:
    """A search for causes in the run as it stands. Make a new one when the run has grown."""

    def __init__(self, history: RunHistory, expectation: Expectation, beaten: Beaten) -> None:
        self._history = history
        self._expectation = expectation
        self._beaten = beaten
        self._fits: dict[tuple[tuple[int, int, int | None], ...], Fit] = {}

    def fit(self, suspects: Sequence[Suspect]) -> Fit:
        """The fit of these suspects to the run, which is made once."""
        key = tuple((id(cause), onset, end) for cause, onset, end in suspects)
        if key not in self._fits:
            self._fits[key] = Fit(self._history, self._expectation, suspects)
        return self._fits[key]

    def cost(self, suspects: Sequence[Suspect]) -> float:
        """The misfit that these suspects leave, plus the cost of their number and rarity."""
        rarity = -sum(math.log(sum(cause.priors.values())) for cause, *_ in suspects)
        return self.fit(suspects).cost + FAULT_COST * len(suspects) + tuning.TEMPERING * rarity

    def rivals(self, others: Sequence[Suspect], incumbent: Suspect | None = None) -> list[Rival]:
        """The causes that are worth adding to the others, best first."""
        onsets = scan(self.fit(others))
        company = frozenset(id(other.cause) for other in others)
        onsets[1:] = [
            rival for rival in onsets[1:] if (company, id(rival.cause)) not in self._beaten
        ]
        if incumbent and not any(rival.cause is incumbent.cause for rival in onsets):
            onsets.append(incumbent)
        trials = [[*others, rival] for rival in onsets]
        # One solution of the network serves them all.
        self._expectation.responses([s for t in trials for s in spans_of(self._history, t).actual])
        without = self.cost(others)
        rivals = [Rival(self.cost(trial), self.fit(trial)) for trial in trials]
        rivals.sort(key=lambda fitted: fitted.cost)
        for cost, fit in rivals:
            if cost > min(rivals[0].cost, without) + HOPELESS_COST:
                self._beaten.add((company, id(fit.suspects[-1].cause)))
        return [rival for rival in rivals if rival.cost < without]

    def grown(self, suspects: Sequence[Suspect]) -> list[Suspect]:
        """With causes added, the best first, while any is worth it."""
        while len(suspects) < MAX_FAULTS and (rivals := self.rivals(suspects)):
            suspects = rivals[0].fit.suspects
        return list(suspects)

    def reviewed(self, suspects: Sequence[Suspect]) -> tuple[list[Suspect], list[list[Rival]]]:
        """Each suspect in turn is replaced by the best of its rivals, or dropped."""
        waiting = list(suspects)
        kept = list[Suspect]()
        groups = []
        while waiting:
            incumbent = waiting.pop(0)
            if rivals := self.rivals([*waiting, *kept], incumbent):
                kept.append(rivals[0].fit.suspects[-1])
                groups.append(rivals)
        return kept, groups
