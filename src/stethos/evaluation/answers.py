"""From a `Diagnoser` to diagnosis messages, and the check that every answer must pass.

In-process and served diagnosers both go through `answers_to`, so their scores are equal.
"""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from stethos.circuit.diagnosers.group import Group, Node, OneOf, Product, Union, parents_first
from stethos.dxf.meaning import check_weights
from stethos.dxf.messages import Answer
from stethos.errors import InputError, suggest
from stethos.system import Candidate, Candidates, Catalog, Diagnoser, Diagnosis, Observation

# What an answer says of all its candidates, where it can list only the first.
#
# It travels as JSON in the message's notes, so that any DXF program can still read the message:
#
#     only the first 1000 candidates; all: {"faults": [["g1", "faulty", 0.5], ...], "group": [...]}
#
# `faults` has each fault's summed weight. `group`, where there is one, is a factored group as a
# list of nodes, with the root last. A node is ["one", i, ...] for one of some faults, or ["union",
# i, ...] or ["product", i, ...] of earlier nodes.

CUT_NOTE = "only the first"

_MARK = "; all: "
_MOST_BITS = 1000  # of a group's count, so that a weight is still a float

Named = tuple[str, str]  # a component and its mode


class Unlisted(NamedTuple):
    """All the candidates of an answer: each fault's weight, and the group if it is factored."""

    weights: dict[Named, float]
    group: Group | None


def notes_on(candidates: Candidates, limit: int) -> str:
    """The notes of an answer that lists at most `limit` of these candidates."""
    if candidates.count <= limit:
        return ""
    notes = f"{CUT_NOTE} {limit} candidates"
    if type(candidates).fault_weights is Candidates.fault_weights:  # it would list them all
        return notes
    weights = candidates.fault_weights()
    summary: dict[str, Any] = {"faults": [[*fault, float(weights[fault])] for fault in weights]}
    if isinstance(candidates, Group) and candidates.count.bit_length() <= _MOST_BITS:
        summary["group"] = _nodes(candidates, {fault: i for i, fault in enumerate(weights)})
    return notes + _MARK + json.dumps(summary, separators=(",", ":"))


def _nodes(group: Group, fault_numbers: dict[Named, int]) -> list[list[str | int]]:
    numbers = {node: i for i, node in enumerate(reversed(parents_first(group.root)))}
    nodes: list[list[str | int]] = []
    for node in numbers:
        if isinstance(node, OneOf):
            nodes.append(["one", *(fault_numbers[group.names[g], mode] for g, mode in node.faults)])
        else:
            kind = "union" if isinstance(node, Union) else "product"
            nodes.append([kind, *(numbers[child] for child in node.children)])
    return nodes


def unlisted(answer: Answer) -> Unlisted | None:
    """What an answer's notes say of all its candidates, if anything."""
    if answer.notes.startswith(CUT_NOTE) and _MARK in answer.notes:
        return _parsed(answer.notes.partition(_MARK)[2])
    return None


def with_modes(answer: Answer, meaning: Callable[[str, str], str]) -> Answer:
    """The answer, with `meaning(component, mode)` for each mode in its notes."""
    whole = unlisted(answer)
    if whole is None or all(meaning(*fault) == fault[1] for fault in whole.weights):
        return answer
    head, _, text = answer.notes.partition(_MARK)
    summary = json.loads(text)
    summary["faults"] = [[name, meaning(name, mode), w] for name, mode, w in summary["faults"]]
    return answer._replace(notes=head + _MARK + json.dumps(summary, separators=(",", ":")))


@lru_cache(maxsize=2)
def _parsed(text: str) -> Unlisted:
    try:
        summary = json.loads(text)
        faults: list[Named] = []
        weights: dict[Named, float] = {}
        for component, mode, weight in summary["faults"]:
            _require(isinstance(component, str) and isinstance(mode, str))
            _require(0 <= weight <= 1 or math.isclose(weight, 1))
            faults.append((component, mode))
            weights[component, mode] = weights.get((component, mode), 0.0) + weight
        return Unlisted(weights, _group(summary["group"], faults) if "group" in summary else None)
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError):
        raise InputError("the notes' summary of all the candidates is damaged") from None


class _Built(NamedTuple):
    node: Node
    size: int  # of each of its diagnoses
    components: int  # that any of them names, with a bit for each


def _group(nodes: list[list[Any]], faults: list[Named]) -> Group:
    names = list(dict.fromkeys(component for component, _ in faults))
    numbers = {name: number for number, name in enumerate(names)}
    built: list[_Built] = []
    for kind, *indices in nodes:
        _require(min(indices, default=0) >= 0)
        if kind == "one":
            members = [(numbers[faults[i][0]], faults[i][1]) for i in indices]
            built.append(_Built(OneOf(members), 1, sum({1 << gate for gate, _ in members})))
        else:
            built.append(_combined(kind, [built[i] for i in indices]))
        _require(0 < built[-1].node.count.bit_length() <= _MOST_BITS)
    return Group(built[-1].node, dict(enumerate(names)))


def _combined(kind: str, parts: list[_Built]) -> _Built:
    components = 0
    for part in parts:
        _require(kind == "union" or not components & part.components)
        components |= part.components
    if kind == "union":
        [size] = {part.size for part in parts}
        return _Built(Union(part.node for part in parts), size, components)
    _require(kind == "product")
    size = sum(part.size for part in parts)
    return _Built(Product(part.node for part in parts), size, components)


def _require(holds: bool) -> None:
    if not holds:
        raise ValueError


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
    if not catalog.is_unstated(component, mode):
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
