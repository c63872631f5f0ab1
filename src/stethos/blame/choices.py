"""What a correct component may do where the log does not show it: which response, and how many.

A choice that the log does show stays as it is in every reconstruction, since a repair changes
times and not data.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple

from stethos.blame import smt
from stethos.blame.contracts import Contracts, EventType, Rule
from stethos.blame.grid import Grid
from stethos.blame.guards import cases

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
        smt.joined(False, (f"(= {choice.name} {branch})" for branch in branches))
        for choice, branches in conditions
    )
    return smt.joined(True, terms)


def choices_in(all_conditions: Iterable[Conditions]) -> list[Choice]:
    """Each choice that these conditions mention, once."""
    return list(dict.fromkeys(choice for conditions in all_conditions for choice, _ in conditions))


def ranges(choices: Sequence[Choice]) -> list[str]:
    """In SMT-LIB, that each choice takes one of its branches."""
    return [f"(<= 0 {choice.name} {choice.branches - 1})" for choice in choices]
