"""A model as clauses: one state, and runs of states joined by steps.

A variable with two values is one Boolean, and a larger one has a Boolean for each value.
Variables that connections make equal share theirs.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import combinations
from typing import NamedTuple

from stethos._base.sat import TOP, Clause, Solver
from stethos.model.formula import FALSE, And, Formula, Is, Not, Or, Same
from stethos.model.parts import DUE
from stethos.model.structure import Structure


def exactly_one(literals: Sequence[int]) -> list[Clause]:
    """The clauses that one of these literals holds, and no two."""
    return [list(literals), *([-a, -b] for a, b in combinations(literals, 2))]


class Move(NamedTuple):
    """A way out of a mode: the next mode's position, and its guard as a literal and a formula."""

    target: int
    guard: int
    formula: Formula


class Machine(NamedTuple):
    """A component, with its modes by position."""

    name: str
    modes: list[str]
    literals: list[int]
    moves: list[list[Move]]  # from each mode
    faults: list[int]

    def step(
        self, now: Callable[[int], int], then: Callable[[int], int], events: Clause
    ) -> list[Clause]:
        """One step's clauses, given each state's literals. `events` has one for each fault mode."""
        after = [then(literal) for literal in self.literals]
        clauses = [[-event, after[mode]] for event, mode in zip(events, self.faults, strict=False)]
        for literal, moves in zip(self.literals, self.moves, strict=True):
            for move in moves:
                guard = now(move.guard)
                if guard != -TOP:
                    clauses.append([-now(literal), -guard, after[move.target], *events])
        return clauses


class Encoding:
    """One state. With `selectable`, each constraint holds only where its selector is assumed."""

    def __init__(self, model: Structure, selectable: bool = False) -> None:
        self.model = model
        self.top = TOP
        self.clauses: list[Clause] = []
        self.values: dict[str, dict[str, int]] = {}
        self._literals: dict[Formula, int] = {}
        for name in model.variables:
            kept = name if selectable else model.representative[name]
            if kept not in self.values:
                self.values[kept] = self._allocate(model.variables[kept].values)
            self.values[name] = self.values[kept]
        self.selectors: list[int] = []
        for constraint in model.constraints:
            if selectable:
                self.selectors.append(self._new())
                self._require(constraint.formula, [-self.top])
            elif not model.is_merged(constraint):
                self._require(constraint.formula, [])
        self._stated = len(self.clauses)  # those after these only define a literal
        self.machines = [self._machine(name) for name in model.components]

    def _new(self) -> int:
        self.top += 1
        return self.top

    def _allocate(self, values: tuple[str, ...]) -> dict[str, int]:
        if len(values) <= 2:
            first = self._new() if len(values) == 2 else TOP
            return dict(zip(values, (first, -first), strict=False))
        literals = {value: self._new() for value in values}
        self.clauses += exactly_one(list(literals.values()))
        return literals

    def _machine(self, name: str) -> Machine:
        component = self.model.components[name]
        modes = list(component.modes)
        moves = [
            [
                Move(modes.index(target), self.literal(guard), guard)
                for target, guard in component.moves(mode).items()
            ]
            for mode in modes
        ]
        literals = [self.values[component.variable][mode] for mode in modes]
        return Machine(name, modes, literals, moves, [modes.index(m) for m in component.faults])

    def _expanded(self, same: Same) -> Formula:
        shared = self.values[same.right]
        return And(
            tuple(
                Is(same.left, value).implies(Is(same.right, value) if value in shared else FALSE)
                for value in self.values[same.left]
            )
        )

    def _require(self, formula: Formula, unless: Clause) -> None:
        if isinstance(formula, Same):
            self._require(self._expanded(formula), unless)
        elif isinstance(formula, And):
            for operand in formula.operands:
                self._require(operand, unless)
        elif isinstance(formula, Or) and formula.operands:
            *others, last = sorted(
                formula.operands, key=lambda operand: not isinstance(operand, Is | Not)
            )
            self._require(last, unless + [self.literal(other) for other in others])
        else:
            clause = [*unless, self.literal(formula)]
            if TOP not in clause:
                self.clauses.append(clause)

    def literal(self, formula: Formula) -> int:
        """A literal equivalent to the formula. It may add clauses, so ask before copying them."""
        if isinstance(formula, Is):
            return self.values[formula.variable][formula.value]
        if isinstance(formula, Not):
            return -self.literal(formula.operand)
        if formula not in self._literals:
            if isinstance(formula, Same):
                self._literals[formula] = self.literal(self._expanded(formula))
            else:
                assert isinstance(formula, And | Or)
                sign = 1 if isinstance(formula, And) else -1
                parts = {sign * self.literal(operand) for operand in formula.operands}
                self._literals[formula] = sign * self._conjunction(parts - {TOP})
        return self._literals[formula]

    def _conjunction(self, parts: set[int]) -> int:
        if -TOP in parts or any(-part in parts for part in parts):
            return -TOP
        if len(parts) <= 1:
            return min(parts, default=TOP)
        whole = self._new()
        self.clauses += [[whole, *(-part for part in parts)], *([-whole, part] for part in parts)]
        return whole

    def bearing_on(self, literals: Iterable[int]) -> list[Clause]:
        """The constraints' clauses, and those that define these literals."""
        used = set(map(abs, literals))
        clauses = []
        for clause in reversed(self.clauses[self._stated :]):
            if max(map(abs, clause)) in used:  # a literal is made after its parts
                used.update(map(abs, clause))
                clauses.append(clause)
        return self.clauses[: self._stated] + clauses[::-1]

    def solver(self) -> Solver:
        """A new solver that has one state's clauses."""
        return Solver(self.clauses, self.top)

    def state(self, is_true: Callable[[int], bool]) -> dict[str, str]:
        """Each variable's value, given which literals are true."""
        return {
            name: next(value for value, literal in self.values[name].items() if is_true(literal))
            for name in self.model.variables
        }


