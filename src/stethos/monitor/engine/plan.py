"""What the array engines work out about a program before they run it.

A ready specification has ten thousand instructions, and a short log takes less time to judge than
to plan. So the latest plans are kept, and a fleet of logs shares them.
"""

from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from stethos.runtime import _core, image
from stethos.runtime.program import Instruction, Program, lagging
from stethos.trace.trace import Samples

_KEPT_PLANS = 32
_UNUSED = Instruction("CONST", parameters=(0.0,))


class Task(NamedTuple):
    """An instruction that is no constant."""

    at: int
    node: Instruction
    operands: list[int]  # their positions
    spent: list[int]  # those of them that nothing later reads


class Plan(NamedTuple):
    """The instructions that some wanted ones need, which keep their positions."""

    constants: dict[int, Samples]
    tasks: list[Task]
    readers: dict[int, list[int]]
    lags: set[int]  # the instructions whose verdicts can depend on a later step
    image: bytes

    def machine(self) -> _core.Machine:
        """The C core with these instructions loaded, for arithmetic and blocks alone."""
        return _core.Machine(self.image)


class SameProgram:
    """A key that stands for this very program, since comparing two takes as long as planning."""

    def __init__(self, program: Program) -> None:
        self.program = program

    def __hash__(self) -> int:
        return id(self.program)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SameProgram) and other.program is self.program


def plan_for(program: Program, wanted: Collection[int] | None = None) -> Plan:
    """For the instructions at these positions, or for all."""
    return _plan(SameProgram(program), None if wanted is None else frozenset(wanted))


@lru_cache(_KEPT_PLANS)
def _plan(key: SameProgram, wanted: frozenset[int] | None) -> Plan:
    nodes = key.program.instructions
    readers: dict[int, list[int]] = {
        at: [] for at in (range(len(nodes)) if wanted is None else {0, *wanted})
    }
    loaded = [_UNUSED] * (max(readers) + 1)
    constants = {}
    tasks = []
    # From the last one back, so that an operand's first reader is the last to run.
    for at in reversed(range(len(loaded))):
        if at not in readers:
            continue
        node = nodes[at]
        loaded[at] = node._replace(capacity=0) if node.capacity else node
        if node.op == "CONST":
            constants[at] = np.array(node.parameters)
            continue
        operands = node.operand_nodes
        for operand in operands:
            readers.setdefault(operand, []).append(at)
        spent = [operand for operand in operands if readers[operand][0] == at]
        tasks.append(Task(at, node, operands, spent))
    tasks.reverse()
    bare = key.program._replace(instructions=tuple(loaded), outputs=())
    return Plan(
        constants, tasks, readers, lagging(bare.instructions), image.encode(bare, names=False)
    )
