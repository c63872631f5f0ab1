"""A log in arrays, whose sound keys are set aside, against the same log in rows."""

import pickle
import random
from fractions import Fraction

import pytest
from blame.test_search import CAUSES, random_case

from stethos import EventLog
from stethos.blame import blame


def keyed_log(generator, contracts):
    """Mostly correct runs, each under its own key, and an event that no contract mentions."""
    rows = [(0, "Other", "noise", "1")]
    for key in map(str, range(25)):
        run = [(generator.randint(0, 50), "In", "go", key)]
        for time, *event, _ in run:
            for rule in (rule for rule in contracts.rules if rule.trigger == tuple(event)):
                delay = generator.randint(2 * int(rule.least), 2 * int(rule.most)) / 2
                delays = generator.choice([[delay]] * 40 + [[], [delay + 9], [delay, delay]])
                run += [(time + taken, *rule.response, key) for taken in delays]
        rows += run
    return rows


def test_setting_sound_keys_aside_changes_no_result(write, monkeypatch):
    from stethos.blame import forest

    set_aside = []
    screen = forest.sound_events
    monkeypatch.setattr(
        forest, "sound_events", lambda *given: set_aside.append(screen(*given)) or set_aside[-1]
    )
    for seed in range(40):
        generator = random.Random(seed)
        contracts, _ = random_case(generator)
        if not all(quantifier.same_key for quantifier in contracts.quantifiers):
            continue
        rows = keyed_log(generator, contracts)
        lines = ["time,component,event,key", *(",".join(map(str, row)) for row in rows)]
        path = write("log.csv", "\n".join(lines))
        options = {"cause": CAUSES[seed % 3], "inputs": 0, "end": [None, "inf"][seed % 2]}
        screened = pickle.loads(pickle.dumps(blame(contracts, path, **options)))
        whole = blame(contracts, rows, **options)
        assert screened.to_json(0) == whole.to_json(0), seed
        assert screened.run(whole.faulty) == whole.run(whole.faulty), seed
    assert sum(found.sum() for found in set_aside) > 300


@pytest.mark.parametrize(
    "times", [("3", "1", "2"), ("0.25", "7", "1.5"), ("9223372036854775808", "1", "-2.5")]
)
def test_times_stay_exact(write, times):
    log = EventLog.from_file(write("l.csv", "time,component,event\n" + ",a,é\n".join([*times, ""])))
    assert [row[0] * log.tick for row in log.rows] == sorted(map(Fraction, times))
    assert {row[1:] for row in log.rows} == {("a", "é", None)}
