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
    constants: options.Settings = None,
    as_json: options.Json = False,
    report: Annotated[options.Report, options.RECORDED] = None,
    junit: Annotated[options.Junit, options.RECORDED] = None,
    export: Annotated[options.MeasureTable, options.RECORDED] = None,
    explain: Annotated[options.Explain, options.RECORDED] = None,
    jobs: Annotated[options.Jobs, options.RECORDED] = 1,
    scheduler: Annotated[options.Scheduler, options.SEVERAL_LOGS] = None,
    *,
    reading: "ReadOptions",
) -> None:
    """Say what happened to a flight, and why."""
    from stethos.cli import results
    from stethos.flight.check import READY_KINDS, check
    from stethos.monitor import Monitor
    from stethos.parallel import Workers
    from stethos.report.flight import describe_flight
    from stethos.spec.ready import ready_text

    if show_spec:
        with output.reader_may_leave():
            typer.echo(ready_text(show_spec).encode(), nl=False)
        return
    if not logs:
        raise InputError("name the log to check")
    values = options.pairs(constants)
    kind = results.checked_kind(logs)
    if kind == "a live source":
        from stethos.cli.live import watch_vehicle

        results.exit_live([watch_vehicle(logs[0], spec, end, values, reading, as_json)], strict)
    run = partial(check, spec=spec, end=end, constants=values, reading=reading, strict=strict)
    asked = results.Outputs(as_json, report, junit, strict, explain, export)
    if kind == "several logs":
        if spec:
            Monitor.from_file(spec, constants=values)  # so that it is refused once
        kinds = None if spec else READY_KINDS
        results.emit_fleet(
            run, logs, Workers(jobs, scheduler), asked, describe_flight, reading, kinds
        )
    describe = partial(describe_flight, shows_violations=explain is not None)
    results.emit_run(run(logs[0]), describe, asked)
