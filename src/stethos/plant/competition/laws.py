"""Each component's behaviour as linear laws with intervals for coefficients.

They are measured from the component's own physics, so a user's types have them too. Voltage is
passed downstream and current upstream: a law gives the output's voltage, the input's current or a
measured quantity, from the input's voltage and the output's current.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from stethos.plant import tuning
from stethos.plant.description import PlantComponent, Sensor
from stethos.plant.history import Setting
from stethos.plant.library import LIVE, Array, Flow, Values
from stethos.plant.steady import SteadyModel

Variable = tuple[str, str | int]  # a quantity, at a component or for a voltage at a node
TAKEN, GIVEN, VOLTAGE = "current taken", "current given", "voltage"

_VOLTAGE_SHARES = np.array([1, 0.9, 1.1])  # of the working one, at which slopes are measured
_NUDGE = 1e-3  # amperes


class SlopeTerm(NamedTuple):
    """A slope between `low` and `high`, times a variable's distance from `point`."""

    variable: Variable
    point: float
    low: float
    high: float


class Law(NamedTuple):
    """`output` is between `low` and `high`, plus the terms, and a healthy `drift` a second."""

    output: Variable
    low: float
    high: float
    terms: tuple[SlopeTerm, ...] = ()
    drift: float = 0.0


class Behaviour(NamedTuple):
    """A component's laws. One that is not linear has others for when it has no power."""

    laws: tuple[Law, ...]
    powered: tuple[Law, ...] = ()
    unpowered: tuple[Law, ...] = ()
    working_volts: float = 0.0  # at its input


class Laws:
    """The behaviours of a plant's components, about its healthy state in one setting."""

    def __init__(self, model: SteadyModel, setting: Setting) -> None:
        self._plant = model.plant
        self._network = network = model.plant.network
        self._values = model.values(setting)
        self._flows = network.flows(np.column_stack([self._values, model.values(model.all_closed)]))
        self.most_volts = max(flow.v_out.max() for flow in self._flows.values())
        self.most_amperes = max(np.abs(flow.current).max() for flow in self._flows.values())
        self.healthy = {name: self.behaviour(name) for name in self._flows}

    def read_by(self, sensor: Sensor) -> list[Variable]:
        """The variables whose sum a sensor reads."""
        if sensor.quantity == "voltage":
            return [(VOLTAGE, self._network.terminals[name][1]) for name in sensor.at]
        if sensor.quantity == "current":
            types = (self._plant.description.components[name].type for name in sensor.at)
            kinds = [GIVEN if type.has_output else TAKEN for type in types]
            return list(zip(kinds, sensor.at, strict=True))
        return [(sensor.quantity, name) for name in sensor.at]

    def behaviour(self, name: str, row: int = -1, ends: Sequence[float] = ()) -> Behaviour:
        """While it is healthy, or while the parameter in `row` is between these ends."""
        component = self._plant.description.components[name]
        rows = {key: self._network.row[name, key] for key in component.values}
        usual = {key: float(self._values[row]) for key, row in rows.items()}
        shifted = [key for key, its_row in rows.items() if its_row == row]
        bases = [usual | dict.fromkeys(shifted, end) for end in ends] or [usual]
        nodes = self._network.terminals[name]
        return _Measured(component, nodes, bases, self._flows[name]).behaviour()


