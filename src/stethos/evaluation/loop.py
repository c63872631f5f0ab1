"""A model in a closed loop with its own diagnoser and planner.

The loop first brings the simulated system to the goal. Then, in three runs of four, one fault
strikes. The diagnoser sees only noisy, lagging numbers, and each plan's first commands are sent.
"""

import random
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from stethos.diagnosis.supervisor import Supervisor
from stethos.model import TRUE, Formula, Model
from stethos.model.extension import Extension
from stethos.model.measurements import Instruments, Measurements
from stethos.model.realtime import RealTime
from stethos.model.tracking.recovery import Adviser, Conditions, Situation, condition
from stethos.system import Fault, Observation

JUDGING_SECONDS = 60  # for a plan from the true state, after which the simulation is not decided
HEALTHY_SHARE = 0.25
# In units of the rows that the slowest change needs to settle.
FAULT_BETWEEN = (1.5, 2.0)
RUN_LENGTH = 5


class LoopRun(NamedTuple):
    """How one run went. Times are in seconds."""

    faults: Sequence[Fault]
    detected_at: float | None
    false_alarm: bool  # one came before any fault
    regained: bool  # the goal holds at the end
    recoverable: bool  # it does, or a planner that is told the true state has a plan
    keep_broken: bool  # by a command, or by the lack of one
    keep_lost_to_fault: bool  # before the alarm, or where no plan could keep it from then on


def summary(runs: Mapping[str, LoopRun]) -> dict[str, int]:
    """The number of runs, and of those with each outcome."""
    outcomes = LoopRun._fields[2:]
    counts = {name: sum(getattr(run, name) for run in runs.values()) for name in outcomes}
    return {"runs": len(runs), **counts}


def to_json(runs: Mapping[str, LoopRun]) -> dict[str, Any]:
    """The value of `loop`."""
    each_run = [
        {"file": path, **run._asdict(), "faults": [fault._asdict() for fault in run.faults]}
        for path, run in runs.items()
    ]
    return {**summary(runs), "details": each_run}


class ClosedLoop:
    """A maker of a model's closed-loop runs."""

    def __init__(self, model: Model, goal: Conditions, keep: Conditions) -> None:
        self._model = model
        self._goal = condition(model, goal)
        self._keep = condition(model, keep)
        self._extension = Extension(model)
        self._faults = [(name, m) for name, part in model.components.items() for m in part.faults]
        period = Instruments(model, random.Random(0)).period
        self._system = RealTime(self._extension, period, [self._goal, self._keep])

    def run(self, seed: str) -> tuple[LoopRun, Measurements]:
        """One seeded run, and its log."""
        chance = random.Random(seed)
        system = self._system
        system.restart(chance)
        instruments = Instruments(self._model, chance, self._extension.slow)
        supervisor = Supervisor(self._model, goal=self._goal, keep=self._keep, always=True)
        is_faulty = bool(self._faults) and chance.random() >= HEALTHY_SHARE
        fault = chance.choice(self._faults) if is_faulty else None
        fault_row = round(instruments.dwell * chance.uniform(*FAULT_BETWEEN))
        faults: list[Fault] = []
        commands: dict[str, str] = {}
        detected_at = None
        at_alarm = None
        was_kept = True
        false_alarm = keep_broken = keep_lost = False
        for row in range(RUN_LENGTH * instruments.dwell):
            time = instruments.time
            if row and system.step(commands, fault if row == fault_row else None) and fault:
                faults.append(Fault(time, *fault))
            if was_kept and not system.holds(self._keep):
                is_forced = bool(faults) and not (at_alarm and self._has_plan(at_alarm, TRUE))
                keep_lost |= is_forced
                keep_broken |= not is_forced
            was_kept = system.holds(self._keep)
            readings = instruments.record(commands, system.readings)
            supervisor.observe(Observation(time, readings, commands))
            false_alarm |= bool(supervisor.candidates and not faults)
            if supervisor.candidates and faults and detected_at is None:
                detected_at = time
                at_alarm = system.modes
            plan = supervisor.advice.plan if supervisor.advice else None
            step = plan.steps[0] if plan and plan.steps else {}
            commands = {name: value for name, value in step.items() if name in self._model.commands}
        regained = system.holds(self._goal)
        states = filter(None, [at_alarm, system.modes])
        recoverable = regained or any(self._has_plan(modes, self._goal) for modes in states)
        outcome = false_alarm, regained, recoverable, keep_broken, keep_lost
        return LoopRun(faults, detected_at, *outcome), Measurements(instruments.columns, faults)

    def _has_plan(self, modes: Mapping[str, Sequence[str]], goal: Formula) -> bool:
        adviser = Adviser(self._extension, [goal, self._keep, TRUE], budget=JUDGING_SECONDS)
        advice = adviser.mend([Situation({}, modes)])
        return advice.plan is not None and not advice.is_test
