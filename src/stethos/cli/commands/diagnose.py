"""stethos diagnose"""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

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
    diagnoser: Annotated[options.DiagnoserName, options.ONE_LOG] = "default",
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
        options.LIVE,
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="VARIABLE=VALUE", help="What that plan must keep true."),
        options.LIVE,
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
    given: dict[str, Any] = options.given() | {"reading": reading}
    if is_live(scenario):
        _watch(model, scenario, given, as_json)
    progress = partial(output.with_progress, what="Diagnosing")
    findings = diagnose(model, Path(scenario), timeline=bool(report), progress=progress, **given)
    output.emit(findings, describe_findings, as_json, report)


def _watch(model: str, address: str, settings: dict[str, Any], as_json: bool) -> NoReturn:
    """Print each change as a JSON line until the source ends or Ctrl-C, and then a summary."""
    from stethos._base.options import applicable
    from stethos.cli.live import flushed, stopped_by_signals
    from stethos.diagnosis.detector import Detector, LiveDetection
    from stethos.diagnosis.live import LiveDiagnosis
    from stethos.report.diagnosis import describe_findings
    from stethos.system.registry import load_system

    with stopped_by_signals() as stop:
        system = load_system(model)
        follow: Any = LiveDetection if isinstance(system, Detector) else LiveDiagnosis
        live = follow(system, address, stop=stop, **applicable(settings, follow, "a detector"))
        for news in live:
            if isinstance(news, str):
                output.warn([news])
            elif not as_json:
                with flushed():
                    output.print_json(news.to_json())
    summary = live.findings.to_json()
    with output.reader_may_leave():
        output.print_json(summary if as_json else {"summary": summary})
    with output.on_standard_error():
        output.show(describe_findings(live.findings))
    raise typer.Exit(live.findings.exit_status)
