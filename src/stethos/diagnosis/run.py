"""`diagnose`: one diagnoser follows one scenario."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from stethos._base.budget import Budget
from stethos._base.files import PathLike
from stethos._base.notices import collected
from stethos._base.options import Listener, applicable, follow, option, refuse_given
from stethos.diagnosis.findings import Findings, Leaders, ObservedCounts, conclude
from stethos.diagnosis.scenarios import Tolerances, is_script, load_scenario
from stethos.errors import InputError
from stethos.system import Candidate, Diagnoser, Observation, Scenario, System, Tunable
from stethos.system.describer import Expecting
from stethos.system.diagnoser import tell_time_unit
from stethos.system.registry import load_system, make_diagnoser
from stethos.trace import is_live

if TYPE_CHECKING:
    from stethos.monitor import Monitor
    from stethos.trace import ReadOptions

MAX_IN_TIMELINE = 10


@runtime_checkable
class JudgesLogs(Protocol):
    """A system that diagnoses a whole log at once, and not an observation at a time."""

    def findings(
        self, log: Any, reading: "ReadOptions | None", limit: int, draws: bool
    ) -> Findings:
        """With `draws`, they hold what a page plots."""


def diagnose(
    system: System | PathLike,
    scenario: Scenario | PathLike,
    *,
    diagnoser: PathLike | Diagnoser | Callable[..., Diagnoser] = "default",
    limit: int = 10,
    budget: float | None = None,
    history: int | None = None,
    settle: str | float | None = None,
    misread: float | None = None,
    monitor: "Monitor | PathLike | None" = None,
    reading: "ReadOptions | None" = None,
    timeline: bool = False,
    progress: Callable[[Iterable[Any], int], Iterable[Any]] | None = None,
    **live: Any,
) -> Findings:
    """Find which parts broke, from commands and sensor readings.

    Args:
        system: A system, its file, or a built-in name such as "adapt-lite".
        scenario: A `Scenario`, a script, a log's file, a data frame, a mapping of columns, or a
            live source's address, which is followed until it ends.
        diagnoser: The engine: its name, "file.py:function", a factory, or a diagnoser itself.
        limit: How many of the best candidates to list.
        budget: The seconds for the whole run. What is left of the scenario then is not decided.
        history: How many steps back a model's tracker can revise.
        settle: How long a model's reading may lag, as in "120s" or "3steps".
        misread: The chance that a model's reading is wrong.
        monitor: A specification that turns numeric telemetry into a model's readings.
        reading: How to read a log's clock and numbers.
        timeline: Whether to keep the leading candidates after each observation, which is slower.
        progress: Wraps the loop over the observations, given their number.
        live: For a live source, an event that will `stop` it, the `goal` and `keep` of `recover`,
            and a `listener`, which iterates the run for its changes.

    Returns:
        Whether a fault was detected and when, the candidates, and what was not decided.

    >>> from stethos import Netlist
    >>> gate = Netlist.from_text("INPUT(a)\\nOUTPUT(y)\\ny = NOT(a)")
    >>> diagnose(gate, {"a": [1], "y": [1]}).candidates[0].faults
    {'y': 'faulty'}
    """
    from stethos.rules import RuleBase

    if limit < 1:
        raise InputError("the limit must be at least 1")
    tracking: dict[str, Any] = {"budget": budget, "history": history, "monitor": monitor}
    tracking |= {"settle": settle, "misread": misread}
    if isinstance(scenario, str) and is_live(scenario):
        named = None if diagnoser == "default" else diagnoser
        refuse_given({"diagnoser": named, "timeline": timeline or None}, "a live source")
        return _diagnose_live(system, scenario, limit=limit, reading=reading, **tracking, **live)
    refuse_given(live, "one log")
    deadline = Budget(budget)
    with collected() as warnings, _refusing_exits():
        system = load_system(system)
        if (
            isinstance(system, JudgesLogs)
            and diagnoser == "default"
            and not isinstance(scenario, Scenario)
        ):
            refuse_given(tracking, "a detector")
            return replace(system.findings(scenario, reading, limit, timeline), warnings=warnings)
        tolerances = Tolerances(settle, misread)
        if (settle or misread) and diagnoser not in ("default", "livingstone"):
            both = f"{option('settle')} and {option('misread')}"
            raise InputError(f"{both} are for a model's own tracker")
        # A script and a questionnaire hold only the readings that their authors chose.
        is_measured = not (is_script(scenario) or isinstance(system, RuleBase))
        scenario = load_scenario(tolerances.applied_to(system), scenario, monitor, reading)
        engine = make_diagnoser(diagnoser, tolerances.system_for(system, scenario), budget)
        tell_time_unit(engine, scenario.time_unit)
        if isinstance(engine, Tunable):
            engine.tune(limit, history)
        elif history:
            raise InputError(f"this diagnoser has no {option('history')}")
        leaders = min(limit, MAX_IN_TIMELINE) if timeline else 0
        observed = ObservedCounts(system.catalog.sensors)
        observations: Iterable[Observation] = scenario.observations
        if progress:
            observations = progress(observations, len(scenario.observations))
        observations = in_time(observations, engine, deadline)
        detected_at, moments = _follow(engine, observations, observed, leaders)
        findings = conclude(system, scenario, engine, limit, detected_at, observed, is_measured)
    if observed.steps < len(scenario.observations):
        cause = (
            f"the budget ran out after {observed.steps:,} of {len(scenario.observations):,} steps"
        )
        findings = replace(findings, complete=False, blind_spots=[cause])
    expected = engine.expected() if timeline and isinstance(engine, Expecting) else {}
    return replace(findings, timeline=moments, warnings=warnings, expected=expected)


def _diagnose_live(
    system: System | PathLike, address: str, listener: Listener | None = None, **options: Any
) -> Findings:
    from stethos.diagnosis.detector import Detector, LiveDetection
    from stethos.diagnosis.live import LiveDiagnosis

    system = load_system(system)
    run: LiveDetection | LiveDiagnosis
    if isinstance(system, Detector):
        run = LiveDetection(system, address, **applicable(options, LiveDetection, "a detector"))
    else:
        run = LiveDiagnosis(system, address, **applicable(options, LiveDiagnosis, "a live source"))
    return follow(run, listener, lambda: run.findings)


def in_time(
    observations: Iterable[Observation], engine: object, deadline: Budget
) -> Iterator[Observation]:
    """The first observation, and those for which there is time.

    An engine may spend its `budget` twice on one of them, so that is half of what is left.
    """
    for observation in observations:
        if hasattr(engine, "budget") and math.isfinite(deadline.remaining):
            engine.budget = deadline.remaining / 2
        yield observation
        if not deadline.remaining:
            return


@contextmanager
def _refusing_exits() -> Iterator[None]:
    """Turn a diagnoser's `sys.exit` into an error, since its status would pass for a verdict."""
    try:
        yield
    except SystemExit as exited:
        raise InputError(f"the diagnoser exited, with {exited.code!r}") from exited


def _follow(
    engine: Diagnoser, observations: Iterable[Observation], observed: ObservedCounts, leaders: int
) -> tuple[float | None, list[Leaders]]:
    """The time of the first detection, and this many candidates after each observation."""
    detected_at = None
    moments = []
    for observation in observations:
        observed.count(observation)
        engine.observe(observation)
        if not leaders and detected_at is not None:
            continue
        so_far = engine.diagnosis()
        if so_far.detected and detected_at is None:
            detected_at = observation.time
        if leaders:
            best = [Candidate(dict(c.faults), c.weight) for c in so_far.candidates.first(leaders)]
            moments.append(Leaders(observation.time, best))
    return detected_at, moments
