"""The specifications that ship with Stethos, and in `library/` the parts that are only imported."""

import re
from pathlib import Path

from stethos.errors import InputError, suggest

_FOLDER = Path(__file__).parent
_SHARED_PART = re.compile(
    r'^IMPORT "(flight_(?:state|motors|wings|checks|causes))";\n', re.MULTILINE
)


def ready_networks() -> list[str]:
    """The names of the ready health networks."""
    return sorted(path.stem for path in _FOLDER.rglob("*.net"))


def ready_path(name: str, extensions: tuple[str, ...] = (".stx",)) -> Path:
    """The file of a ready specification, or of a part of the library."""
    paths = {path.stem: path for path in _FOLDER.rglob("*") if path.suffix in extensions}
    if name not in paths:
        hint = suggest(name, paths) or f"; there are {', '.join(sorted(paths))}"
        raise InputError(f"there is no ready specification {name!r}{hint}")
    return paths[name]


def ready_text(name: str) -> str:
    """A ready specification or network, with its shared observers written out for editing."""
    text = ready_path(name, (".stx", ".net")).read_text("utf-8")
    return _SHARED_PART.sub(lambda part: f"\n{ready_text(part[1])}", text)
