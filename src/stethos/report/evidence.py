"""A section of a page for each requirement: its violations, its parts' verdicts, its signals."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from stethos._base.document import Document, Link, counted, plot_text
from stethos._base.options import option
from stethos.monitor import BatchOutcome, Result, Violation, wording
from stethos.monitor.evidence.series import Series, Verdicts, envelopes, subformula_verdicts
from stethos.report import monitor_plots as plots
from stethos.report.monitor_plots import Panel, panels_of
from stethos.report.style import PALETTE, STATUS_COLOURS
from stethos.runtime.program import Subformula
from stethos.trace.trace import Samples

MAX_EXPLAINED = 50
MAX_LISTED = 1000
MAX_LANES = 12
MAX_WITH_PLOTS = 200
OUT_OF_REACH = 1000  # times the size of a quantity and of its least limit

EXACT_STEPS = 150
"""A plot keeps every sample for this long before and after an explained violation begins."""


class _Section(NamedTuple):
    outcome: BatchOutcome
    violations: list[Violation]  # the worst first
    parts: list[Subformula]
    panels: list[Panel]
    exact: list[tuple[int, int]]


def link_to(result: Result, outcome: BatchOutcome, text: str, step: int | None = None) -> Link:
    """A link to a requirement's section, zoomed to this step or else to its worst violation."""
    if step is None and outcome.counts.false:
        step = _worst_step(result, outcome)
    zoom = (
        None
        if step is None
        else plots.x_range(result, *_round(result, step, _reach(result, outcome)))
    )
    return Link(text, f"#{anchor_of(outcome.output)}", zoom)


def describe_evidence(
    document: Document,
    result: Result,
    outcomes: list[BatchOutcome],
    explained: int | None,
    on_paper: int,
) -> None:
    """Add a section for each outcome, of which so many print. Later violations are folded."""
    most = max(MAX_EXPLAINED, explained or 0)
    violations = result.explain_ranges({o.name: _worst_first(result, o, most) for o in outcomes})
    sections = [_section(result, outcome, violations[outcome.name]) for outcome in outcomes]
    plotted = sections[:MAX_WITH_PLOTS]
    exact: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for section in plotted:
        for node in (node for panel in section.panels for node in panel.nodes):
            exact[node] += section.exact
    series = envelopes(result, exact, plots.POINTS, exact)
    references = {part.reference for section in plotted for part in section.parts[:MAX_LANES]}
    verdicts = subformula_verdicts(result, references)
    for position, section in enumerate(sections):
        if position >= MAX_WITH_PLOTS:
            _words(document, result, section, explained)
            document.text(f"Only the first {MAX_WITH_PLOTS} requirements have plots.")
        elif position < on_paper:
            _whole(document, result, section, explained, series, verdicts)
        else:
            document.on_screen(_whole, result, section, explained, series, verdicts)


def _whole(
    document: Document,
    result: Result,
    section: _Section,
    explained: int | None,
    series: dict[int, Series],
    verdicts: Mapping[int, Verdicts],
) -> None:
    _words(document, result, section, explained)
    for panel in section.panels:
        _signal(document, result, section, panel, series)
    plots.expectations(document, result, section.violations[:1])
    _lanes(document, result, section, verdicts)


def anchor_of(output: int) -> str:
    """That of the section of the requirement with this output."""
    return f"requirement-{output}"


def _worst_step(result: Result, outcome: BatchOutcome) -> int:
    """Where the worst value is in a violation, its step, and else the start of the longest."""
    firsts, lasts = outcome.ranges.T
    worst = result.worst.get(outcome.name)
    if worst and ((firsts <= worst.step) & (worst.step <= lasts)).any():
        return worst.step
    return int(firsts[np.argmax(lasts - firsts)])


def _worst_first(result: Result, outcome: BatchOutcome, most: int) -> Samples:
    ranges = outcome.ranges
    if not len(ranges):
        return ranges
    worst = int(np.searchsorted(ranges[:, 1], _worst_step(result, outcome)))
    return ranges[[worst, *(i for i in range(min(most, len(ranges))) if i != worst)]]


