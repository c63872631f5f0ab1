"""Steps that hold several samples, against temporal logic over the samples themselves."""

import math
import pickle
import random

import numpy as np
import pytest
from monitor import definition
from monitor.definition import F, T, U

from stethos import Monitor, Trace

LAGGING = {"F", "G", "U", "R", "W", "until"}


def at_moments(formula, trace, steps, end):
    """The twin: a formula's verdict at each moment, with windows counted in steps."""
    if isinstance(formula, str):
        return {"true": [T] * len(steps), "false": [F] * len(steps)}.get(formula) or trace[formula]
    op, *rest = formula
    if op in ("!", *definition.CONNECTIVES):
        return definition.apply(op, [at_moments(f, trace, steps, end) for f in rest], None, end)
    *operands, (low, high) = rest
    if dual := {"G": "F", "H": "O", "R": "U", "T": "S"}.get(op):
        negated = (dual, *(("!", operand) for operand in operands), (low, high))
        return at_moments(("!", negated), trace, steps, end)
    q = at_moments(operands[-1], trace, steps, end)
    p = at_moments(operands[0], trace, steps, end) if operands[1:] else [T] * len(steps)
    verdicts = []
    for m, step in enumerate(steps):
        if op in ("O", "S"):
            window = [j for j in range(m, -1, -1) if low <= step - steps[j] <= high]
            window = window[:1] if high == 0 else window
        else:
            window = [j for j in range(m, len(steps)) if low <= steps[j] - step <= high]
            window = window[:1] if high == 0 else window
        so_far, verdict = T, F
        for j in window:
            verdict = max(verdict, min(so_far, q[j]))
            so_far = min(so_far, T if low == high else p[j])
        if op in ("F", "U") and end == "open" and step + high > steps[-1]:
            verdict = max(verdict, min(so_far, U))
        verdicts.append(verdict)
    return verdicts


def operators(formula):
    if isinstance(formula, str) or isinstance(formula[0], int):
        return set()
    return {formula[0]}.union(*map(operators, formula[1:]))


def crowded(rng, steps):
    """Each moment's step, and a log whose rows are those moments."""
    step_of = [step for step in range(steps) for _ in range(rng.choice([1, 1, 2, 4]))]
    trace = definition.random_trace(rng, len(step_of), unknown=0.05)
    return step_of, trace, Trace(definition.samples(trace), step_of)


def formulas_of(rng, count):
    formulas = (definition.random_formula(rng, 3, [0, 1, 2, 5]) for _ in range(10 * count))
    return [f for f in formulas if not operators(f) & {"W", "until"}][:count]


@pytest.mark.parametrize("seed", range(40))
def test_a_step_is_true_if_each_moment_is(seed):
    rng = random.Random(seed)
    step_of, trace, log = crowded(rng, 25)
    formulas = formulas_of(rng, 20)
    end = rng.choice(["open", "finite"])
    monitor = Monitor.from_text("RATE 1Hz; " + definition.specification(formulas))
    result = monitor.run(log, end, chunk_steps=rng.choice([3, 64, 1000]))
    for formula, outcome in zip(formulas, result.values(), strict=True):
        moments = at_moments(formula, trace, step_of, end)
        wanted = np.minimum.reduceat(moments, np.searchsorted(step_of, range(25)))
        got = np.nan_to_num(2 * outcome.verdicts, nan=U)
        if operators(formula) & LAGGING:
            assert ((got == wanted) | (got == U)).all(), formula
        else:
            assert (got == wanted).all(), formula


@pytest.mark.parametrize("seed", range(20))
def test_repeating_a_row_changes_no_verdict(seed):
    rng = random.Random(seed)
    samples = definition.samples(definition.random_trace(rng, 40, unknown=0.1))
    formulas = [definition.random_formula(rng, 3, [0, 1, 3, 8]) for _ in range(20)]
    monitor = Monitor.from_text("RATE 1Hz; " + definition.specification(formulas))
    rows = np.sort([*range(40), *rng.choices(range(40), k=10)])
    repeated = Trace({name: values[rows] for name, values in samples.items()}, rows)
    for end in ("open", "finite"):
        plain, crowd = monitor.run(samples, end), monitor.run(repeated, end, chunk_steps=7)
        for name in plain:
            np.testing.assert_array_equal(crowd[name].verdicts, plain[name].verdicts)


