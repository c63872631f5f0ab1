"""Unknown faults, time, safe plans and a long life: what it takes to close the loop."""

import json
import random
import subprocess
import sys
from itertools import product
from unittest.mock import patch

import pytest
from model import timed

import stethos
from stethos import InputError, Model
from stethos.diagnosis.supervisor import Supervisor
from stethos.errors import BudgetError
from stethos.model import TRUE, Is
from stethos.model.extension import Extension
from stethos.model.tracking.planner import Planner
from stethos.model.tracking.recovery import Adviser, Situation, condition, plan_recovery
from stethos.system import Diagnosis, Observation

GOAL = "(or (full (thrust (chamber a))) (full (thrust (chamber b))))"
KEEP = ["a.chamber.thrust!=weak", "b.chamber.thrust!=weak"]
LAMP = """(defvalues glow (dark dim glaring)) (defvalues order (on off no-command))
(defcomponent lamp (?n) (:inputs ((cmd ?n) :type order)) (:outputs ((light ?n) :type glow))
  (:background :initial-mode on)
  (off :model (dark (light ?n)) :transitions ((up :when (on (cmd ?n)) :next on)))
  (on :model (dim (light ?n)) :transitions ((down :when (off (cmd ?n)) :next off)))
  (tripped :type :fault-mode :probability 0.01 :model (dark (light ?n))
           :transitions ((reset :when (off (cmd ?n)) :next off))))
(defsystem (:structure (lamp l)) (:settle 3s)
  (:observables ((light l) :column "lux" :ranges (dark 1 dim 9 glaring))))"""


@pytest.fixture
def lamp(write):
    return write("lamp.mpl", LAMP)


@pytest.fixture(scope="module")
def thrusters(examples):
    return examples / "thrusters" / "thrusters.mpl"


def table(rows):
    return "time,l.cmd,lux\n" + "".join(f"{t},{cmd},{lux}\n" for t, (cmd, lux) in enumerate(rows))


@pytest.mark.parametrize("every", [1, 2, 5])
def test_a_lasting_contradiction_names_its_place(lamp, write, every):
    rows = [("", "" if t % every else 5 if t < 20 else 50) for t in range(90)]
    findings = stethos.diagnose(lamp, write("log.csv", table(rows)))
    assert findings.exit_status == 1
    assert [(i.signals, i.end) for i in findings.incidents] == [(("lux",), None)]
    assert {"lux.sensor": "unknown"} in [candidate.faults for candidate in findings.candidates]


def test_a_plan_that_misses_a_credible_candidate_is_not_decided(write):
    burnt = "(burnt :type :fault-mode :probability 0.008 :model (dark (light ?n))) (tripped :type"
    model = LAMP.replace("(tripped :type", burnt).replace(
        "(:settle", "(:commands (cmd l)) (:settle"
    )
    log = write("log.csv", table([("", 5 if t < 20 else 0) for t in range(40)]))
    recovery = stethos.recover(write("lamp.mpl", model), log, goal="l.light=dim")
    assert recovery.plan == [{"l.cmd": "off"}, {"l.cmd": "on"}]
    assert recovery.exit_status == 3
    assert "l burnt" in recovery.reason


CATCH_ALL = LAMP.replace(
    "(tripped :type", "(odd :type :fault-mode :probability 0.001) (tripped :type"
)


def test_a_stated_fault_without_constraints_is_named_while_its_symptoms_last(write):
    rows = [("", 50 if 20 <= t < 40 else 5) for t in range(400)]
    findings = stethos.diagnose(write("lamp.mpl", CATCH_ALL), write("log.csv", table(rows)))
    assert (findings.exit_status, findings.candidates[0].faults) == (1, {"l": "odd"})


HUNG = CATCH_ALL.replace("0.001)", "0.001 :transitions ((r :when (off (cmd ?n)) :next off)))")
LOOSE = CATCH_ALL.replace("0.001)", "0.001 :model (not (dark (light ?n))))")


@pytest.mark.parametrize("model", [LAMP, CATCH_ALL, HUNG, LOOSE], ids=range(4))
def test_wild_samples_never_add_up_to_a_fault(model, write):
    lamp = write("lamp.mpl", model)
    rows = [("", 50 if t % 80 in (7, 47, 48) else 5) for t in range(1500)]
    assert stethos.diagnose(lamp, write("log.csv", table(rows))).exit_status == 0


def test_a_last_reading_that_may_start_a_fault_is_not_decided(lamp, write):
    assert (
        stethos.diagnose(lamp, write("log.csv", table([("", 5)] * 9 + [("", 0)]))).exit_status == 3
    )


