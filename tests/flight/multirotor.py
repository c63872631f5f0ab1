"""A rigid multirotor with a cascaded attitude controller, and its flights as logs.

The frames are written out here from the firmware's documentation, apart from the product's table.
"""

from typing import NamedTuple

import numpy as np
from flight import writers

STEP = 0.01
GRAVITY = 9.81
START = 10.0
TAKE_OFF = 11.0
HEIGHT = 15.0


class Frame(NamedTuple):
    frame_class: int
    frame_type: int
    angles: tuple
    spins: tuple  # 1 is counter-clockwise


FRAMES = {
    "quad": Frame(1, 1, (45, -135, -45, 135), (1, 1, -1, -1)),
    "betaflight": Frame(1, 12, (135, 45, -135, -45), (-1, 1, 1, -1)),
    "plus": Frame(1, 0, (90, -90, 0, 180), (1, 1, -1, -1)),
    "hexa": Frame(2, 1, (90, -90, -30, 150, 30, -150), (-1, 1, -1, 1, 1, -1)),
    "octo": Frame(
        3, 1, (22.5, -157.5, 67.5, 157.5, -22.5, -112.5, -67.5, 112.5), (-1, -1, 1, 1, 1, 1, -1, -1)
    ),
    "coaxial": Frame(4, 1, (45, -45, -135, 135, -45, 45, 135, -135), (1, -1) * 4),
}


class Flown(NamedTuple):
    frame: Frame
    times: np.ndarray
    outputs: np.ndarray  # from 0 to 1
    attitude: np.ndarray  # roll, pitch and yaw
    wanted: np.ndarray
    height: np.ndarray
    sink: np.ndarray
    force: np.ndarray  # as the accelerometer reads it


def rotation(roll, pitch):
    sr, cr, sp, cp = np.sin(roll), np.cos(roll), np.sin(pitch), np.cos(pitch)
    return np.array([[cp, sp * sr, sp * cr], [0, cr, -sr], [-sp, cp * sr, cp * cr]])


def skew(v):
    return np.array([[0, -v[2], v[1]], [v[2], 0, -v[0]], [-v[1], v[0], 0]])


def fly(frame, thrusts=None, at=18.0, until=24.0, stick=0.05, load=(0, 0, 0), hover=0.35):
    """Climb and hover. From `at` on, each motor in `thrusts` keeps only that share of its thrust.

    `stick` is the size of the pilot's steps, in radians, and `load` a steady disturbing torque.
    """
    frame = FRAMES[frame]
    angles = np.radians(frame.angles)
    count = len(angles)
    mixer = np.array([-np.sin(angles), np.cos(angles), frame.spins]).T
    authority = np.array([120.0, 120.0, 12.0])  # rad/s² for a unit of each torque
    sound = np.ones(count)
    faulty = np.array([(thrusts or {}).get(i + 1, 1.0) for i in range(count)])
    random = np.random.default_rng(count)
    body = np.eye(3)
    rates = np.zeros(3)
    integral = np.zeros(3)
    thrust = np.full(count, hover)
    height = 0.0
    climb = 0.0
    lift_integral = 0.0
    is_down = False
    rows = []
    for i, time in enumerate(np.arange(START, until, STEP)):
        if i % 150 == 0:
            wanted = stick * random.uniform(-1, 1, 2) * (time > TAKE_OFF + 2)
        # Tilt comes first, and heading only follows.
        target = rotation(*wanted)
        error = skew([0, 0, 1]) @ (body.T @ target[:, 2])
        error[2] = -0.3 * np.arctan2(body[1, 0], body[0, 0])
        rate_error = np.clip(6 * error, -4, 4) - rates
        integral = np.clip(integral + rate_error * STEP * [0.3, 0.3, 0.3], -0.5, 0.5)
        torque = rate_error * [0.15, 0.15, 0.4] + integral
        torque[2] = np.clip(torque[2], -0.2, 0.2)
        climb_error = np.clip(HEIGHT - height, -2, 4) - climb if time > TAKE_OFF else 0
        lift_integral = np.clip(lift_integral + 0.1 * climb_error * STEP, -0.1, 0.3)
        lift = np.clip(hover + 0.1 * climb_error + lift_integral, 0.1, 0.9)
        command = np.clip(lift + mixer @ torque, 0, 1)

        thrust += (command * (faulty if time >= at else sound) - thrust) * STEP / 0.04
        force = np.array([0, 0, -GRAVITY * thrust.mean() / hover]) + body[2] * 0.1 * climb
        if time > TAKE_OFF and not is_down:
            moments = mixer.T @ thrust / count + load
            rates += (authority * moments - 0.8 * rates + random.normal(0, 1, 3)) * STEP
            left, _, right = np.linalg.svd(body @ (np.eye(3) + skew(rates * STEP)))
            body = left @ right
            climb -= (body[2] @ force + GRAVITY) * STEP
            height += climb * STEP
        if height < -0.1 and not is_down:
            is_down = True
            struck = time
            stopping = -climb / 0.05
            climb = 0.0
        if is_down:
            force = -body[2] * (GRAVITY + stopping * (time - struck < 0.05))
        roll = np.arctan2(body[2, 1], body[2, 2])
        attitude = roll, -np.arcsin(body[2, 0]), np.arctan2(body[1, 0], body[0, 0])
        rows.append((time, np.sqrt(command), attitude, (*wanted, 0), height, -climb, force))
    return Flown(frame, *map(np.array, zip(*rows, strict=True)))


