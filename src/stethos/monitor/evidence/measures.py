"""The values of a specification's MEASURE sections, from every moment of a run.

A statistic may depend on another, as in max(abs(y - last(y))). Each such layer is one more pass.
"""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from stethos.monitor.engine.batch import Batch
from stethos.monitor.engine.moments import Moments
from stethos.monitor.evidence import Recording, moment_values
from stethos.runtime.program import Measuring, Program, Statistic, node_of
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
    missed: dict[int, int] = {}
    found: dict[int, float] = {}
    for layer in _layers(program.measuring):
        tallies = _Tallies(layer)
        filled = _filled(program, found)
        for steps, values in moment_values(filled, recording, tallies.nodes, recording.steps):
            tallies.add(steps, values)
        found |= tallies.values()
        missed |= tallies.missed()
    return Measured(_measures(program, found) | dict.fromkeys(skipped), _missed(program, missed))


class LiveMeasures:
    """The measures that one pass finds in bounded memory. The others stay unknown."""

    def __init__(self, program: Program) -> None:
        self._program = program
        layers = _layers(program.measuring) if program.measuring else []
        first_layer = layers[0] if layers else []
        self._tallies = _Tallies([own for own in first_layer if own.how != "percentile"])
        self._moments = Moments(_filled(program, {})) if self._tallies.nodes else None

    def feed(self, steps: Steps) -> None:
        """Take the next steps."""
        if self._moments:
            self._tallies.add(steps, self._moments.feed(steps, self._tallies.nodes))

    def measured(self) -> Measured:
        """The measures of the steps so far."""
        values = _measures(self._program, self._tallies.values())
        return Measured(values, _missed(self._program, self._tallies.missed()))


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


def _filled(program: Program, found: Mapping[int, float]) -> Program:
    """The measures' own program, with the statistics that are found in their places."""
    assert program.measuring
    instructions = list(program.measuring.instructions)
    for node, value in found.items():
        instructions[node] = instructions[node]._replace(parameters=(value,))
    return Program(program.source, tuple(instructions), (), program.inputs)


def _measures(program: Program, found: Mapping[int, float]) -> Measures:
    if program.measuring is None:
        return {}
    nodes = {own.name: own.node for own in program.measuring.measurements}
    no_samples = [np.full(1, np.nan)] * len(program.inputs)
    numbers = Batch(_filled(program, found), ()).feed(no_samples, 1, set(nodes.values()))
    values = {name: float(numbers[node][0]) for name, node in nodes.items()}
    return {name: value if math.isfinite(value) else None for name, value in values.items()}


def _missed(program: Program, by_statistic: Mapping[int, int]) -> dict[str, int]:
    """For each measure, the most steps that one of its statistics passed over."""
    if program.measuring is None:
        return {}
    missed: list[int] = []
    for i, node in enumerate(program.measuring.instructions):
        below = (missed[node_of(operand)] for operand in node.operands)
        missed.append(max(below, default=by_statistic.get(i, 0)))
    return {
        own.name: missed[own.node] for own in program.measuring.measurements if missed[own.node]
    }


class _Tallies:
    """Some statistics, as the steps of one pass come."""

    def __init__(self, statistics: list[Statistic]) -> None:
        self.nodes = {node for own in statistics for node in (own.signal, own.phase)}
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

    def values(self) -> dict[int, float]:
        return {statistic.node: tally.value() for statistic, tally in self._tallies.items()}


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