class Unrolling:
    """States one after another in a solver, which several runs can share."""

    def __init__(self, encoding: Encoding, solver: Solver, faults: bool = True) -> None:
        self.encoding = encoding
        self.solver = solver
        self._has_faults = faults
        self._offsets: list[int] = []
        self.events: list[dict[tuple[str, str], int]] = []  # the faults that lead to each state
        self.extend()

    def __len__(self) -> int:
        return len(self._offsets)

    def at(self, step: int, literal: int) -> int:
        """A state's literal, as it is numbered at this step."""
        if abs(literal) == TOP:
            return literal
        return literal + self._offsets[step] if literal > 0 else literal - self._offsets[step]

    def has(self, step: int, variable: str, value: str) -> int:
        """The literal that a variable has a value at this step."""
        return self.at(step, self.encoding.values[variable][value])

    def extend(self) -> None:
        """Add a state, and the step that leads to it."""
        solver = self.solver
        top = self.encoding.top
        offset = self.solver.top
        self._offsets.append(offset)
        solver.top += top
        moved = [0, TOP, *range(offset + 2, offset + top + 1)]
        moved += [-literal for literal in moved[:0:-1]]
        for clause in self.encoding.clauses:
            solver.add([moved[literal] for literal in clause])
        self.events.append({})
        if len(self) == 1:
            return
        for machine in self.encoding.machines:
            faults = machine.faults if self._has_faults else []
            events = {(machine.name, machine.modes[mode]): solver.new() for mode in faults}
            self.events[-1] |= events
            before = len(self) - 2
            for clause in machine.step(
                partial(self.at, before), moved.__getitem__, list(events.values())
            ):
                solver.add(clause)

    def initial(self) -> list[int]:
        """What makes the first state an initial one."""
        return [
            -self.has(0, component.variable, mode)
            for component in self.encoding.model.components.values()
            for mode in component.modes
            if mode not in component.initial_modes
        ]

    def at_rest(self) -> list[int]:
        """What keeps the last state in its modes, even when every timed transition is due."""
        at_last = partial(self.at, len(self) - 1)
        resting = self.solver.new()
        for machine in self.encoding.machines:
            for clause in machine.step(at_last, at_last, []):
                self.solver.add([-resting, *clause])
        moves = (t for part in self.encoding.model.components.values() for t in part.transitions)
        return [resting, *(self.has(len(self) - 1, move.due, DUE) for move in moves if move.due)]

    def restless(self, first: int) -> int:
        """A literal with which some mode changes at every step from `first` on."""
        moving = self.solver.new()
        parts = self.encoding.model.components.values()
        modes = [(part.variable, mode) for part in parts for mode in part.modes]
        for step in range(first, len(self) - 1):
            leaves = {mode: self.solver.new() for mode in modes}
            self.solver.add([-moving, *leaves.values()])
            for mode, is_left in leaves.items():
                self.solver.add([-is_left, self.has(step, *mode)])
                self.solver.add([-is_left, -self.has(step + 1, *mode)])
        return moving

    def states(self, true: set[int]) -> list[dict[str, str]]:
        """Each step's state, given a solution's true literals."""

        def state(step: int) -> dict[str, str]:
            return self.encoding.state(lambda literal: self.at(step, literal) in true)

        return [state(step) for step in range(len(self))]
