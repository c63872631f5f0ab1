"""The journal: incidents, their events and evidence, and the runs that watched, in SQLite."""

import json
import math
import sqlite3
import time
import uuid
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from stethos._base.files import PathLike
from stethos.errors import InputError, Location
from stethos.system.incident import Incident
from stethos.trace.time.calendar import utc_text

VERSION = 1
APPLICATION_ID = 0x53545857  # "STXW"
MEGABYTES = 100.0
_PRUNED_AT_ONCE = 20

# Times are Unix times. A row of `incidents` is an `Entry`.
_SCHEMA = f"""
BEGIN;
CREATE TABLE incidents (
    id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, level TEXT NOT NULL,
    opened REAL NOT NULL, last REAL NOT NULL, returned REAL, closed REAL, acknowledged REAL,
    shelved_until REAL, count INTEGER, severity INTEGER, excess REAL,
    first REAL, worst REAL, present REAL, explanation TEXT, signals TEXT, diagnosis TEXT);
CREATE INDEX by_name ON incidents (name, opened);
CREATE INDEX outstanding ON incidents (closed, acknowledged);
CREATE TABLE events (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    incident INTEGER REFERENCES incidents ON DELETE CASCADE,
    body TEXT NOT NULL, is_due INTEGER NOT NULL);
CREATE INDEX by_incident ON events (incident);
CREATE INDEX due ON events (number) WHERE is_due;
CREATE TABLE evidence (
    incident INTEGER REFERENCES incidents ON DELETE CASCADE, round TEXT, samples BLOB,
    PRIMARY KEY (incident, round));
CREATE TABLE runs (started REAL NOT NULL, alive REAL NOT NULL, has_stopped INTEGER NOT NULL);
CREATE TABLE facts (name TEXT PRIMARY KEY, value);
INSERT INTO facts VALUES ('identity', lower(hex(randomblob(16)))), ('dropped', 0);
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {VERSION};
COMMIT;
"""


@dataclass(kw_only=True)
class Entry(Incident):
    """An incident with its life cycle, which is ISA-18.2's. Its times are Unix times.

    It has an `end` once all has been normal for long enough. The journal and JSON call its start
    `opened`, and its end `closed`.
    """

    id: int
    name: str
    last: float  # when the trouble was last seen
    returned: float | None = None  # since when all has been normal
    acknowledged: float | None = None
    shelved_until: float | None = None
    count: int = 1  # how often the trouble began
    severity: int = 0  # when it rises, the incident must be acknowledged again
    excess: float = -math.inf  # by which the worst value is told
    first: float | None = None
    present: float | None = None
    explanation: str = ""
    diagnosis: Mapping[str, Any] | None = None  # `candidates`, and perhaps `plan` and `reason`

    @property
    def is_shelved(self) -> bool:
        """Whether an operator has set it aside for now."""
        return (self.shelved_until or 0) > time.time()

    @property
    def state(self) -> str:
        """It is `returned` where it is over, but nobody has acknowledged it."""
        if self.end is not None:
            return "normal" if self.acknowledged or self.is_shelved else "returned"
        if self.is_shelved:
            return "shelved"
        return "acknowledged" if self.acknowledged else "raised"

    def to_json(self) -> dict[str, Any]:
        """One entry of `incidents`."""
        entry: dict[str, Any] = {"id": self.id, "name": self.name, "level": self.level}
        entry["state"] = self.state
        for name in ("opened", "returned", "closed", "acknowledged", "shelved_until"):
            seconds = getattr(self, _FIELDS.get(name, name))
            entry[name] = None if seconds is None else utc_text(seconds)
        for name in ("first", "worst", "present", "size"):
            value = getattr(self, name)
            entry[name] = value if value is not None and math.isfinite(value) else None
        entry |= {"count": self.count, "explanation": self.explanation, "fault": self.fault}
        return entry | {"signals": list(self.signals), **(self.diagnosis or {})}


class IncidentEvent(NamedTuple):
    """A step in an incident's life, with the incident as it then was."""

    id: str
    event: str  # raised, escalated, changed, acknowledged, shelved, unshelved or returned
    time: str
    incident: dict[str, Any]

    @classmethod
    def of(cls, kind: str, seconds: float, entry: Entry) -> "IncidentEvent":
        """A new one, with an id that no other has."""
        return cls(str(uuid.uuid4()), kind, utc_text(seconds), entry.to_json())

    def to_json(self) -> dict[str, Any]:
        """One line of `stethos watch`, and the body of a webhook."""
        return self._asdict()


