"""Solving, computing and printing expressions.

SymPy holds sums, products and powers. The language's functions are opaque to it, so it neither
rewrites them nor searches for solutions, and each step here takes a time that the size bounds.
"""

import operator
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, reduce
from typing import Any

import numpy as np
import sympy
from sympy.polys.matrices import DomainMatrix

Expr = Any  # SymPy has no types
Values = Mapping[Expr, Any]


def _signed_root(x: Any) -> Any:
    """Noise or a fault can take the argument below zero, where a flow would reverse."""
    return np.sign(x) * np.sqrt(np.abs(x))


def _condition(test: Callable[..., Any]) -> Callable[..., Any]:
    """A test that gives 1 or 0, and is unknown where an operand is."""
    return lambda *operands: test(*operands) + 0.0 * sum(operands)


_AS_IN_NUMPY = "abs exp log floor sin cos tan asin acos atan degrees radians"
FUNCTIONS: dict[str, tuple[int, Callable[..., Any]]] = {
    **{name: (1, getattr(np, name)) for name in _AS_IN_NUMPY.split()},
    "sqrt": (1, _signed_root),
    "atan2": (2, np.atan2),
    "min": (2, np.minimum),
    "max": (2, np.maximum),
    "if": (3, lambda condition, a, b: np.where(condition, a, b) + 0.0 * condition),
}
TESTS = {
    "<": _condition(np.less),
    "<=": _condition(np.less_equal),
    ">": _condition(np.greater),
    ">=": _condition(np.greater_equal),
    "==": _condition(np.equal),
    "!=": _condition(np.not_equal),
    "&&": _condition(np.logical_and),
    "||": _condition(np.logical_or),
    "!": _condition(np.logical_not),
}
_COMPUTED = {name: function for name, (_, function) in FUNCTIONS.items()} | TESTS
_INVERSES = {"exp": "log", "log": "exp", "atan": "tan", "asin": "sin", "acos": "cos"}
_INVERSES |= {"degrees": "radians", "radians": "degrees"}
LINEAR_OPERATORS = ("der", "between", "smoothed")
MAX_HIDDEN, MAX_FACTORS = 12, 20  # past which an elimination would take too long


def call(name: str, *arguments: Expr) -> Expr:
    """A function of the language, applied."""
    return _function(name)(*arguments)


@cache
def _function(name: str) -> Expr:
    # The mark keeps SymPy from taking it for a function of its own of that name.
    return sympy.Function(f"@{name}")


def called(expression: Expr) -> str:
    """The name of the function that an expression applies last, if any."""
    return str(expression.func.__name__[1:]) if expression.is_Function else ""


def is_linear(expression: Expr, variables: Collection[Expr]) -> bool:
    """Whether no term multiplies these variables, or has one inside a function."""
    parts = [part for part in expression.args if part.has(*variables)]
    if expression.is_Add or (expression.is_Mul and len(parts) == 1):
        return all(is_linear(part, variables) for part in parts)
    if called(expression) in LINEAR_OPERATORS:
        return is_linear(expression.args[0], variables)
    return not parts


def solved(balances: Sequence[Expr], variables: Sequence[Expr]) -> dict[Expr, Expr] | None:
    """The values that make each balance zero: of a linear system, or of one variable used once."""
    if all(is_linear(balance, variables) for balance in balances):
        matrix = sympy.Matrix(balances).jacobian(variables)
        rest = sympy.Matrix(balances).xreplace(dict.fromkeys(variables, sympy.S.Zero))
        try:
            values = matrix.LUsolve(-rest, iszerofunc=lambda entry: entry == 0)
        except ValueError:
            return None
        return dict(zip(variables, values, strict=True))
    if len(variables) > 1:
        return None
    value = _inverted(balances[0], variables[0], sympy.S.Zero)
    return None if value is None else {variables[0]: value}


def _inverted(side: Expr, variable: Expr, value: Expr) -> Expr | None:
    """Solve `side == value` by undoing one operation after another."""
    if is_linear(side, [variable]):
        return (value - side.xreplace({variable: sympy.S.Zero})) / side.diff(variable)
    inner, *others = (part for part in side.args if part.has(variable))
    rest = [part for part in side.args if part is not inner]
    if others:
        return None
    if side.is_Add:
        value -= sympy.Add(*rest)
    elif side.is_Mul:
        value /= sympy.Mul(*rest)
    elif side.is_Pow and inner is side.base:
        value = call("sqrt", value) if side.exp == 2 else value ** (1 / side.exp)
    elif called(side) == "sqrt":
        value *= call("abs", value)
    elif called(side) in _INVERSES:
        value = call(_INVERSES[called(side)], value)
    else:
        return None
    return _inverted(inner, variable, value)


