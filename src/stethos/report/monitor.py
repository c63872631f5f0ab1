"""The report of a monitor's run: a summary, a timeline, and signals with their violations."""

from pathlib import Path
from typing import Any

import numpy as np

from stethos.monitor import BatchOutcome, Result
from stethos.monitor.planes import UNKNOWN
from stethos.monitor.series import Series, envelopes
from stethos.report import wording
from stethos.report.page import PALETTE, STATUS_COLOURS, Page, plot_text
from stethos.trace.trace import Samples

POINTS = 4000
MAX_PLOTTED = 40
MAX_SIGNALS = 4


def monitor_page(result: Result, explained: int | None = 3) -> Page:
    outcomes = result.by_first_failure()
    page = Page(Path(result.log_name).name, f"{wording.extent(result)}. {wording.tally(result)}.")
    page.table(
        ["Requirement", "Status", "First", "Worst (limit)", "", ""],
        (
            [
                o.name,
                o.status,
                *wording.first_and_worst(result, o),
                o.requirement.title,
                wording.verdict(o),
            ]
            for o in outcomes
        ),
    )
    if result.warnings:
        page.heading("Warnings")
        page.items(result.warnings)
    judged = [outcome for outcome in outcomes if outcome.status != "skipped"]
    if result.health:
        _health(page, result)
    if judged:
        page.heading("Timeline")
        _timeline(page, result, judged[: 3 * MAX_PLOTTED])
    _details(
        page, result, [o for o in judged if o.status != "untriggered"][:MAX_PLOTTED], explained
    )
    if result.messages:
        page.heading("Messages")
        rows = ((wording.seconds(time, 3), text) for time, text in result.messages[:500])
        page.table(["Time (s)", "Text"], rows)
    page.heading("Sources")
    page.table(["Input", "Read from"], result.sources.items())
    return page


def x_values(result: Result, steps: Samples) -> Samples:
    """Seconds, or steps where there are no times."""
    return result.recording.times(steps) if result.recording.has_times else steps


def x_axis(result: Result) -> dict[str, Any]:
    first, last = x_values(result, np.array([0, result.steps - 1])).tolist()
    margin = (last - first) / 200 or 0.5
    title = "time (s)" if result.recording.has_times else "step"
    return {"title": {"text": title}, "range": [first - margin, last + margin], "tickformat": "~f"}


def line(result: Result, series: Series, name: str, **style: Any) -> dict[str, Any]:
    values = np.array([float(f"{each:.6g}") for each in series.values.tolist()])
    x = x_values(result, series.steps)
    return {"x": x, "y": values, "name": plot_text(name), "mode": "lines", **style}


