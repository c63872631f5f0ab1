"""The processor's arithmetic: whole numbers, and the sum-and-product unit's probabilities."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib.data import StructLayout

from stethos.targets.fpga.isa import EXPONENT_BITS, MANTISSA_BITS, NUMBER_BITS, Op

NUMBER = StructLayout({"value": signed(NUMBER_BITS), "is_known": 1})
# Its value is mantissa * 2^(exponent - MANTISSA_BITS). The top bit is set, unless it is 0.
PROBABILITY = StructLayout({"mantissa": MANTISSA_BITS, "exponent": signed(EXPONENT_BITS)})


def as_probability(number: Any) -> Any:
    return PROBABILITY(number.value[: PROBABILITY.size])


def smaller(a: Any, b: Any) -> Any:
    return Mux(a < b, a, b)


def larger(a: Any, b: Any) -> Any:
    return Mux(a > b, a, b)


def _product(a: Any, b: Any) -> Any:
    wide = a.mantissa * b.mantissa
    mantissa = Mux(wide[-1], wide[MANTISSA_BITS:], wide[MANTISSA_BITS - 1 : -1])
    return Cat(mantissa, (a.exponent + b.exponent - ~wide[-1])[:EXPONENT_BITS])


def _sum(m: Module, a: Any, b: Any) -> Any:
    high, low = Signal(PROBABILITY), Signal(PROBABILITY)
    a_leads = (b.mantissa == 0) | ((a.mantissa != 0) & (a.exponent >= b.exponent))
    m.d.comb += [high.eq(Mux(a_leads, a, b)), low.eq(Mux(a_leads, b, a))]
    gap = (high.exponent - low.exponent).as_unsigned()
    wide = high.mantissa + Mux(gap < MANTISSA_BITS, low.mantissa >> gap[:5], 0)
    return Cat(Mux(wide[-1], wide[1:], wide[:-1]), (high.exponent + wide[-1])[:EXPONENT_BITS])


def compute(m: Module, word: Any, a: Any, b: Any, c: Any, out: Any) -> None:
    """The instructions that take one cycle and remember nothing."""
    x, y, one, both = a.value, b.value, a.is_known, a.is_known & b.is_known
    p, q = as_probability(a), as_probability(b)
    results = {
        Op.CONST: (word.value, word.is_known),
        Op.ADD: (x + y, both),
        Op.SUB: (x - y, both),
        Op.MUL: (x * y, both),
        Op.NEG: (-x, one),
        Op.ABS: (abs(x), one),
        Op.MIN: (smaller(x, y), both),
        Op.MAX: (larger(x, y), both),
        Op.BIT_AND: (x & y, both),
        Op.BIT_OR: (x | y, both),
        Op.BIT_XOR: (x ^ y, both),
        Op.SELECT: (Mux(x != 0, y, c.value), one & Mux(x != 0, b.is_known, c.is_known)),
        Op.KNOWN: (one, 1),
        Op.INDICATOR: (Mux(~one | (x == word.value), y, 0), 1),
    }
    total = _sum(m, p, q)
    results |= {Op.SUM: (total, 1), Op.PRODUCT: (_product(p, q), 1)}
    with m.Switch(word.op):
        for op, (value, is_known) in results.items():
            with m.Case(op.value):
                m.d.sync += [out.value.eq(value), out.is_known.eq(is_known)]
