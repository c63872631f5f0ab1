"""stethos verify"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from stethos.cli import options, output


def command(
    model: Annotated[
        str,
        typer.Argument(metavar="MODEL", help="A model, a circuit, a specification, or equations."),
    ],
    properties: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="A file of defverify forms.")
    ] = None,
    standard: Annotated[
        bool, typer.Option("--standard", help="Run the standard checks as well as those given.")
    ] = False,
    engine: Annotated[Literal["builtin", "nusmv"], typer.Option(help="The checker.")] = "builtin",
    smv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write SMV, and its order as .ord.")
    ] = None,
    traces: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER", help="Save counterexamples, or a specification's example logs."
        ),
    ] = None,
    top_events: Annotated[
        list[str] | None,
        typer.Option("--top-event", metavar="FORMULA", help="Find its minimal cut sets."),
    ] = None,
    goals: Annotated[
        list[str] | None,
        typer.Option("--goal", metavar="FORMULA", help="Ask if it survives each fault."),
    ] = None,
    faults: Annotated[bool, typer.Option(help="Analyse each single fault.")] = True,
    sensors: Annotated[
        bool, typer.Option("--sensors", help="Place sensors to detect and separate all faults.")
    ] = False,
    detect: Annotated[
        list[str] | None,
        typer.Option(metavar="FAULT", help="Place sensors to detect this COMPONENT[=MODE]."),
    ] = None,
    separate: Annotated[
        list[str] | None,
        typer.Option(metavar="FAULT,FAULT", help="Find sensors and commands to tell these apart."),
    ] = None,
    places: Annotated[
        list[str] | None,
        typer.Option("--place", metavar="VARIABLE", help="Add sensors only at these."),
    ] = None,
    matrix: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Also write faults by sensors.")
    ] = None,
    fmea: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Also write an FMEA table.")
    ] = None,
    tracking: Annotated[
        bool, typer.Option("--tracking", help="Search for runs in which the tracker is lost.")
    ] = False,
    limit: Annotated[int, typer.Option(metavar="N", min=1, help="That tracker's candidates.")] = 10,
    history: Annotated[
        int, typer.Option(metavar="STEPS", min=1, help="That tracker's history.")
    ] = 128,
    budget: Annotated[
        float, typer.Option(metavar="SECONDS", min=0, help="The time for the whole run.")
    ] = 60,
    nodes: Annotated[int, typer.Option(metavar="N", help="The most BDD nodes.")] = 2**25,
    end: Annotated[
        Literal["open", "finite"] | None,
        typer.Option(help="For a specification, how logs end.  [default: open; R2U2's: finite]"),
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit with 1 for a vacuous or undecided property too.")
    ] = False,
    as_json: options.Json = False,
    report: options.Report = None,
) -> None:
    """Check a model's properties and diagnosability, or whether a specification makes sense."""
    from stethos.report.verification import describe_verification
    from stethos.verify import Verification, verify

    result = verify(model, **options.given())
    if isinstance(result, Verification):
        output.emit(result, describe_verification, as_json, report)
    if hasattr(result, "redundant_sets"):
        from stethos.report.products import describe_equations

        output.emit(result, describe_equations, as_json, report)
    from stethos.report.verification import describe_requirements

    output.emit(result, describe_requirements, as_json, report)
