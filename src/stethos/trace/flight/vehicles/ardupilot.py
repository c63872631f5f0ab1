"""ArduPilot's vehicle, from a DataFlash log or from telemetry."""

import re
from typing import Any

import numpy as np

from stethos.trace.flight.vehicles import (
    FRAME_CLASSES,
    FRAME_TYPES,
    MAV_TYPES,
    TYPES,
    Rotor,
    TimedSamples,
    Vehicle,
    VehicleSurvey,
    frame_name,
    from_the_start,
    instance_of,
    marks_of,
    rotors_of,
)

# ArduPilot's ERR records in words. The numbers are those of its AP_Logger.h.

_SUBSYSTEMS = {
    1: "main loop",
    2: "radio",
    3: "compass",
    4: "optical flow",
    5: "radio failsafe",
    6: "battery failsafe",
    7: "GPS failsafe",
    8: "ground station failsafe",
    9: "fence failsafe",
    10: "flight mode",
    11: "GPS",
    12: "crash check",
    13: "flip",
    14: "autotune",
    15: "parachute",
    16: "EKF check",
    17: "EKF failsafe",
    18: "barometer",
    19: "CPU failsafe",
    20: "ADS-B failsafe",
    21: "terrain",
    22: "navigation",
    23: "terrain failsafe",
    24: "primary EKF",
    25: "thrust loss check",
    26: "sensor failsafe",
    27: "leak failsafe",
    28: "pilot input",
    29: "vibration failsafe",
    30: "internal error",
    31: "dead reckoning failsafe",
}
_TRIGGERED = (5, 6, 7, 8, 17, 19, 23, 25, 26, 27, 29, 30, 31)
_MEANINGS = {
    **{(subsystem, 1): "triggered" for subsystem in _TRIGGERED},
    **{(sensor, 1): "failed to start" for sensor in (3, 4, 18)},
    **{(sensor, 4): "unhealthy" for sensor in (3, 11, 18)},
    (1, 1): "inertial samples came late",
    (2, 2): "a frame came late",
    (11, 2): "glitch",
    (12, 1): "crashed",
    (12, 2): "control was lost",
    (13, 2): "abandoned",
    (15, 2): "too low to release",
    (15, 3): "not released, since landed",
    (16, 2): "the variance is too high",
    (18, 2): "glitch",
    (18, 3): "bad depth",
    (21, 2): "data are missing",
    (22, 2): "the destination could not be set",
    (22, 3): "the return to launch began again",
    (22, 4): "a circle could not be started",
    (22, 5): "the destination is outside the fence",
    (22, 6): "the return to launch lacks a rangefinder",
}
# For these, the code is a number and not a meaning.
_NUMBERED = {10: "mode {} was refused", 24: "core {} took over"}


def error_text(subsystem: int, code: int) -> str:
    """An ERR record, with its own numbers.

    >>> error_text(12, 1)
    'ERR 12-1, crash check: crashed'
    """
    meaning = _MEANINGS.get((subsystem, code), f"code {code}" if code else "cleared")
    if subsystem in _NUMBERED:
        meaning = _NUMBERED[subsystem].format(code)
    return f"ERR {subsystem}-{code}, {_SUBSYSTEMS.get(subsystem, 'an unknown part')}: {meaning}"


_BANNER = re.compile(r"(?:Ardu|APM:)(Copter|Plane|Rover|Sub) V?(\d+\.\d+\S*)")
_SERIAL = re.compile(r"\S+ +([0-9A-F]{8} [0-9A-F]{8} [0-9A-F]{8})")
_TELLING_PARAMETERS = {
    "sub": ("FRAME_CONFIG", "SURFACE_DEPTH"),
    "rover": ("CRUISE_SPEED",),
    "plane": ("AIRSPEED_MIN", "ARSPD_FBW_MIN"),
    "copter": ("FRAME_CLASS", "FRAME"),
}
_MOTOR_FUNCTIONS = {**{33 + i: 1 + i for i in range(8)}, **{82 + i: 9 + i for i in range(4)}}
"""Each motor's number, by SERVOn_FUNCTION."""
_MAX_OUTPUTS = 32
_SAME_PULSE = 20  # µs
_MAV_CLASSES = {2: "quad", 4: "heli", 15: "tri"}  # the others stand for several classes

