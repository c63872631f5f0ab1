"""Seeded runs of a model, with injected faults.

A healthy shadow follows each run for as long as it can. That shows which commands have an effect,
and whether a fault has shown yet. What no constraint fixes stays as it was.
"""

import random
from collections.abc import Mapping
from dataclasses import replace
from itertools import count

from stethos._base.sat import Solver
from stethos.errors import InputError
from stethos.model.encoding import Encoding, Unrolling
from stethos.model.formula import Formula, Is, atoms, with_atoms
from stethos.model.parts import Constraint
from stethos.model.structure import Structure
from stethos.system import STEP, Fault, Observation, Scenario

# Making a constraint wrong, as a modeller's slip would.


def altered(model: Structure, constraint: Constraint, chance: random.Random) -> Constraint:
    """One of its comparisons gets another value or, where it has none, is negated."""
    size = len(list(atoms(constraint.body)))
    if not size:
        return replace(constraint, body=~constraint.body)
    chosen = chance.randrange(size)
    positions = count()

    def change(atom: Formula) -> Formula:
        if next(positions) != chosen:
            return atom
        if isinstance(atom, Is):
            others = [
                value for value in model.variables[atom.variable].values if value != atom.value
            ]
            return Is(atom.variable, chance.choice(others)) if others else ~atom
        return ~atom

    return replace(constraint, body=with_atoms(constraint.body, change))


# Seeded runs of a model, with injected faults.

State = dict[str, str]
Event = tuple[str, str]
_DRAWS = 8
_OTHER_FAULTS = 8
_COMMANDS_TRIED = 12
_READINGS_TRIED = 6


class Simulator:
    """A maker of a model's scenarios, which finds each next state with a SAT solver."""

    def __init__(self, model: Structure) -> None:
        self._model = model
        self._idle = {name: command.idle for name, command in model.commands.items()}
        self._modes = [component.variable for component in model.components.values()]
        self._kept = list(dict.fromkeys([*self._modes, *model.observables]))
        self.orders = [
            {name: v} for name, command in model.commands.items() for v in command.values
        ]
        self.faults = [
            (name, m) for name, component in model.components.items() for m in component.faults
        ]
        self._run = run = Unrolling(model.derived(Encoding), Solver())
        if not run.solver.solve([*run.initial(), *self._given(0, self._idle)]):
            raise InputError(f"{model.name} has no initial state; stethos verify says why")
        self.start = self._state(0)
        run.extend()

    def scenario(self, name: str, seed: int, steps: int) -> Scenario:
        """One seeded run. A fault's time is the first step in its mode."""
        chance = random.Random(f"{seed} {name}")
        count = chance.choices([0, 1, 2], [25, 60, 15])[0] if self.faults and steps else 0
        for draw in range(_DRAWS + _OTHER_FAULTS):
            if draw == 0 or draw >= _DRAWS:  # faults that will not show give way to others
                faults = dict(chance.choice(self.faults) for _ in range(count))
            due = {
                chance.randint(steps // 4 + 1, steps // 2 + 1): fault for fault in faults.items()
            }
            scenario, has_shown = self._walk(name, chance, steps, due)
            if has_shown or not faults:
                break
        return scenario

    def _walk(
        self, name: str, chance: random.Random, steps: int, due: Mapping[int, Event]
    ) -> tuple[Scenario, bool]:
        state = self.start
        shadow: State | None = state
        observations = [Observation(0, self.readings(state))]
        injected: list[Fault] = []
        for step in range(1, steps + 1):
            commands = self._commands(chance, shadow or state)
            fault = due.get(step)
            # The model may rule out the command or the fault in this state.
            for issued, event in ((commands, fault), ({}, fault), (commands, None), ({}, None)):
                if (after := self.following(state, issued, event)) is not None:
                    break
            else:
                break
            if event:
                injected.append(Fault(step, *event))
            if shadow is not None and injected:
                suspect = chance.choice(injected).component
                for reading in [{}, *self._other_readings(chance, after, suspect)]:
                    tried = self.following(state, issued, event, reading) if reading else after
                    if tried and self.following(shadow, issued, None, self.readings(tried)) is None:
                        after = tried
                        shadow = None
                        break
            if shadow is not None:
                shadow = (
                    self.following(shadow, issued, None, self.readings(after))
                    if injected
                    else after
                )
            state = after
            observations.append(Observation(step, self.readings(state), issued))
        return Scenario(name, observations, injected, STEP, is_exact=True), shadow is None

    def _commands(self, chance: random.Random, state: State) -> State:
        if chance.random() < 0.1:
            return {}
        drawn = chance.sample(self.orders, min(len(self.orders), _COMMANDS_TRIED))
        for commands in drawn:
            after = self.following(state, commands, None)
            if after and any(after[name] != state[name] for name in self._modes):
                return dict(commands)
        return dict(drawn[0]) if drawn else {}

    def _other_readings(self, chance: random.Random, state: State, component: str) -> list[State]:
        """Changes to try, most of them near the component by name."""
        model = self._model
        parts = set(component.split("."))
        changes = [
            (k, v) for k in model.observables for v in model.variables[k].values if v != state[k]
        ]
        chance.shuffle(changes)
        near = sorted(changes, key=lambda change: -len(parts.intersection(change[0].split("."))))
        half = _READINGS_TRIED // 2
        return [dict([change]) for change in dict.fromkeys(near[:half] + changes[:half])]

    def _given(self, step: int, values: Mapping[str, str]) -> list[int]:
        return [self._run.has(step, name, value) for name, value in values.items()]

    def readings(self, state: State) -> State:
        """The observables' values in a state."""
        return {name: state[name] for name in self._model.observables}

    def _state(self, step: int) -> State:
        run = self._run
        true = self._run.solver.true_literals()
        values = self._model.derived(Encoding).values
        return {
            k: v
            for k in self._kept
            for v, literal in values[k].items()
            if run.at(step, literal) in true
        }

    def following(
        self, state: State, commands: State, fault: Event | None, readings: State | None = None
    ) -> State | None:
        """The next state, with these readings and as few others changed as can be, if any."""
        solver = self._run.solver
        required = self._given(0, state | self._idle | commands)
        required += self._given(1, self._idle | (readings or {}))
        required += [
            literal if key == fault else -literal for key, literal in self._run.events[1].items()
        ]
        kept = sorted(set(self._given(1, self.readings(state))).difference(required))
        while not solver.solve(required + kept):
            changed = set(solver.core()).intersection(kept)
            if not changed:
                return None
            kept = [literal for literal in kept if literal != max(changed)]
        return self._state(1)
