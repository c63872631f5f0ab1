"""A `Program` as instructions for the processor.

A number is a whole number in hardware, times a scale that only this compiler knows. Multiplying
or dividing by a constant changes the scale alone, so rates, means and sums are exact.
"""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from stethos._base.options import option
from stethos.errors import InputError, Location
from stethos.runtime.program import Instruction, Program, is_negated, node_of
from stethos.spec.size import flows
from stethos.targets.fpga import isa
from stethos.targets.fpga.isa import Capacities, Op, Word

_LEAST_QUEUE = 4
_NAMES = {
    "DEVIATION": "std",
    "PHASE": "a statistic over a phase",
    "LOW_PASS": "lowpass",
    "BAND_POWER": "bandpower",
    "MOD": "%",
    "SHIFT_LEFT": "<<",
    "SHIFT_RIGHT": ">>",
    "FLOOR": "floor or wrap",
    "LATCH": "latch, first, time_since, duration, or std over a phase",
    "CHANGE": "change or changed",
    "KALMAN": "kalman or residual",
}


class UnsupportedNumberError(InputError):
    """The processor cannot compute the numeric instruction `node`."""

    def __init__(self, refusal: InputError, node: int) -> None:
        super().__init__(str(refusal))
        self.node = node


class Assembled(NamedTuple):
    words: list[Word]
    cycles: int  # at most, for one step
    posterior_error: float
    needs: Capacities


class _Scaled(NamedTuple):
    word: int
    scale: Fraction
    largest: int  # in size, of the whole number


class _Probability(NamedTuple):
    word: int
    roundings: int  # that can have gone into it
    least: float  # the logarithm of its least value above 0


_Number = _Scaled | float  # a constant stays one until it is used


def assemble(program: Program, capacities: Capacities) -> Assembled:
    assembler = _Assembler(program)
    needs = Capacities(len(assembler.words), assembler.runs, assembler.samples, len(program.inputs))
    for name, need, room in zip(Capacities._fields, needs, capacities, strict=True):
        if need > room:
            cause = f"it needs {need:,} {name}, and the processor has room for {room:,}"
            raise InputError(
                f"{cause}; raise {name} in {option('capacities')}", Location(program.source)
            )
    return Assembled(assembler.words, assembler.cycles + 2, assembler.posterior_error, needs)


