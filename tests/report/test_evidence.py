import json
import re
from itertools import pairwise

import numpy as np
import pytest
from flight import writers
from report.pages import answer, curves, figures

from stethos import Monitor
from stethos.evaluation.degradation.study import Level, Study, compare
from stethos.flight import curves as flight_curves
from stethos.report.monitor import describe_run
from stethos.report.page import Page
from stethos.report.style import who_won
from stethos.trace import open_log


def page(spec, **signals):
    return Page.of(describe_run(Monitor.from_text(spec).run(signals), 3)).html()


def test_a_long_run_keeps_a_one_step_violation_in_a_small_page():
    x = np.random.default_rng(0).random(1_000_000)
    x[777_777] = 5
    html = page("INPUT x: float; SPEC x < 2;", x=x)
    drawn = curves(html)
    assert drawn["x"]["x"][drawn["x"]["y"].index(5)] == drawn["violation"]["x"][0] == 777_777
    assert len(html) < 2_200_000


def test_every_sample_round_a_violation_is_kept_and_the_rest_is_said_to_be_thinned():
    x = np.sin(np.arange(360_000) * 0.04 * np.pi)
    x[200_000] = 3
    html = page("INPUT x: float; SPEC x < 2;", x=x)
    drawn = curves(html)["x"]
    kept = dict(zip(drawn["x"], drawn["y"], strict=True))
    near = range(199_850, 200_151)
    np.testing.assert_allclose([kept[step] for step in near], x[near], atol=1e-5)
    assert figures(html)[drawn["figure"]]["layout"]["meta"]["thinned"]["exact"] == [
        [199_850, 200_150]
    ]


def test_the_part_that_failed_has_a_lane_and_a_plot():
    signals = {name: [True] * 4 for name in "abcd"} | {"e": [True, True, False, True]}
    html = page("INPUT a, b, c, d, e: bool; SPEC a && b && c && d && e;", **signals)
    lanes = figures(html)[-1]["layout"]["meta"]["lanes"]
    assert [label for _, label in lanes[1:]] == list("abcde")
    drawn = curves(html)
    assert "a" not in drawn
    assert drawn["e"]["y"] == [1, 1, 0, 1]
    assert drawn["decides it"]["x"][0] == 2
    assert drawn["decides it"]["y"][0] == pytest.approx(5, abs=0.5)


def test_unlike_quantities_have_their_own_axes_and_named_limits():
    spec = """INPUT volts, amps: float; DEFINE empty := 10.0;
        SPEC power: volts >= empty && amps <= levels(20, 30);"""
    drawn = curves(page(spec, volts=[12, 9, 12, 12], amps=[1, 1, 1, 40]))
    assert drawn["volts"]["figure"] != drawn["amps"]["figure"]
    limits = {
        name: own["figure"] for name, own in drawn.items() if " above " in name or " below " in name
    }
    assert sorted(limits.values()) == [*[drawn["amps"]["figure"]] * 2, drawn["volts"]["figure"]]
    assert {"fails above 30", "warns above 20"} < set(limits)


def test_a_limit_inside_a_temporal_operator_is_drawn_with_its_quantity_and_span():
    spec = "INPUT a, b: float; SPEC a <= 75 && F[0,3] a - b <= 50;"
    drawn = curves(page(spec, a=[1, 60, 61, 62, 60, 1, 1, 1, 1], b=[1] * 9))
    assert drawn["a - b"]["figure"] == drawn["fails above 50"]["figure"]
    assert "fails above 75" not in drawn
    assert drawn["decides it"]["x"][:2] == [1, 4]


def test_a_link_zooms_to_the_steps_that_decide_a_deadline():
    html = page("INPUT a: float; SPEC TAU == 10 -> F[0,600] a > 5;", a=np.zeros(2000))
    first, last = json.loads(re.search(r'data-zoom="(.*?)"', html)[1])
    assert first <= 10 < 610 <= last < 1000


def test_a_limit_that_is_lifted_does_not_flatten_its_quantity():
    spec = "INPUT x: float; on: bool; SPEC x <= if(on, 2, 1e9);"
    drawn = curves(page(spec, x=[1, 1, 3, 1], on=[False, True, True, True]))
    assert set(drawn["fails above 2"]["y"]) == {None, 2}


