"""The errors that Stethos raises on purpose. All descend from `StethosError`."""

import re
from collections.abc import Iterable
from importlib import import_module
from types import ModuleType
from typing import NamedTuple

_PASSWORD = re.compile(r"(\w\w:/{1,2}[^/:\s]{0,200}:)[^\n]*@")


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
        cause = without_passwords(cause)
        location = location and location._replace(file=without_passwords(str(location.file)))
        super().__init__(cause, location)
        self.cause = cause
        self.location = location

    def __str__(self) -> str:
        return f"{self.location}: {self.cause}" if self.location else self.cause


class InputError(StethosError, ValueError):
    """Bad input or usage. A command exits with status 2."""


class NoEvidenceError(InputError):
    """The input is sound, but holds no data to decide by. A command exits with status 3."""


class BudgetError(StethosError):
    """A budget ran out before any answer. A command exits with status 3."""


def without_passwords(text: str) -> str:
    """The text with the password of any address in it masked. A path may have lost a slash.

    >>> without_passwords("mqtt://bob:se/c@ret@host/a: refused")
    'mqtt://bob:***@host/a: refused'
    """
    return _PASSWORD.sub(r"\1***@", text) if "@" in text else text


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
