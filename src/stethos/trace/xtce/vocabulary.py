"""Finds the parts of a definition that `vocabulary.toml` does not list."""

import tomllib
from collections import defaultdict
from collections.abc import Iterator
from importlib.resources import files

from stethos.trace.xtce.elements import Element, Unsupported

_VOCABULARY = tomllib.loads((files(__package__) / "vocabulary.toml").read_text("utf-8"))
INERT_ELEMENTS = _VOCABULARY["inert_elements"].split()
_INERT_ATTRIBUTES = set(_VOCABULARY["inert_attributes"].split())
_ALGORITHMS = _VOCABULARY["algorithms"].split()
_SCOPES = set(_VOCABULARY["scopes"].split())
_PARTS: dict[str, set[str]] = defaultdict(set)
for _tags, _words in _VOCABULARY["parts"].items():
    for _tag in _tags.split():
        _PARTS[_tag].update(_words.split())


def foreign_parts(element: Element, scope: Element) -> Iterator[tuple[Element, Unsupported]]:
    """Each part of this element that is not understood, after the scope that it costs."""
    scope = element if element.tag in _SCOPES else scope
    known = _PARTS[element.tag]
    for name, value in element.items():
        is_inert = name in _INERT_ATTRIBUTES or name.startswith("{")  # as xsi:schemaLocation
        if not is_inert and known.isdisjoint((f"@{name}", f"@{name}={value.strip()}")):
            cause = f"has {name[:40]}={value[:40]!r}, which is not supported"
            yield scope, Unsupported(element, cause)
    seen = set()
    for child in element:
        if not isinstance(child.tag, str):
            yield scope, Unsupported(element, "has an entity, which is not expanded")
        elif f"{child.tag}*" not in known and child.tag not in known:
            yield child if element.tag == "EntryList" else scope, Unsupported(child)
        elif child.tag in known and child.tag in seen:
            yield scope, Unsupported(child, "comes twice")
        elif child.tag not in _ALGORITHMS:
            yield from foreign_parts(child, scope)
        seen.add(child.tag)
