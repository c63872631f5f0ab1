"""From a `Diagnoser` to diagnosis messages, and the check that every answer must pass.

In-process and served diagnosers both go through `answers_to`, so their scores are equal.
"""

import re
from collections.abc import Iterable, Iterator

from stethos.dxf.meaning import check_weights
from stethos.dxf.messages import Answer
from stethos.errors import InputError, suggest
from stethos.evaluation.unlisted import notes_on, unlisted, with_modes
from stethos.system import Candidate, Catalog, Diagnoser, Diagnosis, Observation

_HEALTHY = re.compile(r"healthy|nominal\w*|ok", re.IGNORECASE)
_ANY_FAULT = "faulty"
_STUCK_AT = re.compile("stuckAt[01]")  # a way to be faulty


def answers_to(
    diagnoser: Diagnoser, observations: Iterable[Observation], limit: int
) -> Iterator[Answer]:
    """A message whenever the diagnosis changes, with at most `limit` candidates."""
    seen = Diagnosis()
    last = Answer(0, False, False)
    for time in _observing(diagnoser, observations):
        diagnosis = diagnoser.diagnosis()
        if diagnosis is seen:
            continue
        seen = diagnosis
        answer = _answer(time, diagnosis, limit)
        if answer[1:] == last[1:]:
            continue
        if last.isolated and answer.isolated and not named(answer) <= named(last):
            # Isolation time counts rising edges, so a new suspect needs a retraction first.
            yield Answer(time, last.detected, False, source="DA")
        yield (last := answer)


def _observing(diagnoser: Diagnoser, observations: Iterable[Observation]) -> Iterator[float]:
    """The times to ask at. On the wire, a lone command is known to be one only later."""
    unasked = None
    for observation in observations:
        diagnoser.observe(observation)
        is_lone_command = observation.commands and not observation.sensors
        unasked = observation.time if is_lone_command else None
        if unasked is None:
            yield observation.time
    if unasked is not None:
        yield unasked


def _answer(time: float, diagnosis: Diagnosis, limit: int) -> Answer:
    if not (diagnosis.detected or diagnosis.isolated or diagnosis.candidates):
        return Answer(time, False, False)
    candidates = tuple(
        Candidate(dict(faults), float(weight), {k: details[k] for k in {"parameters"} & {*details}})
        for faults, weight, details in diagnosis.candidates.first(limit)
    )
    notes = notes_on(diagnosis.candidates, limit)
    return Answer(time, bool(diagnosis.detected), bool(diagnosis.isolated), candidates, notes, "DA")


def named(answer: Answer) -> set[tuple[str, str]]:
    """Each (component, mode) that a candidate with any weight names, listed or not."""
    if whole := unlisted(answer):
        return {fault for fault, weight in whole.weights.items() if weight}
    return {
        fault
        for candidate in answer.candidates
        if candidate.weight
        for fault in candidate.faults.items()
    }


def checked(answer: Answer, catalog: Catalog) -> Answer:
    """The answer in the catalog's terms. Every component and mode in it must be known."""
    check_weights(candidate.weight for candidate in answer.candidates)
    answer = with_modes(answer, lambda name, mode: _fault_mode(name, mode, catalog))
    faults = {fault for candidate in answer.candidates for fault in candidate.faults.items()}
    foreign = [fault for fault in faults if fault[1] not in catalog.fault_modes.get(fault[0], ())]
    if not foreign:
        return answer
    meant = {fault: _meaning(*fault, catalog) for fault in sorted(foreign)}

    def translated(candidate: Candidate) -> Candidate:
        modes = {name: meant.get((name, mode), mode) for name, mode in candidate.faults.items()}
        return candidate._replace(faults={name: mode for name, mode in modes.items() if mode})

    return answer._replace(candidates=tuple(map(translated, answer.candidates)))


def _meaning(component: str, mode: str, catalog: Catalog) -> str | None:
    """The catalog's mode for one that it does not list, or None for a healthy one."""
    modes = catalog.fault_modes.get(component, ())
    if _HEALTHY.fullmatch(mode) and (modes or component in catalog.types):
        return None
    return _fault_mode(component, mode, catalog)


def _fault_mode(component: str, mode: str, catalog: Catalog) -> str:
    modes = catalog.fault_modes.get(component, ())
    if mode not in modes and _ANY_FAULT in modes and _STUCK_AT.fullmatch(mode):
        return _ANY_FAULT
    check_fault(component, mode, catalog)
    return mode


def check_fault(component: str, mode: str, catalog: Catalog) -> None:
    """Refuse a component or a fault mode that the catalog lacks."""
    modes = catalog.fault_modes
    if component not in modes and component not in catalog.types:
        hint = suggest(component[:80], modes)
        raise InputError(f"unknown component {component[:80]!r} in {catalog.name}{hint}")
    if mode not in modes.get(component, ()):
        hint = suggest(mode[:80], modes.get(component, ()))
        raise InputError(f"{component!r} has no fault mode {mode[:80]!r}{hint}")
