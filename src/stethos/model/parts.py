"""What a model is made of. Source positions take no part in comparisons."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from stethos._base.names import plain
from stethos.errors import InputError, Location, suggest
from stethos.model.formula import Formula, Is, Not, Same, any_of

RANKS = {"likely": 1, "lessLikely": 2, "unlikely": 3, "rare": 4, "unknownFaultRank": 10}


def rank_of(probability: float | str, location: Location | None = None) -> int:
    """About -log10 of a probability, which is a number or one of the words in `RANKS`.

    >>> rank_of(0.005), rank_of("less-likely")
    (2, 2)
    """
    return int(0.5 - math.log10(probability_of(probability, location)))


def probability_of(probability: float | str, location: Location | None = None) -> float:
    """A probability as a number. A word in `RANKS` is ten to the power of minus its rank."""
    for word, rank in RANKS.items():
        if plain(word) == plain(str(probability)):
            return 10.0**-rank
    try:
        number = float(str(probability).lower().replace("d", "e"))  # Lisp writes 1d-3
    except ValueError:
        number = math.nan
    if not 0 < number <= 1:
        hint = suggest(str(probability), RANKS) or f"; use a number in (0, 1] or {', '.join(RANKS)}"
        raise InputError(f"{probability!r} is no probability{hint}", location)
    return number


@dataclass(frozen=True)
class Variable:
    """A quantity with finitely many values."""

    name: str
    values: tuple[str, ...]
    is_input: bool = field(default=False, compare=False)  # declared so: nothing here drives it
    location: Location | None = field(default=None, compare=False)

    def eq(self, other: "str | Variable") -> Formula:
        """That it has this value, or the same value as another variable."""
        return Same(self.name, other.name) if isinstance(other, Variable) else Is(self.name, other)


@dataclass(frozen=True)
class Command:
    """The values of a variable that is commanded, and the one that it has otherwise."""

    values: tuple[str, ...]  # those that can be issued
    idle: str


@dataclass(frozen=True)
class Mode:
    """A way in which a component behaves, healthy or faulty."""

    name: str
    rank: int | None = None  # only a fault mode has one
    otherwise: str | None = None  # where the model says that it goes if no guard holds
    location: Location | None = field(default=None, compare=False)
    probability: float | None = field(default=None, compare=False)  # of a fault, as it was stated

    @property
    def chance(self) -> float:
        """A fault mode's probability: as stated, or else from its rank."""
        return self.probability or 10.0 ** -(self.rank or 0)


@dataclass(frozen=True)
class Transition:
    """A component's move between modes, at the step after its guard holds."""

    name: str
    source: str
    target: str
    guard: Formula
    cost: float | None = None
    location: Location | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Component:
    """A part of a model, which is in one of its modes at each step."""

    name: str
    type: str
    variable: str  # the one that holds its mode
    modes: Mapping[str, Mode]
    transitions: tuple[Transition, ...]
    initial: str | None  # without one, it starts in any mode that is no fault
    location: Location | None = field(default=None, compare=False)

    @property
    def faults(self) -> dict[str, int]:
        """Each fault mode's rank."""
        return {name: mode.rank for name, mode in self.modes.items() if mode.rank is not None}

    @property
    def initial_modes(self) -> list[str]:
        """The modes in which it can start."""
        sound = [name for name, mode in self.modes.items() if mode.rank is None]
        return [self.initial] if self.initial else sound or list(self.modes)

    def leaving(self, mode: str) -> list[Transition]:
        """The transitions from a mode."""
        return [each for each in self.transitions if each.source == mode]

    def moves(self, mode: str) -> dict[str, Formula]:
        """For each mode that follows `mode` without a fault, when it must. One always applies."""
        guards: dict[str, list[Formula]] = {}
        for transition in self.leaving(mode):
            guards.setdefault(transition.target, []).append(transition.guard)
        none = Not(any_of([each.guard for each in self.leaving(mode)]))
        guards.setdefault(self.modes[mode].otherwise or mode, []).append(none)
        return {target: any_of(each) for target, each in guards.items()}


@dataclass(frozen=True)
class Constraint:
    """A formula that a model's states must satisfy.

    `body` holds in every state or, with a `mode`, while its owner is in that mode.
    """

    body: Formula
    owner: str = ""
    mode: Is | None = None
    location: Location | None = field(default=None, compare=False)

    @property
    def formula(self) -> Formula:
        """What holds in every state: the body, under its mode if it has one."""
        return self.body if self.mode is None else self.mode.implies(self.body)

    def __str__(self) -> str:
        where = self.owner if self.mode is None else f"{self.owner} in {self.mode.value}"
        return f"{where}: {self.body}" if where else str(self.body)