def test_a_string_that_fails_is_drawn_by_its_values():
    html = page('INPUT mode: string; SPEC mode != "fault";', mode=["idle", "run", "fault"])
    layout = figures(html)[curves(html)["mode"]["figure"]]["layout"]
    assert set(layout["yaxis"]["ticktext"]) == {"idle", "run", "fault"}


def test_a_page_of_health_alone_says_what_changed(examples):
    result = Monitor.from_file(examples / "tutorial/health.stx").run(
        examples / "tutorial/telemetry.csv"
    )
    assert re.search(
        r'class="summary">Most likely, main is \S+ since 4 s',
        Page.of(describe_run(result, 3)).html(),
    )


def test_a_lead_from_a_few_runs_is_no_win():
    assert who_won("A", "B", "utility", 0.52, 0.0, runs=2).startswith("No clear winner")


def test_the_worst_violation_comes_first_and_the_others_can_be_opened():
    x = np.zeros(100)
    x[10::10] = [3, 3, 3, 3, 3, 3, 3, 9, 3]
    html = page("INPUT x: float; SPEC low: x < 2;", x=x)
    assert "step 80, the worst" in html
    assert "and 6 more" in html
    assert "x &lt; 2 is false at step 90" in html


def test_the_answer_has_the_digits_that_show_the_breach():
    html = page("INPUT p: float; SPEC low: p <= 101325;", p=[101_000, 101_325.4])
    assert "low fails from step 1. At its worst, p is 101325.4 (at most 101325)" in answer(html)


def test_every_requirement_has_a_section():
    spec = "INPUT x: float; SPEC " + "".join(f"r{i}: x < {i};" for i in range(60))
    html = page(spec, x=[30.5])
    assert all(f'id="requirement-{i}"' in html for i in range(60))


def study(name, *levels):
    own = [Level(i / 4, [{"quality": q} for q in repeats]) for i, repeats in enumerate(levels)]
    return Study(name, "delete-inputs", own, None)


def test_a_lead_within_the_noise_wins_nothing():
    rival = study("b", [0.9] * 3, [0.6] * 3, [0.3] * 3, [0] * 3)
    noisy = study("a", [0.91] * 3, [0.55, 0.65, 0.72], [0.4, 0.3, 0.32], [0] * 3)
    assert compare(noisy, rival)[1:] == (None, None)
    clear = study("a", [0.9] * 3, [0.8, 0.81, 0.82], [0.7, 0.71, 0.72], [0] * 3)
    assert compare(clear, rival)[1:] == ("a", "a")
    assert compare(rival, clear)[1:] == ("a", "a")
    assert compare(study("a", [1], [0.9]), study("b", [0.9], [0.1]))[1:] == (None, None)


def test_a_plants_page_names_the_part_and_plots_what_it_should_have_read(cli, tmp_path):
    cli("simulate", "adapt-lite", "-o", tmp_path, "--count", 2, "--seed", 3)
    cli(
        "diagnose", "adapt-lite", tmp_path / "adapt-lite.3.001.scn", "--report", tmp_path / "r.html"
    )
    html = (tmp_path / "r.html").read_text()
    assert "Most likely: FAN416 FailedOff" in answer(html)
    first = figures(html)[0]
    measured, expected, _ = first["data"]
    assert first["layout"]["yaxis"]["title"]["text"] == "ST516"
    assert (measured["y"][-1], expected["y"][-1]) == pytest.approx((0, 900), abs=30)


@pytest.mark.parametrize(
    ("diagnoser", "lines"),
    [("default", ["expected", "onset"]), ("statistical", ["median before", "detected"])],
)
def test_a_drift_is_shown_by_its_sensor_and_not_by_samples(diagnoser, lines, cli, data, tmp_path):
    scenario = data / "adapt" / "Exp_1127_020f.scn"
    cli(
        "diagnose",
        "adapt-lite",
        scenario,
        "--diagnoser",
        diagnoser,
        "--report",
        tmp_path / "r.html",
    )
    html = (tmp_path / "r.html").read_text()
    plot, _ = figures(html)  # the other is of the candidates, so no sound sensor is drawn
    assert plot["layout"]["yaxis"]["title"]["text"] == "IT240"
    assert [trace["name"] for trace in plot["data"]] == ["measured", *lines]
    assert not re.search(r"FaultTime|E242 = \d", html)
    if diagnoser == "default":
        since = float(re.search(r"IT240 Drift \(since ([\d.]+) s,", html)[1])
        assert since == plot["layout"]["shapes"][0]["x0"] == pytest.approx(90, abs=10)


