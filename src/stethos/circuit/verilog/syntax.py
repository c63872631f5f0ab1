"""From Verilog's text to its modules, with their ports and nets."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from lark import Token, Tree, UnexpectedCharacters, UnexpectedToken

from stethos._base.grammar import load_grammar, parse_within
from stethos.circuit.design import UNKNOWN
from stethos.circuit.gates import (
    FALSE,
    MAX_DEPTH,
    Logic,
    bits_of,
    chosen,
    joined,
    looked_up,
    negated,
)
from stethos.errors import InputError, Location

MAX_WIDTH = 1 << 16

_ADVICE = "only gate-level Verilog is read, so synthesize anything else first"


class Syntax(Protocol):
    """One of Lark's trees, whose children are what the grammar's rule says."""

    data: str
    children: list[Any]

    def find_data(self, data: str) -> Iterator[Any]:
        """All the trees of one rule in this one."""

    def scan_values(self, pred: Callable[[Any], bool]) -> Iterator[Any]:
        """The leaves that pass a test, in order."""


class Net(NamedTuple):
    """A declared wire or register."""

    indices: range | None  # from its lowest bit to its highest; a scalar has none
    is_signed: bool = False


@dataclass
class Module:
    """A module's declarations, and its other items as they were parsed."""

    name: str
    where: Location
    ports: list[str] = field(default_factory=list)
    directions: dict[str, str] = field(default_factory=dict)
    nets: dict[str, Net] = field(default_factory=dict)
    items: list[Syntax] = field(default_factory=list)

    def cells(self) -> list[str]:
        """The kind of each of its instances."""
        statements = (item.children for item in self.items if item.data == "instances")
        return [name_of(kind) for kind, _, *instances in statements for _ in instances]


def name_of(token: Any) -> str:
    """An identifier, without the backslash of an escaped one, or the second that Yosys may add."""
    return str(token).lstrip("\\") or str(token)


def place_of(tree: Syntax, file: str) -> Location:
    """Where a piece of syntax begins."""
    first = next(tree.scan_values(lambda value: isinstance(value, Token)), None)
    return Location(file, first.line if first else None)


def parse_modules(text: str, file: str) -> dict[str, Module]:
    """The modules of a text, by name."""
    parser = load_grammar(Path(__file__).with_name("verilog.lark"), positions=False)
    try:
        tree: Syntax = parse_within(parser, text, MAX_DEPTH, Location(file))
    except UnexpectedCharacters as error:
        seen = text[error.pos_in_stream or 0 :][:30].split()[0]
        raise InputError(f"unexpected {seen!r}; {_ADVICE}", Location(file, error.line)) from None
    except UnexpectedToken as error:
        cause = f"unexpected {error.token[:30]!r}; {_ADVICE}"
        if error.token.type == "$END":
            cause = "the file ends inside a module"
        raise InputError(cause, Location(file, error.line)) from None
    modules: dict[str, Module] = {}
    for syntax in tree.children:
        module = _module(syntax, file)
        if modules.setdefault(module.name, module) is not module:
            raise InputError(f"there are two modules called {module.name!r}", module.where)
    return modules


def _module(syntax: Syntax, file: str) -> Module:
    name, ports, *items = syntax.children
    module = Module(name_of(name), place_of(syntax, file))
    header: list[Any] = []
    for port in ports.children if ports else ():
        if isinstance(port, Tree):
            *header, port = port.children
        module.ports.append(name_of(port))
        if header:  # it holds for the bare names that follow too
            _declare(module, port, header, file)
    for item in items:
        if item.data != "declaration":
            module.items.append(item)
            continue
        parts = [part for part in item.children if not _is_delay(part)]
        declared = [part for part in parts if part and getattr(part, "data", "") == "declared"]
        header = parts[: -len(declared)]
        for entry in declared:
            _declare(module, entry.children[0], header, file, entry.children[1])
    for port in module.ports:
        if port not in module.directions:
            raise InputError(f"the port {port!r} is no input or output", module.where)
    for port in module.directions.keys() - module.ports:
        raise InputError(f"{port!r} is not among the ports of {module.name!r}", module.where)
    return module


def _is_delay(part: object) -> bool:
    return isinstance(part, Token) and part.type in ("INTEGER", "REAL")


