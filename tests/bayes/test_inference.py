import itertools
import json
import math
import re

import numpy as np
import pytest

import stethos
from stethos import BayesNet, InputError
from stethos.bayes import ImpossibleEvidence

BIF = """network n { }
variable a { type discrete [ 2 ] { t, f }; }
variable b { type discrete [ 2 ] { first, Asy/Patch }; property note = "x; y"; }
variable alone { type discrete [ 1 ] { only }; }
probability ( a ) { table .5, .5; }
probability ( b | a ) { (f) .1,.9; (t) .8,.2; }
probability ( alone ) { table 1; }
"""


def random_network(rng):
    net = BayesNet()
    for i in range(rng.integers(1, 7)):
        parents = [str(p) for p in rng.permutation(i)[: rng.integers(0, 4)]]
        shape = [*(len(net.variables[p].states) for p in parents), rng.integers(1, 4)]
        table = rng.choice([0, 0, 1, 1, 2, rng.random()], shape)
        table[..., 0] += table.sum(axis=-1) == 0
        states = [f"s{k}" for k in range(shape[-1])]
        net.add(str(i), states, table / table.sum(axis=-1, keepdims=True), parents)
    return net


def joint(net, likelihoods):
    """The slow twin: every assignment with its weight."""
    variables = net.variables
    for picks in itertools.product(*(range(len(each.states)) for each in variables.values())):
        at = dict(zip(variables, picks, strict=True))
        tables = (
            v.table[tuple(at[name] for name in (*v.parents, v.name))] for v in variables.values()
        )
        yield at, math.prod(tables) * math.prod(w[at[name]] for name, w in likelihoods.items())


@pytest.mark.parametrize("seed", range(120))
def test_random_networks_match_summation(seed):
    rng = np.random.default_rng(seed)
    net, evidence, likelihoods = random_network(rng), {}, {}
    for name, (_, states, _, _) in net.variables.items():
        if (draw := rng.random()) < 0.3:
            evidence[name] = str(rng.choice(states))
            likelihoods[name] = [float(state == evidence[name]) for state in states]
        elif draw < 0.45:
            evidence[name] = likelihoods[name] = (3 * rng.random(len(states))).tolist()
    circuit, weighted = net.compile(), list(joint(net, likelihoods))
    if not (total := sum(weight for _, weight in weighted)):
        with pytest.raises(ImpossibleEvidence):
            circuit.posteriors(evidence)
        return
    for name, posterior in circuit.posteriors(evidence).items():
        sums = [sum(w for at, w in weighted if at[name] == i) for i in range(len(posterior))]
        assert list(posterior.values()) == pytest.approx(np.array(sums) / total, abs=1e-12)
    best = circuit.most_probable(evidence)
    chosen = {name: int(state[1:]) for name, state in best.states.items()}
    assert best.probability == pytest.approx(max(w for _, w in weighted) / total)
    assert best.probability == pytest.approx(next(w for at, w in weighted if at == chosen) / total)


def test_many_sensors_do_not_underflow():
    net = BayesNet().add("health", ["ok", "bad"], [0.5, 0.5])
    for i in range(241):
        net.add(f"s{i}", ["ok", "bad"], [[0.999, 0.001], [0.001, 0.999]], ["health"])
    evidence = {f"s{i}": "ok" if i < 121 else "bad" for i in range(241)}
    assert net.compile().posteriors(evidence)["health"]["ok"] == pytest.approx(0.999, abs=1e-9)


def test_soft_evidence(cli, tmp_path):
    net = BayesNet().add("health", ["bad", "ok"], [0.1, 0.9])
    net.add("bell", ["alarm", "quiet"], [[0.8, 0.2], [0.05, 0.95]], ["health"]).save(
        tmp_path / "n.net"
    )
    ran = cli("infer", tmp_path / "n.net", "--likelihood", "bell=.8,.2", "--json")
    assert ran.json["posteriors"]["health"]["bad"] == pytest.approx(0.24727, abs=1e-5)


def test_rows_go_by_label_and_odd_nodes_load(write):
    posteriors = BayesNet.from_file(write("n.BIF", BIF)).compile().posteriors({"A": "T"})
    assert posteriors["b"] == pytest.approx({"first": 0.8, "Asy/Patch": 0.2})
    assert posteriors["alone"] == {"only": 1}


def test_in_xmlbif_the_child_varies_fastest(write):
    nodes = "".join(
        f"<VARIABLE><NAME>{n}</NAME><OUTCOME>t</OUTCOME><OUTCOME>f</OUTCOME></VARIABLE>"
        for n in "ab"
    )
    tables = "<DEFINITION><FOR>a</FOR><TABLE>.5 .5</TABLE></DEFINITION>"
    tables += "<DEFINITION><FOR>b</FOR><GIVEN>a</GIVEN><TABLE>.8 .2 .4 .6</TABLE></DEFINITION>"
    net = BayesNet.from_file(write("n.xmlbif", f"<BIF><NETWORK>{nodes}{tables}</NETWORK></BIF>"))
    assert net.variables["b"].table.tolist() == [[0.8, 0.2], [0.4, 0.6]]


