import random
from itertools import combinations

import pytest

import stethos
from stethos.equations.structure import Structure
from stethos.errors import InputError

TANKS = """
RATE 1Hz;
INPUT pump, level1, level2, outflow: float;
UNKNOWN h1, h2, q12, q2;
PARAMETER area := 1.0; k1 := 0.5; k2 := 0.5;
FAULT leak, clog, level1_offset;
EQUATION
  tank1: area * der(h1) == pump - q12 - leak;
  tank2: area * der(h2) == q12 - q2;
  pipe:  q12 == k1 * (1 - clog) * sqrt(h1 - h2);
  drain: q2 == k2 * sqrt(h2);
  level1 == h1 + level1_offset;
  level2 == h2;
  outflow == q2;
"""


def minimal_sets(equations):
    """By the definition: more equations than unknowns, and no smaller such set inside."""
    sets = []
    for size in range(1, len(equations) + 1):
        for chosen in map(frozenset, combinations(range(len(equations)), size)):
            unknowns = set().union(*(equations[at] for at in chosen))
            if size > len(unknowns) and not any(smaller < chosen for smaller in sets):
                sets.append(chosen)
    return sets


def alike(sets, faulty):
    groups = {}
    for at in faulty:
        groups.setdefault(frozenset(one for one in sets if at in one), set()).add(at)
    return {frozenset(group) for containing, group in groups.items() if containing}


@pytest.mark.parametrize("seed", range(60))
def test_the_structure_equals_brute_force(seed):
    draw = random.Random(seed)
    unknowns = list("abcde"[: draw.randint(3, 5)])
    equations = [draw.sample(unknowns, draw.randint(0, 3)) for _ in range(draw.randint(3, 9))]
    structure, sets = Structure(equations), minimal_sets(equations)
    everything = range(len(equations))
    assert sorted(structure.minimal_sets(), key=sorted) == sorted(sets, key=sorted)
    assert structure.alike(everything) == alike(sets, everything)
    for unknown in unknowns:
        is_checked = any(len(equations) in one for one in minimal_sets([*equations, [unknown]]))
        assert structure.determines(unknown) == is_checked

    def told(sensors):
        return Structure([*equations, *([x] for x in sensors)]).alike(range(3))

    added = structure.sensors_to_add(unknowns, range(3), [()])
    assert told(added) == told(unknowns)
    assert all(told(set(added) - {sensor}) != told(added) for sensor in added)


def test_verify_names_what_more_sensors_would_tell(write, cli):
    full = stethos.verify(write("full.stx", TANKS))
    assert (full.undetectable, full.groups, full.sensors, full.exit_status) == ([], [], [], 0)
    fewer = write("fewer.stx", TANKS.replace("level2 == h2;", "").replace("outflow == q2;", ""))
    analysis = stethos.verify(fewer)
    assert analysis.groups == [["leak", "clog", "level1_offset"]]
    assert analysis.redundant_sets == 1
    assert analysis.sensors
    assert "Cannot be told apart: leak, clog" in cli("verify", fewer).out


def test_an_underdetermined_part_is_named_with_its_place(write):
    text = TANKS + "UNKNOWN a, b; FAULT lost; EQUATION a + b == h1 + lost;"
    analysis = stethos.verify(write("loose.stx", text))
    assert analysis.undetectable == ["lost"]
    assert list(analysis.underdetermined) == ["a", "b"]
    assert "loose.stx" in analysis.underdetermined["a"]
    assert analysis.exit_status == 1


def test_imports_functions_and_a_fault_in_two_equations(write):
    write("law.stx", "DEFINE drop(r, i) := r * i; PARAMETER R := 2;")
    text = """IMPORT "law.stx"; INPUT u, v, amps: float; UNKNOWN i; FAULT worn, bias;
        EQUATION
          -u == drop(R + worn, i); v == drop(R + worn, i); amps == i + bias;"""
    analysis = stethos.verify(write("ohm.stx", text))
    assert (analysis.undetectable, analysis.redundancy) == ([], 2)


@pytest.mark.parametrize("word", ["UNKNOWN", "PARAMETER", "FAULT", "EQUATION", "SIMULATE"])
def test_the_new_words_are_still_names(word):
    text = (
        f"INPUT {word}, p: bool; DEFINE q := {word}; SPEC {word} U[0,1] p; {word}\n && q; {word};"
    )
    assert len(stethos.Monitor.from_text(text).program.requirements) == 3


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("UNKNOWN spare;", "no equation determines the unknown 'spare'"),
        ("level1 == h1 ^ 2;", "pow 2"),
        ("level1 < h1;", "write an equation"),
        ("level1 == hl;", "unknown name 'hl'"),
        ("level1 == eval(h1);", "no function 'eval'"),
        ("level1 == 9 pow 9 pow 9 pow 9 pow 9;", "no finite number"),
        ("level1 == a; DEFINE a := a + 1;", "defined by itself"),
        ("h1 == h2;" * 500, "over 500 equations"),
    ],
    ids=range(8),
)
def test_bad_equations_are_named_with_their_place(write, more, message):
    with pytest.raises(InputError, match=message) as error:
        stethos.verify(write("bad.stx", TANKS + more))
    assert error.value.location.line == 15


@pytest.mark.parametrize(
    "modes", [("u > 0", "u <= 0"), ("u == 1", "u == 2"), ("u > y", "!(u > y)")]
)
def test_equations_that_never_hold_together_are_not_redundant(write, modes):
    text = "INPUT u, y: float; UNKNOWN q; FAULT f; EQUATION {} -> q == u + f; {} -> q == 0;"
    analysis = stethos.verify(write("e.stx", text.format(*modes)))
    assert (analysis.undetectable, analysis.redundant_sets, analysis.exit_status) == (["f"], 0, 1)
    analysis = stethos.verify(write("e.stx", text.format(*modes) + "y == q;"))
    assert (analysis.undetectable, analysis.redundant_sets, analysis.exit_status) == ([], 2, 0)


def test_the_advice_on_sensors_knows_that_conditions_exclude_each_other(write):
    text = "INPUT u: float; UNKNOWN q; FAULT f; EQUATION u > 0 -> q == u + f; u <= 0 -> q == 0;"
    assert stethos.verify(write("e.stx", text)).sensors == ["q"]
    assert stethos.verify(write("e.stx", text + "INPUT y: float; EQUATION y == q;")).sensors == []
