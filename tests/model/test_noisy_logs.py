"""What the commands make of a tolerant model's logs, and what they say is not judged."""

import numpy as np
import pandas as pd
import pytest

import stethos


@pytest.fixture
def model(examples):
    return examples / "wheels" / "wheels.mpl"


@pytest.fixture
def tripped(examples):
    return pd.read_csv(examples / "wheels" / "tripped.csv")


@pytest.fixture
def saved(tmp_path):
    def save(frame):
        frame.to_csv(tmp_path / "run.csv", index=False)
        return tmp_path / "run.csv"

    return save


def test_bench_and_degrade_use_the_models_tolerances(cli, model, tripped, saved):
    log = saved(tripped.assign(fault=np.where(tripped.time < 30, "ok", "x.limiter=tripped")))
    (run,) = cli("bench", model, log, "--json").json["runs"]
    assert run["fp"] == 0
    assert run["fd"] == 2
    (level,) = cli("degrade", model, log, "--levels", "0", "--json").json["levels"]
    assert level["precision"] > 0.8


def test_a_symptom_that_is_still_excused_is_named(cli, model, tripped, saved):
    log = saved(tripped)
    found = stethos.diagnose(model, log, settle="1h")
    assert not found.detected
    assert found.exit_status == 3
    assert found.details["unsettled"] == ["x.wheel.current", "x.encoder.reading"]
    assert "still within the settling time" in cli("diagnose", model, log, "--settle", "1h").out
    assert stethos.diagnose(model, log).details["unsettled"] == []


def test_a_sensor_that_stops_is_named(model, tripped, saved):
    tripped.loc[25:, "x_amps"] = np.nan
    unseen = stethos.diagnose(model, saved(tripped)).blind_spots
    assert unseen[0] == "there is no reading of x.wheel.current for up to 19 s"


def test_a_slow_sensor_has_not_stopped(model, tripped, saved):
    tripped.loc[tripped.index % 3 > 0, "bus_v"] = np.nan
    assert not stethos.diagnose(model, saved(tripped)).blind_spots


def test_bench_says_when_a_table_has_no_truth(cli, model, tripped, saved):
    (line,) = cli("bench", model, saved(tripped)).err.splitlines()
    assert line.startswith("warning: ")
    assert line.endswith("taken to be healthy")
    assert not cli("bench", model, saved(tripped.assign(fault="ok"))).err


def test_the_tracker_heeds_tolerances_under_either_name(cli, examples):
    files = examples / "wheels/wheels.mpl", examples / "wheels/tripped.csv"
    for name in ("default", "livingstone"):
        found = cli("diagnose", *files, "--diagnoser", name, "--json").json
        assert found["candidates"][0]["faults"] == {"x.limiter": "tripped"}
