"""Mode identification and mode recovery on a `Model`.

After Williams and Nayak, "A model-based approach to reactive self-configuring systems" (1996),
and Kurien and Nayak, "Back to the future for consistency-based trajectory tracking" (2000).
"""

from stethos.model.structure import Structure
from stethos.model.tracking.planner import Plan
from stethos.model.tracking.recovery import plan_recovery
from stethos.model.tracking.tolerant import TolerantTracker
from stethos.model.tracking.tracker import Tracker
from stethos.system import System

__all__ = ["Plan", "TolerantTracker", "Tracker", "plan_recovery"]


def tracker_for(model: System, /, budget: float | None = None) -> Tracker | TolerantTracker:
    """A model's diagnoser. It is the tolerant one for the model of a run with real sensors."""
    if isinstance(model, Structure) and model.run_unit:
        return TolerantTracker(model, budget, time_unit=model.run_unit)
    return Tracker(model, budget)
