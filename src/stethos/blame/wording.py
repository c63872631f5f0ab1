"""A property, written back in the language of contracts."""

from collections.abc import Iterator
from fractions import Fraction

from stethos.blame.terms import (
    AllOf,
    AnyOf,
    Deadline,
    Events,
    Exists,
    Forall,
    Formula,
    Negation,
    Property,
    Quantifier,
    Until,
    event_types,
)
from stethos.events import decimal_text


def statement(stated: Property | Deadline, unit: str | None) -> str:
    """What a property asks for."""
    suffix = f" {unit}" if unit else ""
    if isinstance(stated, Property):
        return f"at {_events(stated.at)}: {_formula(stated.formula, suffix)}"
    via = f" via {'.'.join(stated.via)}" if stated.via else ""
    return f"request {'.'.join(stated.first)}{via} within {decimal_text(stated.most)}{suffix}"


def due_times(formula: Formula) -> Iterator[Fraction]:
    """How long after its own event a formula wants others to have come."""
    if isinstance(formula, AllOf | AnyOf):
        for part in formula.parts:
            yield from due_times(part)
    elif isinstance(formula, Exists | Until) and formula.window.high is not None:
        yield formula.window.high


def _events(events: Events) -> str:
    return " | ".join(map(".".join, event_types(events)))


def _formula(formula: Formula, unit: str) -> str:
    if isinstance(formula, bool):
        return str(formula).lower()
    if isinstance(formula, Negation):
        return f"not {_part(formula.part, unit)}"
    if not isinstance(formula, Quantifier):
        word = " and " if isinstance(formula, AllOf) else " or "
        return word.join(_part(part, unit) for part in formula.parts)
    scope = f"{_events(formula.events)} in {formula.window}{unit}"
    if formula.same_key:
        scope += " with same key"
    if isinstance(formula, Until):
        scope = f"{_events(formula.meanwhile)} until {scope}"
        if formula.body is False:
            return f"no {scope}"
    word = "forall" if isinstance(formula, Forall | Until) else "exists"
    if word == "exists" and formula.body is True:
        return f"exists {scope}"
    return f"{word} {scope}: {_formula(formula.body, unit)}"


def _part(formula: Formula, unit: str) -> str:
    is_closed = isinstance(formula, bool) or (isinstance(formula, Exists) and formula.body is True)
    return _formula(formula, unit) if is_closed else f"({_formula(formula, unit)})"
