"""One algorithm on one scenario."""

import hashlib
import io
import pickle
import re
import signal
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from stethos._base.budget import NEVER, Budget
from stethos._base.files import naming
from stethos._base.outputs import write_whole
from stethos.errors import InputError, Location
from stethos.evaluation.answers import answers_to, checked
from stethos.evaluation.harness.algorithm import Algorithm, Settings
from stethos.evaluation.harness.process import OUTPUT_KEPT
from stethos.evaluation.harness.runtime import run_program
from stethos.evaluation.outcome import ScoredRun, open_system, outcome_of
from stethos.evaluation.result import RunRecord, read_result
from stethos.evaluation.use_case import UseCase
from stethos.system import ChecksConsistency, Observation, Scenario, System
from stethos.system.diagnoser import tell_time_unit


class _Overdue(BaseException):
    """Not an `Exception`, so that a diagnoser's own handlers let it through."""


class _Tail(io.TextIOBase):
    text = ""

    def write(self, text: str) -> int:
        self.text = (self.text + text)[-OUTPUT_KEPT:]
        return len(text)


def run_in_process(
    algorithm: Algorithm,
    system: System,
    scenario: Scenario,
    settings: Settings,
    result: RunRecord,
    deadline: Budget,
) -> None:
    """Run a Python diagnoser here, and record its answers and costs in `result`."""
    output = _Tail()
    catalog = system.catalog
    overdue = f"it hung: it was not ready within {settings.startup:g} s"
    _reset_peak_memory()
    started = time.process_time()
    try:
        with redirect_stdout(output), redirect_stderr(output), _alarm() as allow:
            allow(settings.startup)
            diagnoser = algorithm.start(system, settings.budget)
            tell_time_unit(diagnoser, scenario.time_unit)
            overdue = f"it hung: it did not answer a message within {settings.timeout:g} s"

            def allowed(observation: Observation) -> Observation:
                allow(settings.timeout)
                return observation

            observations = map(allowed, deadline.limiting(scenario.observations))
            for answer in answers_to(diagnoser, observations, settings.limit):
                try:
                    result.answers.append(checked(answer, catalog))
                except InputError as error:
                    result.failure = f"it sent a bad message: {error.cause}"
                    break
    except _Overdue:
        result.failure = overdue
    except (Exception, SystemExit) as error:
        result.failure = f"it crashed: {type(error).__name__}: {error}"[:1000]
        traceback.print_exc(file=output)
    result.cpu = round((time.process_time() - started) * 1000, 3)
    result.mem = _peak_memory()
    result.output = output.text


@contextmanager
def _alarm() -> Iterator[Callable[[float], object]]:
    """A function that sets the time left. Only the main thread can be interrupted, on POSIX."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or sys.platform == "win32":
        yield float
        return

    def ring(*_: object) -> None:
        raise _Overdue

    earlier = signal.signal(signal.SIGALRM, ring)
    try:
        yield lambda seconds: signal.setitimer(signal.ITIMER_REAL, seconds, 1.0)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier)


def _reset_peak_memory() -> None:
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")


def _peak_memory() -> float:
    """Of this whole process, in kB. Only Linux can start counting again for each scenario."""
    with suppress(OSError):
        if peak := re.search(rb"VmHWM:\s*(\d+)", Path("/proc/self/status").read_bytes()):
            return int(peak[1])
    if sys.platform == "win32":
        import psutil

        return psutil.Process().memory_info().peak_wset / 1024
    import resource

    largest = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return largest / 1024 if sys.platform == "darwin" else largest


class Trial(NamedTuple):
    """All that a run needs, so that it can be sent to another process."""

    algorithm: Algorithm
    system: System | str  # by its name or path, it is loaded once in each process
    scenario: Scenario
    settings: Settings
    path: Path | None = None  # of its result
    use_case: UseCase | None = None
    tolerances: str = ""  # that replace the model's own, in words, for the fingerprint
    deadline: Budget = NEVER  # of the whole campaign


def run_trial(trial: Trial, failure: str | None = None) -> ScoredRun:
    """Run, save and score it. If its result is already saved, only score that.

    With a `failure`, that is recorded in place of a run.
    """
    algorithm, system, scenario, settings, path, use_case, _, deadline = trial
    deadline.check()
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
        result = run_scenario(algorithm, system, scenario, settings, deadline)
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
    deadline: Budget = NEVER,
) -> RunRecord:
    """Record one run. Whatever the algorithm does wrong is its `failure`, and raises nothing."""
    settings = settings or Settings()
    model = loaded(system)
    result = _blank_result(algorithm, model, scenario)
    conditions = scenario, settings, result, deadline
    if algorithm.command:
        run_program(algorithm.command, algorithm.folder, model.catalog, *conditions)
    elif settings.tcp or settings.speed is not None:
        with tempfile.NamedTemporaryFile(prefix="stethos-") as file:
            job = algorithm, system, settings.budget, scenario.time_unit
            file.write(pickle.dumps(sys.path) + pickle.dumps(job))
            file.flush()
            command = [sys.executable, "-P", "-m", "stethos.evaluation.harness.worker", file.name]
            run_program(command, None, model.catalog, *conditions)
    else:
        run_in_process(algorithm, model, *conditions)
    deadline.check()  # a run that was cut short is neither saved nor scored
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
