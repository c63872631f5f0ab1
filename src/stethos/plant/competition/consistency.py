"""Consistency with a plant's discrete model, as in HyDE and in Lydia."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import islice, product
from random import Random
from typing import NamedTuple

import numpy as np

from stethos.model import And, Is, ModelBuilder, Or, Same
from stethos.model.formula import Formula
from stethos.model.tracking.beam import Limits
from stethos.model.tracking.tolerant import TolerantTracker
from stethos.plant import tuning
from stethos.plant.competition.logic import Logic, LogicGate, differ
from stethos.plant.competition.window import CauseSet, SteadyWindow, WindowDiagnoser, tared
from stethos.plant.description import SENSOR_SHIFTS, STUCK, Sensor
from stethos.plant.history import Setting
from stethos.plant.library import Shape
from stethos.plant.network import WiredPlant
from stethos.plant.steady import Break, Cause, Misreading, steady_model
from stethos.system import STEP, Observation, System

HYDE_MISREAD = 0.003
"""The chance that a discrete value is wrong, such that two windows outweigh a fault."""
HYDE_STEPS = 4
"""The first windows of each state that the tracker is given."""
WIZARDS_MISREAD = 1e-7
"""The chance that a stable state's value is wrong, such that one outweighs a fault."""
STABLE_WINDOWS = 2
"""The windows after which a state is stable."""
INTERMITTENT_ODDS = 0.1
"""The most that an intermittent mode's chance may be, as a share of a steady one's."""
EQUAL_CHANCE = 1e-3
"""The chance of every fault, where the fewest are wanted."""
TRACKER_WIDTH = 16
"""The trajectories that the tracker keeps."""
TRACKER_DEPTH = 7000
"""How far behind the best one may fall, in thousandths of a power of ten."""
TRACKER_TRIALS = 120
"""The faults that it tries in a step."""
CLIMBS = 12
"""The random climbs of one search."""

# A plant as a discrete `Model`, and its readings as that model's values.
#
# A sensor tells whether it is on, whether its level is normal or strays slightly or far, and
# whether it is moving, still or frozen. A reading between two values is left out.

OK = "ok"
_POWER = ("off", "on")
_LEVELS = ("normal", "slight", "far")
_MOTIONS = ("moving", "still", "frozen")


class ModeMeaning(NamedTuple):
    """What a mode of the discrete model stands for."""

    cause: int
    shape: Shape


class QualitativeModel:
    """The model, in which faults are as likely as the mix says, or else `are_equal`."""

    def __init__(self, plant: WiredPlant, are_equal: bool = False) -> None:
        self.logic = logic = Logic(plant)
        self._steady = steady_model(plant)
        self._builder = builder = ModelBuilder(plant.catalog.name)
        self.meanings: dict[tuple[str, str], ModeMeaning] = {}
        for order, is_closed in logic.orders(()).items():
            command = builder.command(command_for(order), (*_POWER, "none"))
            latch = builder.component(order, initial=_POWER[is_closed], variable=order)
            for before, after in (_POWER, _POWER[::-1]):
                latch.mode(before)
                latch.transition(before, after, when=command.eq(after))
        owned: dict[str, dict[str, LogicGate]] = {}
        for fact, gate in logic.gates.items():
            builder.variable(fact, _POWER)
            if gate.forced:
                owned.setdefault(gate.component, {})[fact] = gate
            else:
                builder.constrain(_follows(fact, gate))
        for position, cause in enumerate(self._steady.causes.all):
            name = cause.component
            if isinstance(cause, Misreading):
                holds = self._sensor_modes(plant.description.sensors[name])
            else:
                holds = _component_modes(cause, owned.get(name, {}))
            if name not in builder.components:
                builder.component(name, initial=OK).mode(OK, holds[OK])
            for label, (shape, prior) in _told_apart(cause).items():
                chance = EQUAL_CHANCE if are_equal else tuning.FAULT_CHANCE * prior
                if shape == "intermittent":  # it fits all that a step does, so it must cost more
                    steady = max(prior for _, prior in _told_apart(cause).values())
                    chance = min(chance, tuning.FAULT_CHANCE * steady) * INTERMITTENT_ODDS
                builder.components[name].fault(label, holds[label], chance)
                self.meanings[name, label] = ModeMeaning(position, shape)
        self.model = builder.build()

    def _sensor_modes(self, sensor: Sensor) -> dict[str, Formula]:
        name = sensor.name
        logic = self.logic
        signal = logic.signals.get(name)
        reads = f"{name} reads"
        is_true: list[Formula] = []
        is_alive: list[Formula] = []  # an offset does not take a reading to zero
        if signal:
            self._builder.observable(reads, _POWER)
            is_true.append(Same(reads, signal))
            is_alive.append(Is(signal, "on").implies(Is(reads, "on")))
        if sensor.is_position:
            return {OK: And(tuple(is_true)), STUCK: And(())}
        level = self._builder.observable(f"{name} level", _LEVELS)
        motion = self._builder.observable(f"{name} motion", _MOTIONS)
        moved = Is(logic.moved[name], "on")
        is_true += [
            moved.implies(~level.eq("normal")),
            level.eq("far").implies(moved),
            level.eq("slight").implies(moved | Is(logic.disturbed, "on")),
            ~motion.eq("frozen"),
        ]
        is_alive.append(motion.eq("moving"))
        holds: dict[str, Formula] = {OK: And(tuple(is_true)), STUCK: ~motion.eq("moving")}
        for label, mode in SENSOR_SHIFTS.items():
            strays = [] if mode.shape == "intermittent" else [moved | ~level.eq("normal")]
            holds[label] = And((*is_alive, *strays))
        return holds

    def orders(self, setting: Setting) -> dict[str, str]:
        """The mode of each latch, which holds a switch's last order."""
        return {order: _POWER[is_closed] for order, is_closed in self.logic.orders(setting).items()}

    def values(self, start: SteadyWindow, window: SteadyWindow) -> dict[str, str | None]:
        """Each observable's value in a window, or None where it is unclear."""
        seen = tared(self._steady, start, window)
        values: dict[str, str | None] = dict.fromkeys(self.model.observables)
        deviations = np.abs(seen.residuals) / seen.whole_spread
        is_on, is_off, has_level = self.logic.power(seen)
        for i, sensor in enumerate(self._steady.plant.network.sensors):
            name = sensor.name
            if name in self.logic.signals and (is_on[i] or is_off[i]):
                values[f"{name} reads"] = _POWER[int(is_on[i])]
            if sensor.is_position or not window.is_known[i]:
                continue
            values[f"{name} motion"] = _MOTIONS[int(window.is_still[i]) + int(window.is_frozen[i])]
            if not has_level[i]:
                continue
            if deviations[i] > tuning.ALARM_DEVIATIONS:
                is_far = abs(seen.residuals[i]) > tuning.SLIGHT_SHARE * abs(seen.nominal[i])
                values[f"{name} level"] = "far" if is_far else "slight"
            elif deviations[i] < tuning.NORMAL_DEVIATIONS and seen.is_sharp[i]:
                values[f"{name} level"] = "normal"
        return values


