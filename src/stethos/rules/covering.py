"""Rating a solution by its covering list, as d3web's default algorithm for XCL does.

A list has the findings that its solution would explain. Of those that the case answers, the
weighted share that holds is the solution's coverage.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stethos.rules.parts import STATES, Relation, Thresholds

_EXCLUDED, _UNCLEAR, _SUGGESTED, _ESTABLISHED = range(len(STATES))


class RelationCases(NamedTuple):
    """A relation, with the cases in which its finding holds and those in which it does not."""

    relation: Relation
    holds: NDArray[np.bool_]
    fails: NDArray[np.bool_]


def rate_list(evidence: Iterable[RelationCases], limits: Thresholds, cases: int) -> tuple[Any, Any]:
    """For each case, the solution's position in `STATES`, and its coverage."""
    matched = np.zeros(cases)
    answered = np.zeros(cases)
    total = 0.0
    is_contradicted = np.zeros(cases, bool)
    is_proven = np.zeros(cases, bool)
    has_necessary = np.ones(cases, bool)
    for (role, weight), holds, fails in evidence:
        if role == "contradicting":
            is_contradicted |= holds
        elif role == "sufficient":
            is_proven |= holds
        else:
            matched += weight * holds
            answered += weight * (holds | fails)
            total += weight
        if role == "necessary":
            has_necessary &= holds
    coverage = np.divide(matched, answered, out=np.zeros(cases), where=matched > 0)
    is_supported = answered / (total or 1) >= limits.support
    is_covered = is_supported & (coverage >= limits.established)
    is_likely = is_supported & (coverage >= limits.suggested)
    states = np.select(
        [is_contradicted, is_proven | (is_covered & has_necessary), is_covered | is_likely],
        [_EXCLUDED, _ESTABLISHED, _SUGGESTED],
        _UNCLEAR,
    )
    return states, coverage


def merged(first: Any, second: Any) -> Any:
    """Of two methods' states, an exclusion wins, and otherwise the higher."""
    is_excluded = (first == _EXCLUDED) | (second == _EXCLUDED)
    return np.where(is_excluded, _EXCLUDED, np.maximum(first, second))
