"""A rule base, checked, and as a `System`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from stethos._base.files import PathLike, extension
from stethos._base.notices import warn
from stethos._base.outputs import write_whole
from stethos.errors import InputError, Location
from stethos.rules import text
from stethos.rules.cases import read_cases
from stethos.rules.knowledge import ESTABLISHED, Knowledge
from stethos.rules.sources import read_parts
from stethos.system import STEP, Diagnoser, Fault, Observation, Scenario

if TYPE_CHECKING:
    from stethos.trace import ReadOptions


class RuleBase(Knowledge):
    """Questions, solutions, and the rules and covering lists that rate solutions from answers."""

    @classmethod
    def from_file(cls, path: PathLike) -> "RuleBase":
        """d3web's archive, a folder of its XML files or text pages, or one text page."""
        parts = read_parts(Path(path))
        if not (parts.rules and parts.solutions):
            cause = "; ".join(["there are no solutions with rules here", *parts.warnings[:5]])
            raise InputError(cause, Location(str(path)))
        return cls(parts, str(path))

    def save(self, path: PathLike) -> None:
        """Write it as one page of d3web's text."""
        if extension(path) not in text.EXTENSIONS:
            cause = f"a rule base's name ends in {' or '.join(text.EXTENSIONS)}"
            raise InputError(cause, Location(str(path)))
        write_whole(path, text.page(self.parts))

    def scenarios(self, count: int, seed: int) -> Iterator[Scenario]:
        """Refuse, since rules do not say how cases arise."""
        raise InputError(
            "a rule base cannot simulate cases; give a file of them", Location(self.name)
        )

    def read_scenario(self, path: PathLike, reading: "ReadOptions | None" = None) -> Scenario:
        """A file's one case, with an observation for each of its steps."""
        cases = read_cases(path, self.questions, reading=reading)
        if len(cases) != 1:
            cause = f"there are {len(cases)} cases, and one is needed; stethos degrade scores many"
            raise InputError(cause, Location(str(path)))
        try:
            case = self.checked(cases[0])
        except InputError as error:
            raise InputError(error.cause, Location(str(path))) from None
        warn(*self.parts.warnings)
        observations = []
        before = dict[str, None]()
        for time, step in enumerate([*case.earlier, case]):
            observations.append(Observation(time, {**before, **step.findings}))
            before = dict.fromkeys(step.findings)  # withdrawn, unless the next step has them
        faults = [Fault(0, name, ESTABLISHED) for name in case.solutions]
        return Scenario(case.name, observations, faults, STEP)

    def diagnoser(self, budget: float | None = None) -> Diagnoser:
        """A fresh diagnoser that scores by these rules."""
        from stethos.rules.diagnoser import RuleDiagnoser
        from stethos.rules.engine import Engine

        return RuleDiagnoser(Engine(self))
