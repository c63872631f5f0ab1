"""`stethos verify`, as a modeller meets it."""

import pytest

from stethos import Model, Verifier

PUMP = """\
(defvalues order (start stop none))
(defvalues level (off high))
(defcomponent pump (?name)
  (:inputs ((cmd ?name) :type order))
  (:outputs ((flow ?name) :type level))
  (:background :initial-mode idle)
  (idle :type :ok-mode :model (off (flow ?name))
        :transitions ((go :when (start (cmd ?name)) :next running)
                      (rest :when (not (start (cmd ?name))) :next idle)))
  (running :type :ok-mode :model (high (flow ?name))
           :transitions ((halt :when (stop (cmd ?name)) :next idle) (:otherwise :persist)))
  (seized :type :fault-mode :probability 0.001 :model (off (flow ?name)))
  (runaway :type :fault-mode :probability 0.01 :model (high (flow ?name))
           :transitions ((cut :when (stop (cmd ?name)) :next idle) (:otherwise :persist))))
(defmodule rig (?name) (:structure (pump p1) (pump p2)))
"""
WITHOUT_FAULTS = PUMP[: PUMP.index("\n  (seized")] + ")\n" + PUMP[PUMP.index("(defmodule") :]


@pytest.fixture
def verify(cli, write):
    def run(model, *arguments):
        ran = cli("verify", write("m.mpl", model), "--json", *arguments)
        assert ran.status != 2, ran.err
        return ran.status, {each["name"]: each for each in ran.json["properties"]}

    return run


def failing(found):
    return {name for name, each in found.items() if each["holds"] is False and "p2" not in name}


def test_the_sound_models_pass(verify, feed):
    for model in (PUMP, feed.read_text()):
        status, found = verify(model, "--strict")
        assert status == 0 and all(each["holds"] for each in found.values())
        assert next(iter(found)) == "consistency initial state" and len(found) > 20


@pytest.mark.parametrize(
    ("right", "wrong", "caught", "evidence"),
    [
        (
            "(not (start (cmd ?name)))",
            "t",
            ["disjointness p1 idle", "reachability p1 running"],
            "(line 9)",
        ),
        ("(not (start (cmd ?name)))", "(none (cmd ?name))", ["completeness p1 idle"], "(line 8)"),
        (
            "(high (flow ?name))\n",
            "(and (high (flow ?name)) (off (flow ?name)))\n",
            ["consistency modes", "reachability p1 running"],
            "p1 in running: p1.flow = off (line 10)",
        ),
        (":next running", ":next idle", ["reachability p1 running"], ""),
    ],
)
def test_each_seeded_mistake_is_caught_by_its_check(verify, right, wrong, caught, evidence):
    status, found = verify(PUMP.replace(right, wrong, 1))
    assert status == 1 and failing(found) == set(caught)
    assert evidence in " ".join(found[caught[0]]["conflict"])


def test_an_inconsistent_model_passes_nothing(verify):
    anything = "(defverify (:specification (always (globally nil))))"
    status, found = verify(
        PUMP.replace("(pump p2))", "(pump p2)) (:facts (high (flow p1)))") + anything
    )
    assert status == 1 and found["specification 1"]["holds"] is None
    assert sorted(found["consistency initial state"]["conflict"]) == [
        "p1 in idle: p1.flow = off (line 7)",
        "p1 starts idle",
        "rig: p1.flow = high (line 15)",
    ]
    live = "(defverify (:specification (always (globally (always (next (idle p1)))))))"
    status, found = verify(WITHOUT_FAULTS.replace("(not (start (cmd ?name)))", "t") + live)
    stuck = found["consistency successors"]
    assert status == 1 and len(stuck["trace"]) == 1 and len(stuck["conflict"]) == 2
    assert (found["specification 1"]["status"], found["specification 1"]["holds"]) == (
        "vacuous",
        None,
    )


