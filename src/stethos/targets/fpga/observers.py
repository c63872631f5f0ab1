"""The processor's temporal observers: one pass of each loop in core/observers.c, as logic."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib.data import StructLayout

from stethos.targets.fpga.isa import EXPONENT_BITS, MANTISSA_BITS, NUMBER_BITS, STEP_BITS, Op

# The processor's arithmetic: whole numbers, and the sum-and-product unit's probabilities.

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


# The processor's temporal observers: one pass of each loop in core/observers.c, as logic.

FALSE, UNKNOWN, TRUE, PENDING = range(4)
STEP = signed(STEP_BITS + 3)  # room for a step plus or minus a bound
RUN = StructLayout({"verdict": 2, "end": STEP})


def _same(p: Any, q: Any) -> Any:
    return Mux((p == UNKNOWN) | (q == UNKNOWN), UNKNOWN, Mux(p == q, TRUE, FALSE))


class Observers:
    """From the runs `p` and `q`, a pass sets three `decisions`, and whether to go `again`."""

    def __init__(self, m: Module, word: Any, own: Any, steps: Any) -> None:
        self.p, self.q = Signal(RUN, name="p"), Signal(RUN, name="q")
        self.decisions = [Signal(RUN, name=f"decision_{i}") for i in range(3)]
        self.again = Signal()
        self._m, self._word, self._own, self._steps = m, word, own, steps
        self._bound = word.value[:STEP_BITS]

    def wanted(self) -> tuple[Any, Any]:
        """The steps at which the two operands are read."""
        op, own, bound = self._word.op, self._own, self._bound
        first = own.decided + Mux(op == Op.NEXT, bound, Mux(op == Op.BEFORE, -bound, 0))
        first = Mux(op == Op.NUMBER, self._steps - 1 - bound, first)
        scans = (op == Op.UNTIL) | (op == Op.SINCE)
        return Mux(op == Op.UNTIL, own.scanned, first), Mux(scans, own.scanned, own.decided)

    def decide(self, *decisions: tuple[Any, Any], again: Any = 1) -> None:
        padded = [*decisions, *[(0, FALSE)] * 3]
        for slot, (end, verdict) in zip(self.decisions, padded, strict=False):
            self._m.d.sync += [slot.end.eq(end), slot.verdict.eq(verdict)]
        self._m.d.sync += self.again.eq(again)

    def advance(self) -> None:
        m, steps = self._m, self._steps
        self.decide(again=0)
        with m.Switch(self._word.op):
            with m.Case(Op.ALWAYS.value):
                self.decide((steps, TRUE), again=0)
            with m.Case(Op.LAST.value):
                self.decide((steps - 1, FALSE), again=0)
            with m.Case(Op.AND.value, Op.IFF.value):
                self._pointwise()
            with m.Case(Op.NEXT.value, Op.BEFORE.value, Op.EMIT.value):
                self._shifted()
            with m.Case(Op.SINCE.value):
                self._since()
            with m.Case(Op.UNTIL.value):
                self._until()

    def close(self, finite: Any) -> None:
        op, steps = self._word.op, self._steps
        doubtful = Mux(finite, Mux(op == Op.UNTIL, self._own.mark_1, 0), steps)
        last = Mux(op == Op.LAST, steps, 0)
        self.decide((last, TRUE), (doubtful, UNKNOWN), (steps, FALSE), again=0)

    def synchronous(self, p: Any, q: Any) -> Any:
        op, own = self._word.op, self._own
        settles = (q == TRUE) | ((q == FALSE) & (p == FALSE))
        windowed = Mux(((op == Op.UNTIL) | (op == Op.SINCE)) & settles, q, UNKNOWN)
        shallow = Mux(op == Op.AND, smaller(p, q), Mux(op == Op.IFF, _same(p, q), windowed))
        return Mux(own.decided == self._steps, own.newest_verdict, shallow)

    def _pointwise(self) -> None:
        m, p, q, is_and = self._m, self.p, self.q, self._word.op == Op.AND
        settles = Mux(is_and, FALSE, UNKNOWN)
        with m.If(p.verdict == settles):
            self.decide((p.end, settles))
        with m.Elif(q.verdict == settles):
            self.decide((q.end, settles))
        with m.Elif((p.verdict != PENDING) & (q.verdict != PENDING)):
            verdict = Mux(is_and, smaller(p.verdict, q.verdict), _same(p.verdict, q.verdict))
            self.decide((smaller(p.end, q.end), verdict))

    def _shifted(self) -> None:
        m, own, wanted = self._m, self._own, self.wanted()[0]
        with m.If(own.decided < self._steps):
            with m.If(wanted < 0):
                self.decide((smaller(self._bound, self._steps), FALSE))
            with m.Elif(self.p.verdict != PENDING):
                end = self.p.end - wanted + own.decided
                self.decide((smaller(end, self._steps), self.p.verdict))

    def _since(self) -> None:
        m, own, p, q = self._m, self._own, self.p, self.q
        sure, possible, is_behind = own.mark_0, own.mark_1, own.scanned < own.decided
        end, left = Signal(STEP), Mux(is_behind, TRUE, p.verdict)
        limit = Mux(is_behind, own.decided, Mux(p.verdict == PENDING, q.end, p.end))
        new_sure, new_possible = Signal(STEP), Signal(STEP)
        m.d.comb += [
            end.eq(smaller(q.end, limit)),
            new_sure.eq(Mux(q.verdict == TRUE, end + self._bound, Mux(left == TRUE, sure, 0))),
            new_possible.eq(
                Mux(q.verdict != FALSE, end + self._bound, Mux(left != FALSE, possible, 0))
            ),
        ]
        needs_p = (q.verdict != TRUE) & (Mux(q.verdict == FALSE, possible, sure) > own.decided)
        with m.If((q.verdict == PENDING) & (p.verdict == TRUE) & (sure > own.decided)):
            self.decide((smaller(p.end, sure), TRUE))
        with m.Elif((q.verdict != PENDING) & ~((left == PENDING) & needs_p)):
            m.d.sync += [sure.eq(new_sure), possible.eq(new_possible), own.scanned.eq(end)]
            self.decide(
                (smaller(end, new_sure), TRUE), (smaller(end, new_possible), UNKNOWN), (end, FALSE)
            )

    def _until(self) -> None:
        m, own, p, q = self._m, self._own, self.p, self.q
        end, hopeless, not_true, not_false, doubtful = (Signal(STEP) for _ in range(5))
        m.d.comb += [
            end.eq(Mux(p.verdict == PENDING, q.end, smaller(p.end, q.end))),
            not_false.eq(Mux(q.verdict == UNKNOWN, larger(own.mark_1, end), own.mark_1)),
            not_true.eq(Mux(p.verdict == UNKNOWN, end, own.mark_0)),
            hopeless.eq(Mux(p.verdict == FALSE, end, end - self._bound)),
            doubtful.eq(smaller(larger(not_true, hopeless), not_false)),
        ]
        with m.If(q.verdict == TRUE):
            self.decide((own.mark_0, UNKNOWN), (q.end, TRUE))
            m.d.sync += own.scanned.eq(q.end)
        with m.Elif(q.verdict != PENDING):
            decided = larger(own.decided, larger(doubtful, hopeless))
            scanned = Mux(p.verdict == PENDING, larger(own.scanned, decided), end)
            self.decide((doubtful, UNKNOWN), (hopeless, FALSE), again=scanned > own.scanned)
            m.d.sync += [own.mark_0.eq(not_true), own.mark_1.eq(not_false), own.scanned.eq(scanned)]
