"""The approaches of the 2009 diagnostic competition, to compare the exact engine with."""

from collections.abc import Iterator
from contextlib import suppress
from random import Random

from pysat.card import ITotalizer

from stethos._base.budget import Budget
from stethos.circuit.diagnosers.engine import CircuitEngine
from stethos.circuit.encoding import GateSolver, holds
from stethos.circuit.graph import Snapshot
from stethos.circuit.readings import FaultChecker
from stethos.errors import BudgetError, InputError
from stethos.system import Diagnosis, System

DEFAULT_SECONDS = 10.0


class _Rival(CircuitEngine):
    def __init__(self, system: System, /, budget: float | None = None) -> None:
        super().__init__(system, DEFAULT_SECONDS if budget is None else budget)
        if self.netlist.stuck_at:
            raise InputError("this diagnoser knows only the weak fault model; use exact")


class Safari(_Rival):
    """Greedy stochastic search, as in Lydia: heal gates in random order while that is consistent.

    Each climb ends in a subset-minimal diagnosis, which need not be a minimum one (Feldman, Provan
    and van Gemund, "Computing minimal diagnoses by greedy stochastic search", 2008).
    """

    def __init__(
        self, system: System, /, budget: float | None = None, tries: int = 8, seed: int = 0
    ) -> None:
        super().__init__(system, budget)
        self._tries = tries
        self._seed = seed

    def _explain(self, evidence: list[Snapshot], budget: Budget) -> Diagnosis:
        random = Random(self._seed)
        diagnoses = []
        with suppress(BudgetError):
            checker = FaultChecker(self.graph, evidence, self.graph.gates, budget)
            for _ in range(self._tries):
                diagnoses.append(_climb(checker, random))
        candidates = self._weighted(diagnoses or [self._plain_diagnosis(evidence)])
        return Diagnosis(True, True, candidates, complete=False)


def _climb(checker: FaultChecker, random: Random) -> frozenset[int]:
    """The gates that stay faulty, when all are healed in a random order as far as they can be."""
    gates = {-broken: gate for gate, broken in checker.broken.items()}
    refused = checker.sat.refused(random.sample(list(gates), len(gates)))
    return frozenset(gates[healthy] for healthy in refused)


class HittingSets(_Rival):
    """Conflict-directed search for the minimum diagnoses, as in NGDE and RODON.

    A smallest set that hits all known conflicts is a diagnosis, or else yields a new conflict
    (de Kleer and Williams, "Diagnosing multiple faults", 1987).
    """

    stops_at_minimum = True
    limit = 10_000

    def _explain(self, evidence: list[Snapshot], budget: Budget) -> Diagnosis:
        diagnoses = list[frozenset[int]]()
        complete = False
        with suppress(BudgetError):
            for diagnosis in self._search(
                FaultChecker(self.graph, evidence, self.graph.gates, budget)
            ):
                if len(diagnoses) == self.limit:
                    break
                diagnoses.append(diagnosis)
            else:
                complete = True
        candidates = self._weighted(diagnoses or [self._plain_diagnosis(evidence)])
        return Diagnosis(True, True, candidates, complete)

    def _search(self, checker: FaultChecker) -> Iterator[frozenset[int]]:
        hitter = GateSolver(deadline=checker.sat.deadline)
        chosen = {gate: hitter.new() for gate in checker.broken}
        counter = ITotalizer(list(chosen.values()), ubound=1, top_id=hitter.top)
        size = 0
        added = 0
        has_found = False
        while hitter.solve() and not (has_found and self.stops_at_minimum):
            size += 1
            counter.increase(ubound=size, top_id=max(hitter.top, counter.top_id))
            for clause in counter.cnf.clauses[added:]:
                hitter.add(clause)
            added = len(counter.cnf.clauses)
            while hitter.solve([-literal for literal in counter.rhs[size : size + 1]]):
                model = hitter.model()
                candidate = frozenset(g for g, literal in chosen.items() if holds(model, literal))
                if checker.allows(candidate):
                    has_found = True
                    hitter.add([-chosen[gate] for gate in candidate])
                    yield candidate
                    continue
                excused = set(candidate)
                while conflict := _conflict(checker, excused):
                    hitter.add([chosen[gate] for gate in conflict])
                    excused.update(conflict)


class SubsetMinimal(HittingSets):
    """Every diagnosis that contains no other, smallest first."""

    stops_at_minimum = False


def _conflict(checker: FaultChecker, excused: set[int]) -> list[int]:
    """A minimal set of the other gates that cannot all be healthy, or none."""
    if checker.allows(excused):
        return []
    sat = checker.sat
    core = checker.sat.core()
    needed = list[int]()
    while core:
        tried = core.pop()
        if sat.solve(needed + core):
            needed.append(tried)
    members = set(needed)
    return [gate for gate, literal in checker.broken.items() if -literal in members]
