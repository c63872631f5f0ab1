"""No circle of imports inside a package."""

import ast
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

import stethos

SOURCE = Path(stethos.__file__).parent
PACKAGES = {path.parent.name for path in SOURCE.glob("*/__init__.py")}
# A monitor's result and a flight log each name their own views or readers in annotations.
NAMING_EACH_OTHERS_TYPES = {"monitor", "trace"}


def is_for_type_checking(node):
    return isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"


def imports_of(package):
    files = {
        ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): path
        for path in (SOURCE / package).rglob("*.py")
    }
    graph = {}
    for module, path in files.items():
        tree = ast.parse(path.read_text("utf-8"))
        if package in NAMING_EACH_OTHERS_TYPES:
            tree.body = [node for node in tree.body if not is_for_type_checking(node)]
        graph[module] = set()
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom):
                source = node.module.removeprefix("stethos.")
                named = (f"{source}.{alias.name}" for alias in node.names)
                graph[module] |= {name if name in files else source for name in named}
    return graph


@pytest.mark.parametrize("package", sorted(PACKAGES))
def test_no_circle(package):
    try:
        TopologicalSorter(imports_of(package)).prepare()
    except CycleError as error:
        pytest.fail(" <- ".join(error.args[1]))
