"""Mode identification: commands and readings in, the most likely trajectories out.

Most steps only extend one trajectory for each candidate. When one of those ends, the search runs
again over the whole history, and so revises the past.
"""

import random
from collections import Counter, deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from operator import and_
from typing import Any, NamedTuple, Self

from stethos._base.budget import Budget
from stethos.errors import BudgetError, InputError
from stethos.model.extension import Extension
from stethos.model.observations import StepBoundary, take_in
from stethos.model.simulate import altered
from stethos.model.structure import Structure
from stethos.model.tracking import explain
from stethos.model.tracking.answer import Past, Survivor, TrackerAnswer
from stethos.model.tracking.explain import TrackerDescriber
from stethos.model.tracking.incidents import IncidentLog
from stethos.model.tracking.recovery import Advice, Conditions, Recovering, Situation
from stethos.model.tracking.states import CREDIBLE, DECADE, States, Step
from stethos.model.tracking.trajectories import Faults, Search, Start, Trajectories, Trajectory
from stethos.model.tracking.unknown import UnknownFaults, possible_modes
from stethos.system import Candidate, Diagnosis, Observation, System
from stethos.system.incident import Incident

LIMIT = 10
HISTORY = 128
_PASTS_A_CANDIDATE = 8
_REPEATS = 8
_UNEXPLAINED_KEPT = 100
_HOPELESS_AFTER = 3  # steps without a change, after which what was set aside stays so


class _Aside(NamedTuple):
    """The readings that were given, those that could be explained, and for how many steps."""

    readings: Mapping[str, str]
    kept: Mapping[str, str]
    steps: int


def _lasting_faults(faults: Mapping[str, str], modes: Any) -> tuple[tuple[str, str], ...]:
    return tuple((part, mode) for part, mode in faults.items() if modes[part] == mode)


