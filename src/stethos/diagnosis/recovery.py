"""`recover`: diagnose a scenario, and plan from the state that it leaves."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from stethos._base.budget import Budget
from stethos._base.files import PathLike
from stethos._base.notices import collected, warn
from stethos._base.options import option, refuse_given
from stethos._base.status import exit_status
from stethos.diagnosis.findings import ObservedCounts
from stethos.diagnosis.run import in_time
from stethos.diagnosis.scenarios import Tolerances, is_script, load_scenario
from stethos.errors import BudgetError, InputError
from stethos.system import Candidate, Diagnosis, Scenario, System
from stethos.system.registry import load_model, load_system

if TYPE_CHECKING:
    from stethos.model.tracking.recovery import Conditions
    from stethos.monitor import Monitor
    from stethos.trace import ReadOptions

MAX_CANDIDATES = 30
"""How many credible candidates a plan allows for."""


@dataclass(frozen=True)
class Recovery:
    """What `recover` found: a plan, or the lack of one."""

    plan: list[dict[str, Any]] | None  # each step's commands, or what it waits for and how long
    cost: float | None
    bound: int  # the most steps that were tried
    state: Candidate | None  # the diagnosis that the plan starts from
    uncertain_plan: bool  # none is sure to work, but one may
    time_unit: str | None
    warnings: list[str]
    not_decided: Sequence[str] = ()  # what the log does not show of the state
    reason: str = ""  # why there is no plan, or why this one may miss the goal
    is_decided: bool = True  # false where it takes knowing which candidate is true

    @property
    def exit_status(self) -> int:
        """1 if no plan exists, 3 if the log leaves open which plan is right, and otherwise 0."""
        has_no_plan = self.plan is None and self.is_decided
        return exit_status(has_finding=has_no_plan, is_covered=not self.not_decided)

    def to_json(self) -> dict[str, Any]:
        """What `stethos recover --json` prints."""
        return {
            "plan": self.plan,
            "cost": self.cost,
            "bound": self.bound,
            "faults": self.state.faults if self.state else {},
            "uncertain_plan": self.uncertain_plan,
            "reason": self.reason or None,
            "time_unit": self.time_unit,
            "not_decided": list(self.not_decided),
            "warnings": self.warnings,
        }


def recover(
    system: System | PathLike,
    scenario: Scenario | PathLike | None = None,
    *,
    goal: "Conditions" = (),
    keep: "Conditions" = (),
    assume: "Conditions" = (),
    steps: int | None = None,
    optimistic: bool = False,
    budget: float | None = 60,
    settle: str | float | None = None,
    misread: float | None = None,
    monitor: "Monitor | PathLike | None" = None,
    reading: "ReadOptions | None" = None,
) -> Recovery:
    """Plan the cheapest commands that reach a goal from the diagnosed state.

    The plan is safe for every credible candidate, and waits where a transition takes time.

    A condition is a text such as "valve.flow=high", a formula, or a mapping from variable to value.

    Args:
        system: A model, a system that converts to one, or the file of either.
        scenario: What happened so far, as for `diagnose`. A script may state the goal and the
            steps.
        goal: The conditions to reach.
        keep: The conditions that must hold all the way.
        assume: The conditions that are taken to hold throughout.
        steps: The most steps that a plan may have. By default, 8.
        optimistic: Whether a plan counts that may work, but is not sure to.
        budget: The seconds for following the scenario and planning, together.
        settle: As for `diagnose`.
        misread: As for `diagnose`.
        monitor: As for `diagnose`.
        reading: How to read a log's clock and numbers.

    Returns:
        The plan and its cost, and the state that it starts from.

    For example, `stethos.recover("feed.mpl", "stuck.csv", goal="engine.pressure=high").plan`.
    """
    from stethos.model.scenarios import read_script
    from stethos.model.tracking import tracker_for
    from stethos.model.tracking.recovery import STEPS, condition, is_stated

    deadline = Budget(budget)
    with collected() as warnings:
        system = load_system(system)
        tolerances = Tolerances(settle, misread)
        model = load_model(system)
        goals = [condition(model, goal)] if is_stated(goal) else []
        if scenario is None:
            unused = {"monitor": monitor, **tolerances._asdict()}
            unused |= reading._asdict() if reading else {}
            refuse_given(unused, "a plan without a log")
            scenario = Scenario("", [])
        elif monitor is None and is_script(scenario):
            scenario, stated, stated_steps = read_script(model, scenario)
            goals += [condition(model, {name: value}) for name, value in stated.items()]
            steps = stated_steps if steps is None else steps
        else:
            scenario = load_scenario(tolerances.applied_to(system), scenario, monitor, reading)
        if not goals:
            raise InputError(f"state a goal, as in {option('goal', 'valve.flow=high')}")
        tracker = tracker_for(tolerances.system_for(model, scenario), budget)
        tracker.tune(MAX_CANDIDATES, None)
        observed = ObservedCounts(model.catalog.sensors)
        for observation in in_time(scenario.observations, tracker, deadline):
            observed.count(observation)
            tracker.observe(observation)
        if observed.steps < len(scenario.observations):
            deadline.check()
        state = _starting_state(tracker.diagnosis())
    needs_every_sensor = not (state and state.faults)
    unseen = observed.blind_spots(scenario, needs_every_sensor) if scenario.coverage else []
    unseen += tracker.diagnosis().blind_spots
    tracker.budget = budget and deadline.remaining
    bound = STEPS if steps is None else steps
    try:
        advice = tracker.advise(goals, keep=keep, assume=assume, steps=bound, optimistic=optimistic)
    except BudgetError as error:
        hint = (
            "" if optimistic else f"; {option('optimistic')} or fewer {option('steps')} is quicker"
        )
        raise BudgetError(f"the budget of {budget:g} s ran out{hint}") from error
    if not advice.is_decided:
        unseen.append(advice.reason)
    elif advice.plan and advice.reason:
        warnings.append(advice.reason)
    planned, cost = advice.plan or (None, None)
    outcome = advice.is_uncertain, scenario.time_unit, warnings, unseen
    return Recovery(planned, cost, bound, state, *outcome, advice.reason, advice.is_decided)


def _starting_state(diagnosis: Diagnosis) -> Candidate | None:
    """The best candidate."""
    leaders = diagnosis.candidates.first(1)
    if diagnosis.details["unexplained"]:
        warn("no trajectory explains some readings; stethos diagnose lists them")
    if not leaders:
        return None
    return Candidate(dict(leaders[0].faults), leaders[0].weight, dict(leaders[0].details))
