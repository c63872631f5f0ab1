"""Verilog's expressions as the logic of each bit, lowest first, by its rules for widths."""

import re
from collections.abc import Mapping

from stethos.circuit.design import UNKNOWN
from stethos.circuit.gates import (
    FALSE,
    Logic,
    bits_of,
    chosen,
    joined,
    looked_up,
    negated,
)
from stethos.circuit.verilog.syntax import MAX_WIDTH, Module, Net, Syntax, name_of, span
from stethos.errors import InputError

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
