"""What the processor and its compiler agree on."""

from enum import IntEnum
from typing import NamedTuple

INPUT_BITS, FRACTION_BITS = 32, 16  # a float input; any other is a whole number
NUMBER_BITS = 64
POSTERIOR_BITS = 24  # after the point
MANTISSA_BITS, EXPONENT_BITS = 24, 16  # of a probability, which has no sign
STEP_BITS = 32

Op = IntEnum(
    "Op",
    # Up to LAST, an instruction has verdicts; from AND on, it takes runs from queues.
    "END LT LE EQ ALWAYS AND IFF NEXT BEFORE UNTIL SINCE EMIT LAST NUMBER "
    "INPUT CONST TAU PREV ADD SUB MUL NEG ABS MIN MAX BIT_AND BIT_OR BIT_XOR SELECT KNOWN AGE "
    "WINDOW_SUM WINDOW_COUNT WINDOW_MIN WINDOW_MAX INDICATOR SUM PRODUCT RATIO REPORT",
    start=0,
)


class Kind(IntEnum):
    """Of a result."""

    ASYNCHRONOUS = 0
    SYNCHRONOUS = 1
    POSTERIOR = 2


class Capacities(NamedTuple):
    instructions: int = 1024
    runs: int = 4096  # in all queues together
    samples: int = 2048  # in all moving windows together
    inputs: int = 64

    @property
    def fields(self) -> dict[str, int]:
        """An instruction's fields and their widths, from the lowest bit up."""
        node, place = (
            (self.instructions - 1).bit_length(),
            max(self.runs, self.samples).bit_length(),
        )
        return {
            "op": 6,
            "a": node,
            "b": node,
            "c": node,
            "negate_a": 1,
            "negate_b": 1,
            "is_known": 1,
            "base": place,
            "size": place,
            "value": NUMBER_BITS,
        }


class Word(NamedTuple):
    """An instruction. `base` and `size` place its queue or window; `value` is a constant, a
    bound, or the number of an input or output."""

    op: Op
    a: int = 0
    b: int = 0
    c: int = 0
    negate_a: int = 0
    negate_b: int = 0
    is_known: int = 1
    base: int = 0
    size: int = 0
    value: int = 0

    def packed(self, capacities: Capacities) -> int:
        bits = 0
        for name, width in reversed(capacities.fields.items()):
            bits = bits << width | getattr(self, name) & (1 << width) - 1
        return bits
