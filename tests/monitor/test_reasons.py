"""The first reason for a violation is the part whose change turned the verdict."""

import random

import numpy as np
import pytest

from stethos import Monitor

NAMES = "abcde"


def formula(chance, depth):
    if not depth:
        return f"{chance.choice(NAMES)} > 0"
    left, right = formula(chance, depth - 1), formula(chance, chance.randrange(depth))
    forms = [f"({left}) {op} ({right})" for op in ("&&", "||", "->", "<->", "S[0,3]", "U[0,3]")]
    forms += [f"{op}({left})" for op in ("!", "H[0,2]", "O[0,2]", "G[0,2]", "F[1,2]")]
    return chance.choice(forms)


def test_the_first_reason_names_the_signal_that_changed():
    chance = random.Random(0)
    tried = 0
    while tried < 150:
        text = formula(chance, chance.randint(1, 3))
        monitor = Monitor.from_text(
            f"INPUT {', '.join(NAMES)}: float; SPEC r: TAU > 15 -> ({text});"
        )
        log = {name: np.full(70, chance.choice([-1.0, 1.0])) for name in NAMES}
        name = chance.choice(NAMES)
        spoilt = log | {name: np.where(np.arange(70) < 35, log[name], -log[name])}
        if monitor.run(log)["r"].counts.false or not (
            violations := monitor.run(spoilt).explain(1)["r"]
        ):
            continue
        tried += 1
        assert name in violations[0].causes[0].values, (text, name, violations[0])


def reasons(spec, **log):
    return [cause.formula for cause in Monitor.from_text(spec).run(log).explain(1)["r"][0].causes]


def test_a_timer_is_followed_down_to_its_signal_under_the_user_s_names():
    spec = """RATE 1Hz; INPUT kind, error: float;
        DEFINE held(c, time) := duration(c) >= time; lost := kind == 4 && held(error > 30, 2s);
        SPEC r: !lost;"""
    found = reasons(spec, kind=[4] * 8, error=[0, 0, 0, 50, 50, 50, 50, 50])
    assert found == ["error > 30", "held(error > 30, 2s)"]


def test_a_number_that_a_function_makes_of_a_condition_goes_by_its_call():
    spec = """RATE 1Hz; INPUT x: float;
        DEFINE seconds_of(c) := integral(1.0, c); too_long(y) := seconds_of(y > 30) > 2;
        SPEC r: !too_long(x);"""
    causes = Monitor.from_text(spec).run({"x": [50] * 6}).explain(1)["r"][0].causes
    names = {name for cause in causes for name in cause.values}
    assert names == {"x", "seconds_of(x > 30)"}


def test_a_timer_s_workings_are_not_shown_and_its_limit_goes_by_its_call():
    spec = """RATE 1Hz; INPUT x: float;
        DEFINE sure(c) := known(c) && c; brief(c) := duration(sure(c)) < 2s;
        SPEC r: brief(x > 30);"""
    result = Monitor.from_text(spec).run({"x": [0, 50, 50, 50, 50, 0]})
    causes = result.explain(1)["r"][0].causes
    assert {name for cause in causes for name in (cause.formula, *cause.values)} == {
        "x",
        "x > 30",
        "brief(x > 30)",
    }
    assert result.worst["r"][:2] == ("brief(x > 30)", 3)


@pytest.mark.parametrize(
    ("text", "quantity"),
    [("5 > x + 1", "x + 1"), ("if(x > 0, x, 0) + 1 < 5", "if(x > 0, x, 0) + 1")],
)
def test_a_quantity_goes_by_its_own_side_of_the_comparison(text, quantity):
    result = Monitor.from_text(f"INPUT x: float; SPEC r: {text};").run({"x": [0, 9]})
    assert result.worst["r"][:2] == (quantity, 10)


@pytest.mark.parametrize(
    ("text", "worst"),
    [
        ("go > 0 -> G[0,2] x < 50", 80),
        ("go > 0 -> !F[0,2] x >= 50", 80),
        ("H[0,2] x < 50", 99),
        ("F[0,1] x < 50", 90),  # the lone 99 is allowed
        ("go > 0 -> F[0,2] x > 95", None),  # a deadline
        ("go > 0 -> !G[0,2] x <= 95", None),
        ("G[0,1] ((go > 0) <-> x > 50)", None),
        ("x < 50 || x > 95", None),
    ],
)
def test_a_temporal_requirement_s_worst_value_broke_it(text, worst):
    log = {"go": [0, 0, 1, 0, 0, 0, 0, 0, 0], "x": [99, 1, 1, 60, 80, 90, 1, 1, 1]}
    result = Monitor.from_text(f"INPUT go, x: float; SPEC r: {text};").run(log)
    assert result["r"].status == "fail"
    assert (result.worst["r"].value if result.worst else None) == worst


def test_a_quantifier_s_variable_goes_by_its_item():
    spec = "INPUT v: float[2]; SPEC r: foreach(cell: v)(cell > 3);"
    assert reasons(spec, **{"v[0]": [4, 4], "v[1]": [4, 2]}) == ["v[1] > 3"]


def test_the_worst_value_is_that_of_the_limit_that_failed():
    spec = "INPUT volts, amps: float; SPEC r: volts <= 26 && amps <= 75 && F[0,3] amps <= 50;"
    result = Monitor.from_text(spec).run(
        {"volts": [25.9] * 9, "amps": [1, 60, 61, 62, 60, 1, 1, 1, 1]}
    )
    assert result.worst["r"][:4] == ("amps", pytest.approx(62), "<=", 50)


@pytest.mark.parametrize(
    ("text", "amps"),
    [
        ("F[0,1] amps < 50", [500, 1, 60, 60, 1, 60, 60, 90, 1]),  # in a later violation
        ("(load > 0 -> amps < 50)", [500, 60, 60, 90, 60, 60, 60, 60, 60]),  # not the premise
        ("(load > 1 -> G[0,3] amps < 50)", [500, 1, 1, 60, 1, 90, 1, 99, 1]),
        ("(load > 1 -> H[0,1] amps < 50)", [500, 90, 60, 1, 1, 1, 1, 1, 1]),
    ],
)
def test_the_worst_value_is_the_worst_that_broke_the_requirement(text, amps):
    spec = f"INPUT volts, load, amps: float; SPEC r: volts > 1 && {text};"
    log = {"volts": [12] * 9, "load": [0, 0, 2, 1, 1, 0, 0, 0, 0], "amps": amps}
    assert Monitor.from_text(spec).run(log).worst["r"][:4] == ("amps", 90, "<", 50)


def test_a_reason_s_values_begin_with_those_that_it_names():
    spec = """INPUT x, a, b: float; DEFINE calm := a + b > 0; spare := 2 * x;
        SPEC r: spare <= if(calm, a - b, a + b) + 1;"""
    result = Monitor.from_text(spec).run({"x": [0, 9], "a": [2, 2], "b": [1, 1]})
    names = list(result.explain(1)["r"][0].causes[0].values)
    assert names[-1] == "x"
