"""Step 0: set aside, in arrays, the keys under which nothing is wrong.

Where properties relate only events of one key, and a reconstruction moves only what follows a
repair, a key with no breach and no violation is the same in every reconstruction. Most keys of a
long log are such, so only the others need to become trees.
"""

import math
from collections.abc import Mapping
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from stethos.blame.contracts import Contracts
from stethos.blame.terms import (
    AllOf,
    Events,
    EventType,
    Forall,
    Formula,
    Negation,
    Quantifier,
    Until,
    Window,
    event_types,
)
from stethos.events.rows import EventArrays, Integers

MAX_CELLS_PER_EVENT = 8
"""The table of keys by types is not made if it would be emptier than this."""

Flags = NDArray[np.bool_]


def can_screen(contracts: Contracts) -> bool:
    """Whether each event has one plain rule, and each property stays within a key."""
    rules = contracts.rules
    are_plain = all(len(r.responses) == 1 and r.times == (1, 1) and not r.guards for r in rules)
    is_local = all(q.same_key and not isinstance(q, Until) for q in contracts.quantifiers)
    are_distinct = len({rule.response for rule in rules}) == len(rules)
    return are_plain and is_local and are_distinct and not contracts.is_cyclic


def sound_events(
    contracts: Contracts,
    events: EventArrays,
    types: Mapping[EventType, EventType | None],
    tick: Fraction,
    is_cut_off: bool,
) -> Flags:
    """Which events can be set aside. `types` gives the contracts' name for each of the log's.

    One event of each type is always kept, with its key, so that the rest shows which types occur.
    If the log `is_cut_off`, so are the keys whose properties can see past its end.
    """
    places = {event: i for i, event in enumerate(contracts.events)}
    if len(places) * len(events.key_names) > MAX_CELLS_PER_EVENT * len(events.times):
        return np.zeros(len(events.times), bool)
    known = [types[name] for name in events.type_names]
    columns = np.array([-1 if name is None else places[name] for name in known])[events.types]
    is_mentioned = columns >= 0
    table = _EventTimes(places, events.take(is_mentioned), columns[is_mentioned], tick)
    is_sound = table.is_single & np.array([key is not None for key in events.key_names])
    for rule in contracts.rules:
        is_unasked = ~table.has(rule.trigger) & ~table.has(rule.response)
        is_sound &= is_unasked | table.follows(rule.trigger, rule.response, rule.window)
    for stated in contracts.properties:
        for anchor in event_types(stated.at):
            is_sound &= ~table.has(anchor) | table.holds(stated.formula, anchor)
    if is_cut_off:
        reach = math.ceil(contracts.reach / tick)
        if any(quantifier.window.high is None for quantifier in contracts.quantifiers):
            reach = 2**63
        is_sound[events.keys[events.times >= max(0, int(events.times.max(initial=0)) - reach)]] = (
            False
        )
    for event in places:
        is_sound[table.has(event).argmax()] = False
    return np.asarray(is_sound[events.keys] & is_mentioned)


class _EventTimes:
    """The time of each type of event under each key."""

    def __init__(
        self, places: dict[EventType, int], events: EventArrays, columns: Integers, tick: Fraction
    ) -> None:
        self._places = places
        self._tick = tick
        self._keys = len(events.key_names)
        self._times = np.full((len(places), self._keys), -1)
        self._times[columns, events.keys] = events.times
        filled = np.count_nonzero(self._times >= 0, axis=0)
        self.is_single = filled == np.bincount(events.keys, minlength=self._keys)

    def has(self, event: EventType) -> Flags:
        return np.asarray(self._times[self._places[event]] >= 0)

    def follows(self, first: EventType, second: EventType, window: Window) -> Flags:
        delays = self._times[self._places[second]] - self._times[self._places[first]]
        inside = self.has(first) & self.has(second)
        if window.low is not None:
            low = window.low / self._tick
            inside &= delays >= (math.ceil(low) if window.ends[0] == "[" else math.floor(low) + 1)
        if window.high is not None:
            high = window.high / self._tick
            inside &= delays <= (math.floor(high) if window.ends[1] == "]" else math.ceil(high) - 1)
        return inside

    def holds(self, formula: Formula, anchor: EventType) -> Flags:
        if isinstance(formula, bool):
            return np.full(self._keys, formula)
        if isinstance(formula, Negation):
            return ~self.holds(formula.part, anchor)
        if isinstance(formula, Quantifier):
            if isinstance(formula, Forall):
                return ~self._exists(formula.events, formula.window, Negation(formula.body), anchor)
            return self._exists(formula.events, formula.window, formula.body, anchor)
        is_all = isinstance(formula, AllOf)
        truths = np.full(self._keys, is_all)
        for part in formula.parts:
            truths = (
                truths & self.holds(part, anchor) if is_all else truths | self.holds(part, anchor)
            )
        return truths

    def _exists(self, events: Events, window: Window, body: Formula, anchor: EventType) -> Flags:
        truths = np.zeros(self._keys, bool)
        for event in event_types(events):
            truths |= self.follows(anchor, event, window) & self.holds(body, event)
        return truths
