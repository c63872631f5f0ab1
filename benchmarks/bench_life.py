"""Remaining life on NASA's turbofans and the IMS bearings, and trends on real battery cells."""

from hashlib import sha256

import numpy as np
import pandas as pd
from measuring import DATA, cpu_seconds, report

import stethos

NAMES = ("remaining", "remaining_low", "remaining_high")
HORIZON = 125  # cycles, at which the literature caps both estimates and truths


def turbofans(folder, most):
    """Each test unit is judged at its last row."""

    def learn():
        options = {"by": "unit", "horizon": HORIZON, "reading": stethos.ReadOptions(time="cycle")}
        return stethos.learn(folder / "train.csv.gz", to_failure=True, **options).product.monitor

    report(f"{folder.name}: learning", *cpu_seconds(learn, rounds=1), "s", most=20)
    monitor = learn()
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
    turbofans(DATA / "life/turbofan-2", most=11.0)
    bearings()
    cells()
