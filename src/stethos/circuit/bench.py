"""The ISCAS netlist format (.bench), which has one statement a line, with ABC's additions."""

import re
from pathlib import Path

from stethos._base.files import PathLike, read_text
from stethos.circuit.design import MAX_BYTES, FlatCircuit, at
from stethos.circuit.gates import Gate
from stethos.circuit.logic import FALSE, MAX_TABLE_INPUTS, TRUE, bits_of, looked_up
from stethos.circuit.netlist import Netlist
from stethos.errors import InputError, Location

_NET = r"[^\s(),=\0]+"
_NETS = rf"\(\s*({_NET}(?:\s*,\s*{_NET})*)\s*\)"
_PORT = re.compile(rf"(INPUT|OUTPUT)\s*\(\s*({_NET})\s*\)", re.IGNORECASE)
_GATE = re.compile(rf"({_NET})\s*=\s*(\w+)\s*{_NETS}")
_TABLE = re.compile(rf"({_NET})\s*=\s*LUT\s+0x([0-9a-f]+)\s*{_NETS}", re.IGNORECASE)
_CONSTANT = re.compile(rf"({_NET})\s*=\s*(vdd|gnd)", re.IGNORECASE)
_STUCK_AT = re.compile(r"(?:#|//)\s*faults\s*:\s*stuck[- ]?at\s*$", re.IGNORECASE | re.MULTILINE)


def asks_for_stuck_at(text: str) -> bool:
    """Whether a netlist's text has the comment that chooses stuck-at faults."""
    return bool(_STUCK_AT.search(text))


def read_bench(path: PathLike) -> Netlist:
    """The netlist in a .bench file."""
    return parse_bench(read_text(path, MAX_BYTES), Path(path).stem, str(path))


def parse_bench(text: str, name: str, file: str) -> Netlist:
    """The netlist in a .bench text. Errors name `file`."""
    design = FlatCircuit(name, file)
    for number, line in enumerate(text.split("\n"), 1):
        statement = line.partition("#")[0].strip()
        where = Location(file, number)
        if gate := _GATE.fullmatch(statement):
            _add_gate(design, Gate(gate[1], gate[2], _nets(gate[3]), gate[1], where), where)
        elif port := _PORT.fullmatch(statement):
            ports = design.inputs if port[1].upper() == "INPUT" else design.outputs
            ports[port[2]] = where
        elif table := _TABLE.fullmatch(statement):
            inputs = _nets(table[3])
            entries = bits_of(int(table[2], 16), 1 << min(len(inputs), MAX_TABLE_INPUTS))
            with at(where):
                design.add_gate(table[1], looked_up(entries, inputs), where)
        elif constant := _CONSTANT.fullmatch(statement):
            design.add_gate(constant[1], TRUE if constant[2].lower() == "vdd" else FALSE, where)
        elif statement:
            cause = f"{statement[:60]!r} is not INPUT(a), OUTPUT(y) or a gate such as y = AND(a, b)"
            raise InputError(cause, where)
    return design.netlist(asks_for_stuck_at(text))


def _nets(listed: str) -> tuple[str, ...]:
    return tuple(net.strip() for net in listed.split(","))


def _add_gate(design: FlatCircuit, gate: Gate, where: Location) -> None:
    if gate.kind.upper() not in ("DFF", "DFFRSE"):
        design.add_primitive(gate)
    elif set(gate.inputs[1:]) <= {"gnd"}:  # ABC writes its unused controls so
        design.add_flip_flop(gate.output, gate.inputs[0], where)
    else:
        raise InputError(f"the flip-flop {gate.name!r} may read only its data", where)
