"""Robustness, against its definition."""

import math
import random
import re

import numpy as np
import pytest
from monitor import definition

from stethos import Monitor, Trace

INFINITY = math.inf


def margins(formula, trace, steps, beyond):
    """The twin: the margin at each sample. `steps` has each sample's step."""
    count = len(steps)
    if isinstance(formula, str):
        constants = {"true": INFINITY, "false": -INFINITY}
        return [constants[formula]] * count if formula in constants else trace[formula]
    op, *rest = formula
    if op == "!":
        return [-margin for margin in margins(rest[0], trace, steps, beyond)]
    if op in definition.CONNECTIVES:
        p, q = (margins(operand, trace, steps, beyond) for operand in rest)
        return [connect(op, a, b) for a, b in zip(p, q, strict=True)]
    *operands, (low, high) = rest
    if dual := {"G": "F", "H": "O", "R": "U", "T": "S"}.get(op):
        negated = (dual, *(("!", operand) for operand in operands), (low, high))
        return margins(("!", negated), trace, steps, beyond)
    if op == "W":
        either = ("||", ("U", *rest), ("G", operands[0], (low, high)))
        return margins(either, trace, steps, beyond)
    q = margins(operands[-1], trace, steps, beyond)
    p = margins(operands[0] if operands[1:] else "true", trace, steps, beyond)
    found = []
    for i in range(count):
        order = range(i, -1, -1) if op in ("O", "S") else range(i, count)
        window = [j for j in order if low <= abs(steps[j] - steps[i]) <= high]
        on_the_way = min(p[i : i + low], default=INFINITY) if op == "until" else INFINITY
        best = -INFINITY
        for j in window:
            best = max(best, min(on_the_way, q[j]))
            on_the_way = min(on_the_way, p[j])
        if op not in ("O", "S") and steps[i] + high > steps[-1]:
            best = max(best, min(on_the_way, beyond))
        found.append(best)
    return found


def connect(op, a, b):
    same = max(min(a, b), min(-a, -b))
    return {"&&": min(a, b), "||": max(a, b), "->": max(-a, b), "<->": same, "xor": -same}[op]


def monitor_of(formulas):
    texts = (re.sub(r"\b([pqr])\b", r"\1 > 0", definition.text(formula)) for formula in formulas)
    return Monitor.from_text(f"RATE 1Hz; INPUT p, q, r: float; SPEC {'; '.join(texts)};")


@pytest.mark.parametrize("seed", range(40))
def test_robustness_is_that_of_the_definition(seed):
    rng = random.Random(seed)
    count = rng.choice([1, 7, 70, 150])
    unknown = rng.choice([0, 0.05])
    log = {
        n: [math.nan if rng.random() < unknown else rng.gauss(0, 5) for _ in range(count)]
        for n in "pqr"
    }
    formulas = [definition.random_formula(rng, 3, [0, 1, 2, 5, 40]) for _ in range(10)]
    end = rng.choice(["open", "finite"])
    result = monitor_of(formulas).run(log, end, chunk_steps=rng.choice([16, 1000]))
    known = {name: np.nan_to_num(values).tolist() for name, values in log.items()}
    for formula, outcome in zip(formulas, result.values(), strict=True):
        wanted = np.array(
            margins(formula, known, range(count), 0.0 if end == "open" else -INFINITY)
        )
        wanted[wanted == 0] = np.nan
        np.testing.assert_array_equal(outcome.robustness, wanted, err_msg=str(formula))
        np.testing.assert_array_equal(outcome.margin, np.fmin.reduce(wanted))


@pytest.mark.parametrize("seed", range(10))
def test_a_steps_robustness_is_the_least_of_its_samples(seed):
    rng = random.Random(seed)
    steps = [step for step in range(30) for _ in range(rng.choice([1, 3]))]
    log = {name: [rng.gauss(2, 3) for _ in steps] for name in "pqr"}
    formulas = ["p", ("->", "p", "q"), ("S", "p", "q", (0, 4)), ("U", "p", "q", (0, 3))]
    formulas += [(op, "r", window) for op in "FGOH" for window in [(0, 1), (0, 5), (2, 4)]]
    result = monitor_of(formulas).run(Trace(log, steps), "finite")
    for formula, outcome in zip(formulas, result.values(), strict=True):
        samples = margins(formula, log, steps, -INFINITY)
        wanted = np.minimum.reduceat(samples, np.searchsorted(steps, range(30)))
        wanted[np.isnan(outcome.verdicts)] = np.nan
        np.testing.assert_array_equal(outcome.robustness, wanted, err_msg=str(formula))


def test_what_is_only_true_or_false_selects_steps():
    text = """INPUT on: bool; mode: int; name: string; x: float; SPEC
        a: on && mode == 3 && name != "idle" && known(x) -> x <= 10; b: on; c: x == 4;"""
    log = {"on": [1, 1, 0], "mode": [3, 3, 2], "name": ["go"] * 3, "x": [4, 10.5, 99]}
    result = Monitor.from_text(text).run(log)
    assert result["a"].robustness.tolist() == [6, -0.5, INFINITY]
    assert result["b"].robustness.tolist() == [INFINITY, INFINITY, -INFINITY]
    assert result["c"].robustness.tolist() == [0, -6.5, -95]
    assert [spec["margin"] for spec in result.to_json()["specs"].values()] == [-0.5, None, -95]


@pytest.mark.parametrize("seed", range(12))
def test_the_margin_of_flags_alone_is_their_least_robustness(seed):
    rng = random.Random(seed)
    steps = [step for step in range(rng.choice([1, 20])) for _ in range(rng.choice([1, 1, 2]))]
    log = {name: rng.choices([1, 0, math.nan], [20, 2, 2], k=len(steps)) for name in "pq"}
    formulas = "p; p -> F[0, 3] q; G[1, 2] p; p S[0, 2] q; p <-> Y q; known(p);"
    monitor = Monitor.from_text(f"RATE 1Hz; INPUT p, q: bool; SPEC {formulas}")
    for outcome in monitor.run(Trace(log, steps), rng.choice(["open", "finite"])).values():
        np.testing.assert_array_equal(outcome.margin, np.fmin.reduce(outcome.robustness))


def test_a_margin_of_zero_has_its_verdicts_sign():
    result = Monitor.from_text("INPUT x: float; SPEC x < 5; x <= 5;").run({"x": [1, 5]})
    assert [math.copysign(1, outcome.margin) for outcome in result.values()] == [-1, 1]


def test_an_edge_has_a_margin_where_a_step_has_several_samples():
    monitor = Monitor.from_text("RATE 1Hz; INPUT x: float; SPEC calm: !rise(x > 5);")
    outcome = monitor.run({"time": [0, 0.4, 0.6, 1, 2], "x": [1, 1, 9, 1, 1]})["calm"]
    assert np.sign(outcome.robustness).tolist() == [1, -1, 1]