@pytest.mark.parametrize(("lux", "status"), [(50, 1), (0, 3)])
def test_commands_do_not_excuse_a_reading_for_ever(lamp, write, lux, status):
    rows = [("", 5)] * 5 + [(command, lux) for command in ["off", "", "on", ""] * 15]
    assert stethos.diagnose(lamp, write("log.csv", table(rows))).exit_status == status


def test_an_input_that_nothing_drives_is_reported(thrusters, write):
    cut = thrusters.read_text().replace("(= (in (fcv ?name)) (out (filter ?name)))", "")
    (warning,) = stethos.verify(write("cut.mpl", cut), faults=False).warnings
    assert "a.fcv.in" in warning
    assert not stethos.verify(thrusters, faults=False).warnings


def test_each_trip_is_an_incident_and_leaves_nothing_behind():
    supervisor = Supervisor(Model.from_text(LAMP), goal="l.light=dim")
    changes = []
    for time in range(60 * 30):
        second = time % 60
        commands = {30: {"l.cmd": "off"}, 35: {"l.cmd": "on"}}.get(second, {})
        light = "dark" if 10 <= second < 35 else "dim"
        changes.append(supervisor.observe(Observation(time, {"l.light": light}, commands)))
    alarms = [change for change in changes if change and change.detected]
    assert all([c.faults for c in alarm.candidates] == [{"l": "tripped"}] for alarm in alarms)
    assert alarms[0].recovery["plan"] == [{"l.cmd": "off"}, {"l.cmd": "on"}]
    expected = [(60 * trip + 12, 60 * trip + 39, ("lux",), "l tripped") for trip in range(30)]
    assert [(i.start, i.end, i.signals, i.fault) for i in supervisor.incidents] == expected
    assert not supervisor.candidates
    assert all(len(judged.hypothesis.faults) <= 1 for judged in supervisor.tracker._belief.beam)


def test_with_exact_readings_a_fault_closes_too():
    supervisor = Supervisor(Model.from_text(LAMP).tolerating(0, 0))
    steps = [("dim", {}), ("dark", {}), ("dark", {"l.cmd": "off"}), ("dim", {"l.cmd": "on"})]
    for time, (light, commands) in enumerate([*steps, ("dark", {})]):
        supervisor.observe(Observation(time, {"l.light": light}, commands))
    assert [(incident.start, incident.end) for incident in supervisor.incidents] == [
        (1, 2),
        (4, None),
    ]


def slow_sensor_in_place_of_the_bed(text):
    """The older way to say it: the bed follows at once, and its reading settles slowly."""
    text = text.replace(" :after (30s 60s)", "").replace(" :after (20s 60s)", "")
    return text.replace("(cold 100 hot)", "(cold 100 hot) :settle 60s")


@pytest.mark.parametrize("rewrite", [str, slow_sensor_in_place_of_the_bed])
def test_a_slow_bed_holds_up_no_symptom_and_is_waited_for(thrusters, write, rewrite):
    model = write("m.mpl", rewrite(thrusters.read_text()))
    log = thrusters.with_name("tripped.csv")
    findings = stethos.diagnose(model, log)
    assert findings.candidates[0].faults == {"a.driver": "tripped"}
    assert 100 <= findings.detected_at <= 105
    plan = stethos.recover(model, log, goal="b.chamber.thrust=full", keep=KEEP[1]).plan
    assert plan[0]["b.driver.cmd"] == "on"
    assert plan[-2]["wait"] == "b.bed.warmth=hot"
    assert plan[-1] == {"b.fcv.cmd": "open"}


def test_a_delay_cannot_wait_on_a_command():
    with pytest.raises(InputError, match="lasts only one step"):
        Model.from_text(LAMP.replace(":next on", ":next on :after 5s"))


def test_the_planner_is_the_twin_with_delays():
    waits = 0
    for seed in range(40):
        chance = random.Random(seed)
        rig = timed.Rig(chance)
        starts = [tuple(chance.choice(["off", "off", "on"]) for _ in range(4)) for _ in range(2)]
        starts = starts[: 1 + seed % 2]
        wanted = {
            1: chance.choice(["on", "off"]),
            chance.choice([2, 3]): chance.choice(["on", "off"]),
        }
        guarded = chance.choice([2, 3])
        names = list(rig.model.components)
        goal = TRUE
        for place, mode in wanted.items():
            goal &= Is(f"{names[place]}.mode", mode)
        keep = Is("valve.mode", "on").implies(Is(f"{names[guarded]}.mode", "on"))
        situations = [
            Situation({}, dict(zip(names, product(start), strict=True))) for start in starts
        ]
        adviser = Adviser(Extension(rig.model), [goal, keep, TRUE], steps=4)
        plan = adviser.reaching(situations, range(len(starts)))
        expected = timed.cheapest_plan(
            rig,
            starts,
            lambda modes, wanted=wanted: all(
                modes[place] == mode for place, mode in wanted.items()
            ),
            lambda modes, guarded=guarded: modes[1] == "off" or modes[guarded] == "on",
            4,
        )
        assert (plan and (plan.cost, len(plan.steps))) == expected, seed
        waits += bool(plan and any("wait" in step for step in plan.steps))
    assert waits > 8


