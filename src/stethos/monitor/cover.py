"""Whether the evidence covers a requirement. Only then is a run without a violation all clear.

A requirement may be unknown at the first steps, while its signals and windows start, and at the
last, whose windows pass the log's end. Any other unknown step, and anything lost that no step
shows, leaves it not decided. core/feed_cover.c has the same rule for exported programs.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stethos.runtime.program import Program, lookaheads, node_of
from stethos.trace.steps import Steps

Run = tuple[int, int]
"""The first and last of some consecutive steps."""

KEPT_RUNS = 16
"""How many of an output's unknown runs need be known. The first past its start decides."""


class Blindness:
    """The first and last step at which each input was unknown, once it had been known."""

    def __init__(self) -> None:
        self.spans: dict[str, Run] = {}
        self.ends_early = False
        """Whether the last row came before its step's time."""

    def note(self, name: str, first: int, last: int) -> None:
        """Enter more steps, which come after those so far."""
        self.spans[name] = self.spans.get(name, (first, last))[0], last

    def take(self, steps: Steps, first_known: Mapping[str, tuple[int, float]]) -> None:
        """Look through later steps. `first_known` is the sampler's."""
        self.ends_early = steps.leads is not None and bool(steps.leads[-1])
        for name, (known_from, _) in first_known.items():
            is_unknown = np.isnan(steps.signals[name])
            if known_from >= steps.first + steps.length or not is_unknown.any():
                continue
            if known_from >= steps.first:
                is_unknown[: is_unknown.argmin()] = False
            if len(blind := steps.first + steps.step_of[is_unknown]):
                self.note(name, int(blind[0]), int(blind[-1]))


@dataclass
class Evidence:
    """What a run knows of its own unknown steps."""

    program: Program
    steps: int
    is_open_ended: bool
    unknown_runs: Callable[[int], Sequence[Run]]  # of an output
    blindness: Blindness
    late: Collection[str]  # the inputs whose first known sample came late, or never

    def covers(self, output: int | None) -> bool:
        """Whether it covers the requirement with this output, if that has a verdict at all.

        Without one, the question is every input, as for health and measures.
        """
        if output is None:
            return self.steps > 0 and not (self.blindness.spans or self.late)
        requirement = self.program.requirements[output]
        settled = output if requirement.settled is None else requirement.settled
        inputs = requirement.inputs
        if output in self._sums_late:
            return False
        spans = [span for name, span in self.blindness.spans.items() if name in inputs]
        first_blind = min((first for first, _ in spans), default=self.steps)
        last_blind = max((last for _, last in spans), default=-1)
        is_late = any(name in self.late for name in inputs)
        opening = next((last for first, last in self.unknown_runs(output)[:1] if first == 0), -1)
        if is_late or first_blind <= opening:
            opening = -1
        for first, _ in self.unknown_runs(settled):
            if first > opening:
                is_open = first + self._ahead[output] >= self.steps and last_blind < first
                return is_open and not (first == 0 and is_late)
        return True

    @cached_property
    def _sums_late(self) -> set[int]:
        """The outputs that add up a signal whose start is missing."""
        if not self.late:
            return set()
        reads_late: list[bool] = []
        sums: list[bool] = []
        for node in self.program.instructions:
            below = node.operand_nodes
            is_late = node.op == "INPUT" and self.program.inputs[node.bound].name in self.late
            reads_late.append(is_late or any(reads_late[at] for at in below))
            is_sum = node.op in ("PHASE", "INTEGRAL") and reads_late[-1]
            sums.append(is_sum or any(sums[at] for at in below))
        return {at for at, reference in enumerate(self.program.outputs) if sums[node_of(reference)]}

    @cached_property
    def _ahead(self) -> list[int]:
        """How far each output's windows pass the end. LAST is decided there, and does not count."""
        nodes = self.program.instructions
        ahead = lookaheads(
            tuple(own._replace(bound=0) if own.op == "LAST" else own for own in nodes)
        )
        reaches = [
            ahead[node_of(reference)] * self.is_open_ended for reference in self.program.outputs
        ]
        return [steps and steps + self.blindness.ends_early for steps in reaches]
