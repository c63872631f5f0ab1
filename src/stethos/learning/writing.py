"""The pieces of text from which learned specifications are written."""

import json
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence

from stethos.trace.trace import Samples

_WORDS = """
    true false G F H O U R S T W X Y M TAU LAST until xor pow inf for from or timeout set warn pi
    foreach forsome forexactly foratleast foratmost watch as with without contains steps unknown
    INPUT DEFINE SPEC FTSPEC PTSPEC STRUCT ENUM RATE MISSION HEALTH VERSION IMPORT MEASURE TABLE
    on x i v long_enough
""".split()  # noqa: SIM905


def free_names(
    columns: Iterable[str], suffixes: Sequence[str], used: Iterable[str]
) -> dict[str, str]:
    """For each column, a name that nothing else has, also with each suffix."""
    taken = {*_WORDS, *used}
    endings = ["", *(f"_{suffix}" for suffix in suffixes)]
    names = {}
    for column in columns:
        name = re.sub(r"\W+", "_", column).strip("_")
        name = name if re.match(r"[^\W\d]", name) else f"signal_{name}"
        while any(name + ending in taken for ending in endings):
            name += "_"
        taken.update(name + ending for ending in endings)
        names[column] = name
    return names


def quoted(text: str) -> str:
    """A user's text as a string of the language."""
    return json.dumps(text, ensure_ascii=False)


def comment(text: str) -> list[str]:
    """A paragraph as lines of comment."""
    return textwrap.wrap(" ".join(text.split()), 100, initial_indent="-- ", subsequent_indent="-- ")


def declaration(name: str, kind: str, column: str, is_kept: bool = False) -> str:
    """An input's line. One that `is_kept` holds its value however long it is silent."""
    source = "" if name == column else f" from {quoted(column)}"
    return f"  {name}: {kind}{source}{' on change' if is_kept else ''};"


def long_enough(steps: int) -> str:
    """The requirement that leaves a run undecided if it ends before its filters have filled."""
    title = f"The run has the {steps:,} steps that the filters need"
    return f'  long_enough "{title}": !LAST || TAU >= {steps - 1} || unknown < 0;'


def array(name: str, items: Iterable[str]) -> list[str]:
    """The lines that define an array."""
    lines = [f"  {name} := {{"]
    for item in items:
        if len(lines[-1]) + len(item) > 96:
            lines.append("    ")
        lines[-1] += f"{item}, "
    lines[-1] = lines[-1].removesuffix(", ") + "};"
    return [line.rstrip() for line in lines]


def table(name: str, rows: Samples, digits: int = 7) -> Iterator[str]:
    """The lines of a TABLE."""
    yield f"TABLE {name}"
    yield (
        "\n".join(" ".join(f"{number:.{digits}g}" for number in row) for row in rows.tolist()) + ";"
    )
