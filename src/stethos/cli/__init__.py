"""The command line. Each command's module reads arguments, calls the library and prints."""

import errno
import io
import os
import sys
from contextlib import nullcontext, redirect_stderr
from importlib import import_module
from typing import Annotated, Any, TextIO

import typer
from typer.core import TyperGroup

import stethos
from stethos._base.status import BAD_INPUT, NOT_DECIDED
from stethos.cli.output import complain, discard
from stethos.cli.protection import protected
from stethos.errors import BudgetError, NoEvidenceError, StethosError, without_passwords

# Each is a module in `commands`, whose function `command` imports the library when it runs.
_BY_QUESTION = {
    "Is something wrong?": ("check", "monitor", "watch", "signals"),
    "Which part, and what now?": ("learn", "diagnose", "infer", "recover", "blame"),
    "Is my model right, and how do I fly it?": ("verify", "compile"),
    "How good is my diagnoser?": ("simulate", "bench", "score", "degrade"),
}
COMMANDS = tuple(name for names in _BY_QUESTION.values() for name in names)
_LISTING = (["--help"], ["-h"], ["--version"])

EXIT_BUG = 70

# How libraries say that they got no memory, in errors of their own types.
_NO_MEMORY = (
    "Cannot allocate memory",  # the system, as quoted by wasmtime and others
    "Out of Memory",  # DuckDB
    "std::bad_alloc",
    "failed to map segment",  # the loader of a compiled module
    "can't start new thread",
)


class _Questions(TyperGroup):
    """Lists the commands under the questions that they answer."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for question, names in _BY_QUESTION.items():
            formatter.write(f"\n{question}\n")
            listed = [name for name in names if name in self.commands]
            rows = [(f"{name:<8}", self.commands[name].get_short_help_str(200)) for name in listed]
            with formatter.indentation():
                formatter.write_dl(rows)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"stethos {stethos.__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Monitor telemetry, diagnose faults, and test the diagnosers."""


def build_app(arguments: list[str]) -> typer.Typer:
    """The application, with only the command that `arguments` name, if they name one."""
    app = typer.Typer(
        cls=_Questions,
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_options)
    for name in [name for name in arguments[:1] if name in COMMANDS] or COMMANDS:
        command = import_module(f"stethos.cli.commands.{name}").command
        if arguments in _LISTING:
            app.command(name, help=command.__doc__)(lambda: None)  # its options take time to build
        else:
            app.command(name)(protected(command))
    return app


class _Masking(io.TextIOBase):
    """A stream that shows no password."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        return self._stream.write(without_passwords(text))

    def flush(self) -> None:
        self._stream.flush()


def _run(arguments: list[str]) -> None:
    has_password = any(argument != without_passwords(argument) for argument in arguments)
    try:
        # Typer's own messages quote the arguments that they refuse.
        with redirect_stderr(_Masking(sys.stderr)) if has_password else nullcontext():
            build_app(arguments)(arguments, prog_name="stethos")
    finally:
        _flush(sys.stdout)


def _flush(stream: TextIO | None) -> None:
    """Meet a full or closed stream here, where it can be reported, and not as Python exits."""
    if not stream:
        return
    try:
        stream.flush()
    except OSError as error:
        discard(stream)
        if error.errno != errno.EPIPE:
            raise


def _exhausted(error: Exception) -> str | None:
    """The cause, if the machine ran out of memory or space. That is no fault of Stethos."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"the output cannot be written: {os.strerror(error.errno).lower()}"
    for line in str(error).splitlines():
        if any(sign in line for sign in _NO_MEMORY):
            return f"the memory ran out, or ulimit -v is too low: {line.strip()}"
    if isinstance(error, MemoryError):
        return "the memory ran out"
    return None


def main(arguments: list[str] | None = None) -> None:
    """Run a command, and exit with its status."""
    try:
        _run(sys.argv[1:] if arguments is None else arguments)
    except StethosError as error:
        is_undecided = isinstance(error, BudgetError | NoEvidenceError)
        complain("not decided" if is_undecided else "error", str(error))
        sys.exit(NOT_DECIDED if is_undecided else BAD_INPUT)
    except Exception as error:
        if cause := _exhausted(error):
            complain("error", cause)
            sys.exit(BAD_INPUT)
        if os.environ.get("STETHOS_DEBUG"):
            raise
        # Python's own status for this would be 1, which scripts read as a finding.
        complain("internal error", f"{error!r}; set STETHOS_DEBUG=1 for the traceback")
        sys.exit(EXIT_BUG)
    finally:
        _flush(sys.stderr)