# Of the record EV
_ARMED = 10
_DISARMED = 11
_AUTO_ARMED = 15
_LANDED = 18
_NOT_LANDED = 28
_ARMED_BIT = 4  # of POWR.Safety

_RATIOS = {
    "velocity_ratio": ("SV",),
    "position_ratio": ("SP",),
    "height_ratio": ("SH",),
    "heading_ratio": ("SM", "SMX"),
}
_ESTIMATORS = {"EKF3": "XKF", "EKF2": "NKF", "EKF1": "EKF"}


def dataflash_vehicle(survey: VehicleSurvey, volt_scale: float) -> Vehicle:
    """The vehicle of a DataFlash log. `volt_scale` turns its batteries' readings into volts."""
    facts = airframe(survey, volt_scale=volt_scale)
    armed = survey.add_state("arming.armed", _arming(survey, facts["type"]))
    survey.add_state("flying.landed", [(time, not flies) for time, flies in _flying(survey)])
    _add_compass(survey)
    return survey.finish(armed, estimator=_estimator(survey), **facts)


def airframe(survey: VehicleSurvey, mav_type: int = 0, volt_scale: float = 1.0) -> dict[str, Any]:
    """Add the topics of the frame and its motors, and give those fields of a `Vehicle`."""
    stated_type = MAV_TYPES.get(mav_type, "unknown")
    texts = [text for _, text in survey.log.messages()]
    banner = next(filter(None, map(_BANNER.search, texts)), None)
    serial = next(filter(None, map(_SERIAL.match, texts)), None)
    type = banner[1].lower() if banner else stated_type
    if type == "unknown":
        type = _type_by_parameters(survey)
    if type == "plane" and (survey.parameter("Q_ENABLE") or stated_type == "vtol"):
        type = "vtol"
    frame = _frame(survey, type, texts, mav_type)
    rotors = rotors_of(frame or "")
    if type in ("copter", "unknown") and not frame and not survey.parameters:
        rotors = rotors_of("quad")  # the commonest, with no claim about the motors' places
    outputs = _add_motors(survey, type, rotors, volt_scale)
    return {
        "type": type,
        "firmware": f"Ardu{banner[1]} {banner[2]}" if banner else "ArduPilot",
        "frame": frame,
        "rotors": rotors,
        "outputs": outputs,
        "identity": serial[1] if serial else None,
        "age": survey.parameters.get("STAT_RUNTIME"),
    }


def _type_by_parameters(survey: VehicleSurvey) -> str:
    for type, names in _TELLING_PARAMETERS.items():
        if any(name in survey.parameters for name in names):
            return type
    return "plane" if survey.name_of("STAT.isFlying") else "unknown"


def _frame(survey: VehicleSurvey, type: str, texts: list[str], mav_type: int) -> str | None:
    if type not in ("copter", "vtol", "unknown"):
        return None
    prefix = "Q_" if type == "vtol" else ""
    frame_class = FRAME_CLASSES.get(int(survey.parameter(f"{prefix}FRAME_CLASS")))
    if frame_class is None:  # before 3.5, each class had a firmware of its own
        named = (re.match(r"Frame: (\w+)", text) for text in texts)
        frame_class = next((m[1].lower().replace("_", "") for m in named if m), None)
    frame_class = frame_class or _MAV_CLASSES.get(mav_type) or _class_by_outputs(survey)
    if frame_class is None:
        return None
    code = survey.parameters.get(f"{prefix}FRAME_TYPE", survey.parameters.get("FRAME", 1))
    return frame_name(frame_class, FRAME_TYPES.get(int(code), ""))


