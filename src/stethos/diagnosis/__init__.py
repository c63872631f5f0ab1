"""Diagnosing any system from a recorded run, and planning its recovery."""

from stethos.diagnosis.findings import Findings
from stethos.diagnosis.recovery import Recovery, recover
from stethos.diagnosis.run import diagnose

__all__ = ["Findings", "Recovery", "diagnose", "recover"]
