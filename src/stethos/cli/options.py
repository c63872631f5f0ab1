"""Arguments that several commands take, so that they are named and described alike."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from stethos.errors import InputError

Json = Annotated[bool, Option("--json", help="Print one JSON document and nothing else.")]

Spec = Annotated[
    Path, Argument(metavar="SPEC", help="A specification (.stx, .c2po, .mltl) or a saved image.")
]
MissionTime = Annotated[
    str | None,
    Option(metavar="LENGTH", help="The mission time M, in steps or as a duration such as 600s."),
]
MapFile = Annotated[
    Path | None, Option("--map", metavar="FILE", help="An R2U2 map from inputs to columns.")
]
End = Annotated[
    Literal["open", "finite"],
    Option(help="open: what the log cannot decide is unknown. finite: windows stop at its end."),
]
Strict = Annotated[bool, Option("--strict", help="Exit with 1 unless every requirement passes.")]
Junit = Annotated[Path | None, Option(metavar="FILE", help="Also write JUnit XML.")]
Explain = Annotated[
    int | None,
    Option(
        metavar="N",
        min=0,
        help="Explain each requirement's first N violations.  [default: 3, or 10 in a file]",
    ),
]

TimeColumn = Annotated[
    str | None, Option("--time", metavar="COLUMN", help="The time column, if its name is unusual.")
]
TimeUnit = Annotated[
    Literal["ns", "us", "ms", "s", "min", "h", "d"] | None,
    Option(help="The unit of a numeric time column."),
]
TimeFormat = Annotated[
    str | None, Option(metavar="FORMAT", help="The spelling of dates, as in '%d/%m/%Y %H:%M:%S'.")
]
Decimal = Annotated[Literal[".", ","] | None, Option(help="The decimal mark, where in doubt.")]

Report = Annotated[Path | None, Option(metavar="FILE.html", help="Also write an offline report.")]
SolutionColumn = Annotated[
    str | None,
    Option(metavar="NAME", help="The cases' column of solutions, if it is not the last."),
]
Jobs = Annotated[int, Option("--jobs", "-j", metavar="N", help="Processes on this machine.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers instead.")
]

Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="Give a constant of the specification this value."),
]


def pairs(texts: list[str] | None) -> dict[str, str]:
    """The values of an option that is written NAME=VALUE."""
    found: dict[str, str] = {}
    for text in texts or []:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (name and equals) or found.setdefault(name, value) != value:
            raise InputError(f"write NAME=VALUE, once for each name, and not {text!r}")
    return found


def explained_on_screen(explain: int | None) -> int:
    return 3 if explain is None else explain


def explained_in_files(explain: int | None) -> int:
    return 10 if explain is None else explain
