"""A function's options, which a message names as its caller wrote them."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from inspect import Parameter, signature
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

from stethos.errors import InputError

Listener = Callable[[Any], object]
"""Is given a live run, and iterates it for its news until the source ends."""

_speller: Callable[[str], str] | None = None


def option(name: str, value: str | None = None) -> str:
    """A parameter for a message, perhaps with a value. Under a command, it is the flag for it.

    >>> option("time_unit"), option("time_unit", "ms")
    ('`time_unit`', '`time_unit="ms"`')
    """
    if _speller is None:
        return f"`{name}`" if value is None else f'`{name}="{value}"`'
    if value is None:
        return _speller(name)
    return f"{_speller(name)} {value!r}" if set(value) & set(" %") else f"{_speller(name)} {value}"


@contextmanager
def spelt_by(speller: Callable[[str], str]) -> Iterator[None]:
    """Within the block, and in every thread, `option` spells names by this function."""
    global _speller
    outer, _speller = _speller, speller
    try:
        yield
    finally:
        _speller = outer


def applicable(options: Mapping[str, Any], function: Callable[..., Any], to: str) -> dict[str, Any]:
    """The options that are not None. One that the function does not take is refused."""
    given = {name: value for name, value in options.items() if value is not None}
    parameters = signature(function).parameters
    for name in given:
        if name not in parameters or parameters[name].kind is Parameter.POSITIONAL_ONLY:
            raise InputError(f"{option(name)} does not apply to {to}")
    return given


def refuse_given(given: Mapping[str, object], to: str) -> None:
    """Refuse the first of these options that has a value, since none of them applies."""
    for name, value in given.items():
        if value not in (None, (), []):
            raise InputError(f"{option(name)} does not apply to {to}")


def is_in_memory(source: Any) -> bool:
    """Whether a source is a data frame, a mapping of columns or a `Trace`."""
    return isinstance(source, Mapping) or hasattr(source, "columns") or hasattr(source, "signals")


def one_or_several(given: Any) -> list[Any]:
    """An argument that takes several values, as a list. A text, a path or a frame is one value."""
    is_one = isinstance(given, str | os.PathLike) or is_in_memory(given)
    return [given] if is_one or not isinstance(given, Iterable) else list(given)


def follow(run: Iterable[object], listener: Listener | None, result: str) -> None:
    """Take a live run to its end, where it gains the attribute that `result` names."""
    if listener:
        listener(run)
    else:
        deque(run, maxlen=0)
    if not hasattr(run, result):
        cause = f"the {option('listener')} returned before the run had ended"
        raise InputError(f"{cause}; to end it early, set {option('stop')} and go on iterating")


def call_package_as(package: str, function: str) -> None:
    """Let a package that has a command's name be called as that command's "module:function"."""

    class CallablePackage(ModuleType):
        @property
        def __call__(self) -> Any:
            return resolve_name(function)

    sys.modules[package].__class__ = CallablePackage
