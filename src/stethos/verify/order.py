"""The order of variables, which decides the size of every BDD.

FORCE (Aloul, Markov and Sakallah, 2003) moves each variable to the mean centre of the constraints
that mention it, until their total span stops shrinking.
"""

from stethos.model import Model
from stethos.verify.ctl import mentioned

_ROUNDS = 200
_PATIENCE = 10


def variable_order(model: Model) -> list[str]:
    """One variable for each class that connections make equal."""
    merged = model.representative
    groups = [mentioned(constraint.formula) for constraint in model.constraints]
    for component in model.components.values():
        read = [
            name for transition in component.transitions for name in mentioned(transition.guard)
        ]
        groups.append([component.variable, *read])
    edges = [list(dict.fromkeys(merged[name] for name in group)) for group in groups]
    edges = list({frozenset(edge): edge for edge in edges if len(edge) > 1}.values())
    touching: dict[str, list[int]] = {merged[name]: [] for name in model.variables}
    for number, edge in enumerate(edges):
        for name in edge:
            touching[name].append(number)
    starts = [list(touching), sorted(touching), _depth_first(edges, touching)]
    return min(_force(start, edges, touching) for start in starts)[1]


def _depth_first(edges: list[list[str]], touching: dict[str, list[int]]) -> list[str]:
    seen: dict[str, None] = {}
    stack = list(touching)[::-1]
    while stack:
        name = stack.pop()
        if name not in seen:
            seen[name] = None
            stack += [other for edge in touching[name] for other in edges[edge]]
    return list(seen)


def _force(
    order: list[str], edges: list[list[str]], touching: dict[str, list[int]]
) -> tuple[int, list[str]]:
    best = (len(edges) * len(order) + 1, order)
    stale = 0
    for _ in range(_ROUNDS):
        place = {name: position for position, name in enumerate(order)}
        spots = [[place[name] for name in edge] for edge in edges]
        span = sum(max(places) - min(places) for places in spots)
        best, stale = ((span, order), 0) if span < best[0] else (best, stale + 1)
        if stale == _PATIENCE:
            break
        centres = [sum(places) / len(places) for places in spots]
        pull = {
            name: sum(centres[edge] for edge in edges) / len(edges) if edges else place[name]
            for name, edges in touching.items()
        }
        order = sorted(order, key=pull.__getitem__)
    return best
