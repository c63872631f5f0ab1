"""A function's options, which a message names as its caller wrote them."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from inspect import Parameter, signature
from pkgutil import resolve_name
from types import ModuleType
from typing import Any, TypeVar

from stethos.errors import InputError

Listener = Callable[[Any], object]
"""Is given a live run, and iterates it for its news until the source ends."""

Ended = TypeVar("Ended")
Flags = Mapping[str | None, str]
"""A command's flags, by the names of their parameters."""

_flags: Flags | None = None


def option(name: str, value: str | None = None) -> str:
    """A parameter for a message, perhaps with a value. Under a command, it is the flag for it.

    >>> option("time_unit"), option("time_unit", "ms")
    ('`time_unit`', '`time_unit="ms"`')
    """
    if _flags is None:
        return f"`{name}`" if value is None else f'`{name}="{value}"`'
    flag = _flags.get(name) or f"--{name.replace('_', '-')}"
    if value is None:
        return flag
    return f"{flag} {value!r}" if set(value) & set(" %") else f"{flag} {value}"


@contextmanager
def spelt_by(flags: Flags | None) -> Iterator[None]:
    """Within the block, and in every thread, `option` gives these flags."""
    global _flags
    outer, _flags = _flags, flags
    try:
        yield
    finally:
        _flags = outer


def spelling_alike(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """The function, for another process, where `option` then spells names as it does here."""
    return partial(_call_spelt, _flags, function)


def _call_spelt(flags: Flags | None, function: Callable[[Any], Any], item: Any) -> Any:
    with spelt_by(flags):
        return function(item)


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


def follow(run: Iterable[object], listener: Listener | None, result: Callable[[], Ended]) -> Ended:
    """Take a live run to its end, and give its `result`, which it has only from then on."""
    if listener is None:
        deque(run, maxlen=0)
        return result()
    listener(run)
    try:
        return result()
    except AttributeError:
        cause = f"the {option('listener')} returned before the run had ended"
        advice = f"to end it early, set {option('stop')} and go on iterating"
        raise InputError(f"{cause}; {advice}") from None


def call_package_as(package: str, function: str) -> None:
    """Let a package that has a command's name be called as that command's "module:function"."""

    class CallablePackage(ModuleType):
        @property
        def __call__(self) -> Any:
            return resolve_name(function)

    sys.modules[package].__class__ = CallablePackage
