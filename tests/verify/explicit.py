"""CTL, diagnosability and cut sets over explicit states, from their definitions."""

from itertools import combinations

from model.explicit import Explicit, random_formula

from stethos.model import And, Not, Or
from stethos.verify.ctl import Temporal, is_true, temporal

OPS = ["EX", "AX", "EF", "AF", "EG", "AG", "EU", "AU", "recoverable"]


def random_ctl(chance, model, depth=3):
    if not depth or chance.random() < 0.15:
        return random_formula(chance, list(model.variables.values()), 1)
    one, other = (random_ctl(chance, model, depth - 1) for _ in range(2))
    if chance.random() < 0.3:
        return chance.choice([one & other, one | other, ~one, one.implies(other)])
    op = chance.choice(OPS)
    return temporal(op, one, other) if op[1] == "U" else temporal(op, one)


class Graph(Explicit):
    def __init__(self, model):
        super().__init__(model)
        self.all = frozenset(range(len(self.states)))
        self.having = {}
        for i, state in enumerate(self.states):
            self.having.setdefault(self.modes(state), set()).add(i)
        self.edges = [list(self.successors(state)) for state in self.states]
        self.next = [self.following({i}, lambda faults: True) for i in sorted(self.all)]
        self.quiet = [self.following({i}, lambda faults: not faults) for i in sorted(self.all)]
        self.start = frozenset(i for modes in self.initial for i in self.having.get(modes, ()))

    def following(self, states, allows):
        modes = {modes for i in states for modes, faults in self.edges[i] if allows(faults)}
        return frozenset(j for each in modes for j in self.having.get(each, ()))

    def rings(self, allows=lambda faults: True):
        ring, seen = self.start, set()
        while ring:
            yield ring
            seen |= ring
            ring = self.following(ring, allows) - seen

    def where(self, formula):
        if isinstance(formula, Not):
            return self.all - self.where(formula.operand)
        if isinstance(formula, And | Or):
            parts = map(self.where, formula.operands)
            return (
                self.all.intersection(*parts)
                if isinstance(formula, And)
                else frozenset().union(*parts)
            )
        if not isinstance(formula, Temporal):
            return frozenset(i for i in self.all if is_true(formula, self.states[i]))
        op, parts = formula.op, [self.where(each) for each in formula.operands]
        edges = self.quiet if op == "recoverable" else self.next

        def step(states):
            return frozenset(
                i for i in self.all if (edges[i] <= states if op[0] == "A" else edges[i] & states)
            )

        if op[1] == "X":
            return step(parts[0])
        through, found, last = parts[0] if op[1] == "U" else self.all, parts[-1], None
        while found != last:
            last = found
            found = found & step(found) if op[1] == "G" else found | through & step(found)
        return found

    def cut_sets(self, event):
        faults = [(part.name, mode) for part in self.parts for mode in part.faults]
        found, top = [], self.where(event)
        for size in range(len(faults) + 1):
            for chosen in map(set, combinations(faults, size)):
                is_new = not any(each <= chosen for each in found)
                if is_new and any(ring & top for ring in self.rings(chosen.issuperset)):
                    found.append(chosen)
        return sorted(map(sorted, found))

    def by_sight(self, states):
        groups = {}
        for i in states:
            seen = tuple(self.states[i][k] for k in (*self.model.commands, *self.model.observables))
            groups.setdefault(seen, set()).add(i)
        return groups

    def step(self, states, fault=None):
        return self.following(states, lambda faults: faults == ((fault,) if fault else ()))

    def mimics(self, other, one):
        """Whether `other` allows all commands and readings of `one`, struck at the same step."""
        waiting, seen = [(False, self.start, self.start)], set()
        while waiting:
            item = has_struck, first, second = waiting.pop()
            if item in seen:
                continue
            seen.add(item)
            matches = self.by_sight(second)
            for sight, states in self.by_sight(first).items():
                if sight not in matches:
                    return False
                waiting.append((has_struck, self.step(states), self.step(matches[sight])))
                if not has_struck:
                    waiting.append((True, self.step(states, one), self.step(states, other)))
        return True

    def can_hide(self, fault):
        def alike(first, second):
            matches = self.by_sight(second)
            return {
                (i, j)
                for k, own in self.by_sight(first).items()
                for i in own
                for j in matches.get(k, ())
            }

        def closure(pairs):
            onward, waiting = {}, list(pairs)
            while waiting:
                pair = i, j = waiting.pop()
                if pair not in onward:
                    onward[pair] = alike(self.quiet[i], self.quiet[j])
                    waiting += onward[pair]
            return onward

        healthy = closure(alike(self.start, self.start))
        onward = closure(
            {p for i, j in healthy for p in alike(self.step({i}, fault), self.quiet[j])}
        )
        lasting = set(onward)
        while ended := {pair for pair in lasting if not onward[pair] & lasting}:
            lasting -= ended
        return bool(lasting)
