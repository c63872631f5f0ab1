"""Checks a specification itself, with Z3, over real and integer arithmetic."""

from fractions import Fraction

from stethos._base.files import PathLike, extension
from stethos.monitor.engine.batch import End
from stethos.monitor.monitor import Monitor, as_monitor
from stethos.monitor.stream import checked_end
from stethos.verify.requirements.checks import Checks
from stethos.verify.requirements.examples import Example, SpecVerification, free_signals

__all__ = ["Example", "SpecVerification", "verify_spec"]

_R2U2_KINDS = (".c2po", ".mltl")
_PERIOD_WITHOUT_RATE = Fraction(1, 10)


def verify_spec(
    specification: PathLike | Monitor,
    *,
    end: End | None = None,
    budget: float = 60,
    strict: bool = False,
    traces: PathLike | None = None,
) -> SpecVerification:
    """Find requirements that cannot hold, cannot fail, contradict each other or add nothing.

    Args:
        specification: A `Monitor`, or a specification's file.
        end: How logs end. By default "finite" for R2U2's files, and otherwise "open".
        budget: The seconds for all the checks together.
        strict: Whether a vacuous or undecided property is a finding too.
        traces: A folder for the example logs.

    Returns:
        A verdict for each check, and the example logs.

    >>> found = verify_spec(Monitor.from_text("INPUT x: float; SPEC odd: x > 5 && x < 3;"))
    >>> [verdict.name for verdict in found.verdicts if not verdict.holds]
    ['odd can hold']
    """
    monitor = as_monitor(specification)
    warnings = list(monitor.warnings)
    if monitor.needs_rate:
        monitor = monitor.at_period(_PERIOD_WITHOUT_RATE)
        warnings.append("it states no RATE, so it is checked at 10 Hz")
    program = monitor.program
    is_r2u2 = extension(program.source) in _R2U2_KINDS
    end = checked_end(end or ("finite" if is_r2u2 else "open"))
    checks = Checks(monitor, end, budget, not is_r2u2)
    verdicts = list(checks.verdicts())
    warnings += checks.warnings
    free = free_signals(program, program.outputs)
    verification = SpecVerification(
        program.source, verdicts, checks.examples, free, strict, warnings
    )
    if traces:
        verification.save_logs(traces)
    return verification
