from itertools import product
from random import Random

import pytest
from circuit import definition
from report.pages import figures

from stethos import InputError, Netlist, dxf
from stethos.system import Observation, System, read_scenario

HEAD = "INPUT(a)\nINPUT(b)\nOUTPUT(y)\n"


@pytest.fixture
def adder(examples):
    return examples / "circuit" / "adder.bench"


def faults(ran):
    return sorted(tuple(*each["faults"].items()) for each in ran.json["candidates"])


def test_the_adder_adds(adder):
    netlist = Netlist.from_file(adder)
    assert isinstance(netlist, System)
    for a0, a1, b0, b1, cin in product([0, 1], repeat=5):
        out = netlist.simulate({"a0": a0, "a1": a1, "b0": b0, "b1": b1, "cin": cin})
        assert out["s0"] + 2 * out["s1"] + 4 * out["cout"] == a0 + b0 + cin + 2 * (a1 + b1)


def test_diagnose_and_its_report(cli, adder, tmp_path):
    report = tmp_path / "report.html"
    ran = cli("diagnose", adder, adder.with_name("one-test.scn"), "--json", "--report", report)
    assert (ran.status, ran.json["detected_at"], ran.json["complete"]) == (1, 1000, True)
    assert faults(ran) == [(gate, "faulty") for gate in ["both0", "carry", "s1"]]
    assert ran.json["details"]["next_probe"]["net"] == "both0"
    assert "carry faulty" in report.read_text()


def test_a_table_of_tests_singles_out_a_stuck_gate(cli, adder):
    table = adder.with_name("tests.csv")
    assert faults(cli("diagnose", adder, table, "--json")) == [
        (gate, "faulty") for gate in ["both0", "carry"]
    ]
    ran = cli("diagnose", adder, table, "--json", "--diagnoser", "stuck-at")
    assert faults(ran) == [("both0", "stuckAt0")]


def test_no_budget_still_gives_a_consistent_diagnosis(cli, adder):
    ran = cli("diagnose", adder, adder.with_name("one-test.scn"), "--json", "--budget", 0)
    assert (ran.status, ran.json["complete"]) == (3, False)
    netlist = Netlist.from_file(adder)
    engine = netlist.diagnoser(budget=0)
    for observation in read_scenario(netlist, adder.with_name("one-test.scn")).observations:
        engine.observe(observation)
    assert engine.diagnosis().candidates[0].faults == {"s1": "faulty"}


def test_outputs_lapse_when_an_input_changes(cli, write):
    netlist = write("and.BENCH", HEAD.lower().replace("\n", " \r\n") + "y=and( a ,b ) # both")
    text = "sensors @0 { a = 1, b = 1, y = 1 };\nsensors @1 { a = false };\n"
    assert cli("diagnose", netlist, write("ok.scn", text)).status == 0
    ran = cli("diagnose", netlist, write("bad.scn", text + "sensors @2 { y = true };"), "--json")
    assert (ran.status, ran.json["detected_at"]) == (1, 2)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y = AND(a, x)\nx = NOT(y)", r":[45]: .*combinational loop: (y -> x -> y|x -> y -> x)"),
        ("y = AND(a, b)\ny = OR(a, b)", r":5: the net 'y' has two drivers: the and on line 4"),
        ("y = NOT(b)\na = NOT(b)", r":5: the net 'a' has two drivers: an input"),
        ("y = NANND(a, b)", r":4: 'y' has the unknown gate type 'NANND'; did you mean 'nand'"),
        ("y = DFF(a, b)", "flip-flop"),
        ("y = NOT(a, b)", "cannot have 2 inputs"),
        ("y = AND(a, c)", "nothing drives the net 'c'"),
        ("z = AND(a, b)", ":3: nothing drives the output 'y'"),
        ("y = AND(a, b", ":4: .* is not INPUT"),
    ],
)
def test_bad_netlists_are_named(write, body, message):
    with pytest.raises(InputError, match=message):
        Netlist.from_file(write("bad.bench", HEAD + body))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("and2", "mux2", "unknown gate type 'mux'"),
        ("and2", "and3", r"\.i3 is not connected"),
        ("<c1>both0.o</c1>\n          <c2>both0", "<c1>both0.o</c1><c2>carry", "two drivers"),
        ("<c1>both0.i1</c1>\n          <c2>a0", "<c1>both0.i1</c1><c2>carry", "loop"),
    ],
)
def test_bad_catalogs_are_named(adder, write, old, new, message):
    text = dxf.catalog_xml(Netlist.from_file(adder).catalog).decode()
    with pytest.raises(InputError, match=message):
        Netlist.from_file(write("bad.xml", text.replace(old, new)))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.scn", "sensors @0 { a0 = 1 };\nsensors @1 { cot = 1 };", ":2: unknown sensor 'cot'"),
        ("a.scn", "sensors @0 { a0 = 0.5 };", "'a0' reads 0.5"),
        ("a.csv", "a0,cot\n1,1\n", "did you mean 'cout'"),
        ("a.csv", "a0,cout\n1,1\n0,2\n", ":3: 'cout' reads '2'"),
    ],
)
def test_bad_readings_are_named(cli, adder, write, name, text, message):
    ran = cli("diagnose", adder, write(name, text))
    assert ran.status == 2
    assert message in ran.err


