"""The vehicle that wrote a log, and the signals that mean the same for every firmware."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from stethos.trace.flight.frames import Rotor
from stethos.trace.trace import Samples

if TYPE_CHECKING:
    from stethos.trace.flight.topics import TopicLog

TYPES = ("unknown", "copter", "plane", "vtol", "rover", "sub")
"""A type's position is its number in the signal `vehicle.type`."""

DERIVED_TOPICS = (
    "vehicle",
    "arming",
    "force",
    "flying",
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
        history = self.series(column)
        if history is None:
            return
        name = column.removeprefix("param.")
        values = history.values.tolist()
        self.parameters[name] = values[0]
        for time, before, after in zip(history.times[1:], values, values[1:], strict=False):
            if before != after and not _BOOKKEEPING.match(name):
                self._changes.append(ParameterChange(float(time), name, before, after))

    def name_of(self, *names: str) -> str | None:
        """The first of these columns that the log has."""
        return next((name for name in names if name in self._columns), None)

    def series(self, *names: str) -> TimedSamples | None:
        """The finite numbers of the first of these columns that the log has."""
        name = self.name_of(*names)
        if name is None:
            return None
        times, values = self.log.samples(self._columns[name])
        if values.dtype == object:
            return None
        values = values.astype(np.float64)
        is_finite = np.isfinite(values)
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
            instance = f"[{rotor.number - 1}]" if rotor.number > 1 else ""
            self.log.derive(f"motor{instance}", times, {"output": output})
            self.add_constants(f"rotor{instance}", angle=angle, spin=rotor.spin)
        excess = table - table.mean(axis=0)
        torques = {
            "mean": table.mean(axis=0),
            "front": np.cos(np.radians(angles)) @ excess,
            "right": np.sin(np.radians(angles)) @ excess,
            "yaw": np.array([rotor.spin for rotor in rotors]) @ excess,
        }
        self.log.derive("motors", times, torques)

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
            own = {
                name: self.series(*(f"{topic}.{spelling}" for spelling in spellings))
                for name, spellings in fields.items()
            }
            times = next((series.times for series in own.values() if series), np.empty(0))
            in_use = primary.at(times) if primary else np.full(len(times), min(topics))
            times = times[in_use == instance]
            if len(times):
                used.append(instance)
            columns["time"].append(times)
            columns["instance"].append(np.full(len(times), float(instance)))
            for name, series in own.items():
                columns[name].append(series.at(times) if series else np.full(len(times), np.nan))
        if used:
            joined = {name: np.concatenate(parts) for name, parts in columns.items()}
            order = np.argsort(joined["time"], kind="stable")
            known = {name: own[order] for name, own in joined.items() if not np.isnan(own).all()}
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


def marks_of(series: TimedSamples | None, holds: Any = bool) -> list[tuple[float, bool]]:
    """Each sample's time, and whether `holds` is true of its value."""
    if series is None:
        return []
    pairs = zip(series.times.tolist(), series.values.tolist(), strict=True)
    return [(time, bool(holds(value))) for time, value in pairs]


def from_the_start(state: bool) -> tuple[float, bool]:
    """The mark of the state in which a log opens."""
    return _FROM_THE_START, state
