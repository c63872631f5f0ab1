"""What follows from which unknowns stand in which equations, whatever the equations say.

Put a random number at each such place of a matrix. Its rank is then the size of a largest matching,
and the combinations of rows that cancel cover just the overdetermined part of the
Dulmage-Mendelsohn decomposition. So each equation gets a vector, of its share in each combination.
It is redundant if that is not zero, and two equations are in the same redundant sets if their
vectors are parallel. The arithmetic is modulo a prime so large that chance plays no part.

The search for minimal overdetermined sets is that of Krysander, Åslund and Nyberg (IEEE Trans.
SMC-A 38, 2008), with one elimination in place of each decomposition.
"""

import random
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

_PRIME = 2**61 - 1

Vector = dict[Any, int]  # without its zeros


class _Class(NamedTuple):
    """Equations of which a redundant set has all or none."""

    equations: frozenset[int]
    vector: Vector
    may_go: bool = True


def _without(vector: Vector, pivot: Vector, key: Hashable) -> Vector:
    """A multiple of the vector, less that multiple of the pivot which clears this entry."""
    if key not in vector:
        return vector
    mine, theirs = pivot[key], vector[key]
    entries = (
        (at, (mine * vector.get(at, 0) - theirs * pivot.get(at, 0)) % _PRIME)
        for at in vector.keys() | pivot.keys()
    )
    return {at: entry for at, entry in entries if entry}


def _lumped(classes: Iterable[_Class]) -> list[_Class]:
    """Join those that are parallel, and drop those that are no longer redundant."""
    joined: dict[Hashable, _Class] = {}
    for part in classes:
        if part.vector:
            scale = pow(part.vector[min(part.vector)], -1, _PRIME)
            direction = frozenset((at, x * scale % _PRIME) for at, x in part.vector.items())
            equations, vector, may_go = joined.get(direction, part)
            joined[direction] = _Class(equations | part.equations, vector, may_go and part.may_go)
    return list(joined.values())


def _removed(classes: Iterable[_Class], pivot: Vector) -> list[_Class]:
    key = min(pivot, default=None)
    return [part._replace(vector=_without(part.vector, pivot, key)) for part in classes]


def _groups(modes: Iterable[Iterable[_Class]]) -> set[frozenset[int]]:
    """The equations that are redundant in some mode, in groups that no mode tells apart."""
    places: dict[int, set[Hashable]] = {}
    for mode, classes in enumerate(modes):
        for part in _lumped(classes):
            for at in part.equations:
                places.setdefault(at, set()).add((mode, part.equations))
    return {frozenset(at for at in places if places[at] == place) for place in places.values()}


def _minimal_sets(classes: list[_Class], redundancy: int) -> Iterator[frozenset[int]]:
    whole = frozenset[int]().union(*(part.equations for part in classes))
    if redundancy == 1:
        yield whole
    elif redundancy == 2:  # whichever class goes, the others are a set
        yield from (whole - part.equations for part in classes if part.may_go)
    else:
        for at, part in enumerate(classes):
            if part.may_go:
                yield from _minimal_sets(_lumped(_removed(classes, part.vector)), redundancy - 1)
                classes[at] = part._replace(may_go=False)


class Structure:
    """Equations by their position, each given as the unknowns in it, which are no ints."""

    def __init__(self, equations: Sequence[Collection[Hashable]]) -> None:
        self._equations = equations
        self._pivots: dict[Hashable, Vector] = {}
        self._vectors: list[Vector] = [{} for _ in equations]
        self.redundancy = 0
        draw = random.Random(0)
        for at, unknowns in enumerate(equations):
            row = self._reduced({at: 1} | {key: draw.randrange(1, _PRIME) for key in unknowns})
            if left := [key for key in row if not isinstance(key, int)]:
                self._pivots[left[0]] = row
                continue
            for equation, share in row.items():
                self._vectors[equation][self.redundancy] = share
            self.redundancy += 1

    def _reduced(self, row: Vector) -> Vector:
        for key, pivot in self._pivots.items():
            row = _without(row, pivot, key)
        return row

    def determines(self, unknown: Hashable) -> bool:
        """Whether it lies outside the underdetermined part."""
        return all(isinstance(key, int) for key in self._reduced({unknown: 1}))

    def _classes(self, equations: Iterable[int]) -> list[_Class]:
        return [_Class(frozenset([at]), self._vectors[at]) for at in equations]

    def alike(self, equations: Iterable[int]) -> set[frozenset[int]]:
        """Those that are redundant, in groups whose failures cannot be told apart."""
        return {part.equations for part in _lumped(self._classes(equations))}

    def minimal_sets(self, seed: int | None = None) -> Iterator[frozenset[int]]:
        """Each minimal overdetermined set, once. A seed shuffles their order."""
        classes = _lumped(self._classes(range(len(self._vectors))))
        if seed is not None:
            random.Random(seed).shuffle(classes)
        return _minimal_sets(classes, self.redundancy)

    def sensors_to_add(
        self, unknowns: Sequence[Any], faulty: Collection[int], modes: Iterable[Collection[int]]
    ) -> list[Any]:
        """Unknowns whose sensors tell as much as sensors on all would. None of them can go."""
        rows = [*self._equations, *([unknown] for unknown in unknowns)]
        watched = [*faulty, *range(len(self._equations), len(rows))]
        views = []  # of each mode: the faults' classes, and then the sensors'
        for absent in modes:  # a mode is given as the equations that do not hold in it
            full = Structure([[(at,)] if at in absent else row for at, row in enumerate(rows)])
            views.append(full._classes(watched))
        best = _groups(view[: len(faulty)] for view in views)
        needed = []
        for unknown in reversed(unknowns):
            pivots = [view.pop().vector for view in views]
            fewer = [_removed(view, pivot) for view, pivot in zip(views, pivots, strict=True)]
            if _groups(view[: len(faulty)] for view in fewer) == best:
                views = fewer
            else:
                needed.append(unknown)
        return needed[::-1]
