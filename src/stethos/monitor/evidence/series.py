"""A run's numbers, read again: worst values against their limits, and series for plots."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stethos.monitor.engine import StepEngine, planes
from stethos.monitor.engine.batch import End
from stethos.monitor.engine.moments import operand_value
from stethos.monitor.engine.plan import plan_for
from stethos.monitor.evidence import Recording, moment_values
from stethos.monitor.result import AnOutcome, Counts, Totals
from stethos.runtime import _core
from stethos.runtime.program import Measure, Program, node_of
from stethos.trace.steps import Steps
from stethos.trace.trace import Samples

# One output's verdicts over a whole run.


class Verdicts:
    """Two bits a step. They are padded with true, so the last violation has an end."""

    def __init__(self, padded: planes.Planes, steps: int) -> None:
        self.steps = steps
        self._planes = padded

    def counts(self) -> Counts:
        """How many steps have each verdict."""
        sure, possible = np.bitwise_count(self._planes).sum(axis=1).tolist()
        false = 64 * self._planes.shape[1] - possible
        return Counts(self.steps - false - (possible - sure), false, possible - sure)

    def false_ranges(self) -> NDArray[np.intp]:
        """The first and last step of each maximal false range, as two columns."""
        return _ranges(~self._planes[1])

    def unknown_ranges(self) -> NDArray[np.intp]:
        """The same for the unknown ones."""
        sure, possible = self._planes
        has_unknown = sure != possible
        skipped = int(has_unknown.argmax())  # most runs have some only in their last words
        if not has_unknown[skipped]:
            return np.empty((0, 2), np.intp)
        return _ranges(possible[skipped:] & ~sure[skipped:]) + 64 * skipped

    def codes(self, first: int = 0, steps: int | None = None) -> NDArray[np.uint8]:
        """FALSE, UNKNOWN or TRUE for each of these steps."""
        steps = self.steps if steps is None else steps
        word, skipped = divmod(first, 64)
        words = np.ascontiguousarray(self._planes[:, word : (first + steps + 63) // 64])
        return planes.unpacked(words, skipped + steps)[skipped:]

    def signed(self, margins: NDArray[np.float64]) -> NDArray[np.float64]:
        """These margins with the verdicts' signs, and NaN where a verdict is unknown."""
        out = np.require(margins, requirements=["C", "W"])
        _core.sign_margins(out, self._planes, out)
        return out

    def runs(self) -> tuple[NDArray[np.intp], NDArray[np.uint64]]:
        """The last step of each run of equal verdicts, and that verdict."""
        sure, possible = self._planes
        starts = planes.set_bits(planes.changes(sure) | planes.changes(possible))
        lasts = np.append(starts[(starts > 0) & (starts < self.steps)], self.steps) - 1
        lasts = lasts[lasts >= 0]
        bit = (lasts & 63).astype(np.uint64)
        one = np.uint64(1)
        return lasts, (sure[lasts >> 6] >> bit & one) + (possible[lasts >> 6] >> bit & one)


def _ranges(bits: NDArray[np.uint64]) -> NDArray[np.intp]:
    ranges = planes.set_bits(planes.changes(bits)).reshape(-1, 2)
    ranges[:, 1] -= 1
    return ranges


# A run's numbers, read again: worst values against their limits, and series for plots.


class Replayable(Totals[AnOutcome]):
    """The totals of a run that has kept its steps and verdicts."""

    program: Program
    end: End
    recording: Recording
    outputs: list[Verdicts]


class Worst(NamedTuple):
    """The value that came nearest to its limit, or went furthest past it."""

    quantity: str
    value: float
    relation: str
    limit: float
    step: int

    @property
    def is_within(self) -> bool:
        """Whether it keeps to its limit."""
        if self.value == self.limit:
            return "=" in self.relation
        return (self.value < self.limit) == (self.relation[0] == "<")


class Limited(NamedTuple):
    """A limit, and where it applies: over some steps, or else while its premise holds."""

    measure: Measure
    steps: tuple[int, int] | None = None


class Series(NamedTuple):
    steps: Samples
    values: Samples


def replayed(
    result: Replayable[Any], nodes: Collection[int]
) -> Iterator[tuple[int, int, dict[int, Samples]]]:
    """Each chunk's first step and length, and these nodes' numbers at the end of each step."""
    for steps, numbers in moment_values(result.program, result.recording, nodes, result.steps):
        ends = steps.ends
        yield steps.first, steps.length, {node: values[ends] for node, values in numbers.items()}


def limits_of(result: Replayable[Any]) -> dict[str, list[Limited]]:
    """For each requirement, the limits that it sets wherever its premise holds."""
    judged = (outcome for outcome in result.values() if outcome.status != "skipped")
    return {outcome.name: list(map(Limited, outcome.requirement.measures)) for outcome in judged}


