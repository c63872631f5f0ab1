"""The likeliest trajectories under noisy readings, by a beam search over steps.

A trajectory pays for each fault, and at each step for the cheapest readings that must be wrong.
For its observable's settling time, a reading is *excused*, and need not fit:

- any reading, after a step changes what the modes and the inputs predict of the observable, except
  one that was there before and lies outside both predictions;
- after a fault, a reading that is no longer predicted, or one on the way from that to the new.

A fault must not gain from every wild sample that falls into a settling time. So a lagging reading
that *flickers*, by coming back after one or two others, costs a misreading unless the modes predict
it, whatever is excused.

A timed transition may be taken once its guard has held for its least time, and must be at its most.
A fault may have lain hidden, so the transitions that it sets off have no least time.

A fault that leaves a reading open would gain from every wild sample, and never lose. So a reading
that the leader does not allow, and that has not come three times, is no lasting evidence for it.

An unknown fault pays a little for each sample, and may end at any step. So it leads only while
its symptoms last, and a stated fault in the beam that fits as well overtakes it.

An excuse never raises a cost, and a later one is at least as good. So a fault is
tried only at a step whose readings a trajectory has to pay for, and before a step in which
something can move. Anywhere else it can as well strike later. In those places a small model tries
every fault. A larger one tries those in a conflict, and those that change the step's course.
"""

import heapq
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import compress, count, product
from typing import NamedTuple

from stethos._base.budget import Budget
from stethos.model.extension import Extension
from stethos.model.tracking.fit import Commands, Misfit, StateFit, with_mode
from stethos.model.tracking.states import CREDIBLE, DECADE, Modes, States
from stethos.model.tracking.tolerance import Tolerance, fault_cost
from stethos.model.tracking.trajectories import Faults

Excuses = tuple[tuple[int, int], ...]  # each one's mask of readings, and the tick of its cause


class Limits(NamedTuple):
    """How much of the search is kept."""

    width: int = 100  # trajectories
    depth: int = 9 * DECADE  # how far behind the best one may fall
    trials: int = 1000  # faults tried in one step
    faults: int | None = None  # on one trajectory
    thorough: int = 16  # with no more fault modes, all are tried wherever one can matter
    has_unknown_faults: bool = True


class Moment(NamedTuple):
    """What is known at one step."""

    time: float
    tick: int
    readings: int
    latest: int  # each observable's last reading, even if it has since been withdrawn
    earlier: int = 0  # its reading before that
    earliest: int = 0  # and the one before again
    flickers: int = 0  # the fallible, lagging readings that are back after one or two others
    believed: int = 0  # each observable's last reading that came three times, or cannot be wrong


class Timer(NamedTuple):
    """A timed transition whose guard holds, and the ticks between which it is taken."""

    number: int
    earliest: int
    latest: float  # infinite while the guard may also be false


class Hypothesis(NamedTuple):
    """One trajectory, as far as its future depends on it."""

    cost: int  # without the present step's readings
    faults: Faults
    modes: Modes
    events: tuple[tuple[int, float], ...] = ()  # each fault and its time, in order
    excuses: Excuses = ()  # a reading is only in its latest
    timers: tuple[Timer, ...] = ()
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


def credible(beam: list[Judged]) -> dict[Faults, list[Judged]]:
    """The hypotheses near the best, by their faults, less those that only add to a better set."""
    sets: dict[Faults, list[Judged]] = {}
    for judged in beam:
        faults = judged.hypothesis.faults
        if judged.total > beam[0].total + CREDIBLE:
            break
        if faults in sets or not any(is_within(fewer, faults) for fewer in sets):
            sets.setdefault(faults, []).append(judged)
    return sets


