"""stethos monitor"""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stethos.cli import options
from stethos.errors import InputError

if TYPE_CHECKING:
    from stethos.trace import ReadOptions

_LOG_HELP = (
    "Tables, flight logs, ROS bags or folders. Or one live source: - for standard input, "
    "udp:HOST:PORT or serial:DEVICE[,BAUD] for MAVLink, mqtt://HOST[:PORT]/TOPIC, ros2:[DOMAIN], "
    "or shm:SEGMENT,NAME=TYPE@OFFSET,... for shared memory."
)


@options.reads_logs
def command(
    spec: options.Spec,
    logs: Annotated[list[str], typer.Argument(metavar="LOG...", help=_LOG_HELP)],
    end: options.End = "open",
    strict: options.Strict = False,
    constants: options.Settings = None,
    as_json: options.Json = False,
    report: Annotated[options.Report, options.RECORDED] = None,
    junit: Annotated[options.Junit, options.RECORDED] = None,
    export: Annotated[options.MeasureTable, options.RECORDED] = None,
    verdicts: Annotated[
        bool,
        typer.Option("--verdicts", help="Print R2U2's verdict lines instead of the table."),
        options.ONE_LOG,
    ] = False,
    step_table: Annotated[
        Path | None,
        typer.Option(
            "--step-table",
            metavar="FILE",
            help="Also write each step's verdicts, definitions and posteriors as a table.",
        ),
        options.ONE_LOG,
    ] = None,
    explain: Annotated[options.Explain, options.RECORDED] = None,
    mission_time: options.MissionTime = None,
    map_file: options.MapFile = None,
    silence: Annotated[
        float,
        typer.Option(metavar="SECONDS", min=0, help="When a live source counts as silent."),
        options.LIVE,
    ] = 5.0,
    publish: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ADDRESS", help="Also send live results to mqtt://HOST/PREFIX or ros2:[DOMAIN]."
        ),
        options.LIVE,
    ] = None,
    stage_by: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="The live signal that names the stage."),
        options.LIVE,
    ] = None,
    stage: Annotated[
        list[str] | None,
        typer.Option(metavar="VALUE=SPEC", help="Switch to SPEC when --stage-by takes this value."),
        options.LIVE,
    ] = None,
    jobs: Annotated[options.Jobs, options.RECORDED] = 1,
    scheduler: Annotated[options.Scheduler, options.SEVERAL_LOGS] = None,
    *,
    reading: "ReadOptions",
) -> None:
    """Check logs or a live source against temporal requirements."""
    from stethos.cli import results
    from stethos.monitor import Monitor, monitor_log
    from stethos.parallel import Workers
    from stethos.report.monitor import describe_run

    if verdicts and as_json:
        raise InputError("--verdicts and --json both print to standard output; choose one")
    kind = results.checked_kind(logs)
    monitor = Monitor.from_file(
        spec, mission_time=mission_time, map_file=map_file, constants=options.pairs(constants)
    )
    asked = results.Outputs(as_json, report, junit, strict, explain, export, step_table, verdicts)
    if kind == "one log":
        result = monitor_log(
            monitor, logs[0], end=end, strict=strict, reading=reading, threads=jobs
        )
        definitions = partial(monitor.definitions, logs[0], reading=reading)
        results.emit_run(result, describe_run, asked, definitions)
    if kind == "several logs":
        run = partial(monitor.run, end=end, reading=reading)
        workers = Workers(jobs, scheduler)
        results.emit_fleet(
            run, logs, workers, asked, describe_run, reading, columns=monitor.columns
        )
    from stethos.cli.live import Watching, watch, watch_stages

    if bool(stage) != bool(stage_by):
        raise InputError("give --stage-by COLUMN and --stage VALUE=SPEC together")
    watching = Watching(logs[0], end, reading, silence, as_json, publish or [])
    if not stage_by:
        results.exit_live([watch(monitor, watching)], strict)
    stages = {
        value: monitor if Path(path) == spec else Monitor.from_file(path, mission_time=mission_time)
        for value, path in options.pairs(stage).items()
    }
    results.exit_live(watch_stages(monitor, stages, stage_by, watching), strict)
