"""The plots of a flight: what it did over time, its ground track, and its vibration."""

from collections.abc import Callable
from typing import Any

import numpy as np

from stethos._base.document import Document, Link, plot_text
from stethos.flight import curves
from stethos.flight.curves import Curve, Track
from stethos.flight.result import FlightResult
from stethos.monitor.evidence.series import extremes
from stethos.report import monitor_plots
from stethos.report.style import PALETTE, STATUS_COLOURS
from stethos.trace.flight.topics import TopicLog
from stethos.trace.trace import Samples

POINTS = 1500
MAX_ON_PAPER = 6
EXACT_SECONDS = 8.0
"""Every sample is kept for this long before and after the crash and each cause's start."""

_USUAL = ("height", "roll", "pitch", "motors", "battery")
_TELLING = {
    "airspeed": ("speed",),
    "barometer": ("height",),
    "battery": ("battery", "current"),
    "control": ("roll", "pitch", "height"),
    "engine": ("surfaces", "speed", "height"),
    "imu": ("rates", "force"),
    "motor": ("motors", "ESC", "roll", "pitch"),
    "stall": ("speed", "pitch", "height"),
    "surface": ("surfaces", "rates", "sticks"),
    "thrust": ("motors", "height"),
    "tip-over": ("height", "force", "roll", "pitch", "speed"),
    "vibration": ("vibration",),
}
"""The plots that each cause rests on, which come first."""


def describe_course(document: Document, result: FlightResult, at: Callable[[float], str]) -> None:
    """Add the plots that the log has the signals for. `at` puts a time into words."""
    log = result.reopen() if result.reopen else None
    if not isinstance(log, TopicLog) or not result.recording.has_times:
        return
    moments = {cause.since: "cause" for cause in result.causes[:1] if cause.cause != "unknown"}
    if (crashed_at := result.account.ending.time) is not None:
        moments[crashed_at] = result.account.ending.event
    zero = result.checks.zero
    exact = [_round(time - zero) for time, _ in _events(result)]
    if quantities := dict(curves.quantities(log)):
        document.heading("The flight", anchor="flight")
        rows = [
            [Link(at(time), "#flight", _round(time - zero)), what] for time, what in _events(result)
        ]
        if rows:
            document.table(["When", "What"], rows)
        document.text("Drag across a plot to zoom all of them.")
    telling = _TELLING.get(result.causes[0].cause, ()) if result.causes else ()
    for rank, title in enumerate(
        sorted(quantities, key=lambda title: [not title.startswith(name) for name in telling])
    ):
        arguments = result, title, quantities[title], moments, exact
        (document.page_only if rank < MAX_ON_PAPER else document.on_screen)(_over_time, *arguments)
    if absent := [
        name for name in _USUAL if not any(quantity.startswith(name) for quantity in quantities)
    ]:
        document.text(f"Not drawn, since no signal for it was found: {', '.join(absent)}.")
    if track := curves.track(log):
        _track(document, result, track, at)
    if spectra := curves.spectra(log):
        document.on_screen(_spectra, spectra)


def _rounded(values: Samples) -> Samples:
    return np.array([float(f"{value:.4g}") for value in values.tolist()])


def _broken_at_gaps(times: Samples, values: Samples, kept: Samples) -> tuple[Samples, Samples]:
    """The kept samples, with no line across a time at which nothing was logged."""
    pauses = np.diff(times)
    gaps = np.flatnonzero(pauses > max(1.0, 10 * np.median(pauses))) if len(pauses) else kept[:0]
    kept = np.unique(np.concatenate([kept, gaps, gaps + 1]))
    places = np.searchsorted(kept, gaps) + 1
    return np.insert(times[kept], places, times[gaps]), np.insert(values[kept], places, np.nan)


def _events(result: FlightResult) -> list[tuple[float, str]]:
    """The causes, their effects and the crash, in order."""
    events = []
    for cause in result.causes:
        events += [] if cause.cause == "unknown" else [(cause.since, cause.summary)]
        events += [(effect.since, effect.summary) for effect in cause.chain]
    if (crashed_at := result.account.ending.time) is not None:
        events.append((crashed_at, f"the {result.account.ending.event}"))
    return sorted(events)


def _round(time: float) -> tuple[float, float]:
    return time - EXACT_SECONDS, time + EXACT_SECONDS


