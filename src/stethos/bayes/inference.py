"""`infer`: one query of a Bayesian network."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from stethos._base.files import PathLike
from stethos.bayes.circuit import Explanation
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
    circuit = network.compile()
    evidence = evidence or {}
    everything = circuit.posteriors(evidence)
    posteriors = {name: everything[name] for name in map(circuit.node, query or everything)}
    explanation = circuit.most_probable(evidence) if mpe else None
    return Inference(posteriors, bool(evidence), circuit.probability(evidence), explanation)
