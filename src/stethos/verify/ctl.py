"""CTL, as more kinds of a model's formulas."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import combinations, islice
from typing import NamedTuple

from stethos.errors import Location
from stethos.model import FALSE, TRUE, And, Component, Formula, Is, Model, Not, Or
from stethos.model.formula import Implies, all_of, any_of, atoms, holds, variables_of, with_atoms

RECOVERABLE = "recoverable"  # EF over steps without a fault


@dataclass(frozen=True)
class Temporal(Formula):
    """A CTL operator with its operands."""

    op: str  # E or A, and then X, F, G or U; or RECOVERABLE
    operands: tuple[Formula, ...]

    def __str__(self) -> str:
        if len(self.operands) == 2:
            return f"{self.op[0]} [({self.operands[0]}) U ({self.operands[1]})]"
        return f"{self.op} ({self.operands[0]})"


@dataclass(frozen=True)
class AtMost(Formula):
    """The weights of the terms that hold add up to no more than the bound."""

    what: str
    terms: tuple[tuple[Formula, int], ...]
    bound: int

    def __str__(self) -> str:
        return f"{self.what} <= {self.bound}"


def temporal(op: str, *operands: Formula) -> Temporal:
    """The formula of a CTL operator."""
    return Temporal(op, operands)


def existential(formula: Temporal) -> Formula:
    """The same, with only EX, EU, EG and RECOVERABLE at its top."""
    first = formula.operands[0]
    last = formula.operands[-1]
    match formula.op:
        case "EF":
            return temporal("EU", TRUE, first)
        case "AX":
            return ~temporal("EX", ~first)
        case "AG":
            return ~temporal("EU", TRUE, ~first)
        case "AF":
            return ~temporal("EG", ~first)
        case "AU":
            return ~(temporal("EU", ~last, ~first & ~last) | temporal("EG", ~last))
    return formula


def operators(formula: Formula) -> set[str]:
    """The temporal operators in a formula, at any depth."""
    names = set()
    for atom in atoms(formula):
        if isinstance(atom, Temporal):
            names |= {atom.op}.union(*map(operators, atom.operands))
    return names


def mentioned(formula: Formula) -> list[str]:
    """The variables that a formula reads, each once."""
    names = []
    for atom in atoms(formula):
        if isinstance(atom, Temporal):
            names += [name for operand in atom.operands for name in mentioned(operand)]
        elif isinstance(atom, AtMost):
            names += [name for term, _ in atom.terms for name in variables_of(term)]
        else:
            names += variables_of(atom)
    return list(dict.fromkeys(names))


def is_true(formula: Formula, state: Mapping[str, str]) -> bool:
    """For a formula about one state."""

    def summed(atom: Formula) -> Formula:
        if not isinstance(atom, AtMost):
            return atom
        total = sum(weight for term, weight in atom.terms if holds(term, state))
        return TRUE if total <= atom.bound else FALSE

    return holds(with_atoms(formula, summed), state)


def without_conclusions(formula: Formula, sign: bool = True) -> Iterator[tuple[Formula, Formula]]:
    """Each premise, with the formula in which its conclusion is false. Outer ones come first.

    If that holds too, then the premise never mattered and the pass is vacuous.
    """
    if isinstance(formula, Not):
        for premise, changed in without_conclusions(formula.operand, not sign):
            yield premise, Not(changed)
    elif isinstance(formula, And | Or | Temporal):
        operands = formula.operands
        if sign and isinstance(formula, Implies):
            yield ~operands[0], operands[0]
        for i, operand in enumerate(operands):
            for premise, changed in without_conclusions(operand, sign):
                yield (
                    premise,
                    replace(formula, operands=(*operands[:i], changed, *operands[i + 1 :])),
                )


# Properties, and the patterns that make the common ones.


class Property(NamedTuple):
    """A named formula to check."""

    name: str
    kind: str
    formula: Formula
    location: Location | None = None
    premises: int | None = None  # how many are tested for vacuity, from the outside in
    text: str = ""  # as it was written

    @property
    def needs_one_start(self) -> bool:
        """A mode is reachable if any initial state leads to it; other properties need them all."""
        return self.kind == "reachability"

    def vacuity_tests(self) -> list[tuple[Formula, Formula]]:
        """Each premise, with the formula that lacks its conclusion."""
        return list(islice(without_conclusions(self.formula), self.premises))


def _in_mode(kind: str, component: Component, mode: str, body: Formula) -> Property:
    formula = temporal("AG", Is(component.variable, mode).implies(body))
    location = component.modes[mode].location or component.location
    return Property(f"{kind} {component.name} {mode}", kind, formula, location, int(body != TRUE))


def reachability(component: Component) -> Iterator[Property]:
    """For each mode, that it can be reached."""
    for name, mode in component.modes.items():
        formula = temporal("EF", Is(component.variable, name))
        where = mode.location or component.location
        yield Property(f"reachability {component.name} {name}", "reachability", formula, where, 0)


def disjointness(component: Component) -> Iterator[Property]:
    """For each mode, that no two transitions from it are enabled at once."""
    for mode in component.modes:
        # XMPL splits one transition into several of the same name.
        pairs = [
            ~(one.guard & other.guard)
            for one, other in combinations(component.leaving(mode), 2)
            if (one.name, one.target) != (other.name, other.target)
        ]
        yield _in_mode("disjointness", component, mode, all_of(pairs))


def completeness(component: Component) -> Iterator[Property]:
    """For each mode, that some transition from it is always enabled."""
    for name, mode in component.modes.items():
        guards = [transition.guard for transition in component.leaving(name)]
        is_plain = mode.otherwise is not None or not guards or TRUE in guards
        yield _in_mode("completeness", component, name, TRUE if is_plain else any_of(guards))


PATTERNS = {
    "reachability": reachability,
    "disjointness": disjointness,
    "completeness": completeness,
}


def standard(model: Model) -> list[Property]:
    """The standard checks of every component."""
    parts = model.components.values()
    return [claim for pattern in PATTERNS.values() for part in parts for claim in pattern(part)]


def path(
    model: Model, name: str, source: Formula, target: Formula, where: Location | None
) -> Property:
    """From every state at rest in `source`, commands lead to `target` if nothing else fails."""
    idle = [Is(command, declared.idle) for command, declared in model.commands.items()]
    formula = temporal("AG", And((source, *idle)).implies(temporal(RECOVERABLE, target)))
    return Property(name, "path", formula, where, 1)
