"""stethos signals"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stethos.cli import options, output

if TYPE_CHECKING:
    from stethos.trace import ReadOptions


@options.reads_logs
def command(
    log: Annotated[Path, typer.Argument(metavar="LOG", help="A table, flight log or ROS bag.")],
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[SIGNAL]...", help="Names, or patterns such as 'ATT.*'."),
    ] = None,
    export: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write them as one table."),
    ] = None,
    rate: Annotated[
        str | None,
        typer.Option(
            "--rate",
            metavar="RATE",
            help="The table's rate, such as 10Hz.  [default: the fastest's]",
        ),
    ] = None,
    as_json: options.Json = False,
    *,
    reading: "ReadOptions",
) -> None:
    """List a log's signals with their rates and ranges, or export some as one aligned table."""
    from stethos.report.products import describe_inventory
    from stethos.trace.summary import signals

    inventory = signals(log, names or (), export=export, rate=rate, reading=reading)
    output.emit(inventory, describe_inventory, as_json)
