"""XTCE's calibrators, enumerations and ranges, on arrays of raw values."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from stethos.trace.trace import Samples
from stethos.trace.xtce.elements import Element, Unsupported, chosen, is_set, number, required

RELATIONS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le}
RELATIONS |= {">": operator.gt, ">=": operator.ge}
LIMITS = {"minInclusive": ">=", "minExclusive": ">", "maxInclusive": "<=", "maxExclusive": "<"}

_CIRCULAR = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
_UNARY: dict[str, Any] = {"ln": np.log, "log": np.log10, "e^x": np.exp, "1/x": np.reciprocal}
_UNARY |= {"abs": np.abs, "int": np.trunc, **{name: getattr(np, name) for name in _CIRCULAR}}
_UNARY |= {f"a{name}": getattr(np, f"arc{name}") for name in _CIRCULAR}
_BINARY: dict[str, Any] = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
_BINARY |= {"%": np.fmod, "^": np.power, "min": np.minimum, "max": np.maximum}
# How many operands each takes from the stack, and which of them it puts back.
_SHUFFLES = {"swap": (2, [1, 0]), "drop": (1, []), "dup": (1, [0, 0]), "over": (2, [0, 1, 0])}


def calibrate(calibrator: Element, raw: Samples, operand: Callable[[Element], Samples]) -> Samples:
    """`operand` gives the values of another parameter, at the same samples."""
    method = required(calibrator, "*")
    if method.tag == "PolynomialCalibrator" and len(method):
        terms = (number(term, "coefficient") * raw ** number(term, "exponent") for term in method)
        return sum(terms, 0 * raw)
    if method.tag == "SplineCalibrator":
        return _spline(method, raw)
    stack: list[Samples] = []
    for step in method:
        if step.tag == "Operator":
            _operate(step, stack)
        elif step.tag == "ValueOperand":
            stack.append(np.full(len(raw), number(step)))
        else:
            stack.append(raw if step.tag == "ThisParameterOperand" else operand(step))
    if len(stack) != 1:
        raise Unsupported(method, "gives no single result")
    return stack[0]


def _operate(step: Element, stack: list[Samples]) -> None:
    name = (step.text or "").strip()
    count = _SHUFFLES[name][0] if name in _SHUFFLES else 1 if name in _UNARY else 2
    if len(stack) < count:
        raise Unsupported(step, "lacks an operand")
    operands = stack[-count:]
    if name in _SHUFFLES:
        stack[-count:] = [operands[position] for position in _SHUFFLES[name][1]]
    else:
        stack[-count:] = [chosen(step, name, _UNARY | _BINARY)(*operands)]


def _spline(spline: Element, raw: Samples) -> Samples:
    order = number(spline, "order", 1)
    points = sorted((number(point, "raw"), number(point, "calibrated")) for point in spline)
    has_one_order = all(number(point, "order", order) == order for point in spline)
    if order not in (0, 1) or not has_one_order or len(points) < 2:
        raise Unsupported(spline, "is neither flat nor linear between two or more points")
    xs, ys = np.array(points).T
    left = np.clip(np.searchsorted(xs, raw, "right") - 1, 0, len(xs) - 1)
    slopes = order * np.diff(ys) / np.diff(xs)
    values = ys[left] + slopes[np.minimum(left, len(xs) - 2)] * (raw - xs[left])
    is_covered = is_set(spline, "extrapolate") | (raw >= xs[0]) & (raw <= xs[-1])
    return np.where(is_covered, values, np.nan)


def labels(kind: Element, raw: Samples) -> Samples:
    """An enumeration's labels, with NaN for a number that it does not list."""
    distinct, positions = np.unique(raw, return_inverse=True)
    texts = np.full(len(distinct), np.nan, object)
    for member in reversed(kind.findall("EnumerationList/Enumeration")):
        low = number(member, "value")
        high = number(member, "maxValue", low)
        texts[(distinct >= low) & (distinct <= high)] = member.get("label")
    return texts[positions]


def limits(extent: Element) -> list[tuple[str, float]]:
    """The comparisons that hold within a range."""
    return [(sign, number(extent, name)) for name, sign in LIMITS.items() if name in extent.attrib]


def is_within(extent: Element, values: Samples) -> Samples:
    """Where values lie in a range."""
    if values.dtype == object:
        raise Unsupported(extent, "is a range of what is no number")
    tests = [RELATIONS[sign](values, limit) for sign, limit in limits(extent)]
    return np.asarray(np.all([values == values, *tests], axis=0))
