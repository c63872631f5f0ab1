"""The paper's infusion pump, and the cases that set the semantics apart from its neighbours."""

from fractions import Fraction
from itertools import accumulate, pairwise

import pytest
from blame.definition import Definition, verdicts

from stethos import Contracts, InputError
from stethos.blame import Exists, Property, Rule, Window, blame, check_design

LEVELS = ["task", "cone", "event"]
PUMP = {
    "table3": (False, "", [], []),
    "example1": (False, "PM", [], []),
    "example2": (True, "PI", [("PI",)], [("PI",)]),
    "example3": (True, "PI AC", [("PI", "AC")], [("PI",), ("AC",)]),
    "example4": (True, "PI AC", [("PI",)], [("PI",)]),
    "example5": (True, "PM AC", [("AC",)], [("AC",)]),
}


def chain(deadline, names="ABC", window=(15, 20)):
    events = ["In.go", *(f"{name}.out" for name in names)]
    rules = [Rule(a, b, Window(*window)) for a, b in pairwise(events)]
    latency = Property("latency", "In.go", Exists(events[-1], Window(0, deadline), same_key=True))
    return Contracts(["In.go"], rules, [latency])


def request(*delays, at=0, key=None, names="ABC"):
    times = list(accumulate(delays, initial=at))[1:]
    return [
        (at, "In", "go", key),
        *((t, n, "out", key) for t, n in zip(times, names, strict=False)),
    ]


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("log", PUMP)
def test_the_pump(examples, log, level):
    violated, faulty, causes, sufficient = PUMP[log]
    contracts = Contracts.from_file(examples / "blame/pump.contracts")
    for cause in ("necessary", "contributory", "sufficient"):
        result = blame(
            contracts, examples / f"blame/{log}.csv", cause=cause, level=level, inputs=0, end="inf"
        )
        assert (result.violated, result.faulty, result.complete) == (violated, faulty.split(), True)
        assert result.culprits == (sufficient if cause == "sufficient" else causes)
        for violation in result.violations:
            assert violation.culprits == result.culprits
            (run,) = violation.evidence.repaired
            assert verdicts(contracts, run.events) == [True]
            assert not Definition(contracts, run.events).faulty & set(run.repaired)


@pytest.mark.parametrize(
    ("start", "alarm", "holds"), [(640, 1040, True), (639, 1040, False), (640, 1039, False)]
)
def test_the_pumps_design_has_exact_bounds(examples, start, alarm, holds):
    text = (examples / "blame/pump.contracts").read_text()
    contracts = Contracts.from_text(text.replace("650", str(start)).replace("1050", str(alarm)))
    (check,) = check_design(contracts, 2, keyed=False)
    assert check.holds is (None if holds else False)  # no count of inputs stands for all
    assert all(verdicts(contracts, check.run)) is holds
    assert not Definition(contracts, check.run).faulty


@pytest.mark.parametrize("level", LEVELS)
def test_freezing_blames_more_than_replay(level):
    log = request(100, 15, 21)
    assert blame(chain(70), log, level=level).culprits == [("A",)]
    assert blame(chain(70), log, level=level, freeze=True).culprits == [("A", "C")]


@pytest.mark.parametrize("level", LEVELS)
def test_causes_are_not_monotone(level):
    result = blame(chain(60), request(35, 0, 100), level=level)
    assert result.culprits == [("C",)]
    assert [result.run(s, holds=False) is None for s in ("C", "BC", "ABC")] == [True, False, True]


def test_retiming_alone_can_be_a_contributory_cause():
    log = request(20, 20, 25)
    assert blame(chain(60), log, cause="contributory", level="task").culprits == [()]
    assert blame(chain(60), log, cause="contributory", level="cone").culprits == [("C",)]


def test_a_failure_that_retiming_removes_has_no_sufficient_cause():
    (violation,) = blame(
        chain(60), request(20, 20, 25), cause="sufficient", level="task"
    ).violations
    assert (violation.culprits, violation.by_design) == ([], False)
    assert verdicts(chain(60), violation.evidence.repaired[0].events) == [True]


def test_independent_failures_are_told_apart():
    result = blame(chain(60), request(90, 15, 15, key=1) + request(15, 15, 90, at=5, key=2))
    assert [each.culprits for each in result.violations] == [[("A",)], [("C",)]]
    assert result.culprits == [("A", "C")]


