"""The whole group of minimum-cardinality diagnoses."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from stethos._base.budget import Budget
from stethos.circuit.diagnosers.engine import CircuitEngine
from stethos.circuit.diagnosers.group import Group, advice, listing
from stethos.circuit.diagnosers.search import GroupSearch
from stethos.circuit.encoding import GateFault, is_determined
from stethos.circuit.gates import FAULTY, STUCK_AT
from stethos.circuit.graph import Snapshot
from stethos.circuit.schematic import Schematic
from stethos.errors import BudgetError
from stethos.system import Candidate, Candidates, Diagnosis, Observation, System


class Exact(CircuitEngine):
    """The engine that finds every diagnosis of minimum cardinality, as a `Group`.

    >>> from stethos import Netlist
    >>> from stethos.system import Observation
    >>> engine = Exact(Netlist.from_text("INPUT(a)\\nOUTPUT(y)\\nx = NOT(a)\\ny = NOT(x)"))
    >>> engine.observe(Observation(0, {"a": True, "y": False}))
    >>> engine.diagnosis().candidates.probabilities()
    {'x': 0.5, 'y': 0.5}
    """

    is_minimum = False  # whether the last candidates are proved to be of the least size

    def __init__(self, system: System, /, budget: float | None = None) -> None:
        super().__init__(system, budget)
        self._search = GroupSearch(self.graph, self.netlist.stuck_at)

    def _explain(self, evidence: list[Snapshot], budget: Budget) -> Diagnosis:
        self.is_minimum = False
        search = self._search
        try:
            group = search.run(evidence, budget)
        except BudgetError:
            return self._unproved(evidence)
        if group is None:
            return Diagnosis(True, details={"note": "no stuck-at faults explain these readings"})
        self.is_minimum = True
        known = {"cardinality": search.lower_bound, "minimum_proved": True}

        def details() -> dict[str, object]:
            probing = advice(self.netlist, evidence, group, Budget(self.budget))
            return {**known, "fault_probabilities": group.probabilities(), **probing}

        return Diagnosis(True, True, group, search.complete, OnDemand(details))

    def _unproved(self, evidence: list[Snapshot]) -> Diagnosis:
        met: list[list[GateFault]] = [self._search.best] if self._search.best else []
        if not self.netlist.stuck_at or is_determined(self.graph, evidence):
            met.append([(gate, FAULTY) for gate in self._plain_diagnosis(evidence)])
        if not met:
            return Diagnosis(True, complete=False)
        best = min(met, key=len)
        if self.netlist.stuck_at and best[0][1] == FAULTY:
            values = self.graph.simulate(evidence[0], [[gate for gate, _ in best]])
            best = [(gate, STUCK_AT[values[gate]]) for gate, _ in best]
        group = Group(listing([best]), self.graph.gate_name)
        least = max(self._search.lower_bound, 1)
        self.is_minimum = len(best) == least
        details = {"cardinality": len(best), "minimum_proved": self.is_minimum, "at_least": least}
        return Diagnosis(True, True, group, False, details)


class StuckAt(Exact):
    """The exact engine for stuck-at faults, whatever the circuit's own fault model."""

    def __init__(self, system: System, /, budget: float | None = None) -> None:
        if isinstance(system, Schematic):
            system = system.with_stuck_at
        super().__init__(system, budget)


class OnDemand(Mapping[str, object]):
    """Details that cost nothing until someone reads them."""

    def __init__(self, make: Callable[[], dict[str, object]]) -> None:
        self._make = make

    @cached_property
    def _made(self) -> dict[str, object]:
        return self._make()

    def __getitem__(self, key: str) -> object:
        return self._made[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._made)

    def __len__(self) -> int:
        return len(self._made)

    def __reduce__(self) -> tuple[type, tuple[dict[str, object]]]:
        return dict, (self._made,)


