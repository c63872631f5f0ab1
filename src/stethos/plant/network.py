"""A plant's steady state by nodal analysis, for many cases at once.

A power system is nearly a tree, so eliminating the node with the fewest neighbours first makes a
few array operations for each node, whatever the number of cases. A component that is not linear,
such as an inverter, is stamped again with the last voltages until they settle.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stethos._base.partition import Partition
from stethos.plant.description import Description, PlantComponent
from stethos.plant.library import Array, ComponentType, Flow, Stamp, Values
from stethos.system import Catalog, Port

_LEAK = 1e-9  # siemens from each node to ground, so that a dead one is at 0 V
_MAX_ROUNDS = 40
_SETTLED_VOLTS = 1e-5


class _Group(NamedTuple):
    """The components of one type."""

    type: ComponentType
    members: slice
    rows: dict[str, NDArray[np.intp]]  # of each parameter
    readers: dict[str, Array]  # for each quantity, which sensors read which members


class NodalNetwork:
    """A plant as a circuit to solve.

    Its methods take `values`, with a row for each of `parameters` and a column for each case.
    """

    def __init__(self, plant: Description) -> None:
        by_type: dict[str, list[PlantComponent]] = {}
        for component in plant.components.values():
            by_type.setdefault(component.type_name, []).append(component)
        ordered = [component for members in by_type.values() for component in members]
        self._names = [component.name for component in ordered]
        self.parameters = [
            (component.name, key) for component in ordered for key in component.values
        ]
        self.row = {parameter: row for row, parameter in enumerate(self.parameters)}
        self.nominal = np.array([plant.components[n].values[k] for n, k in self.parameters])
        self.spread = np.array([plant.components[n].spreads[k] for n, k in self.parameters])
        self.sensors = list(plant.sensors.values())
        self.lags = np.array([self._lag(plant, i) for i in range(len(self.sensors))])
        self._groups = []
        start = 0
        for members in by_type.values():
            self._groups.append(self._group(members, slice(start, start + len(members))))
            start += len(members)
        self.terminals = terminal_nodes(plant)
        self._inputs, self._outputs = np.array(
            [self.terminals[component.name] for component in ordered]
        ).T
        nodes = np.arange(max(*self._inputs, *self._outputs) + 1)[:, None]
        self._into = (nodes == self._inputs) * 1.0
        self._out_of = (nodes == self._outputs) * 1.0
        self._links = [
            (i, int(self._inputs[i]), int(self._outputs[i]))
            for i, component in enumerate(ordered)
            if component.type.has_input
            and component.type.has_output
            and self._inputs[i] != self._outputs[i]
        ]
        self._order = _elimination_order(len(nodes), [(a, b) for _, a, b in self._links])

    def _lag(self, plant: Description, position: int) -> float:
        sensor = self.sensors[position]
        component = plant.components[sensor.at[0]]
        return sensor.lag + (sensor.quantity in component.type.slow and component.values["inertia"])

    def _group(self, members: list[PlantComponent], place: slice) -> _Group:
        rows = {
            key: np.array([self.row[m.name, key] for m in members]) for key in members[0].values
        }
        readers: dict[str, Array] = {}
        for i, sensor in enumerate(self.sensors):
            read = [member.name in sensor.at for member in members]
            if any(read):
                unread = np.zeros((len(self.sensors), len(read)))
                readers.setdefault(sensor.quantity, unread)[i] = read
        return _Group(members[0].type, place, rows, readers)

    def readings(self, values: Array) -> Array:
        """What each sensor would read if it were perfect."""
        readings = np.zeros((len(self.sensors), values.shape[1]))
        for group, p, flow in self._flows(values):
            voltage = flow.v_out if group.type.has_output else flow.v_in
            known = {"voltage": voltage, "current": flow.current, **group.type.quantities(p, flow)}
            for quantity, readers in group.readers.items():
                readings += readers @ known[quantity]
        return readings

    def flows(self, values: Array) -> dict[str, Flow]:
        """Each component's voltages and current."""
        return {
            name: Flow(*values_of_flow)
            for group, _, flow in self._flows(values)
            for name, *values_of_flow in zip(self._names[group.members], *flow, strict=True)
        }

    def evolved(self, values: Array, seconds: Array) -> Array:
        """With columns as moments, the values after delays, surges and discharge."""
        result = values
        for _ in range(2):  # an inverter's late start puts off its loads' surges
            flows = self._flows(result)
            result = values.copy()
            for group, _, flow in flows:
                for key, changed in group.type.evolve(_of(group, values), flow, seconds).items():
                    result[group.rows[key]] = changed
        return result

    def _flows(self, values: Array) -> Iterator[tuple[_Group, Values, Flow]]:
        parameters = [_of(group, values) for group in self._groups]
        volts = np.zeros((len(self._into), values.shape[1]))
        stamps = np.zeros((len(Stamp._fields), len(self._inputs), values.shape[1]))
        series, shunt, draw, source, feed = stamps
        v_in = v_out = volts[self._inputs]
        for _ in range(_MAX_ROUNDS):
            for (type, members, *_), p in zip(self._groups, parameters, strict=True):
                for stamped, part in zip(
                    stamps, type.stamp(p, v_in[members], v_out[members]), strict=True
                ):
                    stamped[members] = part
            ground = self._into @ shunt + self._out_of @ source + _LEAK
            last = volts
            volts = self._solve(series, ground, self._out_of @ feed - self._into @ draw)
            v_in = volts[self._inputs]
            v_out = volts[self._outputs]
            if np.abs(volts - last).max() < _SETTLED_VOLTS:
                break
        leaving = series * (v_in - v_out) + feed - source * v_out
        entering = shunt * v_in + draw
        for group, p in zip(self._groups, parameters, strict=True):
            current = leaving if group.type.has_output else entering
            yield group, p, Flow(*(array[group.members] for array in (v_in, v_out, current)))

    def _solve(self, series: Array, ground: Array, fed: Array) -> Array:
        """Star-mesh elimination. It never subtracts, so an open switch is exactly open."""
        between: dict[tuple[int, int], Array] = {}

        def join(a: int, b: int, conductance: Array) -> None:
            key = (a, b) if a < b else (b, a)
            between[key] = between[key] + conductance if key in between else conductance

        for i, a, b in self._links:
            join(a, b, series[i])
        shares = []
        for node, others in self._order:
            arms = [between[(node, o) if node < o else (o, node)] for o in others]
            total = sum(arms, ground[node])
            shares.append([arm / total for arm in arms])
            for other, share in zip(others, shares[-1], strict=True):
                ground[other] += share * ground[node]
                fed[other] += share * fed[node]
            for i, j in combinations(range(len(others)), 2):
                join(others[i], others[j], shares[-1][i] * arms[j])
            fed[node] /= total
        for (node, others), weights in zip(reversed(self._order), reversed(shares), strict=True):
            for other, share in zip(others, weights, strict=True):
                fed[node] += share * fed[other]
        return fed


