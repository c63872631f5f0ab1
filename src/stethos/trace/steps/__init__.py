"""Steps, and how some rows fill them.

A value holds until its next sample, or until it goes stale. No sample is dropped: a step has a
*moment* for each time at which samples came, and each moment has a value for every signal.
"""

import math
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from stethos.trace.trace import Samples, Signal, Trace


class Steps(NamedTuple):
    """Consecutive steps, with each signal's value at each of their moments."""

    first: int
    length: int
    signals: dict[str, Samples]
    times: Samples | None  # each step's, where they are the log's own
    moments: Samples | None = None  # each moment's step from 0, unless each step has one
    leads: Samples | None = None  # how long before its step each moment came, unless none did
    sampled: dict[str, Samples] | None = None  # when timed signals that are held had their samples

    @property
    def is_plain(self) -> bool:
        """Whether each step is one instant, at which each timed signal has a sample."""
        return self.moments is None and self.leads is None and not self.sampled

    @property
    def moment_count(self) -> int:
        """How many moments there are."""
        return self.length if self.moments is None else len(self.moments)

    @property
    def ends(self) -> Samples | slice:
        """Where each step's last moment is."""
        if self.moments is None:
            return slice(None)
        return np.flatnonzero(np.diff(self.moments, append=self.length))

    @property
    def step_of(self) -> Samples:
        """Each moment's step, from 0."""
        return np.arange(self.length) if self.moments is None else self.moments

    def head(self, length: int) -> "Steps":
        """At most this many of the first steps."""
        if length >= self.length:
            return self
        count = length if self.moments is None else int(np.searchsorted(self.moments, length))
        return Steps(
            self.first,
            length,
            {name: values[:count] for name, values in self.signals.items()},
            None if self.times is None else self.times[:length],
            None if self.moments is None else self.moments[:count],
            None if self.leads is None else self.leads[:count],
            self.sampled and {name: times[:count] for name, times in self.sampled.items()},
        )


def moment_starts(rows: Trace, groups: Samples, counted: Collection[str]) -> Samples:
    """Whether each row begins a moment: it begins a group, or repeats a signal of its moment."""
    starts = np.concatenate([[True], groups[1:] != groups[:-1]])[: len(rows)]
    levels = [signal.rows for name, signal in rows.signals.items() if name not in counted]
    if starts.all() or any(level is None for level in levels):
        return np.ones(len(rows), np.bool_)
    previous = np.full(len(rows), -1)  # the latest row that each row replaces a sample of
    for level in levels:
        assert level is not None
        repeats = np.flatnonzero(groups[level[1:]] == groups[level[:-1]])
        np.maximum.at(previous, level[repeats + 1], level[repeats])
    latest_start = -1
    candidates = np.flatnonzero(previous >= 0)
    for row, replaced in zip(candidates.tolist(), previous[candidates].tolist(), strict=True):
        if replaced >= latest_start:
            starts[row] = True
            latest_start = row
    return starts


class Slots:
    """Where rows fall among the moments of their steps. A slot is a moment's place among them all.

    `steps` count from `first_step`, and are None where each row is a step.
    """

    def __init__(
        self, first_step: int, steps: Samples | None, starts: Samples | None, times: Samples | range
    ) -> None:
        self.of_rows = steps
        self.cut_steps = np.empty(0, np.intp)
        """The step of each moment that is not its step's first."""
        self._first_step = first_step
        self._times = times
        if steps is not None and starts is not None:
            is_cut = starts & (np.diff(steps, prepend=-1) == 0)
            self.cut_steps = steps[is_cut]
            self.of_rows = steps + np.cumsum(is_cut)

    def span(self, first: int, end: int) -> slice:
        """The slots of these steps."""
        before, through = np.searchsorted(self.cut_steps, [first, end]).tolist()
        return slice(first + before, end + through)

    def moments(self, first: int, end: int) -> Samples | None:
        """Each of their moments' step from `first`, unless each step has one."""
        before, through = np.searchsorted(self.cut_steps, [first, end])
        if before == through:
            return None
        extra = np.bincount(self.cut_steps[before:through] - first, None, end - first)
        return np.repeat(np.arange(end - first), extra + 1)

    def times(self, first: int, end: int) -> Samples:
        """The time of each of their moments: that of its last row, or else its step's."""
        span = self.span(first, end)
        if self.of_rows is None:
            stamps = self._times[span]
            return (
                np.arange(stamps.start, stamps.stop, 1.0) if isinstance(stamps, range) else stamps
            )
        moments = self.moments(first, end)
        steps = np.arange(end - first) if moments is None else moments
        times = steps + float(self._first_step + first)
        low, high = np.searchsorted(self.of_rows, [span.start, span.stop])
        times[self.of_rows[low:high] - span.start] = self._times[low:high]
        return times

    def of(self, signal: Signal) -> Samples | None:
        """The slots of a signal's samples, unless it has one in each."""
        if self.of_rows is None:
            return signal.rows
        return self.of_rows if signal.rows is None else self.of_rows[signal.rows]

    def opening(self, slot: int) -> int:
        """The first slot of the step that has this one."""
        cut_slots = self.cut_steps + np.arange(1, len(self.cut_steps) + 1)
        step = slot - int(np.searchsorted(cut_slots, slot, side="right"))
        return int(self.span(step, step).start)


