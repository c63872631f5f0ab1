"""A batch run over a log, and its totals, which keep every verdict."""

import math
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stethos.errors import Location, NoEvidenceError
from stethos.monitor.binding import Binding
from stethos.monitor.engine import StepEngine, planes
from stethos.monitor.engine.batch import End
from stethos.monitor.evidence import Recording, Tap, times_of
from stethos.monitor.evidence.explain import Cause, compared, demands, explain
from stethos.monitor.evidence.measures import measure_run
from stethos.monitor.evidence.robustness import is_only_true_or_false, magnitudes
from stethos.monitor.evidence.series import (
    Limited,
    Replayable,
    Verdicts,
    Worst,
    limits_of,
    worst_values,
)
from stethos.monitor.health import Historian, History, history_json
from stethos.monitor.intake import Intake
from stethos.monitor.result import (
    KEPT_RUNS,
    Blindness,
    Counts,
    Evidence,
    Outcome,
    Run,
    skip_unlogged,
)
from stethos.runtime.program import Program
from stethos.trace import Log
from stethos.trace.coverage import Coverage, clock_zero
from stethos.trace.trace import Samples

MAX_MARGIN_STEPS = 50_000_000
"""Robustness takes eight bytes a step for each comparison, so JSON leaves it out past this."""


_MAX_SEARCHED = 200  # violations, for the worst value of a limit inside a temporal operator
_MARGIN_STEPS_PER_ROW = 1000  # so that a leap of the clock costs none


class BatchPass(NamedTuple):
    """What one pass over a log gives."""

    recording: Recording
    outputs: list[Verdicts]
    health: dict[str, History]
    coverage: Coverage
    warnings: list[str]
    covers: Callable[[int | None], bool]


def run_batch(
    program: Program,
    intake: Intake,
    end: End,
    is_in_memory: bool,
    threads: int = 1,
    tap: Tap | None = None,
) -> BatchPass:
    """Take all of a log's steps through the batch engine."""
    recording = Recording(program.period, is_in_memory)
    engine = StepEngine(program, has_moments=False, threads=threads)
    historian = Historian(program)
    for steps in intake:
        if not steps.is_plain and not recording.has_moments:
            # Most logs never need the slower engine, so it starts here and catches up.
            engine = StepEngine(program, has_moments=True, threads=threads)
            for earlier in recording.replay(steps.first):
                engine.feed(earlier)
        recording.add(steps)
        numbers = engine.feed(steps, {*historian.nodes, *(tap.nodes if tap else ())})
        historian.take(steps.first, {node: numbers[node][steps.ends] for node in historian.nodes})
        if tap:
            verdicts = engine.verdicts(tap.requirement, steps.first, steps.length)
            times = times_of(steps, intake.sampler.start, program.period)
            tap.take(times, verdicts, numbers, steps.moments)
    engine.close(end)
    recording.start = intake.sampler.start
    recording.strings = list(intake.vocabulary.codes)
    outputs = [Verdicts(output, engine.steps) for output in engine.outputs()]
    coverage = intake.finish()
    covers = _evidence(program, intake, recording, outputs, end).covers
    return BatchPass(recording, outputs, historian.histories, coverage, intake.warnings, covers)


def _evidence(
    program: Program, intake: Intake, recording: Recording, outputs: list[Verdicts], end: End
) -> Evidence:
    """Only the steps that are unknown at the log's two ends need a look at their inputs."""
    runs: list[list[Run]] = [_pairs(output.unknown_ranges()[:KEPT_RUNS]) for output in outputs]
    opening = max((run[0][1] for run in runs if run and run[0][0] == 0), default=-1)
    closing = min((first for run in runs for first, _ in run if first), default=recording.steps)
    if not program.requirements:
        opening = recording.steps
    blindness = Blindness()
    for steps in recording.ends(opening, closing):
        blindness.take(steps, intake.sampler.staleness.first_known)
    steps_taken = recording.steps
    return Evidence(program, steps_taken, end == "open", runs.__getitem__, blindness, intake.late)


class Violation(NamedTuple):
    """A maximal range of steps at which a requirement is false."""

    first: int
    last: int
    causes: list[Cause]  # of its first step


