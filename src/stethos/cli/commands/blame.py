"""stethos blame"""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from stethos.cli import options, output

if TYPE_CHECKING:
    from stethos.trace import ReadOptions


@options.reads_tables
def command(
    contracts: Annotated[
        Path, Argument(metavar="CONTRACTS", help="The components' contracts and the properties.")
    ],
    events: Annotated[
        Path,
        Argument(metavar="EVENTS", help="A table of events, or OTLP, Jaeger or Zipkin traces."),
    ],
    cause: Annotated[
        Literal["necessary", "contributory", "sufficient"],
        Option(
            help="Its repair always removes the failure; it can; or it alone forces the failure."
        ),
    ] = "necessary",
    level: Annotated[
        Literal["task", "cone", "event"],
        Option(
            help="What a rerun retimes: all, what follows a repair, or all after the first breach."
        ),
    ] = "cone",
    freeze: Annotated[
        bool, Option("--freeze", help="Unrepaired faulty components keep their timestamps.")
    ] = False,
    scheduler: Annotated[
        bool,
        Option(
            "--scheduled",
            help="Repaired components act only between their IN and OUT.",
        ),
    ] = False,
    end: Annotated[
        str | None,
        Option(
            "--until",
            metavar="TIME",
            help="The end of observation, or 'last': later deadlines are pending. "
            "With 'inf', they are missed.",
        ),
    ] = None,
    inputs: Annotated[
        int | None,
        Option(
            metavar="N",
            min=0,
            max=100,
            help="Check the design for up to N inputs; 0 skips it.  [default: as many as prove it]",
        ),
    ] = None,
    limit: Annotated[
        int | None,
        Option(
            metavar="N",
            min=1,
            help="Stop at N culprit sets.  [default: 1000, or 100 for a violation]",
        ),
    ] = None,
    budget: Annotated[
        float, Option(metavar="SECONDS", min=0, help="The time for the whole run.")
    ] = 60,
    tolerance: Annotated[
        str | None, Option(metavar="TIME", help="How far two components' clocks may differ.")
    ] = None,
    strict: Annotated[
        bool,
        Option(
            "--strict",
            help="Exit with 1 for a breach, or an undecided property or design too.",
        ),
    ] = False,
    as_json: options.Json = False,
    report: options.Report = None,
    explain: Annotated[
        int | None,
        Option(
            metavar="N",
            min=0,
            help="Give evidence for each property's first N violations.  "
            f"[default: {options.EXPLAINED_IN_TEXT}, and {options.EXPLAINED_IN_DATA} in JSON]",
        ),
    ] = None,
    component: Annotated[str, Option(metavar="COLUMN", help="Who gave the event.")] = "component",
    event: Annotated[str, Option(metavar="COLUMN", help="The event's name.")] = "event",
    key: Annotated[
        str | None, Option(metavar="COLUMN", help="What ties a response to its request.")
    ] = None,
    *,
    reading: "ReadOptions",
) -> None:
    """Find which faulty components caused a system failure."""
    from stethos.blame import blame
    from stethos.events import EventColumns
    from stethos.report.blame import describe_blame

    given = options.given("component", "event", "key")
    columns = EventColumns(component, event, key)
    result = blame(contracts, events, columns=columns, reading=reading, **given)
    output.warn(result.warnings)
    describe = partial(describe_blame, result, events.name, options.explained_in_text(explain))
    to_json = partial(result.to_json, options.explained_in_data(explain))
    output.present(describe, to_json, as_json, report)
    raise typer.Exit(result.exit_status)
