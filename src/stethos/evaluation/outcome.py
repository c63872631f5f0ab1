"""A scored result, small enough that a whole campaign's fit in memory."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from stethos import dxf
from stethos._base.files import PathLike, extension, naming
from stethos.errors import InputError, Location
from stethos.evaluation.answers import check_fault, checked
from stethos.evaluation.further import further_scores
from stethos.evaluation.metrics import Scores, final_claim, score
from stethos.evaluation.result import EXTENSION, RunRecord, read_result
from stethos.evaluation.use_case import UseCase
from stethos.system import Catalog, ChecksConsistency, Diagnoser, Fault, Scenario, System
from stethos.system.registry import load_system

# The systems that are benchmarked, which may be no more than a catalog.


@dataclass(frozen=True)
class BareCatalog:
    """Enough to run and score outside programs on recorded scenarios."""

    catalog: Catalog
    reason: InputError  # why the file is no model

    def read_scenario(self, path: PathLike) -> Scenario:
        """A scenario in DXF's format."""
        return dxf.read_scenario(path)

    def scenarios(self, count: int, seed: int) -> Iterator[Scenario]:
        """An error, since there is nothing to simulate."""
        raise self._lacks("be simulated")

    def diagnoser(self, budget: float | None = None) -> Diagnoser:
        """An error, since there is nothing to reason from."""
        raise self._lacks("diagnose itself")

    def _lacks(self, what: str) -> InputError:
        cause = f"a catalog without behaviour cannot {what} ({self.reason.cause})"
        return InputError(cause, self.reason.location)


def open_system(name: System | PathLike) -> System:
    """What `load_system` gives or, for a DXF catalog without behaviour, a `BareCatalog`."""
    try:
        return load_system(name)
    except InputError as error:
        if isinstance(name, System) or extension(name) != ".xml":
            raise
        return BareCatalog(dxf.read_catalog(name), error)


def files_in(path: PathLike, wanted: str, otherwise: Collection[str] = ()) -> list[Path]:
    """The file itself, or those of one extension under a folder, or else those of the others."""
    with naming(path):
        Path(path).stat()
        if not Path(path).is_dir():
            return [Path(path)]
        entries = list(Path(path).rglob("[!.]*"))
    files = [entry for entry in entries if extension(entry) == wanted]
    files = files or [entry for entry in entries if extension(entry) in otherwise]
    if not files:
        raise InputError(f"the folder has no {wanted} files", Location(str(path)))
    return sorted(files)


# A scored result, small enough that a whole campaign's fit in memory.


class Phase(NamedTuple):
    """From `time` on, the algorithm's signals and its best candidate."""

    time: float
    detected: bool
    isolated: bool
    best: dict[str, str]


class ScoredRun(NamedTuple):
    """The scores of one algorithm on one scenario."""

    algorithm: str
    system: str
    scenario: str
    scores: Scores
    faults: Sequence[Fault]
    fault_types: tuple[str, ...]
    best: dict[str, str]  # the heaviest of the candidates that were scored
    is_cut: bool  # whether there were more candidates than were scored
    failure: str | None
    output: str
    span: tuple[float, float]
    phases: list[Phase]
    time_unit: str | None = None  # of its times, and of the scores fd and fi

    def to_json(self) -> dict[str, Any]:
        """Its labels and scores."""
        labels = {"algorithm": self.algorithm, "system": self.system, "scenario": self.scenario}
        failure = {"failure": self.failure, "output": self.output if self.failure else ""}
        return {**labels, **self.scores, "cut": self.is_cut, "time_unit": self.time_unit, **failure}


def outcome_of(result: RunRecord, system: System, use_case: UseCase | None = None) -> ScoredRun:
    """Score a result."""
    catalog = system.catalog
    phases: list[Phase] = []
    for answer in result.answers:
        best = max(answer.candidates, key=lambda candidate: candidate.weight, default=None)
        phase = Phase(
            answer.time, answer.detected, answer.isolated, {**best.faults} if best else {}
        )
        if not phases or phase[1:] != phases[-1][1:]:
            phases.append(phase)
    is_consistent = system.is_consistent if isinstance(system, ChecksConsistency) else None
    scores = score(result, catalog, is_consistent)
    scores |= further_scores(result, system, scores, use_case or UseCase())
    claim = final_claim(result)
    return ScoredRun(
        result.algorithm,
        result.system or catalog.name,
        result.scenario,
        scores,
        result.faults,
        tuple(f"{catalog.types.get(f.component, f.component)} {f.mode}" for f in result.faults),
        dict(max(claim.candidates, key=lambda candidate: candidate.weight).faults),
        claim.is_cut,
        result.failure,
        result.output,
        (result.start, result.end),
        phases,
        result.time_unit,
    )


def check_faults(faults: Iterable[Fault], system: System, file: PathLike) -> None:
    """Refuse an injected fault that the system cannot have."""
    try:
        for fault in faults:
            check_fault(fault.component, fault.mode, system.catalog)
    except InputError as error:
        raise InputError(f"the injected fault: {error.cause}", Location(str(file))) from None


def score_files(
    system: System | PathLike, paths: Iterable[PathLike], use_case: UseCase | None = None
) -> list[ScoredRun]:
    """Score result files, or folders of them. One that names an unknown component has failed."""
    system = open_system(system)
    if use_case:
        use_case.check(system.catalog)
    outcomes = []
    for path in [file for given in paths for file in files_in(given, EXTENSION)]:
        result = read_result(path)
        if result.fingerprint and result.system != system.catalog.name:
            cause = f"this is a result for {result.system!r}, not {system.catalog.name!r}"
            raise InputError(cause, Location(str(path)))
        check_faults(result.faults, system, path)
        try:
            result.answers = [checked(answer, system.catalog) for answer in result.answers]
        except InputError as error:
            result.failure = error.cause
        outcomes.append(outcome_of(result, system, use_case))
    return outcomes
