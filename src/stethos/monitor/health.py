"""Health nodes: their posteriors over a chunk of steps, and their history over a run."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from stethos.runtime import _core
from stethos.runtime.program import Instruction, Program
from stethos.trace.trace import Samples

HEALTHY = {"ok", "good", "healthy", "nominal", "normal"}  # the states that are no fault
MAX_CHANGES = 1000
_CELLS_AT_ONCE = 1 << 20


class Health(NamedTuple):
    """A node's most likely state. It is None where the evidence is impossible."""

    state: str | None
    probability: float | None
    posteriors: dict[str, float]


class History(NamedTuple):
    latest: Health
    since: int  # the step from which the latest state has been the most likely
    changes: list[tuple[int, str | None]]  # the first few steps at which that state changed
    impossible: int  # steps


def health_of(states: Sequence[str], posteriors: Sequence[float]) -> Health:
    if math.isnan(posteriors[0]):
        return Health(None, None, {})
    best = int(np.argmax(posteriors))
    return Health(states[best], posteriors[best], dict(zip(states, posteriors, strict=True)))


def likeliest(posteriors: Samples) -> Samples:
    """Each step's most likely state, of a row for each, or their number where there is none."""
    return np.where(np.isnan(posteriors[0]), len(posteriors), posteriors.argmax(axis=0))


def health_step(node: Instruction, operands: list[Any], wanted: list[int], steps: int) -> Any:
    """The value of a network's instruction, whose readers ask for the `wanted` states.

    EVIDENCE gives the list of evidence so far, HEALTH a function of the state, and POSTERIOR that
    function's numbers.
    """
    *seen, earlier = operands
    if node.op == "POSTERIOR":
        return earlier(node.bound)
    evidence = earlier if isinstance(earlier, list) else []
    if node.op == "EVIDENCE":
        return [*evidence, (node, *seen)]
    return posteriors_over(node, evidence, wanted, steps)


def posteriors_over(
    health: Instruction, evidence: list[tuple[Instruction, Samples]], wanted: list[int], steps: int
) -> Callable[[int], Samples]:
    """Evaluates each different row of evidence once. Gives a function of the state."""
    states, constant_count, _ = map(int, health.parameters[:3])
    body = np.array(health.parameters[3:])
    seen = np.full((steps, len(evidence)), -1.0)
    for column, (_, values) in enumerate(evidence):
        seen[:, column] = np.nan_to_num(values, nan=-1)
    starts = np.flatnonzero(np.r_[True, (seen[1:] != seen[:-1]).any(axis=1)])
    rows, which = np.unique(seen[starts], axis=0, return_inverse=True)
    answers = []
    for part in np.array_split(rows, 1 + len(rows) * states // _CELLS_AT_ONCE):
        likelihoods = np.ones((len(part), states))
        for (link, _), state in zip(evidence, part.T[:, :, None], strict=True):
            first, count = map(int, link.parameters)
            likelihoods[:, first : first + count] = (state == np.arange(count)) | (state < 0)
        out, gates = np.empty_like(likelihoods), body[constant_count:].view(np.uint64)
        _core.marginals(body[:constant_count], gates, likelihoods, out, np.empty(len(part)))
        answers.append(out[:, wanted])
    table, lengths = np.concatenate(answers)[which.ravel()], np.diff(starts, append=steps)
    return lambda state: np.repeat(table[:, wanted.index(state)], lengths)


class Historian:
    """Follows the watched nodes through a batch run."""

    def __init__(self, program: Program) -> None:
        self._watched = [watched for network in program.networks for watched in network.watched]
        self.nodes = {node for watched in self._watched for node in watched.nodes}
        self.histories: dict[str, History] = {}

    def take(self, first: int, numbers: dict[int, Samples]) -> None:
        for name, states, nodes, _ in self._watched:
            table = np.array([numbers[node] for node in nodes])
            best = likeliest(table)
            labels: list[str | None] = [*states, None]
            before = self.histories.get(name)
            earlier = labels.index(before.latest.state) if before else -1
            changed = np.flatnonzero(np.diff(best, prepend=earlier))
            changes = [(first + i, labels[best[i]]) for i in changed[:MAX_CHANGES].tolist()]
            self.histories[name] = History(
                health_of(states, table[:, -1].tolist()),
                before.since if before and not len(changed) else first + int(changed[-1]),
                ((before.changes if before else []) + changes)[:MAX_CHANGES],
                (before.impossible if before else 0) + int(np.sum(best == len(states))),
            )


def history_json(history: History, time_of: Callable[[int], float | None]) -> dict[str, Any]:
    return history.latest._asdict() | {
        "since": history.since,
        "since_time": time_of(history.since),
        "changes": history.changes,
        "impossible": history.impossible,
    }
