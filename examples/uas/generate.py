"""Writes a made-up flight for uas.stx: python generate.py flight.csv

Four faults are injected:
  a weak climb under heavy load, which draws over 50 A from 100 to 145 s (V4, F1);
  a frozen barometer from 200 to 230 s (R3);
  a stall from 380 to 383 s (V2, R2);
  a message that leaves the queue at 500 s without being logged (SW1).
"""

import csv
import sys
from pathlib import Path

import numpy as np

RATE = 10
SECONDS = 780


def flight(faults: bool) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(2017)
    step = np.arange(SECONDS * RATE)
    time = step / RATE

    def during(start: float, end: float) -> np.ndarray:
        return (time >= start) & (time < end)

    def fault(start: float, end: float) -> np.ndarray:
        return during(start, end) & faults

    def noise(size: float) -> np.ndarray:
        return rng.normal(0, size, len(time))

    top = 330 if faults else 280
    alt = np.interp(time, [10, top, 400, 470, 600, 750], [0, 620, 620, 425, 425, 0])
    climb = np.gradient(alt, time) * 60
    baro = np.where(fault(200, 230), alt[200 * RATE], alt)
    engine = 22 + climb / 8 + 22 * fault(100, 145) + noise(0.3)
    commands = {10: "takeoff", 460: "loiter", 600: "land"}
    return {
        "time": time,
        "Altitude (ft)": alt,
        "Baro altitude (ft)": baro,
        "Climb (ft/min)": climb + noise(1.5),
        "Airspeed (kt)": 42 * during(8, 755) - 17 * fault(380, 383) + abs(noise(0.5)),
        "alpha": 2.5 + climb / 40 + 15 * fault(380, 383) + noise(0.1),
        "pitch_rate": noise(0.1),
        "roll_rate": noise(0.1),
        "yaw_rate": noise(0.1),
        "battery_volts": 25.5 - time / 400 - engine / 50,
        "battery_amps": engine + 2,
        "engine_amps": engine,
        "cmd": np.array([commands.get(moment, "none") for moment in time]),
        "link": np.full(len(time), "ok"),
        "sector_crossing": during(30, 450) & (step % (35 * RATE) == 0),
        "queued": step % 50 == 0,
        "logged": (step % 50 == 2) & ~fault(500, 501),
        "dequeued": step % 50 == 4,
    }


def generate(path: Path, faults: bool = True) -> None:
    columns = flight(faults)
    rounded = [each.round(3) if each.dtype.kind == "f" else each for each in columns.values()]
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*rounded, strict=True)])


if __name__ == "__main__":
    generate(Path(sys.argv[1]))