class Tracker(Recovering):
    """A model's diagnoser.

    It keeps the best `limit` candidates, and can revise the last `history` steps.
    An observation is one step, unless it has no command and the time of the step before. The
    initial state has time 0. `budget` is the seconds for following one step, for one answer, and
    for that answer's details.
    """

    describer = TrackerDescriber()

    def __init__(
        self,
        model: System | Structure,
        /,
        budget: float | None = None,
        *,
        limit: int = LIMIT,
        history: int = HISTORY,
    ) -> None:
        if not isinstance(model, Structure):
            raise InputError("the livingstone diagnoser needs a model in MPL or XMPL")
        if limit < 1 or history < 1:
            raise InputError("the limit and the history are at least 1")
        self.model = model
        self.budget = budget
        self.limit = limit
        self.history = history
        self.readings: dict[str, str] = {}
        self._boundary = StepBoundary()
        self._states = States(model)
        initial = tuple(
            frozenset(map(machine.modes.index, model.components[machine.name].initial_modes))
            for machine in self._states.machines
        )
        self._past = Past((Start(initial),), {}, {})
        self._steps = [self._states.step(0, {}, {})]
        self._alive: dict[Faults, Survivor] = {}
        self._best: list[Faults] = []  # exact for as long as all are alive
        self._is_all = False
        self._search: Search | None = None
        self._answer: Diagnosis | None = None
        self._unexplained: deque[dict[str, Any]] = deque(maxlen=_UNEXPLAINED_KEPT)
        self._aside = _Aside({}, {}, 0)
        self._contradictions = 0  # since the history was last shortened
        self._is_refuted = False  # no trajectory is without a fault
        self._is_behind = False  # the budget has left no trajectory in hand
        self._has_lost_track = False  # and the history then had to go
        self._incidents = IncidentLog()
        self._settle()

    def tune(self, limit: int | None, history: int | None) -> None:
        """Keep at least `limit` candidates, and revise up to `history` steps."""
        self.limit = max(self.limit, limit or 0)
        self.history = history or self.history
        self._best = []
        self._answer = None

    def observe(self, observation: Observation) -> None:
        """Follow one observation, and revise the past if no trajectory survives it."""
        states = self._states
        commands, readings = take_in(self.model, self.readings, observation)
        self.readings = readings
        self._answer = None
        deadline = Budget(self.budget)
        if commands or readings != self._aside.readings:
            self._aside = _Aside(readings, readings, 0)
        is_hopeless = self._aside.steps >= _HOPELESS_AFTER
        step = states.step(observation.time, self._aside.kept if is_hopeless else readings, {})
        last = self._steps[-1]
        if self._boundary.is_crossed(observation, commands):
            self._make_room(deadline)
            last = states.step(last.time, last.readings, commands) if commands else last
            self._revise(last)
            self._steps.append(step)
            if self._search:
                self._search.trajectories.append(step)
            moved = {
                key: states.advance(trajectory.modes, last)
                for key, trajectory in self._alive.items()
            }
        else:
            self._revise(step)
            moved = {key: trajectory.modes for key, trajectory in self._alive.items()}
        self._alive = {
            faults: self._alive[faults]._replace(modes=modes)
            for faults, modes in moved.items()
            if modes is not None and not states.conflict(modes, step)
        }
        self._catch_up(deadline)
        kept = self._steps[-1].readings
        self._aside = _Aside(readings, kept, self._aside.steps + 1 if kept != readings else 0)

    def _catch_up(self, deadline: Budget) -> None:
        """Find a trajectory or, if the budget runs out first, leave that to the next step."""
        try:
            with self._states.within(deadline):
                self._settle()
        except BudgetError:
            self._is_behind = True
        else:
            self._is_behind = False

    def _make_room(self, deadline: Budget) -> None:
        """Shorten a history that has grown too long, by a search if the budget allows one."""
        is_long = len(self._steps) > 2 * self.history
        try:
            with self._states.within(deadline):
                if is_long and self._is_behind:
                    self._drop_history()
                elif is_long:
                    self._shorten(len(self._steps) - self.history)
                elif self._is_intermittent() or self._is_often_contradicted():
                    self._shorten(len(self._steps) // 2)
        except BudgetError:
            if len(self._steps) > 2 * self.history:
                self._drop_history()

    def _drop_history(self) -> None:
        """Go on from the ends of the trajectories in hand, and from no others."""
        self._search = None
        self._best = []
        if not self._alive:
            self._has_lost_track = True
            self._restart(any_mode=True)
            return
        answer = self._answer_for(list(self._alive))
        spans = {
            f: span for faults in self._alive for f, span in answer.loose_spans(faults).items()
        }
        starts = tuple(
            Start(tuple(frozenset([mode]) for mode in survivor.modes), faults)
            for faults, survivor in self._alive.items()
        )
        self._past = self._past._replace(starts=starts, spans=spans, is_whole=False)
        del self._steps[:-1]

    def _revise(self, step: Step) -> None:
        self._steps[-1] = step
        if self._search and not self._search.trajectories.revise(step):
            self._search = None
            self._best = []

    def _searcher(self) -> Search:
        if self._search is None:
            self._search = Search(Trajectories(self._states, self._past.starts, self._steps))
        self._search.trajectories.solver.deadline = self._states.solver.deadline
        return self._search

    def _keep(self, witness: Trajectory) -> None:
        order = tuple(fault for _, fault in witness.events)
        self._alive[tuple(sorted(order))] = Survivor(witness.modes[-1], order)

    def _settle(self) -> None:
        """Make sure that some trajectory explains the history, setting aside what none does."""
        restarts = 0
        while not self._alive and restarts <= 2:
            search = self._searcher()
            witness = None if search.cores else search.trajectories.find(())
            self._is_refuted |= witness is None
            witness = witness or search.trajectories.find_any() or self._failed_before_start()
            if witness:
                self._keep(witness)
                return
            evidence, components = explain.unexplained(self._states, self._past.starts, self._steps)
            self._note(explain.described(self._steps, evidence, components))
            self._search = None
            self._best = []
            self._contradictions += 1
            if evidence:
                at = evidence[-1][0]
                step = self._steps[at]
                kept = {k: v for k, v in step.readings.items() if (at, k) not in evidence}
                self._steps[at] = self._states.step(step.time, kept, step.commands)
            else:
                restarts += 1
                self._restart(any_mode=restarts > 1)

    def _failed_before_start(self) -> Trajectory | None:
        """Where the first readings already show a fault, give it a step in which to happen."""
        if len(self._steps) > 1 or not self._past.is_whole:
            return None
        steps = [self._states.step(self._steps[0].time, {}, {}), *self._steps]
        trajectories = Trajectories(self._states, self._past.starts, steps)
        witness = None if trajectories.find(()) else trajectories.find_any()
        if witness:
            self._steps = steps
            self._search = Search(trajectories)
        return witness

    def _note(self, conflict: dict[str, Any]) -> None:
        def gist(entry: Mapping[str, Any]) -> object:
            return [(o["variable"], o["value"]) for o in entry["observations"]], entry["components"]

        if all(gist(earlier) != gist(conflict) for earlier in self._unexplained):
            self._unexplained.append({"time": self._steps[-1].time, **conflict})

    def _restart(self, any_mode: bool) -> None:
        """The model itself has no next state, so begin again with the modes unknown."""
        modes = []
        for machine in self._states.machines:
            every = frozenset(range(len(machine.modes)))
            modes.append(every if any_mode else every - set(machine.faults) or every)
        self._past = self._past._replace(starts=(Start(tuple(modes)),), is_whole=False)
        del self._steps[:-1]

    def _candidates(self, may_stop: bool = False) -> tuple[list[Faults], bool]:
        """The best sets of faults, and whether they are all that there are.

        With `may_stop`, those found so far do when the budget runs out.
        """
        if () in self._alive or not self._alive:
            return [()] if self._alive else [], True
        if self._best and all(key in self._alive for key in self._best):
            return self._best, self._is_all
        best: list[Faults] = []
        self._best = []
        self._is_all = True
        try:
            for faults, witness in self._searcher().best_first(self._alive):
                if len(best) == self.limit:
                    self._is_all = False
                    break
                best.append(faults)
                if witness:
                    self._keep(witness)
        except BudgetError:
            if not may_stop:
                raise
            return best, False
        self._best = best
        self._alive = {faults: self._alive[faults] for faults in best}
        return best, self._is_all

    def _answer_for(
        self, best: Sequence[Faults], trajectories: Trajectories | None = None
    ) -> TrackerAnswer:
        survivors = {faults: self._alive[faults] for faults in best}
        steps = tuple(self._steps)
        return TrackerAnswer(self._states, self._past, steps, survivors, self.budget, trajectories)

    def diagnosis(self) -> Diagnosis:
        """The likeliest sets of faults that explain the run so far."""
        if self._answer is None:
            with self._states.within(Budget(self.budget)):
                best, is_all = self._candidates(may_stop=True)
            is_healthy = best == [()] and not self._past.settled
            is_sure = not (self._is_behind or self._has_lost_track)
            complete = is_all and is_sure and (self._past.is_whole or is_healthy)
            answer = self._answer_for(best).diagnosis(complete, list(self._unexplained))
            if not is_sure and not answer.isolated:
                answer = answer._replace(detected=self._is_refuted)
            if best and self._is_contradicted:
                span = self._unexplained[0]["time"], self._steps[-1].time
                answer = self._unknown.added_to(answer, self.readings, self._aside.kept, span)
            self._answer = answer
        return self._answer

    @property
    def _is_contradicted(self) -> bool:
        return self._aside.kept != self.readings

    @property
    def _unknown(self) -> UnknownFaults:
        return self.model.derived(UnknownFaults)

    @property
    def extension(self) -> Extension:  # type: ignore[override]
        """The model to plan in."""
        return self._unknown.extension if self._is_contradicted else self.model.derived(Extension)

    def _credible(self) -> list[Candidate]:
        candidates = list(self.diagnosis().candidates)
        least = 10 ** (-CREDIBLE / DECADE) * 0.999  # so that rounding does not decide
        return [rival for rival in candidates if rival.weight >= least * candidates[0].weight]

    def situations(self) -> list[Situation]:
        """The credible candidates, each with the modes that it leaves possible."""
        diagnosis = self.diagnosis()
        if not diagnosis.details["modes"]:
            error = InputError if diagnosis.complete else BudgetError
            raise error("no state was found to plan from")
        rivals = self._credible() or [Candidate({}, 1, diagnosis.details)]
        return [Situation(rival.faults, possible_modes(rival.details)) for rival in rivals]

    def advise(self, goal: Conditions, **options: Any) -> Advice:
        """As for any tracker, but an unknown fault may only be hidden once its symptom is gone."""
        advice = super().advise(goal, **options)
        if advice.plan and advice.is_decided and self._unexplained:
            reason = "no stated fault explains some readings, so the plan may rest on a broken part"
            return advice._replace(reason=reason, is_decided=False, is_uncertain=True)
        return advice

    def open_candidates(self) -> list[Candidate]:
        """The candidates, without their details and without the faults that are over.

        A fault is over once its component has left that mode on every credible trajectory.
        """
        credible = [(rival.faults, rival.details["modes"]) for rival in self._credible()]
        is_in_doubt = len(credible) > 1 and any(map(_lasting_faults, *zip(*credible, strict=True)))
        weights: Counter[tuple[tuple[str, str], ...]] = Counter()
        for rival in self.diagnosis().candidates:
            faults = _lasting_faults(rival.faults, rival.details["modes"])
            faults = faults or (tuple(rival.faults.items()) if is_in_doubt else ())
            weights[faults] += rival.weight  # type: ignore[assignment]
        ranked = weights.most_common()
        leading = ranked[0][0] if ranked else ()
        self._incidents.update(self._steps[-1].time, dict.fromkeys(leading, ()), is_sure=True)
        return [Candidate(dict(faults), weight) for faults, weight in ranked if faults and leading]

    def incidents(self) -> tuple[Incident, ...]:
        """Each fault that has led the open candidates, as often as those were asked for."""
        self.open_candidates()
        return self._incidents.listed()

    def _lasting_readings(self) -> Mapping[str, str]:
        return self._steps[-1].readings

    def _is_intermittent(self) -> bool:
        """Proving how often a fault must have happened gets slow as the count grows."""

        def repeats(faults: Faults) -> bool:
            return len(faults) - len(set(faults)) > _REPEATS

        if len(self._steps) <= _REPEATS or not self._alive or not repeats(next(iter(self._alive))):
            return False
        return repeats(self._candidates()[0][0])

    def _is_often_contradicted(self) -> bool:
        """Each contradiction costs several searches of the whole history."""
        return bool(self._alive) and min(self._contradictions, len(self._steps)) > _REPEATS

    def _shorten(self, cut: int) -> None:
        """Replace the older steps by the ways in which the candidates can have left them."""
        best, _ = self._candidates()
        starts = {start: None for faults in best for start in self._starts(faults, cut)}
        past = self._past
        spans, conflicts = self._recorded(best, {fault for start in starts for fault in start.past})
        common = reduce(and_, (Counter(start.past) for start in starts))
        self._past = Past(
            tuple(
                s._replace(past=tuple(sorted((Counter(s.past) - common).elements())))
                for s in starts
            ),
            Counter(past.settled) + common,
            spans,
            conflicts,
            is_whole=False,
        )
        del self._steps[:cut]
        self._contradictions = 0
        self._states.forget()
        self._alive = {} if common else {faults: self._alive[faults] for faults in best}
        self._search = None
        self._best = []
        self._settle()

    def _recorded(
        self, best: Sequence[Faults], earlier: set[int]
    ) -> tuple[dict[int, tuple[float, float]], Sequence[dict[str, Any]]]:
        """The spans and conflicts to keep, now that the `earlier` faults leave the history.

        They are only details, so they get half of the budget that is left, and then stay loose.
        """
        past = self._past
        spans = dict(past.spans)
        if earlier <= spans.keys():
            return spans, past.conflicts
        answer = self._answer_for(best, self._searcher().trajectories)
        try:
            with self._states.within(Budget(self._states.solver.deadline.remaining / 2)):
                for faults in best:
                    if wanted := earlier.intersection(faults) - spans.keys():
                        spans = answer.spans(faults, wanted) | spans
                return spans, answer.conflicts()
        except BudgetError:
            loose = answer.loose_spans(tuple(earlier))
            return loose | spans, past.conflicts

    def _starts(self, faults: Faults, cut: int) -> list[Start]:
        trajectories = self._searcher().trajectories
        starts: list[Start] = []
        asked = trajectories.solver.new()
        while len(starts) < _PASTS_A_CANDIDATE and (witness := trajectories.find(faults, [asked])):
            past = tuple(sorted(fault for step, fault in witness.events if step <= cut))
            same = [trajectories.happened(f, past.count(f), cut) for f in set(faults)]
            same += [-trajectories.happened(f, past.count(f) + 1, cut) for f in set(faults)]
            starts.append(Start(trajectories.possible_modes(faults, witness, cut, same), past))
            trajectories.solver.add([-asked, *(-literal for literal in same)])
        return starts

    def knowledge(self) -> Sequence[str]:
        """The model's constraints, as text."""
        return [str(constraint) for constraint in self.model.constraints]

    def without(self, pieces: Sequence[int]) -> Self:
        """A fresh tracker whose model lacks these constraints."""
        dropped = set(pieces)
        kept = (
            constraint for i, constraint in enumerate(self.model.constraints) if i not in dropped
        )
        return self._fresh(replace(self.model, constraints=tuple(kept)))

    def altered(self, pieces: Sequence[int], seed: int) -> Self:
        """A fresh tracker whose model has a slip in each of these constraints."""
        constraints = list(self.model.constraints)
        chance = random.Random(seed)
        for piece in sorted(set(pieces)):
            constraints[piece] = altered(self.model, constraints[piece], chance)
        return self._fresh(replace(self.model, constraints=tuple(constraints)))

    def _fresh(self, model: Structure) -> Self:
        return type(self)(model, self.budget, limit=self.limit, history=self.history)
