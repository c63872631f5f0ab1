"""A plant as a graph, in which power passes only in the direction of the connections."""

from collections.abc import Callable, Iterable

from stethos.plant.history import Setting
from stethos.plant.library import Switch
from stethos.plant.network import WiredPlant


class Wiring:
    """What each component feeds, and what it is fed by."""

    def __init__(self, plant: WiredPlant) -> None:
        self._network = plant.network
        self._components = plant.description.components
        nodes = plant.network.terminals
        self.into: dict[int, list[str]] = {node: [] for ends in nodes.values() for node in ends}
        """For each node, the components whose output it is."""
        self.out_of: dict[int, list[str]] = {node: [] for node in self.into}
        """For each node, the components whose input it is."""
        for name, component in self._components.items():
            if component.type.has_output:
                self.into[nodes[name][1]].append(name)
            if component.type.has_input:
                self.out_of[nodes[name][0]].append(name)

    def feeders(self, name: str) -> list[str]:
        """The components just before this one."""
        has_input = self._components[name].type.has_input
        return self.into[self._network.terminals[name][0]] if has_input else []

    def fed(self, name: str) -> list[str]:
        """The components just after this one."""
        has_output = self._components[name].type.has_output
        return self.out_of[self._network.terminals[name][1]] if has_output else []

    def is_switch(self, name: str) -> bool:
        """Whether a component only passes power on."""
        return isinstance(self._components[name].type, Switch)

    def open_switches(self, setting: Setting) -> set[str]:
        """Those that a healthy plant has open."""
        commanded = dict(setting)
        rows = {n: self._network.row[n, "closed"] for n in self._components if self.is_switch(n)}
        return {n for n, row in rows.items() if not commanded.get(row, self._network.nominal[row])}

    def running(self, stopped: set[str]) -> set[str]:
        """The components that have power and pass or use it, if these do not."""
        sources = [name for name, part in self._components.items() if not part.type.has_input]
        return reached(sources, self.fed, self._components.keys() - stopped)

    def meshes(self) -> list[set[int]]:
        """Each group of nodes that switches join by more than one path."""
        ends = {name: self._network.terminals[name] for name in self._components}
        switches = set(filter(self.is_switch, ends))

        def touching(name: str) -> list[str]:
            return [other for node in ends[name] for other in self.into[node] + self.out_of[node]]

        def has_bypass(name: str) -> bool:
            first, last = ends[name]
            around = reached(self.into[first] + self.out_of[first], touching, switches - {name})
            return any(last in ends[other] for other in around)

        looped = set(filter(has_bypass, switches))
        groups = {frozenset(reached([name], touching, looped)) for name in looped}
        return sorted(
            ({node for name in group for node in ends[name]} for group in groups), key=min
        )


def reached(
    starts: Iterable[str], neighbours: Callable[[str], Iterable[str]], within: set[str]
) -> set[str]:
    """All that a walk from the starts comes to, without leaving `within`."""
    names: set[str] = set()
    waiting = list(starts)
    while waiting:
        name = waiting.pop()
        if name in within and name not in names:
            names.add(name)
            waiting += neighbours(name)
    return names