SPECIFICATIONS = [
    (
        "(always (globally (implies (not (broken)) (exists (eventually (high (flow p1)))))))",
        "holds",
    ),
    ("(always (globally (exists (eventually (high (flow p1))))))", "holds"),
    ("(always (globally (recoverable (high (flow p1)))))", "fails"),
    ("(always (globally (not (broken (pump p1)))))", "fails"),
    ("(always (globally (implies (failed p1) (broken p1))))", "holds"),
    ("(always (globally (implies (broken p1) (failed p1))))", "fails"),
    ("(and (not (failed)) (always (next (iff (failed p1) (broken p1)))))", "holds"),
    ("(always (globally (not (multicommand 2))))", "fails"),
    ("(always (globally (not (multicommand 3))))", "holds"),
    ("(always (globally (implies (brokenproba 4) (not (and (seized p1) (broken p2))))))", "holds"),
    ("(always (globally (implies (brokenproba 5) (not (and (seized p1) (broken p2))))))", "fails"),
    ("(always (globally (implies (and (idle p1) (high (flow p1))) (seized p2))))", "vacuous"),
    ("(always (eventually (running p1)))", "fails"),
    ("(always (until (idle p1) (not (idle p1))))", "fails"),
    ("(always (globally (implies (running p1) (started watch))))", "holds"),
    ("(always (globally (implies (high (flow p1)) (started watch))))", "fails"),
]
DECLARED = (
    "(defobserver watch"
    "(fresh :transitions ((saw :when (start (cmd p1)) :next started))) (started))"
    "(defverify (:structure (rig r)) (:path p1 runaway running)"
    "(:path (pump p1) seized idle)"
    "(:reachability (pump p1)) (:disjointness p1) (:completeness (rig r))"
    + "".join(f"(:specification {formula})" for formula, _ in SPECIFICATIONS)
    + ")"
)


@pytest.mark.parametrize("engine", ["builtin", "nusmv"])
def test_all_of_defverify(verify, request, engine):
    if engine == "nusmv":
        request.getfixturevalue("nusmv")
    _, found = verify(PUMP + DECLARED, "--engine", engine)
    for number, (formula, status) in enumerate(SPECIFICATIONS, 1):
        assert found[f"specification {number}"]["status"] == status, formula
    assert found["path p1 runaway to running"]["holds"]
    assert found["path p1 seized to idle"]["holds"] is False
    assert "completeness p2 idle" in found and "reachability p2 idle" not in found
    assert found["specification 13"]["loop"] is not None
    changes = {each["variable"]: each for each in found["specification 16"]["trace"][-1]["changes"]}
    assert changes["p1.mode"]["cause"] == "fault"
    assert changes["p1.flow"]["because"] == ["p1 in runaway: p1.flow = high (line 13)"]


@pytest.mark.parametrize(
    ("section", "message"),
    [
        (
            "(:specification (high (flwo p1)))",
            ":2: unknown variable (flwo p1); did you mean 'p1.flow'",
        ),
        ("(:specification (hihg (flow p1)))", ":2: p1.flow has no value 'hihg'"),
        ("(:specification (broken p3))", ":2: unknown component p3"),
        ("(:specification (globally (idle p1)))", ":2: globally must come straight after"),
        ("(:specification (always (idle p1)))", ":2: always takes (globally f)"),
        ("(:reachability (pump p9))", ":2: unknown component (pump p9)"),
        ("(:path p1 seized sfae)", ":2: p1 has no value 'sfae'"),
        ("(:reachabilty p1)", ":2: unknown section :reachabilty; did you mean ':reachability'"),
    ],
)
def test_a_property_that_names_something_unknown(cli, write, section, message):
    ran = cli(
        "verify", write("m.mpl", PUMP), "--properties", write("p.mpl", f"(defverify\n{section})")
    )
    assert ran.status == 2 and f"p.mpl{message}" in ran.err


def test_a_spent_budget_is_undecided_and_the_others_still_report(verify, cli, feed):
    status, found = verify(feed.read_text(), "--nodes", 300)
    assert status == 3 and found["consistency initial state"]["holds"]
    assert {each["status"] for each in found.values() if each["kind"] != "consistency"} == {
        "undecided"
    }
    ran = cli("verify", feed, "--budget", 0, "--top-event", "tank=vented")
    assert ran.status == 3 and "96 undecided" in ran.out and "cut sets of" in ran.out


