"""The protocol that every diagnosis engine implements, and what it answers."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple, Protocol, Self, runtime_checkable

from stethos.system.incident import Incident
from stethos.system.scenario import NOTHING, Observation


class Candidate(NamedTuple):
    """A set of faults that would explain the observations, and its probability."""

    faults: Mapping[str, str]  # component to fault mode, even if since cleared
    weight: float = 1.0
    details: Mapping[str, object] = NOTHING  # what its engine adds, as JSON values


class Candidates:
    """Candidates, best first. They can be far too many to list, so take only what you need.

    An engine that knows its weights' sums without listing overrides `fault_weights`.
    """

    def __init__(self, count: int, generate: Callable[[], Iterable[Candidate]]) -> None:
        self.count = count
        self._generate = generate

    @classmethod
    def of(cls, candidates: Iterable[Candidate] = ()) -> "Candidates":
        """Candidates that are all listed, in any order."""
        ranked = sorted(candidates, key=lambda candidate: -candidate.weight)
        return Candidates(len(ranked), ranked.__iter__)

    def __iter__(self) -> Iterator[Candidate]:
        return iter(self._generate())

    def __bool__(self) -> bool:
        return self.count > 0

    def __getitem__(self, position: int) -> Candidate:
        for candidate in islice(self, position, None):
            return candidate
        raise IndexError(f"there are {self.count} candidates")

    def __repr__(self) -> str:
        return f"<{self.count} candidates>"

    def first(self, limit: int | None) -> list[Candidate]:
        """The best `limit` candidates, or all of them."""
        return list(islice(self, limit))

    def fault_weights(self) -> dict[tuple[str, str], float]:
        """For each (component, mode), the summed weight of the candidates that name it."""
        weights: dict[tuple[str, str], float] = {}
        for candidate in self:
            for fault in candidate.faults.items():
                weights[fault] = weights.get(fault, 0.0) + candidate.weight
        return weights


class Diagnosis(NamedTuple):
    """A diagnoser's answer. Only a `detected` fault has candidates. Weights sum to 1."""

    detected: bool = False
    isolated: bool = False
    candidates: Candidates = Candidates.of()
    complete: bool = True  # false where a budget or limit cut the search short
    details: Mapping[str, object] = NOTHING  # what its engine adds, as JSON values
    blind_spots: Sequence[str] = ()  # why the readings so far could not have shown a fault
    incidents: Sequence[Incident] = ()  # where the engine tells stretches of trouble apart


@runtime_checkable
class Diagnoser(Protocol):
    """An engine that takes observations and gives diagnoses.

    Follows one scenario. Make a new one for the next.
    """

    def observe(self, observation: Observation) -> None:
        """Take in the scenario's next observation."""

    def diagnosis(self) -> Diagnosis:
        """The answer so far. It is asked after every observation, so cache what has not changed."""


@runtime_checkable
class Tunable(Protocol):
    """A diagnoser that finds candidates one at a time, so needs to know how many are wanted."""

    def tune(self, limit: int, history: int | None) -> None:
        """Set how many candidates to find, and how many steps back they may be revised."""


@runtime_checkable
class Knowledgeable(Protocol):
    """A diagnoser whose knowledge can be degraded."""

    def knowledge(self) -> Sequence[str]:
        """A name for each piece: a rule, a constraint, a table."""

    def without(self, pieces: Sequence[int]) -> Self:
        """A fresh diagnoser that lacks the pieces at these positions."""

    def altered(self, pieces: Sequence[int], seed: int) -> Self:
        """A fresh diagnoser in which these pieces are wrong."""


def tell_time_unit(diagnoser: object, time_unit: str | None) -> None:
    """Give a scenario's unit to a diagnoser that has the method `count_time_in`."""
    if time_unit and hasattr(diagnoser, "count_time_in"):
        diagnoser.count_time_in(time_unit)
