"""From a log's stamps to steps: clocks that restart, stray stamps, and jitter."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from stethos._base.options import option
from stethos.errors import InputError, Location
from stethos.runtime import _core
from stethos.trace.coverage import Ledger, shown_time
from stethos.trace.log import Log
from stethos.trace.trace import Samples

# A grid far larger than the log means a wrong stamp or a wrong unit.
MAX_SPARE_STEPS = 20_000_000
MAX_STEPS_PER_ROW = 1000

MAX_SECONDS = 1e12
"""From here on a stamp is a fill value: a double holds it to no better than 0.1 ms."""
MAX_TICKS = 2.0**63
"""The same without a rate, where a clock may count in any unit, such as nanoseconds."""

_FEW_STAMPS = 3  # that are a thousand steps apart are in milliseconds
_MANY_STAMPS = 20  # whole ones at an even distance may be so at any rate
_LONG_STRIDE = 100  # steps
_OUTLIER_FACTOR = 100  # times the interval round it
_DAY = 86_400.0
_NEAR_MIDNIGHT = 60.0


class Mended(NamedTuple):
    """Rows' times, and the rows among them at which the clock starts anew."""

    times: Samples
    restarts: list[int]


class Timeline:
    """A log's stamps, made to rise.

    After a restart, times go on from the last one, with `restart_steps` between. A stray stamp,
    which the next does not bear out, is an error in a recording. A live source cannot be mended,
    so there it counts as now.
    """

    def __init__(
        self, log: Log, period: Fraction | None, ledger: Ledger, restart_steps: int = 0
    ) -> None:
        self.restart_seconds = float((period or 0) * (restart_steps + 1))
        self._log = log
        self._ledger = ledger
        self._period = float(period or 0)
        self._limit = MAX_SECONDS if period else MAX_TICKS
        self._recent = np.empty(0)  # the last two stamps, as written
        # The latest restart's stamp and time. One offset would round off after a huge stamp.
        self._origin = 0.0
        self._resumed = 0.0
        self._rows = 0
        self._opening = np.empty(0)  # the first few different stamps

    def mend(self, stamps: Samples, may_wait: bool) -> Mended:
        """The rows' times. With `may_wait`, a last stamp that is in doubt is left for later."""
        if not np.isfinite(stamps).all():
            raise self._log.error(self._rows + int(np.isfinite(stamps).argmin()), "it has no time")
        self._check_unit(stamps)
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
        restarts = []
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
                restarts.append(at - known)
                start = at
        pieces.append(self._times(written[start:end]))
        self._recent = written[max(0, end - 2) : end].copy()
        self._rows += end - known
        return Mended(np.concatenate(pieces) if len(pieces) > 1 else pieces[0], restarts)

    def postpone(self, seconds: float) -> None:
        """Count all later times on by this much."""
        self._resumed += seconds

    def _check_unit(self, stamps: Samples) -> None:
        """Refuse a clock without a unit whose rows would fit the rate far better in another."""
        clock = self._log.clock
        is_bare = clock is not None and clock.is_numeric and clock.unit is None
        if not (self._period and is_bare) or len(self._opening) >= _MANY_STAMPS:
            return
        seen = len(self._opening)
        self._opening = np.unique([*self._opening, *stamps[: 50 * _MANY_STAMPS]])[:_MANY_STAMPS]
        strides = np.diff(self._opening) / self._period
        if seen < _FEW_STAMPS <= len(self._opening):
            is_in_doubt = any(_are_near(strides[: _FEW_STAMPS - 1], 1000**k) for k in (1, 2, 3))
        else:
            is_in_doubt = False
        if len(self._opening) == _MANY_STAMPS and not (self._opening % 1).any():
            usual = float(np.median(strides))
            is_in_doubt |= usual >= _LONG_STRIDE and _are_near(strides, usual)
        if is_in_doubt:
            assert clock
            cause = (
                f"{self._log.columns[clock.column]!r} has no unit, and as seconds it puts its rows "
                f"{strides[0]:,.0f} steps apart; state its unit with {option('time_unit')}"
            )
            raise InputError(cause, Location(self._log.name))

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
        after = written[at + 1] if at + 1 < len(written) else np.nan
        stamps = _Suspect(earlier, written[at - 1], written[at], after)
        if stamps.now >= stamps.before:
            return self._after_leap(stamps, written, at, row)
        return self._after_fall(stamps, written, at, row)

    def _after_leap(self, stamps: "_Suspect", written: Samples, at: int, row: int) -> float | None:
        """A leap is a gap, unless it is absurdly long or the next stamp does not follow it."""
        _, before, now, after = stamps
        is_absurd = self._period > 0 and now - before > MAX_SPARE_STEPS * self._period
        if is_absurd and 0 <= after - now <= MAX_STEPS_PER_ROW * self._period:
            return self._restart(before, now, after, "jumps")
        if before <= after < now:
            self._stray(written, at, row, _outlier(now, after))
        elif is_absurd and self._log.is_live:
            self._stray(written, at, row, f"the time {shown_time(now)} is an outlier")
        return None

    def _after_fall(self, stamps: "_Suspect", written: Samples, at: int, row: int) -> float | None:
        """A fall is a restart if the next stamp goes on from it, and otherwise a stray stamp."""
        earlier, before, now, after = stamps
        is_recorded = not self._log.is_live
        if abs(now) < MAX_TICKS <= before:
            raise self._log.error(row - 1, _fill_value(before))
        if is_recorded and now > earlier:  # so the stamp before may be the odd one
            if before - now > _OUTLIER_FACTOR * (now - earlier):
                raise self._log.error(row - 1, _outlier(before, now))
        elif stamps.goes_on_from_fall:
            if is_recorded and 0 < after - now < np.spacing(before):
                raise self._log.error(row - 1, _fill_value(before))
            return self._restart(before, now, after, "restarts")
        cause = f"time runs backwards, from {shown_time(before)} to {shown_time(now)}"
        self._stray(written, at, row, cause)
        return None

    def _restart(self, before: float, now: float, after: float, verb: str) -> float:
        self._ledger.note_restart(verb, before, now)
        return self.restart_seconds or after - now

    def _stray(self, written: Samples, at: int, row: int, cause: str) -> None:
        if not self._log.is_live:
            raise self._log.error(row, cause)
        written[at] = written[at - 1]
        self._ledger.note_stray(cause)


