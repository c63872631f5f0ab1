"""Runs of a plant, with the untidiness of a real one."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stethos.errors import InputError
from stethos.plant.description import (
    DURATION,
    NOISE,
    SENSOR_SHIFTS,
    STRENGTH,
    STUCK,
    Conditions,
    Description,
    FaultKind,
    Sensor,
)
from stethos.plant.library import SIZE_NAMES, Array, Mode, Sets, Shifts
from stethos.plant.network import NodalNetwork
from stethos.system import Fault, Observation, Value

_WANDER_SECONDS = 20
_NOISE_SPREAD = 0.15  # of its logarithm, from run to run
_LAG_SPREAD = 0.1
_LOAD_SECONDS = 30  # the mean time between the steps of a load that varies
_LOAD_DEVIATIONS = 2.5  # the furthest that it goes


class Order(NamedTuple):
    """A command that is given in a simulated run."""

    time: int  # ms
    command: str
    value: bool


class Specimen:
    """One specimen of the plant, with its own parameters and commands."""

    def __init__(self, plant: Description, network: NodalNetwork, rng: np.random.Generator) -> None:
        self.plant = plant
        self.network = network
        self.rng = rng
        drawn = network.nominal + network.spread * rng.normal(size=len(network.nominal)).clip(-3, 3)
        self.values = np.maximum(drawn, network.nominal / 10)
        self.orders = self._draw_orders()
        self._demands = {
            network.row[name, "resistance"]: self._draw_demand(component.variation)
            for name, component in plant.components.items()
            if component.variation
        }

    def _draw_demand(self, variation: float) -> tuple[Array, Array]:
        """The seconds at which a load steps, and its resistance before and after each."""
        duration = self.plant.duration
        steps = np.sort(self.rng.uniform(0, duration, self.rng.poisson(duration / _LOAD_SECONDS)))
        levels = self.rng.normal(size=len(steps) + 1).clip(-_LOAD_DEVIATIONS, _LOAD_DEVIATIONS)
        return steps, 1 + variation * levels

    def _draw_orders(self) -> list[Order]:
        rng = self.rng
        controls = self.plant.controls
        drawn = [
            (round(1000 * rng.uniform(step.earliest, step.latest)), command, value)
            for step in self.plant.schedule
            for command, value in step.choices[rng.integers(len(step.choices))].items()
            if rng.random() < step.chance
        ]
        state = {
            command: bool(self.values[self.network.row[name, parameter]]) == when_true
            for command, (name, parameter, when_true) in controls.items()
        }
        orders = []
        for time, command, value in sorted(drawn, key=lambda event: event[:2]):
            state[command] = not state[command] if value is None else value
            orders.append(Order(time, command, state[command]))
        return [order for order in orders if order.time <= 1000 * self.plant.duration]

    def values_at(self, seconds: Array, faults: Sequence[Fault], is_steady: bool = False) -> Array:
        """Each parameter at these moments, under the run's commands and these faults."""
        values = np.repeat(self.values[:, None], len(seconds), axis=1)
        for place, (steps, shares) in self._demands.items():
            values[place] *= shares[np.searchsorted(steps, seconds)]
        for time, command, value in self.orders:
            name, parameter, when_true = self.plant.controls[command]
            values[self.network.row[name, parameter], seconds >= time / 1000] = value == when_true
        for fault in faults:
            if fault.component in self.plant.components:
                mode = self.plant.components[fault.component].type.modes[fault.mode]
                row = values[self.network.row[fault.component, mode.parameter]]
                least = 0 if isinstance(mode, Sets) else row / 20  # a long drift stops short of 0
                row[:] = np.maximum(self.faulted(row, seconds, fault, mode, is_steady), least)
        return values

    def faulted(
        self, healthy: Array, seconds: Array, fault: Fault, mode: Mode, is_steady: bool = False
    ) -> Array:
        """A value under a fault. If `is_steady`, an intermittent fault never lets up."""
        since = seconds - fault.time / 1000
        is_present = present(fault, seconds)
        if isinstance(mode, Sets):
            return np.where(is_present, mode.value, healthy)
        if NOISE in fault.parameters:
            draws = 1.0 if is_steady else self.rng.normal(size=len(seconds))
            return np.asarray(healthy + float(fault.parameters[NOISE]) * draws * is_present)
        size = float(fault.parameters[SIZE_NAMES[mode.shape]])
        if mode.shape == "drift":
            return healthy + size * since * is_present
        if mode.shape == "step" or is_steady:
            return healthy + size * is_present
        shifted = healthy.copy()
        start = 0.0
        while start < since[-1]:
            end = start + float(fault.parameters["MeanFaultDuration"]) * self.rng.gamma(9, 1 / 9)
            shifted[(start <= since) & (since < end)] += size * self.rng.uniform(0.85, 1.15)
            start = end + float(fault.parameters["MeanNominalDuration"]) * self.rng.gamma(2, 1 / 2)
        return np.where(is_present, shifted, healthy)

    def observations(self, faults: list[Fault]) -> list[Observation]:
        """The run's readings and commands under these faults.

        A stuck sensor that has no `StuckAt` holds its reading, which is put into `faults`.
        """
        network = self.network
        rate = max(10, *(sensor.rate for sensor in network.sensors))
        seconds = np.arange(math.floor(self.plant.duration * rate) + 1) / rate
        steady = network.readings(network.evolved(self.values_at(seconds, faults), seconds))
        lags = network.lags * np.exp(self.rng.normal(0, _LAG_SPREAD, len(steady)))
        truth = _lagged(steady, np.exp(-1 / rate / np.maximum(lags, 1e-9)))
        readings: dict[int, dict[str, Value | None]] = {}
        for i, sensor in enumerate(network.sensors):
            times = np.arange(math.floor(self.plant.duration * sensor.rate) + 1) / sensor.rate
            if sensor.is_position:
                read = np.interp(times - lags[i], seconds, steady[i]).round()
            else:
                read = self._measured(sensor, times, np.interp(times, seconds, truth[i]))
            read = self._misread(sensor, times, read, faults)
            listed = (read > 0.5 if sensor.is_position else read.round(5) + 0.0).tolist()
            for time, value in zip(
                (times * 1000).round().astype(int).tolist(), listed, strict=True
            ):
                readings.setdefault(time, {})[sensor.name] = value
        commands: dict[int, dict[str, Value]] = {}
        for time, command, flag in self.orders:
            commands.setdefault(time, {})[command] = flag
        return [
            Observation(time, readings.get(time, {}), commands.get(time, {}))
            for time in sorted({*readings, *commands})
        ]

    def _measured(self, sensor: Sensor, times: Array, truth: Array) -> Array:
        rng = self.rng
        count = len(times)
        knots = np.arange(0, times[-1] + _WANDER_SECONDS, _WANDER_SECONDS)
        read = truth * rng.normal(1, sensor.gain) + rng.normal(0, sensor.noise / 2)
        read += np.interp(times, knots, rng.normal(0, sensor.wander, len(knots)))
        read += rng.normal(0, sensor.noise * rng.lognormal(0, _NOISE_SPREAD), count)
        read += (rng.random(count) < sensor.spikes) * truth * rng.uniform(-0.4, 0.4, count)
        if sensor.quantity == "speed":
            read[truth < sensor.noise] = 0  # a tachometer at rest counts no pulses
        return np.asarray(np.round(read / sensor.step) * sensor.step if sensor.step else read)

    def _misread(self, sensor: Sensor, times: Array, read: Array, faults: list[Fault]) -> Array:
        for i, fault in enumerate(faults):
            if fault.component == sensor.name and fault.mode == STUCK:
                is_after = times >= fault.time / 1000
                held = round(float(read[max(int(is_after.argmax()) - 1, 0)]), 5)
                faults[i] = fault._replace(parameters={"StuckAt": held, **fault.parameters})
                read = np.where(present(fault, times), float(faults[i].parameters["StuckAt"]), read)
            elif fault.component == sensor.name:
                read = self.faulted(read, times, fault, SENSOR_SHIFTS[fault.mode])
        return read


