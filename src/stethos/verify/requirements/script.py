"""An SMT-LIB script in the making. Z3 parses one far faster than its Python API builds terms."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any

from stethos._base.budget import Budget
from stethos.errors import BudgetError

YES = "true"
NO = "false"
MODEST_EFFORT = 2_000_000  # in Z3's own units, which are the same on every machine


def negation(term: str) -> str:
    """Not the term."""
    if term in (YES, NO):
        return NO if term == YES else YES
    return term[5:-1] if term.startswith("(not ") else f"(not {term})"


def all_of(terms: Iterable[str]) -> str:
    """The conjunction, without what is plainly true."""
    kept = [term for term in dict.fromkeys(terms) if term != YES]
    if NO in kept:
        return NO
    return f"(and {' '.join(kept)})" if kept[1:] else "".join(kept) or YES


def any_of(terms: Iterable[str]) -> str:
    """The disjunction, without what is plainly false."""
    return negation(all_of(map(negation, terms)))


class SmtScript:
    """Declarations and facts, which `solver` hands to Z3."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._names: dict[str, str] = {}
        self._non_linear: list[str] = []
        self._special_cases: list[str] = []

    def variable(self, sort: str = "Bool") -> str:
        """A new unconstrained constant."""
        name = f"v{len(self._lines)}"
        self._lines.append(f"(declare-const {name} {sort})")
        return name

    def function(self, name: str, arity: int) -> str:
        """A function over the reals of which nothing is known."""
        if name not in self._names:
            self._names[name] = name
            self._lines.append(f"(declare-fun {name} ({'Real ' * arity}) Real)")
        return name

    def named(self, term: str, sort: str = "Bool") -> str:
        """A short name for a term, which keeps the script linear in size."""
        if " " not in term or (term.startswith("(not ") and term.count(" ") == 1):
            return term
        if term not in self._names:
            self._names[term] = self.variable(sort)
            self.require(f"(= {self._names[term]} {term})")
        return self._names[term]

    def require(self, fact: str) -> None:
        """Add a fact."""
        self._lines.append(f"(assert {fact})")

    def require_non_linear(self, fact: str, special_cases: str) -> None:
        """Add a fact that is hard for Z3, with some linear cases in which it holds."""
        self._non_linear.append(fact)
        self._special_cases.append(special_cases)

    def switch(self, fact: str) -> str:
        """A constant that, when it is assumed, requires the fact."""
        name = self.variable()
        self.require(f"(=> {name} {fact})")
        return name

    def solver(self, budget: Budget) -> "SmtSolver":
        """Z3, with all that has been said so far."""
        shortcut = self.switch(all_of(self._special_cases)) if self._non_linear else None
        return SmtSolver("\n".join(self._lines), all_of(self._non_linear), shortcut, budget)


class SmtSolver:
    """Checks a script under switches, and reads the last model.

    It tries linear arithmetic first: what holds in the special cases is possible, and what fails
    without the non-linear facts is not.
    """

    def __init__(self, text: str, non_linear: str, shortcut: str | None, budget: Budget) -> None:
        import z3

        self._z3 = z3
        self._budget = budget
        self._shortcut = shortcut
        self._whole_text = f"{text}\n(assert {non_linear})"
        self._linear = z3.SimpleSolver()
        self._linear.from_string(text)
        self._whole: Any = None
        self._model: Any = None

    def is_possible(self, switches: Sequence[str]) -> bool:
        """Whether the facts can hold with these switches on. Raises `BudgetError` if unknown."""
        self._budget.check()
        answer = self.attempt(switches, effort=0)
        if answer is None:
            self._budget.check()
            raise BudgetError("Z3 cannot decide its arithmetic")
        return answer

    def attempt(self, switches: Sequence[str], effort: int = MODEST_EFFORT) -> bool | None:
        """The same, or None where this effort does not tell. Only success changes the model."""
        if self._shortcut is None:
            return self._check(self._linear, switches, effort)
        if self._check(self._linear, [*switches, self._shortcut], effort):
            return True
        model = self._model
        is_ruled_out = self._check(self._linear, switches, effort) is False
        self._model = model
        if is_ruled_out:
            return False
        if self._whole is None:
            self._whole = self._z3.SimpleSolver()
            self._whole.from_string(self._whole_text)
        return self._check(self._whole, switches, effort)

    def _check(self, solver: Any, switches: Sequence[str], effort: int) -> bool | None:
        solver.set("timeout", int(min(self._budget.remaining, 1e6) * 1000) + 1)
        solver.set("rlimit", effort)
        answer = solver.check(*map(self._z3.Bool, switches))
        if answer == self._z3.sat:
            self._model = solver.model()
        return None if answer == self._z3.unknown else bool(answer == self._z3.sat)

    def holds(self, name: str) -> bool:
        """A Boolean constant's value."""
        if name in (YES, NO):
            return name == YES
        return bool(self._z3.is_true(self._model.eval(self._z3.Bool(name), model_completion=True)))

    def number(self, name: str, sort: str) -> Fraction:
        """An Int or Real constant's value."""
        constant = self._z3.Int(name) if sort == "Int" else self._z3.Real(name)
        value = self._model.eval(constant, model_completion=True)
        if self._z3.is_algebraic_value(value):
            value = value.approx(20)
        return Fraction(value.as_string())
