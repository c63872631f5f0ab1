"""The streaming engine, a sample at a time."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from stethos.errors import InputError, Location
from stethos.monitor.batch import End
from stethos.monitor.binding import Block
from stethos.monitor.recording import seconds_at
from stethos.monitor.result import Counts, Outcome, Totals
from stethos.monitor.sampler import Sampler
from stethos.runtime import _core, image
from stethos.runtime.program import UNBOUNDED, Program, lookaheads

KEPT_VIOLATIONS = 10_000
MAX_MEMORY = 1 << 31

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
    """Takes a sample a step. A signal that a sample leaves out, or gives as None, holds."""

    step: Callable[[Mapping[str, Any]], Sequence[Verdict]]
    """Take one sample, and give the verdicts that it decides."""

    def __init__(
        self, program: Program, blocks: Mapping[str, Block], end: End, kept_violations: int
    ) -> None:
        require_bounded(program)
        self.program, self._end = program, end
        self.sampler = Sampler(program, blocks)
        self._is_open = True
        self.start = 0.0
        """The time of the first step."""
        self.final_verdicts: Sequence[Verdict] = ()
        """Those that `close` decided."""
        names = [requirement.name for requirement in program.requirements]
        is_plain = self.sampler.is_plain
        codes = self.sampler.vocabulary.codes
        self._stepper = _core.Stepper(
            _core.Machine(image.encode(program, names=False)),
            tuple(each.column for each in program.inputs),
            "".join(e.kind[0] if is_plain else "?" for e in program.inputs).encode(),
            tuple(codes if each.kind == "string" and is_plain else {} for each in program.inputs),
            self.sampler,
            lambda output, first, last, value: Verdict(names[output], first, last, _VALUES[value]),
            len(names),
            kept_violations,
        )
        self.step = self._stepper.step

    @property
    def steps(self) -> int:
        return self._stepper.steps

    @property
    def now(self) -> dict[str, bool | None]:
        """The synchronous observers: each requirement at the latest step, with None for maybe."""
        requirements = enumerate(self.program.requirements)
        return {each.name: _VALUES[self._stepper.totals(i)[-1]] for i, each in requirements}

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
            outcome.kept = [(first, last) for first, last in tallies[i][4]]
            outcome.seconds = self.times(outcome.kept) if self.program.period else None
            outcomes.append(outcome)
        return Totals(self.steps, outcomes, self.sampler.vocabulary.warnings)


def checked_end(end: str) -> End:
    if end not in ("open", "finite"):
        raise InputError(f"the end must be 'open' or 'finite', not {end!r}")
    return "open" if end == "open" else "finite"
