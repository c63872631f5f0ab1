"""From Verilog's modules to one flat design.

A gate is a primitive, a cell, or one bit of an `assign`. An instance gives it its name, and
otherwise its output does.
"""

from pathlib import Path

from lark import Tree

from stethos._base.files import PathLike, read_text
from stethos.circuit.cells import add_cell, is_flip_flop
from stethos.circuit.design import UNKNOWN, FlatCircuit, at, check_hierarchy
from stethos.circuit.formats import asks_for_stuck_at
from stethos.circuit.gates import Gate, Logic, checked, chosen, looked_up, numbered
from stethos.circuit.schematic import Parts
from stethos.circuit.verilog.expressions import InstanceScope, bit_names
from stethos.circuit.verilog.syntax import Module, Syntax, name_of, parse_modules, place_of
from stethos.errors import InputError, Location, suggest

MAX_BYTES = 16 << 20

_PRIMITIVES = ("and", "nand", "or", "nor", "xor", "xnor", "not", "buf")
_SWITCHES = frozenset(["nmos", "pmos", "cmos", "tranif0", "tranif1"])
_ISCAS_FLIP_FLOP = ["CK", "Q", "D"]

Connections = dict[str, Syntax]


def read_verilog(path: PathLike) -> Parts:
    """The netlist of the module that no other one in the file uses."""
    file = str(path)
    text = read_text(path, MAX_BYTES)
    modules = parse_modules(text, file)
    top = _top(modules, Path(path))
    check_hierarchy(top.name, {name: module.cells() for name, module in modules.items()}, top.where)
    design = FlatCircuit(Path(path).stem, file)
    for port in top.ports:
        direction = top.directions[port]
        if direction == "inout":
            raise InputError(f"the port {port!r} is an inout, which no gate can drive", top.where)
        ports = design.inputs if direction == "input" else design.outputs
        bits = bit_names(top, port)
        design.count_part(top.where, len(bits))
        ports |= dict.fromkeys(bits, top.where)
    try:
        _Flattener(design, modules).add(InstanceScope(top, "", {}))
    except RecursionError:
        raise InputError("an expression or a block is nested too deeply", Location(file)) from None
    return design.netlist(asks_for_stuck_at(text))


def _top(modules: dict[str, Module], path: Path) -> Module:
    """Of several unused modules, as beside a library, the file's own or the one built of others."""
    if not modules:
        raise InputError("there is no module", Location(str(path)))
    used = {kind for module in modules.values() for kind in module.cells()}
    unused = [module for module in modules.values() if module.name not in used]
    named = [module for module in unused if module.name == path.stem]
    composite = [module for module in unused if modules.keys() & module.cells()]
    for choices in (unused, named, composite):
        if len(choices) == 1:
            return choices[0]
    cause = "every module is inside another"
    if unused:
        names = ", ".join(module.name for module in unused[:5])
        cause = f"the circuit could be any of {names}; name the file after it"
    raise InputError(cause, Location(str(path)))


