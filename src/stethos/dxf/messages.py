"""The messages that scenario files, result files and the wire share. Times are milliseconds."""

from collections.abc import Mapping
from typing import NamedTuple

from stethos.system import Candidate, Fault, Value

STATUSES = (
    "SDS_AWAITING_DA",
    "SR_READY",
    "DA_READY",
    "SCENARIO_STARTED",
    "SCENARIO_ENDED",
    "DA_TERMINATED",
    "UNKNOWN",
)


class Sensors(NamedTuple):
    time: float
    values: Mapping[str, Value | None]


class Command(NamedTuple):
    time: float
    values: Mapping[str, Value]


class Injection(NamedTuple):
    time: float
    faults: tuple[Fault, ...]
    is_injection: bool = True
    source: str = ""


class Answer(NamedTuple):
    """A `diagnosis` message. A candidate's details are its faults' parameters, by component."""

    time: float
    detected: bool
    isolated: bool
    candidates: tuple[Candidate, ...] = ()
    notes: str = ""
    source: str = ""


class Status(NamedTuple):
    time: float
    status: str
    source: str = ""


class Error(NamedTuple):
    time: float
    text: str
    source: str = ""


class Ack(NamedTuple):
    """In lockstep, the algorithm has finished with the message of this time."""

    time: float


Field = Value | None | tuple["Field", ...]


class Info(NamedTuple):
    """profilingInfo, scenarioInfo, recoveryInfo, ambiguityGroup or normalizationFactor."""

    kind: str
    time: float
    fields: Mapping[str, Field]
    source: str = ""


Message = Sensors | Command | Injection | Answer | Status | Error | Ack | Info
