"""The numbers, words and children of an XTCE element."""

import math
import re
from collections.abc import Mapping
from typing import Any, TypeVar

Element = Any
Choice = TypeVar("Choice")
_TRUTHS = {"false": False, "0": False, "true": True, "1": True}


class Unsupported(Exception):
    """A part of the definition that cannot be applied. Its text is a clause that says why."""

    def __init__(self, element: Element, cause: str = "is not supported") -> None:
        super().__init__(f"the {element.tag} on line {element.sourceline} of the XTCE {cause}")


def required(element: Element, path: str) -> Element:
    """The child at this path."""
    if (child := element.find(path)) is None:
        raise Unsupported(element, f"has no {path}")
    return child


def number(element: Element, attribute: str = "", default: float | None = None) -> float:
    """An attribute, or else the element's text, as a number of any base."""
    text = (element.get(attribute) if attribute else element.text) or ""
    if not text and default is not None:
        return default
    try:
        value = float(int(text, 0) if re.match(r"\s*0[xob]", text, re.I) else text)
    except (ValueError, OverflowError):
        value = math.nan
    if math.isnan(value):
        raise Unsupported(element, f"has {text[:40]!r} for a number")
    return value


def whole(element: Element, attribute: str = "", default: int | None = None) -> int:
    """An attribute, or else the element's text, that counts something."""
    value = number(element, attribute, default)
    if not 0 <= value < 2**31 or value % 1:
        raise Unsupported(element, f"has {value:g} for a count")
    return int(value)


def is_set(element: Element, attribute: str, default: bool = False) -> bool:
    """A boolean attribute."""
    return chosen(element, element.get(attribute, str(default)).lower(), _TRUTHS)


def chosen(element: Element, key: str | None, choices: Mapping[str, Choice]) -> Choice:
    """What a word of this element stands for."""
    if (key := (key or "").strip()) not in choices:
        raise Unsupported(element, f"has {key[:40]!r}, which is not supported")
    return choices[key]
