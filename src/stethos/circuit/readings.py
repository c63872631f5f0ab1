"""From messages and tables to snapshots of a circuit."""

from functools import cache
from typing import TYPE_CHECKING

from stethos import dxf
from stethos._base.files import PathLike, extension
from stethos._base.names import find_name, loose
from stethos.circuit.graph import Snapshot
from stethos.circuit.netlist import Netlist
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

    def __init__(self, netlist: Netlist) -> None:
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
                own = self._netlist.graph.nets[net]
                raise InputError(f"{name!r} is the net {own!r}, which reads both 0 and 1 at once")
        return levels


def read_scenario(
    netlist: Netlist, path: PathLike, reading: "ReadOptions | None" = None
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


def _read_table(netlist: Netlist, path: PathLike, reading: "ReadOptions | None") -> Scenario:
    from stethos.trace import open_log, scenarios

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