def boxes(
    result: Result, ranges: Samples, low: float, high: float, colour: str, **style: Any
) -> dict[str, Any]:
    """Ranges too close to tell apart are joined, and an outline keeps a single step visible."""
    apart = np.flatnonzero(ranges[1:, 0] - ranges[:-1, 1] > result.steps // POINTS)
    edges = np.column_stack([ranges[np.r_[0, apart + 1], 0], ranges[np.r_[apart, -1], 1]])
    first, last = x_values(result, edges.ravel()).reshape(-1, 2).T
    gap = np.full(len(first), np.nan)
    return {
        "x": np.column_stack([first, last, last, first, first, gap]).ravel(),
        "y": [low, low, high, high, low, None] * len(first),
        "mode": "lines",
        "fill": "toself",
        "fillcolor": colour,
        "line": {"color": colour, "width": 2},
        "hoverinfo": "x",
        "showlegend": False,
        **style,
    }


def _timeline(page: Page, result: Result, outcomes: list[BatchOutcome]) -> None:
    traces, whole = [], np.array([[0, result.steps - 1]])
    for row, outcome in enumerate(outcomes):
        lasts, codes = result.outputs[outcome.output].runs()
        unknown = np.column_stack([np.r_[0, lasts[:-1] + 1], lasts])[codes == UNKNOWN]
        ground = "#eceef2" if outcome.status == "untriggered" else "#cfe8da"
        layers = [
            (whole, ground),
            (unknown, "#a9b0bd"),
            (outcome.ranges, STATUS_COLOURS[outcome.status]),
        ]
        traces += [boxes(result, at, row - 0.3, row + 0.3, c) for at, c in layers if len(at)]
    axis, modes = x_axis(result), result.modes[:200]
    colours = {name: i for i, name in enumerate(dict.fromkeys(name for _, name in modes))}
    ends = [time for time, _ in modes[1:]] + [result.time_of(result.steps - 1) or 0.0]
    if modes:
        traces.append(
            {
                "type": "bar",
                "orientation": "h",
                "base": [time for time, _ in modes],
                "x": [end - time for (time, _), end in zip(modes, ends, strict=True)],
                "y": [-1] * len(modes),
                "text": [plot_text(name) for _, name in modes],
                "marker": {"color": [PALETTE[colours[name] % len(PALETTE)] for _, name in modes]},
                "insidetextanchor": "middle",
                "textposition": "inside",
                "hoverinfo": "text",
                "showlegend": False,
            }
        )
    labels = ["flight mode"] * bool(modes) + [plot_text(outcome.name) for outcome in outcomes]
    rows = list(range(-bool(modes), len(outcomes)))
    y_axis = {
        "tickvals": rows,
        "ticktext": labels,
        "range": [len(outcomes) - 0.4, -bool(modes) - 0.6],
    }
    layout = {"xaxis": axis, "yaxis": y_axis | {"showgrid": False, "fixedrange": True}}
    page.figure(traces, layout, height=90 + 22 * len(rows), linked=True)
    page.text("Green is true, red or amber false, dark grey unknown, and light grey untriggered.")


def _health(page: Page, result: Result) -> None:
    page.heading("Health")
    page.table(wording.HEALTH_HEADER, wording.health_rows(result))
    for network in result.program.networks:
        watched, observed = network.watched[:MAX_PLOTTED], network.observed[:MAX_PLOTTED]
        nodes = {node for each in watched for node in each.nodes} | {o.node for o in observed}
        series, traces = envelopes(result, nodes, POINTS), []
        for name, states, posteriors, _ in watched:
            # Of two states, the one that is less likely at first is the news.
            first = [series[node].values[0] for node in posteriors]
            shown = [int(first[1] <= first[0])] if len(states) == 2 else range(len(states))
            traces += [line(result, series[posteriors[i]], f"{name} = {states[i]}") for i in shown]
        y_axis = {"title": {"text": "probability"}, "range": [-0.03, 1.03]}
        layout = {"xaxis": x_axis(result), "yaxis": y_axis, "showlegend": True}
        page.figure(traces, layout, height=280, linked=True)
        traces, ticks, labels = [], [], []
        for row, (name, states, node, _) in enumerate(observed):
            levels = -row - np.arange(len(states)) * 0.55 / max(1, len(states) - 1)
            steps, seen = series[node]
            heights = Series(steps, np.interp(seen, np.arange(len(states)), levels))
            traces.append(line(result, heights, name, line={"color": "#475467", "width": 1.2}))
            ticks += levels.tolist()
            labels += [plot_text(f"{name} = {state}") for state in states]
        y_axis = {"tickvals": ticks, "ticktext": labels}
        layout = {"xaxis": x_axis(result), "yaxis": y_axis, "showlegend": False}
        page.figure(traces, layout, height=90 + 20 * len(ticks), linked=True)
    page.text(
        " ".join(["Below the posteriors is the evidence; a gap is none.", *wording.delays(result)])
    )


def _curves(result: Result, outcome: BatchOutcome) -> tuple[dict[int, str], dict[int, str]]:
    """The nodes to plot, as signals and as limits."""
    requirement, program = outcome.requirement, result.program
    if requirement.measures:
        measures = requirement.measures[:MAX_SIGNALS]
        return {m.value: m.text for m in measures}, {m.limit: "limit" for m in measures}
    shown = [s for s in program.subformulas[requirement.subformula].shown if s.kind != "string"]
    return {each.node: each.name for each in shown[:MAX_SIGNALS]}, {}


def _details(
    page: Page, result: Result, outcomes: list[BatchOutcome], explained: int | None
) -> None:
    curves = {outcome.name: _curves(result, outcome) for outcome in outcomes}
    nodes = {node for signals, limits in curves.values() for node in (*signals, *limits)}
    series, explanations = envelopes(result, nodes, POINTS), result.explain(explained)
    for outcome in outcomes:
        requirement, (signals, limits) = outcome.requirement, curves[outcome.name]
        page.heading(f"{outcome.name}: {outcome.status}")
        if requirement.title:
            page.text(requirement.title)
        found = wording.violations(result, outcome, explanations[outcome.name])
        page.code("\n".join([requirement.text, *([""] if found else []), *found]))
        if not signals:
            continue
        traces = [
            line(result, series[node], name, line={"width": 1.3, "color": colour})
            for (node, name), colour in zip(signals.items(), PALETTE, strict=False)
        ]
        dashed = {"dash": "dash", "width": 1, "color": STATUS_COLOURS[requirement.level]}
        traces += [line(result, series[node], name, line=dashed) for node, name in limits.items()]
        if len(outcome.ranges):
            colour = STATUS_COLOURS[outcome.status]
            traces.append(boxes(result, outcome.ranges, 0, 1, colour, yaxis="y2", opacity=0.25))
        shading = {"overlaying": "y", "range": [0, 1], "visible": False, "fixedrange": True}
        layout = {"xaxis": x_axis(result), "yaxis2": shading, "showlegend": True}
        page.figure(traces, layout, height=250, linked=True)
