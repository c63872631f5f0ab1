"""The likeliest trajectories under noisy readings, by a beam search over steps.

A trajectory pays for each fault, and at each step for the cheapest readings that must be wrong.
For its observable's settling time, a reading is *excused*, and need not fit:

- any reading, after a step changes what the modes and the inputs predict of the observable;
- after a fault, a reading that is no longer predicted, or one on the way from that to the new.

A fault must not gain from every wild sample that falls into a settling time. So a lagging reading
that *flickers*, by coming back after one or two others, costs a misreading unless the modes predict
it, whatever a fault excuses. Under a step's excuse it always does.

A fault's excuse therefore never raises a cost, and a later one is at least as good. So a fault is
tried only at a step whose readings a trajectory has to pay for, and before a step in which
something can move. Anywhere else it can as well strike later. In those places a small model tries
every fault. A larger one tries those in a conflict, and those that change the step's course.
"""

import heapq
from collections import Counter
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import count
from typing import NamedTuple

from stethos._base.budget import Budget
from stethos.model.tracking.fit import (
    DECADE,
    Commands,
    Misfit,
    StateFit,
    Tolerance,
    fault_cost,
    with_mode,
)
from stethos.model.tracking.states import Modes, States
from stethos.model.tracking.trajectories import Faults

Excuses = tuple[tuple[int, int], ...]  # each one's mask of readings, and the tick of its cause


class Limits(NamedTuple):
    """How much of the search is kept."""

    width: int = 100  # trajectories
    depth: int = 9 * DECADE  # how far behind the best one may fall
    trials: int = 1000  # faults tried in one step
    faults: int | None = None  # on one trajectory
    thorough: int = 16  # with no more fault modes, all are tried wherever one can matter


class Moment(NamedTuple):
    """What is known at one step."""

    time: float
    tick: int
    readings: int
    latest: int  # each observable's last reading, even if it has since been withdrawn
    earlier: int = 0  # its reading before that
    earliest: int = 0  # and the one before again
    flickers: int = 0  # the fallible, lagging readings that are back after one or two others


class Hypothesis(NamedTuple):
    """One trajectory, as far as its future depends on it."""

    cost: int  # without the present step's readings
    faults: Faults
    modes: Modes
    events: tuple[tuple[int, float], ...] = ()  # each fault and its time, in order
    step_excuses: Excuses = ()  # an observable is only in its latest
    fault_excuses: Excuses = ()
    misreads: int = 0  # how many earlier readings it takes to be wrong


class Judged(NamedTuple):
    """A hypothesis with the present step's readings."""

    total: int
    hypothesis: Hypothesis
    misfit: Misfit
    judged: int  # the readings that had to fit
    stray: int  # the flickers that its modes do not predict, which the misfit includes

    @property
    def paid(self) -> int:
        """The cost of the present step's readings."""
        return self.total - self.hypothesis.cost


@lru_cache(maxsize=1 << 16)
def is_within(fewer: Faults, more: Faults) -> bool:
    """Whether each of `fewer` happens at least as often in `more`."""
    return not Counter(fewer) - Counter(more)


def order(judged: Judged) -> tuple[int, int, Faults]:
    """The likeliest comes first, and then the one with fewer faults, or earlier ones."""
    faults = judged.hypothesis.faults
    return judged.total, len(faults), faults