@pytest.mark.parametrize("cause", ["necessary", "contributory", "sufficient"])
def test_nobody_is_blamed_for_the_design(cause):
    log = request(20, 20, 20, key=1) + request(15, 15, 90, at=500, key=2)
    result = blame(chain(55), log, cause=cause)
    assert [(v.by_design, v.culprits) for v in result.violations] == [(True, []), (False, [("C",)])]
    assert (result.culprits, result.design[0].holds) == ([("C",)], False)
    assert verdicts(chain(55), result.violations[0].evidence.design.events) == [False]
    hopeless = blame(chain(40), request(15, 15, 90), cause=cause)
    assert (hopeless.culprits, hopeless.violations[0].by_design) == ([], True)


def test_the_end_of_observation_leaves_deadlines_pending():
    log = request(18)
    assert blame(chain(60), log, end="inf").culprits == [("B",)]
    assert (blame(chain(60), log).faulty, blame(chain(60), log).exit_status) == ([], 3)
    early, later = blame(chain(60), log, end=37), blame(chain(60), log, end=38)
    assert (early.violated, early.faulty, early.pending, early.undecided) == (False, [], 1, 1)
    assert (later.violated, later.faulty, later.pending) == (False, ["B"], 0)
    assert blame(chain(60), log, end=60).culprits == [("B",)]
    assert blame(chain(60), request(70), end="last").culprits == [("A",)]


def test_one_response_meets_one_obligation():
    contracts = Contracts.from_text("""
        input In.go component A { In.go -> out within [15, 20] }
        property p: at In.go: exists A.out in [0, 20]""")
    result = blame(contracts, [(0, "In", "go"), (1, "In", "go"), (17, "A", "out")], end="inf")
    assert not result.violated
    assert [(b.kind, b.trigger.time) for b in result.breaches] == [("missing", 1)]
    assert "overlap" in result.warnings[0]


def test_a_starved_task_is_an_error_and_never_a_cause():
    def scheduled(first, last):
        log = [*request(90), (first, "A", "IN"), (last, "A", "OUT")]
        return blame(chain(20, "A"), log, scheduler=True)

    assert 19 <= scheduled(19, 95).violations[0].evidence.repaired[0].events[-1].time <= 20
    with pytest.raises(InputError, match="gives A no window"):
        scheduled(21, 95)


def test_a_cycle_is_followed_as_far_as_the_properties_see():
    contracts = Contracts.from_text("""
        input Power.on
        component Clock { Power.on -> tick within [0, 1]  tick -> tick within [9, 11] }
        component Dog { Clock.tick -> bark within [0, 2] }
        property alive: at Dog.bark: exists Dog.bark in (0, 13]""")
    ticks = [(t, "Clock", "tick") for t in (0, 10, 20)]
    result = blame(
        contracts,
        [(0, "Power", "on"), *ticks, *((t + 1, "Dog", "bark") for t, *_ in ticks)],
        end="inf",
    )
    assert (result.culprits, result.design[0].holds) == ([("Clock",)], None)
    assert [each.at.time for each in result.violations] == [21]


def test_an_event_never_answers_itself():
    contracts = Contracts([], [Rule("Clock.tick", "Clock.tick", Window(9, 11))], [])
    kinds = [each.kind for each in blame(contracts, [(0, "Clock", "tick")], end="inf").breaches]
    assert sorted(kinds) == ["missing", "spurious"]


def test_open_ends_and_decimals_are_exact():
    assert not blame(chain(0.3, window=(0.1, 0.1)), request(*[Fraction(1, 10)] * 3)).faulty
    assert blame(chain(20, "A", (15, 20, "[)")), request(20)).faulty == ["A"]


def test_many_faulty_stages_need_no_powerset_and_a_limit_is_reported():
    names = [f"S{i}" for i in range(40)]
    log = request(*[500] * 40, names=names)
    assert blame(chain(810, names), log, inputs=0).culprits == [tuple(names)]
    result = blame(chain(20 * 40 + 480 * 20, names), log, inputs=0, limit=3)
    assert (result.complete, [len(each) for each in result.culprits]) == (False, [20] * 3)