class Beam:
    """The step from one set of hypotheses to the next."""

    def __init__(
        self, extension: Extension, states: States, tolerance: Tolerance, limits: Limits
    ) -> None:
        self.limits = limits
        self.fit = StateFit(extension, states, tolerance)
        self.is_whole = True
        """False once a limit has cost a hypothesis."""
        self.ran_out = False
        """Whether the budget has ever cut a step short."""
        self._states = states
        self._tolerance = tolerance
        self._unsettled = lru_cache(4096)(tolerance.unsettled)
        self._can_lag = any(tolerance.lags.values())
        self._costs = [fault_cost(fault) for fault in states.faults]
        vague = extension.model.vague_faults
        self._vague = {f for f in range(len(states.faults)) if states.fault_names(f) in vague}
        self._sound_modes = [
            [
                machine.modes.index(mode)
                for mode in extension.model.components[machine.name].sound_modes
            ]
            for machine in states.machines
        ]
        self._faults_of: dict[int, list[int]] = {}
        for number, fault in enumerate(states.faults):
            self._faults_of.setdefault(fault.component, []).append(number)

    def judge(self, hypothesis: Hypothesis, now: Moment) -> Judged:
        """Charge a hypothesis for the present readings."""
        unknowns = self.fit.unknowns(hypothesis.modes)
        heard = now.readings & ~unknowns.deaf
        stray = now.flickers & heard
        if stray:
            stray &= ~self.predicted(self.fit.settled(hypothesis.modes), now)
        judged = heard & ~(self._excused(hypothesis.excuses, now) | stray)
        misfit = self.fit.misfit(hypothesis.modes, judged)
        if stray:
            misfit = self._with_stray(misfit, hypothesis.modes, stray, now)
        total = hypothesis.cost + misfit.cost
        if unknowns.faults:
            total += self._tolerance.guess * (unknowns.parts + (now.readings ^ heard).bit_count())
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
        return len(self.fit.stated_faults) <= self.limits.thorough

    def advance(
        self, beam: list[Judged], before: Moment, commands: Commands, now: Moment, deadline: Budget
    ) -> list[Hypothesis]:
        """Where the commands take each hypothesis, with the faults that had better strike first."""
        has_new_inputs = self._can_lag and (before.latest ^ now.latest) & self._tolerance.inputs
        # Otherwise a fault changes the course of its own component, and nothing else.
        can_interact = self._can_lag or bool(self._states.sensed)

        def given(judged: Judged) -> Commands:
            """The commands, and the timed transitions that can wait no longer."""
            overdue = [
                timer.number for timer in judged.hypothesis.timers if timer.latest <= now.tick
            ]
            return commands | self.fit.due(overdue) if overdue else commands

        def worth_trying(parent: Judged) -> list[int]:
            modes = parent.hypothesis.modes
            if can_interact and (self._is_small or self.is_whole):
                if not has_new_inputs and not self.fit.can_move(modes, given(parent)):
                    return []
                if self._is_small:
                    return self.fit.stated_faults
                self.is_whole = False
            return self.fit.diverting(modes, given(parent))

        def moves(judged: Judged) -> bool:
            modes = judged.hypothesis.modes
            return any(way.modes != modes for way in self.fit.outcomes(modes, given(judged)))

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
            for due in _choices(parent.hypothesis.timers, now.tick)
            for moved in self._moved(
                self._doubting(parent, leader, before), before, commands, due, now
            )
        ]

    def _doubting(self, parent: Judged, leader: Hypothesis, now: Moment) -> Judged:
        """Take back what a further fault has gained by leaving a sample open that may be wild."""
        modes = parent.hypothesis.modes
        wild = parent.judged & ~now.believed
        if not wild or len(parent.hypothesis.faults) <= len(leader.faults):
            return parent
        if self.fit.unknowns(modes).faults or not self.limits.has_unknown_faults:
            return parent
        wild &= ~self.predicted(leader.modes, now) & ~self.fit.unknowns(leader.modes).deaf
        predicted = self.predicted(modes, now)
        wild &= predicted & self._tolerance.fields_of(predicted & ~now.readings)
        return parent._replace(total=parent.total + self._tolerance.cost_of(wild))

    def _can_afford(self, hypothesis: Hypothesis, leader: Hypothesis, deadline: Budget) -> bool:
        """Once the budget is spent, only those go on that have a part of the leader's faults."""
        if deadline.remaining or is_within(hypothesis.faults, leader.faults):
            return True
        self.ran_out = True
        self.is_whole = False
        return False

    def _moved(
        self, parent: Judged, before: Moment, commands: Commands, due: Sequence[int], now: Moment
    ) -> Iterator[Hypothesis]:
        old = parent.hypothesis
        timers = old.timers
        if due:
            commands |= self.fit.due(due)
            timers = tuple(timer for timer in timers if timer.number not in due)
        outcomes = self.fit.outcomes(old.modes, commands)
        for modes, conditions in outcomes:
            misfit = parent.misfit
            if len(outcomes) > 1:  # the readings have a say in which guards held
                misfit = self.fit.misfit(old.modes, parent.judged, conditions)
                if parent.stray:
                    misfit = self._with_stray(misfit, old.modes, parent.stray, before)
            excuses = self._lasting(old.excuses, now)
            has_new_inputs = (before.latest ^ now.latest) & self._tolerance.inputs
            if self._can_lag and (modes != old.modes or has_new_inputs):
                was = self.predicted(old.modes, before)
                will_be = self.predicted(modes, now)
                stuck = before.latest & before.earlier & ~self._tolerance.span(was | will_be)
                changed = self._tolerance.fields_of(was ^ will_be)
                excuses = self._renewed(excuses, changed & ~stuck, now)
            cost = parent.total - parent.misfit.cost + misfit.cost
            misreads = old.misreads + misfit.wrong.bit_count()
            for after in [modes, *self._healed(modes)] if old.faults else [modes]:
                running = self.timers(timers, after, now)
                yield Hypothesis(cost, old.faults, after, old.events, excuses, running, misreads)

    def _healed(self, modes: Modes) -> Iterator[Modes]:
        for fault in self.fit.unknowns(modes).faults:
            component = self._states.faults[fault].component
            yield from (with_mode(modes, component, mode) for mode in self._sound_modes[component])

    def _inputs(self, modes: Modes, now: Moment) -> int:
        inputs = now.latest & self._tolerance.inputs
        return inputs and inputs & ~self.fit.unknowns(modes).deaf

    def predicted(self, modes: Modes, now: Moment) -> int:
        """The readings that these modes allow."""
        return self.fit.predicted(modes, self._inputs(modes, now))

    def timers(
        self, earlier: tuple[Timer, ...], modes: Modes, now: Moment, by_fault: bool = False
    ) -> tuple[Timer, ...]:
        """The timers in these modes. Those whose guards still hold go on."""
        if not self._tolerance.delays:
            return ()
        going = {timer.number: timer for timer in earlier}
        timers = []
        for number, is_sure in self.fit.running(modes, self._inputs(modes, now)).items():
            least, most = self._tolerance.delays[number]
            fresh = Timer(number, now.tick + (0 if by_fault else least), math.inf)
            _, earliest, latest = going.get(number, fresh)
            latest = min(latest, now.tick + most) if is_sure else math.inf
            timers.append(Timer(number, max(earliest, now.tick), latest))
        return tuple(timers)

    def _renewed(self, excuses: Excuses, readings: int, now: Moment) -> Excuses:
        older = ((mask & ~readings, tick) for mask, tick in excuses)
        return self._lasting((*older, (readings, now.tick)), now)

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
        afforded = (
            hypothesis
            for hypothesis in hypotheses
            if self._can_afford(hypothesis, hypotheses[0], deadline)
        )
        beam = self._pruned([self.judge(hypothesis, now) for hypothesis in afforded], None)

        def suspected(parent: Judged) -> list[int]:
            suspects = sorted(parent.misfit.suspects)
            faults = [fault for part in suspects for fault in self._faults_of.get(part, ())]
            if not parent.misfit.cost:
                return []
            if self._tolerance.delays:
                modes = parent.hypothesis.modes
                faults += self.fit.disturbing(modes, self._inputs(modes, now))
            if self._can_lag:  # any fault may excuse a reading in conflict
                faults += self.fit.stated_faults if self._is_small else []
                self.is_whole &= self._is_small
            return sorted(set(faults))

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
            for struck in self._struck(parent.hypothesis, fault, now):
                key = struck.cost, struck.faults, struck.modes, struck.excuses, struck.timers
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

    def _struck(self, parent: Hypothesis, fault: int, now: Moment) -> Iterator[Hypothesis]:
        """The fault as it strikes, and after each round of the transitions that it sets off."""
        component, mode, *_ = self._states.faults[fault]
        if parent.modes[component] == mode:
            return
        modes = with_mode(parent.modes, component, mode)
        struck = parent._replace(
            cost=parent.cost + self._costs[fault],
            faults=tuple(sorted((*parent.faults, fault))),
            events=(*parent.events, (fault, now.time)),
        )
        known = {timer.number for timer in parent.timers}
        while True:
            excuses = parent.excuses
            if self._can_lag:
                before = self.predicted(parent.modes, now)
                stale = self._tolerance.stale(before, self.predicted(modes, now))
                excuses = self._renewed(excuses, stale, now)
            timers = self.timers(parent.timers, modes, now, by_fault=True)
            yield struck._replace(modes=modes, excuses=excuses, timers=timers)
            started = [timer.number for timer in timers if timer.number not in known]
            if not started:
                return
            known.update(started)
            for component, _, target in (self.fit.timed_moves[number] for number in started):
                modes = with_mode(modes, component, target)

    def _order(self, judged: Judged) -> tuple[int, int, int, Faults]:
        """The likeliest comes first, then the one with fewer faults, and then fewer vague ones."""
        faults = judged.hypothesis.faults
        return judged.total, len(faults), len(self._vague.intersection(faults)), faults

    def _pruned(self, beam: list[Judged], depth: int | None) -> list[Judged]:
        """The best hypotheses that no other outdoes, in order.

        The best with each part of the leader's faults always stays, so that it can be overturned.
        """
        if len(beam) == 1:
            return beam
        beam.sort(key=self._order)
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


def _choices(timers: tuple[Timer, ...], tick: int) -> list[list[int]]:
    """Each set of the timed transitions that can be due at this tick."""
    if not timers:
        return [[]]
    ripe = [timer for timer in timers if timer.earliest <= tick]
    ways = [[True] if timer.latest <= tick else [False, True] for timer in ripe]
    numbers = [timer.number for timer in ripe]
    return [list(compress(numbers, taken)) for taken in product(*ways)]


def _outdoes(one: Hypothesis, other: Hypothesis) -> bool:
    """Whether `one`, in the same modes, does at least as well whatever comes."""
    return (
        one.cost <= other.cost
        and is_within(one.faults, other.faults)
        and all(
            not mask & ~sum(wide for wide, since in one.excuses if since >= tick)
            for mask, tick in other.excuses
        )
        and all(
            wide.earliest <= narrow.earliest and wide.latest >= narrow.latest
            for wide, narrow in zip(one.timers, other.timers, strict=True)
        )
    )