class _Measured:
    """A component with a row for each variant of its parameters, and a column for each probe."""

    def __init__(
        self,
        component: PlantComponent,
        nodes: tuple[int, int],
        bases: Sequence[Mapping[str, float]],
        flow: Flow,
    ) -> None:
        self._component = component
        self._nodes = nodes
        self._flow = flow  # in the present setting, and with every switch closed
        declared = component.type.parameters
        drifted = {key: value + declared[key].drift for key, value in bases[0].items()}
        variants = [*bases, drifted]
        for key, spread in component.spreads.items():
            for base in bases if spread else ():
                reach = tuning.TOLERANCE_DEVIATIONS * spread
                variants += [
                    {**base, key: max(base[key] + side, base[key] / 10)} for side in (-reach, reach)
                ]
        self._bases = len(bases)
        self._p = Values(
            **{key: np.array([[variant[key]] for variant in variants]) for key in drifted}
        )
        self._count = len(variants)

    def behaviour(self) -> Behaviour:
        type = self._component.type
        flow = self._flow
        name = self._component.name
        present = float(flow.v_in[0])
        working = present if present > LIVE else max(float(flow.v_in[1]), LIVE)
        current = float(flow.current[0]) if type.has_output else 0.0
        stamps = [type.stamp(self._p, np.full(1, v), np.full(1, v)) for v in (0.0, working)]
        is_linear = all(np.all(dead == live) for dead, live in zip(*stamps, strict=True))
        quantities = tuple(self._quantities())
        if is_linear or not type.has_input:
            return Behaviour(self._electrical(present, working, current) + quantities)
        idle = [TAKEN, GIVEN] if type.has_output else [TAKEN]
        unpowered = tuple(Law((kind, name), 0, 0) for kind in idle)
        return Behaviour(
            quantities, self._electrical(working, working, current), unpowered, working
        )

    def _electrical(self, volts: float, working: float, amperes: float) -> tuple[Law, ...]:
        """About these volts and amperes. Slopes are measured near the working voltage."""
        type = self._component.type
        name = self._component.name
        near = working * _VOLTAGE_SHARES
        at_point = self._outputs(np.array([volts]), amperes)
        unnudged = self._outputs(near, amperes)
        nudged = self._outputs(near, amperes + _NUDGE)
        laws = []
        for output, values in at_point.items():
            level = unnudged[output]
            terms = []
            if type.has_input:
                slopes = (level[:, 1:] - level[:, :1]) / (near[1:] - near[0])
                terms.append(_term((VOLTAGE, self._nodes[0]), volts, slopes))
            if type.has_output:
                terms.append(_term((GIVEN, name), amperes, (nudged[output] - level) / _NUDGE))
            laws.append(self._law(output, values, terms))
        return tuple(laws)

    def _outputs(self, volts: Array, amperes: float) -> dict[Variable, Array]:
        type = self._component.type
        name = self._component.name
        v_in = np.broadcast_to(volts, (self._count, len(volts)))
        v_out = v_in
        outputs: dict[Variable, Array] = {}
        stamp = type.stamp(self._p, v_in, v_out)
        if type.has_output:
            conductance = stamp.series + stamp.source + 0 * v_in
            if conductance.all():
                v_out = (stamp.series * v_in + stamp.feed - amperes) / conductance
                stamp = type.stamp(self._p, v_in, v_out)
                outputs[VOLTAGE, self._nodes[1]] = v_out
            else:
                outputs[GIVEN, name] = stamp.feed + 0 * v_in
        if type.has_input:
            outputs[TAKEN, name] = stamp.series * (v_in - v_out) + stamp.shunt * v_in + stamp.draw
        return outputs

    def _quantities(self) -> list[Law]:
        """Each against the voltage that drives it, by its secants from there down to none."""
        type = self._component.type
        driving = self._flow.v_out if type.has_output else self._flow.v_in
        present = float(driving[0])
        working = present if present > LIVE else max(float(driving[1]), LIVE)
        others = [v for v in working * np.array([0, 0.5, 0.9, 1.1]) if abs(v - present) > 0.01]
        volts = np.broadcast_to([present, *others], (self._count, len(others) + 1))
        amperes = self._flow.current[0 if present > LIVE else 1] * volts / working
        laws = []
        for quantity, given in type.quantities(self._p, Flow(volts, volts, amperes)).items():
            values = given + 0 * volts
            slopes = (values[:, 1:] - values[:, :1]) / (volts[:, 1:] - present)
            term = _term((VOLTAGE, self._nodes[1]), present, slopes)
            laws.append(self._law((quantity, self._component.name), values, [term]))
        return laws

    def _law(self, output: Variable, values: Array, terms: Sequence[SlopeTerm]) -> Law:
        ends = values[: self._bases, 0]
        drift = abs(values[self._bases, 0] - values[0, 0])
        kept = tuple(term for term in terms if max(-term.low, term.high) > 1e-9)
        return Law(output, float(ends.min()), float(ends.max()), kept, float(drift))


def _term(variable: Variable, point: float, slopes: Array) -> SlopeTerm:
    return SlopeTerm(variable, point, float(slopes.min()), float(slopes.max()))
