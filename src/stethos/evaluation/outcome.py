"""A scored result, small enough that a whole campaign's fit in memory."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from stethos import dxf
from stethos._base.files import PathLike, extension, naming
from stethos._base.names import find_name, loose
from stethos._base.notices import warn
from stethos._base.options import is_in_memory
from stethos.diagnosis.scenarios import load_scenario
from stethos.errors import InputError, Location, NoEvidenceError
from stethos.evaluation.answers import check_fault, checked
from stethos.evaluation.further import UseCase, further_scores
from stethos.evaluation.metrics import Scores, final_claim, score
from stethos.evaluation.result import EXTENSION, RunRecord, read_result
from stethos.system import Catalog, ChecksConsistency, Diagnoser, Fault, Scenario, System, labels
from stethos.system.registry import load_system
from stethos.trace import Request, kind_of, open_log
from stethos.trace.formats import TABLES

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


# Recorded runs as a benchmark's scenarios. A table's truth is its column of labels.


def recorded(system: System, path: PathLike, monitor: PathLike | None = None) -> Scenario:
    """A run with the faults that it is known to have. `monitor` reads a model's telemetry."""
    scenario = load_scenario(system, path, monitor, None)
    values = (value for seen in scenario.observations for value in seen.sensors.values())
    if not any(value is not None and value == value for value in values):
        raise NoEvidenceError("the run has no reading", Location(str(path)))
    if monitor and not is_in_memory(path):
        scenario = replace(scenario, name=Path(path).stem)
    if not scenario.faults and (is_in_memory(path) or kind_of(path) in TABLES):
        scenario = replace(scenario, faults=_labelled_faults(system.catalog, path, scenario))
    check_faults(scenario.faults, system, path)
    return scenario


def _labelled_faults(catalog: Catalog, path: PathLike, scenario: Scenario) -> list[Fault]:
    """Each fault from the first row that names it."""
    table = open_log(path, labels.COLUMNS)
    names = (name for name in labels.COLUMNS if name not in catalog.sensors)
    column = next((column for column in map(table.find, names) if column is not None), None)
    if column is None:
        warn(f"{table.name}: there is no column `fault`, so the run is taken to be healthy")
        return []
    onsets: dict[str, int] = {}
    times: list[float] = []
    rows = 0
    for piece in table.read([Request("label", column, "string")], needs_time=False):
        cells = piece.signals["label"]
        for row, cell in zip(cells.row_numbers.tolist(), cells.values.tolist(), strict=True):
            if name := labels.fault_named(cell):
                onsets.setdefault(name, rows + row)
        times += [] if piece.times is None else piece.times.tolist()
        rows += len(piece)
    moments = [observation.time for observation in scenario.observations]
    if len(moments) != rows:  # a RATE made steps of the rows
        moments = (
            (np.array(times) - times[0] + moments[0]).tolist() if times else [moments[0]] * rows
        )
    return [Fault(moments[row], *_fault(catalog, name, path)) for name, row in onsets.items()]


def _fault(catalog: Catalog, name: str, path: PathLike) -> tuple[str, str]:
    """The component and mode that a label stands for: "pump=stuck", or either alone."""
    pairs = [(part, mode) for part, modes in catalog.fault_modes.items() for mode in modes]
    spelt = {f"{part}={mode}": (part, mode) for part, mode in pairs}
    if spelling := find_name(name, spelt):
        return spelt[spelling]
    matches = [pair for pair in pairs if loose(name) in map(loose, pair)]
    if len(matches) == 1:
        return matches[0]
    if not matches and labels.UNKNOWN in catalog.fault_modes:
        return labels.UNKNOWN, labels.UNKNOWN
    example = next(iter(spelt), "component=mode")
    cause = f"the label {name!r} names no one fault of {catalog.name}; write it as {example}"
    raise InputError(cause, Location(str(path)))
