"""A plant as facts that are true or false, for the qualitative and Bayesian diagnosers.

Power passes only in the direction of the connections, and a ring is cut where it closes.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from stethos.plant.competition.window import Flags, Tared
from stethos.plant.description import Sensor
from stethos.plant.history import Setting
from stethos.plant.library import Flow, Sets, Switch, Values
from stethos.plant.network import WiredPlant
from stethos.plant.steady import steady_model
from stethos.plant.wiring import Wiring

ON_DEVIATIONS = 6
"""The deviations from its reading without power beyond which a sensor is on."""
OFF_DEVIATIONS = 4
"""The deviations from its reading without power within which a sensor is off."""
DEAD_ERROR = 0.02
"""The error of a reading without power, such as the ambient temperature, as a share of it."""
OFF_ERROR = 0.004
"""The error of a reading without power, as a share of that with power."""
CLEAR_POSITION_NOISE = 0.3
"""The deviation below which a position is clear."""

_NEVER = "at no time"


def differ(inputs: Iterable[bool]) -> bool:
    """Whether two facts are not the same."""
    return len(set(inputs)) > 1


class LogicGate(NamedTuple):
    """A fact that follows from its inputs, unless a component's mode forces it."""

    combine: Callable[[Iterable[bool]], bool]
    inputs: tuple[str, ...]
    component: str = ""
    forced: Mapping[str, bool] = {}


