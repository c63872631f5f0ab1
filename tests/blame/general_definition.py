"""Choices, counts, guards and `until` from their definition: list every run, on whole times.

Windows are closed and their ends whole. The properties that are tested against this twin take
both of their values on whole times, if they do at all.
"""

from itertools import combinations, combinations_with_replacement, product

from stethos.blame import AllOf, AnyOf, Exists, Negation, Until
from stethos.blame.terms import event_types

SIZES = (0, 1, 2, 3, 4)  # every value of the attribute that the guards can tell apart


def truth(formula, at, run):
    """`run` lists (time, component, event)."""
    if isinstance(formula, bool):
        return formula
    if isinstance(formula, Negation):
        return not truth(formula.part, at, run)
    if isinstance(formula, AllOf | AnyOf):
        parts = [truth(part, at, run) for part in formula.parts]
        return all(parts) if isinstance(formula, AllOf) else any(parts)
    window = formula.window
    near = [e for e in run if e[1:3] in event_types(formula.events)]
    near = [e for e in near if window.low <= e[0] - at[0] <= window.high]
    if isinstance(formula, Until):
        watched = [e for e in run if e[1:3] in event_types(formula.meanwhile)]
        return any(
            all(truth(formula.body, e, run) for e in watched if at[0] <= e[0] < last[0])
            for last in near
        )
    bodies = [truth(formula.body, event, run) for event in near]
    return any(bodies) if isinstance(formula, Exists) else all(bodies)


def holds(contracts, run):
    return all(
        truth(stated.formula, event, run)
        for stated in contracts.properties
        for event in run
        if event[1:3] in event_types(stated.at)
    )


def applying(contracts, event, size):
    rules = [rule for rule in contracts.rules if rule.trigger == event]
    return [rule for rule in rules if all(guard.holds({"size": size}) for guard in rule.guards)]


def delays(rule):
    return range(int(rule.least), int(rule.most) + 1)


def joined(options):
    """Each way to take one set of events from each of `options`."""
    return {frozenset().union(*parts) for parts in product(*options)}


def any_response(contracts, rule, time):
    return {
        run
        for response in rule.responses
        for delay in delays(rule)
        for run in correct_runs(contracts, response, time + delay)
    }


def correct_runs(contracts, event, time):
    """Every set of events that correct components can make of one that was never logged."""
    runs = set()
    for rules in {tuple(applying(contracts, event, size)) for size in SIZES}:
        options = [{frozenset([(time, *event)])}]
        for rule in rules:
            single = any_response(contracts, rule, time)
            counts = range(rule.times[0], rule.times[1] + 1)
            picks = (pick for n in counts for pick in combinations_with_replacement(single, n))
            options.append({frozenset().union(*pick) for pick in picks})
        runs |= joined(options)
    return runs


def reruns(contracts, logged, time, suspects, is_repaired=False):
    """At cone level. `logged` is (event, size, answers), and an answer is (rule, delay, logged).

    A missing answer has no delay.
    """
    event, _, answers = logged
    options = [{frozenset([(time, *event)])}]
    for rule, delay, child in answers:
        is_suspect = rule.response[0] in suspects
        if delay is None:
            options.append(any_response(contracts, rule, time) if is_suspect else {frozenset()})
            continue
        is_free = is_repaired if delay in delays(rule) else is_suspect
        runs = set()
        for taken in delays(rule) if is_free else [delay]:
            runs |= reruns(contracts, child, time + taken, suspects, is_repaired or is_free)
        options.append(runs)
    return joined(options)


def minimal_causes(contracts, logged, faulty):
    subsets = [frozenset(c) for n in range(len(faulty) + 1) for c in combinations(faulty, n)]
    seen = {s: {holds(contracts, run) for run in reruns(contracts, logged, 0, s)} for s in subsets}
    if seen[frozenset(faulty)] != {True}:
        return {"contributory": minimal([s for s in seen if True in seen[s]])}
    return {
        "necessary": minimal([s for s in seen if seen[s] == {True}]),
        "contributory": minimal([s for s in seen if True in seen[s]]),
        "sufficient": minimal([s for s in seen if seen[frozenset(faulty - s)] == {False}]),
    }


def minimal(sets):
    return {found for found in sets if not any(other < found for other in sets)}
