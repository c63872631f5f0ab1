"""The minimum group of many snapshots, with the solver shown only a few.

A diagnosis of all the snapshots is one of any few. So where some minimum diagnoses of a few
explain the rest too, these are the minimum diagnoses of all, and simulation finds them. Where none
does, the snapshots that refuted most of them join the few. Single faults need no solver: the first
candidates are all of them.
"""

from collections.abc import Sequence
from functools import lru_cache
from random import Random

from stethos._base.budget import Budget
from stethos.circuit.diagnosers.factoring import Factoring
from stethos.circuit.diagnosers.group import Group, listing
from stethos.circuit.encoding import ConeEncoding, GateFault, Minimiser
from stethos.circuit.gates import FAULTY, STUCK_AT
from stethos.circuit.graph import Graph, Snapshot
from stethos.circuit.readings import FaultChecker, is_nominal
from stethos.errors import BudgetError

# Which of many candidates explain a snapshot, by one simulation with a bit for each case.

Faults = tuple[GateFault, ...]

MOST_CASES = 1 << 16
_MOST_BITS = 1 << 29  # in the words of all nets together


def capacity(graph: Graph, size: int, stuck_at: bool) -> int:
    """How many candidates of this size one sieve can hold."""
    cases = min(MOST_CASES, _MOST_BITS // len(graph.nets))
    return cases if stuck_at else cases >> size


class Sieve:
    """Candidates of one size, ready to be tried on snapshots.

    A stuck-at candidate is one case. A weak one has a case for each subset of its gates that may
    act up, and the cases of one subset form a block, with a bit for each candidate.
    """

    def __init__(self, graph: Graph, candidates: Sequence[Faults]) -> None:
        self.candidates = candidates
        self._graph = graph
        self._is_weak = candidates[0][0][1] == FAULTY
        count = len(candidates)
        size = len(candidates[0])
        self._blocks = 1 << size if self._is_weak else 1
        self._ones = (1 << count * self._blocks) - 1
        self._flips: dict[int, int] = {}
        self._stuck: dict[int, list[int]] = {}  # the cases in which a gate is low, and high
        for position in range(size):
            holders: dict[GateFault, int] = {}
            for bit, faults in enumerate(candidates):
                holders[faults[position]] = holders.get(faults[position], 0) | 1 << bit
            starts = sum(
                1 << subset * count for subset in range(self._blocks) if subset >> position & 1
            )
            for (gate, mode), bits in holders.items():
                if self._is_weak:
                    self._flips[gate] = self._flips.get(gate, 0) | bits * starts
                else:
                    self._stuck.setdefault(gate, [0, 0])[STUCK_AT.index(mode)] |= bits

    def explaining(self, snapshot: Snapshot, budget: Budget) -> list[Faults]:
        """The candidates that can give these readings. Unread inputs may need the solver."""
        passed = self._simulated(snapshot)
        if all(passed) or self._graph.is_driven_by(snapshot):
            return [faults for faults, ok in zip(self.candidates, passed, strict=True) if ok]
        suspects = {gate for faults in self.candidates for gate, _ in faults}
        checker = FaultChecker(self._graph, [snapshot], sorted(suspects), budget)
        return [
            faults
            for faults, ok in zip(self.candidates, passed, strict=True)
            if ok or checker.allows_modes(dict(faults))
        ]

    def _simulated(self, snapshot: Snapshot) -> list[bool]:
        """For each candidate, whether it gives the readings when every unread input is 0."""
        graph = self._graph
        ones = self._ones
        words = [ones * snapshot.get(net, 0) for net in graph.sources] + [0] * len(graph.gates)
        start = graph.gates.start
        for gate, (low, high) in sorted(self._stuck.items()):
            graph.evaluate(words, range(start, gate + 1), ones, {})
            words[gate] = words[gate] & ~low | high
            start = gate + 1
        graph.evaluate(words, range(start, graph.gates.stop), ones, self._flips)
        wrong = 0
        for net, value in snapshot.items():
            wrong |= words[net] ^ ones if value else words[net]
        count = len(self.candidates)
        width = count * self._blocks
        while width > count:  # a candidate fails only if it does in every block
            width //= 2
            wrong &= wrong >> width
        return [digit == "0" for digit in f"{wrong:0{count}b}"[::-1]]


@lru_cache(maxsize=1)
def single_faults(graph: Graph, stuck_at: bool) -> Sieve | None:
    """The sieve of every single fault, unless there are too many."""
    modes = STUCK_AT if stuck_at else (FAULTY,)
    if not 0 < len(graph.gates) * len(modes) <= capacity(graph, 1, stuck_at):
        return None
    return Sieve(graph, [((gate, mode),) for gate in graph.gates for mode in modes])


# The minimum group of many snapshots, with the solver shown only a few.

_SAMPLED = 256  # of a group that is too large to list, to choose snapshots by


class GroupSearch:
    """The search of one run. It keeps what it has found, since evidence only grows.

    Snapshots are known by their `id`, and are held so that it stays theirs.
    """

    def __init__(self, graph: Graph, stuck_at: bool) -> None:
        self._graph = graph
        self._stuck_at = stuck_at
        self._shown: dict[int, Snapshot] = {}  # to the solver
        self._passed: dict[int, Snapshot] = {}  # those that all in the sieve explain
        self._refuted: dict[int, int] = {}  # how many candidates each snapshot ruled out
        self._sieve: Sieve | None = None
        self._is_sample = False  # whether the sieve has only some of the solver's group
        self._has_begun = False
        self._is_impossible = False
        self.lower_bound = 0
        self.complete = True
        self.best: list[GateFault] | None = None  # the smallest diagnosis of a search cut short

    def run(self, evidence: list[Snapshot], budget: Budget) -> Group | None:
        """The minimum diagnoses, or None if there are none. It may raise `BudgetError`."""
        self.best = None
        self.complete = True
        if self._is_impossible:
            return None
        if not self._has_begun and self._graph.is_driven_by(evidence[0]):
            self._sieve = single_faults(self._graph, self._stuck_at)
        self._has_begun = True
        while True:
            survivors = self._sifted(evidence, budget)
            if survivors and not self._is_sample:
                self.lower_bound = len(survivors[0])
                return self._listed(survivors)
            if len(evidence) == 1:
                return self._solved(evidence, evidence, budget)
            shown = self._widened(evidence, budget)
            group = self._solved(shown, evidence, budget)
            if group is None or not self.complete:
                return group and self._salvaged(group, shown, evidence)
            self._load(group, shown)
            if self._is_sample and len(shown) == len(evidence):
                return group

    def _solved(
        self, shown: list[Snapshot], evidence: list[Snapshot], budget: Budget
    ) -> Group | None:
        encoding = ConeEncoding(self._graph, shown, self._stuck_at, budget)
        minimiser = Minimiser(encoding)
        try:
            model = minimiser.run()
        finally:
            self.lower_bound = max(self.lower_bound, minimiser.lower_bound)
            self.best = minimiser.best if len(shown) == len(evidence) else None
        if model is None:
            self._is_impossible = True
            return None
        factoring = Factoring(encoding)
        root = factoring.group(model)
        self.complete = factoring.complete
        return Group(root, self._graph.gate_name)

    def _load(self, group: Group, shown: list[Snapshot]) -> None:
        """Put the solver's group in the sieve, or a sample if it is too large."""
        room = capacity(self._graph, len(group.member(0)), self._stuck_at)
        self._is_sample = group.count > room
        positions = list(range(min(group.count, room)))
        if self._is_sample:
            random = Random(0)
            positions = [random.randrange(group.count) for _ in range(min(room, _SAMPLED))]
        members = sorted(map(group.member, positions))
        self._sieve = Sieve(self._graph, members) if members else None
        self._passed = {id(snapshot): snapshot for snapshot in shown}
        self._refuted = {}

    def _sifted(self, evidence: list[Snapshot], budget: Budget) -> list[Faults]:
        """Those in the sieve that explain all the evidence."""
        for snapshot in evidence:
            if self._sieve and id(snapshot) not in self._passed:
                budget.check()
                left = self._sieve.explaining(snapshot, budget)
                self._passed[id(snapshot)] = snapshot
                if refuted := len(self._sieve.candidates) - len(left):
                    self._refuted[id(snapshot)] = refuted
                    self._sieve = Sieve(self._graph, left) if left else None
        return list(self._sieve.candidates) if self._sieve else []

    def _widened(self, evidence: list[Snapshot], budget: Budget) -> list[Snapshot]:
        """The snapshots for the solver: at most twice as many as before, or else all."""
        shown = [snapshot for snapshot in evidence if id(snapshot) in self._shown]
        rest = [snapshot for snapshot in evidence if id(snapshot) not in self._shown]
        telling = [snapshot for snapshot in rest if id(snapshot) in self._refuted]
        if all(is_nominal(self._graph, snapshot, budget) for snapshot in shown):
            others = telling[::-1] + rest
            added = [next(other for other in others if not is_nominal(self._graph, other, budget))]
        elif telling:
            # The last one refuted all that were left, however few.
            others = sorted(telling[:-1], key=lambda snapshot: -self._refuted[id(snapshot)])
            added = [telling[-1], *others][: len(shown)]
        else:
            added = rest
        self._shown = {id(snapshot): snapshot for snapshot in shown + added}
        return [snapshot for snapshot in evidence if id(snapshot) in self._shown]

    def _salvaged(self, group: Group, shown: list[Snapshot], evidence: list[Snapshot]) -> Group:
        """Those of a group cut short that explain all the evidence, by simulation alone."""
        if len(shown) == len(evidence):
            return group
        if all(map(self._graph.is_driven_by, evidence)):
            self._load(group, shown)
            self._is_sample = True
            if survivors := self._sifted(evidence, Budget()):
                return self._listed(sorted(set(survivors)))
        raise BudgetError("the budget ran out")

    def _listed(self, diagnoses: list[Faults]) -> Group:
        return Group(listing(diagnoses), self._graph.gate_name)
