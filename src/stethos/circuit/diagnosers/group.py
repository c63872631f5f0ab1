"""An ambiguity group in factored form: unions and products of sets of diagnoses."""

import math
from bisect import bisect_right
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import accumulate
from random import Random
from typing import NamedTuple

from stethos._base.budget import Budget
from stethos.circuit.encoding import GateFault, holds, is_determined
from stethos.circuit.graph import Snapshot
from stethos.circuit.readings import FaultChecker
from stethos.circuit.schematic import Schematic
from stethos.errors import BudgetError
from stethos.system import Candidate, Candidates


class OneOf:
    """Diagnoses of a single fault."""

    def __init__(self, faults: Iterable[GateFault]) -> None:
        self.faults = list(faults)
        self.count = len(self.faults)


class Product:
    """Every way to take one diagnosis from each factor. Factors share no gate."""

    def __init__(self, factors: Iterable["Node"]) -> None:
        self.children = list(factors)
        self.count: int = math.prod(child.count for child in self.children)


class Union:
    """The diagnoses of any member. Members share none."""

    def __init__(self, members: Iterable["Node"]) -> None:
        self.children = list(members)
        self.starts: list[int] = [0, *accumulate(child.count for child in self.children)]
        self.count: int = self.starts[-1]


Node = OneOf | Product | Union


class Group(Candidates):
    """Equally likely diagnoses of one size. Nothing here takes time in proportion to `count`."""

    def __init__(self, root: Node, names: Mapping[int, str]) -> None:
        super().__init__(root.count, self._spread)
        self.root = root
        self.names = names
        # A stride of the golden ratio makes the first few a fair picture of the whole group.
        self._stride = self.count * 618_033_988_749_895 // 10**15
        while self.count and math.gcd(self._stride, self.count) != 1:
            self._stride += 1

    def __reduce__(self) -> tuple[type["Group"], tuple[Node, Mapping[int, str]]]:
        return Group, (self.root, self.names)

    def _spread(self) -> Iterator[Candidate]:
        return map(self.__getitem__, range(self.count))

    def __getitem__(self, position: int) -> Candidate:
        faults = self.member(position)
        return Candidate({self.names[gate]: mode for gate, mode in faults}, 1 / self.count)

    def member(self, position: int) -> tuple[GateFault, ...]:
        """A diagnosis, with its gates by number and in order."""
        if not 0 <= position < self.count:
            raise IndexError(f"there are {self.count} candidates")
        faults = []
        pending = [(self.root, position * self._stride % self.count)]
        while pending:
            node, index = pending.pop()
            if isinstance(node, OneOf):
                faults.append(node.faults[index])
            elif isinstance(node, Union):
                member = bisect_right(node.starts, index) - 1
                pending.append((node.children[member], index - node.starts[member]))
            else:
                for factor in node.children:
                    index, place = divmod(index, factor.count)
                    pending.append((factor, place))
        return tuple(sorted(faults))

    def sample(self, count: int, seed: int = 0) -> list[Candidate]:
        """Uniform draws, with replacement."""
        random = Random(seed)
        return [self[random.randrange(self.count)] for _ in range(count)]

    def fault_weights(self) -> dict[tuple[str, str], float]:
        """For each (gate, mode), the share of the diagnoses that have it."""
        # For each node, in how many ways one of its diagnoses extends to a whole one.
        ways: dict[Node, int] = {self.root: 1}
        totals: dict[GateFault, int] = {}
        for node in parents_first(self.root):
            if isinstance(node, OneOf):
                for fault in node.faults:
                    totals[fault] = totals.get(fault, 0) + ways[node]
                continue
            for child in node.children:
                others = node.count // child.count if isinstance(node, Product) else 1
                ways[child] = ways.get(child, 0) + ways[node] * others
        return {(self.names[g], mode): n / self.count for (g, mode), n in sorted(totals.items())}

    def overlaps(self, faults: Container[tuple[str, str]]) -> list[int]:
        """How many diagnoses have 0, 1, ... of these (gate, mode)s, up to the diagnoses' size."""
        counts: dict[Node, list[int]] = {}
        for node in reversed(parents_first(self.root)):
            if isinstance(node, OneOf):
                shared = sum((self.names[gate], mode) in faults for gate, mode in node.faults)
                counts[node] = [node.count - shared, shared]
            elif isinstance(node, Union):
                members = [counts[child] for child in node.children]
                counts[node] = [sum(column) for column in zip(*members, strict=True)]
            else:
                counts[node] = reduce(_convolved, (counts[child] for child in node.children), [1])
        return counts[self.root]

    def probabilities(self) -> dict[str, float]:
        """Each suspect gate's probability of being faulty, highest first."""
        gates: dict[str, float] = {}
        for (gate, _), weight in self.fault_weights().items():
            gates[gate] = gates.get(gate, 0.0) + weight
        return dict(sorted(gates.items(), key=lambda pair: -pair[1]))


def _convolved(left: list[int], right: list[int]) -> list[int]:
    total = [0] * (len(left) + len(right) - 1)
    for i, first in enumerate(left):
        if first:
            for j, second in enumerate(right):
                total[i + j] += first * second
    return total