def eliminated(
    balances: Sequence[Expr], variables: Sequence[Expr], signals: Collection[Expr]
) -> Expr | None:
    """A sum of these balances and their derivatives in which the variables cancel.

    There is one balance to spare. They must be linear in the variables, with factors that no signal
    moves. Then der() is one more factor, and the sum's weights are polynomials in it.
    """
    if not 0 < len(variables) <= MAX_HIDDEN or not all(is_linear(x, variables) for x in balances):
        return None
    rate = sympy.Dummy()
    rests = [balance.xreplace(dict.fromkeys(variables, sympy.S.Zero)) for balance in balances]
    flat = [x.replace(_function("der"), lambda inner: rate * inner) for x in balances]
    matrix = sympy.Matrix(flat).jacobian(variables)
    # Each factor gets a letter, so that the algebra is exact and its cost is bounded.
    plain, derived = matrix.subs(rate, 0), matrix.diff(rate)
    letters = {part: sympy.Dummy() for part in [*plain, *derived] if not part.is_Integer}
    if matrix.has(*signals) or len(letters) > MAX_FACTORS:
        return None
    matrix = plain.xreplace(letters) + rate * derived.xreplace(letters)
    weights = DomainMatrix.from_Matrix(matrix.T).nullspace().to_Matrix()[0, :]
    weights = (weights / sympy.gcd(list(weights))).applyfunc(sympy.cancel).expand()
    meanings = {letter: part for part, letter in letters.items()}
    total = sympy.S.Zero
    for order in reversed(range(1 + max(sympy.degree(x, rate) for x in weights))):
        factors = (weight.coeff(rate, order).xreplace(meanings) for weight in weights)
        total = call("der", total) if total.has(*signals) else sympy.S.Zero
        total += sum(map(operator.mul, factors, rests))
    return total if total.has(*signals) else None


def compiled(
    expression: Expr, operators: Mapping[str, Callable[..., Any]]
) -> Callable[[Values], Any]:
    """A function from its symbols' numbers or arrays to its value. No text is run as Python."""
    if expression.is_Symbol:
        return operator.itemgetter(expression)
    if expression.is_Atom:
        number = np.float64(float(expression) if expression.is_real else np.nan)
        return lambda _: number
    parts = [compiled(part, operators) for part in expression.args]
    if name := called(expression):
        function = operators.get(name) or _COMPUTED[name]
        return lambda values: function(*[part(values) for part in parts])
    join = operator.add if expression.is_Add else operator.mul if expression.is_Mul else np.power
    return lambda values: reduce(join, [part(values) for part in parts])


def printed(expression: Expr, names: Mapping[Expr, str]) -> str:
    """An expression in the specification language."""
    if expression.is_Atom:
        return names.get(expression) or repr(float(expression)).replace("nan", "unknown")

    def operand(part: Expr) -> str:
        is_whole = part.is_Atom or (called(part) and called(part) not in TESTS)
        return printed(part, names) if is_whole else f"({printed(part, names)})"

    name = called(expression)
    if expression.is_Add:
        return " + ".join(printed(term, names) for term in expression.args).replace("+ -", "- ")
    if expression.is_Mul:
        divisors = [part for part in expression.args if part.is_Pow and part.exp == -1]
        factors = " * ".join(operand(part) for part in expression.args if part not in divisors)
        quotient = " / ".join([factors or "1.0", *(operand(part.base) for part in divisors)])
        return "-" + quotient.removeprefix("-1.0 * ") if factors.startswith("-1.0 * ") else quotient
    if expression.is_Pow:
        return " pow ".join(map(operand, expression.args))
    if name in TESTS:
        operands = list(map(operand, expression.args))
        return f"!{operands[0]}" if name == "!" else f" {name} ".join(operands)
    arguments = ", ".join(printed(part, names) for part in expression.args)
    return f"{'root' if name == 'sqrt' else name}({arguments})"
