"""The values of a `Program` at each moment of steps whose samples have times of their own.

Whatever does not look ahead is computed for every moment, so a limit is checked on each sample,
together with the values that the other signals had then. core/moments.c has the instructions that
remember, which an exported program runs too.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

import numpy as np

from stethos.monitor.engine import planes
from stethos.monitor.engine.batch import (
    PRODUCT_OPS,
    Batch,
    compared,
    computed,
    product_step,
)
from stethos.monitor.engine.plan import plan_for
from stethos.monitor.engine.planes import TRUE
from stethos.monitor.health import health_step
from stethos.runtime._core import OPS
from stethos.runtime.program import (
    ON_SAMPLES,
    Instruction,
    Program,
    is_block,
    node_of,
)
from stethos.trace.steps import Steps
from stethos.trace.trace import Samples

_COMPARISONS = ("LT", "LE", "EQ")
_HEALTH = ("EVIDENCE", "HEALTH", "POSTERIOR")
_ARITHMETIC = {op for op in OPS if not (is_block(op) or Instruction(op).is_verdict)}
_ARITHMETIC -= {"NUMBER", "TAU", *_HEALTH, *PRODUCT_OPS}
_COURSE_NUMBERS = 4  # of a stx_course, and as many for a since's state
_NO_COURSES = np.empty(0)


def operand_value(values: Mapping[int, Any], reference: int) -> Any:
    """The value that a reference stands for, which may be a node's verdicts negated."""
    node, is_negated = divmod(reference, 2)
    return TRUE - values[node] if is_negated else values[node]


class Frame:
    """How the moments of some steps fall into them."""

    def __init__(self, steps: Steps) -> None:
        self.length = steps.length
        self.step_of = steps.step_of
        self.count = len(self.step_of)
        self.steps = (steps.first + self.step_of).astype(np.int64, copy=False)
        self.leads = np.zeros(self.count) if steps.leads is None else steps.leads
        self.ends = np.flatnonzero(np.diff(self.step_of, append=steps.length))
        self.starts = np.concatenate([[0], self.ends[:-1] + 1])

    def least(self, verdicts: Samples) -> Samples:
        """Each step's least verdict."""
        if self.count == self.length:
            return verdicts
        return np.minimum.reduceat(verdicts, self.starts)


class Moments:
    """Computes the instructions that do not look ahead. A verdict is FALSE, UNKNOWN or TRUE.

    With `only`, it computes just what those nodes need.
    """

    def __init__(self, program: Program, only: Collection[int] | None = None) -> None:
        self._nodes = program.instructions
        self._inputs = program.inputs
        plan = plan_for(program, only)
        self._readers = plan.readers
        self.constants = dict(plan.constants)
        """By their positions. A caller may put others in their place."""
        self._machine = plan.machine()
        self._machine.mark_events(bytes(signal.feed_role for signal in program.inputs))
        self._memories: dict[int, Samples] = defaultdict(partial(np.zeros, _COURSE_NUMBERS))
        self._courses: dict[int, Samples] = {}  # of the sinces that a shift is about to read
        # Evidence that looks ahead is a number that comes late, which only a whole run can give.
        self._delayed = {t.at for t in plan.tasks if t.node.op == "NUMBER" and t.node.bound}
        self._batch = Batch(program, (), only=self._delayed) if self._delayed else None
        self._tasks = plan.tasks
        self._skipped = plan.lags | self._delayed

    def feed(self, steps: Steps, shown: Collection[int]) -> dict[int, Samples]:
        """Take the next steps, and give the `shown` nodes' values at each of their moments."""
        frame = Frame(steps)
        inputs = list(steps.signals.values())
        values: dict[int, Any] = dict(self.constants)
        if self._batch is not None:
            self._batch.constants = self.constants
            last_samples = [samples[frame.ends] for samples in inputs]
            delayed = self._batch.feed(last_samples, steps.length, self._delayed)
            values |= {i: numbers[frame.step_of] for i, numbers in delayed.items()}
        for i, node, _, spent in self._tasks:
            if node.op == "INPUT":
                values[i] = np.asarray(inputs[node.bound], np.float64)
            elif i not in self._skipped:
                operands = [operand_value(values, operand) for operand in node.operands]
                if node.op in _ARITHMETIC:
                    values[i] = computed(self._machine, i, 0, frame.count, operands)
                elif node.is_verdict:
                    values[i] = self._verdict(i, node, operands, frame)
                else:
                    if node.op in ON_SAMPLES and node.bound:
                        sampled = (steps.sampled or {}).get(self._inputs[node.bound - 1].name)
                        operands.append(frame.steps if sampled is None else sampled)
                    values[i] = self._number(i, node, operands, frame)
            for operand in spent:
                if operand not in shown:
                    values.pop(operand, None)
        self._courses.clear()
        return {i: np.broadcast_to(values[i], frame.count) for i in shown}

    def _number(self, i: int, node: Instruction, operands: list[Any], frame: Frame) -> Any:
        if node.op == "NUMBER":
            return planes.AS_NUMBER[operands[0]]
        if node.op == "TAU":
            return frame.steps.astype(np.float64)
        if node.op in _HEALTH:
            wanted = [self._nodes[reader].bound for reader in self._readers[i]]
            return health_step(node, operands, wanted, frame.count)
        if node.op in PRODUCT_OPS:
            return product_step(node, operands, frame.count)
        x, y = (
            np.ascontiguousarray(operand, np.float64) for operand in (operands[0], operands[-1])
        )
        numbers = np.empty(frame.count)
        if node.op == "DELAY":
            self._machine.delay(i, frame.steps, frame.leads, x, self._ring(i, frame), numbers)
        else:
            self._machine.block(i, frame.steps, frame.leads, x, y, numbers)
        return numbers

    def _verdict(self, i: int, node: Instruction, operands: list[Samples], frame: Frame) -> Samples:
        if node.op in _COMPARISONS:
            a, b = operands
            return planes.unpacked(compared(node.op, a, b, frame.count), frame.count)
        if node.op == "ALWAYS":
            return np.full(frame.count, TRUE, np.uint8)
        if node.op == "AND":
            return np.asarray(np.minimum(*operands))
        if node.op == "IFF":
            p, q = operands
            return np.asarray(np.maximum(np.minimum(p, q), TRUE - np.maximum(p, q)))
        verdicts = np.empty(frame.count, np.uint8)
        moments = frame.steps, frame.leads
        if node.op == "SINCE":
            p, q = operands
            courses = np.empty((frame.length, _COURSE_NUMBERS))
            self._machine.since(i, *moments, p, q, self._memories[i], verdicts, courses)
            if any(self._nodes[reader].op == "BEFORE" for reader in self._readers[i]):
                self._courses[i] = courses
            return verdicts
        courses = self._courses.get(node_of(node.operands[0]), _NO_COURSES)
        self._machine.before(i, *moments, operands[0], courses, self._ring(i, frame), verdicts)
        return verdicts

    def _ring(self, i: int, frame: Frame) -> Samples:
        """A shift's memory, which grows with the log until it is as long as the shift."""
        needed = _COURSE_NUMBERS * min(self._nodes[i].bound, int(frame.steps[-1]) + 1)
        if len(self._memories[i]) < needed:
            self._memories[i] = np.resize(self._memories[i], 2 * needed)
        return self._memories[i]
