"""What a learned detector takes for an incident, and how it reports one."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from learning.loops import alarms, loop
from report.pages import answer
from scipy.signal import lfilter
from targets.cases import Case, check_printed, needs

import stethos
from stethos.errors import InputError
from stethos.learning.detector.pace import pace_of
from stethos.trace import Request, open_log

STORED = Path(__file__).parents[1] / "stored"


def plant(seed, rows=3000):
    """The pump loop, with a constant, a counter, an oscillation and a noisy temperature."""
    noise = np.random.default_rng(seed + 100).normal(size=(2, rows))
    steps = np.arange(rows)
    return loop(seed, rows).assign(
        time=steps,
        bus=28.0,
        packets=steps + 5000 * seed,
        wave=np.sin(steps / 8) + 0.02 * noise[0],
        casing=40 + 0.5 * noise[1],
    )


@pytest.fixture(scope="module")
def detector(tmp_path_factory):
    return stethos.learn(plant(0), tmp_path_factory.mktemp("plant") / "d.stx").path


def changed(frame, column, first, change, end=None):
    values = frame[column].to_numpy(float, copy=True)
    values[first:end] = change(values[first:end])
    return frame.assign(**{column: values})


@pytest.mark.parametrize(
    ("column", "change", "delay"),
    [
        ("bus", lambda x: x * 0, 0),
        ("packets", lambda x: x + 40, 0),
        ("casing", lambda x: x + 100, 0),
        ("casing", lambda x: x + np.inf, 0),
        ("casing", lambda x: x + np.arange(len(x)) / 100, 200),
        ("casing", lambda x: np.full(len(x), x[0]), 15),
        ("wave", lambda x: x / 50, 70),
    ],
)
def test_each_kind_of_fault_is_an_incident_of_its_signal(detector, column, change, delay):
    assert stethos.diagnose(detector, plant(3, 1000)).exit_status == 0
    first = stethos.diagnose(detector, changed(plant(3, 1000), column, 500, change)).incidents[0]
    assert first.signals[0] == column
    assert 500 <= first.start <= 500 + delay


def test_later_incidents_are_seen_after_a_lasting_change(detector):
    frame = changed(plant(3, 2500), "bus", 200, lambda x: x - 1)
    frame = changed(frame, "casing", 1500, lambda x: x + 10, end=1510)
    frame = changed(frame, "bus", 2000, lambda x: x - 20, end=2005)
    found = stethos.diagnose(detector, frame)
    assert [(i.start, i.signals[0]) for i in found.incidents] == [
        (200, "bus"),
        (1500, "casing"),
        (2000, "bus"),
    ]
    result = stethos.monitor(detector, frame)
    assert [(i.start, i.end - 1) for i in found.incidents] == result["normal"].times
    assert result["unchanged"].status == "warn"


def test_an_unknown_signal_costs_only_its_own_checks(detector):
    blind = changed(plant(3, 300), "casing", 100, lambda x: x * np.nan)
    assert stethos.diagnose(detector, blind).exit_status == 3
    (incident,) = stethos.diagnose(
        detector, changed(blind, "flow", 200, lambda x: x + 900)
    ).incidents
    assert (incident.start, incident.signals) == (200, ("flow",))


def test_a_sensor_that_comes_out_of_step_with_the_others_leaves_it_not_decided(detector):
    frame = plant(3, 400)
    apart = frame.assign(
        flow=frame.flow.where(frame.index % 2 == 0), speed=frame.speed.where(frame.index % 2 == 1)
    )
    assert stethos.diagnose(detector, apart.convert_dtypes()).exit_status == 3


def fan(seed, rows=3000, top=100):
    """A fan whose power goes with the cube of its set speed, and is halved in one mode."""
    generator = np.random.default_rng(seed)
    speed = np.repeat(generator.uniform(20, top, rows // 20), 20)
    mode = np.repeat(generator.choice(["eco", "full"], rows // 50), 50)
    noise = generator.normal(size=(2, rows))
    power = (speed / 20) ** 3 + 0.2 * noise[0]
    return pd.DataFrame(
        {
            "speed": speed,
            "mode": mode,
            "power": power,
            "noise_db": 50 + 10 * (mode == "full") + 0.3 * noise[1],
        }
    )


def test_inputs_explain_curves_and_are_not_judged(tmp_path):
    learned = stethos.learn(fan(0), tmp_path / "d.stx", inputs="speed")
    assert learned.facts["used_inputs"] == ["speed", "mode"]
    assert stethos.diagnose(learned.path, fan(1, 1000, top=95)).exit_status == 0
    for column in ("power", "noise_db"):
        faulty = changed(fan(1, 1000, top=95), column, 500, lambda x: x + 2)
        assert stethos.diagnose(learned.path, faulty).incidents[0].signals[0] == column
    for unfamiliar in (fan(1, 1000, top=200), fan(1, 1000).replace("eco", "boost")):
        found = stethos.diagnose(learned.path, unfamiliar)
        assert found.exit_status == 3
        assert "left what was learned" in found.not_decided[0]
    excursion = pd.concat([fan(1, 200, top=95), fan(2, 200, top=400), fan(3, 400, top=95)])
    assert stethos.diagnose(learned.path, excursion).exit_status == 3
    assert set(stethos.load_system(learned.path).catalog.fault_modes) == {"unknown"}


def heater(seed, rows, overload=slice(0)):
    generator = np.random.default_rng(seed)
    load = np.repeat(generator.uniform(20, 60, rows // 150), 150)
    load[overload] = 150
    temperature = 40 + lfilter([1 / 60], [1, 1 / 60 - 1], load - 40)
    noise = generator.normal(0, 0.1, rows)
    return pd.DataFrame({"time": np.arange(rows), "load": load, "temperature": temperature + noise})


def test_a_slow_signal_that_comes_back_from_strange_conditions_is_not_decided(tmp_path):
    path = stethos.learn(heater(0, 12000), tmp_path / "d.stx", inputs="load").path
    assert stethos.diagnose(path, heater(1, 3000)).exit_status == 0
    overloaded = heater(1, 3000, slice(100, 500))
    assert stethos.diagnose(path, overloaded).exit_status == 3
    assert stethos.monitor(path, overloaded).exit_status == 3
    faulty = changed(overloaded, "temperature", 2000, lambda x: x + 60)
    assert [incident.start for incident in stethos.diagnose(path, faulty).incidents] == [2000]


@pytest.mark.parametrize(
    "blind",
    [
        lambda rows: rows[:5],
        lambda rows: rows[:600:2],
        lambda rows: changed(rows[:600], "casing", 20, lambda x: np.nan, end=200),
    ],
)
def test_a_log_that_is_short_slow_or_blind_early_is_not_decided_by_any_command(detector, blind):
    for command in (stethos.monitor, stethos.diagnose):
        assert command(detector, plant(1)[:600]).exit_status == 0
        assert command(detector, blind(plant(1))).exit_status == 3


CLOCKS = {
    "random": lambda generator, rows: np.cumsum(generator.exponential(1, rows)),
    "jittered": lambda generator, rows: np.arange(rows) + generator.uniform(-0.4, 0.4, rows),
    "whole seconds": lambda _, rows: np.floor(1.05 * np.arange(rows)),
}


@pytest.mark.parametrize("clock", CLOCKS)
def test_a_detector_from_uneven_rows_keeps_its_pace(clock, tmp_path):
    def stamped(frame, slower=1):
        return frame.assign(time=slower * CLOCKS[clock](np.random.default_rng(0), len(frame)))

    path = stethos.learn(stamped(loop(0, 3000)), tmp_path / "d.stx").path
    runs = [(loop(0, 3000), 1, 0), (loop(1, 600), 1, 0), (loop(1, 600, "leak", onset=300), 1, 1)]
    runs += [(loop(1, 300), slower, 3) for slower in (2, 5, 60)]
    for frame, slower, status in runs:
        for command in (stethos.monitor, stethos.diagnose):
            assert command(path, stamped(frame, slower)).exit_status == status


@needs("make", "cc")
def test_a_pipe_and_the_exported_c_know_the_pace_too(cli, tmp_path):
    times = CLOCKS["random"](np.random.default_rng(0), 3000).round(3)
    path = stethos.learn(loop(0, 3000).assign(time=times), tmp_path / "d.stx").path
    assert cli("compile", path, "--target", "c", "-o", tmp_path / "c").status == 0
    subprocess.run(["make", "-C", tmp_path / "c"], check=True, capture_output=True)
    piped = [sys.executable, "-m", "stethos", "diagnose", path, "-"]
    for slower, status in ((1, 0), (4, 3)):
        rows = loop(1, 300).assign(time=slower * times[:300]).to_csv(index=False)
        for command in (piped, tmp_path / "c" / "monitor"):
            ran = subprocess.run(command, input=rows, capture_output=True, text=True)
            assert ran.returncode == status


@pytest.mark.parametrize("inputs", [(), "speed"])
def test_a_lead_has_its_expected_value_with_markers_and_uneven_rows(inputs, tmp_path):
    times = CLOCKS["jittered"](np.random.default_rng(0), 3000)
    healthy = changed(loop(0, 3000), "pressure", 700, lambda _: -9999, end=701).assign(time=times)
    path = stethos.learn(healthy, tmp_path / "d.stx", inputs=inputs).path
    leaking = loop(7, 400, "leak", onset=200).assign(time=times[:400])
    lead = stethos.diagnose(path, leaking).details["signals"][0]
    assert lead["signal"] == "pressure"
    assert lead["measured"] < lead["expected"]


def test_a_jump_among_several_samples_a_step_names_its_signal(tmp_path):
    times = np.cumsum(np.random.default_rng(0).exponential(1, 3000))
    frame = pd.DataFrame({"time": times, "odometer": 10 * times})
    path = stethos.learn(frame, tmp_path / "d.stx").path
    for first in range(500, 506):
        jumped = changed(frame[:900], "odometer", first, lambda x: x + 5000)
        assert stethos.diagnose(path, jumped).incidents[0].signals == ("odometer",)


@pytest.fixture(scope="module")
def averaging(tmp_path_factory):
    """From ten rows to each whole second, one of which has a marker."""
    healthy = changed(plant(0, 9000), "casing", 703, lambda _: -9999, end=704)
    healthy = healthy.assign(time=healthy.time // 10)
    return healthy, stethos.learn(healthy, tmp_path_factory.mktemp("tenths") / "d.stx").path


@pytest.mark.parametrize("change", [[5], [-5], [9, -9] * 50])
def test_a_mean_hides_no_spike_within_a_step(averaging, change):
    healthy, path = averaging
    frame = healthy[1000:3000]
    assert stethos.diagnose(path, frame).exit_status == 0
    spiked = changed(frame, "casing", 502, lambda x: x + change, end=502 + len(change))
    incident = stethos.diagnose(path, spiked).incidents[0]
    assert incident.signals[0] == "casing"
    assert abs(incident.worst - 40) > 3


def tenths_of_noise(seed, rows, a_second=10, first=0):
    frame = pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, 8))).add_prefix("x")
    return frame.assign(time=(frame.index + first) // a_second)


@needs("make", "cc")
def test_a_step_with_few_of_its_rows_is_judged_by_its_samples_alone(cli, tmp_path):
    path = stethos.learn(tenths_of_noise(0, 10_000), tmp_path / "d.stx").path
    assert cli("compile", path, "--target", "c", "-o", tmp_path / "c").status == 0
    subprocess.run(["make", "-C", tmp_path / "c"], check=True, capture_output=True)
    for seed in range(1, 5):
        cut = tenths_of_noise(seed, 1002, first=9).drop(range(502, 511))
        runs = [(cut, 0), (changed(cut, "x3", len(cut) - 1, lambda x: x + 20), 1)]
        runs += [(tenths_of_noise(seed, 200 * rows, rows), 3) for rows in (1, 5)]
        for frame, status in runs:
            assert stethos.diagnose(path, frame).exit_status == status
            rows = frame.to_csv(index=False)
            ran = subprocess.run(
                tmp_path / "c" / "monitor", input=rows, capture_output=True, text=True
            )
            assert ran.returncode == status


def test_a_healthy_log_that_thins_out_for_a_while_passes(tmp_path):
    frame = tenths_of_noise(0, 10_000)
    frame = frame[(frame.index % 3 == 0) | ~frame.time.between(500, 540)]
    path = stethos.learn(frame, tmp_path / "d.stx").path
    assert stethos.diagnose(path, frame).exit_status == 0


def test_a_marker_within_an_averaged_step_is_no_incident(averaging):
    healthy, path = averaging
    assert "casing == -9999.0" in Path(path).read_text()
    assert not stethos.diagnose(path, healthy).incidents


def test_faster_rows_keep_the_limits_of_a_step_and_name_their_signal(tmp_path):
    def tenths(frame, packets_a_second=1):
        return frame.assign(time=frame.time / 10, packets=packets_a_second * frame.time / 10)

    signals = ["time", "packets", "casing"]
    path = stethos.learn(plant(0)[signals], tmp_path / "d.stx").path
    frame = plant(1, 1500)[signals]
    assert stethos.diagnose(path, tenths(frame)).exit_status == 0
    assert stethos.diagnose(path, tenths(frame, 5)).incidents[0].signals[0] == "packets"
    spiked = tenths(changed(frame, "casing", 703, lambda _: 44, end=704))
    (incident,) = stethos.diagnose(path, spiked).incidents
    assert (incident.signals, incident.worst) == (("casing",), spiked.casing[703])


def test_the_pace_is_that_of_the_whole_log():
    times = np.cumsum(np.where(np.arange(400_000) < 300_000, 0.1, 1.0))
    noise = np.random.default_rng(0).normal(size=len(times))
    log = open_log(pd.DataFrame({"time": times, "x": noise}), ())
    assert pace_of(log, [Request("x", 1, "float")])[:2] == (1, True)


def shifts(frame, rows=300, pause=500):
    steps = np.arange(len(frame))
    return frame.assign(time=steps + steps // rows * pause)


@needs("make", "cc")
def test_pauses_like_those_of_the_healthy_log_are_all_clear_on_every_road(cli, tmp_path):
    path = stethos.learn(shifts(loop(0, 3000)), tmp_path / "d.stx").path
    assert cli("compile", path, "--target", "c", "-o", tmp_path / "c").status == 0
    subprocess.run(["make", "-C", tmp_path / "c"], check=True, capture_output=True)
    frame = loop(1, 900)
    runs = [
        (shifts(frame), 0),
        (changed(shifts(frame), "flow", 300, lambda x: x + 50, end=301), 1),
        (changed(shifts(frame), "flow", 350, lambda x: x * np.nan, end=360), 3),
        (shifts(frame, pause=1500), 3),
        (shifts(frame[:60], rows=10, pause=50), 3),
        (shifts(frame[:60], rows=1, pause=50), 3),
    ]
    for number, (run, status) in enumerate(runs):
        assert stethos.diagnose(path, run).exit_status == status
        assert stethos.monitor(path, run).exit_status == status
        assert stethos.watch(path, run, journal=tmp_path / f"{number}.db").exit_status == status
        rows = run.to_csv(index=False, na_rep="nan")
        ran = subprocess.run(tmp_path / "c" / "monitor", input=rows, capture_output=True, text=True)
        assert ran.returncode == status


@pytest.mark.parametrize(("rows", "pause"), [(1000, 500), (300, 20)])
def test_a_few_mishaps_in_the_healthy_log_allow_no_pause(rows, pause):
    monitor = stethos.learn(shifts(loop(0, 3000), rows, pause)).product.monitor
    assert monitor.run(shifts(loop(1, 600), pause=20)).exit_status == 3


def test_watch_says_why_slow_rows_are_not_decided(detector, tmp_path):
    history = stethos.watch(detector, plant(1)[:600:2], journal=tmp_path / "j.db")
    assert history.exit_status == 3
    assert "for want of samples" in history.to_json()["warnings"][0]


def test_watch_waits_for_a_command_that_is_logged_on_change(tmp_path):
    log = Path(__file__).parents[2] / "examples" / "tutorial" / "healthy.csv"
    path = stethos.learn(log, tmp_path / "d.stx").path
    history = stethos.watch(path, log, journal=tmp_path / "j.db")
    assert (history.exit_status, history.incidents) == (0, [])


def test_a_detector_of_format_1_says_that_it_cannot_tell_the_pace():
    slow = loop(7, 300).assign(time=5 * np.arange(300))
    (warning,) = stethos.diagnose(STORED / "detector-v1.stx", slow).warnings
    assert "learn it again" in warning


@pytest.mark.parametrize(("seconds", "status"), [(1, 0), (5, 3), (0.1, 3)])
def test_a_detector_of_format_1_decides_nothing_at_another_pace(seconds, status, tmp_path):
    path = tmp_path / "d.stx"
    text = (STORED / "detector-v1.stx").read_text()
    path.write_text(text.replace("the same time between rows", "rows 1 s apart"))
    findings = stethos.diagnose(path, loop(7, 300).assign(time=seconds * np.arange(300)))
    assert (findings.exit_status, findings.warnings) == (status, [])


def test_lost_rows_do_not_part_an_incident(detector):
    frame = changed(plant(3, 700), "pressure", 200, lambda x: x - 0.2)
    (incident,) = stethos.diagnose(detector, frame[frame.index % 15 != 14]).incidents
    assert (incident.signals[0], incident.end) == ("pressure", None)


def test_long_gaps_in_the_healthy_log_cost_no_relation(tmp_path):
    times = np.arange(3000) + np.arange(3000) // 1000 * 5000
    learned = stethos.learn(loop(0, 3000).assign(time=times))
    assert "pressure_relation" in learned.product.text


def test_a_filter_just_past_its_limit_is_an_incident_only_if_it_stays_there(detector):
    monitor = stethos.Monitor.from_text(
        Path(detector).read_text().replace("\nSPEC", "\nSPEC probe: confirmed(casing - 40) <= 1;")
    )
    casing = np.full(200, 40.0)
    casing[20:29] = casing[50:70] = 41.5
    casing[100] = 42.5
    result = monitor.run(plant(3, 200).assign(casing=casing))
    assert result["probe"].violations == [(59, 69), (100, 100)]


def pulses(rows, odd_at=None):
    steps = np.arange(rows)
    values = np.where(steps % 90 < 20, 1.0, -1.0)
    if odd_at:
        values[odd_at : odd_at + 20] = np.resize([1.0, 1, 1, 1, 1, -1, -1, -1, -1, -1], 20)
    return pd.DataFrame({"value": values + 0.01 * np.random.default_rng(rows).normal(size=rows)})


@needs("make", "cc")
def test_usual_pulses_that_come_for_too_long_are_an_incident(tmp_path):
    def bursts(rows, pause):
        is_on = (np.arange(rows) % 30 < 15) & (np.arange(rows) % (90 + pause) < 90)
        return pd.DataFrame(
            {"value": is_on * 2.0 + np.random.default_rng(rows).normal(0, 0.01, rows)}
        )

    path = stethos.learn(bursts(6000, 210), tmp_path / "d.stx").path
    assert stethos.diagnose(path, bursts(3000, 210)).exit_status == 0
    assert stethos.diagnose(path, bursts(3000, 0)).exit_status == 1


def test_a_strange_shape_is_an_incident_in_python_and_in_c(cli, tmp_path):
    learned = stethos.learn(pulses(2000), tmp_path / "d.stx")
    frame = pulses(900, odd_at=490)
    assert 490 <= alarms(learned, frame).argmax() <= 510
    assert cli("compile", learned.path, "--target", "c", "-o", tmp_path / "c").status == 0
    subprocess.run(["make", "-C", tmp_path / "c"], check=True, capture_output=True)
    case = Case(learned.product.monitor, {"value": frame.value.to_numpy()}, "open")
    ran = subprocess.run(
        tmp_path / "c" / "monitor", input=case.csv(), capture_output=True, text=True
    )
    check_printed(case, ran.stdout)


def hum(seed, hertz=None, rows=6000):
    times = np.arange(rows) / 2000
    tone = 0.6 * np.sin(2 * np.pi * hertz * times) if hertz else 0
    return pd.DataFrame(
        {"time": times, "shake": np.random.default_rng(seed).normal(size=rows) + tone}
    )


def test_a_fast_signal_is_judged_and_named_by_its_spectrum(tmp_path):
    known = {"unbalance": hum(1, 50), "bearing": hum(2, 640)}
    path = stethos.learn(hum(0), tmp_path / "d.stx", faults=known).path
    assert stethos.diagnose(path, hum(3)).exit_status == 0
    assert stethos.diagnose(path, hum(4, 645)).incidents[0].fault == "bearing"


def test_a_live_source_with_one_sensor_a_message_gives_the_table_s_incidents(detector):
    frame = changed(plant(3, 400), "casing", 200, lambda x: x + 10, end=205)
    rows = frame.to_dict("records")
    lines = (
        json.dumps({"time": row["time"], name: row[name]})
        for row in rows
        for name in row
        if name != "time"
    )
    command = [sys.executable, "-m", "stethos", "diagnose", detector, "-", "--json"]
    ran = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True)
    assert ran.returncode == 1
    assert (
        json.loads(ran.stdout)["incidents"]
        == stethos.diagnose(detector, frame).to_json()["incidents"]
    )


def test_the_page_draws_the_sample_that_raised_an_incident(detector):
    frame = changed(plant(3, 6000), "casing", 3001, lambda x: x * 0 + 4321, end=3002)
    series = stethos.diagnose(detector, frame, timeline=True).details["series"]
    assert 4321 in series["casing"]["curves"]["measured"][1]


@pytest.mark.parametrize("spike", [0.5, -0.5])
def test_the_worst_value_of_an_incident_is_the_sample_that_strayed(detector, spike):
    frame = changed(plant(3), "wave", 1500, lambda x: x + spike, end=1501)
    (incident,) = stethos.diagnose(detector, frame).incidents
    assert (incident.signals[0], incident.worst) == ("wave", frame.wave[1500])


def accepted_by_definition(values, width, count):
    levels, level = [], 0.0
    peaks = [0.0] * count
    for first in range(0, len(values), width):
        latest = peaks[-count:]
        is_over = [peak > 1 + 2 * level for peak in latest]
        if min(latest) > level and sum(is_over) > 2 * count / 3:
            level = max(latest[-2:])
        else:
            level = min(level, max(latest))
        stretch = values[first : first + width]
        levels += [level] * len(stretch)
        peaks.append(max([0, *stretch[np.isfinite(stretch)]]))
    return levels


@pytest.mark.parametrize("seed", range(20))
def test_accepted_equals_its_definition(seed):
    generator = np.random.default_rng(seed)
    width, count = generator.integers(1, 6, 2)
    values = np.repeat(generator.choice([-1, 0.5, 3, 20, 100], 12), 15) * generator.uniform(
        0.5, 1, 180
    )
    values[generator.integers(180, size=9)] = np.nan
    text = f"INPUT x: float; DEFINE a := accepted(x, {width} steps, {count}); SPEC a >= 0;"
    monitor = stethos.Monitor.from_text(text)
    computed = monitor.definitions({"x": values}, monitor.run({"x": values}))["a"]
    assert computed.tolist() == accepted_by_definition(values, width, count)


def test_a_rate_of_false_incidents_needs_a_clock_and_a_form():
    with pytest.raises(InputError, match="no clock"):
        stethos.learn(loop(0), false_alarms="1/30d")
    with pytest.raises(InputError, match="1/30d"):
        stethos.learn(plant(0), false_alarms="rarely")


@pytest.mark.parametrize("version", [1, 2])
def test_stored_detectors_keep_their_verdicts(version):
    stored = STORED / f"detector-v{version}.stx"
    assert stethos.diagnose(stored, loop(7, 2000)).exit_status == 0
    (incident,) = stethos.diagnose(stored, loop(7, 300, "clog", onset=100)).incidents
    assert (incident.start, incident.end, incident.fault) == (100, None, "clog")


def test_a_page_gives_each_incident_its_own_time_and_signal(detector, cli, tmp_path):
    frame = changed(plant(3, 3000), "casing", 800, lambda x: x + 100, end=810)
    changed(frame, "casing", 2000, lambda x: x - 100).to_csv(tmp_path / "run.csv", index=False)
    ran = cli("diagnose", detector, tmp_path / "run.csv", "--report", tmp_path / "r.html")
    assert answer((tmp_path / "r.html").read_text()).endswith("800 s: 2 incidents, of casing.")
    rows = [line.split() for line in ran.out.splitlines()[2:4]]
    assert [(row[0], row[4]) for row in rows] == [("800", "casing,"), ("2000", "casing,")]
    # A signal's time and its worst value are of one incident.
    told = cli("diagnose", detector, tmp_path / "run.csv", "--json").json["details"]["signals"]
    assert all((lead["since"] < 2000) == (lead["at"] < 2000) for lead in told)


def test_a_faint_known_fault_is_found_by_its_lasting_evidence():
    def faint(seed, rows, onset=0):
        return changed(loop(seed, rows), "pressure", onset, lambda x: x - 0.035)

    learned = stethos.learn(loop(0), faults={"leak": faint(100, 500)})
    assert not alarms(learned, loop(50, 5000)).any()
    assert alarms(learned, faint(70, 800, onset=200))[200:].mean() > 0.2


def test_a_flag_that_never_rose_in_health_is_an_incident(tmp_path):
    loop(0).assign(tripped=False).to_csv(tmp_path / "healthy.csv", index=False)
    run = loop(1, 300).assign(tripped=np.arange(300) >= 200)
    run.to_csv(tmp_path / "run.csv", index=False)
    path = stethos.learn(tmp_path / "healthy.csv", tmp_path / "d.stx").path
    (incident,) = stethos.diagnose(path, tmp_path / "run.csv").incidents
    assert (incident.start, incident.signals, incident.worst) == (200, ("tripped",), 1)
