"""Propositional formulas over variables with finitely many values.

>>> print(Is("valve.mode", "open").implies(Same("inflow", "outflow") & ~Is("leak", "yes")))
valve.mode = open -> (inflow = outflow and leak != yes)
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass


class Formula:
    """A condition on a state. Join formulas with &, | and ~."""

    def __and__(self, other: "Formula") -> "Formula":
        return And((self, other))

    def __or__(self, other: "Formula") -> "Formula":
        return Or((self, other))

    def __invert__(self) -> "Formula":
        return self.operand if isinstance(self, Not) else Not(self)

    def implies(self, other: "Formula") -> "Formula":
        """That `other` holds wherever this does."""
        return Implies((~self, other))

    def iff(self, other: "Formula") -> "Formula":
        """That both hold, or neither does."""
        return self.implies(other) & other.implies(self)

    def __bool__(self) -> bool:
        raise TypeError("join formulas with &, | and ~, not with and, or and not")


@dataclass(frozen=True)
class Is(Formula):
    """That a variable has a value."""

    variable: str
    value: str

    def __str__(self) -> str:
        return f"{self.variable} = {self.value}"


@dataclass(frozen=True)
class Same(Formula):
    """That two variables have the same value."""

    left: str
    right: str

    def __str__(self) -> str:
        return f"{self.left} = {self.right}"


@dataclass(frozen=True)
class Not(Formula):
    """That a formula does not hold."""

    operand: Formula

    def __str__(self) -> str:
        if isinstance(self.operand, Is | Same):
            return str(self.operand).replace(" = ", " != ", 1)
        return f"not ({self.operand})"


@dataclass(frozen=True)
class And(Formula):
    """That every operand holds."""

    operands: tuple[Formula, ...]

    def __str__(self) -> str:
        return _joined(self.operands, " and ") or "true"


@dataclass(frozen=True)
class Or(Formula):
    """That some operand holds."""

    operands: tuple[Formula, ...]

    def __str__(self) -> str:
        return _joined(self.operands, " or ") or "false"


class Implies(Or):
    """The negated premise or the conclusion, remembered as written."""

    def __str__(self) -> str:
        return _joined((~self.operands[0], self.operands[1]), " -> ")


TRUE = And(())
FALSE = Or(())


def _joined(operands: tuple[Formula, ...], word: str) -> str:
    return word.join(
        f"({operand})" if isinstance(operand, And | Or) and len(operands) > 1 else str(operand)
        for operand in operands
    )


def all_of(operands: list[Formula]) -> Formula:
    """The conjunction, or its only operand."""
    return operands[0] if len(operands) == 1 else And(tuple(operands))


def any_of(operands: list[Formula]) -> Formula:
    """The disjunction, or its only operand."""
    return operands[0] if len(operands) == 1 else Or(tuple(operands))


def conjuncts(formula: Formula) -> Iterator[Formula]:
    """The parts that must all hold, with nested conjunctions flattened."""
    if isinstance(formula, And):
        for operand in formula.operands:
            yield from conjuncts(operand)
    else:
        yield formula


def atoms(formula: Formula) -> Iterator[Formula]:
    """Each `Is` and `Same` in a formula, from left to right."""
    if isinstance(formula, Not):
        yield from atoms(formula.operand)
    elif isinstance(formula, And | Or):
        for operand in formula.operands:
            yield from atoms(operand)
    else:
        yield formula


def variables_of(formula: Formula) -> list[str]:
    """The variables that a formula reads, each once."""
    names: dict[str, None] = {}
    for atom in atoms(formula):
        if isinstance(atom, Is):
            names[atom.variable] = None
        elif isinstance(atom, Same):
            names[atom.left] = names[atom.right] = None
    return list(names)


def with_atoms(formula: Formula, replace: Callable[[Formula], Formula]) -> Formula:
    """The formula with `replace` applied to each atom."""
    if isinstance(formula, Not):
        return ~with_atoms(formula.operand, replace)
    if isinstance(formula, And | Or):
        return type(formula)(tuple(with_atoms(operand, replace) for operand in formula.operands))
    return replace(formula)


def holds(formula: Formula, state: Mapping[str, str]) -> bool:
    """Whether a formula is true in a state that gives all its variables."""
    if isinstance(formula, Is):
        return state[formula.variable] == formula.value
    if isinstance(formula, Same):
        return state[formula.left] == state[formula.right]
    if isinstance(formula, Not):
        return not holds(formula.operand, state)
    assert isinstance(formula, And | Or)
    verdicts = (holds(operand, state) for operand in formula.operands)
    return all(verdicts) if isinstance(formula, And) else any(verdicts)
