"""stethos bench"""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from stethos.cli import options, output


def _seconds(what: str) -> Any:
    return Option(metavar="SECONDS", help=what)


def command(
    targets: Annotated[
        list[str],
        Argument(
            metavar="SYSTEM [SCENARIO]...",
            help="Systems, each followed by its scenario files or folders, if it is not to be "
            "simulated. Or one campaign file (.toml).",
        ),
    ],
    diagnosers: Annotated[
        list[str] | None,
        Option(
            "--algorithm",
            "-a",
            metavar="[NAME=]DIAGNOSER",
            help="A registered diagnoser, all, module:function or file.py:function.",
        ),
    ] = None,
    programs: Annotated[
        list[str] | None,
        Option("--program", "-p", metavar="[NAME=]COMMAND", help="A program that speaks DXF."),
    ] = None,
    count: Annotated[
        int | None,
        Option("--count", "-n", metavar="N", min=1, help="Scenarios to simulate.  [default: 20]"),
    ] = None,
    seed: Annotated[
        int | None, Option(metavar="N", min=0, help="The simulation's seed.  [default: 0]")
    ] = None,
    folder: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FOLDER", help="Save each result here, and resume."),
    ] = None,
    clock: Annotated[
        str | None,
        Option(metavar="lockstep|real|20x", help="When messages are sent.  [default: lockstep]"),
    ] = None,
    tcp: Annotated[bool, Option("--tcp", help="Run Python diagnosers as processes too.")] = False,
    startup: Annotated[float | None, _seconds("The time to get ready.  [default: 30]")] = None,
    timeout: Annotated[
        float | None, _seconds("The time for a message in lockstep.  [default: 30]")
    ] = None,
    shutdown: Annotated[float | None, _seconds("The time to exit.  [default: 10]")] = None,
    budget: options.StudyBudget = None,
    answer_budget: options.AnswerBudget = None,
    limit: Annotated[
        int | None,
        Option(metavar="N", help="Candidates to take from a Python diagnoser.  [default: 1000]"),
    ] = None,
    ahead: Annotated[
        int | None,
        Option(metavar="N", help="In lockstep, messages to send ahead of an ack.  [default: 0]"),
    ] = None,
    weights: options.Weights = None,
    costs: options.Costs = None,
    settle: options.Settle = None,
    misread: options.Misread = None,
    monitor: options.MonitorSpec = None,
    jobs: options.Jobs = 1,
    scheduler: options.Scheduler = None,
    export: options.Export = None,
    report: options.Report = None,
    as_json: options.Json = False,
) -> None:
    """Run diagnostic algorithms under identical conditions, and rank them."""
    from stethos.evaluation.benchmark import bench
    from stethos.report.benchmark import describe_benchmark

    progress = partial(output.with_progress, what="Running")
    benchmark = bench(*targets, progress=progress, **options.given())
    output.emit(benchmark, describe_benchmark, as_json, report)
