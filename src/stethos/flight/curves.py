"""A flight's height, attitude, motors, battery, track and vibration, from the log's own samples."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from stethos.trace.flight.topics import TopicLog
from stethos.trace.trace import Samples

EARTH_RADIUS = 6_371_000.0
MAX_MOTORS = 12
SPECTRUM_SAMPLES = 256

# Columns in the order of preference, each with its factor to the unit that is shown.
_Columns = dict[str, float]
_DEGREES = 180 / np.pi
_HEIGHT: _Columns = {
    **dict.fromkeys(["CTUN.Alt", "POS.RelOriginAlt", "POS.RelAlt", "BARO.Alt"], 1.0),
    "vehicle_local_position.z": -1.0,
    "GLOBAL_POSITION_INT.relative_alt": 1e-3,
}
_HEIGHTS: dict[str, _Columns] = {
    "barometer": {"BARO.Alt": 1.0, "CTUN.BarAlt": 1.0, "vehicle_air_data.baro_alt_meter": 1.0},
    "GPS": {"GPS.Alt": 1.0, "vehicle_gps_position.altitude_msl_m": 1.0, "GPS_RAW_INT.alt": 1e-3},
}
_RANGE: _Columns = {"RFND.Dist": 1.0, "distance_sensor.current_distance": 1.0}
_SPEEDS: dict[str, _Columns] = {
    "ground": {"GPS.Spd": 1.0, "vehicle_gps_position.vel_m_s": 1.0, "VFR_HUD.groundspeed": 1.0},
    "air": {"ARSP.Airspeed": 1.0, "airspeed.indicated_airspeed_m_s": 1.0, "VFR_HUD.airspeed": 1.0},
}
_SURFACES: dict[str, _Columns] = {
    "aileron": {"AETR.Ail": 1 / 45, "vehicle_torque_setpoint.xyz[0]": 100},
    "elevator": {"AETR.Elev": 1 / 45, "vehicle_torque_setpoint.xyz[1]": 100},
    "throttle": {"AETR.Thr": 1.0, "vehicle_thrust_setpoint.xyz[0]": 100, "VFR_HUD.throttle": 1.0},
}
_RATES: dict[str, _Columns] = {
    f"{name} rate": dict.fromkeys([f"IMU.Gyr{axis}", f"force.rate_{axis.lower()}"], _DEGREES)
    for name, axis in (("roll", "X"), ("pitch", "Y"))
}
_FORCES: dict[str, _Columns] = {
    axis: {f"IMU.Acc{axis.upper()}": 1.0, f"force.peak_{axis}": 1.0} for axis in "xyz"
}
_VIBRATIONS: dict[str, _Columns] = {
    **{axis: {f"VIBE.Vibe{axis.upper()}": 1, f"VIBRATION.vibration_{axis}": 1} for axis in "xyz"},
    **{f"IMU {i}": {f"vehicle_imu_status[{i}].accel_vibration_metric": 1} for i in range(4)},
}
_STICKS: dict[str, _Columns] = {
    f"channel {n}": {f"RCIN.C{n}": 1, f"input_rc.values[{n - 1}]": 1, f"RC_CHANNELS.chan{n}_raw": 1}
    for n in range(1, 5)
}
_ANGLES: dict[str, tuple[_Columns, _Columns]] = {
    axis: (
        {f"ATT.{axis.title()}": 1.0, f"ATTITUDE.{axis}": _DEGREES},
        {f"ATT.Des{axis.title()}": 1.0, f"NAV_CONTROLLER_OUTPUT.nav_{axis}": 1.0},
    )
    for axis in ("roll", "pitch")
}
_QUATERNIONS = ("vehicle_attitude.q", "vehicle_attitude_setpoint.q_d")
_VOLTS: _Columns = dict.fromkeys(["BAT.Volt", "CURR.Volt", "battery_status.voltage_v"], 1.0)
_AMPERES: _Columns = dict.fromkeys(["BAT.Curr", "CURR.Curr", "battery_status.current_a"], 1.0)
_POSITIONS = [
    ("POS.Lat", "POS.Lng", 1.0),
    ("GPS.Lat", "GPS.Lng", 1.0),
    ("vehicle_global_position.lat", "vehicle_global_position.lon", 1.0),
    ("vehicle_gps_position.lat", "vehicle_gps_position.lon", 1e-7),
    ("GLOBAL_POSITION_INT.lat", "GLOBAL_POSITION_INT.lon", 1e-7),
]
_ACCELERATIONS = [
    ["IMU.AccX", "IMU.AccY", "IMU.AccZ"],
    [f"sensor_combined.accelerometer_m_s2[{i}]" for i in range(3)],
    ["HIGHRES_IMU.xacc", "HIGHRES_IMU.yacc", "HIGHRES_IMU.zacc"],
]


class Curve(NamedTuple):
    """Values over seconds or, in a spectrum, over hertz."""

    x: Samples
    values: Samples


class Track(NamedTuple):
    """Metres from the first position."""

    times: Samples
    east: Samples
    north: Samples
    degrees: tuple[Samples, Samples] | None = None  # latitudes and longitudes, where it has those


def quantities(log: TopicLog) -> Iterator[tuple[str, dict[str, Curve]]]:
    """Each quantity that the log has, with its unit, and its curves by name."""
    motors = {f"motor {i + 1}": _first(log, {f"motor[{i}].output": 100}) for i in range(MAX_MOTORS)}
    speeds = {f"motor {i + 1}": {f"esc[{i}].rpm": 1.0} for i in range(MAX_MOTORS)}
    # Old firmware logs centivolts and centiamperes, and the vehicle's survey knows which.
    survey = _first(log, {"vehicle.volt_scale": 1.0})
    scale = 1.0 if survey is None else float(survey.values[-1])
    by_title: dict[str, dict[str, Curve | None]] = {
        "height (m)": _heights(log),
        "roll (°)": _attitude(log, "roll"),
        "pitch (°)": _attitude(log, "pitch"),
        "motors (%)": motors,
        "ESC speed (rpm)": _curves(log, speeds),
        "surfaces (%)": _curves(log, _SURFACES) if log.vehicle().type == "plane" else {},
        "rates (°/s)": _curves(log, _RATES),
        "speed (m/s)": _curves(log, _SPEEDS),
        "sticks (µs)": _curves(log, _STICKS),
        "force (m/s²)": _curves(log, _FORCES),
        "vibration": _curves(log, _VIBRATIONS),
        "battery (V)": {"voltage": _battery(log, _VOLTS, scale, "voltage_battery", 1e-3)},
        "current (A)": {"current": _battery(log, _AMPERES, scale, "current_battery", 1e-2)},
    }
    for title, curves in by_title.items():
        if present := {name: curve for name, curve in curves.items() if curve is not None}:
            yield title, present


def _first(log: TopicLog, columns: _Columns) -> Curve | None:
    for name, factor in columns.items():
        column = log.find(name)
        if column is not None:
            times, values = log.samples(column)
            if np.isfinite(values := values.astype(float) * factor).any():
                return Curve(times, values)
    return None


def _curves(log: TopicLog, columns: dict[str, _Columns]) -> dict[str, Curve | None]:
    return {name: _first(log, sources) for name, sources in columns.items()}


def _heights(log: TopicLog) -> dict[str, Curve | None]:
    """Each source of height. Those that count from the sea start at 0, and 0 is no reading."""
    curves = {"height": _first(log, _HEIGHT), "rangefinder": _first(log, _RANGE)}
    for name, curve in _curves(log, _HEIGHTS).items():
        if curve is not None and curve.values.any():
            times, values = (samples[curve.values != 0] for samples in curve)
            curves[name] = Curve(times, values - np.median(values[:5]))
    return curves


def _battery(
    log: TopicLog, columns: _Columns, scale: float, field: str, factor: float
) -> Curve | None:
    if logged := _first(log, dict.fromkeys(columns, scale)):
        return logged
    sent = _first(log, {f"SYS_STATUS.{field}": 1.0})
    if sent is None:
        return None
    is_unknown = np.isin(sent.values, [-1, 65535])  # MAVLink's markers
    return (
        None
        if is_unknown.all()
        else Curve(sent.x, np.where(is_unknown, np.nan, sent.values) * factor)
    )


def _attitude(log: TopicLog, axis: str) -> dict[str, Curve | None]:
    pairs = zip((axis, "its target"), _ANGLES[axis], _QUATERNIONS, strict=True)
    return {
        name: _first(log, columns) or _euler(log, topic, axis) for name, columns, topic in pairs
    }


def _euler(log: TopicLog, quaternion: str, axis: str) -> Curve | None:
    parts = [own for i in range(4) if (own := _first(log, {f"{quaternion}[{i}]": 1.0}))]
    if len(parts) < 4:
        return None
    w, x, y, z = (part.values for part in parts)
    if axis == "roll":
        angle = np.arctan2(2 * (w * x + y * z), 1 - 2 * (x * x + y * y))
    else:
        angle = np.arcsin(np.clip(2 * (w * y - z * x), -1, 1))
    return Curve(parts[0].x, np.degrees(angle))


def track(log: TopicLog) -> Track | None:
    """The path over the ground, from the times that have a position."""
    for latitude_name, longitude_name, factor in _POSITIONS:
        latitude = _first(log, {latitude_name: factor})
        longitude = _first(log, {longitude_name: factor})
        if not (latitude and longitude):
            continue
        is_fixed = (np.abs(latitude.values) > 1e-6) & np.isfinite(longitude.values)
        if is_fixed.sum() > 1:
            north = np.radians(latitude.values[is_fixed])
            east = np.unwrap(np.radians(longitude.values[is_fixed]))
            metres_east = (east - east[0]) * EARTH_RADIUS * np.cos(north[0])
            degrees = latitude.values[is_fixed], longitude.values[is_fixed]
            return Track(
                latitude.x[is_fixed], metres_east, (north - north[0]) * EARTH_RADIUS, degrees
            )
    north_of_origin = _first(log, {"vehicle_local_position.x": 1.0})
    east_of_origin = _first(log, {"vehicle_local_position.y": 1.0})
    if north_of_origin and east_of_origin and np.nanmax(np.abs(east_of_origin.values)) > 0:
        return Track(*east_of_origin, north_of_origin.values)
    return None


def spectra(log: TopicLog) -> dict[str, Curve]:
    """Each axis's acceleration while armed, in m/s² per root hertz, by Welch's method."""
    for names in _ACCELERATIONS:
        curves = {axis: _first(log, {name: 1.0}) for axis, name in zip("xyz", names, strict=True)}
        by_axis = {
            axis: spectrum(curve, log.vehicle().armed) for axis, curve in curves.items() if curve
        }
        if present := {axis: powers for axis, powers in by_axis.items() if powers}:
            return present
    return {}


def spectrum(curve: Curve, armed: Iterable[tuple[float, float]]) -> Curve | None:
    """The amplitude density over these times, or None if they are too short or uneven."""
    is_armed = np.zeros(len(curve.x), bool)
    for first, last in armed:
        is_armed |= (first <= curve.x) & (curve.x <= last)
    whole = is_armed.sum() // SPECTRUM_SAMPLES * SPECTRUM_SAMPLES
    times, values = (values[is_armed][:whole].reshape(-1, SPECTRUM_SAMPLES) for values in curve)
    if not whole or (period := float(np.median(np.diff(times)))) <= 0:
        return None
    # A block with a gap in it has no one rate.
    is_even = np.isclose(np.ptp(times, axis=1), period * SPECTRUM_SAMPLES, rtol=0.1, atol=0)
    blocks = values[is_even & np.isfinite(values).all(axis=1)]
    if not len(blocks):
        return None
    window = np.hanning(SPECTRUM_SAMPLES)
    powers = np.abs(np.fft.rfft((blocks - blocks.mean(axis=1, keepdims=True)) * window)) ** 2
    density = 2 * powers.mean(axis=0) * period / (window**2).sum()
    return Curve(np.fft.rfftfreq(SPECTRUM_SAMPLES, period)[1:], np.sqrt(density[1:]))
