"""PX4's vehicle, from a ULog."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from stethos.trace.flight.vehicles import (
    MAV_TYPES,
    TYPES,
    Rotor,
    TimedSamples,
    Vehicle,
    VehicleSurvey,
    from_the_start,
    instance_of,
    marks_of,
    rotors_of,
)

NEEDED_TOPICS = (
    "actuator_armed",
    "actuator_controls_0",
    "actuator_controls_1",
    "actuator_motors",
    "actuator_outputs",
    "esc_status",
    "estimator_selector_status",
    "failure_detector_status",
    "sensor_combined",
    "vehicle_land_detected",
    "vehicle_thrust_setpoint",
    "vehicle_torque_setpoint",
)
"""What is read beside the topics that a specification names."""

_ARMED = 2  # of vehicle_status.arming_state
_FORCE_PERIOD = 0.04  # seconds
_MAX_INSTANCES = 9
_MAX_ROTORS = 12
_RATIOS = {
    "velocity_ratio": ("vel_test_ratio",),
    "position_ratio": ("pos_test_ratio",),
    "height_ratio": ("hgt_test_ratio",),
    "heading_ratio": ("hdg_test_ratio", "mag_test_ratio"),
}
_MIXERS = {4: "quad X", 5: "quad +", 6: "hexa X", 7: "hexa +", 8: "octa X", 9: "octa +"}
_MIXERS |= {10: "quad X", 12: "octaquad X"}
"""By the thousands of SYS_AUTOSTART."""
_AIRFRAMES = {1001: "quad X", 4900: "quad clockwise X"}
"""Those that differ from their thousand: one for simulators, and the Crazyflie."""
_FAILURES = ("roll", "pitch", "alt", "ext", "arm_escs", "battery", "imbalanced_prop", "motor")
_CLASSES = {3: "tri", 4: "quad", 6: "hexa", 8: "octa", 12: "dodecahexa"}
_RELEASE_TYPES = {0: "-dev", 64: "-alpha", 128: "-beta", 192: "-rc"}
_PULSES = (800, 2200)  # µs. DShot counts up to 2,000 from 0, and DroneCAN up to 8,191.


def ulog_vehicle(survey: VehicleSurvey, information: Mapping[str, Any]) -> Vehicle:
    """The vehicle of a ULog, which has this information at its head."""
    type = _type(survey)
    release = information.get("ver_sw_release")
    version = (release % 2**32).to_bytes(4, "big") if isinstance(release, int) else bytes(4)
    frame, rotors, outputs = _add_motors(survey, type)
    survey.add_constants(
        "vehicle", type=TYPES.index(type), motors=len(rotors), version=version[0] * 100 + version[1]
    )
    arming = marks_of(survey.series("actuator_armed.armed")) or marks_of(
        survey.series("vehicle_status.arming_state"), lambda state: state == _ARMED
    )
    armed = survey.add_state("arming.armed", arming)
    survey.add_state("flying.landed", _landing(survey))
    _add_force(survey)
    _add_commands(survey)
    _add_failures(survey)
    topics = {i: instance_of("estimator_status", i) for i in range(_MAX_INSTANCES)}
    primary = survey.series("estimator_selector_status.primary_instance")
    used = survey.add_estimator(topics, primary, _RATIOS)
    return survey.finish(
        armed,
        type=type,
        firmware=_firmware(version),
        frame=frame,
        rotors=rotors,
        outputs=outputs,
        estimator=f"EKF2 instance {' and '.join(map(str, used))}" if used else None,
        identity=str(information.get("sys_uuid", "")) or None,
        age=survey.parameters.get("COM_FLIGHT_UUID"),
    )


def _firmware(version: bytes) -> str:
    major, minor, patch, release_type = version
    if not major:
        return "PX4"
    return f"PX4 {major}.{minor}.{patch}{_RELEASE_TYPES.get(release_type, '')}"


def _type(survey: VehicleSurvey) -> str:
    stated = survey.series("vehicle_status.system_type", "param.MAV_TYPE")
    if stated and stated.values[-1] in MAV_TYPES:
        return MAV_TYPES[stated.values[-1]]
    is_vtol = survey.series("vehicle_status.is_vtol")
    if is_vtol and is_vtol.values.any():
        return "vtol"
    kind = survey.series("vehicle_status.vehicle_type")
    return {1: "copter", 2: "plane", 3: "rover"}.get(kind.values[-1] if kind else 0, "unknown")


def _landing(survey: VehicleSurvey) -> list[tuple[float, bool]]:
    """The land detector's state or, where that topic was left out, its messages."""
    landed = survey.series("vehicle_land_detected.landed")
    if landed:
        return marks_of(landed)
    changes = [
        (time, "Landing" in text)
        for time, text in survey.log.messages()
        if "Takeoff detected" in text or "Landing detected" in text
    ]
    return [from_the_start(not changes[0][1]), *changes] if changes else []


def _add_commands(survey: VehicleSurvey) -> None:
    """What the controllers ask for, once in each period. A VTOL's wing has the second instance."""
    torques = ("vehicle_torque_setpoint[1].xyz", "vehicle_torque_setpoint.xyz")
    controls = ("actuator_controls_1.control", "actuator_controls_0.control")
    thrust = "vehicle_thrust_setpoint.xyz"
    logged = {
        "aileron": survey.series(*(f"{name}[0]" for name in torques + controls)),
        "elevator": survey.series(*(f"{name}[1]" for name in torques + controls)),
        "rudder": survey.series(*(f"{name}[2]" for name in torques + controls)),
        "throttle": survey.series(f"{thrust}[0]", *(f"{name}[3]" for name in controls)),
        "lift": survey.series(f"{thrust}[2]", f"{controls[1]}[3]"),
    }
    if commands := {name: series for name, series in logged.items() if series}:
        stamps = np.unique(np.concatenate([series.times for series in commands.values()]))
        periods = np.ceil((stamps - survey.log.span[0]) / _FORCE_PERIOD)
        times = stamps[np.diff(periods, append=np.inf) > 0]
        fields = {name: series.at(times) for name, series in commands.items()}
        if "lift" in fields:
            fields["lift"] = np.abs(fields["lift"])  # the thrust setpoint's axis points down
        survey.log.derive("command", times, fields)


