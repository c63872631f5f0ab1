"""Mode identification from readings that may be wrong or late. `beam` has the method."""

import math
from collections import Counter, deque
from collections.abc import Mapping
from functools import partial
from itertools import product
from typing import Any, NamedTuple

from stethos._base.budget import Budget
from stethos._base.options import option
from stethos._base.units import SECONDS
from stethos.errors import InputError
from stethos.model.observations import StepBoundary, take_in
from stethos.model.structure import Structure
from stethos.model.tracking import explain
from stethos.model.tracking.answer import Details
from stethos.model.tracking.beam import Beam, Hypothesis, Judged, Limits, Moment, is_within
from stethos.model.tracking.explain import TolerantDescriber
from stethos.model.tracking.fit import (
    DECADE,
    IDLE,
    TICKS_A_SECOND,
    UNEXPLAINED,
    Tolerance,
    named_modes,
)
from stethos.model.tracking.recovery import Recovering
from stethos.model.tracking.states import States
from stethos.model.tracking.tracker import LIMIT
from stethos.model.tracking.trajectories import Faults
from stethos.system import STEP, Candidate, Candidates, Diagnosis, Observation, System

MAX_INITIAL_STATES = 4096
MAX_SURPRISE = 40 * DECADE
"""How much deeper a lasting symptom makes the search. It allows for three faults of rank 10."""
_NOTES_KEPT = 100


class _Belief(NamedTuple):
    """All that the tracker holds after one step."""

    beam: list[Judged]
    moment: Moment
    steps: int = 0
    surprise: int = 0
    since: float | None = None  # from when a fault has led without a break
    overturned: tuple[tuple[float, float], ...] = ()  # earlier spans in which one led


