"""The readers, `diagnose` and `recover`, as users meet them."""

import re

import pytest

from stethos import InputError, Model, ModelBuilder
from stethos.dxf import write_scenario
from stethos.report.diagnosis import candidate_table
from stethos.system import Candidate

LAMP = """\
#| A lamp. #| Nested. |# |#
(DefValues level (dark lit))
(defvalues order (on none))
(defcomponent lamp (?name)
  (:inputs (cmd :type order))
  (:outputs ((light ?name) :type level))
  (:background :initial-mode off)
  (off :type ok-mode :model (dark (light ?name))
       :transitions ((turn-on :when (on cmd) :next on)))
  (on :type :ok-mode :model (= lit (light ?name)))
  (burnt :type :fault-mode :probability less-likely :model (dark (light ?name))))
(defmodule room () (:structure (lamp a)))
"""


@pytest.fixture
def feed(examples):
    return examples / "feed" / "feed.mpl"


def test_python_builds_the_same_model_as_mpl():
    builder = ModelBuilder("text")
    command = builder.command("a.cmd", ["on", "none"])
    light = builder.observable("a.light", ["dark", "lit"])
    lamp = builder.component("a", type="lamp", initial="off")
    lamp.mode("off", light.eq("dark"))
    lamp.mode("on", light.eq("lit"))
    lamp.fault("burnt", light.eq("dark"), 0.01)
    lamp.transition("off", "on", command.eq("on"), name="turn-on")
    assert builder.build() == Model.from_text(LAMP)


def test_the_harness_is_picked_out_of_lisp_functions():
    model = Model.from_text(
        LAMP
        + """(defmodule hall (?name) (:structure (lamp p) (lamp q) (lamp r)))
        (defun build () (format t "~a ;)" #\\( #'car)
          (instantiate-module '(hall h))
          (dolist (x '(p q)) (new-command `(cmd ,x) '(on none) 'none))
          (new-monitor '(light r)))"""
    )
    assert (list(model.commands), model.observables) == (["p.cmd", "q.cmd"], ("r.light",))


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        (":type level", ":type levle", ":6: unknown type levle; did you mean 'level'"),
        ("(= lit", "(= litt", ":10: a.light has no value 'litt'; did you mean 'lit'"),
        ("(on cmd)", "(on (cdm ?name))", r":9: unknown variable \(cdm a\); did you mean 'a.cmd'"),
        (":next on", ":next onn", ":9: a has no mode onn"),
        ("(lamp a)", "(lamp a) (room)", ":12: the module room is circular: room > room"),
        ("(lamp a)", "(lmap a)", ":12: unknown component or module lmap"),
        ("(lamp a)", "(lamp)", ":12: lamp takes 1 arguments, not 0"),
        ("less-likely", "7", ":11: '7' is no probability"),
        (":probability", ":probabilty", ":11: unknown keyword :probabilty"),
        ("(on none))", "(on none)", r":3: this '\(' is never closed"),
        ("(lamp a)", "(" * 200, ":12: forms nest deeper"),
    ],
)
def test_mistakes_in_mpl_are_named_with_their_line(right, wrong, message):
    with pytest.raises(InputError, match=message):
        Model.from_text(LAMP.replace(right, wrong))


OLDER = """<mplModel name="m">
<type name="level" members="dark lit"/><type name="order" members="on noCommand"/>
<type name="modes" members="off on burnt"/>
<component name="a" type="lamp">
<attribute name="mode" type="modes"/><attribute name="cmd" type="order"/>
<attribute name="light" type="level" interface="obs"/>
<clause disj="!a.mode=burnt a.light=dark"/>
<transition var="a.mode" from="off" to="on"><clause disj="!a.cmd=on"/></transition>
<transition var="a.mode" from="*" to="burnt" prob="0.01"/>
</component></mplModel>"""
NEWER = """<xmpl><componentinstance name="m">
<ci:attributetype name="level" members="dark lit"/>
<ci:attributetype name="order" members="on noCommand"/>
<ci:attributetype name="modes" members="off on burnt"/>
<ci:component name="a" type="lamp"><ci:statevector vars="mode"/>
<ci:attribute name="mode" type="modes"/><ci:attribute name="cmd" type="order"/>
<ci:attribute name="light" type="level"/>
<ci:clause><ci:term>!mode=burnt</ci:term><ci:term>light=dark</ci:term></ci:clause>
<ci:transition from="off" to="on"><ci:clause><ci:term>!cmd=on</ci:term></ci:clause></ci:transition>
<ci:transition from="*" to="burnt" probability="lessLikely"/>
</ci:component></componentinstance>
<mplHarness><cmd name="a.cmd"/><obs name="a.light"/></mplHarness>
<mplInit><assign eq="a.mode=off"/></mplInit></xmpl>"""


def test_both_xmpl_dialects_give_one_model(write):
    newer = Model.from_file(write("m.XMPL", NEWER))
    write("m.INI", '<mplInit><assign eq="a.mode=off"/></mplInit>')
    assert newer == Model.from_file(write("m.XMPL", OLDER))
    assert str(newer.components["a"].transitions[0].guard) == "a.cmd = on"


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ('type="level"', 'type="lvl"', ":6: unknown type 'lvl'"),
        ("light=dark", "light=drak", ":7: a.light has no value 'drak'"),
        ("!a.cmd", "!a.cdm", ":8: unknown variable 'a.cdm'"),
        ("</component></mplModel>", "", "this is not XML"),
        (OLDER, "", "this is not XML"),
    ],
)
def test_mistakes_in_xmpl_are_named_with_their_line(write, right, wrong, message):
    with pytest.raises(InputError, match=message):
        Model.from_file(write("m.xmpl", OLDER.replace(right, wrong)))


