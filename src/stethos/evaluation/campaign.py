"""Every algorithm on every scenario of every system."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from stethos._base.budget import NEVER, Budget
from stethos._base.files import PathLike
from stethos._base.options import is_in_memory
from stethos.diagnosis.scenarios import Tolerances
from stethos.errors import InputError
from stethos.evaluation.harness.algorithm import Algorithm, Settings
from stethos.evaluation.harness.trial import Trial, loaded, run_trial
from stethos.evaluation.outcome import ScoredRun, files_in
from stethos.evaluation.recorded import recorded
from stethos.evaluation.result import EXTENSION
from stethos.evaluation.use_case import UseCase
from stethos.parallel import Workers
from stethos.system import Scenario, System
from stethos.system.registry import DIAGNOSERS, diagnoser_names
from stethos.trace.formats import TABLES

ALL = "all"


@dataclass(frozen=True)
class Suite:
    """A system with its scenario files, folders or frames. Without any, `count` are simulated."""

    system: System | str
    files: Sequence[Any] = ()
    count: int = 20
    seed: int = 0
    monitor: PathLike | None = None  # turns the files' telemetry into a model's readings
    settle: str | float | None = None  # as for `diagnose`, these replace a model's own
    misread: float | None = None

    def __post_init__(self) -> None:
        if self.count < 1 or self.seed < 0:
            raise InputError("the count must be at least 1, and the seed at least 0")

    @property
    def tolerances(self) -> Tolerances:
        """Those that replace a model's own."""
        return Tolerances(self.settle, self.misread)

    def paths(self) -> list[Path]:
        """The scenario files."""
        stored = (given for given in self.files if not is_in_memory(given))
        return [path for given in stored for path in files_in(given, ".scn", TABLES)]

    def frames(self) -> list[Any]:
        """The scenarios that are in memory."""
        return list(filter(is_in_memory, self.files))

    def scenarios(self) -> Iterator[Scenario]:
        """The scenarios, read or simulated one at a time."""
        if not self.files:
            yield from loaded(self.system).scenarios(self.count, self.seed)
            return
        system = self.tolerances.applied_to(loaded(self.system))
        for path in self.paths():
            yield recorded(system, path, self.monitor)
        for number, frame in enumerate(self.frames(), 1):
            yield replace(recorded(system, frame, self.monitor), name=f"frame {number}")


@dataclass
class Campaign:
    """Every algorithm on every scenario of every suite.

    With a `folder`, each result is saved as it ends, and those already there are not run again.

    The algorithm "all" stands for each registered diagnoser that suits a system, by its first name.
    """

    algorithms: Sequence[Algorithm | str]
    suites: Sequence[Suite]
    settings: Settings = field(default_factory=Settings)
    folder: PathLike | None = None
    use_case: UseCase = field(default_factory=UseCase)
    deadline: Budget = NEVER

    def __post_init__(self) -> None:
        self._entrants = [self._algorithms_for(loaded(suite.system)) for suite in self.suites]
        for suite, entrants in zip(self.suites, self._entrants, strict=True):
            _check_distinct("algorithms", (entrant.name for entrant in entrants))
            _check_distinct("scenarios", (path.stem for path in suite.paths()))

    def __len__(self) -> int:
        sizes = [len(suite.paths()) + len(suite.frames()) or suite.count for suite in self.suites]
        return sum(
            size * len(entrants) for size, entrants in zip(sizes, self._entrants, strict=True)
        )

    @property
    def has_outside_code(self) -> bool:
        """Whether a Python diagnoser that is not one of Stethos's own takes part."""
        built_in = (*DIAGNOSERS, "default", None)
        return any(
            entrant.diagnoser not in built_in for listed in self._entrants for entrant in listed
        )

    def trials(self) -> Iterator[Trial]:
        """Every run, scenario by scenario."""
        self.use_case.check(*(loaded(suite.system).catalog for suite in self.suites))
        seen = set()
        for suite, entrants in zip(self.suites, self._entrants, strict=True):
            system = loaded(suite.system).catalog.name
            for scenario in suite.scenarios():
                model: System | str = suite.system
                fitted = suite.tolerances.system_for(loaded(model), scenario)
                if fitted is not loaded(model):
                    model = fitted
                    if str(suite.tolerances):
                        fitted.diagnoser()  # it refuses seconds where there is no clock
                if (system, scenario.name) in seen:
                    raise InputError(f"{system} has two scenarios named {scenario.name!r}")
                seen.add((system, scenario.name))
                for algorithm in entrants:
                    parts = map(file_name, (algorithm.name, system, scenario.name + EXTENSION))
                    path = None if self.folder is None else Path(self.folder, *parts)
                    yield Trial(
                        algorithm,
                        model,
                        scenario,
                        self.settings,
                        path,
                        self.use_case,
                        str(suite.tolerances),
                        self.deadline,
                    )

    def outcomes(self, workers: Workers | None = None) -> Iterator[ScoredRun]:
        """Each run's outcome as it ends, in the order of `trials`."""
        failed = partial(run_trial, failure="it exited, or crashed its process")
        return (workers or Workers()).map(run_trial, self.trials(), if_killed=failed)

    def run(self, workers: Workers | None = None) -> list[ScoredRun]:
        """All the outcomes."""
        return list(self.outcomes(workers))

    def _algorithms_for(self, system: System) -> list[Algorithm]:
        chosen: list[Algorithm] = []
        for given in self.algorithms:
            algorithm = Algorithm(given, given) if isinstance(given, str) else given
            if algorithm.diagnoser == ALL:
                chosen += _suited_to(system)
                continue
            algorithm.check()
            if algorithm.is_registered:
                algorithm.start(system, self.settings.budget)  # it refuses a system it cannot take
            chosen.append(algorithm)
        if not chosen:
            raise InputError(f"there is no algorithm to run on {system.catalog.name}")
        return chosen


def file_name(name: str) -> str:
    """A name as one visible part of a path, whatever it holds."""
    quoted = quote(name, safe=" +=,@()")
    return "%2E" + quoted[1:] if quoted.startswith(".") else quoted


def _suited_to(system: System) -> Iterator[Algorithm]:
    engines = set()
    for name in [*diagnoser_names(), "default"]:
        try:
            engine = type(Algorithm(name, name).start(system, None))
        except InputError:
            continue
        # Another package may offer one class with several settings.
        if engine in engines and name in (*DIAGNOSERS, "default"):
            continue
        engines.add(engine)
        yield Algorithm(name, name)


def _check_distinct(what: str, names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{count} {what} are named {name!r}")
