"""One algorithm on one scenario."""

import hashlib
import pickle
import sys
import tempfile
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from stethos._base.files import naming
from stethos._base.outputs import write_whole
from stethos.errors import InputError, Location
from stethos.evaluation.harness.algorithm import Algorithm, Settings
from stethos.evaluation.harness.in_process import run_in_process
from stethos.evaluation.harness.runtime import run_program
from stethos.evaluation.outcome import ScoredRun, outcome_of
from stethos.evaluation.result import RunRecord, read_result
from stethos.evaluation.systems import open_system
from stethos.evaluation.use_case import UseCase
from stethos.system import ChecksConsistency, Scenario, System


class Trial(NamedTuple):
    """All that a run needs, so that it can be sent to another process."""

    algorithm: Algorithm
    system: System | str  # by its name or path, it is loaded once in each process
    scenario: Scenario
    settings: Settings
    path: Path | None = None  # of its result
    use_case: UseCase | None = None
    tolerances: str = ""  # that replace the model's own, in words, for the fingerprint


def run_trial(trial: Trial, failure: str | None = None) -> ScoredRun:
    """Run, save and score it. If its result is already saved, only score that.

    With a `failure`, that is recorded in place of a run.
    """
    algorithm, system, scenario, settings, path, use_case, _ = trial
    if path and path.exists():
        result = read_result(path)
        if result.fingerprint != _fingerprint(trial):
            cause = "this result is of another algorithm, scenario or settings; use a new folder"
            raise InputError(cause, Location(str(path)))
        result.time_unit = scenario.time_unit
        return outcome_of(result, loaded(system), use_case)
    if failure:
        result = _blank_result(algorithm, loaded(system), scenario)
        result.failure = failure
    else:
        result = run_scenario(algorithm, system, scenario, settings)
    if path:
        result.fingerprint = _fingerprint(trial)
        write_whole(path, result.text())
    return outcome_of(result, loaded(system), use_case)


def _blank_result(algorithm: Algorithm, system: System, scenario: Scenario) -> RunRecord:
    result = RunRecord(algorithm.name, system.catalog.name, scenario.name, faults=scenario.faults)
    result.time_unit = scenario.time_unit
    if scenario.observations:
        result.start = scenario.observations[0].time
        result.end = scenario.observations[-1].time
    if isinstance(system, ChecksConsistency):
        result.observations = scenario.observations
    return result


def run_scenario(
    algorithm: Algorithm,
    system: System | str,
    scenario: Scenario,
    settings: Settings | None = None,
) -> RunRecord:
    """Record one run. Whatever the algorithm does wrong is its `failure`, and raises nothing."""
    settings = settings or Settings()
    model = loaded(system)
    result = _blank_result(algorithm, model, scenario)
    if algorithm.command:
        run_program(algorithm.command, algorithm.folder, model.catalog, scenario, settings, result)
    elif settings.tcp or settings.speed is not None:
        with tempfile.NamedTemporaryFile(prefix="stethos-") as file:
            file.write(pickle.dumps(sys.path) + pickle.dumps((algorithm, system, settings.budget)))
            file.flush()
            command = [sys.executable, "-P", "-m", "stethos.evaluation.harness.worker", file.name]
            run_program(command, None, model.catalog, scenario, settings, result)
    else:
        run_in_process(algorithm, model, scenario, settings, result)
    return result


def loaded(system: System | str) -> System:
    """The system itself, read once for each version of its file."""
    if not isinstance(system, str):
        return system
    path = Path(system)
    with naming(path):
        version = (path.resolve(), path.stat().st_mtime_ns) if path.is_file() else None
    return _load(system, version)


@lru_cache(maxsize=4)
def _load(name: str, version: object) -> System:
    return open_system(name)


def _fingerprint(trial: Trial) -> str:
    """Of what decides the scores. Allowances are left out, so that a resumed run may raise them."""
    algorithm, scenario, settings = trial.algorithm, trial.scenario, trial.settings
    diagnoser = getattr(algorithm.diagnoser, "__qualname__", algorithm.diagnoser)
    if diagnoser == "default" and getattr(trial.system, "run_unit", None):
        diagnoser = ""  # as saved results have it
    facts = (
        diagnoser if isinstance(diagnoser, str) else "",
        algorithm.command,
        [float(setting or 0) for setting in (settings.speed, settings.budget, settings.limit)],
        [tuple(message) for message in (*scenario.observations, *scenario.faults)],
    )
    return hashlib.sha256((repr(facts) + trial.tolerances).encode()).hexdigest()[:16]
