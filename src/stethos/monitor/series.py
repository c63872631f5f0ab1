"""A run's numbers, read again: worst values against their limits, and series for plots."""

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from stethos.monitor import planes
from stethos.monitor.batch import Batch
from stethos.trace.trace import Samples

if TYPE_CHECKING:
    from stethos.monitor.run import Result


class Worst(NamedTuple):
    """The value that came nearest to its limit, or went furthest past it."""

    quantity: str
    value: float
    relation: str
    limit: float
    step: int


class Series(NamedTuple):
    steps: Samples
    values: Samples


def replayed(
    result: "Result", nodes: Collection[int]
) -> Iterator[tuple[int, int, dict[int, Samples]]]:
    """Each chunk's first step and length, and these nodes' numbers."""
    batch = Batch(result.program, ())
    for first, length, inputs in result.recording.replay(result.steps):
        yield first, length, batch.feed(inputs, length, nodes) if nodes else {}


def worst_values(result: "Result") -> dict[str, Worst]:
    """Over the steps at which each requirement's premise holds."""
    measured = [(o, m) for o in result.values() for m in o.requirement.measures]
    best: dict[str, tuple[float, Worst]] = {}
    for first, _, numbers in replayed(result, {n for _, m in measured for n in (m.value, m.limit)}):
        for outcome, measure in measured:
            values, limits = numbers[measure.value], numbers[measure.limit]
            with np.errstate(invalid="ignore"):
                excess = (values - limits) / np.where(limits == 0, 1, np.abs(limits))
            excess = excess if measure.relation[0] == "<" else -excess
            if outcome.requirement.premise is not None:
                applies = result.outputs[outcome.requirement.premise].codes(first, len(values))
                excess = np.where(applies == planes.TRUE, excess, np.nan)
            if outcome.status == "skipped" or np.isnan(excess).all():
                continue
            at = int(np.nanargmax(excess))
            if outcome.name not in best or excess[at] > best[outcome.name][0]:
                value, limit = float(values[at]), float(limits[at])
                worst = Worst(measure.text, value, measure.relation, limit, first + at)
                best[outcome.name] = excess[at], worst
    return {name: worst for name, (_, worst) in best.items()}


def envelopes(result: "Result", nodes: Collection[int], points: int) -> dict[int, Series]:
    """About `points` samples a node: each stretch's lowest and highest, so no spike is lost."""
    width = max(1, -(-2 * result.steps // points))
    parts: dict[int, list[Series]] = {node: [] for node in nodes}
    for first, _, numbers in replayed(result, nodes):
        for node, values in numbers.items():
            at = _extremes(np.asarray(values, np.float64), width)
            parts[node].append(Series(first + at, values[at]))
    return {
        node: Series(*(np.concatenate(each) for each in zip(*pieces, strict=True)))
        for node, pieces in parts.items()
    }


def _extremes(values: Samples, width: int) -> Samples:
    grid = np.pad(values, (0, -len(values) % width), mode="edge").reshape(-1, width)
    unknown, starts = np.isnan(grid), np.arange(len(grid)) * width
    lowest = np.where(unknown, np.inf, grid).argmin(axis=1)
    highest = np.where(unknown, -np.inf, grid).argmax(axis=1)
    at = np.unique(np.concatenate([starts + lowest, starts + highest, [0, len(values) - 1]]))
    kept = values[at]
    # The middle of a flat stretch adds nothing to a line.
    is_flat = np.concatenate(
        [[False], (kept[:-2] == kept[1:-1]) & (kept[1:-1] == kept[2:]), [False]]
    )
    return np.asarray(at[~is_flat[: len(at)]])
