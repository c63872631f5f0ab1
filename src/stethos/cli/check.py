"""stethos check"""

from pathlib import Path
from typing import Annotated

import typer

from stethos.cli import options, output
from stethos.errors import InputError


def command(
    log: Annotated[
        Path | None,
        typer.Argument(metavar="LOG", help="A PX4 .ulg, an ArduPilot .bin or a MAVLink .tlog."),
    ] = None,
    spec: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Use this specification, not a ready one.")
    ] = None,
    show_spec: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Print a ready one to copy: px4, ardupilot or mavlink."),
    ] = None,
    end: options.End = "open",
    strict: options.Strict = False,
    settings: options.Settings = None,
    as_json: options.Json = False,
    report: options.Report = None,
    junit: options.Junit = None,
    explain: options.Explain = None,
) -> None:
    """Check a flight log against the ready specification that fits it."""
    from stethos.cli import results
    from stethos.monitor.ready import check, ready_path

    if show_spec:
        typer.echo(ready_path(show_spec).read_bytes(), nl=False)
        return
    if log is None:
        raise InputError("name the log to check")
    result = check(log, spec, end=end, constants=options.pairs(settings))
    results.write_files(result, report, junit, strict, explain)
    if as_json:
        document = result.to_json(results.EXPLAINED_IN_FILES if explain is None else explain)
        document["specs"] = {o.name: document["specs"][o.name] for o in result.by_first_failure()}
        output.print_json(document)
    else:
        results.show_findings(result, explain)
    raise typer.Exit(0 if result.passed(strict) else 1)
