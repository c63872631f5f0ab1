"""`diagnose`: one diagnoser follows one scenario."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, runtime_checkable

from stethos._base.budget import Budget
from stethos._base.document import listed
from stethos._base.files import PathLike
from stethos._base.notices import collected
from stethos._base.options import option, refuse_given
from stethos._base.status import exit_status
from stethos.diagnosis.scenarios import Tolerances, is_script, load_scenario
from stethos.errors import InputError
from stethos.system import STEP, Candidate, Diagnoser, Observation, Port, Scenario, System, Tunable
from stethos.system.describer import Describer, Expected, Expecting, SelfDescribing, time_text
from stethos.system.diagnoser import tell_time_unit
from stethos.system.incident import Incident
from stethos.system.registry import load_system, make_diagnoser
from stethos.system.scenario import LogCoverage

if TYPE_CHECKING:
    from stethos.monitor import Monitor
    from stethos.trace import ReadOptions

# How much of a system a scenario showed.

MISSED_READINGS = 5
"""A sensor is blind once it has missed this many readings."""
_KEPT_INTERVALS = 1000
_USUAL_SHARE = 0.95  # of a sensor's intervals are usual ones, so that uneven readings pass


@dataclass
class _Rhythm:
    """When one sensor was read."""

    latest: float
    is_held: bool = False  # a state holds until it is withdrawn, and a number does not
    intervals: list[float] = field(default_factory=list)
    longest_blind: float = 0

    def enter(self, time: float, holds: bool) -> None:
        interval = time - self.latest
        if interval > 0 and len(self.intervals) < _KEPT_INTERVALS:
            self.intervals.append(interval)
        self.longest_blind = self.blind_until(time)
        self.latest = time
        self.is_held = holds

    def blind_until(self, time: float) -> float:
        return self.longest_blind if self.is_held else max(self.longest_blind, time - self.latest)

    def usual(self) -> float | None:
        shorter = sorted(interval for interval in self.intervals if interval != self.longest_blind)
        if len(shorter) < len(self.intervals) - 2:  # it recurs, and so is usual itself
            shorter = sorted(self.intervals)
        return shorter[int(_USUAL_SHARE * (len(shorter) - 1))] if shorter else None


@dataclass
class ObservedCounts:
    """A count of observations, commands and readings, and of the sensors that gave none."""

    sensors: Mapping[str, Port]
    steps: int = 0
    commands: int = 0
    readings: Counter[str] = field(default_factory=Counter)
    _rhythms: dict[str, _Rhythm] = field(default_factory=dict)
    _rows: _Rhythm | None = None
    _start: float = 0
    _has_whole_reading: bool = False  # of all sensors at once

    def count(self, observation: Observation) -> None:
        """Add one observation."""
        time = observation.time
        if self._rows is None:
            self._rows = _Rhythm(time)
            self._start = time
        self._rows.enter(time, holds=False)
        self.steps += 1
        self.commands += len(observation.commands)
        for name, value in observation.sensors.items():
            rhythm = self._rhythms.get(name) or self._rhythms.setdefault(name, _Rhythm(self._start))
            # A NaN is not equal to itself, and is no reading either.
            if value is not None and value == value:
                self.readings[name] += 1
                rhythm.enter(time, holds=not isinstance(value, float))
            elif rhythm.is_held:
                rhythm.latest = time
                rhythm.is_held = False
        if not self._has_whole_reading and len(self.readings) >= len(self.sensors):
            self._has_whole_reading = all(rhythm.is_held for rhythm in self._rhythms.values())

    @property
    def unread(self) -> list[str]:
        """The sensors that never gave a reading."""
        return [name for name in self.sensors if name not in self.readings]

    def blind_spots(self, scenario: Scenario, needs_every_sensor: bool) -> list[str]:
        """What the scenario does not show, so that a fault may have gone unseen."""
        if not self.readings:
            return ["nothing was ever observed: every reading is missing or unknown"]
        spots = self._of_sensors(scenario.time_unit) if needs_every_sensor else []
        if scenario.coverage and (summary := scenario.coverage.summary()):
            spots.append(summary)
        return spots

    def _of_sensors(self, time_unit: str | None) -> list[str]:
        assert self._rows
        spots = [f"there is no reading of {listed(self.unread)}"] if self.unread else []
        blind = {}
        for name in self.readings:
            rhythm = self._rhythms[name]
            longest = rhythm.blind_until(self._rows.latest)
            if longest > MISSED_READINGS * (rhythm.usual() or self._rows.usual() or longest):
                blind[name] = longest
        if blind:
            length = time_text(max(blind.values()), time_unit).removeprefix("step ")
            length += " steps" * (time_unit == STEP)
            spots.append(f"there is no reading of {listed(list(blind))} for up to {length}")
        # A logic circuit's test tells nothing without both its inputs and its outputs.
        is_logic = all(port.kind == "bool" for port in self.sensors.values())
        if is_logic and not (spots or self._has_whole_reading):
            spots.append("no one step has a reading of every sensor")
        return spots

    def to_json(self) -> dict[str, Any]:
        """The value of `observed` in a diagnosis's JSON."""
        return {
            "steps": self.steps,
            "commands": self.commands,
            "readings": self.readings.total(),
            "sensors": len(self.sensors),
            "unread": self.unread,
        }


