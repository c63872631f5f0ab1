"""The specification language and its compiler: parse, check, lower, size, assemble."""

from collections.abc import Mapping
from fractions import Fraction
from typing import TYPE_CHECKING, cast, get_args

from stethos._base.files import PathLike, extension, read_text
from stethos._base.units import parse_period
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

    unit: Fraction | None = None
    """Set where its durations have this unit in seconds, and its steps may be any log's rows."""

    def __init__(
        self,
        text: str,
        dialect: Dialect,
        options: Options,
        file: str,
        period: Fraction | None = None,
    ) -> None:
        self._dialect: Dialect = dialect
        self._text, self._options, self._file = text, options, file
        self._module = load(Source(file, text), dialect)
        checker = Checker(self._module, dialect, options, period)
        if checker.is_empty and self._module.has("equation"):
            cause = "equations are not monitored as they are; learn makes a detector of them"
            raise InputError(cause, Location(file))
        if checker.is_empty:
            raise InputError("there is no requirement to monitor", Location(file))
        self.program = assemble(checker, file)
        self.networks = {network.name: network.model for network in checker.networks}
        self.warnings, self.needs_rate = tuple(checker.scope.warnings), checker.scope.needs_rate

    @classmethod
    def from_file(cls, path: PathLike, options: Options) -> "Specification":
        """A .stx, .c2po or .mltl file, or FRET's JSON."""
        if extension(path) == ".json":
            return _FretSpecification(path, options)
        dialect = extension(path)[1:]
        if dialect not in get_args(Dialect):
            raise InputError(
                "a specification ends in .stx, .c2po, .mltl or .json, and an image in .stxi",
                Location(str(path)),
            )
        return cls(read_text(path, MAX_BYTES), cast(Dialect, dialect), options, str(path))

    def with_networks(self, networks: "Mapping[str, BayesNet]") -> "Specification":
        """The same specification, with these networks in the HEALTH sections of their names."""
        options = self._options._replace(networks=networks)
        return Specification(self._text, self._dialect, options, self._file)

    def at_period(self, period: Fraction | None) -> Program:
        """Compiled for a log's own rate. It has the same inputs as `program`."""
        checker = Checker(self._module, self._dialect, self._options, period)
        return assemble(checker, self._file)

    def definitions(self, period: Fraction | None) -> Definitions:
        """The signals under DEFINE, at a log's own rate unless there is a RATE."""
        checker = Checker(self._module, self._dialect, self._options, period)
        return assemble_definitions(checker, self._file)


class _FretSpecification(Specification):
    """Without a log to take a rate from, a step is the shortest unit that its sentences name."""

    def __init__(self, path: PathLike, options: Options) -> None:
        from stethos.spec.fret import FretExport

        self._export = FretExport(path)
        settings = dict(options.constants or {})
        rate = settings.pop("RATE", None)
        period = parse_period(str(rate)) if rate else self._export.unit
        text, warnings = self._export.text(period)
        super().__init__(text, "stx", options._replace(constants=settings), str(path), period)
        self.warnings += tuple(warnings)
        self.unit = None if rate else period

    def at_period(self, period: Fraction | None) -> Program:
        text = self._export.text(period)[0]
        return Specification(text, "stx", self._options, self._file, period).program