def _over_time(
    document: Document,
    result: FlightResult,
    title: str,
    named: dict[str, Curve],
    moments: dict[float, str],
    exact: list[tuple[float, float]],
) -> None:
    traces: list[dict[str, Any]] = []
    stretch = 0.0
    zero = result.checks.zero
    for name, (stamps, values) in named.items():
        times = stamps - zero
        width = -(-2 * len(times) // POINTS)
        near = (np.arange(*np.searchsorted(times, span)) for span in exact)
        kept = np.unique(np.concatenate([extremes(values, width), *near]))
        style = {"name": name, "mode": "lines", "line": {"width": 1.2}}
        x, y = _broken_at_gaps(times, values, kept)
        traces.append({"x": x.round(3), "y": _rounded(y), **style})
        stretch = max(stretch, width * float(np.ptp(times)) / len(times) if width > 2 else 0)
    layout = monitor_plots.time_layout(result.checks)
    layout["yaxis"] = {"title": {"text": title}}
    if stretch:
        layout["meta"]["thinned"] = {"stretch": f"{stretch:.2g} s", "exact": exact}
    for time, name in moments.items():
        line = {"color": "#1d2433", "width": 1, "dash": "dot" if name == "cause" else "dash"}
        marker = {
            "type": "line",
            "x0": time - zero,
            "x1": time - zero,
            "yref": "paper",
            "y0": 0,
            "y1": 1,
        }
        layout.setdefault("shapes", []).append(marker | {"line": line})
        traces.append({"x": [None], "y": [None], "name": name, "mode": "lines", "line": line})
    document.figure(traces, layout, height=220, linked=True)


def _track(
    document: Document, result: FlightResult, track: Track, at: Callable[[float], str]
) -> None:
    def place(times: list[float]) -> dict[str, Any]:
        east, north = (
            np.interp(times, track.times, axis).round(2) for axis in (track.east, track.north)
        )
        return {"x": east, "y": north}

    times = np.append(track.times[:: -(-len(track.times) // POINTS)], track.times[-1]).tolist()
    path = {"name": "track", "mode": "lines", "line": {"width": 1.5, "color": PALETTE[0]}}
    traces = [place(times) | path | {"text": list(map(at, times)), "hoverinfo": "text"}]
    firsts = [
        (outcome, outcome.times[0][0]) for outcome in result.by_first_failure() if outcome.times
    ]
    crashed_at, event = result.account.ending.time, result.account.ending.event
    marks = [
        ("start", "square-open", "#1d2433", {"start": times[0]}),
        *(
            (
                level,
                symbol,
                STATUS_COLOURS[level],
                {o.name: t for o, t in firsts if o.status == level},
            )
            for level, symbol in (("warn", "triangle-up-open"), ("fail", "circle-open"))
        ),
        (event, "x", "#1d2433", {} if crashed_at is None else {event: crashed_at}),
    ]
    # Open marks of falling sizes stay visible where several lie on one spot.
    for (name, symbol, colour, moments), size in zip(marks, (10, 24, 16, 9), strict=True):
        located = {
            what: time for what, time in moments.items() if times[0] - 1 <= time <= times[-1] + 1
        }
        text = [plot_text(f"{what} at {at(time)}") for what, time in located.items()]
        marker = {"symbol": symbol, "color": colour, "size": size, "line": {"width": 2}}
        style = {"name": name, "mode": "markers", "marker": marker, "hoverinfo": "text"}
        traces += [place(list(located.values())) | style | {"text": text}] if located else []
    layout = {
        "xaxis": {"title": {"text": "east (m)"}},
        "yaxis": {"title": {"text": "north (m)"}, "scaleanchor": "x"},
        "showlegend": True,
    }
    document.heading("Ground track", 3)
    document.figure(traces, layout, height=400)
    if crashed_at is not None and track.degrees:
        latitude, longitude = (
            float(np.interp(crashed_at, track.times, axis)) for axis in track.degrees
        )
        document.text(f"The {event} was at latitude {latitude:.6f}, longitude {longitude:.6f}.")
    document.text("A mark is where a check first fails or warns. Point at it for the name.")


def _spectra(document: Document, spectra: dict[str, Curve]) -> None:
    traces = [
        {"x": _rounded(hertz), "y": _rounded(density), "name": axis, "line": {"width": 1.2}}
        for axis, (hertz, density) in spectra.items()
    ]
    y_axis = {
        "title": {"text": "m/s² per √Hz"},
        "type": "log",
        "dtick": "D2",
        "minorloglabels": "complete",
    }
    document.heading("Vibration spectrum", 3)
    document.figure(traces, {"xaxis": {"title": {"text": "frequency (Hz)"}}, "yaxis": y_axis})
    rate = 2 * max(float(curve.x[-1]) for curve in spectra.values())
    document.text(
        f"Acceleration while armed, logged at {rate:.0f} Hz. "
        f"Vibration above {rate / 2:.0f} Hz is filtered out, or shows at a lower frequency."
    )