# One inspection list in place of a group: the likeliest gates, as far as utility rises.
#
# DXF's utility charges a whole search of the circuit for a missed fault, and one test for a gate
# that is accused in vain. So a list that covers the group is worth more than any member of it.

MOST_WEIGHED = 1024
"""The most members of a group that the utility is averaged over. A larger group is sampled."""


class Cover(Exact):
    """The engine whose one candidate is the list of gates to inspect, the likeliest first.

    >>> from stethos import Netlist
    >>> from stethos.system import Observation
    >>> text = "INPUT(a)\\nOUTPUT(y)\\nx = NOT(a)\\ny = NOT(x)\\n"
    >>> engine = Cover(Netlist.from_text(text + "".join(f"z{i} = NOT(a)\\n" for i in range(9))))
    >>> engine.observe(Observation(0, {"a": True, "y": False}))
    >>> list(engine.diagnosis().candidates[0].faults)
    ['x', 'y']
    """

    def _explain(self, evidence: list[Snapshot], budget: Budget) -> Diagnosis:
        diagnosis = super()._explain(evidence, budget)
        group = diagnosis.candidates
        if not isinstance(group, Group):
            return diagnosis
        ranked = list(_ranked_faults(group))
        utilities = expected_utilities(group, ranked, len(self.graph.gates))
        length = int(utilities.argmax()) + 1
        inspection = Candidates.of([Candidate(dict(ranked[:length]))])
        facts = {"expected_utility": float(utilities[length - 1]), "group_size": group.count}
        details: Mapping[str, object] = OnDemand(lambda: {**diagnosis.details, **facts})
        return diagnosis._replace(candidates=inspection, details=details)


def _ranked_faults(group: Group) -> Iterator[tuple[str, str]]:
    """Each suspect gate in its likelier mode, the likeliest gate first."""
    weights = group.fault_weights()
    modes = dict(sorted(weights, key=weights.__getitem__))
    return ((gate, modes[gate]) for gate in group.probabilities())


def expected_utilities(group: Group, ranked: Sequence[tuple[str, str]], gates: int) -> np.ndarray:
    """The utility of the first 1, 2, ... of these faults, if the truth is in the group."""
    members = list(group) if group.count <= MOST_WEIGHED else group.sample(MOST_WEIGHED)
    place = {fault: position for position, fault in enumerate(ranked)}
    holds = np.zeros((len(members), len(ranked)), np.int32)
    for row, member in zip(holds, members, strict=True):
        row[[place[fault] for fault in member.faults.items() if fault in place]] = 1
    covered = holds.cumsum(axis=1)
    listed = np.arange(1, len(ranked) + 1)
    missed = len(members[0].faults) - covered
    accused = listed - covered
    tests = missed * (gates - listed + 1) / (missed + 1) + accused * (listed + 1) / (accused + 1)
    utilities: np.ndarray = 1 - tests.mean(axis=0) / gates
    return utilities


# Troubleshooting: measure the best net, diagnose again, and repeat.


class Isolation(NamedTuple):
    """The measurements that `isolate` made, and the diagnosis after them."""

    probes: dict[str, bool]  # in the order of measurement
    diagnosis: Diagnosis


def isolate(
    netlist: System,
    observations: Iterable[Observation],
    measure: Callable[[str], bool],
    budget: float | None = None,
) -> Isolation:
    """Probe until one candidate is left, or no net tells the rest apart.

    `measure` reads a net under the inputs of the last observation, which should show a symptom.
    """
    engine = Exact(netlist, budget)
    time = 0.0
    probes = dict[str, bool]()
    for observation in observations:
        engine.observe(observation)
        time = observation.time
    while isinstance(best := engine.diagnosis().details.get("next_probe"), Mapping):
        if (net := best["net"]) in probes:
            break
        probes[net] = measure(net)
        engine.observe(Observation(time, {net: probes[net]}))
    return Isolation(probes, engine.diagnosis())
