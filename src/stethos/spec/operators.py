"""The types and meanings of arithmetic, comparisons and counting."""

import operator
from fractions import Fraction

from stethos.spec.scope import Scope, Value, describe
from stethos.spec.syntax import Node
from stethos.spec.terms import NUMERIC, Term, compute, constant, logic, truth

_ARITHMETIC = {"+": "ADD", "-": "SUB", "*": "MUL", "/": "DIV", "%": "MOD", "pow": "POW"}
_BITWISE = {"&": "BIT_AND", "|": "BIT_OR", "^": "BIT_XOR", "<<": "SHIFT_LEFT", ">>": "SHIFT_RIGHT"}
_LOGICAL = {"&": "and", "|": "or", "^": "xor"}
_ON_DURATIONS = {
    ("duration", "+", "duration"): operator.add,
    ("duration", "-", "duration"): operator.sub,
    ("duration", "*", "number"): operator.mul,
    ("number", "*", "duration"): operator.mul,
    ("duration", "/", "number"): operator.truediv,
}


def arithmetic(scope: Scope, op: Node, a: Term, b: Term, text: str) -> Term:
    symbol, types = op.value, {a.type, b.type}
    if symbol in _LOGICAL and types == {"bool"}:
        return logic(_LOGICAL[symbol], a, b, text=text)
    if symbol in _BITWISE and types == {"int"}:
        return compute(_BITWISE[symbol], "int", a, b)
    if symbol in _BITWISE or not types <= set(NUMERIC):
        hint = "; to join conditions, write && or ||" if symbol in "&|" else ""
        raise op.error(f"{symbol} cannot take {describe(a)} and {describe(b)}{hint}")
    if duration := _exact_duration(a, symbol, b):
        return duration
    if types != {"int"}:
        _refuse_quotients(op, a, b)
        return compute(_ARITHMETIC[symbol], "float", a, b)
    if symbol == "/" and a.constant and b.constant and a.constant % b.constant:
        scope.warn(op, f"{text} divides whole numbers and drops the rest; write one with .0")
    result = compute("WHOLE", "int", compute(_ARITHMETIC[symbol], "float", a, b))
    is_exact = b.constant in (1, -1) or (
        a.constant is not None and b.constant and not a.constant % b.constant
    )
    if symbol == "/" and not is_exact:
        result.quotient = text
    return result


def _refuse_quotients(op: Node, *operands: Term) -> None:
    """A quotient that has dropped its rest is hardly what was meant beside a float."""
    for operand in operands:
        if operand.quotient:
            raise op.error(
                f"{operand.quotient} divides whole numbers and drops the rest, but meets a float; "
                f"write 1.0 * {operand.quotient} to keep the rest, or floor({operand.quotient})"
            )


def _exact_duration(a: Term, symbol: str, b: Term) -> Term | None:
    left, right = ("duration" if term.type == "duration" else "number" for term in (a, b))
    try:
        combine = _ON_DURATIONS[left, symbol, right]
        exact = combine(Fraction(str(a.constant)), Fraction(str(b.constant)))
    except (KeyError, ValueError, ZeroDivisionError):
        return None
    return constant(exact, "duration") if abs(exact) < 10**100 else None


def comparison(scope: Scope, op: Node, left: Value, right: Value, text: str) -> Term:
    if isinstance(left, list) and isinstance(right, list):
        return _arrays_compared(scope, op, left, right, text)
    a = scope.term(op, left, right.enum if isinstance(right, Term) else "")
    b = scope.term(op, right, a.enum)
    symbol, is_equality = op.value, op.value in ("==", "!=")
    if is_equality and "bool" in (a.type, b.type):
        a, b = (truth(t.constant == 1) if t.constant in (0, 1) else t for t in (a, b))
        if a.type == b.type:
            return logic("iff" if symbol == "==" else "xor", a, b, text=text)
    are_numbers = a.type in NUMERIC and b.type in NUMERIC
    if not (are_numbers or (is_equality and a.type == b.type)):
        raise op.error(f"{symbol} cannot compare {describe(a)} with {describe(b)}")
    if {a.type, b.type} & {"float", "duration"}:
        _refuse_quotients(op, a, b)
    sides = a, b
    if symbol[0] == ">":
        a, b = b, a
    test = logic("EQ" if is_equality else "LE" if "=" in symbol else "LT", a, b)
    if scope.tolerance and test.op != "LT" and "float" in (a.type, b.type):
        excess = compute("SUB", "float", a, b)
        excess = compute("ABS", "float", excess) if is_equality else excess
        # The exact test stays, since the difference of two infinities is no number.
        test = logic("or", test, logic("LE", excess, constant(scope.tolerance)))
    atom = logic("atom", logic("not", test) if symbol == "!=" else test, text=text)
    if not is_equality:
        scope.orderings[atom.serial] = (sides[0], symbol, sides[1])
    return atom


def _arrays_compared(
    scope: Scope, op: Node, left: list[Value], right: list[Value], text: str
) -> Term:
    """Arrays are equal if all of their items are."""
    if op.value not in ("==", "!="):
        raise op.error(f"{op.value} cannot compare arrays; write foreach(x: array)(x {op.value} …)")
    if len(left) != len(right):
        raise op.error(f"{op.value} cannot compare arrays of {len(left)} and {len(right)} items")
    scope.spend(op, len(left))
    with scope.nested(op):
        items = [comparison(scope, op, a, b, "") for a, b in zip(left, right, strict=True)]
    return logic("atom", logic("and" if op.value == "==" else "or", *items), text=text)


def counted(scope: Scope, quantity: Node, conditions: list[Term], n: Term, text: str) -> Term:
    """forexactly, foratleast or foratmost, as logic, so that it also counts temporal formulas."""
    most = len(conditions)
    if n.constant is not None:
        most = int(min(most, max(0, n.constant + 1)))
    scope.spend(quantity, 2 * most * len(conditions))
    at_least = [truth(True)] + [truth(False)] * (most + 1)
    for condition in conditions:
        for k in range(most, 0, -1):
            at_least[k] = logic("or", at_least[k], logic("and", condition, at_least[k - 1]))

    def reaches(extra: int) -> Term:
        if n.constant is not None:
            return at_least[int(min(most + 1, max(0, n.constant + extra)))]
        cases = [
            logic("and", logic("LE", n, constant(k - extra)), at_least[k]) for k in range(most + 1)
        ]
        return logic("or", *cases)

    tests = [] if quantity.value == "foratmost" else [reaches(0)]
    tests += [] if quantity.value == "foratleast" else [logic("not", reaches(1))]
    return logic("atom", logic("and", *tests), text=text)
