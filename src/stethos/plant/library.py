"""The component types. Sizes of resistance faults span those of ADAPT's 2010 runs."""

from collections.abc import Mapping
from types import MappingProxyType as Fixed
from types import SimpleNamespace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

# What a type of component must say of itself.
#
# Its methods get arrays with a row for each component of the type, and a column for each case that
# is being solved: a moment of a run, or a hypothesis.

Array = NDArray[np.float64]
Values = SimpleNamespace  # an array for each parameter
Shape = Literal["step", "drift", "intermittent"]

LIVE = 1.0  # volts, above which a terminal has power


class Parameter(NamedTuple):
    """A number that describes a component, as its type declares it."""

    default: float | None = None  # a file must give one that has none
    spread: float = 0  # its standard deviation from run to run, as a share of its value
    positive: bool = False  # zero is refused as well as negative values
    drift: float = 0  # how fast it may change while healthy, in its unit a second


class Sets(NamedTuple):
    """A fault mode that fixes a parameter."""

    parameter: str
    value: float


class Shifts(NamedTuple):
    """A fault mode that adds to a parameter, by a size that has to be estimated."""

    parameter: str
    shape: Shape
    sizes: tuple[tuple[float, float], ...]  # ranges to simulate, as shares of its value (a second)
    reciprocal: bool = False  # whether readings are linear in 1 / parameter, as for a resistance

    @property
    def signs(self) -> set[float]:
        """The signs that its size can have."""
        return {float(np.sign(low)) for low, _ in self.sizes}


Mode = Sets | Shifts

# The names that DXF's scenarios give to a fault's size.
SIZE_NAMES: dict[Shape, str] = {"step": "Offset", "drift": "Slope", "intermittent": "MeanOffset"}


class Stamp(NamedTuple):
    """A component as a linear circuit, in siemens and amperes. It may depend on the voltages."""

    series: Array | float = 0.0  # from input to output
    shunt: Array | float = 0.0  # from input to ground
    draw: Array | float = 0.0  # taken from the input
    source: Array | float = 0.0  # from output to ground
    feed: Array | float = 0.0  # given to the output


class Flow(NamedTuple):
    """A component's voltages and current."""

    v_in: Array
    v_out: Array
    current: Array  # out of the output, or into a component that has none


class ComponentType:
    """A kind of component: its terminals, parameters, fault modes and physics."""

    has_input = True
    has_output = True
    parameters: Mapping[str, Parameter] = {}
    modes: Mapping[str, Mode] = {}
    # By suffix: the parameter that true sets, and to what.
    commands: Mapping[str, tuple[str, bool]] = {}
    measures: tuple[str, ...] = ()  # its quantities, besides voltage and current
    slow: tuple[str, ...] = ()  # those that follow with the time constant `inertia`

    def stamp(self, p: Values, v_in: Array, v_out: Array) -> Stamp:
        """The linear circuit that it is at these voltages."""
        raise NotImplementedError

    def quantities(self, p: Values, flow: Flow) -> Mapping[str, Array]:
        """The steady value of each of `measures`."""
        return {}

    def evolve(self, p: Values, flow: Flow, seconds: Array) -> Mapping[str, Array]:
        """For the simulator, where columns are moments: parameters that depend on the past."""
        return {}


def time_powered(volts: Array, seconds: Array) -> Array:
    """Since power last came. It is infinite if power was there from the start."""
    last_dead = np.maximum.accumulate(np.where(volts > LIVE, -np.inf, seconds), axis=1)
    return np.asarray(seconds - last_dead)


ENTRY_POINTS = "stethos.components"

_WORKING = {"working": Parameter(1)}
_FAILED_OFF: dict[str, Mode] = {"FailedOff": Sets("working", 0)}


