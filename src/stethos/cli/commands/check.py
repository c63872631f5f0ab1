"""stethos check"""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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
    settings: options.Settings = None,
    as_json: options.Json = False,
    report: options.Report = None,
    junit: options.Junit = None,
    export: options.MeasureTable = None,
    explain: options.Explain = None,
    jobs: options.Jobs = 1,
    scheduler: options.Scheduler = None,
    *,
    reading: "ReadOptions",
) -> None:
    """Say what happened to a flight, and why."""
    from stethos.cli import results
    from stethos.flight.ready import READY_KINDS, check
    from stethos.monitor import Monitor
    from stethos.monitor.fleet import is_fleet
    from stethos.parallel import Workers
    from stethos.report.flight import describe_flight
    from stethos.spec.ready import ready_text
    from stethos.trace import is_live

    if show_spec:
        with output.reader_may_leave():
            typer.echo(ready_text(show_spec).encode(), nl=False)
        return
    if not logs:
        raise InputError("name the log to check")
    constants = options.pairs(settings)
    if any(map(is_live, logs)):
        from stethos.cli.live import watch_vehicle

        if logs[1:] or report or junit or export:
            raise InputError("a live link goes alone, and without --report, --junit or --export")
        totals = watch_vehicle(logs[0], spec, end, constants, reading, as_json)
        raise typer.Exit(totals.status(strict))
    run = partial(check, spec=spec, end=end, constants=constants, reading=reading)
    asked = results.Outputs(
        as_json, report, junit, strict, explain, is_by_first_failure=True, export=export
    )
    if is_fleet(logs):
        if spec:
            Monitor.from_file(spec, constants=constants)  # so that it is refused once
        kinds = None if spec else READY_KINDS
        results.emit_fleet(run, logs, Workers(jobs, scheduler), asked, kinds, describe_flight)
    describe = partial(describe_flight, shows_violations=explain is not None)
    results.emit_run(run(logs[0]), describe, asked)
