"""The description of a fleet's results."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from stethos._base.document import Cell, Document, Link, counted, listed, plot_text
from stethos._base.files import naming
from stethos._base.outputs import remove_output, write_whole
from stethos._base.status import FINDING
from stethos.fleet import Finding, Fleet, Flight, VehicleHistory
from stethos.monitor import wording
from stethos.report.evidence import anchor_of
from stethos.report.exports import describe_measures, measure_columns
from stethos.report.page import Page, plotly_script

_FINDING_HEADER = ["log", "requirement", "status", "first", "worst (limit)"]
_NAMED_FAILURES = 3
_LISTED_PARAMETERS = 20
_TRENDS = {
    "flight_time": "flown (s)",
    "mean_throttle": "throttle (%)",
    "motor_means_spread": "motor spread (µs)",
    "mean_vibration": "vibration (m/s²)",
    "min_volts": "battery (V)",
    "min_supply": "supply (V)",
    "max_ratio": "test ratio",
}
"""The measures in which wear shows, with their headings."""

_NOTABLE = ("fail", "warn")


def describe_fleet(fleet: Fleet, pages: Mapping[str, str] | None = None) -> Document:
    """Which requirement failed on which log, and when. `pages` has each log's page's address."""
    document = Document("Fleet")
    links = {log: Link(log, address) for log, address in (pages or {}).items()}
    flights = [flight._replace(log=links.get(flight.log, flight.log)) for flight in fleet.flights]
    fleet = fleet._replace(flights=flights)
    failed = sum(flight.status == FINDING for flight in flights)
    tally = f"{counted(len(flights), 'log')}: {failed} failed, {len(fleet.unreadable)} unreadable"
    if fleet.not_decided:
        names = [Path(log).name for log in fleet.not_decided]
        tally += f", {len(names)} not decided ({listed(names)})"
    documents = {flight.log: flight.document for flight in flights}
    if fleet.has_vehicles:
        crashed = sum(flight.document.get("outcome") == "crashed" for flight in flights)
        tally += f", {crashed} crashed"
        document.terminal_only(Document.answer, tally)
        _describe_flights(document, fleet)
    else:
        document.terminal_only(_findings, flights)
        document.page_only(_logs, fleet.worst_first)
        describe_measures(document, documents)
        document.page_only(_trends, list(documents), measure_columns(documents))
        document.terminal_only(Document.answer, tally)
    document.page_only(Document.answer, f"{tally}.")
    document.page_only(_worst, fleet)
    document.page_only(_overview, fleet)
    return document


def _worst(document: Document, fleet: Fleet) -> None:
    if worst := next((flight for flight in fleet.worst_first if flight.status == FINDING), None):
        document.answer(_linked(f"The worst is {Path(worst.log).name}.", worst))


def _findings(document: Document, flights: list[Flight]) -> None:
    document.table(_FINDING_HEADER, [row for flight in flights for row in _rows(flight)])


def _logs(document: Document, flights: list[Flight]) -> None:
    rows: list[list[Cell]] = []
    for flight in flights:
        statuses = list(flight.statuses.values())
        earliest = next(iter(flight.findings), None)
        first = _first(flight, earliest, f"{earliest.requirement} ") if earliest else ""
        summary = flight.error or wording.tally(statuses)
        rows.append([flight.log, statuses.count("fail"), first, summary])
    document.table(["log", "failures", "first finding", "in all"], rows)


def _trends(document: Document, logs: list[str], columns: Mapping[str, Mapping[str, Any]]) -> None:
    """A plot of each measure, over the logs in their order."""
    if not columns:
        return
    document.heading("Trends", 3)
    for name, by_log in columns.items():
        trace = {
            "x": list(range(1, len(logs) + 1)),
            "y": [by_log.get(log) for log in logs],
            "text": [plot_text(log) for log in logs],
            "mode": "lines+markers",
            "name": plot_text(name),
        }
        x_axis = {"title": {"text": "log, in the table's order"}, "dtick": -(-len(logs) // 10)}
        document.figure([trace], {"xaxis": x_axis, "showlegend": True}, height=170)


def _describe_flights(document: Document, fleet: Fleet) -> None:
    """Outcome and cause for each log, the worst first, and then each vehicle's history."""
    header = ["log", "vehicle", "outcome", "cause", "failed checks"]
    flights = fleet.worst_first
    document.terminal_only(Document.table, header, [_summary(f, _NAMED_FAILURES) for f in flights])
    document.page_only(Document.table, header, [_summary(flight, None) for flight in flights])
    for identity, history in fleet.histories.items():
        if history.flights[1:]:
            _describe_history(document, identity, history)


def _summary(flight: Flight, most: int | None) -> list[str]:
    """With `most`, it names the first cause and that many failures, and counts the rest."""
    if flight.error:
        return [flight.log, "", "unreadable", flight.error, ""]
    document = flight.document
    causes = [cause["summary"] for cause in document["causes"]]
    cause = "; ".join(causes)
    failed = [finding.requirement for finding in flight.findings if finding.status == "fail"]
    named = ", ".join(failed[:most])
    if most and causes[1:]:
        cause = f"{causes[0]} (and {len(causes) - 1} more)"
    if most and failed[most:]:
        named += f" and {len(failed) - most} more"
    return [flight.log, document["vehicle"]["type"], document["outcome"], cause, named]


