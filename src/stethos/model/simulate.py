"""Seeded runs of a model, with injected faults."""

import random
from collections.abc import Iterable

from stethos.errors import InputError
from stethos.model.encoding import Run, Solver
from stethos.model.model import Model
from stethos.system import Fault, Observation, Scenario


def simulate(model: Model, name: str, seed: int, steps: int) -> Scenario:
    """A fault's time is the first step in its mode. What no constraint fixes stays as it was."""
    chance = random.Random(f"{seed} {name}")
    walk = _Walk(model)
    faults = [(each.name, mode) for each in model.components.values() for mode in each.faults]
    count = chance.choices([0, 1, 2], [25, 60, 15])[0] if faults and steps else 0
    times = [chance.randint(steps // 4 + 1, steps // 2 + 1) for _ in range(count)]
    due = dict(zip(times, (chance.choice(faults) for _ in times), strict=True))
    orders = [(name, value) for name, each in model.commands.items() for value in each.values]
    observations = [Observation(0, walk.readings())]
    injected: list[Fault] = []
    for step in range(1, steps + 1):
        commands = dict([chance.choice(orders)]) if orders and chance.random() < 0.8 else {}
        fault = due.get(step)
        fault = None if fault and any(fault[0] == each.component for each in injected) else fault
        # The model may rule out the command or the fault in this state.
        for issued, event in ((commands, fault), ({}, fault), (commands, None), ({}, None)):
            if walk.step(issued, event):
                observations.append(Observation(step, walk.readings(), issued))
                injected += [Fault(step, *event)] if event else []
                break
        else:
            break
    return Scenario(name, observations, injected)


class _Walk:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._idle = {name: each.idle for name, each in model.commands.items()}
        start = Run(model.encoding, Solver())
        if not start.solver.solve([*start.initial(), *self._given(start, 0, self._idle.items())]):
            raise InputError(f"{model.name} has no initial state; stethos verify says why")
        (self._state,) = start.states(start.solver.true_literals())
        self._run = Run(model.encoding, Solver())
        self._run.extend()

    @staticmethod
    def _given(run: Run, step: int, values: Iterable[tuple[str, str]]) -> list[int]:
        return [run.has(step, name, value) for name, value in values]

    def readings(self) -> dict[str, str]:
        return {name: self._state[name] for name in self._model.observables}

    def step(self, commands: dict[str, str], fault: tuple[str, str] | None) -> bool:
        run, solver = self._run, self._run.solver
        modes = {
            each.variable: self._state[each.variable] for each in self._model.components.values()
        }
        before = modes | self.readings() | self._idle | commands
        required = self._given(run, 0, before.items()) + self._given(run, 1, self._idle.items())
        required += [each if key == fault else -each for key, each in run.events[1].items()]
        kept = self._given(run, 1, self.readings().items())
        while not solver.solve(required + kept):
            changed = set(solver.core()).intersection(kept)
            if not changed:
                return False
            kept = [each for each in kept if each != max(changed)]
        self._state = run.states(solver.true_literals())[1]
        return True
