import pickle
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from flight import writers
from learning.loops import alarms, loop
from targets.cases import Case, check_printed, needs

import stethos
from stethos.errors import InputError
from stethos.learning.detector import faults, fitting
from stethos.learning.detector.recordings import Choice, RecordedRows, read_recordings
from stethos.learning.detector.text import specification
from stethos.system.check import check_diagnoser


@pytest.fixture(scope="module")
def learned():
    return stethos.learn(loop(0, 6000))


@pytest.fixture(scope="module")
def named(tmp_path_factory):
    path = tmp_path_factory.mktemp("named") / "loop.stx"
    known = {"leak": loop(1, 500, "leak"), "clog": loop(2, 500, "clog")}
    return stethos.learn(loop(0, 4000), path, faults=known)


@pytest.fixture
def saved(tmp_path):
    def save(name, frame):
        frame.to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return save


def test_it_flags_a_fault_that_stays_inside_each_signals_range(learned):
    faulty = loop(5, 1000, "rub", onset=500)
    healthy = loop(0, 6000)
    assert faulty.current.between(healthy.current.min(), healthy.current.max()).mean() > 0.9
    flagged = alarms(learned, faulty)
    assert flagged[510:].all()
    assert not flagged[:500].any()


@pytest.mark.parametrize("rate", [None, "1/30h"])
def test_false_incidents_are_as_rare_as_was_asked(rate):
    def timed(seed, rows):
        return loop(seed, rows).assign(time=np.arange(rows))

    found = stethos.learn(timed(0, 3000), false_alarms=rate)
    assert found.facts["quiet_steps"] == (108_000 if rate else 15_000)
    assert not alarms(found, timed(0, 3000)).any()
    incidents = found.product.monitor.run(timed(9, 200_000))["normal"].violation_count
    assert incidents <= 200_000 / found.facts["quiet_steps"]


def test_too_little_data_is_said():
    assert "300 healthy rows are few" in stethos.learn(loop(0, 300)).warnings[0]


def test_the_specification_computes_what_was_fitted():
    logs = [(loop(0), None), (loop(1, 300, "leak"), "leak"), (loop(2, 300, "clog"), "clog")]
    recordings = read_recordings(logs, Choice(), None)
    fit = fitting.fit(recordings, None)
    monitor = stethos.Monitor.from_text(specification(recordings, fit))
    frame = loop(3, 200, "leak", onset=100)
    defined = monitor.definitions(frame, monitor.run(frame))
    symptoms = [defined[f"{name}_{kind}"] for kind in ("offset", "jump") for name in frame]
    expected = fit.predictors.symptoms(fit.predictors.variables.of(frame.to_numpy()))
    np.testing.assert_allclose(np.transpose(symptoms), expected, atol=1e-5)
    raw = fitting._raw_features(fit.predictors, RecordedRows(frame.to_numpy(), None, 0))
    evidence, _ = fit.faults.classifier.scores(np.arcsinh(raw / fit.faults.sizes))
    np.testing.assert_allclose(
        defined["strongest"], faults._strongest(evidence), rtol=1e-3, atol=0.05
    )


def test_a_stream_gives_the_batchs_verdicts(named):
    frame = loop(5, 300, "leak", onset=150)
    stream = named.product.monitor.stream()
    live = []
    for row in frame.to_dict("records"):
        stream.step(row)
        live.append(stream.now["normal"] is False)
    assert live == alarms(named, frame).tolist()
    assert 100 < sum(live) < 200


def test_it_says_what_it_left_out_and_why():
    frame = loop(0)
    frame = frame.assign(spare=1.5, again=frame.flow, operator="day", blank=np.nan)
    found = stethos.learn(frame)
    assert found.facts["used"] == ["speed", "flow", "pressure", "current", "spare", "again"]
    assert found.facts["left_out"] == {"operator": "is text", "blank": "is too often unknown"}


def test_signals_can_be_chosen_by_hand():
    assert stethos.learn(loop(0), ignore="c*").facts["used"] == ["speed", "flow", "pressure"]
    assert stethos.learn(loop(0), signals="speed,flow").facts["used"] == ["speed", "flow"]


