"""From messages and tables to snapshots of a circuit."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from itertools import dropwhile
from typing import TYPE_CHECKING

from stethos import dxf
from stethos._base.budget import Budget
from stethos._base.files import PathLike, extension
from stethos._base.names import find_name, loose
from stethos._base.sat import TOP
from stethos.circuit.encoding import GateSolver, constant
from stethos.circuit.gates import FAULTY, STUCK_AT
from stethos.circuit.graph import Graph, Snapshot
from stethos.circuit.schematic import Schematic
from stethos.dxf.messages import Command, Sensors
from stethos.errors import InputError, Location, suggest
from stethos.system import Observation, Scenario, Value

if TYPE_CHECKING:
    from stethos.trace import ReadOptions

_LEVELS: dict[Value, bool] = {0: False, "0": False, "false": False, "0.0": False}
_LEVELS |= {1: True, "1": True, "true": True, "1.0": True}
_UNREAD = ("", "?", "x", "-", "n/a", "nan")
_ROW_LABELS = ("test", "vector")


def level(name: str, value: Value | None) -> bool | None:
    """A net's reading as a logic level, or None where it was not read."""
    key = value.strip().lower() if isinstance(value, str) else value
    if key is None or key in _UNREAD:
        return None
    if key not in _LEVELS:
        raise InputError(f"{name!r} reads {value!r}, which is not 0, 1, true or false")
    return _LEVELS[key]


class Readings:
    """A run as snapshots. Inputs hold their values, and other readings lapse when one changes.

    The clock may tick between any two times, so with scan cells only the inputs hold.
    """

    def __init__(self, netlist: Schematic) -> None:
        self._netlist = netlist
        self._states = {netlist.net(state) for state in netlist.scan_cells}
        self._time: float | None = None
        self.snapshots: list[Snapshot] = []

    def add(self, observation: Observation) -> bool:
        """Take in an observation, and say whether it holds anything new."""
        sources = self._netlist.graph.sources
        given = self._levels(observation)
        held = last = self.snapshots[-1] if self.snapshots else {}
        may_have_ticked = bool(self._states) and observation.time != self._time
        self._time = observation.time
        inputs = {net: held[net] for net in sources if net in held}
        if may_have_ticked:
            held = {net: value for net, value in inputs.items() if net not in self._states}
        elif any(given.get(net, value) != value for net, value in inputs.items()):
            held = inputs
        now = {net: value for net, value in {**held, **given}.items() if value is not None}
        if now == last:
            return False
        if last.items() <= now.items():  # more readings of the same moment, such as a probe's
            del self.snapshots[-1:]
        self.snapshots.append(now)
        return True

    def _levels(self, observation: Observation) -> dict[int, bool | None]:
        levels: dict[int, bool | None] = {}
        for name, value in {**observation.commands, **observation.sensors}.items():
            net = self._netlist.net(name)
            read = value if isinstance(value, bool) else level(name, value)
            if levels.get(net) is None:
                levels[net] = read
            elif read not in (None, levels[net]):
                net_name = self._netlist.graph.nets[net]
                raise InputError(
                    f"{name!r} is the net {net_name!r}, which reads both 0 and 1 at once"
                )
        return levels


def read_scenario(
    netlist: Schematic, path: PathLike, reading: "ReadOptions | None" = None
) -> Scenario:
    """DXF's messages, or a table with a column for each net that was read."""
    if extension(path) != ".scn":
        return _read_table(netlist, path, reading)
    for where, message in dxf.read_messages(path):
        if isinstance(message, Sensors | Command):
            try:
                Readings(netlist).add(Observation(message.time, message.values))
            except InputError as error:
                raise InputError(error.cause, where) from None
    return dxf.read_scenario(path)


def _read_table(netlist: Schematic, path: PathLike, reading: "ReadOptions | None") -> Scenario:
    from stethos.trace import open_log
    from stethos.trace.steps import scenarios

    table = open_log(path, list(netlist.catalog.sensors), reading)
    nets = netlist.readable
    spelling = cache(loose)  # each title is compared with thousands of nets
    columns: dict[int, str] = {}
    for position, title in enumerate(map(str.strip, table.columns)):
        net = find_name(title, nets, spelling)
        if net in columns.values():
            raise InputError(f"two columns hold {net!r}", Location(table.name))
        if net is not None:
            columns[position] = net
    requests = scenarios.text_requests(columns)
    for title in map(str.strip, scenarios.unused_columns(table, requests)):
        if title.lower() not in _ROW_LABELS:
            cause = f"unknown sensor {title!r}: {netlist.name} has no such net"
            raise InputError(cause + suggest(title, nets), Location(table.name))
    if not columns:
        raise InputError("the table has no readings", Location(table.name))

    def interpret(cells: scenarios.Cells) -> scenarios.Row:
        return {name: level(name, cells.get(name)) for name in columns.values()}, {}

    return scenarios.read_rows(table, requests, interpret)