def pipes(can_sniff):
    """A line is blocked or split. The bypass mends the first, and spills through the second."""
    rig = stethos.ModelBuilder("pipes")
    parts = {}
    for name in ("bypass", "drain", "sniffer")[: 2 + can_sniff]:
        order = rig.command(f"{name}.cmd", ["open", "none"])
        parts[name] = valve = rig.component(name, initial="shut")
        valve.mode("shut")
        valve.mode("open")
        valve.transition("shut", "open", order.eq("open"))
    flow, spill, smell = (
        rig.observable(name, ["no", "yes"]) for name in ("flow", "spill", "smell")
    )
    line = rig.component("line")
    line.mode("sound", flow.eq("yes"))
    line.fault("blocked", flow.eq("yes").iff(parts["bypass"].is_in("open")), 0.004)
    line.fault("split", flow.eq("no"), 0.003)
    rig.constrain(spill.eq("yes").iff(line.is_in("split") & parts["bypass"].is_in("open")))
    sniffs = parts["sniffer"].is_in("open") if can_sniff else ~TRUE
    rig.constrain(smell.eq("yes").iff(line.is_in("split") & sniffs))
    return rig.build(), {"flow": ["yes", "no"], "spill": ["no"] * 2, "smell": ["no"] * 2}


def test_weights_are_the_stated_probabilities():
    weights = [candidate.weight for candidate in stethos.diagnose(*pipes(False)).candidates]
    assert weights == pytest.approx([4 / 7, 3 / 7])


@pytest.mark.parametrize(("can_sniff", "plan"), [(False, None), (True, [{"sniffer.cmd": "open"}])])
def test_a_plan_is_safe_for_the_second_candidate(can_sniff, plan):
    recovery = stethos.recover(*pipes(can_sniff), goal="flow=yes", keep="spill=no")
    assert (recovery.plan, recovery.exit_status) == (plan, 3)
    assert "line split" in recovery.reason


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"keep": "l.light=dark"}, "already false"),
        ({"keep": "l.light!=dark"}, "without breaking"),
        ({"steps": 0}, "no plan of up to 0 steps"),
        ({"goal": "l.light=glaring"}, "no plan of any length"),
    ],
)
def test_the_lack_of_a_plan_has_its_reason(lamp, options, reason):
    recovery = stethos.recover(lamp, **{"goal": "l.light=dark", **options})
    assert (recovery.plan, recovery.exit_status) == (None, 1)
    assert reason in recovery.reason


def test_a_live_plan_first_restores_what_a_fault_has_broken():
    supervisor = Supervisor(Model.from_text(LAMP), goal="l.light=dim", keep="l!=tripped")
    for time in range(9):
        supervisor.observe(Observation(time, {"l.light": "dark"}))
    assert supervisor.advice.plan.steps == [{"l.cmd": "off"}, {"l.cmd": "on"}]
    assert "restores" in supervisor.advice.reason
    assert supervisor.tracker.recover("l.light=dim", keep="l!=tripped") is None


def test_the_loop_regains_the_goal(cli, thrusters, tmp_path):
    keep = [word for condition in KEEP for word in ("--keep", condition)]
    ran = cli("simulate", thrusters, "-o", tmp_path, "-n", 7, "--goal", GOAL, *keep, "--json")
    loop = ran.json["loop"]
    assert (ran.status, loop["keep_broken"], loop["false_alarm"]) == (0, 0, 0)
    assert any(run["detected_at"] and run["regained"] for run in loop["details"])
    assert len(list(tmp_path.glob("*.csv"))) == 7


def test_a_live_specification_may_have_a_rate(lamp, write):
    spec = write(
        "s.stx", "RATE 0.5Hz; INPUT v: float; SPEC light_is_dim: v > 1; light_is_dark: v <= 1;"
    )
    rows = [
        ("off" if t == 5 else "on" if t == 11 else "", 0 if 5 <= t < 11 or t > 30 else 5)
        for t in range(50)
    ]
    text = table(rows).replace("lux", "v")
    command = [sys.executable, "-m", "stethos", "diagnose", lamp, "-", "--monitor", spec, "--json"]
    live = json.loads(subprocess.run(command, input=text, capture_output=True, text=True).stdout)
    batch = stethos.diagnose(lamp, write("log.csv", text), monitor=spec).to_json()
    assert live["detected_at"] > 30
    for key in ("detected_at", "candidates", "observed"):
        assert live[key] == batch[key]


