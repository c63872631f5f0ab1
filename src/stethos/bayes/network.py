"""A Bayesian network, apart from any inference on it."""

from collections.abc import Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from numpy.typing import ArrayLike

from stethos._base.files import PathLike, extension
from stethos._base.outputs import write_whole
from stethos.bayes import text_formats, xml_formats
from stethos.bayes.circuit import Circuit
from stethos.bayes.compiler import MAX_GATES, compile_network
from stethos.bayes.variable import BayesVariable, Declared, checked
from stethos.errors import InputError, Location, suggest

_READERS = {
    ".net": text_formats.read_hugin,
    ".bif": text_formats.read_bif,
    ".uai": text_formats.read_uai,
    ".xdsl": xml_formats.read_xdsl,
    **dict.fromkeys([".xmlbif", ".bifxml", ".xml"], xml_formats.read_xmlbif),
}


class BayesNet:
    """A Bayesian network of discrete nodes.

    >>> net = BayesNet().add("health", ["ok", "bad"], [0.9, 0.1])
    >>> net = net.add("alarm", ["on", "off"], [[0.05, 0.95], [0.8, 0.2]], parents=["health"])
    >>> round(net.compile().posteriors({"alarm": "on"})["health"]["bad"], 2)
    0.64
    """

    def __init__(self, name: str = "the network") -> None:
        self.name = name
        self.variables: dict[str, BayesVariable] = {}
        self._states: dict[str, Sequence[str]] = {}

    def add(
        self, name: str, states: Sequence[str], table: ArrayLike, parents: Sequence[str] = ()
    ) -> "BayesNet":
        """Add a node after its parents. The table has a row for each combination of their states,
        in which the last parent varies fastest."""
        self._add_all([Declared(name, [str(state) for state in states], parents, table)])
        return self

    def with_table(self, name: str, table: ArrayLike) -> "BayesNet":
        """A copy in which one node has another table."""
        if name not in self.variables:
            raise InputError(f"there is no node {name!r}{suggest(name, self.variables)}")
        copy, (_, states, parents, _) = BayesNet(self.name), self.variables[name]
        changed = checked(Declared(name, states, parents, table), self._states)
        copy.variables, copy._states = self.variables | {name: changed}, self._states
        return copy

    def above(self, names: Iterable[str]) -> "BayesNet":
        """These nodes and their ancestors. No other node changes their joint distribution."""
        kept: set[str] = set()
        waiting = list(names)
        while waiting:
            if (name := waiting.pop()) not in kept:
                kept.add(name)
                waiting += self.variables[name].parents
        part = BayesNet(self.name)
        part.variables = {name: node for name, node in self.variables.items() if name in kept}
        part._states = {name: self._states[name] for name in part.variables}
        return part

    def cut_below(self, observed: Mapping[str, int]) -> "BayesNet":
        """Without the arcs out of nodes whose states, by position, will be given as evidence."""
        cut = BayesNet(self.name)
        cut._states = self._states
        for name, node in self.variables.items():
            rows = tuple(observed.get(parent, slice(None)) for parent in node.parents)
            parents = tuple(parent for parent in node.parents if parent not in observed)
            cut.variables[name] = node._replace(parents=parents, table=node.table[rows])
        return cut

    def _add_all(self, nodes: Iterable[Declared]) -> None:
        states = dict(self._states)
        nodes = list(nodes)
        for node in nodes:
            if node.name in states:
                raise InputError(f"there are two nodes named {node.name!r}", node.where)
            states[node.name] = node.states
        self.variables |= {node.name: checked(node, states) for node in nodes}
        self._states = states

    @classmethod
    def from_file(cls, path: PathLike) -> "BayesNet":
        """A network from a file in any of the formats, which its extension tells apart."""
        where = Location(str(path))
        if extension(path) not in _READERS:
            raise InputError(f"a network's name ends in one of {' '.join(_READERS)}", where)
        network = cls(str(path))
        network._add_all(_READERS[extension(path)](path))
        if not network.variables:
            raise InputError("there is no node", where)
        try:
            TopologicalSorter({k: v.parents for k, v in network.variables.items()}).prepare()
        except CycleError as error:
            raise InputError(f"there is a cycle: {' → '.join(error.args[1])}", where) from None
        return network

    def save(self, path: PathLike) -> None:
        """Write Hugin's .net or BIF, with every digit of each probability."""
        writers = {".net": text_formats.hugin_text, ".bif": text_formats.bif_text}
        if extension(path) not in writers:
            raise InputError("a network is saved as .net or .bif", Location(str(path)))
        write_whole(path, writers[extension(path)](self.variables))

    def compile(self, max_gates: int = MAX_GATES) -> Circuit:
        """The arithmetic circuit that answers queries. One past `max_gates` is refused."""
        if not self.variables:
            raise InputError("there is no node", Location(self.name))
        return compile_network(list(self.variables.values()), self.name, max_gates)
