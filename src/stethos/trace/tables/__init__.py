"""Tables of every format, and the meaning of their cells."""

import json
from collections.abc import Iterator
from typing import Any


class RepeatedKeyError(ValueError):
    """An object has a key twice, so that readers would differ on its value."""


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        keys = [key for key, _ in pairs]
        repeated = next(
            key for key, kept in zip(keys, [*members, None], strict=False) if key != kept
        )
        raise RepeatedKeyError(f"the key {repeated[:80]!r} comes twice")
    return members


_DECODER = json.JSONDecoder(object_pairs_hook=_object)


def parsed(text: str | bytes) -> Any:
    """As `json.loads`, but it raises `RepeatedKeyError` where that would take the last value."""
    return _DECODER.decode(text if isinstance(text, str) else text.decode("utf-8-sig"))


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
