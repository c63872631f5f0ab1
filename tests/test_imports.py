"""No circle of imports inside a package, but through a system's own convenience methods."""

import ast
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

import stethos

SOURCE = Path(stethos.__file__).parent

# Their methods, such as `from_file` and `diagnoser`, import readers and engines when called.
FRONTS = {"model.model", "circuit.netlist", "plant.plant", "rules.base", "blame.contracts"}


def imports_of(package):
    files = {
        ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): path
        for path in (SOURCE / package).rglob("*.py")
    }
    graph = {}
    for module, path in files.items():
        tree = ast.parse(path.read_text("utf-8"))
        graph[module] = set()
        for node in tree.body if module in FRONTS else ast.walk(tree):
            if isinstance(node, ast.ImportFrom):
                source = node.module.removeprefix("stethos.")
                named = (f"{source}.{alias.name}" for alias in node.names)
                graph[module] |= {name if name in files else source for name in named}
    return graph


@pytest.mark.parametrize(
    "package", ["_base", "system", "model", "circuit", "plant", "rules", "blame"]
)
def test_no_circle(package):
    try:
        TopologicalSorter(imports_of(package)).prepare()
    except CycleError as error:
        pytest.fail(" <- ".join(error.args[1]))
