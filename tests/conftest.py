import gc
import json
import os
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest

from stethos.cli import main

ROOT = Path(__file__).resolve().parent.parent

# As in the command's own process. Idle BLAS threads would spin on the other worker's core.
gc.set_threshold(200_000)
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# The parser's cache and the record of outputs stay out of the developer's own folders.
HOME = tempfile.TemporaryDirectory(prefix="stethos-tests-")
os.environ["XDG_CACHE_HOME"] = os.path.join(HOME.name, "cache")
os.environ["XDG_STATE_HOME"] = os.path.join(HOME.name, "state")


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs a command in this process."""
    monkeypatch.setenv("STETHOS_DEBUG", "1")

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(each) for each in arguments])
        return Ran(stopped.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def write(tmp_path):
    """Writes a scratch file, byte for byte, and gives its path."""

    def make(name, content):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return make


@pytest.fixture(scope="session")
def data():
    """The public data sets, which are kept beside the checkout."""
    if named := os.environ.get("STETHOS_DATA"):
        assert Path(named).is_dir(), f"STETHOS_DATA names {named}, which is no folder"
        return Path(named).resolve()
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not beside the checkout")
    return folder


@pytest.fixture(scope="session")
def examples():
    return ROOT / "examples"
