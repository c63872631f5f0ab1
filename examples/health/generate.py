"""Writes made-up telemetry with one fault, or none: python generate.py EXAMPLE FAULT FILE.csv

altimeter   laser, baro
fluxgate    Sensor, TransmitError, TransmitOverrun, ReceiveOverrun, ReceiveUnderrun
gps         spoofed, jammed
"""

import csv
import sys
from pathlib import Path

import numpy as np

SECONDS = 600
ONSET = 410


def frozen(values: np.ndarray, where: np.ndarray) -> np.ndarray:
    return np.where(where, values[where.argmax()], values)


def altimeter(fault: str, rng: np.random.Generator) -> dict[str, np.ndarray]:
    time = np.arange(0, SECONDS, 0.1)
    climb = np.where(time % 150 < 90, 1.5, -1.8)
    height, late = 50 + np.cumsum(climb) / 10, time >= ONSET
    return {
        "time": time,
        "baro": frozen(height + rng.normal(0, 0.15, len(time)), late & (fault == "baro")),
        "laser": frozen(height + rng.normal(0, 0.1, len(time)), late & (fault == "laser")),
        "climb": climb + rng.normal(0, 0.5, len(time)),
    }


def fluxgate(fault: str, rng: np.random.Generator) -> dict[str, np.ndarray]:
    time = np.arange(SECONDS)
    late = time >= ONSET
    turn_rate, reference = 0.2 * np.sin(time / 7), 0.5 + 0.3 * np.sin(time / 150)
    repeats = late & (fault in ("Sensor", "ReceiveUnderrun"))
    bad = {"TransmitError": late & (time % 7 == 0), "ReceiveOverrun": late * (time - ONSET) // 10}
    loses = late & (fault in ("TransmitOverrun", "ReceiveOverrun"))
    return {
        "time": time,
        "packets": rng.integers(64, 66, SECONDS) - 12 * loses,
        "bad_packets": 1 * bad.get(fault, time == 100),
        "turn_rate": turn_rate,
        "field_change": np.where(repeats, 0, turn_rate / 2),
        "field": frozen(reference + rng.normal(0, 0.005, SECONDS), repeats),
        "reference": reference,
    }


def gps(fault: str, rng: np.random.Generator) -> dict[str, np.ndarray]:
    time = np.arange(0, SECONDS, 0.2)
    speed = 12 + 3 * np.sin(time / 20)
    spoofed, jammed = ((time >= ONSET) & (fault == each) for each in ("spoofed", "jammed"))
    pulled = spoofed * (15 + 2.5 * (time - ONSET))
    return {
        "time": time,
        "gps_north": np.cumsum(speed) / 5 + pulled + rng.normal(0, 0.5 + 2 * jammed),
        "inertial_speed": speed + rng.normal(0, 0.2, len(time)),
        "signal": 42 + 10 * spoofed - 15 * jammed + rng.normal(0, 1, len(time)),
        "satellites": 11 - 7 * jammed,
    }


def generate(example: str, fault: str, path: Path) -> None:
    make = {"altimeter": altimeter, "fluxgate": fluxgate, "gps": gps}[example]
    columns = make(fault, np.random.default_rng(2014))
    rows = zip(*(values.round(3) for values in columns.values()), strict=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([columns, *rows])


if __name__ == "__main__":
    generate(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
