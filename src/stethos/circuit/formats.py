"""Netlists in the ISCAS format (.bench) and in BLIF."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from stethos._base.files import PathLike, read_text
from stethos._base.notices import warn
from stethos.circuit.cells import add_cell
from stethos.circuit.design import MAX_BYTES, UNKNOWN, FlatCircuit, at, check_hierarchy
from stethos.circuit.gates import (
    FALSE,
    MAX_TABLE_INPUTS,
    TRUE,
    Gate,
    Logic,
    bits_of,
    chosen,
    joined,
    looked_up,
    negated,
)
from stethos.circuit.schematic import Parts
from stethos.errors import InputError, Location, suggest

# The ISCAS netlist format (.bench), which has one statement a line, with ABC's additions.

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


def read_bench(path: PathLike) -> Parts:
    """The netlist in a .bench file."""
    return parse_bench(read_text(path, MAX_BYTES), Path(path).stem, str(path))


def parse_bench(text: str, name: str, file: str) -> Parts:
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


# The Berkeley Logic Interchange Format (.blif), as SIS, ABC and Yosys write it.
#
# Each `.names` table is one gate, called after its output. The first model is the circuit.

_PARTS = (".names", ".latch", ".subckt", ".gate", ".conn", ".barbuf", ".blackbox")
_PORTS = (".inputs", ".outputs", ".clock", ".input", ".output")
# Timing, area and annotations, none of which changes a function.
_IGNORED = (".attr", ".param", ".area", ".delay", ".wire_load_slope", ".wire", ".cycle")
_IGNORED_STARTS = (".default_", ".input_", ".output_", ".max_input_", ".clock_event", ".and_gate_")
_ESCAPE = re.compile(r"(?<![^\s=])\\(?=\d)")  # Yosys writes the name 1a as \1a
_LATCH_KINDS = ("fe", "re", "ah", "al", "as")


@dataclass
class _Command:
    keyword: str
    words: list[str]
    where: Location
    rows: list[tuple[list[str], Location]] = field(default_factory=list)  # of a table
    name: str = ""  # from .cname


@dataclass
class _Model:
    inputs: dict[str, Location] = field(default_factory=dict)
    outputs: dict[str, Location] = field(default_factory=dict)
    parts: list[_Command] = field(default_factory=list)

    @property
    def is_black_box(self) -> bool:
        return any(part.keyword == ".blackbox" for part in self.parts)


def read_blif(path: PathLike) -> Parts:
    """The netlist in a BLIF file, flattened."""
    text = read_text(path, MAX_BYTES)
    models = _models(_commands(text, str(path)))
    if not models:
        raise InputError("there is no .model", Location(str(path)))
    contents = {
        name: [part.words[0] if _is_instance(part) else part.keyword for part in model.parts]
        for name, model in models.items()
    }
    used = set().union(*contents.values())
    # Yosys puts the circuit first only if it was told which module that is.
    top = next((name for name in models if name not in used), next(iter(models)))
    check_hierarchy(top, contents, Location(str(path)))
    design = FlatCircuit(Path(path).stem, str(path))
    design.inputs |= models[top].inputs
    design.outputs |= models[top].outputs
    _BlifFlattener(design, models).add(models[top], "", {})
    return design.netlist(asks_for_stuck_at(text))


def _is_instance(part: _Command) -> bool:
    return part.keyword in (".subckt", ".gate")


def _lines(text: str, file: str) -> Iterator[tuple[list[str], Location]]:
    """The words of each line, where a backslash at its end joins the next."""
    words: list[str] = []
    first = 1
    for number, line in enumerate([*text.split("\n"), ""], 1):
        if UNKNOWN in line:
            raise InputError("this is not text", Location(file, number))
        if not words:
            first = number
        content = line.partition("#")[0].rstrip()
        words += _ESCAPE.sub("", content.removesuffix("\\")).split()
        if words and not content.endswith("\\"):
            yield words, Location(file, first)
            words = []


def _commands(text: str, file: str) -> list[_Command]:
    commands: list[_Command] = []
    for words, where in _lines(text, file):
        if words[0].startswith("."):
            commands.append(_Command(words[0].lower(), words[1:], where))
        elif commands and commands[-1].keyword == ".names":
            commands[-1].rows.append((words, where))
        else:
            raise InputError(f"{words[0][:60]!r} is no command, and follows no .names", where)
    return commands


def _models(commands: list[_Command]) -> dict[str, _Model]:
    models: dict[str, _Model] = {}
    model = None
    for command in commands:
        keyword, words, where = command.keyword, command.words, command.where
        if keyword == ".end":
            model = None
            continue
        if keyword == ".model" or model is None:
            name = words[0] if keyword == ".model" and words else ""
            if name in models or (models and not name):
                raise InputError("each further .model needs a name of its own", where)
            model = models[name] = _Model()
        if keyword in _PORTS:
            ports = model.outputs if keyword.startswith(".output") else model.inputs
            ports |= dict.fromkeys(words, where)
        elif keyword in _PARTS:
            if not words and keyword != ".blackbox":
                raise InputError(f"{keyword} names nothing", where)
            model.parts.append(command)
        elif keyword == ".cname" and words and model.parts:
            model.parts[-1].name = words[0]
        elif keyword == ".exdc":
            warn(f"{where}: the don't-care network is left out, since it is not in the circuit")
            model = _Model()
        elif keyword not in (".model", *_IGNORED) and not keyword.startswith(_IGNORED_STARTS):
            hint = suggest(keyword[:60], [*_PARTS, *_PORTS, ".model", ".end"])
            raise InputError(f"{keyword[:60]!r} is no command of a netlist{hint}", where)
    return models


class _BlifFlattener:
    def __init__(self, design: FlatCircuit, models: dict[str, _Model]) -> None:
        self._design = design
        self._models = {name: model for name, model in models.items() if not model.is_black_box}

    def add(self, model: _Model, prefix: str, bound: dict[str, str]) -> None:
        """Add a model's parts. `bound` has the outer net of each port."""

        def net(name: str) -> str:
            return bound.get(name) or prefix + name

        design = self._design
        instances: dict[str, int] = {}
        for part in model.parts:
            name = part.name and prefix + part.name
            if part.keyword == ".names":
                *inputs, output = map(net, part.words)
                design.add_gate(output, _table(inputs, part.rows), part.where, name)
            elif part.keyword == ".latch":
                captured = _captured(part, net)
                design.add_flip_flop(net(part.words[1]), captured, part.where)
            elif _is_instance(part):
                kind = part.words[0]
                pins = _pins(part, net)
                if kind not in self._models:
                    add_cell(design, kind, name, pins, part.where)
                    continue
                instances[kind] = instances.get(kind, 0) + 1
                self._instance(part, name or f"{prefix}{kind}_{instances[kind]}", pins)
            elif part.keyword != ".blackbox":
                if len(part.words) != 2:
                    raise InputError(f"{part.keyword} joins two nets", part.where)
                design.add_gate(net(part.words[1]), net(part.words[0]), part.where)

    def _instance(self, part: _Command, name: str, pins: dict[str, str]) -> None:
        kind = part.words[0]
        model = self._models[kind]
        ports = model.inputs | model.outputs
        for pin in pins:
            if pin not in ports:
                raise InputError(f"{kind!r} has no port {pin!r}{suggest(pin, ports)}", part.where)
        self.add(model, name + ".", pins)


