"""Questions about one state: whether modes fit the readings, and which modes come next."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple, cast

from stethos._base.budget import Budget
from stethos._base.sat import TOP
from stethos.model.encoding import Encoding
from stethos.model.formula import holds, variables_of
from stethos.model.structure import Structure

Modes = tuple[int, ...]  # each component's, by position
_MAX_CONFLICTS = 2000

DECADE = 1000
"""The cost of being ten times less likely. Costs are whole, so that Python and C agree exactly."""
CREDIBLE = 3 * DECADE
"""How far behind the best an explanation may be, and still has to be allowed for."""


class Step(NamedTuple):
    """What is known of one state."""

    time: float
    readings: Mapping[str, str]
    commands: Mapping[str, str]  # issued in this state, so they lead to the next
    facts: frozenset[int]  # the literals of both
    fired: frozenset[int]  # the true ones among the guards that read only commands


class Conflict(NamedTuple):
    """No state has all of these facts and all of these modes and guards."""

    facts: frozenset[int]
    choices: tuple[int, ...]


class FaultMode(NamedTuple):
    """A fault mode, by the positions of its component and of itself."""

    component: int
    mode: int
    rank: int
    chance: float

    @property
    def cost(self) -> int:
        """How unlikely it is, in thousandths of a power of ten."""
        return round(-DECADE * math.log10(self.chance))


def _constrained(model: Structure) -> set[str]:
    """The variables that constraints read, other than to connect them."""
    formulas = [fact.formula for fact in model.constraints if not model.is_merged(fact)]
    return {model.representative[name] for formula in formulas for name in variables_of(formula)}


class States:
    """A solver for single states, which remembers its answers and conflicts."""

    def __init__(self, model: Structure) -> None:
        self.model = model
        self.encoding = model.derived(Encoding)
        self.machines = self.encoding.machines
        self.solver = self.encoding.solver()
        self.conflicts: list[Conflict] = []
        self.faults = [
            FaultMode(position, number, mode.rank, mode.chance)
            for position, component in enumerate(model.components.values())
            for number, mode in enumerate(component.modes.values())
            if mode.rank is not None
        ]
        self.owner = {
            abs(m): i for i, machine in enumerate(self.machines) for m in machine.literals
        }
        self.owner.pop(TOP, None)
        merged = model.representative
        guards = {
            m.guard: m.formula for machine in self.machines for ms in machine.moves for m in ms
        }
        self.commanded = {
            guard: formula
            for guard, formula in guards.items()
            if all(merged[name] in model.commands for name in variables_of(formula))
        }
        # For each component with any, each mode's guards that depend on more than commands.
        self.sensed = {
            position: [
                [m.guard for m in moves if m.guard not in self.commanded] for moves in machine.moves
            ]
            for position, machine in enumerate(self.machines)
            if any(m.guard not in self.commanded for moves in machine.moves for m in moves)
        }
        formulas = [formula for guard, formula in guards.items() if guard not in self.commanded]
        read = {merged[name] for formula in formulas for name in variables_of(formula)}
        read |= model.derived(_constrained)
        self._constrained_commands = [name for name in model.commands if name in read]
        self._command_of = {name: kept for name, kept in merged.items() if kept in model.commands}
        self._fired: dict[frozenset[tuple[str, str]], frozenset[int]] = {}
        self._checked: dict[tuple[Modes, frozenset[int], tuple[int, ...]], Conflict | None] = {}

    @contextmanager
    def within(self, deadline: Budget) -> Iterator[None]:
        """Give this solver a deadline for a while. Solvers that are made meanwhile keep it."""
        before = self.solver.deadline
        self.solver.deadline = deadline
        try:
            yield
        finally:
            self.solver.deadline = before

    def forget(self) -> None:
        """Drop cached answers and the older conflicts, so that memory stays bounded."""
        self._fired.clear()
        self._checked.clear()
        del self.conflicts[:-_MAX_CONFLICTS]

    def step(self, time: float, readings: Mapping[str, str], commands: Mapping[str, str]) -> Step:
        """The step that has these readings and commands."""
        values = self.encoding.values
        issued = {
            name: commands.get(name, command.idle) for name, command in self.model.commands.items()
        }
        facts = [values[name][value] for name, value in readings.items()]
        facts += [values[name][issued[name]] for name in self._constrained_commands]
        key = frozenset(commands.items())
        if key not in self._fired:
            state = {name: issued[kept] for name, kept in self._command_of.items()}
            true = (guard for guard, formula in self.commanded.items() if holds(formula, state))
            self._fired[key] = frozenset(true)
        return Step(time, readings, commands, frozenset(facts), self._fired[key])

    def fault_names(self, fault: int) -> tuple[str, str]:
        """A fault's component and mode."""
        component, mode, *_ = self.faults[fault]
        machine = self.machines[component]
        return machine.name, machine.modes[mode]

    def literals(self, modes: Modes) -> list[int]:
        """The literals that put each component in its mode."""
        return [machine.literals[mode] for machine, mode in zip(self.machines, modes, strict=True)]

    def conflict(self, modes: Modes, step: Step, guards: tuple[int, ...] = ()) -> Conflict | None:
        """Why these modes and guards do not fit a step, or None if they do."""
        key = modes, step.facts, guards
        if key not in self._checked:
            clash = None
            if not self.solver.solve([*step.facts, *self.literals(modes), *guards]):
                core = frozenset(self.solver.core())
                clash = Conflict(core & step.facts, tuple(core - step.facts))
            self._checked[key] = clash
        return self._checked[key]

    def remember(self, conflict: Conflict) -> Conflict:
        """Keep it, without the modes and guards that it does not need."""
        choices = set(conflict.choices)
        for known in self.conflicts:
            if known.facts <= conflict.facts and choices.issuperset(known.choices):
                return known
        needed = self.solver.minimal_core(conflict.choices, sorted(conflict.facts))
        self.solver.solve([*conflict.facts, *needed])
        self.conflicts.append(
            Conflict(conflict.facts.intersection(self.solver.core()), tuple(needed))
        )
        return self.conflicts[-1]

    def following(self, position: int, mode: int, true: frozenset[int]) -> int | None:
        """A component's next mode, or None where two guards lead different ways."""
        targets = [
            move.target for move in self.machines[position].moves[mode] if move.guard in true
        ]
        return targets[0] if len(targets) == 1 else None

    def advance(self, modes: Modes, step: Step) -> Modes | None:
        """One way to leave this step without a fault. Where it finds none, there may be one."""
        true = step.fired
        guards = [guard for i, guards in self.sensed.items() for guard in guards[modes[i]]]
        if guards:
            if not self.solver.solve([*step.facts, *self.literals(modes)]):
                return None
            true |= self.solver.true_literals().intersection(guards)
        elif self.conflict(modes, step):
            return None
        after = [self.following(position, mode, true) for position, mode in enumerate(modes)]
        return None if None in after else cast(Modes, tuple(after))