@pytest.mark.parametrize("kind", ["net", "bif"])
def test_a_saved_network_reads_back_unchanged(tmp_path, kind):
    net = BayesNet().add("rare", ['a "b"', "c, d"], [1e-6, 1 - 1e-6])
    net.add("third", ["x", "y", "z"], [[0.3333333] * 3, [0, 0.25, 0.75]], ["rare"])
    net.save(tmp_path / f"n.{kind}")
    for name, read in BayesNet.from_file(tmp_path / f"n.{kind}").variables.items():
        assert read[:3] == net.variables[name][:3]
        assert read.table.tolist() == net.variables[name].table.tolist()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (".8,.2", ".5,.4", "n.bif:6: the row of b for a=t is 0.5 0.4"),
        (".8,.2", "1.5,-.5", "negative"),
        (".8,.2", ".8,oops", "table of b is broken"),
        ("(t) .8,.2;", "", r"no row for \(t\)"),
        ("(t)", "(f)", "repeated"),
        ("b | a", "b | aa", "unknown parent 'aa'"),
        ("( a ) { table .5, .5", "( a | b ) { default .5, .5", "cycle"),
        ("table 1; }", "table 1;", "ends too soon"),
    ],
)
def test_broken_tables_are_named(write, old, new, message):
    with pytest.raises(InputError, match=message):
        BayesNet.from_file(write("n.bif", BIF.replace(old, new)))


def test_a_network_too_large_is_refused_before_it_is_built():
    net = BayesNet()
    for row, column in itertools.product(range(30), repeat=2):
        parents = [f"{r},{c}" for r, c in ((row - 1, column), (row, column - 1)) if min(r, c) >= 0]
        net.add(f"{row},{column}", ["a", "b"], [0.3, 0.7] * 2 ** len(parents), parents)
    with pytest.raises(InputError, match="too large"):
        net.compile()


def test_impossible_evidence_is_named(cli, data):
    evidence = ["-e", "either=yes", "-e", "smoke=no", "-e", "lung=no", "-e", "tub=no"]
    ran = cli("infer", data / "networks/bif/asia.bif", *evidence)
    assert ran.status == 2
    assert ran.err.endswith("impossible in the network: either=yes, lung=no, tub=no\n")


def test_published_posteriors(data):
    paths = [*(data / "networks/bif").iterdir(), *(data / "networks/net_bnlearn").iterdir()]
    for path in (each for each in paths if each.stem != "munin1"):
        circuit = BayesNet.from_file(path).compile()
        for case in json.loads((data / f"networks/expected/{path.stem}.json").read_text()):
            posteriors = circuit.posteriors(case["evidence"])
            for node, expected in case["posteriors"].items():
                assert posteriors[node] == pytest.approx(expected, abs=1e-9), (path, node)


def test_a_query_of_munin_gives_the_published_posteriors(data):
    network = BayesNet.from_file(data / "networks/bif/munin1.bif")
    case = json.loads((data / "networks/expected/munin1.json").read_text())[0]
    posteriors = stethos.infer(network, case["evidence"]).posteriors
    for node, expected in case["posteriors"].items():
        assert posteriors[node] == pytest.approx(expected, abs=1e-9), node


def test_every_published_file_loads_or_is_refused_for_its_reason(data):
    reasons = {"OilWildcatter": "decision", "WasteIncinerator": "continuous", "StudFarm": "class"}
    for path in (data / "networks").glob("*/*"):
        if path.stem in reasons:
            with pytest.raises(InputError, match=re.compile(f": .*{reasons[path.stem]}")):
                BayesNet.from_file(path)
        elif path.parent.name != "expected":
            assert len(BayesNet.from_file(path).variables) > 3


def test_the_formats_agree(data):
    def priors(path):
        posteriors = BayesNet.from_file(data / "networks" / path).compile().posteriors()
        return sorted(min(each.values()) for each in posteriors.values())

    for other in ("xdsl/win95pts.xdsl", "uai/win95pts.uai"):
        assert priors(other) == pytest.approx(priors("bif/win95pts.bif"), abs=1e-4)


def test_a_network_that_is_too_large_is_answered_in_parts(examples, monkeypatch):
    network = BayesNet.from_file(examples / "health" / "fluxgate.net")
    leaf, node = list(network.variables.items())[-1]
    evidence = {leaf.lower(): node.states[0]}
    whole = stethos.infer(network, evidence)
    compile_part = BayesNet.compile

    def compile_no_whole(part):
        return compile_part(part, 1 if len(part.variables) == len(network.variables) else 10**6)

    monkeypatch.setattr(BayesNet, "compile", compile_no_whole)
    in_parts = stethos.infer(network, evidence)
    assert in_parts.evidence_probability == pytest.approx(whole.evidence_probability)
    assert list(in_parts.posteriors) == list(whole.posteriors)
    for name, posterior in whole.posteriors.items():
        assert in_parts.posteriors[name] == pytest.approx(posterior)
    with pytest.raises(InputError, match="too large"):
        stethos.infer(network, evidence, mpe=True)