def _class_by_outputs(survey: VehicleSurvey) -> str | None:
    """Early firmware does not name its frame. A quad's four outputs share an idle or a top."""
    if "FRAME" not in survey.parameters:
        return None
    outputs = [survey.series(_output_column(survey, channel) or "") for channel in range(1, 7)]
    for end in (np.min, np.max):
        ends = [end(pwm.values) if pwm and np.ptp(pwm.values) else np.nan for pwm in outputs]
        is_motor = [bool(abs(pulse - ends[0]) < _SAME_PULSE) for pulse in ends]
        if is_motor == [True] * 4 + [False] * 2:
            return "quad"
    return None


def _add_motors(
    survey: VehicleSurvey, type: str, rotors: tuple[Rotor, ...], volt_scale: float
) -> dict[int, str]:
    prefix = "Q_M" if type == "vtol" else "MOT"
    lowest = survey.parameter(f"{prefix}_PWM_MIN", "Q_THR_MIN_PWM", "RC3_MIN", default=1000)
    highest = survey.parameter(f"{prefix}_PWM_MAX", "Q_THR_MAX_PWM", "RC3_MAX", default=2000)
    curve_top = survey.parameter("MOT_TCRV_ENABLE") * survey.parameter("MOT_TCRV_MAXPCT") / 100
    full = survey.parameter(f"{prefix}_SPIN_MAX", f"{prefix}_THST_MAX", default=curve_top or 1)
    pwm_range = max(1.0, (highest - lowest) * full)
    columns = {}
    outputs = {}
    channels = _channels(survey, type, rotors)
    for motor, channel in channels.items():
        column = _output_column(survey, channel)
        pwm = survey.series(column) if column else None
        if column is None or pwm is None:
            continue
        output = np.maximum(0, (pwm.values - lowest) / pwm_range)
        if function := survey.series(f"param.SERVO{channel}_FUNCTION"):
            output[function.at(pwm.times) != function.values[0]] = np.nan
        columns[motor] = column
        outputs[motor] = TimedSamples(pwm.times, output)
    survey.add_motors(rotors, outputs)
    survey.add_speeds({motor: _reading(survey, "ESC", n, "RPM") for motor, n in channels.items()})
    survey.add_constants(
        "vehicle",
        type=TYPES.index(type),
        motors=len(rotors),
        pwm_range=pwm_range,
        idle=survey.parameter(f"{prefix}_SPIN_MIN", default=0.15) / full,
        volt_scale=volt_scale,
    )
    return columns


def _reading(survey: VehicleSurvey, record: str, number: int, field: str) -> TimedSamples | None:
    """A field of one of several sensors, from 1. Before 4.1, each had a record of its own."""
    return survey.series(f"{instance_of(record, number - 1)}.{field}", f"{record}{number}.{field}")


def _add_compass(survey: VehicleSurvey) -> None:
    """One that is switched off, often for lying among the power wires, is logged all the same."""
    uses = {1: "COMPASS_USE", 2: "COMPASS_USE2", 3: "COMPASS_USE3"}
    candidates = (int(survey.parameter("COMPASS_PRIMARY")) + 1, *uses)
    used = next((n for n in candidates if survey.parameters.get(uses.get(n, ""), 1)), 0)
    x, y, z = (_reading(survey, "MAG", used, f"Mag{axis}") for axis in "XYZ")
    if x and y and z:
        fields = {"x": x.values, "y": y.at(x.times), "z": z.at(x.times)}
        survey.log.derive("magnetometer", x.times, fields)


def _channels(survey: VehicleSurvey, type: str, rotors: tuple[Rotor, ...]) -> dict[int, int]:
    """Each motor's output channel. Without functions, a VTOL's motors follow its four servos."""
    channels: dict[int, int] = {}
    for channel in range(1, _MAX_OUTPUTS + 1):
        function = int(survey.parameter(f"SERVO{channel}_FUNCTION"))
        if function in _MOTOR_FUNCTIONS:
            channels.setdefault(_MOTOR_FUNCTIONS[function], channel)
    offset = 4 if type == "vtol" else 0
    return channels or {rotor.number: rotor.number + offset for rotor in rotors}


