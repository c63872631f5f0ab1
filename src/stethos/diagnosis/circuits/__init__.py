"""Diagnosers for combinational circuits."""

from stethos.diagnosis.circuits.exact import Exact, StuckAt
from stethos.diagnosis.circuits.group import Group
from stethos.diagnosis.circuits.isolate import Isolation, isolate
from stethos.diagnosis.circuits.rivals import HittingSets, Safari, SubsetMinimal

__all__ = [
    "Exact",
    "Group",
    "HittingSets",
    "Isolation",
    "Safari",
    "StuckAt",
    "SubsetMinimal",
    "isolate",
]
