"""Drives a stream from a live source."""

import math
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any, NamedTuple

from stethos.errors import InputError
from stethos.monitor.health import Health
from stethos.monitor.stream import Stream, Verdict
from stethos.trace import ReadOptions
from stethos.trace.align import MAX_STEPS_PER_ROW, lateness_allowed
from stethos.trace.clock import PER_SECOND, is_time_name, named_unit
from stethos.trace.live import Arrival, Sample

MAX_GAP_STEPS = 1000 * MAX_STEPS_PER_ROW
_NAMED_MALFORMED = 5


class HealthChange(NamedTuple):
    node: str
    step: int
    health: Health


class Live:
    """With a rate, steps follow the samples' own times, or else `arrival_clock`'s; without one,
    or without either clock, each sample that holds an input is a step."""

    def __init__(
        self, stream: Stream, reading: ReadOptions, arrival_clock: bool, silence: float
    ) -> None:
        self.stream, self.malformed = stream, 0
        self.start: float | None = None
        self._reading, self._silence = reading, silence
        self._period = float(stream.program.period or 0)
        self._uses_arrival: bool | None = None if arrival_clock else False
        self._latest = -math.inf
        self._states: dict[str, str | None] = {}

    def follow(self, arrivals: Iterable[Arrival]) -> Iterator[Verdict | HealthChange | str]:
        """Verdicts as they are decided, and notices in between."""
        heard, is_silent = None, False
        for now, content in arrivals:
            if content is not None and is_silent:
                yield "the source is back"
            if content is not None or heard is None:
                heard, is_silent = now, False
            elif not is_silent and now - heard > self._silence:
                is_silent = True
                yield f"the source has been silent for {self._silence:g} s"
            try:
                if isinstance(content, str):
                    raise InputError(content)
                if content is not None:
                    yield from self._take(content, now)
                elif self._uses_arrival:
                    yield from self._steps_before(now)
            except InputError as error:
                self.malformed += 1
                if self.malformed <= _NAMED_MALFORMED:
                    yield f"a malformed message is skipped: {error}"
        if self.start is not None:
            yield from self._step()

    def _step(self) -> Iterator[Verdict | HealthChange]:
        yield from self.stream.step({})
        for node, health in self.stream.health.items():
            if self._states.get(node, "") != health.state:
                self._states[node] = health.state
                yield HealthChange(node, self.stream.steps - 1, health)

    def _take(self, sample: Sample, now: float) -> Iterator[Verdict | HealthChange]:
        sampler = self.stream.sampler
        readings = sampler.read(sample)
        own = self._own_time(sample) if self._period and not self._uses_arrival else None
        if self._uses_arrival is None and readings:
            self._uses_arrival = own is None and self._period > 0
        moment = now if self._uses_arrival else own
        if moment is None and self.start is not None:
            raise InputError("it has no time")
        if moment is not None:
            yield from self._steps_before(moment)
        sampler.add(readings)
        if moment is None and readings:
            yield from self._step()

    def _steps_before(self, moment: float) -> Iterator[Verdict | HealthChange]:
        if moment < self._latest and not self._uses_arrival:
            raise InputError(f"time runs backwards, from {self._latest:.15g} to {moment:.15g} s")
        start = moment if self.start is None else self.start
        due = (moment - start) / self._period - lateness_allowed(self._period)
        if due - self.stream.steps > MAX_GAP_STEPS:
            raise InputError(f"the time {moment:.15g} s is an outlier")
        self.start, self._latest = start, moment
        self.stream.start = 0.0 if self._uses_arrival else start
        while self.stream.steps < due:
            yield from self._step()

    def _own_time(self, sample: Sample) -> float | None:
        stated = self._reading.time
        key = next((k for k in sample if (k == stated if stated else is_time_name(k))), None)
        return None if key is None else self._seconds(key, sample[key])

    def _seconds(self, key: str, cell: Any) -> float:
        try:
            if self._reading.time_format:
                return datetime.strptime(cell, self._reading.time_format).timestamp()
            if isinstance(cell, str) and ":" in cell:
                return datetime.fromisoformat(cell).timestamp()
            if math.isfinite(ticks := float(cell)):
                return ticks / PER_SECOND[self._reading.time_unit or named_unit(key, ticks)[0]]
        except (ValueError, TypeError, OverflowError):
            pass
        raise InputError(f"{key!r} holds {str(cell)[:60]!r}, which is no time")
