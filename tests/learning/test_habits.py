"""What one signal may do by itself, and what it may do because its inputs make it."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import stethos
from stethos.learning.detector import habits
from stethos.learning.detector.limits import Limits
from stethos.learning.detector.responses import fit_response


def table(**columns):
    frame = pd.DataFrame(columns)
    return frame.assign(time=frame.index)


def noise(seed, rows):
    return np.random.default_rng(seed).normal(size=rows)


def wave(seed, rows=2000, phase=0):
    return table(x=np.sin(2 * np.pi * (np.arange(rows) + phase) / 100) + 0.01 * noise(seed, rows))


@pytest.fixture
def learned(tmp_path):
    return lambda healthy, **options: stethos.learn(healthy, tmp_path / "d.stx", **options).path


def test_a_wave_is_healthy_from_any_phase(learned):
    path = learned(wave(0, 4000))
    for phase in np.arange(0, 100, 10.5):
        assert stethos.diagnose(path, wave(1, 400, phase)).exit_status == 0


@pytest.mark.parametrize(("lost", "status"), [(1, 0), (7, 3), (40, 3), (50, 3)])
def test_lost_rows_of_a_clean_wave_are_no_incident(learned, lost, status):
    frame = wave(1)
    kept = frame[frame.index % (40 if lost == 1 else 330) < (40 if lost == 1 else 330) - lost]
    assert stethos.diagnose(learned(wave(0, 4000)), kept).exit_status == status


def day(seed, rows, top=60):
    """A load that is flat by day and by night."""
    swing = np.clip(100 * np.sin(2 * np.pi * np.arange(rows) / 720), -60, top)
    return table(x=100 + swing + noise(seed, rows))


def test_a_usual_shape_at_another_usual_level_is_no_incident(learned):
    path = learned(day(0, 5000))
    assert stethos.diagnose(path, day(1, 3000, top=50)).exit_status == 0


def test_glitches_in_health_do_not_hide_a_dip_that_lasts(learned):
    healthy = day(0, 5000)
    healthy.loc[[900, 2300, 3800], "x"] -= 100
    dipped = day(1, 1500)
    dipped.loc[900:904, "x"] -= 20
    (incident,) = stethos.diagnose(learned(healthy), dipped).incidents
    assert 900 <= incident.start <= 904


def test_a_shift_is_what_its_definition_says(learned):
    values = noise(0, 300)
    values[100] = np.nan
    expected = [
        np.median(values[end - 5 : end]) - np.median(values[end - 26 : end - 5])
        for end in range(26, 301)
    ]
    np.testing.assert_allclose(habits._shifts(values), expected)
    text = stethos.learn(wave(0)).product.text.replace("\nSPEC", "\n  probe := shift(x_);\nSPEC")
    monitor = stethos.Monitor.from_text(text)
    frame = table(x=values)
    computed = monitor.definitions(frame, monitor.run(frame))["probe"]
    np.testing.assert_allclose(computed[25:], expected)


def heater(seed, rows, hold, lag=5):
    setpoint = np.repeat(np.random.default_rng(seed).uniform(20, 60, rows // hold), hold)
    heat = 40 + lfilter([1 / lag], [1, 1 / lag - 1], setpoint - 40)
    return table(setpoint=setpoint, heat=heat + 0.1 * noise(seed + 1, rows))


@pytest.mark.parametrize("lag", [1, 5, 15])
def test_a_signal_that_rests_with_its_input_as_never_before_is_not_decided(learned, lag):
    path = learned(heater(0, 4000, 40, lag))
    assert stethos.diagnose(path, heater(2, 2000, 40, lag)).exit_status == 0
    found = stethos.diagnose(path, heater(2, 4000, 1000, lag))
    assert (found.exit_status, found.incidents) == (3, [])
    assert found.not_decided[0].startswith("setpoint rested more than in the healthy logs")
    path = learned([heater(0, 4000, 40, lag), heater(4, 8000, 1000, lag)])
    assert stethos.diagnose(path, heater(4, 8000, 1000, lag)[500:3500]).exit_status == 0


def test_a_coarse_sensor_that_freezes_while_its_input_moves_is_an_incident(learned):
    def coarse(seed):
        frame = heater(seed, 4000, 100, lag=30)
        return frame.assign(heat=frame.heat.round())

    frozen = coarse(2)
    frozen.loc[2000:, "heat"] = frozen.heat[2000]
    assert stethos.diagnose(learned(coarse(0)), frozen).incidents[0].signals == ("heat",)


@pytest.mark.parametrize(
    "fault", [lambda x: x * 0 + x.iloc[0], lambda x: x + 5, lambda x: x + noise(9, len(x))]
)
def test_a_signal_that_follows_its_input_is_still_watched(learned, fault):
    frame = heater(2, 2000, 1000)
    frame.loc[1500:, "heat"] = fault(frame.heat[1500:])
    incident = stethos.diagnose(learned(heater(0, 4000, 40)), frame).incidents[0]
    assert 1500 <= incident.start <= 1530


@pytest.mark.parametrize("lag", [20, 60])
def test_a_slow_climb_shows_against_an_input_that_the_signal_lags_behind(learned, lag):
    path = learned(heater(0, 6000, 100, lag))
    for seed in range(2, 8, 2):
        warm = heater(seed, 3000, 100, lag)[730:]
        assert stethos.diagnose(path, warm[warm.index % 23 > 0]).exit_status == 0
        climbing = warm.assign(heat=warm.heat + np.clip((warm.index - 1500) / 250, 0, 4))
        found = stethos.diagnose(path, climbing)
        assert 1500 < found.incidents[0].start < 2500
        (lead,) = found.details["signals"]
        assert (lead["signal"], lead["by"]) == ("heat", pytest.approx(3, abs=2))


def test_a_log_that_ends_before_the_response_has_settled_is_not_decided(learned):
    path = learned(heater(0, 6000, 100, 60))
    assert stethos.diagnose(path, heater(2, 1000, 100, 60)[500:750]).exit_status == 3
    assert stethos.diagnose(path, heater(2, 1000, 100, 60)[500:]).exit_status == 0


def oven(seed, rows, levels):
    """Its load goes from one of these levels to another."""
    generator = np.random.default_rng(seed)
    choices = np.cumsum(generator.integers(1, len(levels), rows)) % len(levels)
    load = np.repeat(np.take(levels, choices), generator.integers(60, 200, rows))[:rows]
    heat = 50 + lfilter([1 / 40], [1, 1 / 40 - 1], load - 50.0)
    return table(load=load, heat=heat + 0.1 * noise(seed + 1, rows))


def test_two_levels_of_an_input_teach_no_curve(learned):
    path = learned(oven(0, 6000, [20, 80]), inputs="load")
    assert stethos.diagnose(path, oven(2, 2000, [20, 78])).exit_status == 0


def test_a_mode_that_a_log_does_not_use_hides_no_slow_climb(learned):
    def moded(seed, rows, levels):
        return oven(seed, rows, levels).replace({"load": {20: "idle", 50: "run", 80: "boost"}})

    frame = moded(2, 2500, [20, 50])
    climbing = frame.assign(heat=frame.heat + np.clip((frame.index - 1000) / 100, 0, 8))
    assert stethos.diagnose(learned(moded(0, 8000, [20, 50, 80])), climbing).exit_status == 1


def test_a_constant_does_not_move_by_the_rounding_of_its_means(learned):
    seconds = np.cumsum(np.random.default_rng(0).exponential(0.2, 6000)).astype(int)
    frame = pd.DataFrame({"time": seconds, "x": noise(0, 6000)})
    frame = frame.assign(a=47.3977, b=0.1, c=583.37, d=1013.3)
    assert not stethos.diagnose(learned(frame), frame).incidents


def test_a_slow_sensor_moves_as_usual_wherever_it_comes_in_an_averaged_step(learned):
    def two_rates(seed, phase):
        rows = np.arange(20_000)
        frame = pd.DataFrame({"time": rows // 10, "fast": noise(seed, len(rows))})
        slow = pd.Series(np.sin(rows / 300)).where((rows % 50 == phase) | (rows == 0))
        return frame.assign(slow=slow.astype("Float64"))

    monitor = stethos.Monitor.from_file(learned(two_rates(0, 5)))
    for phase in (1, 5, 9):
        frame = two_rates(1, phase)
        assert np.nanmax(monitor.definitions(frame, monitor.run(frame))["slow_motion"]) < 0.5


def wide(signals, name="x"):
    return pd.DataFrame(np.random.default_rng(0).normal(size=(200, signals))).add_prefix(name)


def test_a_detector_of_hundreds_of_signals_loads(learned):
    assert stethos.diagnose(learned(wide(480)), wide(480)).exit_status == 0


def test_a_detector_that_would_not_load_is_refused_and_not_written(tmp_path):
    with pytest.raises(stethos.InputError, match=r"600 signals are too many.*choose some"):
        stethos.learn(wide(600, "x" * 1000), tmp_path / "d.stx")
    assert not list(tmp_path.iterdir())


def test_a_response_has_the_lag_and_the_gain_of_its_system():
    rows = heater(0, 6000, 100, lag=60)[["setpoint", "heat"]].to_numpy()
    response = fit_response([rows], 1, [0], Limits(6000, 30_000, 6), 0.01)
    assert response.lag == pytest.approx(60, abs=2)
    assert response.weights == pytest.approx([1], abs=0.02)


@pytest.mark.parametrize("seed", range(20))
def test_one_drift_is_no_response_to_another(seed):
    walks = np.column_stack([np.cumsum(noise(seed + other, 1500)) for other in (0, 100)])
    assert fit_response([walks], 1, [0], Limits(1500, 7500, 6), 0.01) is None


def test_a_wave_that_stops_is_an_incident_whatever_the_inputs_do(learned):
    healthy = heater(0, 4000, 40).assign(x=wave(0, 4000).x)
    stopped = heater(2, 2000, 1000).assign(x=wave(1).x)
    stopped.loc[1000:, "x"] /= 50
    assert stethos.diagnose(learned(healthy), stopped).incidents[0].signals[0] == "x"


def test_a_strange_command_neither_parts_an_incident_nor_begins_one(learned):
    path = learned(table(x=noise(0, 2000), cmd=np.zeros(2000)))
    strange = table(x=noise(1, 400), cmd=1.0 * (np.arange(400) % 50 == 49))
    faulty = strange.assign(x=strange.x + 20 * (strange.index >= 120))
    (incident,) = stethos.diagnose(path, faulty).incidents
    assert (incident.start, incident.signals) == (120, ("x",))
    strange.loc[200:260, "cmd"] = 1.0
    strange.loc[210:215, "x"] += 8
    strange.loc[240:260, "x"] += 8
    assert stethos.diagnose(path, strange[:261]).exit_status == 3
    assert not stethos.diagnose(
        path, strange.assign(x=strange.x.where(strange.index != 260, 0))
    ).incidents


@pytest.mark.parametrize(
    ("healthy", "later", "status"),
    [
        (0.999, 1.0, 0),
        (0.999, 1.01, 1),
        (20240, 20241, 1),
        (47.3977, 47.4477, 1),
        (0, 0.001, 1),
        (28, 27.9, 1),
    ],
)
def test_a_constant_may_move_by_its_accuracy_unless_it_is_a_count(learned, healthy, later, status):
    path = learned(table(x=noise(0, 1000), constant=healthy))
    assert stethos.diagnose(path, table(x=noise(1, 200), constant=later)).exit_status == status
