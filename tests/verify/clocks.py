"""Small random models with delays, and their meaning by a whole-number clock for each transition.

A place is the modes with the ages of the transitions. A state adds the command, the step's length
and the transitions that end with it.
"""

import random
from functools import cache
from itertools import pairwise, product

from stethos import ModelBuilder
from stethos.model import And, Is, Not, Or
from stethos.model.formula import holds
from stethos.verify.ctl import RECOVERABLE, Temporal, existential, temporal

OPERATORS = ["EF", "AG", "AF", "EG", "EX", "AX", "EU", "AU", RECOVERABLE]


def visited(seeds, neighbours):
    reached = list(dict.fromkeys(seeds))
    known = set(reached)
    for node in reached:
        yield node
        new = set(neighbours(node)) - known
        known |= new
        reached += new


def closure(seeds, neighbours):
    return set(visited(seeds, neighbours))


def endless(nodes, following, takes_time):
    """The nodes with a run among them in which time never stops."""
    while True:
        before = {node: [] for node in nodes}
        for node in nodes:
            for later in following(node):
                before.get(later, []).append(node)
        ticks = [n for earlier in before.values() for n in earlier if takes_time(n)]
        kept = closure(ticks, before.get)
        if kept == nodes:
            return kept
        nodes = kept


class Clocked:
    def __init__(self, seed):
        self.chance = chance = random.Random(seed)
        self.unit = chance.choice(["s", "s", "steps"])
        rig = ModelBuilder("rig")
        command = rig.command("cmd", ["go", "none"])
        parts = [rig.component(name, initial="m0") for name in "abc"]
        self.shown = []
        for part in parts:
            shown = {mode: chance.choice("xy") for mode in ("m0", "m1", "m2", "bad")}
            is_seen = part.name == "c" or chance.random() < 0.3
            out = (rig.observable if is_seen else rig.variable)(f"{part.name}.out", ["x", "y"])
            self.shown.append(shown if is_seen else {})
            modes = ["m0", "m1", "m2"][: chance.choice([2, 2, 3])]
            for mode in modes:
                part.mode(mode, out.eq(shown[mode]))
            if part.name != "c":
                part.fault("bad", out.eq(shown["bad"]), 0.01)
        for part in parts:
            others = [other.is_in(m) for other in parts if other is not part for m in other.modes]
            for source in part.modes:
                target = chance.choice([m for m in part.modes if m not in (source, "bad")])
                guard = chance.choice(others)
                guard = chance.choice([guard, ~guard, ~guard, guard | chance.choice(others)])
                least = chance.randint(1, 3)
                after = [f"{n}{self.unit}" for n in (least, min(3, least + chance.randint(0, 1)))]
                kind = chance.random()
                if kind < 0.45:
                    part.transition(source, target, guard, after=after)
                elif kind < 0.75:
                    part.transition(source, target, command.eq("go") if kind < 0.6 else guard)
        self.model = rig.build()
        self.parts = list(self.model.components.values())
        self.faults = [("a", "bad"), ("b", "bad")]
        self.start = ("m0",) * 3, (0,) * 3
        self.states = cache(self._states)
        self.after = cache(self._after)
        self.enabled = cache(self._enabled)

    def values(self, modes):
        return {part.variable: mode for part, mode in zip(self.parts, modes, strict=True)}

    def readings(self, place):
        return [shown.get(mode) for shown, mode in zip(self.shown, place[0], strict=True)]

    def _enabled(self, modes, command="none"):
        """Each component's transition whose guard holds, or None."""
        moves = [part.leaving(mode) for part, mode in zip(self.parts, modes, strict=True)]
        values = self.values(modes) | {"cmd": command}
        return [
            next((m for m in ms if holds(m.guard, values | {m.due: "yes"})), None) for ms in moves
        ]

    def _states(self, place):
        states = []
        for command, length in product(["go", "none"], range(4) if self.unit == "s" else [1]):
            options = []
            for move, age in zip(self.enabled(place[0], command), place[1], strict=True):
                if move and move.after:
                    least, most = (end.length for end in move.after)
                    options.append(
                        [True] * (age + length >= least) + [False] * (age + length < most)
                    )
                else:
                    options.append([bool(move)])
            states += [(place, command, length, taken) for taken in product(*options)]
        return states

    def _after(self, state, faults=()):
        (modes, ages), command, length, taken = state
        moves = self.enabled(modes, command)
        later = tuple(
            "bad" if (part.name, "bad") in faults else move.target if is_taken else mode
            for part, mode, move, is_taken in zip(self.parts, modes, moves, taken, strict=True)
        )
        running = zip(ages, moves, self.enabled(later), strict=True)
        return later, tuple(
            min(3, a + length) if m and m.after and m is n else 0 for a, m, n in running
        )

    def following(self, state, allowed=()):
        subsets = product(*([(), (fault,)] for fault in allowed))
        return {self.after(state, sum(faults, ())) for faults in subsets}

    def reachable(self, allowed):
        def onward(place):
            return (p for state in self.states(place) for p in self.following(state, allowed))

        return closure([self.start], onward)

    def formula(self, depth):
        chance = self.chance
        if not depth:
            atoms = [Is(p.variable, chance.choice(list(p.modes))) for p in self.parts]
            one, other = chance.sample(atoms, 2)
            return chance.choice([one, ~one, one & other, ~(one & other)])
        op = chance.choice(OPERATORS)
        operands = [self.formula(chance.randrange(depth)) for _ in range(1 + op.endswith("U"))]
        whole = temporal(op, *operands)
        return chance.choice([whole, whole, whole | self.formula(0), whole & self.formula(0)])

    def satisfying(self, formula, every):
        """Those of `every` reachable state in which a CTL formula holds."""
        if isinstance(formula, Is):
            return {state for state in every if holds(formula, self.values(state[0][0]))}
        if isinstance(formula, Not):
            return every - self.satisfying(formula.operand, every)
        if isinstance(formula, Temporal) and existential(formula) is not formula:
            return self.satisfying(existential(formula), every)
        sets = [self.satisfying(operand, every) for operand in formula.operands]
        if isinstance(formula, And | Or):
            return every.intersection(*sets) if isinstance(formula, And) else set().union(*sets)
        allowed = () if formula.op == RECOVERABLE else self.faults
        if formula.op == "EG":
            places = {state[0] for state in sets[0]}

            def onward(node):
                return self.states(node) if node in places else self.following(node, allowed)

            return every & endless(sets[0] | places, onward, lambda n: n in every and n[2])
        before = {}
        for state in sets[0] if formula.op == "EU" else every:
            for place in self.following(state, allowed):
                before.setdefault(place, []).append(state)
        if formula.op == "EX":
            return {state for place in {s[0] for s in sets[0]} for state in before.get(place, ())}
        return every & closure(sets[-1], lambda n: [n[0]] if n in every else before.get(n, ()))

    def alike(self, places, state, later, faults=()):
        """Where runs from these places can be that keep up with a step and its readings."""
        twins = (s for place in places for s in self.states(place) if s[1:3] == state[1:3])
        ends = (self.after(twin, faults) for twin in twins)
        return frozenset(end for end in ends if self.readings(end) == self.readings(later))

    def shows(self, fault, rival=None):
        """Whether a run with the fault has readings that none with its rival has."""

        def onward(node):
            place, places, has_struck = node
            for state, strikes in product(self.states(place), {False, not has_struck}):
                later = self.after(state, (fault,) * strikes)
                alike = self.alike(places, state, later, (rival,) * strikes)
                yield later, alike, has_struck or strikes

        return any(not node[1] for node in visited([(self.start, (self.start,), False)], onward))

    def hides(self, fault):
        """Whether a run with the fault can read as a healthy one for ever."""

        @cache
        def onward(node):
            place, twin, has_struck, _ = node
            return [
                (later, end, has_struck or strikes, state[2] > 0)
                for state, strikes in product(self.states(place), {False, not has_struck})
                for later in [self.after(state, (fault,) * strikes)]
                for end in self.alike([twin], state, later)
            ]

        nodes = closure([(self.start, self.start, False, False)], onward)
        return bool(endless({node for node in nodes if node[2]}, onward, lambda node: node[3]))

    def recovers(self, fault, goal, every):
        able = {state[0] for state in self.satisfying(temporal(RECOVERABLE, goal), every)}
        entered = {self.after(s, (fault,)) for p in self.reachable(()) for s in self.states(p)}
        return "always" if entered <= able else "sometimes" if entered & able else "never"

    def can_run(self, trace):
        """Whether the modes can follow each other so, with waits where nothing changes."""
        rows = [tuple(step.state[part.variable] for part in self.parts) for step in trace.steps]
        places = {self.start}
        for modes, later in pairwise(rows):

            def onward(place, wanted=modes):
                ends = (p for s in self.states(place) for p in self.following(s, self.faults))
                return {end for end in ends if end[0] == wanted}

            places = {end for place in closure(places, onward) for end in onward(place, later)}
        return bool(places)
