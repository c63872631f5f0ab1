"""How `monitor` and `check` end: their results, in the forms that were asked for."""

import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import typer

from stethos._base.document import Document
from stethos._base.files import PathLike, file_name, file_names
from stethos._base.outputs import write_whole
from stethos.cli import options, output
from stethos.errors import InputError
from stethos.monitor import Result
from stethos.monitor.fleet import check_has_rows, run_fleet
from stethos.parallel import Workers


class Outputs(NamedTuple):
    """The options that say what to give."""

    as_json: bool
    report: Path | None
    junit: Path | None
    strict: bool
    explain: int | None
    steps: Path | None = None
    verdicts: bool = False
    is_by_first_failure: bool = False  # the order of the requirements in JSON
    export: Path | None = None


def emit_run(
    result: Result,
    describe: Callable[[Result, int], Document],
    asked: Outputs,
    definitions: Callable[[Result], Mapping[str, Any]] | None = None,
) -> NoReturn:
    """Give one log's result, and exit. `definitions` gives more columns for --steps."""
    output.warn(result.warnings)
    check_has_rows(result)
    in_data = options.explained_in_data(asked.explain)
    if asked.junit:
        from stethos.report.junit import junit

        write_whole(asked.junit, junit(result, asked.strict, in_data))
    if asked.steps:
        from stethos.report.step_table import step_table
        from stethos.trace.writer import write_table

        write_table(asked.steps, step_table(result, _defined(result, definitions)))
    if asked.export:
        _export(asked.export, {file_name(result.log_name): result.to_json(explained=0)})
    described = partial(describe, result, options.explained_in_text(asked.explain))
    if asked.verdicts:
        from stethos.report.verdict_lines import verdict_lines

        output.save_page(described, asked.report)
        with output.reader_may_leave():
            sys.stdout.writelines(f"{line}\n" for line in verdict_lines(result))
    else:
        output.present(described, partial(_json, result, asked), asked.as_json, asked.report)
    raise typer.Exit(result.status(asked.strict))


def _defined(
    result: Result, definitions: Callable[[Result], Mapping[str, Any]] | None
) -> Mapping[str, Any]:
    """A fault in a column that only a DEFINE reads must not cost the verdicts."""
    try:
        return definitions(result) if definitions else {}
    except InputError as error:
        output.warn([f"--steps has no column for any DEFINE, because of {error}"])
        return {}


def _export(path: Path, documents: Mapping[str, Mapping[str, Any]]) -> None:
    from stethos.report.measures import measure_table
    from stethos.trace.writer import write_table

    write_table(path, iter([measure_table(documents)]))


def _json(result: Result, asked: Outputs) -> dict[str, Any]:
    document = result.to_json(options.explained_in_data(asked.explain))
    if asked.is_by_first_failure:
        specs = document["specs"]
        document["specs"] = {o.name: specs[o.name] for o in result.by_first_failure()}
    return document


def emit_fleet(
    run: Callable[[Any], Result],
    logs: Sequence[PathLike],
    workers: Workers,
    asked: Outputs,
    kinds: Collection[str] | None = None,
    describe: Callable[[Result, int], Document] | None = None,
    columns: Collection[str] = (),
) -> NoReturn:
    """Run many logs, give their results, and exit. A report has a page for each, by `describe`."""
    from stethos.report.fleet import describe_fleet
    from stethos.report.junit import fleet_junit

    explained = options.explained_in_data(asked.explain)
    fleet = run_fleet(
        run,
        logs,
        kinds=kinds,
        columns=columns,
        workers=workers,
        strict=asked.strict,
        explained=explained,
        digest=partial(_digest, asked, describe),
    )
    for flight in fleet.flights:
        if flight.error:
            output.complain("error" if flight in fleet.unreadable else "not decided", flight.error)
    named = fleet.renamed(file_names([*(own.log for own in fleet.flights), *fleet.passed_over]))
    if asked.junit:
        suites = [own._replace(digest=own.digest and own.digest.junit) for own in named.flights]
        write_whole(asked.junit, fleet_junit(named._replace(flights=suites)))
    if asked.export:
        _export(asked.export, named.to_json()["logs"])
    addresses = {}
    if asked.report and describe:
        from stethos.report.fleet_pages import save_log_pages

        pages = {own.log: own.digest.page for own in named.flights if own.digest}
        addresses = save_log_pages(asked.report, pages)
    output.emit(fleet, lambda _: describe_fleet(named, addresses), asked.as_json, asked.report)


class _Digest(NamedTuple):
    """What is kept of each log of a fleet, where it is asked for."""

    junit: str = ""
    page: str = ""


def _digest(
    asked: Outputs, describe: Callable[[Result, int], Document] | None, result: Result
) -> _Digest:
    digest = _Digest()
    if asked.junit:
        from stethos.report.junit import junit

        explained = options.explained_in_data(asked.explain)
        digest = digest._replace(junit=junit(result, asked.strict, explained))
    if asked.report and describe:
        from stethos.report.fleet_pages import log_page

        described = describe(result, options.explained_in_text(asked.explain))
        digest = digest._replace(page=log_page(described))
    return digest