def test_a_real_crashs_page_is_one_small_file(cli, data, tmp_path):
    cli("check", data / "flights" / "px4-1.15-quad-a.ulg", "--report", tmp_path / "r.html")
    html = (tmp_path / "r.html").read_text()
    assert len(html) < 2_600_000
    drawn = curves(html)
    assert {"height", "roll", "its target", "motor 4", "voltage", "track", "z"} < set(drawn)
    assert min(value for value in drawn["roll"]["y"] if value is not None) < -100


def test_an_old_logs_battery_is_in_volts(data):
    log = open_log(data / "flight-logs" / "log171.bin")
    volts = dict(flight_curves.quantities(log))["battery (V)"]["voltage"].values
    assert 10 < np.median(volts) < 17


def test_the_spectrum_finds_a_tone_and_keeps_its_power():
    times = np.arange(10_000) / 200
    tone = flight_curves.Curve(times, 9.81 + 3 * np.sin(2 * np.pi * 37.5 * times))
    hertz, density = flight_curves.spectrum(tone, [(0, 50)])
    assert hertz[density.argmax()] == pytest.approx(37.5)
    assert np.trapezoid(density**2, hertz) == pytest.approx(3**2 / 2, rel=0.01)


def test_logged_errors_are_decoded(write):
    errors = {"Subsys": [5, 5, 24, 99], "ECode": [1, 0, 0, 7]}
    topics = {"ATT": (np.arange(1, 9, 0.1), {"Roll": 0}), "ERR": ([2, 3, 4, 5], errors)}
    assert [text for _, text in open_log(write("f.bin", writers.dataflash(topics))).messages()] == [
        "ERR 5-1, radio failsafe: triggered",
        "ERR 5-0, radio failsafe: cleared",
        "ERR 24-0, primary EKF: core 0 took over",
        "ERR 99-7, an unknown part: code 7",
    ]


def test_a_diagnosis_of_dated_numbers_gives_the_date_and_draws_the_readings(cli, examples, write):
    header, *rows = (examples / "wheels" / "tripped.csv").read_text().splitlines()
    cells = (row.partition(",") for row in rows[:60])
    dated = [f"2026-03-01T02:00:{int(time):02}Z,{rest}" for time, _, rest in cells]
    log = write("run.csv", "\n".join([header, *dated]))
    report = log.with_name("r.html")
    ran = cli("diagnose", examples / "wheels" / "wheels.mpl", log, "--report", report, "--json")
    assert ran.json["origin"] == "2026-03-01T02:00:00Z"
    assert "Times count from 2026-03-01T02:00:00Z." in report.read_text()
    drawn = [figure["layout"]["yaxis"].get("title") for figure in figures(report.read_text())]
    assert drawn[:2] == [{"text": "x_amps"}, {"text": "x_rpm"}]


def test_a_degradations_lead_is_the_difference_of_the_means_that_it_shows(cli, examples, tmp_path):
    model, rival = (examples / "tutorial" / name for name in ("cooler.mpl", "health.stx"))
    options = ["--count", 12, "--seed", 1, "--levels", "0,0.1,0.67", "--against", rival]
    ran = cli("degrade", model, *options, "--repeats", 1, "--report", tmp_path / "r.html")
    first, second = map(float, re.findall(r"its mean is ([\d.]+),", ran.out))
    lead = float(re.search(r"quality by ([\d.]+),", ran.out)[1])
    assert lead == pytest.approx(abs(first - second), abs=0.0011)
    page = (tmp_path / "r.html").read_text()
    assert "Quality runs from" in page
    assert "Bands are" not in page


