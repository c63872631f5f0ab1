"""A netlist by numbers: simulation of many cases a word, and dominators."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from heapq import heappop, heappush
from typing import NamedTuple

from stethos.circuit.gates import FUNCTIONS, Gate, word_of
from stethos.errors import InputError, suggest

Snapshot = Mapping[int, bool]  # the nets that were read at one moment
Words = list[int] | dict[int, int]  # for each net, a bit for each case


class Cone(NamedTuple):
    """A gate that no other dominates, with all whose every path to a reading goes through it."""

    gates: list[int]  # in order of evaluation, so the dominator is last
    inputs: list[int]  # sources, and other cones' dominators


class Graph:
    """Nets numbered in order of evaluation, sources first. A gate has its output's number."""

    def __init__(self, sources: Sequence[str], gates: Iterable[Gate]) -> None:
        ordered = _in_order(sources, gates)
        self.nets = [*sources, *(gate.output for gate in ordered)]
        self.number = {name: net for net, name in enumerate(self.nets)}
        self.sources = range(len(sources))
        self.gates = range(len(sources), len(self.nets))
        numbered = list(zip(self.gates, ordered, strict=True))
        self.gate_name = {net: gate.name for net, gate in numbered}
        self.gate_number = {gate.name: net for net, gate in numbered}
        self.inputs = {net: [self.number[name] for name in gate.inputs] for net, gate in numbered}
        self.logic = {
            net: (*FUNCTIONS[gate.kind], self.inputs[net])
            for net, gate in numbered
            if gate.logic is None
        }
        self.complex = {net: gate.logic for net, gate in numbered if gate.logic is not None}
        self._cones: tuple[frozenset[int], list[Cone]] = (frozenset(), [])

    def evaluate(
        self, words: Words, gates: Iterable[int], ones: int, flips: Mapping[int, int]
    ) -> None:
        """Fill in these gates' words. `ones` has every case, and `flips` those that are wrong."""
        logic = self.logic
        for gate in gates:
            if gate not in logic:
                word = word_of(self.complex[gate], [words[net] for net in self.inputs[gate]], ones)
                words[gate] = word ^ flips.get(gate, 0)
                continue
            is_parity, inverts_inputs, inverts_output, inputs = logic[gate]
            word = 0
            if is_parity:
                for net in inputs:
                    word ^= words[net]
            elif inverts_inputs:
                for net in inputs:
                    word |= words[net]
                word ^= ones
            else:
                word = ones
                for net in inputs:
                    word &= words[net]
            if inverts_output:
                word ^= ones
            words[gate] = word ^ flips[gate] if gate in flips else word

    def simulate(self, snapshot: Snapshot, cases: Sequence[Iterable[int]] = ((),)) -> list[int]:
        """Each net's word, where a case inverts some gates. A source that was not read is 0."""
        ones = (1 << len(cases)) - 1
        flips: dict[int, int] = {}
        for bit, gates in enumerate(cases):
            for gate in gates:
                flips[gate] = flips.get(gate, 0) | 1 << bit
        words = [ones * snapshot.get(net, 0) for net in self.sources] + [0] * len(self.gates)
        self.evaluate(words, self.gates, ones, flips)
        return words

    def disturbed(
        self, healthy: list[int], inverted: Iterable[int], stuck: Mapping[int, int]
    ) -> list[int]:
        """One case's values under faults. Only gates whose inputs change are evaluated again."""
        values = healthy.copy()
        flips = dict.fromkeys(inverted, 1)
        pending = sorted([*flips, *stuck])
        last = -1
        while pending:
            if (gate := heappop(pending)) == last:
                continue
            last = gate
            self.evaluate(values, (gate,), 1, flips)
            values[gate] = stuck.get(gate, values[gate])
            if values[gate] != healthy[gate]:
                for reader in self._readers[gate]:
                    heappush(pending, reader)
        return values

    @cached_property
    def _readers(self) -> list[list[int]]:
        readers: list[list[int]] = [[] for _ in self.nets]
        for gate in self.gates:
            for net in self.inputs[gate]:
                readers[net].append(gate)
        return readers

    def misread_gates(self, snapshot: Snapshot) -> set[int]:
        """A weak diagnosis that needs no search: each gate that disagrees with its own reading."""
        words = self.simulate(snapshot)
        wrong = set()
        for gate in self.gates:
            self.evaluate(words, (gate,), 1, {})
            if snapshot.get(gate, words[gate]) != words[gate]:
                wrong.add(gate)
                words[gate] ^= 1
        return wrong

    def is_driven_by(self, snapshot: Snapshot) -> bool:
        """Whether every source that can affect the snapshot's readings is among them."""
        unread = {net for net in self.sources if net not in snapshot}
        return not unread or all(unread.isdisjoint(cone.inputs) for cone in self.cones(snapshot))

    def cones(self, read: Collection[int]) -> list[Cone]:
        """The gates that can affect these nets, by their outermost dominator."""
        key = frozenset(net for net in read if net in self.gates)
        if self._cones[0] != key:
            self._cones = (key, self._find_cones(key))
        return self._cones[1]

    def _find_cones(self, read: frozenset[int]) -> list[Cone]:
        owner = {net: net for net in read}
        members: dict[int, list[int]] = {}
        for gate in reversed(self.gates):
            if gate in owner:
                members.setdefault(owner[gate], []).append(gate)
                for net in self.inputs[gate]:
                    if owner.setdefault(net, owner[gate]) != owner[gate]:
                        owner[net] = net
        return [self.cone_of(gates[::-1]) for gates in reversed(members.values())]

    def cone_of(self, gates: list[int]) -> Cone:
        """These gates as a cone, with the nets that they read from outside it."""
        inputs = {net for gate in gates for net in self.inputs[gate]}
        return Cone(gates, sorted(inputs.difference(gates)))

    def culprits(self, cone: Cone, values: Iterable[int]) -> dict[int, int]:
        """Given its inputs, the gates that can invert a cone's output, with the wrong value."""
        ones = (2 << len(cone.gates)) - 1  # a case for each gate, after the healthy one
        words = {net: ones * value for net, value in zip(cone.inputs, values, strict=True)}
        flips = {gate: 2 << i for i, gate in enumerate(cone.gates)}
        self.evaluate(words, cone.gates, ones, flips)
        output = words[cone.gates[-1]]
        changed = output ^ ones * (output & 1)
        return {gate: ~words[gate] & 1 for gate in cone.gates if changed & flips[gate]}


