"""Power systems described as components and connections, with their physics and a simulator."""

from stethos.plant.description import Conditions
from stethos.plant.library import (
    ComponentType,
    Flow,
    Load,
    Parameter,
    Sets,
    Shifts,
    Stamp,
    Switch,
    register,
)
from stethos.plant.plant import Plant

__all__ = [
    "ComponentType",
    "Conditions",
    "Flow",
    "Load",
    "Parameter",
    "Plant",
    "Sets",
    "Shifts",
    "Stamp",
    "Switch",
    "register",
]
