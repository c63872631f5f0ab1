"""What each state of the health network means: its words, and what it can bring about.

A name in braces is a measure of the specification. A sentence whose measure is unknown is left out.
"""

import math
from string import Formatter
from typing import Literal, NamedTuple, get_args

from stethos._base.document import listed
from stethos.runtime.program import Program

# fmt: off
Node = Literal[
    "Aileron", "Airspeed", "Barometer", "Battery", "Compass", "Control", "Cpu", "Elevator",
    "Engine", "Estimator", "Gps", "Gyro", "Imu", "LandDetector", "Manoeuvre", "Motor", "Parameter",
    "Radio", "Rudder", "Shutdown", "Stance", "Supply", "Thrust", "Tuning", "Vibration", "Wing",
]
"""The watched nodes of `flight_health`."""

Check = Literal[
    "airspeed_sensor", "attitude", "battery", "battery_monitor", "battery_sag", "clipping",
    "compass", "control", "cpu", "delta_velocity", "dropouts", "ends_armed", "ends_in_air",
    "engine", "errors", "estimator", "estimator_heading", "estimator_height", "estimator_margin",
    "estimator_position", "estimator_switches", "estimator_velocity", "failsafe", "gps_fix",
    "gps_hdop", "gps_horizontal", "gps_jamming", "gps_satellites", "gps_vertical",
    "ground_oscillation", "hard_fault", "impact", "imu_agreement", "kill_switch", "land_detector",
    "motor_balance", "motor_saturation", "motor_thrust", "oscillation", "other_batteries",
    "parameters", "radio", "stall", "supply", "supply_swing", "surfaces", "tilt", "vibration",
]
"""The checks of the ready specifications that the code names."""

Word = Literal[
    "after", "before", "clips", "heading_rejected", "lost_place", "no_fix", "output_unit",
    "parameter", "rejecting", "switches", "unmixed_motor", "unproven_parameter", "weak_place",
]
"""What a sentence may quote beside the measures."""
# fmt: on


class FaultState(NamedTuple):
    """A state of a health node other than "ok"."""

    cause: str
    summary: str
    evidence: tuple[str, ...]
    inspect: str
    part: str = ""
    onset: str = ""  # the measure of when it began, if that is before it was recognised
    checks: tuple[Check, ...] = ()  # that show the fault itself
    upsets: tuple[Check, ...] = ()  # the checks that it can break in turn
    leads_to: tuple[Node, ...] = ()
    reach: float | None = None  # how many seconds after its onset it can explain a crash
    last_seen: str = ""  # the measure of when it last showed, if it can pass and leave no harm

    @property
    def names(self) -> set[str]:
        """The measures and words that it quotes."""
        text = " ".join([self.summary, self.part, *self.evidence])
        fields = (field for _, field, _, _ in Formatter().parse(text))
        return set(filter(None, [*fields, self.onset, self.last_seen]))


_ESTIMATOR_CHECKS: tuple[Check, ...] = (
    "estimator",
    "estimator_velocity",
    "estimator_position",
    "estimator_height",
    "estimator_heading",
    "estimator_margin",
    "estimator_switches",
)
_GPS_CHECKS: tuple[Check, ...] = ("gps_fix", "gps_satellites", "gps_hdop", "gps_jamming")
_GPS_CHECKS += ("gps_horizontal", "gps_vertical")
_ALARMS: tuple[Check, ...] = ("failsafe", "errors")
_MOTOR_CHECKS: tuple[Check, ...] = ("motor_thrust", "motor_balance", "motor_saturation")


def _surface(name: str, verb: str, state: str, unit: str = "°/s") -> FaultState:
    return FaultState(
        "surface",
        f"the {name} {state}",
        (f"At a command of {{{name}_command:+.0f}}%, it {verb} at {{{name}_rate:+.0f}}{unit}.",),
        f"the {name}'s servo and linkage, and its direction in a stabilised mode",
        part=name,
        onset=f"{name}_time",
        checks=("surfaces",),
        upsets=("attitude", "control", *_ALARMS),
        leads_to=("Wing", "Engine", "Tuning"),
        reach=math.inf,
    )


