"""The diagnosis problem as clauses, cone by cone.

Under the weak model a dominator can stand in for any faults in its cone, so a minimum diagnosis
has at most one in each (Siddiqi and Huang, "Hierarchical diagnosis of multiple faults", 2007).
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pysat.card import ITotalizer
from pysat.solvers import Glucose4

from stethos._base.budget import Budget
from stethos._base.sat import TOP, Solver
from stethos.circuit.gates import FAULTY, STUCK_AT, Logic, Operation
from stethos.circuit.graph import Cone, Graph, Snapshot

# Gates as the clauses of a SAT solver.


class GateSolver(Solver):
    """A solver that is given gates, with the back end that suits their long searches."""

    back_end = Glucose4
    conflicts_a_slice = 300

    def gate(self, graph: Graph, gate: int, literals: dict[int, int]) -> int:
        """A literal for what the healthy gate puts out, with constants folded."""
        if gate in graph.complex:
            return self._literal(graph.complex[gate], [literals[n] for n in graph.inputs[gate]])
        is_parity, inverts_inputs, inverts_output, nets = graph.logic[gate]
        inputs = [-literals[n] for n in nets] if inverts_inputs else [literals[n] for n in nets]
        output = self._parity(inputs) if is_parity else self._conjunction(inputs)
        return -output if inverts_output else output

    def _literal(self, logic: Logic, inputs: list[int]) -> int:
        if not isinstance(logic, Operation):
            return inputs[int(logic)]
        operands = [self._literal(operand, inputs) for operand in logic.operands]
        if logic.operator == "not":
            return -operands[0]
        if logic.operator == "and":
            return self._conjunction(operands)
        if logic.operator == "xor":
            return self._parity(operands)
        if logic.operator == "mux":
            select, low, high = operands
            operands = [self._conjunction([-select, low]), self._conjunction([select, high])]
        return -self._conjunction([-operand for operand in operands])

    def _conjunction(self, inputs: list[int]) -> int:
        if -TOP in inputs:
            return -TOP
        inputs = [signal for signal in inputs if signal != TOP]
        if len(inputs) < 2:
            return inputs[0] if inputs else TOP
        output = self.new()
        for signal in inputs:
            self.add([-output, signal])
        self.add([output, *(-signal for signal in inputs)])
        return output

    def _parity(self, inputs: Iterable[int]) -> int:
        total = -TOP
        for signal in inputs:
            if TOP in (abs(total), abs(signal)):
                total *= -signal
            else:
                earlier = total
                total = self.new()
                self.equal_unless(total, earlier, signal)
                self.equal_unless(-total, earlier, -signal)
        return total

    def equal_unless(self, excuse: int, left: int, right: int) -> None:
        """Require two literals to be equal wherever `excuse` is false."""
        self.add([excuse, -left, right])
        self.add([excuse, left, -right])


def constant(value: int) -> int:
    """The literal that always has this value."""
    return TOP if value else -TOP


def holds(model: Sequence[int], literal: int) -> bool:
    """Whether a literal is true in a solver's model."""
    return model[abs(literal) - 1] == literal


# The diagnosis problem as clauses, cone by cone.

GateFault = tuple[int, str]


class Part(NamedTuple):
    """A cone, with the variables of its faults."""

    cone: Cone
    broken: int  # the variable for "some gate of the cone is faulty"
    choices: dict[int, GateFault]  # a variable for each fault; exactly one holds if it is broken


def is_determined(graph: Graph, snapshots: Sequence[Snapshot]) -> bool:
    """Whether a minimum diagnosis fixes every net: each of its gates is simply inverted."""
    return len(snapshots) == 1 and graph.is_driven_by(snapshots[0])


