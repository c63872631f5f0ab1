"""The specification language and its compiler: parse, check, lower, size, assemble."""

from collections.abc import Mapping
from fractions import Fraction
from typing import TYPE_CHECKING, cast, get_args

from stethos._base.files import PathLike, extension, read_text
from stethos.errors import InputError, Location
from stethos.runtime.program import Program
from stethos.spec.assemble import Definitions, assemble, assemble_definitions
from stethos.spec.check import Checker, Options
from stethos.spec.imports import load
from stethos.spec.parse import MAX_BYTES, Dialect
from stethos.spec.syntax import Source

if TYPE_CHECKING:
    from stethos.bayes import BayesNet

__all__ = ["EXTENSIONS", "Dialect", "Options", "Specification"]

EXTENSIONS = (".stx", ".c2po", ".mltl", ".json")


class Specification:
    """A specification that has been parsed, checked and compiled to its `program`.

    Where it counts in seconds without a RATE, `needs_rate` is set and `program` provisional.
    """

    def __init__(self, text: str, dialect: Dialect, options: Options, file: str) -> None:
        self._dialect: Dialect = dialect
        self._text, self._options, self._file = text, options, file
        self._module = load(Source(file, text), dialect)
        checker = Checker(self._module, dialect, options, None)
        if checker.is_empty:
            raise InputError("there is no requirement to monitor", Location(file))
        self.program = assemble(checker, file)
        self.networks = {network.name: network.model for network in checker.networks}
        self.warnings, self.needs_rate = tuple(checker.scope.warnings), checker.scope.needs_rate

    @classmethod
    def from_file(cls, path: PathLike, options: Options) -> "Specification":
        """A .stx, .c2po or .mltl file, or FRET's JSON."""
        if extension(path) == ".json":
            return cls._from_fret(path, options)
        dialect = extension(path)[1:]
        if dialect not in get_args(Dialect):
            raise InputError(
                "a specification ends in .stx, .c2po, .mltl or .json, and an image in .stxi",
                Location(str(path)),
            )
        return cls(read_text(path, MAX_BYTES), cast(Dialect, dialect), options, str(path))

    @classmethod
    def _from_fret(cls, path: PathLike, options: Options) -> "Specification":
        from stethos.spec.fret import read_fret

        text, warnings = read_fret(path)
        specification = cls(text, "stx", options, str(path))
        specification.warnings += tuple(warnings)
        return specification

    def with_networks(self, networks: "Mapping[str, BayesNet]") -> "Specification":
        """The same specification, with these networks in the HEALTH sections of their names."""
        options = self._options._replace(networks=networks)
        return Specification(self._text, self._dialect, options, self._file)

    def at_period(self, period: Fraction) -> Program:
        """Compiled for a log's own rate. It has the same inputs as `program`."""
        checker = Checker(self._module, self._dialect, self._options, period)
        return assemble(checker, self._file)

    def definitions(self, period: Fraction | None) -> Definitions:
        """The signals under DEFINE, at a log's own rate unless there is a RATE."""
        checker = Checker(self._module, self._dialect, self._options, period)
        return assemble_definitions(checker, self._file)
