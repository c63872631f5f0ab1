"""Which reading options a source heeds. The others are refused, and never ignored."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from stethos._base.options import option, refuse_given
from stethos.errors import InputError
from stethos.trace.formats import OF_ROWS, kind_of, options_of
from stethos.trace.log import ReadOptions

_OF_PACKETS = (*OF_ROWS, "xtce", "container", "packet_prefix")

ClockUse = dict[str, bool]
"""For each option that says how to read a clock, whether a log that was read had a use for it."""

_clock_use: ContextVar[ClockUse | None] = ContextVar("clock_use", default=None)


@contextmanager
def among_others() -> Iterator[None]:
    """Within the block, a log passes over the options that may be meant for another."""
    with noting_clocks() as use:
        yield
    refuse_unused([use])


@contextmanager
def noting_clocks() -> Iterator[ClockUse]:
    """The same where the others are read elsewhere. All that is noted goes to `refuse_unused`."""
    use: ClockUse = {}
    token = _clock_use.set(use)
    try:
        yield use
    finally:
        _clock_use.reset(token)


def refuse_unused(uses: Sequence[ClockUse]) -> None:
    """Refuse an option for which the clock of no log had a use."""
    for name in (name for use in uses for name in use):
        if not any(use.get(name) for use in uses):
            raise InputError(f"{option(name)} does not apply to the clock of any of these logs")


def refuse_for_log(log: Any, options: ReadOptions) -> None:
    """Refuse an option that this file or frame does not heed."""
    if _clock_use.get() is None:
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


def refuse_for_clock(options: ReadOptions, heeded: Collection[str], to: str) -> None:
    """Refuse an option that says how to read a clock, unless this log's clock heeds it."""
    stated = {"time_unit": options.time_unit, "time_format": options.time_format}
    use = _clock_use.get()
    if use is None:
        refuse_given({name: stated[name] for name in stated if name not in heeded}, to)
    else:
        use |= {name: use.get(name) or name in heeded for name in stated if stated[name]}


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
