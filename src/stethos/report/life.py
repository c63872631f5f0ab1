"""A unit's remaining life in words, and over its life so far."""

from stethos._base.document import Document, plot_text
from stethos._base.units import SECONDS
from stethos.monitor import Result
from stethos.monitor.evidence.series import envelopes
from stethos.report.monitor_plots import MAX_SIGNALS, POINTS, line, time_layout
from stethos.report.style import PALETTE

_NAMES = ("remaining", "remaining_low", "remaining_high")


def life_text(result: Result) -> str:
    """The answer of a specification of remaining life, or nothing for any other."""
    if not result.measures.keys() >= set(_NAMES):
        return ""
    estimate, low, high = (result.measures[name] for name in _NAMES)
    if estimate is None or low is None or high is None or estimate != estimate:
        return "The remaining life is not decided: the unit is unlike those that were learned from."
    # With a RATE the clock was one of dates, and the measures are seconds.
    unit = (
        next((u for u in ("d", "h", "min") if high >= 5 * SECONDS[u]), "s")
        if result.program.period
        else ""
    )
    scale = float(SECONDS.get(unit, 1))
    estimate, low, high = estimate / scale, low / scale, high / scale
    likely, interval = (
        f"{_rounded(estimate)} {unit}".strip(),
        f"{_rounded(low)} to {_rounded(high)}",
    )
    if result.measures.get("more_than"):
        likely, interval = f"more than {likely}", f"at least {_rounded(low)}"
    return f"Remaining life: {likely}, and {interval} nine times in ten."


def _rounded(number: float) -> str:
    return f"{float(f'{number:.3g}'):,.10g}"


def describe_life(document: Document, result: Result) -> None:
    """Plot the estimate in its band, and below it the signals that wear."""
    shown = {s.name: s.node for subformula in result.program.subformulas for s in subformula.shown}
    if not shown.keys() >= set(_NAMES):
        return
    wearing = [signal for signal in result.program.inputs if f"{signal.name}_wear" in shown]
    drivers = {signal.column: shown[f"{signal.name}_wear"] for signal in wearing[:MAX_SIGNALS]}
    series = envelopes(result, {*(shown[name] for name in _NAMES), *drivers.values()}, POINTS)
    estimate, low, high = (series[shown[name]] for name in _NAMES)
    edge = {"line": {"width": 0}, "mode": "lines"}
    traces = [
        line(result, low, "at least", showlegend=False, **edge),
        line(result, high, "nine times in ten", fill="tonexty", fillcolor="#0072b230", **edge),
        line(result, estimate, "remaining life", line={"color": PALETTE[0], "width": 1.8}),
    ]
    top = 1.15 * max((value for value in estimate.values.tolist() if value == value), default=1)
    document.heading("Remaining life")
    y_axis = {"title": {"text": "remaining life"}, "range": [0, top]}
    document.figure(traces, time_layout(result, ()) | {"yaxis": y_axis}, height=280, linked=True)
    if drivers:
        document.heading("The signals that drive it", level=3)
        traces = [line(result, series[node], plot_text(name)) for name, node in drivers.items()]
        layout = {"yaxis": {"title": {"text": "wear, in the signal's noise"}}, "showlegend": True}
        document.figure(traces, time_layout(result, ()) | layout, height=260, linked=True)
