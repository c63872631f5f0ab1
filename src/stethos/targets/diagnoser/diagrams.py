"""A model as the two tables that its C diagnoser walks: its states at rest, and its moves."""

from collections.abc import Iterable
from itertools import combinations
from typing import NamedTuple

from stethos._base.budget import Budget
from stethos.errors import InputError
from stethos.model import Component, Formula, Model
from stethos.model.formula import variables_of
from stethos.verify.symbolic import Bdd, Symbolic

MAX_EDGES = 60_000
"""The most that a table may have, since its indexes have 16 bits."""
BDD_NODES = 2**23
SECONDS = 60.0

NO = 0
YES = 1
_LEAVES = 2


class Layers(NamedTuple):
    """The states at rest, as a diagram in which every path has one node for each variable.

    Nodes are numbered level by level, after the leaves NO and YES. Each has an edge for each of its
    variable's values.
    """

    variables: list[str]
    sizes: list[int]  # how many nodes each level has
    edges: list[int]


class GuardedMove(NamedTuple):
    """A component's change of mode, taken where the test at `root` ends in YES."""

    component: int
    source: int
    target: int
    root: int


class Diagrams:
    """A model's tables. `tests` has, for each node, its variable's place and then its edges."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._bdds = Symbolic(model, BDD_NODES)
        self._bdds.deadline = Budget(SECONDS)
        modes = [component.variable for component in model.components.values()]
        self._places = {name: place for place, name in enumerate([*modes, *model.commands])}
        self._variable_of = {bit: name for name, own in self._bdds.bits.items() for bit in own}
        self._test_nodes = {self._bdds.false: NO, self._bdds.true: YES}
        self.tests = [0] * _LEAVES
        self.layers = self._layers({*modes, *map(model.representative.get, model.observables)})
        self.moves = [
            move
            for place, component in enumerate(model.components.values())
            for move in self._moves(place, component)
        ]

    def _branches(self, function: Bdd, name: str) -> list[Bdd]:
        bits = self._bdds.cube([name])
        values = self._model.variables[name].values
        return [(function & self._bdds.has(name, value)).exists(bits) for value in values]

    def _only(self, function: Bdd, kept: Iterable[str | None]) -> Bdd:
        return function.exists(self._bdds.cube(set(self._bdds.order).difference(kept)))

    def _check_size(self, edges: int) -> None:
        self._bdds.deadline.check()
        if edges > MAX_EDGES:
            model = self._model
            size = (
                f"{len(model.components):,} components and {len(model.observables):,} observables"
            )
            cause = f"its {size} need a table of over {MAX_EDGES:,} entries"
            raise InputError(f"{model.name} is too large to compile: {cause}")

    def _layers(self, kept: set[str | None]) -> Layers:
        bdds = self._bdds
        idle = {name: command.idle for name, command in self._model.commands.items()}
        level = [self._only(bdds.consistent() & bdds.of(idle), kept)]
        layers = Layers([name for name in bdds.order if name in kept], [], [])
        for name in layers.variables:
            layers.sizes.append(len(level))
            first = YES if name == layers.variables[-1] else _LEAVES + sum(layers.sizes)
            below: dict[Bdd, int] = {}
            for function in level:
                for branch in self._branches(function, name):
                    is_open = branch.satisfiable()
                    layers.edges.append(
                        below.setdefault(branch, first + len(below)) if is_open else NO
                    )
                self._check_size(len(layers.edges))
            level = list(below)
        return layers

    def _possible(self, guard: Formula) -> Bdd:
        """The modes and commands under which a guard can hold."""
        merged = self._model.representative
        holds = self._bdds.formula(guard)
        if all(merged[name] in self._model.commands for name in variables_of(guard)):
            return holds
        return self._only(holds & self._bdds.consistent(), self._places)

    def _moves(self, place: int, component: Component) -> list[GuardedMove]:
        modes = list(component.modes)
        moves = []
        for mode in modes:
            present = self._bdds.has(component.variable, mode)
            ways = {
                to: self._possible(guard) & present for to, guard in component.moves(mode).items()
            }
            for (one, first), (other, second) in combinations(ways.items(), 2):
                if not self._bdds.is_empty(first & second):
                    raise InputError(
                        f"to compile, modes and commands must decide every step; {component.name} "
                        f"can go from {mode} to either {one} or {other}",
                        component.modes[mode].location,
                    )
            for target, when in ways.items():
                if target != mode:
                    root = self._test(when.exists(self._bdds.cube([component.variable])))
                    moves.append(GuardedMove(place, modes.index(mode), modes.index(target), root))
        return moves

    def _test(self, function: Bdd) -> int:
        if function not in self._test_nodes:
            name = self._variable_of[function.node_var() or 0]
            edges = [self._test(branch) for branch in self._branches(function, name)]
            self._test_nodes[function] = len(self.tests)
            self.tests += [self._places[name], *edges]
            self._check_size(len(self.tests))
        return self._test_nodes[function]
