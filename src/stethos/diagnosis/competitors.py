"""The approaches of DXF's competition that suit a circuit as well as a plant."""

from stethos.circuit import Netlist
from stethos.circuit.diagnosers import HittingSets, Safari, StuckAt
from stethos.plant.diagnosers.conflicts import GeneralDiagnosticEngine, VerifyingEngine
from stethos.plant.diagnosers.stochastic import StochasticDiagnoser
from stethos.system import Diagnoser, System


def ngde(system: System, /, budget: float | None = None) -> Diagnoser:
    """Conflicts and their minimum hitting sets."""
    engine = HittingSets if isinstance(system, Netlist) else GeneralDiagnosticEngine
    return engine(system, budget)


def rodon(system: System, /, budget: float | None = None) -> Diagnoser:
    """The same, where the system has fault modes with a behaviour, verified by those."""
    if not isinstance(system, Netlist):
        return VerifyingEngine(system, budget)
    return StuckAt(system, budget) if system.stuck_at else HittingSets(system, budget)


def lydia(system: System, /, budget: float | None = None) -> Diagnoser:
    """Greedy stochastic search."""
    engine = Safari if isinstance(system, Netlist) else StochasticDiagnoser
    return engine(system, budget)