class Logic:
    """A plant as `gates`. Each comes after its inputs, unless they are `commanded`."""

    def __init__(self, plant: WiredPlant) -> None:
        self._plant = plant
        self._components = plant.description.components
        self._nodes = plant.network.terminals
        self._wiring = Wiring(plant)
        self.gates = {_NEVER: LogicGate(any, ())}
        self._pairs: dict[tuple[str, str], str] = {}
        self.commanded: dict[str, int] = {}  # each switch's order, to the row of its parameter
        self._open: set[str] = set()
        self.signals: dict[str, str] = {}  # for each sensor that can tell, the fact that it is on
        self.moved: dict[str, str] = {}  # for each sensor, the fact that a fault moves it directly
        self.dead: dict[str, float] = {}  # each sensor's reading without power
        for sensor in plant.network.sensors:
            self._add_sensor(sensor)
        self.disturbed = self._any(map(self._upset, self._components))
        """The fact that some fault changes a flow, which may move any reading slightly."""

    def orders(self, setting: Setting) -> dict[str, bool]:
        """Whether each switch is ordered to be closed."""
        values = dict(setting)
        nominal = self._plant.network.nominal
        return {fact: bool(values.get(row, nominal[row])) for fact, row in self.commanded.items()}

    def power(self, seen: Tared) -> tuple[Flags, Flags, Flags]:
        """Which sensors are clearly on, which clearly off, and which have a level to compare."""
        model = steady_model(self._plant)
        dead = np.array(list(self.dead.values()))
        usual = np.abs(seen.nominal - dead)
        noise = model.errors.resolution
        doubt = noise + DEAD_ERROR * dead + OFF_ERROR * usual
        distance = np.abs(seen.levels - dead)
        is_on = distance > ON_DEVIATIONS * doubt + seen.noise * OFF_DEVIATIONS
        is_off = distance + seen.noise < OFF_DEVIATIONS * doubt
        is_position = model.is_position
        is_clear = seen.noise < CLEAR_POSITION_NOISE
        is_faint = (usual > noise) & (usual < 2 * OFF_DEVIATIONS * doubt)
        is_on = np.where(is_position, is_clear & (seen.levels > 0.5), is_on)
        is_off = np.where(is_position, is_clear & (seen.levels < 0.5), is_off & ~is_faint)
        needs_no_power = np.array([name not in self.signals for name in self.dead])
        return is_on, is_off, ~is_position & (needs_no_power | (is_on & (usual > noise)))

    def _add_sensor(self, sensor: Sensor) -> None:
        name = sensor.name
        quantity = sensor.quantity
        self.dead[name] = sum(self._quantity(at, quantity, 0) for at in sensor.at)
        if quantity == "voltage":
            moved: Iterable[str] = (self._sagged(self._nodes[at][1]) for at in sensor.at)
        elif quantity == "current":
            moved = map(self._odd, sensor.at)
        else:
            moved = (
                self._upset(at) for at in sensor.at if not self._components[at].type.has_output
            )
        self.moved[name] = self._any(moved)
        if sensor.is_position:
            facts: Iterable[str] = map(self._works, sensor.at)
        elif quantity == "voltage":
            facts = (self._live(self._nodes[at][1]) for at in sensor.at)
        elif quantity == "current":
            facts = map(self._flows, sensor.at)
        elif sum(self._quantity(at, quantity, 100) for at in sensor.at) != self.dead[name]:
            facts = map(self._runs, sensor.at)
        else:
            return
        self.signals[name] = self._any(facts)

    def _quantity(self, name: str, quantity: str, level: float) -> float:
        component = self._components[name]
        given = np.full(1, float(level))
        values = Values(**{key: np.full(1, value) for key, value in component.values.items()})
        known = component.type.quantities(values, Flow(given, given, given))
        return float(known.get(quantity, given)[0])

    def _works(self, name: str) -> str:
        """For a switch, that it is closed."""
        type = self._components[name].type
        inputs = []
        if isinstance(type, Switch):
            self.commanded[f"{name} ordered"] = self._plant.network.row[name, "closed"]
            inputs = [f"{name} ordered"]
        forced = {m: bool(mode.value) for m, mode in type.modes.items() if isinstance(mode, Sets)}
        self.gates.setdefault(f"{name} works", LogicGate(all, tuple(inputs), name, forced))
        return f"{name} works"

    def _shifted(self, name: str) -> str:
        modes = self._components[name].type.modes
        forced = {label: True for label, mode in modes.items() if not isinstance(mode, Sets)}
        if not forced:
            return _NEVER
        self.gates.setdefault(f"{name} shifted", LogicGate(any, (), name, forced))
        return f"{name} shifted"

    def _live(self, node: int) -> str:
        return self._any(map(self._runs, self._wiring.into[node]))

    def _runs(self, name: str) -> str:
        if not self._components[name].type.has_input:
            return self._works(name)
        return self._while_working(name, "runs", lambda: self._live(self._nodes[name][0]))

    def _loaded(self, name: str) -> str:
        """That something after it would take current."""
        return self._any(map(self._takes, self._wiring.fed(name)))

    def _takes(self, name: str) -> str:
        if not isinstance(self._components[name].type, Switch):
            return self._works(name)
        return self._while_working(name, "takes", lambda: self._loaded(name))

    def _flows(self, name: str) -> str:
        if not self._components[name].type.has_output:
            return self._runs(name)
        self.gates[f"{name} flows"] = LogicGate(all, (self._runs(name), self._loaded(name)))
        return f"{name} flows"

    def _upset(self, name: str) -> str:
        """That a fault of its own changes what it takes or gives."""
        fact = f"{name} upset"
        if fact in self.gates:
            return fact
        type = self._components[name].type
        needs = [self._live(self._nodes[name][0])] if type.has_input else []
        if isinstance(type, Switch):
            astray = LogicGate(differ, (self._works(name), f"{name} ordered"))
            needs.append(self._loaded(name))
        else:
            fails = {label: True for label, mode in type.modes.items() if isinstance(mode, Sets)}
            astray = LogicGate(any, (self._shifted(name),), name, fails)
        self.gates[f"{name} astray"] = astray
        self.gates[fact] = LogicGate(all, (f"{name} astray", *needs))
        return fact

    def _odd(self, name: str) -> str:
        """That a fault in a load, or after another component, changes its current."""
        if not self._components[name].type.has_output:
            return self._upset(name)
        after = (fact(fed) for fed in self._wiring.fed(name) for fact in (self._upset, self._odd))
        return self._while_working(name, "odd", lambda: self._any(after))

    def _sagged(self, node: int) -> str:
        """That a shifted source feeds a node through switches alone."""

        def through(name: str) -> str:
            if self._wiring.is_switch(name):
                return self._while_working(name, "sags", lambda: self._sagged(self._nodes[name][0]))
            return _NEVER if self._components[name].type.has_input else self._shifted(name)

        return self._any(map(through, self._wiring.into[node]))

    def _while_working(self, name: str, what: str, condition: Callable[[], str]) -> str:
        fact = f"{name} {what}"
        if fact in self._open:
            return _NEVER
        if fact not in self.gates:
            self._open.add(fact)
            self.gates[fact] = LogicGate(all, (self._works(name), condition()))
            self._open.remove(fact)
        return fact

    def _any(self, facts: Iterable[str]) -> str:
        """As a chain of pairs, so that no table is large."""
        last, *others = [fact for fact in dict.fromkeys(facts) if fact != _NEVER] or [_NEVER]
        for other in others:
            joined = self._pairs.setdefault((last, other), f"either {len(self._pairs)}")
            self.gates[joined] = LogicGate(any, (last, other))
            last = joined
        return last
