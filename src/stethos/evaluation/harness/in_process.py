"""A Python diagnoser on a scenario, in lockstep and in this process."""

import io
import re
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path

from stethos.errors import InputError
from stethos.evaluation.answers import answers_to, checked
from stethos.evaluation.harness.algorithm import Algorithm, Settings
from stethos.evaluation.harness.process import OUTPUT_KEPT
from stethos.evaluation.result import RunRecord
from stethos.system import Observation, Scenario, System


class _Overdue(BaseException):
    """Not an `Exception`, so that a diagnoser's own handlers let it through."""


class _Tail(io.TextIOBase):
    text = ""

    def write(self, text: str) -> int:
        self.text = (self.text + text)[-OUTPUT_KEPT:]
        return len(text)


def run_in_process(
    algorithm: Algorithm, system: System, scenario: Scenario, settings: Settings, result: RunRecord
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
            overdue = f"it hung: it did not answer a message within {settings.timeout:g} s"

            def allowed(observation: Observation) -> Observation:
                allow(settings.timeout)
                return observation

            for answer in answers_to(
                diagnoser, map(allowed, scenario.observations), settings.limit
            ):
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
