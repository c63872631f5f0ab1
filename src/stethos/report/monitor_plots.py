"""The plots of a monitor's run: lanes of verdicts, posteriors, and what they share."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from stethos._base.document import Document, plot_text
from stethos.monitor import BatchOutcome, Result, Violation, wording
from stethos.monitor.engine.planes import FALSE, TRUE, UNKNOWN
from stethos.monitor.evidence.explain import compared
from stethos.monitor.evidence.series import Series, Verdicts, envelopes
from stethos.report.style import PALETTE, STATUS_COLOURS
from stethos.runtime.program import WARN_SUFFIX, Subformula, node_of
from stethos.trace.trace import Samples

# Which of a requirement's quantities are plotted, each on its own axis, and with which limits.

MAX_PANELS = 6
MAX_UNBLAMED = 3

_BREACHES = {"<=": "above", "<": "at or above", ">=": "below", ">": "at or below"}


class Limit(NamedTuple):
    """What a quantity is compared with."""

    node: int
    name: str  # empty where the specification gives it none
    level: str
    relation: str

    def label(self, values: Samples) -> str:
        """As in "fails above vibration_fail = 60"."""
        known = np.unique(values[~np.isnan(values)])
        amount = wording.number(float(known[0]), 7) if len(known) == 1 else ""
        what = " = ".join(filter(None, [self.name, amount])) or "this limit"
        # A comparison that was true may be a premise, which it is no failure to meet.
        verb = "is true" if self.level == "undecided" else f"{self.level}s"
        return f"{verb} {_BREACHES[self.relation]} {what}"


class Panel(NamedTuple):
    """One quantity."""

    name: str
    node: int
    limits: list[Limit]
    states: Sequence[str] = ()  # the name of each value, if it is no number

    @property
    def nodes(self) -> list[int]:
        """Those whose values it draws."""
        return [self.node, *(limit.node for limit in self.limits)]


def panels_of(
    result: Result, outcome: BatchOutcome, blamed: list[tuple[Subformula, bool]]
) -> list[Panel]:
    """The quantities in the `blamed` parts of a formula, each given with the value that it had.

    Without any, they are its most telling ones.
    """
    if outcome.status in ("skipped", "untriggered"):
        return []
    limited = _limited(result, outcome)
    chosen: dict[int, Panel] = {}
    for part, holds in blamed:
        panels = [panel for panel in limited if _compares(result, part, panel)]
        if not panels and (measure := compared(result.program, part, not holds)):
            names = {signal.node: signal.name for signal in part.shown}
            limit = Limit(
                measure.limit,
                names.get(measure.limit, ""),
                "undecided" if holds else outcome.requirement.level,
                measure.relation,
            )
            panels = [Panel(measure.text, measure.value, [limit])]
        for panel in panels or _signals(result, part)[:MAX_UNBLAMED]:
            earlier = chosen.setdefault(panel.node, panel)
            earlier.limits.extend(new for new in panel.limits if new.node not in earlier.nodes)
    if chosen:
        return list(chosen.values())[:MAX_PANELS]
    if worst := result.worst.get(outcome.name):
        return [panel for panel in limited if panel.name == worst.quantity][:1]
    root = result.program.subformulas[outcome.requirement.subformula]
    return _signals(result, root)[:MAX_UNBLAMED]


def _compares(result: Result, part: Subformula, panel: Panel) -> bool:
    operands = result.program.instructions[node_of(part.reference)].operand_nodes
    return panel.node in operands and any(limit.node in operands for limit in panel.limits)


def _limited(result: Result, outcome: BatchOutcome) -> list[Panel]:
    """The quantities that the requirement limits, with the limits of both its levels."""
    panels: dict[int, Panel] = {}
    for requirement in sorted(result.program.requirements, key=lambda lane: lane.level):
        if requirement.name.removesuffix(WARN_SUFFIX) != outcome.name:
            continue
        shown = result.program.subformulas[requirement.subformula].shown
        names = {signal.node: signal.name for signal in shown}
        for text, value, relation, limit in requirement.measures:
            panel = panels.setdefault(value, Panel(text, value, []))
            if limit not in panel.nodes:  # without levels of its own, it only fails
                panel.limits.append(Limit(limit, names.get(limit, ""), requirement.level, relation))
    return list(panels.values())


def _signals(result: Result, part: Subformula) -> list[Panel]:
    instructions = result.program.instructions
    states = {"bool": ["false", "true"], "string": result.recording.strings}
    unlogged = {signal.name for signal in result.program.inputs} - result.sources.keys()
    return [
        Panel(signal.name, signal.node, [], states.get(signal.kind, ()))
        for signal in part.shown
        if instructions[signal.node].op != "CONST"
        and unlogged.isdisjoint(re.findall(r"[\w.\[\]]+", signal.name))
    ]


# The plots of a monitor's run: lanes of verdicts, posteriors, and what they share.

POINTS = 2000
MAX_PLOTTED = 40
MAX_SIGNALS = 4
LANES_A_PLOT = 24
DIGITS = 6
MAX_DIGITS = 12
DOT_SIZE = 6


class Lane(NamedTuple):
    """A formula's verdicts over a run."""

    label: str
    verdicts: Verdicts
    level: str = "fail"
    is_untriggered: bool = False
    deciding: Sequence[tuple[int, int]] = ()  # the steps that decide a violation


