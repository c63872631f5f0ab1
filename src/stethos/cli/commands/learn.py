"""stethos learn"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from stethos.cli import options
from stethos.cli.output import emit
from stethos.errors import InputError

if TYPE_CHECKING:
    from stethos.trace import ReadOptions


@options.reads_logs
def command(
    cases: Annotated[
        list[Path],
        Argument(metavar="SOURCES...", help="Healthy logs, any equations, traces, or cases."),
    ],
    output: Annotated[
        Path,
        Option("--output", "-o", metavar="FILE", help="A detector (.stx), .contracts or .rules."),
    ],
    faults: Annotated[
        list[str] | None,
        Option("--fault", metavar="NAME=LOG", help="A log that has this fault throughout."),
    ] = None,
    label: Annotated[
        str | None, Option(metavar="COLUMN", help="A column that names each row's fault.")
    ] = None,
    signals: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Watch only these; * matches anything.")
    ] = None,
    ignore: Annotated[list[str] | None, Option(metavar="COLUMN", help="Leave these out.")] = None,
    inputs: Annotated[
        list[str] | None,
        Option("--input", metavar="COLUMN", help="A command or condition: it explains the others."),
    ] = None,
    false_alarms: Annotated[
        str | None,
        Option(metavar="RATE", help="How often a false incident may come, as in 1/30d."),
    ] = None,
    to_failure: Annotated[
        bool, Option("--to-failure", help="Learn remaining life: each log is a unit that failed.")
    ] = False,
    by: Annotated[
        str | None, Option(metavar="COLUMN", help="The column that names each unit.")
    ] = None,
    horizon: Annotated[
        float | None, Option(metavar="N", help="The most life to tell, in the clock's unit.")
    ] = None,
    withdrawn: Annotated[
        list[Path] | None,
        Option(metavar="LOG", help="Units that were withdrawn before they failed."),
    ] = None,
    method: Annotated[
        Literal["scores", "tree"] | None,
        Option(help="For rules: diagnostic scores (the default), or a decision tree."),
    ] = None,
    solution_column: options.SolutionColumn = None,
    as_json: options.Json = False,
    *,
    reading: "ReadOptions",
) -> None:
    """Learn a detector, remaining life, contracts or a rule base from recordings."""
    from stethos.learning import learn
    from stethos.report.products import describe_learned

    given = options.given("faults")
    given["faults"] = [_named_log(text) for text in faults] if faults else None
    given["reading"] = reading if any(reading) else None
    emit(learn(cases, **given), describe_learned, as_json)


def _named_log(text: str) -> tuple[str, str]:
    name, _, log = text.partition("=")
    if not (name.strip() and log):
        raise InputError(f"write --fault NAME=LOG, and not {text!r}")
    return name.strip(), log
