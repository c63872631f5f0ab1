"""A model that runs against a clock, as the real system would."""

import random
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache

from stethos.model.extension import Extension
from stethos.model.formula import Formula, holds, variables_of
from stethos.model.parts import DUE
from stethos.model.simulate import Event, Simulator, State
from stethos.system import STEP

LAG_SHARES = (0.1, 0.7)
"""A reading takes from and to this share of its settling time to reach its new level."""


class RealTime:
    """The true state, row by row. Each timed transition takes a random time within its span.

    Rows are `period` seconds apart. The `watched` formulas can be asked of the state.
    """

    def __init__(
        self, extension: Extension, period: float, watched: Iterable[Formula] = ()
    ) -> None:
        self._extension = extension
        self._period = period
        model = extension.model
        formulas = [*watched, *(timed.transition.guard for timed in extension.timed)]
        merged = model.representative
        read = [name for formula in formulas for name in variables_of(formula)]
        kept = [*model.observables, *(lag.felt for lag in extension.slow.values()), *read]
        kept = [name for name in dict.fromkeys(kept) if merged[name] not in model.commands]
        self._simulator = Simulator(replace(model, observables=tuple(kept)))
        commanded = (name for name in read if merged[name] in model.commands)
        self._idle = {name: model.commands[merged[name]].idle for name in commanded}
        self._following = cache(self._next_state)
        self.restart(random.Random(0))

    def restart(self, chance: random.Random) -> None:
        """Begin a run in the initial state."""
        self._chance = chance
        self.state = self._simulator.start
        self._rows_left: dict[str, float] = {}  # until each running transition is due

    def _next_state(
        self, state: tuple[Event, ...], commands: frozenset[Event], fault: Event | None
    ) -> State | None:
        return self._simulator.following(dict(state), dict(commands), fault)

    def step(self, commands: Mapping[str, str], fault: Event | None = None) -> bool:
        """Go on by one row. Says whether the fault struck, which the model may rule out."""
        self._count_down()
        dues = {name: DUE for name, left in self._rows_left.items() if left <= 0}
        self._rows_left = {name: left for name, left in self._rows_left.items() if left > 0}
        orders = {**commands, **dues}
        for issued, event in ((orders, fault), (dues, fault), (orders, None), (dues, None)):
            after = self._following(tuple(self.state.items()), frozenset(issued.items()), event)
            if after is not None:
                self.state = after
                return event is not None
        return False

    def _count_down(self) -> None:
        model = self._extension.model
        for name, transition, (least, most), _ in self._extension.timed:
            is_in_source = self.state[model.components[name].variable] == transition.source
            ripe = self.state | self._idle | {transition.due: DUE}
            if not (is_in_source and holds(transition.guard, ripe)):
                self._rows_left.pop(transition.due, None)
                continue
            if transition.due not in self._rows_left:
                length = self._chance.uniform(least.length, most.length)
                if name not in self._extension.stated.components:
                    length *= self._chance.uniform(*LAG_SHARES)
                self._rows_left[transition.due] = length / (
                    1 if most.unit == STEP else self._period
                )
            self._rows_left[transition.due] -= 1

    def holds(self, formula: Formula) -> bool:
        """Whether a watched formula is true now."""
        return holds(formula, self.state | self._idle)

    @property
    def modes(self) -> dict[str, tuple[str]]:
        """Each component's mode, as a planner takes it."""
        parts = self._extension.model.components
        return {name: (self.state[part.variable],) for name, part in parts.items()}

    @property
    def readings(self) -> State:
        """What faultless sensors would read."""
        slow = {name: lag.felt for name, lag in self._extension.slow.items()}
        return {
            name: self.state[slow.get(name, name)] for name in self._extension.model.observables
        }
