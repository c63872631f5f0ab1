"""What a plant's file predicts, before any reading is seen."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stethos.plant import tuning
from stethos.plant.description import SENSOR_SHIFTS, STUCK, Sensor
from stethos.plant.history import Setting
from stethos.plant.library import Array, Sets, Shifts, Switch
from stethos.plant.network import WiredPlant

SMALL_CHANGE_ERROR = 0.45
"""The model's greatest error in a small effect, as a share: three deviations of a resistance."""
READING_ERROR = 0.08
"""Its greatest error in a large effect, as a share of the new reading."""
CHANGE_ERROR = 0.025
"""The share of that effect by which the error may be larger still."""
SIZE_MARGIN = 1.5
"""The largest fault that is looked for, as a multiple of the largest that is simulated."""
SMALLEST_SIZE = 0.004
"""The smallest, as a share of that."""

# What can be wrong with a plant, with the modes that differ only in their course taken as one.


class Break(NamedTuple):
    """A parameter that is fixed at a value."""

    component: str
    priors: Mapping[str, float]  # of its modes
    row: int
    value: float


class Shift(NamedTuple):
    """A parameter that has moved."""

    component: str
    priors: Mapping[str, float]
    row: int
    modes: Mapping[str, Shifts]
    is_reciprocal: bool
    unit: float  # a large fault's size, in the parameter or its reciprocal
    sign: float  # of that size, or 0 if it can have either


class Misreading(NamedTuple):
    """A sensor that does not read the truth."""

    component: str
    priors: Mapping[str, float]
    sensor: int
    modes: Mapping[str, Shifts]  # besides being stuck


Cause = Break | Shift | Misreading


class Causes:
    """Every cause that a plant can have. `all` has its breaks, shifts and misreadings in turn."""

    def __init__(self, plant: WiredPlant) -> None:
        description = plant.description
        priors = plant.description.priors()
        self.breaks: list[Break] = []
        self.shifts: list[Shift] = []
        for name, component in description.components.items():
            shifted: dict[str, dict[str, Shifts]] = {}
            for label, mode in component.type.modes.items():
                if isinstance(mode, Sets):
                    row = plant.network.row[name, mode.parameter]
                    self.breaks.append(Break(name, {label: priors[name, label]}, row, mode.value))
                else:
                    shifted.setdefault(mode.parameter, {})[label] = mode
            for parameter, modes in shifted.items():
                chances = {label: priors[name, label] for label in modes}
                scale = _scale(modes, component.values[parameter], description.duration)
                self.shifts.append(
                    Shift(name, chances, plant.network.row[name, parameter], modes, *scale)
                )
        self.misreadings = [
            Misreading(
                name,
                {mode: priors[name, mode] for mode in sensor.modes},
                position,
                {mode: SENSOR_SHIFTS[mode] for mode in sensor.modes if mode != STUCK},
            )
            for position, (name, sensor) in enumerate(description.sensors.items())
        ]
        self.all: list[Cause] = [*self.breaks, *self.shifts, *self.misreadings]


def _scale(modes: Mapping[str, Shifts], value: float, seconds: float) -> tuple[bool, float, float]:
    signs = {sign for mode in modes.values() for sign in mode.signs}
    sign = signs.pop() if len(signs) == 1 else 0.0
    if any(mode.reciprocal for mode in modes.values()):
        return True, 1 / value, -sign
    share = max(
        abs(end) * (seconds if mode.shape == "drift" else 1)
        for mode in modes.values()
        for span in mode.sizes
        for end in span
    )
    return False, share * value or 1.0, sign


# What a plant's file predicts, before any reading is seen.

_REMEMBERED_SETTINGS = 128
_LEAST_SHARE = -0.95  # a parameter stays above zero
_NUDGES_A_DEVIATION = 10  # a tolerance's effect is measured over a small step
_DRIFT_SECONDS = 10  # and a drift's over so long


class SensorErrors(NamedTuple):
    """The errors that a plant's file gives its sensors. Arrays have an entry for each."""

    variance: Array  # of one reading
    resolution: Array  # its noise and its quantum together
    wander: Array
    zero: Array  # a bound on the error of its zero, which a position does not have
    gain: Array  # the standard deviation of its scale, likewise

    @classmethod
    def of(cls, sensors: Sequence[Sensor]) -> "SensorErrors":
        """Those of these sensors."""
        is_analogue = np.array([not sensor.is_position for sensor in sensors])
        resolution = np.array([sensor.noise + sensor.step for sensor in sensors])
        return cls(
            variance=np.array([sensor.noise**2 + sensor.step**2 / 12 for sensor in sensors]),
            resolution=resolution,
            wander=np.array([sensor.wander for sensor in sensors]),
            zero=resolution * is_analogue,
            gain=np.array([sensor.gain for sensor in sensors]) * is_analogue,
        )


class HealthyResponse(NamedTuple):
    """The readings under one setting, and what moves them while the plant is healthy."""

    readings: Array
    tolerances: Array  # a row for each uncertain parameter: what a deviation of it adds
    drifts: Array  # a row for each healthy drift: what a second of it adds
    swings: Array  # the variance that loads which vary give each reading


class FaultEffects(NamedTuple):
    """A row for each break, and for each shift at many sizes, from the smallest of each sign."""

    causes: NDArray[np.intp]  # positions in `Causes.all`
    values: Array  # of the cause's parameter
    changes: Array  # of the readings
    smaller: NDArray[np.intp]  # the row of the next smaller size, or else the row itself