def worst_values(
    result: Replayable[Any], limited: Mapping[str, Sequence[Limited]]
) -> dict[str, Worst]:
    """For each of these requirements, the value that fared worst against one of its limits."""
    program = result.program
    judged = [result[name] for name, limits in limited.items() if limits]
    if not judged:
        return {}
    nodes = {n for limits in limited.values() for m, _ in limits for n in (m.value, m.limit)}
    if result.recording.has_moments:
        lags = plan_for(program).lags
        premises = (o.requirement.premise for o in judged)
        nodes_of_premises = (node_of(program.outputs[at]) for at in premises if at is not None)
        nodes |= {node for node in nodes_of_premises if node not in lags}
    best: dict[str, tuple[float, Worst]] = {}
    for steps, numbers in moment_values(program, result.recording, nodes, result.steps):
        for outcome in judged:
            applies = _premise_holds(result, outcome.requirement.premise, steps, numbers)
            for measure, span in limited[outcome.name]:
                if span and (span[1] < steps.first or span[0] >= steps.first + steps.length):
                    continue
                if span:
                    step_of = steps.first + steps.step_of
                    applies = (span[0] <= step_of) & (step_of <= span[1])
                values = numbers[measure.value]
                limits = numbers[measure.limit]
                with np.errstate(invalid="ignore"):
                    excess = (values - limits) / np.where(limits == 0, 1, np.abs(limits))
                excess = np.where(
                    applies, excess if measure.relation[0] == "<" else -excess, np.nan
                )
                if np.isnan(excess).all():
                    continue
                at = int(np.nanargmax(excess))
                if outcome.name in best and excess[at] <= best[outcome.name][0]:
                    continue
                step = steps.first + (at if steps.moments is None else int(steps.moments[at]))
                value = float(values[at])
                worst = Worst(measure.text, value, measure.relation, float(limits[at]), step)
                best[outcome.name] = excess[at], worst
    return {name: worst for name, (_, worst) in best.items()}


def _premise_holds(
    result: Replayable[Any], premise: int | None, steps: Steps, values: dict[int, Samples]
) -> Samples:
    if premise is None:
        return np.ones(1, bool)
    reference = result.program.outputs[premise]
    if node_of(reference) in values:
        return np.asarray(operand_value(values, reference) == planes.TRUE)
    holds = result.outputs[premise].codes(steps.first, steps.length) == planes.TRUE
    return np.asarray(holds if steps.moments is None else holds[steps.moments])


def envelopes(
    result: Replayable[Any],
    nodes: Collection[int],
    points: int,
    exact: Mapping[int, Sequence[tuple[int, int]]] | None = None,
) -> dict[int, Series]:
    """About `points` samples a node: each stretch's lowest and highest, so no spike is lost.

    In its `exact` ranges of steps, a node keeps every sample that shapes its line.
    """
    steps_a_stretch = 2 * result.steps / points
    parts: dict[int, list[Series]] = {node: [] for node in nodes}
    for steps, numbers in moment_values(result.program, result.recording, nodes, result.steps):
        step_of = steps.first + steps.step_of
        width = max(1, math.ceil(steps_a_stretch * len(step_of) / steps.length))
        for node, values in numbers.items():
            kept = [extremes(np.asarray(values, np.float64), width)]
            for first, last in (exact or {}).get(node, ()):
                kept.append(np.arange(*np.searchsorted(step_of, [first, last + 1])))
            at = _corners(values, np.unique(np.concatenate(kept)))
            parts[node].append(Series(step_of[at], values[at]))
    return {
        node: Series(*(np.concatenate(column) for column in zip(*pieces, strict=True)))
        for node, pieces in parts.items()
    }


def subformula_verdicts(
    result: Replayable[Any], references: Collection[int]
) -> dict[int, Verdicts]:
    """Whether each of these parts of formulas holds throughout each step."""
    if not references:
        return {}
    kept = {node_of(reference) for reference in references}
    engine = StepEngine(result.program, result.recording.has_moments, kept)
    for steps in result.recording.replay(result.steps):
        engine.feed(steps)
    engine.close(result.end)
    return {reference: Verdicts(engine.whole(reference), result.steps) for reference in references}


def extremes(values: Samples, width: int) -> Samples:
    """The positions of the lowest and the highest in each stretch of this width."""
    grid = np.pad(values, (0, -len(values) % width), mode="edge").reshape(-1, width)
    unknown, starts = np.isnan(grid), np.arange(len(grid)) * width
    lowest = np.where(unknown, np.inf, grid).argmin(axis=1)
    highest = np.where(unknown, -np.inf, grid).argmax(axis=1)
    at = np.unique(np.concatenate([starts + lowest, starts + highest, [0, len(values) - 1]]))
    return _corners(values, at)


def _corners(values: Samples, at: Samples) -> Samples:
    """These positions, without the middles of flat stretches, which add nothing to a line."""
    kept = values[at]
    is_flat = np.concatenate(
        [[False], (kept[:-2] == kept[1:-1]) & (kept[1:-1] == kept[2:]), [False]]
    )
    return np.asarray(at[~is_flat[: len(at)]])
