"""Signals over time, and the readers that bring every log format to them."""

import os
import re
from collections.abc import Collection
from typing import TYPE_CHECKING, Any, cast

from stethos._base.files import PathLike
from stethos.trace.applying import refuse_for_log
from stethos.trace.formats import LOG_KINDS, TABLES, is_log, kind_of, log_reader
from stethos.trace.log import Log, ReadOptions, Request
from stethos.trace.trace import Signal, Trace

if TYPE_CHECKING:
    from stethos.trace.tables.table import Table

__all__ = [
    "LOG_KINDS",
    "Log",
    "ReadOptions",
    "Request",
    "Signal",
    "Trace",
    "is_live",
    "is_log",
    "kind_of",
    "log_reader",
    "open_log",
    "open_table",
]


def open_log(data: Any, expected: Collection[str] = (), options: ReadOptions | None = None) -> Log:
    """The log in a file or in memory. `expected` names columns, and helps to find a header."""
    if isinstance(data, Log):
        return data
    if options:
        refuse_for_log(data, options)
    if isinstance(data, str | os.PathLike):
        if options and options.xtce:
            from stethos.trace.xtce.packets import Packets

            return Packets(str(data), options)
        if options and options.dbc:
            from stethos.trace.flight.instruments import CanLog

            return CanLog(str(data), options, expected)
        return cast(Log, log_reader(data)(str(data), options or ReadOptions(), expected))
    from stethos.trace.memory import InMemory

    return InMemory(data, options or ReadOptions())


def open_table(
    path: PathLike, expected: Collection[str] = (), options: ReadOptions | None = None
) -> "Table":
    """The table in a text file, Parquet file or workbook, which can also give its cells as text."""
    return cast("Table", log_reader(path, TABLES)(str(path), options or ReadOptions(), expected))


def is_live(address: str) -> bool:
    """Whether this names standard input or a link, and no file."""
    return address == "-" or bool(re.match(r"(udp|udpin|serial|mqtts?|shm|ros2):", address))