# Whether given faults explain the readings.


class FaultChecker:
    """A solver for any set of weak faults among `suspects`. `stuck` gates are so throughout."""

    def __init__(
        self,
        graph: Graph,
        snapshots: Iterable[Snapshot],
        suspects: Iterable[int],
        budget: Budget | None = None,
        stuck: Mapping[int, int] | None = None,
    ) -> None:
        self.sat = sat = GateSolver(deadline=budget)
        self.broken = {gate: sat.new() for gate in suspects}
        self.literals: dict[int, int] = {}  # of each net, in the last snapshot
        for snapshot in snapshots:
            sat.deadline.check()
            self.literals = literals = {
                net: constant(snapshot[net]) if net in snapshot else sat.new()
                for net in graph.sources
            }
            for gate in graph.gates:
                healthy = sat.gate(graph, gate, literals)
                if stuck and gate in stuck:
                    healthy = constant(stuck[gate])
                if gate in snapshot:
                    literals[gate] = constant(snapshot[gate])
                elif gate in self.broken:
                    literals[gate] = sat.new()
                else:
                    literals[gate] = healthy
                if literals[gate] != healthy:
                    sat.equal_unless(self.broken.get(gate, -TOP), literals[gate], healthy)

    def assuming(self, faulty: Collection[int]) -> list[int]:
        """The assumptions that every other suspect is healthy."""
        return [-literal for gate, literal in self.broken.items() if gate not in faulty]

    def allows(self, faulty: Collection[int]) -> bool:
        """Whether the snapshots can be explained with only these gates faulty."""
        return self.sat.solve(self.assuming(faulty))

    def assuming_modes(self, faults: Mapping[int, str]) -> list[int]:
        """The assumptions of `assuming`, and that stuck gates are so in the last snapshot."""
        stuck = {gate: STUCK_AT.index(mode) for gate, mode in faults.items() if mode != FAULTY}
        held = [self.literals[gate] * constant(value) for gate, value in stuck.items()]
        return self.assuming(faults) + held

    def allows_modes(self, faults: Mapping[int, str]) -> bool:
        """Whether these suspects, in these modes, explain a lone snapshot."""
        return self.sat.solve(self.assuming_modes(faults))


def is_nominal(graph: Graph, snapshot: Snapshot, budget: Budget | None = None) -> bool:
    """Whether the healthy circuit can give these readings."""
    if _agrees(graph.simulate(snapshot), snapshot):
        return True
    if graph.is_driven_by(snapshot):
        return False
    return FaultChecker(graph, [snapshot], (), budget).allows(())


class Symptoms:
    """The snapshots from the first symptom on, ready to judge many candidates."""

    def __init__(self, graph: Graph, snapshots: Iterable[Snapshot]) -> None:
        since = dropwhile(lambda snapshot: is_nominal(graph, snapshot), snapshots)
        self._graph = graph
        self._cases = [(snapshot, graph.simulate(snapshot)) for snapshot in since]

    def allows(self, faults: Mapping[int, str]) -> bool:
        """Whether these gates, in these modes, explain every snapshot."""
        graph = self._graph
        weak = [gate for gate, mode in faults.items() if mode == FAULTY]
        stuck = {gate: STUCK_AT.index(mode) for gate, mode in faults.items() if mode != FAULTY}
        # Simulation finds the usual explanations, and the solver decides the rest.
        return all(
            (not stuck and _agrees(healthy, snapshot))
            or _agrees(graph.disturbed(healthy, weak, stuck), snapshot)
            or FaultChecker(graph, [snapshot], weak, stuck=stuck).allows(weak)
            for snapshot, healthy in self._cases
        )


def _agrees(values: Sequence[int], snapshot: Snapshot) -> bool:
    return [values[net] for net in snapshot] == list(snapshot.values())
