"""The one table of log formats, and what kind of log a path is.

A third party adds a format with an entry point in the group `stethos.readers`. Its name is the
extension, and its value a `Log` class that takes `(name, options, expected)`.
"""

import os
import re
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from stethos._base.files import PathLike, extension, naming
from stethos.errors import InputError, Location, suggest

ENTRY_POINTS = "stethos.readers"

_DELIMITED = [".csv", ".tsv", ".tab", ".txt", ".lvm", ".dat"]
_VAGUE = [".txt", ".dat", ".log", ".asc"]
_JSON_LINES = [".jsonl", ".ndjson"]
_WORKBOOKS = [".xlsx", ".xlsm", ".xls", ".ods"]
_BAGS = [".mcap", ".db3", ".bag", ".mcap.zstd", ".db3.zstd"]
_BAG_PART = re.compile(r"(.*)_(\d+)\.(db3|mcap)(\.zstd)?", re.I)


def _gzipped(kinds: list[str]) -> list[str]:
    return [f"{kind}.gz" for kind in kinds]


# By name, so that a format's library is imported only for a file of that format.
TABLES = {
    **dict.fromkeys(_DELIMITED + _gzipped(_DELIMITED), "tables.delimited.Delimited"),
    **dict.fromkeys(_JSON_LINES + _gzipped(_JSON_LINES), "tables.json_lines.JsonLines"),
    **dict.fromkeys([".parquet", ".pq"], "tables.parquet.Parquet"),
    **dict.fromkeys(_WORKBOOKS, "tables.workbook.Workbook"),
}
LOGS = {
    **TABLES,
    **dict.fromkeys(_DELIMITED + _gzipped(_DELIMITED), "tables.measurements.Measurements"),
    ".scn": "scn.ScenarioLog",
    ".ulg": "flight.ulog.ULog",
    ".bin": "flight.dataflash.DataFlash",
    ".log": "flight.dataflash_text.DataFlashText",
    ".tlog": "flight.mavlink.TelemetryLog",
    **dict.fromkeys(_BAGS, "ros.Bag"),
    **dict.fromkeys([".asc", ".blf", ".trc"], "flight.instruments.CanLog"),
    **dict.fromkeys([".mf4", ".mdf"], "flight.instruments.Mdf"),
    ".tdms": "flight.instruments.Tdms",
    **dict.fromkeys([".bbl", ".bfl"], "flight.instruments.Blackbox"),
}

LOG_KINDS = tuple(kind for kind in LOGS if kind not in _VAGUE + _gzipped(_VAGUE))
"""The built-in kinds whose extension alone says that a file is a log."""

OF_ROWS = ("time", "time_unit", "time_format", "decimal")
_OWN_OPTIONS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(LOGS, ()),
    **dict.fromkeys([*TABLES, ".scn"], OF_ROWS),
    **dict.fromkeys(_DELIMITED + _gzipped(_DELIMITED) + _WORKBOOKS, (*OF_ROWS, "header_line")),
    **dict.fromkeys(_BAGS, ("message_folders",)),
    ".tlog": ("vehicle",),
}


def options_of(kind: str) -> tuple[str, ...] | None:
    """The reading options that a kind of log heeds, or None if its reader is not built in."""
    return None if kind == ".dat" and kind in _plugins() else _OWN_OPTIONS.get(kind)


def kind_of(path: PathLike) -> str:
    """A log's kind: its extension in lower case, with that of its compression.

    A folder that is one ROS bag is a `.db3`.

    >>> kind_of("Flight.2.CSV.gz")
    '.csv.gz'
    """
    if _is_bag(path):
        return ".db3"
    kind = extension(path)
    if kind in (".gz", ".zstd"):
        return extension(Path(path).stem) + kind
    return kind


def is_log(path: PathLike) -> bool:
    """Whether a path that was found in a folder is one log. A folder may be one ROS bag."""
    if os.path.isdir(path):
        return _is_bag(path)
    kind = kind_of(path)
    if kind == ".log":
        return _is_dataflash_text(path)
    return kind in LOG_KINDS or kind in _plugins()


def log_reader(path: PathLike, readers: Mapping[str, str] = LOGS) -> Any:
    """The class that reads this file."""
    with naming(path):
        os.stat(path)
    kind = kind_of(path)
    # Another package may know better what a .dat is.
    plugins = _plugins() if readers is LOGS and (kind not in readers or kind == ".dat") else {}
    if kind in plugins:
        return plugins[kind].load()
    if kind in readers:
        module, _, name = readers[kind].rpartition(".")
        return getattr(import_module(f"stethos.trace.{module}"), name)
    known = [*readers, *plugins]
    listed = " ".join(kind for kind in known if not kind.endswith((".gz", ".zstd")))
    cause = f"this is no kind of log that is read here{suggest(kind, known)} ({listed})"
    raise InputError(cause, Location(str(path)))


def bag_parts(folder: PathLike) -> list[Path]:
    """The storage files in a ROS 2 bag's folder, in the order of their numbers."""
    with naming(folder):
        files = [entry for entry in Path(folder).iterdir() if entry.is_file()]
    parts = [file for file in files if kind_of(file) in _BAGS and file.name[0] != "."]
    names = {part.name for part in parts}
    # Playing a compressed bag leaves each part unpacked beside it.
    parts = [part for part in parts if part.name + ".zstd" not in names]
    return sorted(parts, key=lambda part: (part_number(part), part.name))


def part_number(part: Path) -> int:
    """The place of a storage file in its bag. rosbag2 counts from 0, without padding."""
    numbered = _BAG_PART.fullmatch(part.name)
    return int(numbered[2]) if numbered else 0


def _is_bag(path: PathLike) -> bool:
    """A recorder that is killed leaves its numbered parts without `metadata.yaml`."""
    if not os.path.isdir(path):
        return False
    if os.path.exists(os.path.join(path, "metadata.yaml")):
        return True
    with naming(path):
        entries = [entry for entry in Path(path).iterdir() if entry.name[0] != "."]
    others = (entry for entry in entries if not _BAG_PART.fullmatch(entry.name))
    if any(other.is_dir() or kind_of(other) in LOG_KINDS for other in others):
        return False
    parts = [part for entry in entries if (part := _BAG_PART.fullmatch(entry.name))]
    has_one_name = len({part[1] for part in parts}) == 1
    return has_one_name and any(int(part[2]) == 0 for part in parts)


def _is_dataflash_text(path: PathLike) -> bool:
    with naming(path), open(path, "rb") as file:
        return bool(re.search(rb"FMT, ?\d+, ?\d+,", file.read(4096)))


@cache
def _plugins() -> dict[str, Any]:
    from importlib.metadata import entry_points

    return {
        "." + point.name.lower().lstrip("."): point for point in entry_points(group=ENTRY_POINTS)
    }
