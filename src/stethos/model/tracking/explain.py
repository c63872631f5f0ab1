"""Why a diagnosis is as it is, and what to measure next, in the model's names."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from stethos._base.sat import minimal
from stethos.model.tracking.states import Modes, States, Step
from stethos.model.tracking.trajectories import Faults, Start, Trajectories

_MAX_CONFLICTS = 10
Evidence = list[tuple[int, str]]  # a step, and a variable read in it


def _evidence(traced: Trajectories, assumed: Sequence[int]) -> tuple[Evidence, list[str]]:
    """The readings behind the earliest refutation, and the components whose modes it uses."""
    assert traced.selectors is not None
    states = traced.states
    solver = traced.solver
    learnt = traced.selectors

    def until(step: int) -> list[int]:
        return [selector for selector, (at, _) in learnt.items() if at <= step]

    low = 0
    high = len(traced.steps) - 1
    while low < high:
        middle = (low + high) // 2
        if solver.solve([*assumed, *until(middle)]):
            low = middle + 1
        else:
            high = middle
    evidence: Evidence = []
    involved: set[str] = set()
    for selector in solver.minimal_core(until(low), assumed):
        at, conflict = learnt[selector]
        facts = set(states.solver.minimal_core(sorted(conflict.facts), conflict.choices))
        for name, value in traced.steps[at].readings.items():
            if states.encoding.values[name][value] in facts:
                evidence.append((at, name))
        owners = (states.owner.get(abs(each)) for each in conflict.choices)
        involved.update(states.machines[each].name for each in owners if each is not None)
    return sorted(set(evidence)), sorted(involved)


def described(steps: Sequence[Step], evidence: Evidence, components: list[str]) -> dict[str, Any]:
    """A conflict as JSON values."""
    readings = [
        {"time": steps[at].time, "variable": name, "value": steps[at].readings[name]}
        for at, name in evidence
    ]
    return {"observations": readings, "components": components}


def unexplained(
    states: States, starts: Sequence[Start], steps: Sequence[Step]
) -> tuple[Evidence, list[str]]:
    """The conflict in steps that no trajectory explains."""
    traced = Trajectories(states, starts, steps, traced=True)
    traced.find_any()
    return _evidence(traced, ())


def conflicts(
    trajectories: Trajectories, starts: Sequence[Start], candidates: Iterable[Faults]
) -> list[dict[str, Any]]:
    """Disjoint minimal sets of components that cannot all be sound, and the readings behind it.

    The `candidates` are known to explain the steps, which saves searching for them again.
    """
    states = trajectories.states
    steps = trajectories.steps
    everyone = range(len(states.machines))
    explanations = [{states.faults[fault].component for fault in faults} for faults in candidates]

    def refute(sound: list[int]) -> set[int] | None:
        free = [each for each in everyone if each not in sound]
        if any(broken.isdisjoint(sound) for broken in explanations):
            return None
        if trajectories.find((), free=free):
            return None
        core = trajectories.solver.core()
        limits = trajectories.limits((), free)
        return {states.faults[limits[each][0]].component for each in core if each in limits}

    # Tracing is slow, so it goes only as far into the steps as a refutation needs.
    traced = Trajectories(states, starts, steps[:1], traced=True)
    found: list[dict[str, Any]] = []
    rest = list(everyone)
    while len(found) < _MAX_CONFLICTS and refute(rest):
        suspects = minimal(rest, refute)
        free = [each for each in everyone if each not in suspects]
        while traced.find((), free=free) and len(traced.steps) < len(steps):
            traced.extend(steps[len(traced.steps) : 2 * len(traced.steps)])
        evidence, _ = _evidence(traced, list(traced.limits((), free)))
        found.append(described(steps, evidence, [states.machines[each].name for each in suspects]))
        rest = [each for each in rest if each not in suspects]
    return found


def next_measurement(
    states: States, step: Step, candidates: Sequence[tuple[Modes, float]]
) -> dict[str, Any] | None:
    """The unread variable that tells most about the candidates: an observable if any tells at all.

    A candidate that leaves a variable open is taken to give each possible value equally often.
    """
    model = states.model
    values = states.encoding.values
    hidden = {*model.commands, *(each.variable for each in model.components.values())}
    hidden |= {model.representative[name] for name in step.readings}
    names: dict[str, str] = {}
    for name in [*model.observables, *model.variables]:
        if model.representative[name] not in hidden:
            names.setdefault(model.representative[name], name)
    solver = states.encoding.solver()
    possible = []
    for modes, _ in candidates:
        unseen = {literal for name in names for literal in values[name].values()}
        while unseen:
            asked = solver.new()
            solver.add([-asked, *unseen])
            solver.prefer(sorted(unseen))
            if not solver.solve([*step.facts, *states.literals(modes), asked]):
                break
            unseen -= solver.true_literals()
        possible.append(unseen)
    scored = []
    for name in names.values():
        predicted = [[v for v, each in values[name].items() if each not in no] for no in possible]
        chances = dict.fromkeys(values[name], 0.0)
        bits = 0.0
        for own, (_, weight) in zip(predicted, candidates, strict=True):
            bits -= weight * math.log2(len(own))
            for value in own:
                chances[value] += weight / len(own)
        bits -= sum(chance * math.log2(chance) for chance in chances.values() if chance)
        if any(own != predicted[0] for own in predicted):
            scored.append((name in model.observables, round(bits, 9), name, predicted))
    if not scored:
        return None
    is_observable, bits, name, predicted = max(scored, key=lambda each: each[:2])
    return {"variable": name, "observable": is_observable, "bits": bits, "predictions": predicted}
