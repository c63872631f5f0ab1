import pytest

from stethos import BayesNet, InputError

HUGIN = 'node a {states=("t" "f");} node b {states=("t" "f");} potential (a) {data=(.2 .8);}'
BIF = "variable a {type discrete [2] {t, f};} probability (a) {table .2, .8;}"


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("n.net", HUGIN + "potential (b a) {data=(.1 .9 .5 .5);}", "joint tables"),
        ("n.net", HUGIN + "potential (b | a) {data=((.5 .5 .2)(.8));}", "row 1 of b needs 2"),
        ("n.bif", BIF.replace("[2]", "[ 3 ]"), "declares 3 states, and names 2"),
        ("n.bif", BIF.replace(";}", "; table .5, .5;}"), "second table"),
        ("n.bif", BIF.replace("table", "defalt .5, .5; table"), "not 'defalt'"),
        ("n.uai", "BAYES 1 2 1 1 0 2 .2 .8 .3", "follows the last table"),
        ("n.uai", "BAYES 2 2 2 2 1 0 2 0 -1 2 .2 .8 4 .1 .9 .5 .5", "does not exist"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(write, name, text, cause):
    with pytest.raises(InputError, match=cause):
        BayesNet.from_file(write(name, text))


def test_slips_in_python_are_input_errors():
    net = BayesNet().add("a", [0, 1], [0.2, 0.8])
    assert net.compile().posteriors({"a": 0})["a"]["0"] == 1
    for evidence in ({"a": 2}, {"a": ["x", "y"]}, {"a": [None, 1]}, {1: "0"}):
        with pytest.raises(InputError):
            net.compile().posteriors(evidence)
    for node, table in [("z", [1]), ("a", {"0": 0.2, "1": 0.8})]:
        with pytest.raises(InputError):
            net.with_table(node, table)
