"""The kinds of gate, and how they fail."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, reduce
from operator import and_, or_, xor
from typing import NamedTuple

from stethos.errors import InputError, Location, suggest

# The function of a gate that is none of the eight primitives, as an expression.
#
# An expression is a leaf, or an `Operation` on expressions. In a gate the leaves are positions
# among its inputs, and while a file is read they are nets' names.

MAX_DEPTH = 100
MAX_TERMS = 200_000
MAX_TABLE_INPUTS = 16


class Operation(NamedTuple):
    """`and`, `or` or `xor` of any operands, `not` of one, or `mux` of select, low and high."""

    operator: str
    operands: tuple["Logic", ...]


Logic = int | str | Operation

TRUE = Operation("and", ())
FALSE = Operation("or", ())

_OPERAND_COUNTS = {"and": None, "or": None, "xor": None, "not": 1, "mux": 3}
_TOKEN = re.compile(r"[a-z]{1,20}\(|\d{1,6}|.", re.DOTALL | re.ASCII)


def negated(logic: Logic) -> Logic:
    """Its complement."""
    if logic in (TRUE, FALSE):
        return FALSE if logic == TRUE else TRUE
    if isinstance(logic, Operation) and logic.operator == "not":
        return logic.operands[0]
    return Operation("not", (logic,))


def joined(operator: str, operands: Iterable[Logic]) -> Logic:
    """The `and`, `or` or `xor` of these."""
    neutral = TRUE if operator == "and" else FALSE
    kept = tuple(operand for operand in operands if operand != neutral)
    if len(kept) > 1:
        return Operation(operator, kept)
    return kept[0] if kept else neutral


def chosen(select: Logic, low: Logic, high: Logic) -> Logic:
    """A multiplexer."""
    if select in (TRUE, FALSE):
        return high if select == TRUE else low
    return Operation("mux", (select, low, high))


def looked_up(table: Sequence[Logic], address: Sequence[Logic]) -> Logic:
    """The entry of a table at an address, whose lowest bit is first. Past its end is 0."""
    if len(address) > MAX_TABLE_INPUTS:
        raise InputError(f"a table may have at most {MAX_TABLE_INPUTS} inputs")
    entries = list(table[: 1 << len(address)])
    entries += [FALSE] * ((1 << len(address)) - len(entries))
    for bit in address:
        pairs = zip(entries[::2], entries[1::2], strict=True)
        entries = [low if low is high else chosen(bit, low, high) for low, high in pairs]
    return entries[0]


def bits_of(number: int, width: int) -> list[Logic]:
    """A constant, with its lowest bit first."""
    return [TRUE if digit == "1" else FALSE for digit in f"{number:0{width}b}"[::-1][:width]]


def with_leaves(logic: Logic, replacement: Callable[[int | str], Logic]) -> Logic:
    """The expression with each leaf replaced. One that is too deep or too long is refused."""
    terms = 0

    def rebuilt(term: Logic, depth: int) -> Logic:
        nonlocal terms
        terms += 1
        if depth > MAX_DEPTH or terms > MAX_TERMS:
            raise InputError(f"a gate may have {MAX_TERMS:,} terms, nested {MAX_DEPTH} deep")
        if not isinstance(term, Operation):
            return replacement(term)
        return Operation(term.operator, tuple(rebuilt(part, depth + 1) for part in term.operands))

    return rebuilt(logic, 0)


def numbered(logic: Logic) -> tuple[Logic, list[int | str]]:
    """The expression with positions for its leaves, and the leaf of each position."""
    positions: dict[int | str, int] = {}
    return with_leaves(logic, lambda leaf: positions.setdefault(leaf, len(positions))), [*positions]


def word_of(logic: Logic, inputs: Sequence[int], ones: int) -> int:
    """A gate's output, with a bit for each case, from its inputs' words."""
    if not isinstance(logic, Operation):
        return inputs[int(logic)]
    words = [word_of(operand, inputs, ones) for operand in logic.operands]
    if logic.operator == "and":
        return reduce(and_, words, ones)
    if logic.operator == "not":
        return words[0] ^ ones
    if logic.operator == "mux":
        select, low, high = words
        return low ^ select & (low ^ high)
    return reduce(or_ if logic.operator == "or" else xor, words, 0)


def logic_text(logic: Logic) -> str:
    """A gate's expression as the name of its type, where inputs count from 1 as pins do.

    >>> logic_text(joined("and", [0, negated(1)]))
    'and(1,not(2))'
    """
    if not isinstance(logic, Operation):
        return str(int(logic) + 1)
    return f"{logic.operator}({','.join(map(logic_text, logic.operands))})"


def parse_logic(text: str) -> Logic:
    """The expression that `logic_text` wrote."""
    damaged = InputError(f"{text[:60]!r} is no gate type")
    tokens: Iterator[str] = (token for token in _TOKEN.findall(text) if token != ",")
    operators: list[str] = []
    operands: list[list[Logic]] = [[]]
    for token in tokens:
        if token[:-1] in _OPERAND_COUNTS and len(operators) <= MAX_DEPTH:
            operators.append(token[:-1])
            operands.append([])
        elif token.isascii() and token.isdigit():
            operands[-1].append(int(token) - 1)
        elif token == ")" and operators:
            operation = Operation(operators.pop(), tuple(operands.pop()))
            if _OPERAND_COUNTS[operation.operator] not in (None, len(operation.operands)):
                raise damaged
            operands[-1].append(operation)
        else:
            raise damaged
    if operators or len(operands[0]) != 1:
        raise damaged
    return operands[0][0]


FAULTY = "faulty"  # the weak fault model: the output may be anything, in each observation anew
STUCK_AT = ("stuckAt0", "stuckAt1")


class GateFunction(NamedTuple):
    """A primitive gate is a parity or a conjunction, with inversions around it."""

    is_parity: bool
    inverts_inputs: bool
    inverts_output: bool


FUNCTIONS = {
    "and": GateFunction(False, False, False),
    "nand": GateFunction(False, False, True),
    "or": GateFunction(False, True, True),
    "nor": GateFunction(False, True, False),
    "xor": GateFunction(True, False, False),
    "xnor": GateFunction(True, False, True),
    "buffer": GateFunction(False, False, False),
    "inverter": GateFunction(False, False, True),
}
COMPLEX = "complex"  # the kind of a gate that states its own `logic`
UNARY = ("buffer", "inverter")
_SPELLINGS = {"not": "inverter", "inv": "inverter", "buf": "buffer", "buff": "buffer"}
_WIDEST_RECOGNISED = 10


class Gate(NamedTuple):
    """A logic gate, and the nets at its pins."""

    name: str
    kind: str
    inputs: tuple[str, ...]  # nets
    output: str
    location: Location | None = None
    logic: Logic | None = None  # of a complex gate, over its inputs' positions

    def function(self, leaves: Mapping[str, Logic] | None = None) -> Logic:
        """What the healthy gate computes of its input nets, or of what `leaves` has for them."""
        inputs = [leaves[net] if leaves else net for net in self.inputs]
        if self.logic is not None:
            return with_leaves(self.logic, lambda position: inputs[int(position)])
        return _primitive(checked(self).kind, inputs)


def _primitive(kind: str, inputs: list[Logic]) -> Logic:
    is_parity, inverts_inputs, inverts_output = FUNCTIONS[kind]
    logic = joined("xor" if is_parity else "or" if inverts_inputs else "and", inputs)
    return negated(logic) if inverts_inputs != inverts_output else logic


def gate_of(name: str, logic: Logic, inputs: tuple[str, ...], output: str, where: Location) -> Gate:
    """The gate with this logic over its inputs' positions: a primitive one, if any has it."""
    kind = _kind_of(logic, len(inputs))
    return Gate(name, kind, inputs, output, where, logic if kind == COMPLEX else None)


