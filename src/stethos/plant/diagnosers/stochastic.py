"""Greedy stochastic search on a propositional model, as in Lydia.

Each climb starts with every part free to be faulty, and heals parts in a random order while the
model stays satisfiable. It ends in a minimal diagnosis, which need not be a minimum one (Feldman,
Provan and van Gemund, "Computing minimal diagnoses by greedy stochastic search", 2008).
"""

from collections.abc import Iterator
from itertools import islice, product
from random import Random

from stethos.plant import tuning
from stethos.plant.diagnosers.qualitative import OK, qualitative_model_of
from stethos.plant.diagnosers.window import CauseSet, SteadyWindow, WindowDiagnoser
from stethos.system import System


class StochasticDiagnoser(WindowDiagnoser):
    """The diagnoser that climbs to minimal diagnoses of the latest symptoms."""

    knows_courses = False

    def __init__(self, system: System, /, budget: float | None = None) -> None:
        super().__init__(system)
        self._discrete = qualitative_model_of(self.plant, False)
        model = self._discrete.model
        self._literals = model.encoding.values
        self._solver = model.encoding.solver()
        self._modes = {
            name: self._literals[model.components[name].variable]
            for name in self.plant.catalog.fault_modes
        }
        self._parts = {modes[OK]: name for name, modes in self._modes.items()}  # by their health
        self._random = Random(0)

    def judge(self, window: SteadyWindow) -> list[CauseSet]:
        values = self._discrete.values(self.windows.start(), window)
        values |= self._discrete.orders(window.setting)
        facts = [self._literals[name][value] for name, value in values.items() if value]
        if self._solver.solve([*facts, *self._parts]):
            return []
        self.is_complete = False  # another climb might find another diagnosis
        climbs = {self._climb(facts) for _ in range(tuning.CLIMBS)}
        fewest = min(map(len, climbs))
        return self.by_priors(
            causes
            for faulty in sorted(climbs)
            if len(faulty) == fewest
            for causes in self._causes(facts, faulty)
        ) or [CauseSet()]

    def _climb(self, facts: list[int]) -> tuple[str, ...]:
        """The parts that one climb leaves faulty."""
        order = self._random.sample(list(self._parts), len(self._parts))
        return tuple(sorted(self._parts[healthy] for healthy in self._solver.refused(order, facts)))

    def _causes(self, facts: list[int], faulty: tuple[str, ...]) -> Iterator[list[int]]:
        """The causes of the modes in which these parts can fail together."""
        assumed = facts + [modes[OK] for name, modes in self._modes.items() if name not in faulty]
        choices = [[(name, m) for m in self._modes[name] if m != OK] for name in faulty]
        for faults in islice(product(*choices), tuning.MOST_CHECKS):
            if self._solver.solve(assumed + [self._modes[name][mode] for name, mode in faults]):
                yield [self._discrete.meanings[fault].cause for fault in faults]
