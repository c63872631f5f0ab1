"""The values of a specification's MEASURE sections, from every moment of a run.

A statistic may depend on another, as in max(abs(y - last(y))). Each such layer is one more pass.
"""

import math
from collections import Counter
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from stethos.monitor.engine.batch import Batch
from stethos.monitor.engine.moments import Moments
from stethos.monitor.engine.plan import SameProgram, plan_for
from stethos.monitor.evidence import Recording, moment_values
from stethos.runtime.program import Instruction, Measuring, Program, Statistic, node_of
from stethos.trace.steps import Steps
from stethos.trace.trace import Samples

Measures = dict[str, float | None]
"""Each measure's value by its name, or None where it is unknown."""

_SUMS = ("sum", "integral", "steps", "arrivals")  # which a single unknown sample makes unknown


class Measured(NamedTuple):
    """A run's measures, and for each that passed over unknown samples, the steps that had them."""

    values: Measures
    missed_steps: dict[str, int]


def measure_run(program: Program, recording: Recording, skipped: Collection[str]) -> Measured:
    """The measures of a recorded run. The `skipped` ones are unknown."""
    if program.measuring is None:
        return Measured({}, {})
    schedule = _schedule(SameProgram(program))
    missed: dict[int, int] = {}
    statistics: dict[int, Samples] = {}
    for layer in schedule.layers:
        tallies = _Tallies(layer)
        chunks = moment_values(
            schedule.program, recording, tallies.nodes, recording.steps, statistics
        )
        for steps, values in chunks:
            tallies.add(steps, values)
        statistics |= tallies.values()
        missed |= tallies.missed()
    return Measured(schedule.values(statistics) | dict.fromkeys(skipped), schedule.missed(missed))


class LiveMeasures:
    """The measures that one pass finds in bounded memory. The others stay unknown."""

    def __init__(self, program: Program) -> None:
        self._schedule = schedule = _schedule(SameProgram(program))
        first_layer = schedule.layers[0] if schedule.layers else []
        self._tallies = _Tallies([s for s in first_layer if s.how != "percentile"])
        nodes = self._tallies.nodes
        self._moments = Moments(schedule.program, nodes) if nodes else None

    def feed(self, steps: Steps) -> None:
        """Take the next steps."""
        if self._moments:
            self._tallies.add(steps, self._moments.feed(steps, self._tallies.nodes))

    def measured(self) -> Measured:
        """The measures of the steps so far."""
        values = self._schedule.values(self._tallies.values())
        return Measured(values, self._schedule.missed(self._tallies.missed()))


class _Schedule(NamedTuple):
    """How a program's measures are computed. A statistic is a constant, once it is found."""

    program: Program  # of the measures' own instructions
    layers: list[list[Statistic]]
    nodes: dict[str, int]  # of each measure

    def values(self, statistics: Mapping[int, Samples]) -> Measures:
        batch = Batch(self.program, (), only=self.nodes.values())
        batch.constants |= statistics
        no_samples = [np.full(1, np.nan)] * len(self.program.inputs)
        numbers = batch.feed(no_samples, 1, set(self.nodes.values()))
        values = {name: float(numbers[node][0]) for name, node in self.nodes.items()}
        return {name: value if math.isfinite(value) else None for name, value in values.items()}

    def missed(self, by_statistic: Mapping[int, int]) -> dict[str, int]:
        """For each measure, the most steps that one of its statistics passed over."""
        missed = Counter(by_statistic)
        for at, _, operands, _ in plan_for(self.program, self.nodes.values()).tasks:
            missed[at] = max((missed[operand] for operand in operands), default=0)
        return {name: missed[node] for name, node in self.nodes.items() if missed[node]}


@lru_cache(8)
def _schedule(key: SameProgram) -> _Schedule:
    measuring = key.program.measuring or Measuring((Instruction("ALWAYS"),), (), ())
    program = Program(key.program.source, measuring.instructions, (), key.program.inputs)
    nodes = {measurement.name: measurement.node for measurement in measuring.measurements}
    return _Schedule(program, _layers(measuring), nodes)


def _layers(measuring: Measuring) -> list[list[Statistic]]:
    """The statistics in groups, each of which depends only on those before it."""
    statistics = {statistic.node: statistic for statistic in measuring.statistics}
    layers: list[list[Statistic]] = []
    passes: list[int] = []  # that come before each instruction has a value
    for i, node in enumerate(measuring.instructions):
        if i not in statistics:
            passes.append(max((passes[node_of(operand)] for operand in node.operands), default=0))
            continue
        layer = max(passes[statistics[i].signal], passes[statistics[i].phase])
        if layer == len(layers):
            layers.append([])
        layers[layer].append(statistics[i])
        passes.append(layer + 1)
    return layers