def _declare(
    module: Module, token: Token, header: list[Any], file: str, value: Syntax | None = None
) -> None:
    name = name_of(token)
    where = Location(file, token.line)
    stated: dict[str, list[Any]] = {
        part.data: part.children for part in header if isinstance(part, Tree)
    }
    indices = None
    if "range" in stated:
        indices = span(*map(int, stated["range"]))
        if len(indices) > MAX_WIDTH:
            raise InputError(f"{name!r} has more than {MAX_WIDTH:,} bits", where)
    earlier = module.nets.get(name, Net(None))
    if indices and earlier.indices and indices != earlier.indices:
        raise InputError(f"{name!r} is declared with two ranges", where)
    module.nets[name] = Net(indices or earlier.indices, earlier.is_signed or "signed" in header)
    if "direction" in stated:
        module.directions[name] = str(stated["direction"][0])
    kind = stated.get("net_kind", ["wire"])[0]
    if kind.startswith("supply"):
        value = Tree("number", ["-1" if kind == "supply1" else "0"])
    if value and kind not in ("reg", "logic"):  # a register's is only its first value
        assignment = Tree("assignment", [Tree("reference", [token]), value])
        module.items.append(Tree("assign", [assignment]))


def span(left: int, right: int) -> range:
    """The indices of [left:right], from the lowest bit, which is on the right."""
    return range(right, left + 1) if left >= right else range(right, left - 1, -1)


# Verilog's expressions as the logic of each bit, lowest first, by its rules for widths.

_UNSIZED = 32
_MOST_SHIFTED = 1 << 20  # entries, in the tables of all bits together
_BASED = re.compile(r"(\d*)'(s?)([bodh])(.+)")
_BITS_A_DIGIT = {"b": 1, "o": 3, "h": 4}
_OPERATORS = {"&": "and", "|": "or", "^": "xor"}
_ONE_BIT = ("any", "all", "equal", "unequal")


