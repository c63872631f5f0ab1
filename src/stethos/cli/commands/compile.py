"""stethos compile"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from stethos.cli import options


def command(
    spec: Annotated[
        Path, typer.Argument(metavar="SPEC", help="A specification, a saved image, or a model.")
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="PATH", help="The image's file, or a folder."),
    ] = None,
    target: Annotated[
        Literal["image", "c", "cfs", "verilog"] | None,
        typer.Option(help="What to write.  [default: image; for a model, c]"),
    ] = None,
    capacities: Annotated[
        list[str] | None,
        typer.Option(
            "--capacity",
            metavar="NAME=N",
            help="The FPGA's instructions, runs, samples or inputs; a model's faults or spare.",
        ),
    ] = None,
    layouts: Annotated[
        list[str] | None,
        typer.Option(
            "--layout",
            metavar="ID,NAME=TYPE@OFFSET,...",
            help="For cFS, a message and the signals in it.",
        ),
    ] = None,
    side_by_side: Annotated[
        bool, typer.Option("--side-by-side", help="For Verilog, an observer for each operator.")
    ] = False,
    threads: Annotated[
        int, typer.Option(metavar="N", help="For C, a part for each of N threads.")
    ] = 1,
    mission_time: options.MissionTime = None,
    map_file: options.MapFile = None,
    constants: options.Settings = None,
    settle: options.Settle = None,
    misread: options.Misread = None,
    goal: Annotated[
        list[str] | None,
        typer.Option(metavar="VARIABLE=VALUE", help="For a model, what its planner reaches."),
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="VARIABLE=VALUE", help="For a model, what its planner keeps true."),
    ] = None,
    period: Annotated[
        str | None,
        typer.Option(metavar="DURATION", help="A model's step in cFS.  [default: 1s]"),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Compile a specification or a model to C or cFS, or a specification to an image or Verilog."""
    from stethos.cli.output import emit
    from stethos.report.products import describe_compilation
    from stethos.targets.compilation import compile

    emit(compile(spec, **options.given()), describe_compilation, as_json)