def _of(group: _Group, values: Array) -> Values:
    return Values(**{key: values[rows] for key, rows in group.rows.items()})


def terminal_nodes(plant: Description) -> dict[str, tuple[int, int]]:
    """The nodes at each component's input and output. With only one terminal, they are the same."""
    wired = Partition[tuple[str, bool]]()
    for source, target in plant.connections:
        wired.join((source, True), (target, False))
    numbers: dict[tuple[str, bool], int] = {}

    def node(name: str, is_output: bool) -> int:
        return numbers.setdefault(wired.root((name, is_output)), len(numbers))

    return {
        name: (node(name, not component.type.has_input), node(name, component.type.has_output))
        for name, component in plant.components.items()
    }


def _elimination_order(count: int, links: list[tuple[int, int]]) -> list[tuple[int, list[int]]]:
    """Each node, with the neighbours that it has when its turn comes."""
    neighbours: dict[int, set[int]] = {node: set() for node in range(count)}
    for a, b in links:
        neighbours[a].add(b)
        neighbours[b].add(a)
    order = []
    while neighbours:
        node = min(neighbours, key=lambda terminal: len(neighbours[terminal]))
        others = neighbours.pop(node)
        for other in others:
            neighbours[other] = (neighbours[other] | others) - {node, other}
        order.append((node, sorted(others)))
    return order


class WiredPlant:
    """A described power system and its network, which is all that a diagnoser may know of it."""

    def __init__(self, description: Description) -> None:
        self.description = description
        self.network = NodalNetwork(description)

    @cached_property
    def catalog(self) -> Catalog:
        """Its components and sensors with their fault modes, and its commands."""
        plant = self.description
        sensors = plant.sensors.values()
        return Catalog(
            plant.name,
            plant.fault_modes(),
            {sensor.name: Port("bool" if sensor.is_position else "float") for sensor in sensors},
            dict.fromkeys(plant.controls, Port("bool")),
            {name: component.type_name for name, component in plant.components.items()}
            | {sensor.name: f"{sensor.quantity}-sensor" for sensor in sensors},
            (*plant.connections, *((at, sensor.name) for sensor in sensors for at in sensor.at)),
        )
