"""Arguments that several commands take, so that they are named and described alike."""

from collections.abc import Callable
from contextvars import ContextVar
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

from typer import Argument, Option

from stethos._base.options import option
from stethos.errors import InputError

if TYPE_CHECKING:
    from stethos.judging import SourceKind

Json = Annotated[bool, Option("--json", help="Print one JSON document and nothing else.")]

Spec = Annotated[
    Path,
    Argument(
        metavar="SPEC", help="A specification (.stx, .c2po, .mltl, FRET's .json) or an image."
    ),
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
    Option(
        help="open: what the log cannot decide is unknown. finite: windows stop at its end.",
    ),
]
Strict = Annotated[bool, Option("--strict", help="Exit with 1 unless every requirement passes.")]
Junit = Annotated[Path | None, Option(metavar="FILE", help="Also write JUnit XML.")]
MeasureTable = Annotated[
    Path | None,
    Option(metavar="FILE", help="Also write each log's measures and margins as a table."),
]
EXPLAINED_IN_TEXT = 3
EXPLAINED_IN_DATA = 10
Explain = Annotated[
    int | None,
    Option(
        metavar="N",
        min=0,
        help="Explain each requirement's first N violations.  "
        f"[default: {EXPLAINED_IN_TEXT}, and {EXPLAINED_IN_DATA} in JSON and JUnit]",
    ),
]

TimeColumn = Annotated[
    str | None,
    Option("--time", metavar="COLUMN", help="The time column, if its name is unusual, or none."),
]
TimeUnit = Annotated[
    Literal["ns", "us", "ms", "s", "min", "h", "d"] | None,
    Option(help="The unit of a numeric time column."),
]
TimeFormat = Annotated[
    str | None, Option(metavar="FORMAT", help="The spelling of dates, as in '%d/%m/%Y %H:%M:%S'.")
]
Decimal = Annotated[Literal[".", ","] | None, Option(help="The decimal mark, where in doubt.")]
HeaderLine = Annotated[
    int | None, Option(metavar="N", min=1, help="The line of a table that names its columns.")
]
MessageFolders = Annotated[
    list[str] | None,
    Option("--msg-path", metavar="DIR", help="A folder of .msg files, for a bag that lacks them."),
]
Vehicle = Annotated[
    int | None,
    Option(metavar="ID", min=0, max=255, help="The system id to follow on a shared MAVLink link."),
]
Xtce = Annotated[
    str | None,
    Option(metavar="FILE", help="Read the log as CCSDS packets, which this XTCE file defines."),
]
Dbc = Annotated[
    str | None, Option(metavar="FILE", help="Read the log as CAN frames, which this DBC defines.")
]
Container = Annotated[
    str | None, Option(metavar="NAME", help="The XTCE container that starts every packet.")
]
PacketPrefix = Annotated[
    int | None, Option(metavar="BYTES", min=0, help="How many bytes stand before each packet.")
]
# By the fields of `ReadOptions`.
_TABLE_OPTIONS = {
    "time": TimeColumn,
    "time_unit": TimeUnit,
    "time_format": TimeFormat,
    "decimal": Decimal,
    "header_line": HeaderLine,
}
_FLIGHT_OPTIONS = {"message_folders": MessageFolders, "vehicle": Vehicle, "xtce": Xtce}
_FLIGHT_OPTIONS |= {"container": Container, "packet_prefix": PacketPrefix, "dbc": Dbc}

Report = Annotated[Path | None, Option(metavar="FILE.html", help="Also write an offline report.")]
SolutionColumn = Annotated[
    str | None,
    Option(metavar="NAME", help="The cases' column of solutions, where it is not found."),
]
MonitorSpec = Annotated[
    Path | None,
    Option("--monitor", metavar="SPEC", help="Turn numeric telemetry into a model's observables."),
]
DiagnoserName = Annotated[
    str, Option(metavar="NAME", help="The engine: a name, module:function or file.py:function.")
]
StudyBudget = Annotated[
    float | None, Option(metavar="SECONDS", min=0, help="The time for the whole run.")
]
AnswerBudget = Annotated[
    float | None, Option(metavar="SECONDS", min=0, help="The time for one answer of a diagnoser.")
]
ModelName = Annotated[
    str, Argument(metavar="MODEL", help="An MPL or XMPL model, or a system that converts to one.")
]
Export = Annotated[
    list[Path] | None,
    Option(metavar="FILE", help="Also write each run's scores to a .csv or .parquet file."),
]
Jobs = Annotated[int, Option("--jobs", "-j", metavar="N", help="Cores to use on this machine.")]
Scheduler = Annotated[
    str | None,
    Option(
        "--cluster",
        metavar="ADDRESS",
        help="Run on this Dask scheduler's workers instead.",
    ),
]

Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="Give a constant of the specification this value."),
]


