"""Writes docs/reference/commands.md from the commands' own help."""

import contextlib
import io
from pathlib import Path

from stethos.cli import COMMANDS, build_app

PAGE = Path(__file__).parent.parent / "reference" / "commands.md"
OPENING = """\
# Commands

This page is what `stethos COMMAND --help` prints, and `python docs/site/commands.py` writes it.
Every command has the same [exit statuses](../concepts.md#exit-status), and a
[Python function](python.md) of its name. An option that does not apply to your files is refused.
"""


def help_of(name: str) -> str:
    """A command's help, at a width that no terminal changes."""
    arguments = [name, "--help"]
    with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.suppress(SystemExit):
        build_app(arguments)(arguments, prog_name="stethos", terminal_width=100)
    return text.getvalue()


def page() -> str:
    """The whole page."""
    sections = (f"\n## {name}\n\n```text\n{help_of(name)}```\n" for name in COMMANDS)
    return OPENING + "".join(sections)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
