"""A campaign as a TOML file. Its paths are relative to the file."""

import glob
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from stethos._base.files import PathLike, read_text
from stethos.errors import InputError, Location, suggest
from stethos.evaluation.campaign import Campaign, Suite
from stethos.evaluation.harness.algorithm import Algorithm, Settings, speed_of
from stethos.evaluation.use_case import UseCase, weights_of
from stethos.system.registry import BUILT_IN

FORMAT = 1

_Kinds = dict[str, tuple[object, ...]]  # for each key, its kind in words and then its types

_NUMBER = ("a number", int, float)
_WHOLE = ("a whole number", int)
_TEXT = ("text", str)
_SETTINGS = dict.fromkeys(["startup", "timeout", "shutdown", "budget"], _NUMBER)
_SETTINGS_AND_COUNTS = _SETTINGS | {
    "tcp": ("true or false", bool),
    "ahead": _WHOLE,
    "limit": _WHOLE,
}
_TOP: _Kinds = {**_SETTINGS_AND_COUNTS}
_TOP |= {"format": _WHOLE, "clock": _TEXT, "output": _TEXT}
_TOP |= {name: (f"written [[{name}]]", list) for name in ("algorithm", "system")}
_TOP |= {"weights": ("a use case's name, or a table", str, dict), "costs": ("a table", dict)}
_ALGORITHM = {"name": _TEXT, "diagnoser": _TEXT, "command": _TEXT}
_SYSTEM: _Kinds = {
    "model": _TEXT,
    "scenarios": ("paths", str, list),
    "count": _WHOLE,
    "seed": _WHOLE,
}
_SYSTEM |= {"settle": ('a duration, such as "120s"', str, int, float), "misread": _NUMBER}
_SYSTEM |= {"monitor": _TEXT}


def read_campaign(path: PathLike) -> Campaign:
    """A campaign from its TOML file.

    Unless it names an `output`, results go to a folder beside it.
    """
    text = read_text(path, 1 << 20)
    folder = Path(path).parent
    try:
        top = _checked(tomllib.loads(text), _TOP)
        if top.get("format", FORMAT) != FORMAT:
            raise InputError(f"format {top['format']} needs a newer Stethos than this")
        if not top.get("system"):
            raise InputError("there is no [[system]]")
        chosen = {name: top[name] for name in _SETTINGS_AND_COUNTS if name in top}
        return Campaign(
            [_algorithm(table, folder) for table in top.get("algorithm", [{"name": "default"}])],
            [_suite(table, folder) for table in top["system"]],
            Settings(speed_of(top.get("clock", "lockstep")), **chosen),
            folder / top.get("output", f"{Path(path).stem}-results"),
            _use_case(top),
        )
    except InputError as error:
        raise InputError(error.cause, error.location or _place(path, text, error.cause)) from None
    except (ValueError, RecursionError) as error:  # a number may also have too many digits
        raise InputError(f"this is not TOML: {error}", Location(str(path))) from error


def _place(path: PathLike, text: str, cause: str) -> Location:
    """TOML's reader keeps no positions, so look for the one line with the word at fault."""
    word = re.search(r"'([^']+)'", cause)
    lines = text.split("\n")
    pattern = re.compile(rf"^[^#]*(?<!\w){re.escape(word[1])}(?!\w)") if word else None
    numbers = [i for i, line in enumerate(lines, start=1) if pattern and pattern.search(line)]
    return Location(str(path), numbers[0] if len(numbers) == 1 else None)


def _checked(table: Any, kinds: Mapping[str, tuple[object, ...]]) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise InputError(f"{table!r} must be a table with {', '.join(kinds)}")
    for key, value in table.items():
        if key not in kinds:
            raise InputError(f"unknown key {key!r}{suggest(key, kinds)}")
        if type(value) not in kinds[key][1:]:
            raise InputError(f"{key!r} must be {kinds[key][0]}")
    return table


def _use_case(top: Mapping[str, Any]) -> UseCase:
    weights = top.get("weights", {})
    return UseCase(
        weights_of(weights) if isinstance(weights, str) else weights, top.get("costs", {})
    )


def _algorithm(table: Any, folder: Path) -> Algorithm:
    name = _checked(table, _ALGORITHM).get("name") or table.get("diagnoser")
    if not name or {"command", "diagnoser"} <= table.keys():
        raise InputError("an [[algorithm]] has a name, and either a diagnoser or a command")
    if "command" in table:
        return Algorithm.program(name, table["command"], folder)
    return Algorithm(name, table.get("diagnoser", name), folder=folder)


def _suite(table: Any, folder: Path) -> Suite:
    if "model" not in _checked(table, _SYSTEM):
        raise InputError("a [[system]] needs a model: a file, or a built-in name")
    model = table["model"]
    patterns = table.get("scenarios", [])
    files = []
    for pattern in [patterns] if isinstance(patterns, str) else map(str, patterns):
        matches = [] if (folder / pattern).exists() else glob.glob(pattern, root_dir=folder)
        files += [folder / match for match in sorted(matches) or [pattern]]
    chosen = {name: table[name] for name in ("count", "seed", "settle", "misread") if name in table}
    if "monitor" in table:
        chosen["monitor"] = folder / table["monitor"]
    return Suite(model if model in BUILT_IN else str(folder / model), files, **chosen)
