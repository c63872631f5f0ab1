"""Interval-valued prediction over hybrid modes, as in HyDE-S.

A candidate gives each component a mode, and a shifted parameter a range. It predicts an interval
for each reading. The sensors outside theirs are its conflict, and its successors are the faults
that would bring some of them in (Narasimhan and Brownston, "HyDE", 2007).
"""

from operator import attrgetter
from typing import NamedTuple

import numpy as np

from stethos.plant import tuning
from stethos.plant.competition.window import (
    CauseSet,
    Flags,
    SteadyWindow,
    Tared,
    WindowDiagnoser,
    tared,
)
from stethos.plant.history import Setting
from stethos.plant.library import Array
from stethos.system import System

HYBRID_BEAM = 3
"""The candidates of each generation that are expanded."""


class _Candidate(NamedTuple):
    """Faults of components, and the sensors that must then be faulty too."""

    values: tuple[tuple[int, float], ...] = ()  # each cause, with its parameter's value
    conflict: frozenset[int] = frozenset()

    @property
    def size(self) -> int:
        return len(self.values) + len(self.conflict)

    @property
    def key(self) -> tuple[frozenset[int], frozenset[int]]:
        return frozenset(cause for cause, _ in self.values), self.conflict


class HybridDiagnoser(WindowDiagnoser):
    """The diagnoser that keeps the fewest faults whose predicted intervals hold the readings."""

    def __init__(self, system: System, /, budget: float | None = None) -> None:
        super().__init__(system)
        self._setting: Setting = ()
        self._held = [_Candidate()]
        self._roots = self._held  # those held at the last command, which may since hide a fault

    def judge(self, window: SteadyWindow) -> list[CauseSet]:
        if window.setting != self._setting:
            self._setting = window.setting
            self._roots = self._held[:HYBRID_BEAM]
        seen = tared(self.model, self.windows.start(), window)
        candidates = [
            candidate for root in self._roots for candidate in self._search(root, seen, window)
        ]
        fewest = min(candidate.size for candidate in candidates)
        if not fewest:
            return []
        self._held = [candidate for candidate in candidates if candidate.size == fewest]
        return self.by_priors(
            [*causes, *map(self.model.misreading, conflict)]
            for causes, conflict in (candidate.key for candidate in self._held)
        )

    def _search(self, root: _Candidate, seen: Tared, window: SteadyWindow) -> list[_Candidate]:
        """The root and its descendants, of which the best few of each generation are expanded."""
        blamed = window.is_frozen.copy()
        blamed[list(root.conflict)] = True
        changes = self._changes(root, seen)
        outside = self._outside(seen, changes, changes) | blamed
        frontier = [root._replace(conflict=_positions(outside))]
        visited = {frontier[0].key: frontier[0]}
        for _ in range(tuning.MOST_FAULTS):
            fewest = min(candidate.size for candidate in visited.values())
            successors = {
                child.key: child
                for parent in frontier
                if parent.conflict - _positions(blamed) and len(parent.values) < fewest
                for child in self._successors(parent, seen, blamed)
                if child.key not in visited
            }
            visited |= successors
            frontier = sorted(successors.values(), key=attrgetter("size"))[:HYBRID_BEAM]
        return list(visited.values())

    def _successors(self, parent: _Candidate, seen: Tared, blamed: Flags) -> list[_Candidate]:
        """For each cause that makes the conflict smaller, its best range of sizes."""
        effects = self.model.effects(self._setting_under(parent))
        changes = self._changes(parent, seen) + effects.changes
        outside = self._outside(seen, changes, changes[effects.smaller]) | blamed
        counts = outside.sum(axis=1)
        misfit = np.abs((seen.residuals - changes) / seen.whole_spread * ~outside).sum(axis=1)
        best: dict[int, _Candidate] = {}
        for row in np.lexsort((misfit, counts)):
            if counts[row] >= len(parent.conflict):
                break
            cause = int(effects.causes[row])
            if cause not in best:
                values = dict(parent.values) | {cause: float(effects.values[row])}
                best[cause] = _Candidate(tuple(sorted(values.items())), _positions(outside[row]))
        return list(best.values())

    def _setting_under(self, candidate: _Candidate) -> Setting:
        forced = {self.model.physical[cause].row: value for cause, value in candidate.values}
        return tuple(sorted((dict(self._setting) | forced).items()))

    def _changes(self, candidate: _Candidate, seen: Tared) -> Array:
        return self.model.response(self._setting_under(candidate)).readings - seen.nominal

    def _outside(self, seen: Tared, one: Array, other: Array) -> Flags:
        """Which readings lie outside the prediction, whose change is between these two."""
        margin = tuning.ALARM_DEVIATIONS * seen.whole_spread
        margin = np.hypot(margin, self.model.error(one, seen.nominal + one))
        is_low = seen.residuals < np.minimum(one, other) - margin
        is_high = seen.residuals > np.maximum(one, other) + margin
        return np.asarray(is_low | is_high)


def _positions(flags: Flags) -> frozenset[int]:
    return frozenset(np.flatnonzero(flags).tolist())
