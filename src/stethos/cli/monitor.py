"""stethos monitor"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from stethos.cli import options, output
from stethos.errors import InputError, Location


def command(
    spec: options.Spec,
    log: Annotated[
        Path, typer.Argument(metavar="LOG", help="A CSV, TSV, Parquet or JSON lines file.")
    ],
    end: options.End = "open",
    strict: options.Strict = False,
    as_json: options.Json = False,
    junit: options.Junit = None,
    verdicts: Annotated[
        bool, typer.Option("--verdicts", help="Print R2U2's verdict lines instead of the table.")
    ] = False,
    explain: options.Explain = None,
    mission_time: options.MissionTime = None,
    map_file: options.MapFile = None,
    time: options.TimeColumn = None,
    time_unit: options.TimeUnit = None,
    time_format: options.TimeFormat = None,
    decimal: options.Decimal = None,
) -> None:
    """Check a log against temporal requirements."""
    from stethos.cli.results import show_result
    from stethos.monitor import Monitor
    from stethos.report.verdict_lines import verdict_lines
    from stethos.trace import ReadOptions

    if verdicts and as_json:
        raise InputError("--verdicts and --json both print to standard output; choose one")
    monitor = Monitor.from_file(spec, mission_time=mission_time, map_file=map_file)
    output.warn(monitor.warnings)
    result = monitor.run(log, end, reading=ReadOptions(time, time_unit, time_format, decimal))
    output.warn(result.warnings)
    if not result.steps:
        raise InputError("the log has no rows", Location(str(log)))
    in_files = 10 if explain is None else explain
    if junit:
        from stethos.files import write_whole
        from stethos.report.junit import junit as junit_xml

        write_whole(junit, junit_xml(result, strict, in_files))
    if verdicts:
        sys.stdout.writelines(f"{line}\n" for line in verdict_lines(result))
    elif as_json:
        output.print_json(result.to_json(in_files))
    else:
        show_result(result, 3 if explain is None else explain)
    raise typer.Exit(0 if result.passed(strict) else 1)
