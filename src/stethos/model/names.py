"""Finding a model's names as users type them."""

from collections.abc import Collection, Mapping

from stethos._base.names import plain
from stethos.errors import InputError, Location, suggest


class Names:
    """A name can be typed in another case, as an MPL term, or by an end that only it has.

    >>> names = Names("variable", {"rig.valve-1.flow": "rig.valve-1.flow"})
    >>> names.find("(flow valve-1)"), names.find("Valve1.Flow")
    ('rig.valve-1.flow', 'rig.valve-1.flow')
    """

    def __init__(self, kind: str, meanings: Mapping[str, str]) -> None:
        self._kind = kind
        self._meanings = meanings
        self._whole: dict[str, set[str]] = {}
        self._ends: dict[str, set[str]] = {}
        for name, meaning in meanings.items():
            parts = plain(name).split(".")
            self._whole.setdefault(".".join(parts), set()).add(meaning)
            for first in range(1, len(parts)):
                self._ends.setdefault(".".join(parts[first:]), set()).add(meaning)

    def find(self, name: str, location: Location | None = None) -> str | None:
        """What a name means, or None. A name that could mean several things is an error."""
        if name in self._meanings:
            return self._meanings[name]
        key = plain(name)
        if name.startswith("("):
            from stethos.model.formats import lisp

            key = plain(lisp.dotted(lisp.read_one(name, location)))
        matches = sorted(self._whole.get(key) or self._ends.get(key) or ())
        if len(matches) > 1:
            listed = " or ".join(matches[:4]) + (" or others" if len(matches) > 4 else "")
            raise InputError(f"{name!r} could be {listed}", location)
        return matches[0] if matches else None

    def require(self, name: str, location: Location | None = None) -> str:
        """As `find`, but an unknown name is an error."""
        variable = self.find(name, location)
        if variable is None:
            hint = suggest(name, self._meanings)
            raise InputError(f"unknown {self._kind} {name!r}{hint}", location)
        return variable


def find_value(value: object, values: Collection[str]) -> str | None:
    """The one of `values` that a cell or a Python value spells, or None."""
    if isinstance(value, str) and value in values:
        return value
    text = str(value).casefold()
    spellings = [text, str(int(value))] if isinstance(value, bool) else [text.removesuffix(".0")]
    # A leading hyphen is a sign.
    matches = [value for value in values if value.casefold() in spellings] or [
        value for value in values if value[:1] + plain(value[1:]) == text[:1] + plain(text[1:])
    ]
    return matches[0] if len(matches) == 1 else None


def require_value(
    value: object, values: Collection[str], variable: str, location: Location | None = None
) -> str:
    """As `find_value`, but a value that the variable lacks is an error."""
    spelt = find_value(value, values)
    if spelt is None:
        hint = suggest(str(value), values) or f"; its values are {', '.join(values)}"
        raise InputError(f"{variable} has no value {value!r}{hint}", location)
    return spelt
