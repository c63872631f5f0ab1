"""Hypothesis 1: components that keep their contracts cannot violate a property."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations, count

from stethos._base.budget import Budget
from stethos.blame import choices
from stethos.blame.choices import Grid, between, joined, solve
from stethos.blame.contracts import Contracts
from stethos.blame.terms import (
    AllOf,
    Events,
    EventType,
    Forall,
    Formula,
    Negation,
    Property,
    Quantifier,
    Until,
    event_types,
    quantifiers,
)
from stethos.errors import BudgetError, InputError
from stethos.events import Event

MAX_INPUTS = 100
MAX_SIZE = 200_000


@dataclass(frozen=True)
class DesignCheck:
    """Whether a property holds on every run of correct components, with any number of inputs."""

    property: str
    inputs: int  # runs with up to so many were searched
    holds: bool | None  # None if those have no flaw, but do not stand for all others
    run: tuple[Event, ...] = ()  # one that violates it


def check_design(
    contracts: Contracts,
    inputs: int | None = None,
    *,
    keyed: bool = True,
    budget: float | None = None,
) -> list[DesignCheck]:
    """Whether correct components keep each property, on all runs with up to `inputs` inputs.

    By default, that is as many as prove it for any number, or two where no count does.
    If `keyed`, inputs of one type have different keys. Otherwise no event has a key.
    """
    if inputs is not None and not 1 <= inputs <= MAX_INPUTS:
        raise InputError(f"the design is checked for 1 to {MAX_INPUTS} inputs, not {inputs}")
    clock, results = Budget(budget), []
    for stated in contracts.properties:
        enough = _enough_inputs(contracts, stated.formula, keyed)
        most = inputs or (int(enough) if enough <= MAX_INPUTS else 2)
        searched = 0
        run: tuple[Event, ...] = ()
        with suppress(BudgetError):
            while searched < most and not run:
                run = _Runs(contracts, searched + 1, keyed, clock).violating(stated)
                searched += 1
        holds = False if run else True if searched >= enough else None
        results.append(DesignCheck(stated.name, searched, holds, run))
    return results


def _enough_inputs(contracts: Contracts, formula: Formula, keyed: bool) -> float:
    """How many inputs the smallest violation can need. Inputs do not affect each other's events.

    So a violation remains when all inputs are dropped but those of the events that witness it.
    """
    if contracts.is_cyclic:  # a cycle is followed only for a stretch
        return math.inf
    enough = 1 + _witnesses(formula, False)
    if keyed and all(part.same_key for part in quantifiers(formula)):
        return min(enough, len(event_types(contracts.inputs)))
    return enough


def _witnesses(formula: Formula, value: bool) -> float:
    """The most events that it takes to show that a formula has this value."""
    if isinstance(formula, bool):
        return 0
    if isinstance(formula, Negation):
        return _witnesses(formula.part, not value)
    if not isinstance(formula, Quantifier):
        parts = [_witnesses(part, value) for part in formula.parts]
        return sum(parts) if isinstance(formula, AllOf) == value else max(parts, default=0)
    body = _witnesses(formula.body, value)
    for_every_event = math.inf if body else 0
    if isinstance(formula, Until):
        return 1 + (for_every_event if value else body)
    return for_every_event if isinstance(formula, Forall) == value else 1 + body


class _Runs:
    """Event i happens at `t{i}`. Under root r, it is present if `p{r}` is 1, with key `k{r}`."""

    def __init__(self, contracts: Contracts, inputs: int, keyed: bool, budget: Budget) -> None:
        self._grid, self._keyed, self._budget = Grid(contracts), keyed, budget
        self._size = count()
        types = [event_type for event_type in event_types(contracts.inputs) for _ in range(inputs)]
        self._roots = range(len(types))
        self._facts = [f"(<= (+ 0 0 {' '.join(f'p{r}' for r in self._roots)}) {inputs})"]
        self._facts += [f"(<= 0 p{r} 1) (<= 0 t{r})" for r in self._roots]
        for a, b in combinations(self._roots, 2):
            if types[a] == types[b]:
                self._facts.append(f"(>= p{a} p{b}) (<= t{a} t{b}) (distinct k{a} k{b})")
        # A cycle never ends, so it is judged only over a stretch that the inputs can fill.
        stretch = inputs * (contracts.span + contracts.reach)
        self._until = self._grid.steps(stretch) if contracts.is_cyclic else None
        horizon = self._grid.steps(stretch + contracts.reach)
        self._events = [(event_type, root, 0) for root, event_type in enumerate(types)]
        self._of_type: dict[EventType, list[int]] = {event: [] for event in contracts.events}
        self._conditions: list[choices.Conditions] = [()] * len(types)
        duties = choices.Duties(contracts, self._grid)
        for i, (type, root, earliest) in enumerate(self._events):
            self._grow()
            self._of_type[type].append(i)
            for (_, least, most), response, conditions in duties.possible(type):
                if self._until is None or earliest + least <= horizon:
                    self._facts.append(between(f"(- t{len(self._events)} t{i})", least, most))
                    self._events.append((response, root, earliest + least))
                    self._conditions.append(self._conditions[i] + conditions)
        self._choices = choices.choices_in(self._conditions)
        self._facts += choices.ranges(self._choices)

    def _grow(self) -> None:
        self._budget.check()
        if next(self._size) > MAX_SIZE:
            raise BudgetError("the check of the design is too large")

    def _written(self, formula: Formula, anchor: int) -> str:
        if isinstance(formula, bool):
            return str(formula).lower()
        if isinstance(formula, Negation):
            return f"(not {self._written(formula.part, anchor)})"
        if not isinstance(formula, Quantifier):
            parts = (self._written(part, anchor) for part in formula.parts)
            return joined(isinstance(formula, AllOf), parts)
        is_forall = isinstance(formula, Forall)
        terms = []
        for i, counts in self._counting(formula.events, formula.same_key, anchor):
            is_near = between(f"(- t{i} t{anchor})", *self._grid.ends[formula.window])
            if isinstance(formula, Until):
                body = self._meanwhile(formula, anchor, i)
            else:
                body = self._written(formula.body, i)
            terms.append(f"({'=>' if is_forall else 'and'} (and {counts} {is_near}) {body})")
        return joined(is_forall, terms)

    def _meanwhile(self, formula: Until, anchor: int, last: int) -> str:
        terms = []
        for i, counts in self._counting(formula.meanwhile, formula.same_key, anchor):
            is_between = f"(and {counts} (<= t{anchor} t{i}) (< t{i} t{last}))"
            terms.append(f"(=> {is_between} {self._written(formula.body, i)})")
        return joined(True, terms)

    def _counting(self, events: Events, same_key: bool, anchor: int) -> Iterator[tuple[int, str]]:
        """Each of these events, with the condition that it is present and has the right key."""
        for i in (i for type in event_types(events) for i in self._of_type[type]):
            self._grow()
            terms = [self._is_present(i)]
            if same_key and self._keyed:
                terms.append(f"(= k{self._events[i][1]} k{self._events[anchor][1]})")
            yield i, joined(True, terms)

    def _is_present(self, i: int) -> str:
        return f"(and (= p{self._events[i][1]} 1) {choices.written(self._conditions[i])})"

    def violating(self, wanted: Property) -> tuple[Event, ...]:
        failures = []
        for i in (i for type in event_types(wanted.at) for i in self._of_type[type]):
            in_reach = "true" if self._until is None else f"(<= t{i} {self._until})"
            fails = f"(not {self._written(wanted.formula, i)})"
            failures.append(f"(and {self._is_present(i)} {in_reach} {fails})")
        facts = [*self._facts, joined(False, failures)]
        times = [f"t{i}" for i in range(len(self._events))]
        names = times + [f"{letter}{root}" for letter in "pk" for root in self._roots]
        names += [choice.name for choice in self._choices]
        model = solve(names, facts, self._budget)
        if model is None:
            return ()
        # Round times read better, where some violate it too.
        step = self._grid.coarse_step // 10
        rounded = [f"(= {time} (* {step} n{time}))" for time in times]
        try:
            self._budget.check()
            briefly = Budget(min(0.5, self._budget.remaining))
            model = solve(names + [f"n{t}" for t in times], facts + rounded, briefly) or model
        except BudgetError:
            pass
        taken = {choice: model[choice.name] for choice in self._choices}
        present = [
            (model[f"t{i}"], type, root)
            for i, (type, root, _) in enumerate(self._events)
            if model[f"p{root}"] and choices.are_met(self._conditions[i], taken)
        ]
        present.sort(key=lambda event: event[0])
        keys: dict[int, str] = {}
        run = []
        for time, type, root in present:
            key = keys.setdefault(model[f"k{root}"], str(len(keys) + 1)) if self._keyed else None
            run.append(Event(Fraction(time - present[0][0], self._grid.per_unit), *type, key))
        return tuple(run)
