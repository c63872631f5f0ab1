"""The batch engine: a `Program` over chunks of steps, an instruction at a time.

A number is an array as long as the chunk. A verdict goes on a tape, as far as its operands'
tapes decide it, and a tape forgets what no reader will ask for again. So memory depends on the
windows and not on the log, except that a window without a limit must wait for the end.
"""

from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Literal, TypeVar

import numpy as np

from stethos.monitor.engine import planes
from stethos.monitor.engine.plan import plan_for
from stethos.monitor.engine.planes import FALSE, TRUE, UNKNOWN, Planes, Tape
from stethos.monitor.health import health_step
from stethos.runtime import _core
from stethos.runtime.program import UNBOUNDED, Instruction, Program, is_negated, node_of
from stethos.spec.slices import shares, sliced
from stethos.trace.trace import Samples

# A matrix product's instructions over a chunk of steps.

PRODUCT_OPS = ("ITEM", "PRODUCT", "ROW")


def product_step(node: Instruction, operands: list[Any], steps: int) -> Any:
    """ITEM gives the list of signals so far, PRODUCT an array of rows, and ROW one of those."""
    if node.op == "ITEM":
        signal, earlier = operands
        return [*earlier, signal] if isinstance(earlier, list) else [signal]
    if node.op == "ROW":
        return operands[0][node.bound]
    return multiplied(node, operands[0], steps)


def multiplied(product: Instruction, signals: list[Samples], steps: int) -> Samples:
    """Each row's results. A signal of length 1 stands for all steps."""
    out = np.empty((int(product.parameters[0]), steps))
    items = tuple(np.ascontiguousarray(signal, np.float64) for signal in signals)
    _core.multiply(np.array(product.parameters[1:]), items, out)
    return out


End = Literal["open", "finite"]

_Inputs = Sequence[Samples] | Callable[[int], Samples]  # by their positions
_FOREVER = 2**60
_NOT_COMPUTED = {"EVIDENCE", "HEALTH", "POSTERIOR", "INPUT", "NUMBER", *PRODUCT_OPS}
_NO_OPERANDS = (np.zeros(1),) * 3


