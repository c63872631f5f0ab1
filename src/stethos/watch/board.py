"""The life cycle of incidents: from stretches of trouble and calm to the journal's entries.

Trouble raises an incident at once. The incident closes when all has been normal for the `hold`, so
a limit that flaps is one incident. ISA-18.2 calls that an off-delay.
"""

import math
import threading
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from stethos.errors import InputError, Location
from stethos.system.incident import Level
from stethos.watch.journal import Entry, IncidentEvent, Journal
from stethos.watch.samples import Window

MAX_SHELVED_SECONDS = 7 * 86400
_SAVE_SECONDS = 1.0  # how often the values, the evidence and the sign of life are written
_SEVERITY = {"stale": 1, "warn": 1, "fail": 2}


class Trouble(NamedTuple):
    """Something is wrong from `start` to `end`, which are Unix times."""

    name: str
    level: Level
    start: float
    end: float
    explanation: str
    signals: tuple[str, ...] = ()
    first: float | None = None
    worst: float | None = None
    present: float | None = None
    excess: float = 0.0  # the stretch that has the most gives the worst value and the explanation
    worst_at: float | None = None
    fault: str | None = None
    size: float | None = None
    diagnosis: Mapping[str, Any] | None = None
    faults: int = 0  # how many the best diagnosis has
    is_ranked: bool = False  # whether its values are of whichever signal leads so far
    may_repeat: bool = False  # whether its source can be played again


class Calm(NamedTuple):
    """All is normal from `start` to `end`."""

    name: str
    start: float
    end: float
    present: float | None = None
    remembers: bool = False  # whether that rests on a past which a restart forgets
    may_repeat: bool = False


