"""Values of a whole run, against NumPy, and the tables that hold them."""

import csv
import json
import math
import subprocess
import sys

import numpy as np
import pytest

from stethos import InputError, Monitor, Trace

RNG = np.random.default_rng(5)
X = 1e4 + np.cumsum(RNG.normal(size=401))
C = RNG.random(401) < 0.6
HEAD = "RATE 10Hz; INPUT x: float; c: bool; MEASURE "


def measured(expression, log, **options):
    return Monitor.from_text(f"{HEAD} m := {expression};").run(log, **options).measures["m"]


@pytest.mark.parametrize("rate", [10, 100])
@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("max(x) - min(x)", np.ptp(X)),
        ("max(x, c)", X[C].max()),
        ("mean(x)", X.mean()),
        ("std(x, c)", X[C].std()),
        ("rms(x)", np.sqrt(np.mean(X**2))),
        ("median(x)", np.median(X)),
        ("percentile(x, 95, c)", np.percentile(X[C], 95)),
        ("first(x, !c) - last(x, !c)", X[~C][0] - X[~C][-1]),
        ("x", X[-1]),
        ("share(c)", C.mean()),
        ("max(abs(x - mean(x)))", np.abs(X - X.mean()).max()),
        ("max(x) > 0", 1),
    ],
)
def test_every_sample_counts(expression, expected, rate):
    log = Trace({"x": X, "c": C}, np.arange(401) / rate)
    assert measured(expression, log, chunk_steps=7) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("rate", [10, 100])
def test_times_and_integrals(rate):
    log = Trace({"x": X, "c": C}, np.arange(401) / rate)
    assert measured("integral(x, c)", log) == pytest.approx((X * C)[1:].sum() / rate)
    assert measured("total_time(c)", log) == pytest.approx(C[1:].sum() / rate)
    assert measured("time_of(x == max(x))", log) == pytest.approx(X.argmax() / rate, abs=0.1)


STEP_RESPONSE = """RATE 20Hz; INPUT sp, y: float;
DEFINE step := changed(sp); size := latch(change(sp), step);
MEASURE settling "Settling time (s)" := settling_time(step, abs(y - sp) <= 0.02 * abs(size));
  overshoot := 100 * max((y - sp) / size);
SPEC bounded: y < 9;"""


@pytest.mark.parametrize("rate", [20, 200])
def test_a_step_response(rate):
    times = np.arange(30 * rate) / rate
    t = np.maximum(times - 2, 0)
    damping, turn = 0.4, 2 * math.sqrt(1 - 0.4**2)
    y = 5 * (1 - np.exp(-2 * damping * t) * (np.cos(turn * t) + 0.8 / turn * np.sin(turn * t)))
    monitor = Monitor.from_text(STEP_RESPONSE)
    measures = monitor.run(Trace({"sp": 5.0 * (times >= 2), "y": y}, times)).measures
    assert measures["overshoot"] == pytest.approx(25.38, abs=0.05)
    assert measures["settling"] == pytest.approx(t[abs(y - 5) > 0.1][-1], abs=0.051)
    cut_short = Trace({"sp": 5.0 * (times >= 2)[: 4 * rate], "y": y[: 4 * rate]}, times[: 4 * rate])
    assert monitor.run(cut_short).measures["settling"] is None


def test_measures_of_arrays_and_of_measures():
    text = """INPUT v: float[2] from "v{i}"; SPEC top: true;
        MEASURE top := {max(x) for x: v}; both := max(max(v)); twice := 2 * both;"""
    measures = Monitor.from_text(text).run({"v0": [1, 3, 2]}).measures
    assert measures == {"top[0]": 3, "top[1]": None, "both": 3, "twice": 6}


def test_a_measure_without_a_value_is_unknown():
    assert measured("max(x, x < 0)", {"x": X}) is None
    assert measured("count(x > 0)", {"x": [math.nan]}) is None
    assert measured("count(c && x > 0)", {"c": [0, 0]}, skip_missing=True) is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("m := max(x); SPEC m < 1;", "known only after the run"),
        ("m := x; SPEC percentile(x, 5) < 1;", "write it under MEASURE"),
        ("m := percentile(x, 101);", "between 0 and 100"),
        ("m := share(F[0,1] c);", "looks ahead"),
        ('m := "a";', "a measure is a number"),
        ("m := x; m := x;", "already a measure"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(InputError, match=message):
        Monitor.from_text(HEAD + text)


def test_an_image_keeps_its_measures(tmp_path):
    monitor = Monitor.from_text(f"{HEAD} m := percentile(x - last(x), 10); SPEC c;")
    monitor.save(tmp_path / "m.stxi")
    measures = Monitor.from_file(tmp_path / "m.stxi").run({"x": X, "c": C}).measures
    assert measures == {"m": pytest.approx(np.percentile(X - X[-1], 10))}


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_a_fleet_is_a_table_of_measures_and_margins(cli, write, tmp_path):
    spec = write("s.stx", "INPUT x: float; SPEC low: x < 5; MEASURE top := max(x);")
    logs = [write("a.csv", "x\n1\n2\n"), write("b.csv", "x\n7.25\n")]
    ran = cli("monitor", spec, *logs, "--export", tmp_path / "out.csv")
    assert "7.25" in ran.out.partition("Measures")[2]
    assert [(row["top"], row["low.margin"]) for row in rows(tmp_path / "out.csv")] == [
        ("2.0", "3.0"),
        ("7.25", "-2.25"),
    ]
    assert json.loads(cli("monitor", spec, logs[0], "--json").out)["measures"] == {"top": 2}


def test_steps_has_every_definition(cli, write, tmp_path):
    text = """INPUT x, unused: float; s: string; DEFINE k := 2; twice := k * unused;
        soon := F[1,1] x > 1; was := prev("none", s); SPEC x > 0;"""
    log = write("l.csv", "x,unused,s\n1,3,a\n2,4,b\n")
    cli("monitor", write("s.stx", text), log, "--step-table", tmp_path / "out.csv")
    assert [list(row.values())[2:] for row in rows(tmp_path / "out.csv")] == [
        ["6.0", "1.0", "none"],
        ["8.0", "nan", "a"],
    ]


def test_a_live_run_gives_what_one_pass_finds(write):
    spec = write("s.stx", HEAD + "top := max(x); area := integral(x); middle := median(x);")
    table = "time,x\n" + "".join(f"{i / 100},{x}\n" for i, x in enumerate(X))
    command = [sys.executable, "-m", "stethos", "monitor", spec, "-", "--json"]
    ran = subprocess.run(command, input=table, capture_output=True, text=True, timeout=60)
    expected = {"top": X.max(), "area": pytest.approx(X[1:].sum() / 100), "middle": None}
    assert json.loads(ran.stdout)["measures"] == expected
