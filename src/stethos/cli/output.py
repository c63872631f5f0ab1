"""How every command prints. Users' text stays text: it cannot steer the terminal."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import typer

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_COLOURS = {"pass": "green", "fail": "red", "warn": "yellow"}
_COLOURS |= dict.fromkeys(["undecided", "untriggered", "skipped"], "cyan")


def printable(text: str, encoding: str | None = None) -> str:
    encoding = encoding or sys.stdout.encoding or "utf-8"
    return _CONTROL.sub("\ufffd", text).encode(encoding, "replace").decode(encoding)


def say(*lines: str, bold: bool = False) -> None:
    typer.secho(printable("\n".join(lines)), bold=bold or None)


def complain(kind: str, message: str) -> None:
    print(f"{kind}: {printable(message, sys.stderr.encoding)}", file=sys.stderr)


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        complain("warning", message)


def print_json(document: Any) -> None:
    print(json.dumps(document, allow_nan=False, check_circular=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[str | int | float]]) -> None:
    """Numbers align to the right, and a status has its colour. No cell is ever cut or wrapped."""
    rows = list(rows)
    cells = [[_cell(value) for value in row] for row in [header, *rows]]
    widths = [max(len(row[i]) for row in cells) for i in range(len(header))]
    numeric = [any(not isinstance(row[i], str) for row in rows) for i in range(len(header))]
    lines = []
    for row in cells:
        padded = []
        for text, width, is_number in zip(row, widths, numeric, strict=True):
            gap = " " * (width - len(text))
            text = typer.style(text, fg=_COLOURS[text]) if text in _COLOURS else text
            padded.append(gap + text if is_number else text + gap)
        lines.append("  ".join(padded).rstrip())
    typer.echo("\n".join([typer.style(lines[0], bold=True), *lines[1:]]))


def _cell(value: str | int | float) -> str:
    if isinstance(value, str):
        return printable(value.replace("\n", " "))
    return f"{value:,}" if isinstance(value, int) else f"{value:.6g}"
