"""The approaches of DXF's competition that suit another kind of system as well as a plant."""

from stethos.circuit import Netlist
from stethos.circuit.diagnosers import HittingSets, Safari, StuckAt
from stethos.errors import InputError
from stethos.plant import Plant
from stethos.plant.competition.conflicts import GeneralDiagnosticEngine, VerifyingEngine
from stethos.plant.competition.consistency import StochasticDiagnoser
from stethos.plant.competition.learned import LearnedRules
from stethos.rules import RuleBase
from stethos.system import Diagnoser, System


def ngde(system: System, /, budget: float | None = None) -> Diagnoser:
    """Conflicts and their minimum hitting sets."""
    if isinstance(system, Netlist):
        return HittingSets(system, budget)
    return GeneralDiagnosticEngine(_as_plant(system), budget)


def rodon(system: System, /, budget: float | None = None) -> Diagnoser:
    """The smallest diagnoses that fault modes verify. A weak fault has no behaviour to verify."""
    if isinstance(system, Netlist):
        return StuckAt(system, budget) if system.stuck_at else HittingSets(system, budget)
    return VerifyingEngine(_as_plant(system), budget)


def lydia(system: System, /, budget: float | None = None) -> Diagnoser:
    """Greedy stochastic search."""
    if isinstance(system, Netlist):
        return Safari(system, budget)
    return StochasticDiagnoser(_as_plant(system), budget)


def _as_plant(system: System) -> Plant:
    if not isinstance(system, Plant):
        name = system.catalog.name
        raise InputError(f"this diagnoser needs a circuit or a plant, and {name} is neither")
    return system


def rules(system: System, /, budget: float | None = None) -> Diagnoser:
    """A rule base scores by its own rules, and a plant by rules learned from its simulation."""
    return system.diagnoser(budget) if isinstance(system, RuleBase) else LearnedRules(system)
