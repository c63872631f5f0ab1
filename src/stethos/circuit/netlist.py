"""A combinational circuit, which is also a `System`."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from stethos._base.files import PathLike, extension
from stethos.circuit.gates import FAULTY, STUCK_AT, Gate, checked
from stethos.circuit.graph import Graph, Snapshot
from stethos.errors import InputError, Location, suggest
from stethos.system import Catalog, Diagnoser, Observation, Scenario

if TYPE_CHECKING:
    from stethos.circuit.readings import Symptoms
    from stethos.model import Model
    from stethos.trace import ReadOptions


CAPTURED = ".next"
"""After a scan cell's name, this names the value that the cell captures."""


class Netlist:
    """A combinational circuit of gates, any of which may fail.

    >>> half = Netlist.from_text("INPUT(a)\\nINPUT(b)\\nOUTPUT(s)\\ns = XOR(a, b)")
    >>> half.simulate({"a": True, "b": False}, {"s": "stuckAt0"})["s"]
    False
    """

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
        self._judged: tuple[list[Observation], Symptoms] | None = None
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

    @classmethod
    def from_file(cls, path: PathLike) -> "Netlist":
        """An ISCAS netlist (.bench), gate-level Verilog (.v), BLIF or a DXF catalog (.xml)."""
        from stethos.circuit.catalog import read_netlist
        from stethos.circuit.formats import read_bench, read_blif

        if extension(path) == ".v":
            from stethos.circuit.verilog import read_verilog

            return read_verilog(path)
        readers = {".bench": read_bench, ".blif": read_blif, ".xml": read_netlist}
        if extension(path) not in readers:
            cause = "a netlist's name ends in .bench, .v, .blif or .xml"
            raise InputError(cause, Location(str(path)))
        return readers[extension(path)](path)

    @classmethod
    def from_text(cls, bench: str, name: str = "circuit") -> "Netlist":
        """A netlist from the text of a .bench file."""
        from stethos.circuit.formats import parse_bench

        return parse_bench(bench, name, "<text>")

    def __repr__(self) -> str:
        return f"<Netlist {self.name}: {len(self.gates)} gates>"

    @cached_property
    def with_stuck_at(self) -> "Netlist":
        """The same circuit, whose gates fail only by sticking at 0 or 1."""
        return Netlist(
            self.name,
            self.inputs,
            self.outputs,
            self.gates,
            stuck_at=True,
            scan_cells=self.scan_cells,
        )

    @cached_property
    def catalog(self) -> Catalog:
        """Its gates as components, and its inputs and outputs as sensors."""
        from stethos.circuit.catalog import catalog_of

        return catalog_of(self)

    def to_model(self) -> "Model":
        """The same circuit as a `Model`, which forgets the direction of gates."""
        from stethos.circuit.catalog import model_of

        return model_of(self)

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

    def snapshots(self, observations: Iterable[Observation]) -> list[Snapshot]:
        """The nets that were read at each distinct moment of a run."""
        from stethos.circuit.readings import Readings

        readings = Readings(self)
        for observation in observations:
            readings.add(observation)
        return readings.snapshots

    def is_consistent(self, observations: Sequence[Observation], faults: Mapping[str, str]) -> bool:
        """Whether these faults, there since the first symptom, explain all the readings."""
        from stethos.circuit.readings import Symptoms

        # Scoring asks about one scenario a thousand times in a row.
        judged = self._judged
        if judged is None or judged[0] != list(observations):
            copies = [Observation(t, {**read}, {**given}) for t, read, given in observations]
            judged = self._judged = (copies, Symptoms(self.graph, self.snapshots(observations)))
        return judged[1].allows(self.numbered_faults(faults))

    def scenarios(self, count: int, seed: int) -> Iterator[Scenario]:
        """Observations of rising minimum cardinality."""
        from stethos.circuit.generate import rising_scenarios

        return rising_scenarios(self, count, seed)

    def read_scenario(self, path: PathLike, reading: "ReadOptions | None" = None) -> Scenario:
        """A DXF scenario (.scn), or a table with a row for each observation."""
        from stethos.circuit.readings import read_scenario

        return read_scenario(self, path, reading)

    def diagnoser(self, budget: float | None = None) -> Diagnoser:
        """A fresh engine that finds all diagnoses of minimum cardinality."""
        from stethos.circuit.diagnosers import Exact

        return Exact(self, budget)
