"""What a journal holds, as a result and as the night's page."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from stethos._base.document import Cell, Document, Link, counted, plot_text
from stethos._base.status import exit_status
from stethos.trace.time.calendar import utc_text
from stethos.watch.journal import Entry, Journal

MAX_DESCRIBED = 50  # incidents with a section of their own on the page
MAX_PLOTTED_SIGNALS = 4


class Unwatched(NamedTuple):
    """The time between two runs."""

    start: str
    end: str
    seconds: float
    cause: str  # "stopped", or "lost" after a kill, a crash or a power cut


def unwatched(journal: Journal) -> list[Unwatched]:
    """The gaps between a journal's runs."""
    return [
        Unwatched(utc_text(a), utc_text(b), round(b - a, 3), "stopped" if has_stopped else "lost")
        for (_, a, has_stopped), (b, _, _) in pairwise(journal.runs())
    ]


@dataclass
class History:
    """A journal's incidents, oldest first, and the times that it did not watch."""

    journal: str
    incidents: list[Entry]
    unwatched: list[Unwatched]
    watched_until: str | None
    warnings: list[str]
    exit_status: int

    @classmethod
    def of(cls, journal: Journal) -> "History":
        """All of it. It is all clear only after runs without a gap, the last of them covered."""
        incidents = journal.entries()
        gaps = unwatched(journal)
        runs = journal.runs()
        warnings = []
        if dropped := journal.fact("dropped"):
            warnings.append(f"the journal was full, and dropped {counted(dropped, 'old incident')}")
        is_stale = any(entry.level == "stale" for entry in incidents)
        status = exit_status(
            has_finding=any(entry.level == "fail" for entry in incidents),
            is_covered=bool(journal.fact("is_covered")) and not (gaps or is_stale or dropped),
        )
        until = utc_text(runs[-1][1]) if runs else None
        return cls(journal.name, incidents, gaps, until, warnings, status)

    def to_json(self) -> dict[str, Any]:
        """What `stethos watch --json` prints."""
        return {
            "incidents": [entry.to_json() for entry in self.incidents],
            "unwatched": [gap._asdict() for gap in self.unwatched],
            "watched_until": self.watched_until,
            "warnings": self.warnings,
        }


def describe_history(history: History) -> Document:
    """The incidents in a table and, on a page, each of the latest with its evidence."""
    document = Document(f"Incidents in {history.journal}")
    incidents = history.incidents
    if incidents:
        still_open = sum(entry.end is None for entry in incidents)
        unseen = sum(entry.acknowledged is None for entry in incidents)
        total = counted(len(incidents), "incident")
        document.answer(f"{total}: {still_open:,} open, and {unseen:,} not acknowledged")
        described = {entry.id for entry in incidents[-MAX_DESCRIBED:]}
        header = ["name", "level", "state", "opened", "closed", "what"]
        document.table(header, [_row(entry, entry.id in described) for entry in incidents])
    elif history.exit_status:
        document.answer("No incident, but not all was watched or could be judged")
    else:
        document.answer("No incident")
    document.text(f"Last watched at {history.watched_until}.")
    if history.unwatched:
        document.heading("Not watched")
        document.table(["from", "to", "seconds", "the run was"], history.unwatched)
    document.page_only(_describe_incidents, history)
    return document


def _row(entry: Entry, is_linked: bool) -> list[Cell]:
    shown = entry.to_json()
    name = Link(entry.name, f"#incident-{entry.id}") if is_linked else entry.name
    return [name, entry.level, entry.state, shown["opened"], shown["closed"], entry.explanation]


def _describe_incidents(document: Document, history: History) -> None:
    journal = Journal(history.journal)
    try:
        for entry in history.incidents[-MAX_DESCRIBED:]:
            _describe_incident(document, entry, journal.evidence(entry.id))
    finally:
        journal.close()


def _describe_incident(document: Document, entry: Entry, evidence: dict[str, Any]) -> None:
    shown = entry.to_json()
    document.heading(f"{entry.name}, from {shown['opened']}", anchor=f"incident-{entry.id}")
    document.text(entry.explanation)
    keys = ("level", "first", "worst", "present", "count", "closed", "acknowledged")
    header = [key for key in keys if shown[key] is not None]
    document.table(header, [[shown[key] for key in header]])
    if candidates := shown.get("candidates"):
        rows = [[_pairs(c["faults"], " is "), c["weight"]] for c in candidates]
        document.table(["diagnosis", "weight"], rows)
    if plan := shown.get("plan"):
        document.text("The plan, which was not sent:")
        document.code("\n".join(f"{n}. {_pairs(step, ' = ')}" for n, step in enumerate(plan, 1)))
    if shown.get("reason"):
        document.text(shown["reason"])
    for signal in entry.signals[:MAX_PLOTTED_SIGNALS]:
        _plot(document, entry, signal, [w for w in evidence.values() if signal in w["signals"]])


def _pairs(values: dict[str, Any], between: str) -> str:
    return ", ".join(f"{name}{between}{value}" for name, value in values.items())


def _plot(document: Document, entry: Entry, signal: str, windows: list[dict[str, Any]]) -> None:
    if not any(window["times"] for window in windows):
        return
    traces = [
        {
            "x": [utc_text(moment)[:-1] for moment in window["times"]],
            "y": [plot_text(v) if isinstance(v, str) else v for v in window["signals"][signal]],
            "mode": "lines",
            "line": {"width": 1.2, "color": "#0072b2"},
            "hoverinfo": "x+y",
        }
        for window in windows
    ]
    end = min(entry.end or entry.last, max(window["times"][-1] for window in windows))
    band = {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "layer": "below", "opacity": 0.15}
    band |= {"x0": utc_text(entry.start)[:-1], "x1": utc_text(end)[:-1], "fillcolor": "#d55e00"}
    layout = {"xaxis": {"title": {"text": "UTC"}}, "yaxis": {"title": {"text": plot_text(signal)}}}
    document.figure(traces, layout | {"shapes": [band], "showlegend": False}, height=220)