class _Suspect(NamedTuple):
    """A stamp in doubt, `now`, with the two before it and the next. NaN stands for none."""

    earlier: float
    before: float
    now: float
    after: float

    @property
    def goes_on_from_fall(self) -> bool:
        """Whether the next stamp follows this one, and not the one before."""
        if self.after == self.before:  # as two swapped rows leave it, unless the fall was deep
            return self.now <= self.after and not self.now >= self.earlier
        return self.now <= self.after < self.before


def _outlier(stamp: float, following: float) -> str:
    cause = f"time runs backwards after it, to {shown_time(following)}"
    return f"the time {shown_time(stamp)} is an outlier: {cause}"


def _are_near(strides: Samples, usual: float) -> bool:
    return bool((np.abs(strides / usual - 1) < 0.25).all())


def _passes_midnight(before: float, now: float) -> bool:
    return 0 <= now < before < _DAY and now + _DAY - before <= _NEAR_MIDNIGHT


def _fill_value(stamp: float) -> str:
    hint = f"a fill value, or in another unit (see {option('time_unit')})"
    return f"the time {stamp:.6g} s is an outlier: {hint}"


class Placed(NamedTuple):
    """Rows on the grid. A place is a row's time in steps since the first."""

    places: Samples
    steps: Samples
    are_on_beat: Samples

    def between(self, first: int, end: int | None = None) -> "Placed":
        """Those from `first` up to `end`."""
        return Placed(*(array[first:end] for array in self))

    def followed_by(self, later: "Placed") -> "Placed":
        """These, and then the later ones."""
        return Placed(*map(np.concatenate, zip(self, later, strict=True)))


class StepGrid:
    """Steps a period apart, from the first row's time. core/timing.c gives each row its step."""

    def __init__(self, log: Log, period: Fraction) -> None:
        self.start: float | None = None
        self._log = log
        self._period = float(period)
        # Stamps are rounded when they are written, so one that is barely late is always on time.
        self._slack = min(1e-6 / self._period, 1e-3)
        self._state = bytearray(_core.GRID_BYTES)
        self._rows = 0
        self._latest = 0.0

    def place(self, times: Samples, is_final: bool, open_step: int) -> Placed:
        """The rows that need not wait for later ones. None gets a step before `open_step`."""
        if self.start is None:
            self.start = float(times[0])
        places = (times - self.start) / self._period
        too_many = MAX_SPARE_STEPS + MAX_STEPS_PER_ROW * (self._rows + len(times))
        if places[-1] > too_many and not self._log.is_live:
            raise self._too_long(times, places)
        steps = np.empty(len(times), np.int64)
        are_on_beat = np.empty(len(times), np.bool_)
        state = self._state
        count = _core.place_rows(
            state, places, self._slack, is_final, open_step, steps, are_on_beat
        )
        self._rows += count
        self._latest = places[count - 1] if count else self._latest
        return Placed(places, steps, are_on_beat).between(0, count)

    def leads(self, placed: Placed) -> Samples | None:
        """How long before its step each row of some whole steps came, unless all are on time."""
        places, steps, are_on_beat = placed
        is_shared = steps[1:] == steps[:-1]
        if are_on_beat.all() and not is_shared.any():
            return None
        # A row is on the beat only if its step has no other stamp.
        crowded = steps[1:][is_shared & (places[1:] != places[:-1])]
        is_on_beat = are_on_beat & ~np.isin(steps, crowded)
        leads = np.minimum(steps - places, 1)
        leads[is_on_beat | (leads <= self._slack)] = 0
        return leads if leads.any() else None

    def _too_long(self, times: Samples, places: Samples) -> InputError:
        at = int(np.diff(places, prepend=self._latest).argmax())
        return self._log.error(
            self._rows + at,
            f"the time {shown_time(times[at])} is an outlier, or in another unit (see "
            f"{option('time_unit')}): reaching the end from {shown_time(self.start or 0)} takes "
            f"{places[-1]:.3g} steps",
        )
