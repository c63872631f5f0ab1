"""Drives a stream from a live source."""

import math
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple

from stethos.errors import InputError
from stethos.monitor.binding import Binding
from stethos.monitor.health import Health
from stethos.monitor.sampler import Reading
from stethos.monitor.stream import Stream, Verdict
from stethos.trace import ReadOptions, cells
from stethos.trace.align import MAX_STEPS_PER_ROW, lateness_allowed
from stethos.trace.clock import (
    PER_SECOND,
    TIME_OF_DAY,
    best_time_name,
    find_clock,
    named_unit,
    warn_of_unused_clock,
)
from stethos.trace.live import Arrival, Sample
from stethos.trace.live_table import Row
from stethos.trace.log import loose
from stethos.trace.memory import InMemory

MAX_GAP_STEPS = 1000 * MAX_STEPS_PER_ROW
_NAMED_MALFORMED = 5


class HealthChange(NamedTuple):
    node: str
    step: int
    health: Health


class Live:
    """With a rate, steps follow the samples' own times, or else `arrival_clock`'s; without one,
    or without either clock, each sample that names an input is a step."""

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
        self._decimal: cells.Decimal = reading.decimal or "."
        self._has_columns = False
        self._heard: set[int] = set()
        self._leap: tuple[float, list[Reading]] | None = None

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
                yield from self._land()
            if isinstance(content, Row) and not self._has_columns:
                yield from self._check_columns(content)
            try:
                if isinstance(content, str):
                    raise InputError(content)
                if content is not None:
                    yield from self._take(content, now)
                elif self._uses_arrival:
                    yield from self._steps_before(now)
            except InputError as error:
                yield from self._skip(error)
        yield from self._land()
        if self.start is not None:
            yield from self._step()
        for i, signal in enumerate(self.stream.program.inputs):
            is_needed = signal.role == "level" and signal.default is None and not signal.block
            if is_needed and i not in self._heard:
                yield f"no sample of {signal.column!r} ever came"

    def _skip(self, cause: object) -> Iterator[str]:
        self.malformed += 1
        if self.malformed <= _NAMED_MALFORMED:
            yield f"a malformed message is skipped: {cause}"

    def _step(self) -> Iterator[Verdict | HealthChange]:
        yield from self.stream.step({})
        for node, health in self.stream.health.items():
            if self._states.get(node, "") != health.state:
                self._states[node] = health.state
                yield HealthChange(node, self.stream.steps - 1, health)

    def _check_columns(self, row: Row) -> list[str]:
        """A table's header settles what it lacks, as a file's does."""
        log = InMemory({}, self._reading)
        log.name, log.columns = "standard input", row.header
        requests = Binding(self.stream.program, log).requests
        if self._period and find_clock(log, requests, needs_time=True) is None:
            warn_of_unused_clock(log, requests)
        # A semicolon is the separator of those who write decimal commas.
        marks: dict[str, cells.Decimal] = {",": ".", ";": ","}
        self._decimal = self._reading.decimal or marks.get(row.separator, "either")
        self._has_columns = True
        return log.warnings

    def _take(self, sample: Sample, now: float) -> Iterator[Verdict | HealthChange | str]:
        readings = self.stream.sampler.read(sample, self._decimal)
        own = self._own_time(sample) if self._period and not self._uses_arrival else None
        if own is None and readings and self._period and self._reading.time:
            raise InputError(f"it has no {self._reading.time!r}")
        if self._uses_arrival is None and readings:
            self._uses_arrival = own is None and self._period > 0
        moment = now if self._uses_arrival else own
        if moment is None and self.start is not None:
            raise InputError("it has no time")
        if self._leap and own is not None and own < self._leap[0]:
            leap, self._leap = self._leap[0], None
            yield from self._skip(f"the time {leap:.15g} s is an outlier")
        yield from self._land()
        # One wrong stamp would make all that follow run backwards, so the next must bear it out.
        leaps = own is not None and own - self._latest > MAX_STEPS_PER_ROW * self._period
        if own is not None and leaps and self.start is not None:
            self._leap = own, readings
        else:
            yield from self._place(moment, readings)

    def _land(self) -> Iterator[Verdict | HealthChange | str]:
        leap, self._leap = self._leap, None
        try:
            yield from self._place(*leap) if leap else ()
        except InputError as error:
            yield from self._skip(error)

    def _place(
        self, moment: float | None, readings: list[Reading]
    ) -> Iterator[Verdict | HealthChange]:
        if moment is not None:
            yield from self._steps_before(moment)
        self.stream.sampler.add(readings)
        self._heard.update(i for i, _, value in readings if value is not None)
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
        keys = [key for key in sample if key != "T" or self._reading.time or self._has_columns]
        by_loose = {loose(key): key for key in keys}
        if stated := self._reading.time:
            key = stated if stated in sample else by_loose.get(loose(stated))
        else:
            key = None if (best := best_time_name(keys)) is None else keys[best]
        if key is None:
            return None
        cell, format = sample[key], self._reading.time_format
        if TIME_OF_DAY.fullmatch(str(cell).strip()) and (not format or "%d" in format):
            date = sample[by_loose["date"]] if "date" in by_loose else "1970-01-01"
            cell = f"{str(date).strip()} {cell.strip()}"
        return self._seconds(key, cell)

    def _seconds(self, key: str, cell: Any) -> float:
        format, text = self._reading.time_format, str(cell).strip()
        try:
            if format or ":" in text:
                date = datetime.strptime(text, format) if format else datetime.fromisoformat(text)
                return date.replace(tzinfo=date.tzinfo or UTC).timestamp()
            if math.isfinite(ticks := float(cells.with_point(cell, self._decimal))):
                return ticks / PER_SECOND[self._reading.time_unit or named_unit(key, ticks)[0]]
        except (ValueError, TypeError, OverflowError):
            pass
        raise InputError(
            f"{key!r} holds {text[:60]!r}, which is no time; --time-format gives a date's spelling"
        )
