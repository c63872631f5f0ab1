"""No command is all clear without evidence."""

import re
import shutil

import numpy as np
import pytest
from flight.multirotor import as_dataflash, fly
from flight.writers import dataflash

import stethos
from stethos.plant.description import Conditions
from stethos.system import Observation


@pytest.fixture
def tutorial(examples, tmp_path, monkeypatch, cli):
    shutil.copytree(examples / "tutorial", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    lines = (tmp_path / "telemetry.csv").read_text().splitlines(keepends=True)
    (tmp_path / "sound.csv").write_text("".join(lines[:5]))
    return tmp_path


def without_rows(text):
    return text.partition("\n")[0] + "\n"


def without_numbers(text):
    return re.sub(r"(?<=,)[-\d.]+(?=,|$)", "nan", text, flags=re.M)


SOUND = [
    ("monitor requirements.stx sound.csv", [without_rows, without_numbers]),
    ("monitor health.stx sound.csv", [without_rows, without_numbers]),
    ("check --spec requirements.stx sound.csv", [without_rows, without_numbers]),
    ("diagnose --monitor readings.stx cooler.mpl sound.csv", [without_rows, without_numbers]),
    (
        "recover --monitor readings.stx --goal loop.flow=some cooler.mpl sound.csv",
        [without_rows, without_numbers],
    ),
    ("diagnose detector.stx healthy.csv", [without_rows, without_numbers]),
    ("learn -o again.stx healthy.csv", [without_rows, without_numbers]),
    ("signals sound.csv", [without_rows]),
    ("blame controller.contracts events.csv", [without_rows]),
]


@pytest.mark.parametrize(("line", "blanks"), SOUND, ids=lambda own: str(own)[:30])
def test_a_sound_example_with_its_data_blanked_is_not_decided(cli, tutorial, line, blanks):
    if "detector" in line:
        cli("learn", "healthy.csv", "-o", "detector.stx")
    if "blame" in line:
        events = (tutorial / "events.csv").read_text()
        (tutorial / "events.csv").write_text(
            events.replace("4350", "4100").replace("8900", "4500").replace("9200", "4700")
        )
    assert cli(*line.split()).status == 0
    log = tutorial / line.split()[-1]
    sound = log.read_text()
    for blank in blanks:
        log.write_text(blank(sound))
        ran = cli(*line.split())
        assert ran.status == 3, blank
        assert "not decided" in (ran.out + ran.err).lower()
        assert "No fault detected" not in ran.out


def test_scores_of_blank_runs_are_not_decided(cli, tutorial):
    assert cli("simulate", "cooler.mpl", "--count", "2", "--output", "runs").status == 0
    assert cli("bench", "cooler.mpl", "runs", "--output", "results").status == 0
    [results] = [path for path in (tutorial / "results").iterdir() if path.is_dir()]
    assert cli("score", "cooler.mpl", results).status == 0
    for path in [*tutorial.glob("runs/*"), *results.glob("*/*.res")]:
        path.write_text("")
    assert cli("bench", "cooler.mpl", "runs").status == 3
    assert cli("degrade", "cooler.mpl", "runs").status == 3
    assert cli("score", "cooler.mpl", results).status == 3


def test_a_flight_is_not_decided_where_its_log_is_blind(cli, write):
    whole = as_dataflash(fly("quad", until=60))
    assert not stethos.check(write("whole.bin", whole)).not_decided
    quarter = len(whole) // 4
    first, last = (whole.index(b"\xa3\x95\x05", at) for at in (2 * quarter, 3 * quarter))
    ran = cli("check", write("gap.bin", whole[:first] + whole[last:]), "--json")
    assert {"tilt", "impact"} <= set(ran.json["not_decided"])
    blank = dataflash({"PM": ([1, 2], {"NLon": [0, 0]})})
    ran = cli("check", write("blank.bin", blank))
    assert (ran.status, ran.out[:11]) == (3, "Not decided")


TANKS = """(defvalues fill (dry wet))
(defcomponent tank (?name)
  (:outputs ((level ?name) :type fill))
  (whole :type :ok-mode :model (wet (level ?name)))
  (holed :type :fault-mode :probability 0.01 :model (dry (level ?name))))
(defmodule pair () (:structure (tank left) (tank right)))
(defsystem (:structure (pair))
  (:observables ((level left) :column "l" :ranges (dry 2 wet))
                ((level right) :column "r" :ranges (dry 2 wet))))"""


@pytest.mark.parametrize(
    ("log", "status"),
    [
        ("time,l,r\n0,7,7\n1,7,7\n", 0),
        ("time,l,r\n0,nan,nan\n1,nan,nan\n", 3),
        ("time,l,right_cm\n0,7,7\n1,7,0\n", 3),
        ("time,l,r\n" + "".join(f"{t},7,{7 if t < 6 else ''}\n" for t in range(40)), 3),
        ("time,l,r\n" + "".join(f"{t + 90 * (t > 9)},7,7\n" for t in range(20)), 3),
        ("time,l,r\n" + "".join(f"{t},7,{'nan' if 5 < t < 35 else 7}\n" for t in range(40)), 3),
        ("time,l,r\n0,7,7\n1,0,7\n1,7,7\n1,0,7\n2,0,7\n2,0,7\n3,0,7\n", 1),
    ],
    ids=["sound", "NaN", "misnamed", "dead", "gap", "blind for a while", "repeated stamp"],
)
def test_a_diagnosis_needs_its_readings(cli, write, log, status):
    ran = cli("diagnose", write("tanks.mpl", TANKS), write("log.csv", log))
    assert ran.status == status
    assert ("No fault detected" in ran.out) == (status == 0)


def test_an_exported_diagnoser_needs_its_readings(write, tmp_path):
    from targets.test_c import run

    stethos.compile_model(write("tanks.mpl", TANKS), tmp_path / "c")
    assert run("make", "-C", tmp_path / "c", "CFLAGS=-O0").returncode == 0
    logs = ["time,l,r\n0,7,7\n", "time,l,r\n0,7,0\n", "time,l,r\n0,7,nan\n", "time,l\n0,7\n", ""]
    statuses = [run(tmp_path / "c/diagnose", text=log).returncode for log in logs]
    assert statuses == [0, 3, 3, 3, 3]
    assert run(tmp_path / "c/diagnose", text="time,l,r\n0,7,0\n1,7,0\n2,7,0\n").returncode == 1
    gap = "time,l,r\n" + "".join(f"{t + 90 * (t > 9)},7,7\n" for t in range(20))
    assert run(tmp_path / "c/diagnose", text=gap).returncode == 3


def test_a_circuit_needs_inputs_and_outputs_together(cli, write):
    gate = write("not.bench", "INPUT(a)\nOUTPUT(y)\ny = NOT(a)\n")
    assert cli("diagnose", gate, write("whole.csv", "a,y\n1,0\n")).status == 0
    assert cli("diagnose", gate, write("apart.csv", "a,y\n1,\n,0\n")).status == 3


def test_a_rule_base_needs_an_answer_that_decides_a_rule(cli, write, examples):
    base = examples / "rules/pump.rules"
    assert cli("diagnose", base, write("case.csv", "Rated flow\n12\n")).status == 3


def test_a_plant_needs_its_sensors_throughout(write):
    plant = stethos.load_system(write("rig.plant", RIG))
    whole = rig_run(2.47, 1980).observations
    paused = [seen for seen in whole if not 30_000 < seen.time < 70_000]
    dead = [Observation(t, read if t < 30_000 else {**read, "rpm": None}) for t, read, _ in whole]
    absent = [Observation(t, {k: v for k, v in read.items() if v}) for t, read, _ in dead]
    for rows in (paused, absent):
        assert stethos.diagnose(plant, stethos.system.Scenario("run", rows)).exit_status == 3


def test_requirements_agree_only_on_a_log_that_the_monitor_confirms(cli, write):
    text = "RATE 1Hz; INPUT x: float; SPEC high: mean(x, 3s) > 20; low: x < {};"
    assert cli("verify", write("a.stx", text.format(8))).status == 3
    ran = cli("verify", write("b.stx", "RATE 1Hz; INPUT x: float; SPEC max(x, 2s) < 9; x > -4;"))
    assert ran.status == 0


RIG = """system rig duration=80 healthy=20
battery cell voltage=12 resistance=0.05
resistor lamp resistance=6
fan blower resistance=24 voltage=12 speed=2000
cell -> lamp, blower
voltage volts at=cell noise=0.01
current amps at=cell noise=0.01
speed rpm at=blower noise=8
"""


def rig_run(amps, rpm, until=80):
    rng = np.random.default_rng(1)
    levels = {"volts": (12 - 0.05 * amps, 0.01), "amps": (amps, 0.01), "rpm": (rpm, 8)}
    rows = [
        Observation(
            t, {k: rng.normal(*v) if t < 1000 * until else np.nan for k, v in levels.items()}
        )
        for t in range(0, 80_000, 500)
    ]
    return stethos.system.Scenario("run", rows, time_unit="ms")


def test_calibration_stays_within_the_tolerances(write):
    plant = stethos.load_system(write("rig.plant", RIG))
    assert stethos.diagnose(plant, rig_run(2.47, 1980)).exit_status == 0
    assert list(stethos.diagnose(plant, rig_run(1.98, 0)).candidates[0].faults) == ["blower"]
    assert stethos.diagnose(plant, rig_run(2.47, 1980, until=30)).exit_status == 3


def test_loads_that_vary_by_a_hundredth_raise_no_alarm(write):
    for system in (write("rig.plant", RIG), "adapt-lite"):
        plant = stethos.load_system(system)
        varying = plant.under(Conditions(load_variation=0.01, healthy=True))
        assert not any(stethos.diagnose(plant, run).detected for run in varying.scenarios(6, 5))


def test_a_diagnoser_that_always_crashes_cannot_win(cli, tutorial, write):
    write("broken.py", "class Broken:\n    def __init__(self, *a, **k):\n        raise OSError\n")
    cli("simulate", "adapt-lite", "--count", "3", "--healthy", "--output", "runs")
    both = cli("bench", "adapt-lite", "runs", "--algorithm", "broken.py:Broken,default", "--json")
    assert [(own["failures"], own["utl"]) for own in both.json["leaderboard"]] == [(0, 1), (3, 0)]
    alone = cli("bench", "adapt-lite", "runs", "--algorithm", "broken.py:Broken")
    assert alone.status == 3
    assert "Not decided: every run failed." in alone.out
