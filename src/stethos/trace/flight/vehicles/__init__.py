"""The vehicle that wrote a log, and the signals that mean the same for every firmware."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from stethos.trace.trace import Samples

if TYPE_CHECKING:
    from stethos.trace.flight.topics import TopicLog

# Where each motor of a multirotor sits, and which way it spins.
#
# The places are those of ArduPilot's motor matrices. PX4's mixers, before control allocation,
# number the frames that they share in the same way.


class Rotor(NamedTuple):
    """A lifting motor."""

    number: int  # from 1, as the firmware's documentation counts
    angle: float | None  # of its arm, in degrees clockwise from the nose
    spin: int  # 1 counter-clockwise, -1 clockwise, and 0 if it does not steer yaw or is unknown


FRAME_CLASSES = {
    1: "quad",
    2: "hexa",
    3: "octa",
    4: "octaquad",
    5: "y6",
    6: "heli",
    7: "tri",
    8: "single",
    9: "coax",
    10: "tailsitter",
    11: "dual heli",
    12: "dodecahexa",
    13: "quad heli",
    14: "deca",
}
"""By ArduPilot's FRAME_CLASS."""

FRAME_TYPES = {
    0: "+",
    1: "X",
    2: "V",
    3: "H",
    4: "V-tail",
    5: "A-tail",
    6: "+ reversed",
    10: "B",
    11: "F",
    12: "Betaflight X",
    13: "DJI X",
    14: "clockwise X",
    15: "I",
    16: "+ without yaw torque",
    17: "X without yaw torque",
    18: "Betaflight X reversed",
    19: "Y4",
}
"""By ArduPilot's FRAME_TYPE."""

_COUNTS = {"quad": 4, "hexa": 6, "octa": 8, "octaquad": 8, "y6": 6, "dodecahexa": 12, "deca": 10}

# Each motor's angle, and a letter for each: L spins counter-clockwise, and R clockwise.
_LAYOUTS: dict[str, tuple[tuple[float, ...], str]] = {
    "quad +": ((90, -90, 0, 180), "LLRR"),
    "quad + reversed": ((90, -90, 0, 180), "RRLL"),
    "quad + without yaw torque": ((90, -90, 0, 180), "----"),
    "quad X": ((45, -135, -45, 135), "LLRR"),
    "quad X without yaw torque": ((45, -135, -45, 135), "----"),
    "quad V": ((45, -135, -45, 135), "LLRR"),
    "quad H": ((45, -135, -45, 135), "RRLL"),
    "quad Betaflight X": ((135, 45, -135, -45), "RLLR"),
    "quad Betaflight X reversed": ((135, 45, -135, -45), "LRRL"),
    "quad DJI X": ((45, -45, -135, 135), "LRLR"),
    "quad clockwise X": ((45, 135, -135, -45), "LRLR"),
    "quad V-tail": ((60, -160, -60, 160), "----"),
    "quad A-tail": ((60, -160, -60, 160), "----"),
    "quad Y4": ((45, 180, 180, -45), "----"),
    "hexa +": ((0, 180, -120, 60, -60, 120), "RLRLLR"),
    "hexa X": ((90, -90, -30, 150, 30, -150), "RLRLLR"),
    "hexa H": ((90, -90, -45, 135, 45, -135), "RLRLLR"),
    "hexa DJI X": ((30, -30, -90, -150, 150, 90), "LRLRLR"),
    "hexa clockwise X": ((30, 90, 150, -150, -90, -30), "LRLRLR"),
    "octa +": ((0, 180, 45, 135, -45, -135, -90, 90), "RRLLLLRR"),
    "octa X": ((22.5, -157.5, 67.5, 157.5, -22.5, -112.5, -67.5, 112.5), "RRLLLLRR"),
    "octa V": ((-68, 116, -116, 153, -45, 68, 45, -153), "RRLLLLRR"),
    "octa H": ((45, -135, 72, 135, -45, -108, -72, 108), "RRLLLLRR"),
    "octa I": ((-162, 18, -135, -18, 162, 45, 135, -45), "RRLLLLRR"),
    "octa DJI X": ((22.5, -22.5, -67.5, -112.5, -157.5, 157.5, 112.5, 67.5), "LRLRLRLR"),
    "octa clockwise X": ((22.5, 67.5, 112.5, 157.5, -157.5, -112.5, -67.5, -22.5), "LRLRLRLR"),
    "octaquad +": ((0, -90, 180, 90, -90, 0, 90, 180), "LRLRLRLR"),
    "octaquad X": ((45, -45, -135, 135, -45, 45, 135, -135), "LRLRLRLR"),
    "octaquad V": ((45, -45, -135, 135, -45, 45, 135, -135), "LRLRLRLR"),
    "octaquad H": ((45, -45, -135, 135, -45, 45, 135, -135), "RLRLRLRL"),
    "octaquad clockwise X": ((45, 45, 135, 135, -135, -135, -45, -45), "LRRLLRRL"),
    "octaquad Betaflight X": ((135, 45, -135, -45) * 2, "RLLRLRRL"),
    "octaquad Betaflight X reversed": ((135, 45, -135, -45) * 2, "LRRLRLLR"),
    "y6 B": ((60, 60, 180, 180, -60, -60), "RLRLRL"),
    "y6 F": ((180, 60, -60, 180, 60, -60), "LLLRRR"),
    "y6": ((60, -60, -60, 180, 60, 180), "LRLRRL"),
    "dodecahexa +": ((0, 0, 60, 60, 120, 120, 180, 180, -120, -120, -60, -60), "LRRLLRRLLRRL"),
    "dodecahexa X": ((30, 30, 90, 90, 150, 150, -150, -150, -90, -90, -30, -30), "LRRLLRRLLRRL"),
    "deca +": ((0, 36, 72, 108, 144, 180, -144, -108, -72, -36), "LRLRLRLRLR"),
    "deca X": ((18, 54, 90, 126, 162, -162, -126, -90, -54, -18), "LRLRLRLRLR"),
    "deca clockwise X": ((18, 54, 90, 126, 162, -162, -126, -90, -54, -18), "LRLRLRLRLR"),
}
_SPINS = {"L": 1, "R": -1, "-": 0}
_TRICOPTER = (Rotor(1, 60, 0), Rotor(2, -60, 0), Rotor(4, 180, 0))


