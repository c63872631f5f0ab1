"""The batch engine over the sampler's steps, whether or not they have several moments."""

from collections.abc import Callable, Collection
from functools import partial

from stethos.monitor.engine import planes
from stethos.monitor.engine.batch import Batch, End, SplitBatch
from stethos.monitor.engine.folding import Folding, folding_for
from stethos.monitor.engine.moments import Frame, Moments
from stethos.runtime.program import Program, node_of
from stethos.trace.steps import Steps
from stethos.trace.trace import Samples


class StepEngine:
    """Keeps the verdicts of the `kept` nodes where `is_wanted`, or else those of the outputs."""

    def __init__(
        self,
        program: Program,
        has_moments: bool,
        kept: Collection[int] | None = None,
        is_wanted: Callable[[int, int], bool] | None = None,
        threads: int = 1,
    ) -> None:
        self._folded: tuple[Moments, Folding] | None = None
        self._references = {
            2 * node + sign: 2 * node + sign for node in kept or () for sign in (0, 1)
        }
        if has_moments:
            folding = folding_for(program, kept or ())
            self._folded = Moments(program), folding
            self._references = folding.every
            program = folding.program
        self._outputs = program.outputs
        references = program.outputs if kept is None else self._references.values()
        self._batch: Batch | SplitBatch
        if threads > 1 and kept is None:
            self._batch = SplitBatch(program, threads)
        else:
            self._batch = Batch(
                program, {node_of(reference) for reference in references}, is_wanted
            )

    @property
    def steps(self) -> int:
        """How many it has taken."""
        return self._batch.steps

    def feed(self, steps: Steps, shown: Collection[int] = ()) -> dict[int, Samples]:
        """Take the next steps, and give the `shown` nodes' numbers at each moment."""
        if self._folded is None:
            return self._batch.feed(list(steps.signals.values()), steps.length, shown)
        moments, folding = self._folded
        frame = Frame(steps)
        values = moments.feed(steps, {*folding.nodes, *shown})
        self._batch.feed(partial(folding.input, values, frame), steps.length)
        return {node: values[node] for node in shown}

    def close(self, end: End) -> None:
        """Decide the remaining steps."""
        self._batch.close(end)

    def read(self, reference: int, first: int, steps: int) -> planes.Planes:
        """Whether a kept reference holds at every moment of each of these steps."""
        assert isinstance(self._batch, Batch)  # only outputs are shared out
        return self._batch.read(self._references[reference], first, steps)

    def verdicts(self, output: int, first: int, steps: int) -> Samples:
        """The codes of an output that does not look ahead, at steps that were just taken."""
        assert isinstance(self._batch, Batch)
        return planes.unpacked(self._batch.read(self._outputs[output], first, steps), steps)

    def outputs(self) -> list[planes.Planes]:
        """Each output's verdicts, padded with true, so that the last violation has an end."""
        return self._batch.outputs()

    def whole(self, reference: int) -> planes.Planes:
        """The same for a kept reference."""
        assert isinstance(self._batch, Batch)
        return self._batch.whole(self._references[reference])
