"""Writing files whole or not at all, and never over what the user made or edited.

Stethos keeps a digest of each file that it writes in the user's own state folder. It replaces a
file only if that still has its digest.
"""

import hashlib
import os
import signal
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from stethos._base.files import PathLike, naming
from stethos._base.options import option
from stethos.errors import InputError, Location

RECORD = "written-1.sqlite"  # the number is its format's version
_SCHEMA = """PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS written (path BLOB PRIMARY KEY, digest BLOB);
CREATE INDEX IF NOT EXISTS by_digest ON written (digest);"""

_INPUTS: ContextVar[tuple[PathLike, ...]] = ContextVar("inputs", default=())
_IS_FORCED: ContextVar[bool] = ContextVar("is_forced", default=False)
_STAGED: ContextVar[dict[Path, Path] | None] = ContextVar("staged", default=None)


@contextmanager
def overwriting(is_forced: bool = True) -> Iterator[None]:
    """Within the block, outputs also replace files that Stethos did not write, or that were edited.

    This is what `--force` does, unless `is_forced` is false. An input of the same call is still
    never replaced. For example, `with stethos.overwriting(): stethos.learn(log, "pump.stx")`.
    """
    token = _IS_FORCED.set(is_forced)
    try:
        yield
    finally:
        _IS_FORCED.reset(token)


@contextmanager
def protecting(inputs: Iterable[PathLike]) -> Iterator[None]:
    """Within the block, `replacing` refuses these files."""
    token = _INPUTS.set((*_INPUTS.get(), *inputs))
    try:
        yield
    finally:
        _INPUTS.reset(token)


def protect(inputs: Iterable[PathLike]) -> None:
    """Add inputs that were found on the way, as in a folder, to those of `protecting`."""
    if _INPUTS.get():
        _INPUTS.set((*_INPUTS.get(), *inputs))


def check_not_input(output: PathLike, inputs: Iterable[PathLike]) -> None:
    """Refuse an output that is one of these files, under any name or link."""
    if not os.path.isfile(output):
        return
    for given in inputs:
        is_same = False
        with suppress(OSError, ValueError):
            is_same = os.path.samefile(output, given)
        if is_same:
            cause = f"this output would replace the input {given}; name another"
            raise InputError(cause, Location(str(output)))


def check_replaceable(path: PathLike, replacement: Path | None = None) -> None:
    """Refuse to replace a file of the user's, unless by the same content.

    Without the `replacement`, a file passes where there is no record to judge it by.
    """
    with naming(path):
        if _IS_FORCED.get() or not os.path.isfile(path) or not os.path.getsize(path):
            return
        digest = _digest(Path(path))
        if replacement and digest == _digest(replacement):
            return
    if not _is_recorded(digest) and (replacement or _query("SELECT 1 FROM written LIMIT 1")):
        cause = "Stethos did not write this file, or it was edited since"
        cause += f"; {option('overwriting')} replaces it"
        raise InputError(cause, Location(str(path)))


def is_output(path: PathLike) -> bool:
    """Whether Stethos wrote this file, and nobody has edited it."""
    with naming(path):
        return os.path.isfile(path) and _is_recorded(_digest(Path(path)))


def remove_output(path: Path) -> None:
    """Remove an earlier run's file that this run has none for, unless it was edited."""
    if is_output(path):
        with naming(path):
            path.unlink()


@contextmanager
def together() -> Iterator[dict[Path, Path]]:
    """The files that are written within the block appear only if all of them can.

    It gives each one's scratch file, by its own path.
    """
    if (outer := _STAGED.get()) is not None:
        yield outer
        return
    staged: dict[Path, Path] = {}
    token = _STAGED.set(staged)
    try:
        with _removed_on_termination(staged):
            yield staged
            for target, scratch in staged.items():
                with naming(target):
                    digest = _digest(scratch)
                    _query(
                        "INSERT OR REPLACE INTO written VALUES (?, ?)", os.fsencode(target), digest
                    )
                    scratch.replace(target)
    finally:
        _STAGED.reset(token)
        _remove(staged.values())


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Give a scratch path that becomes `path` if the block ends without an error."""
    check_not_input(path, _INPUTS.get())
    target = Path(path)
    with naming(path):
        if target.exists() and not target.is_file():
            yield target  # a device or a pipe cannot be replaced
            return
        target = target.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        with together() as staged:
            scratch = target.with_name(f".{os.urandom(6).hex()}{target.suffix}")
            scratch = staged.setdefault(target, scratch)
            yield scratch
            check_replaceable(path, scratch)


def write_whole(path: PathLike, content: str | bytes) -> None:
    """Write a file, or leave it as it was."""
    with replacing(path) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)


@contextmanager
def _removed_on_termination(staged: dict[Path, Path]) -> Iterator[None]:
    """SIGTERM ends a process without running its `finally` blocks."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return

    def terminate(*_: Any) -> None:
        _remove(staged.values())
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)

    signal.signal(signal.SIGTERM, terminate)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _remove(scratches: Iterable[Path]) -> None:
    for scratch in scratches:
        with suppress(OSError):
            scratch.unlink()


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _is_recorded(digest: bytes) -> bool:
    return bool(_query("SELECT 1 FROM written WHERE digest = ?", digest))


def _query(statement: str, *values: bytes) -> list[Any]:
    """The rows of a statement on the record. Where none can be kept, no file is known as ours."""
    import sqlite3

    from stethos._base.files import private_folder

    folder = private_folder("state")
    if folder is None:
        return []
    with (
        suppress(sqlite3.Error),
        closing(sqlite3.connect(folder / RECORD, timeout=30)) as record,
        record,
    ):
        record.executescript(_SCHEMA)
        return record.execute(statement, values).fetchall()
    return []
