"""The search against a test of every subset, on seeded random systems."""

import random
from collections import Counter

import pytest
from blame.definition import Definition, verdicts

from stethos.blame import (
    AllOf,
    AnyOf,
    Contracts,
    Exists,
    Forall,
    Negation,
    Property,
    Rule,
    Window,
    blame,
    check_design,
)

CAUSES = ("necessary", "contributory", "sufficient")


def random_case(random):
    """Contracts that correct components can keep, and a log of faulty ones."""
    spans, rules = {("In", "go"): (0, 0)}, []
    for i in range(random.randint(3, 5)):
        trigger, low = random.choice(list(spans)[-2:]), random.randint(0, 3)
        window = Window(low, low + random.randint(1, 4), random.choice(["[]", "[]", "[)", "(]"]))
        rules.append(Rule(trigger, (random.choice("ABCD"), f"e{i}"), window))
        spans[rules[-1].response] = spans[trigger][0] + low, spans[trigger][1] + window.high
    keyed = random.random() < 0.5

    def follows(anchor, depth=0):
        target = random.choice(list(spans)[-3:])
        low = spans[target][0] - spans[anchor][1] - random.choice([0, 1, 9])
        high = spans[target][1] - spans[anchor][0] + random.choice([-1, 0, 1, 3, 6])
        window = Window(low, max(high, low + 1), random.choice(["[]", "[]", "()"]))
        choice = random.randrange(3 if depth else 9)
        if choice < 4:
            body = follows(target, 1) if choice == 3 else True
            return Exists([target], window, body, keyed)
        if choice < 7:
            return (AnyOf if choice == 4 else AllOf)(follows(anchor, 1), follows(anchor, 1))
        if choice == 7:
            return Forall([random.choice(list(spans))], window, follows(target, 1), keyed)
        return Negation(Exists([target], Window(high + 1, high + 9), True, True))

    anchor = random.choice([("In", "go")] * 3 + [rules[0].response])
    contracts = Contracts(["In.go"], rules, [Property("p", [anchor], follows(anchor))])
    log = [(random.randint(0, 25), "In", "go", str(k)) for k in range(2)]
    log = log[: random.randint(1, 2)]
    if random.random() < 0.3:
        log.append((random.randint(0, 25), *random.choice(rules).response, log[0][3]))
    for time, component, event, key in log:
        for rule in (rule for rule in rules if rule.trigger == (component, event)):
            delay = random.randint(int(rule.least), int(rule.most))
            delay = random.choice([delay, delay, delay, 0, delay + 4, delay + 9, None])
            log += [] if delay is None else [(time + delay, *rule.response, key)]
    return contracts, log


def compare(seed, level, freeze, scheduler):
    """Gives the minimal causes, or None for a case that does not call for a search."""
    generator = random.Random(seed)
    contracts, log = random_case(generator)
    windows, switches = {}, []
    for name in "AB" * scheduler:
        period = generator.randint(3, 5)
        windows[name] = [(start, start + 1) for start in range(0, 100, period)]
        switches += [
            (t, name, e) for w in windows[name] for t, e in zip(w, ["IN", "OUT"], strict=True)
        ]
    twin = Definition(contracts, log, level, freeze, windows)
    options = {"level": level, "freeze": freeze, "scheduler": scheduler, "inputs": 0, "end": "inf"}
    if twin.outcomes(twin.faulty) != {True}:
        return None  # the design can fail, or a task is starved
    expected = twin.minimal_causes()
    for cause in CAUSES:
        result = blame(contracts, log + switches, cause=cause, **options)
        assert set(result.faulty) == twin.faulty, seed
        assert result.violated != all(verdicts(contracts, log)), seed
        if not result.violated:
            return None
        assert result.complete
        assert set(map(frozenset, result.culprits)) == expected[cause], (seed, cause)
        for culprits in result.culprits if cause != "sufficient" else [result.faulty]:
            run = result.run(culprits).events
            assert all(verdicts(contracts, run)), seed
            assert freeze or Definition(contracts, run).faulty <= twin.faulty - set(culprits), seed
        for violation in result.violations if cause == "necessary" else ():
            check_evidence(contracts, violation, result.faulty, scheduler)
    return expected


def check_evidence(contracts, violation, faulty, may_starve):
    evidence = violation.evidence
    blamed = {name for names in violation.culprits for name in names}
    assert [run.repaired for run in evidence.repaired] == violation.culprits[:5]
    assert may_starve or {run.repaired[0] for run in evidence.cleared} == set(faulty) - blamed
    for run in evidence.cleared:
        assert not all(verdicts(contracts, run.events))


@pytest.mark.parametrize("level", ["task", "cone", "event"])
@pytest.mark.parametrize(("freeze", "scheduler"), [(False, False), (True, False), (False, True)])
def test_the_search_equals_a_test_of_every_subset(level, freeze, scheduler):
    seeds = range(40 if scheduler or freeze else 100)
    found = [compare(f"{level}{seed}", level, freeze, scheduler) for seed in seeds]
    sizes = Counter(len(s) for each in filter(None, found) for s in each["necessary"])
    assert sizes[1] and (sizes[2] or scheduler or freeze)


def test_the_check_of_the_design_agrees_with_the_definition():
    seen = set()
    for seed in range(40):
        contracts, _ = random_case(random.Random(seed))
        (check,) = check_design(contracts, 1)
        twin = Definition(contracts, [(0, "In", "go", "1")], "task")
        assert (not check.run) == (twin.outcomes(set("ABCD")) == {True}), seed
        if check.run:
            assert not Definition(contracts, check.run).faulty
            assert not all(verdicts(contracts, check.run))
        seen.add(not check.run)
    assert seen == {True, False}
