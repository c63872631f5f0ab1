"""Learned detectors on logs as they really are."""

import numpy as np
import pytest
from learning.loops import alarms, loop

import stethos


@pytest.fixture
def saved(tmp_path):
    def save(name, frame):
        frame.to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return save


@pytest.fixture
def detector(tmp_path):
    return stethos.learn(timed(loop(0, 3000)), tmp_path / "plain.stx").path


def timed(frame, seconds=1.0):
    return frame.assign(time=np.arange(len(frame)) * seconds)


@pytest.mark.parametrize("wild", [np.inf, 1e300, -9999, 0])
def test_a_wild_healthy_sample_does_not_blind_it(wild):
    frame = loop(0, 3000)
    frame.loc[[0, 700, 701, 2000], "pressure"] = wild
    found = stethos.learn(frame)
    assert alarms(found, loop(1, 500, "leak"))[20:].all()
    assert not alarms(found, loop(2)).any()


def test_wild_samples_are_named_and_the_users_data_stay():
    frame = loop(0, 3000)
    frame.loc[700, "flow"] = -9999
    assert stethos.learn(frame).warnings[0].endswith("taken for no reading: -9999")
    assert frame.flow[700] == -9999


def test_it_goes_on_after_an_infinite_reading():
    frame = loop(1, 1000, "leak", onset=800)
    frame.loc[100, "flow"] = np.inf
    verdicts = stethos.learn(loop(0)).product.monitor.run(frame)["normal"].verdicts
    assert (verdicts[300:800] == 1).mean() > 0.9
    assert (verdicts[820:] == 0).all()


@pytest.mark.parametrize(
    ("column", "healthy", "faulty"), [("Anomaly", 0, 1), ("fault", "", "leak")]
)
def test_rows_that_are_labelled_faulty_are_not_learned_as_healthy(
    saved, tmp_path, column, healthy, faulty
):
    frame = loop(0, 3000, "leak", onset=2500)
    frame[column] = np.where(frame.index < 2500, healthy, faulty)
    found = stethos.learn(saved("all.csv", frame), tmp_path / "d.stx")
    assert found.facts["left_out"] == {column: "holds labels"}
    assert found.facts["healthy_rows"] == 2500
    assert alarms(found, loop(1, 100, "leak"))[20:].all()
    assert not stethos.learn(saved("part.csv", frame[:2500]), tmp_path / "d.stx").warnings


def test_a_column_of_notes_that_starts_empty_is_text(saved, tmp_path):
    frame = loop(0, 3000)
    frame["note"] = np.where(frame.index == 2500, "shift change", "")
    found = stethos.learn(saved("notes.csv", frame), tmp_path / "d.stx")
    assert found.facts["left_out"] == {"note": "is text"}


def test_another_time_between_rows_is_said_in_learning():
    warnings = stethos.learn([timed(loop(0)), timed(loop(1, 20), 60)]).warnings
    assert any("60 s apart" in warning for warning in warnings)


def test_faults_from_an_iterator_are_learned_beside_a_reading_option():
    faults = iter([("leak", timed(loop(1, 300, "leak")))])
    reading = stethos.ReadOptions(time="time")
    assert stethos.learn([timed(loop(0))], faults=faults, reading=reading).counts["faults"] == 1


def test_a_sensor_that_falls_silent_is_said(detector, saved):
    frame = timed(loop(1, 600))
    frame.loc[400:, "flow"] = np.nan
    found = stethos.diagnose(detector, saved("run.csv", frame))
    assert found.exit_status == 3
    assert "flow is silent from 399 s to the end" in found.not_decided[-1]


@pytest.mark.parametrize("known", [[], ["leak"]])
def test_bench_takes_unknown_for_the_right_name_of_a_new_fault(cli, saved, tmp_path, known):
    faults = {name: loop(1, 500, name) for name in known}
    found = stethos.learn(loop(0, 4000), tmp_path / "d.stx", faults=faults)
    frame = loop(3, 400, "rub", onset=200)
    frame["fault"] = np.where(frame.index < 200, "ok", "rub")
    (run,) = cli("bench", found.path, saved("rub.csv", frame), "--json").json["runs"]
    assert run["err"] < 0.1


def test_a_known_fault_leads_soon_after_the_averages_settle(saved, tmp_path):
    faults = {name: loop(1, 500, name) for name in ("leak", "clog")}
    found = stethos.learn(loop(0, 4000), tmp_path / "d.stx", faults=faults)
    log = saved("run.csv", loop(3, 240, "leak", onset=200))
    assert stethos.diagnose(found.path, log).to_json()["candidates"][0]["faults"] == {
        "leak": "leak"
    }


def test_one_property_is_counted_in_english(cli, tmp_path):
    log = tmp_path / "one.json"
    log.write_text('[{"traceId": "1", "id": "2", "timestamp": 5, "duration": 3}]')
    assert "1 property" in cli("learn", log, "-o", tmp_path / "one.contracts").out
