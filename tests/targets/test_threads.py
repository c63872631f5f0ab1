import subprocess
from pathlib import Path

import numpy as np
import pytest
from targets import cases

from stethos import Monitor, compile_spec
from stethos.spec.slices import shares


@pytest.mark.parametrize("seed", [None, *range(6)])
def test_threads_change_no_result(seed):
    case = cases.altimeter_case() if seed is None else cases.random_case(seed, 300)
    one = case.monitor.run(case.data, case.end, chunk_steps=64)
    three = case.monitor.run(case.data, case.end, chunk_steps=64, threads=3)
    np.testing.assert_equal(three.to_json(), one.to_json())


def test_shares_are_equal_in_work_and_not_in_instructions():
    comparisons = "".join(f"x > {limit};" for limit in range(6))
    monitor = Monitor.from_text(f"INPUT x: float; SPEC lowpass(x, 9 steps) > 0; {comparisons}")
    assert shares(monitor.program, 2) == [[0], [1, 2, 3, 4, 5, 6]]


@cases.needs("cc", "make")
def test_a_team_in_c_gives_the_verdicts_of_one_monitor(tmp_path):
    compile_spec(cases.random_case(1).monitor, tmp_path, target="c", threads=3)
    assert "#define PARTS 3" in (tmp_path / "posix/parts.h").read_text()
    targets = ["posix/team.o", "libstethos.a"]
    subprocess.run(["make", "-s", "CFLAGS=-O0", *targets], cwd=tmp_path, check=True)
    loop = Path(__file__).parents[2] / "benchmarks/team_loop.c"
    subprocess.run(["cc", "-I.", loop, *targets, "-lm", "-pthread"], cwd=tmp_path, check=True)
    assert subprocess.run(["./a.out", "2"], cwd=tmp_path).returncode == 0
