"""Observations of rising minimum cardinality.

This is Algorithm 1 of Feldman and others, "Empirical evaluation of diagnostic algorithm
performance using a generic framework" (2010). Flips accumulate, and the cardinality is exact
where the paper estimates it with SAFARI.
"""

from collections.abc import Iterator
from itertools import islice
from random import Random

from stethos._base.budget import Budget
from stethos.circuit.encoding import ConeEncoding, Minimiser
from stethos.circuit.gates import FAULTY, STUCK_AT
from stethos.circuit.graph import Graph, Snapshot
from stethos.circuit.schematic import Schematic
from stethos.errors import BudgetError, InputError
from stethos.system import Fault, Observation, Scenario

_INJECTED_AT = 5000
_OBSERVED_AT = 6000
_SLICES = 30  # for one observation; a count, not a time, so that a seed repeats
_PATIENCE = 50  # repeated observations in a row, after which a small circuit has no new ones


def rising_scenarios(netlist: Schematic, count: int, seed: int) -> Iterator[Scenario]:
    """Seeded scenarios in series, in each of which the least number of faults rises."""
    graph = netlist.graph
    outputs = [net for net in map(netlist.net, netlist.outputs) if net in graph.gates]
    if not outputs:
        raise InputError(f"no gate of {netlist.name} drives an output")

    def named(snapshot: Snapshot) -> dict[str, bool]:
        return {graph.nets[net]: value for net, value in snapshot.items()}

    def scenario(number: int, nominal: Snapshot, seen: Snapshot, gates: list[int]) -> Scenario:
        values = graph.simulate(seen, [gates])
        modes = [STUCK_AT[values[gate]] if netlist.stuck_at else FAULTY for gate in gates]
        names = map(graph.gate_name.__getitem__, gates)
        faults = tuple(Fault(_INJECTED_AT, *fault) for fault in zip(names, modes, strict=True))
        observations = [Observation(0, named(nominal)), Observation(_OBSERVED_AT, named(seen))]
        return Scenario(f"{netlist.name}.{number:03}", observations, faults, "ms")

    cases = islice(_cases(graph, outputs, Random(seed)), count)
    return (scenario(number, *case) for number, case in enumerate(cases))


def _cases(
    graph: Graph, outputs: list[int], random: Random
) -> Iterator[tuple[Snapshot, Snapshot, list[int]]]:
    given = set[bytes]()
    repeats = 0
    while True:
        nominal = {net: random.random() < 0.5 for net in graph.sources}
        values = graph.simulate(nominal)
        nominal |= {net: bool(values[net]) for net in outputs}
        seen = nominal
        cardinality = 0
        for output in random.sample(outputs, len(outputs)):
            seen = {**seen, output: not seen[output]}
            try:
                gates = _a_minimum(graph, seen, random)
            except BudgetError:
                break
            if len(gates) > cardinality:
                cardinality = len(gates)
                key = bytes(seen.values())
                repeats = repeats + 1 if key in given else 0
                if not 0 < repeats < _PATIENCE:
                    given.add(key)
                    yield nominal, seen, gates
        if not cardinality and (repeats := repeats + 1) > 2 * _PATIENCE:
            raise BudgetError("the search for a minimum diagnosis is too hard in this circuit")


def _a_minimum(graph: Graph, snapshot: Snapshot, random: Random) -> list[int]:
    encoding = ConeEncoding(graph, [snapshot], False, Budget(slices=_SLICES))
    minimiser = Minimiser(encoding)
    minimiser.run()
    dominators = {gate for gate, _ in minimiser.best or ()}
    values = graph.simulate(snapshot, [dominators])
    return [
        random.choice(list(graph.culprits(cone, [values[net] for net in cone.inputs])))
        for cone, _, _ in encoding.parts
        if cone.gates[-1] in dominators
    ]
