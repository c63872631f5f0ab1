"""A model's diagnoser and planner, kept up to date one observation at a time."""

from typing import Any, NamedTuple

from stethos._base.notices import warn
from stethos._base.options import option
from stethos.errors import BudgetError, InputError
from stethos.model import Model
from stethos.model.structure import Structure
from stethos.model.tracking import tracker_for
from stethos.model.tracking.recovery import Advice, Conditions, condition, is_stated
from stethos.system import Candidate, Observation
from stethos.system.incident import Incident

PLANNING_SECONDS = 10
"""How long one plan is sought, unless there is a budget."""
_PLANS_KEPT = 1000


class DiagnosisChange(NamedTuple):
    """The open faults from this time on and, while there is something to recover, the plan."""

    time: float
    time_unit: str | None
    detected: bool
    candidates: list[Candidate]  # without their details
    recovery: dict[str, Any]  # `plan`, `cost` and perhaps `reason`, where one was sought

    def to_json(self) -> dict[str, Any]:
        """One line of `stethos diagnose MODEL -`."""
        candidates = [{"faults": dict(c.faults), "weight": c.weight} for c in self.candidates]
        when = {"time": self.time, "time_unit": self.time_unit}
        return {**when, "detected": self.detected, "candidates": candidates, **self.recovery}


class Supervisor:
    """Follows one run of a model, and knows its open faults, its incidents and what to do.

    With a `goal`, it plans from a fault's detection until the goal is regained, or with `always`
    at every step. It sends nothing. The other arguments are those of `diagnose` and `recover`.
    """

    def __init__(
        self,
        model: Model,
        *,
        goal: Conditions = (),
        keep: Conditions = (),
        always: bool = False,
        time_unit: str | None = "s",
        limit: int = 10,
        budget: float | None = None,
        history: int | None = None,
    ) -> None:
        if is_stated(keep) and not is_stated(goal):
            raise InputError(f"{option('keep')} needs a {option('goal')}")
        self.tracker = tracker_for(model.for_run(time_unit), budget)
        self.tracker.tune(limit, history)
        self.candidates: list[Candidate] = []
        """The sets of faults that may be open now, best first."""
        self.advice: Advice | None = None
        """The plan, or why there is none. It is None while there is nothing to recover."""
        self.detected_at: float | None = None
        """The time of the first alarm."""
        self._goal = condition(model, goal) if is_stated(goal) else None
        self._keep = condition(model, keep)
        self._always = always
        self._time_unit = time_unit
        self._limit = limit
        self._plans = model.derived(_plans)
        self._reported: object = None

    @property
    def incidents(self) -> tuple[Incident, ...]:
        """The faults so far. One that is open has no `end`."""
        return self.tracker.incidents()

    def observe(self, observation: Observation) -> DiagnosisChange | None:
        """Take the next observation, and give the diagnosis and the plan if either has changed."""
        self.tracker.observe(observation)
        self.candidates = self.tracker.open_candidates()[: self._limit]
        diagnosis = self.tracker.diagnosis()
        detected = bool(self.candidates) or (diagnosis.detected and not diagnosis.isolated)
        if detected and self.detected_at is None:
            self.detected_at = observation.time
        # A fault can be over while the plan that mended it still has steps to go.
        has_steps = bool(self.advice and self.advice.plan and self.advice.plan.steps)
        needs_plan = self._always or detected or (has_steps and diagnosis.detected)
        self.advice = self._advise() if self._goal is not None and needs_plan else None
        recovery: dict[str, Any] = {}
        if self.advice:
            recovery["plan"], recovery["cost"] = self.advice.plan or (None, None)
            recovery |= {"reason": self.advice.reason} if self.advice.reason else {}
        gist = detected, [candidate.faults for candidate in self.candidates], recovery
        if gist == self._reported:
            return None
        self._reported = gist
        return DiagnosisChange(
            observation.time, self._time_unit, detected, self.candidates, recovery
        )

    def _advise(self) -> Advice:
        assert self._goal is not None
        tracker = self.tracker
        question = None
        try:
            situations = [(*s.faults.items(), *s.modes.items()) for s in tracker.situations()]
            question = self._goal, self._keep, self._limit, *tracker.surroundings(), *situations
            advice = self._plans.get(question)
            advice = advice or tracker.advise(
                self._goal, keep=self._keep, budget=PLANNING_SECONDS, may_mend=True
            )
        except (BudgetError, InputError) as error:
            warn(f"no plan was sought to the end: {error.cause}")
            advice = Advice(None, error.cause, is_decided=False)
        if len(self._plans) == _PLANS_KEPT:
            self._plans.clear()
        self._plans[question] = advice
        return advice


def _plans(model: Structure) -> dict[object, Advice]:
    """A model's advice by its question, since one state lasts for many rows."""
    return {}
