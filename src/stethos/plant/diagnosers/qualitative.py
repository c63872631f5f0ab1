"""A plant as a discrete `Model`, and its readings as that model's values.

A sensor tells whether it is on, whether its level is normal or strays slightly or far, and whether
it is moving, still or frozen. A reading between two values is left out.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from stethos.model import And, Is, ModelBuilder, Or, Same
from stethos.model.formula import Formula
from stethos.plant import tuning
from stethos.plant.causes import Break, Cause, Misreading
from stethos.plant.component import Shape
from stethos.plant.description import SENSOR_SHIFTS, STUCK, Sensor
from stethos.plant.diagnosers.logic import Logic, LogicGate, differ
from stethos.plant.diagnosers.tare import tared
from stethos.plant.diagnosers.window import SteadyWindow
from stethos.plant.history import Setting
from stethos.plant.plant import Plant
from stethos.plant.steady import steady_model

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

    def __init__(self, plant: Plant, are_equal: bool = False) -> None:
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
                chance = tuning.EQUAL_CHANCE if are_equal else tuning.FAULT_CHANCE * prior
                if shape == "intermittent":  # it fits all that a step does, so it must cost more
                    steady = max(prior for _, prior in _told_apart(cause).values())
                    chance = min(chance, tuning.FAULT_CHANCE * steady) * tuning.INTERMITTENT_ODDS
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
