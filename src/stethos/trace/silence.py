"""Finds where a signal that comes regularly does not come. core/timing.c has the rule."""

import math
from typing import NamedTuple

import numpy as np

from stethos.runtime import _core
from stethos.trace.trace import Samples

LEAST_SILENT_STEPS = 2
LEAST_SILENT_SECONDS = 1.0
"""For flight logs and links, whose loggers and radios stall for less than this all the time."""

MAX_LISTED = 100

_REMEMBERED_SAMPLES = 40  # more than the core's watch keeps
_NONE_UNUSUAL = np.empty(0, np.bool_)


class Patience(NamedTuple):
    """A silence lasts longer than `least`. `step` is a step's length, in the same unit."""

    least: float
    step: float


class Silences(NamedTuple):
    """The stretches in which a signal had no sample."""

    spans: tuple[tuple[float, float], ...]  # the longest, in order of time
    number: int
    total: float
    lasts_to_the_end: bool

    def coincide_with(self, other: "Silences") -> bool:
        """Whether both are the same pauses of the logger, seen by signals of different rates."""
        if (self.number, self.lasts_to_the_end) != (other.number, other.lasts_to_the_end):
            return False
        return all(
            min(last, other_last) - max(first, other_first) > 0.8 * (last - first)
            for (first, last), (other_first, other_last) in zip(
                self.spans, other.spans, strict=True
            )
        )


class SilenceWatch:
    """Follows one signal's samples in bounded memory. Their times count from the log's start."""

    def __init__(self) -> None:
        self.latest: float | None = None
        """The time of the latest sample."""
        self._state = bytearray(_core.WATCH_BYTES)
        self._is_cut_off = False
        self._spans = np.empty((0, 2))
        self._number = 0
        self._total = 0.0

    def cut_off(self) -> None:
        """Make the latest sample stale at once, as a restart does."""
        self._is_cut_off = True

    def take(
        self, times: Samples, now: float, patience: Patience, are_unusual: Samples = _NONE_UNUSUAL
    ) -> Samples:
        """When the latest sample went stale, and then each of these. Infinity stands for never.

        The intervals before the samples that `are_unusual` do not count towards the usual one.
        """
        times = np.ascontiguousarray(times, np.float64)
        expiries = self._expiries(times, now, patience, are_unusual)
        if not len(times):
            return expiries
        ended = np.flatnonzero(expiries[:-1] < math.inf)
        ended = ended[ended > 0] if self._is_cut_off else ended  # a restart has its own note
        if len(ended):
            starts = np.where(ended > 0, times[ended - 1], self.latest or 0.0)
            self._note(np.column_stack([starts, times[ended]]))
        self.latest = float(times[-1])
        self._is_cut_off = False
        return expiries

    def take_each_row(self, first: int, end: int, patience: Patience) -> None:
        """The same for a sample in each of these rows, where a row's number is its time."""
        self.take(np.array([first]), first, patience)
        latest_rows = np.arange(max(first, end - _REMEMBERED_SAMPLES), end, dtype=np.float64)
        self._expiries(latest_rows, end - 1, patience, _NONE_UNUSUAL)
        self.latest = end - 1

    def _expiries(
        self, times: Samples, now: float, patience: Patience, are_unusual: Samples
    ) -> Samples:
        expiries = np.empty(len(times) + 1)
        least, step = patience
        state = self._state
        _core.watch_samples(state, times, are_unusual, least, step, self._is_cut_off, now, expiries)
        return expiries

    def _note(self, spans: Samples) -> None:
        self._number += len(spans)
        self._total += float((spans[:, 1] - spans[:, 0]).sum())
        spans = np.concatenate([self._spans, spans])
        longest = np.argsort(spans[:, 0] - spans[:, 1], kind="stable")[:MAX_LISTED]
        self._spans = spans[np.sort(longest)]

    def is_late(self, first_sample: float, patience: Patience) -> bool:
        """Whether the wait for the first sample was as long as a silence."""
        limit = _core.watch_limit(self._state, *patience)
        if limit == math.inf:
            limit = max(patience.least, LEAST_SILENT_STEPS * patience.step)
        return first_sample > limit

    def silences(
        self, end: float, patience: Patience, start: float, unit: float
    ) -> Silences | None:
        """Those up to the log's end, with their times multiplied by `unit` and `start` added."""
        spans = self._spans.tolist()
        number = self._number
        total = self._total
        is_silent = not self._is_cut_off and self.take(np.empty(0), end, patience)[0] < math.inf
        if is_silent and self.latest is not None:
            spans.append([self.latest, end])
            number += 1
            total += end - self.latest
        if not number:
            return None
        times = np.round(start + np.array(spans) * unit, 6).tolist()
        shown = tuple((first, last) for first, last in times)
        return Silences(shown, number, round(total * unit, 6), bool(is_silent))
