"""Dense time as whole numbers.

Every constraint bounds the difference of two times. If such a system over n times has a real
solution, it has one on a grid n + 1 times finer than its constants. So on that grid an open end is
a closed one, one step in, and nothing is approximated.
"""

from fractions import Fraction
from math import lcm

from stethos.blame.contracts import Contracts, Window

MAX_EVENTS = 9_000_000
_FINER = 10**7
FOREVER = 1 << 1000


class Grid:
    def __init__(self, contracts: Contracts, *steps: Fraction) -> None:
        windows = [rule.window for rule in contracts.rules]
        windows += [each.window for each in contracts.quantifiers]
        constants = [*steps, *(end for w in windows for end in (w.low, w.high) if end)]
        self.per_unit = lcm(*(each.denominator for each in constants)) * _FINER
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