class Batch:
    """The tapes of the nodes in `kept` stay: whole, or wherever `is_wanted(first, end)` says so.

    With `only`, it computes just what those nodes need.
    """

    def __init__(
        self,
        program: Program,
        kept: Collection[int],
        is_wanted: Callable[[int, int], bool] | None = None,
        only: Collection[int] | None = None,
    ) -> None:
        self.steps = 0
        self._instructions = program.instructions
        self._outputs = program.outputs
        self._plan = plan = plan_for(program, only)
        self._machine = plan.machine()
        self._kept, self._is_wanted = kept, is_wanted
        self._tapes = {task.at: Tape() for task in plan.tasks if task.node.is_verdict}
        self._carried = {t.at: np.zeros(2, np.int64) for t in plan.tasks if t.node.op == "SINCE"}
        self.constants = dict(plan.constants)
        """By their positions. A caller may put others in their place."""

    def read(self, reference: int, first: int, steps: int, outside: int = UNKNOWN) -> Planes:
        return self._tapes[node_of(reference)].read(first, steps, is_negated(reference), outside)

    def whole(self, reference: int) -> Planes:
        """All of a kept reference's verdicts, padded with true."""
        return self.read(reference, 0, self.steps // 64 * 64 + 64, TRUE)

    def outputs(self) -> list[Planes]:
        """The same for each of the program's outputs."""
        return [self.whole(reference) for reference in self._outputs]

    def feed(self, inputs: _Inputs, steps: int, shown: Collection[int] = ()) -> dict[int, Samples]:
        """Take the next steps, and give the `shown` nodes' numbers for them."""
        first, self.steps = self.steps, self.steps + steps
        numbers: dict[int, Any] = dict(self.constants)
        for i, node, operands, spent in self._plan.tasks:
            if i not in self._tapes:
                values: list[Any] = list(map(numbers.get, operands))
                if node.op in _NOT_COMPUTED:
                    numbers[i] = self._number(i, node, values, inputs, first, steps)
                else:
                    numbers[i] = computed(self._machine, i, first, steps, values)
            elif node.op in ("LT", "LE", "EQ"):
                a, b = (numbers[operand] for operand in operands)
                self._tapes[i].append(compared(node.op, a, b, steps), steps)
            else:
                self._advance(i, node, None)
            for operand in spent:
                if operand not in shown:
                    numbers.pop(operand, None)
        self._forget()
        return {i: np.broadcast_to(numbers[i], steps) for i in shown}

    def close(self, end: End) -> None:
        for i, tape in self._tapes.items():
            if tape.end < self.steps:
                self._advance(i, self._instructions[i], UNKNOWN if end == "open" else FALSE)
        self._forget()

    def _number(
        self,
        i: int,
        node: Instruction,
        operands: list[Any],
        inputs: _Inputs,
        first: int,
        steps: int,
    ) -> Any:
        """Samples, except inside a network or a matrix product."""
        if node.op in ("EVIDENCE", "HEALTH", "POSTERIOR"):
            wanted = [self._instructions[reader].bound for reader in self._plan.readers[i]]
            return health_step(node, operands, wanted, steps)
        if node.op in PRODUCT_OPS:
            return product_step(node, operands, steps)
        if node.op == "INPUT":
            return inputs(node.bound) if callable(inputs) else inputs[node.bound]
        verdicts = self.read(node.operands[0], first - node.bound, steps)
        return planes.AS_NUMBER[planes.unpacked(verdicts, steps)]

    def _advance(self, i: int, node: Instruction, beyond: int | None) -> None:
        """Decide what can be. Once the log has ended, `beyond` is the verdict after its end."""
        tape, op = self._tapes[i], node.op
        bound = _FOREVER if node.bound == UNBOUNDED else node.bound
        ready = self.steps
        for operand in node.operands:
            ready = min(ready, self._tapes[node_of(operand)].end)
        if op == "LAST":
            steps = self.steps - (beyond is None) - tape.end
            if steps > 0:
                tape.append(planes.filled(steps, FALSE if beyond is None else TRUE), steps)
            return
        shift = bound if op == "NEXT" else -bound if op == "BEFORE" else 0
        reach = 0 if beyond is not None else bound if op == "UNTIL" else shift
        first, steps = tape.end, min(ready - reach, self.steps) - tape.end
        if steps <= 0:
            return
        outside = FALSE if beyond is None or op == "BEFORE" else beyond
        # An until also reads its window past these steps, and at least one step past the end.
        span = (ready - first + 64) // 64 * 64 if op == "UNTIL" else steps
        operands = [self.read(operand, first + shift, span, outside) for operand in node.operands]
        if op == "ALWAYS":
            out = planes.filled(steps, TRUE)
        elif op == "AND":
            out = operands[0] & operands[1]
        elif op == "IFF":
            p, q = operands
            out = (p & q) | (planes.negated(p) & planes.negated(q))
        elif op == "SINCE":
            out = planes.blank(steps)
            _core.since(operands[0], operands[1], steps, bound, self._carried[i], out)
        elif op == "UNTIL":
            out = planes.blank(span)
            _core.until(operands[0], operands[1], bound, out)
            out = np.ascontiguousarray(out[:, : (steps + 63) // 64])
        else:
            out = operands[0]
        tape.append(out, steps)

    def _forget(self) -> None:
        for i, tape in self._tapes.items():
            if i not in self._kept:
                tape.forget(self._next_read(i))
            elif self._is_wanted is not None:
                self._keep_wanted(tape, self._next_read(i), self._is_wanted)

    @staticmethod
    def _keep_wanted(tape: Tape, needed: int, is_wanted: Callable[[int, int], bool]) -> None:
        tape.keep(lambda first, end: end > needed or is_wanted(first, end))

    def _next_read(self, operand: int) -> int:
        """The earliest of its steps that a reader will yet ask for."""
        earliest = _FOREVER
        for reader in self._plan.readers[operand]:
            node = self._instructions[reader]
            step = self.steps if node.op == "NUMBER" else self._tapes[reader].end
            if node.op in ("NUMBER", "BEFORE"):
                step -= node.bound
            if step < earliest:
                earliest = step
        return earliest


def computed(
    machine: _core.Machine, node: int, first: int, steps: int, operands: Sequence[Samples]
) -> Samples:
    """A numeric instruction's values. An operand of length 1 stands for all steps."""
    out = np.empty(steps)
    machine.compute(node, first, out, *map(_doubles, operands), *_NO_OPERANDS[len(operands) :])
    return out


_doubles = partial(np.ascontiguousarray, dtype=np.float64)


def compared(op: str, a: Samples, b: Samples, steps: int) -> Planes:
    """The verdicts of LT, LE or EQ."""
    if op == "EQ" and a.dtype == np.bool_ and len(b) == 1 and b[0] == 0:
        return ~planes.packed(a)  # a bool input, which is bits already
    out = planes.blank(steps)
    _core.compare(_core.OPS[op][0], _doubles(a), _doubles(b), steps, out)
    return out


# The batch engine on several cores: a thread for each share of the outputs.

_Result = TypeVar("_Result")


class SplitBatch:
    """A `Batch` that keeps its outputs' verdicts, and can show its posteriors."""

    def __init__(self, program: Program, threads: int) -> None:
        self.steps = 0
        posteriors = [i for i, node in enumerate(program.instructions) if node.op == "POSTERIOR"]
        self._groups = shares(program, threads)
        self._slices = [
            sliced(program, [program.outputs[i] for i in group], () if place else posteriors)
            for place, group in enumerate(self._groups)
        ]
        self._batches = [
            Batch(part.program, {node_of(output) for output in part.program.outputs})
            for part in self._slices
        ]

    def feed(self, inputs: _Inputs, steps: int, shown: Collection[int] = ()) -> dict[int, Samples]:
        """Take the next steps, and give the `shown` posteriors for them."""
        self.steps += steps
        moved = self._slices[0].nodes
        wanted = {self._batches[0]: {moved[node] for node in shown}}
        numbers = self._in_each(lambda batch: batch.feed(inputs, steps, wanted.get(batch, ())))
        return {node: numbers[0][moved[node]] for node in shown}

    def close(self, end: End) -> None:
        """Decide the remaining steps."""
        for batch in self._batches:
            batch.close(end)

    def outputs(self) -> list[Planes]:
        """Each output's verdicts, padded with true."""
        by_position: dict[int, Planes] = {}
        for group, outputs in zip(self._groups, self._in_each(Batch.outputs), strict=True):
            by_position.update(zip(group, outputs, strict=True))
        return [by_position[position] for position in sorted(by_position)]

    def _in_each(self, work: Callable[[Batch], _Result]) -> list[_Result]:
        """What `work` gives for each share. The caller's thread takes the first."""
        with ThreadPoolExecutor(len(self._batches)) as pool:
            others = pool.map(work, self._batches[1:])
            return [work(self._batches[0]), *others]
