"""Logs, live sources, scripts and budgets, as `diagnose` meets them."""

import json
import subprocess
import sys

import pytest

import stethos
from stethos import InputError, Model
from stethos.errors import BudgetError
from stethos.model.tracking import Tracker, explain
from stethos.model.tracking.trajectories import Trajectories
from stethos.system import Observation

SWITCH = """
(defvalues power (off on))
(defvalues order (close none))
(defcomponent switch (?n)
  (:inputs ((cmd ?n) :type order)) (:outputs ((out ?n) :type power))
  (:background :initial-mode open)
  (open :type :ok-mode :model (off (out ?n)) :transitions ((go :when (close (cmd ?n)) :next shut)))
  (shut :type :ok-mode :model (on (out ?n)))
  (welded :type :fault-mode :probability 0.001 :model (on (out ?n))))
(defmodule rig () (:structure (switch s)))
"""
VOLTS = "INPUT volts: float; SPEC s_out_is_on: volts > 6;"
LOG = "time,s.cmd,volts\n1,,0\n2,close,12\n3,,12\n"


@pytest.fixture
def wheels(examples):
    return examples / "wheels" / "wheels.mpl"


@pytest.fixture
def tripped(examples):
    return examples / "wheels" / "tripped.csv"


@pytest.fixture
def switch(write):
    return write("switch.mpl", SWITCH)


def piped(text, *arguments):
    command = [sys.executable, "-m", "stethos", "diagnose", *map(str, arguments), "-"]
    ran = subprocess.run(command, input=text, capture_output=True, text=True, timeout=60)
    return ran, [json.loads(line) for line in ran.stdout.splitlines()]


def test_a_model_with_thresholds_needs_no_second_file(cli, wheels, tripped):
    answer = cli("diagnose", wheels, tripped, "--json").json
    assert answer["candidates"][0]["faults"] == {"x.limiter": "tripped"}
    assert answer["detected_at"] == 32
    assert answer["details"]["misreads"] == 1
    assert not answer["warnings"]


def test_options_replace_the_models_tolerance(cli, wheels, tripped):
    exact = cli("diagnose", wheels, tripped, "--settle", "0s", "--misread", "0", "--json").json
    assert exact["detected_at"] == 3


def test_recovery_follows_noisy_telemetry(wheels, tripped):
    plan = stethos.recover(wheels, tripped, goal="x.wheel.motion=turning").plan
    assert plan == [{"x.limiter.cmd": "off"}, {"x.limiter.cmd": "on"}]


@pytest.mark.parametrize(
    "options, message",
    [
        (":ranges (off 3 on 2 off)", "greater than the one before"),
        (":ranges (off on 3)", "a number between each two"),
        (":ranges (off 3 onn)", "has no value 'onn'"),
        (":ranges (off 3 on 4)", "between each two"),
        (":misread 0.7", "below 0.5"),
        (":settle soon", "is no duration"),
        (":colum v", "did you mean ':column'"),
    ],
)
def test_a_bad_sensor_is_refused_with_its_line(options, message):
    with pytest.raises(InputError, match=f"<text>:11.*{message}"):
        Model.from_text(f"{SWITCH}(defsystem (:observables ((out s) {options})))")


def test_an_empty_cell_does_not_repeat_a_wild_sample(write):
    model = write(
        "m.mpl", f"{SWITCH}(defsystem (:observables ((out s) :column v :ranges (off 6 on))))"
    )
    log = write("log.csv", "time,v\n1,0\n2,12\n" + "".join(f"{t},\n" for t in range(3, 20)))
    assert stethos.diagnose(model, log, misread=0).detected
    assert not stethos.diagnose(model, log).detected


def test_a_missing_column_is_named(wheels, tripped, write):
    log = write("log.csv", tripped.read_text().replace("y_rpm", "y_rmp"))
    findings = stethos.diagnose(wheels, log)
    assert any("no column 'y_rpm'" in warning for warning in findings.warnings)
    assert findings.observed.unread == ["y.encoder.reading"]


@pytest.mark.parametrize("rate", ["", "RATE 2Hz;"])
def test_a_command_that_the_specification_reads_reaches_the_model(switch, write, rate):
    masked = 'go: event from "s.cmd" == "close"; SPEC s_out_is_on: if(go, unknown, volts) > 6;'
    spec = write("s.stx", f"{rate} INPUT volts: float; {masked}")
    findings = stethos.diagnose(switch, write("log.csv", LOG), monitor=spec)
    assert not findings.detected
    assert findings.to_json()["coverage"]["rows"] == 3


def test_a_misnamed_command_is_named_beside_a_specification(switch, write):
    log = write("log.csv", LOG.replace("s.cmd", "s.cnd"))
    findings = stethos.diagnose(switch, log, monitor=write("s.stx", VOLTS))
    assert any("ignored the column 's.cnd'" in warning for warning in findings.warnings)


