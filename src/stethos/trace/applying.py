"""Which reading options a source heeds. The others are refused, and never ignored."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from stethos._base.options import option, refuse_given
from stethos.trace.formats import OF_ROWS, kind_of, options_of
from stethos.trace.log import ReadOptions

_OF_PACKETS = (*OF_ROWS, "xtce", "container", "packet_prefix")
_is_one_of_several = ContextVar("is_one_of_several", default=False)


@contextmanager
def among_others() -> Iterator[None]:
    """Within the block, a log passes over the options that may be meant for another."""
    token = _is_one_of_several.set(True)
    try:
        yield
    finally:
        _is_one_of_several.reset(token)


def refuse_for_log(log: Any, options: ReadOptions) -> None:
    """Refuse an option that this file or frame does not heed."""
    if not _is_one_of_several.get():
        _refuse_others(options, *_heeded(log, options))


def refuse_for_all(logs: Iterable[Any], options: ReadOptions) -> None:
    """Refuse an option that none of these logs heeds."""
    heeded = {name for log in logs for name in _heeded(log, options)[0]}
    _refuse_others(options, heeded, "any of these logs")


def refuse_for_source(address: str, options: ReadOptions) -> None:
    """Refuse an option that this live source does not heed."""
    heeded: tuple[str, ...] = OF_ROWS
    if options.xtce:
        heeded = _OF_PACKETS
    elif address.startswith("ros2:"):
        heeded += ("message_folders",)
    elif address.startswith(("udp", "serial")):
        heeded += ("vehicle",)
    _refuse_others(options, heeded, "this live source")


def refuse_clock_options(options: ReadOptions) -> None:
    """Refuse the options that say how to read a clock, for a log that has none."""
    if not _is_one_of_several.get():
        stated = {"time_unit": options.time_unit, "time_format": options.time_format}
        refuse_given(stated, f"a log without a time column; {option('time')} names one")


def _heeded(log: Any, options: ReadOptions) -> tuple[Collection[str], str]:
    """A log's options, and what a message calls it."""
    if not isinstance(log, str | os.PathLike):
        return OF_ROWS, "data in memory"
    if options.xtce:
        return _OF_PACKETS, "CCSDS packets"
    if options.dbc:
        return ("dbc",), "CAN frames"
    heeded = options_of(kind_of(log))
    return ReadOptions._fields if heeded is None else heeded, f"a {kind_of(log)} log"


def _refuse_others(options: ReadOptions, heeded: Collection[str], to: str) -> None:
    given = options._asdict()
    if not options.xtce:
        of_packets = {name: given[name] for name in ("container", "packet_prefix")}
        refuse_given(of_packets, f"a run without {option('xtce')}")
    refuse_given({name: value for name, value in given.items() if name not in heeded}, to)