def _in_order(sources: Sequence[str], gates: Iterable[Gate]) -> list[Gate]:
    given = set(sources)
    drivers = dict[str, Gate]()
    for gate in gates:
        if gate.output in given or gate.output in drivers:
            other = drivers.get(gate.output)
            cause = f"the net {gate.output!r} has two drivers"
            both = f"{_described(other) if other else 'an input'} and {_described(gate)}"
            raise InputError(f"{cause}: {both}", gate.location)
        drivers[gate.output] = gate
    for gate in drivers.values():
        for net in gate.inputs:
            if net not in drivers and net not in given:
                cause = f"nothing drives the net {net!r}, which {gate.name!r} reads"
                raise InputError(cause + suggest(net, [*given, *drivers]), gate.location)
    sorter = TopologicalSorter({net: gate.inputs for net, gate in drivers.items()})
    try:
        return [drivers[net] for net in sorter.static_order() if net in drivers]
    except CycleError as error:
        loop = [drivers[net] for net in error.args[1]]
        path = " -> ".join(gate.name for gate in loop[:20])
        if len(loop) > 20:
            path += " -> ..."
        raise InputError(f"there is a combinational loop: {path}", loop[0].location) from None


def _described(gate: Gate) -> str:
    line = gate.location and gate.location.line
    return f"the {gate.kind} on line {line}" if line else repr(gate.name)
