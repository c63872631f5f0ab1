"""The descriptions of a diagnosis and of a plan. An engine describes its own details."""

import math
from collections.abc import Sequence
from itertools import pairwise

from stethos._base.document import Cell, Document, TableBlock, counted, listed, plot_text
from stethos.diagnosis.findings import Findings, ObservedCounts
from stethos.diagnosis.recovery import Recovery
from stethos.system import STEP, Candidate
from stethos.system.describer import Describer, brief, shown_time, sizes_of, time_label, time_text
from stethos.system.labels import UNKNOWN

MAX_PLOTTED = 20
MAX_NAMED = 3
MAX_IN_CELL = 6
MAX_INCIDENTS = 30

_WEIGHT = (
    "A weight is a candidate's share of the belief, from 0 to 1. It compares the faults that the "
    "diagnoser knows of, and is no chance of being right if the true one is not among them."
)


def describe_findings(findings: Findings) -> Document:
    """The candidates and the engine's details and, on a page, how they came about."""
    describer = findings.describer
    document = Document(f"{findings.system}: {findings.scenario.name}", _headline(findings))
    if findings.detected and _has_names(findings):
        document.page_only(Document.answer, _likeliest(findings))
    if not findings.detected and findings.observed.readings:
        document.text(_observed(findings.observed))
        if findings.observed.unread[MAX_IN_CELL:]:
            unread = ", ".join(findings.observed.unread)
            document.folded("All that were never read", Document.text, unread)
    if findings.detected and findings.blind_spots:
        document.text(f"Not seen: {'; '.join(findings.blind_spots)}.")
    if findings.detected and findings.scenario.origin:
        document.text(f"Times count from {findings.scenario.origin}.")
    if findings.incidents:
        _incidents(document, findings)
    document.page_only(_readings, findings)
    if _has_names(findings):
        document.page_only(Document.heading, "Candidates")
        document.table(*candidate_table(findings.candidates, describer, findings.time_unit))
        document.page_only(Document.text, _WEIGHT)
    document.items(
        f"{str(key).replace('_', ' ').capitalize()}: {brief(value)}"
        for key, value in findings.details.items()
        if key not in describer.known
    )
    describer.describe(document, findings.details, findings.time_unit)
    document.page_only(_changes, findings)
    if len(findings.timeline) > 1 and any(moment.candidates for moment in findings.timeline):
        document.page_only(_plot, findings)
    return document


def describe_recovery(recovery: Recovery) -> Document:
    """The diagnosed state, and the plan from there."""
    from stethos.model.tracking.explain import TrackerDescriber

    document = Document("Recovery")
    if recovery.not_decided:
        document.answer(f"Not decided: {'; '.join(recovery.not_decided)}.")
    state = "no fault"
    if recovery.state:
        state = TrackerDescriber().faults(recovery.state, recovery.time_unit)
    document.text(f"{'Assumed' if recovery.not_decided else 'Diagnosed'} state: {state}.")
    if recovery.plan is None:
        if recovery.is_decided:
            document.answer(f"{recovery.reason[:1].upper()}{recovery.reason[1:]}.")
        return document
    holds = "Nothing is to be done." if recovery.uncertain_plan else "The goal holds."
    document.answer(f"A plan of cost {recovery.cost:g}:" if recovery.plan else holds)
    for number, commands in enumerate(recovery.plan, 1):
        issued = ", ".join(f"{name} = {value}" for name, value in commands.items())
        if commands.keys() == {"wait", "within"}:
            limit = time_text(commands["within"], "s")
            limit = f"{commands['within']:g} steps" if recovery.time_unit == STEP else limit
            issued = f"wait until {commands['wait'].replace('=', ' = ')} (up to {limit})"
        document.code(f"{number}. {issued or 'wait'}")
    return document


def candidate_table(
    candidates: Sequence[Candidate],
    describer: Describer | None = None,
    time_unit: str | None = None,
) -> TableBlock:
    """A row for each candidate, with a column for each detail that the describer does not know."""
    describer = describer or Describer()
    keys = dict.fromkeys(
        key
        for candidate in candidates
        for key in candidate.details
        if key not in describer.known and (key != "parameters" or sizes_of(candidate) is None)
    )
    rows: list[list[Cell]] = []
    for position, candidate in enumerate(candidates, 1):
        weight = float(f"{candidate.weight:.3g}")
        extras = [brief(candidate.details.get(key, "")) for key in keys]
        rows.append([position, weight, *extras, describer.faults(candidate, time_unit)])
    return TableBlock(["#", "weight", *map(str, keys), describer.faults_heading], rows)


def _has_names(findings: Findings) -> bool:
    """Whether the candidates say more than that there is some fault."""
    return any(candidate.faults != {UNKNOWN: UNKNOWN} for candidate in findings.candidates)


def _led_by(findings: Findings) -> str:
    firsts = list(
        dict.fromkeys(incident.signals[0] for incident in findings.incidents if incident.signals)
    )
    return f", of {listed(firsts)}" if firsts else ""


