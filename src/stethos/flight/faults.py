"""What each state of the health network means: its words, and what it can bring about.

A name in braces is a measure of the specification. A sentence whose measure is unknown is left out.
"""

import math
from typing import NamedTuple


class FaultState(NamedTuple):
    """A state of a health node other than "ok"."""

    cause: str
    summary: str
    evidence: tuple[str, ...]
    inspect: str
    part: str = ""
    onset: str = ""  # the measure of when it began, if that is before it was recognised
    checks: tuple[str, ...] = ()  # that show the fault itself
    upsets: tuple[str, ...] = ()  # the checks that it can break in turn
    leads_to: tuple[str, ...] = ()  # health nodes
    reach: float | None = None  # how many seconds after its onset it can explain a crash
    last_seen: str = ""  # the measure of when it last showed, if it can pass and leave no harm


_ESTIMATOR_CHECKS = (
    "estimator",
    "estimator_velocity",
    "estimator_position",
    "estimator_height",
    "estimator_heading",
    "estimator_margin",
    "estimator_switches",
)
_ALARMS = ("failsafe", "errors")
_MOTOR_CHECKS = ("motor_thrust", "motor_balance", "motor_saturation")

FAULTS = {
    ("Motor", "lost"): FaultState(
        "motor",
        "motor {lost_motor:.0f} lost thrust",
        (
            "Motor {lost_motor:.0f}{lost_place} was driven to {lost_output:.0f}% while the lowest "
            "fell to {lost_least:.0f}%.",
            "The vehicle still tipped towards it, to {lost_tilt:.0f}° off its target.",
        ),
        "that motor, its propeller, its ESC and their wires",
        part="motor {lost_motor:.0f}",
        onset="lost_time",
        checks=_MOTOR_CHECKS,
        upsets=("attitude", "vibration", "clipping", "battery_sag", *_ALARMS),
        leads_to=("Thrust", "Tuning", "Vibration", "Battery"),
        reach=math.inf,
    ),
    ("Motor", "weak"): FaultState(
        "motor",
        "motor {weak_motor:.0f} or its propeller is weak",
        (
            "Motor {weak_motor:.0f}{weak_place} averaged {weak_output:.0f}% in flight, "
            "{weak_excess:.0f}{output_unit} above the others.",
            "It lacks both lift and yaw torque, which a shifted load alone would not explain.",
        ),
        "that propeller for damage, and the motor's bearings and ESC",
        part="motor {weak_motor:.0f}",
        onset="weak_time_from",
        checks=_MOTOR_CHECKS,
        leads_to=("Thrust",),
    ),
    ("Thrust", "short"): FaultState(
        "thrust",
        "the motors had too little thrust",
        ("It sank at {thrust_sink:.1f} m/s with the motors at {thrust_throttle:.0f}% on average.",),
        "the weight, the battery under load, and the propellers",
        checks=("motor_saturation",),
        upsets=("attitude", "battery_sag", *_ALARMS),
        reach=math.inf,
    ),
    ("Vibration", "high"): FaultState(
        "vibration",
        "vibration was too high",
        (
            "Vibration averaged {mean_vibration:.3g} m/s² and reached {max_vibration:.3g}, "
            "where the limit is {shaking_limit:.3g}.",
            "It was highest on IMU {shaking_imu:.0f}.",
            "An accelerometer clipped {clips:,.0f} times.",
        ),
        "the propellers' balance, loose arms and motors, and the autopilot's mount",
        onset="shaking_time",
        checks=("vibration", "clipping", "delta_velocity"),
        upsets=("imu_agreement", *_ESTIMATOR_CHECKS, *_ALARMS),
        leads_to=("LandDetector", "Estimator", "Imu"),
    ),
    ("LandDetector", "misled"): FaultState(
        "land-detector",
        "a landing was falsely detected in the air",
        ("The land detector fired {landing_height:.0f} m up, and the vehicle then fell freely.",),
        "the land detector's parameters and the hover thrust",
        onset="landing_time",
        checks=("land_detector",),
        reach=30,
    ),
    ("Shutdown", "commanded"): FaultState(
        "shutdown",
        "the motors were stopped in the air",
        ("It was disarmed or killed {landing_height:.0f} m up, and then fell freely.",),
        "the arming and kill switches, and what sent the command",
        checks=("kill_switch",),
        reach=30,
    ),
    ("Gps", "failed"): FaultState(
        "gps",
        "the GPS had no good fix",
        (
            "It had no 3D fix for {no_fix:.0f} s.",
            "The fewest satellites were {min_satellites:.0f}.",
        ),
        "the antenna's view of the sky, its cable, and transmitters near it",
        checks=tuple(
            f"gps_{name}"
            for name in ("fix", "satellites", "hdop", "horizontal", "vertical", "jamming")
        ),
        upsets=(*_ESTIMATOR_CHECKS, *_ALARMS),
        leads_to=("Estimator",),
    ),
    ("Estimator", "misled"): FaultState(
        "estimator",
        "the estimator disagreed with its sensors",
        (
            "A test ratio reached {max_ratio:.2g}, and was over its limit for {rejecting:.0f} s.",
            "The estimator in use changed {switches:.0f} times.",
        ),
        "the sensor behind the failing test ratio, and its calibration",
        checks=_ESTIMATOR_CHECKS,
        upsets=_ALARMS,
        reach=30,
        last_seen="last_rejecting",
    ),
    ("Compass", "disturbed"): FaultState(
        "compass",
        "the compass was disturbed",
        (
            "The field's strength swung by {max_field_swing:.0f}%.",
            "It follows the throttle, with a correlation of {field_correlation:.2f}.",
            "The heading's test ratio reached {heading_rejected:.2g}.",
        ),
        "the compass's distance from power wires and steel, and its calibration",
        checks=("compass", "estimator_heading"),
        upsets=(*_ESTIMATOR_CHECKS, *_ALARMS),
        leads_to=("Estimator",),
    ),
    ("Imu", "failed"): FaultState(
        "imu",
        "the IMUs disagreed",
        ("Their accelerations differed by {max_imu_gap:.2g} m/s² over 5 s.",),
        "the accelerometers' calibration and temperature",
        checks=("imu_agreement",),
        upsets=(*_ESTIMATOR_CHECKS, *_ALARMS),
        leads_to=("Estimator",),
    ),
    ("Battery", "low"): FaultState(
        "battery",
        "the battery ran low",
        ("It fell from {max_volts:.2f} V to {min_volts:.2f} V.",),
        "the battery's charge, its cells' balance and its resistance",
        checks=("battery", "battery_sag", "other_batteries"),
        upsets=("supply", "supply_swing", "motor_saturation", *_ALARMS),
        leads_to=("Thrust", "Supply"),
        reach=60,
    ),
    ("Battery", "unmonitored"): FaultState(
        "battery",
        "the battery monitor is disconnected",
        ("It read at most {max_volts:.2f} V in flight, so no battery failsafe could act.",),
        "the power module's cable and parameters",
        part="battery monitor",
        onset="underway_time",
        checks=("battery_monitor",),
    ),
    ("Supply", "low"): FaultState(
        "supply",
        "the autopilot's supply was too low",
        ("The 5 V rail fell to {min_supply:.2f} V.",),
        "the power module, its connector, and what else draws on the rail",
        checks=("supply", "supply_swing"),
        reach=5,
    ),
    ("Cpu", "overloaded"): FaultState(
        "cpu",
        "the processor was overloaded",
        ("Its load reached {max_load:.0f}%.",),
        "the number of estimators, and the rates of logging and telemetry",
        checks=("cpu",),
        upsets=("dropouts", "estimator_switches"),
    ),
    ("Cpu", "halted"): FaultState(
        "cpu",
        "the autopilot's software halted",
        ("The log holds the record of a hard fault or a watchdog reset.",),
        "that record, and report it to the firmware's developers",
        checks=("hard_fault",),
        upsets=("ends_in_air", "ends_armed"),
        reach=5,
    ),
    ("Radio", "lost"): FaultState(
        "radio",
        "the pilot's radio was lost",
        ("It was not heard for {radio_lost_time:.1f} s.",),
        "the receiver, its antennas, and the range",
        checks=("radio",),
        upsets=_ALARMS,
        reach=30,
        last_seen="last_unheard",
    ),
    ("Parameter", "changed"): FaultState(
        "parameter",
        "{parameter} was changed in flight",
        (
            "It went from {before:g} to {after:g}, and the trouble began within seconds.",
            "That took motor {unmixed_motor} from the mixer.",
            "Only that timing links {unproven_parameter} to the trouble.",
        ),
        "what sent the change, and set it back",
        part="{parameter}",
        onset="change_time",
        checks=("parameters",),
        upsets=("attitude", *_ALARMS),
        leads_to=("Motor", "Tuning", "Thrust", "Estimator", "Shutdown", "LandDetector"),
        reach=math.inf,
    ),
    ("Tuning", "oscillating"): FaultState(
        "control",
        "the attitude oscillated",
        ("It swung about its target by {max_oscillation:.0f}° on average, for seconds.",),
        "the rate controller's gains and filters, and play in the frame",
        checks=("oscillation",),
        upsets=("attitude", "motor_saturation"),
        reach=30,
        last_seen="last_oscillating",
    ),
    ("Manoeuvre", "low"): FaultState(
        "control",
        "a flip was commanded too near the ground",
        (
            "The target's tilt went to {flip_tilt:.0f}° at a height of {flip_height:.0f} m, and "
            "the vehicle followed it until the impact.",
        ),
        "the frame for damage. The log shows no fault that led to it",
        onset="flip_time",
        checks=("tilt",),
        reach=5,
    ),
    ("Control", "lost"): FaultState(
        "control",
        "control was lost, and the log does not tell why",
        ("The attitude went {max_tilt_error:.0f}° off its target.",),
        "the motors' order and direction, the control surfaces and the gains. Next time, log the "
        "ESCs' telemetry and the rate controller at full speed",
        onset="upset_time",
        checks=("control", "attitude", "tilt"),
        reach=math.inf,
    ),
}
"""By node and state."""

UNEXPLAINED = FaultState(
    "unknown",
    "the log does not tell why",
    ("No observer saw a fault that leads to it.",),
    "the site for obstacles. Next time, log the attitude with its target, the motors' outputs and "
    "the ESCs' telemetry",
)
"""For a crash that nothing explains."""
