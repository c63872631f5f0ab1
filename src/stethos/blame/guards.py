"""Conditions on an event's attributes."""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise, product
from math import prod
from typing import Any

from stethos.errors import InputError
from stethos.events import exact

MAX_CASES = 10_000

_COMPARATORS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_OTHER_TEXT = "\0"  # equal to no value that a guard names


@dataclass(frozen=True)
class Guard:
    """A comparison of an attribute with a value. An absent attribute differs from every value.

    >>> Guard("size", ">", 10).holds({"size": "12.5"})
    True
    """

    name: str
    comparator: str
    value: str | int | float

    def __post_init__(self) -> None:
        if self.comparator not in _COMPARATORS:
            raise InputError(f"{self.comparator!r} is none of {', '.join(_COMPARATORS)}")
        if self.is_ordering and isinstance(_comparable(self.value), str):
            raise InputError(f"{self.comparator} needs a number, not {self.value!r}")

    def __str__(self) -> str:
        return f"{self.name} {self.comparator} {self.value}"

    @property
    def is_ordering(self) -> bool:
        """Whether it compares numbers by size."""
        return self.comparator not in ("==", "!=")

    def holds(self, attributes: Mapping[str, Any]) -> bool:
        """Whether an event with these attributes passes."""
        actual = attributes.get(self.name)
        if actual is None:
            return self.comparator == "!="
        value = _comparable(actual)
        if self.is_ordering and isinstance(value, str):
            raise InputError(f"the guard `{self}` needs a number, but an event has {actual!r}")
        return _COMPARATORS[self.comparator](value, _comparable(self.value))


def cases(guards: Sequence[Guard]) -> list[dict[str, Any]]:
    """Attributes for an event that was never logged: one for each way that `guards` can go."""
    names = list(dict.fromkeys(guard.name for guard in guards))
    values = [_telling_values([guard for guard in guards if guard.name == name]) for name in names]
    if prod(map(len, values)) > MAX_CASES:
        raise InputError(f"the guards on one event have over {MAX_CASES:,} cases, the limit")
    distinct: dict[tuple[bool, ...], dict[str, Any]] = {}
    for chosen in product(*values):
        attributes = dict(zip(names, chosen, strict=True))
        distinct.setdefault(tuple(guard.holds(attributes) for guard in guards), attributes)
    return list(distinct.values())


def _telling_values(guards: list[Guard]) -> list[Any]:
    """The values that guards on one attribute name, and one from each stretch between them."""
    named = list(dict.fromkeys(_comparable(guard.value) for guard in guards))
    if not any(guard.is_ordering for guard in guards):
        return [*named, _OTHER_TEXT]
    numbers = sorted(value for value in named if not isinstance(value, str))
    between = [Fraction(low + high, 2) for low, high in pairwise(numbers)]
    return [numbers[0] - 1, *numbers, *between, numbers[-1] + 1]


def _comparable(value: Any) -> int | Fraction | str:
    """A number however it is written, or else text in one letter case."""
    try:
        return str(value).lower() if isinstance(value, bool) else exact(value)
    except InputError:
        return str(value).strip().casefold()