TIME = np.arange(301) / 100
SPIKE = np.where(np.arange(301) == 143, 500.0, 1.0)


def status(formula, **signals):
    monitor = Monitor.from_text(f"RATE 10Hz; INPUT x, y: float; SPEC it: {formula};")
    return monitor.run({"time": TIME, "x": SPIKE, "y": 0 * TIME} | signals, "finite")["it"].status


@pytest.mark.parametrize(
    ("formula", "wanted"),
    [
        ("x <= 100", "fail"),
        ("!(x > 100)", "fail"),
        ("x != 500", "fail"),
        ("abs(y - x) < 100", "fail"),
        ("G[0,1s] x <= 100", "fail"),
        ("G[1s,1s] x <= 100", "fail"),
        ("H[0,1s] x <= 100", "fail"),
        ("y == 0 -> G[0,2s] x <= 100", "fail"),
        ("x > 100 -> F[0,1s] y > 0", "fail"),
        ("x > 100 -> F[0,1s] x < 100", "pass"),
        ("LAST -> O x > 100", "pass"),
        ("max(x, 1s) <= 100", "fail"),
        ("LAST -> max(x, y == 0) == 500", "pass"),
        ("count(x > 100, 1s) == 0", "fail"),
        ("mean(x, 1s) < 5.9", "fail"),
        ("mean(x, 1s) < 6", "pass"),
        ("lowpass(x, 0.1s) < 20", "fail"),
        ("!stuck(x, 1s) || !O[0,0.5s] x > 100", "pass"),
        ("rate(x) < 100", "fail"),
        ("std(x, 1s) < 10", "fail"),
    ],
)
def test_a_peak_between_two_steps(formula, wanted):
    assert status(formula) == wanted


def test_signals_that_change_together_between_steps_break_nothing():
    switch = (TIME > 1.425) * 1.0
    assert status("x == 1 <-> y == 1", x=switch, y=switch) == "pass"
    assert status("x == 0 U[0,5s] y == 1", x=switch, y=switch) == "pass"
    assert status("LAST -> x == 1", x=(TIME > 2.955) * 1.0) == "pass"


def test_the_order_inside_a_step_is_not_guessed():
    earlier = np.where(np.arange(301) == 141, 1.0, 0.0)
    assert status("x > 100 -> F[0,1s] y > 0", y=earlier) == "undecided"


def test_the_rate_of_a_ramp_is_its_slope():
    assert status("x > 1 -> abs(rate(x) - 2) < 0.01", x=2 * TIME) == "pass"


def test_topics_logged_in_turn_are_judged_together():
    count = np.arange(100.0)
    log = Trace.merge({"x": (count / 30, count), "y": (count / 30 + 1e-4, count)})
    result = Monitor.from_text("RATE 4Hz; INPUT x, y: float; SPEC x - y <= 1; x != 50;").run(log)
    assert [outcome.status for outcome in result.values()] == ["undecided", "fail"]
    assert result[0].counts.unknown == 1


def test_the_evidence_is_the_peak_itself():
    monitor = Monitor.from_text("RATE 10Hz; INPUT x, y: float; SPEC low: y == 0 -> x <= 100;")
    y = np.where(np.arange(301) == 144, 1.0, 0.0)
    result = monitor.run({"time": TIME, "x": np.where(y, 900, SPIKE), "y": y})
    result = pickle.loads(pickle.dumps(result))
    assert result.worst["low"].value == 500
    assert result["low"].times == [(1.5, 1.5)]
    assert result.explain()["low"][0].causes[0].values == {"x": 500}


def test_an_event_counts_once_in_a_step_of_many_moments():
    text = "RATE 10Hz; INPUT x: float; e: event; SPEC LAST -> count(e, 5s) == 2 && x > 0;"
    events = np.where(np.isin(np.arange(301), [141, 143]), 1, None)
    assert Monitor.from_text(text).run({"time": TIME, "x": SPIKE, "e": events})[0].status == "pass"


def test_a_python_block_names_the_samples_that_it_misses():
    blocks = {"same": lambda: lambda x: x}
    monitor = Monitor.from_text("RATE 10Hz; INPUT x: float; SPEC same(x) < 9;", blocks=blocks)
    outcome = monitor.run({"time": TIME, "x": SPIKE})[0]
    assert outcome.status == "undecided"
    assert "only each step's last sample" in outcome.unseen[0]
    assert not math.isnan(outcome.verdicts.sum())