def test_undecided_properties_are_not_said_to_hold(cli, examples, tmp_path):
    model = examples / "tutorial" / "cooler.mpl"
    cli("verify", model, "--report", tmp_path / "decided.html")
    cli("verify", model, "--nodes", 100, "--report", tmp_path / "open.html")
    assert "any length" in (tmp_path / "decided.html").read_text()
    assert "any length" not in (tmp_path / "open.html").read_text()


def flight_page(cli, log, folder):
    cli("check", log, "--report", folder / "r.html")
    return (folder / "r.html").read_text()


def test_a_loss_of_control_is_marked_as_that_and_explained_by_what_was_logged(cli, data, tmp_path):
    html = flight_page(cli, data / "flights" / "copter-3.6-a.bin", tmp_path)
    drawn = curves(html)
    assert "control was lost at" in answer(html)
    assert "The loss of control was at latitude 13.06" in html
    assert "duration(sure(" not in html + str(figures(html))
    # The marks lie on one spot, so each is smaller than the last, and only the last is solid.
    marks = [drawn[name]["marker"] for name in ("warn", "fail")]
    marks += [figures(html)[drawn["track"]["figure"]]["data"][-1]["marker"]]
    assert all(outer["size"] >= inner["size"] + 6 for outer, inner in pairwise(marks))
    assert [mark["symbol"].endswith("-open") for mark in marks] == [True, True, False]
    assert {"loss of control", "tilt_error", "motor 2", "output[1]"} <= set(drawn)
    assert not {"crash", "vehicle_type", "output[11]"} & set(drawn)


def test_a_dated_flight_has_one_clock_and_one_lowest_voltage(cli, data, tmp_path):
    html = flight_page(cli, data / "flights" / "copter-2015.tlog", tmp_path)
    assert "Times count from 2015-07-05 00:26:43 UTC." in html
    assert not re.search(r"\b14360\d{5}(\.\d+)? s", html)
    assert "6.98 V" in html
    assert "8.261 V" not in html


def test_a_cause_s_own_signal_is_drawn_first_and_its_count_says_what_it_covers(cli, data, tmp_path):
    html = flight_page(cli, data / "flights" / "px4-1.15-quad-a.ulg", tmp_path)
    assert figures(html)[0]["layout"]["yaxis"]["title"]["text"].startswith("vibration")
    assert "369 times before any tumble or impact" in html


def test_every_algorithm_of_a_tie_is_named(cli, data, tmp_path):
    algorithms = ["residual", "statistical", "sparse"]
    scenario = data / "adapt" / "Exp_1151.scn"
    cli(
        "bench", "adapt-lite", scenario, "-a", ",".join(algorithms), "--report", tmp_path / "r.html"
    )
    headline = answer((tmp_path / "r.html").read_text())
    assert "tie in utility" in headline
    assert all(name in headline for name in algorithms)


def test_a_strike_that_the_vehicle_flew_on_from_is_not_its_crash(cli, data):
    ran = cli("check", data / "flights" / "vtol-4.8-simulated.bin")
    headline, _, _, cause, *_ = ran.out.splitlines()
    assert "Crashed: control was lost for good at 96.5 s" in headline
    assert "It was first lost at 38.7 s" in headline
    assert "from 38.7 s" in cause


def test_a_premise_is_drawn_with_its_own_limit_and_without_the_requirement_s_unit():
    spec = 'INPUT amps, t: float; SPEC warm "Cell (°C)": amps > levels(1, 2) -> t <= 38;'
    html = page(spec, amps=[0, 0, 4], t=[40, 40, 40])
    drawn = curves(html)
    axes = {name: figures(html)[drawn[name]["figure"]]["layout"].get("yaxis") for name in drawn}
    assert axes["t"] == {"title": {"text": "°C"}}
    assert not axes["amps"]
    assert "is true above 2" in drawn


def test_a_ready_check_is_explained_by_the_limit_in_force():
    program = Monitor.from_text('IMPORT "ardupilot";').program
    texts = [part.text for part in (*program.subformulas, *program.requirements)]
    assert "supply_volts >= supply_warn" in texts
    assert not [text for text in texts if "levels(" in text]
