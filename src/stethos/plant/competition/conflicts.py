"""The General Diagnostic Engine on interval constraints, as in NGDE and RODON.

A smallest set of parts that hits every known conflict is a diagnosis, or else yields a new conflict
(de Kleer and Williams, "Diagnosing multiple faults", 1987). NGDE stops at the smallest such sets,
and only then asks which fault modes fit them. RODON accepts a set only if fault modes verify it.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, islice, pairwise, product

import numpy as np

from stethos.plant import tuning
from stethos.plant.competition.intervals import IntervalConstraint, network_of
from stethos.plant.competition.window import CauseSet, SteadyWindow, WindowDiagnoser, tared
from stethos.plant.history import Setting
from stethos.plant.steady import Break, Misreading, SteadyModel
from stethos.system import System

SENSOR_ERROR_SHARE = 0.6
"""The share of the model's error that a reading's interval takes. The laws' intervals have more."""
SIZE_RANGES = (0, 0.5, 0.7, 0.85, 1)
"""Where a shift's sizes are cut into ranges, as shares of their number."""
MOST_SIZES_TRIED = 24
"""The most combinations of those ranges that are tried for one diagnosis."""
UNFIT_ODDS = 0.05
"""The odds of a diagnosis that no fault mode fits, against one that some does."""


class WindowConstraints:
    """One window as constraints, and the questions that can be put to it."""

    def __init__(self, model: SteadyModel, start: SteadyWindow, window: SteadyWindow) -> None:
        self._model = model
        self._network = network_of(model, window.setting)
        self._seconds = window.second - start.second
        seen = tared(model, start, window)
        error = model.error(seen.residuals, seen.levels) * SENSOR_ERROR_SHARE
        margin = np.hypot(tuning.ALARM_DEVIATIONS * seen.spread, error)
        self.is_nominal = bool((np.abs(seen.residuals) < margin).all())
        bounds = (seen.levels - margin).tolist(), (seen.levels + margin).tolist()
        self._readings = self._network.readings(*bounds)
        self.frozen = [self._readings[i].part for i in np.flatnonzero(window.is_frozen)]
        self._causes = {
            self._network.bits[name]: causes for name, causes in model.causes_of.items()
        }
        self.checks = 0

    def conflict(self, suspended: int, faults: Sequence[IntervalConstraint] = ()) -> int | None:
        """Other parts that cannot all be healthy, or None. Only those with fault modes count."""
        self.checks += 1
        conflict = self._network.conflict(self._readings, self._seconds, suspended, faults)
        return None if conflict is None else conflict & ~suspended & sum(self._causes)

    def causes(self, parts: int) -> Iterator[tuple[int, ...]]:
        """Each choice of a cause for every one of these parts."""
        return product(*(self._causes[part] for part in _single_parts(parts)))

    def fits(self, parts: int, causes: Sequence[int]) -> bool:
        """Whether the parts, failed by these causes at some sizes, agree with the readings."""
        choices = islice(product(*map(self._behaviours, causes)), MOST_SIZES_TRIED)
        return any(self.conflict(parts, [*chain(*choice)]) is None for choice in choices)

    def _behaviours(self, position: int) -> list[list[IntervalConstraint]]:
        cause = self._model.causes.all[position]
        if isinstance(cause, Misreading):
            return [[]]
        if isinstance(cause, Break):
            return [self._network.fault(cause.component, cause.row, (cause.value,))]
        # In ranges, since over one wide range the quantities that a size ties would come apart.
        edges = [round(share * (tuning.SIZES_A_SIGN - 1)) for share in SIZE_RANGES]
        return [
            self._network.fault(cause.component, cause.row, (values[first], values[last]))
            for first, last in pairwise(edges)
            for values in self._model.sizes(cause)
        ]


