"""A program's numeric instructions over real and integer arithmetic."""

import math
from fractions import Fraction
from functools import reduce
from typing import NamedTuple

from stethos.verify.requirements.script import NO, YES, SmtScript, all_of, any_of, negation

_INFINITY = 10**400  # past every double
_MAX_POWER = 4
_PRODUCTS = ("MUL", "DIV", "QUOTIENT", "MOD")
_FACTORS = (0, 1, 2, -1, 100)  # a product with one of these is linear
_OPERATORS = {"ADD": "+", "SUB": "-", "NEG": "-"}
# What is known of the functions that Z3 has no theory for.
_RANGES = {
    "SIN": "(<= (- 1) {} 1)",
    "COS": "(<= (- 1) {} 1)",
    "ASIN": "(<= (- 1.5708) {} 1.5708)",
    "ATAN2": "(<= (- 3.1416) {} 3.1416)",
    "EXP": "(>= {} 0)",
}
INEXACT = (*_RANGES, "LOG", "BIT_OR", "BIT_XOR")

_Encoded = tuple[str, str, str]  # a term, its sort, and where it is defined


class Number(NamedTuple):
    """A term of the sort Int or Real, and the condition on which it is not NaN."""

    term: str
    sort: str
    known: str = YES
    constant: Fraction | None = None
    ratio: "tuple[Number, Number] | None" = None  # the two integers that it is the quotient of

    @property
    def real(self) -> str:
        """The term, as a Real."""
        return self.term if self.sort == "Real" else f"(to_real {self.term})"


def literal(value: float) -> Number:
    """A constant as it was written: the double 0.1 is one tenth."""
    if math.isnan(value):
        return Number("0", "Int", NO)
    size = Fraction(_INFINITY if math.isinf(value) else repr(abs(value)))
    is_whole = size.denominator == 1
    term = str(size) if is_whole else f"(/ {size.numerator}.0 {size.denominator}.0)"
    if value < 0:
        return Number(f"(- {term})", "Int" if is_whole else "Real", YES, -size)
    return Number(term, "Int" if is_whole else "Real", YES, size)


def alike(numbers: list[Number]) -> tuple[list[str], str]:
    """The terms in one sort, and that sort."""
    if all(number.sort == "Int" for number in numbers):
        return [number.term for number in numbers], "Int"
    return [number.real for number in numbers], "Real"


