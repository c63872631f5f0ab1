"""The description of a `Blame`. A page draws the observed run above the repaired ones."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from stethos._base.document import Document, Link, counted, plot_text
from stethos._base.options import option
from stethos.blame import Blame, Breach, PropertyViolation, Run, SpanBreach
from stethos.events import Event
from stethos.report.blame_wording import Wording
from stethos.report.style import PALETTE, STATUS_COLOURS

MAX_ROWS = 200
MAX_LINES = 8
MAX_DESIGN_EVENTS = 30
MAX_CLEARED = 5
MAX_LABELLED = 40
MAX_LABEL = 26

_MARKS = {
    "as logged": ("circle", "#667085"),
    "breach": ("diamond", STATUS_COLOURS["fail"]),
    "missing, at its deadline": ("x", STATUS_COLOURS["fail"]),
    "moved or new": ("circle", PALETTE[0]),
    "assumed": ("circle-open", PALETTE[0]),
}
_Panel = tuple[str, list[tuple[Event, str]]]  # a title, and each event with its mark


class _Scale(NamedTuple):
    """What the plots of one violation share, so that they can be compared."""

    events: list[Event]
    deadline: Fraction
    unit: str | None


def describe_blame(result: Blame, log_name: str, explain: int = 3) -> Document:
    """The culprits, with the evidence for each property's first `explain` violations."""
    words = Wording(result)
    document = Document(f"Blame: {log_name}", words.summary())
    document.items(words.notes())
    document.page_only(Document.items, result.warnings)
    shown = result.first_violations(explain)
    anchors = {id(violation): f"violation-{n}" for n, violation in enumerate(shown, 1)}
    # A name leads to the first violation that it is blamed for, or else to its breaches.
    firsts = {name: anchors[id(v)] for v in reversed(shown) for name in v.blamed}
    if result.faulty:
        header, rows = words.components()
        links = [Link(name, f"#{firsts.get(name, 'breaches')}") for name in result.ranking]
        document.table(header, ([link, *row[1:]] for link, row in zip(links, rows, strict=True)))
    for violation in shown:
        anchor = anchors[id(violation)]
        names = [name for name in violation.blamed if firsts[name] == anchor]
        document.heading(words.violation(violation), anchor=anchor, names=names)
        document.terminal_only(_evidence_lines, words, violation)
        document.page_only(_evidence_plots, words, violation, result.unit)
    if more := len(result.violations) - len(shown):
        advice = f"{option('explain', 'N')} shows N of each property"
        document.text(f"Violations not shown: {more:,}. {advice}.")
    if not shown:
        document.terminal_only(Document.items, _some(list(map(words.breach, result.breaches))))
    document.page_only(_lists, words, result, anchors)
    if result.design:
        document.heading("The design")
    for check in result.design:
        document.text(words.design(check))
        if check.run:
            lines = _some(list(map(words.event, check.run)), MAX_DESIGN_EVENTS)
            document.terminal_only(Document.code, "\n".join(lines))
            marked = [(event, "moved or new") for event in check.run]
            scale = _Scale(list(check.run), check.run[-1].time, result.unit)
            document.page_only(_draw, words, ("Correct components", marked), scale)
    return document


def _evidence_lines(document: Document, words: Wording, violation: PropertyViolation) -> None:
    evidence = violation.evidence
    lines = [
        words.requirement(violation),
        words.verdict(violation),
        *_some(list(map(words.breach, evidence.breaches))),
    ]
    for run in evidence.repaired[:1] or filter(None, [evidence.design]):
        lines.append(words.run(run))
        lines += [f"  {change}" for change in _some(words.changes(evidence, run))]
        lines += words.assumption(run)
    lines += _some([words.run(run) for run in evidence.cleared])
    document.code("\n".join(lines))


def _some(lines: list[str], most: int = MAX_LINES) -> list[str]:
    return lines if len(lines) <= most + 1 else [*lines[:most], f"and {len(lines) - most:,} more"]


def _lists(document: Document, words: Wording, result: Blame, anchors: dict[int, str]) -> None:
    if len(result.violations) > 1:
        document.heading("All violations")
        rows = []
        for violation in result.violations[:MAX_ROWS]:
            text, anchor = words.violation(violation), anchors.get(id(violation))
            rows.append([Link(text, f"#{anchor}") if anchor else text, words.verdict(violation)])
        document.table(["violation", "verdict"], rows)
        _rest(document, len(result.violations))
    if result.breaches:
        document.heading("All breaches of contract", anchor="breaches")
        document.table(
            ["component", "breach", "key"],
            (
                [breach.component, words.breach(breach), event.key if event else None]
                for breach in result.breaches[:MAX_ROWS]
                for event in [breach.trigger or breach.response]
            ),
        )
        _rest(document, len(result.breaches))


def _rest(document: Document, count: int) -> None:
    if count > MAX_ROWS:
        document.text(f"{counted(count - MAX_ROWS, 'more row')} can be had as JSON.")