def x_values(result: Result, steps: Samples) -> Samples:
    """Seconds, or steps where there are no times."""
    return result.recording.times(steps) - result.zero if result.recording.has_times else steps


def x_axis(result: Result) -> dict[str, Any]:
    """The time axis that all of a run's plots share."""
    first, last = x_values(result, np.array([0, result.steps - 1])).tolist()
    margin = (last - first) / 200 or 0.5
    title = "time (s)" if result.recording.has_times else "step"
    return {"title": {"text": title}, "range": [first - margin, last + margin], "tickformat": "~f"}


def x_range(result: Result, first: int, last: int) -> tuple[float, float]:
    """A range of steps on the time axis."""
    start, end = x_values(result, np.array([first, last])).tolist()
    return (start, end) if start < end else (start - 0.5, end + 0.5)


def time_layout(result: Result, exact: Sequence[tuple[int, int]] | None = None) -> dict[str, Any]:
    """A plot over the run, with its modes. With `exact`, it says that the rest is thinned."""
    meta: dict[str, Any] = {}
    start, end = x_range(result, 0, result.steps - 1)
    if result.modes:
        starts = [time - result.zero for time, _ in result.modes]
        spans = zip(starts, [*starts[1:], end], result.modes, strict=True)
        meta["modes"] = [[time, until, plot_text(name)] for time, until, (_, name) in spans]
    if exact is not None and result.recording.moments > POINTS:
        unit = "s" if result.recording.has_times else "steps"
        stretch = f"{wording.number(2 * (end - start) / POINTS, 2)} {unit}"
        meta["thinned"] = {"stretch": stretch, "exact": [x_range(result, *span) for span in exact]}
    return {"xaxis": x_axis(result), "showlegend": True, "meta": meta}


def line(result: Result, series: Series, name: str, **style: Any) -> dict[str, Any]:
    """One curve. A sample between two gaps, which no line would show, is a dot."""
    digits = _digits(series.values)
    values = np.array([float(f"{value:.{digits}g}") for value in series.values.tolist()])
    x = x_values(result, series.steps).round(6)
    trace = {"x": x, "y": values, "name": plot_text(name), "mode": "lines", **style}
    is_drawn = np.pad(np.isfinite(values), 1)
    is_alone = is_drawn[1:-1] & ~is_drawn[:-2] & ~is_drawn[2:]
    if is_alone.any():
        trace |= {"mode": "lines+markers", "marker": {"size": is_alone * DOT_SIZE}}
    return trace


def _digits(values: Samples) -> int:
    """How many digits draw a curve well: more where it varies little beside its size."""
    finite = values[np.isfinite(values)].tolist()
    low = min(finite, default=0)
    high = max(finite, default=0)
    if low == high:
        return MAX_DIGITS
    size_to_spread = max(abs(low), abs(high)) / (high - low)
    return min(MAX_DIGITS, DIGITS + math.floor(math.log10(max(1, size_to_spread))))


def thinned(result: Result, ranges: Samples, exact: Sequence[tuple[int, int]]) -> Samples:
    """Ranges of steps. Of very many, the close ones are joined, but not within `exact`."""
    if len(ranges) <= POINTS // 4:
        return ranges
    ends = ranges[:-1, 1]
    starts = ranges[1:, 0]
    is_apart = starts - ends > result.steps // POINTS
    for first, last in exact:
        is_apart |= (first < starts) & (ends < last)
    apart = np.flatnonzero(is_apart)
    return np.column_stack([ranges[np.r_[0, apart + 1], 0], ranges[np.r_[apart, -1], 1]])


def boxes(
    result: Result, ranges: Samples, low: float, high: float, colour: str, **style: Any
) -> dict[str, Any]:
    """Ranges of steps as outlined boxes."""
    first, last = x_values(result, ranges.ravel()).reshape(-1, 2).T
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


