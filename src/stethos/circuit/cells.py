"""The cells that a netlist may use without defining them, known by their names.

These are Yosys's own gates and flip-flops, and the simple cells that most libraries name alike.
"""

import re
from collections.abc import Callable, Mapping
from itertools import accumulate, groupby, pairwise
from string import ascii_uppercase

from stethos.circuit.design import FlatCircuit
from stethos.circuit.gates import (
    FALSE,
    TRUE,
    Gate,
    Logic,
    checked,
    chosen,
    joined,
    looked_up,
    negated,
)
from stethos.errors import InputError, Location

Pins = Mapping[str, Logic]
"""What each pin of an instance is connected to. One that is left open is left out."""

_DRIVE = r"(?:_?[xd](?:\d+|l)|_\d+)?"  # as in NAND2X1, NAND2_X1 and nand2_1
_VARIANT = r"(?:(?<=xor2)[ab]|(?<=xnor2)[ab])?"  # MCNC's; elsewhere a b marks an inverted pin
_SIMPLE = re.compile(rf"(n?and|n?or|xn?or|inv|not|buff?)(\d?){_VARIANT}{_DRIVE}", re.IGNORECASE)
_AND_OR = re.compile(rf"(aoi|oai)([1-9]{{2,4}}){_DRIVE}", re.IGNORECASE)
_FLIP_FLOP = re.compile(rf"dff(?:pos|neg)?{_DRIVE}", re.IGNORECASE)
_TIES = {"zero": FALSE, "one": TRUE, "_const0_": FALSE, "_const1_": TRUE}
_OUTPUT_PINS = ("Y", "Z", "ZN", "O", "X", "Q", "OUT")
_CLOCK_PINS = ("C", "CK", "CLK", "CP", "CLOCK")
_SUPPLY_PINS = ("VDD", "VSS", "VPWR", "VGND", "VPB", "VNB")
_YOSYS_STORAGE = re.compile(r"\$_([A-Z]+)_(?:([NP01]+)_)?")


def _both(*operands: Logic) -> Logic:
    return joined("and", operands)


def _either(*operands: Logic) -> Logic:
    return joined("or", operands)


def _multiplexer(selects: int) -> Callable[..., Logic]:
    return lambda *pins: looked_up(pins[:-selects], pins[-selects:])


# Each gate's input pins, and its function of them. The output is Y.
_YOSYS_GATES: dict[str, tuple[str, Callable[..., Logic]]] = {
    "$_BUF_": ("A", _both),
    "$_NOT_": ("A", negated),
    "$_AND_": ("AB", _both),
    "$_NAND_": ("AB", lambda a, b: negated(_both(a, b))),
    "$_OR_": ("AB", _either),
    "$_NOR_": ("AB", lambda a, b: negated(_either(a, b))),
    "$_XOR_": ("AB", lambda a, b: joined("xor", [a, b])),
    "$_XNOR_": ("AB", lambda a, b: negated(joined("xor", [a, b]))),
    "$_ANDNOT_": ("AB", lambda a, b: _both(a, negated(b))),
    "$_ORNOT_": ("AB", lambda a, b: _either(a, negated(b))),
    "$_MUX_": ("SAB", chosen),
    "$_NMUX_": ("SAB", lambda s, a, b: negated(chosen(s, a, b))),
    "$_MUX4_": ("ABCDST", _multiplexer(2)),
    "$_MUX8_": ("ABCDEFGHSTU", _multiplexer(3)),
    "$_MUX16_": ("ABCDEFGHIJKLMNOPSTUV", _multiplexer(4)),
    "$_AOI3_": ("ABC", lambda a, b, c: negated(_either(_both(a, b), c))),
    "$_OAI3_": ("ABC", lambda a, b, c: negated(_both(_either(a, b), c))),
    "$_AOI4_": ("ABCD", lambda a, b, c, d: negated(_either(_both(a, b), _both(c, d)))),
    "$_OAI4_": ("ABCD", lambda a, b, c, d: negated(_both(_either(a, b), _either(c, d)))),
}

# By family and length of suffix: the pin of each letter of the suffix, where v is the value of a
# reset; and the controls that act on D, the one that wins last.
_YOSYS_CONTROLS = {
    ("FF", 0): ("", ""),
    ("DFF", 1): ("C", ""),
    ("DFF", 3): ("CRv", "R"),
    ("DFFE", 2): ("CE", "E"),
    ("DFFE", 4): ("CRvE", "ER"),
    ("SDFF", 3): ("CRv", "R"),
    ("SDFFE", 4): ("CRvE", "ER"),
    ("SDFFCE", 4): ("CRvE", "RE"),
    ("DFFSR", 3): ("CSR", "SR"),
    ("DFFSRE", 4): ("CSRE", "ESR"),
    ("ALDFF", 2): ("CL", "L"),
    ("ALDFFE", 3): ("CLE", "EL"),
    ("DLATCH", 1): ("E", "E"),
    ("DLATCH", 3): ("ERv", "ER"),
    ("DLATCHSR", 3): ("ESR", "ESR"),
}


def is_flip_flop(kind: str) -> bool:
    """Whether a cell's name is that of a plain D flip-flop."""
    return bool(_FLIP_FLOP.fullmatch(kind))


