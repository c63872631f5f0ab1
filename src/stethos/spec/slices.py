"""Parts of a program that run by themselves."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from stethos.runtime.program import Instruction, Program, is_block, is_negated, node_of
from stethos.spec.size import sized

BLOCK_COST = 8
"""A filter's time in comparisons: between the stream's and the batch's, on bench_parallel.py."""


class ProgramPart(NamedTuple):
    """A program without names, which reads the same inputs as the one that it is cut from."""

    program: Program
    nodes: dict[int, int]  # each kept instruction's new position, by its old one

    def reference(self, old: int) -> int:
        """What a reference of the whole program is here."""
        return 2 * self.nodes[node_of(old)] + is_negated(old)


def needed(instructions: Sequence[Instruction], roots: Iterable[int]) -> set[int]:
    """These instructions, all that they read, and the first, which every program starts with."""
    reached: set[int] = set()
    waiting = [0, *roots]
    while waiting:
        node = waiting.pop()
        if node not in reached:
            reached.add(node)
            waiting += instructions[node].operand_nodes
    return reached


def sliced(program: Program, outputs: Sequence[int], numbers: Iterable[int] = ()) -> ProgramPart:
    """What it takes to compute these references as outputs, and these numeric instructions."""
    kept = sorted(
        needed(program.instructions, [*(node_of(output) for output in outputs), *numbers])
    )
    part = ProgramPart(program, {old: new for new, old in enumerate(kept)})
    instructions = tuple(
        node._replace(operands=tuple(map(part.reference, node.operands)), capacity=0)
        for node in (program.instructions[old] for old in kept)
    )
    bare = Program(
        program.source,
        sized(instructions),
        tuple(map(part.reference, outputs)),
        program.inputs,
        strings=program.strings,
        period=program.period,
        declared_inputs=program.declared_inputs,
    )
    return part._replace(program=bare)


def shares(program: Program, count: int) -> list[list[int]]:
    """The outputs' positions, in at most `count` groups that take about equal work.

    The costliest go first, each to the group that then has the least. What two groups both need is
    computed twice, so that they never wait for each other.
    """
    costs = [_cost(node) for node in program.instructions]

    def work(nodes: Iterable[int]) -> int:
        return sum(costs[node] for node in nodes)

    needs = [needed(program.instructions, [node_of(output)]) for output in program.outputs]
    groups: list[list[int]] = [[] for _ in range(min(count, len(needs)))]
    held: list[set[int]] = [set() for _ in groups]
    loads = [0] * len(groups)
    for output in sorted(range(len(needs)), key=lambda output: -work(needs[output])):
        grown = [
            load + work(needs[output] - nodes) for load, nodes in zip(loads, held, strict=True)
        ]
        best = grown.index(min(grown))
        groups[best].append(output)
        held[best] |= needs[output]
        loads[best] = grown[best]
    return [sorted(group) for group in groups if group] or [[]]


def _cost(node: Instruction) -> int:
    """About how many comparisons take as long as this instruction."""
    if node.op in ("INPUT", "CONST", "ITEM", "ROW"):
        return 0
    if node.op in ("HEALTH", "PRODUCT"):
        return len(node.parameters)
    return BLOCK_COST if is_block(node.op) else 1