class ConeEncoding:
    """The clauses of a diagnosis problem.

    The variables up to `shared` are all that the parts have in common, and their faults.

    Where the problem `is_determined`, only dominators can fail here, and simulation finds the
    gates that they stand for. Otherwise the inner gates can too, once `inner` is true.
    """

    def __init__(
        self, graph: Graph, snapshots: Sequence[Snapshot], stuck_at: bool, budget: Budget
    ) -> None:
        self.graph = graph
        self.sat = GateSolver(deadline=budget)
        self.stuck_at = stuck_at
        self.is_determined = is_determined(graph, snapshots)
        self._has_modes = stuck_at and not self.is_determined
        cones = graph.cones({net for snapshot in snapshots for net in snapshot})
        if self._has_modes:
            cones = [graph.cone_of([gate]) for cone in cones for gate in cone.gates]
        self.parts = [self._part(cone) for cone in cones]
        borders = dict.fromkeys(net for cone in cones for net in (*cone.inputs, cone.gates[-1]))
        self.borders = [
            {net: constant(snapshot[net]) if net in snapshot else self.sat.new() for net in borders}
            for snapshot in snapshots
        ]
        self.shared = self.sat.top
        self.inner = -TOP if self.is_determined else self.sat.new()
        for part in self.parts:
            self._choose_one(part)
        for literals in self.borders:
            budget.check()
            self._encode(dict(literals))

    def _part(self, cone: Cone) -> Part:
        broken = self.sat.new()
        if self.is_determined:
            return Part(cone, broken, {broken: (cone.gates[-1], FAULTY)})
        modes = STUCK_AT if self._has_modes else (FAULTY,)
        choices = {self.sat.new(): (gate, mode) for gate in cone.gates for mode in modes}
        return Part(cone, broken, choices)

    def _choose_one(self, part: Part) -> None:
        if self.is_determined:
            return
        add = self.sat.add
        earlier = -TOP
        add([-part.broken, *part.choices])
        for choice, (gate, _) in part.choices.items():
            so_far = self.sat.new()
            add([-choice, part.broken])
            add([-choice, -earlier])
            add([-choice, so_far])
            add([-earlier, so_far])
            earlier = so_far
            if gate != part.cone.gates[-1]:
                add([-choice, self.inner])

    def _encode(self, literals: dict[int, int]) -> None:
        sat = self.sat
        graph = self.graph
        for cone, broken, choices in self.parts:
            excuses = {gate: choice for choice, (gate, _) in choices.items()}
            for gate in cone.gates:
                healthy = sat.gate(graph, gate, literals)
                if gate not in excuses:
                    literals[gate] = healthy
                    continue
                output = literals[gate] = literals.get(gate) or sat.new()
                sat.equal_unless(broken if self._has_modes else excuses[gate], output, healthy)
                if self.is_determined:
                    sat.equal_unless(-broken, output, -healthy)
                elif self._has_modes:
                    low, high = choices
                    sat.add([-low, -output])
                    sat.add([-high, output])


# The least number of faults, by core-guided search.
#
# This is OLL (Morgado, Dodaro and Marques-Silva, "Core-guided MaxSAT with soft cardinality
# constraints", 2014). Each conflict raises the lower bound by one, and gives way to the assumption
# that only one of its members fails. The last assumptions admit exactly the minimum diagnoses.

_CONFLICTS_TO_SHRINK = 100
_LARGEST_SHRUNK = 200


class Minimiser:
    """The search for the least number of faults. Its bounds hold even if it is cut short."""

    def __init__(self, encoding: ConeEncoding) -> None:
        self._encoding = encoding
        self._sat = encoding.sat
        self._assumed = dict.fromkeys(-part.broken for part in reversed(encoding.parts))
        self._bounds: dict[int, tuple[ITotalizer, int]] = {}
        self.lower_bound = 0
        self.best: list[GateFault] | None = None  # the smallest diagnosis met so far

    def run(self) -> list[int] | None:
        """A best model, if there is any. From then on the solver has only best models."""
        sat = self._sat
        outer = -self._encoding.inner
        cores: list[list[int]] = []
        while True:
            # Disjoint conflicts come first, because they need no counting.
            if not sat.solve([outer, *self._assumed]):
                core = self._shrunk([literal for literal in sat.core() if literal != outer], outer)
                if not core:
                    return None
                self.lower_bound += 1
                cores.append(core)
                for literal in core:
                    del self._assumed[literal]
                continue
            model = sat.model()
            self._keep(model)
            if not cores:
                for literal in self._assumed:
                    sat.add([literal])
                return model
            while cores:
                self._relax(cores.pop())

    def _keep(self, model: list[int]) -> None:
        broken = (part for part in self._encoding.parts if holds(model, part.broken))
        faults = [f for part in broken for v, f in part.choices.items() if holds(model, v)]
        if self.best is None or len(faults) <= len(self.best):
            self.best = faults

    def _shrunk(self, core: list[int], outer: int) -> list[int]:
        if not 1 < len(core) <= _LARGEST_SHRUNK:
            return core
        needed: list[int] = []
        while core:
            tried = core.pop()
            if self._sat.attempt([outer, *needed, *core], _CONFLICTS_TO_SHRINK) is False:
                used = set(self._sat.core())
                core = [literal for literal in core if literal in used]
            else:
                needed.append(tried)
        return needed

    def _relax(self, core: list[int]) -> None:
        for literal in core:
            if literal in self._bounds:
                counter, bound = self._bounds.pop(literal)
                counter.increase(ubound=bound + 1, top_id=self._sat.top)
                self._assume(counter, bound + 1, counter.nof_new)
        if len(core) > 1:
            counter = ITotalizer([-literal for literal in core], ubound=1, top_id=self._sat.top)
            self._assume(counter, 1, len(counter.cnf.clauses))

    def _assume(self, counter: ITotalizer, bound: int, new_clauses: int) -> None:
        if bound >= len(counter.lits):
            return
        self._sat.top = max(self._sat.top, counter.top_id)
        for clause in counter.cnf.clauses[len(counter.cnf.clauses) - new_clauses :]:
            self._sat.add(clause)
        self._assumed[-counter.rhs[bound]] = None
        self._bounds[-counter.rhs[bound]] = (counter, bound)