def frame_name(frame_class: str, frame_type: str) -> str:
    """A frame's class, with its type where that class has types."""
    name = f"{frame_class} {frame_type}".strip()
    has_types = frame_class in _COUNTS and frame_class != "y6"
    return name if has_types or name in _LAYOUTS else frame_class


def rotors_of(frame: str) -> tuple[Rotor, ...]:
    """A frame's lifting motors. Those of an unknown type have no place.

    >>> rotors_of("quad X")[1]
    Rotor(number=2, angle=-135, spin=1)
    """
    if frame == "tri":
        return _TRICOPTER
    if frame in _LAYOUTS:
        angles, spins = _LAYOUTS[frame]
        return tuple(Rotor(i + 1, angle, _SPINS[spins[i]]) for i, angle in enumerate(angles))
    count = 0 if frame.endswith("heli") else _COUNTS.get(frame.partition(" ")[0], 0)
    return tuple(Rotor(i + 1, None, 0) for i in range(count))


TYPES = ("unknown", "copter", "plane", "vtol", "rover", "sub")
"""A type's position is its number in the signal `vehicle.type`."""

DERIVED_TOPICS = (
    "vehicle",
    "arming",
    "force",
    "flying",
    "command",
    "detector",
    "esc",
    "magnetometer",
    "motor",
    "motors",
    "rotor",
    "estimator",
    "setting",
)

MAV_TYPES = {
    **dict.fromkeys((2, 3, 4, 13, 14, 15, 29, 35, 43), "copter"),
    **dict.fromkeys((1, 16, 28), "plane"),
    **dict.fromkeys(range(19, 26), "vtol"),
    **dict.fromkeys((10, 11), "rover"),
    12: "sub",
}
"""By MAVLink's MAV_TYPE."""

_FROM_THE_START = -np.inf

_BOOKKEEPING = re.compile(
    r"STAT_|SR\d_|MAV\d_|SIM_|CAL_|_HASH|LND_FLIGHT_T|ASPD_SCALE|GND_(ABS_PR|TEMP)"
    r"|.*(_TOTAL|_GND_PRESS|_THST_HOVER|_CALTEMP|GYR\d?OFFS_.|_NUM_RESETS|_LASTFILE)$"
    r"|(COMPASS_DEC|EKF2_MAG_DECL|COM_FLIGHT_UUID|COM_AUTOS_PAR|SENS_DPRES_OFF|THR_MID)$"
    r"|ARSPD\d?_(OFFSET|RATIO)$"
)
"""The parameters that the firmware or a ground station writes by itself, and a simulator's."""


