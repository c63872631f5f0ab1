"""Blame from its definition: unfold a run for each subset, over the reals, with no slicing."""

from fractions import Fraction
from itertools import combinations

import z3

from stethos.blame import AllOf, AnyOf, Exists, Negation
from stethos.blame.terms import event_types


def inside(delay, window, both=lambda *terms: all(terms)):
    low, high = window.low, window.high
    if z3.is_expr(delay):
        low, high = (None if end is None else z3.RealVal(end) for end in (low, high))
    return both(
        low is None or (delay > low if window.ends[0] == "(" else delay >= low),
        high is None or (delay < high if window.ends[1] == ")" else delay <= high),
    )


def truth(formula, at, run, logic):
    """`run` lists (time, component, event, key); `logic` is and, or and not."""
    both, either, negated = logic
    if isinstance(formula, bool):
        return formula
    if isinstance(formula, Negation):
        return negated(truth(formula.part, at, run, logic))
    if isinstance(formula, AllOf | AnyOf):
        parts = [truth(part, at, run, logic) for part in formula.parts]
        return (both if isinstance(formula, AllOf) else either)(*parts)
    types = event_types(formula.events)
    pairs = [
        (inside(event[0] - at[0], formula.window, both), truth(formula.body, event, run, logic))
        for event in run
        if event[1:3] in types and (not formula.same_key or event[3] == at[3])
    ]
    if isinstance(formula, Exists):
        return either(*(both(near, body) for near, body in pairs))
    return both(*(either(negated(near), body) for near, body in pairs))


PLAIN = (lambda *terms: all(terms), lambda *terms: any(terms), lambda term: not term)
SYMBOLIC = (lambda *terms: z3.And(True, *terms), lambda *terms: z3.Or(False, *terms), z3.Not)


def verdicts(contracts, run, logic=PLAIN):
    return [
        truth(each.formula, event, run, logic)
        for each in contracts.properties
        for event in run
        if event[1:3] in event_types(each.at)
    ]


class Definition:
    def __init__(self, contracts, log, level="cone", freeze=False, windows=None):
        self.contracts, self.level, self.freeze, self.windows = contracts, level, freeze, windows
        self.log = log = sorted(log, key=lambda event: event[0])
        self.inputs = inputs = event_types(contracts.inputs)
        owed = [(i, r) for i, e in enumerate(log) for r in contracts.rules if r.trigger == e[1:3]]
        self.answer, self.roots = {}, []  # (trigger, rule) -> (response, whether it is in time)
        left = [i for i, event in enumerate(log) if event[1:3] not in inputs]
        for in_time in (True, False):
            for j in list(left):
                fitting = [
                    (i, rule)
                    for i, rule in owed
                    if (rule.response, log[i][3]) == (log[j][1:3], log[j][3])
                    and (inside(log[j][0] - log[i][0], rule.window) or not in_time)
                    and log[i][0] <= log[j][0]
                ]
                if fitting:
                    deadline = lambda o: (log[o[0]][0] + o[1].most, o[1].window.ends[1] == "]")  # noqa: E731
                    best = min(fitting, key=deadline) if in_time else fitting[0]
                    self.answer[best] = j, in_time
                    owed.remove(best)
                    left.remove(j)
        self.roots = left + [i for i, event in enumerate(log) if event[1:3] in inputs]
        broken = owed + [each for each, (_, in_time) in self.answer.items() if not in_time]
        self.onsets = [(rule.response[0], log[i][0]) for i, rule in broken]
        self.onsets += [(log[j][1], log[j][0]) for j in left]
        self.faulty = {name for name, _ in self.onsets}

    def reconstruct(self, suspects):
        start = min((time for name, time in self.onsets if name in suspects), default=None)
        run, facts = [], []

        def is_frozen(name):
            return self.freeze and name in self.faulty - suspects

        def unfold(time, type, key, seen, is_repaired):
            """`time` is None for an absent event, and `seen` for one that is not in the log."""
            if seen is not None and is_frozen(type[0]):
                time = z3.RealVal(self.log[seen][0])
            if time is not None:
                run.append((time, *type, key))
            for rule in (rule for rule in self.contracts.rules if rule.trigger == type):
                owner = rule.response[0]
                response, in_time = self.answer.get((seen, rule), (None, False))
                repairs = seen is not None and not in_time and owner in suspects
                if not in_time:
                    is_free = seen is None or repairs
                elif self.level == "event":
                    is_free = start is not None and self.log[response][0] >= start
                else:
                    is_free = self.level == "task" or is_repaired
                child = None
                if time is not None and is_free and not (response is not None and is_frozen(owner)):
                    child = z3.FreshReal()
                    facts.append(inside(child - time, rule.window, z3.And))
                    if self.level == "event" and start is not None:
                        facts.append(child >= start)
                    if owner in suspects and owner in (self.windows or {}):
                        slots = [z3.And(a <= child, child <= b) for a, b in self.windows[owner]]
                        facts.append(z3.Or(False, *slots))
                elif time is not None and response is not None:
                    child = time + z3.RealVal(self.log[response][0] - self.log[seen][0])
                unfold(child, rule.response, key, response, is_repaired or repairs)

        for i in self.roots:
            time, component, event, key = self.log[i]
            stays = (component, event) in self.inputs or component not in suspects
            unfold(z3.RealVal(Fraction(time)) if stays else None, (component, event), key, i, False)
        return facts, z3.And(True, *verdicts(self.contracts, run, SYMBOLIC))

    def outcomes(self, suspects):
        """The values that the properties take over all reconstructions."""
        facts, holds = self.reconstruct(set(suspects))
        solver = z3.SimpleSolver()
        solver.add(*facts)
        return {value for value in (True, False) if solver.check(holds == value) == z3.sat}

    def subsets(self):
        names = sorted(self.faulty)
        return (frozenset(c) for n in range(len(names) + 1) for c in combinations(names, n))

    def minimal_causes(self):
        seen = {suspects: self.outcomes(suspects) for suspects in self.subsets()}
        causes = {
            "necessary": [s for s in seen if seen[s] == {True}],
            "contributory": [s for s in seen if True in seen[s]],
            "sufficient": [s for s in seen if seen[frozenset(self.faulty - s)] == {False}],
        }
        return {k: {s for s in v if not any(t < s for t in v)} for k, v in causes.items()}
