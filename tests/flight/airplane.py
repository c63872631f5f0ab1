"""A small plane with attitude and energy controllers, in gusty wind, and its flights as logs."""

import numpy as np
from flight import writers
from flight.multirotor import items, quaternion

STEP = 0.02
GRAVITY = 9.81
START = 10.0
LAUNCH = 12.0
CRUISE = 16.0  # m/s
LEAST = 11.0
HEIGHT = 70.0
STALL = np.radians(14)
ALTITUDE = 1  # the row of a flight
SINK = 2
SPEED = 3
AIRSPEED = 4
ROLL = 5
WANTED_ROLL = 8
ROLL_RATE = 11
FORWARD_FORCE = 13
SIDE_FORCE = 14
AILERON = 16
THROTTLE = 18


def lift_of(attack):
    """In g at cruising speed. Past the stall, a third of it goes."""
    return 0.3 + 9 * np.clip(attack, -STALL, STALL) - 0.9 * np.clip((attack - STALL) / 0.05, 0, 1)


def fly(fault=None, at=45.0, until=60.0, wind=5.0, gusts=1.0, seed=0):
    """Climb, then fly figures of eight. The fault begins at `at`."""
    random = np.random.default_rng(seed)
    speed = height = path = pitch = roll = heading = roll_rate = pitch_rate = 0.0
    thrust = energy_sum = pitch_sum = 0.0
    surfaces = np.zeros(2)
    gust = np.zeros(3)
    reading = 0.0
    struck = None
    rows = []
    for time in np.arange(START, until, STEP):
        active = fault if time >= at else None
        if speed == 0 and time >= LAUNCH and struck is None:
            speed, reading, path, pitch, height = CRUISE, CRUISE, 0.15, 0.22, 2.0
        is_flying = speed > 0
        reading += ((0 if active == "pitot" else speed) - reading) * STEP / 0.3

        wanted_roll = 0.6 * np.sign(np.sin(time / 3)) * (time > 25)
        height_error = np.clip(HEIGHT - height, -15, 15)
        speed_error = CRUISE - reading
        energy_error = 0.03 * height_error + 0.1 * speed_error
        energy_sum = np.clip(energy_sum + 0.1 * energy_error * STEP * is_flying, -0.2, 0.3)
        throttle = np.clip(0.4 + energy_error + energy_sum, 0, 1) * is_flying
        wanted_pitch = np.clip(0.08 + 0.012 * height_error - 0.04 * speed_error, -0.25, 0.3)
        if active == "stall":  # the pilot holds the nose up, with the throttle closed
            wanted_roll, wanted_pitch, throttle = 0.0, 0.4, 0.0
        pitch_sum = np.clip(pitch_sum + (wanted_pitch - pitch) * STEP * is_flying, -0.5, 0.5)
        aileron = 1.2 * (wanted_roll - roll) - 0.15 * roll_rate
        elevator = 2.5 * (wanted_pitch - pitch) + pitch_sum - 0.2 * pitch_rate
        commands = np.clip([aileron, elevator], -1, 1)

        moved = commands * [-1 if active == f"{n} reversed" else 1 for n in ("aileron", "elevator")]
        is_free = [active != f"{name} stuck" for name in ("aileron", "elevator")]
        surfaces += (moved - surfaces) * is_free * STEP / 0.06
        thrust += ((0 if active == "engine" else 5 * throttle) - thrust) * STEP / 0.3
        gust += -gust * STEP + gusts * random.normal(0, np.sqrt(2 * STEP), 3)
        force = np.array([0, 0, -GRAVITY])
        if is_flying:
            pressure = (speed / CRUISE) ** 2
            attack = (pitch - path) / max(0.5, np.cos(roll)) + 0.5 * gust[2] / speed
            lift = GRAVITY * pressure * lift_of(attack)
            drag = pressure * (1.3 + 25 * attack**2)
            force = np.array([thrust - drag + lift * np.sin(attack), 0, -lift * np.cos(attack)])
            roll_rate += (pressure * (25 * surfaces[0] + gust[0]) - 8 * roll_rate) * STEP
            moment = 12 * surfaces[1] - 35 * (attack - 0.07) + 0.5 * gust[1]
            pitch_rate += (pressure * moment - 5 * pitch_rate) * STEP
            turn = lift * np.sin(roll) / speed
            roll = (roll + roll_rate * STEP + np.pi) % (2 * np.pi) - np.pi
            yaw_rate = GRAVITY * np.sin(roll) / speed
            pitch += (pitch_rate * np.cos(roll) - yaw_rate * np.sin(roll)) * STEP
            pitch = np.clip(pitch, -1.5, 1.5)
            path += (lift * np.cos(roll) - GRAVITY * np.cos(path)) / speed * STEP
            speed = max(3.0, speed + (thrust - drag - GRAVITY * np.sin(path)) * STEP)
            heading += turn * STEP
            height += speed * np.sin(path) * STEP
        if is_flying and height < 0:
            struck = time
            speed = roll_rate = pitch_rate = 0.0
        if struck is not None and time - struck < 0.08:
            force = np.array([-150, 0, -60])
        over_ground = abs(speed * np.cos(path) * np.exp(1j * heading) - wind) * (speed > 0)
        motion = (height, -speed * np.sin(path), over_ground, reading + random.normal(0, 0.2))
        angles = (roll, pitch, 0, wanted_roll, wanted_pitch, 0)
        rows.append((time, *motion, *angles, roll_rate, pitch_rate, *force, *commands, throttle))
    return np.array(rows).T


