"""Step 4: the minimal causes.

Causes are not monotone: repairing one more component can bring the failure back. So nothing is
inferred from a set to its neighbours, but that a superset of a cause is not minimal. The search
decides one component at a time, leaving it out first, so that it meets each set after all of its
subsets. It drops a branch when one slice's bounds refute every set in it, and asks that slice first
from then on.
"""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from stethos._base.budget import Budget
from stethos.blame.choices import FOREVER
from stethos.blame.matching import BREACHES, Node
from stethos.blame.slices import Slice
from stethos.errors import BudgetError

Cause = Literal["necessary", "contributory", "sufficient"]

SETS_FOR_ALL = 1000
SETS_FOR_ONE = 100


class Found(NamedTuple):
    """Each set is a minimal cause even if the search is not complete."""

    sets: list[int]
    is_complete: bool


def is_cured(part: Slice, cause: Cause, suspects: int, budget: Budget) -> bool:
    """Whether it holds on all reconstructions, for a necessary cause, or else on some."""
    if cause != "necessary":
        return part.can(True, suspects, budget)
    return not part.can(False, suspects, budget) and not part.is_empty(suspects, budget)


def minimal_causes(slices: Sequence[Slice], cause: Cause, limit: int, budget: Budget) -> Found:
    """For the failure of any of `slices`, which share no free delay unless `cause` is necessary."""
    if not slices:
        return Found([], True)
    if cause == "sufficient":
        return _sufficient(slices, limit, budget)
    order = list(slices)

    def any_objects(objects: Callable[[Slice], bool]) -> bool:
        for i, part in enumerate(order):
            if objects(part):
                order.insert(0, order.pop(i))
                return True
        return False

    on_all = cause == "contributory"
    return minimal_sets(
        _candidates(slices, by_start=on_all),
        lambda chosen: not any_objects(lambda s: not is_cured(s, cause, chosen, budget)),
        lambda chosen, rest: any_objects(lambda s: s.surely(False, chosen, rest, on_all=on_all)),
        limit,
        budget,
    )


def _candidates(slices: Sequence[Slice], by_start: bool) -> list[int]:
    """The components that can matter, in an order that settles branches early."""
    owners, world = 0, slices[0].world
    for part in slices:
        owners |= part.involved
    if world.level == "event" and (by_start or world.scheduled):
        # An earlier breach elsewhere frees more delays, which can only add runs.
        last = max(part.span[1] for part in slices)
        owners |= sum(bit for bit, time in world.forest.first_onset.items() if time <= last)
    weights = {bit: 0 for bit in world.forest.bits.values() if owners & bit}
    for node in (node for part in slices for node in part.nodes if node.owner & owners):
        # The last frozen event of a chain hides all before it; otherwise the worst breach leads.
        weight = node.index - node.root.index if world.freeze else _excess(node)
        weights[node.owner] = max(weights[node.owner], weight)
    return sorted(weights, key=weights.__getitem__, reverse=True)


def _excess(node: Node) -> int:
    if node.status != "mistimed" or not (node.parent and node.duty):
        return FOREVER if node.status in BREACHES else 0
    delay = (node.time or 0) - (node.parent.time or 0)
    return max(delay - node.duty.most, node.duty.least - delay)


def _sufficient(slices: Sequence[Slice], limit: int, budget: Budget) -> Found:
    """A set is sufficient if any one slice fails on every run once all others are repaired."""
    everyone = slices[0].world.forest.everyone
    scheduled = slices if slices[0].world.scheduled else []

    def search(part: Slice, among: list[int]) -> Found:
        return minimal_sets(
            among,
            lambda kept: (
                not part.can(True, everyone & ~kept, budget)
                and not any(other.is_empty(everyone & ~kept, budget) for other in scheduled)
            ),
            lambda kept, rest: part.surely(True, everyone & ~kept & ~rest, rest, on_all=False),
            limit,
            budget,
        )

    results = [search(s, _candidates(scheduled or [s], by_start=True)) for s in slices]
    is_complete = all(result.is_complete for result in results)
    sets: list[int] = []
    for candidate in sorted({s for result in results for s in result.sets}, key=int.bit_count):
        if not any(known & candidate == known for known in sets):
            sets.append(candidate)
    if not is_complete and len(slices) > 1:
        # A slice that was cut short may have a smaller set, so only the smallest are sure.
        sets = [members for members in sets if members.bit_count() < 2]
    return Found(sets[:limit], is_complete and len(sets) <= limit)


def minimal_sets(
    among: list[int],
    is_cause: Callable[[int], bool],
    is_refuted: Callable[[int, int], bool],
    limit: int,
    budget: Budget,
) -> Found:
    """The minimal sets of the bits `among` that are causes.

    `is_refuted(chosen, rest)` says that no cause is made of `chosen` and some of `rest`.
    """
    sets: list[int] = []
    try:
        if is_cause(0):
            return Found([0], True)
        # Single causes come first: they are the likeliest, and a short budget should find them.
        order: list[int] = []
        for bit in among:
            (sets if is_cause(bit) else order).append(bit)
        undecided = [sum(order[i:]) for i in range(len(order) + 1)]
        ending_at: list[list[int]] = [[] for _ in undecided]
        # The set so far, how many components are decided, and whether the last was taken in.
        waiting = [(0, 0, False)]
        while waiting and len(sets) <= limit:
            budget.check()
            chosen, decided, is_new = waiting.pop()
            # A cause within `chosen` would have been met earlier, unless it ends in the newest bit.
            if is_new and 0 in map((~chosen).__and__, ending_at[decided]):
                continue
            if is_new and is_cause(chosen):
                sets.append(chosen)
                ending_at[decided].append(chosen)
            elif decided < len(order) and (is_new or not is_refuted(chosen, undecided[decided])):
                waiting.append((chosen | order[decided], decided + 1, True))
                waiting.append((chosen, decided + 1, False))
    except BudgetError:
        return Found(sets[:limit], False)
    return Found(sets[:limit], len(sets) <= limit)
