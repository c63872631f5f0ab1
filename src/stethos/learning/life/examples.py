"""Rows to learn from: those of the units, and those of copies that wear at other paces.

A life that passes twice as fast has half as long left, so a fleet shows paces that it never had.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from stethos._base import stats
from stethos.learning.life.units import Lives, Unit
from stethos.learning.life.wear import Wear, first_level
from stethos.trace.trace import Samples

_MOST_ROWS = 100_000  # Neighbouring rows are much alike, so more would teach nothing.
_LONGEST_HOLD = 1000  # steps, each of which takes memory in C
_MOST_COPIES = 2000
_MOST_COPIED_ROWS = 10_000_000
_ROWS_OF_A_COPY = 30
_FASTER = (1.3, 50)
_SLOWER = (1 / 4, 1 / 1.3)
_LATEST_CHANGE = 0.9  # of a life
_PLAIN_SHARE = 2 / 3  # of the steps in which wear shows. Before them, it cannot tell a pace.


class Examples(NamedTuple):
    """Rows of features, with the steps that were left as a share of the horizon, up to 1."""

    features: Samples
    left: Samples
    is_exact: Samples  # or else the unit was withdrawn, and had at least that much left
    unit: Samples
    weight: Samples


def joined(parts: Iterable[Examples]) -> Examples:
    """All their rows."""
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))


class Source(NamedTuple):
    """The lives, and how their rows become examples."""

    lives: Lives
    wear: Wear
    ways: Samples  # The networks see only the signals' parts along its columns.
    horizon: float  # in the clock's unit

    @property
    def hold(self) -> int:
        """For how many steps a lower bound stands, so that a requirement on it does not flicker."""
        return min(max(2, self.wear.time_constants[2]), _LONGEST_HOLD)

    @property
    def stride(self) -> int:
        """How many steps lie between the examples of a unit."""
        return math.ceil(sum(len(unit.clock) for unit in self.lives.units) / _MOST_ROWS)

    def units(self) -> Examples:
        """The recorded rows, from each unit's last. Each unit weighs 1, however long it lived."""
        stride = self.stride
        return joined(
            self._rows(unit, number, np.arange(len(unit.clock) - 1, -1, -stride))
            for number, unit in enumerate(self.lives.units)
        )

    def copies(self, showing: int) -> Examples:
        """Rows of the last steps, where wear is `showing`. They weigh what those steps do."""
        showing = math.ceil(_PLAIN_SHARE * showing)
        failed = [(number, unit) for number, unit in enumerate(self.lives.units) if unit.has_failed]
        lengths = np.array([len(unit.clock) for _, unit in failed])
        count = int(np.clip(_MOST_COPIED_ROWS / lengths.mean(), len(failed), _MOST_COPIES))
        generator = np.random.default_rng(0)
        parts, step = [], self.lives.step
        for turn in range(count):
            number, unit = failed[turn % len(failed)]
            rows, change = _at_another_pace(len(unit.clock), generator)
            copy = unit._replace(values=unit.values[rows], clock=step * np.arange(len(rows)))
            late = np.flatnonzero(rows >= max(change, len(unit.clock) - showing))
            parts.append(self._rows(copy, number, generator.choice(late, _ROWS_OF_A_COPY)))
        copies = joined(parts)
        weight = np.minimum(showing / lengths, 1).sum() / count
        return copies._replace(weight=copies.weight * weight)

    def _rows(self, unit: Unit, number: int, rows: Samples) -> Examples:
        parts, age = self.wear.deviations(unit.values) @ self.ways, np.arange(len(unit.clock))
        level, constants = first_level(parts, len(parts)), self.wear.time_constants
        quick, *rises = (stats.lowpass(parts - level, steps) for steps in constants)
        # The first two groups serve only to tell a pace, which may show within a few rows.
        youth = 1 / (1 + age / constants[1])
        features = np.column_stack([quick, youth, level, *rises, np.log(age + constants[2])])
        rows = rows[np.isfinite(features[rows]).all(axis=1)]
        left = np.minimum((unit.clock[-1] - unit.clock[rows]) / self.horizon, 1)
        same = (np.full(len(rows), x) for x in (unit.has_failed, number, 1 / max(len(rows), 1)))
        return Examples(features[rows], left, *same)


def _at_another_pace(length: int, generator: np.random.Generator) -> tuple[Samples, int]:
    """The rows of a life that make up a copy, and the row from which the copy differs."""
    change = int(generator.uniform(0, _LATEST_CHANGE) * length)
    if generator.random() < 1 / 8:  # first seen when it is already worn
        return np.arange(change, length), change
    if generator.random() < 0.4:  # at the other pace from when it was new
        change = 0
    pace = np.exp(generator.uniform(*np.log(_FASTER if generator.random() < 0.7 else _SLOWER)))
    backwards = np.arange(length - 1, change, -pace).round().astype(int)
    return np.concatenate([np.arange(change + 1), backwards[::-1]]), change