def lanes(
    document: Document, result: Result, shown: list[Lane], exact: Sequence[tuple[int, int]] = ()
) -> None:
    """Plot verdicts under their names. False is tallest, so that colour is not needed."""
    traces = []
    in_legend = set()
    is_thinned = False
    for row, lane in enumerate(shown):
        lasts, codes = lane.verdicts.runs()
        runs = np.column_stack([np.r_[0, lasts[:-1] + 1], lasts])
        true = ("untriggered", "#d0d5dd") if lane.is_untriggered else ("true", "#5cb385")
        layers = [
            (*true, runs[codes == TRUE], 0.02),
            ("unknown", "#a9b0bd", runs[codes == UNKNOWN], 0.08),
            ("false", STATUS_COLOURS[lane.level], runs[codes == FALSE], 0.19),
            ("decides it", "#1d2433", np.array(lane.deciding), 0.26),
        ]
        for name, colour, ranges, half in layers:
            if len(ranges):
                style = {"name": name, "showlegend": name not in in_legend}
                style |= {"fill": "none"} if name == "decides it" else {}
                kept = thinned(result, ranges, exact)
                is_thinned |= len(kept) < len(ranges)
                traces.append(boxes(result, kept, row - half, row + half, colour, **style))
                in_legend.add(name)
    layout = time_layout(result, exact if is_thinned else None)
    layout["meta"]["lanes"] = [
        [row - 0.27, plot_text(lane.label)] for row, lane in enumerate(shown)
    ]
    top = -1.3 if result.modes else -0.8
    layout["yaxis"] = {"range": [len(shown) - 0.6, top], "visible": False, "fixedrange": True}
    document.figure(traces, layout, height=round(80 + 34 * (len(shown) - 0.6 - top)), linked=True)


def timeline(document: Document, result: Result, outcomes: list[BatchOutcome]) -> None:
    """Plot a lane of verdicts for each requirement, as many to a plot as fit on paper."""
    first_lanes = [
        Lane(
            f"{outcome.name}: {outcome.status}",
            result.outputs[outcome.output],
            outcome.requirement.level,
            outcome.status == "untriggered",
        )
        for outcome in outcomes
    ]
    for first in range(0, len(first_lanes), LANES_A_PLOT):
        lanes(document, result, first_lanes[first : first + LANES_A_PLOT])


def posteriors(document: Document, result: Result) -> None:
    """Plot each network's watched nodes, above its evidence."""
    for network in result.program.networks:
        watched = network.watched[:MAX_PLOTTED]
        observed = network.observed[:MAX_PLOTTED]
        nodes = {node for variable in watched for node in variable.nodes}
        nodes |= {variable.node for variable in observed}
        series = envelopes(result, nodes, POINTS)
        traces = []
        for name, states, beliefs, _ in watched:
            # Of two states, the one that is less likely at first is the news.
            first = [series[node].values[0] for node in beliefs]
            shown = [int(first[1] <= first[0])] if len(states) == 2 else range(len(states))
            traces += [line(result, series[beliefs[i]], f"{name} = {states[i]}") for i in shown]
        y_axis: dict[str, Any] = {"title": {"text": "probability"}, "range": [-0.03, 1.03]}
        layout: dict[str, Any] = time_layout(result, ()) | {"yaxis": y_axis}
        document.figure(traces, layout, height=280, linked=True)
        traces = []
        ticks = []
        labels = []
        for row, (name, states, node, _) in enumerate(observed):
            levels = -row - np.arange(len(states)) * 0.55 / max(1, len(states) - 1)
            steps, seen = series[node]
            heights = Series(steps, np.interp(seen, np.arange(len(states)), levels))
            traces.append(line(result, heights, name, line={"color": "#475467", "width": 1.2}))
            ticks += levels.tolist()
            labels += [plot_text(f"{name} = {state}") for state in states]
        y_axis = {"tickvals": ticks, "showticklabels": False, "range": [0.2 - len(observed), 0.6]}
        layout = time_layout(result) | {"yaxis": y_axis, "showlegend": False}
        layout["meta"]["lanes"] = list(zip(ticks, labels, strict=True))
        if ticks:
            document.figure(traces, layout, height=90 + 22 * len(ticks), linked=True)
        if max(len(network.watched), len(network.observed)) > MAX_PLOTTED:
            document.text(f"Only the first {MAX_PLOTTED} nodes of each kind are drawn.")
    document.text(
        "The lower plot is the evidence that the network was given. In a gap, it had none."
    )


def expectations(document: Document, result: Result, violations: Iterable[Violation]) -> None:
    """Plot each signal that these violations show beside its NAME_expected, as a detector has."""
    nodes = {s.name: s.node for part in result.program.subformulas for s in part.shown}
    shown = (
        name for violation in violations for cause in violation.causes for name in cause.values
    )
    names = [name for name in dict.fromkeys(shown) if f"{name}_expected" in nodes][:MAX_SIGNALS]
    if not names:
        return
    pairs = {name: (nodes[name], nodes[f"{name}_expected"]) for name in names}
    series = envelopes(result, {node for pair in pairs.values() for node in pair}, POINTS)
    for name, pair in pairs.items():
        traces = [
            line(result, series[node], label, line={"width": 1.2, "color": colour})
            for node, label, colour in zip(pair, ("measured", "expected"), PALETTE, strict=False)
        ]
        layout = time_layout(result, ()) | {"yaxis": {"title": {"text": plot_text(name)}}}
        document.figure(traces, layout, height=250, linked=True)