# `diagnose`: one diagnoser follows one scenario.

MAX_IN_TIMELINE = 10


class Leaders(NamedTuple):
    """The leading candidates after one observation, without their details."""

    time: float
    candidates: list[Candidate]


@dataclass(frozen=True)
class Findings:
    """The last diagnosis of a scenario. Times are in the scenario's `time_unit`."""

    system: str
    scenario: Scenario
    detected: bool
    detected_at: float | None
    isolated: bool
    complete: bool  # false where a budget or limit cut the search short
    count: int  # of all candidates, listed or not
    candidates: list[Candidate]  # best first
    details: dict[str, Any]  # what the engine adds
    describer: Describer
    timeline: list[Leaders]
    warnings: list[str]
    observed: ObservedCounts
    blind_spots: Sequence[str] = ()  # what the scenario does not show
    expected: Expected = field(default_factory=dict)  # kept with the timeline
    incidents: Sequence[Incident] = ()

    @property
    def time_unit(self) -> str | None:
        """The unit of every time here: "s", "ms", "step", or None if the scenario states none."""
        return self.scenario.time_unit

    @property
    def exit_status(self) -> int:
        """1 for a fault. Without one, it is 3 if anything was `not_decided`, and otherwise 0."""
        return exit_status(has_finding=self.detected, is_covered=not self.not_decided)

    @property
    def not_decided(self) -> list[str]:
        """Why a fault may have gone unseen."""
        return [*self.blind_spots, *([] if self.complete else ["the search was cut short"])]

    @property
    def coverage(self) -> LogCoverage | None:
        """What was missing from the log, if the scenario is one."""
        return self.scenario.coverage

    def to_json(self) -> dict[str, Any]:
        """What `stethos diagnose --json` prints."""
        return {
            "detected": self.detected,
            "detected_at": self.detected_at,
            "time_unit": self.time_unit,
            **({"origin": self.scenario.origin} if self.scenario.origin else {}),
            "isolated": self.isolated,
            "complete": self.complete,
            "count": self.count,
            "candidates": [candidate._asdict() for candidate in self.candidates],
            "incidents": [incident.to_json() for incident in self.incidents],
            "details": self.details,
            "not_decided": self.not_decided,
            "observed": self.observed.to_json(),
            **({"coverage": self.coverage.to_json()} if self.coverage else {}),
            "warnings": self.warnings,
        }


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
) -> Findings:
    """Find which parts broke, from commands and sensor readings.

    Args:
        system: A system, its file, or a built-in name such as "adapt-lite".
        scenario: A `Scenario`, a script, a log's file, a data frame, or a mapping of columns.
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
    deadline = Budget(budget)
    with collected() as warnings, _refusing_exits():
        system = load_system(system)
        if (
            isinstance(system, JudgesLogs)
            and diagnoser == "default"
            and not isinstance(scenario, Scenario)
        ):
            unused = {"budget": budget, "history": history, "settle": settle, "misread": misread}
            refuse_given(unused | {"monitor": monitor}, "a detector")
            return replace(system.findings(scenario, reading, limit, timeline), warnings=warnings)
        tolerances = Tolerances(settle, misread)
        if (settle or misread) and diagnoser not in ("default", "livingstone"):
            named = f"{option('settle')} and {option('misread')}"
            raise InputError(f"{named} are for a model's own tracker")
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


def conclude(
    system: System,
    scenario: Scenario,
    engine: Diagnoser,
    limit: int,
    detected_at: float | None,
    observed: ObservedCounts,
    needs_every_sensor: bool = True,
) -> Findings:
    """The findings of an engine that has followed a scenario, as yet without its warnings."""
    last = engine.diagnosis()
    # An engine may work details out on demand, and a result must not hold the engine.
    candidates = [
        Candidate(dict(candidate.faults), candidate.weight, dict(candidate.details))
        for candidate in last.candidates.first(limit)
    ]
    details: dict[str, Any] = dict(last.details)
    if details.get("overturned"):  # the first alarm was not the one that stands
        detected_at = detected_at if details["since"] is None else details["since"]
    return Findings(
        system=system.catalog.name,
        scenario=scenario,
        detected=last.detected,
        detected_at=detected_at if last.detected else None,
        isolated=last.isolated,
        complete=last.complete,
        count=last.candidates.count,
        candidates=candidates,
        details=details,
        describer=engine.describer if isinstance(engine, SelfDescribing) else Describer(),
        timeline=[],
        warnings=[],
        observed=observed,
        blind_spots=observed.blind_spots(scenario, needs_every_sensor) or last.blind_spots,
        incidents=last.incidents,
    )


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


def label(candidate: Candidate) -> str:
    """A candidate's faults in few words."""
    return ", ".join(f"{part} {mode}" for part, mode in candidate.faults.items()) or "no fault"