def present(fault: Fault, seconds: Array) -> NDArray[np.bool_]:
    """At each moment, whether the fault has begun and has not yet cleared."""
    since = seconds - fault.time / 1000
    return (since >= 0) & (since < float(fault.parameters.get(DURATION, math.inf)))


def _lagged(steady: Array, kept: Array) -> Array:
    """Each row through a first-order filter, which keeps this share of its error at each step."""
    lagged = steady.T.copy()
    for i in range(1, len(lagged)):
        lagged[i] += kept * (lagged[i - 1] - lagged[i])
    return lagged.T


# Choosing the faults of a simulated run.
#
# As on a test rig, a fault is injected only where it does something: on its own, it must move some
# reading by ten times its noise, which is about the least of ADAPT's real faults, for six seconds.
# A sensor that freezes at a live reading also counts, although it moves nothing. `Conditions` can
# keep fainter faults, and add noise faults and transients.

_VISIBLE_NOISES = 10
_VISIBLE_MOMENTS = 3
_SECONDS_APART = 2
_TRIES = 30
_FAINT_NOISES = 0.1  # below this a fault is hidden, not faint
_FAINT_SHARES = (0.003, 1.0)  # of the size that a rig would inject
_NOISE_FACTORS = (3.0, 30.0)  # of a sensor's own noise
_FAINT_NOISE_FACTORS = (0.5, 30.0)
_TRANSIENT_SECONDS = (0.3, 30.0)
_NOISY_MODE = "IntermittentOffset"  # DXF's catalogs have no mode for noise, and this is nearest


