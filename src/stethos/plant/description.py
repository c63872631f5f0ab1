"""What a plant file says."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from stethos.errors import InputError
from stethos.plant.library import ComponentType, Parameter, Shifts

POSITION = "position"  # the one quantity that is true or false
STUCK = "Stuck"
MAX_SAMPLES = 20_000_000  # in a simulated run

# Sizes are shares of the reading, and span those of ADAPT's 2010 runs.
_OFFSETS = ((-0.46, -0.04), (0.04, 0.46))
SENSOR_SHIFTS = {
    "Offset": Shifts("reading", "step", _OFFSETS),
    "Drift": Shifts("reading", "drift", ((-0.0064, -0.0002), (0.0002, 0.0064))),
    "IntermittentOffset": Shifts("reading", "intermittent", _OFFSETS),
}
SENSOR_PARAMETERS = {
    "noise": Parameter(None, positive=True),
    "step": Parameter(0),
    "rate": Parameter(2, positive=True),
    "lag": Parameter(0),
    "wander": Parameter(0),
    "gain": Parameter(0.003),
    "spikes": Parameter(0),
    "top": Parameter(0),
}

USUAL_LOAD_VARIATION = 0.01


class PlantComponent(NamedTuple):
    """One component of a plant, with its parameters' values."""

    name: str
    type_name: str
    type: ComponentType
    values: Mapping[str, float]
    spreads: Mapping[str, float]  # standard deviations
    variation: float | None = None  # of a healthy load's resistance in a run, if the file states it

    @property
    def allowed_variation(self) -> float:
        """The share by which the default diagnoser lets its resistance vary."""
        if self.variation is not None:
            return self.variation
        return USUAL_LOAD_VARIATION if self.can_vary else 0.0

    @property
    def can_vary(self) -> bool:
        """Whether it is a load that has a resistance."""
        return not self.type.has_output and "resistance" in self.values


class Sensor(NamedTuple):
    """What a sensor reads, and how well."""

    name: str
    quantity: str
    at: tuple[str, ...]  # it reads the sum over these components
    noise: float  # the standard deviation of a reading, before it is quantised
    step: float  # between the values that it can report
    rate: float  # Hz
    lag: float  # its time constant, or a position's delay, in seconds
    wander: float  # the standard deviation of its slowly changing error
    gain: float  # the standard deviation of its scale, as a share
    spikes: float  # the share of its readings that are wild
    top: float  # of its range

    @property
    def is_position(self) -> bool:
        """Whether it reads a switch's position, which is true or false."""
        return self.quantity == POSITION

    @property
    def modes(self) -> tuple[str, ...]:
        """Its fault modes."""
        return (STUCK,) if self.is_position else (STUCK, *SENSOR_SHIFTS)


class Control(NamedTuple):
    """What a command does."""

    component: str
    parameter: str
    when_true: bool


class CommandSpan(NamedTuple):
    """In a simulated run, each command of one choice may come at a moment of this span."""

    earliest: float
    latest: float
    chance: float
    choices: list[dict[str, bool | None]]  # None toggles


class FaultKind(NamedTuple):
    """An entry of the fault mix: a mode, and the weight that these components share."""

    components: tuple[str, ...]
    mode: str
    weight: float


@dataclass
class Description:
    """A plant's parts and wiring, and how its runs are simulated."""

    name: str
    duration: float = 240  # of a simulated run, in seconds
    healthy: float = 25  # the seconds at the start of any run in which there is no fault
    components: dict[str, PlantComponent] = field(default_factory=dict)
    sensors: dict[str, Sensor] = field(default_factory=dict)
    connections: list[tuple[str, str]] = field(default_factory=list)  # from output to input
    controls: dict[str, Control] = field(default_factory=dict)
    schedule: list[CommandSpan] = field(default_factory=list)
    mix: list[FaultKind] = field(default_factory=list)
    cardinalities: list[float] = field(default_factory=lambda: [1, 2])  # of 0, 1, … faults

    @property
    def longest_run(self) -> float:
        """The most seconds that can be simulated."""
        fastest = max(10, *(sensor.rate for sensor in self.sensors.values()))
        return MAX_SAMPLES / fastest / (len(self.components) + len(self.sensors))

    def fault_modes(self) -> dict[str, tuple[str, ...]]:
        """The fault modes of each component and sensor that has any."""
        modes = {name: tuple(component.type.modes) for name, component in self.components.items()}
        modes |= {name: sensor.modes for name, sensor in self.sensors.items()}
        return {name: faults for name, faults in modes.items() if faults}

    def priors(self) -> dict[tuple[str, str], float]:
        """Each fault's share of the mix. One that the mix leaves out is rare, not impossible."""
        shares: dict[tuple[str, str], float] = {}
        for components, mode, weight in self.mix:
            for name in components:
                shares[name, mode] = shares.get((name, mode), 0) + weight / len(components)
        faults = [(name, mode) for name, modes in self.fault_modes().items() for mode in modes]
        rare = min(shares.values(), default=1) / 4
        total = sum(shares.get(fault, rare) for fault in faults)
        return {fault: shares.get(fault, rare) / total for fault in faults}


# What makes simulated runs harder than those of a test rig.

# The parameters that these conditions add to a fault.
DURATION = "Duration"  # the seconds after which a transient fault clears
NOISE = "Noise"  # the standard deviation that a noise fault adds to each reading
STRENGTH = "Strength"  # the most that a fault moves a reading, in deviations of its noise

MOST_LOAD_VARIATION = 0.3


class Conditions(NamedTuple):
    """The simulator's options. A diagnoser is told none of them."""

    faint: bool = False  # keep faults that barely show, and draw smaller sizes
    noise_faults: float = 0  # the share of faults that make a sensor noisy
    transients: float = 0  # the share of abrupt faults that clear by themselves
    load_variation: float = 0  # the deviation of each healthy load's resistance, as a share
    duration: float | None = None  # of a run, in seconds
    healthy: bool = False  # no run has a fault

    def applied_to(self, plant: Description) -> Description:
        """The plant as the simulator sees it under these conditions."""
        if not (0 <= self.noise_faults <= 1 and 0 <= self.transients <= 1):
            raise InputError("the shares of noise faults and of transients are from 0 to 1")
        if not 0 <= self.load_variation <= MOST_LOAD_VARIATION:
            raise InputError(f"loads vary by a share from 0 to {MOST_LOAD_VARIATION}")
        if self.healthy and (self.faint or self.noise_faults or self.transients):
            raise InputError("healthy runs have no faint, noise or transient faults")
        if self.noise_faults and all(sensor.is_position for sensor in plant.sensors.values()):
            raise InputError(f"{plant.name} has no sensor that can become noisy")
        if self.healthy:
            plant = replace(plant, cardinalities=[1])
        if self.load_variation:
            varying = {
                name: component._replace(variation=self.load_variation)
                for name, component in plant.components.items()
                if component.can_vary
            }
            plant = replace(plant, components=plant.components | varying)
        if self.duration is not None:
            if not 2 * plant.healthy <= self.duration <= plant.longest_run:
                span = f"from {2 * plant.healthy:g} to {plant.longest_run:,.0f} seconds"
                raise InputError(f"a simulated run of {plant.name} lasts {span}")
            plant = replace(plant, duration=self.duration)
        return plant