def test_a_clean_verdict_says_what_it_rests_on(cli, switch, write):
    spec = write("s.stx", VOLTS)
    seen = cli("diagnose", switch, write("log.csv", LOG), "--monitor", spec)
    assert "3 readings and 1 command in 3 steps" in seen.out
    blind = cli(
        "diagnose", switch, write("nan.csv", "time,volts\n1,nan\n2,nan\n"), "--monitor", spec
    )
    assert blind.status == 3
    assert blind.out.startswith("Not decided: nothing was ever observed")


def test_a_restarted_clock_goes_on(switch, write):
    log = write("log.csv", "time,s.out\n10,off\n11,off\n12,off\n0,off\n1,on\n2,on\n")
    findings = stethos.diagnose(switch, log)
    assert findings.detected_at == 14
    assert any("restarts" in warning for warning in findings.warnings)


def test_a_pipe_gives_each_change_with_its_plan(wheels, tripped):
    text = tripped.read_text().replace("\n7,,", "\n7,sideways,")
    ran, lines = piped(text, wheels, "--goal", "x.wheel.motion=turning")
    assert ran.returncode == 1
    assert [line.get("detected") for line in lines[:2]] == [False, True]
    assert lines[1]["time"] == 32
    assert lines[-2]["plan"] == [{"x.limiter.cmd": "off"}, {"x.limiter.cmd": "on"}]
    assert lines[-1]["summary"]["candidates"][0]["faults"] == {"x.limiter": "tripped"}
    assert "sideways" in ran.stderr


def test_a_pipe_through_a_specification_that_looks_ahead(switch, write):
    spec = write("s.stx", "INPUT volts: float; SPEC s_out_is_on: G[0,1] (volts > 6);")
    log = "time,s.cmd,volts\n1,,0\n2,,12\n3,,0\n4,,12\n5,,12\n6,,12\n"
    _, lines = piped(log, switch, "--monitor", spec, "--json")
    recorded = stethos.diagnose(switch, write("log.csv", log), monitor=spec)
    assert lines[0]["detected_at"] == recorded.detected_at == 4


def test_nasas_verbs_and_unknown_readings(switch, write):
    script = "oldest-time\nassign s.out=off\nmin-progress s.cmd=close\nassign s.out=unknown\nfc\n"
    findings = stethos.diagnose(switch, write("run.scr", script))
    assert findings.scenario.observations[1] == (1, {"s.out": None}, {"s.cmd": "close"})
    assert not findings.detected


def test_a_symptom_before_the_first_step_has_candidates(switch, write):
    findings = stethos.diagnose(switch, write("run.scr", "assign s.out=on\nfc\n"))
    assert findings.candidates[0].faults == {"s": "welded"}
    assert not findings.details["unexplained"]


def test_no_budget_at_all_still_gives_a_document(cli, examples):
    feed = examples / "feed"
    ran = cli("diagnose", feed / "feed.mpl", feed / "stuck.csv", "--budget", "0", "--json")
    assert ran.status == 3
    assert ran.json["complete"] is False


def test_a_tracker_that_lost_track_never_claims_health():
    tracker = Tracker(Model.from_text(SWITCH), 0, history=2)
    for time in range(1, 20):
        tracker.observe(Observation(time, {"s.out": "on"}))
        assert not tracker.diagnosis().complete


def test_details_that_outrun_the_budget_cost_no_history(monkeypatch):
    def run_out(*_):
        raise BudgetError("the budget ran out")

    tracker = Tracker(Model.from_text(SWITCH), history=4)
    with monkeypatch.context() as patch:
        patch.setattr(explain, "conflicts", run_out)
        patch.setattr(Trajectories, "span", run_out)
        patch.setattr(tracker, "_drop_history", pytest.fail)
        for time in range(1, 12):
            tracker.observe(Observation(time, {"s.out": "on" if time > 1 else "off"}))
    (event,) = tracker.diagnosis().candidates[0].details["events"]
    assert (event["mode"], event["earliest"], event["latest"]) == ("welded", 0, 8)


def test_a_reading_that_nothing_explains_is_not_searched_again(monkeypatch):
    searches = []
    search = explain.unexplained
    monkeypatch.setattr(explain, "unexplained", lambda *given: searches.append(1) or search(*given))
    tracker = Tracker(Model.from_text(SWITCH))
    tracker.observe(Observation(1, {"s.out": "off"}, {"s.cmd": "close"}))
    for time in range(2, 100):
        tracker.observe(Observation(time))
    assert tracker.diagnosis().details["unexplained"]
    assert len(searches) <= 4


def test_simulated_faults_are_those_that_can_show():
    hidden = "(dusty :type :fault-mode :probability 0.1 :model (on (out ?n)))"
    model = Model.from_text(
        f"""(defvalues power (off on))
        (defcomponent lamp (?n) (:outputs ((out ?n) :type power))
          (lit :type :ok-mode :model (on (out ?n))) {hidden}
          (burnt :type :fault-mode :probability 0.1 :model (off (out ?n))))"""
    )
    modes = [fault.mode for run in model.scenarios(30, 0, steps=4) for fault in run.faults]
    assert set(modes) == {"burnt"}