def _output_column(survey: VehicleSurvey, channel: int) -> str | None:
    return survey.name_of(
        *(f"{record}.C{channel}" for record in ("RCOU", "RCO2", "RCO3")),
        f"RCOU.Ch{channel}",
        f"RCOU.Chan{channel}",
        f"MOT.Mot{channel}",
        f"SERVO_OUTPUT_RAW.servo{channel}_raw",
    )


def _events(survey: VehicleSurvey, states: dict[int, bool]) -> list[tuple[float, bool]]:
    events = survey.series("EV.Id")
    if events is None:
        return []
    pairs = zip(events.times.tolist(), events.values.tolist(), strict=True)
    return [(time, states[code]) for time, code in pairs if code in states]


def _arming(survey: VehicleSurvey, type: str) -> list[tuple[float, bool]]:
    """A log that opens at arming often has no record of it."""
    changes = _events(survey, {_ARMED: True, _DISARMED: False})
    changes += marks_of(survey.series("ARM.ArmState"))
    levels = marks_of(survey.series("STAT.Armed"))
    if levels:
        return [from_the_start(levels[0][1]), *levels, *changes]
    if changes:
        return [from_the_start(not min(changes)[1]), *changes]
    if type in ("plane", "rover") and survey.parameters and not survey.parameter("ARMING_REQUIRE"):
        return [from_the_start(True)]  # it needs no arming, and so logs none
    safety = marks_of(survey.series("POWR.Safety"), lambda bits: int(bits) & _ARMED_BIT)
    if any(is_armed for _, is_armed in safety):
        return [from_the_start(safety[0][1]), *safety]
    logs_disarmed = survey.parameters.get("LOG_DISARMED")
    signs = _events(survey, {_AUTO_ARMED: True, _NOT_LANDED: True, _LANDED: True})
    throttle = marks_of(survey.series("CTUN.ThO", "CTUN.ThrOut"), lambda value: value > 0)
    signs += [mark for mark in throttle if mark[1]]
    if signs:
        return [from_the_start(not logs_disarmed), min(signs)]
    if safety or logs_disarmed or any("Arm: " in text for _, text in survey.log.messages()):
        return [from_the_start(False)]
    return [] if logs_disarmed is None else [from_the_start(True)]


def _flying(survey: VehicleSurvey) -> list[tuple[float, bool]]:
    """The firmware's own belief: a plane logs it all the time, and a copter when it changes."""
    if levels := marks_of(survey.series("STAT.isFlying")):
        return levels
    changes = _events(survey, {_NOT_LANDED: True, _LANDED: False})
    if not changes:
        return []
    disarmings = _events(survey, {_DISARMED: False})
    return [from_the_start(not changes[0][1]), *changes, *disarmings]


def _estimator(survey: VehicleSurvey) -> str | None:
    """Several filters may run side by side, each with several cores."""
    if survey.parameters.get("AHRS_EKF_USE") == 0:
        return None  # before 3.4, the filter could run without being used
    chosen = f"EKF{survey.parameter('AHRS_EKF_TYPE'):.0f}"
    for name in sorted(_ESTIMATORS, key=lambda name: name != chosen):
        record = _ESTIMATORS[name]
        topics = {0: f"{record}4", 1: f"{record}9"}  # before 4.1, the second core had its own
        topics |= {i: f"{record}4[{i}]" for i in (1, 2) if f"{record}4[{i}]" in survey.log.stamps}
        cores = survey.add_estimator(topics, survey.series(f"{record}4.PI"), _RATIOS)
        if cores:
            return f"{name} core {' and '.join(map(str, cores))}"
    return None
