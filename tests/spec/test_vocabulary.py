"""Edges, latches, timers and statistics: against their definitions, and alike in every engine."""

import math
import subprocess

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from stethos import Monitor, Trace
from stethos.targets.c_export import export_c
from stethos.targets.compilation import compile_spec

N = 201
RNG = np.random.default_rng(8)
X = 1e4 + np.round(np.cumsum(RNG.normal(size=N)))
C = np.repeat(RNG.random(N) < 0.5, RNG.integers(1, 5, N))[:N]
STEPS = np.arange(N)
HEAD = "RATE 10Hz; INPUT x: float; c: bool;"


def windowed(function, x, width):
    return np.r_[[np.nan] * (width - 1), function(sliding_window_view(x, width), axis=1)]


def so_far(function, x=X):
    return np.array(
        [function(x[: i + 1][C[: i + 1]]) if C[: i + 1].any() else np.nan for i in STEPS]
    )


def rms(x, axis=None):
    return np.sqrt(np.mean(x**2, axis=axis))


EXPECTED = {
    "if(rise(c), 1, 0)": np.r_[0, C[1:] & ~C[:-1]],
    "if(fall(c), 1, 0)": np.r_[0, ~C[1:] & C[:-1]],
    "if(Y c, 1, 0)": np.r_[0, C[:-1]],
    "if(delay(c, 0.3s), 1, 0)": np.r_[0, 0, 0, C[:-3]],
    "if(changed(x), 1, 0)": np.diff(X, prepend=X[0]) != 0,
    "if(latch(c), 1, 0)": np.cumsum(C) > 0,
    "if(latch(TAU == 3, TAU == 9), 1, 0)": (STEPS >= 3) & (STEPS < 9),
    "change(x)": np.diff(X, prepend=X[0]),
    "delay(x, 0.3s)": np.r_[[np.nan] * 3, X[:-3]],
    "latch(x, c)": so_far(lambda x: x[-1]),
    "first(x, c)": so_far(lambda x: x[0]),
    "time_since(c)": (STEPS - so_far(max, STEPS)) / 10,
    "duration(c)": [
        max(0, i - 1 - max(STEPS[: i + 1][~C[: i + 1]], default=-1)) / 10 for i in STEPS
    ],
    "integral(x)": np.r_[0, np.cumsum(X[1:])] / 10,
    "integral(x, c)": np.r_[0, np.cumsum((X * C)[1:])] / 10,
    "integral(x, 0.5s)": windowed(np.sum, X, 5) / 10,
    "median(x, 1 step)": X,
    "median(x, 0.5s)": windowed(np.median, X, 5),
    "median(x, 2s)": windowed(np.median, X, 20),
    "rms(x, 1s)": windowed(rms, X, 10),
    "sum(x, 1s)": windowed(np.sum, X, 10),
    "rms(x, c)": so_far(rms),
    "std(x, c)": so_far(np.std),
    "sum(x, c)": so_far(np.sum),
    "argmax({10001, x, 9999})": np.where(X > 10001, 1, 0),
    "argmin(10001, x, 9999)": np.where(X <= 9999, 1, 2),
}


def values(expression, log):
    monitor = Monitor.from_text(f"{HEAD} DEFINE y := {expression}; SPEC c || x > 0;")
    return monitor.definitions(log, monitor.run(log))["y"]


@pytest.mark.parametrize("expression", EXPECTED)
def test_against_the_definition(expression):
    found = values(expression, {"x": X, "c": C})
    np.testing.assert_allclose(found, EXPECTED[expression], atol=1e-9)


