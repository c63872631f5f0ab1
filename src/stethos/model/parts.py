"""What a model is made of. Source positions take no part in comparisons."""

import math
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from stethos._base.names import plain
from stethos._base.units import parse_duration, split_unit
from stethos.errors import InputError, Location, suggest
from stethos.model.formula import Formula, Is, Not, Same, any_of
from stethos.system import STEP

RANKS = {"likely": 1, "lessLikely": 2, "unlikely": 3, "rare": 4, "unknownFaultRank": 10}

MISREAD = 0.01
"""The chance that a numeric sample is wrong, unless the model states another."""
NOT_DUE = "no"
DUE = "yes"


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
    """A component's move between modes, at the step after its guard holds.

    One that takes time has the variable `due` in its guard, which says that the time has come. An
    engine without a clock leaves that open, and so allows for any timing.
    """

    name: str
    source: str
    target: str
    guard: Formula
    cost: float | None = None
    location: Location | None = field(default=None, compare=False)
    after: "Delay | None" = None
    due: str = ""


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
    def sound_modes(self) -> list[str]:
        """The modes that are no fault, or all if each is one."""
        return [name for name, mode in self.modes.items() if mode.rank is None] or list(self.modes)

    @property
    def initial_modes(self) -> list[str]:
        """The modes in which it can start."""
        return [self.initial] if self.initial else self.sound_modes

    def leaving(self, mode: str) -> list[Transition]:
        """The transitions from a mode."""
        return [transition for transition in self.transitions if transition.source == mode]

    def moves(self, mode: str) -> dict[str, Formula]:
        """For each mode that follows `mode` without a fault, when it must. One always applies."""
        guards: dict[str, list[Formula]] = {}
        for transition in self.leaving(mode):
            guards.setdefault(transition.target, []).append(transition.guard)
        none = Not(any_of([transition.guard for transition in self.leaving(mode)]))
        guards.setdefault(self.modes[mode].otherwise or mode, []).append(none)
        return {target: any_of(ways) for target, ways in guards.items()}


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


# How an observable is measured: its column and thresholds, and how far it can be trusted.


class Settling(NamedTuple):
    """How long a reading may lag, in seconds or in steps."""

    length: float
    unit: str = "s"

    def __str__(self) -> str:
        return f"{self.length:g} {'steps' if self.unit == STEP else self.unit}"


def parse_settling(given: str | float, location: Location | None = None) -> Settling:
    """A duration such as 120s, or a number of steps. A bare number is seconds.

    >>> parse_settling("2 min"), parse_settling("3steps").length
    (Settling(length=120.0, unit='s'), 3)
    """
    number, word = split_unit(str(given))
    if word.lower() in ("step", "steps") and number.isdecimal():
        return Settling(int(number), STEP)
    return Settling(float(parse_duration(str(given), "s", location)))


class Delay(NamedTuple):
    """For how long a transition's guard holds before it is taken."""

    least: Settling
    most: Settling


def parse_delay(given: str | float | Sequence[str | float], location: Location | None) -> Delay:
    """One duration, or the least and the most.

    >>> print(*parse_delay(("40s", "1 min"), None))
    40 s 60 s
    """
    ends = [given] if isinstance(given, str | int | float) else given
    times = [end if isinstance(end, Settling) else parse_settling(end, location) for end in ends]
    if len(times) not in (1, 2) or times[0].length > times[-1].length or not times[-1].length:
        raise InputError("a delay is a time above 0, or a rising pair such as (40s 60s)", location)
    return Delay(times[0], times[-1])


def parse_misread(given: str | float, location: Location | None = None) -> float:
    """The chance that a reading is wrong. From one half up, a reading would say nothing."""
    try:
        chance = float(given)
    except ValueError:
        chance = math.nan
    if not 0 <= chance < 0.5:
        raise InputError(
            f"the chance of a misreading is from 0 to below 0.5, not {given}", location
        )
    return chance


@dataclass(frozen=True)
class Sensor:
    """What a model says of one observable's measurement.

    `thresholds` rise, and part the numbers into a range for each of `values`. A number at a
    threshold belongs to the range above. A number is misread with the chance `MISREAD`, and any
    other reading never, unless `misread` is given.
    """

    column: str | None = None
    values: tuple[str, ...] = ()
    thresholds: tuple[float, ...] = ()
    settle: Settling | None = None
    misread: float = math.nan

    def __post_init__(self) -> None:
        if math.isnan(self.misread):
            object.__setattr__(self, "misread", MISREAD if self.thresholds else 0.0)
        if (self.values or self.thresholds) and not 0 < len(self.thresholds) == len(
            self.values
        ) - 1:
            raise InputError("ranges are values with a threshold between each two: (low 2.5 high)")
        is_rising = all(lower < upper for lower, upper in pairwise(self.thresholds))
        if not (is_rising and all(map(math.isfinite, self.thresholds))):
            raise InputError("thresholds are numbers, each greater than the one before")

    @property
    def is_tolerant(self) -> bool:
        """Whether its readings may be wrong or late."""
        return bool(self.misread or (self.settle and self.settle.length))

    def value_of(self, number: float) -> str | None:
        """The value in whose range a sample lies, or None for one that is no number."""
        if math.isnan(number):
            return None
        return self.values[bisect_right(self.thresholds, number)]
