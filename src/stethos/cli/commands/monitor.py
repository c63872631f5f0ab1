"""stethos monitor"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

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
    stages: Annotated[
        list[str] | None,
        typer.Option(
            "--stage", metavar="VALUE=SPEC", help="Switch to SPEC when --stage-by takes this value."
        ),
    ] = None,
    jobs: options.Jobs = 1,
    scheduler: options.Scheduler = None,
    *,
    reading: "ReadOptions",
) -> None:
    """Check logs or a live source against temporal requirements."""
    from stethos.cli import results
    from stethos.judging import monitor
    from stethos.report.monitor import describe_run

    if verdicts and as_json:
        raise InputError("--verdicts and --json both print to standard output; choose one")
    source, kind = results.source_of(logs)
    given = options.given("junit", "export", "verdicts", "step_table")
    judge: Callable[..., Any] = partial(monitor, spec, source, reading=reading, **given)
    asked = results.Outputs(as_json, report, junit, strict, explain, export, step_table, verdicts)
    if kind == "one log":
        results.emit_run(judge(definitions=bool(step_table)), describe_run, asked)
    if kind == "several logs":
        results.emit_fleet(judge, describe_run, asked)
    from stethos.cli.live import follow_requirements

    follow_requirements(judge, as_json)