def test_with_exact_readings_a_contradiction_names_its_place(lamp, write):
    log = write("log.csv", table([("", 5)] * 3 + [("", 50)] * 9))
    exact = {"settle": 0, "misread": 0}
    findings = stethos.diagnose(lamp, log, **exact)
    assert [c.faults for c in findings.candidates] == [{"l": "unknown"}, {"lux.sensor": "unknown"}]
    assert stethos.recover(lamp, log, goal="l.light=dim", **exact).exit_status == 3


@pytest.mark.parametrize(("lux", "status"), [(5, 3), (0, 1)])
def test_the_budget_bounds_a_whole_log(lamp, write, lux, status):
    log = write("log.csv", table([("", lux)] * 50))
    engine = Model.from_file(lamp).diagnoser() if status == 3 else Alarmed()
    findings = stethos.diagnose(lamp, log, budget=0, diagnoser=lambda *_, budget: engine)
    assert (findings.exit_status, findings.observed.steps) == (status, 1)
    assert "the budget ran out after 1 of 50 steps" in findings.not_decided
    with pytest.raises(BudgetError):
        stethos.recover(lamp, log, goal="l.light=dim", budget=0)


class Alarmed:
    def observe(self, observation):
        pass

    def diagnosis(self):
        return Diagnosis(detected=True)


COOLED = {"goal": "load=on", "keep": "plate=cool"}


def test_a_plan_outlasts_the_transitions_that_it_starts():
    plan = stethos.recover(Model.from_text(timed.COOLING), budget=20, **COOLED).plan
    assert plan == [{"p.cmd": "on", "load.cmd": "on"}, {"wait": "p.flow=on", "within": 8}]


@pytest.mark.parametrize(
    ("resets", "first"), [(True, {"p.cmd": "off"}), (False, {"load.cmd": "off"})]
)
def test_where_waiting_breaks_keep_there_is_a_last_resort(write, resets, first):
    text = timed.COOLING if resets else timed.COOLING.replace(timed.RESET, "")
    recovery = stethos.recover(Model.from_text(text), write("log.csv", timed.TRIP), **COOLED)
    assert (recovery.exit_status, recovery.plan[0]) == (3, first)


def two_chains():
    rig = stethos.ModelBuilder("chains")
    for name in "ab":
        out = rig.observable(f"{name}.out", ["off", "on"])
        command = rig.command(f"{name}.cmd", ["on", "off", "none"])
        part = rig.component(name, initial="off")
        for source, target in (("off", "on"), ("on", "off")):
            part.mode(source, out.eq(source))
            part.transition(source, target, command.eq(target))
    return rig.build().diagnoser()


def test_two_contradictions_do_not_accuse_the_sensors_alone():
    tracker = two_chains()
    tracker.observe(Observation(0, {"a.out": "on", "b.out": "on"}, {}))
    places = {tuple(sorted(rival.faults)) for rival in tracker.diagnosis().candidates}
    assert places == set(product(["a", "a.out.sensor"], ["b", "b.out.sensor"]))


def test_a_plan_is_not_sure_after_a_contradiction_that_a_command_hid():
    tracker = two_chains()
    tracker.observe(Observation(0, {"a.out": "on", "b.out": "off"}, {}))
    tracker.observe(Observation(1, {"a.out": "on"}, {"a.cmd": "on"}))
    advice = tracker.advise("a.out=off")
    assert (advice.plan.steps, advice.is_decided) == ([{"a.cmd": "off"}], False)


def test_a_plan_follows_what_a_timed_transition_sets_off():
    rig = stethos.ModelBuilder("dominoes")
    cause = rig.command("cmd", ["on", "none"]).eq("on")
    for name in ["load", "plate", "thermostat", "relay", "bus"]:
        part = rig.component(name, initial="off")
        part.mode("off")
        part.mode("on")
        part.transition("off", "on", cause, after="60s" if name == "plate" else None)
        cause = part.is_in("on")
    model = rig.build()
    assert plan_recovery(model, "load=on").cost == 1
    assert plan_recovery(model, "load=on", keep="bus=off", steps=3) is None


def test_the_search_for_a_telling_step_does_not_try_every_plan(thrusters):
    model = Model.from_file(thrusters)
    firing = {"a.latch": ["open"], "a.fcv": ["open"], "a.bed": ["cold", "hot"]}
    situations = [
        Situation({"bus": "down"}, firing | {"bus": ["down"], "a.driver": ["on"]}),
        Situation({"a.driver": "tripped"}, firing | {"a.driver": ["tripped"]}),
    ]
    adviser = Adviser(Extension(model), [condition(model, c) for c in (GOAL, KEEP, ())], budget=20)
    with patch.object(Planner, "_failure", autospec=True, side_effect=Planner._failure) as tried:
        assert not adviser.mend(situations).is_decided
    assert tried.call_count < 300
