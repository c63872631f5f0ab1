"""A search for runs in which the real tracker, with its limits, loses the true state.

An unlimited tracker always has a candidate whose faults all happened. A run is a loss if the
limited one has none. Runs grow one event at a time: a command, a fault, a reading that the model
leaves open, or a wait that outlasts the history. Those with the fewest events come first.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from stethos._base.budget import Budget
from stethos.errors import BudgetError
from stethos.model import Model
from stethos.model.simulate import Event, Simulator, State
from stethos.model.tracking import Tracker
from stethos.system import STEP, Diagnosis, Fault, Observation, Scenario

MAX_FAULTS = 2
MAX_LOSSES = 10


class TrackingLoss(NamedTuple):
    """A run after which no candidate is true, and the limit that is to blame."""

    scenario: Scenario
    cause: Literal["candidates", "history"]

    @property
    def truth(self) -> str:
        """The faults that happened, in words."""
        faults = self.scenario.faults
        return ", ".join(f"{f.component} {f.mode} at step {f.time:g}" for f in faults) or "no fault"


class Losses(NamedTuple):
    """What the search found. Without `is_exhausted`, the budget or `MAX_LOSSES` ended it."""

    limit: int
    history: int
    found: list[TrackingLoss]  # none has both the cause and all the faults of an earlier one
    runs: int
    events: int  # the most in a run that was tried
    is_exhausted: bool

    def to_json(self) -> dict[str, Any]:
        """The value of `tracking`."""
        losses = [
            {
                "cause": loss.cause,
                "faults": [fault._asdict() for fault in loss.scenario.faults],
                "steps": len(loss.scenario.observations) - 1,
            }
            for loss in self.found
        ]
        searched = {"runs": self.runs, "events": self.events, "exhausted": self.is_exhausted}
        return {"limit": self.limit, "history": self.history, "losses": losses, **searched}


class _TrackedRun(NamedTuple):
    state: State
    observations: tuple[Observation, ...]
    faults: tuple[Fault, ...] = ()
    events: int = 0
    has_waited: bool = False


def find_losses(model: Model, limit: int, history: int, deadline: Budget) -> Losses:
    """Search the runs of up to two faults, until none is left or the deadline comes.

    Of runs that end in the same true state, with the same faults and the same answer, one goes on.
    """
    simulator = Simulator(model)
    start = simulator.start
    waiting = deque([_TrackedRun(start, (Observation(0, simulator.readings(start)),))])
    seen = set()
    losses: list[TrackingLoss] = []
    runs = 0
    events = 0
    is_exhausted = False
    with suppress(BudgetError):
        while waiting and len(losses) < MAX_LOSSES:
            for run in _longer(model, simulator, waiting.popleft(), history):
                answer = _answer(Tracker(model, limit=limit, history=history), run, deadline)
                runs += 1
                events = run.events
                truth = tuple(sorted((fault.component, fault.mode) for fault in run.faults))
                if not _holds(answer, truth):
                    loss = _loss(model, run, truth, limit, deadline)
                    if not any(_is_variant(loss, known) for known in losses):
                        losses.append(loss)
                listed = tuple(tuple(c.faults.items()) for c in answer.candidates)
                key = tuple(run.state.items()), truth, listed, run.has_waited
                if key not in seen:
                    seen.add(key)
                    waiting.append(run)
        is_exhausted = not waiting
    return Losses(limit, history, losses, runs, events, is_exhausted)


def _is_variant(loss: TrackingLoss, known: TrackingLoss) -> bool:
    """Whether a loss has the cause of a known one, and all of its faults."""
    faults, others = ({(f.component, f.mode) for f in one.scenario.faults} for one in (loss, known))
    return loss.cause == known.cause and faults >= others


def _answer(tracker: Tracker, run: _TrackedRun, deadline: Budget) -> Diagnosis:
    for observation in run.observations:
        deadline.check()
        tracker.observe(observation)
    return tracker.diagnosis()


def _holds(answer: Diagnosis, truth: Sequence[Event]) -> bool:
    """Whether the answer allows the truth. One that has seen nothing wrong allows any."""
    true = set(truth)
    return not answer.detected or any(true.issuperset(c.faults.items()) for c in answer.candidates)


def _loss(
    model: Model, run: _TrackedRun, truth: Sequence[Event], limit: int, deadline: Budget
) -> TrackingLoss:
    unhurried = Tracker(model, limit=limit, history=len(run.observations))
    is_history = _holds(_answer(unhurried, run, deadline), truth)
    name = "lost " + (" ".join(part for fault in truth for part in fault) or "health")
    scenario = Scenario(name, run.observations, run.faults, STEP)
    return TrackingLoss(scenario, "history" if is_history else "candidates")


def _longer(
    model: Model, simulator: Simulator, run: _TrackedRun, history: int
) -> Iterator[_TrackedRun]:
    """The run with one more event."""

    def step(
        before: _TrackedRun, commands: State, fault: Event | None, readings: State | None = None
    ) -> _TrackedRun | None:
        state = simulator.following(before.state, commands, fault, readings)
        if state is None:
            return None
        time = len(before.observations)
        observations = (
            *before.observations,
            Observation(time, simulator.readings(state), commands),
        )
        faults = (*before.faults, Fault(time, *fault)) if fault else before.faults
        return _TrackedRun(state, observations, faults, run.events + 1, before.has_waited)

    options = [step(run, commands, None) for commands in [{}, *simulator.orders]]
    if len(run.faults) < MAX_FAULTS:
        options += [step(run, {}, fault) for fault in simulator.faults]
    for name in model.observables:
        others = (value for value in model.variables[name].values if value != run.state[name])
        options += [step(run, {}, None, {name: value}) for value in others]
    yield from filter(None, options)
    if run.faults and not run.has_waited:
        waited = run._replace(has_waited=True)
        while len(waited.observations) < len(run.observations) + 2 * history + 1:
            if (later := step(waited, {}, None)) is None:
                return
            waited = later
        yield waited
