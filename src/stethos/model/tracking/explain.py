"""Why a diagnosis is as it is, and what to measure next, in the model's names."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from stethos._base.document import Document, counted
from stethos._base.sat import minimal
from stethos.model.tracking.states import Modes, States, Step
from stethos.model.tracking.trajectories import Faults, Start, Trajectories
from stethos.system import Candidate
from stethos.system.describer import Describer, time_text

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
        owners = (states.owner.get(abs(choice)) for choice in conflict.choices)
        involved.update(states.machines[owner].name for owner in owners if owner is not None)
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
        free = [part for part in everyone if part not in sound]
        if any(broken.isdisjoint(sound) for broken in explanations):
            return None
        if trajectories.find((), free=free):
            return None
        core = trajectories.solver.core()
        limits = trajectories.limits((), free)
        return {
            states.faults[limits[literal][0]].component for literal in core if literal in limits
        }

    # Tracing is slow, so it goes only as far into the steps as a refutation needs.
    traced = Trajectories(states, starts, steps[:1], traced=True)
    conflicts: list[dict[str, Any]] = []
    rest = list(everyone)
    while len(conflicts) < _MAX_CONFLICTS and refute(rest):
        suspects = minimal(rest, refute)
        free = [part for part in everyone if part not in suspects]
        while traced.find((), free=free) and len(traced.steps) < len(steps):
            traced.extend(steps[len(traced.steps) : 2 * len(traced.steps)])
        evidence, _ = _evidence(traced, list(traced.limits((), free)))
        conflicts.append(
            described(steps, evidence, [states.machines[suspect].name for suspect in suspects])
        )
        rest = [part for part in rest if part not in suspects]
    return conflicts


def next_measurement(
    states: States, step: Step, candidates: Sequence[tuple[Modes, float]], places: Iterable[str]
) -> dict[str, Any] | None:
    """The unread variable that tells most about the candidates: an observable if any tells at all.

    A candidate that leaves a variable open is taken to give each possible value equally often.
    """
    model = states.model
    values = states.encoding.values
    hidden = {*model.commands, *(component.variable for component in model.components.values())}
    hidden |= {model.representative[name] for name in step.readings}
    names: dict[str, str] = {}
    for name in [*model.observables, *places]:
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
        predicted = [
            [v for v, literal in values[name].items() if literal not in no] for no in possible
        ]
        chances = dict.fromkeys(values[name], 0.0)
        bits = 0.0
        for prediction, (_, weight) in zip(predicted, candidates, strict=True):
            bits -= weight * math.log2(len(prediction))
            for value in prediction:
                chances[value] += weight / len(prediction)
        bits -= sum(chance * math.log2(chance) for chance in chances.values() if chance)
        if any(prediction != predicted[0] for prediction in predicted):
            scored.append((name in model.observables, round(bits, 9), name, predicted))
    if not scored:
        return None
    is_observable, bits, name, predicted = max(scored, key=lambda option: option[:2])
    return {"variable": name, "observable": is_observable, "bits": bits, "predictions": predicted}


# A tracker's details in words: when faults happened, conflicts, and what to measure next.

MAX_OVERTURNED = 5


class TrackerDescriber(Describer):
    """The describer of a `Tracker`."""

    known = frozenset(
        ["modes", "uncertain_modes", "events", "conflicts", "unexplained", "next_measurement"]
    )
    faults_heading = "faults (when they may have happened)"

    def faults(self, candidate: Candidate, time_unit: str | None) -> str:
        """Each fault, when it may have happened, and the component's mode if that has changed."""
        details: Mapping[str, Any] = candidate.details
        faults = []
        for event in details["events"]:
            component = event["component"]
            when = time_text(event["earliest"], time_unit, event["latest"])
            notes = [f"at {when}" if event["earliest"] == event["latest"] else when]
            if event["count"] > 1:
                notes.append(f"{event['count']} times")
            now = details["uncertain_modes"].get(component, [details["modes"][component]])
            if now != [event["mode"]]:
                notes.append(f"now {' or '.join(now)}")
            faults.append(f"{component} {event['mode']} ({'; '.join(notes)})")
        return ", ".join(faults)

    def describe(
        self, document: Document, details: Mapping[str, Any], time_unit: str | None
    ) -> None:
        """Add the conflicts and the next measurement and, on a page, the present modes."""
        lines = [_conflict(conflict, time_unit) for conflict in details["conflicts"]]
        lines += [_unexplained(conflict, time_unit) for conflict in details["unexplained"]]
        if details.get("next_measurement"):
            lines.append(_measurement(details["next_measurement"]))
        document.items(lines)
        if details["modes"]:
            document.page_only(_modes, details["modes"], details["uncertain_modes"])


class TolerantDescriber(TrackerDescriber):
    """The describer of a `TolerantTracker`."""

    known = TrackerDescriber.known | {"misreads", "since", "overturned", "unsettled", "cost"}
    faults_heading = "faults (when they took effect)"

    def describe(
        self, document: Document, details: Mapping[str, Any], time_unit: str | None
    ) -> None:
        """Add the readings that were disbelieved or are excused, and the overturned alarms."""
        if details["misreads"]:
            document.text(f"This takes {counted(details['misreads'], 'reading')} to be wrong.")
        if details["unsettled"]:
            names = ", ".join(details["unsettled"])
            document.text(f"Not yet as expected, but still within the settling time: {names}.")
        spans = [time_text(first, time_unit, last) for first, last in details["overturned"]]
        if spans:
            listed = ", ".join(spans[-MAX_OVERTURNED:])
            earlier = " and earlier" if spans[MAX_OVERTURNED:] else ""
            document.text(f"Later readings overturned the alarm of {listed}{earlier}.")
        super().describe(document, details, time_unit)


def _readings(conflict: Mapping[str, Any], time_unit: str | None) -> str:
    return ", ".join(
        f"{reading['variable']} = {reading['value']} at {time_text(reading['time'], time_unit)}"
        for reading in conflict["observations"]
    )


def _conflict(conflict: Mapping[str, Any], time_unit: str | None) -> str:
    parts = conflict["components"]
    who = parts[0] if len(parts) == 1 else f"one of {', '.join(parts)}"
    return f"Conflict: given {_readings(conflict, time_unit) or 'the commands'}, {who} has failed."


def _unexplained(conflict: Mapping[str, Any], time_unit: str | None) -> str:
    among = f" (with {', '.join(conflict['components'])})" if conflict["components"] else ""
    if conflict["observations"]:
        return f"No trajectory explains {_readings(conflict, time_unit)}{among}; tracking went on."
    return (
        f"The model has no state at {time_text(conflict['time'], time_unit)}{among}; "
        "tracking began again. Check it with stethos verify."
    )


def _measurement(best: Mapping[str, Any]) -> str:
    groups: dict[str, list[str]] = {}
    for position, values in enumerate(best["predictions"], 1):
        groups.setdefault(" or ".join(values), []).append(f"#{position}")
    expected = "; ".join(f"{values} for {', '.join(who)}" for values, who in groups.items())
    where = "" if best["observable"] else ", which has no sensor"
    return f"Measure next: {best['variable']}{where}. Expect {expected}."


def _modes(document: Document, modes: Mapping[str, str], uncertain: Mapping[str, Any]) -> None:
    document.heading("Present modes, by the likeliest trajectory")
    rows = [[part, " or ".join(uncertain.get(part, [mode]))] for part, mode in modes.items()]
    document.table(["component", "mode"], sorted(rows))
