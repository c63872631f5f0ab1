"""Nesting past the limit is refused before the rest of a file is parsed."""

import pytest

from stethos import Contracts, InputError, Monitor
from stethos.rules import RuleBase

SPEC = "INPUT x: bool; SPEC x"
CONTRACT = "input a\nproperty p: at a: "


@pytest.mark.parametrize(
    ("name", "read", "start", "level"),
    [
        *[
            ("a.stx", Monitor.from_file, SPEC, each)
            for each in (" -> x && x", " U[0,1] x", ".a", "[0]")
        ],
        *[
            ("a.stx", Monitor.from_file, f"{SPEC} && ", each)
            for each in ("(", "!", "G[0,1] ", "abs(", "X Y ")
        ],
        ("a.mltl", Monitor.from_file, "", "("),
        *[("a.contracts", Contracts.from_file, CONTRACT, each) for each in ("(", "not ")],
        *[("a.rules", RuleBase.from_file, "%%Rule\nIF ", each) for each in ("(", "NOT ")],
    ],
)
def test_the_limit_is_met_before_a_later_syntax_error(write, name, read, start, level):
    with pytest.raises(InputError, match="nested more than"):
        read(write(name, f"{start}{level * 5000} ] THEN b = P5\n%\n"))


@pytest.mark.parametrize("term", ["!x", "G[0,1] x", "(x -> x)", "(x U[0,1] x)", "v[0] > -1"])
def test_a_long_flat_formula_is_not_nested(term):
    monitor = Monitor.from_text(f"INPUT x: bool; v: int[1]; SPEC {' && '.join([term] * 250)};")
    assert len(monitor.columns) == 1