class Board:
    """The open incidents. Use it and its journal only within `locked`."""

    def __init__(self, journal: Journal, hold: float, has_webhook: bool, is_replay: bool) -> None:
        self.journal = journal
        self.open = {entry.name: entry for entry in journal.entries("WHERE closed IS NULL")}
        self.raised: Counter[tuple[str, str]] = Counter()
        """By name and level, the incidents that this run has raised."""
        self.troubled: set[Level] = set()
        """The levels of the trouble that this run has seen."""
        self._hold = hold
        self._is_replay = is_replay
        self._has_webhook = has_webhook
        self._restored = {entry.id for entry in self.open.values()}
        for entry in self.open.values():
            entry.returned = None  # the time that was not watched is no calm
        self._replayed: dict[str, Entry] = {}
        self._changed: dict[int, Entry] = {}
        self._wanted: dict[tuple[int, str], tuple[Entry, float, object]] = {}
        self._evidence: dict[tuple[int, str], Window] = {}
        self._events: list[IncidentEvent] = []
        self._saved_at = -math.inf
        self._lock = threading.Lock()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """One thread's turn. No other sees a change before it is on the disk."""
        with self._lock:
            yield
            self.journal.commit()

    def take(self, stretch: Trouble | Calm, origin: object = None) -> None:
        """Follow one name's next stretch. Its evidence is to come from `origin`."""
        if isinstance(stretch, Calm):
            self._calm(stretch)
            return
        self.troubled.add(stretch.level)
        if not (stretch.may_repeat and self._is_on_record(stretch)):
            self._trouble(stretch, origin)

    def _is_on_record(self, trouble: Trouble) -> bool:
        """Whether this is part of a closed incident, from a log that is being played again."""
        name = trouble.name
        if name in self.open and trouble.start >= self.open[name].start:
            return False
        known = self._replayed.get(name)
        if known and known.start <= trouble.start and trouble.end <= known.last:
            return True
        same = "WHERE name = ? AND opened = ? AND last >= ? AND closed NOT NULL"
        for known in self.journal.entries(same, name, trouble.start, trouble.end):
            if trouble.is_ranked or known.first == trouble.first:
                self._replayed[name] = known
                return True
        if self._is_replay and name in self.open and trouble.end < self.open[name].start:
            cause = f"the log is older than the open incident of {name}; use another journal"
            raise InputError(cause, Location(self.journal.name))
        return False

    def _trouble(self, trouble: Trouble, origin: object) -> None:
        entry = self.open.get(trouble.name)
        severity = _SEVERITY[trouble.level] + trouble.faults
        kind = None
        if entry is None:
            entry = Entry(
                trouble.start, level=trouble.level, id=0, name=trouble.name, last=trouble.end
            )
            entry.first = trouble.first
            entry.shelved_until = self._shelf_of(trouble.name)
            self.open[entry.name] = entry
            self.journal.save(entry)
            self._wanted[entry.id, "onset"] = entry, trouble.start, origin
            kind = "raised"
        elif severity > entry.severity:
            entry.acknowledged = entry.shelved_until = None
            entry.excess = -math.inf
            kind = "escalated"
        elif trouble.diagnosis != entry.diagnosis:
            kind = "changed" if _gist(trouble.diagnosis) != _gist(entry.diagnosis) else None
        if severity > entry.severity:
            entry.severity, entry.level = severity, trouble.level
            self.raised[entry.name, entry.level] += 1
        entry.count += entry.returned is not None
        entry.returned = None
        entry.last = max(entry.last, trouble.end)
        entry.present, entry.diagnosis = trouble.present, trouble.diagnosis
        if trouble.diagnosis or (severity == entry.severity and trouble.excess > entry.excess):
            entry.excess, entry.worst = trouble.excess, trouble.worst
            entry.first = trouble.first if trouble.is_ranked else entry.first
            entry.explanation, entry.signals = trouble.explanation, trouble.signals
            entry.fault, entry.size = trouble.fault, trouble.size
            if trouble.worst_at is not None:
                self._wanted[entry.id, "worst"] = entry, trouble.worst_at, origin
        self._changed[entry.id] = entry
        if kind:
            self._announce(kind, trouble.start, entry)

    def _shelf_of(self, name: str) -> float | None:
        """A name stays shelved from one of its incidents to the next."""
        latest = self.journal.entries("WHERE name = ? ORDER BY opened DESC LIMIT 1", name)
        return latest[0].shelved_until if latest and latest[0].is_shelved else None

    def _calm(self, calm: Calm) -> None:
        entry = self.open.get(calm.name)
        if entry is None:
            return
        if entry.id in self._restored:
            is_past = calm.may_repeat and calm.end < entry.last
            if is_past or (calm.remembers and not entry.acknowledged):
                return
        entry.returned = calm.start if entry.returned is None else entry.returned
        entry.present = calm.present
        self._changed[entry.id] = entry
        if calm.end - entry.returned >= self._hold:
            self._close(entry)

    def _close(self, entry: Entry) -> None:
        assert entry.returned is not None
        entry.end = max(entry.returned, entry.start)
        del self.open[entry.name]
        self._announce("returned", entry.end, entry)

    def _announce(self, kind: str, seconds: float, entry: Entry) -> None:
        event = IncidentEvent.of(kind, seconds, entry)
        is_quiet = entry.is_shelved and kind in ("raised", "changed")
        self.journal.save(entry)
        self.journal.add_event(event, is_due=self._has_webhook and not is_quiet)
        self._changed.pop(entry.id, None)
        self._events.append(event)

    def gather(self, window: Window, origin: object) -> None:
        """Take from the latest samples of `origin` the evidence that its incidents still lack."""
        for key, (entry, moment, wanted_from) in list(self._wanted.items()):
            if wanted_from is origin and len(window.times):
                self._evidence[key], is_whole = window.round(moment, entry.signals)
                if is_whole:
                    del self._wanted[key]
            elif wanted_from is None:
                del self._wanted[key]

    def flush(self, is_last: bool = False) -> list[IncidentEvent]:
        """Write what is due, and give the events since the last time."""
        for entry in list(self.open.values()):
            if is_last and entry.returned is not None:
                self._close(entry)
            elif entry.shelved_until and not entry.is_shelved:
                entry.shelved_until = None
                self._announce("unshelved", time.time(), entry)
        if is_last or self._events or time.monotonic() - self._saved_at >= _SAVE_SECONDS:
            self._saved_at = time.monotonic()
            for entry in self._changed.values():
                self.journal.save(entry)
            for key, window in self._evidence.items():
                self.journal.save_evidence(*key, window.to_json())
            self._changed.clear()
            self._evidence.clear()
            self.journal.note_alive(has_stopped=is_last)
        events, self._events = self._events, []
        return events

    def acknowledge(self, number: int) -> Entry:
        """Note that an operator has seen this incident."""
        entry = self._entry(number)
        if entry.acknowledged is None:
            entry.acknowledged = time.time()
            self._announce("acknowledged", entry.acknowledged, entry)
        return entry

    def shelve(self, number: int, seconds: float) -> Entry:
        """Set an open incident aside for this long. With 0, take it back."""
        entry = self._entry(number)
        if not 0 <= seconds <= MAX_SHELVED_SECONDS:
            raise InputError(f"shelve an incident for 0 to {MAX_SHELVED_SECONDS:,} seconds")
        if entry.end is not None:
            raise InputError(f"incident {number} is closed")
        entry.shelved_until = time.time() + seconds if seconds else None
        self._announce("shelved" if seconds else "unshelved", time.time(), entry)
        return entry

    def _entry(self, number: int) -> Entry:
        for entry in (*self.open.values(), *self.journal.entries("WHERE id = ?", number)):
            if entry.id == number:
                return entry
        raise InputError(f"there is no incident {number}")


def _gist(diagnosis: Mapping[str, Any] | None) -> object:
    """What an operator would act on: the likeliest faults, and the plan."""
    if not diagnosis:
        return None
    return [best["faults"] for best in diagnosis["candidates"][:1]], diagnosis.get("plan")
