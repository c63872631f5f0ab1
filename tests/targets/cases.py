"""Specifications and samples on which every target must agree with Python."""

import random
import re
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from monitor import definition as d

from stethos import Monitor
from stethos.report.exports import step_table

ALTIMETER = Path(__file__).parents[2] / "examples/health/altimeter.stx"
NUMERIC = [
    "x > 0.1",
    "-0.3 <= x - 2 * y < 1.7",
    "rate(mean(x, 0.3s)) >= y / 3",
    "abs(x * y) > 0.77 || max(x, 0.4s) < min(y, 3 steps)",
    "if(p, x, prev(0.5, y)) == 0.25",
    "count(O[1,2] q, 0.5s) + (TAU & 1) > 3",
    "known(y) && !LAST && 0.1 != min(x, -y)",
]


def needs(*programs):
    missing = [each for each in programs if not shutil.which(each)]
    return pytest.mark.skipif(bool(missing), reason=f"{', '.join(missing)} is not installed")


class Case(NamedTuple):
    monitor: Monitor
    data: dict
    end: str

    def expected(self):
        """Each requirement's verdicts as letters, and each posterior's values."""
        (table,) = step_table(self.monitor.run(self.data, self.end))
        names = [each.name for each in self.monitor.program.requirements]
        letters = ["".join("?" if v != v else "FT"[int(v)] for v in table[name]) for name in names]
        return letters, [values for name, values in table.items() if "." in name]

    def csv(self):
        rows = zip(*(values.tolist() for values in self.data.values()), strict=True)
        return "\n".join(",".join(map(str, row)) for row in [self.data, *rows]) + "\n"


def random_case(seed, steps=40):
    """Its numbers are multiples of 1/4, which every target holds exactly."""
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    formulas = [d.text(d.random_formula(rng, 3, range(6))) for _ in range(4)]
    formulas += [f"{rng.choice(d.UNARY)}[0,1] ({NUMERIC[(2 * seed + i) % 7]})" for i in range(2)]
    text = "RATE 10Hz; INPUT p, q, r: bool; x, y: float; SPEC " + ";".join(formulas) + ";"
    data = d.samples(d.random_trace(rng, steps, 0.15))
    for name in "xy":
        data[name] = np.where(
            numbers.random(steps) < 0.05, np.nan, numbers.integers(-6, 7, steps) / 4
        )
    return Case(Monitor.from_text(text), data, rng.choice(["open", "finite"]))


def altimeter_case(steps=50):
    height = np.cumsum(np.random.default_rng(0).integers(-40, 60, (2, steps)), axis=1) / 64
    laser = np.where(np.arange(steps) < 24, height[1], height[1, 24])
    data = {"baro": height[0], "laser": laser, "climb": np.diff(height[0], prepend=0)}
    return Case(Monitor.from_file(ALTIMETER), data, "open")


def check_printed(case, printed):
    """Compares what the exported C program printed."""
    letters, posteriors = case.expected()
    found = [""] * len(letters)
    for number, last, verdict in re.findall(r"^(\d+):(\d+),(.)", printed, re.M):
        found[int(number)] = found[int(number)].ljust(int(last) + 1, verdict)
    assert found == [each.rstrip("?") for each in letters]
    values = np.array(re.findall(r"^Health \S+ \S+ (\S+)", printed, re.M), float)
    np.testing.assert_allclose(values, np.transpose(posteriors).ravel(), rtol=1e-12)