class GeneralDiagnosticEngine(WindowDiagnoser):
    """The diagnoser that gives the minimum hitting sets of the conflicts, as NGDE does."""

    knows_courses = False

    def __init__(self, system: System, /, budget: float | None = None) -> None:
        super().__init__(system)
        self._setting: Setting = ()
        self._earlier: list[int] = []  # conflicts from before the last command
        self._conflicts: list[int] = []  # and those since

    def judge(self, window: SteadyWindow) -> list[CauseSet]:
        if window.setting != self._setting:
            self._setting = window.setting
            self._earlier = self._conflicts
        evidence = WindowConstraints(self.model, self.windows.start(), window)
        if not evidence.frozen and (evidence.is_nominal or evidence.conflict(0) is None):
            return []
        # A conflict from a moment of transition may be false. So those since the last command
        # are kept only while one part can meet them.
        has_one_part = any(hitting_sets(self._conflicts, 1))
        self._conflicts = [*(self._conflicts if has_one_part else self._earlier), *evidence.frozen]
        for size in range(1, tuning.MOST_FAULTS + 1):
            sets = [
                causes
                for parts in self._diagnoses(evidence, size)
                for causes in self._with_modes(evidence, parts)
            ]
            if sets:
                self.is_complete = evidence.checks <= tuning.MOST_CHECKS
                self._conflicts = list(dict.fromkeys(self._conflicts))
                return self._preferred(sets)
        self._conflicts = self._earlier
        if self.diagnosis().detected:
            return []
        self.is_complete = False
        return [CauseSet()]

    def _diagnoses(self, evidence: WindowConstraints, size: int) -> Iterator[int]:
        """The sets of so many parts whose suspension leaves no conflict."""
        tried: set[int] = set()
        while fresh := sorted(set(hitting_sets(self._conflicts, size)) - tried):
            for parts in fresh:
                tried.add(parts)
                if evidence.checks > tuning.MOST_CHECKS:
                    return
                if all(parts & conflict for conflict in self._conflicts):
                    conflict = evidence.conflict(parts)
                    if conflict is None:
                        yield parts
                    elif conflict:
                        self._conflicts.append(conflict)

    def _with_modes(
        self, evidence: WindowConstraints, parts: int
    ) -> list[tuple[tuple[int, ...], bool]]:
        """The causes that a diagnosis may stand for, each with whether its modes fit."""
        return [(causes, evidence.fits(parts, causes)) for causes in evidence.causes(parts)]

    def _preferred(self, ranked: list[tuple[tuple[int, ...], bool]]) -> list[CauseSet]:
        fitting = {tuple(sorted(causes)) for causes, fits in ranked if fits}
        return [
            CauseSet(causes, odds if causes in fitting else odds * UNFIT_ODDS)
            for causes, odds, _ in self.by_priors(causes for causes, _ in ranked)
        ]


class VerifyingEngine(GeneralDiagnosticEngine):
    """The diagnoser that keeps only the hypotheses that fault modes verify, as RODON does."""

    knows_courses = True

    def _with_modes(
        self, evidence: WindowConstraints, parts: int
    ) -> list[tuple[tuple[int, ...], bool]]:
        return [(causes, fits) for causes, fits in super()._with_modes(evidence, parts) if fits]


def hitting_sets(conflicts: Sequence[int], size: int, chosen: int = 0) -> Iterator[int]:
    """Sets of at most `size` more parts that meet each conflict. All minimal ones are among them.

    >>> sorted(hitting_sets([0b011, 0b110], 1)), sorted(set(hitting_sets([0b011, 0b110], 2)))
    ([2], [2, 3, 5])
    """
    missed = [conflict for conflict in conflicts if not conflict & chosen]
    if not missed:
        yield chosen
    elif size:
        for part in _single_parts(min(missed, key=int.bit_count)):
            yield from hitting_sets(missed, size - 1, chosen | part)


def _single_parts(parts: int) -> Iterator[int]:
    """The mask of each part in a set."""
    while parts:
        lowest = parts & -parts
        yield lowest
        parts ^= lowest
