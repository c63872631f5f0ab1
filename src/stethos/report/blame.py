"""The description of a `Blame`. A page draws observed and repaired runs side by side."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from stethos._base.document import Document, counted, plot_text
from stethos.blame import Blame, Breach, PropertyViolation, Run, SpanBreach
from stethos.events import Event
from stethos.report.blame_wording import Wording
from stethos.report.style import PALETTE, STATUS_COLOURS

MAX_ROWS = 200
MAX_LINES = 8
MAX_DESIGN_EVENTS = 30
MAX_CLEARED = 5
MAX_LABELLED = 40

_MARKS = {
    "as logged": ("circle", "#667085"),
    "breach": ("diamond", STATUS_COLOURS["fail"]),
    "missing, at its deadline": ("x", STATUS_COLOURS["fail"]),
    "moved or new": ("circle", PALETTE[0]),
    "assumed": ("circle-open", PALETTE[0]),
}
_Panel = tuple[str, list[tuple[Event, str]]]  # a title, and each event with its mark


def describe_blame(result: Blame, log_name: str, explain: int = 3) -> Document:
    """The culprits, with the evidence for each property's first `explain` violations."""
    words = Wording(result)
    document = Document(f"Blame: {log_name}", words.summary())
    document.items(words.notes())
    document.page_only(Document.items, result.warnings)
    if result.faulty:
        document.table(*words.components())
    shown = result.first_violations(explain)
    for violation in shown:
        document.heading(words.violation(violation))
        document.terminal_only(_evidence_lines, words, violation)
        document.page_only(_evidence_plots, words, violation, result.unit)
    if more := len(result.violations) - len(shown):
        document.text(f"Violations not shown: {more:,}. --explain N shows N of each property.")
    if not shown:
        document.terminal_only(Document.items, _some(list(map(words.breach, result.breaches))))
    document.page_only(_lists, words, result)
    if result.design:
        document.heading("The design")
    for check in result.design:
        document.text(words.design(check))
        if check.run:
            lines = _some(list(map(words.event, check.run)), MAX_DESIGN_EVENTS)
            document.terminal_only(Document.code, "\n".join(lines))
            marked = [(event, "moved or new") for event in check.run]
            document.page_only(_draw, words, [("Correct components", marked)], result.unit)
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


def _lists(document: Document, words: Wording, result: Blame) -> None:
    if len(result.violations) > 1:
        document.heading("All violations")
        rows = [[words.violation(v), words.verdict(v)] for v in result.violations[:MAX_ROWS]]
        document.table(["violation", "verdict"], rows)
        _rest(document, len(result.violations))
    if result.breaches:
        document.heading("All breaches of contract")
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
        document.text(f"{counted(count - MAX_ROWS, 'more row')} can be had with --json.")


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
    for run in runs:
        document.heading(words.run(run), 3)
        for line in words.assumption(run):
            document.text(line)
        rerun = "Rerun", _rerun(run, evidence.observed)
        _draw(document, words, [observed, rerun], unit, violation)
    if not runs:
        _draw(document, words, [observed], unit, violation)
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


def _deadline_line(x: float, axis: str, bottom: float) -> dict[str, Any]:
    return {
        "x": [x, x],
        "y": [-1, bottom],
        "xaxis": axis,
        "mode": "lines",
        "line": {"color": STATUS_COLOURS["fail"], "dash": "dash", "width": 1.5},
        "hoverinfo": "skip",
        "name": "deadline",
        "legendgroup": "deadline",
    }


def _draw(
    document: Document,
    words: Wording,
    panels: list[_Panel],
    unit: str | None,
    violation: PropertyViolation | None = None,
) -> None:
    legend = violation is not None
    events = sorted((event for _, own in panels[::-1] for event, _ in own), key=lambda e: e.time)
    lanes = {name: i for i, name in enumerate(dict.fromkeys(logged.component for logged in events))}
    # A component's events are stacked within its lane, so that near ones do not hide each other.
    names = sorted(dict.fromkeys(logged[1:3] for logged in events), key=lambda name: lanes[name[0]])
    rows = {name: i + 0.6 * lanes[name[0]] for i, name in enumerate(names)}
    start = events[0].time
    deadlines = [_deadlines(violation, own) for _, own in panels]
    last = max([events[-1].time, *(time for times in deadlines for time in times)])
    length = float(last - start) or 1.0
    traces = []
    in_legend = set()
    for i, (_, own) in enumerate(panels):
        for mark, (symbol, colour) in _MARKS.items():
            if not (chosen := [event for event, its_mark in own if its_mark == mark]):
                continue
            x = [float(event.time - start) for event in chosen]
            traces.append(
                {
                    "x": x,
                    "y": [rows[event[1:3]] for event in chosen],
                    "xaxis": f"x{i + 1}" if i else "x",
                    "mode": "markers+text" if len(own) <= MAX_LABELLED else "markers",
                    "marker": {"symbol": symbol, "color": colour, "size": 10},
                    "text": [plot_text(event.event) for event in chosen],
                    "textposition": [
                        f"middle {'left' if at > length / 2 else 'right'}" for at in x
                    ],
                    "textfont": {"size": 11},
                    "hovertext": [plot_text(words.event(event)) for event in chosen],
                    "hoverinfo": "text",
                    "name": mark,
                    "legendgroup": mark,
                    "showlegend": legend and mark not in in_legend,
                }
            )
            in_legend.add(mark)
    spans = [[y for name, y in rows.items() if name[0] == lane] for lane in lanes]
    bottom = max(rows.values()) + 0.7
    layout: dict[str, Any] = {
        "showlegend": legend,
        "margin": {"t": 30, "b": 66, "r": 10},
        "yaxis": {
            "tickvals": [(span[0] + span[-1]) / 2 for span in spans],
            "ticktext": [plot_text(lane) for lane in lanes],
            "range": [bottom, -0.7],
            "showgrid": False,
        },
        "shapes": [],
    }
    for i, (title, _) in enumerate(panels):
        left = i / len(panels) + 0.01
        right = (i + 1) / len(panels) - 0.01
        layout[f"xaxis{i + 1}" if i else "xaxis"] = {
            "domain": [left, right],
            "range": [-0.04 * length, 1.04 * length],
            "title": {"text": f"<b>{title}</b><br>{unit or 'time'} after {words.time(start)}"},
            "anchor": "y",
            "gridcolor": "#e2e5eb",
            "zeroline": False,
        } | ({"matches": "x"} if i else {})
        band = {"type": "rect", "xref": "paper", "x0": left, "x1": right, "layer": "below"}
        band |= {"fillcolor": "rgba(102, 112, 133, 0.08)", "line": {"width": 0}}
        layout["shapes"] += [band | {"y0": span[0] - 0.6, "y1": span[-1] + 0.6} for span in spans]
        for time in deadlines[i]:
            line = _deadline_line(float(time - start), f"x{i + 1}" if i else "x", bottom)
            traces.append(line | {"showlegend": "deadline" not in in_legend})
            in_legend.add("deadline")
    document.figure(
        traces, layout, height=110 + round((bottom + 0.7) * (20 if bottom < 30 else 11))
    )
