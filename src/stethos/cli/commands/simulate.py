"""stethos simulate"""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from stethos.cli import options, output


def command(
    model: Annotated[
        str,
        typer.Argument(metavar="SYSTEM", help="A model, circuit, plant, equations or built-in."),
    ],
    folder: Annotated[
        Path, typer.Option("--output", "-o", metavar="FOLDER", help="Where the files go.")
    ],
    count: Annotated[
        int, typer.Option("--count", "-n", metavar="N", min=0, help="How many scenarios.")
    ] = 20,
    seed: Annotated[
        int, typer.Option(metavar="N", min=0, help="The same seed gives the same files.")
    ] = 0,
    faint: Annotated[
        bool, typer.Option("--faint", help="For a plant: keep faults that barely show.")
    ] = False,
    noise_faults: Annotated[
        float, typer.Option(metavar="SHARE", help="For a plant: faults that make a sensor noisy.")
    ] = 0,
    transients: Annotated[
        float, typer.Option(metavar="SHARE", help="For a plant: abrupt faults that clear again.")
    ] = 0,
    load_variation: Annotated[
        float, typer.Option(metavar="SHARE", help="For a plant: how much healthy loads vary.")
    ] = 0,
    duration: Annotated[
        str | None,
        typer.Option(
            "--duration", metavar="DURATION", help="For a plant: a run's length, as in 1h."
        ),
    ] = None,
    healthy: Annotated[
        bool, typer.Option("--healthy", help="For a plant: inject no fault.")
    ] = False,
    goal: Annotated[
        list[str] | None,
        typer.Option(metavar="VARIABLE=VALUE", help="For a model: close the loop, to reach this."),
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="VARIABLE=VALUE", help="What that loop must keep true."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Write scenarios with injected faults, and the system's DXF catalog."""
    from stethos._base.units import parse_duration
    from stethos.evaluation.simulate import simulate
    from stethos.plant import Conditions
    from stethos.report.products import describe_simulation

    seconds = None if duration is None else float(parse_duration(duration, "s"))
    conditions = Conditions(faint, noise_faults, transients, load_variation, seconds, healthy)
    progress = partial(output.with_progress, total=count, what="Simulating")
    simulation = simulate(
        model,
        folder,
        count=count,
        seed=seed,
        progress=progress,
        conditions=conditions,
        goal=goal or (),
        keep=keep or (),
    )
    output.emit(simulation, describe_simulation, as_json)
