"""stethos check"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stethos.cli import options, output
from stethos.errors import InputError

if TYPE_CHECKING:
    from stethos.trace import ReadOptions


@options.reads_logs
def command(
    logs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="LOG...",
            help="PX4 .ulg, ArduPilot .bin or .tlog files, or folders. Or one MAVLink link: "
            "udp:HOST:PORT or serial:DEVICE[,BAUD].",
        ),
    ] = None,
    spec: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Use this specification, not a ready one.")
    ] = None,
    show_spec: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Print a ready file to copy: px4, ardupilot, mavlink, geometry, flight_mode, "
            "or the network flight_health.",
        ),
    ] = None,
    end: options.End = "open",
    strict: options.Strict = False,
    constants: options.Settings = None,
    as_json: options.Json = False,
    report: Annotated[options.Report, options.RECORDED] = None,
    junit: Annotated[options.Junit, options.RECORDED] = None,
    export: Annotated[options.MeasureTable, options.RECORDED] = None,
    explain: Annotated[options.Explain, options.RECORDED] = None,
    jobs: options.Jobs = 1,
    scheduler: options.Scheduler = None,
    *,
    reading: "ReadOptions",
) -> None:
    """Say what happened to a flight, and why."""
    from stethos.cli import results
    from stethos.judging import check
    from stethos.report.flight import describe_flight
    from stethos.spec.ready import ready_text

    if show_spec:
        if logs or as_json or report or options.given("show_spec"):
            raise InputError("--show-spec does not apply to a log, or with other options")
        with output.reader_may_leave():
            typer.echo(ready_text(show_spec).encode(), nl=False)
        return
    if not logs:
        raise InputError("name the log to check")
    source, kind = results.source_of(logs)
    given = options.given("junit", "export")
    judge: Callable[..., Any] = partial(check, source, reading=reading, **given)
    asked = results.Outputs(as_json, report, junit, strict, explain, export)
    if kind == "one log":
        describe = partial(describe_flight, shows_violations=explain is not None)
        results.emit_run(judge(), describe, asked)
    if kind == "several logs":
        results.emit_fleet(judge, describe_flight, asked)
    from stethos.cli.live import follow_vehicle

    follow_vehicle(judge, as_json)
