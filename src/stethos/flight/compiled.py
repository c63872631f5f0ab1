"""The ready specifications, compiled once: that takes longer than checking a short flight."""

import pickle
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path

from stethos._base.files import private_folder
from stethos._base.outputs import write_whole
from stethos.errors import StethosError
from stethos.flight.faults import check_names
from stethos.monitor.monitor import Monitor
from stethos.runtime.program import Program
from stethos.spec.ready import ready_path

_PACKAGE = Path(__file__).parents[1]
_COMPILER = ("spec", "runtime", "bayes")  # the packages that a program depends on


@cache
def ready_monitor(name: str) -> Monitor:
    """A ready specification's monitor. It is kept as a pickle, where nobody else can write."""
    folder = private_folder("cache")
    if folder is None:
        return Monitor(_compile(name))
    file = folder / f"{name}-{zlib.crc32(bytes(_PACKAGE)):08x}.program"
    sources = _sources()
    with suppress(Exception):  # a missing or damaged file is made anew
        kept_sources, program = pickle.loads(file.read_bytes())
        if kept_sources == sources:
            return Monitor(program)
    program = _compile(name)
    with suppress(StethosError):
        write_whole(file, pickle.dumps((sources, program)))
    return Monitor(program)


def _compile(name: str) -> Program:
    program = Monitor.from_file(ready_path(name)).program
    assert not check_names(program)
    return program


def _sources() -> list[tuple[str, int, int]]:
    """The name, size and time of each file from which a program is made."""
    files = (file for package in _COMPILER for file in (_PACKAGE / package).rglob("*.*"))
    statuses = ((file.name, file.stat()) for file in files if file.suffix != ".pyc")
    return sorted((name, status.st_size, status.st_mtime_ns) for name, status in statuses)
