"""stethos compile"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from stethos.cli import options, output


def command(
    spec: options.Spec,
    destination: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="PATH", help="[default: SPEC's name, as .stxi]"),
    ] = None,
    target: Annotated[Literal["image"], typer.Option(help="What to write.")] = "image",
    mission_time: options.MissionTime = None,
    map_file: options.MapFile = None,
    settings: options.Settings = None,
    as_json: options.Json = False,
) -> None:
    """Compile a specification, and say how much memory and work it needs."""
    from stethos.errors import InputError
    from stethos.monitor import Monitor
    from stethos.runtime import image
    from stethos.spec.size import worst_step

    monitor = Monitor.from_file(
        spec, mission_time=mission_time, map_file=map_file, constants=options.pairs(settings)
    )
    output.warn(monitor.warnings)
    destination = destination or Path(spec.name).with_suffix(image.EXTENSION)
    if destination.resolve() == spec.resolve():
        raise InputError(f"the output would replace {spec}; choose another with -o")
    monitor.save(destination)
    program = monitor.program
    facts = {
        "target": target,
        "path": str(destination),
        "instructions": len(program.instructions),
        "memory_bytes": image.memory_need(program),
        "worst_step_operations": worst_step(program.instructions),
        "lookahead": {
            each.name: program.lookahead(reference)
            for each, reference in zip(program.requirements, program.outputs, strict=False)
        },
    }
    if as_json:
        output.print_json(facts)
        return
    output.say(
        f"Wrote {destination}",
        f"  instructions  {facts['instructions']:,}",
        f"  memory        {facts['memory_bytes']:,} bytes",
        f"  worst step    {facts['worst_step_operations']:,} operations",
    )