def as_dataflash(flown, rudder=None):
    times, height, sink, speed, airspeed, *rest = flown[:, ::2]
    names = ("Roll", "Pitch", "Yaw", "DesRoll", "DesPitch", "DesYaw")
    aileron, elevator, throttle = rest[11:]
    gps = {"Status": 3, "NSats": 14, "HDop": 0.8, "Spd": speed[::5], "VZ": sink[::5]}
    topics = {
        "STAT": (times[::5], {"Armed": 1, "isFlying": times[::5] > LAUNCH}),
        "MODE": ([START], {"Mode": 10, "ModeNum": 10}),
        "ATT": (times, dict(zip(names, np.degrees(rest[:6]), strict=True))),
        "IMU": (
            times,
            dict(zip(("GyrX", "GyrY", "AccX", "AccY", "AccZ"), rest[6:11], strict=True)),
        ),
        "AETR": (times, {"Ail": 4500 * aileron, "Elev": 4500 * elevator, "Thr": 100 * throttle}),
        "BARO": (times, {"Alt": height}),
        "XKF1": (times, {"VD": sink}),
        "ARSP": (times, {"Airspeed": airspeed}),
        "GPS": (times[::5], gps),
    }
    if rudder is not None:
        topics["AETR"][1]["Rudd"] = 4500 * rudder[::2]
    return writers.dataflash(
        topics, [(START, "AIRSPEED_MIN", LEAST)], [(START, "ArduPlane V4.5.0")]
    )


def as_ulog(flown):
    times, height, sink, speed, airspeed, *rest = flown[:, ::2]
    sensors = items("gyro_rad", rest[6:8]) | items("accelerometer_m_s2", rest[8:11])
    topics = {
        "vehicle_status": (times[::10], {"arming_state": 2, "nav_state": 3}),
        "vehicle_land_detected": ([START, LAUNCH], {"landed": [1, 0]}),
        "vehicle_attitude": (times, items("q", quaternion(np.array(rest[:3]).T))),
        "vehicle_attitude_setpoint": (times, items("q_d", quaternion(np.array(rest[3:6]).T))),
        "vehicle_local_position": (times, {"z": -height, "vz": sink, "vx": speed, "vy": 0}),
        "vehicle_torque_setpoint": (times, items("xyz", rest[11:13])),
        "vehicle_thrust_setpoint": (times, items("xyz", [rest[13], 0, 0])),
        "airspeed": (times, {"indicated_airspeed_m_s": airspeed}),
        "sensor_combined": (times, sensors),
    }
    return writers.ulog(topics, parameters={"MAV_TYPE": 1, "FW_AIRSPD_MIN": LEAST})