def as_dataflash(flown, first_output=1, more=None, parameters=()):
    """At ArduPilot's usual rates: 10 Hz, and 25 Hz for the IMU."""
    slow = flown._replace(**{name: getattr(flown, name)[::10] for name in flown._fields[1:]})
    count = len(flown.frame.angles)
    outputs = {f"C{first_output + i}": 1000 + 1000 * slow.outputs[:, i] for i in range(count)}
    angles = dict(zip(("Roll", "Pitch", "Yaw"), np.degrees(slow.attitude).T, strict=True))
    angles |= zip(("DesRoll", "DesPitch", "DesYaw"), np.degrees(slow.wanted).T, strict=True)
    forces = dict(zip(("AccX", "AccY", "AccZ"), flown.force[::4].T, strict=True))
    settings = {"FRAME_CLASS": flown.frame.frame_class, "FRAME_TYPE": flown.frame.frame_type}
    settings |= {f"SERVO{first_output + i}_FUNCTION": 33 + i for i in range(count)}
    topics = {
        "EV": ([START, TAKE_OFF], {"Id": [10, 28]}),
        "RCOU": (slow.times, outputs),
        "ATT": (slow.times, angles),
        "IMU": (flown.times[::4], forces),
        "BARO": (slow.times, {"Alt": slow.height, "CRt": -slow.sink}),
    }
    stated = [(START, name, value) for name, value in settings.items()]
    banner = [(START, "ArduCopter V4.5.0")]
    return writers.dataflash(topics | (more or {}), [*stated, *parameters], banner)


def quaternion(angles):
    (sr, sp, sy), (cr, cp, cy) = np.sin(angles.T / 2), np.cos(angles.T / 2)
    return (
        cr * cp * cy + sr * sp * sy,
        sr * cp * cy - cr * sp * sy,
        cr * sp * cy + sr * cp * sy,
        cr * cp * sy - sr * sp * cy,
    )


def items(name, columns):
    return {f"{name}[{i}]": column for i, column in enumerate(columns)}


def as_ulog(flown, messages=()):
    """With control allocation, whose outputs are thrusts."""
    times = flown.times
    settings = {"MAV_TYPE": 2, "CA_ROTOR_COUNT": len(flown.frame.angles)}
    for i, angle in enumerate(np.radians(flown.frame.angles)):
        place = {"PX": np.cos(angle), "PY": np.sin(angle), "KM": 0.05 * flown.frame.spins[i]}
        settings |= {f"CA_ROTOR{i}_{name}": value for name, value in place.items()}
    position = {"z": -flown.height[::10], "vz": flown.sink[::10], "vx": 0, "vy": 0}
    topics = {
        "vehicle_status": (times[::50], {"arming_state": 2, "nav_state": 1}),
        "vehicle_land_detected": ([START, TAKE_OFF], {"landed": [1, 0]}),
        "vehicle_attitude": (times[::5], items("q", quaternion(flown.attitude[::5]))),
        "vehicle_attitude_setpoint": (times[::5], items("q_d", quaternion(flown.wanted[::5]))),
        "actuator_motors": (times[::10], items("control", flown.outputs[::10].T ** 2)),
        "vehicle_local_position": (times[::10], position),
        "sensor_combined": (times, items("accelerometer_m_s2", flown.force.T)),
    }
    return writers.ulog(topics, messages, settings)
