"""A batch run over a log, and its result, which keeps every verdict."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stethos.monitor import planes
from stethos.monitor.batch import Batch, End
from stethos.monitor.binding import Binding, Block, PythonBlocks, Vocabulary
from stethos.monitor.explain import Cause, explain
from stethos.monitor.health import Historian, history_json
from stethos.monitor.recording import Recording
from stethos.monitor.result import Counts, Outcome, Totals
from stethos.monitor.series import Worst, worst_values
from stethos.runtime.program import Program
from stethos.trace import Log
from stethos.trace.align import Aligner


class Verdicts:
    """One output's verdicts. They are padded with true, so the last violation has an end."""

    def __init__(self, batch: Batch, reference: int) -> None:
        self._batch, self._reference, self.steps = batch, reference, batch.steps

    def _planes(self) -> planes.Planes:
        return self._batch.read(self._reference, 0, self.steps // 64 * 64 + 64, planes.TRUE)

    def counts(self) -> Counts:
        bits = self._planes()
        sure, possible = np.bitwise_count(bits).sum(axis=1).tolist()
        false = 64 * bits.shape[1] - possible
        return Counts(self.steps - false - (possible - sure), false, possible - sure)

    def false_ranges(self) -> NDArray[np.intp]:
        ranges = planes.set_bits(planes.changes(~self._planes()[1])).reshape(-1, 2)
        ranges[:, 1] -= 1
        return ranges

    def codes(self, first: int = 0, steps: int | None = None) -> NDArray[np.uint8]:
        steps = self.steps if steps is None else steps
        return planes.unpacked(self._batch.read(self._reference, first, steps), steps)

    def runs(self) -> tuple[NDArray[np.intp], NDArray[np.uint64]]:
        """The last step of each run of equal verdicts, and that verdict."""
        sure, possible = self._planes()
        starts = planes.set_bits(planes.changes(sure) | planes.changes(possible))
        lasts = np.append(starts[(starts > 0) & (starts < self.steps)], self.steps) - 1
        lasts = lasts[lasts >= 0]
        bit, one = (lasts & 63).astype(np.uint64), np.uint64(1)
        return lasts, (sure[lasts >> 6] >> bit & one) + (possible[lasts >> 6] >> bit & one)


class Violation(NamedTuple):
    first: int
    last: int
    causes: list[Cause]  # of its first step


class BatchOutcome(Outcome):
    outputs: list[Verdicts]
    recording: Recording
    output: int

    @property
    def verdicts(self) -> NDArray[np.float64]:
        """For each step, 1 (true), 0 (false) or NaN (unknown)."""
        return np.array([0, np.nan, 1])[self.outputs[self.output].codes()]

    @cached_property
    def ranges(self) -> NDArray[np.intp]:
        """`violations`, as an array with two columns."""
        return self.outputs[self.output].false_ranges()[: 0 if self.lacks else None]

    @property
    def violations(self) -> list[tuple[int, int]]:
        return _pairs(self.ranges)

    @property
    def violation_count(self) -> int:
        return len(self.ranges)

    @property
    def times(self) -> list[tuple[float, float]] | None:
        if not self.recording.has_times:
            return None
        return _pairs(self.recording.times(self.ranges.ravel()).reshape(-1, 2))


def _pairs(columns: NDArray[Any]) -> list[tuple[Any, Any]]:
    return list(zip(columns[:, 0].tolist(), columns[:, 1].tolist(), strict=True))


class Result(Totals[BatchOutcome]):
    def __init__(
        self,
        program: Program,
        log: Log,
        binding: Binding,
        blocks: Mapping[str, Block],
        end: End,
        chunk_steps: int,
        is_own_rate: bool,
    ) -> None:
        self.program, self.end, self.log_name = program, end, log.name
        aligner = Aligner(
            log, binding.requests, program.period, chunk_steps, binding.prepare, is_own_rate
        )
        vocabulary, python_blocks = Vocabulary(program.strings), PythonBlocks(program, blocks)
        self.recording = Recording(program.period, log.is_in_memory)
        batch = Batch(program, {reference // 2 for reference in program.outputs})
        historian = Historian(program)
        self.health = historian.histories
        for steps in aligner:
            signals = {name: vocabulary.encode(each) for name, each in steps.signals.items()}
            signals = binding.complete(signals, steps.length)
            python_blocks.fill(signals, steps.length)
            self.recording.add(steps._replace(signals=signals))
            numbers = batch.feed(list(signals.values()), steps.length, historian.nodes)
            historian.take(steps.first, numbers)
        batch.close(end)
        self.recording.start, self.recording.strings = aligner.start, list(vocabulary.codes)
        self.origin, self.modes, self.messages = log.origin, log.modes(), log.messages()
        self.sources = {name: source.column for name, source in binding.sources.items()}
        self.empty_cells = dict(+aligner.empty_cells)
        self.outputs = [Verdicts(batch, reference) for reference in program.outputs]
        counts = [output.counts() for output in self.outputs]
        outcomes = []
        for i, requirement in enumerate(program.requirements):
            lacks = [each.column for each in binding.missing if each.name in requirement.inputs]
            own = [Counts(0, 0, batch.steps)] * len(counts) if lacks else counts
            outcome = BatchOutcome(requirement, i, own)
            outcome.outputs, outcome.recording, outcome.output = self.outputs, self.recording, i
            if lacks:
                outcome.status, outcome.lacks = "skipped", lacks
            outcomes.append(outcome)
        warnings = [*log.warnings, *vocabulary.warnings, *aligner.warnings]
        warnings += [
            f"{each.column} is missing, so it gives no evidence"
            for each in binding.missing
            if self.health
        ]
        super().__init__(batch.steps, outcomes, warnings)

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
        return worst_values(self)

    def time_of(self, step: int) -> float | None:
        has_times = self.recording.has_times
        return float(self.recording.times(np.array([step]))[0]) if has_times else None

    def explain(self, limit: int | None = 10) -> dict[str, list[Violation]]:
        """Each requirement's first violations, with what made them fail."""
        chosen = [(each, span) for each in self.values() for span in _pairs(each.ranges[:limit])]
        asked = [(outcome.requirement.subformula, first) for outcome, (first, _) in chosen]
        causes = explain(self.program, self.recording, self.steps, self.end, asked)
        explained: dict[str, list[Violation]] = {name: [] for name in self}
        for (outcome, (first, last)), found in zip(chosen, causes, strict=True):
            explained[outcome.name].append(Violation(first, last, found))
        return explained

    def to_json(self, explained: int | None = 10) -> dict[str, Any]:
        document = super().to_json()
        document.update(end=self.end, empty_cells=self.empty_cells, sources=self.sources)
        if self.health:
            document["health"] = {k: history_json(v, self.time_of) for k, v in self.health.items()}
            document["evidence_delays"] = {
                f"{network.name}.{each.name}": each.delay
                for network in self.program.networks
                for each in network.observed
            }
        if self.messages or self.modes:
            document.update(messages=self.messages, modes=self.modes)
        for name, worst in self.worst.items():
            if math.isfinite(worst.value) and math.isfinite(worst.limit):
                document["specs"][name]["worst"] = worst._asdict()
        for name, violations in self.explain(explained).items():
            document["specs"][name]["explanations"] = [
                each._asdict() | {"causes": [cause._asdict() for cause in each.causes]}
                for each in violations
            ]
        return document | ({"origin": self.origin} if self.origin else {})