class _Flattener:
    def __init__(self, design: FlatCircuit, modules: dict[str, Module]) -> None:
        self._design = design
        self._modules = modules
        # ISCAS-89 builds its flip-flop of transistors.
        self._opaque = {
            name
            for name, module in modules.items()
            if not module.items or (is_flip_flop(name) and _SWITCHES.intersection(module.cells()))
        }

    def add(self, scope: InstanceScope) -> None:
        """Add all that is in one instance of a module."""
        for item in scope.module.items:
            if item.data == "always":
                with at(where := place_of(item, self._design.file)):
                    self._always(scope, item, where)
            elif item.data == "assign":
                for assignment in filter(lambda part: isinstance(part, Tree), item.children):
                    with at(where := place_of(assignment, self._design.file)):
                        self._assign(scope, assignment, where)
            elif item.data == "instances":
                kind, parameters, *instances = item.children
                with at(where := Location(self._design.file, kind.line)):
                    for instance in instances:
                        self._instance(scope, kind, parameters, instance, where)

    def _assign(self, scope: InstanceScope, assignment: Syntax, where: Location) -> None:
        target, expression = assignment.children
        nets = scope.nets(target)
        for net, logic in zip(nets, scope.value(expression, len(nets)), strict=True):
            self._design.add_gate(net, logic, where)

    def _instance(
        self,
        scope: InstanceScope,
        token: str,
        parameters: Syntax | None,
        instance: Syntax,
        where: Location,
    ) -> None:
        label, *listed = instance.children
        name = scope.prefix + name_of(label) if label else ""
        if token in _PRIMITIVES:
            self._primitive(scope, str(token), name, listed, where)
            return
        kind = name_of(token)
        module = self._modules.get(kind)
        connections = _connections(kind, module, listed)
        if module and kind not in self._opaque:
            name = name or f"{scope.prefix}{kind}@{where.line}"
            self.add(self._inner(scope, module, name, connections, where))
        elif kind == "$lut":
            self._table(
                scope, name, _connections(kind, None, _listed(parameters)) | connections, where
            )
        else:
            pins = {pin: _one_bit(scope, expression) for pin, expression in connections.items()}
            add_cell(self._design, kind, name, pins, where)

    def _primitive(
        self, scope: InstanceScope, kind: str, name: str, listed: list[Syntax], where: Location
    ) -> None:
        terminals = [connection.children[0] for connection in listed]
        if len(terminals) < 2 or not all(isinstance(terminal, Tree) for terminal in terminals):
            raise InputError(f"{kind} takes its output and then its inputs, by position")
        outputs = len(terminals) - 1 if kind in ("not", "buf") else 1
        inputs = [_one_bit(scope, terminal) for terminal in terminals[outputs:]]
        for terminal in terminals[:outputs]:
            _one_bit(scope, terminal)
            [output] = scope.nets(terminal)
            instance = name if name and outputs == 1 else output
            pins = {str(position): logic for position, logic in enumerate(inputs)}
            gate = checked(Gate(instance, kind, tuple(pins), output, where))
            if all(isinstance(logic, str) for logic in inputs):
                self._design.add_primitive(gate._replace(inputs=tuple(map(str, inputs))))
            else:
                self._design.add_gate(output, gate.function(pins), where, instance)

    def _table(self, scope: InstanceScope, name: str, given: Connections, where: Location) -> None:
        if not given.keys() >= {"LUT", "A", "Y"}:
            raise InputError("a $lut has the parameter LUT, and the ports A and Y")
        logic = looked_up(scope.bits(given["LUT"]), scope.bits(given["A"]))
        self._design.add_gate(scope.nets(given["Y"])[0], logic, where, name)

    def _inner(
        self,
        scope: InstanceScope,
        module: Module,
        name: str,
        connections: Connections,
        where: Location,
    ) -> InstanceScope:
        bound: dict[str, Logic] = {}
        for port, expression in connections.items():
            bits = bit_names(module, port)
            if module.directions[port] != "input":
                nets = scope.nets(expression)
                if len(nets) > len(bits):
                    raise InputError(f"the port {port!r} of {name!r} is narrower than its net")
                bound |= zip(bits, nets, strict=False)
                continue
            for bit, logic in zip(bits, scope.value(expression, len(bits)), strict=True):
                if isinstance(logic, str) and logic != UNKNOWN:
                    bound[bit] = logic
                else:
                    self._design.add_gate(f"{name}.{bit}", logic, where)
        return InstanceScope(module, name + ".", bound)

    def _always(self, scope: InstanceScope, item: Syntax, where: Location) -> None:
        """A register is a scan cell. So is a latch: a net that may keep its value."""
        events, statement = item.children
        is_clocked = bool(events and any(events.find_data("edge")))
        values = _after(scope, statement, {})
        has_blocking = any(statement.find_data("blocking"))
        for net, logic in values.items():
            leaves = numbered(logic)[1]
            if (has_blocking or not is_clocked) and values.keys() - {net} & set(leaves):
                raise InputError("this block reads what it assigns; synthesize it first")
            if is_clocked or net in leaves:
                self._design.add_flip_flop(net, logic, where)
            else:
                self._design.add_gate(net, logic, where)


def _after(scope: InstanceScope, statement: Syntax, before: dict[str, Logic]) -> dict[str, Logic]:
    """What each register has been given, once a statement has run."""
    if statement.data == "block":
        for part in statement.children:
            before = _after(scope, part, before)
        return before
    if statement.data == "branch":
        condition, then, otherwise = statement.children
        select = scope.truth(condition)
        high = _after(scope, then, dict(before))
        low = _after(scope, otherwise, dict(before)) if otherwise else before
        pairs = {net: (low.get(net, net), high.get(net, net)) for net in high | low}
        return {net: a if a is b else chosen(select, a, b) for net, (a, b) in pairs.items()}
    nets = scope.nets(statement.children[0])
    values = scope.value(statement.children[-1], len(nets))
    if statement.data == "blocking" and any(before.keys() & numbered(v)[1] for v in values):
        raise InputError("this block reads what it assigns; synthesize it first")
    before |= zip(nets, values, strict=True)
    return before


def _listed(parameters: Syntax | None) -> list[Syntax]:
    return list(parameters.find_data("named")) if parameters else []


def _connections(kind: str, module: Module | None, listed: list[Syntax]) -> Connections:
    """The expression at each port that has one."""
    if all(connection.data == "named" for connection in listed):
        ports = [name_of(connection.children[0]) for connection in listed]
    elif any(connection.data == "named" for connection in listed):
        raise InputError("ports are connected either by name or by position")
    elif module:
        ports = module.ports[: len(listed)]
    elif is_flip_flop(kind):
        ports = _ISCAS_FLIP_FLOP[-len(listed) :]
    else:
        raise InputError(f"{kind!r} is no gate, and no module of this file says what its ports are")
    expressions = [connection.children[-1] for connection in listed]
    if len(set(ports)) < len(listed) and expressions != [None]:
        raise InputError(f"{kind!r} has fewer ports than this, or one is connected twice")
    for port in ports:
        if module and port not in module.directions:
            raise InputError(f"{kind!r} has no port {port!r}{suggest(port, module.ports)}")
    pairs = zip(ports, expressions, strict=False)
    return {port: expression for port, expression in pairs if isinstance(expression, Tree)}


def _one_bit(scope: InstanceScope, expression: Syntax) -> Logic:
    bits = scope.bits(expression)
    if len(bits) > 1 and expression.data != "number":
        raise InputError(f"a gate's pin takes one bit, not {len(bits)}")
    return bits[0]
