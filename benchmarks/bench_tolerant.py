"""The tolerant tracker and the closed loop on simulated telemetry, and their C."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measuring import ROOT, report

from stethos import Model, simulate

sys.path.insert(0, str(ROOT / "tests"))
from targets.diagnosers import CORTEX_M, build, compiled, planned, tracked, write_logs

RUNS = 200
STEPS = 6


GOAL = "(or (full (thrust (chamber a))) (full (thrust (chamber b))))"
KEEP = ["a.chamber.thrust!=weak", "b.chamber.thrust!=weak"]
SECONDS_AFTER_ALARM = 3


def agreement(what, model, folder, logs, expected, **aim):
    targets = {"host": []}
    if shutil.which("arm-none-eabi-gcc") and shutil.which("qemu-system-arm"):
        targets["Cortex-M4"] = CORTEX_M
    for target, settings in targets.items():
        build(model, folder, ["-B", *settings], **aim)
        answers = compiled(folder, logs, is_emulated=bool(settings))
        same = sum(answer == right for answer, right in zip(answers, expected, strict=True))
        report(
            f"{what}, {target}: logs with Python's answer", same, f"of {len(logs)}", least=len(logs)
        )


def speeds(what, model, folder, logs):
    """The first candidate of each log. Python and C are timed on the way."""
    rows = sum(len((folder / log).read_text().splitlines()) - 1 for log in logs)
    start = time.process_time()
    expected = [tracked(model, folder / log) for log in logs]
    report(f"{what}: a row in Python", (time.process_time() - start) / rows * 1e3, "ms")
    report(f"{what}: the C's memory", build(model, folder).needs["memory_bytes"], "bytes")
    start = sum(os.times()[2:4])
    subprocess.run(["./diagnose", *logs], cwd=folder, capture_output=True, check=False)
    report(f"{what}: a row in C", (sum(os.times()[2:4]) - start) / rows * 1e3, "ms", most=0.1)
    return expected


def wheels(folder):
    model = Model.from_file(ROOT / "examples" / "wheels" / "wheels.mpl")
    logs = write_logs(model, folder, RUNS, seed=0, steps=STEPS)
    agreement("wheels", model, folder, logs, speeds("wheels", model, folder, logs))


def thrusters(folder):
    model = Model.from_file(ROOT / "examples" / "thrusters" / "thrusters.mpl")
    simulation = simulate(model, folder, count=RUNS, goal=GOAL, keep=KEEP)
    counts = simulation.to_json()["loop"]
    report("runs in which the loop broke what it must keep", counts["keep_broken"], "", most=0.5)
    report("runs in which the fault broke it", counts["keep_lost_to_fault"], "")
    reach = counts["recoverable"]
    report("runs that regained the goal", counts["regained"], f"of {reach}", least=reach)
    report("runs with a false alarm", counts["false_alarm"], f"of {RUNS}", most=RUNS // 50)
    logs = []
    for path, run in simulation.loop.items():
        if run.detected_at:  # so that the log ends where a plan is needed
            lines = Path(path).read_text().splitlines(keepends=True)
            logs.append(f"{len(logs)}.csv")  # a semihosted command line is short
            kept = lines[: int(run.detected_at) + 2 + SECONDS_AFTER_ALARM]
            (folder / logs[-1]).write_text("".join(kept))
    plans = [planned(model, folder / log, GOAL, KEEP) for log in logs]
    expected = list(zip(speeds("thrusters", model, folder, logs), plans, strict=True))
    agreement("thrusters", model, folder, logs, expected, goal=GOAL, keep=KEEP)


if __name__ == "__main__":
    for measured in (wheels, thrusters):
        with tempfile.TemporaryDirectory() as name:
            measured(Path(name))