def draw_faults(run: Specimen, conditions: Conditions | None = None) -> list[Fault]:
    """Faults from the plant's mix that each show in this run, in order of time."""
    plant = run.plant
    rng = run.rng
    mix = plant.mix or [FaultKind((name,), mode, 1) for name, mode in plant.priors()]
    count = _weighted(rng, plant.cardinalities)
    if not count:
        return []
    conditions = conditions or Conditions()
    injector = _Injector(run, conditions)
    for _ in range(_TRIES):
        # Kinds are kept while components are redrawn, so that the mix stays as it is given.
        kinds = [mix[_weighted(rng, [kind.weight for kind in mix])] for _ in range(count)]
        faults: list[Fault] = []
        for kind in kinds:
            is_noise = _happens(rng, conditions.noise_faults)
            is_transient = _happens(rng, conditions.transients)
            drawn = (injector.noise() if is_noise else injector.draw(kind) for _ in range(_TRIES))
            if is_transient:
                drawn = (injector.cut_short(fault) for fault in drawn)
            tried = ([*faults, fault] for fault in drawn)
            faults = next(filter(injector.are_visible, tried), faults)
        if len(faults) == count:
            if conditions.faint:
                faults = [injector.with_strength(fault, faults) for fault in faults]
            return sorted(faults, key=lambda fault: fault.time)
    raise InputError(f"the sensors of {plant.name} never show {count} faults of its mix at once")


