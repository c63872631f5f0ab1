"""A recorded run, computed again for the values of some of its instructions."""

from collections.abc import Collection, Iterator

from stethos.monitor.batch import Batch
from stethos.monitor.moments import Moments
from stethos.monitor.recording import Recording
from stethos.runtime.program import Instruction, Program
from stethos.trace.steps import Steps
from stethos.trace.trace import Samples

_UNUSED = Instruction("CONST", parameters=(0.0,))


def moment_values(
    program: Program, recording: Recording, nodes: Collection[int], end: int
) -> Iterator[tuple[Steps, dict[int, Samples]]]:
    """Each chunk up to step `end`, and these nodes' values at each of its moments.

    Only a recording that `has_moments` gives verdicts too, and only those that do not look ahead.
    """
    program = _pruned(program, nodes)
    engine = Moments(program) if recording.has_moments else Batch(program, ())
    for steps in recording.replay(end):
        if not nodes:
            yield steps, {}
        elif isinstance(engine, Moments):
            yield steps, engine.feed(steps, nodes)
        else:
            yield steps, engine.feed(list(steps.signals.values()), steps.length, nodes)


def _pruned(program: Program, nodes: Collection[int]) -> Program:
    """The program with only what these nodes need. They keep their positions."""
    needed = {0, *nodes}
    instructions = list(program.instructions[: max(needed) + 1])
    for i in reversed(range(len(instructions))):
        if i in needed:
            needed.update(instructions[i].operand_nodes)
        else:
            instructions[i] = _UNUSED
    return program._replace(instructions=tuple(instructions), outputs=())
