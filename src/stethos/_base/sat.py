"""An incremental SAT solver that keeps to a budget. A literal is a variable's number, signed."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from pysat.solvers import Minisat22

from stethos._base.budget import NEVER, Budget

Clause = list[int]
Item = TypeVar("Item")

TOP = 1
"""The literal that is always true."""


class Solver:
    """Clauses that can be added to, and solved under assumptions. `top` is the last variable."""

    back_end: Any = Minisat22  # its calls cost least where they are many and small
    conflicts_a_slice = 5000  # the deadline is checked between slices

    def __init__(
        self, clauses: Iterable[Clause] = (), top: int = TOP, deadline: Budget | None = None
    ) -> None:
        self._solver = self.back_end()
        self.add: Callable[[Sequence[int]], object] = self._solver.add_clause
        self.top = top
        self.deadline = deadline or NEVER
        self.add([TOP])
        for clause in clauses:
            self.add(clause)

    def new(self) -> int:
        """A new variable."""
        self.top += 1
        return self.top

    def attempt(self, assumptions: Sequence[int], conflicts: int) -> bool | None:
        """Whether there is a model, or None if so many conflicts do not decide that."""
        self.deadline.check()
        self._solver.conf_budget(conflicts)
        answer: bool | None = self._solver.solve_limited(assumptions)
        if answer is None:
            self.deadline.slices -= 1
        return answer

    def solve(self, assumptions: Sequence[int] = ()) -> bool:
        """Whether there is a model. Raises `BudgetError` where the deadline comes first."""
        while True:
            answer = self.attempt(assumptions, self.conflicts_a_slice)
            if answer is not None:
                return answer

    def model(self) -> list[int]:
        """The last model. The literal of variable v is at v - 1."""
        model: list[int] = self._solver.get_model()
        model.extend(range(-len(model) - 1, -self.top - 1, -1))  # variables in no clause
        return model

    def true_literals(self) -> set[int]:
        """The last model, as a set."""
        return set(self.model())

    def core(self) -> list[int]:
        """The assumptions that the last refutation used."""
        return self._solver.get_core() or []

    def prefer(self, literals: Sequence[int]) -> None:
        """Try these literals first."""
        self._solver.set_phases(literals)

    def minimal_core(self, assumptions: Sequence[int], fixed: Sequence[int] = ()) -> list[int]:
        """A minimal part of contradictory assumptions. Earlier ones are dropped first."""

        def refute(part: list[int]) -> Iterable[int] | None:
            return None if self.solve([*fixed, *part]) else self.core()

        return minimal(assumptions, refute)

    def refused(self, wanted: Sequence[int], fixed: Sequence[int] = ()) -> list[int]:
        """The literals that cannot be added, when each in turn is added if it can be.

        Trying a run of them at once ends where trying them one by one would, in fewer calls.
        """
        accepted = list(fixed)
        refused: list[int] = []
        runs = [list(wanted)]
        while runs:
            run = runs.pop()
            if self.solve(accepted + run):
                accepted += run
            elif len(run) <= 1:
                refused += run
            else:
                runs += [run[len(run) // 2 :], run[: len(run) // 2]]
        return refused


def minimal(
    items: Sequence[Item], refute: Callable[[list[Item]], Iterable[Item] | None]
) -> list[Item]:
    """A minimal part of `items` that is still refuted. `refute` gives the items that it used."""
    needed: list[Item] = []
    used = set(refute(list(items)) or ())
    rest = [item for item in items if item in used]
    while rest:
        first, *rest = rest
        core = refute(needed + rest)
        if core is None:
            needed.append(first)
        else:
            used = set(core)
            rest = [literal for literal in rest if literal in used]
    return needed
