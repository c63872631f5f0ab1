"""How a run ended."""

from typing import Literal, NamedTuple

from stethos.flight.causes import FlightEvidence

Outcome = Literal["crashed", "ends-in-air", "landed", "stopped", "never-armed", "unknown"]

_LOWEST_FLIGHT = 0.5  # metres, about what a barometer drifts


class Ending(NamedTuple):
    """An outcome, with its time and its words."""

    outcome: Outcome
    time: float | None  # of a crash
    summary: str  # a clause that starts a sentence
    detail: str = ""  # sentences


def ending_of(observed: FlightEvidence) -> Ending:
    """Read from the measures of `flight_state`. Without those, it is unknown."""
    measures = observed.measures
    if not measures.get("knows_arming"):
        return Ending("unknown", None, "The log does not tell whether the vehicle was armed")
    if not (measures.get("armed_time") or measures.get("armed_at_end")):
        return Ending("never-armed", None, "Never armed")
    if measures.get("crashed"):
        return _crash(observed)
    underway = _duration(measures.get("flight_time") or 0)
    if observed.vehicle.type in ("rover", "sub"):
        detail = "It is still armed when the log ends." if measures.get("armed_at_end") else ""
        return Ending("stopped", None, f"Stopped after {underway} armed", detail)
    if measures.get("airborne_at_end"):
        summary = "The log ends in the air" + _height(measures.get("end_height"))
        detail = "A loss of power or of the link, a full card and a cut file all end a log so."
        return Ending("ends-in-air", None, summary, detail)
    if measures.get("flight_time"):
        peak = measures.get("peak_acceleration") if "impact" in observed.findings else None
        detail = f"It took a jolt of {peak:.0f} m/s²." if peak else ""
        if (height := measures.get("max_height")) is not None and height < _LOWEST_FLIGHT:
            detail = f"{detail} It hardly rose, so this may have been a run on the ground.".strip()
        return Ending("landed", None, f"Landed after {underway} in the air", detail)
    if not measures.get("knows_flying"):
        return Ending("unknown", None, "It was armed, and the log does not tell whether it flew")
    if measures.get("armed_at_end"):
        return Ending("unknown", None, "The log ends armed, and shows no take-off")
    return Ending("stopped", None, "Armed and disarmed, and the log shows no take-off")


def _crash(observed: FlightEvidence) -> Ending:
    measures = observed.measures
    struck = observed.time("strike_time")
    if struck is None:
        lost = measures.get("height_lost") or 0
        detail = f"The log ends before any impact, {lost:.0f} m below the highest point."
        return Ending("crashed", observed.time("trouble_time"), "Crashed", detail)
    sentences = []
    if (sink := measures.get("strike_sink_rate") or 0) >= 1:
        sentences.append(f"It came down at {sink:.0f} m/s.")
    if "impact" in observed.findings and (peak := measures.get("peak_acceleration")):
        sentences.append(f"The impact measured {peak:.0f} m/s².")
    if (measures.get("end_tilt") or 0) > 120:
        sentences.append("It lies upside down when the log ends.")
    return Ending("crashed", struck, "Crashed", " ".join(sentences))


def _height(metres: float | None) -> str:
    if metres is None or abs(metres) < 1:
        return ""
    return f", {metres:.0f} m up" if metres > 0 else f", {-metres:.0f} m below its take-off"


def _duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"
