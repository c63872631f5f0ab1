"""A circuit's gates and nets. Its engines work on this, and `Netlist` joins them to it."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import NamedTuple, Self

from stethos.circuit.gates import FAULTY, STUCK_AT, UNARY, Gate, Operation, checked, logic_text
from stethos.circuit.graph import Graph
from stethos.errors import InputError, suggest
from stethos.system import Catalog, Port

CAPTURED = ".next"
"""After a scan cell's name, this names the value that the cell captures."""


class Parts(NamedTuple):
    """What a reader found in a file."""

    name: str
    inputs: Iterable[str]
    outputs: Iterable[str]
    gates: Iterable[Gate]
    stuck_at: bool = False
    scan_cells: Mapping[str, str] | None = None


class Schematic:
    """Gates, and the nets that join them."""

    def __init__(
        self,
        name: str,
        inputs: Iterable[str],
        outputs: Iterable[str],
        gates: Iterable[Gate],
        *,
        stuck_at: bool = False,
        scan_cells: Mapping[str, str] | None = None,
    ) -> None:
        """An output that nothing drives is free, like an input.

        `scan_cells` has, for each input that is a flip-flop's state, the output that it captures.
        """
        self.scan_cells = dict(scan_cells or {})
        self.name = name
        self.stuck_at = stuck_at
        self.inputs = tuple(dict.fromkeys(inputs))
        self.outputs = tuple(dict.fromkeys(outputs))
        self.gates = tuple(map(checked, gates))
        driven = {gate.output for gate in self.gates}.union(self.inputs)
        free = [net for net in self.outputs if net not in driven]
        self.graph = Graph([*self.inputs, *free], self.gates)
        self.readable = dict(self.graph.number)  # each name that a reading may have, and its net
        for state, captured in self.scan_cells.items():
            self.readable.setdefault(state + CAPTURED, self.net(captured))
        if len(self.graph.gate_number) < len(self.gates):
            [(twice, _)] = Counter(gate.name for gate in self.gates).most_common(1)
            raise InputError(f"there are two gates called {twice!r}")

    def __repr__(self) -> str:
        return f"<Netlist {self.name}: {len(self.gates)} gates>"

    @cached_property
    def with_stuck_at(self) -> Self:
        """The same circuit, whose gates fail only by sticking at 0 or 1."""
        return type(self)(
            self.name,
            self.inputs,
            self.outputs,
            self.gates,
            stuck_at=True,
            scan_cells=self.scan_cells,
        )

    @cached_property
    def catalog(self) -> Catalog:
        """Its gates as components and its ends as sensors, with a wire for each pin, as in DXF."""
        sensors = dict.fromkeys([*self.inputs, *self.outputs], Port("bool"))
        types = {net: "port" if net in sensors else "probe" for net in self.graph.nets}
        connections = []
        for gate in self.gates:
            types[gate.name] = _type_of(gate)
            connections.append((f"{gate.name}.o", gate.output))
            connections += [(f"{gate.name}.i{i}", net) for i, net in enumerate(gate.inputs, 1)]
        types |= {pin: "wire" for pin, _ in connections}
        modes = STUCK_AT if self.stuck_at else (FAULTY,)
        fault_modes = {gate.name: modes for gate in self.gates}
        return Catalog(self.name, fault_modes, sensors, {}, types, tuple(connections))

    def net(self, name: str) -> int:
        """A net's number in `graph`."""
        if name not in self.readable:
            hint = suggest(name, self.readable)
            raise InputError(f"unknown sensor {name!r}: {self.name} has no such net{hint}")
        return self.readable[name]

    def numbered_faults(self, faults: Mapping[str, str]) -> dict[int, str]:
        """The same faults, with each gate by its number in `graph`."""
        known = self.graph.gate_number
        for gate, mode in faults.items():
            if gate not in known:
                raise InputError(f"{self.name} has no gate {gate!r}{suggest(gate, known)}")
            if mode not in (FAULTY, *STUCK_AT):
                raise InputError(f"{mode!r} is none of {FAULTY}, {', '.join(STUCK_AT)}")
        return {known[gate]: mode for gate, mode in faults.items()}

    def simulate(
        self, inputs: Mapping[str, bool], faults: Mapping[str, str] | None = None
    ) -> dict[str, bool]:
        """Every net's value. A `faulty` gate inverts its output."""
        graph = self.graph
        modes = self.numbered_faults(faults or {})
        given = {self.net(name): bool(value) for name, value in inputs.items()}
        for name in self.inputs:
            if name not in inputs:
                raise InputError(f"the input {name!r} has no value")
        words = [int(given.get(net, 0)) for net in range(len(graph.nets))]
        for gate in graph.gates:
            graph.evaluate(words, (gate,), 1, {})
            if mode := modes.get(gate):
                words[gate] = words[gate] ^ 1 if mode == FAULTY else STUCK_AT.index(mode)
        return dict(zip(graph.nets, map(bool, words), strict=True))


def _type_of(gate: Gate) -> str:
    if gate.logic is not None:
        return logic_text(
            gate.logic if isinstance(gate.logic, Operation) else Operation("and", (gate.logic,))
        )
    return gate.kind + ("" if gate.kind in UNARY else str(len(gate.inputs)))