@pytest.mark.parametrize("first_line", ["", "# faults: stuck-at\n"])
def test_simulated_files_diagnose_through_their_own_catalog(cli, adder, write, first_line):
    source = write("adder.bench", first_line + adder.read_text())
    suite = cli("simulate", source, "-o", source.parent / "suite", "-n", 4, "--json").json
    for each in suite["scenarios"]:
        ran = cli("diagnose", suite["catalog"], each["file"], "--json", "--limit", 1000)
        truth = {fault["component"]: fault["mode"] for fault in each["faults"]}
        assert truth in [candidate["faults"] for candidate in ran.json["candidates"]]
        assert ("faulty" in truth.values()) == (not first_line)


def test_the_model_has_the_same_single_faults():
    compared = 0
    for seed in range(25):
        random = Random(seed)
        netlist = definition.random_netlist(random, 6, stuck_at=seed % 2 == 1)
        [reading] = definition.random_readings(random, netlist, 1, 0)
        expected = definition.minimum_diagnoses(netlist, [reading])
        if {len(each) for each in expected} == {1}:
            tracker = netlist.to_model().diagnoser()
            tracker.observe(Observation(1, {net: str(v).lower() for net, v in reading.items()}))
            best = tracker.diagnosis().candidates.first(len(expected))
            assert {frozenset(each.faults.items()) for each in best} == expected
            compared += 1
    assert compared > 3


@pytest.mark.parametrize(
    ("name", "sizes"), [("74182", (9, 5, 19)), ("c432", (36, 7, 160)), ("c2670", (233, 140, 1193))]
)
def test_catalogs_match_the_papers_table(data, name, sizes):
    netlist = Netlist.from_file(data / "circuits" / "catalogs" / f"{name}.xml")
    assert (len(netlist.inputs), len(netlist.outputs), len(netlist.gates)) == sizes


def test_a_timed_table_is_told_in_words_and_at_its_time(cli, write, tmp_path):
    netlist = write("c.bench", "INPUT(a)\nOUTPUT(y)\nn = NOT(a)\ny = NOT(n)\n")
    table = write("c.csv", "time,a,y\n0,1,1\n6000,0,1\n")
    ran = cli("diagnose", netlist, table, "--report", tmp_path / "r.html")
    assert "Fault detected at 6000" in ran.out
    assert "Measure next: n. 50% of the candidates expect 1" in ran.out
    assert "{" not in ran.out
    page = (tmp_path / "r.html").read_text()
    assert "Suspects" in page
    assert figures(page)[0]["data"][0]["x"] == [0, 6000, 12000]  # the cells' edges