def _pins(part: _Command, net: Callable[[str], str]) -> dict[str, str]:
    pins = {}
    for word in part.words[1:]:
        pin, equals, name = word.partition("=")
        if not equals or pin in pins:
            raise InputError(f"{word[:60]!r} is not a further pin=net", part.where)
        if name:
            pins[pin] = net(name)
    return pins


def _captured(part: _Command, net: Callable[[str], str]) -> Logic:
    """What a .latch takes. One that is active high or low keeps its value while it is shut."""
    options = part.words[2:]
    kind = control = ""
    if len(options) >= 2 and options[0].lower() in _LATCH_KINDS:
        kind, control, *options = options
    if len(part.words) < 2 or options not in ([], ["0"], ["1"], ["2"], ["3"]):
        raise InputError("expected .latch INPUT OUTPUT [KIND CLOCK] [FIRST-VALUE]", part.where)
    data, state = map(net, part.words[:2])
    if kind.lower() not in ("ah", "al") or control == "NIL":
        return data
    is_open = net(control) if kind.lower() == "ah" else negated(net(control))
    return chosen(is_open, state, data)


def _table(inputs: list[str], rows: list[tuple[list[str], Location]]) -> Logic:
    """The function that is 1 on just these rows or, if they end in 0, on all the others."""
    cubes = []
    result = rows[0][0][-1] if rows else "1"
    for words, where in rows:
        pattern = "".join(words[:-1])
        if len(pattern) != len(inputs) or pattern.strip("01-") or words[-1] not in ("0", "1"):
            cause = f"a row has one of 0, 1 and - for each of {len(inputs)} inputs, then 0 or 1"
            raise InputError(cause, where)
        if words[-1] != result:
            raise InputError("the rows of a table must all end in 1, or all in 0", where)
        stated = [(net, digit) for net, digit in zip(inputs, pattern, strict=True) if digit != "-"]
        cubes.append(
            joined("and", (net if digit == "1" else negated(net) for net, digit in stated))
        )
    return joined("or", cubes) if result == "1" else negated(joined("or", cubes))
