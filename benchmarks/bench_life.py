"""Remaining life on NASA's turbofans and the IMS bearings, and trends on real battery cells."""

from hashlib import sha256

import numpy as np
import pandas as pd
from measuring import DATA, cpu_seconds, report

import stethos

NAMES = ("remaining", "remaining_low", "remaining_high")
HORIZON = 125  # cycles, at which the literature caps both estimates and truths


def learn(lives):
    options = {"by": "unit", "horizon": HORIZON, "reading": stethos.ReadOptions(time="cycle")}
    return stethos.learn(lives, to_failure=True, **options).product.monitor


def turbofans(folder, most):
    """Each test unit is judged at its last row."""
    lives = folder / "train.csv.gz"
    report(f"{folder.name}: learning", *cpu_seconds(lambda: learn(lives), rounds=1), "s", most=20)
    monitor = learn(lives)
    units = pd.read_csv(folder / "test.csv.gz").groupby("unit")
    answers = pd.DataFrame([monitor.run(rows).measures for _, rows in units]).clip(upper=HORIZON)
    truth = pd.read_csv(folder / "truth.csv").remaining.clip(upper=HORIZON)
    is_inside = truth.between(answers.remaining_low, answers.remaining_high)
    is_aside = np.array([sha256(str(unit).encode()).digest()[0] % 3 == 0 for unit, _ in units])
    for part, chosen in (("set aside", is_aside), ("the rest", ~is_aside), ("all", truth >= 0)):
        error = np.sqrt(((answers.remaining - truth)[chosen] ** 2).mean(skipna=False))
        report(f"  {part}: RMSE", error, "cycles", **({"most": most} if part == "all" else {}))
        report("    inside the interval", 100 * is_inside[chosen].mean(), "%")
    report("  its mean width", (answers.remaining_high - answers.remaining_low).mean(), "cycles")


def paces(folder):
    """A third of the training units are left out, and made to wear in other ways."""
    lives = pd.read_csv(folder / "train.csv.gz")
    monitor = learn(lives[lives.unit % 3 > 0])
    units = [rows for _, rows in lives[lives.unit % 3 == 0].groupby("unit")]
    trips = []  # for each unit, the life that is left at each row where a requirement trips
    for unit in units:
        is_low = monitor.definitions(unit, monitor.run(unit))["remaining_low"] <= 20
        trips.append(len(unit) - 1 - np.flatnonzero(np.diff(is_low.astype(int), prepend=0) == 1))
    report("  remaining_low > 20 trips twice", 100 * np.mean([len(x) > 1 for x in trips]), "%")
    report("    with over 75 left", 100 * np.mean([x[0] > 75 for x in trips]), "%")
    report("    the median life left", np.median([x[0] for x in trips]), "cycles")
    # The share of its life at which a unit is first seen and changes its pace, and that pace.
    ways = [(0, 0, pace) for pace in (1 / 3, 1, 1.5, 2, 3, 6, 12)]
    for start, change, pace in [*ways, (0, 0.5, 2), (0, 0.5, 3), (0, 0.5, 6), (0.5, 0.5, 1)]:
        for worn in (0.7, 0.85, 0.95):
            is_too_long = []
            for unit in units:
                stages = np.append(
                    np.arange(start, change, 1 / len(unit)), np.arange(change, 1, pace / len(unit))
                )
                rows = (stages[stages < worn] * len(unit) + 1e-6).astype(int)
                log = unit.iloc[rows].assign(cycle=np.arange(1, len(rows) + 1))
                low = monitor.run(log).measures["remaining_low"]
                is_too_long.append(low is not None and low > len(stages) - len(rows))
            way = f"seen from {start:.0%}, at {pace:.2g}x from {change:.0%}, {worn:.0%} worn"
            report(f"  {way}: too long", 100 * np.mean(is_too_long), "%")


def bearings():
    """The runs differ in their channels, so each is taken by its strongest."""
    runs = {}
    for path in sorted(DATA.glob("life/bearings/*.csv")):
        table = pd.read_csv(path).select_dtypes("number").set_index("time")
        runs[path.stem] = table.max(axis=1).rename("vibration").reset_index()
    for name, run in runs.items():
        others = [other for other in runs.values() if other is not run]
        monitor = stethos.learn(others, to_failure=True).product.monitor
        _, low, high = map(monitor.definitions(run, monitor.run(run)).get, NAMES)
        truth, is_decided = run.time.iloc[-1] - run.time, np.isfinite(low)
        report(f"Bearing run {name}, left out: rows decided", 100 * is_decided.mean(), "%")
        if is_decided.any():
            report("  inside the interval", 100 * truth.between(low, high)[is_decided].mean(), "%")
            report("  its median width", np.nanmedian(high - low) / 3600, "h")


def cells(window=30):
    """Each prediction of when a cell will fall to 80% of its first capacity."""
    predictions = []
    for _, cell in pd.read_csv(DATA / "battery/capacity_by_cycle.csv").groupby("battery"):
        capacity = cell.capacity_Ah[cell.capacity_Ah > 0.5].to_numpy()  # the rest were cut short
        limit = 0.8 * capacity[:3].mean()
        log = {"x": capacity[: (capacity < limit).argmax()]}
        if len(log["x"]) > window:
            monitor = stethos.Monitor.from_text(
                f"INPUT x: float; DEFINE end := time_to(x < {limit}, {window} steps);"
                "low := end.low; high := end.high; SPEC low > 0;"
            )
            ends = pd.DataFrame(monitor.definitions(log, monitor.run(log)))
            predictions.append(ends.assign(truth=len(ends) - ends.index).dropna())
    ends = pd.concat(predictions)
    is_inside = ends.truth.between(ends.low, ends.high)
    report(
        f"{len(ends)} trends of cells: inside the interval", 100 * is_inside.mean(), "%", least=80
    )
    report("  with an upper end", 100 * np.isfinite(ends.high).mean(), "%")


if __name__ == "__main__":
    turbofans(DATA / "life/turbofan-1", most=10.5)
    paces(DATA / "life/turbofan-1")
    turbofans(DATA / "life/turbofan-2", most=11.0)
    paces(DATA / "life/turbofan-2")
    bearings()
    cells()
