import os
from pathlib import Path

import pytest

from stethos import InputError
from stethos.verify.nusmv import find_nusmv


@pytest.fixture
def nusmv(monkeypatch):
    built = Path(__file__).resolve().parents[2] / "build" / "nusmv" / "bin"
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{built}")
    try:
        return find_nusmv()
    except InputError:
        pytest.skip("there is no NuSMV; .ci/install-nusmv installs one")


@pytest.fixture
def feed(examples):
    return examples / "feed" / "feed.mpl"
