"""FRET's exported JSON as a specification."""

import json

import numpy as np
import pytest

from stethos import InputError, Monitor

FIRST = "(! (Y TRUE))"


def requirement(name, formula, key="ptExpanded"):
    return {"reqid": name, "fulltext": f'It shall "{name}"', "semantics": {key: formula}}


def load(write, *requirements, variables=()):
    document = {"requirements": requirements, "variables": variables}
    return Monitor.from_file(write("export.JSON", json.dumps(document)))


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        (f"(H ((Y a) -> (b | {FIRST})))", [1, 1, 0, 1]),
        ("(H (Z a))", [1, 1, 1, 0]),
        ("(H (Y a & b))", [0, 1, 0, 0]),
        ("(H (a -> b -> FALSE))", [1, 0, 1, 1]),
        ("(H (b S[1,2] a))", [0, 1, 0, 0]),
        ("(H (absReal((preReal(0.0,X) - X)) <= 1.0))", [1, 1, 0, 1]),
        ("(H ((X mod 2 = 0) <-> ! (O <= -1)))", [1, 0, 1, 0]),
        ("(O (X = 7))", [1, 1, 1, 0]),
    ],
)
def test_past_time_formulas(write, formula, expected):
    log = {"a": [1, 1, 0, 0], "b": [0, 1, 0, 1], "X": [0, 1, 4, 5], "O": [0, 0, 0, 0]}
    outcome = load(write, requirement("R-1", formula)).run(log)["R-1"]
    np.testing.assert_equal(outcome.verdicts, expected)
    assert outcome.requirement.title == 'It shall "R-1"'


def test_a_future_time_formula_is_judged_at_the_first_step(write):
    monitor = load(write, requirement("r", "(LAST V (a -> (LAST | (X b))))", "ftExpanded"))
    assert monitor.run({"a": [1, 0, 1], "b": [0, 1, 0]}, "finite")["r"].status == "pass"
    assert monitor.run({"a": [0, 1, 0], "b": [0, 1, 0]})["r"].violations == [(0, 0)]


def test_internal_variables_are_definitions(write):
    variables = [
        {"variable_name": "idle", "dataType": "integer", "idType": "Internal", "assignment": "2"},
        {"variable_name": "state", "dataType": "integer", "idType": "Input"},
    ]
    formula = "(H (state = idle -> STATE = idle))"
    monitor = load(write, requirement("r", formula), variables=variables)
    assert monitor.run({"state": [2, 2], "STATE": [2, 3]})["r"].violations == [(1, 1)]
    with pytest.raises(InputError, match="STATE is missing"):
        monitor.run({"state": [2]})


def test_what_cannot_load_is_named(write):
    monitor = load(
        write,
        requirement("good", "(H a)"),
        {"reqid": "prose", "fulltext": "Be nice", "semantics": {}},
        requirement("odd", "(H (a ? b))"),
        requirement("call", "(H (custom(x) > 1))"),
        requirement("clash", "(H (a > 1))"),
    )
    reasons = [warning.partition("export.JSON: ")[2] for warning in monitor.warnings]
    assert reasons == [
        "prose cannot be read: FRET gave it no formula",
        "odd cannot be read: its formula cannot be read from '? b))' on",
        "call cannot be read: unknown function 'custom'",
        "clash cannot be read: an earlier requirement gives a another type or value",
    ]


@pytest.mark.parametrize(
    "text", ["{", "3", "{}", "[]", '{"requirements": [1]}', "[" * 99999], ids=len
)
def test_other_json_is_refused(write, text):
    with pytest.raises(InputError, match=r"other\.json"):
        Monitor.from_file(write("other.json", text))


def test_the_public_exports_load_whole(data):
    paths = list((data / "fret").glob("*.json"))
    assert paths
    for path in paths:
        monitor = Monitor.from_file(path)
        stated = [own["reqid"] for own in json.loads(path.read_text())["requirements"]]
        assert [own.name for own in monitor.program.requirements] == stated
        assert not monitor.warnings


def test_lustres_if(write):
    sign = "if x > 0.0 then 1.0 else if x < 0.0 then (- 1.0) else 0.0"
    variables = [{"variable_name": "sign", "idType": "Internal", "assignment": sign}]
    monitor = load(write, requirement("r", "(H (sign = iffy))"), variables=variables)
    log = {"x": [4, -5, 0, 2], "iffy": [1, -1, 0, 0]}
    np.testing.assert_equal(monitor.run(log)["r"].verdicts, [1, 1, 1, 0])


def test_lustres_pre_and_modes(write):
    variables = [
        {"variable_name": "last", "idType": "Internal", "assignment": "5.0 -> pre x + 1"},
        {"variable_name": "cruise", "idType": "Mode", "modeRequirement": "x > 0"},
    ]
    monitor = load(write, requirement("r", "(H (cruise -> x >= last))"), variables=variables)
    np.testing.assert_equal(monitor.run({"x": [4, 5, 5, 0]})["r"].verdicts, [0, 1, 0, 1])
