"""Groups scored whole, the 2026 competition's measure, and the paper's future metrics."""

from itertools import permutations
from random import Random
from statistics import fmean

import pandas as pd
import pytest
from circuit import definition

from stethos import Netlist, dxf
from stethos.dxf.messages import Answer
from stethos.evaluation import Algorithm, RunRecord, Settings, UseCase, run_scenario, score_files
from stethos.evaluation import further as ambiguity
from stethos.evaluation.further import probes
from stethos.evaluation.metrics import isolation
from stethos.evaluation.outcome import BareCatalog, outcome_of
from stethos.system import Candidate, Candidates, Catalog, Diagnosis, Fault, Observation, Scenario

TEN = Catalog("ten", dict.fromkeys("abcdefghij", ("open", "shut")), {}, types={"c": "pump"})


def mean_utility(candidates, truths, f):
    return fmean(isolation(candidate, truth, f).utl for candidate in candidates for truth in truths)


@pytest.mark.parametrize("stuck_at", [False, True])
def test_whole_groups_equal_brute_force(stuck_at, write):
    larger_than_the_limit = 0
    for seed in range(25):
        random = Random(seed)
        netlist = definition.random_netlist(random, 10, stuck_at)
        read = definition.random_readings(random, netlist, 1, 0)
        group = definition.minimum_diagnoses(netlist, read)
        modes = netlist.catalog.fault_modes
        truth = {gate: random.choice(modes[gate]) for gate in random.sample(sorted(modes), 3)}
        faults = [Fault(0, *fault) for fault in truth.items()]
        scenario = Scenario("s", [Observation(1, read[0])], faults)
        result = run_scenario(Algorithm("exact"), netlist, scenario, Settings(limit=1))
        [outcome] = score_files(netlist, [write("s.res", result.text())])
        scores = outcome.scores
        assert not outcome.is_cut
        assert scores["err"] == pytest.approx(fmean(len(d ^ truth.items()) for d in group))
        assert scores["utl"] == pytest.approx(mean_utility(group, [truth.items()], 10))
        gates = [dict(diagnosis).keys() for diagnosis in group]
        assert scores["utl_component"] == pytest.approx(mean_utility(gates, [truth.keys()], 10))
        assert (scores["fi"] is not None) == any(d & truth.items() for d in group)
        assert scores["utl_group"] == pytest.approx(1)
        larger_than_the_limit += len(group) > 1

        listing = run_scenario(Algorithm("cover"), netlist, scenario)
        answer = listing.answers[-1].candidates[0].faults.items() if listing.answers else set()
        wanted = mean_utility([answer], group, 10) / mean_utility(group, group, 10)
        assert outcome_of(listing, netlist).scores["utl_group"] == pytest.approx(wanted)
    assert larger_than_the_limit > 10


def chains(number, length):
    lines = ["INPUT(a)"]
    for i in range(number):
        lines += [f"OUTPUT(c{i}_{length - 1})", f"c{i}_0 = BUFF(a)"]
        lines += [f"c{i}_{j} = BUFF(c{i}_{j - 1})" for j in range(1, length)]
    netlist = Netlist.from_text("\n".join(lines))
    seen = Observation(1, {"a": True, **dict.fromkeys(netlist.outputs, False)})
    return netlist, Scenario("s", [seen], [Fault(0, f"c{i}_0", "faulty") for i in range(number)])


@pytest.mark.parametrize(("name", "tcp"), [("exact", False), ("stuck-at", False), ("exact", True)])
def test_a_vast_group_is_scored_whole(name, tcp, monkeypatch):
    monkeypatch.setattr(ambiguity, "MOST_COMPARED", 50)
    netlist, scenario = chains(30, 4)
    result = run_scenario(Algorithm(name), netlist, scenario, Settings(limit=2, tcp=tcp))
    scores = outcome_of(result, netlist).scores
    assert scores["err"] == pytest.approx(2 * 30 * 3 / 4)
    assert scores["utl_group"] == pytest.approx(1)
    assert scores["probes"] == pytest.approx(30 * 121 / 31)


class Summed(Candidates):
    def fault_weights(self):
        return {("a", "open"): 0.75, ("b", "open"): 0.25}


class Lazy:
    def __init__(self, system):
        listed = [Candidate({"a": "open"}, 0.75), Candidate({"b": "open"}, 0.25)]
        self.answer = Diagnosis(True, True, Summed(2, listed.__iter__))

    def observe(self, observation):
        pass

    def diagnosis(self):
        return self.answer


def test_an_engine_s_own_fault_weights_stand_for_what_is_not_listed():
    system = BareCatalog(TEN, None)
    scenario = Scenario("s", [Observation(5)], [Fault(1, "b", "open")])
    result = run_scenario(Algorithm("lazy", Lazy), system, scenario, Settings(limit=1))
    outcome = outcome_of(result, system)
    assert outcome.is_cut
    assert [outcome.scores[name] for name in ("err", "fi", "probes")] == [1.5, 4, 2]


