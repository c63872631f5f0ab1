"""The specification language and its compiler: parse, check, lower, size, assemble."""

from typing import NamedTuple, cast, get_args

from stethos.errors import InputError, Location
from stethos.files import PathLike, extension, read_text
from stethos.runtime.program import Program
from stethos.spec.assemble import assemble
from stethos.spec.check import Checker, Options
from stethos.spec.parse import MAX_BYTES, Dialect, parse
from stethos.spec.syntax import Source

__all__ = ["Compiled", "Dialect", "Options", "compile_file", "compile_text"]


class Compiled(NamedTuple):
    program: Program
    warnings: tuple[str, ...]


def compile_text(text: str, dialect: Dialect, options: Options, file: str) -> Compiled:
    checker = Checker(parse(Source(file, text), dialect), dialect, options)
    if not checker.requirements:
        raise InputError("there is no requirement to monitor", Location(file))
    return Compiled(assemble(checker, file), tuple(checker.scope.warnings))


def compile_file(path: PathLike, options: Options) -> Compiled:
    dialect = extension(path)[1:]
    if dialect not in get_args(Dialect):
        raise InputError(
            "a specification's name ends in .stx, .c2po or .mltl, and an image's in .stxi",
            Location(str(path)),
        )
    return compile_text(read_text(path, MAX_BYTES), cast(Dialect, dialect), options, str(path))
