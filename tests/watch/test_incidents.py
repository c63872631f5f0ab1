"""Incidents and the journal, from recorded logs."""

import os
import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from equations.test_diagnosis import MOTOR, motor
from learning.test_life import BY_CYCLE, fleet, pump
from watch.running import SPEC, receiver

import stethos
from stethos import InputError
from stethos.trace.time.calendar import utc_text
from stethos.watch import Watch
from stethos.watch.journal import IncidentEvent, Journal

NIGHT = 1772330400  # 2026-03-01T02:00:00Z


@pytest.fixture
def replay(write, tmp_path):
    def run(volts, spec=SPEC, start=0, **options):
        rows = (f"{utc_text(NIGHT + start + at)},{value}\n" for at, value in enumerate(volts))
        log = write("night.csv", "time,volts\n" + "".join(rows))
        return stethos.watch(write("s.stx", spec), log, journal=tmp_path / "j.db", **options)

    return run


def spans(history):
    return [(i.start - NIGHT, i.end and i.end - NIGHT) for i in history.incidents]


def test_a_limit_that_flaps_is_one_incident_and_one_step_is_not_lost(replay):
    history = replay([12, *[10.5, 12] * 50, 9, *[12] * 40, 10, *[12] * 40])
    flapping, brief = history.to_json()["incidents"]
    assert (flapping["opened"], flapping["closed"]) == (utc_text(NIGHT + 1), utc_text(NIGHT + 102))
    assert [flapping[key] for key in ("first", "worst", "present", "count")] == [10.5, 9, 12, 51]
    assert (brief["level"], brief["worst"], brief["state"]) == ("fail", 10, "returned")
    assert history.exit_status == 1


@pytest.mark.parametrize("seed", range(10))
def test_incidents_are_those_of_the_definition(replay, seed):
    draw = random.Random(seed)
    hold = draw.randrange(6)
    volts = [draw.choice([9, 10, 11.2, 12, 12, 12, 12, 12]) for _ in range(120)]
    groups = []
    for at in (at for at, value in enumerate(volts) if value < 11.5):
        if groups and at - groups[-1][-1] - 2 < hold:
            groups[-1].append(at)
        else:
            groups.append([at])
    spec = "INPUT volts: float; SPEC bus: volts > levels(11.5, 11);"
    history = replay(volts, spec, hold=hold)
    assert spans(history) == [(g[0], g[-1] + 1 if g[-1] < 119 else None) for g in groups]
    worst = [min(volts[at] for at in group) for group in groups]
    assert [i.worst for i in history.incidents] == worst
    assert [i.level for i in history.incidents] == ["fail" if v < 11 else "warn" for v in worst]


def test_the_worst_value_may_lie_inside_a_step(replay):
    history = replay([12, 12, 8, 12, 12, 12, 12, 12, 12], f"RATE 0.25Hz; {SPEC}")
    assert [incident.worst for incident in history.incidents] == [8]


def test_a_dead_sensor_is_an_incident_and_closes_no_other(replay):
    history = replay([12, 9, *["nan"] * 60], hold=1)
    assert [(i.name, i.level, i.end) for i in history.incidents] == [
        ("bus", "fail", None),
        ("sensor volts", "stale", None),
    ]


def test_a_gap_in_a_log_is_one_incident_for_all_files(write, tmp_path):
    rows = "".join(f"{NIGHT + at},12\n" for at in [*range(20), *range(100, 150)])
    files = [write("a.stx", SPEC), write("b.stx", SPEC)]
    history = stethos.watch(files, write("l.csv", f"time,volts\n{rows}"), journal=tmp_path / "j")
    assert (spans(history), history.exit_status) == ([(19, 100)], 3)


def test_all_clear_needs_evidence(replay, tmp_path):
    assert replay([12] * 20).exit_status == 0
    assert stethos.watch(journal=tmp_path / "j.db").exit_status == 0
    assert replay([12, 12, "nan", 12], start=100).exit_status == 3
    assert replay([], start=200).exit_status == 3


def test_a_log_that_is_played_again_doubles_nothing(replay):
    volts = [12, 9, 12, 9, *[12] * 40, 8, 8]
    first, again = replay(volts), replay(volts)
    assert spans(first) == spans(again) == [(1, 4), (44, None)]
    assert again.exit_status == 1
    assert [gap.cause for gap in again.unwatched] == ["stopped"]
    assert spans(replay([12] * 40, start=1000)) == [(1, 4), (44, 1000)]


def test_an_older_log_does_not_vanish_into_an_open_incident(replay):
    replay([12, 9], start=1000)
    with pytest.raises(InputError, match="use another journal"):
        replay([12, 8, 12])