class _Tallies:
    """Some statistics, as the steps of one pass come."""

    def __init__(self, statistics: list[Statistic]) -> None:
        self.nodes = {
            node for statistic in statistics for node in (statistic.signal, statistic.phase)
        }
        self._tallies = {statistic: _Tally(statistic) for statistic in statistics}

    def add(self, steps: Steps, values: Mapping[int, Samples]) -> None:
        step_of = steps.step_of
        # Each step counts the same, and its moments share that.
        shares = 1 / np.bincount(step_of)[step_of]
        weights = shares.copy()
        if steps.first == 0 and steps.length > 1:
            # The first step is only the log's first instant, so it counts like the next one.
            weights[step_of == 0] = min(shares[0], shares[np.searchsorted(step_of, 1)])
        for statistic, tally in self._tallies.items():
            signal = np.asarray(values[statistic.signal], np.float64)
            phase = values[statistic.phase]
            is_known = ~np.isnan(signal + phase * 0)
            tally.pass_over(step_of, is_known, phase)
            at = is_known & (phase == 1)
            if at.any():
                with np.errstate(all="ignore"):
                    tally.add(signal[at], steps.first + step_of[at], shares[at], weights[at])

    def missed(self) -> dict[int, int]:
        return {statistic.node: tally.missed for statistic, tally in self._tallies.items()}

    def values(self) -> dict[int, Samples]:
        return {statistic.node: np.array([t.value()]) for statistic, t in self._tallies.items()}


class _Tally:
    """One statistic of the values that count."""

    def __init__(self, statistic: Statistic) -> None:
        self._how = statistic.how
        self._share = statistic.share
        self.missed = 0
        self._has_begun = False
        self._first = math.nan
        self._total = math.nan
        self._sums = np.zeros(3)  # of the weights, and the weighted offsets and their squares
        self._kept: list[tuple[Samples, Samples]] = []

    def pass_over(self, step_of: Samples, is_known: Samples, phase: Samples) -> None:
        """Count the steps with an unknown sample that may count, once one has been known."""
        is_missed = ~is_known & (phase != 0)
        if not self._has_begun:
            self._has_begun = bool(is_known.any())
            is_missed[: is_known.argmax() if self._has_begun else None] = False
        steps = step_of[is_missed]
        self.missed += int(np.count_nonzero(np.diff(steps, prepend=-1)))

    def add(self, values: Samples, step_of: Samples, shares: Samples, weights: Samples) -> None:
        if math.isnan(self._first):
            self._first = float(values[0])
            self._total = self._first if self._how in ("min", "max", "first") else 0.0
        match self._how:
            case "min":
                self._total = min(self._total, values.min())
            case "max":
                self._total = max(self._total, values.max())
            case "last":
                self._total = values[-1]
            case "sum":
                self._total += values @ shares
            case "integral":
                self._total += values[step_of > 0] @ shares[step_of > 0]
            case "steps":
                self._total += len(np.unique(step_of[values == 1]))
            case "arrivals":
                self._total += values.sum()
            case "mean" | "std":
                offsets = values - self._first  # so that a large level drowns no variance
                self._sums += weights.sum(), offsets @ weights, offsets**2 @ weights
            case "percentile":
                self._kept.append((values, weights))

    def value(self) -> float:
        if math.isnan(self._first) or (self.missed and self._how in _SUMS):
            return math.nan
        if self._how == "percentile":
            values, weights = map(np.concatenate, zip(*self._kept, strict=True))
            return _percentile(values, weights, self._share)
        if self._how not in ("mean", "std"):
            return float(self._total)
        weight, offsets, squares = self._sums.tolist()
        offset = offsets / weight
        if self._how == "mean":
            return float(self._first + offset)
        return math.sqrt(max(squares / weight - offset * offset, 0.0))


def _percentile(values: Samples, weights: Samples, share: float) -> float:
    """Linear between the sorted values. With equal weights, it is NumPy's."""
    order = np.argsort(values)
    weights = weights[order]
    middles = np.cumsum(weights) - weights / 2
    wanted = middles[0] + share * (middles[-1] - middles[0])
    return float(np.interp(wanted, middles, values[order]))
