"""From a log's stamps to steps: clocks that restart, stray stamps, and jitter."""

from fractions import Fraction

import numpy as np

from stethos.errors import InputError
from stethos.trace.ledger import Ledger, shown_time
from stethos.trace.log import Log
from stethos.trace.trace import Samples

# A grid far larger than the log means a wrong stamp or a wrong unit.
MAX_SPARE_STEPS = 20_000_000
MAX_STEPS_PER_ROW = 1000

BEAT_ROWS = 8
"""How many of the latest stamps show whether the rows come at the stated rate."""
USUAL_JITTER = 0.25
"""How late a stamp may be, in steps, until `BEAT_ROWS` in a row have come a step apart."""

MAX_SECONDS = 1e12
"""From here on a stamp is a fill value: a double holds it to no better than 0.1 ms."""
MAX_TICKS = 2.0**63
"""The same without a rate, where a clock may count in any unit, such as nanoseconds."""

_DAY = 86_400.0
_NEAR_MIDNIGHT = 60.0


class Timeline:
    """A log's stamps, made to rise.

    After a restart, times go on from the last one. A stray stamp, which the next does not bear
    out, is an error in a recording. A live source cannot be mended, so there it counts as now.
    """

    def __init__(self, log: Log, period: Fraction | None, ledger: Ledger) -> None:
        self._log = log
        self._ledger = ledger
        self._period = float(period or 0)
        self._limit = MAX_SECONDS if period else MAX_TICKS
        self._recent = np.empty(0)  # the last two stamps, as written
        # The latest restart's stamp and time. One offset would round off after a huge stamp.
        self._origin = 0.0
        self._resumed = 0.0
        self._rows = 0

    def mend(self, stamps: Samples, may_wait: bool) -> Samples:
        """The rows' times. With `may_wait`, a last stamp that is in doubt is left for later."""
        if not np.isfinite(stamps).all():
            raise self._log.error(self._rows + int(np.isfinite(stamps).argmin()), "it has no time")
        known = len(self._recent)
        written = np.concatenate([self._recent, stamps])
        self._mend_fill_values(written, known)
        gaps = np.diff(written)
        leap = MAX_STEPS_PER_ROW * self._period or np.inf
        suspects = (np.flatnonzero((gaps < 0) | (gaps > leap)) + 1).tolist()
        suspects = [at for at in suspects if at >= known]
        end = len(written)
        if may_wait and suspects and suspects[-1] == end - 1:
            end = suspects.pop()
        pieces = []
        start = known
        for at in suspects:
            if _passes_midnight(written[at - 1], written[at]):
                pieces.append(self._times(written[start:at]))
                self._resumed += _DAY
                start = at
            elif (pause := self._pause(written, at, self._rows + at - known)) is not None:
                pieces.append(self._times(written[start:at]))
                self._resumed += written[at - 1] - self._origin + pause
                self._origin = written[at]
                start = at
        pieces.append(self._times(written[start:end]))
        self._recent = written[max(0, end - 2) : end].copy()
        self._rows += end - known
        return np.concatenate(pieces) if len(pieces) > 1 else pieces[0]

    def _mend_fill_values(self, written: Samples, known: int) -> None:
        """Treat as stray the stamps that are too large to count on from."""
        for at in np.flatnonzero(np.abs(written) >= self._limit).tolist():
            if at > 0:
                self._stray(written, at, self._rows + at - known, _fill_value(written[at]))
            elif self._period:
                raise self._log.error(0, _fill_value(written[0]))
            else:
                self._limit = np.inf  # all its stamps may be as large, and only their order counts
                return

    def _times(self, stamps: Samples) -> Samples:
        if self._origin == self._resumed == 0:
            return stamps
        return stamps - self._origin + self._resumed

    def _pause(self, written: Samples, at: int, row: int) -> float | None:
        """The time before a suspect stamp, if the clock starts anew there.

        A stray stamp is mended in place.
        """
        earlier = written[at - 2] if at > 1 else np.nan
        before = written[at - 1]
        now = written[at]
        after = written[at + 1] if at + 1 < len(written) else np.nan
        if now >= before:
            is_absurd = self._period > 0 and now - before > MAX_SPARE_STEPS * self._period
            if is_absurd and 0 <= after - now <= MAX_STEPS_PER_ROW * self._period:
                return self._restart(before, now, after, "jumps")
            if before <= after < now:
                cause = f"is an outlier: time runs backwards after it, to {shown_time(after)}"
                self._stray(written, at, row, f"the time {shown_time(now)} {cause}")
            elif is_absurd and self._log.is_live:
                self._stray(written, at, row, f"the time {shown_time(now)} is an outlier")
            return None
        if abs(now) < MAX_TICKS <= before:
            raise self._log.error(row - 1, _fill_value(before))
        if now > earlier and not self._log.is_live:
            if before - now > 100 * (now - earlier):
                cause = f"is an outlier: time runs backwards after it, to {shown_time(now)}"
                raise self._log.error(row - 1, f"the time {shown_time(before)} {cause}")
        elif now <= after < before or (now <= after == before and not now >= earlier):
            if 0 < after - now < np.spacing(before) and not self._log.is_live:
                raise self._log.error(row - 1, _fill_value(before))
            return self._restart(before, now, after, "restarts")
        cause = f"time runs backwards, from {shown_time(before)} to {shown_time(now)}"
        self._stray(written, at, row, cause)
        return None

    def _restart(self, before: float, now: float, after: float, verb: str) -> float:
        self._ledger.note_restart(verb, before, now)
        return self._period or after - now

    def _stray(self, written: Samples, at: int, row: int, cause: str) -> None:
        if not self._log.is_live:
            raise self._log.error(row, cause)
        written[at] = written[at - 1]
        self._ledger.note_stray(cause)