def test_a_restart_does_not_clear_a_latch(replay):
    spec = "INPUT volts: float; SPEC never_low: !latch(volts < 11);"
    replay([12, 9, 12], spec)
    history = replay([12] * 100, spec, start=50)
    assert (spans(history), history.exit_status) == ([(1, None)], 1)


def test_one_run_has_a_specification_a_detector_and_a_model(cli, examples, tmp_path, monkeypatch):
    shutil.copytree(examples / "tutorial", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    stethos.learn("healthy.csv", "learned.stx")
    files = ["requirements.stx", "learned.stx", "cooler.mpl", "telemetry.csv"]
    options = ["--monitor", "readings.stx", "--goal", "loop.flow=some", "--report", "night.html"]
    ran = cli("watch", *files, "--journal", "j.db", *options, "--json")
    by_name = {incident["name"]: incident for incident in ran.json["incidents"]}
    diagnosed = stethos.diagnose("cooler.mpl", "telemetry.csv", monitor="readings.stx")
    assert by_name["cooler"]["candidates"][0]["faults"] == diagnosed.candidates[0].faults
    assert "plan" in by_name["cooler"]
    detected = stethos.diagnose("learned.stx", "telemetry.csv").incidents[0]
    assert by_name["learned"]["signals"][0] == detected.signals[0]
    checked = stethos.monitor("requirements.stx", "telemetry.csv")
    assert {o.name for o in checked.values() if o.violations} <= by_name.keys()
    assert 'class="figure"' in Path("night.html").read_text()
    assert cli("watch", "--journal", "j.db", "--json").json["incidents"] == ran.json["incidents"]


def test_evidence_surrounds_an_incident_and_the_journal_keeps_its_size(replay, tmp_path):
    draw = random.Random(0)
    volts = [9 if at % 100 == 50 else 12 + draw.random() for at in range(20_000)]
    history = replay(volts, journal_size=1)
    assert len(history.incidents) == 200
    assert (tmp_path / "j.db").stat().st_size < 1.2e6
    with closing(Journal(tmp_path / "j.db")) as journal:
        assert not journal.evidence(1)
        onset = journal.evidence(190)["onset"]
    assert onset["signals"]["volts"] == volts[18_650:19_250]
    assert onset["times"][300] == NIGHT + 18_950


def test_what_is_no_journal_is_left_alone_and_a_second_writer_is_refused(replay, tmp_path, write):
    with closing(Journal(tmp_path / "j.db", True)), pytest.raises(InputError, match="another"):
        replay([12])
    with closing(sqlite3.connect(tmp_path / "j.db")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="format 99"):
        replay([12])
    notes = write("j.db", "my notes\n" * 100)
    with pytest.raises(InputError, match="not a database"):
        replay([12])
    assert notes.read_text() == "my notes\n" * 100


def test_the_first_format_opens(tmp_path):
    with closing(sqlite3.connect(tmp_path / "j.db")) as database:
        database.executescript((Path(__file__).parents[1] / "stored/journal-v1.sql").read_text())
    (incident,) = stethos.watch(journal=tmp_path / "j.db").to_json()["incidents"]
    assert (incident["opened"], incident["worst"]) == ("2026-03-01T02:00:01Z", 9)
    with closing(Journal(tmp_path / "j.db")) as journal:
        assert journal.evidence(1)["onset"]["signals"] == {"volts": [12, 9]}


def test_a_webhook_is_retried_with_the_same_id(replay):
    with receiver(refusals=2) as (url, bodies):
        assert not replay([12, 9, 12], webhook=url).warnings
    assert [body["event"] for body in bodies] == ["raised"] * 3 + ["returned"]
    assert len({body["id"] for body in bodies}) == 2


def test_what_a_dead_webhook_missed_comes_in_the_next_run(replay, monkeypatch):
    monkeypatch.setattr("stethos.watch.webhook._LAST_SECONDS", 0.3)
    with receiver(refusals=1000) as (url, refused):
        assert "has not taken 2 events" in replay([12, 9, 12], webhook=url).warnings[0]
    monkeypatch.undo()
    with receiver() as (url, bodies):
        replay([12], start=100, webhook=url)
    assert [body["event"] for body in bodies] == ["raised", "returned"]
    assert all(body == bodies[0] for body in refused)


@pytest.mark.parametrize(
    "options",
    [
        {"serve": "0.0.0.0:0"},
        {"serve": 0, "token": "short"},
        {"webhook": "file:///x"},
        {"goal": "a=b"},
    ],
)
def test_unsafe_or_idle_options_are_refused(replay, options, monkeypatch):
    monkeypatch.delattr("socket.create_server")  # so that nothing listens, even if a guard fails
    with pytest.raises(InputError):
        replay([12], **options)


def test_an_undated_log_ends_when_its_file_was_changed(examples, tmp_path, monkeypatch):
    shutil.copytree(examples / "tutorial", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    os.utime("telemetry.csv", (NIGHT, NIGHT))
    files = ["requirements.stx", "cooler.mpl"]
    history = stethos.watch(files, "telemetry.csv", journal="j.db", monitor="readings.stx")
    assert max(incident.last for incident in history.incidents) == NIGHT
    assert not history.warnings  # the model does not read `celsius`, but the requirements do


@pytest.mark.parametrize("healthy", ["ok", "good"])
def test_a_part_that_is_likely_faulty_is_one_incident(replay, write, healthy):
    write(
        "n.bif",
        f"""network n {{ }}
        variable cell {{ type discrete [ 2 ] {{ {healthy}, flat }}; }}
        variable Low {{ type discrete [ 2 ] {{ false, true }}; }}
        probability ( cell ) {{ table 0.5, 0.5; }}
        probability ( Low | cell ) {{ ({healthy}) 0.9, 0.1; (flat) 0.1, 0.9; }}""",
    )
    spec = 'INPUT volts: float; HEALTH n from "n.bif" Low := volts < 11; watch cell;'
    assert replay([12] * 5, spec).exit_status == 0
    assert replay(["nan"] * 3, spec, start=5).exit_status == 3
    history = replay([12, 9, 9, 12], spec, start=10)
    (incident,) = history.incidents
    assert (incident.name, incident.explanation) == ("s.cell", "cell is likely flat")
    assert (spans(history), incident.worst) == ([(11, 13)], pytest.approx(0.9))
    history = replay([12, 9, 12], f"{spec} SPEC sure: cell.flat < 0.8;", start=100)
    assert [incident.name for incident in history.incidents] == ["s.cell", "sure"]


def test_a_watch_that_is_held_up_says_nothing_is_ok(write, tmp_path):
    log = write("l.csv", "volts\n9\n")
    spec = write("s.stx", f"{SPEC} fine: volts > 0;")
    run = Watch(spec, log, journal=tmp_path / "j.db", silence=60)
    next(news for news in run if isinstance(news, IncidentEvent))
    assert run.states()["fine"] == "ok"
    run.ticked_at -= 61
    assert "ok" not in run.states().values()


def test_a_model_without_readings_is_not_ok(examples, write, tmp_path):
    rows = "".join(f"{at},0,0,0\n" if at < 9 else f"{at},nan,nan,nan\n" for at in range(30))
    log = write("l.csv", f"time,main_amps,spare_amps,litres_per_min\n{rows}")
    model, labels = examples / "tutorial/cooler.mpl", examples / "tutorial/readings.stx"
    run = Watch(model, log, journal=tmp_path / "j.db", monitor=labels)
    list(run)
    assert run.states()["cooler"] == "stale"
    assert {part.state for part in run.watchers[0].parts()} == {None}


def test_a_fault_of_equations_is_one_incident(write, tmp_path):
    healthy = write("healthy.csv", motor(0, 3000).to_csv(index=False))
    stethos.learn([write("equations.stx", MOTOR), healthy], tmp_path / "motor.stx")
    log = write("l.csv", motor(1, winding=0.3).to_csv(index=False))
    (incident,) = stethos.watch(tmp_path / "motor.stx", log, journal=tmp_path / "j").incidents
    assert incident.explanation.startswith("winding")
    (diagnosed,) = stethos.diagnose(tmp_path / "motor.stx", log).incidents
    assert isinstance(incident, type(diagnosed))
    assert (incident.fault, incident.size) == ("winding", pytest.approx(diagnosed.size, rel=0.1))
    assert incident.diagnosis is None


def test_a_learned_life_needs_a_requirement(write, tmp_path):
    life = tmp_path / "life.stx"
    stethos.learn(fleet(range(30)), life, by="unit", horizon=100, **BY_CYCLE)
    log = write("l.csv", pump(100).to_csv(index=False))
    options = {"journal": tmp_path / "j", "reading": BY_CYCLE["reading"]}
    with pytest.raises(InputError, match="remaining_low"):
        stethos.watch(life, log, **options)
    life.write_text(f"{life.read_text()}\nSPEC overhaul: remaining_low > 20;")
    assert [i.name for i in stethos.watch(life, log, **options).incidents] == ["overhaul"]