def _describe_history(document: Document, identity: str, history: VehicleHistory) -> None:
    document.heading(f"The vehicle with the autopilot {identity}, oldest flight first")
    measures = history.to_json()["measures"]
    shown = [name for name in _TRENDS if set(measures.get(name, ())) - {None}]
    rows = [
        [flight.log, *(_rounded(measures[name][i]) for name in shown)]
        for i, flight in enumerate(history.flights)
    ]
    document.table(["log", *(_TRENDS[name] for name in shown)], rows)
    logs = [flight.log for flight in history.flights]
    columns = {_TRENDS[name]: dict(zip(logs, measures[name], strict=True)) for name in shown}
    document.page_only(_trends, logs, columns)
    if departures := [[log, summary] for log, _, summary in history.departures]:
        document.table(["log", "against its earlier flights"], departures)
    # Seven digits are all that a logged parameter has.
    retunings = [
        [log, name, f"{old:.7g}", f"{new:.7g}"] for log, name, old, new in history.retunings
    ]
    if retunings:
        header = ["first in", "parameter", "before", "after"]
        document.page_only(Document.table, header, retunings)
        document.terminal_only(Document.table, header, retunings[:_LISTED_PARAMETERS])
        if more := len(retunings[_LISTED_PARAMETERS:]):
            document.terminal_only(Document.text, f"and {more:,} more, which JSON lists")


def _rounded(value: float | None) -> float | None:
    return None if value is None else float(f"{value:.4g}")


def _overview(document: Document, fleet: Fleet) -> None:
    failed = fleet.logs_with("fail")
    warned = fleet.logs_with("warn")
    names = sorted(failed | warned, key=lambda name: -len(failed.get(name, ())))
    document.heading("By requirement")
    counts = [(name, len(failed.get(name, ())), len(warned.get(name, ()))) for name in names]
    document.table(["requirement", "logs that fail", "logs that warn"], counts)
    document.heading("By log")
    rows = [
        [
            flight.log,
            *(
                ", ".join(n for n in names if flight.statuses.get(n) == status)
                for status in _NOTABLE
            ),
        ]
        for flight in fleet.worst_first
    ]
    document.table(["log", "fails", "warns"], rows)
    if fleet.warnings:
        document.heading("Warnings")
        document.items(fleet.warnings)
    document.heading("Findings")
    _findings(document, fleet.worst_first)


def _rows(flight: Flight) -> list[list[str]]:
    if flight.error:
        return [[flight.log, "", "unreadable", "", flight.error]]
    rows = []
    for finding in flight.findings:
        worst = wording.worst(finding.worst, finding.unit) if finding.worst else ""
        rows.append(
            [
                flight.log,
                _linked(finding.requirement, flight, f"#{anchor_of(finding.output)}"),
                finding.status,
                _first(flight, finding),
                worst,
            ]
        )
    rows = rows or [[flight.log, "", "", "", wording.tally(flight.statuses.values())]]
    if unseen := flight.document["coverage"]["summary"]:
        rows.append([flight.log, "", "", "", f"Not seen: {unseen}"])
    return rows


def _linked(text: str, flight: Flight, place: str = "") -> str:
    """A text that leads to a place on the log's page, if there is one."""
    return Link(text, flight.log.target + place) if isinstance(flight.log, Link) else text


def _first(flight: Flight, finding: Finding, before: str = "") -> str:
    """When a requirement first failed, by the clock of the log's own page."""
    if finding.step is None:
        return before
    moment, text = str(finding.step), f"step {finding.step}"
    if finding.time is not None:
        moment = wording.seconds(finding.time - flight.zero, wording.decimals(flight.period))
        text = f"{moment} s"
    return _linked(before + text, flight, f"?at={moment}#{anchor_of(finding.output)}")


# A page for each log of a fleet, in a folder beside the fleet's own, with one copy of Plotly.

SCRIPT = "plotly.js"
MAX_NAME = 80
_BACK = "./fleet-page"  # stands for the fleet's own page, whose name is known only when it is saved


def log_page(document: Document) -> str:
    """The HTML of one log's page."""
    return Page.of(document).html(shared_script=SCRIPT, back=_BACK)


def save_log_pages(report: Path, pages: Mapping[str, str]) -> dict[str, str]:
    """Write each log's page, and give the address of each from the fleet's."""
    folder = report.with_name(f"{report.stem}-logs")
    earlier = _linked_pages(report, folder)
    write_whole(folder / SCRIPT, plotly_script())
    addresses = {}
    for number, (log, html) in enumerate(pages.items(), 1):
        plain = re.sub(r"[^\w.-]+", "_", Path(log).name)[:MAX_NAME]
        page = folder / f"{number}-{plain}.html"
        write_whole(page, html.replace(_BACK, f"../{quote(report.name)}", 1))
        addresses[log] = _address(page)
        earlier.discard(page)
    for stale in earlier:
        remove_output(stale)
    return addresses


def _linked_pages(report: Path, folder: Path) -> set[Path]:
    """The pages of the report that is about to be replaced. Any other file is the user's."""
    if not report.is_file():
        return set()
    with naming(report):
        html = report.read_text("utf-8", "replace")
    addresses = set(re.findall(r'<a href="([^"]+)"', html))
    return {page for page in folder.glob("*.html") if _address(page) in addresses}


def _address(page: Path) -> str:
    return f"./{quote(page.parent.name)}/{quote(page.name)}"