def _passes_midnight(before: float, now: float) -> bool:
    return 0 <= now < before < _DAY and now + _DAY - before <= _NEAR_MIDNIGHT


def _fill_value(stamp: float) -> str:
    return (
        f"the time {stamp:.6g} s is an outlier: a fill value, or in another unit (see --time-unit)"
    )


class StepGrid:
    """Steps a period apart, from the first row's time.

    A row belongs to the first step at or after its time. But where the rows come at the grid's
    own rate, one that is a little late is on time.
    """

    def __init__(self, log: Log, period: Fraction) -> None:
        self.start = 0.0
        self._log = log
        self._period = float(period)
        self._rows = 0
        self._recent = np.empty(0)  # the latest different stamps, in steps

    def place(self, times: Samples) -> Samples:
        """Each row's step."""
        if not self._rows:
            self.start = float(times[0])
        exact = (times - self.start) / self._period
        too_many = MAX_SPARE_STEPS + MAX_STEPS_PER_ROW * (self._rows + len(times))
        if exact[-1] > too_many and not self._log.is_live:
            raise self._too_long(times, exact)
        self._rows += len(times)
        # Stamps are rounded when they are written, so one that is barely late is always on time.
        steps = np.ceil(exact - min(1e-6 / self._period, 1e-3))
        nearest = np.rint(exact)
        if (steps != nearest).any():
            steps = np.where(self._is_on_beat(exact), nearest, steps)
        self._remember(exact)
        return steps.astype(np.int64)

    def _is_on_beat(self, exact: Samples) -> Samples:
        """Where the stamps up to this one come a step apart, but for jitter and missing rows."""
        stamps = np.concatenate([self._recent, exact])
        is_new = np.diff(stamps, prepend=-np.inf) > 0
        different = stamps[is_new]
        nearest = np.rint(different)
        strides = np.diff(nearest, prepend=nearest[0] - 1)
        regular = _in_latest(strides == 1)
        seen = np.minimum(np.arange(1, len(different) + 1), BEAT_ROWS)
        is_steady = (_in_latest(strides == 0) == 0) & (2 * regular > seen)
        is_near = (different - nearest < USUAL_JITTER) | (regular == BEAT_ROWS)
        return np.asarray((is_steady & is_near)[np.cumsum(is_new)[len(self._recent) :] - 1])

    def _remember(self, exact: Samples) -> None:
        tail = exact[-2 * BEAT_ROWS :]
        if len(np.unique(tail)) <= BEAT_ROWS:
            tail = np.concatenate([self._recent, exact])
        self._recent = np.unique(tail)[-BEAT_ROWS - 1 :]

    def _too_long(self, times: Samples, exact: Samples) -> InputError:
        at = int(np.diff(exact, prepend=self._recent[-1] if self._rows else 0).argmax())
        return self._log.error(
            self._rows + at,
            f"the time {shown_time(times[at])} is an outlier, or in another unit (see "
            f"--time-unit): reaching the end from {shown_time(self.start)} takes "
            f"{exact[-1]:.3g} steps",
        )


def _in_latest(flags: Samples) -> Samples:
    """How many of the last `BEAT_ROWS` flags are set, at each place."""
    totals = np.cumsum(flags)
    totals[BEAT_ROWS:] -= totals[:-BEAT_ROWS].copy()
    return totals
