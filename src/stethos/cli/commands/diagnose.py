"""stethos diagnose"""

from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from stethos.cli import options, output

if TYPE_CHECKING:
    from stethos.trace import ReadOptions


@options.reads_logs
def command(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="A model's file, or a built-in system's name.")
    ],
    scenario: Annotated[
        str,
        typer.Argument(
            metavar="SCENARIO",
            help="A script (.scr, .scn) or a log. Or a live source, such as - for standard input.",
        ),
    ],
    limit: Annotated[int, typer.Option(metavar="N", min=1, help="List this many candidates.")] = 10,
    budget: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", min=0, help="The time for the whole log, or a live step."),
    ] = None,
    diagnoser: options.DiagnoserName = "default",
    history: Annotated[
        int | None,
        typer.Option(
            metavar="STEPS",
            min=1,
            help="How far back a model's tracker can revise.  [default: 128]",
        ),
    ] = None,
    settle: options.Settle = None,
    misread: options.Misread = None,
    goal: Annotated[
        list[str] | None,
        typer.Option(metavar="VARIABLE=VALUE", help="On a live source, also plan to reach this."),
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="VARIABLE=VALUE", help="What that plan must keep true."),
    ] = None,
    monitor: options.MonitorSpec = None,
    as_json: options.Json = False,
    report: Annotated[options.Report, options.ONE_LOG] = None,
    *,
    reading: "ReadOptions",
) -> None:
    """Find which parts broke, from commands and sensor readings."""
    from stethos.diagnosis import diagnose
    from stethos.report.diagnosis import describe_findings
    from stethos.trace import is_live

    options.check_applicable("a live source" if is_live(scenario) else "one log")
    run = partial(diagnose, model, scenario, reading=reading, **options.given())
    if is_live(scenario):
        from stethos.cli.live import follow_diagnosis

        follow_diagnosis(run, describe_findings, as_json)
    findings = run(timeline=bool(report), progress=partial(output.with_progress, what="Diagnosing"))
    output.emit(findings, describe_findings, as_json, report)