qualitative_model_of = lru_cache(maxsize=8)(QualitativeModel)


def command_for(order: str) -> str:
    """The name of the command that sets a latch."""
    return f"{order} anew"


def _follows(fact: str, gate: LogicGate) -> Formula:
    inputs = tuple(Is(name, "on") for name in gate.inputs)
    if gate.combine is differ:
        return Is(fact, "on").iff(~inputs[0].iff(inputs[1]))
    return Is(fact, "on").iff(And(inputs) if gate.combine is all else Or(inputs))


def _component_modes(cause: Cause, gates: Mapping[str, LogicGate]) -> dict[str, Formula]:
    """What holds while a component is healthy, and in each of a cause's modes."""
    holds: dict[str, Formula] = {}
    for label in (OK, *cause.priors):
        mode = None if isinstance(cause, Break) else cause.modes.get(label)
        lets_up = mode is not None and mode.shape == "intermittent"
        holds[label] = And(
            tuple(
                Is(fact, _POWER[gate.forced[label]])
                if label in gate.forced
                else _follows(fact, gate)
                for fact, gate in gates.items()
                if not (lets_up and label in gate.forced)
            )
        )
    return holds


def _told_apart(cause: Cause) -> dict[str, tuple[Shape, float]]:
    """A cause's modes with their shapes and priors. In discrete values, a drift is a step."""
    shifts = {} if isinstance(cause, Break) else cause.modes
    merged: dict[str, tuple[Shape, float]] = {}
    labels: dict[Shape, str] = {}
    for label, prior in cause.priors.items():
        if label not in shifts:
            merged[label] = "step", prior
            continue
        shape: Shape = "intermittent" if shifts[label].shape == "intermittent" else "step"
        first = labels.setdefault(shape, label)
        merged[first] = shape, merged.get(first, (shape, 0.0))[1] + prior
    return merged


# Consistency with a discrete model over the whole run, as in HyDE and Wizards of Oz.
#
# Both give the plant's `qualitative` model to the tolerant tracker. HyDE follows every change in
# the readings, any of which may be wrong, and prefers likely faults. Wizards of Oz waits for each
# stable state, trusts it, and keeps the fewest faults that fit it and the states before.

_SYMPTOMS = ("slight", "far", "frozen")


