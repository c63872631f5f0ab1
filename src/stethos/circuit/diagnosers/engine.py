"""What the circuit engines share: following the readings, and detection."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from stethos._base.budget import Budget
from stethos._base.document import Document, counted
from stethos.circuit.gates import FAULTY
from stethos.circuit.graph import Snapshot
from stethos.circuit.readings import Readings, is_nominal
from stethos.circuit.schematic import Schematic
from stethos.errors import BudgetError, InputError
from stethos.system import Candidate, Candidates, Diagnosis, Observation, System
from stethos.system.describer import Describer

# A circuit engine's details in words: the number of faults, probes, and the suspects.

SUSPECTS_LISTED = 10


class CircuitDescriber(Describer):
    """The describer of every circuit engine."""

    known = frozenset(["note", "cardinality", "minimum_proved", "at_least"])
    known |= {"next_probe", "probes_to_isolate", "fault_probabilities"}
    known |= {"expected_utility", "group_size"}

    def describe(
        self, document: Document, details: Mapping[str, Any], time_unit: str | None
    ) -> None:
        """Add how many faults it takes, where to probe, and the likeliest gates."""
        document.items(_sentences(details))
        if chances := details.get("fault_probabilities"):
            ranked = sorted(chances.items(), key=lambda pair: -pair[1])[:SUSPECTS_LISTED]
            title = "Suspects"
            if len(ranked) < len(chances):
                title += f", the likeliest {len(ranked)} of {len(chances):,}"
            document.heading(title)
            rows = [[gate, float(f"{chance:.3g}")] for gate, chance in ranked]
            document.table(["gate", "probability"], rows)


def _sentences(details: Mapping[str, Any]) -> Iterator[str]:
    if note := details.get("note"):
        yield f"Note: {note}."
    if size := details.get("cardinality"):
        faults = counted(size, "fault")
        if details.get("minimum_proved"):
            yield f"It takes at least {faults} to explain the readings."
        else:
            bound = f"; it takes at least {details['at_least']}" if "at_least" in details else ""
            yield f"The smallest candidate found has {faults}, which may not be the fewest{bound}."
    if "expected_utility" in details:
        yield (
            f"The candidate is a list of gates to inspect, likeliest first. It is drawn from "
            f"{counted(details['group_size'], 'explanation')}, over which its utility is "
            f"{details['expected_utility']:.2f}."
        )
    if probe := details.get("next_probe"):
        yield (
            f"Measure next: {probe['net']}. {probe['predict_true']:.0%} of the candidates "
            f"expect 1, and {probe['predict_false']:.0%} expect 0."
        )
    if needed := details.get("probes_to_isolate"):
        count = f"at least {needed['at_least']} in the worst case"
        if "mean" in needed:
            count = f"{needed['mean']:.3g} on average, and at most {needed['at_most']}"
        yield f"Probes to isolate the fault: {count}."


# What the circuit engines share: following the readings, and detection.

_FAULT_ODDS = 0.01

_Key = frozenset[tuple[int, bool]]  # a snapshot, in a form that can be looked up


class CircuitEngine(ABC):
    """A diagnoser of a netlist. A subclass says how symptoms are explained."""

    describer = CircuitDescriber()

    def __init__(self, system: System, /, budget: float | None = None) -> None:
        if not isinstance(system, Schematic):
            raise InputError(f"this diagnoser needs a circuit, and {system.catalog.name} is none")
        self.netlist = system
        self.graph = system.graph
        self.budget = budget
        self._readings = Readings(system)
        self._nominal: dict[_Key, bool] = {}
        self._evidence: dict[_Key, Snapshot] = {}
        self._judged: list[Snapshot] = []  # the snapshots that `_evidence` was chosen from
        self._answer: Diagnosis | None = Diagnosis()

    def observe(self, observation: Observation) -> None:
        """Take in readings. The search waits until a diagnosis is asked for."""
        if self._readings.add(observation):
            self._answer = None

    def diagnosis(self, budget: Budget | None = None) -> Diagnosis:
        """The answer so far, found within `budget` or else the engine's own."""
        if self._answer is None:
            budget = budget or Budget(self.budget)
            try:
                evidence = self.evidence(budget)
            except BudgetError:
                self._answer = Diagnosis(not all(self._nominal.values()), complete=False)
            else:
                self._answer = self._explain(evidence, budget) if evidence else Diagnosis()
        return self._answer

    def evidence(self, budget: Budget | None = None) -> list[Snapshot]:
        """The snapshots that constrain the faults.

        A weak fault may always act healthy, so only symptoms count. A stuck gate is taken to have
        been stuck since the first symptom.
        """
        snapshots = self._readings.snapshots
        kept = self._evidence
        judged = self._judged
        if judged and judged[-1] is not snapshots[len(judged) - 1]:  # it has gained readings
            kept.pop(frozenset(judged.pop().items()), None)
        for snapshot in snapshots[len(judged) :]:
            key = frozenset(snapshot.items())
            is_after_sticking = bool(kept) and self.netlist.stuck_at
            if not is_after_sticking and key not in self._nominal:
                self._nominal[key] = is_nominal(self.graph, snapshot, budget)
            if is_after_sticking or not self._nominal[key]:
                kept[key] = kept.pop(key, snapshot)
            judged.append(snapshot)
        return list(kept.values())

    @abstractmethod
    def _explain(self, evidence: list[Snapshot], budget: Budget) -> Diagnosis: ...

    def _plain_diagnosis(self, evidence: list[Snapshot]) -> frozenset[int]:
        return frozenset().union(*map(self.graph.misread_gates, evidence))

    def _weighted(self, diagnoses: Iterable[frozenset[int]]) -> Candidates:
        """Weak diagnoses of any sizes, where each further fault is a hundred times less likely."""
        listed = sorted(map(sorted, set(diagnoses)), key=lambda gates: (len(gates), gates))
        odds = [_FAULT_ODDS ** (len(gates) - len(listed[0])) for gates in listed]
        total = sum(odds)
        names = self.graph.gate_name
        return Candidates.of(
            Candidate({names[gate]: FAULTY for gate in gates}, chance / total)
            for gates, chance in zip(listed, odds, strict=True)
        )
