"""A netlist in other forms: as a DXF catalog, and as a `Model`."""

import re

from stethos.circuit.design import at
from stethos.circuit.gates import (
    COMPLEX,
    FAULTY,
    STUCK_AT,
    Gate,
    Logic,
    Operation,
    checked,
    parse_logic,
)
from stethos.circuit.schematic import Parts, Schematic
from stethos.errors import InputError, Location
from stethos.model import And, Formula, Is, Model, ModelBuilder, Or
from stethos.system import Catalog

# Netlists as DXF catalogs, where the pins of a gate g are the wires g.o, g.i1, g.i2 and so on.

# A gate that shares its name with a sensor is written with a type such as nand2_2.
_TYPE = re.compile(r"(.*?)(\d{0,6})(?:_\d+)?", re.DOTALL)
_PIN = re.compile(r"(.+)\.(o|i\d+)")
_NOT_GATES = ("port", "probe", "wire")


def parts_of(catalog: Catalog, where: Location) -> Parts:
    """The circuit that a DXF catalog describes."""
    pins = _pins(catalog, where)
    gates = [
        _gate(name, type, pins.get(name, {}), where)
        for name, type in catalog.types.items()
        if name in pins or name in catalog.fault_modes or type not in _NOT_GATES
    ]
    if not gates:
        raise InputError("the catalog has no gates", where)
    modes = {frozenset(catalog.fault_modes.get(gate.name, ())) for gate in gates}
    if modes not in ({frozenset([FAULTY])}, {frozenset(STUCK_AT)}):
        cause = f"all gates must have the fault mode {FAULTY}, or all {' and '.join(STUCK_AT)}"
        raise InputError(cause, where)
    driven = {gate.output for gate in gates}
    outputs = {net: None for net in catalog.sensors if net in driven or re.fullmatch(r"o\d+", net)}
    inputs = [net for net in catalog.sensors if net not in outputs or re.fullmatch(r"i\d+", net)]
    if all(gate.name == gate.output for gate in gates):  # from a .bench file, with any names
        inputs = [net for net in catalog.sensors if net not in driven]
        outputs = {net: None for net in outputs if net in driven}
    return Parts(catalog.name, inputs, outputs, gates, stuck_at=frozenset(STUCK_AT) in modes)


def _pins(catalog: Catalog, where: Location) -> dict[str, dict[str, str]]:
    """For each gate, the net at each pin."""
    pins: dict[str, dict[str, str]] = {}
    for ends in catalog.connections:
        wire, net = ends if catalog.types[ends[0]] == "wire" else ends[::-1]
        pin = _PIN.fullmatch(wire)
        is_pin = pin and pin[1] in catalog.types and catalog.types[wire] == "wire"
        if not pin or not is_pin or catalog.types[net] == "wire":
            cause = f"this is no circuit: {ends[0]!r} to {ends[1]!r} joins no gate's pin to a net"
            raise InputError(cause, where)
        if (other := pins.setdefault(pin[1], {}).setdefault(pin[2], net)) != net:
            raise InputError(f"the pin {wire!r} is on two nets, {other!r} and {net!r}", where)
    return pins


def _gate(name: str, type: str, pins: dict[str, str], where: Location) -> Gate:
    parts = _TYPE.fullmatch(type)
    assert parts
    logic = None
    if parts[1].endswith(")"):
        with at(where):
            logic = parse_logic(parts[1])
    kind = COMPLEX if logic else checked(Gate(name, parts[1], ("",), "", where)).kind
    width = len(pins) - 1 if logic else int(parts[2] or max(len(pins) - 1, 1))
    wanted = ["o", *(f"i{i + 1}" for i in range(width))]
    for pin in [*wanted, *pins]:
        if pin not in pins:
            raise InputError(f"the pin {name}.{pin} is not connected", where)
    if len(pins) > len(wanted):
        raise InputError(f"the {type} {name!r} has {len(pins) - 1} inputs", where)
    return Gate(name, kind, tuple(pins[pin] for pin in wanted[1:]), pins["o"], where, logic)


# A netlist as a `Model`, with a variable for each net and a component for each gate.

_VALUES = ("false", "true")
_FAULT_PROBABILITY = 0.01


def model_of(netlist: Schematic) -> Model:
    """The model that has this netlist's behaviour and fault modes."""
    builder = ModelBuilder(netlist.name)
    graph = netlist.graph
    for number, net in enumerate(graph.nets):
        declare = builder.observable if net in netlist.catalog.sensors else builder.variable
        declare(net, _VALUES, is_input=number in graph.sources)
    for gate in netlist.gates:
        part = builder.component(gate.name, type=gate.kind, initial="healthy")
        part.mode("healthy", Is(gate.output, "true").iff(_formula(gate.function())))
        if netlist.stuck_at:
            for mode, value in zip(STUCK_AT, _VALUES, strict=True):
                part.fault(mode, Is(gate.output, value), _FAULT_PROBABILITY)
        else:
            part.fault(FAULTY, probability=_FAULT_PROBABILITY)
    return builder.build()


def _formula(logic: Logic) -> Formula:
    if not isinstance(logic, Operation):
        return Is(str(logic), "true")
    operands = tuple(map(_formula, logic.operands))
    if logic.operator == "not":
        return ~operands[0]
    if logic.operator == "mux":
        select, low, high = operands
        return Or((And((~select, low)), And((select, high))))
    if logic.operator == "xor" and operands:
        return _parity(operands)
    return And(operands) if logic.operator == "and" else Or(operands)


def _parity(inputs: tuple[Formula, ...]) -> Formula:
    half = len(inputs) // 2
    return _parity(inputs[:half]).iff(~_parity(inputs[half:])) if half else inputs[0]
