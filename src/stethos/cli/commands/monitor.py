"""stethos monitor"""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stethos._base.status import worst_status
from stethos.cli import options, output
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
    settings: options.Settings = None,
    as_json: options.Json = False,
    report: options.Report = None,
    junit: options.Junit = None,
    export: options.MeasureTable = None,
    verdicts: Annotated[
        bool, typer.Option("--verdicts", help="Print R2U2's verdict lines instead of the table.")
    ] = False,
    step_table: Annotated[
        Path | None,
        typer.Option(
            "--steps",
            "--step-table",
            metavar="FILE",
            help="Also write each step's verdicts, definitions and posteriors as a table.",
        ),
    ] = None,
    explain: options.Explain = None,
    mission_time: options.MissionTime = None,
    map_file: options.MapFile = None,
    silence: Annotated[
        float, typer.Option(metavar="SECONDS", min=0, help="When a live source counts as silent.")
    ] = 5.0,
    publish: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ADDRESS", help="Also send live results to mqtt://HOST/PREFIX or ros2:[DOMAIN]."
        ),
    ] = None,
    stage_by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The live signal that names the stage.")
    ] = None,
    stage: Annotated[
        list[str] | None,
        typer.Option(metavar="VALUE=SPEC", help="Switch to SPEC when --stage-by takes this value."),
    ] = None,
    jobs: options.Jobs = 1,
    scheduler: options.Scheduler = None,
    *,
    reading: "ReadOptions",
) -> None:
    """Check logs or a live source against temporal requirements."""
    from stethos.cli import results
    from stethos.monitor import Monitor
    from stethos.monitor.fleet import is_fleet
    from stethos.parallel import Workers
    from stethos.report.monitor import describe_run
    from stethos.trace import is_live

    if verdicts and as_json:
        raise InputError("--verdicts and --json both print to standard output; choose one")
    monitor = Monitor.from_file(
        spec, mission_time=mission_time, map_file=map_file, constants=options.pairs(settings)
    )
    output.warn(monitor.warnings)
    asked = results.Outputs(as_json, report, junit, strict, explain, export=export)
    run = partial(monitor.run, end=end, reading=reading)
    log = logs[0]
    if (publish or stage or stage_by) and not is_live(log):
        raise InputError("--publish and --stage need a live source")
    if bool(stage) != bool(stage_by):
        raise InputError("give --stage-by COLUMN and --stage VALUE=SPEC together")
    if is_fleet(logs):
        if verdicts or step_table or any(map(is_live, logs)):
            raise InputError("--verdicts, --steps and a live source are for one log")
        results.emit_fleet(
            run, logs, Workers(jobs, scheduler), asked, None, describe_run, monitor.columns
        )
    if is_live(log):
        from stethos.cli.live import Watching, watch, watch_stages

        if report or junit or export or verdicts or step_table:
            raise InputError(
                "--report, --junit, --export, --steps and --verdicts need a recorded log"
            )
        watching = Watching(log, end, reading, silence, as_json, publish or [])
        if stage_by:
            stages = {
                value: Monitor.from_file(path, mission_time=mission_time)
                for value, path in options.pairs(stage).items()
            }
            output.warn([text for each in stages.values() for text in each.warnings])
            runs = watch_stages(monitor, stages, stage_by, watching)
        else:
            runs = [watch(monitor, watching)]
        raise typer.Exit(worst_status(totals.status(strict) for totals in runs))
    asked = asked._replace(steps=step_table, verdicts=verdicts)
    results.emit_run(
        run(log, threads=jobs),
        describe_run,
        asked,
        partial(monitor.definitions, log, reading=reading),
    )