def test_a_drifting_signal_raises_no_alarm_as_it_drifts_on():
    frame = loop(0, 4000)
    noise = np.random.default_rng(1).normal(size=len(frame))
    frame["casing"] = 20 + np.arange(len(frame)) / 200 + 0.05 * noise
    found = stethos.learn(frame[:2000])
    assert found.facts["drifting"] == ["casing"]
    later = frame[2000:].copy()
    later.loc[3500:, "casing"] += 3
    flagged = alarms(found, later)
    assert not flagged[:1500].any()
    assert flagged[1500]


def in_two_modes(seed, fault=None):
    frame = loop(seed, 3000, fault)
    is_bypassed = np.arange(len(frame)) // 300 % 2
    return frame.assign(flow=frame.flow + 30 * is_bypassed, current=frame.current - 4 * is_bypassed)


def test_each_operating_mode_is_healthy():
    found = stethos.learn(in_two_modes(0))
    assert not alarms(found, in_two_modes(3)).any()
    assert alarms(found, in_two_modes(2, "leak"))[20:700].all()


def test_gaps_are_unknown_and_the_detector_goes_on_after_them():
    frame = loop(0, 3000)
    frame.loc[1000:1100, "flow"] = np.nan
    monitor = stethos.learn(frame).product.monitor
    later = loop(1, 400, "leak", onset=300)
    later.loc[100:109, "flow"] = np.nan
    verdicts = monitor.run(later)["normal"].verdicts
    assert not np.isin(verdicts[100:110], [0, 1]).any()
    assert (verdicts[120:300] == 1).mean() > 0.9
    assert (verdicts[320:] == 0).all()


def test_any_column_name_makes_a_specification():
    names = {"speed": "normal", "flow": 'a "b" -- c', "pressure": "2nd [bar]", "current": "swing"}
    known = {'a "leak"': loop(1, 300, "leak").rename(columns=names)}
    found = stethos.learn(loop(0).rename(columns=names), faults=known)
    assert alarms(found, loop(2, 200, "leak").rename(columns=names))[20:].all()


@pytest.mark.parametrize(("fault", "answer"), [("leak",) * 2, ("clog",) * 2, ("rub", "unknown")])
def test_it_names_a_fault_or_says_that_it_is_unlike_any(named, saved, fault, answer):
    log = saved("run.csv", loop(7, 400, fault, onset=200))
    found = stethos.diagnose(named.path, log)
    assert list(found.to_json()["candidates"][0]["faults"]) == [answer]
    assert found.exit_status == 1
    assert pickle.loads(pickle.dumps(found)).to_json() == found.to_json()


def test_chance_alarms_are_no_fault(named, saved):
    assert stethos.diagnose(named.path, saved("run.csv", loop(7, 500))).exit_status == 0


def test_an_alarm_is_explained_without_labels(learned, saved, cli, tmp_path):
    learned.product.save(tmp_path / "d.stx")
    log = saved("run.csv", loop(7, 400, "leak", onset=200))
    first = cli("diagnose", tmp_path / "d.stx", log, "--json").json["details"]["signals"][0]
    assert first["signal"] == "pressure"
    assert first["by"] == pytest.approx(-0.5, abs=0.2)
    assert 200 <= first["since"] <= 203
    cli("diagnose", tmp_path / "d.stx", log, "--report", tmp_path / "r.html")
    assert "expected" in (tmp_path / "r.html").read_text()


def test_the_confusion_matrix_is_over_held_out_blocks_or_runs(named):
    assert named.facts["held_out"] == "blocks"
    assert sum(named.facts["confusion"]["leak"].values()) == 500
    assert named.facts["accuracy"] > 0.9
    known = {name: [loop(k, 200, name) for k in (1, 2)] for name in ("leak", "clog")}
    assert stethos.learn(loop(0), faults=known).facts["held_out"] == "runs"


