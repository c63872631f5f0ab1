"""What a correct component may do where the log does not show it: which response, and how many.

A choice that the log does show stays as it is in every reconstruction, since a repair changes
times and not data.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import count
from math import lcm
from typing import Any, NamedTuple

from stethos._base.budget import Budget
from stethos.blame.contracts import Contracts
from stethos.blame.guards import cases
from stethos.blame.terms import EventType, Rule, Window
from stethos.errors import BudgetError

# Dense time as whole numbers.
#
# Every constraint bounds the difference of two times. If such a system over n times has a real
# solution, it has one on a grid n + 1 times finer than its constants. So on that grid an open end
# is a closed one, one step in, and nothing is approximated.

MAX_EVENTS = 9_000_000
_FINER = 10**7
FOREVER = 1 << 1000


class Grid:
    def __init__(self, contracts: Contracts, *steps: Fraction) -> None:
        windows = [rule.window for rule in contracts.rules]
        windows += [quantifier.window for quantifier in contracts.quantifiers]
        constants = [*steps, *(end for w in windows for end in (w.low, w.high) if end)]
        self.per_unit = lcm(*(constant.denominator for constant in constants)) * _FINER
        self.coarse_step = _FINER
        self.ends = {window: self._ends(window) for window in windows}

    def _ends(self, window: Window) -> tuple[int, int]:
        return (
            -FOREVER if window.low is None else self.steps(window.low) + (window.ends[0] == "("),
            FOREVER if window.high is None else self.steps(window.high) - (window.ends[1] == ")"),
        )

    def steps(self, time: Fraction) -> int:
        return int(time * self.per_unit)

    def time(self, steps: int) -> Fraction:
        return Fraction(steps, self.per_unit)


# Z3, spoken to in SMT-LIB: one call parses a problem faster than its Python API builds it.


def number(value: int) -> str:
    return str(value) if value >= 0 else f"(- {-value})"


def joined(is_all: bool, terms: Iterable[str]) -> str:
    return f"({'and true' if is_all else 'or false'} {' '.join(terms)})"


def between(term: str, low: int, high: int) -> str:
    bounds = [f"(>= {term} {number(low)})"] if low > -FOREVER else []
    return joined(True, bounds + ([f"(<= {term} {number(high)})"] if high < FOREVER else []))


def solve(integers: Iterable[str], facts: Iterable[str], budget: Budget) -> dict[str, int] | None:
    """Values of `integers` that make all `facts` true, or None if there are none."""
    import z3

    values = dict.fromkeys(integers, 0)
    solver = z3.SimpleSolver()
    budget.check()
    solver.set("timeout", int(min(budget.remaining, 1e6) * 1000) + 1)
    declared = "".join(f"(declare-const {name} Int)" for name in values)
    solver.from_string(f"{declared}(assert {joined(True, facts)})")
    answer = solver.check()
    if answer == z3.unknown:
        raise BudgetError("the budget ran out")
    if answer == z3.unsat:
        return None
    model = solver.model()
    return values | {constant.name(): model[constant].as_long() for constant in model.decls()}


# What a correct component may do where the log does not show it: which response, and how many.

_NUMBERS = count()


class Duty(NamedTuple):
    """A rule, with its least and most delay on the grid."""

    rule: Rule
    least: int
    most: int


class Choice:
    """A free decision among `branches`, which are numbered from 0."""

    __slots__ = ("branches", "name")

    def __init__(self, branches: int) -> None:
        self.branches = branches
        self.name = f"c{next(_NUMBERS)}"  # of its variable


class Presence(NamedTuple):
    """An event is present only if `choice` takes one of `branches`."""

    choice: Choice
    branches: tuple[int, ...]


Conditions = tuple[Presence, ...]


class Duties:
    """What each type of event obliges components to do."""

    def __init__(self, contracts: Contracts, grid: Grid) -> None:
        self._by_trigger: dict[EventType, list[Duty]] = {event: [] for event in contracts.events}
        for rule in contracts.rules:
            self._by_trigger[rule.trigger].append(Duty(rule, *grid.ends[rule.window]))
        self._cases = {
            trigger: cases([guard for duty in duties for guard in duty.rule.guards])
            for trigger, duties in self._by_trigger.items()
        }

    def __getitem__(self, trigger: EventType) -> list[Duty]:
        return self._by_trigger[trigger]

    def possible(self, trigger: EventType) -> Iterator[tuple[Duty, EventType, Conditions]]:
        """Every response that a trigger of unknown attributes can have, and when it does."""
        known = self._cases[trigger]
        attributes = Choice(len(known))
        for duty in self[trigger]:
            passing = tuple(i for i, case in enumerate(known) if applies(duty.rule, case))
            guarded = () if len(passing) == len(known) else (Presence(attributes, passing),)
            least, most = duty.rule.times
            for number in range(most if passing else 0):
                for response, conditions in alternatives(duty.rule, number >= least):
                    yield duty, response, guarded + conditions


def applies(rule: Rule, attributes: Mapping[str, Any]) -> bool:
    """Whether a trigger with these attributes passes the rule's guards."""
    return all(guard.holds(attributes) for guard in rule.guards)


def alternatives(rule: Rule, is_optional: bool) -> list[tuple[EventType, Conditions]]:
    """The responses that can meet one obligation. In a last branch, an optional one has none."""
    if len(rule.responses) == 1 and not is_optional:
        return [(rule.response, ())]
    choice = Choice(len(rule.responses) + is_optional)
    return [(response, (Presence(choice, (i,)),)) for i, response in enumerate(rule.responses)]


def are_met(conditions: Conditions, taken: Mapping[Any, int]) -> bool:
    """Whether the branches `taken`, or else the first of each choice, meet the conditions."""
    return all(taken.get(choice, 0) in branches for choice, branches in conditions)


def written(conditions: Conditions) -> str:
    """The conditions in SMT-LIB."""
    terms = (
        joined(False, (f"(= {choice.name} {branch})" for branch in branches))
        for choice, branches in conditions
    )
    return joined(True, terms)


def choices_in(all_conditions: Iterable[Conditions]) -> list[Choice]:
    """Each choice that these conditions mention, once."""
    return list(dict.fromkeys(choice for conditions in all_conditions for choice, _ in conditions))


def ranges(choices: Sequence[Choice]) -> list[str]:
    """In SMT-LIB, that each choice takes one of its branches."""
    return [f"(<= 0 {choice.name} {choice.branches - 1})" for choice in choices]
