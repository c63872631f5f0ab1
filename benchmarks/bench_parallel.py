"""200 requirements on one core and on two, in exported C and in batch.

These are wall times, the best of several rounds, so they need two idle cores.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from measuring import report

from stethos import Monitor, compile_spec

REQUIREMENTS = 200
SIGNALS = 8
STEPS = 500_000
SHAPES = [
    "x{a} > {limit} -> F[0, {window}] x{b} < {limit}",
    "G[0, {window}] lowpass(x{a}, {window} steps) < {limit}",
    "x{a} < {limit} U[0, {window}] x{b} > {limit}",
    "mean(x{a}, {window} steps) > {limit} -> O[0, {window}] x{b} < {limit}",
]


def specification() -> str:
    """Responses, filters, untils and past operators, in equal shares."""
    formulas = [
        SHAPES[i % len(SHAPES)].format(a=i % 7, b=i % SIGNALS, limit=20 + i / 4, window=5 + i)
        for i in range(REQUIREMENTS)
    ]
    inputs = ", ".join(f"x{i}" for i in range(SIGNALS))
    return f"RATE 10Hz; INPUT {inputs}: float; SPEC {'; '.join(formulas)};"


def exported_c(monitor: Monitor) -> None:
    with tempfile.TemporaryDirectory() as folder:
        compile_spec(monitor, folder, target="c", threads=2)
        subprocess.run(["make", "-s", "libstethos.a", "posix/team.o"], cwd=folder, check=True)
        loop = Path(__file__).resolve().with_name("team_loop.c")
        build = ["cc", "-O2", "-I.", loop, "posix/team.o", "libstethos.a", "-lm", "-pthread"]
        subprocess.run(build, cwd=folder, check=True)
        printed = subprocess.check_output(["./a.out", "300"], cwd=folder)
    one, two, whole, busier = map(float, printed.split())
    report("Exported C, two threads against one", one / two, "×", least=1.6)
    report("  one thread's CPU time over the busier of the two's", whole / busier, "×")


def batch(monitor: Monitor) -> float:
    rng = np.random.default_rng(0)
    data = {f"x{i}": 100 * rng.random(STEPS) for i in range(SIGNALS)}
    seconds: dict[int, list[float]] = {1: [], 2: []}
    for threads in [1, 2] * 12:
        start = time.perf_counter()
        monitor.run(data, threads=threads)
        seconds[threads].append(time.perf_counter() - start)
    return min(seconds[1]) / min(seconds[2])


def ceiling() -> float:
    """What this machine gives two processes that share nothing, against one."""
    spin = [sys.executable, "-c", "for _ in range(20_000_000): pass"]
    seconds: dict[int, list[float]] = {1: [], 2: []}
    for count in [1, 2] * 3:
        start = time.perf_counter()
        for process in [subprocess.Popen(spin) for _ in range(count)]:
            process.wait()
        seconds[count].append(time.perf_counter() - start)
    return 2 * min(seconds[1]) / min(seconds[2])


if __name__ == "__main__":
    compiled = Monitor.from_text(specification())
    report("Two independent processes against one", ceiling(), "×")
    exported_c(compiled)
    report("Batch, two threads against one", batch(compiled), "×", least=1.6)
