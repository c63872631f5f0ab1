"""From a log's seconds to UTC."""

import math
import os
import time
from datetime import UTC, datetime, timedelta
from typing import Any

from stethos.trace.log import Log
from stethos.trace.trace import Samples

_EPOCH = datetime(1970, 1, 1)
_LAST_SECOND = (datetime(9999, 1, 1) - _EPOCH).total_seconds()


def utc_text(seconds: float) -> str:
    """Unix time in the spelling of ISO 8601, to the millisecond.

    >>> utc_text(1772330401), utc_text(0.25)
    ('2026-03-01T02:00:01Z', '1970-01-01T00:00:00.250Z')
    """
    milliseconds = round(min(seconds, _LAST_SECOND) * 1000)
    moment = _EPOCH + timedelta(milliseconds=milliseconds)
    return moment.isoformat(timespec="milliseconds").removesuffix(".000") + "Z"


class Calendar:
    """Dates a log's times: by its stamps if they have dates, and else by when they arrive.

    In a file without dates, the `last_second` is when the file was last changed. In memory,
    it is now.
    """

    def __init__(self, log: Log) -> None:
        self.is_dated = False
        self.last_second = -math.inf
        self._log = log
        self._offset = -math.inf
        self._scale = 1.0

    def follow(self, seconds: Samples, is_timed: bool) -> None:
        """Take the next times. Unless `is_timed`, they are only the numbers of rows."""
        log = self._log
        if (epoch := _epoch(log, float(seconds[0]))) is not None:
            self.is_dated = True
            self._offset = epoch
        elif log.is_live:
            self._scale = 1.0 if is_timed else 1e-6  # rows that arrive together keep their order
            zero_at = log.zero_at or (log.heard_at or 0) - float(seconds[-1]) * self._scale
            # Time never runs back, not even for rows that come faster than their stamps.
            self._offset = max(self._offset, zero_at + time.time() - time.monotonic())
        else:
            self.last_second = max(self.last_second, float(seconds[-1]))
            if self._offset == -math.inf:
                changed = time.time() if log.is_in_memory else os.path.getmtime(log.name)
                self._offset = changed - self.last_second

    def utc(self, seconds: Any) -> Any:
        """The Unix time of one of the latest times, or of an array of them."""
        return self._offset + seconds * self._scale


def _epoch(log: Log, first: float) -> float | None:
    if log.clock:
        return log.clock.epoch
    if log.origin:
        try:
            origin = datetime.fromisoformat(log.origin)
        except ValueError:
            return None
        return origin.replace(tzinfo=origin.tzinfo or UTC).timestamp()
    return 0.0 if 1e9 <= first < 4e9 else None