class _Injector:
    def __init__(self, run: Specimen, conditions: Conditions) -> None:
        self._run = run
        self._is_faint = conditions.faint
        self._plant = run.plant
        self._rng = run.rng
        self._seconds = np.arange(0.0, run.plant.duration, _SECONDS_APART)
        self._healthy = run.network.readings(run.values_at(self._seconds, []))
        self._position = {name: i for i, name in enumerate(run.plant.sensors)}
        noises = [[0.05 if sensor.is_position else sensor.noise] for sensor in run.network.sensors]
        self._noises = np.array(noises)

    def _onset(self) -> float:
        return self._rng.uniform(self._plant.healthy * 1.2, self._plant.duration * 0.75)

    def _log_uniform(self, low: float, high: float) -> float:
        return float(low * (high / low) ** self._rng.random())

    def noise(self) -> Fault:
        """A sensor whose every reading gets a random offset."""
        analog = [sensor for sensor in self._plant.sensors.values() if not sensor.is_position]
        sensor = analog[self._rng.integers(len(analog))]
        factor = self._log_uniform(*(_FAINT_NOISE_FACTORS if self._is_faint else _NOISE_FACTORS))
        size = float(f"{factor * sensor.noise:.3g}")
        return Fault(round(1000 * self._onset()), sensor.name, _NOISY_MODE, {NOISE: size})

    def cut_short(self, fault: Fault) -> Fault:
        """The fault as a transient, unless it drifts or is intermittent."""
        if fault.parameters.keys() & {SIZE_NAMES["drift"], SIZE_NAMES["intermittent"]}:
            return fault
        seconds = round(self._log_uniform(*_TRANSIENT_SECONDS), 1)
        return fault._replace(parameters={**fault.parameters, DURATION: seconds})

    def draw(self, kind: FaultKind) -> Fault:
        plant = self._plant
        rng = self._rng
        name = kind.components[rng.integers(len(kind.components))]
        second = self._onset()
        parameters: dict[str, Value] = {}
        if name in plant.sensors:
            reading = self._healthy[self._position[name], int(second / _SECONDS_APART)]
            if kind.mode == STUCK:
                parameters = self._stuck_at(plant.sensors[name], reading)
            else:
                parameters = self._size(SENSOR_SHIFTS[kind.mode], reading)
        elif isinstance(mode := plant.components[name].type.modes[kind.mode], Shifts):
            parameters = self._size(mode, plant.components[name].values[mode.parameter])
        return Fault(round(1000 * second), name, kind.mode, parameters)

    def _stuck_at(self, sensor: Sensor, reading: float) -> dict[str, Value]:
        """An end of its range or its last reading, equally often."""
        if sensor.is_position:
            return {"StuckAt": bool(self._rng.integers(2))}
        ends: list[dict[str, Value]] = [{"StuckAt": 0.0}]
        ends.append({"StuckAt": sensor.top or round(2 * float(reading), 5)})
        return [*ends, {}][int(self._rng.integers(3))]

    def _size(self, mode: Shifts, value: float) -> dict[str, Value]:
        rng = self._rng
        low, high = mode.sizes[rng.integers(len(mode.sizes))]
        share = math.copysign(abs(low) * (high / low) ** rng.random(), low)
        if self._is_faint:
            share *= self._log_uniform(*_FAINT_SHARES)
        sizes: dict[str, Value] = {SIZE_NAMES[mode.shape]: float(f"{share * value:.3g}")}
        if mode.shape == "intermittent":
            sizes["MeanNominalDuration"] = round(rng.uniform(5.2, 19.6), 1)
            sizes["MeanFaultDuration"] = round(rng.uniform(2.7, 4.1), 1)
        return sizes

    def are_visible(self, faults: list[Fault]) -> bool:
        """Whether taking any one away would change the readings."""
        if len({fault.component for fault in faults}) < len(faults):
            return False
        return all(self._is_visible(fault, faults) for fault in faults)

    def _is_visible(self, fault: Fault, faults: list[Fault]) -> bool:
        if NOISE in fault.parameters:
            return True
        without = self._readings([other for other in faults if other is not fault])
        least = (_FAINT_NOISES if self._is_faint else _VISIBLE_NOISES) * self._noises
        moved = np.abs(self._readings(faults) - without) > least
        if fault.mode == STUCK and "StuckAt" not in fault.parameters:
            row = self._position[fault.component]
            is_live = without[row] > _VISIBLE_NOISES * self._noises[row]
            moved[row] |= is_live & self._is_present(fault)
        moments = 1 if DURATION in fault.parameters else _VISIBLE_MOMENTS
        return bool(moved.any(axis=0).sum() >= moments)

    def with_strength(self, fault: Fault, faults: list[Fault]) -> Fault:
        """The fault with its largest effect. A sensor that freezes has none to state."""
        if fault.mode == STUCK and "StuckAt" not in fault.parameters:
            return fault
        without = self._readings([other for other in faults if other is not fault])
        strength = (np.abs(self._readings(faults) - without) / self._noises).max()
        return fault._replace(parameters={**fault.parameters, STRENGTH: float(f"{strength:.3g}")})

    def _readings(self, faults: Sequence[Fault]) -> Array:
        run = self._run
        seconds = self._seconds
        faults = list(map(_sampled, faults))
        if any(fault.component in self._plant.components for fault in faults):
            readings = run.network.readings(run.values_at(seconds, faults, is_steady=True))
        else:
            readings = self._healthy.copy()
        for fault in faults:
            if fault.component in self._position:
                row = readings[self._position[fault.component]]
                if fault.mode == STUCK:
                    is_stuck = self._is_present(fault)
                    row[is_stuck] = fault.parameters.get("StuckAt", row[is_stuck.argmax() - 1])
                else:
                    row[:] = run.faulted(row, seconds, fault, SENSOR_SHIFTS[fault.mode], True)
        return readings

    def _is_present(self, fault: Fault) -> NDArray[np.bool_]:
        return present(_sampled(fault), self._seconds)


def _sampled(fault: Fault) -> Fault:
    """A transient is made to last until the next moment that is looked at."""
    if DURATION not in fault.parameters:
        return fault
    seconds = max(float(fault.parameters[DURATION]), _SECONDS_APART)
    return fault._replace(parameters={**fault.parameters, DURATION: seconds})


def _happens(rng: np.random.Generator, chance: float) -> bool:
    """A chance of 0 draws nothing, so that an unused option leaves seeded runs as they are."""
    return bool(chance) and rng.random() < chance


def _weighted(rng: np.random.Generator, weights: Sequence[float]) -> int:
    return int(rng.choice(len(weights), p=np.array(weights) / sum(weights)))