def _evidence_plots(
    document: Document, words: Wording, violation: PropertyViolation, unit: str | None
) -> None:
    evidence = violation.evidence
    document.text(words.requirement(violation))
    document.text(words.verdict(violation))
    document.items(map(words.breach, evidence.breaches[:MAX_ROWS]))
    observed = "Observed", _observed(evidence.observed, evidence.breaches)
    breached = {breach.component for breach in evidence.breaches}
    cleared = [run for run in evidence.cleared if breached.intersection(run.repaired)]
    runs = [*evidence.repaired, *filter(None, [evidence.design]), *cleared[:MAX_CLEARED]]
    events = [event for event, _ in observed[1]] + [event for run in runs for event in run.events]
    scale = _Scale(events, max(violation.deadlines, default=violation.at.time), unit)
    _draw(document, words, observed, scale, violation)
    for run in runs:
        document.heading(words.run(run), 3)
        for line in words.assumption(run):
            document.text(line)
        _draw(document, words, ("Rerun", _rerun(run, evidence.observed)), scale, violation)
    if others := [run.repaired[0] for run in evidence.cleared if run not in runs]:
        document.text(f"Also cleared of this violation: {', '.join(others)}.")


def _observed(
    events: Sequence[Event], breaches: Sequence[Breach | SpanBreach]
) -> list[tuple[Event, str]]:
    wrong = {breach.response for breach in breaches}
    marked = [(event, "breach" if event in wrong else "as logged") for event in events]
    for breach in breaches:
        if isinstance(breach, SpanBreach):
            continue
        _, kind, rule, trigger, _ = breach
        if kind == "missing" and rule and trigger:
            due = Event(trigger.time + rule.most, *rule.response, trigger.key)
            marked.append((due, "missing, at its deadline"))
    return marked


def _rerun(run: Run, observed: Sequence[Event]) -> list[tuple[Event, str]]:
    marks = dict.fromkeys(observed, "as logged") | dict.fromkeys(run.assumed, "assumed")
    return [(event, marks.get(event, "moved or new")) for event in run.events]


def _deadlines(
    violation: PropertyViolation | None, marked: list[tuple[Event, str]]
) -> list[Fraction]:
    """A violation's deadlines in one panel. They move with its event, if a rerun moves that."""
    if violation is None:
        return []
    at = violation.at
    times = [event.time for event, _ in marked if event[1:] == at[1:]]
    if at.time in times:
        return list(violation.deadlines)
    return [due - at.time + times[0] for due in violation.deadlines] if len(times) == 1 else []


def _deadline_line(x: float, bottom: float) -> dict[str, Any]:
    return {
        "x": [x, x],
        "y": [-1, bottom],
        "mode": "lines",
        "line": {"color": STATUS_COLOURS["fail"], "dash": "dash", "width": 1.5},
        "hoverinfo": "skip",
        "name": "deadline",
        "legendgroup": "deadline",
    }


def _draw(
    document: Document,
    words: Wording,
    panel: _Panel,
    scale: _Scale,
    violation: PropertyViolation | None = None,
) -> None:
    """A lane has its name inside it, so that a phone's whole width shows time."""
    title, marked = panel
    events = sorted(scale.events, key=lambda event: event.time)
    lanes = list(dict.fromkeys(event.component for event in events))
    names = sorted(dict.fromkeys(event[1:3] for event in events), key=lambda n: lanes.index(n[0]))
    rows = {name: i + 1.2 * (lanes.index(name[0]) + 1) for i, name in enumerate(names)}
    start = events[0].time
    deadlines = _deadlines(violation, marked)
    length = float(max(events[-1].time, scale.deadline, *deadlines) - start) or 1.0
    bottom = max(rows.values()) + 0.7
    traces: list[dict[str, Any]] = []
    for mark, (symbol, colour) in _MARKS.items():
        if not (chosen := [event for event, its_mark in marked if its_mark == mark]):
            continue
        x = [float(event.time - start) for event in chosen]
        traces.append(
            {
                "x": x,
                "y": [rows[event[1:3]] for event in chosen],
                "mode": "markers+text" if len(marked) <= MAX_LABELLED else "markers",
                "marker": {"symbol": symbol, "color": colour, "size": 10},
                "text": [plot_text(_shortened(event.event)) for event in chosen],
                "textposition": [f"middle {'left' if at > length / 2 else 'right'}" for at in x],
                "textfont": {"size": 11},
                "hovertext": [plot_text(words.event(event)) for event in chosen],
                "hoverinfo": "text",
                "name": mark,
            }
        )
    for number, time in enumerate(deadlines):
        traces.append(_deadline_line(float(time - start), bottom) | {"showlegend": not number})
    extents = [[y for name, y in rows.items() if name[0] == lane] for lane in lanes]
    band = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "layer": "below"}
    band |= {"fillcolor": "rgba(102, 112, 133, 0.08)", "line": {"width": 0}}
    label = {"xref": "paper", "x": 0, "xanchor": "left", "showarrow": False}
    layout = {
        "showlegend": violation is not None,
        "margin": {"t": 30, "b": 46, "l": 10, "r": 10},
        "xaxis": {
            "range": [-0.04 * length, 1.04 * length],
            "title": {"text": f"<b>{title}</b>: {scale.unit or 'time'} after {words.time(start)}"},
            "zeroline": False,
        },
        "yaxis": {"range": [bottom, -0.4], "visible": False},
        "shapes": [band | {"y0": ys[0] - 1.4, "y1": ys[-1] + 0.6} for ys in extents],
        "annotations": [
            label | {"y": ys[0] - 0.9, "text": f"<b>{plot_text(lane)}</b>"}
            for lane, ys in zip(lanes, extents, strict=True)
        ],
    }
    document.figure(traces, layout, height=100 + round(bottom * (20 if bottom < 30 else 13)))


def _shortened(name: str) -> str:
    """The end of a name tells most, and a label may have only half a phone's width."""
    return name if len(name) <= MAX_LABEL else f"…{name[1 - MAX_LABEL :]}"
