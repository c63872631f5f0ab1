"""What can be diagnosed, what diagnoses it, and what passes between the two."""

from stethos.system.check import check_diagnoser
from stethos.system.diagnoser import (
    Candidate,
    Candidates,
    Diagnoser,
    Diagnosis,
    Knowledgeable,
    Tunable,
)
from stethos.system.scenario import STEP, Fault, Observation, Scenario, Value
from stethos.system.system import (
    Catalog,
    ChecksConsistency,
    ConvertsToModel,
    Port,
    System,
    read_scenario,
)

__all__ = [
    "STEP",
    "Candidate",
    "Candidates",
    "Catalog",
    "ChecksConsistency",
    "ConvertsToModel",
    "Diagnoser",
    "Diagnosis",
    "Fault",
    "Knowledgeable",
    "Observation",
    "Port",
    "Scenario",
    "System",
    "Tunable",
    "Value",
    "check_diagnoser",
    "read_scenario",
]
