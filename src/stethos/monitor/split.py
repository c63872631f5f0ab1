"""The batch engine on several cores: a thread for each share of the outputs."""

from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from stethos.monitor.batch import Batch, End
from stethos.monitor.planes import Planes
from stethos.runtime.program import Program, node_of
from stethos.spec.slices import shares, sliced
from stethos.trace.trace import Samples

_Result = TypeVar("_Result")


class SplitBatch:
    """A `Batch` that keeps its outputs' verdicts, and can show its posteriors."""

    def __init__(self, program: Program, threads: int) -> None:
        self.steps = 0
        posteriors = [i for i, node in enumerate(program.instructions) if node.op == "POSTERIOR"]
        self._groups = shares(program, threads)
        self._slices = [
            sliced(program, [program.outputs[i] for i in group], () if place else posteriors)
            for place, group in enumerate(self._groups)
        ]
        self._batches = [
            Batch(part.program, {node_of(output) for output in part.program.outputs})
            for part in self._slices
        ]

    def feed(
        self, inputs: Sequence[Samples], steps: int, shown: Collection[int] = ()
    ) -> dict[int, Samples]:
        """Take the next steps, and give the `shown` posteriors for them."""
        self.steps += steps
        moved = self._slices[0].nodes
        wanted = {self._batches[0]: {moved[node] for node in shown}}
        numbers = self._in_each(lambda batch: batch.feed(inputs, steps, wanted.get(batch, ())))
        return {node: numbers[0][moved[node]] for node in shown}

    def close(self, end: End) -> None:
        """Decide the remaining steps."""
        for batch in self._batches:
            batch.close(end)

    def outputs(self) -> list[Planes]:
        """Each output's verdicts, padded with true."""
        by_position: dict[int, Planes] = {}
        for group, outputs in zip(self._groups, self._in_each(Batch.outputs), strict=True):
            by_position.update(zip(group, outputs, strict=True))
        return [by_position[position] for position in sorted(by_position)]

    def _in_each(self, work: Callable[[Batch], _Result]) -> list[_Result]:
        """What `work` gives for each share. The caller's thread takes the first."""
        with ThreadPoolExecutor(len(self._batches)) as pool:
            others = pool.map(work, self._batches[1:])
            return [work(self._batches[0]), *others]
