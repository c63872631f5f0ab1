"""The streaming engine, a sample at a time."""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from stethos.errors import InputError, Location
from stethos.monitor.batch import End
from stethos.monitor.binding import Block
from stethos.monitor.health import Health, health_of
from stethos.monitor.recording import seconds_at
from stethos.monitor.result import Counts, Outcome, Totals
from stethos.monitor.step_inputs import StepInputs
from stethos.runtime import _core, image
from stethos.runtime.program import UNBOUNDED, Program, lookaheads
from stethos.spec.rewrite import compacted
from stethos.trace.trace import Samples

if TYPE_CHECKING:
    from stethos.monitor.monitor import Monitor

KEPT_VIOLATIONS = 10_000
MAX_MEMORY = image.MAX_MEMORY

_VALUES = (False, None, True)


class Verdict(NamedTuple):
    """A requirement's value on the steps `first` to `last`. None is unknown for good."""

    name: str
    first: int
    last: int
    value: bool | None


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
        if ahead[output // 2] >= UNBOUNDED:
            raise InputError(
                f"{requirement.name} looks ahead to the end of the mission, so state its length "
                "with MISSION or --mission-time",
                Location(program.source, requirement.line),
            )
    if max(ahead) >= UNBOUNDED or image.memory_need(program) > MAX_MEMORY:
        cause = f"its windows need more memory than the limit of {MAX_MEMORY:,} bytes"
        raise InputError(cause, Location(program.source))


class Stream:
    """A running monitor.

    Takes a sample a step. A signal that a sample leaves out, or gives as None, holds.
    """

    step: Callable[[Mapping[str, Any]], Sequence[Verdict]]
    """Take one sample, and give the verdicts that it decides."""

    def __init__(
        self, program: Program, blocks: Mapping[str, Block], end: End, kept_violations: int
    ) -> None:
        self._end, self._kept_violations = end, kept_violations
        self.start = 0.0
        """The time of the first step."""
        self.final_verdicts: Sequence[Verdict] = ()
        """Those that the latest `close` or `switch` decided."""
        self._load(program, blocks, first_step=0)

    def _load(self, program: Program, blocks: Mapping[str, Block], first_step: int) -> None:
        require_bounded(program)
        self.program, self._first_step, self._is_open = program, first_step, True
        self.sampler = StepInputs(program, blocks)
        names = [requirement.name for requirement in program.requirements]
        is_plain, codes = self.sampler.is_plain, self.sampler.vocabulary.codes

        def describe(output: int, first: int, last: int, value: int) -> Verdict:
            return Verdict(names[output], first_step + first, first_step + last, _VALUES[value])

        self._compact = compacted(program)
        self._machine = _core.Machine(image.encode(self._compact, names=False))
        self._stepper = _core.Stepper(
            self._machine,
            tuple(sys.intern(each.column) for each in program.inputs),
            "".join(each.kind[0] if is_plain else "?" for each in program.inputs).encode(),
            tuple(codes if each.kind == "string" and is_plain else {} for each in program.inputs),
            self.sampler,
            describe,
            len(names),
            self._kept_violations,
        )
        self.step = self._stepper.step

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
            name: health_of(states, [self._machine.number(node) for node in nodes])
            for network in self._compact.networks
            for name, states, nodes, _ in network.watched
        }

    def numbers(self, nodes: Iterable[int]) -> list[float]:
        """The values of these instructions of `program` at the latest step."""
        return list(map(self._machine.number, nodes))

    def switch(self, monitor: "Monitor", end: End | None = None) -> Totals[StreamOutcome]:
        """End this stage of the mission and give its totals. The next runs another specification.

        Step numbers go on, and an input of the same name and type keeps its value. Windows and
        blocks start afresh.
        """
        program, old = monitor.program, self.program
        require_bounded(program)
        if program.period != old.period:
            raise InputError("the next stage must have the same RATE", Location(program.source))
        held = {
            (old.inputs[each.bound].name, old.inputs[each.bound].kind): self._machine.number(node)
            for node, each in enumerate(self._compact.instructions)
            if each.op == "INPUT"
        }
        strings, totals = list(self.sampler.vocabulary.codes), self.close(end)
        self._load(program, monitor.blocks, self.steps)
        for i, signal in enumerate(program.inputs):
            value = held.get((signal.name, signal.kind), np.nan)
            if signal.role == "level" and not np.isnan(value):
                if signal.kind == "string":
                    value = self.sampler.vocabulary.code(strings[int(value)])
                self._stepper.hold(i, value)
                if not self.sampler.is_plain:
                    self.sampler.add([(i, len(signal.sources), value)])
        return totals

    @property
    def now(self) -> dict[str, bool | None]:
        """The synchronous observers: each requirement at the latest step, with None for maybe."""
        requirements = enumerate(self.program.requirements)
        return {each.name: _VALUES[self._machine.now(i)] for i, each in requirements}

    def times(self, ranges: Sequence[tuple[int, int]]) -> list[tuple[float, float]]:
        """Ranges of steps in seconds. The specification must have a rate."""
        assert self.program.period
        seconds = seconds_at(np.array(ranges), self.start, self.program.period)
        return [(first, last) for first, last in seconds.tolist()]

    def close(self, end: End | None = None) -> Totals[StreamOutcome]:
        """Decide the remaining steps, and give the totals, which equal a batch run's."""
        if self._is_open:
            self.final_verdicts = self._stepper.finish(checked_end(end or self._end) == "finite")
            self._is_open = False
        tallies = [self._stepper.totals(i) for i in range(len(self.program.outputs))]
        counts = [Counts(*tally[:3]) for tally in tallies]
        outcomes = []
        for i, requirement in enumerate(self.program.requirements):
            outcome = StreamOutcome(requirement, i, counts)
            outcome.counted = tallies[i][3]
            outcome.kept = [(a + self._first_step, b + self._first_step) for a, b in tallies[i][4]]
            outcome.seconds = self.times(outcome.kept) if self.program.period else None
            outcomes.append(outcome)
        return Totals(self._stepper.steps, outcomes, self.sampler.vocabulary.warnings)


def checked_end(end: str) -> End:
    if end not in ("open", "finite"):
        raise InputError(f"the end must be 'open' or 'finite', not {end!r}")
    return "open" if end == "open" else "finite"
