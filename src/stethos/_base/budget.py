"""How long a search may go on."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import takewhile
from typing import TypeVar

from stethos.errors import BudgetError

Item = TypeVar("Item")


class Budget:
    """Seconds from now on a clock or, where the result must repeat, slices of search."""

    def __init__(
        self,
        seconds: float | None = None,
        slices: float = math.inf,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._seconds = seconds
        self._clock = clock
        self.slices = slices
        self._end = math.inf if seconds is None else clock() + seconds

    @property
    def remaining(self) -> float:
        """The seconds that are left, from 0 to infinity."""
        return math.inf if self._seconds is None else max(0.0, self._end - self._clock())

    def share(self, part: float) -> "Budget":
        """This part of what is left, so that one hard question leaves time for the next."""
        shared = Budget(self._seconds, self.slices, self._clock)
        shared._end = self._clock() + self.remaining * part
        return shared

    def limiting(self, items: Iterable[Item]) -> Iterator[Item]:
        """The items, for as long as time is left."""
        return takewhile(lambda _: self.remaining, items)

    def check(self) -> None:
        """Raise `BudgetError` if it has run out."""
        if self.slices <= 0:
            raise BudgetError("the budget ran out")
        if self.remaining == 0:
            raise BudgetError(f"the budget of {self._seconds:g} s ran out")


NEVER = Budget()
"""A deadline that never comes."""