class BatchOutcome(Outcome):
    """One requirement's totals, with its verdict at each step."""

    outputs: list[Verdicts]
    recording: Recording
    program: Program
    end: End

    @property
    def verdicts(self) -> NDArray[np.float64]:
        """For each step, 1 (true), 0 (false) or NaN (unknown)."""
        return planes.AS_NUMBER[self.outputs[self.output].codes()]

    @property
    def robustness(self) -> NDArray[np.float64]:
        """For each step, by how much it holds (above 0) or fails (below), or NaN if unknown."""
        if self.lacks or not self.recording.steps:
            return np.full(self.recording.steps, np.nan)
        reference = self.program.outputs[self.output]
        sizes = magnitudes(self.program, self.recording, reference, self.end)
        return self.outputs[self.output].signed(sizes)

    @cached_property
    def margin(self) -> float:
        """The least robustness of the run, or NaN if no step is decided."""
        if is_only_true_or_false(self.program, self.program.outputs[self.output]):
            least = math.inf if self.counts.true or self.counts.false else math.nan
        else:
            least = float(np.fmin.reduce(self.robustness, initial=np.nan))
        return math.copysign(least, -1 if self.counts.false else 1)

    @cached_property
    def ranges(self) -> NDArray[np.intp]:
        """`violations`, as an array with two columns."""
        return self.outputs[self.output].false_ranges()[: 0 if self.lacks else None]

    @property
    def violations(self) -> list[tuple[int, int]]:
        """The first and last step of each maximal range in which it is false."""
        return _pairs(self.ranges)

    @property
    def violation_count(self) -> int:
        """How many violations there are."""
        return len(self.ranges)

    @property
    def times(self) -> list[tuple[float, float]] | None:
        """The violations in seconds, where steps have times."""
        if not self.recording.has_times:
            return None
        return _pairs(self.recording.times(self.ranges.ravel()).reshape(-1, 2))


def _pairs(columns: NDArray[Any]) -> list[tuple[Any, Any]]:
    return list(zip(columns[:, 0].tolist(), columns[:, 1].tolist(), strict=True))


def _longest(ranges: NDArray[np.intp]) -> NDArray[np.intp]:
    return ranges[np.argsort(ranges[:, 0] - ranges[:, 1], kind="stable")[:_MAX_SEARCHED]]


