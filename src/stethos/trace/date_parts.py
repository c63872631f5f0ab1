"""A clock that has a column for each part of its date, from the year to the millisecond."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from stethos.trace.clock import NO_CLOCK
from stethos.trace.log import Log, Request
from stethos.trace.time_names import name_of_part, name_rank
from stethos.trace.trace import Samples, Signal, Trace

_SECONDS = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1, "millisecond": 0.001}
_NEEDED = {"hour", "minute"}
_PREFIX = "the time's "  # no input has such a name


def timed_pieces(log: Log, requests: Sequence[Request], needs_time: bool) -> Iterator[Trace]:
    """A log's pieces, whose times may come from a date in parts."""
    parts = _part_columns(log)
    if not parts:
        yield from log.read(requests, needs_time)
        return
    log.options = log.options._replace(time=NO_CLOCK)
    of_parts = [Request(_PREFIX + part, column, "float") for part, column in parts.items()]
    origin = None
    rows = 0
    for piece in log.read([*requests, *of_parts], needs_time=False):
        signals = dict(piece.signals)
        seconds = _seconds(
            {part: _filled(signals.pop(_PREFIX + part), len(piece)) for part in parts}
        )
        is_timed = ~np.isnan(seconds)
        for signal in signals.values():
            if not is_timed[signal.row_numbers].all():
                row = signal.row_numbers[is_timed[signal.row_numbers].argmin()]
                raise log.error(rows + int(row), "a part of its time is missing")
        rows += len(piece)
        if origin is None and is_timed.any():
            origin = seconds[is_timed][0] if "year" in parts else 0.0
            log.origin = str(np.datetime64(int(origin), "s")) if "year" in parts else None
        yield Trace(
            _without_empty_rows(signals, is_timed), (seconds[is_timed] - (origin or 0)).round(6)
        )


def _part_columns(log: Log) -> dict[str, int]:
    """Each part's column, if the log has no other clock that its user named."""
    parts = {part: at for at, name in enumerate(log.columns) if (part := name_of_part(name))}
    is_whole_date = ("year" in parts) == ("month" in parts) and (
        "month" not in parts or "day" in parts
    )
    has_usual_clock = any(
        name_rank(name) is not None and not name_of_part(name) for name in log.columns
    )
    is_clock = parts.keys() >= _NEEDED and is_whole_date and not has_usual_clock
    return parts if is_clock and not log.options.time else {}


def _filled(signal: Signal, length: int) -> Samples:
    values = np.full(length, np.nan)
    values[signal.row_numbers] = signal.values
    return values


def _seconds(parts: Mapping[str, Samples]) -> Samples:
    seconds = sum(parts[part] * length for part, length in _SECONDS.items() if part in parts)
    if "year" not in parts:
        return np.asarray(seconds)
    months = (parts["year"] - 1970) * 12 + parts["month"] - 1
    first_days = (
        np.nan_to_num(months)
        .clip(-1e6, 1e6)
        .astype(int)
        .astype("datetime64[M]")
        .astype("datetime64[s]")
    )
    return np.asarray(seconds + first_days.astype(np.int64) - _SECONDS["day"] + 0 * months)


def _without_empty_rows(signals: Mapping[str, Signal], is_kept: Samples) -> dict[str, Signal]:
    places = np.cumsum(is_kept) - 1
    return {
        name: own if is_kept.all() else Signal(own.values, places[own.row_numbers])
        for name, own in signals.items()
    }
