"""The streaming engine, a sample at a time."""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from stethos._base.options import option
from stethos.errors import InputError, Location
from stethos.monitor.binding import Block, absent_value
from stethos.monitor.engine.batch import End
from stethos.monitor.engine.folding import Folding
from stethos.monitor.evidence import seconds_at
from stethos.monitor.health import Health, health_of
from stethos.monitor.result import Counts, Evidence, Outcome, Run, Totals
from stethos.monitor.step_inputs import Holding, SampleClock, StepInputs
from stethos.runtime import _core, image
from stethos.runtime.program import UNBOUNDED, Program, lookaheads, node_of
from stethos.spec.rewrite import compacted
from stethos.trace.coverage import Coverage
from stethos.trace.trace import Samples

_ALL_INPUTS = 2**32 - 1  # STX_ALL_INPUTS of core/feed.h
KEPT_VIOLATIONS = 10_000

_FEED_BYTES = 16 << 20  # for the rows of one step, where samples have times
_LEAST_FEED_ROWS = 64
_VALUES = (False, None, True)


class Verdict(NamedTuple):
    """A requirement's value on the steps `first` to `last`. None is unknown for good."""

    name: str
    first: int
    last: int
    value: bool | None


class Stage(Protocol):
    """What a stream can switch to: a `Monitor`."""

    blocks: Mapping[str, Block]

    @property
    def program(self) -> Program:
        """The compiled specification."""


class StreamOutcome(Outcome):
    """It lists the first violations only, so that a stream's memory has a bound."""

    kept: list[tuple[int, int]]
    counted: int
    seconds: list[tuple[float, float]] | None

    @property
    def violations(self) -> list[tuple[int, int]]:
        return self.kept

    @property
    def violation_count(self) -> int:
        return self.counted

    @property
    def times(self) -> list[tuple[float, float]] | None:
        return self.seconds


def require_bounded(program: Program) -> None:
    """Streams and exports size their queues from the windows."""
    ahead = lookaheads(program.instructions)
    for requirement, output in zip(program.requirements, program.outputs, strict=False):
        if ahead[node_of(output)] >= UNBOUNDED:
            raise InputError(
                f"{requirement.name} looks ahead to the end of the mission, so state its length "
                f"with MISSION or {option('mission_time')}",
                Location(program.source, requirement.line),
            )
    if max(ahead) >= UNBOUNDED or image.memory_need(program) > image.MAX_MEMORY:
        cause = f"its windows need more memory than the limit of {image.MAX_MEMORY:,} bytes"
        raise InputError(cause, Location(program.source))


