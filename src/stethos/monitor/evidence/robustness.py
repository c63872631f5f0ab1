"""Robustness: by how much a formula holds or fails at each step, as in signal temporal logic.

A comparison's margin is the distance between its sides. "And" and G take the least of their parts'
margins, "or" and F the greatest, and "not" changes the sign (Fainekos and Pappas, 2009). What is
only true or false has an infinite margin. An unknown part has the margin 0, so where the other
parts decide the verdict, the result is the bound on the true margin that is nearest to 0.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from stethos.monitor.engine.batch import End
from stethos.monitor.evidence import Recording, moment_values
from stethos.runtime import _core
from stethos.runtime.program import (
    TRUE,
    UNBOUNDED,
    Instruction,
    Program,
    is_negated,
    node_of,
    opposite,
)
from stethos.trace.trace import Samples

_COMPARISONS = ("LT", "LE", "EQ")
_BITWISE = ("BIT_AND", "BIT_OR", "BIT_XOR", "SHIFT_LEFT", "SHIFT_RIGHT")
_WHOLE = ("NUMBER", "KNOWN", "WHOLE", "TAU", "FLOOR", *_BITWISE)
_KEEPS_WHOLE = ("NEG", "ABS", "ADD", "SUB", "MUL", "MOD", "MIN", "MAX", "SELECT", "PREV")


class Signed(NamedTuple):
    """Margins, to be multiplied by a sign. That way a negation costs nothing."""

    values: Samples
    sign: float = 1.0

    @property
    def plain(self) -> Samples:
        """The margins with their sign."""
        return self.values if self.sign > 0 else -self.values


def magnitudes(program: Program, recording: Recording, reference: int, end: End) -> Samples:
    """The size of a formula's margin at each step. Its sign is the verdict's."""
    nodes = program.instructions
    order = _verdicts_below(nodes, node_of(reference))
    margins, step_of = _comparisons(program, recording, order)
    operators = _Operators(recording.steps, step_of, 0.0 if end == "open" else -np.inf)
    readers = Counter(node_of(operand) for i in order for operand in nodes[i].operands)
    for i in order:
        if i in margins:
            continue
        operands = [_negated(margins[node_of(operand)], operand) for operand in nodes[i].operands]
        margins[i] = operators.apply(nodes[i], operands)
        for operand in nodes[i].operands:
            readers[node_of(operand)] -= 1
            if not readers[node_of(operand)]:
                del margins[node_of(operand)]
    # A step's margin is the least of its moments'.
    contrary = _negated(margins[node_of(reference)], opposite(reference))
    return operators.highest_of_steps(contrary).values


def is_only_true_or_false(program: Program, reference: int) -> bool:
    """Whether a formula measures no distance, so that each of its margins is infinite."""
    nodes = program.instructions
    is_whole = _whole_numbers(program)
    below = (nodes[i] for i in _verdicts_below(nodes, node_of(reference)))
    return all(_is_boolean(node, nodes, is_whole) for node in below if node.op in _COMPARISONS)


def _is_boolean(test: Instruction, nodes: tuple[Instruction, ...], is_whole: list[bool]) -> bool:
    """Whether a comparison is of names, counts or flags, between which there is no distance."""
    left, right = test.operand_nodes
    is_exact = test.op == "EQ" and is_whole[left] and is_whole[right]
    return is_exact or nodes[right].op == "KNOWN"


def _negated(margins: Signed, reference: int) -> Signed:
    return Signed(margins.values, -margins.sign) if is_negated(reference) else margins


def _verdicts_below(nodes: tuple[Instruction, ...], root: int) -> list[int]:
    wanted = {root}
    for i in range(root, -1, -1):
        if i in wanted and nodes[i].op not in _COMPARISONS:
            wanted.update(nodes[i].operand_nodes)
    return sorted(wanted)


def _comparisons(
    program: Program, recording: Recording, order: list[int]
) -> tuple[dict[int, Signed], Samples | None]:
    """The comparisons' margins at each moment and, if some step has several, each one's step."""
    nodes = program.instructions
    is_whole = _whole_numbers(program)
    margins = {i: np.empty(recording.moments) for i in order if nodes[i].op in _COMPARISONS}
    sides = {node_of(operand) for i in margins for operand in nodes[i].operands}
    step_of = []
    done = 0
    for steps, numbers in moment_values(program, recording, sides, recording.steps):
        count = steps.length if steps.moments is None else len(steps.moments)
        for i, out in margins.items():
            left, right = nodes[i].operand_nodes
            is_boolean = _is_boolean(nodes[i], nodes, is_whole)
            _compare(
                nodes[i].op, numbers[left], numbers[right], is_boolean, out[done : done + count]
            )
        if recording.has_moments:
            step_of.append(steps.first + steps.step_of)
        done += count
    signed = {i: Signed(values) for i, values in margins.items()}
    return signed, np.concatenate(step_of) if step_of else None


def _compare(op: str, left: Samples, right: Samples, is_boolean: bool, out: Samples) -> None:
    with np.errstate(all="ignore"):
        np.subtract(right, left, out=out, dtype=np.float64)
        if op == "EQ":
            np.negative(np.abs(out, out=out), out=out)
        if is_boolean:
            out += 0.5 if op == "EQ" else -0.5
            out *= np.inf
    if np.isnan(out.min()):
        out[np.isnan(out)] = 0


def _whole_numbers(program: Program) -> list[bool]:
    """For each instruction, whether it stands for a count, a name or a truth value."""
    is_whole: list[bool] = []
    for node in program.instructions:
        if node.op == "INPUT":
            is_whole.append(program.inputs[node.bound].kind != "float")
        elif node.op == "CONST":
            is_whole.append(not node.parameters[0] % 1 > 0)
        elif node.op in _KEEPS_WHOLE:
            is_whole.append(all(is_whole[node_of(operand)] for operand in node.operands))
        else:
            is_whole.append(node.op in _WHOLE)
    return is_whole


class _Operators:
    """The logic over margins at each moment. `beyond` is the margin after the log's end."""

    def __init__(self, steps: int, step_of: Samples | None, beyond: float) -> None:
        self._step_of = step_of
        self._beyond = beyond
        self._count = steps if step_of is None else len(step_of)
        self._starts = None if step_of is None else np.flatnonzero(np.diff(step_of, prepend=-1))

    def apply(self, node: Instruction, operands: list[Signed]) -> Signed:
        """An instruction's margins."""
        if node.op == "ALWAYS":
            return Signed(np.broadcast_to(np.inf, self._count))
        if node.op == "LAST":
            return Signed(np.where(np.arange(self._count) == self._count - 1, np.inf, -np.inf))
        if node.op == "AND":
            return _least(*operands)
        if node.op == "IFF":
            a, b = (operand.plain for operand in operands)
            return Signed(np.maximum(np.minimum(a, b), -np.maximum(a, b)))
        if node.op == "NEXT":
            return self._shifted(self.highest_of_steps(operands[0]), node.bound, backwards=True)
        if node.op == "BEFORE":
            return self._shifted(self._last_of_steps(operands[0]), node.bound, backwards=False)
        backwards = node.op == "UNTIL"
        p, q = operands
        if node.operands[0] == TRUE:
            return self._highest(q, node.bound, backwards)
        unbounded = Signed(_since(p.plain, q.plain, backwards, self._outside(backwards)))
        if node.bound == UNBOUNDED:
            return unbounded
        return _least(unbounded, self._highest(q, node.bound, backwards))

    def highest_of_steps(self, margins: Signed) -> Signed:
        """The highest margin of each step."""
        if self._starts is None:
            return margins
        return Signed(np.maximum.reduceat(margins.plain, self._starts))

    def _last_of_steps(self, margins: Signed) -> Signed:
        if self._starts is None:
            return margins
        return Signed(margins.values[np.append(self._starts[1:], self._count) - 1], margins.sign)

    def _outside(self, backwards: bool) -> float:
        return self._beyond if backwards else -np.inf

    def _shifted(self, of_steps: Signed, steps: int, backwards: bool) -> Signed:
        values, sign = of_steps
        outside = np.full(min(steps, len(values)), sign * self._outside(backwards))
        parts = [values[steps:], outside] if backwards else [outside, values[:-steps]]
        shifted = np.concatenate(parts)
        return Signed(shifted if self._step_of is None else shifted[self._step_of], sign)

    def _highest(self, q: Signed, window: int, backwards: bool) -> Signed:
        if self._step_of is None:
            return self._highest_in_window(q, window, backwards)
        neighbours = np.roll(self._step_of, -1 if backwards else 1)
        is_in_step = np.where(neighbours == self._step_of, np.inf, -np.inf)
        peaks = _since(is_in_step, q.plain, backwards, -np.inf)
        if not window:
            return Signed(peaks)
        others = self._highest_in_window(self.highest_of_steps(q), window - 1, backwards)
        return Signed(np.maximum(peaks, self._shifted(others, 1, backwards).plain))

    def _highest_in_window(self, q: Signed, window: int, backwards: bool) -> Signed:
        out = np.empty(len(q.values))
        values = np.ascontiguousarray(q.values)
        _core.highest(values, q.sign, window, backwards, self._outside(backwards), out)
        return Signed(out)


def _least(p: Signed, q: Signed) -> Signed:
    if p.sign < 0 and q.sign < 0:
        return Signed(np.maximum(p.values, q.values), -1.0)
    if p.sign > 0 and q.sign > 0:
        return Signed(np.minimum(p.values, q.values))
    plain, negated = (p, q) if p.sign > 0 else (q, p)
    out = negated.plain
    return Signed(np.minimum(plain.values, out, out=out))


def _since(p: Samples, q: Samples, backwards: bool, outside: float) -> Samples:
    out = np.empty(len(q))
    _core.since_margins(np.ascontiguousarray(p), np.ascontiguousarray(q), backwards, outside, out)
    return out
