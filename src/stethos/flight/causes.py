"""Root causes: the health network's faults, ordered in time and parted from their consequences."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, cast

from stethos.flight.faults import FAULTS, UNEXPLAINED, Check, FaultState, Node
from stethos.monitor.health import Health
from stethos.trace.flight.vehicles import Vehicle

RECOGNITION_LAG = 3.0
"""Seconds by which an observer may see a cause later than another sees its effect."""

SAME_MOMENT = 0.5
"""Seconds by which a consequence may show before the trouble is dated."""

AFTERMATH = 10.0
"""Seconds for which a fault that has passed can still explain a mishap. A judgement."""

_SYMPTOM: Node = "Control"  # the node that any other cause of a mishap explains
_PLACES = ("front", "front right", "right", "rear right", "rear", "rear left", "left", "front left")
_QUOTED_UNLESS_ZERO = {
    "clips": "clip_count",
    "no_fix": "no_fix_time",
    "rejecting": "rejecting_time",
    "switches": "switch_count",
}


class FlightEvidence(NamedTuple):
    """What a run of a ready specification gives, from a log or live. Times are the log's own."""

    vehicle: Vehicle
    start: float
    measures: Mapping[str, float | None]
    health: Mapping[str, tuple[Health, float]]  # each node at the end, and when it left "ok"
    findings: Mapping[str, float]  # when each check was first violated

    def violates(self, check: Check) -> bool:
        """Whether this check warned or failed."""
        return check in self.findings

    def time(self, measure: str) -> float | None:
        """A measure that counts from the log's start, on the log's own clock."""
        return self.clock(self.measures.get(measure))

    def clock(self, seconds: float | None) -> float | None:
        """The same for a measure's value."""
        return None if seconds is None else round(self.start + max(0.0, seconds), 3)


class Effect(NamedTuple):
    """A fault that followed from a root cause."""

    summary: str
    since: float


class RootCause(NamedTuple):
    """One incident: its cause, and what followed."""

    cause: str  # its kind, such as "motor"
    part: str | None
    since: float
    summary: str
    evidence: list[str]
    consequences: list[str]  # names of checks, earliest first
    chain: list[Effect]
    checks: list[str]  # those that show the cause itself
    inspect: str
    probability: float | None  # the health network's
    explains_mishap: bool  # whether the crash, or the loss of control, followed from it

    def to_json(self) -> dict[str, Any]:
        """An item of a result's `causes`."""
        return self._asdict() | {"chain": [effect._asdict() for effect in self.chain]}


class _Suspect(NamedTuple):
    node: str
    fault: FaultState
    since: float
    probability: float | None
    last_seen: float | None = None

    def has_passed(self, time: float) -> bool:
        """Whether it last showed too long before this time to bear on it."""
        return self.last_seen is not None and self.last_seen < time - AFTERMATH


def root_causes(observed: FlightEvidence) -> list[RootCause]:
    """A run's causes. A crash's is first, then those with consequences, each earliest first."""
    faults = sorted(_faults(observed), key=lambda fault: fault.since)
    has_crashed = bool(observed.measures.get("crashed"))
    mishap = observed.time("trouble_time" if has_crashed else "upset_time")
    if has_crashed and mishap is None:
        mishap = observed.time("strike_time") or observed.start
    explainers = [fault for fault in faults if _explains(fault, mishap)]
    if any(explainer.node != _SYMPTOM for explainer in explainers):
        faults = [fault for fault in faults if fault.node != _SYMPTOM]
    if has_crashed and mishap is not None and not explainers:
        explainers = [_Suspect("", UNEXPLAINED, mishap, None)]
        faults += explainers
    incidents = _incidents(faults)
    # What must bring a vehicle down comes before what only may.
    reaches = {finding: finding.fault.reach == math.inf for finding in explainers}
    incidents.sort(key=lambda incident: -max(reaches.get(member, -1) for member in incident))
    words = _words(observed)
    claimed: set[str] = {check for root, *_ in incidents for check in root.fault.checks}
    causes: list[RootCause] = []
    for incident in incidents:
        is_blamed = not causes and any(fault in explainers for fault in incident)
        cause = _cause(observed, words, incident, mishap if is_blamed else None, claimed)
        claimed.update(cause.consequences)
        causes.append(cause)
    return sorted(causes, key=lambda cause: (not cause.explains_mishap, not cause.consequences))


def _faults(observed: FlightEvidence) -> list[_Suspect]:
    faults = []
    for node, (health, recognised) in observed.health.items():
        if health.state in (None, "ok"):
            continue
        summary = f"{node} is {health.state}"  # of a node that a user has added
        fault = FAULTS.get((cast(Node, node), health.state or ""))
        fault = fault or FaultState(node.lower(), summary, (), "")
        onset = observed.time(fault.onset)
        since = recognised if onset is None else onset
        last_seen = observed.time(fault.last_seen)
        faults.append(_Suspect(node, fault, since, health.probability, last_seen))
    return faults


