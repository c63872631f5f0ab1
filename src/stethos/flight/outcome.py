"""How a run ended."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from stethos._base.document import listed
from stethos.errors import InputError
from stethos.flight.causes import FlightEvidence
from stethos.flight.faults import Check
from stethos.monitor.result import Totals
from stethos.runtime.program import Program
from stethos.trace.coverage import LinkLoss

FlightOutcome = Literal["crashed", "ends-in-air", "landed", "stopped", "never-armed", "unknown"]

END_CHECKS: tuple[Check, ...] = ("ends_armed", "ends_in_air")
"""The checks that only repeat the outcome."""

_SHORTEST_RUN = 2.0  # seconds, in which the sensors would show a flight


class FlightState(NamedTuple):
    """The measures of `flight_state` that an outcome is read from. Some may be left out."""

    knows_arming: float | None
    armed_time: float | None
    armed_at_end: float | None
    crashed: float | None
    airborne_at_end: float | None
    end_height: float | None
    knows_flying: float | None
    height_lost: float | None
    strike_sink_rate: float | None
    end_tilt: float | None
    strike_time: float | None
    trouble_time: float | None
    flight_time: float | None = None
    peak_acceleration: float | None = None
    run_up_time: float | None = None
    unsettled_at_end: float | None = None
    knows_stance: float | None = 1.0

    @classmethod
    def of(cls, measures: Mapping[str, float | None]) -> "FlightState | None":
        """None where a specification has none of the working values."""
        needed = [name for name in cls._fields if name not in cls._field_defaults]
        missing = [f"_{name}" for name in needed if name not in measures]
        if len(missing) == len(needed):
            return None
        if missing:
            raise InputError(f"the flight's outcome needs the measure {listed(missing)}")
        return cls(**{name: measures[name] for name in cls._fields if name in measures})


def has_observers(measures: Mapping[str, float | None]) -> bool:
    """Whether these measures are of a specification with the shared observers."""
    return FlightState.of({name[1:]: None for name in measures if name[0] == "_"}) is not None


class Ending(NamedTuple):
    """An outcome, with its time and its words."""

    outcome: FlightOutcome
    time: float | None  # of a crash
    summary: str  # a clause that starts a sentence
    detail: str = ""  # sentences
    event: str = "crash"  # what happened at that time
    may_hide_crash: bool = False  # one that followed the log's end, or that no signal shows


def ending_of(observed: FlightEvidence) -> Ending:
    """Read from the measures of `flight_state`. Without those, it is unknown."""
    state = FlightState.of(observed.measures)
    if not (state and state.knows_arming):
        return Ending("unknown", None, "The log does not tell whether the vehicle was armed")
    if not (state.armed_time or state.armed_at_end):
        return Ending("never-armed", None, "Never armed")
    if state.crashed:
        return _crash(observed, state)
    underway = _duration(state.flight_time or 0)
    if observed.vehicle.type in ("rover", "sub"):
        detail = "It is still armed when the log ends." if state.armed_at_end else ""
        return Ending("stopped", None, f"Stopped after {underway} armed", detail)
    if state.airborne_at_end:
        summary = "The log ends in the air" + _height(state.end_height)
        detail = "A loss of power or of the link, a full card and a cut file all end a log so."
        return Ending("ends-in-air", None, summary, detail, may_hide_crash=True)
    if state.unsettled_at_end:
        summary = "The log ends before the vehicle stands upright and still"
        return Ending("unknown", None, summary, may_hide_crash=True)
    if state.flight_time and not state.knows_stance:
        summary = "It came down, and the log does not tell whether it stayed upright"
        return Ending("unknown", None, summary, may_hide_crash=True)
    if state.flight_time:
        peak = state.peak_acceleration if observed.violates("impact") else None
        detail = f"It took a jolt of {peak:.0f} m/s²." if peak else ""
        return Ending("landed", None, f"Landed after {underway} in the air", detail)
    if not state.knows_flying:
        summary = "It was armed, and the log does not tell whether it flew"
        return Ending("unknown", None, summary, may_hide_crash=True)
    if state.armed_at_end and (state.armed_time or 0) < _SHORTEST_RUN:
        return Ending("unknown", None, "The log ends armed, and is too short to show a take-off")
    detail = f"The motors ran up for {_duration(state.run_up_time)}." if state.run_up_time else ""
    return Ending("stopped", None, "It was armed, and never left the ground", detail)


def _crash(observed: FlightEvidence, state: FlightState) -> Ending:
    struck = observed.clock(state.strike_time)
    if struck is None:
        lost = state.height_lost or 0
        detail = f"The log ends before it reaches the ground, {lost:.0f} m below the highest point."
        lost_at = observed.clock(state.trouble_time)
        if lost_at and (observed.time("upset_time") or lost_at) < lost_at:
            summary = "Crashed: control was lost for good"
            return Ending("crashed", lost_at, summary, detail, "last loss of control")
        return Ending("crashed", lost_at, "Crashed: control was lost", detail, "loss of control")
    sentences = []
    if (sink := state.strike_sink_rate or 0) >= 1:
        sentences.append(f"It came down at {sink:.0f} m/s.")
    if observed.violates("impact") and (peak := state.peak_acceleration):
        sentences.append(f"The impact measured {peak:.0f} m/s².")
    if (state.end_tilt or 0) > 120:
        sentences.append("It lies upside down when the log ends.")
    return Ending("crashed", struck, "Crashed", " ".join(sentences))


def _height(metres: float | None) -> str:
    if metres is None or abs(metres) < 1:
        return ""
    return f", {metres:.0f} m up" if metres > 0 else f", {-metres:.0f} m below its take-off"


def _duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def allow_for_dropouts(totals: Totals[Any], program: Program) -> None:
    """Accept the losses that cannot hide a failure, and skip the checks of sensors not in use.

    Every radio drops messages. A signal is sent again, and where too many are missed it falls
    silent, which is never accepted. Firmware logs NaN for a sensor that it does not use.
    """
    coverage = totals.coverage
    if not totals.steps:
        return
    damage = tuple(item for item in coverage.left_out if not isinstance(item.loss, LinkLoss))
    without_link = replace(coverage, left_out=damage, unheard={})
    events = {signal.name for signal in program.inputs if signal.role == "event"}
    for outcome in totals.not_decided:
        requirement = outcome.requirement
        inputs = requirement.inputs
        unused = [coverage.signals[name].column for name in inputs if name in coverage.unheard]
        is_watched = outcome.is_watched or not outcome.counts.unknown
        if is_watched and not without_link.has_lost(inputs) and set(inputs) - events:
            outcome.accept()
        if unused and outcome.status in ("undecided", "untriggered"):
            outcome.skip(unused, totals.steps)
        elif requirement.level == "warn" and requirement.name == outcome.name:
            outcome.is_covered = True  # it stays undecided, but could only have warned
