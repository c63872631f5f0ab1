"""The monitor on the standard workload, beside sentil and reelay."""

import json
import sys
import tempfile
from pathlib import Path

import duckdb
import numpy as np
import reelay
import sentil
import workload
from measuring import STETHOS, cpu_seconds, process_costs, report

from stethos import Monitor

STEPS = 1_000_000
ONLINE_STEPS = 200_000
RATE = "M formula-steps/s"


def offline(label: str, formulas: list[str], data: dict[str, np.ndarray]) -> None:
    monitor = Monitor.from_text(workload.specification(formulas))
    peer = workload.sentil_offline(formulas, data)
    for outcome, robustness in zip(monitor.run(data).values(), peer(), strict=True):
        inside = slice(1000, -1000)
        assert (outcome.verdicts[inside] == (robustness[inside] > 0)).all(), outcome
    ours, theirs = cpu_seconds(lambda: [each.counts for each in monitor.run(data).values()], peer)
    report(f"{label}: Monitor.run", len(formulas) * STEPS / ours / 1e6, RATE)
    report(f"{label}: sentil offline (robustness)", len(formulas) * STEPS / theirs / 1e6, RATE)
    report(f"{label}: Monitor.run against sentil", theirs / ours, "x", least=100)


def robustness(label: str, formulas: list[str], data: dict[str, np.ndarray]) -> None:
    """Like for like: both take the flags as numbers, and compare them with 0.5."""
    numbers = {name: values.astype(float) for name, values in data.items()}
    requirements = "".join(f"{workload.with_numeric_flags(formula)};" for formula in formulas)
    monitor = Monitor.from_text(f"INPUT {', '.join(numbers)}: float; SPEC {requirements}")
    peer = workload.sentil_offline(formulas, data)

    def job() -> list[np.ndarray]:
        return [outcome.robustness for outcome in monitor.run(numbers, "finite").values()]

    for ours, theirs in zip(job(), peer(), strict=True):
        np.testing.assert_array_equal(ours, theirs)
    ours, theirs = cpu_seconds(job, peer)
    report(f"{label}: verdicts and robustness against sentil", theirs / ours, "x", least=10)


def online(label: str, formulas: list[str], data: dict[str, np.ndarray]) -> None:
    columns = [values[:ONLINE_STEPS].tolist() for values in data.values()]
    rows = [dict(zip(data, row, strict=True)) for row in zip(*columns, strict=True)]
    as_floats = [{name: float(value) for name, value in row.items()} for row in rows]
    monitor = Monitor.from_text(workload.specification(formulas))

    def with_stethos() -> None:
        stream = monitor.stream()
        for row in rows:
            stream.step(row)
        stream.close()

    def with_sentil() -> None:
        bank = sentil.MultiMonitor()
        for i, formula in enumerate(formulas):
            bank.add(str(i), workload.for_sentil(formula))
        for time, row in enumerate(as_floats):
            bank.update(time, row)

    def with_reelay() -> None:
        bank = [reelay.discrete_timed_monitor(workload.for_reelay(each)) for each in formulas]
        for row in rows:
            for each in bank:
                each.update(row)

    jobs = {"step": with_stethos, "sentil online": with_sentil}
    if formulas is workload.PAST:  # reelay has no future operators
        jobs["reelay online"] = with_reelay
    seconds = cpu_seconds(*jobs.values(), rounds=2)
    for name, each in zip(jobs, seconds, strict=True):
        report(f"{label}: {name}", len(formulas) * ONLINE_STEPS / each / 1e6, RATE)
    report(f"{label}: step against sentil", seconds[1] / seconds[0], "x", least=10)


def windows() -> None:
    def job(bound: int):
        monitor = Monitor.from_text(f"INPUT q: bool; SPEC F[0,{bound}] q;")
        rows = [{"q": False}] * 2_000_000
        return lambda: sum(map(len, map(monitor.stream().step, rows)))

    short, long = cpu_seconds(job(10), job(1_000_000))
    report("a step of F[0,1000000] against F[0,10]", long / short, "x", most=1.2)


def command(folder: Path) -> None:
    spec = folder / "past.stx"
    spec.write_text(workload.specification(workload.PAST))
    small, large = folder / "small.csv", folder / "large.csv"
    for path, steps in ((small, STEPS), (large, 10 * STEPS)):
        columns = {k: v * 1 for k, v in workload.signals(steps).items()}
        duckdb.connect().register("columns", columns).table("columns").write_csv(str(path))
    # Where pandas is installed DuckDB may import it, which would flatter the ratio.
    reading = "import sys; sys.modules['pandas'] = None; import duckdb; "
    reading += "duckdb.read_csv(sys.argv[1]).fetchnumpy()"
    bare, table, as_json, piped = process_costs(
        [sys.executable, "-c", reading, small],
        [STETHOS, "monitor", spec, small],
        [STETHOS, "monitor", spec, small, "--json"],
        ["/bin/sh", "-c", 'cat "$2" | "$0" monitor "$1" -', STETHOS, spec, small],
    )
    (tenfold,) = process_costs([STETHOS, "monitor", spec, large], rounds=3)
    report("a process that only reads the CSV with DuckDB", bare.seconds, "s")
    report("stethos monitor against that", table.seconds / bare.seconds, "x", most=1.1)
    report("stethos monitor --json against that", as_json.seconds / bare.seconds, "x", most=1.4)
    report("the CSV through a pipe against the file, in CPU", piped.cpu / table.cpu, "x", most=2)
    report("ten times the rows: time", tenfold.seconds / table.seconds, "x", most=11)
    report("ten times the rows: peak memory", tenfold.megabytes, "MB", most=400)


def wide_json(folder: Path, width: int) -> float:
    """The peak megabytes for 1,000 rows of this many keys."""
    keys = [f"k{i}" for i in range(width)]
    rows = np.random.default_rng(0).random((1000, len(keys))).tolist()
    log, spec = folder / "wide.jsonl", folder / "wide.stx"
    log.write_text("".join(json.dumps(dict(zip(keys, row, strict=True))) + "\n" for row in rows))
    spec.write_text(f"INPUT {', '.join(keys)}: float; SPEC {''.join(f'{k} < 2;' for k in keys)}")
    (cost,) = process_costs([STETHOS, "monitor", spec, log], rounds=1)
    return cost.megabytes


if __name__ == "__main__":
    data = workload.signals(STEPS)
    for label, formulas in (("past", workload.PAST), ("future", workload.FUTURE)):
        offline(label, formulas, data)
        robustness(label, formulas, data)
        online(label, formulas, data)
    windows()
    with tempfile.TemporaryDirectory() as folder:
        command(Path(folder))
        narrow, middle, wide = (wide_json(Path(folder), width) for width in (150, 300, 600))
    report("JSON lines, 150 keys by 1,000 rows: peak memory", narrow, "MB", most=300)
    report("  each further key, up to 300", (middle - narrow) / 150, "MB")
    report("  each further key, up to 600", (wide - middle) / 300, "MB")
