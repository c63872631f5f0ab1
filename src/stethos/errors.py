"""The errors that Stethos raises on purpose. All descend from `StethosError`."""

from collections.abc import Iterable
from importlib import import_module
from types import ModuleType
from typing import NamedTuple


class Location(NamedTuple):
    """A place in a user's file. Lines and columns count from 1."""

    file: str
    line: int | None = None
    column: int | None = None

    def __str__(self) -> str:
        return ":".join(str(part) for part in self if part is not None)


class StethosError(Exception):
    """The root of every error that Stethos raises: a cause, and where in a file it lies."""

    def __init__(self, cause: str, location: Location | None = None) -> None:
        super().__init__(cause, location)
        self.cause = cause
        self.location = location

    def __str__(self) -> str:
        return f"{self.location}: {self.cause}" if self.location else self.cause


class InputError(StethosError, ValueError):
    """Bad input or usage. A command exits with status 2."""


class BudgetError(StethosError):
    """A budget ran out before any answer. A command exits with status 3."""


def suggest(name: str, known: Iterable[str], likeness: float = 0.6) -> str:
    """The end of a message about an unknown name: its near names, or nothing.

    >>> suggest("altitdue", ["altitude", "speed"])
    "; did you mean 'altitude'?"
    """
    from difflib import get_close_matches

    by_lower = {candidate.lower(): candidate for candidate in known}
    near = get_close_matches(name.lower(), by_lower, n=3, cutoff=likeness)
    return f"; did you mean {' or '.join(repr(by_lower[n]) for n in near)}?" if near else ""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that an optional extra provides, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f'this needs {error.name}: run pip install ".[{extra}]" in the Stethos folder'
        ) from error
