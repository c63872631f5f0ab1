"""What every watcher shares. One for each file tells of stretches of trouble and calm."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from stethos.trace import Log
from stethos.trace.steps import is_known
from stethos.trace.time.calendar import Calendar
from stethos.trace.trace import Samples
from stethos.watch.board import Calm, Trouble
from stethos.watch.samples import NO_SAMPLES, Window

Told = Trouble | Calm | Window | str | None
"""A string is a warning. A window follows its stretches, and None says that more must arrive."""

SOURCE = "source"
"""The name of the incident that a silent source raises."""

_USUAL_PAUSES = 10  # that a recorded log must lack before it counts as silent


class Part(NamedTuple):
    """A component or a health node, in its likeliest state."""

    name: str
    state: str | None
    probability: float | None = None
    is_faulty: bool = False


class Watcher(ABC):
    """What every kind of file shares: its latest samples, and the sensors that have gone stale."""

    calendar: Calendar

    def __init__(self, name: str, log: Log, silence: float) -> None:
        self.name = name
        self.log = log
        self.states: dict[str, str] = {}
        """Each check's: ok, warn, fail, or stale where it has no verdict."""
        self.sensors: list[str] = []
        self.window = NO_SAMPLES
        self.steps = 0
        self.is_starved = False
        """Whether none of its signals is coming, so that what it holds is no evidence."""
        self._silence = silence
        self._unknown_since: dict[str, float] = {}
        self._overdue: set[str] = set()  # sensors that stopped before they had a rhythm
        self._is_resting: Samples | bool = False  # where the latest samples need no values

    @abstractmethod
    def tell(self) -> Iterator[Told]:
        """All that happens until the source ends."""

    def skim(self) -> Iterator[object]:
        """Go through a recorded log only so that the calendar learns its times."""
        return self.tell()

    @property
    @abstractmethod
    def is_covered(self) -> bool:
        """Whether the evidence covered every check, once the source has ended."""

    @abstractmethod
    def parts(self) -> list[Part]:
        """The health of each part that the file knows."""

    @property
    def may_repeat(self) -> bool:
        """Whether the same samples can come again, with the same times."""
        return not self.log.is_live or (self.calendar.is_dated and not self.log.is_link)

    def has_value(self, sensor: str) -> bool:
        """Whether a sensor's latest sample is known, and still counts."""
        latest = self.window.signals.get(sensor, NO_SAMPLES.times)[-1:]
        return not (self.is_starved or sensor in self._overdue) and bool(is_known(latest).any())

    def _sampled(self, latest: Window) -> Iterator[Told]:
        """Take the next samples. A sensor is stale once it has been unknown for the silence."""
        for sensor in self.sensors:
            if self.is_starved:
                self._unknown_since.pop(sensor, None)  # that is the source's incident
            else:
                is_sound = is_known(latest.signals[sensor]) | self._is_resting
                is_sound &= sensor not in self._overdue
                yield from self._staleness(sensor, latest.times, is_sound)
        self.window = self.window.followed_by(latest)
        if not self.log.is_live:
            yield from self._gaps(len(latest.times))
        yield self.window

    def _gaps(self, count: int) -> Iterator[Told]:
        """The silences of a recorded log, before and among this many of the latest samples."""
        times = self.window.times
        pauses = np.diff(times)
        if not pauses.any():
            return
        longest = max(self._silence, _USUAL_PAUSES * np.median(pauses[pauses > 0]))
        first = max(len(pauses) - count, 0)
        calm_from = float(times[first])
        for at in first + np.flatnonzero(pauses[first:] > longest):
            start, end = times[at : at + 2].tolist()
            yield Calm(SOURCE, calm_from, start, may_repeat=True)
            yield Trouble(SOURCE, "stale", start, end, "the log has a gap", may_repeat=True)
            calm_from = end
        yield Calm(SOURCE, calm_from, float(times[-1]), may_repeat=True)

    def _staleness(self, sensor: str, times: Samples, known: Samples) -> Iterator[Told]:
        name = f"sensor {sensor}"
        for first, after in equal_runs(known):
            start, end = float(times[first]), float(times[after - 1])
            if known[first]:
                self._unknown_since.pop(sensor, None)
                yield Calm(name, start, end, may_repeat=self.may_repeat)
            elif end - (since := self._unknown_since.setdefault(sensor, start)) >= self._silence:
                text = f"{sensor} has no value"
                yield Trouble(
                    name, "stale", since, end, text, (sensor,), may_repeat=self.may_repeat
                )


def equal_runs(values: Samples) -> Iterator[tuple[int, int]]:
    """The first place of each run of equal values, and the place after it."""
    return pairwise([0, *(np.flatnonzero(values[1:] != values[:-1]) + 1).tolist(), len(values)])