def test_without_nusmv_it_says_so(cli, feed, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("STETHOS_NUSMV", raising=False)
    ran = cli("verify", feed, "--engine", "nusmv")
    assert ran.status == 2 and "no NuSMV or nuXmv" in ran.err


def test_a_counterexample_replays_in_diagnose(cli, write, tmp_path):
    quiet = (
        "(defverify (:specification calm (always (globally (or (running p1) (off (flow p1)))))))"
    )
    model = write("m.mpl", PUMP + quiet)
    assert cli("verify", model, "--traces", tmp_path / "out").status == 1
    found = cli("diagnose", model, tmp_path / "out" / "calm.scr", "--json").json
    assert [each["faults"] for each in found["candidates"]] == [{"p1": "runaway"}]


def test_the_analyses_of_the_example(cli, feed, tmp_path):
    page = tmp_path / "r.html"
    ran = cli(
        "verify", feed, "--properties", feed.with_name("properties.mpl"), "--json", "--report", page
    )
    assert [each["status"] for each in ran.json["properties"]] == ["holds"] * 7 + ["fails"]
    (group,) = ran.json["ambiguity_groups"]
    assert group["faults"] == ["tank vented", "gauge dead"] and group["proven"]
    rows = {each["fault"]: each for each in ran.json["faults"]}
    lost = [name for name, each in rows.items() if each["recoverable"] != ["always"]]
    assert lost == ["tank vented", "isolation.valve stuck-closed"]
    assert rows["primary.driver latched"]["repairable"] == "always"
    assert rows["gauge dead"]["readings"] == [["gauge.reading", "low"]]
    assert [each["faults"] for each in ran.json["cut_sets"][0]["sets"]] == [
        ["backup.valve stuck-open", "isolation.valve stuck-open"],
        ["isolation.valve stuck-open", "primary.valve stuck-open"],
    ]
    for heading in ("Diagnosability", "Effects and recovery", "Minimal cut sets"):
        assert heading in page.read_text()


def test_what_the_sensors_can_and_cannot_see():
    sensed = "(defsystem (:observables (flow p1)))"
    steady = PUMP.replace(":initial-mode idle", ":initial-mode running").replace(
        "(halt :when (stop (cmd ?name)) :next idle)", ""
    )
    rows = Verifier(Model.from_text(steady + sensed)).effects()
    assert [each.detected for each in rows] == ["always", "sometimes", "never", "never"]
    assert list(rows[2].witness) == ["p2 seized", "no fault"]


def test_ispp_has_the_published_size_and_real_slips(data):
    verifier = Verifier(Model.from_file(data / "livingstone/ispp/ispp.xmpl"))
    assert verifier.state_counts()["consistent"] == pytest.approx(3.453e49, rel=1e-3)
    failed = {each.name for each in verifier.check() if each.holds is False}
    assert {
        "completeness outlet.valve_1 open",
        "disjointness s_flow_module.control_1 closed",
    } < failed


def test_a_run_that_shows_a_fault_has_no_needless_command(feed):
    rows = {each.fault: each for each in Verifier(Model.from_file(feed)).effects()}
    dead = rows["primary.switch", "dead"]
    assert dead.commands == [{"primary.driver.cmd": "on"}, {"primary.driver.cmd": "open"}]
    assert dead.symptom == [(2, "primary.switch.reading", "closed")]


def test_the_papers_figures_are_read_as_printed(verify):
    status, found = verify(
        """(defvalues flow (off low nominal high))
        (defvalues valve-cmd (open close no-cmd))
        (defcomponent valve (?name)
          (:inputs (cmd :type valve-cmd))
          (:attributes ((flow ?name) :type flow))
          (closed :type ok-mode :model (off (flow ?name))
                  :transitions ((do-open :when (open cmd) :next open)))
          (open :type ok-mode) (stuck-closed :type fault-mode) (stuck-open :type fault-mode))
        (defmodule ispp () (:structure (valve valve-1)))
        (defverify (:structure (ispp))
          (:specification (always (globally (implies
            (not (broken)) (exists (eventually (high (flow valve-1))))))))
          (:reachability (valve valve-1)))"""
    )
    assert status == 0 and len(found) == 8
