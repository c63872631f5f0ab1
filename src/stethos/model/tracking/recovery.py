"""Mode recovery: a plan that is safe whichever credible candidate is the true one.

The first choice is a plan that reaches the goal for all of them. The second reaches it for the
likeliest that it can, and the third only tells two apart. Each keeps what must be kept for all.
The last resort, where waiting would break that, is a plan that may be in time to keep it.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import product
from typing import Any, NamedTuple

from stethos._base.budget import Budget
from stethos._base.document import counted
from stethos._base.options import option
from stethos.errors import BudgetError, InputError
from stethos.model.extension import Extension
from stethos.model.formats.mpl_formula import parse_condition
from stethos.model.formula import TRUE, And, Formula, Is
from stethos.model.structure import Structure
from stethos.model.tracking.planner import Aim, Plan, Planner, Possible
from stethos.system import Candidate, Diagnosis
from stethos.system.incident import Incident

STEPS = 8
MAX_STEPS = 200
TEST_STEPS = 3
"""The most steps of a plan that only tells candidates apart."""

Conditions = Mapping[str, str] | Iterable[str | Formula] | str | Formula


class Situation(NamedTuple):
    """A set of faults, and the modes that components can be in with it."""

    faults: Mapping[str, str]
    modes: Possible

    def __str__(self) -> str:
        return " and ".join(map(" ".join, self.faults.items())) or "no fault"


class Advice(NamedTuple):
    """A plan or the lack of one, and what stands between it and the goal."""

    plan: Plan | None
    reason: str = ""  # why there is no plan, or why this one may not reach the goal
    is_decided: bool = True  # false where it takes knowing which candidate is true
    is_uncertain: bool = False  # no plan is sure to work, but one may
    is_test: bool = False  # the plan is not for the likeliest candidate's recovery


def condition(model: Structure, conditions: Conditions) -> Formula:
    """One formula for conditions in any form that `plan_recovery` takes."""
    if isinstance(conditions, Mapping):
        return And(tuple(Is(*model.assignment(*pair)) for pair in conditions.items()))
    listed = [conditions] if isinstance(conditions, str | Formula) else conditions
    return And(
        tuple(parse_condition(model, item) if isinstance(item, str) else item for item in listed)
    )


def is_stated(conditions: Conditions | None) -> bool:
    """Whether there is any condition."""
    return isinstance(conditions, Formula) or bool(conditions)


def plan_recovery(
    model: Structure,
    goal: Conditions,
    modes: Mapping[str, str | Sequence[str]] | None = None,
    *,
    keep: Conditions = (),
    assume: Conditions = (),
    steps: int = STEPS,
    optimistic: bool = False,
    budget: float | None = None,
) -> Plan | None:
    """The cheapest plan of at most `steps` steps, and the shortest among those, or None.

    `modes` gives components their present mode, or several where it is uncertain; the others are
    as they start. `keep` must hold in every state, and `assume` is taken to. An `optimistic` plan
    only needs one run that succeeds.
    """
    owners = {component.variable: name for name, component in model.components.items()}
    present = {}
    for component, mode in (modes or {}).items():
        listed = [mode] if isinstance(mode, str) else mode
        # A circuit's gate may have the name of its net.
        name = model.components[component].variable if component in model.components else component
        if (name := model.names.require(name)) not in owners:
            raise InputError(f"{component} is no component")
        present[owners[name]] = [model.assignment(name, choice)[1] for choice in listed]
    formulas = [condition(model, conditions) for conditions in (goal, keep, assume)]
    adviser = Adviser(Extension(model), formulas, steps, optimistic, budget)
    return adviser.reaching([Situation({}, present)], [0])


class Adviser:
    """The plans for one goal. `formulas` are the goal, what is kept and what is assumed."""

    def __init__(
        self,
        extension: Extension,
        formulas: Sequence[Formula],
        steps: int = STEPS,
        optimistic: bool = False,
        budget: float | None = None,
    ) -> None:
        if not 0 <= steps <= MAX_STEPS:
            raise InputError(f"a plan has from 0 to {MAX_STEPS} steps")
        self._goal, self._keep, assumed = formulas
        self._model = extension.stated
        self._steps = steps
        self._optimistic = optimistic
        self._planner = Planner(extension, [self._goal, self._keep], assumed, Budget(budget))

    def reaching(self, situations: Sequence[Situation], served: Sequence[int]) -> Plan | None:
        """The cheapest plan that is safe in all situations, and reaches the goal in `served`."""
        aims = [
            Aim(situation.modes, self._goal if place in served else TRUE, self._keep)
            for place, situation in enumerate(situations)
        ]
        return self._planner.cheapest(aims, self._steps, self._optimistic)

    def mend(self, situations: Sequence[Situation]) -> Advice:
        """As `advise`, but where the invariant is false already, a plan may first restore it."""
        if all(self._planner.allows(situation.modes, self._keep) for situation in situations):
            return self.advise(situations)
        self._planner.is_mending = True
        advice = self.advise(situations)
        if advice.plan and not advice.reason:
            return advice._replace(reason=f"{option('keep')} is lost; the first step restores it")
        return advice

    def advise(self, situations: Sequence[Situation]) -> Advice:
        """The best that can be done, when one of these is true and the first is the likeliest."""
        if not any(self._planner.under_way(situation.modes) for situation in situations):
            return self._for_goal(situations)
        safe = self.reaching(situations, [])
        if safe and (advice := self._for_goal(situations)).plan:
            return advice
        self._planner.is_hopeful = True
        keeping = safe or self.reaching(situations, [])  # before a test can use up the budget
        hopeful = self._for_goal(situations)
        proviso = "if the timed transitions that are under way have only just begun"
        if hopeful.plan and not safe:
            reason = f"waiting may break {option('keep')}; this plan keeps it {proviso}"
            reason = "; ".join(filter(None, [reason, hopeful.reason]))
            return Advice(hopeful.plan, reason, False, True, hopeful.is_test)
        if keeping and keeping.steps:
            reason = f"this plan misses the goal, and only keeps {option('keep')}"
            return Advice(keeping, reason if safe else f"{reason}, {proviso}", False, True, True)
        if hopeful.plan:
            return Advice(None, f"there is a plan only {proviso}", False, True)
        return advice if safe else hopeful

    def _for_goal(self, situations: Sequence[Situation]) -> Advice:
        places = range(len(situations))
        if plan := self.reaching(situations, places):
            return Advice(plan)
        curable = [p for p in places if len(places) > 1 and self.reaching([situations[p]], [0])]
        if not curable:
            return self._why_not(situations[0])
        served: list[int] = []
        for place in curable:
            if wider := self.reaching(situations, [*served, place]):
                plan = wider
                served.append(place)
        missed = _either(situations[place] for place in places if place not in served)
        if plan and served == curable and 0 in served:
            return Advice(plan, f"no plan reaches the goal if the truth is {missed}", False, True)
        if plan and plan.steps:
            reason = f"this plan is safe, but misses the goal if the truth is {missed}"
            return Advice(plan, reason, False, True, 0 not in served)
        with suppress(BudgetError):
            if test := self._test(situations):
                return test
        reason = f"the truth may be {_either(situations)}; no plan is safe and sure for all of them"
        return Advice(None, f"{reason}, and no safe step was found to tell them apart", False, True)

    def _test(self, situations: Sequence[Situation]) -> Advice | None:
        """A safe plan after which a reading tells the likeliest situation from another."""
        safe = [Aim(situation.modes, TRUE, self._keep) for situation in situations]
        model = self._model
        readings = [Is(name, v) for name in model.observables for v in model.variables[name].values]
        for rival, reading in product(range(1, len(situations)), readings):
            aims = list(safe)
            aims[0] = safe[0]._replace(goal=reading)
            aims[rival] = safe[rival]._replace(goal=~reading)
            plan = self._planner.cheapest(aims, min(self._steps, TEST_STEPS), False)
            if plan and plan.steps:
                reason = f"this plan only tells {situations[0]} from {situations[rival]}"
                reason += f", by {reading.variable}; plan again after it"
                return Advice(plan, reason, False, True, True)
        return None

    def _why_not(self, situation: Situation) -> Advice:
        planner = self._planner
        aim = Aim(situation.modes, self._goal, self._keep)
        bounded = f"no plan of up to {counted(self._steps, 'step')}"
        if not planner.allows(situation.modes, TRUE):
            return Advice(
                None, f"the present modes have no state in which {option('assume')} holds"
            )
        if not planner.allows(situation.modes, self._keep):
            return Advice(None, f"{option('keep')} is already false in the present state")
        if not planner.allows(planner.ever(situation.modes), self._goal):
            return Advice(None, f"no plan of any length reaches the goal, with {situation}")
        with suppress(BudgetError):
            if not self._optimistic and planner.cheapest([aim], self._steps, True):
                hint = (
                    f"the model leaves the outcome of one open, which {option('optimistic')} shows"
                )
                return Advice(None, f"{bounded} is sure to reach the goal; {hint}", True, True)
            if planner.cheapest([aim._replace(keep=TRUE)], self._steps, self._optimistic):
                return Advice(None, f"{bounded} reaches the goal without breaking {option('keep')}")
        return Advice(None, f"{bounded} reaches the goal")


def _either(situations: Iterable[Situation]) -> str:
    return ", or ".join(map(str, situations))


class Recovering(ABC):
    """A tracker, which can plan from the state that it has diagnosed."""

    model: Structure
    extension: Extension
    budget: float | None
    limit: int

    @abstractmethod
    def diagnosis(self) -> Diagnosis:
        """The answer so far."""

    @abstractmethod
    def open_candidates(self) -> list[Candidate]:
        """The candidates, without their details and without the faults that are over."""

    @abstractmethod
    def incidents(self) -> tuple[Incident, ...]:
        """The faults that have led the diagnosis."""

    @abstractmethod
    def situations(self) -> list[Situation]:
        """What a plan has to allow for, the likeliest first."""

    @abstractmethod
    def _lasting_readings(self) -> Mapping[str, str]:
        """The present readings that the first candidate believes."""

    def surroundings(self) -> list[Formula]:
        """The readings of inputs that nothing in the model drives. A plan takes them to last."""
        readings = self._lasting_readings().items()
        return [Is(name, value) for name, value in readings if self.model.is_given(name)]

    def advise(
        self,
        goal: Conditions,
        *,
        keep: Conditions = (),
        assume: Conditions = (),
        steps: int = STEPS,
        optimistic: bool = False,
        budget: float | None = None,
        may_mend: bool = False,
    ) -> Advice:
        """A plan that is safe for every credible candidate, or the reason why there is none.

        `budget` is the seconds for planning, if the tracker has none of its own. With `may_mend`,
        a plan may start where `keep` is false, if its first step restores that.
        """
        budget = budget if self.budget is None else self.budget
        assumed = [condition(self.model, assume), *self.surroundings()]
        formulas = [condition(self.model, conditions) for conditions in (goal, keep, assumed)]
        situations = self.situations()
        adviser = Adviser(self.extension, formulas, steps, optimistic, budget)
        advice = adviser.mend(situations) if may_mend else adviser.advise(situations)
        if advice.plan and len(situations) >= self.limit and not self.diagnosis().complete:
            reason = f"the plan allows only for the first {len(situations)} credible candidates"
            return advice._replace(reason=reason, is_decided=False, is_uncertain=True)
        return advice

    def recover(self, goal: Conditions, **options: Any) -> Plan | None:
        """The plan of `advise`, if it reaches the goal for the first candidate."""
        advice = self.advise(goal, **options)
        return None if advice.is_test else advice.plan