class ConsistencyDiagnoser(WindowDiagnoser):
    """The diagnoser that tracks the likeliest faults through discrete readings, as HyDE does."""

    skips_alike = False
    _are_faults_equal = False
    _misread = HYDE_MISREAD

    def __init__(self, system: System, /, budget: float | None = None) -> None:
        super().__init__(system)
        self._discrete = qualitative_model_of(self.plant, self._are_faults_equal)
        limits = Limits(TRACKER_WIDTH, TRACKER_DEPTH, TRACKER_TRIALS, has_unknown_faults=False)
        self._tracker = TolerantTracker(
            self._discrete.model, budget, misread=self._misread, time_unit=STEP, limits=limits
        )
        self._orders = self._discrete.orders(())
        self._state: dict[str, str] = {}
        self._windows_in_state = 0
        self._steps = 0
        self.is_complete = False  # until some state has lasted long enough to be a step

    def judge(self, window: SteadyWindow) -> list[CauseSet]:
        values = self._discrete.values(self.windows.start(), window)
        orders = self._discrete.orders(window.setting)
        clear = orders | {name: value for name, value in values.items() if value is not None}
        is_same = all(self._state.get(name, value) == value for name, value in clear.items())
        is_same &= all(name in self._state for name in clear if clear[name] in _SYMPTOMS)
        self._state = self._state | clear if is_same else dict(clear)
        self._windows_in_state = self._windows_in_state + 1 if is_same else 1
        if not self._is_due(self._windows_in_state):
            return []
        self._steps += 1
        commands = {command_for(k): mode for k, mode in orders.items() if mode != self._orders[k]}
        self._orders = orders
        self._tracker.observe(Observation(self._steps, values, commands))
        return self._explanations_now()

    def _is_due(self, windows: int) -> bool:
        """Whether a state that has lasted for so many windows is a step for the tracker."""
        return windows <= HYDE_STEPS or windows % tuning.REJUDGE_SECONDS == 0

    def _explanations_now(self) -> list[CauseSet]:
        answer = self._tracker.diagnosis()
        self.is_complete = answer.complete
        explanations = []
        for candidate in answer.candidates:
            shapes = dict(self._discrete.meanings[fault] for fault in candidate.faults.items())
            explanations.append(CauseSet(tuple(shapes), candidate.weight, shapes))
        return explanations


class StableStateDiagnoser(ConsistencyDiagnoser):
    """The diagnoser that keeps the fewest faults that fit each stable state: Wizards of Oz."""

    _are_faults_equal = True
    _misread = WIZARDS_MISREAD

    def _is_due(self, windows: int) -> bool:
        return windows % tuning.REJUDGE_SECONDS == STABLE_WINDOWS

    def _explanations_now(self) -> list[CauseSet]:
        explanations = super()._explanations_now()
        best = max((explanation.odds for explanation in explanations), default=0)
        return [explanation for explanation in explanations if explanation.odds == best]


# Greedy stochastic search on a propositional model, as in Lydia.
#
# Each climb starts with every part free to be faulty, and heals parts in a random order while the
# model stays satisfiable. It ends in a minimal diagnosis, which need not be a minimum one (Feldman,
# Provan and van Gemund, "Computing minimal diagnoses by greedy stochastic search", 2008).


class StochasticDiagnoser(WindowDiagnoser):
    """The diagnoser that climbs to minimal diagnoses of the latest symptoms."""

    knows_courses = False

    def __init__(self, system: System, /, budget: float | None = None) -> None:
        super().__init__(system)
        self._discrete = qualitative_model_of(self.plant, False)
        model = self._discrete.model
        self._literals = model.encoding.values
        self._solver = model.encoding.solver()
        self._modes = {
            name: self._literals[model.components[name].variable]
            for name in self.plant.catalog.fault_modes
        }
        self._parts = {modes[OK]: name for name, modes in self._modes.items()}  # by their health
        self._random = Random(0)

    def judge(self, window: SteadyWindow) -> list[CauseSet]:
        values = self._discrete.values(self.windows.start(), window)
        values |= self._discrete.orders(window.setting)
        facts = [self._literals[name][value] for name, value in values.items() if value]
        if self._solver.solve([*facts, *self._parts]):
            return []
        self.is_complete = False  # another climb might find another diagnosis
        climbs = {self._climb(facts) for _ in range(CLIMBS)}
        fewest = min(map(len, climbs))
        return self.by_priors(
            causes
            for faulty in sorted(climbs)
            if len(faulty) == fewest
            for causes in self._causes(facts, faulty)
        ) or [CauseSet()]

    def _climb(self, facts: list[int]) -> tuple[str, ...]:
        """The parts that one climb leaves faulty."""
        order = self._random.sample(list(self._parts), len(self._parts))
        return tuple(sorted(self._parts[healthy] for healthy in self._solver.refused(order, facts)))

    def _causes(self, facts: list[int], faulty: tuple[str, ...]) -> Iterator[list[int]]:
        """The causes of the modes in which these parts can fail together."""
        assumed = facts + [modes[OK] for name, modes in self._modes.items() if name not in faulty]
        choices = [[(name, m) for m in self._modes[name] if m != OK] for name in faulty]
        for faults in islice(product(*choices), tuning.MOST_CHECKS):
            if self._solver.solve(assumed + [self._modes[name][mode] for name, mode in faults]):
                yield [self._discrete.meanings[fault].cause for fault in faults]
