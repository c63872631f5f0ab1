"""A property at one event, with its quantifiers expanded over the events that can matter."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from stethos.blame import terms as language
from stethos.blame.choices import FOREVER
from stethos.blame.forest import Finder, Forest
from stethos.blame.matching import Node
from stethos.blame.terms import Property, event_types
from stethos.errors import InputError

MAX_ATOMS = 5_000_000


class Within(NamedTuple):
    """`node` is present, from `low` to `high` after `anchor`."""

    anchor: Node
    node: Node
    low: int
    high: int


class Unseen(NamedTuple):
    """Events that the log lacks may lie this far after `anchor`, past the end of observation."""

    anchor: Node
    high: int


class Junction(NamedTuple):
    """All of `parts` hold, or any does. `is_negated` turns that round."""

    is_all: bool
    parts: "list[Ground]"
    is_negated: bool = False


Ground = bool | Within | Unseen | Junction


def negation(formula: Ground) -> Ground:
    if isinstance(formula, Junction):
        return formula._replace(is_negated=not formula.is_negated)
    return not formula if isinstance(formula, bool) else Junction(True, [formula], True)


def junction(is_all: bool, parts: Iterable[Ground]) -> Ground:
    kept = []
    for part in parts:
        if part is (not is_all):
            return part
        if part is not is_all:
            kept.append(part)
    return Junction(is_all, kept) if len(kept) > 1 else kept[0] if kept else is_all


def simplified(formula: Ground, decide: Callable[[Within | Unseen], bool | None]) -> Ground:
    """What is left of `formula` once `decide` has settled the atoms that it can."""
    if isinstance(formula, bool):
        return formula
    if isinstance(formula, Junction):
        rest = junction(formula.is_all, (simplified(part, decide) for part in formula.parts))
        return negation(rest) if formula.is_negated else rest
    value = decide(formula)
    return formula if value is None else value


def atoms(formula: Ground) -> Iterator[Within]:
    if isinstance(formula, Within):
        yield formula
    elif isinstance(formula, Junction):
        for part in formula.parts:
            yield from atoms(part)


@dataclass(eq=False)
class Check:
    property: Property
    anchor: Node
    formula: Ground
    in_log: bool | None  # None if it depends on what comes after the end of observation


def checks(forest: Forest) -> list[Check]:
    """One for each property and each event, logged or not, at which it must hold."""
    contracts = forest.contracts
    expander = _Expander(forest)

    def as_logged(atom: Within | Unseen) -> bool | None:
        if isinstance(atom, Unseen):
            is_open = forest.end is not None and (atom.anchor.time or 0) + atom.high > forest.end
            return None if is_open else False
        if atom.node.time is None or atom.anchor.time is None:
            return False
        return atom.low <= atom.node.time - atom.anchor.time <= atom.high

    def as_whole(atom: Within | Unseen) -> bool:
        return bool(as_logged(atom))

    checks = []
    for claim in contracts.properties:
        types = set(event_types(claim.at))
        for anchor in [node for node in forest.nodes if node.type in types]:
            if contracts.is_cyclic and anchor.earliest > forest.horizon:
                continue
            is_absent = negation(Within(anchor, anchor, 0, 0))
            formula = junction(False, [is_absent, expander.expand(claim.formula, anchor)])
            in_log = simplified(formula, as_logged)
            if forest.is_whole and not isinstance(in_log, bool):
                in_log = simplified(in_log, as_whole) or in_log
            checks.append(
                Check(claim, anchor, formula, in_log if isinstance(in_log, bool) else None)
            )
    return sorted(checks, key=lambda check: check.anchor.time or check.anchor.earliest)


class _Expander:
    def __init__(self, forest: Forest) -> None:
        self._forest, self._atoms = forest, 0
        quantifiers = forest.contracts.quantifiers
        self._types = {id(quantifier): event_types(quantifier.events) for quantifier in quantifiers}
        self._finder = Finder(
            forest.nodes, {type for quantifier in quantifiers for type in quantifier.named}
        )

    def expand(self, formula: language.Formula, anchor: Node) -> Ground:
        if isinstance(formula, bool):
            return formula
        if isinstance(formula, language.Negation):
            return negation(self.expand(formula.part, anchor))
        if not isinstance(formula, language.Quantifier):
            parts = (self.expand(part, anchor) for part in formula.parts)
            return junction(isinstance(formula, language.AllOf), parts)
        if isinstance(formula, language.Until):
            return self._until(formula, anchor)
        low, high = self._forest.grid.ends[formula.window]
        is_forall = isinstance(formula, language.Forall)
        span = anchor.earliest + low, anchor.latest + high
        witnesses: list[Ground] = [] if self._forest.end is None else [Unseen(anchor, high)]
        for type in self._types[id(formula)]:
            for node in self._finder.between(type, formula.same_key, anchor.key, *span):
                body = self.expand(formula.body, node)
                parts_of_one = [
                    Within(anchor, node, low, high),
                    negation(body) if is_forall else body,
                ]
                witnesses.append(junction(True, parts_of_one))
        self._count(len(witnesses), formula)
        return negation(junction(False, witnesses)) if is_forall else junction(False, witnesses)

    def _until(self, formula: language.Until, anchor: Node) -> Ground:
        low, high = self._forest.grid.ends[formula.window]

        def near(events: language.Events, least: int) -> Iterator[Node]:
            span = anchor.earliest + least, anchor.latest + high
            for type in event_types(events):
                yield from self._finder.between(type, formula.same_key, anchor.key, *span)

        offences = {}
        for node in near(formula.meanwhile, 0):
            is_broken = negation(self.expand(formula.body, node))
            offences[node] = junction(True, [Within(anchor, node, 0, high), is_broken])
        witnesses = []
        if self._forest.end is not None:
            is_clean = negation(junction(False, offences.values()))
            witnesses.append(junction(True, [Unseen(anchor, high), is_clean]))
        for last in near(formula.events, low):
            self._count(len(offences) + 1, formula)
            earlier = (
                junction(True, [offence, Within(last, node, -FOREVER, -1)])
                for node, offence in offences.items()
            )
            is_clean = negation(junction(False, earlier))
            witnesses.append(junction(True, [Within(anchor, last, low, high), is_clean]))
        return junction(False, witnesses)

    def _count(self, atoms: int, formula: language.Quantifier) -> None:
        self._atoms += atoms
        if self._atoms > MAX_ATOMS:
            raise InputError(
                f"the properties relate over {MAX_ATOMS:,} pairs of events, which is the limit; "
                "narrow a window, or add `with same key`",
                formula.where,
            )
