"""No circle of imports inside a package."""

import ast
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

import stethos

SOURCE = Path(stethos.__file__).parent
PACKAGES = {path.parent.name for path in SOURCE.glob("*/__init__.py")}
# The survey names its log's type, and a log gives its vehicle.
SURVEY_OF_A_LOG = "trace.flight.vehicles", "trace.flight.topics"


def imports_of(package):
    files = {
        ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): path
        for path in (SOURCE / package).rglob("*.py")
    }
    graph = {}
    for module, path in files.items():
        tree = ast.parse(path.read_text("utf-8"))
        graph[module] = set()
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom):
                source = node.module.removeprefix("stethos.")
                named = (f"{source}.{alias.name}" for alias in node.names)
                graph[module] |= {name if name in files else source for name in named}
        graph[module] = {name for name in graph[module] if (module, name) != SURVEY_OF_A_LOG}
    return graph


@pytest.mark.parametrize("package", sorted(PACKAGES))
def test_no_circle(package):
    try:
        TopologicalSorter(imports_of(package)).prepare()
    except CycleError as error:
        pytest.fail(" <- ".join(error.args[1]))
