"""Root cause analysis on a flow model, as in GoalArt.

The plant is a flow of energy from sources, through transports, to sinks. Each sensor has limits,
and so an alarm state. A failed function raises alarms downstream by what it withholds, and upstream
by what it no longer takes. An alarm that one accounts for is a consequence, and an alarm that none
does is the sensor's own (Larsson, "Diagnosis based on explicit means-end models", 1996).
"""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from stethos.plant import tuning
from stethos.plant.competition.modes import SymptomDescriber
from stethos.plant.competition.window import CauseSet, SteadyWindow, WindowDiagnoser, tared
from stethos.plant.history import Setting
from stethos.plant.steady import Break, Shift, SteadyModel
from stethos.plant.wiring import Wiring, reached

LOST_SHARE = 0.04
"""The share of its healthy level below which a flow is lost."""
BELYING_WEIGHT = 1.5
"""How many alarms a failure must account for, to outweigh a sensor that belies it."""

NORMAL, LOST, LOW, HIGH, FROZEN = "normal", "lost", "low", "high", "frozen"


class Failure(NamedTuple):
    """A function in a failed state, and what follows from that."""

    cause: int
    alarms: Mapping[int, tuple[str, ...]]  # the states that each of these sensors must be in
    structure: frozenset[int]  # the sensors of its flow structure, which it may move slightly


class FlowDiagnoser(WindowDiagnoser):
    """The diagnoser that parts root causes from the alarms that follow from them."""

    knows_courses = False
    describer = SymptomDescriber()

    def judge(self, window: SteadyWindow) -> list[CauseSet]:
        states, slight = self._alarm_states(window)
        alarms = {sensor for sensor, state in states.items() if state != NORMAL}
        if not alarms:
            return []
        failures = failures_of(self.model, window.setting)
        diagnoses: list[list[int]] = [[]]
        primary = set(alarms)
        while primary:
            covers = [_cover(failure, states, slight) for failure in failures]
            scores = [len(covered & primary) - against for covered, against in covers]
            best = max(scores, default=0)
            if best < 1:
                break
            covered = covers[scores.index(best)][0] & primary
            roots = [
                failure.cause
                for failure, cover, score in zip(failures, covers, scores, strict=True)
                if score == best and cover[0] & primary == covered
            ]
            if len(covered) == 1:  # nothing bears the alarm out, so its sensor may be at fault
                roots += map(self.model.misreading, covered)
            diagnoses = [[*others, root] for others in diagnoses for root in set(roots)]
            diagnoses = diagnoses[: tuning.MOST_DIAGNOSES]
            primary -= covered
        names = list(self.plant.description.sensors)
        self.details = {
            "alarms": {names[sensor]: states[sensor] for sensor in sorted(alarms)},
            "consequences": [names[sensor] for sensor in sorted(alarms - primary)],
        }
        misreadings = list(map(self.model.misreading, primary))
        return self.by_priors([*roots, *misreadings] for roots in diagnoses)

    def _alarm_states(self, window: SteadyWindow) -> tuple[dict[int, str], set[int]]:
        """The state of each sensor that is clearly in one, and those whose alarms are slight."""
        seen = tared(self.model, self.windows.start(), window)
        spread = seen.whole_spread
        deviations = seen.residuals / spread
        scale = np.abs(seen.nominal)
        states = {}
        for i, deviation in enumerate(deviations.tolist()):
            if window.is_frozen[i]:
                states[i] = FROZEN
            elif deviation > tuning.ALARM_DEVIATIONS:
                states[i] = HIGH
            elif deviation < -tuning.ALARM_DEVIATIONS:
                states[i] = LOST if abs(seen.levels[i]) < LOST_SHARE * scale[i] else LOW
            elif abs(deviation) < tuning.NORMAL_DEVIATIONS and seen.is_sharp[i]:
                states[i] = NORMAL
        is_slight = (np.abs(seen.residuals) < tuning.SLIGHT_SHARE * scale) & ~window.is_frozen
        return states, set(np.flatnonzero(is_slight).tolist())