class Beam:
    """The step from one set of hypotheses to the next."""

    def __init__(self, states: States, tolerance: Tolerance, limits: Limits) -> None:
        self.limits = limits
        self.fit = StateFit(states, tolerance)
        self.is_whole = True
        """False once a limit has cost a hypothesis."""
        self.ran_out = False
        """Whether the budget has ever cut a step short."""
        self._states = states
        self._tolerance = tolerance
        self._unsettled = lru_cache(4096)(tolerance.unsettled)
        self._can_lag = any(tolerance.lags.values())
        self._costs = [fault_cost(fault.rank) for fault in states.faults]
        self._every_fault = list(range(len(states.faults)))
        self._faults_of: dict[int, list[int]] = {}
        for number, fault in enumerate(states.faults):
            self._faults_of.setdefault(fault.component, []).append(number)

    def judge(self, hypothesis: Hypothesis, now: Moment) -> Judged:
        """Charge a hypothesis for the present readings."""
        by_step = self._excused(hypothesis.step_excuses, now)
        by_fault = self._excused(hypothesis.fault_excuses, now)
        stray = now.flickers & ~by_step
        if stray:
            stray &= ~self._predicted(hypothesis.modes, now)
        judged = now.readings & ~(by_step | by_fault | stray)
        misfit = self.fit.misfit(hypothesis.modes, judged)
        if stray:
            misfit = self._with_stray(misfit, hypothesis.modes, stray, now)
        total = hypothesis.cost + misfit.cost
        if now.flickers & by_step:
            total += self._tolerance.cost_of(now.flickers & by_step)
        return Judged(total, hypothesis, misfit, judged, stray)

    def _with_stray(self, misfit: Misfit, modes: Modes, stray: int, now: Moment) -> Misfit:
        conflict = self.fit.misfit(modes, stray | now.latest & self._tolerance.inputs)
        cost = misfit.cost + self._tolerance.cost_of(stray)
        return Misfit(cost, misfit.wrong | stray, misfit.suspects | conflict.suspects)

    def _excused(self, excuses: Excuses, now: Moment) -> int:
        excused = 0
        for mask, tick in excuses:
            excused |= mask & self._unsettled(now.tick - tick)
        return excused

    @property
    def _is_small(self) -> bool:
        return len(self._every_fault) <= self.limits.thorough

    def advance(
        self, beam: list[Judged], before: Moment, commands: Commands, now: Moment, deadline: Budget
    ) -> list[Hypothesis]:
        """Where the commands take each hypothesis, with the faults that had better strike first."""
        has_new_inputs = self._can_lag and (before.latest ^ now.latest) & self._tolerance.inputs
        # Otherwise a fault changes the course of its own component, and nothing else.
        can_interact = self._can_lag or bool(self._states.sensed)

        def worth_trying(parent: Judged) -> list[int]:
            modes = parent.hypothesis.modes
            if can_interact and (self._is_small or self.is_whole):
                if not has_new_inputs and not self.fit.can_move(modes, commands):
                    return []
                if self._is_small:
                    return self._every_fault
                self.is_whole = False
            return self.fit.diverting(modes, commands)

        def moves(judged: Judged) -> bool:
            modes = judged.hypothesis.modes
            return any(outcome.modes != modes for outcome in self.fit.outcomes(modes, commands))

        bound = beam[0].total + self.limits.depth
        parents = list(beam)
        for child, origin in self._grow(beam, worth_trying, before, bound, deadline):
            if child.total > bound:
                self.is_whole = False
            elif has_new_inputs or moves(origin) or moves(child):
                parents.append(child)
        leader = beam[0].hypothesis
        return [
            moved
            for parent in parents
            if self._can_afford(parent.hypothesis, leader, deadline)
            for moved in self._moved(parent, before, commands, now)
        ]

    def _can_afford(self, hypothesis: Hypothesis, leader: Hypothesis, deadline: Budget) -> bool:
        """Once the budget is spent, only those go on that have a part of the leader's faults."""
        if deadline.remaining or is_within(hypothesis.faults, leader.faults):
            return True
        self.ran_out = True
        self.is_whole = False
        return False

    def _moved(
        self, parent: Judged, before: Moment, commands: Commands, now: Moment
    ) -> Iterator[Hypothesis]:
        old = parent.hypothesis
        outcomes = self.fit.outcomes(old.modes, commands)
        for modes, conditions in outcomes:
            misfit = parent.misfit
            if len(outcomes) > 1:  # the readings have a say in which guards held
                misfit = self.fit.misfit(old.modes, parent.judged, conditions)
                if parent.stray:
                    misfit = self._with_stray(misfit, old.modes, parent.stray, before)
            by_step = old.step_excuses
            has_new_inputs = (before.latest ^ now.latest) & self._tolerance.inputs
            if self._can_lag and (modes != old.modes or has_new_inputs):
                changed = self._predicted(old.modes, before) ^ self._predicted(modes, now)
                fields = self._tolerance.fields_of(changed)
                by_step = (*((mask & ~fields, tick) for mask, tick in by_step), (fields, now.tick))
            cost = parent.total - parent.misfit.cost + misfit.cost
            misreads = old.misreads + misfit.wrong.bit_count()
            by_step = self._lasting(by_step, now)
            by_fault = self._lasting(old.fault_excuses, now)
            yield Hypothesis(cost, old.faults, modes, old.events, by_step, by_fault, misreads)

    def _predicted(self, modes: Modes, now: Moment) -> int:
        return self.fit.predicted(modes, now.latest & self._tolerance.inputs)

    def _lasting(self, excuses: Excuses, now: Moment) -> Excuses:
        if not excuses:
            return excuses
        left = ((mask & self._unsettled(now.tick - tick), tick) for mask, tick in excuses)
        return tuple((mask, tick) for mask, tick in left if mask)

    def explain(
        self, hypotheses: list[Hypothesis], now: Moment, surprise: int, deadline: Budget
    ) -> list[Judged]:
        """The next beam: the hypotheses judged, and with the faults that fit the readings better.

        `surprise` is what the best has paid in the last steps running. The search goes that much
        deeper, so that a lasting symptom finds even a very unlikely cause.
        """
        afforded = (each for each in hypotheses if self._can_afford(each, hypotheses[0], deadline))
        beam = self._pruned([self.judge(hypothesis, now) for hypothesis in afforded], None)

        def suspected(parent: Judged) -> list[int]:
            if self._can_lag and parent.misfit.cost:  # any fault may excuse a reading in conflict
                if self._is_small:
                    return self._every_fault
                self.is_whole = False
            suspects = sorted(parent.misfit.suspects)
            return [fault for component in suspects for fault in self._faults_of.get(component, ())]

        bound = beam[0].total + self.limits.depth + surprise
        paying = [judged for judged in beam if judged.misfit.cost]
        better = [
            child
            for child, origin in self._grow(paying, suspected, now, bound, deadline)
            if child.paid < origin.paid
        ]
        return self._pruned(beam + better, self.limits.depth + surprise)

    def _grow(
        self,
        origins: list[Judged],
        faults_for: Callable[[Judged], list[int]],
        now: Moment,
        bound: int,
        deadline: Budget,
    ) -> Iterator[tuple[Judged, Judged]]:
        """The origins with more faults at this step, cheapest first, each with its origin."""
        queue: list[tuple[int, int, int, Judged, Judged]] = []
        serial = count()
        cheapest = min(self._costs, default=0)

        def offer(parent: Judged, origin: Judged) -> None:
            hypothesis = parent.hypothesis
            if len(hypothesis.faults) == self.limits.faults:
                return
            if hypothesis.cost + cheapest > bound or self._is_late(deadline):
                self.is_whole = False
                return
            for fault in faults_for(parent):
                cost = hypothesis.cost + self._costs[fault]
                heapq.heappush(queue, (cost, next(serial), fault, parent, origin))

        for origin in origins:
            offer(origin, origin)
        seen = set()
        for _ in range(self.limits.trials):
            if not queue or queue[0][0] > bound or self._is_late(deadline):
                break
            _, _, fault, parent, origin = heapq.heappop(queue)
            component, mode, _ = self._states.faults[fault]
            if parent.hypothesis.modes[component] == mode:
                continue
            struck = self._struck(parent.hypothesis, fault, now)
            excuses = struck.step_excuses, frozenset(struck.fault_excuses)
            key = struck.cost, struck.faults, struck.modes, excuses
            if key not in seen:
                seen.add(key)
                child = self.judge(struck, now)
                yield child, origin
                offer(child, origin)
        self.is_whole &= not queue

    def _is_late(self, deadline: Budget) -> bool:
        is_late = deadline.remaining == 0
        self.ran_out |= is_late
        return is_late

    def _struck(self, parent: Hypothesis, fault: int, now: Moment) -> Hypothesis:
        component, mode, _ = self._states.faults[fault]
        modes = with_mode(parent.modes, component, mode)
        excuses = parent.fault_excuses
        if self._can_lag:
            stale = self._tolerance.stale(
                self._predicted(parent.modes, now), self._predicted(modes, now)
            )
            excuses += self._lasting(((stale, now.tick),), now)
        return parent._replace(
            cost=parent.cost + self._costs[fault],
            faults=tuple(sorted((*parent.faults, fault))),
            modes=modes,
            events=(*parent.events, (fault, now.time)),
            fault_excuses=excuses,
        )

    def _pruned(self, beam: list[Judged], depth: int | None) -> list[Judged]:
        """The best hypotheses that no other outdoes, in order.

        The best with each part of the leader's faults always stays, so that it can be overturned.
        """
        if len(beam) == 1:
            return beam
        beam.sort(key=order)
        leader = beam[0]
        kept: list[Judged] = []
        by_modes: dict[Modes, list[Judged]] = {}
        known: set[Faults] = set()
        for judged in beam:
            faults = judged.hypothesis.faults
            rivals = by_modes.setdefault(judged.hypothesis.modes, [])
            if any(_outdoes(rival.hypothesis, judged.hypothesis) for rival in rivals):
                continue
            is_far = depth is not None and judged.total > leader.total + depth
            is_fallback = faults not in known and is_within(faults, leader.hypothesis.faults)
            if (is_far or len(kept) >= self.limits.width) and not is_fallback:
                self.is_whole = False
                continue
            kept.append(judged)
            rivals.append(judged)
            known.add(faults)
        return kept


def _outdoes(one: Hypothesis, other: Hypothesis) -> bool:
    """Whether `one`, in the same modes, does at least as well whatever comes.

    A step's excuse can cost a flicker as well as save a misreading, so those have to be the same.
    """
    return (
        one.cost <= other.cost
        and one.step_excuses == other.step_excuses
        and is_within(one.faults, other.faults)
        and _covers(one.fault_excuses + one.step_excuses, other.fault_excuses)
    )


def _covers(excuses: Excuses, others: Excuses) -> bool:
    return all(
        any(tick >= other_tick and not other_mask & ~mask for mask, tick in excuses)
        for other_mask, other_tick in others
    )
