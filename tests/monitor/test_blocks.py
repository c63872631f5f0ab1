"""Each block against SciPy or its definition, in batch and in a stream."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy import signal

from stethos import InputError, Monitor
from stethos.monitor.evidence.series import replayed

RNG = np.random.default_rng(3)
X = 1e4 + np.cumsum(RNG.normal(size=400))
GAPPY = np.where(np.isin(np.arange(400), [50, 51, 200]), np.nan, X)
C = RNG.random(400) < 0.6


def values(expression, x):
    text = f"RATE 10Hz; INPUT x: float; c: bool; DEFINE y := 1.0 * ({expression}); SPEC y < 0;"
    monitor = Monitor.from_text(text)
    node, stream = monitor.program.requirements[0].measures[0].value, monitor.stream()
    result = monitor.run({"x": x, "c": C}, chunk_steps=33)
    batch = np.concatenate([numbers[node] for *_, numbers in replayed(result, {node})])
    for i, wanted in enumerate(batch):
        stream.step({"x": x[i], "c": C[i]})
        np.testing.assert_equal(stream.numbers([node])[0], wanted)
    return batch


def windowed(function, x, width):
    return np.r_[[np.nan] * (width - 1), function(sliding_window_view(x, width), axis=1)]


def latched(sets, resets):
    state, states = False, []
    for on, off in zip(sets, resets, strict=True):
        states.append(state := bool(on or (state and not off)))
    return states


@pytest.mark.parametrize("width", [1, 2, 7, 64])
@pytest.mark.parametrize("name", ["mean", "min", "max", "std"])
def test_moving_statistics(name, width):
    expected = windowed(getattr(np, name), GAPPY, width)
    np.testing.assert_allclose(values(f"{name}(x, {width} steps)", GAPPY), expected, atol=1e-9)


def test_the_mean_of_a_constant_is_that_constant():
    x = np.full(400, 203.012)
    assert (values("mean(x, 2s)", x)[19:] == 203.012).all()
    assert (values("mean(x, true)", x) == 203.012).all()


def test_a_huge_sample_leaves_no_trace_after_its_window():
    x = np.where(np.arange(400) == 3, 1e300, X)
    np.testing.assert_allclose(values("mean(x, 1s)", x)[13:], windowed(np.mean, X, 10)[13:])


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("rate(x)", np.diff(X, prepend=np.nan) * 10),
        ("count(c, 1s)", np.convolve(C, np.ones(10))[:400]),
        ("share(c, 1s)", windowed(np.mean, C, 10)),
        ("if(c, x, -1)", np.where(C, X, -1)),
        ("norm(x, 3, 4)", np.hypot(X, 5)),
        ("max(x, 1e4) + min({x, 5})", np.maximum(X, 1e4) + 5),
        ("wrap180(40 * x)", (40 * X + 180) % 360 - 180),
        ("wrap(x)", np.arctan2(np.sin(X), np.cos(X))),
        ("degrees(atan2(sin(x), 2)) + acos(cos(x))",
         np.degrees(np.arctan2(np.sin(X), 2)) + np.arccos(np.cos(X))),
        ("if(hysteresis(x, 10010, 10014), 1, 0)", latched(X > 10014, X < 10010)),
        ("if(debounce(c, 0.3s), 1, 0)",
         latched(windowed(np.min, C, 3) == 1, windowed(np.max, C, 3) == 0)),
        ("if(stuck(x, 0.3s, 0.5), 1, 0)", windowed(lambda w, axis: np.ptp(w, axis) <= 0.5, X, 3)),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)  # fmt: skip
def test_against_the_definition(expression, expected):
    np.testing.assert_allclose(values(expression, X), expected, atol=1e-7)


@pytest.mark.parametrize("name", ["mean", "min", "max"])
def test_statistics_over_a_phase(name):
    expected = [
        getattr(np, name)(X[: i + 1][C[: i + 1]]) if C[: i + 1].any() else np.nan
        for i in range(400)
    ]
    np.testing.assert_allclose(values(f"{name}(x, c)", X), expected)
    chosen = [GAPPY[: i + 1][C[: i + 1] & ~np.isnan(GAPPY[: i + 1])] for i in range(400)]
    expected = [getattr(np, name)(each) if len(each) else np.nan for each in chosen]
    np.testing.assert_allclose(values(f"{name}(x, c && known(x))", GAPPY), expected)
    first_gap = np.flatnonzero(C & np.isnan(GAPPY) & ~np.isnan(expected))[0]
    assert np.isnan(values(f"{name}(x, c)", GAPPY)[first_gap:]).all()


def test_low_pass():
    keep = np.exp(-0.1 / 2)
    expected, _ = signal.lfilter([1 - keep], [1, -keep], X, zi=[keep * X[0]])
    np.testing.assert_allclose(values("lowpass(x, 2s)", X), expected)


@pytest.mark.parametrize(("low", "high"), [(1, 2.5), (0, 5)])
def test_band_power(low, high):
    def power(windows, axis):
        hertz, spectrum = signal.periodogram(windows, 10, detrend=False, scaling="spectrum")
        return spectrum[:, (hertz >= low - 1e-9) & (hertz <= high + 1e-9)].sum(axis=axis)

    got = values(f"bandpower(x, 2s, {low}Hz, {high})", GAPPY)
    np.testing.assert_allclose(got, windowed(power, GAPPY, 20), rtol=1e-7)


def test_kalman_filter():
    move, push = np.array([[1, 0.1], [0, 1]]), np.array([[0.005], [0.1]])
    state, spread = np.array([X[1], (X[1] - X[0]) * 10]), 0.25 * np.array([[1, 10], [10, 200]])
    levels, residuals = [X[0], X[1]], [np.nan] * 2
    for x in GAPPY[2:]:
        state, spread = move @ state, move @ spread @ move.T + 9 * push @ push.T
        residuals.append(x - state[0])
        if not np.isnan(x):
            gain = spread[:, 0] / (spread[0, 0] + 0.25)
            state, spread = state + gain * residuals[-1], spread - np.outer(gain, spread[0])
        levels.append(state[0] + 0 * x)
    np.testing.assert_allclose(values("kalman(x, 3, 0.5)", GAPPY), levels)
    np.testing.assert_allclose(values("residual(x, 3, 0.5)", GAPPY), residuals, atol=1e-8)


def test_warming_up_is_not_undecided():
    monitor = Monitor.from_text("RATE 1Hz; INPUT x: float; SPEC rate(mean(x, 2s)) < 5;")
    assert monitor.run({"x": [1, 2, 3, 4]})[0].status == "pass"
    assert monitor.run({"x": [1, 2, 3, np.nan]})[0].status == "undecided"
    assert monitor.run({"x": [1, 2]})[0].status == "undecided"


def both_ways(monitor, rows):
    keys = {key for row in rows for key in row}
    result = monitor.run({key: [row.get(key) for row in rows] for key in keys}, chunk_steps=2)
    stream = monitor.stream()
    for row in rows:
        stream.step(row)
    assert [each.counts for each in stream.close().values()] == [o.counts for o in result.values()]
    return ["".join("?" if v != v else "FT"[int(v)] for v in o.verdicts) for o in result.values()]


def test_sources_events_age_and_timeouts():
    monitor = Monitor.from_text(
        """RATE 1Hz;
        INPUT volts: float from "BAT.Volt" or "CURR.Volt" / 100 timeout 1s;
              limit: float from "LIMIT" or 12;
              bang: event from "text" contains "crash";
              code: event;
        SPEC volts > limit; age(volts) < 2s; bang; code; LAST;"""
    )
    rows = [
        {"CURR.Volt": 1250, "code": 0},
        {"text": "a crash"},
        {"code": 3},
        {"CURR.Volt": 1100, "text": "ok"},
    ]
    assert both_ways(monitor, rows) == ["TT?F", "TTFT", "FTFF", "FFTF", "FFFT"]


def test_events_that_share_a_step_all_count():
    monitor = Monitor.from_text(
        'RATE 1Hz; INPUT e: event from "id" == 7; SPEC count(e, 1s) == 2; !e;'
    )
    result = monitor.run({"t": [0, 0.2, 0.4, 0.6, 2, 2.5], "id": [1, 7, 7, 1, 1, 7]})
    assert [each.verdicts.tolist() for each in result.values()] == [[0, 1, 0, 0], [1, 0, 1, 0]]


def test_levels_and_constants(cli, write):
    spec = write(
        "s.stx", "INPUT x: float; DEFINE top := 5.0; SPEC a: x <= levels(2, top); warn b: x < 0;"
    )
    log = write("l.csv", "x\n1\n3\n4\n")
    ran = cli("monitor", spec, log, "--json")
    assert (ran.status, ran.json["specs"]["b"]["status"]) == (0, "warn")
    assert [ran.json["specs"]["a"][key] for key in ("status", "violations")] == ["warn", [[1, 2]]]
    ran = cli("monitor", spec, log, "--json", "--set", "top=3.5")
    assert (ran.status, ran.json["specs"]["a"]["violations"]) == (1, [[2, 2]])
    assert ran.json["specs"]["a"]["worst"] == {
        "quantity": "x",
        "value": 4,
        "relation": "<=",
        "limit": 3.5,
        "step": 2,
    }
    assert "did you mean 'top'" in cli("monitor", spec, log, "--set", "tpo=1").err
    assert "must be set to a float" in cli("monitor", spec, log, "--set", "top=1; SPEC x > 0").err


def test_a_python_block(tmp_path):
    def total(scale):
        so_far = 0

        def add(x):
            nonlocal so_far
            sums = so_far + scale * np.cumsum(x)
            so_far = sums[-1]
            return sums

        return add

    monitor = Monitor.from_text("INPUT x: float; SPEC total(x, 2) < 7;", blocks={"total": total})
    assert both_ways(monitor, [{"x": 1}, {}, {}, {"x": 1}]) == ["TTTF"]
    with pytest.raises(InputError, match="cannot be exported"):
        monitor.save(tmp_path / "image.stxi")
