"""The function of a gate that is none of the eight primitives, as an expression.

An expression is a leaf, or an `Operation` on expressions. In a gate the leaves are positions among
its inputs, and while a file is read they are nets' names.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from operator import and_, or_, xor
from typing import NamedTuple

from stethos.errors import InputError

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
