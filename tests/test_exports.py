"""What the packages export is documented, and loads where POSIX's modules are absent."""

import inspect
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import stethos

SOURCE = Path(stethos.__file__).parent
PACKAGES = [
    ".".join(path.parent.relative_to(SOURCE.parent).parts) for path in SOURCE.rglob("__init__.py")
]


@pytest.mark.parametrize("package", sorted(PACKAGES))
def test_every_exported_class_and_function_has_a_docstring(package):
    module = import_module(package)
    exported = {name: getattr(module, name) for name in getattr(module, "__all__", ())}
    lacking = [
        name
        for name, value in exported.items()
        if inspect.isclass(value) or inspect.isfunction(value)
        # A named tuple or a data class without one is given its signature.
        if (value.__doc__ or f"{value.__name__}(").startswith(f"{value.__name__}(")
        or inspect.getdoc(value).startswith(">>>")
    ]
    assert lacking == []


@pytest.mark.parametrize("command", ["simulate", "bench", "degrade"])
def test_a_command_runs_without_the_modules_that_windows_lacks(command, examples, tmp_path):
    code = (
        "import sys; sys.modules.update(resource=None, fcntl=None, termios=None);"
        "from stethos.cli import main; main(sys.argv[1:])"
    )
    arguments = [command, examples / "tutorial/cooler.mpl", "--count", "2"]
    arguments += ["--output", "runs"] if command == "simulate" else []
    ran = subprocess.run(
        [sys.executable, "-c", code, *arguments], capture_output=True, text=True, cwd=tmp_path
    )
    assert ran.returncode == 0, ran.stderr


@pytest.mark.parametrize("name", sorted(set(stethos.__all__) - {"overwriting"}))
def test_a_function_of_stethos_describes_each_argument(name):
    exported = getattr(stethos, name)
    function = exported.__call__ if inspect.ismodule(exported) else exported
    if not inspect.isfunction(inspect.unwrap(function)):
        assert inspect.isclass(exported)
        return
    described = inspect.getdoc(function).partition("Args:")[2]
    assert [
        own for own in inspect.signature(function).parameters if f" {own}: " not in described
    ] == []
