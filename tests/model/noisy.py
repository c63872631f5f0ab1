"""The tolerant tracker's meaning, by listing every trajectory over every state."""

import math
import random
from dataclasses import replace
from itertools import product

from model.explicit import Explicit, random_model

from stethos.model.formula import holds, variables_of
from stethos.system import Observation

MISREAD = 0.001


def price(part, mode):
    return round(-1000 * math.log10(part.modes[mode].chance)) + 2000


class Noisy(Explicit):
    """Costs are in thousandths of a power of ten, and `settle` is in steps."""

    def __init__(self, model, settle, misread, most_faults):
        super().__init__(model)
        self.settle = settle
        self.most_faults = most_faults
        self.wrong = round(1000 * math.log10((1 - misread) / misread))

    def predicted(self, modes, readings):
        inputs = {name: value for name, value in readings if self.model.is_given(name)}
        states = self.matching(modes, inputs, {})
        return {(name, state[name]) for state in states for name in self.model.observables}

    def stale(self, before, after, readings):
        old = self.predicted(before, readings)
        new = self.predicted(after, readings)
        lost = {name for name, _ in old - new}
        return {reading for reading in self.span(old | new) - new if reading[0] in lost}

    def span(self, readings):
        between = set()
        for name in {name for name, _ in readings}:
            values = self.model.variables[name].values
            places = [values.index(value) for other, value in readings if other == name]
            between |= {(name, value) for value in values[min(places) : max(places) + 1]}
        return between

    def misfit(self, states, readings):
        counts = [sum(state[name] != value for name, value in readings) for state in states]
        return min(counts, default=math.inf) * self.wrong

    def following(self, state):
        options = []
        for part in self.parts:
            mode = state[part.variable]
            enabled = {t.target for t in part.leaving(mode) if holds(t.guard, state)}
            options.append(enabled or {part.modes[mode].otherwise or mode})
        return product(*options)

    def with_faults(self, runs, step, readings):
        waiting = list(runs.items())
        while waiting:
            (faults, modes, excuses), cost = waiting.pop()
            yield (faults, modes, excuses), cost
            for at, part in enumerate(self.parts if len(faults) < self.most_faults else ()):
                for mode in part.faults:
                    if mode != modes[at]:
                        after = (*modes[:at], mode, *modes[at + 1 :])
                        stale = {(r, step) for r in self.stale(modes, after, readings)}
                        more = tuple(sorted([*faults, (part.name, mode)]))
                        waiting.append(((more, after, excuses | stale), cost + price(part, mode)))

    def costs(self, observations):
        """The least cost of each multiset of faults. Every observable is read at every step."""
        runs = {((), modes, frozenset()): 0 for modes in self.initial}
        seen = [set(observation.sensors.items()) for observation in observations]
        for step, readings in enumerate(seen):
            earlier = set().union(*seen[max(0, step - 3) : step])
            flickers = readings & (earlier - seen[step - 1]) if self.settle else set()
            is_last = step == len(seen) - 1
            after = {}
            for (faults, modes, excuses), cost in self.with_faults(runs, step, readings):
                excuses = frozenset((r, at) for r, at in excuses if step - at < self.settle)
                wrong = flickers - self.predicted(modes, readings)
                excused = {reading for reading, _ in excuses} | wrong
                cost += len(wrong) * self.wrong
                at_rest = self.misfit(self.matching(modes, {}, {}), readings - excused)
                if is_last:
                    after[faults] = min(after.get(faults, math.inf), cost + at_rest)
                    continue
                states = self.matching(modes, {}, observations[step + 1].commands)
                old = self.predicted(modes, readings)
                for state in states:
                    for moved in self.following(state):
                        expected = self.predicted(moved, seen[step + 1])
                        values = self.model.variables
                        changed = {(n, v) for n, _ in old ^ expected for v in values[n].values}
                        stuck = (readings & seen[step - 1]) - self.span(old | expected)
                        new = {(r, step + 1) for r in (changed - stuck if step else changed)}
                        key = faults, moved, excuses | new
                        paid = cost + self.misfit([state], readings - excused)
                        after[key] = min(after.get(key, math.inf), paid)
            runs = after
        return runs


def noisy_run(chance, twin, steps):
    """Random commands, up to two faults, and readings of which some are wrong."""
    model = twin.model
    modes = chance.choice(sorted(twin.initial))
    commands = {}
    observations = []
    for step in range(steps):
        name = chance.choice(list(model.commands))
        issued = {name: chance.choice(model.commands[name].values)} if step % 3 == 2 else {}
        states = twin.matching(modes, {}, issued)
        if not states:
            break
        state = chance.choice(states)
        readings = {
            name: chance.choice(model.variables[name].values)
            if chance.random() < 0.15
            else state[name]
            for name in model.observables
        }
        observations.append(Observation(step, readings, commands))
        commands = issued
        options = sorted(twin.successors(state, faults=step in (1, 4)))
        if not options:
            break
        modes = chance.choice(options)[0]
    return observations


def case(seed, settle, steps=9, has_input=False):
    """A model with a run and every set of faults' cost, unless some of its modes have no state."""
    chance = random.Random(seed)
    model = random_model(chance, overlaps=0)
    if has_input:
        given = replace(model.variables["w0"], is_input=True)
        model = replace(model, variables={**model.variables, "w0": given})
    twin = Noisy(model, settle, MISREAD, most_faults=2)
    read = {name for constraint in model.constraints for name in variables_of(constraint.body)}
    every = product(*(part.modes for part in twin.parts))
    if read.isdisjoint(model.commands) and all(twin.matching(m, {}, {}) for m in every):
        run = noisy_run(chance, twin, steps)
        return model, run, twin.costs(run)
    return None
