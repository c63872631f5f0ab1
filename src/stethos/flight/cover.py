"""Whether a log covers a ready check. Every logger stalls, and every radio drops messages."""

from fractions import Fraction
from typing import Any

from stethos.monitor.result import Totals
from stethos.trace.coverage import LinkLoss

BLIND_SECONDS = 5
BLIND_SHARE = 0.01
"""A check may be unknown for so long in all, or for this share of the log if that is longer."""


def allow_for_dropouts(totals: Totals[Any], period: Fraction | None) -> None:
    """Accept the checks that were blind only briefly, and skip those of sensors not in use.

    Firmware logs NaN for a sensor that it does not use.
    """
    coverage = totals.coverage
    if not (period and totals.steps) or coverage.clock:
        return
    allowed = max(BLIND_SECONDS / period, BLIND_SHARE * totals.steps)
    damaged = {
        name for loss, cost in coverage.left_out if not isinstance(loss, LinkLoss) for name in cost
    }
    for outcome in totals.not_decided:
        inputs = outcome.requirement.inputs
        if damaged.intersection(inputs):
            continue
        unused = [coverage.signals[name].column for name in inputs if name in coverage.unheard]
        if outcome.counts.unknown <= allowed and outcome.counts.unknown < totals.steps:
            outcome.accept()
        elif unused and not outcome.counts.false:
            outcome.skip(unused, totals.steps)