def add_cell(design: FlatCircuit, kind: str, name: str, pins: Pins, where: Location) -> None:
    """Add an instance of a known cell. Without a name, it has its output's."""
    pins = {pin.upper(): net for pin, net in pins.items() if pin.upper() not in _SUPPLY_PINS}
    kind = kind.rpartition("__")[2] or kind  # without its library, as in sky130_fd_sc_hd__nand2_1
    kind = re.sub(r"^(?:clk(?=inv|buf)|([ao])(\d+)([ao]i))", r"\1\3\2", kind)  # a21oi is aoi21
    cell = _Cell(kind, pins, where)
    storage = _YOSYS_STORAGE.fullmatch(kind)
    if kind in _YOSYS_GATES:
        inputs, function = _YOSYS_GATES[kind]
        cell.allow(*inputs, "Y")
        if "Y" in pins:
            design.add_gate(cell.net("Y"), function(*map(cell.read, inputs)), where, name)
    elif storage and (storage[1], len(storage[2] or "")) in _YOSYS_CONTROLS:
        if "Q" in pins:
            design.add_flip_flop(
                cell.net("Q"), _captured(cell, storage[1], storage[2] or ""), where
            )
    elif is_flip_flop(kind):
        _add_flip_flop(design, cell, name)
    elif kind.lower() in _TIES:
        if output := cell.output_pin():
            design.add_gate(cell.net(output), _TIES[kind.lower()], where, name)
    elif simple := _SIMPLE.fullmatch(kind):
        _add_simple(design, cell, name, simple[1], simple[2])
    elif and_or := _AND_OR.fullmatch(kind):
        _add_and_or(design, cell, name, and_or[1].lower(), [*map(int, and_or[2])])
    else:
        cause = f"the cell {kind!r} is unknown; add its definition to the file, or map it to gates"
        raise InputError(cause, where)


class _Cell:
    def __init__(self, kind: str, pins: Pins, where: Location) -> None:
        self.kind = kind
        self.pins = pins
        self.where = where

    def allow(self, *known: str) -> None:
        for pin in self.pins:
            if pin not in known:
                cause = f"what the pin {pin} of {self.kind!r} does is unknown; add its definition"
                raise InputError(cause, self.where)

    def read(self, pin: str) -> Logic:
        if pin not in self.pins:
            raise InputError(f"the pin {pin} of {self.kind!r} is not connected", self.where)
        return self.pins[pin]

    def net(self, pin: str) -> str:
        net = self.read(pin)
        if not isinstance(net, str):
            raise InputError(f"the output {pin} of {self.kind!r} must be a net", self.where)
        return net

    def output_pin(self) -> str:
        outputs = [pin for pin in self.pins if pin in _OUTPUT_PINS]
        if len(outputs) != 1:
            cause = f"{self.kind!r} needs one output pin, called {' or '.join(_OUTPUT_PINS)}"
            raise InputError(cause, self.where)
        return outputs[0]


def _captured(cell: _Cell, family: str, suffix: str) -> Logic:
    letters, controls = _YOSYS_CONTROLS[family, len(suffix)]
    setting = dict(zip(letters, suffix, strict=True))
    value = cell.read("D")
    for pin in controls:
        is_active = cell.read(pin) if setting[pin] == "P" else negated(cell.read(pin))
        if pin == "E":
            value = chosen(is_active, cell.read("Q"), value)
        elif pin == "L":
            value = chosen(is_active, value, cell.read("AD"))
        else:
            is_set = pin == "S" or setting.get("v") == "1"
            value = chosen(is_active, value, TRUE if is_set else FALSE)
    return value


def _add_flip_flop(design: FlatCircuit, cell: _Cell, name: str) -> None:
    cell.allow("D", "Q", "QN", *_CLOCK_PINS)
    state = cell.net("Q") if "Q" in cell.pins or not name else name
    design.add_flip_flop(state, cell.read("D"), cell.where)
    if "QN" in cell.pins:
        design.add_gate(cell.net("QN"), negated(state), cell.where)


def _add_simple(design: FlatCircuit, cell: _Cell, name: str, kind: str, width: str) -> None:
    output = cell.output_pin()
    inputs = [pin for pin in cell.pins if pin != output]
    is_unary = kind.lower().startswith(("inv", "not", "buf"))
    if width and not is_unary and len(inputs) != int(width):
        raise InputError(f"{cell.kind!r} has {len(inputs)} inputs connected", cell.where)
    gate = checked(Gate(name or cell.net(output), kind, tuple(inputs), "", cell.where))
    design.add_gate(cell.net(output), gate.function(cell.pins), cell.where, name)


def _add_and_or(design: FlatCircuit, cell: _Cell, name: str, kind: str, sizes: list[int]) -> None:
    """Pins such as A1, A2 and B are grouped by their letter, and A, B and C in their order."""
    output = cell.output_pin()
    inputs = sorted(pin for pin in cell.pins if pin != output)
    groups = [list(pins) for _, pins in groupby(inputs, key=lambda pin: pin[:1])]
    if "".join(inputs) == ascii_uppercase[: sum(sizes)]:
        groups = [inputs[start:end] for start, end in pairwise([0, *accumulate(sizes)])]
    if sorted(map(len, groups)) != sorted(sizes):
        cause = f"the pins of {cell.kind!r} do not show which go together; add its definition"
        raise InputError(cause, cell.where)
    inner, outer = ("and", "or") if kind == "aoi" else ("or", "and")
    terms = (joined(inner, map(cell.read, pins)) for pins in groups)
    design.add_gate(cell.net(output), negated(joined(outer, terms)), cell.where, name)
