"""When each of a log's signals is unknown because it has fallen silent."""

import copy
import math
from collections.abc import Collection, Mapping, Sequence
from fractions import Fraction

import numpy as np

from stethos.trace.coverage import (
    LEAST_SILENT_SECONDS,
    LEAST_SILENT_STEPS,
    Gap,
    Patience,
    Silences,
    SilenceWatch,
)
from stethos.trace.log import Request
from stethos.trace.trace import Samples, Trace


class Staleness:
    """Watches the rows and their signals. Times are in steps, or without a rate in seconds."""

    def __init__(
        self, requests: Sequence[Request], period: Fraction | None, has_many_rates: bool
    ) -> None:
        self.first_known: dict[str, tuple[int, float]] = {}
        """The step and the time of each signal's first sample that is not unknown."""
        self._period = period
        self._has_many_rates = has_many_rates
        self._counted = {request.name for request in requests if request.is_counted}
        self._kept = {request.name for request in requests if request.is_kept}
        self._measured = {
            request.name for request in requests if request.is_measured and not has_many_rates
        }
        self._row_length = 0.0
        self._rows = SilenceWatch()
        # Signals share a watch for as long as they have a sample in every row.
        self._shared = {False: SilenceWatch(), True: SilenceWatch()}
        self._watches: dict[str, SilenceWatch] = {}

    def _patience(self, is_kept: bool = False) -> Patience:
        least = LEAST_SILENT_SECONDS if self._has_many_rates else 0.0
        step = self._row_length
        if self._period:
            least = max(LEAST_SILENT_STEPS, least / float(self._period))
            step = 1.0
        return Patience(math.inf if is_kept else least, step)

    def cut_off(self) -> None:
        """Make every value unknown until its next sample."""
        for watch in (self._rows, *self._shared.values(), *self._watches.values()):
            watch.cut_off()

    def take(self, rows: Trace, times: Samples | range, now: float) -> dict[str, Samples]:
        """For the signals that went stale, when the latest sample did, and then each of these.

        An event is unknown while no row comes, so it has a time for each row.
        """
        if not self._row_length and len(times):
            self._row_length = next((float(time) for time in times if time > 0), 0.0)
        for name, signal in rows.signals.items():
            watch = self._watches.setdefault(name, self._shared[name in self._kept])
            if signal.rows is not None and len(rows) and watch in self._shared.values():
                self._watches[name] = copy.deepcopy(watch)
        of_rows = self._of_each_row(self._rows, times, now, False, self.arrivals(rows))
        shared = {
            watch: self._of_each_row(watch, times, now, is_kept)
            for is_kept, watch in self._shared.items()
            if watch in self._watches.values()
        }
        stale = {}
        for name, signal in rows.signals.items():
            watch = self._watches[name]
            if name in self._counted - self._measured:
                expiries = None if name in self._kept else of_rows
            elif watch in shared:
                expiries = shared[watch]
            else:
                places = signal.row_numbers
                moments = places + times.start if isinstance(times, range) else times[places]
                expiries = _if_any(watch.take(moments, now, self._patience(name in self._kept)))
            if name in self._measured:
                expiries = of_rows  # its own silences show in `gaps`
            if expiries is not None:
                stale[name] = expiries
        return stale

    def _of_each_row(
        self,
        watch: SilenceWatch,
        times: Samples | range,
        now: float,
        is_kept: bool,
        *are_unusual: Samples,
    ) -> Samples | None:
        if not isinstance(times, range):
            return _if_any(watch.take(times, now, self._patience(is_kept), *are_unusual))
        watch.take_each_row(times.start, times.stop, self._patience(is_kept))
        return None

    def arrivals(self, rows: Trace) -> Samples:
        """Which rows have an event's arrival, and so set no rhythm. Without events, it is empty."""
        events = [rows.signals[name] for name in self._counted - self._kept if name in rows.signals]
        has_arrival = np.zeros(len(rows) if events else 0, np.bool_)
        for event in events:
            has_arrival[event.row_numbers[event.values > 0]] = True
        return has_arrival

    def late(self) -> set[str]:
        """The signals whose first known sample came only after a silence."""
        return {
            name
            for name, (_, time) in self.first_known.items()
            if name not in self._counted and self._watches[name].is_late(time, self._patience())
        }

    def lapses(self, in_use: Collection[str], end: float) -> dict[str, float]:
        """The signals with a pause that is out of all proportion, each with its length."""
        exempt = (self._counted - self._measured) | self._kept
        return {
            name: length
            for name, watch in self._watches.items()
            if name in in_use and name not in exempt
            if (length := watch.lapse(end, self._patience()))
        }

    def overdue(self, end: float) -> set[str]:
        """The signals whose lapse has not ended."""
        return {
            name
            for name, length in self.lapses(self._watches, end).items()
            if math.isclose(length, end - (self._watches[name].latest or 0))
        }

    def gaps(self, in_use: Collection[str], end: float, start: float | None) -> tuple[Gap, ...]:
        """The silences up to the `end`. `start` is the log's first time, if it has a clock."""
        unit = float(self._period or 1) if start is not None else 1.0

        def silences_of(watch: SilenceWatch) -> Silences | None:
            return watch.silences(end, self._patience(), start or 0.0, unit)

        of_rows = silences_of(self._rows)
        by_signal = {
            name: silences
            for name, watch in self._watches.items()
            if name in in_use and (name not in self._kept or f"{name}.fresh" in self._kept)
            if (
                silences := of_rows
                if name in (self._counted - self._measured) | self._kept
                else silences_of(watch)
            )
        }
        return tuple(
            Gap(
                tuple(names),
                silences,
                "steps" if start is None else "s",
                not self._has_many_rates and silences == of_rows,
            )
            for silences, names in _coinciding(by_signal).items()
        )

    def silent_events(self, gaps: Sequence[Gap]) -> set[str]:
        """The events whose sensors fell silent in these gaps, which no unknown step shows."""
        return self._measured.intersection(name for gap in gaps for name in gap.signals)

    def has_gap(self, end: float) -> bool:
        """Whether the rows themselves paused."""
        return self._rows.silences(end, self._patience(), 0.0, 1.0) is not None

    def is_watched(self, name: str) -> bool:
        """Whether a silence makes this signal unknown."""
        return name in self._watches and name not in self._kept


def _if_any(expiries: Samples) -> Samples | None:
    return expiries if expiries.min() < math.inf else None


def _coinciding(by_signal: Mapping[str, Silences]) -> dict[Silences, list[str]]:
    """The signals that fell silent together, under the silences of the one that lost most."""
    silent: dict[Silences, list[str]] = {}
    for name in sorted(by_signal, key=lambda name: -by_signal[name].total):
        alike = (longer for longer in silent if longer.coincide_with(by_signal[name]))
        silent.setdefault(next(alike, by_signal[name]), []).append(name)
    return silent
