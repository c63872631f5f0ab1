import math

import pytest

from stethos import InputError, Monitor
from stethos.runtime import image


def verdicts(formula, end="open", head="", dialect="stx", **signals):
    """Signals are strings of bits, or lists of floats, ints or strings."""
    kinds = {k: "bool" if isinstance(v, str) else type(v[0]).__name__ for k, v in signals.items()}
    inputs = " ".join(f"{name}: {kind.replace('str', 'string')};" for name, kind in kinds.items())
    monitor = Monitor.from_text(f"INPUT {inputs} {head} FTSPEC it: {formula};", dialect)
    data = {k: list(map(int, v)) if isinstance(v, str) else v for k, v in signals.items()}
    return "".join(
        "?" if math.isnan(v) else "FT"[int(v)] for v in monitor.run(data, end)["it"].verdicts
    )


@pytest.mark.parametrize(
    ("formula", "signals", "expected"),
    [
        ("p S[0,2] q", {"p": "101", "q": "100"}, "TFF"),
        ("p T[0,2] q", {"p": "010011", "q": "011010"}, "FTTFTF"),
        ("p S[0,3] q", {"p": "1011", "q": "1010"}, "TFTT"),
        ("O[2,3] p", {"p": "10001"}, "FFTTF"),
        ("G[0,3] p", {"p": "11111"}, "TT???"),
        ("G[0,3] p", {"p": "11111", "end": "finite"}, "TTTTT"),
        ("G p", {"p": "101"}, "TFT"),
        ("G[0,M] p", {"p": "101"}, "FF?"),
        ("F p", {"p": "00100", "head": "MISSION 1;"}, "FTTF?"),
        ("p U[1,2] q", {"p": "011", "q": "001"}, "TT?"),
        ("p until[1,2] q", {"p": "011", "q": "001"}, "FT?"),
        ("p W[0,1] q", {"p": "1100", "q": "0001"}, "TFFT"),
        ("x == -1", {"x": [-1, 1]}, "TF"),
        ("x-1 > 1", {"x": [3, 2]}, "TF"),
        ("x > 1e3", {"x": [1001.0, 1000.0]}, "TF"),
        ("x > 1", {"x": [1.5, 1.0]}, "TF"),
        ("prev_x > 0", {"prev_x": [1, 0]}, "TF"),
        ("x pow 0 == 1", {"x": [math.nan, 2.0]}, "?T"),
        ("x != 1", {"x": [math.nan, 2.0]}, "?T"),
        ("6 / x == -1", {"x": [0, -4]}, "?T"),
        ("x * x > 0", {"x": [2**40, 2**20]}, "?T"),
        ("((x >> 1 | 8) ^ ~0) == -11", {"x": [4, 2]}, "TF"),
        ("-4 <= x <= 3", {"x": [-5.0, -4.0, 3.0, 3.5]}, "FTTF"),
        ('s == "up" && prev("", s) != s', {"s": ["up", "up", "a", "up"]}, "TFFT"),
        ("s == t", {"s": ["a", "b"], "t": ["a", "c"]}, "TF"),
        ("prev(true, p)", {"p": "010"}, "TFT"),
        ("p", {"p": "01", "head": "\nVERSION 1;"}, "FT"),
        ("p == 1", {"p": "01"}, "FT"),
        ("¬p ∨ q → p ∧ q", {"p": "011", "q": "001"}, "FTT"),
        ("G[0,1] x > 0 && p", {"x": [1, 1, 0], "p": "101"}, "TFF"),
        ("!G[0,1] !p U[0,1] q", {"p": "0010", "q": "0010"}, "FTT?"),
        ("F[0, 250ms] p", {"p": "00010", "head": "RATE 10Hz;"}, "FTTT?"),
        ("F[0.15s, 2 * w] p", {"p": "0010", "head": "RATE 100ms; DEFINE w := 0.1 s;"}, "TF??"),
        ("x == 1.0", {"x": [1.000001, 1.0]}, "FT"),
        ("x == 1.0", {"x": [1.000001, 1.1, math.inf], "dialect": "c2po"}, "TFF"),
        ("x <= 1.0", {"x": [1.000001, 1.1], "dialect": "c2po"}, "TF"),
        ("x > 1.0", {"x": [1.000001, 1.0], "dialect": "c2po"}, "TF"),
        ("RATE && SPEC", {"RATE": "11", "SPEC": "10", "dialect": "c2po"}, "TF"),
        ("forexactly(x: s, 1)(x)", {"a": "11", "b": "01", "c": "00",
                                    "head": "DEFINE s := {a,b,c};"}, "TF"),
        ("foratleast(x: {a,b}, n)(x)", {"a": "1110", "b": "0010", "n": [1, 2, 3, 0]}, "TFFT"),
        ("foratmost(x: {a,b}, n)(x)", {"a": "1110", "b": "0110", "n": [1, 1, 3, -1]}, "TFTF"),
        ("foratleast(x: {a,b}, 2)(F[0,1] x)", {"a": "100", "b": "010"}, "TF?"),
        ("forsome(x: {a,b,c}[1..2])(x)", {"a": "10", "b": "00", "c": "01"}, "FT"),
        ("p -> r", {"p": "10", "q": "01", "head": "DEFINE r := F[0,1] q;"}, "TT"),
        ("p -> r", {"p": "10", "q": "01", "head": "SPEC r: F[0,1] q;"}, "TT"),
    ],
)  # fmt: skip
def test_meaning(formula, signals, expected):
    assert verdicts(formula, **signals) == expected


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("p &&;", r":3:5: unexpected ';'; expected a value"),
        ("p\nq;", r":4:1: unexpected 'q'; expected ';'"),
        ("p = q;", "compare with =="),
        ("speeed > 1;", r":3:1: unknown name 'speeed'; did you mean 'speed'"),
        ("speed;", "speed is a float, where a condition is needed"),
        ("p > 1;", "cannot compare a condition with an int"),
        ('speed == "fast";', "cannot compare a float with a string"),
        ("F[3,2] p;", "holds no step"),
        ("F[0,1.5] p;", "constant whole number"),
        ("F[0,9999999999] p;", "between 0 and"),
        ("a: p; a: q;", "already a requirement named 'a'"),
        ("sqt(speed) > 1;", "did you mean 'sqrt'"),
        ("{p, q}[2];", "outside an array of 2"),
        ("p; INPUT p: int;", "already declared"),
        ("p; INPUT z: flaot;", "did you mean 'float'"),
        ("p; STRUCT A: {a: A;};", "unknown type 'A'"),
        ("p;\nVERSION 4;", ":4: this Stethos reads the language up to version 3"),
        ("p; RATE 0Hz;", "not a possible rate"),
        ("p; INPUT v: int[99999999];", "expands past the limit"),
        ("(" * 5000 + "p" + ")" * 5000 + ";", "nested more than 200"),
        ("!" * 5000 + "p;", "nested more than 200"),
        ("foreach(a: {p,p,p,p})(" * 30 + "a" + ")" * 30 + ";", "expands past the limit"),
        ("", "no requirement"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_specifications_name_the_place_and_cause(body, message):
    with pytest.raises(InputError, match=message):
        Monitor.from_text(f"INPUT p, q: bool; speed: float;\nSPEC\n{body}")


def test_a_duration_needs_a_rate():
    with pytest.raises(InputError, match=r":1:25: 5s needs .* RATE"):
        Monitor.from_text("INPUT p: bool; SPEC F[0,5s] p;").run({"p": [1]})


def test_long_and_deep_formulas_within_the_limit_run():
    assert verdicts(" && ".join(f"x > {-i}" for i in range(3000)), x=[1, -1]) == "TF"
    assert verdicts("(p && " * 190 + "p" + ")" * 190, p="10") == "TF"
    assert verdicts("abs(" * 190 + "x" + ")" * 190 + " > 1", x=[-2, 0]) == "TF"


def test_a_chain_of_implications_groups_left_with_a_warning():
    monitor = Monitor.from_text("INPUT a, b, c: bool; SPEC a -> b -> c;")
    assert "(a -> b) -> c" in monitor.warnings[0]
    assert monitor.run({"a": [0], "b": [0], "c": [0]})[0].status == "fail"


def test_equal_subformulas_are_shared():
    def size(text):
        return len(Monitor.from_text(f"INPUT p, q: bool; SPEC {text}").program.instructions)

    assert size("F[0,5] (p && q); !G[0,5] (!q || !p);") == size("F[0,5] (p && q);")


def test_a_long_window_alone_needs_no_more_memory():
    def need(bound):
        return image.memory_need(Monitor.from_text(f"INPUT q: bool; SPEC F[0,{bound}] q;").program)

    assert need(1_000_000) == need(10)
