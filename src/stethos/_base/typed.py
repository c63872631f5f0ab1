"""The types that values from files and sensors can have, and whether a value has one."""

from functools import cache
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

# The types of value that a signal, a sensor or a command can have.

Kind = Literal["bool", "int", "float", "string"]


# Whether a value that was read from a file has the type that is declared for it.

_fields_of = cache(get_type_hints)


def has_type(value: Any, declared: Any) -> bool:
    """For plain types, literals, unions, tuples and named tuples, however they nest.

    >>> has_type((1, 2.5), tuple[float, ...]), has_type("1", int | None)
    (True, False)
    """
    origin = get_origin(declared)
    parts = get_args(declared)
    if origin is Literal:
        return value in parts
    if origin in (Union, UnionType):
        return any(has_type(value, part) for part in parts)
    if origin is tuple:
        if not isinstance(value, tuple):
            return False
        if parts[-1] is Ellipsis:
            parts = parts[:1] * len(value)
        return len(value) == len(parts) and all(map(has_type, value, parts))
    if declared is float:
        return isinstance(value, int | float)
    if isinstance(value, tuple) and type(value) is declared:
        return all(map(has_type, value, _fields_of(declared).values()))
    return isinstance(value, declared)