_FIELDS = {"opened": "start", "closed": "end"}  # of the columns that have other names
_DIAGNOSED = ("fault", "size")  # the column `diagnosis` holds these too


def _entry(row: dict[str, Any]) -> Entry:
    diagnosis = json.loads(row["diagnosis"]) or {}
    row |= {name: diagnosis.pop(name, None) for name in _DIAGNOSED}
    row |= {"signals": tuple(json.loads(row["signals"])), "diagnosis": diagnosis or None}
    return Entry(**row)


class Journal:
    """An open journal. What is written is kept at `commit`. One thread may use it at a time."""

    def __init__(self, path: PathLike, writes: bool = False, megabytes: float = MEGABYTES) -> None:
        self.name = str(path)
        self._bytes = megabytes * 1e6
        self._run: int | None = None
        self._claim: sqlite3.Connection | None = None
        file = Path(path).resolve()
        if not (writes or file.exists()):
            raise InputError("there is no such journal", Location(self.name))
        with self._reporting():
            self._database = sqlite3.connect(file, isolation_level=None, check_same_thread=False)
            try:
                is_new = self._is_new()
                if writes:
                    self._take(file, is_new)
                elif is_new:
                    raise InputError("nothing has been watched yet", Location(self.name))
            except BaseException:
                self.close()
                raise

    def _is_new(self) -> bool:
        if not self._value("SELECT count(*) FROM sqlite_master"):
            return True
        if self._value("PRAGMA application_id") != APPLICATION_ID:
            raise InputError("this database is no journal of Stethos", Location(self.name))
        if (version := self._value("PRAGMA user_version")) > VERSION:
            cause = f"the journal has format {version}, and this release reads up to {VERSION}"
            raise InputError(cause, Location(self.name))
        return False

    def _take(self, file: Path, is_new: bool) -> None:
        """Become the one writer. The system frees the lock however the process ends."""
        self._claim = sqlite3.connect(f"{file}-lock", timeout=0, check_same_thread=False)
        try:
            self._claim.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.OperationalError:
            raise InputError("another watch is writing this journal", Location(self.name)) from None
        self._database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;"
            "PRAGMA wal_autocheckpoint = 100; PRAGMA journal_size_limit = 500000;"
        )
        if is_new:
            self._database.executescript(_SCHEMA)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise InputError(f"the journal cannot be used: {error}", Location(self.name)) from error

    def _rows(self, query: str, *values: Any) -> list[Any]:
        with self._reporting():
            return self._database.execute(query, values).fetchall()

    def _value(self, query: str, *values: Any) -> Any:
        rows = self._rows(query, *values)
        return rows[0][0] if rows else None

    def _write(self, statement: str, *values: Any) -> sqlite3.Cursor:
        with self._reporting():
            if not self._database.in_transaction:
                self._database.execute("BEGIN")
            return self._database.execute(statement, values)

    def commit(self) -> None:
        """Put what was written on the disk, within the journal's size."""
        if self._database.in_transaction:
            self._keep_size()
            self._rows("COMMIT")

    def _keep_size(self) -> None:
        while self._used_bytes() > self._bytes and self._prune():
            pass

    def _used_bytes(self) -> int:
        pages = self._value("PRAGMA page_count") - self._value("PRAGMA freelist_count")
        return int(pages * self._value("PRAGMA page_size"))

    def _prune(self) -> bool:
        """Drop the oldest evidence, or else past events, or else incidents that are closed."""
        oldest = f"""SELECT evidence.rowid FROM evidence JOIN incidents ON id = incident
            WHERE closed NOT NULL ORDER BY incident LIMIT {_PRUNED_AT_ONCE}"""
        if self._write(f"DELETE FROM evidence WHERE rowid IN ({oldest})").rowcount:
            return True
        oldest = f"SELECT number FROM events WHERE NOT is_due ORDER BY 1 LIMIT {_PRUNED_AT_ONCE}"
        if self._write(f"DELETE FROM events WHERE number IN ({oldest})").rowcount:
            return True
        oldest = f"""SELECT id FROM incidents WHERE closed NOT NULL
            ORDER BY acknowledged IS NULL, id LIMIT {_PRUNED_AT_ONCE}"""
        dropped = self._write(f"DELETE FROM incidents WHERE id IN ({oldest})").rowcount
        self._write("UPDATE facts SET value = value + ? WHERE name = 'dropped'", dropped)
        return dropped > 0

    def close(self) -> None:
        """Let go of the file. What is not committed is not kept."""
        self._database.close()
        if self._claim:
            self._claim.close()

    def fact(self, name: str) -> Any:
        """Its `identity`, or how many incidents it has `dropped` for want of room."""
        return self._value("SELECT value FROM facts WHERE name = ?", name)

    def save(self, entry: Entry) -> None:
        """Write an incident. A new one has the id 0, and is given its own."""
        row = vars(entry) | {"id": entry.id or None, "signals": json.dumps(entry.signals)}
        row |= {column: row.pop(field) for column, field in _FIELDS.items()}
        diagnosed = {name: row.pop(name) for name in _DIAGNOSED}
        row["diagnosis"] = json.dumps({**(entry.diagnosis or {}), **diagnosed})
        places = ", ".join("?" * len(row))
        changes = ", ".join(f"{name} = excluded.{name}" for name in row if name != "id")
        insertion = f"INSERT INTO incidents ({', '.join(row)}) VALUES ({places})"
        written = self._write(f"{insertion} ON CONFLICT DO UPDATE SET {changes}", *row.values())
        entry.id = entry.id or written.lastrowid or 0

    def entries(self, selection: str = "ORDER BY opened, id", *values: Any) -> list[Entry]:
        """The incidents that this end of a query selects."""
        with self._reporting():
            cursor = self._database.execute(f"SELECT * FROM incidents {selection}", values)
            names = [_FIELDS.get(column, column) for column, *_ in cursor.description]
            return [_entry(dict(zip(names, row, strict=True))) for row in cursor]

    def unacknowledged(self) -> int:
        """How many incidents nobody has acknowledged."""
        return int(self._value("SELECT count(*) FROM incidents WHERE acknowledged IS NULL"))

    def add_event(self, event: IncidentEvent, is_due: bool) -> None:
        """Write an event. One that `is_due` waits for the webhook."""
        row = event.incident["id"], json.dumps(event.to_json()), is_due
        self._write("INSERT INTO events VALUES (NULL, ?, ?, ?)", *row)
        self._keep_size()

    def next_due(self) -> tuple[int, str] | None:
        """The number and JSON of the oldest event that the webhook has not taken."""
        rows = self._rows("SELECT number, body FROM events WHERE is_due ORDER BY number LIMIT 1")
        return rows[0] if rows else None

    def due(self) -> int:
        """How many events the webhook has not taken."""
        return int(self._value("SELECT count(*) FROM events WHERE is_due"))

    def mark_taken(self, number: int) -> None:
        """Note that the webhook has taken this event."""
        self._write("UPDATE events SET is_due = 0 WHERE number = ?", number)

    def save_evidence(self, incident: int, round: str, samples: Mapping[str, Any]) -> None:
        """Write the samples round an incident's `onset` or `worst`, unless it has been dropped."""
        packed = zlib.compress(json.dumps(samples).encode(), 1)
        statement = "REPLACE INTO evidence SELECT id, ?, ? FROM incidents WHERE id = ?"
        self._write(statement, round, packed, incident)
        self._keep_size()

    def evidence(self, incident: int) -> dict[str, Any]:
        """By what they are round, the samples' `times`, and their values under `signals`."""
        rows = self._rows("SELECT round, samples FROM evidence WHERE incident = ?", incident)
        return {round: json.loads(zlib.decompress(samples)) for round, samples in rows}

    def note_alive(self, has_stopped: bool = False) -> None:
        """Note that this run has watched until now."""
        now = time.time()
        if self._run is None:
            self._run = self._write("INSERT INTO runs VALUES (?, ?, 0)", now, now).lastrowid
        statement = "UPDATE runs SET alive = ?, has_stopped = ? WHERE rowid = ?"
        self._write(statement, now, has_stopped, self._run)

    def runs(self) -> list[tuple[float, float, bool]]:
        """When each run started and was last alive, and whether it stopped in good order."""
        return self._rows("SELECT * FROM runs ORDER BY rowid")

    def note_coverage(self, is_covered: bool) -> None:
        """Note whether the latest run could judge all that it was asked."""
        self._write("REPLACE INTO facts VALUES ('is_covered', ?)", is_covered)
