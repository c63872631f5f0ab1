"""Names as users spell them: in another case, or with other spacing and punctuation."""

import re
import unicodedata
from collections.abc import Callable, Collection
from functools import lru_cache

# A hyphen between two words only joins them, and is no sign.
_SIGN = re.compile(r"\+|(?<![^\W_])-(?=[^\W_])|(?<=[^\W_])-(?![^\W_])")
# Milli and mega, and pico and peta, differ only in case. A unit's own letter is a capital.
_PREFIXED_UNIT = re.compile(
    r"(?<![^\W_])([mMpP])(?:W|Wh|V|VA|A|Ah|Hz|Pa|J|N|Nm|Ω|Ohm|T|F|H)(?![^\W_])"
)


def caseless(name: str) -> str:
    """A name without its case."""
    return unicodedata.normalize("NFKC", name).casefold().strip()


@lru_cache(1 << 14)  # a flight log has thousands of columns, and a fleet repeats them
def loose(name: str) -> str:
    """A name without its case and punctuation: "Bus Voltage" is bus_voltage."""
    return re.sub(r"[\W_]+", "_", caseless(name)).strip("_")


def means_the_same(name: str, other: str) -> bool:
    """Whether two names that are loosely alike also agree in their signs and their units' prefixes.

    >>> means_the_same("V+", "V-"), means_the_same("P (MW)", "p (mW)"), means_the_same("x-y", "X_Y")
    (False, False, True)
    """
    if name == other:
        return True
    prefixes, other_prefixes = (_PREFIXED_UNIT.findall(spelling) for spelling in (name, other))
    has_other_prefix = prefixes and other_prefixes and prefixes != other_prefixes
    return _signs(name) == _signs(other) and not has_other_prefix


def _signs(name: str) -> list[str]:
    return _SIGN.findall(name.replace("\N{MINUS SIGN}", "-"))


def plain(name: str) -> str:
    """A model's name without case, hyphens, underscores or spaces: cmd-in is cmdIn."""
    return re.sub(r"[-_\s]+", "", caseless(name))


def find_name(
    name: str, known: Collection[str], spelling: Callable[[str], str] = caseless
) -> str | None:
    """The known name itself, or else the only one that is the same by `spelling`.

    >>> find_name("Bus Voltage", ["bus_voltage", "current"], loose)
    'bus_voltage'
    """
    if name in known:
        return name
    wanted = spelling(name)
    alike = [candidate for candidate in known if spelling(candidate) == wanted]
    return alike[0] if len(alike) == 1 else None
