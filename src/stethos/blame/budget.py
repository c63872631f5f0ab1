import math
import time

from stethos.errors import BudgetError


class Budget:
    """Seconds from now, or None for no limit."""

    def __init__(self, seconds: float | None) -> None:
        self._deadline = math.inf if seconds is None else time.monotonic() + seconds

    def left(self) -> float:
        """The seconds that remain. Raises `BudgetError` when there are none."""
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise BudgetError("the budget ran out")
        return left

    def share(self, part: float) -> float:
        """That part of the seconds that remain, which may be none."""
        return part * max(0.0, self._deadline - time.monotonic())