def test_a_stream_and_exported_c_give_the_batch_values(tmp_path):
    """Each block is compared with a column that holds what the batch engine gave."""
    log = {"x": np.where(STEPS % 67 == 0, np.nan, X), "c": np.where(STEPS % 41 == 1, np.nan, C)}
    log |= {f"y{i}": values(expression, dict(log)) for i, expression in enumerate(EXPECTED)}
    text = HEAD + "".join(
        f"INPUT y{i}: float; SPEC if(known(y{i}), y{i} == {expression}, !known({expression}));"
        for i, expression in enumerate(EXPECTED)
    )
    monitor = Monitor.from_text(text)
    assert {own.counts for own in monitor.run(log, chunk_steps=7).values()} == {(N, 0, 0)}
    rows = np.array(list(log.values())).T.tolist()
    stream = monitor.stream()
    for row in rows:
        stream.step(dict(zip(log, row, strict=True)))
    assert {own.counts for own in stream.close().values()} == {(N, 0, 0)}
    export_c(monitor.exportable(), tmp_path)
    subprocess.run(["make", "-C", tmp_path], check=True, capture_output=True)
    table = "\n".join(",".join(map(str, row)) for row in [log, *rows])
    ran = subprocess.run(tmp_path / "monitor", input=table, capture_output=True, text=True)
    assert sorted(ran.stdout.split()) == sorted(f"{i}:{N - 1},T" for i in range(len(EXPECTED)))


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("latch(x, c)", [math.nan, math.nan, 2, math.nan, math.nan, 5]),
        ("time_since(c)", [math.nan, math.nan, 0, math.nan, math.nan, 0]),
        ("duration(c)", [math.nan, 0, 0, math.nan, 0, 0]),
        ("duration(x > 0)", [math.nan, 0, 0.1, 0.2, 0.3, 0.4]),
        ("median(x, 2 steps)", [math.nan, math.nan, 1.5, 2.5, 3.5, 4.5]),
    ],
)
def test_unknown_samples(expression, expected):
    log = {"x": [math.nan, 1, 2, 3, 4, 5], "c": [math.nan, 0, 1, math.nan, 0, 1]}
    np.testing.assert_equal(values(expression, log), expected)


def fast(x, c):
    """A log at ten samples a step."""
    return Trace({"x": x, "c": c}, STEPS / 100)


@pytest.mark.parametrize(
    "expression", ["latch(x, c)", "first(x, c)", "integral(x)", "integral(x, c)"]
)
def test_a_faster_log_gives_the_same_values(expression):
    expected = np.asarray(EXPECTED[expression])[::10] / (10 if "integral" in expression else 1)
    np.testing.assert_allclose(values(expression, fast(X, C)), expected)


@pytest.mark.parametrize(
    ("formula", "violations", "unknown"),
    [
        ("!rise(c)", [(6, 6)], 0),
        ("!fall(c)", [(6, 6)], 0),
        ("!rise(!c)", [(6, 6)], 0),
        ("abs(change(x)) < 5", [(6, 6)], 0),
        ("!O c || time_since(c) < 1.35", [(20, 20)], 0),
        ("duration(!c) < 1.25", [(19, 20)], 0),
        ("TAU < 3 || median(x, 0.3s) < 5", [], 0),
        ("TAU < 3 || delay(x, 0.3s) < 5", [(9, 9)], 1),
        ("TAU < 3 || rms(x, 0.3s) < 1", [(6, 8)], 0),
        ("!O c || latch(mean(x, 1 step), c) < 0.5", [(6, 20)], 0),
    ],
)
def test_a_spike_inside_a_step(formula, violations, unknown):
    spike = STEPS == 53
    outcome = Monitor.from_text(f"{HEAD} SPEC {formula};").run(fast(9.0 * spike, spike))[0]
    assert outcome.violations == violations
    assert outcome.counts.unknown == unknown


def test_x_and_y():
    monitor = Monitor.from_text("INPUT X, b: bool; SPEC X -> X b; X (b) || Y !X; X X X;")
    result = monitor.run({"X": [1, 0, 1, 1], "b": [0, 1, 0, 0]})
    np.testing.assert_equal(result[0].verdicts, [1, 1, 0, math.nan])
    np.testing.assert_equal(result[1].verdicts, [1, 0, 1, math.nan])
    np.testing.assert_equal(result[2].verdicts, [1, 1, math.nan, math.nan])


def test_a_bitwise_operator_after_a_temporal_one_warns():
    (warning,) = Monitor.from_text("INPUT a, b: bool; SPEC H[0,1] a & b;").warnings
    assert "takes in all of a & b" in warning


@pytest.mark.parametrize("name", ["delay(x, 1s)", "median(x, 1s)", "integral(x)", "latch(x, c)"])
def test_what_the_fpga_cannot_do_is_computed_in_c(name, tmp_path):
    pytest.importorskip("amaranth")
    monitor = Monitor.from_text(f"{HEAD} SPEC {name} > 0;")
    assert compile_spec(monitor, tmp_path, target="verilog").needs["computed_in_c"] == 1
    assert (tmp_path / "feed.c").is_file()
