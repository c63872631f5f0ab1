"""Consistency with a discrete model over the whole run, as in HyDE and Wizards of Oz.

Both give the plant's `qualitative` model to the tolerant tracker. HyDE follows every change in the
readings, any of which may be wrong, and prefers likely faults. Wizards of Oz waits for each stable
state, trusts it, and keeps the fewest faults that fit it and the states before.
"""

from stethos.model import Model
from stethos.model.tracking.beam import Limits
from stethos.model.tracking.tolerant import TolerantTracker
from stethos.plant import tuning
from stethos.plant.diagnosers.logic import Logic
from stethos.plant.diagnosers.qualitative import command_for, qualitative_model_of
from stethos.plant.diagnosers.window import CauseSet, SteadyWindow, WindowDiagnoser
from stethos.plant.plant import Plant
from stethos.system import STEP, Observation, System

_SYMPTOMS = ("slight", "far", "frozen")


class ConsistencyDiagnoser(WindowDiagnoser):
    """The diagnoser that tracks the likeliest faults through discrete readings, as HyDE does."""

    skips_alike = False
    _are_faults_equal = False
    _misread = tuning.HYDE_MISREAD

    def __init__(self, system: System, /, budget: float | None = None) -> None:
        super().__init__(system)
        self._discrete = qualitative_model_of(self.plant, self._are_faults_equal)
        limits = Limits(
            width=tuning.TRACKER_WIDTH, depth=tuning.TRACKER_DEPTH, trials=tuning.TRACKER_TRIALS
        )
        self._tracker = TolerantTracker(
            self._discrete.model, budget, misread=self._misread, time_unit=STEP, limits=limits
        )
        self._orders = self._discrete.orders(())
        self._state: dict[str, str] = {}
        self._windows_in_state = 0
        self._steps = 0
        self.is_complete = False  # until some state has lasted long enough to be a step

    def judge(self, window: SteadyWindow) -> list[CauseSet]:
        values = self._discrete.values(self.windows.start(), window)
        orders = self._discrete.orders(window.setting)
        clear = orders | {name: value for name, value in values.items() if value is not None}
        is_same = all(self._state.get(name, value) == value for name, value in clear.items())
        is_same &= all(name in self._state for name in clear if clear[name] in _SYMPTOMS)
        self._state = self._state | clear if is_same else dict(clear)
        self._windows_in_state = self._windows_in_state + 1 if is_same else 1
        if not self._is_due(self._windows_in_state):
            return []
        self._steps += 1
        commands = {command_for(k): mode for k, mode in orders.items() if mode != self._orders[k]}
        self._orders = orders
        self._tracker.observe(Observation(self._steps, values, commands))
        return self._explanations_now()

    def _is_due(self, windows: int) -> bool:
        """Whether a state that has lasted for so many windows is a step for the tracker."""
        return windows <= tuning.HYDE_STEPS or windows % tuning.REJUDGE_SECONDS == 0

    def _explanations_now(self) -> list[CauseSet]:
        answer = self._tracker.diagnosis()
        self.is_complete = answer.complete
        explanations = []
        for candidate in answer.candidates:
            shapes = dict(self._discrete.meanings[fault] for fault in candidate.faults.items())
            explanations.append(CauseSet(tuple(shapes), candidate.weight, shapes))
        return explanations


class StableStateDiagnoser(ConsistencyDiagnoser):
    """The diagnoser that keeps the fewest faults that fit each stable state: Wizards of Oz."""

    _are_faults_equal = True
    _misread = tuning.WIZARDS_MISREAD

    def _is_due(self, windows: int) -> bool:
        return windows % tuning.REJUDGE_SECONDS == tuning.STABLE_WINDOWS

    def _explanations_now(self) -> list[CauseSet]:
        found = super()._explanations_now()
        best = max((explanation.odds for explanation in found), default=0)
        return [explanation for explanation in found if explanation.odds == best]


def qualitative_model(plant: Plant) -> tuple[Logic, Model]:
    """A plant's logic, and the same as a `Model`."""
    discrete = qualitative_model_of(plant, False)
    return discrete.logic, discrete.model
