"""Nested values as flat columns."""

from collections.abc import Iterator
from typing import Any


def flattened(value: Any) -> Iterator[tuple[str, str, Any]]:
    """The column name, JSON pointer and value of everything in an object that is no container."""
    waiting = [("", "", value)]
    while waiting:
        name, pointer, value = waiting.pop()
        if isinstance(value, dict):
            for key, item in reversed(value.items()):
                escaped = key.replace("~", "~0").replace("/", "~1")
                waiting.append((f"{name}.{key}" if pointer else key, f"{pointer}/{escaped}", item))
        elif isinstance(value, list):
            waiting += [(f"{name}[{i}]", f"{pointer}/{i}", v) for i, v in enumerate(value)][::-1]
        else:
            yield name, pointer, value