Settle = Annotated[
    str | None,
    Option(metavar="DURATION", help="How long a model's reading may lag, as in 120s or 3steps."),
]
Misread = Annotated[
    float | None, Option(metavar="P", help="The chance that a model's reading is wrong.")
]
Weights = Annotated[
    str | None,
    Option(
        metavar="USE-CASE",
        help="Rank for abort, maintenance or autonomy, or by weights such as fd=3,da=1.",
    ),
]
Costs = Annotated[
    str | None,
    Option(
        metavar="NAME=COST,...",
        help="The price of test, replace, a component or a type.  [default: 1 each]",
    ),
]


class Only(tuple["SourceKind", ...]):
    """In an option's annotation, the kinds of input that it applies to."""


ONE_LOG = Only(["one log"])
RECORDED = Only(["one log", "several logs"])


class Invocation(NamedTuple):
    """The options that the user gave the running command, and what each applies to."""

    given: dict[str, Any]
    limits: dict[str, Only]


INVOCATION: ContextVar[Invocation] = ContextVar("invocation")


def given(*others: str) -> dict[str, Any]:
    """The options that the user gave, for the library: all but those of printing and `others`."""
    left_out = ("as_json", "report", "explain", *others, *_TABLE_OPTIONS, *_FLIGHT_OPTIONS)
    values = {name: value for name, value in INVOCATION.get().given.items() if name not in left_out}
    return values | {
        name: pairs(values[name])
        for name in ("constants", "capacities", "stages")
        if name in values
    }


def check_applicable(kind: "SourceKind") -> None:
    """Refuse an option that was given, and does not apply to this kind of input."""
    invocation = INVOCATION.get()
    for name in invocation.given:
        if kind not in invocation.limits.get(name, [kind]):
            raise InputError(f"{option(name)} does not apply to {kind}")


def pairs(texts: list[str] | None) -> dict[str, str]:
    """The values of an option that is written NAME=VALUE."""
    values: dict[str, str] = {}
    for text in texts or []:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (name and equals) or values.setdefault(name, value) != value:
            raise InputError(f"write NAME=VALUE, once for each name, and not {text!r}")
    return values


def explained_in_text(explain: int | None) -> int:
    """How many violations the terminal and a page explain."""
    return EXPLAINED_IN_TEXT if explain is None else explain


def explained_in_data(explain: int | None) -> int:
    """How many violations JSON and JUnit explain."""
    return EXPLAINED_IN_DATA if explain is None else explain


def reads_logs(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command all the reading options, gathered in its parameter `reading`."""
    return _with_reading(command, _TABLE_OPTIONS | _FLIGHT_OPTIONS)


def reads_tables(command: Callable[..., None]) -> Callable[..., None]:
    """The same, for a command that reads no flight logs."""
    return _with_reading(command, _TABLE_OPTIONS)


def _with_reading(command: Callable[..., None], declared: dict[str, Any]) -> Callable[..., None]:
    def run(**arguments: Any) -> None:
        from stethos.trace import ReadOptions

        given = {name: arguments.pop(name) for name in declared}
        given["message_folders"] = tuple(given.get("message_folders") or ())
        command(**arguments, reading=ReadOptions(**given))

    parameters = dict(signature(command).parameters)
    del parameters["reading"]
    for name, annotation in declared.items():
        parameters[name] = Parameter(
            name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation
        )
    # Typer reads a command's options from its signature and annotations.
    run.__signature__ = Signature(list(parameters.values()))  # type: ignore[attr-defined]
    run.__annotations__ = {name: parameter.annotation for name, parameter in parameters.items()}
    run.__doc__ = command.__doc__
    return run
