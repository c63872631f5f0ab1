"""Whether a share of requests is beyond what a healthy sample allows."""

from math import exp, lgamma
from typing import NamedTuple

FALSE_ALARMS = 0.01
"""The chance that some test of a healthy log accuses somebody. The tests share it equally."""

PAST_LIMIT = 0.005
"""The share of healthy requests that is taken to pass a learned limit. That limit is widened, and
allows for the stalls of other operations too, so few samples need not mean that many pass it."""

FEW_REQUESTS = 30
"""Fewer healthy requests than this show too few stalls for that to hold."""


class Tally(NamedTuple):
    """Something befell `hit` of `seen` requests, and `healthy_hit` of `healthy_seen` ones."""

    hit: int
    seen: int
    healthy_hit: int
    healthy_seen: int

    def chance(self, rate: float = 1) -> float:
        """The chance of so many or more, if nothing has changed: a beta-binomial tail.

        This is Fisher's exact test, which allows for one more healthy hit than was seen.
        Where the `rate` of hits is known to be low, it allows for no more than that gives.

        >>> round(Tally(1, 40, 0, 40).chance(), 3), round(Tally(2, 2, 0, 2).chance(), 3)
        (0.5, 0.167)
        """
        hits = self.healthy_hit + min(1, rate * self.healthy_seen)
        misses = self.healthy_seen - self.healthy_hit
        if misses <= 0:
            return 1
        whole = _log_beta(hits, misses)
        fewer = sum(
            exp(_log_choose(self.seen, k) + _log_beta(hits + k, misses + self.seen - k) - whole)
            for k in range(self.hit)
        )
        return max(0, 1 - fewer)

    @property
    def is_mostly_hit(self) -> bool:
        """Whether it befell most requests, as it did not while healthy."""
        return 2 * self.hit > self.seen and 2 * self.healthy_hit < self.healthy_seen

    def is_beyond(self, level: float, rate: float = 1) -> bool:
        """Whether its chance is below `level`. A single request is never enough."""
        return self.hit > 1 and self.chance(rate) < level


def _log_beta(a: float, b: float) -> float:
    return lgamma(a) + lgamma(b) - lgamma(a + b)


def _log_choose(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)
