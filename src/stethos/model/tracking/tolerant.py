"""Mode identification from readings that may be wrong or late. `beam` has the method."""

import math
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple

from stethos._base.budget import Budget
from stethos._base.options import option
from stethos._base.units import SECONDS
from stethos.errors import InputError
from stethos.model.extension import Extension
from stethos.model.observations import StepBoundary, take_in
from stethos.model.structure import Structure
from stethos.model.tracking import explain
from stethos.model.tracking.answer import Details
from stethos.model.tracking.beam import (
    Beam,
    Hypothesis,
    Judged,
    Limits,
    Moment,
    credible,
    is_within,
)
from stethos.model.tracking.explain import TolerantDescriber
from stethos.model.tracking.fit import IDLE, with_mode
from stethos.model.tracking.incidents import IncidentLog
from stethos.model.tracking.recovery import Recovering, Situation
from stethos.model.tracking.states import CREDIBLE, DECADE, States
from stethos.model.tracking.tolerance import TICKS_A_SECOND, UNEXPLAINED, Tolerance
from stethos.model.tracking.tracker import LIMIT
from stethos.model.tracking.trajectories import Faults
from stethos.system import STEP, Candidate, Candidates, Diagnosis, Observation, System
from stethos.system.incident import Incident

MAX_INITIAL_STATES = 4096
MAX_SURPRISE = 40 * DECADE
"""How much deeper a lasting symptom makes the search. It allows for three faults of rank 10."""
SETTLINGS_UNJUDGED = 3
"""A reading is a blind spot once it has been excused, unchanged, for so many settling times."""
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
        self.extension = Extension(self.model, limits.has_unknown_faults)
        self._states = States(self.extension.model)
        self._tolerance = Tolerance(self.extension)
        if time_unit == STEP and not self._tolerance.counts_steps:
            raise InputError(
                "the model's times are in seconds, but the scenario has no clock; name one with "
                f"{option('time')}, or settle for a number of steps, "
                f"as in {option('settle', '3steps')}"
            )
        self._ticks = float(SECONDS.get(time_unit or "s", 1)) * TICKS_A_SECOND
        self._beam = Beam(self.extension, self._states, self._tolerance, limits)
        self._incidents = IncidentLog(float(SECONDS.get(time_unit or "s", 1)))
        self._closed: dict[int, tuple[float, int]] = {}  # each fault's first time, and its count
        self._excused_since: dict[int, int] = {}  # by each reading's bit
        self._unjudged: dict[str, None] = {}
        self._origin: float | None = None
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
        self._origin = observation.time if self._origin is None else self._origin
        if self._boundary.is_crossed(observation, commands):
            self._previous = self._closing(self._belief)
            self._commands = frozenset(commands.items())
        self._belief = self._step(observation.time, self._mask())
        self._answer = None
        self._note_unexplained()
        self._note_unjudged()
        self._note_incidents()

    def _closing(self, belief: _Belief) -> _Belief:
        """The belief without a fault that is over, so that later steps do not carry it."""
        for fault, time in belief.beam[0].hypothesis.events:
            if self._is_over(fault, belief.beam):
                first, count = self._closed.get(fault, (time, 0))
                self._closed[fault] = first, count + 1
                self._incidents.confirm(self._states.fault_names(fault))
                beam = [
                    judged._replace(hypothesis=_without(judged.hypothesis, fault))
                    for judged in belief.beam
                    if fault in judged.hypothesis.faults
                ]
                return belief._replace(beam=beam)
        return belief

    def _is_over(self, fault: int, beam: list[Judged]) -> bool:
        """Whether its component is seen to work again, and no credible rival has a say in that."""
        component, mode, *_ = self._states.faults[fault]
        leader = beam[0]
        modes = leader.hypothesis.modes
        if modes[component] == mode:
            return leader.hypothesis.faults.count(fault) > 1  # the earlier one is
        fit = self._beam.fit
        if fault not in fit.unknown_faults:
            still_broken = fit.misfit(with_mode(modes, component, mode), leader.judged)
            if still_broken.cost <= fit.misfit(modes, leader.judged).cost:
                return False
        rivals = (judged.hypothesis for alike in credible(beam).values() for judged in alike)
        return all(
            rival.modes == modes or (fault in rival.faults and rival.modes[component] != mode)
            for rival in rivals
        )

    def _note_incidents(self) -> None:
        beam = self._belief.beam
        leading = beam[0].hypothesis.faults
        symptoms = {}
        for fault in leading:
            others = tuple(other for other in leading if other != fault)
            without = (judged for judged in beam if is_within(judged.hypothesis.faults, others))
            wrong = next((judged.misfit.wrong for judged in without), 0)
            readings = self._tolerance.listed(wrong & ~beam[0].misfit.wrong)
            columns = [self.model.column_of(name) for name, _ in readings]
            symptoms[self._states.fault_names(fault)] = columns
        self._incidents.update(self._belief.moment.time, symptoms)

    def incidents(self) -> tuple[Incident, ...]:
        """Each fault that has led the diagnosis, and until when. An overturned alarm is none."""
        return self._incidents.listed()

    def _note_unjudged(self) -> None:
        """Note the readings that stand still under one excuse after another."""
        now = self._belief.moment
        leader = self._belief.beam[0]
        excused = (
            now.readings & ~leader.judged & ~self._beam.fit.unknowns(leader.hypothesis.modes).deaf
        )
        if not (excused or self._excused_since):
            return
        unread = now.latest & ~now.readings
        since = {bit: tick for bit, tick in self._excused_since.items() if bit & (excused | unread)}
        for reading in self._tolerance.listed(excused):
            length = now.tick - since.setdefault(self._tolerance.bits[reading], now.tick)
            if length > SETTLINGS_UNJUDGED * self._tolerance.lags[reading[0]]:
                self._unjudged[reading[0]] = None
        self._excused_since = since

    def situations(self) -> list[Situation]:
        """The credible sets of open faults, each with the modes that it leaves possible."""
        beam = self._belief.beam
        situations = []
        for faults, alike in credible(beam).items():
            possible = list(
                map(set, zip(*(judged.hypothesis.modes for judged in alike), strict=True))
            )
            for component, source in self._unconfirmed(alike[0].hypothesis):
                possible[component].add(source)
            modes = {
                machine.name: tuple(machine.modes[mode] for mode in sorted(choices))
                for machine, choices in zip(self._states.machines, possible, strict=True)
            }
            situations.append(Situation(dict(map(self._states.fault_names, faults)), modes))
        return situations

    def _unconfirmed(self, hypothesis: Hypothesis) -> Iterator[tuple[int, int]]:
        """The component and source of each timed transition whose sign has not come yet."""
        now = self._belief.moment
        moves = zip(self.extension.timed, self._beam.fit.timed_moves, strict=True)
        for timed, (component, source, target) in moves:
            if timed.sign and hypothesis.modes[component] == target:
                heard = now.believed & ~self._beam.fit.unknowns(hypothesis.modes).deaf
                field = self._tolerance.fields[timed.sign[0]]
                sign = self._tolerance.bits[timed.sign]
                is_expected = self._beam.predicted(hypothesis.modes, now) & field == sign
                if is_expected and heard & field & ~sign:
                    yield component, source

    def _lasting_readings(self) -> Mapping[str, str]:
        wrong = self._belief.beam[0].misfit.wrong
        return dict(self._tolerance.listed(self._belief.moment.readings & ~wrong))

    def _mask(self) -> int:
        for name in self.readings.keys() - self._tolerance.fields.keys():
            raise InputError(f"{name} is no observable, so it has no tolerance; declare it as one")
        return self._tolerance.mask(self.readings)

    def _initial(self, now: Moment) -> list[Hypothesis]:
        choices = [
            [
                machine.modes.index(mode)
                for mode in self._states.model.components[machine.name].initial_modes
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
        return [
            Hypothesis(0, (), modes, timers=self._beam.timers((), modes, now))
            for modes in product(*choices)
        ]

    def _step(self, time: float, readings: int) -> _Belief:
        """The belief that follows the previous one, or else that of the initial state."""
        deadline = Budget(self.budget)
        previous = self._previous
        if previous is None:
            now = Moment(time, 0, readings, readings, believed=readings & ~self._tolerance.fallible)
            previous = _Belief([], now, steps=-1)
            hypotheses = self._initial(now)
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
        elif since is not None and not (leader.hypothesis.faults or self._closed):
            overturned = (*overturned, (since, time))[-_NOTES_KEPT:]
            since = None
        return _Belief(beam, now, previous.steps + 1, surprise, since, overturned)

    def _moment(self, previous: _Belief, time: float, readings: int) -> Moment:
        elapsed = round((time - (self._origin or 0)) * self._ticks)
        tick = previous.steps + 1 if self._tolerance.counts_steps else elapsed
        before = previous.moment
        read = self._tolerance.fields_of(readings)
        latest = readings | before.latest & ~read
        earlier = before.latest & read | before.earlier & ~read
        earliest = before.earlier & read | before.earliest & ~read
        returned = readings & (before.earlier | before.earliest) & ~before.latest
        flickers = returned & self._tolerance.can_flicker
        sure = readings & (earlier & earliest | ~self._tolerance.fallible)
        believed = sure | before.believed & ~self._tolerance.fields_of(sure)
        return Moment(time, tick, readings, latest, earlier, earliest, flickers, believed)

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

    def _leading(self, beam: list[Judged]) -> list[Judged]:
        """The best hypothesis of each set of open faults that is likelier than all its parts."""
        best: dict[Faults, Judged] = {}
        for judged in beam:
            faults = judged.hypothesis.faults
            is_unknown = not self._beam.fit.unknown_faults.isdisjoint(faults)
            behind = judged.total - beam[0].total
            if not faults or behind > self._beam.limits.depth + self._belief.surprise:
                break
            is_remote = is_unknown and behind > CREDIBLE
            if not (is_remote or any(is_within(fewer, faults) for fewer in best)):
                best[faults] = judged
        return list(best.values())

    def open_candidates(self) -> list[Candidate]:
        """The candidates, without their details and without the faults that are over."""
        listed = self._leading(self._belief.beam)[: self.limit]
        return [
            Candidate(dict(sorted(self._named(judged.hypothesis.events).items())), weight)
            for judged, weight in zip(listed, _weights(listed), strict=True)
        ]

    def _named(self, events: Sequence[tuple[int, object]]) -> dict[str, str]:
        return dict(self._states.fault_names(fault) for fault, _ in events)

    def _diagnose(self, belief: _Belief) -> Diagnosis:
        leader = belief.beam[0]
        best = self._leading(belief.beam) or ([leader] if self._closed else [])
        listed = best[: self.limit]
        weights = _weights(listed)
        candidates = [self._candidate(belief, *pair) for pair in zip(listed, weights, strict=True)]
        unexplained = list(self._unexplained)
        details = Details(
            modes=partial(self._modes, leader.hypothesis),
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
        ranked = Candidates.of(candidates)
        blind = [] if detected else self._blind_spots(belief.beam)
        return Diagnosis(
            detected, bool(candidates), ranked, complete, details, blind, self.incidents()
        )

    def _blind_spots(self, beam: list[Judged]) -> list[str]:
        spots = [
            f"{name} was not judged for long, as changes came faster than it settles"
            for name in self._unjudged
        ]
        now = self._belief.moment
        unexpected = (
            now.believed & now.readings & ~self._beam.predicted(beam[0].hypothesis.modes, now)
        )
        if names := ", ".join(name for name, _ in self._tolerance.listed(unexpected)):
            return [*spots, f"the run ends before {names} reads as expected"]
        near = (judged for judged in beam if judged.total <= beam[0].total + CREDIBLE)
        if any(judged.hypothesis.faults and judged.paid < beam[0].paid for judged in near):
            names = ", ".join(name for name, _ in self._tolerance.listed(beam[0].misfit.wrong))
            spots.append(f"the last reading of {names} is either wrong or the start of a fault")
        return spots

    def _modes(self, hypothesis: Hypothesis) -> dict[str, str]:
        """Those of the stated components, and of the sensors that have failed."""
        shown = {*self.model.components, *self._named([*self._closed.items(), *hypothesis.events])}
        pairs = zip(self._states.machines, hypothesis.modes, strict=True)
        return {
            machine.name: machine.modes[mode] for machine, mode in pairs if machine.name in shown
        }

    def _unsettled(self, belief: _Belief) -> list[str]:
        """The observables whose readings disagree with the leader, and are still excused."""
        leader = belief.beam[0]
        now = belief.moment
        modes = leader.hypothesis.modes
        predicted = self._beam.predicted(modes, now) | self._beam.fit.unknowns(modes).deaf
        excused = now.readings & ~leader.judged & ~leader.stray
        return [name for name, _ in self._tolerance.listed(excused & ~predicted)]

    def _candidate(self, belief: _Belief, judged: Judged, weight: float) -> Candidate:
        hypothesis = judged.hypothesis
        states = self._states
        history = dict(self._closed)
        for fault, time in hypothesis.events:
            first, count = history.pop(fault, (time, 0))
            history[fault] = first, count + 1
        details = Details(
            rank=lambda: sum(states.faults[f].rank * count for f, (_, count) in history.items()),
            cost=lambda: judged.total / DECADE,
            misreads=partial(_misreads, judged),
            events=partial(self._events, history),
            modes=partial(self._modes, hypothesis),
            uncertain_modes=partial(self._uncertain, belief, judged),
        )
        return Candidate(dict(sorted(self._named(list(history.items())).items())), weight, details)

    def _events(self, history: Mapping[int, tuple[float, int]]) -> list[dict[str, Any]]:
        keys = ("component", "mode", "earliest", "latest", "count")
        return [
            dict(zip(keys, (*self._states.fault_names(fault), time, time, count), strict=True))
            for fault, (time, count) in sorted(history.items(), key=lambda entry: entry[1])
        ]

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
            if len(modes) > 1 and machine.name in self.model.components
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
        weighted = list(zip(modes, weights, strict=True))
        return explain.next_measurement(self._states, step, weighted, self.model.variables)


def _weights(listed: list[Judged]) -> list[float]:
    odds = [10 ** ((listed[0].total - judged.total) / DECADE) for judged in listed]
    return [share / sum(odds) for share in odds]


def _without(hypothesis: Hypothesis, fault: int) -> Hypothesis:
    """The hypothesis, less the first time that this fault struck."""
    events = list(hypothesis.events)
    events.remove(next(event for event in events if event[0] == fault))
    faults = tuple(sorted(struck for struck, _ in events))
    return hypothesis._replace(faults=faults, events=tuple(events))


def _misreads(judged: Judged) -> int:
    return judged.hypothesis.misreads + judged.misfit.wrong.bit_count()
