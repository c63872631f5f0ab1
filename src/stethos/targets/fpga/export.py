"""The processor as Verilog, and a specification as its program."""

import json
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from stethos._base.files import PathLike
from stethos._base.outputs import write_whole
from stethos.errors import InputError, import_extra
from stethos.runtime.program import Program
from stethos.targets.fpga import isa
from stethos.targets.fpga.assembler import assemble, input_scale
from stethos.targets.fpga.hybrid import export_host, split
from stethos.targets.fpga.isa import Capacities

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
    if not all(2 <= each <= MAX_CAPACITY for each in capacities):
        raise InputError(f"each capacity must be between 2 and {MAX_CAPACITY:,}")
    whole = program
    program, fed = split(whole)
    words, cycles, posterior_error, needs = assemble(program, capacities)
    watched = [each for network in program.networks for each in network.watched]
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
            {"name": each.name, "role": each.role, "scale": float(input_scale(program, i))}
            for i, each in enumerate(program.inputs)
        ],
        "strings": program.strings,
        "requirements": [each.name for each in program.requirements],
        "posteriors": [[each.name, state] for each in watched for state in each.states],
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


def samples_text(program: Program, rows: Iterable[Sequence[float]]) -> str:
    """Input values, a row a step and in the program's order, as the testbench reads them."""
    scales, lines = [float(input_scale(program, i)) for i in range(len(program.inputs))], []
    for row in rows:
        cells = [str(len(scales))]
        for signal, value, scale in zip(program.inputs, row, scales, strict=True):
            if abs(value / scale) >= 2 ** (isa.INPUT_BITS - 1) - 0.5:
                raise InputError(
                    f"{signal.name} = {value} is outside the processor's number format"
                )
            cells.append("0 0" if value != value else f"1 {round(value / scale)}")
        lines.append(" ".join(cells) + "\n")
    return "".join(lines)
