"""A segment of shared memory, or a file, that another program writes and never knows is read."""

import math
import mmap
import os
import threading
import time
from collections.abc import Collection
from fractions import Fraction
from pathlib import Path
from typing import Any

from stethos.errors import InputError
from stethos.trace.coverage import Loss
from stethos.trace.fields import Field, parse_fields
from stethos.trace.live.sources import Content, Message, Put, absent_signals

COUNTER = "seqlock"  # odd while the writer writes
CLOCK = "time"
NO_SIGN_OF_LIFE = f"{COUNTER}=none"  # the user vouches for a segment that may never change
DEAD_SECONDS = 5.0  # as in posix/sample.c
_WATCHED_BYTES = 1 << 16
_POLL_SECONDS = 0.001  # where every write is wanted
_ATTEMPTS = 100  # at a read that no write overlaps


class Segment:
    """The source for `shm:SEGMENT,NAME=TYPE@OFFSET,...`.

    It samples once a period. With a counter, and the writer's own clock or no period, it takes
    every write instead.
    """

    def __init__(
        self,
        address: str,
        period: Fraction | None,
        clock: str | None,
        expected: Collection[str] = (),
    ) -> None:
        name, *layout = address.removeprefix("shm:").split(",")
        self._needs_sign_of_life = NO_SIGN_OF_LIFE not in layout
        layout = [field for field in layout if field != NO_SIGN_OF_LIFE]
        is_file = "/" in name.removeprefix("/")
        self._path = Path(name) if is_file else Path("/dev/shm", name.removeprefix("/"))
        self._fields = {field.name: field for field in parse_fields(layout)}
        self._counter = self._fields.pop(COUNTER, None)
        if self._counter and self._counter.family != "u":
            raise InputError(f"{COUNTER} must be unsigned, as in {COUNTER}=u32@0")
        if not (period or self._counter):
            raise InputError(f"shared memory needs a RATE to sample at, or a field {COUNTER}")
        self.has_clock = (clock or CLOCK) in self._fields
        self._takes_every_write = bool(self._counter) and (self.has_clock or not period)
        self._seconds = float(period) if period and not self._takes_every_write else _POLL_SECONDS
        self._count: int | None = None
        self._content: bytes | None = None
        self._changed_at = -math.inf
        self._notices = absent_signals(expected, self._fields, "the layout")

    def __call__(self, put: Put, stop: threading.Event) -> None:
        with self._path.open("rb") as file:
            self._check_size(file.fileno())
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as memory:
                put(self._notices)
                start = time.monotonic()
                while True:
                    self._check_size(file.fileno())  # a read past a new end would be fatal
                    put(self._sample(memory))
                    if stop.wait(self._seconds - (time.monotonic() - start) % self._seconds):
                        return

    def _check_size(self, descriptor: int) -> None:
        size = os.fstat(descriptor).st_size
        for field in filter(None, [self._counter, *self._fields.values()]):
            if field.end > size:
                place = f"{field.name} ends at byte {field.end:,}"
                raise ValueError(f"{place}, outside the segment of {size:,} bytes")

    def _sample(self, memory: mmap.mmap) -> list[Content]:
        if self._counter is None:
            return [self._message(memory)] if self._is_alive(memory) else []
        for _ in range(_ATTEMPTS):
            count = _read(self._counter, memory)
            if count == self._count:
                return []  # so a dead writer is a silent source
            if self._count is None:
                self._count = count  # what is there at the start may be of any age
                return []
            message = self._message(memory)
            if count % 2 == 0 and _read(self._counter, memory) == count:
                missed = self._missed_writes(count - self._count, 256**self._counter.size)
                self._count = count
                return [*missed, message]
        return []

    def _is_alive(self, memory: mmap.mmap) -> bool:
        """Without a counter, only a change in the segment shows that somebody writes it."""
        content = memory[: max(_WATCHED_BYTES, *(field.end for field in self._fields.values()))]
        if self._content not in (None, content):
            self._changed_at = time.monotonic()
        self._content = content
        quiet = time.monotonic() - self._changed_at
        return quiet <= max(DEAD_SECONDS, self._seconds) or not self._needs_sign_of_life

    def _missed_writes(self, advance: int, modulus: int) -> list[Content]:
        advance %= modulus
        if advance > modulus // 2:
            return [Loss("the sequence counter went back, so the writer has started again")]
        if self._takes_every_write and advance > 2:
            return [Loss("writes came faster than they were read", samples=(advance - 1) // 2)]
        return []

    def _message(self, memory: mmap.mmap) -> Message:
        return Message({name: _read(field, memory) for name, field in self._fields.items()})


def _read(field: Field, memory: mmap.mmap) -> Any:
    return field.value(memory[field.offset : field.end])
