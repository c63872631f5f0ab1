"""An image's ports: its inputs and outputs in a form that a few lines of C can read."""

import math
from collections.abc import Iterator

from stethos.runtime.program import Program, Watched

FIELDS = 6


def ports(program: Program) -> Iterator[tuple[object, ...]]:
    period = float(program.period or 0)
    yield (
        "table",
        program.declared_inputs,
        period,
        program.has_c_bools or None,
        program.restart_steps,
    )
    read = {node.bound for node in program.instructions if node.op == "INPUT"}
    for position, signal in enumerate(program.inputs):
        default = signal.default
        if default is None and (signal.group or position not in read):
            default = math.nan  # a table may lack an instance, and what only a measure reads
        kind = signal.kind if signal.role == "level" else signal.role
        yield "input", signal.name, kind, signal.position, signal.order, default
        for column, times, over, test, operand, _ in signal.sources:
            marked = f'"{operand}' if isinstance(operand, str) else operand
            yield "source", column, times, over, test, marked
        yield from (("member", *member) for member in signal.members)
    yield from (("kept", i) for i, signal in enumerate(program.inputs) if signal.is_kept)
    for i, requirement in enumerate(program.requirements):
        if requirement.settled is not None:
            yield "settled", i, requirement.settled
    yield from (("string", text) for text in program.strings)
    for i, each_requirement in enumerate(program.requirements):
        name, number, level = each_requirement.name, each_requirement.number, each_requirement.level
        if not each_requirement.contract:
            yield "output", i, number, level
            continue
        assumption, conjunction = each_requirement.contract
        yield "output", assumption, number, "", "inactive", name
        yield "output", i, number + 1, level, "invalid", name
        yield "output", conjunction, number + 2, "", "verified", name
    for node, written in zip(watched(program), watched(program.written or program), strict=True):
        for fields in zip(node.states, node.nodes, written.nodes, strict=True):
            yield "posterior", node.name, *fields


def watched(program: Program) -> list[Watched]:
    """The nodes whose posteriors the program gives."""
    return [node for network in program.networks for node in network.watched]


def encode_ports(program: Program) -> bytes:
    """Six strings a port, each ended by a zero byte, and then one more zero byte."""
    fields = (field for port in ports(program) for field in (*port, *[None] * FIELDS)[:FIELDS])
    texts = ("" if field is None else str(field).replace("\0", " ") for field in fields)
    return "".join(f"{text}\0" for text in texts).encode() + b"\0"
