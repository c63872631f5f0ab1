"""Plants, learned rules, campaigns and results of version 1, with the answers that it gave."""

import shutil
from pathlib import Path

import pytest

import stethos

HERE = Path(__file__).parent


def test_a_plant():
    plant = stethos.load_system(HERE / "rover-v1.plant")
    assert plant.catalog.name == "rover"
    assert {"pack", "main", "K1", "computer", "cooler"} <= set(plant.catalog.fault_modes)
    sensors = "pack_volts bus_volts bus_amps computer_amps cooler_rpm lux K3_closed"
    assert set(plant.catalog.sensors) == set(sensors.split())


def test_learned_rules(cli, examples):
    cases = examples / "rules/cases.csv"
    ran = cli("degrade", HERE / "learned-v1.rules", cases, "--levels", "0", "--json")
    (level,) = ran.json["levels"]
    assert level["precision"] == 1
    assert level["recall"] == pytest.approx(2 / 3)


def test_a_result_keeps_its_scores(cli):
    folder = HERE / "campaign-v1"
    (scores,) = cli("score", folder / "adder.bench", folder / "results", "--json").json["scenarios"]
    expected = {"fd": 1000, "fi": 1000, "err": 1, "utl": 0.7, "sat": 1, "cpu": 1.582, "mem": 41836}
    assert {key: scores[key] for key in expected} == pytest.approx(expected)


def test_a_campaign_resumes_from_its_saved_result(cli, tmp_path):
    folder = shutil.copytree(HERE / "campaign-v1", tmp_path / "campaign")
    ran = cli("bench", folder / "campaign.toml", "--json")
    assert ran.status == 0
    assert '"cpu": 1.582' in ran.out  # a new run would take another time
