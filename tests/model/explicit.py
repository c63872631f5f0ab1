"""Random small models, and their meaning by exhaustive search."""

from collections import Counter
from itertools import product

from stethos.model import And, Is, ModelBuilder, Not, Or, Same
from stethos.model.formula import holds, variables_of


def random_formula(chance, variables, depth=2):
    if depth and chance.random() < 0.55:
        parts = tuple(random_formula(chance, variables, depth - 1) for _ in range(2))
        return chance.choice([And(parts), Or(parts), Or(parts), Not(parts[0])])
    one, other = chance.choice(variables), chance.choice(variables)
    if one != other and set(one.values) & set(other.values) and chance.random() < 0.4:
        return Same(one.name, other.name)
    return Is(one.name, chance.choice(one.values))


def random_model(chance, most=3, overlaps=0.1):
    builder = ModelBuilder("random")
    commands = [
        builder.command(f"c{i}", ["a", "b", "none"][chance.randrange(2) :])
        for i in range(chance.randint(1, 2))
    ]
    count = chance.randint(1, most)
    wires = [builder.observable(f"w{i}", "abc"[: chance.choice([2, 2, 3])]) for i in range(count)]
    if count > 1 and chance.random() < 0.5:
        builder.observables.pop("w0")
    if chance.random() < 0.3:
        builder.constrain(builder.variable("copy", wires[0].values[::-1]).eq(wires[0]))
    if chance.random() < 0.2:
        builder.constrain(random_formula(chance, wires) | random_formula(chance, wires + commands))
    for i, wire in enumerate(wires):
        part = builder.component(f"p{i}", initial=chance.choice(["m0", "m0", "m0", None]))

        def behaviour(wire=wire, i=i):
            if chance.random() < 0.2:
                return random_formula(chance, wires + commands[: chance.randrange(2)])
            if i and chance.random() < 0.4:
                return wire.eq(wires[i - 1])
            return wire.eq(chance.choice(wire.values))

        for m in range(chance.randint(1, 3)):
            part.mode(f"m{m}", behaviour(), otherwise="m0" if chance.random() < 0.1 else None)
        for f in range(chance.randint(0, 2)):
            weak = chance.random() < 0.25
            part.fault(
                f"f{f}", And(()) if weak else behaviour(), chance.choice([0.5, 0.1, 1e-2, 1e-3])
            )
        for source in list(part.modes):
            earlier = []
            for _ in range(chance.randint(0, 2)):
                command = chance.choice(commands)
                guard = command.eq(chance.choice(command.values[:-1]))
                if chance.random() < 0.3:
                    guard = chance.choice([guard, And(())]) & random_formula(chance, wires, 1)
                if chance.random() < 0.1:
                    guard = Is("p0.mode", "m0")
                if chance.random() > overlaps:
                    guard = And((guard, *(~each for each in earlier)))
                earlier.append(guard)
                target = chance.choice([m for m in part.modes if m[0] == "m"])
                part.transition(source, target, guard, cost=chance.choice([None, None, None, 0, 3]))
    return builder.build()


class Explicit:
    def __init__(self, model):
        self.model, self.parts = model, list(model.components.values())
        every = product(*(each.values for each in model.variables.values()))
        states = (dict(zip(model.variables, values, strict=True)) for values in every)
        formulas = [each.formula for each in model.constraints]
        self.states = [s for s in states if all(holds(each, s) for each in formulas)]
        self.by_modes = {}
        for state in self.states:
            self.by_modes.setdefault(self.modes(state), []).append(state)
        self.initial = set(product(*(part.initial_modes for part in self.parts)))

    def modes(self, state):
        return tuple(state[part.variable] for part in self.parts)

    def matching(self, modes, readings, commands):
        idle = {name: each.idle for name, each in self.model.commands.items()}
        wanted = (readings | idle | commands).items()
        return [s for s in self.by_modes.get(modes, []) if wanted <= s.items()]

    def successors(self, state, faults=True):
        """Each next mode vector, with the faults that lead to it."""
        options = []
        for part in self.parts:
            mode = state[part.variable]
            enabled = {t.target for t in part.leaving(mode) if holds(t.guard, state)}
            enabled = enabled or {part.modes[mode].otherwise or mode}
            own = [(enabled.pop(), ())] if len(enabled) == 1 else []
            options.append(own + [(f, ((part.name, f),)) for f in part.faults if faults])
        for choice in product(*options):
            yield tuple(mode for mode, _ in choice), sum((events for _, events in choice), ())

    def candidates(self, steps):
        """For steps of (readings, commands issued next): each minimal multiset's runs."""
        runs = {(modes, ()) for modes in self.initial}
        for time, (readings, commands) in enumerate(steps[:-1], 1):
            runs = {
                (after, events + tuple((time, fault) for fault in faults))
                for modes, events in runs
                for state in self.matching(modes, readings, commands)
                for after, faults in self.successors(state)
                if self.matching(after, *steps[time])
            }
            runs = {
                run
                for modes in {modes for modes, _ in runs}
                for kept in _minimal([run for run in runs if run[0] == modes]).values()
                for run in kept
            }
        return _minimal([run for run in runs if self.matching(run[0], *steps[-1])])

    def cheapest_plan(self, start, goal, keep, bound, optimistic=False):
        """The least (cost, length) over all command sequences."""
        names = list(self.model.commands)
        orders = [
            {name: value for name, value in zip(names, values, strict=True) if value}
            for values in product(*([None, *c.values] for c in self.model.commands.values()))
        ]
        plans = (plan for n in range(bound + 1) for plan in product(orders, repeat=n))
        costs = ((self.cost(start, plan, goal, keep, optimistic), len(plan)) for plan in plans)
        return min((each for each in costs if each[0] is not None), default=None)

    def cost(self, start, plan, goal, keep, optimistic=False):
        """The cost of a plan's cheapest successful run, or None if it is no plan."""
        costs = dict.fromkeys(start, 0)
        for step, commands in enumerate([*plan, {}]):
            wanted = keep & goal if step == len(plan) else keep
            states = [(s, c) for m, c in costs.items() for s in self.matching(m, {}, commands)]
            good = [(state, cost) for state, cost in states if holds(wanted, state)]
            if not good or (len(good) < len(states) and not optimistic):
                return None
            if step == len(plan):
                return min(cost for _, cost in good)
            costs = {}
            for state, cost in good:
                cost += self._price(state, commands)
                for after, _ in self.successors(state, faults=False):
                    costs[after] = min(cost, costs.get(after, cost))
        raise AssertionError

    def _price(self, state, commands):
        taken = [
            t
            for part in self.parts
            for t in part.leaving(state[part.variable])
            if t.cost is not None and holds(t.guard, state)
        ]
        read = {name for t in taken for name in variables_of(t.guard)}
        return sum(t.cost for t in taken) + len(set(commands) - read)


def _minimal(runs):
    grouped = {}
    for run in runs:
        grouped.setdefault(tuple(sorted(fault for _, fault in run[1])), []).append(run)
    counts = {key: Counter(key) for key in grouped}
    return {k: v for k, v in grouped.items() if not any(c < counts[k] for c in counts.values())}