class TimedSamples(NamedTuple):
    """A signal's samples, in order."""

    times: Samples
    values: Samples

    def at(self, times: Samples) -> Samples:
        """The value that held at each of these times. The first holds from the start."""
        positions = np.searchsorted(self.times, times, side="right") - 1
        return np.asarray(self.values[np.maximum(positions, 0)])


class ParameterChange(NamedTuple):
    """A parameter that was given another value."""

    time: float
    name: str
    before: float
    after: float


@dataclass(frozen=True)
class Vehicle:
    """What a log says of the vehicle that wrote it."""

    type: str = "unknown"  # one of TYPES
    firmware: str | None = None  # as in "ArduCopter 4.1.3"
    frame: str | None = None  # as in "quad X"
    rotors: tuple[Rotor, ...] = ()
    outputs: Mapping[int, str] = field(default_factory=dict)  # each motor's column, by its number
    estimator: str | None = None  # those that were in use, as in "EKF3 core 0"
    identity: str | None = None  # the autopilot's serial number
    age: float | None = None  # any number that grows from one flight to the next
    parameters: Mapping[str, float] = field(default_factory=dict)  # at the log's start
    changes: tuple[ParameterChange, ...] = ()
    armed: tuple[tuple[float, float], ...] = ()  # from when to when

    def to_json(self) -> dict[str, Any]:
        """The document under a result's `vehicle`."""
        motors = [
            {"motor": rotor.number, "output": self.outputs.get(rotor.number), "angle": rotor.angle}
            for rotor in self.rotors
        ]
        return {
            "type": self.type,
            "firmware": self.firmware,
            "frame": self.frame,
            "motors": motors,
            "estimator": self.estimator,
            "id": self.identity,
            "armed": [list(span) for span in self.armed],
        }


