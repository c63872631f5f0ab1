"""`Netlist`, which joins a schematic to its readers and engines.

Each is imported when it is first used, so that a command loads only what it runs.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from stethos._base.files import PathLike, extension
from stethos.circuit.graph import Snapshot
from stethos.circuit.schematic import Parts, Schematic
from stethos.errors import InputError, Location
from stethos.system import Diagnoser, Observation, Scenario

if TYPE_CHECKING:
    from stethos.circuit.readings import Symptoms
    from stethos.model import Model
    from stethos.trace import ReadOptions


class Netlist(Schematic):
    """A combinational circuit of gates, any of which may fail.

    >>> half = Netlist.from_text("INPUT(a)\\nINPUT(b)\\nOUTPUT(s)\\ns = XOR(a, b)")
    >>> half.simulate({"a": True, "b": False}, {"s": "stuckAt0"})["s"]
    False
    """

    _judged: "tuple[list[Observation], Symptoms] | None" = None

    @classmethod
    def _of(cls, parts: Parts) -> "Netlist":
        return cls(*parts[:4], stuck_at=parts.stuck_at, scan_cells=parts.scan_cells)

    @classmethod
    def from_file(cls, path: PathLike) -> "Netlist":
        """An ISCAS netlist (.bench), gate-level Verilog (.v), BLIF or a DXF catalog (.xml)."""
        from stethos.circuit.formats import read_bench, read_blif

        match extension(path):
            case ".bench":
                return cls._of(read_bench(path))
            case ".blif":
                return cls._of(read_blif(path))
            case ".v":
                from stethos.circuit.verilog import read_verilog

                return cls._of(read_verilog(path))
            case ".xml":
                from stethos import dxf
                from stethos.circuit.catalog import parts_of

                catalog = dxf.read_catalog(path)
                netlist = cls._of(parts_of(catalog, Location(str(path))))
                netlist.catalog = catalog
                return netlist
        raise InputError("a netlist's name ends in .bench, .v, .blif or .xml", Location(str(path)))

    @classmethod
    def from_text(cls, bench: str, name: str = "circuit") -> "Netlist":
        """A netlist from the text of a .bench file."""
        from stethos.circuit.formats import parse_bench

        return cls._of(parse_bench(bench, name, "<text>"))

    def to_model(self) -> "Model":
        """The same circuit as a `Model`, which forgets the direction of gates."""
        from stethos.circuit.catalog import model_of

        return model_of(self)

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
