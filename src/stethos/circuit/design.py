"""What every netlist reader collects, and how it becomes a `Netlist`.

A flip-flop is a scan cell. Its output is an input of the circuit, which the tester shifts in, and
the value that it would capture is an output, which the tester shifts out.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

from stethos.circuit.gates import FALSE, TRUE, Gate, Logic, gate_of, numbered, with_leaves
from stethos.circuit.schematic import CAPTURED, Parts
from stethos.errors import InputError, Location, suggest

MAX_BYTES = 32 << 20
MAX_PARTS = 1_000_000
"""The most gates, flip-flops and ports of a design, once its hierarchy is flattened."""
MAX_NESTING = 50
_TOO_LARGE = f"the design has more than {MAX_PARTS:,} parts"

UNKNOWN = "\0"
"""The leaf for a value that may be anything, such as Verilog's x. No net has this name."""


class _Driver(NamedTuple):
    name: str
    output: str
    logic: Logic
    where: Location


@contextmanager
def at(where: Location) -> Iterator[None]:
    """Give this place to an error that has none."""
    try:
        yield
    except InputError as error:
        raise InputError(error.cause, error.location or where) from None


def check_hierarchy(top: str, contents: Mapping[str, Sequence[str]], where: Location) -> None:
    """Refuse modules that would not flatten within the limits. `contents` has each one's cells."""

    @cache
    def size(module: str, depth: int) -> int:
        if depth > MAX_NESTING:
            cause = f"{module!r} holds itself, or is nested more than {MAX_NESTING} deep"
            raise InputError(cause, where)
        cells = Counter(contents.get(module, ()))
        return 1 + sum(count * size(cell, depth + 1) for cell, count in cells.items())

    if size(top, 0) > MAX_PARTS:
        raise InputError(_TOO_LARGE, where)


class FlatCircuit:
    """A flat circuit, while its file is read."""

    def __init__(self, name: str, file: str) -> None:
        self.name = name
        self.file = file
        self.inputs: dict[str, Location] = {}
        self.outputs: dict[str, Location] = {}
        self._gates: list[Gate | _Driver] = []
        self._flip_flops: dict[str, _Driver] = {}
        self._parts = 0

    def count_part(self, where: Location, count: int = 1) -> None:
        """Refuse a design that grows past the limit."""
        self._parts += count
        if self._parts > MAX_PARTS:
            raise InputError(_TOO_LARGE, where)

    def add_primitive(self, gate: Gate) -> None:
        """Add a gate whose kind and pins are as the file states them."""
        self.count_part(gate.location or Location(self.file))
        self._gates.append(gate)

    def add_gate(self, output: str, logic: Logic, where: Location, name: str = "") -> None:
        """Add one gate, of any function of nets. Without a name, it has its output's."""
        self.count_part(where)
        self._gates.append(_Driver(name or output, output, logic, where))

    def add_flip_flop(self, state: str, captured: Logic, where: Location) -> None:
        """Add a scan cell that drives the net `state`."""
        self.count_part(where)
        if state in self._flip_flops or state in self.inputs:
            raise InputError(f"the net {state!r} has two drivers", where)
        self._flip_flops[state] = _Driver(state + CAPTURED, state + CAPTURED, captured, where)

    def netlist(self, stuck_at: bool = False) -> Parts:
        """The circuit between the ports and the scan cells."""
        if not self.outputs and not self._flip_flops:
            raise InputError("the netlist has no OUTPUT", Location(self.file))
        parts = list(self._gates)
        captures = {}
        for state, capture in self._flip_flops.items():
            if isinstance(capture.logic, str) and capture.logic != UNKNOWN:
                captures[state] = capture.logic
            else:  # an enable or a reset is logic of the cell's own
                captures[state] = capture.output
                parts.append(capture)
        outputs = {net: self._flip_flops[state].where for state, net in captures.items()}
        outputs = self.outputs | outputs
        free: list[str] = []
        sources = [*self.inputs, *self._flip_flops]
        gates = list(_as_gates(parts, sources, outputs, free))
        gates = _without_loose_wires(gates, {*sources, *free}, outputs)
        needed = {net for gate in gates for net in gate.inputs}.union(outputs)
        sources += [net for net in free if net in needed]
        driven = {gate.output for gate in gates}.union(sources)
        for net, where in outputs.items():
            if net not in driven:
                raise InputError(f"nothing drives the output {net!r}{suggest(net, driven)}", where)
        return Parts(self.name, sources, outputs, gates, stuck_at=stuck_at, scan_cells=captures)


def _as_gates(
    parts: list[Gate | _Driver], sources: list[str], outputs: dict[str, Location], free: list[str]
) -> Iterator[Gate]:
    """The gates. A constant is one only at an output, and an unknown value joins `free`."""
    drivers = Counter([*sources, *(part.output for part in parts)])
    constants: dict[int | str, Logic] = {
        part.output: part.logic
        for part in parts
        if isinstance(part, _Driver) and part.logic in (TRUE, FALSE)
        if part.output not in outputs and drivers[part.output] == 1
    }
    for part in parts:
        if part.output in constants:
            continue
        if isinstance(part, Gate):
            if UNKNOWN not in part.inputs and constants.keys().isdisjoint(part.inputs):
                yield part
                continue
            part = _Driver(part.name, part.output, part.function(), part.location or Location(""))
        if part.logic == UNKNOWN and drivers[part.output] == 1:
            free.append(part.output)
            continue
        with at(part.where):
            logic, leaves = numbered(_resolved(part, constants, free))
        yield gate_of(part.name, logic, tuple(map(str, leaves)), part.output, part.where)


def _resolved(driver: _Driver, constants: dict[int | str, Logic], free: list[str]) -> Logic:
    def resolved(leaf: int | str) -> Logic:
        if leaf != UNKNOWN:
            return constants.get(leaf, leaf)
        free.append(f"{driver.output}.x{len(free)}")
        return free[-1]

    return with_leaves(driver.logic, resolved)


def _without_loose_wires(
    gates: list[Gate], sources: set[str], outputs: dict[str, Location]
) -> list[Gate]:
    """Drop buffers that join nothing to nothing, which synthesis leaves of removed logic."""
    driven = sources.union(gate.output for gate in gates)
    used = {net for gate in gates for net in gate.inputs}.union(outputs)
    return [
        gate
        for gate in gates
        if gate.kind != "buffer" or gate.output in used or driven.issuperset(gate.inputs)
    ]
