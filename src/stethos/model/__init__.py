"""Component models with modes, constraints and transitions, their formats and their encoding."""

from stethos.model.builder import ComponentBuilder
from stethos.model.formula import FALSE, TRUE, And, Formula, Is, Not, Or, Same
from stethos.model.model import Model, ModelBuilder
from stethos.model.parts import (
    Command,
    Component,
    Constraint,
    Mode,
    Sensor,
    Settling,
    Transition,
    Variable,
)

__all__ = [
    "FALSE",
    "TRUE",
    "And",
    "Command",
    "Component",
    "ComponentBuilder",
    "Constraint",
    "Formula",
    "Is",
    "Mode",
    "Model",
    "ModelBuilder",
    "Not",
    "Or",
    "Same",
    "Sensor",
    "Settling",
    "Transition",
    "Variable",
]
