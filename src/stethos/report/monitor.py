"""The description of a monitor's run, for `monitor` and `check`."""

import textwrap
from pathlib import Path

from stethos._base.document import Cell, Document, TableBlock, counted, listed
from stethos._base.files import file_name
from stethos.monitor import BatchOutcome, Result, Violation, wording
from stethos.report import monitor_plots
from stethos.report.evidence import describe_evidence, link_to, worst_text
from stethos.report.exports import measure_text
from stethos.report.life import describe_life, life_text
from stethos.report.style import long_table
from stethos.runtime.program import Measurement
from stethos.trace.coverage import MAX_NAMED

MAX_ON_PAPER = 12
MAX_OPEN_ROWS = 20
MAX_OPEN_MESSAGES = 30

_Explanations = dict[str, list[Violation]]


def describe_run(result: Result, explained: int | None = 3) -> Document:
    """A run in the specification's order, with each requirement's counts of steps."""
    outcomes = list(result.values())
    rows: list[list[Cell]] = [[o.name, o.status, *o.counts, _remark(result, o)] for o in outcomes]
    counts = TableBlock(["requirement", "status", "true", "false", "unknown", ""], rows)
    return _describe(result, outcomes, counts, explained)


def describe_check(result: Result, explained: int | None = 3) -> Document:
    """A run with the earliest failure first, and each worst value against its limit."""
    outcomes = result.by_first_failure()
    rows = [
        [o.name, o.status, *wording.first_and_worst(result, o), wording.remark(o)] for o in outcomes
    ]
    findings = TableBlock(["check", "status", "first", "worst (limit)", ""], rows)
    return _describe(result, outcomes, findings, explained)


def describe_violations(document: Document, result: Result, explained: int | None) -> None:
    """Add what made each requirement's first violations fail, the earliest first."""
    _violations(document, result, result.by_first_failure(), result.explain(explained))


def describe_details(document: Document, result: Result, explained: int | None) -> None:
    """Add all that a page shows of a run, below an answer that is given elsewhere."""
    _overview(document, result)
    _evidence(document, result, explained, on_paper=0)
    document.on_screen(_measures, result)
    if result.health:
        document.folded("The health of each part", _health, result)
    document.on_screen(_sources, result)


def _describe(
    result: Result, outcomes: list[BatchOutcome], overview: TableBlock, explained: int | None
) -> Document:
    explanations = result.explain(explained)
    document = Document(Path(result.log_name).name)
    document.text(f"{file_name(result.log_name)}: {wording.extent(result)}")
    if outcomes:
        document.terminal_only(Document.table, *overview)
    if life := life_text(result):
        document.page_only(describe_life, result)
    document.page_only(_overview, result)
    document.terminal_only(_violations, result, outcomes, explanations)
    _measures(document, result)
    _health(document, result)
    document.page_only(_evidence, result, explained)
    _sources(document, result)
    if not result.coverage.complete:
        document.terminal_only(Document.text, wording.not_seen(result.coverage))
    if conclusion := f"{life} {wording.conclusion(result)}".strip():
        document.terminal_only(Document.answer, conclusion)
    document.page_only(lambda page: page.answer(f"{life} {_answer(result)}".strip()))
    return document


def _health(document: Document, result: Result) -> None:
    if result.health:
        document.page_only(Document.heading, "Health")
        document.table(wording.HEALTH_HEADER, wording.health_rows(result))
        document.items(wording.delays(result))
        document.page_only(monitor_plots.posteriors, result)


def _measures(document: Document, result: Result) -> None:
    if result.program.measuring:
        rows = [
            [
                measurement.name,
                measure_text(result.measures[measurement.name]),
                _measure_note(result, measurement),
            ]
            for measurement in result.program.measuring.measurements
            if measurement.name in result.measures
        ]
        document.page_only(Document.heading, "Measures")
        document.terminal_only(Document.table, ["measure", "value", ""], rows)
        document.page_only(long_table, ["Measure", "Value", "Meaning"], rows, MAX_OPEN_ROWS)


def _measure_note(result: Result, measurement: Measurement) -> str:
    """Its title, and what it missed."""
    missed = result.missed_steps.get(measurement.name)
    note = missed and f"unknown samples in {counted(missed, 'step')}"
    return "; ".join(filter(None, [measurement.title, note or ""]))


def _overview(document: Document, result: Result) -> None:
    """A page has room for each requirement's title, worst value and verdict at once."""
    outcomes = result.by_first_failure()
    header = ["Requirement", "Status", "First", "Worst (limit)", "What should hold", "Finding"]
    notable = sum(outcome.counts.false > 0 or outcome.status == "undecided" for outcome in outcomes)
    shown = max(notable, 5) if len(outcomes) > MAX_OPEN_ROWS else len(outcomes)
    long_table(document, header, [_row(result, outcome) for outcome in outcomes], shown)
    if not result.coverage.complete:
        document.heading("Not seen")
        document.items(result.coverage.unseen())
        if crowded := [gap.signals for gap in result.coverage.gaps if len(gap.signals) > MAX_NAMED]:
            document.folded(
                "All the signals of each silence", Document.items, map(", ".join, crowded)
            )
    if result.warnings:
        document.heading("Warnings")
        document.items(
            text.replace(result.log_name, file_name(result.log_name)) for text in result.warnings
        )


