"""stethos diagnose"""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from stethos.cli import options, output
from stethos.errors import InputError

if TYPE_CHECKING:
    from stethos.trace import ReadOptions

Settle = Annotated[
    str | None,
    typer.Option(
        metavar="DURATION", help="How long a model's reading may lag, as in 120s or 3steps."
    ),
]
Misread = Annotated[
    float | None, typer.Option(metavar="P", help="The chance that a model's reading is wrong.")
]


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
    budget: options.AnswerBudget = None,
    diagnoser: options.DiagnoserName = "default",
    history: Annotated[
        int | None,
        typer.Option(
            metavar="STEPS",
            min=1,
            help="How far back a model's tracker can revise.  [default: 128]",
        ),
    ] = None,
    settle: Settle = None,
    misread: Misread = None,
    goal: Annotated[
        list[str] | None,
        typer.Option(metavar="VARIABLE=VALUE", help="On a live source, also plan to reach this."),
    ] = None,
    monitor: options.MonitorSpec = None,
    as_json: options.Json = False,
    report: options.Report = None,
    *,
    reading: "ReadOptions",
) -> None:
    """Find which parts broke, from commands and sensor readings."""
    from stethos.diagnosis import diagnose
    from stethos.report.diagnosis import describe_findings
    from stethos.trace import is_live

    settings: dict[str, Any] = {
        "limit": limit,
        "budget": budget,
        "history": history,
        "settle": settle,
        "misread": misread,
        "monitor": monitor,
        "reading": reading,
    }
    if is_live(scenario):
        if report or diagnoser != "default":
            raise InputError("--report and --diagnoser need a recorded scenario")
        _watch(model, scenario, goal or [], settings, as_json)
    if goal:
        raise InputError("--goal is for a live source; for a recording, use stethos recover")
    findings = diagnose(
        model,
        Path(scenario),
        diagnoser=diagnoser,
        timeline=report is not None,
        progress=partial(output.with_progress, what="Diagnosing"),
        **settings,
    )
    output.emit(findings, describe_findings, as_json, report)


def _watch(
    model: str, address: str, goal: list[str], settings: dict[str, Any], as_json: bool
) -> NoReturn:
    """Print each change as a JSON line until the source ends or Ctrl-C, and then a summary."""
    from stethos.cli.live import flushed, stopped_by_signals
    from stethos.diagnosis.live import LiveDiagnosis
    from stethos.report.diagnosis import describe_findings

    with stopped_by_signals() as stop:
        live = LiveDiagnosis(model, address, goal=goal, stop=stop, **settings)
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
