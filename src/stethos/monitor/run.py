"""A batch run over a log, and its result, which keeps every verdict."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stethos.monitor import planes
from stethos.monitor.batch import Batch, End
from stethos.monitor.binding import Vocabulary, requests_for
from stethos.monitor.explain import Cause, explain
from stethos.monitor.recording import Recording
from stethos.monitor.result import Counts, Outcome, Totals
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

    def codes(self) -> NDArray[np.uint8]:
        return planes.unpacked(self._planes(), self.steps)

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
        return self.outputs[self.output].false_ranges()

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
    def __init__(self, program: Program, log: Log, end: End, chunk_steps: int) -> None:
        self.program, self.end, self.log_name = program, end, log.name
        aligner = Aligner(log, requests_for(program, log), program.period, chunk_steps)
        vocabulary = Vocabulary(program.strings)
        self.recording = Recording(program.period, log.is_in_memory)
        batch = Batch(program, {reference // 2 for reference in program.outputs})
        for steps in aligner:
            signals = {name: vocabulary.encode(each) for name, each in steps.signals.items()}
            self.recording.add(steps._replace(signals=signals))
            batch.feed(list(signals.values()), steps.length)
        batch.close(end)
        self.recording.start, self.recording.strings = aligner.start, list(vocabulary.codes)
        self.origin = log.origin
        self.empty_cells = dict(+aligner.empty_cells)
        self.outputs = [Verdicts(batch, reference) for reference in program.outputs]
        counts = [output.counts() for output in self.outputs]
        outcomes = [BatchOutcome(each, i, counts) for i, each in enumerate(program.requirements)]
        for i, outcome in enumerate(outcomes):
            outcome.outputs, outcome.recording, outcome.output = self.outputs, self.recording, i
        warnings = [*log.warnings, *vocabulary.warnings, *_dropped(aligner)]
        super().__init__(batch.steps, outcomes, warnings)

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
        document.update(end=self.end, empty_cells=self.empty_cells)
        for name, violations in self.explain(explained).items():
            document["specs"][name]["explanations"] = [
                each._asdict() | {"causes": [cause._asdict() for cause in each.causes]}
                for each in violations
            ]
        return document | ({"origin": self.origin} if self.origin else {})


def _dropped(aligner: Aligner) -> list[str]:
    dropped = (+aligner.dropped).most_common()
    listed = ", ".join(f"{count:,} of {name}" for name, count in dropped[:5])
    return [f"at this rate no step sees some samples ({listed}); raise RATE"] if dropped else []