def labelled(seed, fault, rows=400):
    frame = loop(seed, rows, fault, onset=rows // 2)
    return frame.assign(fault=["none"] * (rows // 2) + [fault or "none"] * (rows // 2))


def test_a_column_of_labels_names_the_faults(cli, saved, tmp_path):
    log = saved("all.csv", pd.concat([labelled(1, "leak", 2000), labelled(2, "clog", 2000)]))
    found = cli("learn", log, "--label", "fault", "-o", tmp_path / "d.stx", "--json").json
    assert list(found["confusion"]) == ["leak", "clog"]
    assert found["accuracy"] > 0.9


def test_bench_and_degrade_score_it_on_labelled_tables(named, cli, saved):
    logs = [saved(f"{fault}.csv", labelled(3, fault)) for fault in ("leak", "clog", None)]
    runs = cli("bench", named.path, *logs, "--json").json["runs"]
    assert [run["da"] for run in runs] == [1, 1, 1]
    assert all(0 <= run["fd"] <= 10 and run["utl"] > 0.8 for run in runs[:2])
    levels = cli("degrade", named.path, *logs, "--json").json["levels"]
    assert (levels[0]["recall"], levels[-1]["recall"]) == (1, 0)


def test_bench_scores_a_model_through_a_specification(cli, saved, examples):
    feed = examples / "feed"
    frame = pd.read_csv(feed / "telemetry.csv")
    log = saved("run.csv", frame.assign(fault=np.where(frame.time_s < 2.5, "ok", "gauge=dead")))
    ran = cli("bench", feed / "feed.mpl", log, "--monitor", feed / "readings.stx", "--json")
    assert [(run["da"], run["fd"]) for run in ran.json["runs"]] == [(1, 0.5)]


def test_bad_input_is_named(named, saved, cli):
    with pytest.raises(InputError, match="flow"):
        stethos.learn([loop(0), loop(1).drop(columns="flow")])
    with pytest.raises(InputError, match="'leak' has 3 usable rows"):
        stethos.learn(loop(0), faults={"leak": loop(1, 3, "leak")})
    with pytest.raises(InputError, match="continuous signal"):
        stethos.learn(loop(0), label="flow")
    with pytest.raises(InputError, match="pressure"):
        stethos.diagnose(named.path, saved("run.csv", loop(1, 50).drop(columns="pressure")))


def test_a_rule_base_refuses_a_continuous_label(saved, tmp_path):
    with pytest.raises(InputError, match="continuous"):
        stethos.learn(saved("healthy.csv", loop(0, 300)), tmp_path / "out.rules")


def test_a_rule_base_reports_its_accuracy_on_cases_that_it_has_not_seen(saved, tmp_path):
    generator = np.random.default_rng(0)
    frame = pd.DataFrame({f"q{k}": generator.choice(["a", "b"], 300) for k in range(8)})
    for solutions, least, most in ((frame.q0, 0.95, 1), (frame.q0[::-1].to_numpy(), 0.3, 0.65)):
        cases = saved("cases.csv", frame.assign(solution=solutions))
        found = stethos.learn(cases, tmp_path / "out.rules", method="tree")
        assert least <= found.facts["accuracy"] <= most


def test_a_stored_detector_of_format_1_still_diagnoses(saved):
    stored = Path(__file__).parent.parent / "stored" / "detector-v1.stx"
    found = stethos.diagnose(stored, saved("run.csv", loop(7, 300, "clog", onset=100)))
    assert found.to_json()["candidates"][0]["faults"] == {"clog": "clog"}


def test_its_diagnoser_keeps_the_protocol(named, saved):
    system = stethos.load_system(named.path)
    runs = [system.read_scenario(saved("run.csv", loop(7, 120, "leak", onset=60)))]
    check_diagnoser(lambda system, budget=None: system.diagnoser(budget), system, runs)


@needs("make", "cc")
def test_exported_c_gives_the_same_verdicts(named, cli, tmp_path):
    assert cli("compile", named.path, "--target", "c", "-o", tmp_path / "c").status == 0
    subprocess.run(["make", "-C", tmp_path / "c"], check=True, capture_output=True)
    frame = loop(5, 300, "leak", onset=150)
    case = Case(named.product.monitor, {name: frame[name].to_numpy() for name in frame}, "open")
    ran = subprocess.run(
        tmp_path / "c" / "monitor", input=case.csv(), capture_output=True, text=True
    )
    assert ran.returncode == 1
    check_printed(case, ran.stdout)


def test_commands_from_before_a_flight_log_began_are_no_part_of_it(write, tmp_path):
    times = 300 + np.arange(400) / 10
    noise = np.random.default_rng(1).normal(size=(2, len(times)))
    commands = ([10, 10.1, 10.2, 10.3, 10.4, 310], {"id": np.arange(6)})
    topics = {"imu": (times, {"x": noise[0], "y": noise[1]}), "command": commands}
    log = write("a.ulg", writers.ulog(topics))
    learned = stethos.learn(log, tmp_path / "detector.stx").to_json()
    assert learned["used"] == ["imu.x", "imu.y"]
    assert 400 <= learned["rows"] <= 411