class InstanceScope:
    """One instance of a module. `bound` has what each bit of its ports is connected to."""

    def __init__(self, module: Module, prefix: str, bound: Mapping[str, Logic]) -> None:
        self.module = module
        self.prefix = prefix
        self._bound = bound

    def whole(self, name: str) -> list[Logic]:
        """All the bits of a net."""
        return [self._net(bit) for bit in bit_names(self.module, name)]

    def nets(self, target: Syntax) -> list[str]:
        """The nets that an expression names, in order to drive them."""
        bits = self.bits(target)
        nets = [bit for bit in bits if isinstance(bit, str) and bit != UNKNOWN]
        if len(nets) < len(bits):
            raise InputError("only a net can be driven")
        return nets

    def value(self, expression: Syntax, width: int) -> list[Logic]:
        """What assigning an expression to so many bits gives them."""
        return self.bits(expression, width)[:width]

    def truth(self, expression: Syntax) -> Logic:
        """Whether any bit is 1."""
        return joined("or", self.bits(expression))

    def bits(self, expression: Syntax, width: int = 0) -> list[Logic]:
        """An expression at its own width, or at `width` if that is more."""
        if expression.data == "reference" and width <= 1:
            return self._reference(expression)
        return self._widened(expression, max(width, self._width(expression)))

    def _width(self, expression: Syntax) -> int:
        kind = expression.data
        parts = expression.children
        if kind in _ONE_BIT or (kind == "unary" and parts[0].children[0] != "~"):
            return 1
        if kind == "reference":
            return len(self._reference(expression))
        if kind == "number":
            return len(_number(parts[0]))
        if kind == "concatenation":
            width = sum(map(self._width, parts))
        elif kind == "replication":
            width = int(parts[0]) * sum(map(self._width, parts[1:]))
        else:
            operands = {"xor": parts[::2], "shift_right": parts[:1], "or": parts, "and": parts}
            width = max(map(self._width, operands.get(kind, parts[1:])))
        if not 0 < width <= MAX_WIDTH:
            raise InputError(f"an expression has from 1 to {MAX_WIDTH:,} bits")
        return width

    def _widened(self, expression: Syntax, width: int) -> list[Logic]:
        """Bitwise operators work at the whole width, and the other results are padded to it."""
        kind = expression.data
        parts = expression.children
        if kind in ("and", "or", "xor"):
            operands = parts[::2] if kind == "xor" else parts
            columns = zip(*(self._widened(operand, width) for operand in operands), strict=True)
            bits = [joined(kind, column) for column in columns]
            inversions = sum(kind == "xor" and mark.children[0] != "^" for mark in parts[1::2])
            return list(map(negated, bits)) if inversions % 2 else bits
        if kind == "unary" and parts[0].children[0] == "~":
            return list(map(negated, self._widened(parts[1], width)))
        if kind == "conditional":
            select = self.truth(parts[0])
            pairs = zip(self._widened(parts[2], width), self._widened(parts[1], width), strict=True)
            return [chosen(select, low, high) for low, high in pairs]
        if kind == "shift_right":
            return self._shifted(self._widened(parts[0], width), self.bits(parts[1]))
        bits = self._sized(expression)
        if len(bits) < width and self._is_signed(expression):
            raise InputError("a signed value cannot be widened; write out its sign bits")
        is_open_ended = kind == "number" and parts[0].startswith("'") and bits[-1] == UNKNOWN
        return bits + [UNKNOWN if is_open_ended else FALSE] * (width - len(bits))

    def _shifted(self, bits: list[Logic], distance: list[Logic]) -> list[Logic]:
        """Synthesis writes a lookup table as a constant that its inputs shift."""
        if len(bits) << len(distance) > _MOST_SHIFTED:
            raise InputError("this shift is too wide to be a gate")
        return [looked_up(bits[start:], distance) for start in range(len(bits))]

    def _sized(self, expression: Syntax) -> list[Logic]:
        """An expression whose width does not depend on where it stands."""
        kind = expression.data
        parts = expression.children
        if kind == "reference":
            return self._reference(expression)
        if kind == "number":
            return _number(parts[0])
        if kind == "concatenation":
            return [bit for part in reversed(parts) for bit in self.bits(part)]
        if kind == "replication":
            return [bit for part in reversed(parts[1:]) for bit in self.bits(part)] * int(parts[0])
        if kind in ("any", "all"):
            return [joined("or" if kind == "any" else "and", map(self.truth, parts))]
        if kind in ("equal", "unequal"):
            width = max(map(self._width, parts))
            pairs = zip(*(self._widened(part, width) for part in parts), strict=True)
            differs = joined("or", (joined("xor", pair) for pair in pairs))
            return [differs if kind == "unequal" else negated(differs)]
        mark = parts[0].children[0].replace("!", "~|")
        reduced = joined(_OPERATORS[mark.strip("~")], self.bits(parts[1]))
        return [negated(reduced) if "~" in mark else reduced]

    def _is_signed(self, expression: Syntax) -> bool:
        first, *selection = expression.children
        if expression.data == "number":
            return ("s" in first.lower() or "-" in first) and _number(first)[-1] != FALSE
        if expression.data != "reference" or selection:
            return False
        return self.module.nets.get(name_of(first), Net(None)).is_signed

    def _reference(self, reference: Syntax) -> list[Logic]:
        token, *selection = reference.children
        name = name_of(token)
        if not selection:
            return self.whole(name)
        indices = self.module.nets.get(name, Net(None)).indices or range(0)
        wanted = span(int(selection[0]), int(selection[-1]))
        is_backwards = len(wanted) > 1 and wanted.step != indices.step
        if wanted[0] not in indices or wanted[-1] not in indices or is_backwards:
            raise InputError(f"{name!r} has no bits [{':'.join(selection)}]")
        return [self._net(f"{name}[{index}]") for index in wanted]

    def _net(self, name: str) -> Logic:
        return self._bound[name] if name in self._bound else self.prefix + name


def bit_names(module: Module, name: str) -> list[str]:
    """The names of a net's bits in its own module. One that is not declared is a scalar."""
    indices = module.nets[name].indices if name in module.nets else None
    bits = [name] if indices is None else [f"{name}[{index}]" for index in indices]
    if indices is not None and (clash := next(filter(module.nets.__contains__, bits), None)):
        cause = f"the escaped name {clash} is also that of a bit of {name}; rename one of them"
        raise InputError(cause, module.where)
    return bits


def _number(token: str) -> list[Logic]:
    based = _BASED.fullmatch(re.sub(r"[\s_]", "", token.lower()))
    if "'" not in token:
        return bits_of(int(token) % (1 << _UNSIZED), _UNSIZED)
    if not based or not 0 < (width := int(based[1] or _UNSIZED)) <= MAX_WIDTH:
        raise InputError(f"{token[:30]!r} is no number of 1 to {MAX_WIDTH:,} bits")
    base, digits = based[3], based[4]
    bits: list[Logic] = []
    try:
        if base == "d":
            return [UNKNOWN] * width if digits in "xz?" else bits_of(int(digits), width)
        size = _BITS_A_DIGIT[base]
        for digit in reversed(digits):
            bits += [UNKNOWN] * size if digit in "xz?" else bits_of(int(digit, 1 << size), size)
    except ValueError:
        raise InputError(f"{token[:30]!r} has a digit that its base lacks") from None
    padding = UNKNOWN if bits[-1] == UNKNOWN else FALSE
    return (bits + [padding] * width)[:width]