def test_the_example_is_diagnosed_explained_and_recovered(cli, feed, tmp_path):
    run = feed.with_name("stuck.csv")
    ran = cli("diagnose", feed, run, "--json", "--report", tmp_path / "r.html")
    assert (ran.status, ran.json["detected_at"]) == (1, 3)
    assert ran.json["candidates"][0]["faults"] == {"primary.valve": "stuck-closed"}
    assert sum(each["weight"] for each in ran.json["candidates"]) == pytest.approx(1)
    assert "primary.valve" in ran.json["details"]["conflicts"][0]["components"]
    assert "Candidates over time" in (tmp_path / "r.html").read_text()
    assert "primary.valve stuck-closed (steps 1 to 3)" in cli("diagnose", feed, run).out
    ran = cli("recover", feed, run, "--goal", "engine.pressure=high", "--json")
    assert ran.json["plan"] == [{"backup.driver.cmd": "on"}, {"backup.driver.cmd": "open"}]
    assert (ran.status, ran.json["cost"]) == (0, 2)
    for more in (["--keep", "backup.driver=off"], ["--max-steps", 1]):
        ran = cli("recover", feed, run, "--goal", "(high (pressure engine))", "--json", *more)
        assert (ran.status, ran.json["uncertain_plan"]) == (3, True)  # a rival could be mended
        assert "primary.valve stuck-closed" in ran.json["reason"]


def test_the_next_measurement_separates_the_candidates(cli, feed, write):
    run = write("r.csv", "Primary Driver Cmd;primary.switch.reading\nON;closed\nopen;Closed\n")
    found = cli("diagnose", feed, run, "--json").json
    best = found["details"]["next_measurement"]
    assert best["variable"] == "primary.valve.position" and not best["observable"]
    for candidate, values in zip(found["candidates"], best["predictions"], strict=True):
        assert values == ["open" if "primary.switch" in candidate["faults"] else "closed"]


def test_a_monitor_turns_numbers_into_observables(cli, feed):
    spec, log = feed.with_name("readings.stx"), feed.with_name("telemetry.csv")
    found = cli("diagnose", feed, log, "--monitor", spec, "--json").json
    assert found["detected_at"] == 3.0
    assert {"gauge": "dead"} in [each["faults"] for each in found["candidates"]]
    assert found["details"]["next_measurement"]["variable"] == "isolation.switch.reading"


def test_unexplained_readings_give_their_conflict_and_tracking_goes_on(cli, write):
    script = "assign a.light=lit\nprogress\nunassign a.light\nprune\nprogress a.cmd=on\n"
    script += "assign (light A) = dark // now\necho done\n"
    ran = cli("diagnose", write("m.mpl", LAMP), write("s.scr", script), "--json")
    (conflict,) = ran.json["details"]["unexplained"]
    assert conflict["observations"] == [{"time": 0, "variable": "a.light", "value": "lit"}]
    assert conflict["components"] == ["a"]
    assert [each["faults"] for each in ran.json["candidates"]] == [{"a": "burnt"}]
    assert ran.err.count("warning") == 1


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("s.scr", "progress\nassign a.lihgt=lit", ":2: unknown variable 'a.lihgt'; did you mean"),
        ("s.scr", "progress a.light=lit", ":1: a.light is not a command"),
        ("s.scr", "\nasign a.light=lit", ":2: unknown command 'asign'; did you mean 'assign'"),
        ("s.csv", "a.cmd,a.light\non,lit\n,bright\n", ":3.*a.light has no value 'bright'"),
        ("s.csv", "x,y\n1,2\n", "no column is a command or an observable"),
        ("s.csv", "step,a.light\n2,dark\n1,dark\n", "backwards"),
    ],
)
def test_bad_scenarios(cli, write, name, content, message):
    ran = cli("diagnose", write("m.mpl", LAMP), write(name, content))
    assert ran.status == 2 and re.search(message, ran.err), ran.err


def test_a_plan_must_be_sure_unless_asked_otherwise(cli, write):
    model = write("m.mpl", LAMP.replace(":model (= lit (light ?name))", ""))
    ran = cli("recover", model, "--goal", "light=lit")
    assert ran.status == 1 and "--optimistic" in ran.out
    assert cli("recover", model, "--goal", "light=lit", "--optimistic", "--json").json["cost"] == 1
    assert cli("recover", model, "--goal", "light=lit", "--budget", 0).status == 3


def test_simulated_runs_read_back_from_dxf_files(cli, feed, tmp_path):
    for scenario in Model.from_file(feed).scenarios(8, 0):
        write_scenario(scenario, tmp_path / "s.scn")
        read = Model.from_file(feed).read_scenario(tmp_path / "s.scn")
        assert read.observations == scenario.observations
        assert cli("diagnose", feed, tmp_path / "s.scn").status <= bool(scenario.faults)


def test_a_misspelling_cannot_pass_as_health(cli, examples, write):
    feed = examples / "feed/feed.mpl"
    model = write("m.mpl", feed.read_text() + "\n(defvar x)\n(defverfy (:specification false))")
    assert "did you mean 'defverify'" in cli("verify", model).err
    read = Model.from_file(feed)
    command, sensor = next(iter(read.commands)), next(iter(read.observables))
    table = write("t.csv", f"{command},{sensor}x\n{read.commands[command].values[0]},high\n")
    ran = cli("diagnose", feed, table)
    assert (ran.status, "is no observable; did you mean" in ran.err) == (2, True)


def test_a_faults_sizes_are_told_in_words():
    sized = Candidate({"E281": "Offset"}, 1.0, {"parameters": {"E281": {"Offset": 0.9}}})
    assert candidate_table([sized])[1] == [[1, 1.0, "E281 Offset (Offset = 0.9)"]]
