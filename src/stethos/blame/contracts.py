"""A whole set of contracts, checked against each other."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

from stethos._base.files import PathLike, read_text
from stethos._base.units import SECONDS
from stethos.blame.terms import (
    MAX_BYTES,
    Deadline,
    Events,
    EventType,
    Property,
    Quantifier,
    Rule,
    SpanRule,
    event_types,
    quantifiers,
)
from stethos.errors import InputError, Location, suggest


@dataclass(frozen=True)
class Contracts:
    """A system's timed contracts and its properties, from which failures are blamed.

    Windows are in `unit`, or without one, in whatever the log's times are in.
    """

    inputs: Events
    rules: Sequence[Rule]
    properties: Sequence[Property]
    unit: str | None = None
    # Whether a log that names no unit is in `unit` too, rather than in seconds.
    shares_unit: bool = field(default=True, kw_only=True)
    # From version 2 on, the events of traces are matched by their spans' parents.
    version: int = field(default=1, kw_only=True)
    span_rules: Sequence[SpanRule] = field(default=(), kw_only=True)
    deadlines: Sequence[Deadline] = field(default=(), kw_only=True)

    @classmethod
    def from_text(cls, text: str, name: str = "<contracts>") -> "Contracts":
        """Contracts from the text of a `.contracts` file."""
        from stethos.blame.parse import parse

        return parse(text, name, cls)

    @classmethod
    def from_file(cls, path: PathLike) -> "Contracts":
        """Contracts from a `.contracts` file."""
        return cls.from_text(read_text(path, MAX_BYTES), str(path))

    def __post_init__(self) -> None:
        if self.unit is not None and self.unit not in SECONDS:
            raise InputError(f"the time unit {self.unit!r} is none of {', '.join(SECONDS)}")
        self._check_spans()
        inputs = set(event_types(self.inputs))
        known = set(self.events)
        for rule in self.rules:
            self._require(known, [rule.trigger], rule.where)
            for response in inputs.intersection(rule.responses):
                name = ".".join(response)
                raise InputError(f"{name} is an input, so no rule can give it", rule.where)
        names: set[str] = set()
        for claim in self.properties:
            if claim.name in names:
                raise InputError(f"there are two properties named {claim.name!r}", claim.where)
            names.add(claim.name)
            self._require(known, claim.at, claim.where)
            for quantifier in quantifiers(claim.formula):
                self._require(known, quantifier.named, quantifier.where)
        if cycle := _cycle([rule for rule in self.rules if rule.least == 0]):
            path = " -> ".join(".".join(rule.trigger) for rule in [*cycle, cycle[0]])
            cause = f"{path} is a zero-delay cycle; give one of its rules a least delay above 0"
            raise InputError(cause, cycle[-1].where)

    def _check_spans(self) -> None:
        spanned: list[SpanRule | Deadline] = [*self.span_rules, *self.deadlines]
        if spanned and (self.rules or self.properties):
            cause = "operations, links and requests cannot share a file with rules on events"
            raise InputError(cause, spanned[0].where)
        if spanned and self.unit is None:
            raise InputError("these times need a unit, as in `unit ms`", spanned[0].where)
        stated: set[object] = set()
        for rule in self.span_rules:
            if (rule.component, rule.operation) in stated:
                raise InputError(f"{rule.subject} has two limits", rule.where)
            stated.add((rule.component, rule.operation))
        for deadline in self.deadlines:
            if deadline.name in stated:
                cause = f"there are two properties named {deadline.name!r}"
                raise InputError(cause, deadline.where)
            if (deadline.first, deadline.via) in stated:
                raise InputError("these requests already have a property", deadline.where)
            stated |= {deadline.name, (deadline.first, deadline.via)}

    def _require(self, known: set[EventType], events: Events, where: Location | None) -> None:
        for event in event_types(events):
            if event not in known:
                name = ".".join(event)
                hint = suggest(name, map(".".join, known))
                raise InputError(f"unknown event {name}: no input or rule gives it{hint}", where)

    @cached_property
    def events(self) -> list[EventType]:
        """Every type of event: the inputs, and then the responses."""
        responses = [response for rule in self.rules for response in rule.responses]
        return list(dict.fromkeys(event_types(self.inputs) + responses))

    @cached_property
    def components(self) -> list[str]:
        """Those that have a contract, in the order in which they were written."""
        owners = [rule.response[0] for rule in self.rules]
        return list(dict.fromkeys(owners + [rule.component for rule in self.span_rules]))

    @cached_property
    def attributes(self) -> list[str]:
        """The attributes of events that guards read."""
        return list(dict.fromkeys(guard.name for rule in self.rules for guard in rule.guards))

    @cached_property
    def quantifiers(self) -> list[Quantifier]:
        """Every quantifier in the properties."""
        return [
            quantifier for claim in self.properties for quantifier in quantifiers(claim.formula)
        ]

    @cached_property
    def is_cyclic(self) -> bool:
        """Whether a chain of rules can lead back to its first."""
        return bool(_cycle(self.rules))

    @cached_property
    def span(self) -> Fraction:
        """The longest that a chain of rules can take, if it uses none twice."""
        return sum((rule.most for rule in self.rules), Fraction(0))

    @cached_property
    def reach(self) -> Fraction:
        """How far ahead a property can look. A window without an end counts as one more span."""
        ahead = (
            self.span + max(quantifier.window.low or 0, 0)
            if quantifier.window.high is None
            else quantifier.window.high
            for quantifier in self.quantifiers
        )
        return sum((reach for reach in ahead if reach > 0), Fraction(0))


def _cycle(rules: Sequence[Rule]) -> list[Rule]:
    sorter: TopologicalSorter[EventType] = TopologicalSorter()
    for rule in rules:
        for response in rule.responses:
            sorter.add(response, rule.trigger)
    try:
        sorter.prepare()
    except CycleError as error:
        by_ends = {(rule.trigger, response): rule for rule in rules for response in rule.responses}
        return [by_ends[ends] for ends in zip(error.args[1], error.args[1][1:], strict=False)]
    return []