@pytest.mark.parametrize(
    "summary",
    [
        "{",
        '{"faults": [["a", "open", -1]]}',
        '{"faults": [["z", "open", 1]]}',
        '{"faults": [["a", "open", 1]], "group": [["one", 0], ["product", 0, 0]]}',
        '{"faults": [["a", "open", 1]], "group": [["one", 0], ["product"], ["union", 0, 1]]}',
        '{"faults": [["a", "open", 1]], "group": [["one"]]}',
    ],
)
def test_a_damaged_summary_fails_the_run(write, summary):
    notes = f"only the first 1 candidates; all: {summary}"
    answer = Answer(1, True, True, (Candidate({"a": "open"}),), notes)
    [outcome] = score_files(BareCatalog(TEN, None), [write("r.res", dxf.format_message(answer))])
    assert outcome.failure


def test_probes_equal_the_mean_over_all_orders():
    for seed in range(20):
        random = Random(seed)
        suspicion = {name: random.choice([0.0, 0.2, 0.6]) for name in "abcd"}
        broken = set(random.sample("abcde", random.randint(1, 3)))
        orders = [
            sorted(o, key=lambda name: -suspicion.get(name, 0)) for o in permutations("abcde")
        ]
        wanted = fmean(1 + max(map(order.index, broken)) for order in orders)
        assert probes(suspicion, broken, 5) == pytest.approx(wanted)


def test_a_case_worked_on_paper(cli, write):
    def candidate(weight, size, **others):
        details = {"parameters": {"a": {"Offset": size, "FaultTime": 9}}}
        return Candidate({"a": "open", **others}, weight, details)

    faults = [Fault(1000, "a", "open", {"Offset": -2.0, "FaultTime": 1}), Fault(1000, "b", "open")]
    answer = Answer(2000, True, True, (candidate(3, -2.2, b="shut"), candidate(1, -1, c="open")))
    result = write("r.res", RunRecord(end=4000, faults=faults, answers=[answer]).text())
    catalog = write("ten.xml", dxf.catalog_xml(TEN))
    options = ["--costs", "test=2, replace=10, pump=100", "--weights", "fd=3,size_error=1,sat=5"]
    [got] = cli("score", catalog, result, "--json", *options).json["scenarios"]
    assert got["size_error"] == pytest.approx(0.75 * 0.1 + 0.25 * 0.5)
    # The second candidate replaces the pump in vain, and finds b among 8 in 4.5 tests.
    assert got["recovery_cost"] == pytest.approx(20 + 0.25 * (100 + 2 * 4.5))
    assert got["probes"] == 2
    assert got["weighted"] == pytest.approx((3 * 0.75 + 0.8) / 4)
    assert got["utl_group"] is None


def test_a_healthy_run_has_only_the_merits_that_apply():
    use_case = UseCase({"fd": 9, "fp": 1, "recovery_cost": 1})
    scores = outcome_of(RunRecord(), BareCatalog(TEN, None), use_case).scores
    assert [scores[name] for name in ("weighted", "recovery_cost", "probes")] == [1, 0, None]


def test_the_use_case_decides_the_ranking(cli, examples, write, tmp_path):
    text = '[[algorithm]]\nname = "exact"\n[[algorithm]]\nname = "cover"\n'
    text += f'[[system]]\nmodel = "{examples}/circuit/adder.bench"\ncount = 6\n'
    campaign = write("c.toml", "weights = { dru = 1 }\ncosts = { test = 0.5 }\n" + text)
    board = cli("bench", campaign, "--json").json["leaderboard"]
    assert [row["algorithm"] for row in board] == ["exact", "cover"]
    page = tmp_path / "page.html"
    board = cli("bench", campaign, "--json", "--weights", "sru=1", "--report", page).json
    assert [row["algorithm"] for row in board["leaderboard"]] == ["cover", "exact"]
    assert "weighted score" in page.read_text()


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("--weights", "abrot", "did you mean 'abort'"),
        ("--weights", "cpu=1", "no metric that can be weighted"),
        ("--weights", "fd=0", "every weight is zero"),
        ("--costs", "cary=2", "did you mean 'carry'"),
        ("--costs", "test=-1", "from 0 to"),
        ("--costs", "test", "NAME=NUMBER"),
        ("--settle", "2s", "need a model"),
    ],
)
def test_bad_options_are_named(cli, examples, option, value, message):
    ran = cli("bench", examples / "circuit" / "adder.bench", "-n", 1, option, value)
    assert ran.status == 2
    assert message in ran.err


def test_bench_takes_the_tolerances_that_diagnose_does(cli, examples, write, tmp_path):
    model = examples / "wheels" / "wheels.mpl"
    table = pd.read_csv(examples / "wheels" / "tripped.csv")
    table["fault"] = ["ok" if time < 30 else "x.limiter=tripped" for time in table.time]
    log = write("run.csv", table.to_csv(index=False))
    for options in (["--settle", "1s"], ["--misread", "0.001"]):
        [run] = cli("bench", model, log, "--json", *options).json["runs"]
        assert run["fd"] == cli("diagnose", model, log, "--json", *options).json["detected_at"] - 30
        assert run["fd"] != 2  # which the model's own tolerances give
    campaign = write(
        "c.toml", f'[[system]]\nmodel = "{model}"\nscenarios = "run.csv"\nsettle = "1h"'
    )
    assert cli("bench", campaign, "--json").json["runs"][0]["fn"] == 1
    assert "use a new folder" in cli("bench", campaign, "--settle", "2s").err
    assert "no clock" in cli("bench", model, "-n", 1, "--settle", "2s").err
    [run] = cli("bench", model, "-n", 1, "--settle", "1steps", "--tcp", "--json").json["runs"]
    assert run["failure"] is None
