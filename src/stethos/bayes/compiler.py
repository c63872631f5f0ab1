"""Compiles a network by variable elimination on tables of gates, not of numbers.

After Chavira and Darwiche, "Compiling Bayesian Networks Using Variable Elimination" (IJCAI 2007).
A product with 0 or 1 and a sum with 0 make no gate, and equal entries of a table share one.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stethos.bayes.circuit import Circuit
from stethos.bayes.ordering import elimination_order
from stethos.bayes.variable import BayesVariable
from stethos.errors import InputError, Location

MAX_GATES = 30_000_000

Slots = NDArray[np.int64]


class TooLarge(InputError):
    """A network's circuit would have too many gates."""


class _Factor(NamedTuple):
    variables: tuple[int, ...]  # in rising order, as its axes are
    slots: Slots


class _Gates:
    def __init__(self, leaves: int, zero: int, one: int) -> None:
        self.leaves, self.count, self._zero, self._one = leaves, leaves, zero, one
        self._batches: list[tuple[Slots, Slots, bool]] = []

    def combine(self, a: Slots, b: Slots, is_sum: bool) -> Slots:
        neutral = self._zero if is_sum else self._one
        out = np.where(a == neutral, b, a)
        is_new = (a != neutral) & (b != neutral)
        if not is_sum:
            is_zero = (a == self._zero) | (b == self._zero)
            out, is_new = np.where(is_zero, self._zero, out), is_new & ~is_zero
        keys = (np.minimum(a, b) << 32 | np.maximum(a, b))[is_new]
        distinct, inverse = np.unique(keys, return_inverse=True)
        out[is_new] = self.count + inverse
        self.add(distinct >> 32, distinct & 0xFFFFFFFF, is_sum)
        return out

    def add(self, a: Slots, b: Slots, is_sum: bool) -> None:
        self._batches.append((a, b, is_sum))
        self.count += len(a)

    def product(self, f: _Factor, g: _Factor) -> _Factor:
        variables = tuple(sorted({*f.variables, *g.variables}))
        a, b = (
            np.expand_dims(h.slots, [i for i, v in enumerate(variables) if v not in h.variables])
            for h in (f, g)
        )
        return _Factor(variables, self.combine(a, b, is_sum=False))

    def sum_out(self, factor: _Factor, variable: int) -> _Factor:
        rest = tuple(v for v in factor.variables if v != variable)
        terms = np.moveaxis(factor.slots, factor.variables.index(variable), 0)
        while len(terms) > 1:
            half = len(terms) // 2
            sums = self.combine(terms[:half], terms[half : 2 * half], is_sum=True)
            terms = np.concatenate([sums, terms[2 * half :]])
        return _Factor(rest, terms.reshape(terms.shape[1:]))

    def packed(self) -> NDArray[np.uint64]:
        """The gates that the last one depends on, as core/circuit.h describes them."""
        is_used = np.zeros(self.count, bool)
        is_used[: self.leaves] = is_used[-1] = True
        end, kept = self.count, []
        for a, b, is_sum in reversed(self._batches):
            used = is_used[end - len(a) : end]
            kept.append((a[used], b[used], is_sum))
            is_used[a[used]] = is_used[b[used]] = True
            end -= len(a)
        slot = np.cumsum(is_used) - 1
        words = [slot[b] << 32 | slot[a] << 1 | is_sum for a, b, is_sum in reversed(kept)]
        return np.concatenate(words).astype(np.uint64)


def compile_network(variables: Sequence[BayesVariable], name: str, max_gates: int) -> Circuit:
    index = {variable.name: i for i, variable in enumerate(variables)}
    families = [[*(index[p] for p in variable.parents), i] for i, variable in enumerate(variables)]
    sizes = [len(variable.states) for variable in variables]
    # A cluster's entry takes about a product and a sum.
    order, _ = elimination_order(families, sizes, max_gates / 2)
    too_large = TooLarge(
        f"the network is too large to compile: it would take over {max_gates:,} gates",
        Location(name),
    )
    if not order:
        raise too_large
    constants = np.unique(
        np.concatenate([[0, 1], *(variable.table.ravel() for variable in variables)])
    )
    firsts, states = np.cumsum([0, *sizes]), sum(sizes)
    one = states + int(np.searchsorted(constants, 1))
    gates = _Gates(states + len(constants), zero=states, one=one)
    rank = {variable: i for i, variable in enumerate(order)}
    buckets: list[list[_Factor]] = [[] for _ in range(len(order) + 1)]

    def place(factor: _Factor) -> None:
        buckets[min((rank[v] for v in factor.variables), default=len(order))].append(factor)

    for i, (node, family) in enumerate(zip(variables, families, strict=True)):
        slots = states + np.searchsorted(constants, node.table)
        place(_Factor(tuple(sorted(family)), slots.transpose(np.argsort(family))))
        place(_Factor((i,), np.arange(firsts[i], firsts[i + 1])))
    for variable, bucket in zip(order, buckets, strict=False):
        bucket.sort(key=lambda factor: factor.slots.size)
        while len(bucket) > 1:
            first = bucket.pop(0)
            partner = min(
                range(min(len(bucket), 16)), key=lambda i: _joint(first, bucket[i], sizes)
            )
            bucket.append(gates.product(first, bucket.pop(partner)))
            bucket.sort(key=lambda factor: factor.slots.size)
            if gates.count > max_gates:
                raise too_large
        place(gates.sum_out(bucket.pop(), variable))
    root = np.array([one])
    for factor in buckets[-1]:
        root = gates.combine(root, factor.slots.reshape(1), is_sum=False)
    gates.add(root, np.array([one]), is_sum=False)  # so that the root is the last gate
    return Circuit(
        {variable.name: variable.states for variable in variables}, constants, gates.packed()
    )


def _joint(f: _Factor, g: _Factor, sizes: Sequence[int]) -> float:
    return float(np.prod([float(sizes[v]) for v in {*f.variables, *g.variables}]))