@lru_cache(maxsize=1024)
def _kind_of(logic: Logic, width: int) -> str:
    if not 0 < width <= _WIDEST_RECOGNISED:
        return COMPLEX
    ones = (1 << (1 << width)) - 1
    every_case = [ones // ((1 << (1 << position)) + 1) for position in range(width)]
    table = word_of(logic, every_case, ones)
    for kind in UNARY if width == 1 else FUNCTIONS:
        if word_of(_primitive(kind, [*range(width)]), every_case, ones) == table:
            return kind
    return COMPLEX


def checked(gate: Gate) -> Gate:
    """The gate with its kind as `FUNCTIONS` spells it."""
    if gate.logic is not None:
        if not set(numbered(gate.logic)[1]) <= set(range(len(gate.inputs))):
            raise InputError(f"{gate.name!r} reads an input that it lacks", gate.location)
        return gate._replace(kind=COMPLEX)
    kind = _SPELLINGS.get(gate.kind.lower(), gate.kind.lower())
    if kind not in FUNCTIONS:
        hint = suggest(kind, [*FUNCTIONS, *_SPELLINGS])
        if kind in ("dff", "latch"):
            hint = "; a flip-flop is a line such as q = DFF(d), or one of a netlist's scan_cells"
        cause = f"{gate.name!r} has the unknown gate type {gate.kind!r}{hint}"
        raise InputError(cause, gate.location)
    if not gate.inputs or (kind in UNARY and len(gate.inputs) > 1):
        cause = f"the {kind} {gate.name!r} cannot have {len(gate.inputs)} inputs"
        raise InputError(cause, gate.location)
    return gate._replace(kind=kind)