class Battery(ComponentType):
    """A voltage behind a resistance, which sags and warms as charge is drawn."""

    has_input = False
    parameters = Fixed(
        {
            "voltage": Parameter(None, 0.03, positive=True, drift=0.001),
            "resistance": Parameter(None, 0.15, positive=True),
            "leakage": Parameter(1e-3, positive=True),  # siemens
            "sag": Parameter(2.5e-5, 0.6),  # volts for each coulomb drawn
            "temperature": Parameter(72, 0.04, drift=0.0005),
            "warming": Parameter(1e-5, 0.6),  # degrees for each coulomb drawn
        }
    )
    modes = Fixed(
        {
            "Degraded": Shifts("resistance", "step", ((0.5, 3),)),
            "AbruptParasiticLoad": Shifts("leakage", "step", ((300, 1000),)),
        }
    )
    measures = ("temperature",)

    def stamp(self, p: Values, v_in: Array, v_out: Array) -> Stamp:
        return Stamp(source=1 / p.resistance + p.leakage, feed=p.voltage / p.resistance)

    def quantities(self, p: Values, flow: Flow) -> Mapping[str, Array]:
        return {"temperature": p.temperature}

    def evolve(self, p: Values, flow: Flow, seconds: Array) -> Mapping[str, Array]:
        drawn = (flow.current + p.leakage * flow.v_out) * np.diff(seconds, prepend=seconds[0])
        charge = np.cumsum(drawn, axis=1)
        # The discharge curve steepens.
        fall = np.expm1(np.minimum(p.sag * charge, 1))
        return {"voltage": p.voltage - fall, "temperature": p.temperature + p.warming * charge}


class Switch(ComponentType):
    """A small resistance that conducts while it is `closed`."""

    measures = ("position",)

    def stamp(self, p: Values, v_in: Array, v_out: Array) -> Stamp:
        return Stamp(series=p.closed / p.resistance)

    def quantities(self, p: Values, flow: Flow) -> Mapping[str, Array]:
        return {"position": p.closed}


class Breaker(Switch):
    """A switch that is closed until it is told to open, or fails open."""

    parameters = Fixed({"resistance": Parameter(0.005, 0.2, positive=True), "closed": Parameter(1)})
    modes = Fixed({"FailedOpen": Sets("closed", 0)})
    commands = Fixed({"_OP": ("closed", False)})


class Relay(Switch):
    """A switch that follows its command, unless it sticks."""

    parameters = Fixed({"resistance": Parameter(0.005, 0.2, positive=True), "closed": Parameter(0)})
    modes = Fixed({"StuckOpen": Sets("closed", 0), "StuckClosed": Sets("closed", 1)})
    commands = Fixed({"_CL": ("closed", True)})


class Inverter(ComponentType):
    """A regulated source, which starts a while after its input rises above a cutoff."""

    parameters = Fixed(
        {
            "voltage": Parameter(None, 0.002, positive=True),
            "resistance": Parameter(0.4, 0.1, positive=True),
            "efficiency": Parameter(0.92, 0.01, positive=True),
            "idle": Parameter(1.0, 0.05),  # amperes
            "cutoff": Parameter(10, positive=True),  # the least input voltage
            "frequency": Parameter(60, 0.001),
            "delay": Parameter(3, 0.15),  # seconds from power to output
            "started": Parameter(1),
            **_WORKING,
        }
    )
    modes = Fixed(_FAILED_OFF)
    measures = ("frequency",)

    def stamp(self, p: Values, v_in: Array, v_out: Array) -> Stamp:
        is_on = p.working * (v_in > p.cutoff)
        source = is_on * p.started / p.resistance
        power = v_out * (p.voltage - v_out) * source
        draw = is_on * p.idle + power / p.efficiency / np.maximum(v_in, p.cutoff)
        return Stamp(draw=draw, source=source, feed=source * p.voltage)

    def quantities(self, p: Values, flow: Flow) -> Mapping[str, Array]:
        return {"frequency": p.frequency * (flow.v_out > LIVE)}

    def evolve(self, p: Values, flow: Flow, seconds: Array) -> Mapping[str, Array]:
        return {"started": p.started * (time_powered(flow.v_in, seconds) > p.delay)}


