"""stethos degrade"""

from pathlib import Path
from typing import Annotated

import typer

from stethos.cli import options, output
from stethos.errors import InputError

_TESTS = "delete-inputs, change-inputs, noisy-inputs, delete-knowledge or change-knowledge."


def command(
    subject: Annotated[
        str,
        typer.Argument(metavar="SYSTEM", help="A rule base, or any system that diagnose takes."),
    ],
    cases: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[CASES]...", help="Cases or scenarios. A system can simulate its own."
        ),
    ] = None,
    test: Annotated[str, typer.Option(metavar="NAME", help=_TESTS)] = "delete-inputs",
    levels: Annotated[
        str, typer.Option(metavar="SHARE,...", help="Shares to corrupt.")
    ] = "0,0.1,0.2,0.3,0.5,0.7",
    repeats: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="The runs at each level.  [default: 30 for a rule base, otherwise 3]"
        ),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="The corruptions' seed.")] = 0,
    floor: Annotated[
        float | None,
        typer.Option(metavar="Q", min=0, max=1, help="Stop once quality is below this."),
    ] = None,
    against: Annotated[
        str | None,
        typer.Option(
            metavar="RIVAL", help="A rule base or diagnoser to run on the same corruptions."
        ),
    ] = None,
    diagnoser: options.DiagnoserName = "default",
    count: Annotated[
        int, typer.Option(metavar="N", min=1, help="Scenarios to simulate, without CASES.")
    ] = 20,
    budget: options.StudyBudget = None,
    answer_budget: options.AnswerBudget = None,
    background: Annotated[
        Path | None,
        typer.Option(metavar="FILE.toml", help="Ambivalent, similar and protected inputs."),
    ] = None,
    protect: Annotated[
        list[str] | None,
        typer.Option(
            metavar="INPUT", help="Never corrupt this one. 'suggested' takes the analysis's."
        ),
    ] = None,
    dialog: Annotated[
        bool, typer.Option("--dialog", help="Use only the answers that the rules would ask for.")
    ] = False,
    solution_column: options.SolutionColumn = None,
    rank: Annotated[
        bool, typer.Option("--rank", help="Also drop each input and piece of knowledge alone.")
    ] = False,
    rank_background: Annotated[
        bool,
        typer.Option("--rank-background", help="Also measure each kind of background knowledge."),
    ] = False,
    monitor: options.MonitorSpec = None,
    jobs: options.Jobs = 1,
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
    report: options.Report = None,
) -> None:
    """Measure how a diagnoser's answers decay as its inputs or knowledge get worse."""
    from stethos.evaluation.degradation.experiment import degrade
    from stethos.report.degradation import describe_degradation

    try:
        shares = [float(s[:-1]) / 100 if s.endswith("%") else float(s) for s in levels.split(",")]
    except ValueError:
        raise InputError(f"write the levels as in 0,0.1,0.3, not as {levels!r}") from None
    given = options.given("levels", "rank")
    given["rank"] = None if report and not rank else rank
    degradation = degrade(subject, cases or (), levels=shares, **given)
    output.emit(degradation, describe_degradation, as_json, report)