def _row(result: Result, outcome: BatchOutcome) -> list[Cell]:
    name = outcome.name
    first, _ = wording.first_and_worst(result, outcome)
    if first:
        first = link_to(result, outcome, first, int(outcome.ranges[0, 0]))
    if outcome.status != "skipped":
        name = link_to(result, outcome, name)
    title = outcome.requirement.title or textwrap.shorten(outcome.requirement.text, 80)
    return [
        name,
        outcome.status,
        first,
        worst_text(result, outcome),
        title,
        wording.verdict(outcome),
    ]


def _answer(result: Result) -> str:
    """What failed first, and how the rest did."""
    outcomes = result.by_first_failure()
    tally = wording.tally(outcome.status for outcome in outcomes)
    unseen = "" if result.coverage.complete else " Some of the data were not seen."
    violated = [outcome for outcome in outcomes if outcome.counts.false]
    if not violated and not result.is_covered:
        return f"{wording.doubt(result)} In all: {tally}."
    if not outcomes:
        return f"{_health_answer(result)}{unseen}"
    if not violated:
        return f"No requirement is violated: {tally}.{unseen}"
    leader = min(violated, key=lambda outcome: outcome.status != "fail")
    first, _ = wording.first_and_worst(result, leader)
    worst = worst_text(result, leader)
    reaches = f". At its worst, {result.worst[leader.name].quantity} is {worst}" if worst else ""
    return f"{leader.name} {leader.status}s from {first}{reaches}. In all: {tally}.{unseen}"


def _health_answer(result: Result) -> str:
    """The health nodes that have left the state in which they began."""
    changes = [
        f"{name} is {latest.state} since {wording.span(result, since, since)}"
        for name, (latest, since, *_) in result.health.items()
        if since and latest.state
    ]
    if changes:
        return f"Most likely, {listed(changes)}."
    return "No part's health changed." if result.health else "There is no requirement to judge."


def _violations(
    document: Document, result: Result, outcomes: list[BatchOutcome], explanations: _Explanations
) -> None:
    for outcome in outcomes:
        if violations := explanations[outcome.name]:
            requirement = outcome.requirement
            document.heading(f"{outcome.name}: {requirement.title or requirement.text}")
            document.code("\n".join(wording.violations(result, outcome, violations)))


def _evidence(
    document: Document, result: Result, explained: int | None, on_paper: int = MAX_ON_PAPER
) -> None:
    """The timeline, a section for each requirement, and the log's own messages."""
    judged = [outcome for outcome in result.by_first_failure() if outcome.status != "skipped"]
    if judged:
        document.heading("Timeline")
        violated = [outcome for outcome in judged if outcome.counts.false]
        is_long = bool(violated) and len(judged) > MAX_OPEN_ROWS
        monitor_plots.timeline(document, result, violated if is_long else judged)
        if is_long and (rest := judged[len(violated) :]):
            document.folded(f"and {len(rest):,} more", monitor_plots.timeline, result, rest)
    describe_evidence(document, result, judged, explained, on_paper)
    if result.messages:
        document.heading("Messages")
        rows = [(wording.seconds(time - result.zero, 3), text) for time, text in result.messages]
        long_table(document, ["Time (s)", "Text"], rows, MAX_OPEN_MESSAGES)


def _sources(document: Document, result: Result) -> None:
    document.page_only(Document.heading, "Sources")
    document.page_only(long_table, ["Input", "Read from"], [*result.sources.items()], MAX_OPEN_ROWS)
    chosen = [signal.name for signal in result.program.inputs if len(signal.sources) > 1]
    columns = dict.fromkeys(result.sources[name] for name in chosen if name in result.sources)
    if columns:
        matched = textwrap.fill(f"Sources that matched: {', '.join(columns)}", 100)
        document.terminal_only(Document.text, matched)
    if result.empty_cells:
        counts = ", ".join(f"{name} {count:,}" for name, count in result.empty_cells.items())
        document.text(f"Empty cells: {counts}")


def _remark(result: Result, outcome: BatchOutcome) -> str:
    parts = [wording.verdict(outcome)]
    if outcome.counts.false:
        first = int(outcome.ranges[0, 0])
        parts.append(f"from {wording.span(result, first, first)}")
    parts += [f"{count:,} {state}" for state, count in outcome.contract.items()]
    return ", ".join(filter(None, parts))