def _add_failures(survey: VehicleSurvey) -> None:
    """From 1.18 on, the failure detector has a flag for each failure, in place of one mask."""
    logged = (survey.series(f"failure_detector_status.fd_{name}") for name in _FAILURES)
    if flags := [flag for flag in logged if flag]:
        raised = np.sum([flag.at(flags[0].times) for flag in flags], axis=0)
        survey.log.derive("detector", flags[0].times, {"failures": raised})


def _add_force(survey: VehicleSurvey) -> None:
    """The accelerometer is ten times faster than all else. Each period keeps its peak and mean."""
    logged = [survey.series(f"sensor_combined.accelerometer_m_s2[{i}]") for i in range(3)]
    axes = [axis for axis in logged if axis]
    if len(axes) < len(logged):
        return
    times = axes[0].times
    table = np.array([axis.at(times) for axis in axes])
    periods = np.ceil((times - survey.log.span[0]) / _FORCE_PERIOD)
    starts = np.flatnonzero(np.diff(periods, prepend=-1))
    counts = np.diff(starts, append=len(times))
    strongest = np.lexsort((-np.linalg.norm(table, axis=0), periods))[starts]
    fields = {}
    for name, values in zip("xyz", table, strict=True):
        fields[f"peak_{name}"] = values[strongest]
        fields[f"mean_{name}"] = np.add.reduceat(values, starts) / counts
    for i, name in enumerate("xy"):
        if rates := survey.series(f"sensor_combined.gyro_rad[{i}]"):
            fields[f"rate_{name}"] = np.add.reduceat(rates.at(times), starts) / counts
    survey.log.derive("force", times[starts + counts - 1], fields)


def _add_motors(
    survey: VehicleSurvey, type: str
) -> tuple[str | None, tuple[Rotor, ...], dict[int, str]]:
    """Gives the frame, its lifting motors, and each one's column."""
    if type not in ("copter", "vtol", "unknown"):
        return None, (), {}
    rotors = _allocated_rotors(survey) if survey.name_of("actuator_motors.control[0]") else ()
    frame = _CLASSES.get(len(rotors))
    if not rotors and type == "copter":
        airframe = int(survey.parameter("SYS_AUTOSTART"))
        frame = _AIRFRAMES.get(airframe) or _MIXERS.get(airframe // 1000)
        if frame == "quad X" and survey.parameter("MOT_ORDERING") == 1:
            frame = "quad Betaflight X"
        rotors = rotors_of(frame or "")
    columns = {r.number: f"actuator_motors.control[{r.number - 1}]" for r in rotors}
    outputs = {n: series for n, column in columns.items() if (series := survey.series(column))}
    if rotors and not outputs:
        columns, outputs = _mixer_outputs(survey, rotors)
    survey.add_motors(rotors, outputs)
    survey.add_speeds({n: survey.series(f"esc_status.esc[{n - 1}].esc_rpm") for n in columns})
    return frame, rotors, columns


def _allocated_rotors(survey: VehicleSurvey) -> tuple[Rotor, ...]:
    rotors = []
    for i in range(min(_MAX_ROTORS, int(survey.parameter("CA_ROTOR_COUNT")))):
        forward, right, torque = (
            survey.parameters.get(f"CA_ROTOR{i}_{name}", 0.0) for name in ("PX", "PY", "KM")
        )
        if survey.parameters.get(f"CA_ROTOR{i}_AZ", -1) < 0:  # so it is no pusher
            angle = round(math.degrees(math.atan2(right, forward)), 1)
            rotors.append(Rotor(i + 1, angle if forward or right else None, int(np.sign(torque))))
    return tuple(rotors) if len(rotors) >= min(_CLASSES) else ()


def _mixer_outputs(
    survey: VehicleSurvey, rotors: tuple[Rotor, ...]
) -> tuple[dict[int, str], dict[int, TimedSamples]]:
    """Before 1.14, the motors are the first outputs of whichever driver moves them all."""
    for instance in range(_MAX_INSTANCES):
        topic = instance_of("actuator_outputs", instance)
        columns = {rotor.number: f"{topic}.output[{rotor.number - 1}]" for rotor in rotors}
        pulses = {n: series for n, column in columns.items() if (series := survey.series(column))}
        if len(pulses) < len(rotors) or not all(np.ptp(s.values) for s in pulses.values()):
            continue
        lowest, highest = _range_of(survey, np.concatenate([s.values for s in pulses.values()]))
        outputs = {
            number: TimedSamples(times, np.maximum(0, (values - lowest) / max(1, highest - lowest)))
            for number, (times, values) in pulses.items()
        }
        return columns, outputs
    return {}, {}


def _range_of(survey: VehicleSurvey, outputs: np.ndarray) -> tuple[float, float]:
    if outputs.max() > _PULSES[1]:
        return 0, 8191
    if ((outputs > 0) & (outputs < _PULSES[0])).any():
        return 0, 2000
    lowest = survey.parameter("PWM_MAIN_MIN", "PWM_MIN", default=1000)
    return lowest, survey.parameter("PWM_MAIN_MAX", "PWM_MAX", default=2000)
