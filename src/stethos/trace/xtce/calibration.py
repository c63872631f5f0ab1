"""XTCE's calibrators, enumerations and ranges, on arrays of raw values."""

import operator

import numpy as np

from stethos.trace.trace import Samples
from stethos.trace.xtce.elements import Element, Unsupported, is_set, number, required

RELATIONS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le}
RELATIONS |= {">": operator.gt, ">=": operator.ge}
LIMITS = {"minInclusive": ">=", "minExclusive": ">", "maxInclusive": "<=", "maxExclusive": "<"}


def calibrate(calibrator: Element, raw: Samples) -> Samples:
    """The values by a polynomial or a spline."""
    method = required(calibrator, "*")
    if method.tag == "SplineCalibrator":
        return _spline(method, raw)
    if method.tag != "PolynomialCalibrator":
        raise Unsupported(method)
    terms = (number(term, "coefficient") * raw ** number(term, "exponent") for term in method)
    return sum(terms, 0 * raw)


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
        texts[(distinct >= low) & (distinct <= number(member, "maxValue", low))] = member.get(
            "label"
        )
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
