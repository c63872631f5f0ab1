"""How every command prints. Users' text stays text: it cannot steer the terminal."""

import json
import os
import re
import sys
import textwrap
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, redirect_stdout, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, NoReturn, Protocol, TextIO, TypeVar

import typer

from stethos._base.document import (
    Block,
    Cell,
    Code,
    Document,
    Figure,
    Folded,
    Heading,
    Headline,
    Items,
    TableBlock,
    Text,
)
from stethos.errors import without_passwords

Item = TypeVar("Item")

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_COLOURS = {"pass": "green", "fail": "red", "warn": "yellow"}
_COLOURS |= dict.fromkeys(["undecided", "untriggered", "skipped"], "cyan")


class CommandResult(Protocol):
    """What every command's library call returns."""

    @property
    def warnings(self) -> Sequence[str]:
        """What goes to standard error."""

    @property
    def exit_status(self) -> int:
        """What the command exits with."""

    def to_json(self) -> dict[str, Any]:
        """What --json prints."""


def printable(text: str, encoding: str | None = None) -> str:
    """The text without control characters, or any that the terminal cannot show."""
    encoding = encoding or sys.stdout.encoding or "utf-8"
    return _CONTROL.sub("\ufffd", text).encode(encoding, "replace").decode(encoding)


def say(*lines: str, bold: bool = False) -> None:
    """Print lines on standard output."""
    typer.secho(printable("\n".join(lines)), bold=bold or None)


def complain(kind: str, message: str) -> None:
    """Print an error or a warning on standard error."""
    with reader_may_leave():
        print(
            f"{kind}: {printable(without_passwords(message), sys.stderr.encoding)}", file=sys.stderr
        )


def warn(messages: Iterable[str]) -> None:
    """Print each message as a warning."""
    for message in messages:
        complain("warning", message)


@contextmanager
def warning_at_once() -> Iterator[None]:
    """Within the block, the library's warnings are printed as they are issued."""
    with warnings.catch_warnings(action="always", category=UserWarning):
        warnings.showwarning = lambda message, *_, **__: warn([str(message)])
        yield


def print_json(document: Any) -> None:
    """Print one JSON document on one line."""
    print(json.dumps(document, allow_nan=False, check_circular=False))


def with_progress(items: Iterable[Item], total: int, what: str) -> Iterable[Item]:
    """The items, with a progress bar if standard error is a terminal."""
    if not sys.stderr.isatty():
        return items
    from rich.console import Console
    from rich.progress import track

    # Without a refreshing thread, whose CPU time an in-process diagnoser would be charged.
    console = Console(file=sys.stderr)
    return track(items, what, total, auto_refresh=False, console=console, transient=True)


def emit(
    result: CommandResult,
    describe: Callable[[Any], Document],
    as_json: bool,
    report: Path | None = None,
) -> NoReturn:
    """End a command: give its result's warnings, page, text or JSON, and exit status."""
    warn(result.warnings)
    present(partial(describe, result), result.to_json, as_json, report)
    raise typer.Exit(result.exit_status)


def present(
    describe: Callable[[], Document],
    to_json: Callable[[], Any],
    as_json: bool,
    report: Path | None,
) -> None:
    """Save the page if one is asked for, and print the text or the JSON."""
    describe = cache(describe)
    save_page(describe, report)
    with reader_may_leave():
        if as_json:
            print_json(to_json())
        else:
            show(describe())


def reader_may_leave() -> AbstractContextManager[None]:
    """Keep the exit status where a reader such as `head` closes the pipe. Typer would give 1."""
    return suppress(BrokenPipeError)


@contextmanager
def on_standard_error() -> Iterator[None]:
    """Print on standard error, which `2>&1` may have given to a reader that leaves."""
    with redirect_stdout(sys.stderr), reader_may_leave():
        yield


def discard(stream: TextIO) -> None:
    """Send what a standard stream holds, and all that follows, nowhere."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def save_page(describe: Callable[[], Document], report: Path | None) -> None:
    """Write the page, if one is asked for."""
    if report:
        from stethos.report.page import Page

        Page.of(describe()).save(report)


def show(document: Document) -> None:
    """Render a document on the terminal."""
    previous = None
    for block in document.blocks_for("terminal"):
        if isinstance(block, Figure | Folded):
            continue
        if previous is not None and _needs_gap(previous, block):
            say("")
        match block:
            case Headline() | Heading():
                say(block.text, bold=True)
            case Text():
                say(block.text)
            case Code():
                say(textwrap.indent(block.text, "  "))
            case Items():
                say(*block.texts)
            case TableBlock():
                print_table(*block)
        previous = block


def _needs_gap(previous: Block, block: Block) -> bool:
    if isinstance(previous, Code) and isinstance(block, Code):
        return False
    if isinstance(block, Heading) or isinstance(previous, TableBlock | Code):
        return True
    return isinstance(block, TableBlock | Headline) and not isinstance(previous, Heading | Headline)


def print_table(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    """Print aligned columns, in which a status has its colour. No cell is cut or wrapped."""
    rows = list(rows)
    cells = [[_cell(value) for value in row] for row in [header, *rows]]
    widths = [max(len(row[i]) for row in cells) for i in range(len(header))]
    numeric = [any(not isinstance(row[i], str | None) for row in rows) for i in range(len(header))]
    lines = []
    for row in cells:
        padded = []
        for text, width, is_number in zip(row, widths, numeric, strict=True):
            gap = " " * (width - len(text))
            text = typer.style(text, fg=_COLOURS[text]) if text in _COLOURS else text
            padded.append(gap + text if is_number else text + gap)
        lines.append("  ".join(padded).rstrip())
    typer.echo("\n".join([typer.style(lines[0], bold=True), *lines[1:]]))


def _cell(value: Cell) -> str:
    if value is None or isinstance(value, str):
        return printable((value or "").replace("\n", " "))
    return f"{value:,}" if isinstance(value, int) else f"{value:.6g}"
