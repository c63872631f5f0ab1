"""A compiled network, and the questions that it answers."""

import math
from array import array
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stethos._base.names import find_name
from stethos.errors import InputError, suggest
from stethos.runtime import _core

Evidence = Mapping[str, str | Mapping[str, float] | Sequence[float] | None]
"""For a node: its state; a likelihood for each state (soft evidence); or None for no evidence."""

Numbers = NDArray[np.float64]


class ImpossibleEvidence(InputError):
    """The network gives the evidence a probability of 0."""


class Explanation(NamedTuple):
    """The most probable state of every node, under some evidence."""

    states: dict[str, str]
    probability: float  # given the evidence


class Circuit:
    """A Bayesian network compiled to sums and products, which answers queries exactly."""

    def __init__(
        self, states: Mapping[str, tuple[str, ...]], constants: Numbers, gates: NDArray[np.uint64]
    ) -> None:
        self.states = {name: tuple(names) for name, names in states.items()}
        self.constants, self.gates = constants, gates
        edges = list(accumulate(map(len, states.values()), initial=0))
        self.columns = {
            name: slice(*ends) for name, ends in zip(states, pairwise(edges), strict=True)
        }
        """Where each node's states lie in a row of `posterior_table`."""
        self._no_evidence = array("d", [1.0] * edges[-1])
        self._hard = {
            name: {seen: array("d", [seen == state for state in names]) for seen in names}
            for name, names in states.items()
            if len(names) < 256
        }

    def posteriors(self, evidence: Evidence | None = None) -> dict[str, dict[str, float]]:
        """Every node's distribution, given the evidence."""
        return _core.distributions(self.states, self._evaluate(evidence or {}, _core.marginals)[0])

    def posterior_table(self, cases: Sequence[Evidence]) -> Numbers:
        """A row for each case, and a column for each state. An impossible case's row is NaN."""
        likelihoods = b"".join(map(self._likelihoods, cases))
        table = np.empty((len(cases), len(self._no_evidence)))
        _core.marginals(self.constants, self.gates, likelihoods, table, np.empty(len(cases)))
        return table

    def probability(self, evidence: Evidence) -> float:
        """Of the evidence. Soft evidence counts with its largest likelihood as 1."""
        return math.exp(self._run(evidence, _core.marginals)[1])

    def most_probable(self, evidence: Evidence | None = None) -> Explanation:
        """The most probable explanation: a state for every node at once."""
        chosen, log_joint = self._evaluate(evidence or {}, _core.most_probable)
        log_evidence = self._evaluate(evidence or {}, _core.marginals)[1]
        states = {
            node: max(marks, key=marks.__getitem__)
            for node, marks in _core.distributions(self.states, chosen).items()
        }
        return Explanation(states, min(1.0, math.exp(log_joint - log_evidence)))

    def node(self, name: str) -> str:
        """A node's name as the network spells it."""
        return named(str(name), list(self.states), "there is no node")

    def state(self, node: str, name: object) -> str:
        """A state's name as the network spells it."""
        return named(str(name), self.states[node], f"{node} has no state")

    def _run(self, evidence: Evidence, kernel: "_core.Kernel") -> tuple["array[float]", float]:
        """A value for each state, and the logarithm of a probability."""
        values, logs = self._no_evidence[:], array("d", [0.0])
        kernel(self.constants, self.gates, self._likelihoods(evidence), values, logs)
        return values, logs[0]

    def _evaluate(self, evidence: Evidence, kernel: "_core.Kernel") -> tuple["array[float]", float]:
        values, logarithm = self._run(evidence, kernel)
        if logarithm == -math.inf:
            clash = ", ".join(f"{name}={evidence[name]}" for name in self._clash(evidence))
            raise ImpossibleEvidence(f"this evidence is impossible in the network: {clash}")
        return values, logarithm

    def _clash(self, evidence: Evidence) -> list[str]:
        """A part of impossible evidence that is still impossible, and would not be if smaller."""
        kept = dict(evidence)
        for name in evidence:
            rest = {key: value for key, value in kept.items() if key != name}
            if self._run(rest, _core.marginals)[1] == -math.inf:
                kept = rest
        return list(kept)

    def _likelihoods(self, evidence: Evidence) -> "array[float]":
        row = self._no_evidence[:]
        for name, seen in evidence.items():
            try:
                row[self.columns[name]] = self._hard[name][seen]  # type: ignore[index]
            except (KeyError, TypeError):
                node = self.node(name)
                if node != name and node in evidence:
                    raise InputError(f"{node} is given twice") from None
                if seen is not None:
                    row[self.columns[node]] = array("d", self._weights(node, seen))
        return row

    def _weights(self, node: str, seen: object) -> list[float]:
        states = self.states[node]
        if isinstance(seen, Mapping):
            given = {self.state(node, state): weight for state, weight in seen.items()}
            seen = [given[state] for state in states if state in given]
        elif isinstance(seen, str) or not isinstance(seen, Sequence | np.ndarray):
            seen = [float(state == self.state(node, seen)) for state in states]
        try:
            weights = [float(weight) for weight in seen]
        except (ValueError, TypeError):
            weights = []
        if (
            len(weights) != len(states)
            or not all(0 <= w < math.inf for w in weights)
            or not any(weights)
        ):
            raise InputError(
                f"{node} needs a likelihood of 0 or more for each of {', '.join(states)}"
            )
        return [weight / max(weights) for weight in weights]


def named(name: str, known: Sequence[str], complaint: str) -> str:
    """A name as it stands, or else in another letter case."""
    spelt = find_name(name, known)
    if spelt is None:
        hint = suggest(name, known) or f"; there are {', '.join(known[:12])}"
        raise InputError(f"{complaint} {name!r}{hint}")
    return spelt
