"""What can be diagnosed, what diagnoses it, and what passes between the two."""

from stethos.system.catalog import Catalog, Port
from stethos.system.diagnoser import Candidate, Candidates, Diagnoser, Diagnosis
from stethos.system.scenario import Fault, Observation, Scenario, Value
from stethos.system.system import System

__all__ = [
    "Candidate",
    "Candidates",
    "Catalog",
    "Diagnoser",
    "Diagnosis",
    "Fault",
    "Observation",
    "Port",
    "Scenario",
    "System",
    "Value",
]
