"""Sensor placement: the fewest sensors to add, and the most that can go.

A need is a pair of faults to tell apart, or a fault and health. More sensors never make a need
harder. So where some sensors fail a need, they are grown to a largest set that still does, and
every answer must have a sensor outside it. MaxSAT proposes the fewest that do so for all such sets.
"""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import combinations
from typing import Any, NamedTuple

from pysat.examples.hitman import Hitman

from stethos.errors import InputError
from stethos.model import Model
from stethos.model.names import Names, require_value
from stethos.model.tracking.tracker import HISTORY, LIMIT
from stethos.verify.faults import Separation, SingleFaults, label
from stethos.verify.symbolic import Fault, Symbolic
from stethos.verify.timing import TimingError
from stethos.verify.twin import Twin

Need = tuple[Fault, Fault | None]
Sensors = frozenset[str]
_TWINS_KEPT = 64


class Placement(NamedTuple):
    """What it takes to meet some needs. Without `is_decided`, the budget ran out."""

    is_decided: bool = False
    add: Sequence[str] = ()  # the fewest variables to measure as well
    removable: Sequence[str] = ()  # the most observables that can then go, all at once
    impossible: Sequence[Need] = ()  # those that no sensors meet
    tests: Sequence[Separation] = ()  # for the pairs that were named, with the added sensors

    def to_json(self) -> dict[str, Any]:
        """The value of `placement`."""
        return {
            "decided": self.is_decided,
            "add": list(self.add),
            "removable": list(self.removable),
            "impossible": [list(map(label, need)) for need in self.impossible],
            "tests": [test.to_json() for test in self.tests],
        }


def faults_named(model: Model, text: str) -> list[Fault]:
    """The fault in `component=mode` or `component mode`, or all of a component's."""
    name, *mode = text.replace("=", " ").split() or [""]
    name = Names("component", {known: known for known in model.components}).require(name)
    faults = model.components[name].faults
    if not faults:
        raise InputError(f"{name} has no fault mode")
    modes = [require_value(" ".join(mode), faults, f"the fault of {name}")] if mode else faults
    return [(name, mode) for mode in modes]


def needs_of(model: Model, detect: Iterable[str], separate: Iterable[str]) -> list[Need]:
    """To detect some faults, and to separate each two of each list, which commas part."""
    needs: list[Need] = [(fault, None) for text in detect for fault in faults_named(model, text)]
    for text in separate:
        faults = dict.fromkeys(f for part in text.split(",") for f in faults_named(model, part))
        if len(faults) < 2:
            raise InputError(f"name two faults to separate, with a comma between, not {text!r}")
        needs += combinations(faults, 2)
    return list(dict.fromkeys(needs))


def all_needs(model: Model) -> list[Need]:
    """To detect every fault, and to separate every two."""
    faults = [(name, mode) for name, part in model.components.items() for mode in part.faults]
    return [*((fault, None) for fault in faults), *combinations(faults, 2)]


def places_of(model: Model, named: Iterable[str]) -> list[str]:
    """Where a sensor may go: at the variables named or, without any, at each that is no mode."""
    merged = model.representative
    fixed = {*model.commands, *(merged[name] for name in model.observables)}
    places = [model.names.require(name) for name in named]
    for name in places:
        if merged[name] in fixed:
            raise InputError(f"{name} is a command or an observable already")
    if not places:
        fixed |= {part.variable for part in model.components.values()}
        # An output is the more natural name for a wire.
        places = sorted(model.variables, key=lambda name: model.variables[name].is_input)
    wires = {merged[name]: name for name in reversed(places) if merged[name] not in fixed}
    return sorted(wires.values())


class Placer:
    """The search for the sensors that meet needs."""

    def __init__(self, model: Model, bdds: Symbolic) -> None:
        self._model = model
        self._bdds = bdds
        self._single = lru_cache(_TWINS_KEPT)(self._analysis)
        self._enough: dict[Need, list[Sensors]] = {}

    def place(
        self, needs: Sequence[Need], places: Sequence[str], shown: Sequence[Need]
    ) -> Placement:
        """The placement for these needs, with a test for each one that is `shown`."""
        present = frozenset(self._model.observables)
        twin = Twin(self._bdds)
        happening = {f for need in needs for f in need if f and twin.entered(f).satisfiable()}
        needs = [need for need in needs if happening.issuperset(filter(None, need))]
        unmet = [need for need in needs if not self._meets(present, need)]
        impossible = [need for need in unmet if not self._meets(present.union(places), need)]
        if not all(self._single(present.union(places)).are_alike(*need) for need in impossible):
            raise TimingError
        added = self._fewest([n for n in unmet if n not in impossible], present, places)
        possible = [need for need in needs if need not in impossible]
        kept = self._fewest(possible, added, self._model.observables)
        removable = [name for name in self._model.observables if name not in kept]
        single = self._single(present | added)
        tests = [single.separation(*need) for need in shown if need in possible]
        return Placement(True, sorted(added), removable, impossible, list(filter(None, tests)))

    def _analysis(self, sensors: Sensors) -> SingleFaults:
        """That of a model with these observables, on the same diagrams."""
        names = dict.fromkeys([*self._model.observables, *sorted(sensors)])
        model = replace(self._model, observables=tuple(name for name in names if name in sensors))
        bdds = copy.copy(self._bdds)
        bdds.model = replace(bdds.model, observables=tuple(sorted(sensors)))
        return SingleFaults(model, bdds)

    def _meets(self, sensors: Sensors, need: Need) -> bool:
        known = self._enough.setdefault(need, [])
        if any(enough <= sensors for enough in known):
            return True
        single = self._single(sensors)
        is_met = (
            bool(single.separation(*need)) if self._model.is_timed else not single.are_alike(*need)
        )
        if is_met:
            known.append(sensors)
        return is_met

    def _fewest(self, needs: list[Need], fixed: Sensors, options: Sequence[str]) -> Sensors:
        """The fewest options that, with the fixed sensors, meet every need."""
        chosen: Sensors = frozenset()
        with Hitman(htype="sorted") as hitman:
            while failed := next((n for n in needs if not self._meets(fixed | chosen, n)), None):
                others = [name for name in options if name not in chosen]
                failing = self._grown(fixed | chosen, others, failed)
                hitman.hit([name for name in options if name not in failing])
                chosen = frozenset(hitman.get())
                # Those that were met so far are the least likely to fail next.
                place = needs.index(failed)
                needs = needs[place:] + needs[:place]
        return chosen

    def _grown(self, failing: Sensors, others: list[str], need: Need) -> Sensors:
        """The failing sensors, with as many of the others as leave the need unmet."""
        if not self._meets(failing.union(others), need):
            return failing.union(others)
        if len(others) <= 1:
            return failing
        half = len(others) // 2
        return self._grown(self._grown(failing, others[:half], need), others[half:], need)


# The design analyses that a verification can be asked for.


class Design(NamedTuple):
    """What to ask beyond the checks. A fault is `component=mode`, or a whole component."""

    sensors: bool = False  # place sensors to detect every fault, and to separate every two
    detect: Sequence[str] = ()  # or only to detect these
    separate: Sequence[str] = ()  # and to separate each two of each list, which commas part
    places: Sequence[str] = ()  # the variables that may get a sensor, if not all
    tracking: bool = False  # search for runs that a tracker loses, with this limit and history
    limit: int = LIMIT
    history: int = HISTORY

    def needs(self, model: Model) -> list[Need]:
        """The pairs that sensors are to tell apart."""
        named = needs_of(model, self.detect, self.separate)
        return list(dict.fromkeys([*named, *all_needs(model)])) if self.sensors else named