FAULTS: dict[tuple[Node, str], FaultState] = {
    ("Motor", "lost"): FaultState(
        "motor",
        "motor {lost_motor:.0f} lost thrust",
        (
            "Motor {lost_motor:.0f}{lost_place} was driven to {lost_output:.0f}% while the lowest "
            "fell to {lost_least:.0f}%.",
            "The vehicle still tipped towards it, to {lost_tilt:.0f}° off its target.",
            "For its output, its ESC reported {lost_speed:.0f}% of the motors' mean speed.",
        ),
        "that motor, its propeller, its ESC and their wires",
        part="motor {lost_motor:.0f}",
        onset="lost_time",
        checks=_MOTOR_CHECKS,
        upsets=("attitude", "vibration", "clipping", "battery_sag", *_ALARMS),
        leads_to=("Thrust", "Tuning", "Vibration", "Battery", "Stance", "Barometer"),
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
        (
            "The motors were driven to {thrust_throttle:.0f}%, and did not make it climb.",
            "It sank at up to {thrust_sink:.1f} m/s.",
        ),
        "the weight, the battery under load, and the propellers",
        onset="thrust_time",
        checks=("motor_saturation",),
        upsets=("attitude", "battery_sag", *_ALARMS),
        leads_to=("Stance",),
        reach=math.inf,
        last_seen="last_short",
    ),
    ("Vibration", "high"): FaultState(
        "vibration",
        "vibration was too high",
        (
            "Vibration averaged {mean_vibration:.3g} m/s² and reached {max_vibration:.3g}, "
            "where the limit is {shaking_limit:.3g}.",
            "It was highest on IMU {shaking_imu:.0f}.",
            "An accelerometer clipped {clips:,.0f} times before any tumble or impact.",
        ),
        "the propellers' balance, loose arms and motors, and the autopilot's mount",
        onset="shaking_time",
        checks=("vibration", "clipping", "delta_velocity"),
        upsets=("imu_agreement", *_ESTIMATOR_CHECKS, *_ALARMS),
        leads_to=("LandDetector", "Estimator", "Imu", "Barometer"),
        reach=3600,
        last_seen="last_shaking",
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
            "It had no sound 3D fix for {no_fix:.0f} s.",
            "The fewest satellites were {min_satellites:.0f}.",
        ),
        "the antenna's view of the sky, its cable, and transmitters near it",
        checks=_GPS_CHECKS,
        upsets=(*_ESTIMATOR_CHECKS, *_ALARMS),
        leads_to=("Estimator",),
        reach=30,
        last_seen="last_poor_fix",
    ),
    ("Estimator", "misled"): FaultState(
        "estimator",
        "the estimator disagreed with its sensors",
        (
            "While it was under control, a test ratio reached {max_ratio:.2g}, "
            "and was over its limit for {rejecting:.0f} s.",
            "The firmware's own check of its estimate failed, {variance_height:.0f} m up.",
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
            "The heading was {max_heading_gap:.0f}° from the one that the GPS's motion gives.",
            "The firmware reset its heading from the GPS's motion, {reset_height:.0f} m up.",
            "The heading's test ratio reached {heading_rejected:.2g}.",
        ),
        "the compass's distance from power wires and steel, its orientation and its calibration",
        checks=("compass", "estimator_heading"),
        upsets=(*_ESTIMATOR_CHECKS, *_ALARMS),
        leads_to=("Estimator",),
        reach=3600,
        last_seen="last_misheading",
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
    ("Gyro", "biased"): FaultState(
        "imu",
        "the gyroscope has a bias",
        ("It read {gyro_bias:.1f}°/s while the accelerometer showed no turn.",),
        "the gyroscope's calibration, and whether the vehicle moved as it started",
        part="gyroscope",
        upsets=("attitude", "tilt", *_ESTIMATOR_CHECKS, *_ALARMS),
        leads_to=("Estimator", "Barometer", "Stance"),
        reach=120,
    ),
    ("Barometer", "left"): FaultState(
        "barometer",
        "the barometer and another measure of height parted",
        (
            "The height estimate was up to {max_height_gap:.0f} m from it.",
            "Within 15 s, it parted from the GPS by {max_gps_gap:.0f} m.",
        ),
        "the barometer's foam and vent, and the accelerometers' calibration and damping",
        onset="height_gap_time",
        upsets=(*_ESTIMATOR_CHECKS, *_ALARMS),
        leads_to=("Estimator", "Stance"),
        reach=600,
        last_seen="last_height_gap",
    ),
    ("Stance", "tipped"): FaultState(
        "tip-over",
        "it tipped over on the ground",
        (
            "It met the ground at a tilt of {contact_tilt:.0f}°, in no fast descent, "
            "and went over to {lying_tilt:.0f}°.",
            "It was moving sideways at {contact_speed:.1f} m/s.",
        ),
        "the propellers and the legs. Touch down without drift, and cut the throttle at once",
        onset="contact_time",
        upsets=("attitude", "tilt", "control"),
        leads_to=("Barometer", "Thrust", "Tuning"),
        reach=math.inf,
    ),
    ("Aileron", "reversed"): _surface("aileron", "rolled", "is reversed"),
    ("Aileron", "stuck"): _surface("aileron", "rolled", "did not follow its command"),
    ("Elevator", "reversed"): _surface("elevator", "pitched", "is reversed"),
    ("Elevator", "stuck"): _surface("elevator", "pitched", "did not follow its command"),
    ("Rudder", "reversed"): _surface("rudder", "skidded", "is reversed", " m/s²"),
    ("Rudder", "stuck"): _surface("rudder", "skidded", "did not follow its command", " m/s²"),
    ("Engine", "failed"): FaultState(
        "engine",
        "the engine gave no thrust",
        (
            "At {engine_throttle:.0f}% throttle, it lost height and speed worth "
            "{engine_loss:.1f} m each second.",
        ),
        "the engine or motor, its propeller, and its fuel or ESC",
        onset="engine_time",
        checks=("engine",),
        leads_to=("Wing", "Elevator"),  # which loses its authority with the propeller's wash
        reach=math.inf,
    ),
    ("Wing", "stalled"): FaultState(
        "stall",
        "the wing stalled",
        ("It sank at {stall_speed:.0f} m/s of airspeed, and up to {stall_attack:.0f}° of attack.",),
        "the least airspeed that is set, the weight and the centre of gravity",
        checks=("stall",),
        upsets=("attitude", "control"),
        reach=math.inf,
        last_seen="last_stall",
    ),
    ("Airspeed", "failed"): FaultState(
        "airspeed",
        "the airspeed sensor failed",
        ("It read {pitot_reading:.0f} m/s while the plane moved at {pitot_path_speed:.0f} m/s.",),
        "the pitot tube and its hoses for a blockage or a leak, and its calibration",
        onset="pitot_time",
        checks=("airspeed_sensor",),
        upsets=(*_ESTIMATOR_CHECKS, *_ALARMS),
        leads_to=("Wing", "Engine", "Elevator", "Estimator"),
        reach=math.inf,
    ),
    ("Battery", "misread"): FaultState(
        "battery",
        "the battery monitor is stuck",
        ("It read {resting_volts:.2f} V at rest, and never under {min_volts:.2f} V in flight.",),
        "the power module's cable, pin and scale. A battery sags under load",
        part="battery monitor",
        onset="underway_time",
        checks=("battery", "battery_sag"),
        upsets=_ALARMS,
    ),
    ("Battery", "low"): FaultState(
        "battery",
        "the battery ran low",
        ("It read {min_volts:.2f} V at its lowest, and {max_volts:.2f} V at its highest.",),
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
        (
            "It swung about its target by {max_oscillation:.0f}° on average, for seconds.",
            "It rocked on the ground at {max_rocking:.0f}°/s, for seconds.",
        ),
        "the rate controller's gains and filters, and play in the frame",
        checks=("oscillation", "ground_oscillation"),
        upsets=("attitude", "motor_saturation"),
        leads_to=("Stance",),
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


def check_names(program: Program) -> list[str]:
    """A warning if the faults that a program watches quote measures that it lacks."""
    measurements = program.measuring.measurements if program.measuring else ()
    measures = {measurement.name.removeprefix("_") for measurement in measurements}
    watched = {node.name for network in program.networks for node in network.watched}
    quoted = {
        name for (node, _), fault in FAULTS.items() if node in watched for name in fault.names
    }
    missing = sorted(quoted - measures - set(get_args(Word)))
    if not (missing and "knows_arming" in measures):
        return []
    return [f"the causes cannot quote {listed(missing)}, for which there is no measure"]
