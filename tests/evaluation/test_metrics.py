import itertools
import math
import random
import re

import pytest

from stethos import dxf
from stethos.dxf.messages import Answer
from stethos.evaluation import METRICS, RunRecord, read_result, score, score_system, summary
from stethos.evaluation.metrics import expected_tests
from stethos.evaluation.outcome import BareCatalog, outcome_of
from stethos.system import Candidate, Catalog, Fault, Observation

TEN = Catalog("ten", dict.fromkeys("abcdefghij", ("open", "shut")), {})


def inject(time, fault):
    return f"faultInjection @{time} isInjection = true, fault = {{ {fault} }};\n"


def say(time, *candidates):
    flag = "true" if candidates else "false"
    listed = ", ".join(candidates)
    return f"diagnosis @{time} detection = true, isolation = {flag}, candidates = {{ {listed} }};\n"


@pytest.fixture
def scored(cli, write):
    def run(*results):
        files = [write(f"{i}.res", text) for i, text in enumerate(results)]
        return cli("score", write("ten.xml", dxf.catalog_xml(TEN)), *files, "--json")

    return run


def test_a_case_worked_on_paper(scored):
    result = (
        inject(1000, "a = open")
        + inject(3000, "b = open")
        + say(1400)
        + say(2000, "{ a = open }")
        + say(3100)
        + say(3500, "{ a = open, b = open } [weight = 3]", "{ a = open, c = open, d = shut }")
        + "profilingInfo @4000 cpuTime = 120, maxMem = 900;"
    )
    [got] = scored(result).json["scenarios"]
    # The second candidate misses 1 among 7, in 1·8/2 tests, and accuses 2 among 3, in 2·4/3.
    sru, dru = 1 - 0.25 * 4 / 10, 1 - 0.25 * (8 / 3) / 10
    wanted = [400, 0, 0, 1, (1000 + 500) / 2, 0.75, sru + dru - 1, None, 120, 900, 9.25, sru, dru]
    assert [got[name] for name in METRICS] == pytest.approx(wanted)


def test_detection_and_the_system_s_means(scored):
    fault, right = inject(1000, "a = open"), say(1200, "{ a = open, b = healthy }")
    quiet = "scenarioStatus @9 SCENARIO_ENDED;"
    document = scored(fault + right, fault, say(900) + fault, quiet, say(5, "{ a = open }")).json
    got = [
        [each[name] for name in ("fd", "fn", "fp", "da", "err")] for each in document["scenarios"]
    ]
    assert got == [
        [200, 0, 0, 1, 0],
        [None, 1, 0, 0, 1],
        [None, 0, 1, 0, 1],
        [None, 0, 0, 1, 0],
        [None, 0, 1, 0, 1],
    ]
    system = [document["system"][name] for name in ("fd", "fn", "fp", "da", "fi", "err", "err_sum")]
    assert system == pytest.approx([200, 1 / 3, 2 / 5, 2 / 5, 200, 3 / 5, 3])


def test_the_wrong_mode_is_two_errors_and_none_by_component(scored):
    [got] = scored(inject(1, "a = open") + say(2, "{ a = shut }")).json["scenarios"]
    assert (got["err"], got["fi"], got["err_component"], got["utl_component"]) == (2, None, 0, 1)
    assert got["utl"] == pytest.approx(1 - 5 / 10 - 1 / 10)


def test_only_a_rising_edge_after_the_injection_isolates(scored):
    early = say(5, "{ a = open }") + inject(10, "a = open") + say(20, "{ a = open }")
    again = early + say(30) + say(40, "{ a = open }") + say(50)
    first, second = scored(early, again).json["scenarios"]
    assert (first["fi"], second["fi"], second["err"]) == (None, 30, 0)


def test_an_unknown_name_fails_an_answer_and_refuses_an_injection(scored):
    ran = scored(inject(1, "a = open") + say(2, "{ aa = open }"))
    assert (ran.status, ran.json["system"]["da"], ran.json["system"]["err"]) == (3, 0, 1)
    assert "unknown component 'aa'" in ran.err
    assert scored(inject(1, "z = open")).status == 2
    assert scored(say(2, "{ a = open } [weight = -1]")).status == 2
    assert scored("scenarioInfo @0 <SL> format = 2;").status == 2


def test_sat_is_the_weight_of_the_consistent_candidates():
    candidates = (Candidate({"a": "open"}, 1e308), Candidate({"b": "open"}, 1e308 / 4))
    result = RunRecord(observations=[Observation(0)], answers=[Answer(0, True, True, candidates)])
    assert score(result, TEN, lambda _, faults: "b" in faults)["sat"] == pytest.approx(0.2)