class SteadyModel:
    """A plant's steady readings with the described parameters, under commands and faults."""

    def __init__(self, plant: WiredPlant) -> None:
        network = plant.network
        components = plant.description.components
        self.plant = plant
        self.causes = Causes(plant)
        self.physical: list[Break | Shift] = [*self.causes.breaks, *self.causes.shifts]
        self.priors = np.array([sum(cause.priors.values()) for cause in self.causes.all])
        self.causes_of: dict[str, list[int]] = {}  # each part's positions in `Causes.all`
        for position, cause in enumerate(self.causes.all):
            self.causes_of.setdefault(cause.component, []).append(position)
        self.errors = SensorErrors.of(network.sensors)
        self.is_position = np.array([sensor.is_position for sensor in network.sensors])
        self.is_slow = network.lags > tuning.SLOW_LAG_SECONDS
        rates = [components[name].type.parameters[key].drift for name, key in network.parameters]
        self.drift_rates = {row: rate for row, rate in enumerate(rates) if rate}
        self.variations = {
            network.row[name, "resistance"]: component.variation
            for name, component in components.items()
            if component.variation
        }
        self.all_closed: Setting = tuple(
            (network.row[name, "closed"], 1.0)
            for name, component in components.items()
            if isinstance(component.type, Switch)
        )
        self.response = lru_cache(_REMEMBERED_SETTINGS)(self._response)
        self.effects = lru_cache(_REMEMBERED_SETTINGS)(self._effects)

    def misreading(self, sensor: int) -> int:
        """The position in `Causes.all` of the cause that is this sensor's own fault."""
        return len(self.physical) + sensor

    def misreadings(self, is_blamed: NDArray[np.bool_]) -> list[int]:
        """The same for each sensor that is blamed."""
        return [self.misreading(sensor) for sensor in np.flatnonzero(is_blamed).tolist()]

    def values(self, setting: Setting) -> Array:
        """Every parameter's value."""
        values = self.plant.network.nominal.copy()
        for row, value in setting:
            values[row] = value
        return values

    def solve(self, setting: Setting, changes: Sequence[Mapping[int, float]]) -> Array:
        """A row of readings for each change of parameters."""
        values = np.repeat(self.values(setting)[:, None], len(changes), axis=1)
        for column, change in enumerate(changes):
            for row, value in change.items():
                values[row, column] = value
        return self.plant.network.readings(values).T

    def sizes(self, shift: Shift) -> list[Array]:
        """For each sign that a shift can have, its parameter's values from a slight fault on."""
        duration = self.plant.description.duration
        shares = [
            end * (duration if mode.shape == "drift" else 1)
            for mode in shift.modes.values()
            for span in mode.sizes
            for end in span
        ]
        ends = [SIZE_MARGIN * max(shares)] if max(shares) > 0 else []
        if min(shares) < 0:
            ends.append(max(SIZE_MARGIN * min(shares), _LEAST_SHARE))
        steps = np.geomspace(SMALLEST_SIZE, 1, tuning.SIZES_A_SIGN)
        return [self.plant.network.nominal[shift.row] * (1 + end * steps) for end in ends]

    def _response(self, setting: Setting) -> HealthyResponse:
        values = self.values(setting)
        steps = self.plant.network.spread / _NUDGES_A_DEVIATION
        nudges = [{int(row): values[row] + steps[row]} for row in np.flatnonzero(steps)]
        rates = self.drift_rates.items()
        drifts = [{row: values[row] + rate * _DRIFT_SECONDS} for row, rate in rates]
        heavier = [{row: values[row] * (1 - share)} for row, share in self.variations.items()]
        read = self.solve(setting, [{}, *nudges, *drifts, *heavier])
        ends = [len(nudges), len(nudges) + len(drifts)]
        nudged, drifted, swung = np.split(read[1:] - read[0], ends)
        return HealthyResponse(
            readings=read[0],
            tolerances=nudged * _NUDGES_A_DEVIATION,
            drifts=drifted / _DRIFT_SECONDS,
            swings=(swung**2).sum(axis=0),
        )

    def _effects(self, setting: Setting) -> FaultEffects:
        causes: list[int] = []
        changes: list[dict[int, float]] = []
        smaller: list[int] = []
        for position, cause in enumerate(self.physical):
            for values in self.sizes(cause) if isinstance(cause, Shift) else [[cause.value]]:
                smaller += [len(causes), *range(len(causes), len(causes) + len(values) - 1)]
                causes += [position] * len(values)
                changes += [{cause.row: float(value)} for value in values]
        read = self.solve(setting, [{}, *changes])
        tried = np.array([value for change in changes for value in change.values()])
        return FaultEffects(
            np.array(causes, int), tried, read[1:] - read[0], np.array(smaller, int)
        )

    def is_far_from_healthy(self, setting: Setting, levels: Array) -> NDArray[np.bool_]:
        """Which readings are beyond what a sensor's scale and zero can explain."""
        healthy = self.response(setting)
        deviation = np.sqrt((healthy.tolerances**2).sum(axis=0) + healthy.swings)
        allowed = tuning.MOST_SCALING * np.abs(healthy.readings)
        allowed += tuning.LIVE_NOISES * self.errors.zero + tuning.TOLERANCE_DEVIATIONS * deviation
        return np.asarray((np.abs(levels - healthy.readings) > allowed) & ~self.is_position)

    def error(self, changes: Array, readings: Array) -> Array:
        """A bound on the model's error, where a fault changes the readings by so much, to these."""
        small = SMALL_CHANGE_ERROR * np.abs(changes)
        large = READING_ERROR * np.abs(readings) + CHANGE_ERROR * np.abs(changes)
        mechanical = SMALL_CHANGE_ERROR * np.abs(readings) * self.is_slow
        return np.asarray(np.minimum(small, large + mechanical))


steady_model = lru_cache(maxsize=4)(SteadyModel)
