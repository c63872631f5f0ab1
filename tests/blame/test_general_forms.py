"""Version 2 of the language: choices, counts, guards and `until`."""

import random
from collections import Counter

import pytest
from blame import general_definition as twin

from stethos import InputError
from stethos.blame import (
    AllOf,
    AnyOf,
    Contracts,
    Exists,
    Guard,
    Negation,
    Property,
    Rule,
    Until,
    Window,
    blame,
    check_design,
)

START = ("In", "go")


def random_contracts(random):
    events = [START]
    rules = []
    for i in range(3):
        owner = random.choice("ABC")
        low = random.randint(0, 1)
        rule = Rule(
            random.choice(events[-3:]),
            (owner, f"e{i}"),
            Window(low, low + 2),
            otherwise=[(owner, f"f{i}")] * (random.random() < 0.4),
            times=random.choice([(1, 1), (1, 1), (1, 1), (0, 1), (1, 2) if i == 2 else (1, 1)]),
            guards=[Guard("size", random.choice(["<", ">=", "=="]), 2)] * (random.random() < 0.3),
        )
        rules.append(rule)
        events += rule.responses

    def part():
        rule = random.choice(rules)
        wanted = random.choice([rule.responses, rule.responses, rule.responses[-1:]])
        window = Window(0, random.randint(3, 9))
        other = [random.choice(events[1:])]
        until = Until(wanted, window, False, meanwhile=other)
        never = Negation(Exists(other, Window(random.randint(4, 9), 99)))
        return random.choice([Exists(wanted, window), Exists(wanted, window), until, never])

    formula = random.choice(
        [part(), AnyOf(part(), part()), AnyOf(part(), part()), AllOf(part(), part())]
    )
    return Contracts([START], rules, [Property("p", [START], formula)], version=2)


def random_run(random, contracts, event, time, rows, faulty):
    """Adds to `rows` and `faulty`, and gives the run as the twin takes it."""
    size = random.choice(twin.SIZES)
    rows.append((time, *event, None, {"size": size}))
    answers = []
    for rule in twin.applying(contracts, event, size):
        for number in range(random.randint(*rule.times)):
            delay = random.choice(twin.delays(rule))
            if number == 0:
                breaches = [delay + 4, delay + 9] + [None] * (rule.times == (1, 1))
                delay = random.choice([delay] * 3 + breaches * (rule.times[1] == 1))
            if delay not in twin.delays(rule):
                faulty.add(rule.response[0])
            child = None
            if delay is not None:
                response = random.choice(rule.responses)
                child = random_run(random, contracts, response, time + delay, rows, faulty)
            answers.append((rule, delay, child))
    return event, size, answers


def test_the_causes_equal_those_of_a_list_of_every_run():
    tried = Counter()
    for seed in range(500):
        generator = random.Random(seed)
        contracts = random_contracts(generator)
        rows = []
        faulty = set()
        logged = random_run(generator, contracts, START, 0, rows, faulty)
        result = blame(contracts, rows, inputs=0, end="inf")
        assert set(result.faulty) == faulty, seed
        assert result.violated != twin.holds(contracts, rows), seed
        if not (result.violated and faulty):
            continue
        for cause, expected in twin.minimal_causes(contracts, logged, faulty).items():
            result = blame(contracts, rows, cause=cause, inputs=0, end="inf")
            assert set(map(frozenset, result.culprits)) == expected, (seed, cause)
            for run in result.violations[0].evidence.repaired:
                assert twin.holds(contracts, run.events), seed
            tried[cause] += bool(expected)
    assert min(tried.values()) > 30


def test_the_check_of_the_design_equals_a_list_of_every_run():
    seen = set()
    for seed in range(60):
        contracts = random_contracts(random.Random(seed))
        (check,) = check_design(contracts, 1)
        runs = twin.correct_runs(contracts, START, 0)
        assert (not check.run) == all(twin.holds(contracts, run) for run in runs), seed
        assert not check.run or not twin.holds(contracts, check.run), seed
        seen.add(not check.run)
    assert seen == {True, False}


CONTRACTS = """version 2
input Client.request
component Store {
  Client.request where size <= 100 and method != "PUT" -> ok | error within [0, 10]
  Client.request where size > 100 -> refused within [0, 2]
  error -> retry{0, 2} within [1, 5]
  ok -> logged? within [0, 5]
}
property answered:
  at Client.request: no Store.retry until Store.ok | Store.error | Store.refused in [0, 12]
"""


def test_the_forms_as_they_are_written():
    assert list(map(str, Contracts.from_text(CONTRACTS).rules)) == [
        "Client.request where size <= 100 and method != PUT"
        " -> Store.ok | Store.error within [0, 10]",
        "Client.request where size > 100 -> Store.refused within [0, 2]",
        "Store.error -> Store.retry{0, 2} within [1, 5]",
        "Store.ok -> Store.logged? within [0, 5]",
    ]


def test_guards_read_the_columns_of_a_table(write):
    log = write(
        "log.csv",
        "time,component,event,size,method\n0,Client,request,5,GET\n3,Store,error,,\n"
        "5,Store,retry,,\n6,Store,retry,,\n7,Store,retry,,\n50,Client,request,500,GET\n",
    )
    result = blame(Contracts.from_text(CONTRACTS), log, inputs=0, end="inf")
    assert [breach.kind for breach in result.breaches] == ["spurious", "missing"]
    assert result.breaches[1].rule.response == ("Store", "refused")
    assert result.violations[0].statement.endswith(CONTRACTS.split(": ")[-1].strip())


def test_a_missing_choice_is_one_breach():
    rows = [(0, "Client", "request", None, {"size": 1})]
    assert len(blame(Contracts.from_text(CONTRACTS), rows, inputs=0, end="inf").breaches) == 1


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version 2", "", "needs `version 2`"),
        ("version 2", "version 4", "versions up to 3"),
        ("{0, 2}", "{3, 2}", ":6: a count is"),
        ("{0, 2}", "{a, 2}", ":6: a count is"),
        ("size > 100", "size > big", ":5: > needs a number"),
        ("  ok ->", "  link within 5\n  ok ->", "cannot share a file"),
    ],
)
def test_bad_contracts(old, new, message):
    with pytest.raises(InputError, match=message):
        Contracts.from_text(CONTRACTS.replace(old, new))


def test_a_tolerance_forgives_only_the_clocks_of_different_components():
    contracts = Contracts.from_text(
        "unit ms input A.go component B { A.go -> got within [0, 5] got -> done within [0, 5] }"
    )
    rows = [(10, "A", "go"), (9.6, "B", "got"), (12, "B", "done")]
    assert blame(contracts, rows).faulty == ["B"]
    assert blame(contracts, rows, tolerance="400us").faulty == []
    assert blame(contracts, [*rows[:2], (14.8, "B", "done")], tolerance=1).faulty == ["B"]


def test_a_log_that_decides_no_property_is_no_pass():
    rows = [(0, "Client", "request", None, {"size": 1})]
    result = blame(Contracts.from_text(CONTRACTS), rows, end=3, inputs=0)
    assert result.exit_status == 3
    assert not result.passed()
