"""Chooses the order in which variables are eliminated, which decides a circuit's size."""

import heapq
import math
import random
from collections.abc import Sequence

MAX_RESTARTS = 24
# Gates that are worth as much as one more restart costs, for each variable.
_GATES_A_RESTART = 150


def elimination_order(
    families: Sequence[Sequence[int]], sizes: Sequence[int], ceiling: float
) -> tuple[list[int], float]:
    """The best of some greedy min-fill orders, with the summed size of its clusters.

    An order is given up once that passes `ceiling`; if all are, the size is infinite.
    """
    best: tuple[list[int], float] = [], math.inf
    for restart in range(MAX_RESTARTS):
        if best[1] < restart * _GATES_A_RESTART * len(sizes) or (restart > 3 and not best[0]):
            break
        attempt = _greedy(families, sizes, restart, min(ceiling, best[1]))
        best = attempt if attempt[1] < best[1] else best
    return best


def _greedy(
    families: Sequence[Sequence[int]], sizes: Sequence[int], seed: int, ceiling: float
) -> tuple[list[int], float]:
    rng = random.Random(seed)
    neighbours: list[set[int]] = [set() for _ in sizes]
    for family in families:
        for member in family:
            neighbours[member].update(other for other in family if other != member)
    # Odd attempts weigh an added edge by the states that it joins.
    weights = sizes if seed % 2 else [1] * len(sizes)

    def cluster(v: int) -> int:
        return sizes[v] * math.prod(sizes[u] for u in neighbours[v])

    def score(v: int) -> float:
        around = neighbours[v]
        if len(around) > 64:
            return math.inf
        fill = sum(
            weights[u] * sum(weights[w] for w in around - neighbours[u] if w > u) for u in around
        )
        return (fill + math.log(cluster(v)) / 100) * (rng.uniform(0.75, 1.25) if seed > 1 else 1)

    scores: dict[int, float] = {v: score(v) for v in range(len(sizes))}
    heap = sorted((value, v) for v, value in scores.items())
    order, total = [], 0
    while heap:
        value, v = heapq.heappop(heap)
        if scores.get(v) != value:
            continue
        del scores[v]
        order.append(v)
        if (total := total + cluster(v)) > ceiling:
            return [], math.inf
        touched = set(neighbours[v])
        for u in neighbours[v]:
            added = neighbours[v] - neighbours[u] - {u}
            touched |= neighbours[u] if added else set()
            neighbours[u] |= added
            neighbours[u].discard(v)
        for u in touched - {v}:
            scores[u] = score(u)
            heapq.heappush(heap, (scores[u], u))
    return order, total
