"""How `monitor` and `check` end: their results, in the forms that were asked for."""

import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import typer

from stethos._base.document import Document
from stethos._base.files import file_name, file_names
from stethos._base.outputs import write_whole
from stethos.cli import options, output
from stethos.fleet import Fleet
from stethos.judging import SourceKind, source_kind
from stethos.monitor import Result
from stethos.monitor.run import check_has_rows

if TYPE_CHECKING:
    from stethos.flight.result import FlightResult


class Outputs(NamedTuple):
    """The options that say what to give."""

    as_json: bool
    report: Path | None
    junit: Path | None
    strict: bool
    explain: int | None
    export: Path | None
    steps: Path | None = None
    verdicts: bool = False


def source_of(logs: list[str]) -> tuple[str | list[str], SourceKind]:
    """The arguments as one source, and its kind. An output that it cannot give is refused."""
    source = logs if len(logs) > 1 else logs[0]
    kind = source_kind(source)
    options.check_applicable(kind)
    return source, kind


def emit_run(
    result: "Result | FlightResult",
    describe: Callable[[Any, int], Document],
    asked: Outputs,
) -> NoReturn:
    """Give one log's result, and exit."""
    checks = _checks(result)
    output.warn(checks.warnings)
    check_has_rows(checks)
    in_data = options.explained_in_data(asked.explain)
    if asked.junit:
        from stethos.report.junit import junit

        write_whole(asked.junit, junit(checks, asked.strict, in_data))
    if asked.steps:
        from stethos.report.exports import step_table
        from stethos.trace.writer import write_table

        write_table(asked.steps, step_table(checks, checks.defined))
    if asked.export:
        _export(asked.export, {file_name(result.log_name): result.to_json(explained=0)})
    described = partial(describe, result, options.explained_in_text(asked.explain))
    if asked.verdicts:
        from stethos.report.exports import verdict_lines

        output.save_page(described, asked.report)
        with output.reader_may_leave():
            sys.stdout.writelines(f"{line}\n" for line in verdict_lines(checks))
    else:
        output.present(described, partial(result.to_json, in_data), asked.as_json, asked.report)
    raise typer.Exit(checks.exit_status)


def _export(path: Path, documents: Mapping[str, Mapping[str, Any]]) -> None:
    from stethos.report.exports import measure_table
    from stethos.trace.writer import write_table

    write_table(path, iter([measure_table(documents)]))


def _checks(result: "Result | FlightResult") -> Result:
    return result if isinstance(result, Result) else result.checks


def emit_fleet(
    judge: Callable[..., Fleet], describe: Callable[[Any, int], Document], asked: Outputs
) -> NoReturn:
    """Give many logs' results, and exit. A report has a page for each, by `describe`."""
    from stethos.report.fleet import describe_fleet
    from stethos.report.junit import fleet_junit

    wants_json = asked.as_json or asked.export is not None
    fleet = judge(
        outputs=[path for path in (asked.export, asked.junit, asked.report) if path],
        explained=options.explained_in_data(asked.explain) if wants_json else 0,
        margins=wants_json,
        digest=partial(_digest, asked, describe),
    )
    for flight in fleet.flights:
        if flight.error:
            output.complain("error" if flight in fleet.unreadable else "not decided", flight.error)
    named = fleet.renamed(
        file_names([*(flight.log for flight in fleet.flights), *fleet.passed_over])
    )
    if asked.junit:
        suites = [
            flight._replace(digest=flight.digest and flight.digest.junit)
            for flight in named.flights
        ]
        write_whole(asked.junit, fleet_junit(named._replace(flights=suites)))
    if asked.export:
        _export(asked.export, named.to_json()["logs"])
    addresses = {}
    if asked.report:
        from stethos.report.fleet import save_log_pages

        pages = {flight.log: flight.digest.page for flight in named.flights if flight.digest}
        addresses = save_log_pages(asked.report, pages)
    output.emit(fleet, lambda _: describe_fleet(named, addresses), asked.as_json, asked.report)


class _Digest(NamedTuple):
    """What is kept of each log of a fleet, where it is asked for."""

    junit: str = ""
    page: str = ""


def _digest(
    asked: Outputs, describe: Callable[[Any, int], Document], result: "Result | FlightResult"
) -> _Digest:
    digest = _Digest()
    if asked.junit:
        from stethos.report.junit import junit

        explained = options.explained_in_data(asked.explain)
        digest = digest._replace(junit=junit(_checks(result), asked.strict, explained))
    if asked.report:
        from stethos.report.fleet import log_page

        described = describe(result, options.explained_in_text(asked.explain))
        digest = digest._replace(page=log_page(described))
    return digest