def _explains(suspect: _Suspect, mishap: float | None) -> bool:
    if mishap is None or suspect.fault.reach is None or suspect.has_passed(mishap):
        return False
    return mishap - suspect.fault.reach <= suspect.since <= mishap + RECOGNITION_LAG


def _incidents(faults: list[_Suspect]) -> list[list[_Suspect]]:
    """Each root, followed by the faults that it led to."""

    def leads(cause: _Suspect, effect: _Suspect) -> bool:
        if effect.node not in cause.fault.leads_to or cause.has_passed(effect.since):
            return False
        is_mutual = cause.node in effect.fault.leads_to
        lag = 0 if is_mutual else RECOGNITION_LAG
        return cause.since < effect.since + lag

    incidents = [[fault] for fault in faults if not any(leads(other, fault) for other in faults)]
    waiting = [fault for fault in faults if [fault] not in incidents]
    for incident in incidents:
        for member in incident:  # which grows on the way
            effects = [fault for fault in waiting if leads(member, fault)]
            incident += effects
            waiting = [fault for fault in waiting if fault not in effects]
    return incidents + [[fault] for fault in waiting]


def _cause(
    observed: FlightEvidence,
    words: Mapping[str, Any],
    incident: list[_Suspect],
    mishap: float | None,
    claimed: set[str],
) -> RootCause:
    root, *effects = incident
    effects.sort(key=lambda fault: fault.since)
    if mishap is not None and root.node == _SYMPTOM:
        mishap = min(mishap, root.since)
    reached = {
        check for member in incident for check in (*member.fault.checks, *member.fault.upsets)
    }
    consequences = []
    for check, time in observed.findings.items():
        is_reached = check in reached and time >= root.since - RECOGNITION_LAG
        is_aftermath = mishap is not None and time >= mishap - SAME_MOMENT
        is_free = check not in (root.fault.checks if is_aftermath else claimed)
        if is_free and (is_reached or is_aftermath):
            consequences.append(check)
    sentences = (
        _filled(text, words) for member in (root, *effects) for text in member.fault.evidence
    )
    return RootCause(
        cause=root.fault.cause,
        part=_filled(root.fault.part, words) or None,
        since=root.since,
        summary=_filled(root.fault.summary, words) or root.fault.cause,
        evidence=list(filter(None, sentences)),
        consequences=consequences,
        chain=[Effect(_filled(e.fault.summary, words) or e.fault.cause, e.since) for e in effects],
        checks=[check for check in observed.findings if check in root.fault.checks],
        inspect=root.fault.inspect,
        probability=root.probability,
        explains_mishap=mishap is not None,
    )


def _filled(template: str, words: Mapping[str, Any]) -> str:
    try:
        return template.format_map(words)
    except KeyError:
        return ""


def _words(observed: FlightEvidence) -> dict[str, Any]:
    """What the sentences may quote."""
    words: dict[str, Any] = {k: v for k, v in observed.measures.items() if v is not None}
    words |= {
        name: words[measure] for name, measure in _QUOTED_UNLESS_ZERO.items() if words.get(measure)
    }
    if words.get("max_heading_ratio", 0) > 1:
        words["heading_rejected"] = words["max_heading_ratio"]
    vehicle = observed.vehicle
    words["output_unit"] = " thousandths" if "PX4" in (vehicle.firmware or "") else " µs"
    words["lost_place"] = place_of(vehicle, words.get("lost_motor"))
    words["weak_place"] = place_of(vehicle, words.get("weak_motor"))
    changed_at = observed.time("change_time")
    if changed_at is not None and vehicle.changes:
        change = min(vehicle.changes, key=lambda change: abs(change.time - changed_at))
        words |= {"parameter": change.name, "before": change.before, "after": change.after}
        for motor, column in vehicle.outputs.items():
            if change.name == f"SERVO{column.rpartition('.C')[2]}_FUNCTION":
                words["unmixed_motor"] = motor
        if "unmixed_motor" not in words:
            words["unproven_parameter"] = change.name
    return words


def place_of(vehicle: Vehicle, motor: float | None) -> str:
    """A motor's corner in brackets, if it is known."""
    angle = next((rotor.angle for rotor in vehicle.rotors if rotor.number == motor), None)
    if angle is None:
        return ""
    quarter, rest = divmod(angle % 360, 90)
    return f" ({_PLACES[2 * int(quarter) + (rest > 0)]})"