def _reach(result: Result, outcome: BatchOutcome) -> tuple[int, int]:
    """How many steps back and ahead the requirement's own windows look."""
    parts = _parts(result, outcome.requirement.subformula)
    spans = [(part.op in "OHST", part.window[1]) for part in parts if part.window[1] < result.steps]
    back, ahead = (
        max((n for is_past, n in spans if is_past == past), default=0) for past in (True, False)
    )
    return back, ahead


def _round(result: Result, step: int, reach: tuple[int, int] = (0, 0)) -> tuple[int, int]:
    return max(0, step - reach[0] - EXACT_STEPS), min(
        result.steps - 1, step + reach[1] + EXACT_STEPS
    )


def _section(result: Result, outcome: BatchOutcome, violations: list[Violation]) -> _Section:
    steps = [violation.first for violation in violations]
    steps += [_worst_step(result, outcome)] if violations else []
    # The first reason of each violation comes before the second of any.
    ranked = sorted(
        (rank, at, c) for at, v in enumerate(violations) for rank, c in enumerate(v.causes)
    )
    blamed = {cause.formula: cause.holds for _, _, cause in ranked}
    parts = _parts(result, outcome.requirement.subformula)
    # Its own come last, since a part of its other level has the same text.
    by_text = {part.text: part for part in (*result.program.subformulas, *parts)}
    panels = panels_of(result, outcome, [(by_text[text], holds) for text, holds in blamed.items()])
    if len(parts) > MAX_LANES:
        # The insides of definitions give way to what the requirement itself says.
        written = outcome.requirement.text
        parts[1:] = [part for part in parts[1:] if part.text in blamed or part.text in written]
    if len(parts) > MAX_LANES:
        parts[1:] = sorted(parts[1:], key=lambda part: part.text not in blamed)
    is_split = bool(violations) and len(parts) > 1
    exact = [_round(result, step) for step in steps]
    return _Section(outcome, violations, parts if is_split else [], panels, exact)


def _parts(result: Result, root: int) -> list[Subformula]:
    """A formula and its parts, as they are read."""
    by_position: dict[int, Subformula] = {}
    waiting = [root]
    while waiting:
        position = waiting.pop()
        if position not in by_position:
            by_position[position] = result.program.subformulas[position]
            waiting += by_position[position].parts[::-1]
    return list(by_position.values())


def _words(document: Document, result: Result, section: _Section, explained: int | None) -> None:
    outcome = section.outcome
    document.heading(f"{outcome.name}: {outcome.status}", anchor=anchor_of(outcome.output))
    summary = [outcome.requirement.title, wording.verdict(outcome)]
    if worst := result.worst.get(outcome.name):
        when = wording.span(result, worst.step, worst.step)
        summary.append(f"at its worst, {worst.quantity} is {worst_text(result, outcome)} at {when}")
    document.items(f"{text[0].upper()}{text[1:]}" for text in summary if text)
    shown = section.violations[:explained]
    lines = [line for violation in shown for line in wording.explanation(result, violation)]
    if outcome.violation_count > 1 and lines:
        lines[0] += ", the worst"
    document.code("\n".join([outcome.requirement.text, "", *lines]).rstrip())
    if more := outcome.violation_count - len(shown):
        document.folded(f"and {more:,} more", _others, result, section, len(shown))


def _others(document: Document, result: Result, section: _Section, shown: int) -> None:
    outcome = section.outcome
    explained = {violation.first: violation for violation in section.violations}
    above = {violation.first for violation in section.violations[:shown]}
    listed = [span for span in outcome.ranges[:MAX_LISTED].tolist() if span[0] not in above]
    rows = []
    for first, last in listed:
        causes = explained[first].causes if first in explained else []
        why = "; ".join(wording.cause(result, cause) for cause in causes)
        rows.append([link_to(result, outcome, wording.span(result, first, last), first), why])
    document.table(["When", "Why"], rows)
    if outcome.violation_count > len(explained):
        document.text(
            f"The first {len(explained)} are explained; {option('explain')} asks for more."
        )
    if left := outcome.violation_count - shown - len(listed):
        document.text(f"JSON lists the other {left:,}.")


