"""A specification in two halves: C computes what the FPGA cannot, and feeds it as inputs."""

import sys
from collections.abc import Sequence
from pathlib import Path

from stethos._base.outputs import write_whole
from stethos.runtime.program import Input, Instruction, Network, Program, Watched
from stethos.spec.slices import sliced
from stethos.targets.c_export import export_c
from stethos.targets.fpga.assembler import UnsupportedNumberError, assemble
from stethos.targets.fpga.isa import Capacities

_NO_LIMITS = Capacities(*[sys.maxsize] * len(Capacities._fields))


def split(program: Program) -> tuple[Program, list[int]]:
    """The processor's half, and the instruction of `program` that each of its inputs is.

    Where the processor can do it all, that is the program itself, and the list is empty.
    """
    rest = program
    while (node := _first_unsupported(rest)) is not None:
        instructions = list(rest.instructions)
        instructions[node] = Instruction("INPUT", bound=len(rest.inputs))
        inputs = (*rest.inputs, Input(fed_name(program, node), "float", (), 0, len(rest.inputs)))
        rest = rest._replace(instructions=tuple(instructions), inputs=inputs)
    return (program, []) if rest is program else _pruned(rest)


def fed_name(program: Program, node: int) -> str:
    """An input's own name, or the operation and place of what C computes."""
    instruction = program.instructions[node]
    if instruction.op == "INPUT":
        return program.inputs[instruction.bound].name
    return f"{instruction.op.lower()}#{node}"


def _first_unsupported(program: Program) -> int | None:
    try:
        assemble(program, _NO_LIMITS)
    except UnsupportedNumberError as error:
        return error.node
    return None


def _pruned(program: Program) -> tuple[Program, list[int]]:
    """The program without the instructions and inputs that only C needs."""
    posteriors = [n for net in program.networks for each in net.watched for n in each.nodes]
    part = sliced(program, program.outputs[: len(program.requirements)], posteriors)
    fed = [old for old in part.nodes if program.instructions[old].op == "INPUT"]
    instructions = list(part.program.instructions)
    for position, old in enumerate(fed):
        instructions[part.nodes[old]] = Instruction("INPUT", bound=position)

    def moved(watched: Watched) -> Watched:
        return watched._replace(nodes=tuple(part.nodes[node] for node in watched.nodes))

    logic = part.program._replace(
        instructions=tuple(instructions),
        inputs=tuple(program.inputs[program.instructions[old].bound] for old in fed),
        requirements=program.requirements,
        networks=tuple(
            Network(each.name, tuple(map(moved, each.watched)), ()) for each in program.networks
        ),
    )
    return logic, fed


def export_host(
    program: Program, fed: Sequence[int], scales: Sequence[float] | None, folder: Path
) -> None:
    """Write the C that computes the `fed` instructions. Without `scales`, they go as doubles."""
    part = sliced(program, (), fed)
    # As the states of a watched node, they get names in the header and lines under --health.
    feed = Watched("feed", tuple(map(str, range(len(fed)))), tuple(part.nodes[n] for n in fed))
    export_c(part.program._replace(networks=(Network("feed", (feed,), ()),)), folder / "host")
    lines = [
        f"#define FEED_INPUTS {len(fed)}",
        f"#define FEED_DOUBLES {int(scales is None)}",
        f"#define FEED_SCALES {{{', '.join(map(repr, scales or [1.0] * len(fed)))}}}",
    ]
    write_whole(folder / "feed.h", "\n".join(lines) + "\n")
    write_whole(folder / "feed.c", Path(__file__).with_name("feed.c").read_bytes())