def _incidents(document: Document, findings: Findings) -> None:
    unit = findings.time_unit
    rows: list[list[Cell]] = [
        [
            time_text(incident.start, unit),
            "the end" if incident.end is None else time_text(incident.end, unit),
            listed(incident.signals),
            incident.worst,
            incident.fault or "unknown",
            incident.size,
        ]
        for incident in findings.incidents[:MAX_INCIDENTS]
    ]
    header = ["from", "until", "signals", "worst", "fault", "size"]
    told = [
        at for at in range(len(header)) if any(row[at] not in (None, "", "unknown") for row in rows)
    ]
    faults = {incident.fault for incident in findings.incidents if incident.fault}
    document.page_only(Document.heading, "Incidents", 2, "", sorted(faults))
    document.table([header[at] for at in told], [[row[at] for at in told] for row in rows])
    if more := len(findings.incidents[MAX_INCIDENTS:]):
        document.text(f"JSON lists {counted(more, 'later incident')}.")


def _headline(findings: Findings) -> str:
    if not findings.detected:
        reasons = "; ".join(findings.not_decided)
        return f"Not decided: {reasons}." if reasons else "No fault detected."
    text = "Fault detected"
    if findings.detected_at is not None:
        text += f" at {time_text(findings.detected_at, findings.time_unit)}"
    if findings.incidents and not _has_names(findings):
        return f"{text}: {counted(len(findings.incidents), 'incident')}{_led_by(findings)}."
    text += f": {counted(findings.count, 'candidate')}" if findings.count else ", with no candidate"
    if len(findings.candidates) < findings.count:
        text += f", the first {len(findings.candidates):,} shown"
    return f"{text}." if findings.complete else f"{text}. There may be more."


def _observed(observed: ObservedCounts) -> str:
    """How much a clean verdict rests on."""
    text = (
        f"Observed: {counted(observed.readings.total(), 'reading')} and "
        f"{counted(observed.commands, 'command')} in {counted(observed.steps, 'step')}"
    )
    if not observed.unread:
        return f"{text}, from every sensor."
    return f"{text}. Never read: {listed(observed.unread, MAX_IN_CELL)}."


def _likeliest(findings: Findings) -> str:
    """The first candidate, with those that are as likely."""
    best = findings.candidates[0].weight
    tied = [
        candidate
        for candidate in findings.candidates
        if math.isclose(candidate.weight, best, rel_tol=0.01)
    ]
    names = " or ".join(map(findings.describer.name, tied[:MAX_NAMED]))
    return f"Most likely: {names}{', or others that are as likely' if tied[MAX_NAMED:] else ''}."


def _readings(document: Document, findings: Findings) -> None:
    from stethos.report.readings import describe_readings

    describe_readings(document, findings)


def _changes(document: Document, findings: Findings) -> None:
    from stethos.report.readings import describe_changes

    describe_changes(document, findings)


def _plot(document: Document, findings: Findings) -> None:
    document.heading("Candidates over time")
    document.text("A darker cell is a greater weight. A blank one was no candidate at that time.")
    columns = {
        shown_time(time, findings.time_unit): {Describer().name(c): c.weight for c in candidates}
        for time, candidates in findings.timeline
    }
    peaks: dict[str, float] = {}
    for weights in reversed(columns.values()):
        peaks |= {name: max(weight, peaks.get(name, 0)) for name, weight in weights.items()}
    leaders = set(sorted(peaks, key=lambda name: -peaks[name])[:MAX_PLOTTED])
    names = [name for name in peaks if name in leaders]
    # With one more x than columns, Plotly takes them as edges, so a cell starts at its time.
    times = list(columns)
    end = times[-1] + (min((b - a for a, b in pairwise(times)), default=0) or 1)
    heatmap = {
        "type": "heatmap",
        "x": [*times, max(end, times[-1] + (times[-1] - times[0]) / 20)],
        "customdata": [times] * len(names),
        "y": [plot_text(name) for name in names],
        "z": [[weights.get(name) for weights in columns.values()] for name in names],
        "zmin": 0,
        "zmax": 1,
        "colorscale": [[0, "#d6e7f3"], [0.3, "#5aa3cf"], [1, "#00456b"]],
        "ygap": 18,
        "hoverongaps": False,
        "hovertemplate": "%{y}<br>from %{customdata}: %{z:.3g}<extra></extra>",
        "showscale": False,
    }
    layout = {
        "xaxis": {"title": {"text": time_label(findings.time_unit)}},
        "yaxis": {"type": "category", "range": [len(names) - 0.5, -0.9], "visible": False},
        "meta": {"lanes": [[row - 0.27, plot_text(name)] for row, name in enumerate(names)]},
    }
    document.figure([heatmap], layout, height=100 + 38 * len(names))
    if more := len(peaks) - len(names):
        document.text(f"Not drawn: {counted(more, 'lighter candidate')}.")