def listing(diagnoses: Iterable[Iterable[GateFault]]) -> Node:
    """The group of just these diagnoses."""
    return Union(Product(OneOf([fault]) for fault in faults) for faults in diagnoses)


def parents_first(root: Node) -> list[Node]:
    """Each node once, before all of its children."""
    order = []
    seen = set()
    pending = [(root, False)]
    while pending:
        node, is_done = pending.pop()
        if is_done:
            order.append(node)
        elif node not in seen:
            seen.add(node)
            pending.append((node, True))
            if not isinstance(node, OneOf):
                pending += [(child, False) for child in node.children]
    return order[::-1]


# Which net to measure next, and how many measurements isolate the fault.

MOST_SIMULATED = 1024
MOST_SOLVED = 32


class _Forecast(NamedTuple):
    """The candidates that need a net to be high, and low, with a bit for each."""

    high: int
    low: int

    def left(self, among: int) -> float:
        """The expected number of candidates that a measurement leaves."""
        total = among.bit_count()
        high = (self.high & among).bit_count()
        low = (self.low & among).bit_count()
        chance = (total + high - low) / (2 * total)  # one that allows both values gives each half
        return chance * (total - low) + (1 - chance) * (total - high)


def advice(
    netlist: Schematic, evidence: Sequence[Snapshot], group: Group, budget: Budget
) -> dict[str, object]:
    """The best net to probe in the last snapshot. A large group is judged by a uniform sample."""
    if group.count < 2:
        return {}
    graph = netlist.graph
    is_simulated = is_determined(graph, evidence)
    most = MOST_SIMULATED if is_simulated else MOST_SOLVED
    chosen = list(group) if group.count <= most else group.sample(most)
    cases = [netlist.numbered_faults(candidate.faults) for candidate in chosen]
    everyone = (1 << len(cases)) - 1
    try:
        forecasts = (
            _simulated(netlist, evidence[-1], cases)
            if is_simulated
            else _solved(netlist, evidence[-1], cases, budget)
        )
    except BudgetError:
        return {}
    best = min(forecasts, key=lambda forecast: forecast.left(everyone), default=None)
    if best is None:
        return {}
    probe = {
        "net": graph.nets[forecasts[best]],
        "predict_true": best.high.bit_count() / len(cases),
        "predict_false": best.low.bit_count() / len(cases),
    }
    needed: dict[str, float] = {"at_least": (group.count - 1).bit_length()}
    if is_simulated and group.count <= most:
        depths = _depths(list(forecasts), everyone)
        needed |= {"mean": sum(depths) / len(depths), "at_most": max(depths)}
    return {"next_probe": probe, "probes_to_isolate": needed}


def _simulated(
    netlist: Schematic, snapshot: Snapshot, cases: list[dict[int, str]]
) -> dict[_Forecast, int]:
    graph = netlist.graph
    everyone = (1 << len(cases)) - 1
    words = graph.simulate(snapshot, cases)
    gates = (gate for cone in graph.cones(snapshot) for gate in cone.gates)
    return {_Forecast(words[g], words[g] ^ everyone): g for g in gates if 0 < words[g] < everyone}


def _solved(
    netlist: Schematic, snapshot: Snapshot, cases: list[dict[int, str]], budget: Budget
) -> dict[_Forecast, int]:
    """Where faults leave nets open, find the suspects' outputs and inputs that each one forces."""
    graph = netlist.graph
    suspects = sorted({gate for case in cases for gate in case})
    checker = FaultChecker(graph, [snapshot], suspects, budget)
    sat = checker.sat
    literals = checker.literals
    nets = sorted({net for gate in suspects for net in (gate, *graph.inputs[gate])})
    high = dict.fromkeys(nets, 0)
    low = dict.fromkeys(nets, 0)
    for bit, case in enumerate(cases):
        given = checker.assuming_modes(case)
        forced = {sign * literals[net] for net in nets for sign in (1, -1)}
        switch = sat.new()
        while forced and sat.solve([*given, switch]):
            model = sat.model()
            forced = {literal for literal in forced if holds(model, literal)}
            sat.add([-switch, *(-literal for literal in forced)])
        sat.add([-switch])
        for net in nets:
            high[net] |= (literals[net] in forced) << bit
            low[net] |= (-literals[net] in forced) << bit
    everyone = (1 << len(cases)) - 1
    forecasts = {_Forecast(high[net], low[net]): net for net in nets}
    return {
        forecast: net
        for forecast, net in forecasts.items()
        if any(forecast) and everyone not in forecast
    }


def _depths(forecasts: list[_Forecast], everyone: int) -> list[int]:
    """For each candidate, how many best probes single it out."""
    depths = []
    pending = [(everyone, forecasts, 0)]
    while pending:
        among, useful, depth = pending.pop()
        useful = [forecast for forecast in useful if forecast.high & among and forecast.low & among]
        if useful:
            best = min(useful, key=lambda forecast: forecast.left(among))
            pending += [(among & side, useful, depth + 1) for side in best]
        else:
            depths += [depth] * among.bit_count()
    return depths
