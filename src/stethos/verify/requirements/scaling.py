"""Long windows make long stretches, so a log is first sought on a coarser clock.

What is found there is only a guess, until the batch engine has run the real program on it.
"""

import math
from collections.abc import Collection, Mapping

import numpy as np

from stethos.monitor import planes
from stethos.monitor.batch import Batch, End
from stethos.runtime.program import TRUE, UNBOUNDED, Program, node_of, opposite
from stethos.trace.trace import Samples

TEMPORAL = ("NEXT", "UNTIL", "BEFORE", "SINCE")
COARSE_REACH = 6
"""How many steps of the coarser clock the windows span."""


def coarser(program: Program, factor: int) -> Program:
    """The program with each window divided by a factor, and rounded up."""
    instructions = tuple(
        node._replace(bound=math.ceil(node.bound / factor))
        if node.op in TEMPORAL and node.bound != UNBOUNDED
        else node
        for node in program.instructions
    )
    return program._replace(instructions=instructions)


def verdicts_on(
    program: Program, samples: Mapping[int, Samples], steps: int, end: End, wanted: Collection[int]
) -> dict[int, Samples]:
    """The wanted references' verdicts on a log's first steps. An input that it lacks is 0."""
    inputs = [samples.get(at, np.zeros(steps))[:steps] for at in range(len(program.inputs))]
    batch = Batch(program, {node_of(reference) for reference in wanted})
    batch.feed(inputs, steps)
    batch.close(end)
    return {r: planes.unpacked(batch.read(r, 0, steps), steps) for r in wanted}


def least_delay(program: Program, reference: int) -> int:
    """How many later steps an open log needs, at the very least, to make a reference true."""
    delays: list[int] = []  # by reference
    for node in program.instructions:
        true = [delays[operand] for operand in node.operands]
        false = [delays[opposite(operand)] for operand in node.operands]
        if node.op == "AND":
            delays += [max(true), min(false)]
        elif node.op == "NEXT":
            delays += [node.bound + true[0], node.bound + false[0]]
        elif node.op == "UNTIL":
            delays += [true[1], false[1] + (node.bound if node.operands[0] == TRUE else 0)]
        else:
            delays += [0, 0]
    return delays[reference]