class Load(ComponentType):
    """A resistance to ground, which takes `inrush` times more current when it gets power."""

    has_output = False
    parameters: Mapping[str, Parameter] = Fixed(
        {"resistance": Parameter(None, 0.015, positive=True), "inrush": Parameter(0), **_WORKING}
    )
    modes: Mapping[str, Mode] = Fixed(_FAILED_OFF)

    def stamp(self, p: Values, v_in: Array, v_out: Array) -> Stamp:
        return Stamp(shunt=p.working * self.effort(p) / p.resistance)

    def effort(self, p: Values) -> Array | float:
        """Its current, as a share of the usual one."""
        return 1.0

    def evolve(self, p: Values, flow: Flow, seconds: Array) -> Mapping[str, Array]:
        surge = p.inrush * np.exp(-time_powered(flow.v_in, seconds) / 0.3)
        return {"resistance": p.resistance / (1 + surge)}


class Resistor(Load):
    """A load whose resistance can shift."""

    _OFFSETS = ((-0.32, -0.2), (0.18, 1.85))
    modes = Fixed(
        {
            **_FAILED_OFF,
            "ResistanceOffset": Shifts("resistance", "step", _OFFSETS, True),
            "ResistanceDrift": Shifts(
                "resistance", "drift", ((-0.0013, -0.0005), (0.0005, 0.0022)), True
            ),
            "IntermittentResistanceOffset": Shifts("resistance", "intermittent", _OFFSETS, True),
        }
    )


class _Rated(Load):
    """A load whose work is in proportion to its voltage, and lags behind it."""

    parameters = Fixed(
        {
            **Load.parameters,
            "voltage": Parameter(120, positive=True),
            "inrush": Parameter(2),
            "inertia": Parameter(2, 0.1),
        }
    )

    def drive(self, p: Values, flow: Flow) -> Array:
        return np.asarray(p.working * flow.v_in / p.voltage)


class Lamp(_Rated):
    """A load that gives light at once, and heat slowly."""

    parameters = Fixed(
        {
            **_Rated.parameters,
            "light": Parameter(100, 0.02),
            "ambient": Parameter(72, 0.02),
            "heat": Parameter(60, 0.02),  # degrees above ambient when it is lit
            "inertia": Parameter(8, 0.1),
        }
    )
    measures = ("light", "temperature")
    slow = ("temperature",)

    def quantities(self, p: Values, flow: Flow) -> Mapping[str, Array]:
        power = self.drive(p, flow) ** 2
        return {"light": p.light * power, "temperature": p.ambient + p.heat * power}


class Fan(_Rated):
    """A load that turns, and can run too fast or too slowly."""

    parameters = Fixed({**_Rated.parameters, "speed": Parameter(900, 0.007), "pace": Parameter(1)})
    modes = Fixed(
        {
            **_FAILED_OFF,
            "OverSpeed": Shifts("pace", "step", ((0.15, 0.35),)),
            "UnderSpeed": Shifts("pace", "step", ((-0.4, -0.15),)),
        }
    )
    measures = slow = ("speed",)

    def effort(self, p: Values) -> Array:
        return np.asarray(p.pace)

    def quantities(self, p: Values, flow: Flow) -> Mapping[str, Array]:
        return {"speed": p.speed * p.pace * self.drive(p, flow)}


class Pump(_Rated):
    """A load that moves a flow, which can be blocked."""

    parameters = Fixed({**_Rated.parameters, "flow": Parameter(5, 0.02), "opening": Parameter(1)})
    modes = Fixed({**_FAILED_OFF, "FlowBlocked": Shifts("opening", "step", ((-0.9, -0.3),))})
    measures = slow = ("flow",)

    def effort(self, p: Values) -> Array:
        return np.asarray(0.6 + 0.4 * p.opening)  # a throttled centrifugal pump takes less

    def quantities(self, p: Values, flow: Flow) -> Mapping[str, Array]:
        return {"flow": p.flow * p.opening * self.drive(p, flow)}


_TYPES: dict[str, ComponentType] = {
    kind.__name__.lower(): kind()
    for kind in (Battery, Breaker, Relay, Inverter, Resistor, Lamp, Fan, Pump)
}


def register(name: str, type: ComponentType) -> None:
    """Let plant files use a type. Packages add theirs as `stethos.components` entry points."""
    _TYPES[name.lower()] = type


def component_types() -> dict[str, ComponentType]:
    """Every type by its name: built in, registered, or from another package."""
    from importlib.metadata import entry_points

    return {
        point.name.lower(): point.load()() for point in entry_points(group=ENTRY_POINTS)
    } | _TYPES