class Filling:
    """Gives the signals of some rows a value at each slot.

    `expiries` are a `Staleness`'s. `latest` has the values that earlier rows left.
    """

    def __init__(
        self,
        rows: Trace,
        slots: Slots,
        expiries: Mapping[str, Samples],
        latest: Mapping[str, Any],
        counted: Collection[str],
    ) -> None:
        self._slots = slots
        self._expiries = expiries
        self._latest = latest
        self._counted = counted
        self._placed = {}
        for name, signal in rows.signals.items():
            places = slots.of(signal)
            if places is not None and len(places) and name not in latest and name not in counted:
                # A signal's first sample stands for all of its step, which would else be unknown.
                places = np.concatenate([[slots.opening(places[0])], places[1:]])
            self._placed[name] = Signal(signal.values, places)

    def signals(self, first: int, end: int) -> dict[str, Samples]:
        """Each signal at the moments of these steps."""
        span = self._slots.span(first, end)
        times = self._slots.times(first, end) if self._expiries else None
        signals = {}
        for name, (values, slots) in self._placed.items():
            if name in self._counted:
                samples = _arrivals(values, slots, span)
                slots = self._slots.of_rows
            else:
                samples = held(values, slots, self._latest.get(name, unknown_like(values)), span)
            if name in self._expiries and slots is not None:
                expiries = self._expiries[name]
                samples = _without_stale(
                    samples, times > held(expiries[1:], slots, expiries[0], span)
                )
            signals[name] = samples
        return signals


def held(values: Samples, slots: Samples | None, before: Any, span: slice) -> Samples:
    """The latest value at each slot of a span. Until the first, it is `before`."""
    if slots is None:
        return values[span]
    low, high = np.searchsorted(slots, [span.start, span.stop])
    is_text = values.dtype == object
    first = np.array([values[low - 1] if low else before], dtype=object if is_text else None)
    if low == high:  # as through a long gap, which must cost no memory
        return np.broadcast_to(first, span.stop - span.start)
    lengths = np.diff(slots[low:high], prepend=span.start, append=span.stop)
    return np.repeat(np.concatenate([first, values[low:high]]), lengths)


def _arrivals(values: Samples, slots: Samples | None, span: slice) -> Samples:
    """The sum of the values at each slot of a span."""
    if slots is None:
        return values[span]
    low, high = np.searchsorted(slots, [span.start, span.stop])
    length = span.stop - span.start
    if low == high:
        return np.broadcast_to(0.0, length)
    return np.bincount(slots[low:high] - span.start, values[low:high], length).astype(float)


def is_known(values: Samples) -> Samples:
    """Which of these numbers or strings are not unknown."""
    return np.asarray(
        np.not_equal(values, np.array(None)) if values.dtype == object else ~np.isnan(values)
    )


def unknown_like(values: Samples) -> Any:
    """What stands for an unknown value among these."""
    return None if values.dtype == object else math.nan


def _without_stale(values: Samples, is_stale: Samples) -> Samples:
    """The values, with those that are stale made unknown."""
    if is_stale.all():
        return np.broadcast_to(np.array([unknown_like(values)]), len(values))
    return np.where(is_stale, unknown_like(values), values) if is_stale.any() else values
