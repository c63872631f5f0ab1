"""`infer`: one query of a Bayesian network."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext, suppress
from typing import Any, NamedTuple

from stethos._base.files import PathLike
from stethos.bayes.circuit import Explanation, ImpossibleEvidence, named
from stethos.bayes.compiler import TooLarge
from stethos.bayes.network import BayesNet


class Inference(NamedTuple):
    """Posteriors under evidence."""

    posteriors: dict[str, dict[str, float]]  # node, to state, to probability
    has_evidence: bool
    evidence_probability: float
    explanation: Explanation | None  # the most probable one, if it was asked for
    warnings: Sequence[str] = ()

    @property
    def exit_status(self) -> int:
        """Always 0, since a query finds no fault."""
        return 0

    def to_json(self) -> dict[str, Any]:
        """What `stethos infer --json` prints."""
        document = {
            "posteriors": self.posteriors,
            "evidence_probability": self.evidence_probability,
            "warnings": list(self.warnings),
        }
        return document | ({"mpe": self.explanation._asdict()} if self.explanation else {})


def infer(
    network: BayesNet | PathLike,
    evidence: Mapping[str, Any] | None = None,
    *,
    query: Iterable[str] | None = None,
    mpe: bool = False,
) -> Inference:
    """Give a Bayesian network's posteriors under evidence. For many queries, compile the network.

    Args:
        network: A `BayesNet`, or its file.
        evidence: For each node that was observed, its state, or a likelihood for each of its
            states.
        query: The nodes whose posteriors are wanted. By default, all.
        mpe: Whether to find the most probable explanation too.

    Returns:
        Each state's posterior, and the probability of the evidence.

    For example, `stethos.infer("gps.bif").posteriors`.
    """
    if not isinstance(network, BayesNet):
        network = BayesNet.from_file(network)
    evidence = evidence or {}
    with suppress(TooLarge):
        return _at_once(network, evidence, query, mpe)
    cut = network.cut_below(_observed_states(network, evidence))
    try:
        with nullcontext() if mpe else suppress(TooLarge):
            return _at_once(cut, evidence, query, mpe)
        return _in_parts(cut, evidence, query)
    except ImpossibleEvidence:  # the cut network cannot tell which part of it is
        raise ImpossibleEvidence("this evidence is impossible in the network") from None


def _at_once(
    network: BayesNet, evidence: Mapping[str, Any], query: Iterable[str] | None, mpe: bool
) -> Inference:
    circuit = network.compile()
    everything = circuit.posteriors(evidence)
    posteriors = {name: everything[name] for name in map(circuit.node, query or everything)}
    explanation = circuit.most_probable(evidence) if mpe else None
    return Inference(posteriors, bool(evidence), circuit.probability(evidence), explanation)


def _observed_states(network: BayesNet, evidence: Mapping[str, Any]) -> dict[str, int]:
    """The position of the state of each node that has hard evidence."""
    positions = {}
    for name, seen in evidence.items():
        if isinstance(seen, str):
            node = network.variables[_node(network, name)]
            state = named(seen, node.states, f"{node.name} has no state")
            positions[node.name] = node.states.index(state)
    return positions


def _node(network: BayesNet, name: str) -> str:
    return named(str(name), list(network.variables), "there is no node")


def _in_parts(
    network: BayesNet, evidence: Mapping[str, Any], query: Iterable[str] | None
) -> Inference:
    """Each posterior from only the nodes above it and the evidence, which are often far fewer."""
    observed = [_node(network, name) for name in evidence]
    wanted = [_node(network, name) for name in query or network.variables]
    parts = {name: network.above([name, *observed]) for name in wanted}
    known: dict[str, dict[str, float]] = {}
    # The largest parts come first, since they answer for the nodes above too.
    for name in sorted(parts, key=lambda name: -len(parts[name].variables)):
        if name not in known:
            circuit = parts[name].compile()
            known |= circuit.posteriors(evidence)
    posteriors = {name: known[name] for name in wanted}
    return Inference(posteriors, bool(evidence), circuit.probability(evidence), None)