def _cover(failure: Failure, states: Mapping[int, str], slight: set[int]) -> tuple[set[int], float]:
    """The alarms that a failure accounts for, and the weight of the states that belie it."""
    judged = [sensor for sensor in failure.alarms if sensor in states]
    direct = {sensor for sensor in judged if states[sensor] in failure.alarms[sensor]}
    belying = [sensor for sensor in judged if sensor not in direct and states[sensor] != FROZEN]
    side_effects = (slight & failure.structure) - failure.alarms.keys() if direct else set()
    return direct | side_effects, BELYING_WEIGHT * len(belying)


@lru_cache(maxsize=32)
def failures_of(model: SteadyModel, setting: Setting) -> list[Failure]:
    """Each way in which a function can fail, while the switches are as commanded."""
    flows = _FlowModel(model, setting)
    return [
        failure
        for position, cause in enumerate(model.physical)
        for failure in (
            flows.broken(position, cause)
            if isinstance(cause, Break)
            else flows.shifted(position, cause)
        )
        if failure.alarms
    ]


class _FlowModel:
    def __init__(self, model: SteadyModel, setting: Setting) -> None:
        self._wiring = Wiring(model.plant)
        self._components = model.plant.description.components
        self._sensors = list(enumerate(model.plant.network.sensors))
        self._open = self._wiring.open_switches(setting)
        self._running = self._wiring.running(self._open)

    def broken(self, position: int, cause: Break) -> Iterator[Failure]:
        """A function that stops, or a barrier that leaks."""
        name = cause.component
        if bool(cause.value) != (name in self._open):
            return
        after = self._wiring.running(self._open ^ {name})
        both = after | self._running
        changed = after ^ self._running
        users = [part for part in changed if not self._wiring.is_switch(part)]
        carriers = reached(users, self._wiring.feeders, both)
        partly, wholly = ((HIGH,), (HIGH,)) if cause.value else ((LOW, LOST), (LOST,))
        alarms: dict[int, tuple[str, ...]] = {}
        for i, sensor in self._sensors:
            places = set(sensor.at)
            if sensor.is_position:
                if name in places:
                    alarms[i] = wholly
            elif sensor.quantity == "voltage":
                if any(
                    self._is_live(at, after) != self._is_live(at, self._running) for at in places
                ):
                    alarms[i] = wholly if len(places) == 1 else partly
            elif sensor.quantity == "current":
                if places & carriers:
                    alarms[i] = partly if self._carries(places, after) else wholly
            elif places & changed:
                alarms[i] = partly
        yield Failure(position, alarms, self._structure(name, both))

    def shifted(self, position: int, cause: Shift) -> Iterator[Failure]:
        """A source that is weak, or another function that takes too little or too much."""
        name = cause.component
        if name not in self._running:
            return
        structure = self._structure(name, self._running)
        if not self._components[name].type.has_input:
            switches = set(filter(self._wiring.is_switch, self._running))
            supplied = reached([name], self._wiring.fed, switches | {name})
            weak = [i for i, s in self._sensors if s.quantity == "voltage" and supplied & {*s.at}]
            yield Failure(position, dict.fromkeys(weak, (LOW,)), structure)
            return
        carriers = reached([name], self._wiring.feeders, self._running)
        moved = [
            i
            for i, sensor in self._sensors
            if sensor.quantity not in ("voltage", "position")
            and (carriers if sensor.quantity == "current" else {name}) & {*sensor.at}
        ]
        for state in (LOW, HIGH):
            yield Failure(position, dict.fromkeys(moved, (state,)), structure)

    def _is_live(self, name: str, running: set[str]) -> bool:
        """Whether there is power where a component's voltage is read."""
        fed = self._wiring.fed(name)
        if not self._components[name].type.has_output:
            return not running.isdisjoint(self._wiring.feeders(name))
        return not running.isdisjoint(self._wiring.feeders(fed[0]) if fed else [name])

    def _carries(self, places: set[str], running: set[str]) -> bool:
        return not all(map(self._wiring.is_switch, reached(places, self._wiring.fed, running)))

    def _structure(self, name: str, running: set[str]) -> frozenset[int]:
        def neighbours(part: str) -> list[str]:
            return self._wiring.feeders(part) + self._wiring.fed(part)

        joined = reached([name], neighbours, running | {name})
        near = joined.union(*map(self._wiring.fed, joined))
        return frozenset(i for i, s in self._sensors if near & {*s.at} and not s.is_position)