class BatchTotals(Replayable[BatchOutcome]):
    """A batch run's outcomes, by requirement, with their evidence."""

    def __init__(
        self, program: Program, log: Log, binding: Binding, end: End, run: BatchPass
    ) -> None:
        self.program = program
        self.end = end
        self.recording = run.recording
        self.outputs = run.outputs
        self.health = run.health
        self.log_name = log.name
        self.origin = log.origin
        self.zero = clock_zero(run.recording.start, log.has_many_rates)
        """From where reports count: a vehicle's clock may be a date, which is hard to read."""
        self.defined: dict[str, Samples] = {}
        """Each signal under DEFINE at each step, where those were asked for."""
        self.modes = log.modes()
        self.messages = log.messages()
        self.sources = {name: source.column for name, source in binding.sources.items()}
        self.empty_cells = {} if log.has_many_rates else _empty_cells(program, binding, run)
        affordable = min(MAX_MARGIN_STEPS, _MARGIN_STEPS_PER_ROW * max(run.coverage.rows, 1000))
        self.has_margins = run.recording.moments <= affordable
        """Whether JSON gives the margins, which cost memory at each step."""
        warnings = list(run.warnings)
        if self.health:
            warnings += [f"{s.column} is missing, so it gives no evidence" for s in binding.missing]
        outcomes = _outcomes(program, binding, run, end)
        super().__init__(run.recording.steps, outcomes, warnings, run.coverage, run.covers)
        skip_unlogged(self.values(), program, self.sources)
        measurements = program.measuring.measurements if program.measuring else ()
        skipped = [measurement.name for measurement in measurements if binding.lacks(measurement)]
        self.measures, self.missed_steps = measure_run(program, run.recording, skipped)

    def by_first_failure(self) -> list[BatchOutcome]:
        """What went wrong, earliest first, and then the rest."""
        rest = {"undecided": 1, "pass": 2, "untriggered": 3, "skipped": 4}
        return sorted(
            self.values(),
            key=lambda o: (0, o.ranges[0, 0]) if o.counts.false else (rest[o.status], 0),
        )

    @cached_property
    def worst(self) -> dict[str, Worst]:
        """For each requirement that sets a limit, the value that fared worst against it."""
        worst = worst_values(self, limits_of(self))
        # Where no plain limit failed, one inside a temporal operator did, or none at all.
        others = [
            name
            for name, outcome in self.items()
            if outcome.counts.false
            and (worst[name].is_within if name in worst else self._states_a_limit(name))
        ]
        explained = self.explain_ranges({name: _longest(self[name].ranges) for name in others})
        blamed = {name: self._blamed_limits(name, explained[name]) for name in others}
        return {name: worst[name] for name in worst if name not in others} | worst_values(
            self, blamed
        )

    def _states_a_limit(self, name: str) -> bool:
        """Whether a requirement's own words, and not its definitions, put a limit in a window."""
        requirement = self[name].requirement
        asked = demands(self.program, requirement.subformula).values()
        written = [part for part, _ in asked if part.text in requirement.text]
        has_window = any(part.window[1] for part in written)
        return has_window and any(compared(self.program, part, True) for part in written)

    def _blamed_limits(self, name: str, violations: list[Violation]) -> list[Limited]:
        """Each violation's first broken limit, over the steps that keep that violation going."""
        asked = demands(self.program, self[name].requirement.subformula)
        limits = []
        for first, last, causes in violations:
            for cause in (cause for cause in causes if cause.formula in asked):
                part, window = asked[cause.formula]
                start, end = window or (cause.first - first, cause.last - first)
                if measure := compared(self.program, part, not cause.holds):
                    limits.append(Limited(measure, (first + start, last + end)))
                    break
        return limits

    def time_of(self, step: int) -> float | None:
        """A step's time in seconds, where steps have times."""
        has_times = self.recording.has_times
        return float(self.recording.times(np.array([step]))[0]) if has_times else None

    def explain(self, limit: int | None = 10) -> dict[str, list[Violation]]:
        """Each requirement's first violations, with what made them fail."""
        return self.explain_ranges({name: outcome.ranges[:limit] for name, outcome in self.items()})

    def explain_ranges(self, ranges: Mapping[str, NDArray[np.intp]]) -> dict[str, list[Violation]]:
        """The same for any rows of each requirement's `ranges`."""
        chosen = [(self[name], span) for name, spans in ranges.items() for span in _pairs(spans)]
        asked = [(outcome.requirement.subformula, first) for outcome, (first, _) in chosen]
        causes = explain(self.program, self.recording, self.end, asked)
        explained: dict[str, list[Violation]] = {name: [] for name in self}
        for (outcome, (first, last)), reasons in zip(chosen, causes, strict=True):
            explained[outcome.name].append(Violation(first, last, reasons))
        return explained

    def to_json(self, explained: int | None = 10) -> dict[str, Any]:
        """The document that `stethos monitor --json` prints."""
        document = super().to_json()
        document.update(end=self.end, empty_cells=self.empty_cells, sources=self.sources)
        if self.health:
            document["health"] = {k: history_json(v, self.time_of) for k, v in self.health.items()}
            document["evidence_delays"] = {
                f"{network.name}.{evidence.name}": evidence.delay
                for network in self.program.networks
                for evidence in network.observed
            }
        if self.messages or self.modes:
            document.update(messages=self.messages, modes=self.modes)
        for name, outcome in self.items():
            margin = outcome.margin if self.has_margins else math.nan
            document["specs"][name]["margin"] = margin if math.isfinite(margin) else None
        for name, worst in self.worst.items():
            if math.isfinite(worst.value) and math.isfinite(worst.limit):
                document["specs"][name]["worst"] = worst._asdict()
        for name, violations in self.explain(explained).items():
            document["specs"][name]["explanations"] = [
                violation._asdict() | {"causes": [cause._asdict() for cause in violation.causes]}
                for violation in violations
            ]
        return document | ({"origin": self.origin} if self.origin else {})


def _outcomes(program: Program, binding: Binding, run: BatchPass, end: End) -> list[BatchOutcome]:
    counts = [output.counts() for output in run.outputs]
    nothing = [Counts(0, 0, run.recording.steps)] * len(counts)
    outcomes = []
    for i, requirement in enumerate(program.requirements):
        lacks = binding.lacks(requirement)
        outcome = BatchOutcome(requirement, i, nothing if lacks else counts)
        outcome.outputs = run.outputs
        outcome.recording = run.recording
        outcome.program = program
        outcome.end = end
        if lacks:
            outcome.skip(lacks, run.recording.steps)
        outcomes.append(outcome)
    return outcomes


def _empty_cells(program: Program, binding: Binding, run: BatchPass) -> dict[str, int]:
    """For each input that holds its value, the rows in which it had no sample, if any."""
    levels = [s.name for s in program.inputs if s.role == "level" and s.name in binding.sources]
    empty = {name: run.coverage.rows - run.coverage.signals[name].judged for name in levels}
    return {name: count for name, count in empty.items() if count}


def check_has_rows(result: BatchTotals) -> None:
    """Refuse the result of an empty log, on which nothing can fail."""
    if not result.steps:
        raise NoEvidenceError("the log has no rows", Location(result.log_name))