class TolerantTracker(Recovering):
    """A model's diagnoser for real sensors. Evidence builds up, and can be overturned.

    `settle` and `misread` replace those of all the model's observables. Observations' times are
    in `time_unit`. `budget` is the seconds for each step.
    """

    describer = TolerantDescriber()

    def __init__(
        self,
        model: System,
        /,
        budget: float | None = None,
        *,
        settle: str | float | None = None,
        misread: float | None = None,
        time_unit: str | None = "s",
        limit: int = LIMIT,
        limits: Limits = Limits(),  # noqa: B008
    ) -> None:
        if not isinstance(model, Structure):
            raise InputError("the tolerant diagnoser needs a model in MPL or XMPL")
        self.model = model.tolerating(settle, misread)
        self.budget = budget
        self.limit = limit
        self.readings: dict[str, str] = {}
        self._boundary = StepBoundary()
        self._states = States(model)
        self._tolerance = Tolerance(self.model)
        if time_unit == STEP and not self._tolerance.counts_steps:
            raise InputError(
                "the settling time is in seconds, but the scenario has no clock; name one with "
                f"{option('time')}, or settle for a number of steps, "
                f"as in {option('settle', '3steps')}"
            )
        self._ticks = float(SECONDS.get(time_unit or "s", 1)) * TICKS_A_SECOND
        self._beam = Beam(self._states, self._tolerance, limits)
        self._unexplained: deque[dict[str, Any]] = deque(maxlen=_NOTES_KEPT)
        self._previous: _Belief | None = None
        self._commands = IDLE  # that led from there to here
        self._belief = self._step(0, 0)
        self._answer: Diagnosis | None = None

    def tune(self, limit: int | None, history: int | None) -> None:
        """List at least `limit` candidates. There is no history to set."""
        if history:
            raise InputError(
                f"with a settling time or a chance of misreading, there is no {option('history')}"
            )
        self.limit = max(self.limit, limit or 0)
        limits = self._beam.limits
        self._beam.limits = limits._replace(width=max(limits.width, 2 * self.limit))
        self._answer = None

    def observe(self, observation: Observation) -> None:
        """Follow one observation."""
        commands, self.readings = take_in(self.model, self.readings, observation)
        if self._boundary.is_crossed(observation, commands):
            self._previous = self._belief
            self._commands = frozenset(commands.items())
        self._belief = self._step(observation.time, self._mask())
        self._answer = None
        self._note_unexplained()

    def _lasting_readings(self) -> Mapping[str, str]:
        wrong = self._belief.beam[0].misfit.wrong
        return dict(self._tolerance.listed(self._belief.moment.readings & ~wrong))

    def _mask(self) -> int:
        for name in self.readings.keys() - self._tolerance.fields.keys():
            raise InputError(f"{name} is no observable, so it has no tolerance; declare it as one")
        return self._tolerance.mask(self.readings)

    def _initial(self) -> list[Hypothesis]:
        choices = [
            [
                machine.modes.index(mode)
                for mode in self.model.components[machine.name].initial_modes
            ]
            for machine in self._states.machines
        ]
        states = math.prod(map(len, choices))
        if states > MAX_INITIAL_STATES:
            cause = f"{self.model.name} can start in {states:,} ways"
            raise InputError(
                f"{cause}, over the limit of {MAX_INITIAL_STATES:,}; give initial modes"
            )
        limits = self._beam.limits
        self._beam.limits = limits._replace(width=max(limits.width, 2 * states))
        return [Hypothesis(0, (), modes) for modes in product(*choices)]

    def _step(self, time: float, readings: int) -> _Belief:
        """The belief that follows the previous one, or else that of the initial state."""
        deadline = Budget(self.budget)
        previous = self._previous
        if previous is None:
            now = Moment(time, 0, readings, readings)
            previous = _Belief([], now, steps=-1)
            hypotheses = self._initial()
        else:
            now = self._moment(previous, time, readings)
            commands = self._commands
            hypotheses = self._beam.advance(previous.beam, previous.moment, commands, now, deadline)
        beam = self._beam.explain(hypotheses, now, previous.surprise, deadline)
        leader = beam[0]
        paid = leader.misfit.cost
        surprise = min(previous.surprise + paid, MAX_SURPRISE) if paid else 0
        since = previous.since
        overturned = previous.overturned
        if leader.hypothesis.faults and since is None:
            since = time
        elif since is not None and not leader.hypothesis.faults:
            overturned = (*overturned, (since, time))[-_NOTES_KEPT:]
            since = None
        return _Belief(beam, now, previous.steps + 1, surprise, since, overturned)

    def _moment(self, previous: _Belief, time: float, readings: int) -> Moment:
        tick = previous.steps + 1 if self._tolerance.counts_steps else round(time * self._ticks)
        before = previous.moment
        read = self._tolerance.fields_of(readings)
        latest = readings | before.latest & ~read
        earlier = before.latest & read | before.earlier & ~read
        earliest = before.earlier & read | before.earliest & ~read
        returned = readings & (before.earlier | before.earliest) & ~before.latest
        flickers = returned & self._tolerance.can_flicker
        return Moment(time, tick, readings, latest, earlier, earliest, flickers)

    def _note_unexplained(self) -> None:
        """Note the readings that cannot be wrong, and that the leader still contradicts."""
        misfit = self._belief.beam[0].misfit
        if misfit.cost < UNEXPLAINED or self._beam.ran_out:
            return
        time = self._belief.moment.time
        costs = self._tolerance.costs
        wrong = [
            pair for pair in self._tolerance.listed(misfit.wrong) if costs[pair[0]] == UNEXPLAINED
        ]
        if misfit.wrong and not wrong:
            return
        for note in self._unexplained:
            if [(seen["variable"], seen["value"]) for seen in note["observations"]] == wrong:
                return
        readings = [{"time": time, "variable": name, "value": value} for name, value in wrong]
        components = sorted(self._states.machines[at].name for at in misfit.suspects)
        self._unexplained.append({"time": time, "observations": readings, "components": components})

    def diagnosis(self) -> Diagnosis:
        """The sets of faults that are likelier than every part of them, if one is the likeliest."""
        if self._answer is None:
            self._answer = self._diagnose(self._belief)
        return self._answer

    def _diagnose(self, belief: _Belief) -> Diagnosis:
        leader = belief.beam[0]
        best: dict[Faults, Judged] = {}
        for judged in belief.beam if leader.hypothesis.faults else ():
            faults = judged.hypothesis.faults
            if faults and not any(is_within(fewer, faults) for fewer in best):
                best[faults] = judged
            elif not faults:
                break  # what follows is less likely than no fault
        listed = list(best.values())[: self.limit]
        odds = [10 ** ((leader.total - judged.total) / DECADE) for judged in listed]
        weights = [share / sum(odds) for share in odds]
        candidates = [self._candidate(belief, *pair) for pair in zip(listed, weights, strict=True)]
        unexplained = list(self._unexplained)
        details = Details(
            modes=partial(named_modes, self._states, leader.hypothesis.modes),
            uncertain_modes=partial(self._uncertain, belief, leader),
            conflicts=list,
            unexplained=lambda: unexplained,
            next_measurement=partial(self._next_measurement, belief, listed, weights),
            misreads=partial(_misreads, leader),
            unsettled=partial(self._unsettled, belief),
            since=lambda: belief.since,
            overturned=lambda: [list(span) for span in belief.overturned],
        )
        is_exact = self._beam.is_whole and self._beam.fit.is_exact and len(best) <= self.limit
        is_healthy = not candidates and not (self._beam.ran_out and _misreads(leader))
        detected = bool(candidates or unexplained)
        complete = is_exact or is_healthy
        return Diagnosis(detected, bool(candidates), Candidates.of(candidates), complete, details)

    def _unsettled(self, belief: _Belief) -> list[str]:
        """The observables whose readings disagree with the leader, and are still excused."""
        leader = belief.beam[0]
        now = belief.moment
        inputs = now.latest & self._tolerance.inputs
        predicted = self._beam.fit.predicted(leader.hypothesis.modes, inputs)
        excused = now.readings & ~leader.judged & ~leader.stray
        return [name for name, _ in self._tolerance.listed(excused & ~predicted)]

    def _candidate(self, belief: _Belief, judged: Judged, weight: float) -> Candidate:
        hypothesis = judged.hypothesis
        states = self._states
        details = Details(
            rank=lambda: sum(states.faults[fault].rank for fault in hypothesis.faults),
            cost=lambda: judged.total / DECADE,
            misreads=partial(_misreads, judged),
            events=partial(self._events, hypothesis),
            modes=partial(named_modes, states, hypothesis.modes),
            uncertain_modes=partial(self._uncertain, belief, judged),
        )
        faults = dict(states.fault_names(fault) for fault, _ in hypothesis.events)
        return Candidate(dict(sorted(faults.items())), weight, details)

    def _events(self, hypothesis: Hypothesis) -> list[dict[str, Any]]:
        counts = Counter(hypothesis.faults)
        events = []
        for fault, time in hypothesis.events:
            if fault in counts:
                component, mode = self._states.fault_names(fault)
                when = {"earliest": time, "latest": time, "count": counts.pop(fault)}
                events.append({"component": component, "mode": mode, **when})
        return events

    def _uncertain(self, belief: _Belief, judged: Judged) -> Mapping[str, list[str]]:
        """The components whose mode differs between equally likely trajectories of these faults."""
        equals = [
            other.hypothesis.modes
            for other in belief.beam
            if other.total == judged.total and other.hypothesis.faults == judged.hypothesis.faults
        ]
        possible = zip(self._states.machines, map(set, zip(*equals, strict=True)), strict=True)
        return {
            machine.name: [machine.modes[mode] for mode in sorted(modes)]
            for machine, modes in possible
            if len(modes) > 1
        }

    def _next_measurement(
        self, belief: _Belief, listed: list[Judged], weights: list[float]
    ) -> dict[str, Any] | None:
        if len(listed) < 2 or any(judged.misfit.cost >= UNEXPLAINED for judged in listed):
            return None
        trusted = belief.moment.readings
        for judged in listed:
            trusted &= judged.judged & ~judged.misfit.wrong
        step = self._states.step(belief.moment.time, dict(self._tolerance.listed(trusted)), {})
        step = step._replace(readings=dict(self._tolerance.listed(belief.moment.readings)))
        modes = [judged.hypothesis.modes for judged in listed]
        return explain.next_measurement(self._states, step, list(zip(modes, weights, strict=True)))


def _misreads(judged: Judged) -> int:
    return judged.hypothesis.misreads + judged.misfit.wrong.bit_count()
