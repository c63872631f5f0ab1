"""Our SMV in a real NuSMV."""

import random
import re
import subprocess

import pytest
from model.explicit import random_model
from verify.explicit import Graph, random_ctl
from verify.test_checker import run_of

from stethos import Model, ModelBuilder, Verifier
from stethos.verify.nusmv import run_nusmv


def agree(model, files=()):
    verifier = Verifier(model, files, standard=True, nodes=2**20)
    ours, theirs = ([(v.name, v.status) for v in verifier.check(e)] for e in ("builtin", "nusmv"))
    assert ours == theirs


@pytest.mark.parametrize(
    "file",
    [
        "cb/cb.xmpl",
        "valves/valves.xmpl",
        "rt/rt.xmpl",
        "mpl/cb.lisp",
        "mpl/valves.lisp",
        "mpl/rt.lisp",
    ],
)
def test_it_agrees_on_nasas_models(nusmv, data, file):
    agree(Model.from_file(data / "livingstone" / file))


def test_it_agrees_on_the_example_and_reads_the_saved_file(nusmv, cli, feed, tmp_path):
    properties = feed.with_name("properties.mpl")
    agree(Model.from_file(feed), [properties])
    ours = cli(
        "verify", feed, "--properties", properties, "--smv", tmp_path / "m.smv", "--json"
    ).json
    command = [nusmv, "-i", "m.ord", "m.smv"]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    theirs = [each == "true" for each in re.findall(r"is (true|false)", ran.stdout)]
    assert sorted(theirs) == sorted(each["holds"] for each in ours["properties"][3:])
    assert (tmp_path / "m.smv").read_text().count("MODULE valve") == 1


@pytest.mark.parametrize("file", ["ispp/ispp.xmpl", "pitex/mainPropulsionSystem.xmpl"])
def test_it_accepts_the_large_models(nusmv, data, write, file):
    translation = Verifier(Model.from_file(data / "livingstone" / file)).smv()
    steps = "read_model flatten_hierarchy encode_variables build_flat_model show_property quit"
    script = write("commands", "\n".join(steps.split()) + "\n")
    files = write("m.ord", translation.order()), write("m.smv", translation.text)
    command = [nusmv, "-source", script, "-i", *files]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "error" not in ran.stderr.lower() and ran.stdout.count("Unchecked") > 200


def test_awkward_names_are_renamed_both_ways(nusmv):
    builder = ModelBuilder("odd\nname")
    values = ["flow", "TRUE", "1", "a-b", "a_b", "mode", "naïve"]
    flow, other = builder.observable("main.flow", values), builder.variable("next", values[:3])
    part = builder.component("main", type="init", initial="F")
    part.mode("F", flow.eq(other))
    part.fault("faults", flow.eq("a-b"))
    verifier = Verifier(
        builder.build(), text="(defverify (:specification (always (globally (f main)))))"
    )
    last = verifier.check("nusmv")[-1].trace.steps[-1].state
    assert (last["main.flow"], last["main.mode"]) == ("a-b", "faults")


def test_it_agrees_on_random_models_and_its_traces_are_runs(nusmv):
    checked = 0
    for seed in range(10):
        chance = random.Random(seed)
        model = random_model(chance, overlaps=0)
        graph = Graph(model)
        if graph.start and all(graph.next):
            formulas = [random_ctl(chance, model) for _ in range(10)]
            for formula, (holds, path) in run_nusmv(model, formulas, 60).items():
                assert holds == (graph.start <= graph.where(formula)), (seed, str(formula))
                assert holds or run_of(graph, *path)
                checked += 1
    assert checked > 40
