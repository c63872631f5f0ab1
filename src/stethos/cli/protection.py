"""No output replaces an input or a user's file. Every command passes through here first."""

from collections.abc import Callable, Iterator, Mapping
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

from stethos._base.files import naming
from stethos._base.options import spelt_by
from stethos._base.outputs import check_not_input, check_replaceable, overwriting, protecting
from stethos.cli.options import INVOCATION, Invocation, Only
from stethos.errors import InputError, Location

# By the name of the parameter. Every other path on a command line is an input.
OUTPUTS = {"report", "junit", "smv", "export", "matrix", "fmea", "step_table"}
OUTPUTS |= {"folder", "traces", "output"}

Force = Annotated[
    bool, Option("--force", help="Also replace edited files, and those that Stethos did not write.")
]


def protected(command: Callable[..., None]) -> Callable[..., None]:
    """The command, refusing before it does any work an output that it may not write."""

    def run(context: Context, force: bool = False, **arguments: Any) -> None:
        flags = {declared.name: declared.opts[0] for declared in context.command.params}
        flags["overwriting"] = "--force"
        given = {
            name: value
            for name, value in arguments.items()
            if flags[name].startswith("-")
            and value not in (stated.parameters[name].default, [], ())
        }
        INVOCATION.set(Invocation(given, limits))
        paths = list(_paths(arguments))
        inputs = [path for name, path in paths if name not in OUTPUTS]
        # Files whose names a command chooses itself are checked as they are written.
        with overwriting(force), protecting(inputs), spelt_by(flags):
            _check_outputs([path for name, path in paths if name in OUTPUTS], inputs)
            command(**arguments)

    # Typer reads a command's options from its signature and annotations.
    stated = signature(command)
    limits = {
        name: limit
        for name, parameter in stated.parameters.items()
        for limit in getattr(parameter.annotation, "__metadata__", ())
        if isinstance(limit, Only)
    }
    parameters = [Parameter("context", Parameter.POSITIONAL_OR_KEYWORD, annotation=Context)]
    parameters += stated.parameters.values()
    if OUTPUTS.intersection(stated.parameters):
        parameters.append(
            Parameter("force", Parameter.KEYWORD_ONLY, default=False, annotation=Force)
        )
    run.__signature__ = stated.replace(parameters=parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    run.__doc__ = command.__doc__
    return run


def _paths(arguments: Mapping[str, Any]) -> Iterator[tuple[str, Path]]:
    for name, given in arguments.items():
        for value in given if isinstance(given, list | tuple) else [given]:
            if isinstance(value, Path):
                yield name, value
            elif isinstance(value, str) and "." in value:
                # As in --algorithm NAME=file.py:function
                for text in {value, value.rpartition("=")[2].partition(":")[0]}:
                    yield name, Path(text)


def _check_outputs(outputs: list[Path], inputs: list[Path]) -> None:
    written = set()
    for path in outputs:
        check_not_input(path, inputs)
        check_replaceable(path)
        with naming(path):
            if path.exists() and not path.is_file():
                continue  # a folder or a device, such as /dev/null
            target = path.resolve()
        if target in written:
            raise InputError("two outputs have this name", Location(str(path)))
        written.add(target)
