"""The processor as Verilog, and a specification as its program."""

import json
import sys
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from stethos._base.files import PathLike
from stethos._base.outputs import write_whole
from stethos.errors import InputError, import_extra
from stethos.runtime.program import Input, Instruction, Network, Program, Watched
from stethos.spec.slices import sliced
from stethos.targets.c_export import export_c
from stethos.targets.fpga import isa
from stethos.targets.fpga.assembler import UnsupportedNumberError, assemble, input_scale
from stethos.targets.fpga.isa import Capacities

# A specification in two halves: C computes what the FPGA cannot, and feeds it as inputs.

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
    posteriors = [n for net in program.networks for watched in net.watched for n in watched.nodes]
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
            Network(network.name, tuple(map(moved, network.watched)), ())
            for network in program.networks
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


# The processor as Verilog, and a specification as its program.

MAX_CAPACITY = 1 << 18


@lru_cache(maxsize=2)
def processor_verilog(capacities: Capacities) -> str:
    """It depends on the capacities alone."""
    backend = import_extra("amaranth.back.verilog", "fpga")
    from stethos.targets.fpga.processor import build

    design, ports = build(capacities)
    return str(
        backend.convert(design, name="stethos_monitor", ports=list(ports.values()), emit_src=False)
    )


def export_verilog(program: Program, folder: PathLike, capacities: Capacities) -> dict[str, Any]:
    """Gives the cycles for a step, the number formats' errors, and the capacities in use."""
    if not all(2 <= capacity <= MAX_CAPACITY for capacity in capacities):
        raise InputError(f"each capacity must be between 2 and {MAX_CAPACITY:,}")
    whole = program
    program, fed = split(whole)
    words, cycles, posterior_error, needs = assemble(program, capacities)
    watched = [watched_node for network in program.networks for watched_node in network.watched]
    facts = {
        "worst_step_cycles": cycles,
        "input_error": 2.0 ** -(isa.FRACTION_BITS + 1),
        "input_limit": 2 ** (isa.INPUT_BITS - isa.FRACTION_BITS - 1),
        "posterior_error": posterior_error,
        "uses": needs._asdict(),
        "capacities": capacities._asdict(),
        "computed_in_c": sum(whole.instructions[node].op != "INPUT" for node in fed),
    }
    ports = {
        "version": 1,
        "inputs": [
            {"name": signal.name, "role": signal.role, "scale": float(input_scale(program, i))}
            for i, signal in enumerate(program.inputs)
        ],
        "strings": program.strings,
        "requirements": [requirement.name for requirement in program.requirements],
        "posteriors": [[node.name, state] for node in watched for state in node.states],
    }
    bits = {
        "WORD_BITS": sum(capacities.fields.values()),
        "ADDRESS_BITS": capacities.fields["a"],
        "INPUT_ADDRESS_BITS": (capacities.inputs - 1).bit_length(),
    }
    files = {
        "stethos_monitor.v": processor_verilog(capacities),
        "capacities.vh": "".join(f"`define {name} {value}\n" for name, value in bits.items()),
        "testbench.v": Path(__file__).with_name("testbench.v").read_text("utf-8"),
        "program.hex": "".join(f"{word.packed(capacities):x}\n" for word in words),
        "program.json": json.dumps(ports | facts, indent=2) + "\n",
    }
    for name, text in files.items():
        write_whole(Path(folder) / name, text)
    if fed:
        scales = [float(input_scale(program, i)) for i in range(len(fed))]
        export_host(whole, fed, scales, Path(folder))
    return facts