class VehicleSurvey:
    """A log, while its vehicle is worked out and the derived topics are added to it."""

    def __init__(self, log: "TopicLog") -> None:
        self.log = log
        self._columns = {name: column for column, name in enumerate(log.columns)}
        self.parameters: dict[str, float] = {}
        """Each parameter's first value."""
        self._changes: list[ParameterChange] = []
        warnings = list(log.warnings)
        for name in [name for name in self._columns if name.startswith("param.")]:
            self._read_parameter(name)
        log.warnings[:] = warnings  # a late stamp on a parameter that nobody asked for is no news

    def _read_parameter(self, column: str) -> None:
        # In plain Python, since there are a thousand, and most have a single sample.
        times, values = (samples.tolist() for samples in self.log.samples(self._columns[column]))
        name = column.removeprefix("param.")
        before = None
        for time, value in zip(times, values, strict=True):
            if not (isinstance(value, int | float) and math.isfinite(value)):
                continue
            if before is None:
                self.parameters[name] = float(value)
            elif before != value and not _BOOKKEEPING.match(name):
                self._changes.append(ParameterChange(time, name, before, float(value)))
            before = float(value)

    def name_of(self, *names: str) -> str | None:
        """The first of these columns that the log has."""
        return next((name for name in names if name in self._columns), None)

    def series(self, *names: str, keeps_nan: bool = False) -> TimedSamples | None:
        """The numbers of the first of these columns that the log has."""
        name = self.name_of(*names)
        if name is None:
            return None
        times, values = self.log.samples(self._columns[name])
        if values.dtype == object:
            return None
        values = values.astype(np.float64)
        is_finite = np.isfinite(values) | keeps_nan
        return TimedSamples(times[is_finite], values[is_finite]) if is_finite.any() else None

    def parameter(self, *names: str, default: float = 0.0) -> float:
        """The first of these parameters that is set above 0."""
        values = (self.parameters.get(name, 0.0) for name in names)
        return next((value for value in values if value > 0), default)

    def add_constants(self, topic: str, **values: float) -> None:
        """Add a topic whose values hold for the whole log."""
        fields = {name: np.array([float(value)]) for name, value in values.items()}
        self.log.derive(topic, np.array([_FROM_THE_START]), fields)

    def add_state(self, column: str, marks: Sequence[tuple[float, bool]]) -> TimedSamples | None:
        """Add a condition from the times at which it is known. Of equal times, the last wins."""
        if not marks:
            return None
        states = dict(sorted(marks, key=lambda mark: mark[0]))
        times = np.array(list(states))
        values = np.array(list(states.values()), np.float64)
        is_change = np.diff(values, prepend=np.nan) != 0
        topic, _, name = column.partition(".")
        self.log.derive(topic, times[is_change], {name: values[is_change]})
        return TimedSamples(times[is_change], values[is_change])

    def add_motors(self, rotors: Sequence[Rotor], outputs: Mapping[int, TimedSamples]) -> None:
        """Add each motor's output from 0 to 1 and its place, and the torques that they ask for."""
        if not rotors or any(rotor.number not in outputs for rotor in rotors):
            return
        times = outputs[rotors[0].number].times
        table = np.array([outputs[rotor.number].at(times) for rotor in rotors])
        angles = np.array([np.nan if rotor.angle is None else rotor.angle for rotor in rotors])
        for rotor, angle, output in zip(rotors, angles, table, strict=True):
            self.log.derive(instance_of("motor", rotor.number - 1), times, {"output": output})
            self.add_constants(instance_of("rotor", rotor.number - 1), angle=angle, spin=rotor.spin)
        excess = table - table.mean(axis=0)
        torques = {
            "mean": table.mean(axis=0),
            "front": np.cos(np.radians(angles)) @ excess,
            "right": np.sin(np.radians(angles)) @ excess,
            "yaw": np.array([rotor.spin for rotor in rotors]) @ excess,
        }
        self.log.derive("motors", times, torques)

    def add_speeds(self, speeds: Mapping[int, TimedSamples | None]) -> None:
        """Add the speed that each motor's ESC reports, if all of them do."""
        turning = {motor: speed for motor, speed in speeds.items() if speed and speed.values.any()}
        if len(turning) == len(speeds):
            for motor, (times, values) in turning.items():
                self.log.derive(instance_of("esc", motor - 1), times, {"rpm": np.abs(values)})

    def add_estimator(
        self,
        topics: Mapping[int, str],
        primary: TimedSamples | None,
        fields: Mapping[str, Sequence[str]],
    ) -> list[int]:
        """Add the test ratios of whichever instance is in use, and give those that ever were."""
        columns: dict[str, list[Samples]] = {name: [] for name in ("time", "instance", *fields)}
        used = []
        for instance, topic in topics.items():
            ratios = {
                name: self.series(*(f"{topic}.{word}" for word in spellings), keeps_nan=True)
                for name, spellings in fields.items()
            }
            times = next((series.times for series in ratios.values() if series), np.empty(0))
            in_use = primary.at(times) if primary else np.full(len(times), min(topics))
            times = times[in_use == instance]
            if len(times):
                used.append(instance)
            columns["time"].append(times)
            columns["instance"].append(np.full(len(times), float(instance)))
            for name, series in ratios.items():
                columns[name].append(series.at(times) if series else np.full(len(times), np.nan))
        if used:
            joined = {name: np.concatenate(parts) for name, parts in columns.items()}
            order = np.argsort(joined["time"], kind="stable")
            known = {
                name: values[order] for name, values in joined.items() if not np.isnan(values).all()
            }
            self.log.derive("estimator", known.pop("time"), known)
        return used

    def finish(self, armed: TimedSamples | None, **facts: Any) -> Vehicle:
        """Add the changes of parameters, and give the vehicle."""
        changes = sorted(self._changes)
        if changes:
            names = np.array([change.name for change in changes], dtype=object)
            times = np.array([change.time for change in changes])
            self.log.derive("setting", times, {"changed": names})
        settings = {k: v for k, v in self.parameters.items() if not _BOOKKEEPING.match(k)}
        spans = self._spans(armed) if armed else ()
        return Vehicle(parameters=settings, changes=tuple(changes), armed=spans, **facts)

    def _spans(self, state: TimedSamples) -> tuple[tuple[float, float], ...]:
        edges = np.clip([*state.times, np.inf], *self.log.span).tolist()
        return tuple((edges[i], edges[i + 1]) for i in np.flatnonzero(state.values))


def instance_of(topic: str, number: int) -> str:
    """The name of a topic's instance, where 0 goes without saying."""
    return f"{topic}[{number}]" if number else topic


def marks_of(series: TimedSamples | None, holds: Any = bool) -> list[tuple[float, bool]]:
    """Each sample's time, and whether `holds` is true of its value."""
    if series is None:
        return []
    pairs = zip(series.times.tolist(), series.values.tolist(), strict=True)
    return [(time, bool(holds(value))) for time, value in pairs]


def from_the_start(state: bool) -> tuple[float, bool]:
    """The mark of the state in which a log opens."""
    return _FROM_THE_START, state