def _lanes(
    document: Document, result: Result, section: _Section, verdicts: Mapping[int, Verdicts]
) -> None:
    parts = section.parts[:MAX_LANES]
    if not parts:
        return
    causes = section.violations[0].causes
    lanes = [
        plots.Lane(
            part.text,
            verdicts[part.reference],
            deciding=[(cause.first, cause.last) for cause in causes if cause.formula == part.text],
        )
        for part in parts
    ]
    plots.lanes(document, result, lanes, _joined(section.exact))
    if more := len(_parts(result, section.outcome.requirement.subformula)) - len(parts):
        document.text(f"Not drawn: {counted(more, 'further part')}, such as those of definitions.")


def _signal(
    document: Document, result: Result, section: _Section, panel: Panel, series: dict[int, Series]
) -> None:
    """One quantity with its limits, and the violations shaded."""
    style = {"width": 1.3, "color": PALETTE[0], "shape": "hv" if panel.states else "linear"}
    traces = [plots.line(result, series[panel.node], panel.name, line=style)]
    for limit in panel.limits:
        dash = "dash" if limit.level == "fail" else "dot"
        dashed = {"dash": dash, "width": 1.3, "color": STATUS_COLOURS[limit.level]}
        bound = _in_scale(series[limit.node], series[panel.node])
        traces.append(plots.line(result, bound, limit.label(bound.values), line=dashed))
    outcome = section.outcome
    exact = _joined(section.exact)
    if len(outcome.ranges):
        colour = STATUS_COLOURS[outcome.status]
        shade = {"yaxis": "y2", "opacity": 0.2, "name": "violation", "showlegend": True}
        shaded = plots.thinned(result, outcome.ranges, exact)
        traces.append(plots.boxes(result, shaded, 0, 1, colour, **shade))
    deciding = [
        (c.first, c.last) for v in section.violations[:1] for c in v.causes if c.first < c.last
    ]
    if deciding and panel.limits:
        outline = {"yaxis": "y2", "fill": "none", "name": "decides it", "showlegend": True}
        traces.append(plots.boxes(result, np.array(deciding), 0.01, 0.99, "#1d2433", **outline))
    shading = {"overlaying": "y", "range": [0, 1], "visible": False, "fixedrange": True}
    layout = plots.time_layout(result, exact) | {"yaxis2": shading}
    is_limited = any(measure.text == panel.name for measure in outcome.requirement.measures)
    if panel.states:
        codes = np.unique(series[panel.node].values)
        seen = (
            [0, 1]
            if len(panel.states) == 2
            else codes[np.isfinite(codes)].astype(int).tolist()[:MAX_LANES]
        )
        labels = [plot_text(panel.states[code]) for code in seen]
        layout["yaxis"] = {
            "tickvals": seen,
            "ticktext": labels,
            "range": [min(seen, default=0) - 0.2, max(seen, default=0) + 0.5],
        }
    elif is_limited and (unit := wording.unit_of(outcome)):
        layout["yaxis"] = {"title": {"text": unit}}
    document.figure(traces, layout, height=150 if len(panel.states) == 2 else 230, linked=True)
    if np.isinf(series[panel.node].values).any():
        document.text(f"Where {panel.name} is infinite, its line has a gap.")


def _in_scale(limit: Series, quantity: Series) -> Series:
    """A limit with gaps where it is lifted out of reach, which would flatten the quantity."""
    sizes = np.abs(limit.values)
    scale = np.fmax(np.fmin.reduce(sizes), np.fmax.reduce(np.abs(quantity.values))) or np.inf
    return Series(limit.steps, np.where(sizes > OUT_OF_REACH * scale, np.nan, limit.values))


def _joined(ranges: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    joined: list[tuple[int, int]] = []
    for first, last in sorted(ranges):
        if joined and first <= joined[-1][1]:
            first = joined.pop()[0]
        joined.append((first, last))
    return joined


def worst_text(result: Result, outcome: BatchOutcome) -> str:
    """As in "9.5 V (at least 10.5 V)", or nothing where no quantity has a limit."""
    extreme = result.worst.get(outcome.name)
    return wording.worst(extreme, wording.unit_of(outcome)) if extreme else ""
