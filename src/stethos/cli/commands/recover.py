"""stethos recover"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stethos.cli import options, output
from stethos.errors import InputError

if TYPE_CHECKING:
    from stethos.trace import ReadOptions

_CONDITION = "VARIABLE=VALUE"


@options.reads_logs
def command(
    model: options.ModelName,
    more: Annotated[
        list[str] | None,
        typer.Argument(metavar="[SCENARIO]", help="What happened so far. Without it, nothing."),
    ] = None,
    goal: Annotated[
        list[str] | None,
        typer.Option(metavar=_CONDITION, help="What to reach; also != or an MPL formula."),
    ] = None,
    keep: Annotated[
        list[str] | None, typer.Option(metavar=_CONDITION, help="What must hold all the way.")
    ] = None,
    assume: Annotated[
        list[str] | None, typer.Option(metavar=_CONDITION, help="What is taken to hold throughout.")
    ] = None,
    steps: Annotated[
        int | None,
        typer.Option("--max-steps", metavar="N", min=0, help="The longest plan.  [default: 8]"),
    ] = None,
    optimistic: Annotated[
        bool, typer.Option("--optimistic", help="Accept a plan that may work, but is not sure to.")
    ] = False,
    budget: Annotated[
        float, typer.Option(metavar="SECONDS", min=0, help="The time for the whole run.")
    ] = 60,
    settle: options.Settle = None,
    misread: options.Misread = None,
    monitor: options.MonitorSpec = None,
    as_json: options.Json = False,
    *,
    reading: "ReadOptions",
) -> None:
    """Plan the cheapest commands that reach a goal from the diagnosed state."""
    from stethos.diagnosis import recover
    from stethos.report.diagnosis import describe_recovery

    # One --goal can be followed by several.
    files = [word for word in more or [] if "=" not in word or Path(word).is_file()]
    more_goals = [word for word in more or [] if word not in files]
    if len(files) > 1:
        raise InputError(f"give one scenario, not {' and '.join(files)}")
    if more_goals and (keep or assume):
        raise InputError("with --keep or --assume, give each condition its own option")
    given: dict[str, Any] = options.given() | {
        "goal": [*(goal or []), *more_goals],
        "reading": reading,
    }
    output.emit(recover(model, *files, **given), describe_recovery, as_json)