def test_racer_x_s_row_of_table_8():
    catalog = Catalog("lite", {str(i): ("bad",) for i in range(29)}, {})
    runs = [RunRecord(faults=[Fault(1, "0", "bad")])] * 56 + [RunRecord()] * 36
    system = score_system([score(each, catalog) for each in runs])
    assert (system["err_sum"], round(system["utl"], 3)) == (56, 0.685)


def random_results(count):
    rng = random.Random(7)

    def some():
        return dict.fromkeys(rng.sample("abcdefghij", rng.randrange(5)), "open")

    for _ in range(count):
        candidates = tuple(Candidate(some(), rng.random()) for _ in range(rng.randint(1, 4)))
        faults = [Fault(5, name, "open") for name in some()]
        yield RunRecord(
            "x", faults=faults, answers=[Answer(rng.randrange(20), True, True, candidates)]
        )


def mean_tests(wanted, among):
    """Over every place that the wanted components can have in the order of testing."""
    lasts = [max(places, default=-1) + 1 for places in itertools.combinations(range(among), wanted)]
    return sum(lasts) / len(lasts)


def test_the_identities_of_appendix_a_and_the_definition_of_utility():
    for result in random_results(200):
        got, truth = score(result, TEN), {fault.component for fault in result.faults}
        candidates = result.answers[0].candidates
        work = sum(
            weight * mean_tests(len(truth - {*named}), 10 - len(named))
            + weight * mean_tests(len({*named} - truth), len(named))
            for named, weight, _ in candidates
        )
        assert got["utl"] == pytest.approx(1 - work / sum(c.weight for c in candidates) / 10)
        assert got["ia"] / 10 + got["err"] / 10 == pytest.approx(1)
        assert got["utl"] == pytest.approx(got["sru"] + got["dru"] - 1)
        assert got["da"] == 1 - max(got["fn"], got["fp"])
        assert (got["utl"] == 1) == (got["err"] == 0)


@pytest.mark.parametrize(("wanted", "among"), [(1, 29), (3, 160), (7, 8)])
def test_the_expected_number_of_tests_matches_a_simulation(wanted, among):
    rng = random.Random(0)
    tests = [max(rng.sample(range(1, among + 1), wanted)) for _ in range(20_000)]
    assert expected_tests(wanted, among) == pytest.approx(sum(tests) / len(tests), rel=0.01)


def test_intervals_and_correlations_match_scipy():
    from scipy import stats

    outcomes = [outcome_of(each, BareCatalog(TEN, None)) for each in random_results(40)]
    [standing] = summary.leaderboard(outcomes)
    err, da = ([each.scores[name] for each in outcomes] for name in ("err", "da"))
    assert standing.interval("err") == pytest.approx(
        stats.ttest_1samp(err, 0).confidence_interval()
    )
    wilson = stats.binomtest(sum(da), 40).proportion_ci(method="wilson")
    assert standing.interval("da") == pytest.approx(wilson)
    assert summary.correlation(outcomes, "err", "da") == pytest.approx((*stats.pearsonr(err, da),))
    shares = summary.by_fault_type(outcomes).values()
    assert sum(each.count_of_cases * each.err for each in shares) == pytest.approx(sum(err))


def test_the_original_evaluator_s_figures(data, write):
    text = (data / "adapt" / "evaluator-output.txt").read_text()
    results, times = [], []
    for block in text.split("Scenario: ")[1:]:
        messages = re.findall(r"^(?:diagnosis|faultInjection) .*", block, re.MULTILINE)
        cpu, mem = (re.search(rf"{x}: (\S+)", block)[1] for x in ("CPU Time", "Peak Memory"))
        messages.append(f"profilingInfo @1 cpuTime = {cpu}, maxMem = {mem};")
        results.append(read_result(write("one.res", "\n".join(messages))))
        times.append(float(re.search(r"Detection time: (\S+)", block)[1]))
    catalog = Catalog("lite", {f.component: (f.mode,) for r in results for f in r.faults}, {})
    scores = [score(each, catalog) for each in results]
    assert [each["fd"] for each in scores] == [None if math.isnan(t) else t for t in times]
    system = score_system(scores)
    got = [
        round(system[name], 4) for name in ("fd", "fi", "fp", "fn", "da", "err_sum", "cpu", "mem")
    ]
    assert got == [5492.0909, 5492.0909, 0, 0.0294, 0.9744, 1, 6704.6154, 3637.3586]
