"""Batch and streaming monitors, their verdicts, and why a requirement failed."""

from stethos._base.options import call_package_as
from stethos.monitor.evidence.explain import Cause
from stethos.monitor.monitor import Monitor
from stethos.monitor.result import Counts, Outcome, Status, Totals
from stethos.monitor.run import BatchOutcome, Violation
from stethos.monitor.stream import Stream, Verdict
from stethos.monitor.views import Result

__all__ = [
    "BatchOutcome",
    "Cause",
    "Counts",
    "Monitor",
    "Outcome",
    "Result",
    "Status",
    "Stream",
    "Totals",
    "Verdict",
    "Violation",
]

call_package_as(__name__, "stethos.judging:monitor")