class Stream:
    """A running monitor.

    Each sample is a step, unless there is a RATE and the samples have a time: then they become
    steps as a file's rows do. A signal that a sample leaves out, or gives as None, holds until it
    falls silent.
    """

    step: Callable[[Mapping[str, Any]], Sequence[Verdict]]
    """Take one sample, and give the verdicts that it decides."""

    def __init__(
        self,
        program: Program,
        blocks: Mapping[str, Block],
        end: End,
        kept_violations: int,
        times_repeat: bool = False,
    ) -> None:
        self._end = end
        self._kept_violations = kept_violations
        self._times_repeat = times_repeat
        self.start = 0.0
        """The time of the first step."""
        self.final_verdicts: Sequence[Verdict] = ()
        """Those that the latest `close` or `switch` decided."""
        self._load(program, blocks, first_step=0)

    def _load(self, program: Program, blocks: Mapping[str, Block], first_step: int) -> None:
        require_bounded(program)
        self.program = program
        self._first_step = first_step
        self._closed_as: End | None = None
        self._is_timed = False
        self._inputs = StepInputs(program, blocks)
        self._holding = Holding(program)
        self._timed_inputs = program.timed_inputs
        names = [requirement.name for requirement in program.requirements]
        is_plain = self._inputs.is_plain
        codes = self._inputs.vocabulary.codes

        def describe(output: int, first: int, last: int, value: int) -> Verdict:
            return Verdict(names[output], first_step + first, first_step + last, _VALUES[value])

        self._running = compacted(program)
        self._machine = _core.Machine(image.encode(self._running, names=False))
        self._stepper = _core.Stepper(
            self._machine,
            tuple(sys.intern(signal.column) for signal in program.inputs),
            "".join(signal.kind[0] if is_plain else "?" for signal in program.inputs).encode(),
            tuple(
                codes if signal.kind == "string" and is_plain else {} for signal in program.inputs
            ),
            self._values_in,
            describe,
            len(names),
            self._kept_violations,
            self._begin,
        )
        for position, signal in enumerate(program.inputs):
            self._stepper.hold(position, absent_value(signal))
        self.step = self._stepper.step

    def _begin(self, sample: Mapping[str, Any]) -> None:
        """Go by the samples' times from here on, if the first has one."""
        period = self.program.period or 0
        clock = SampleClock.of(sample, self.program)
        if clock is None:
            return
        self.start = clock(sample) - self._first_step * float(period)
        self._is_timed = True
        timed_part = Folding(self.program).timed_part() if period else b""
        self._running = self.program._replace(timed_part=timed_part)
        content = image.encode(self._running, names=False, ports=True)
        row_bytes = _core.measure_feed(content, 2) - _core.measure_feed(content, 1)
        rows = max(_LEAST_FEED_ROWS, _FEED_BYTES // row_bytes)
        roles = bytes(signal.feed_role for signal in self.program.inputs)
        shape = roles, float(period), self.program.restart_steps, rows
        self._stepper.follow(content, *shape, clock.key, clock, not self._times_repeat)

    def _values_in(self, sample: Mapping[str, Any]) -> list[float | None]:
        values = self._inputs.read(sample)
        if self._is_timed:
            return values
        completed = self._holding.complete(values, self._stepper.steps)
        for position in self._timed_inputs:
            if values[position] is None and self._holding.has_sampled(position):
                self._machine.hold(position)
        return completed

    def take_rows(self, rows: Samples) -> Sequence[Verdict]:
        """Take steps whose inputs are numbers already, a row each, and give what they decide.

        A requirement's equal verdicts on consecutive steps come as one.
        """
        return self._stepper.run(np.ascontiguousarray(rows, np.float64), len(rows))

    @property
    def steps(self) -> int:
        """How many samples it has taken, over all stages."""
        return self._first_step + self._stepper.steps

    @property
    def health(self) -> dict[str, Health]:
        """Each watched node at the latest step."""
        return {
            name: health_of(states, self.numbers(nodes))
            for network in self._running.networks
            for name, states, nodes, _ in network.watched
        }

    def numbers(self, nodes: Iterable[int]) -> list[float]:
        """The values of these instructions of `program` at the latest step."""
        return list(map(self._stepper.number, nodes))

    def switch(self, monitor: Stage, end: End | None = None) -> Totals[StreamOutcome]:
        """End this stage of the mission and give its totals. The next runs another specification.

        Step numbers go on, and an input of the same name and type keeps its value. Windows and
        blocks start afresh.
        """
        program, old = monitor.program, self.program
        require_bounded(program)
        if program.period != old.period:
            raise InputError("the next stage must have the same RATE", Location(program.source))
        held = {
            (signal.name, signal.kind): self._stepper.held(i) for i, signal in enumerate(old.inputs)
        }
        strings = list(self._inputs.vocabulary.codes)
        totals = self.close(end)
        self._load(program, monitor.blocks, self.steps)
        for i, signal in enumerate(program.inputs):
            value = held.get((signal.name, signal.kind), np.nan)
            if signal.role == "level" and not np.isnan(value):
                if signal.kind == "string":
                    value = self._inputs.vocabulary.code(strings[int(value)])
                self._stepper.hold(i, value)
        return totals

    @property
    def now(self) -> dict[str, bool | None]:
        """The synchronous observers: each requirement at the latest step, with None for maybe."""
        requirements = enumerate(self.program.requirements)
        return {requirement.name: _VALUES[self._stepper.now(i)] for i, requirement in requirements}

    def times(self, ranges: Sequence[tuple[int, int]]) -> list[tuple[float, float]]:
        """Ranges of steps in seconds. The specification must have a rate."""
        assert self.program.period
        seconds = seconds_at(np.array(ranges), self.start, self.program.period)
        return [(first, last) for first, last in seconds.tolist()]

    def close(self, end: End | None = None) -> Totals[StreamOutcome]:
        """Decide the remaining steps, and give the totals, which equal a batch run's."""
        outcomes = self.outcomes(end)
        steps = self._stepper.steps
        coverage = Coverage(rows=steps)
        covers = self._feed_covers
        inputs = self.program.inputs
        if self._is_timed:
            for position, signal in enumerate(inputs):
                if signal.group and np.isnan(self._stepper.held(position)):
                    self._stepper.hold(position, np.nan)  # an instance that the samples lack
        else:
            holding = self._holding
            holding.catch_up(steps)
            is_open = self._closed_as == "open"
            blind = holding.blindness
            evidence = Evidence(
                self.program, steps, is_open, self.unknown_runs, blind, holding.late()
            )
            covers = evidence.covers
            coverage = replace(
                coverage,
                unheard=holding.unheard(),
                lapsed=holding.lapsed(),
                unjudged=holding.unjudged(),
            )
        return Totals(steps, outcomes, self._inputs.vocabulary.warnings, coverage, covers)

    def _feed_covers(self, output: int | None) -> bool:
        if output is None:
            return self._stepper.covers(_ALL_INPUTS, _ALL_INPUTS)
        settled = self.program.requirements[output].settled
        return self._stepper.covers(output, output if settled is None else settled)

    def unknown_runs(self, output: int) -> list[Run]:
        """The first few runs of steps at which an output is unknown."""
        ends = np.frombuffer(self._stepper.unknown(output), np.int64).reshape(-1, 2)
        return [(first, last) for first, last in ends.tolist()]

    def outcomes(self, end: End | None = None) -> list[StreamOutcome]:
        """Decide the remaining steps, and give each requirement's counts and violations."""
        if self._closed_as is None:
            self._closed_as = checked_end(end or self._end)
            self.final_verdicts = self._stepper.finish(self._closed_as == "finite")
        tallies = [self._stepper.totals(i) for i in range(len(self.program.outputs))]
        counts = [Counts(*tally[:3]) for tally in tallies]
        outcomes = []
        for i, requirement in enumerate(self.program.requirements):
            outcome = StreamOutcome(requirement, i, counts)
            outcome.counted = tallies[i][3]
            outcome.kept = [(a + self._first_step, b + self._first_step) for a, b in tallies[i][4]]
            outcome.seconds = self.times(outcome.kept) if self.program.period else None
            outcomes.append(outcome)
        return outcomes


def checked_end(end: str) -> End:
    if end not in ("open", "finite"):
        raise InputError(f"the end must be 'open' or 'finite', not {end!r}")
    return "open" if end == "open" else "finite"