class _Assembler:
    def __init__(self, program: Program) -> None:
        self.words: list[Word] = []
        self.runs = self.samples = self.cycles = 0
        self.posterior_error = 0.0
        self._program, self._flows = program, flows(program.instructions)
        self._verdicts: dict[int, int] = {}
        self._numbers: dict[int, _Number] = {}
        self._constants: dict[Word, int] = {}
        self._circuits: dict[int, tuple[list[_Probability], dict[int, _Probability]]] = {}
        for i, node in enumerate(program.instructions):
            if node.is_verdict:
                self._verdicts[i] = self._verdict(i, node)
            elif node.op == "HEALTH":
                self._circuits[i] = self._circuit(node)
            elif node.op != "EVIDENCE":
                try:
                    self._numbers[i] = self._number(node)
                except InputError as error:
                    raise UnsupportedNumberError(error, i) from error
        for output, reference in enumerate(program.outputs[: len(program.requirements)]):
            self._observer(
                Word(Op.EMIT, value=output), [reference], self._flows[node_of(reference)].lags
            )
        posteriors = [
            n for net in program.networks for watched in net.watched for n in watched.nodes
        ]
        for output, posterior in enumerate(posteriors):
            self._emit(Word(Op.REPORT, self._scaled(self._numbers[posterior]).word, value=output))
        self._emit(Word(Op.END))

    def _refuse(self, what: str) -> InputError:
        return InputError(f"the FPGA processor cannot do {what}", Location(self._program.source))

    def _emit(self, word: Word, extra_cycles: int = 0) -> int:
        self.words.append(word)
        self.cycles += 7 + extra_cycles
        return len(self.words) - 1

    def _observer(self, word: Word, references: list[int], lags: bool) -> int:
        """A pass over the operands' runs takes 8 cycles, and skipping a run 2."""
        words = [self._verdicts[node_of(reference)] for reference in references] + [0, 0]
        negations = [is_negated(reference) for reference in references] + [0, 0]
        runs = sum(self.words[word].size for word in words[: len(references)]) if lags else 2
        passes = 2 * runs + 2 if lags else 3
        word = word._replace(a=words[0], b=words[1], negate_a=negations[0], negate_b=negations[1])
        return self._emit(word, 8 * passes + 2 * (runs + 2) + 4)

    def _verdict(self, i: int, node: Instruction) -> int:
        word = Word(
            Op[node.op], base=self.runs, size=max(node.capacity, _LEAST_QUEUE), value=node.bound
        )
        self.runs += word.size
        if node.op not in ("LT", "LE", "EQ"):
            return self._observer(word, list(node.operands), self._flows[i].lags)
        a, b = (self._numbers[node_of(operand)] for operand in node.operands)
        if isinstance(a, _Scaled) == isinstance(b, _Scaled):
            left, right = self._alike(a, b)
            return self._emit(word._replace(a=left.word, b=right.word), 4)
        # Rounding a limit the right way changes no comparison with a whole number.
        signal, limit = (a, b) if isinstance(a, _Scaled) else (b, a)
        assert isinstance(signal, _Scaled) and isinstance(limit, float)
        if math.isnan(limit):
            return self._emit(word._replace(a=signal.word, b=self._scaled(limit).word), 4)
        edge = signal.largest + 1
        exact = _exact(limit) / signal.scale if math.isfinite(limit) else math.copysign(edge, limit)
        rounds_up = (node.op == "LT") == (signal is a)
        raw = min(edge, max(-edge, math.ceil(exact) if rounds_up else math.floor(exact)))
        raw = edge if node.op == "EQ" and raw != exact else raw
        sides = [signal.word, self._constant(raw)][:: 1 if signal is a else -1]
        return self._emit(word._replace(a=sides[0], b=sides[1]), 4)

    def _constant(self, value: int, is_known: int = 1) -> int:
        word = Word(Op.CONST, is_known=is_known, value=value)
        if word not in self._constants:
            self._constants[word] = self._emit(word)
        return self._constants[word]

    def _result(self, word: Word, scale: Fraction | int, largest: int, cycles: int = 0) -> _Scaled:
        if largest >= 2 ** (isa.NUMBER_BITS - 1) - 1:
            raise self._refuse(f"arithmetic that needs over {isa.NUMBER_BITS} bits to stay exact")
        return _Scaled(self._emit(word, cycles), Fraction(scale), largest)

    def _scaled(self, x: _Number) -> _Scaled:
        if isinstance(x, _Scaled):
            return x
        if math.isinf(x):
            raise self._refuse("arithmetic on infinity")
        if math.isnan(x) or not x:
            return _Scaled(self._constant(0, not math.isnan(x)), Fraction(1), 0)
        return _Scaled(self._constant(1 if x > 0 else -1), abs(_exact(x)), 1)

    def _alike(self, *numbers: _Number) -> list[_Scaled]:
        """The same numbers on one scale."""
        scaled = list(map(self._scaled, numbers))
        scales = [number.scale for number in scaled if number.largest] or [Fraction(1)]
        top = math.gcd(*(scale.numerator for scale in scales))
        common = Fraction(top, math.lcm(*(scale.denominator for scale in scales)))
        return [self._on_scale(number, common) for number in scaled]

    def _on_scale(self, x: _Scaled, scale: Fraction) -> _Scaled:
        if x.scale == scale or not x.largest:
            return x._replace(scale=scale)
        factor = int(x.scale / scale)
        return self._result(Word(Op.MUL, x.word, self._constant(factor)), scale, x.largest * factor)

    def _number(self, node: Instruction) -> _Number:
        op, steps = node.op, 2**isa.STEP_BITS
        if op == "CONST":
            return node.parameters[0]
        if op == "INPUT":
            signal = self._program.inputs[node.bound]
            largest = (
                1 if signal.kind == "bool" and signal.role == "level" else 2 ** (isa.INPUT_BITS - 1)
            )
            scale = input_scale(self._program, node.bound)
            return self._result(Word(Op.INPUT, value=node.bound), scale, largest, 1)
        if op == "TAU":
            return self._result(Word(Op.TAU), 1, steps)
        if op == "NUMBER":
            place = self._observer(Word(Op.NUMBER, value=node.bound), list(node.operands), False)
            return _Scaled(place, Fraction(1), 1)
        if op == "POSTERIOR":
            return self._posterior(node)
        operands = [self._numbers[node_of(operand)] for operand in node.operands]
        if op in ("MUL", "DIV"):
            return self._product(op, *operands)
        if op == "SLOPE":
            unknown, x = self._alike(math.nan, operands[0])
            earlier = self._result(Word(Op.PREV, unknown.word, x.word), x.scale, x.largest)
            return self._result(Word(Op.SUB, x.word, earlier.word), x.scale, 2 * x.largest)
        if op in ("ADD", "SUB", "MIN", "MAX", "PREV"):
            a, b = self._alike(*operands)
            largest = a.largest + b.largest if op in ("ADD", "SUB") else max(a.largest, b.largest)
            return self._result(Word(Op[op], a.word, b.word), a.scale, largest)
        x = self._scaled(operands[0])
        if op == "SELECT":
            a, b = self._alike(*operands[1:])
            word = Word(Op.SELECT, x.word, a.word, b.word)
            return self._result(word, a.scale, max(a.largest, b.largest))
        if op in ("NEG", "ABS"):
            return self._result(Word(Op[op], x.word), x.scale, x.largest)
        if op in ("KNOWN", "AGE"):
            return self._result(Word(Op[op], x.word), 1, steps if op == "AGE" else 1)
        if op == "WHOLE":
            if x.scale.denominator != 1 or x.largest * x.scale >= 2**53:
                raise self._refuse("division of ints, or a product of them that may overflow")
            return x
        if op.startswith("BIT_"):
            a, b = (self._on_scale(self._scaled(operand), Fraction(1)) for operand in operands)
            return self._result(Word(Op[op], a.word, b.word), 1, 2 * max(a.largest, b.largest))
        if op == "MOVING":
            return self._window(node, x)
        raise self._refuse(_NAMES.get(op, op.lower()))

    def _product(self, op: str, a: _Number, b: _Number) -> _Number:
        a, b = (b, a) if op == "MUL" and isinstance(a, float) else (a, b)
        x = self._scaled(a)
        if isinstance(b, float) and math.isfinite(b) and b:
            x = self._result(Word(Op.NEG, x.word), x.scale, x.largest) if b < 0 else x
            return x._replace(scale=x.scale * abs(_exact(b)) ** (1 if op == "MUL" else -1))
        if op == "DIV":
            raise self._refuse("division by anything but a constant that is not 0")
        y = self._scaled(b)
        return self._result(Word(Op.MUL, x.word, y.word), x.scale * y.scale, x.largest * y.largest)

    def _window(self, node: Instruction, x: _Scaled) -> _Scaled:
        how, width = int(node.parameters[0]), node.bound
        op = (Op.WINDOW_COUNT, Op.WINDOW_MIN, Op.WINDOW_MAX, Op.WINDOW_SUM)[how]
        word = Word(op, x.word, base=self.samples, size=width)
        self.samples += width
        largest = x.largest * (1 if how in (1, 2) else width)
        return self._result(word, x.scale / (width if how == 3 else 1), largest, 2 * width + 2)

    def _gate(self, is_sum: int, a: _Probability, b: _Probability) -> _Probability:
        least = min(a.least, b.least) if is_sum else a.least + b.least
        if least < 2 - 2 ** (isa.EXPONENT_BITS - 1):
            raise self._refuse("a network whose probabilities can be this small")
        roundings = 1 + (max(a.roundings, b.roundings) if is_sum else a.roundings + b.roundings)
        word = self._emit(Word(Op.SUM if is_sum else Op.PRODUCT, a.word, b.word))
        return _Probability(word, roundings + is_sum, least)

    def _probability(self, value: float) -> _Probability:
        mantissa, exponent = math.frexp(value)
        bits = (
            int(mantissa * 2**isa.MANTISSA_BITS)
            | exponent % 2**isa.EXPONENT_BITS << isa.MANTISSA_BITS
        )
        return _Probability(self._constant(bits), 1, math.log2(value or 1))

    def _circuit(self, health: Instruction) -> tuple[list[_Probability], dict[int, _Probability]]:
        """Both passes, unrolled: each slot's value, and the slopes that a posterior needs."""
        nodes, (states, constants, _) = self._program.instructions, map(int, health.parameters[:3])
        one = self._probability(1.0)
        values, link = [one] * states, nodes[node_of(health.operands[0])]
        while link.op == "EVIDENCE":
            seen = self._on_scale(
                self._scaled(self._numbers[node_of(link.operands[0])]), Fraction(1)
            )
            first, count = map(int, link.parameters)
            for state in range(count):
                word = self._emit(Word(Op.INDICATOR, seen.word, one.word, value=state))
                values[first + state] = one._replace(word=word)
            link = nodes[node_of(link.operands[1])]
        values += map(self._probability, health.parameters[3 : 3 + constants])
        packed = np.array(health.parameters[3 + constants :]).view(np.uint64).tolist()
        gates = [(bits & 1, bits >> 1 & 0x7FFFFFFF, bits >> 32) for bits in packed]
        leaves = len(values)
        matters = {
            n.bound
            for n in nodes
            if n.op == "POSTERIOR" and nodes[node_of(n.operands[0])] is health
        }
        for is_sum, a, b in gates:
            matters |= {len(values)} if a in matters or b in matters else set()
            values.append(self._gate(is_sum, values[a], values[b]))
        slopes = {len(values) - 1: one}
        for slot, (is_sum, a, b) in reversed(list(enumerate(gates, leaves))):
            for child, other in ((a, b), (b, a)):
                if child in matters and slot in slopes:
                    part = slopes[slot] if is_sum else self._gate(0, slopes[slot], values[other])
                    slopes[child] = self._gate(1, slopes[child], part) if child in slopes else part
        return values, slopes

    def _posterior(self, node: Instruction) -> _Scaled:
        values, slopes = self._circuits[node_of(node.operands[0])]
        slope = slopes.get(node.bound) or self._probability(0.0)
        joint, root = self._gate(0, values[node.bound], slope), values[-1]
        error = (joint.roundings + root.roundings) * 2.0 ** (1 - isa.MANTISSA_BITS)
        self.posterior_error = max(self.posterior_error, error + 2.0 ** (1 - isa.POSTERIOR_BITS))
        whole = 2**isa.POSTERIOR_BITS
        word = Word(Op.RATIO, joint.word, root.word)
        return self._result(word, Fraction(1, whole), whole, isa.POSTERIOR_BITS + 3)


def input_scale(program: Program, position: int) -> Fraction:
    signal = program.inputs[position]
    is_float = signal.kind == "float" and signal.role == "level"
    return Fraction(1, 2**isa.FRACTION_BITS if is_float else 1)


def _exact(constant: float) -> Fraction:
    """A constant as it was meant: 0.1 is a tenth, and a period of 1/30 s just that."""
    simple = Fraction(constant).limit_denominator(10**6)
    return simple if float(simple) == constant else Fraction(constant)