class ArithmeticEncoder:
    """Encodes instructions without memory. `free` names those that it knows too little of."""

    def __init__(self, script: SmtScript) -> None:
        self.free: set[str] = set()
        self.wishes: list[str] = []
        self._script = script

    def apply(self, op: str, operands: list[Number]) -> Number:
        """An instruction's value, under a name of its own."""
        if op == "KNOWN":
            return Number(self._script.named(f"(ite {operands[0].known} 1 0)", "Int"), "Int")
        if op == "SELECT":
            return self._selected(*operands)
        if op == "WHOLE" and operands[0].ratio:
            return self.apply("QUOTIENT", list(operands[0].ratio))
        if op == "POW" and operands[1].constant in range(1, _MAX_POWER + 1):
            factors = [operands[0]] * int(operands[1].constant or 0)
            return reduce(lambda product, x: self.apply("MUL", [product, x]), factors)
        term, sort, defined = self._value(op, operands)
        known = self._script.named(all_of([defined, *(operand.known for operand in operands)]))
        ratio = (operands[0], operands[1]) if op == "DIV" and alike(operands)[1] == "Int" else None
        return Number(self._script.named(term, sort), sort, known, None, ratio)

    def _value(self, op: str, operands: list[Number]) -> _Encoded:
        if op == "SQRT":
            return self._root(operands[0].real)
        if op == "MUL" and operands[0].constant is not None:
            operands = operands[::-1]
        if op not in _PRODUCTS or operands[1].constant:
            return self._exact(op, operands) or self._unknown_function(op, operands)
        x, y = operands
        term, sort, defined = self._product(op, operands)
        result = self._script.variable(sort)
        cases = []
        for factor in map(literal, _FACTORS):
            if factor.constant or op == "MUL":
                linear = self._product(op, [x, factor])[0]
                cases.append(f"(and (= {y.term} {factor.term}) (= {result} {linear}))")
        self._script.require_non_linear(f"(= {result} {term})", any_of(cases))
        if op != "MUL":
            self.wishes.append(f"(distinct {y.term} 0)")
        return result, sort, defined

    def _root(self, x: str) -> _Encoded:
        root = self._script.variable("Real")
        self._script.require(f"(>= {root} 0)")
        cases = any_of(f"(and (= {root} {r}) (= {x} {r * r}))" for r in _FACTORS if r >= 0)
        self._script.require_non_linear(f"(or (< {x} 0) (= (* {root} {root}) {x}))", cases)
        return root, "Real", f"(>= {x} 0)"

    def _product(self, op: str, operands: list[Number]) -> _Encoded:
        """A product, quotient or remainder. C rounds the last two towards 0."""
        (x, y), sort = alike(operands)
        defined = YES if operands[1].constant else f"(distinct {y} 0)"
        if op == "MUL":
            return f"(* {x} {y})", sort, YES
        if op == "DIV":
            # Z3 leaves x / 0 open, which covers both infinities.
            quotient = f"(/ {operands[0].real} {operands[1].real})"
            return quotient, "Real", any_of([defined, f"(distinct {x} 0)"])
        if sort == "Real":
            return f"(- {x} (* {y} (to_real {_truncated(f'(/ {x} {y})')})))", sort, defined
        name = "div" if op == "QUOTIENT" else "mod"
        return f"(ite (< {x} 0) (- ({name} (- {x}) {y})) ({name} {x} {y}))", sort, defined

    def _selected(self, condition: Number, chosen: Number, otherwise: Number) -> Number:
        test = f"(distinct {condition.real} 0.0)"
        (a, b), sort = alike([chosen, otherwise])
        either = any_of([all_of([test, chosen.known]), all_of([negation(test), otherwise.known])])
        known = all_of(
            [condition.known, chosen.known if chosen.known == otherwise.known else either]
        )
        term = self._script.named(f"(ite {test} {a} {b})", sort)
        return Number(term, sort, self._script.named(known))

    def _exact(self, op: str, operands: list[Number]) -> _Encoded | None:
        terms, sort = alike(operands)
        x = terms[0]
        y = terms[-1]
        if op in _OPERATORS:
            return f"({_OPERATORS[op]} {' '.join(terms)})", sort, YES
        if op in _PRODUCTS:
            return self._product(op, operands)
        if op == "ABS":
            return f"(ite (< {x} 0) (- {x}) {x})", sort, YES
        if op in ("MIN", "MAX"):
            return f"(ite ({'<' if op == 'MIN' else '>'} {x} {y}) {x} {y})", sort, YES
        if op in ("WHOLE", "FLOOR"):
            rounded = _truncated(x) if op == "WHOLE" else f"(to_int {x})"
            return x if sort == "Int" else rounded, "Int", YES
        return self._with_constant(op, operands)

    def _with_constant(self, op: str, operands: list[Number]) -> _Encoded | None:
        """Shifts and masks by a whole constant."""
        if op == "BIT_AND" and operands[0].constant is not None:
            operands = operands[::-1]
        x, sort = operands[0][:2]
        constant = operands[-1].constant
        if constant is None or constant.denominator != 1 or not 0 < constant < 2**53:
            return None
        n = int(constant)
        if op == "SHIFT_LEFT" and n < 64 and sort == "Int":
            return f"(* {x} {2**n})", sort, YES
        if op == "SHIFT_RIGHT" and n < 64 and sort == "Int":
            return f"(div {x} {2**n})", sort, YES
        if op == "BIT_AND" and sort == "Int":
            bits = [2**i for i in range(n.bit_length()) if n >> i & 1]
            return f"(+ 0 {' '.join(f'(* {b} (mod (div {x} {b}) 2))' for b in bits)})", sort, YES
        return None

    def _unknown_function(self, op: str, operands: list[Number]) -> _Encoded:
        self.free.add(op.lower())
        function = self._script.function(f"f_{op}", len(operands))
        term = f"({function} {' '.join(operand.real for operand in operands)})"
        if op in _RANGES:
            self._script.require(_RANGES[op].format(term))
        is_total = op in ("SIN", "COS", "ATAN2", "EXP")
        return term, "Real", YES if is_total else self._script.variable()


def _truncated(real: str) -> str:
    return f"(ite (< {real} 0) (- (to_int (- {real}))) (to_int {real}))"
