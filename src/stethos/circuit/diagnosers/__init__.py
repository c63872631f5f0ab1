"""Diagnosers for combinational circuits."""

from stethos.circuit.diagnosers.exact import Cover, Exact, Isolation, StuckAt, isolate
from stethos.circuit.diagnosers.group import Group
from stethos.circuit.diagnosers.rivals import HittingSets, Safari, SubsetMinimal

__all__ = [
    "Cover",
    "Exact",
    "Group",
    "HittingSets",
    "Isolation",
    "Safari",
    "StuckAt",
    "SubsetMinimal",
    "isolate",
]
