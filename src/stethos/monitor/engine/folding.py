"""Folds the verdicts at a step's moments into the step's, for formulas that look ahead.

A requirement is true at a step if it is true at every moment in it. `Moments` gives that for what
does not look ahead. The rest becomes a second program, which either engine runs a step at a time.
Its inputs are verdicts "at every moment" and "at the last moment", and from them it derives those
two for each operator.

A window's ends may fall inside steps. Where the times inside such a step would decide, the verdict
is unknown. With one moment a step, each on time, its verdicts are the first program's.
"""

import math
import struct
from collections.abc import Collection, Mapping
from enum import IntEnum
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np

from stethos.monitor.engine import planes
from stethos.monitor.engine.moments import Frame, operand_value
from stethos.monitor.engine.plan import SameProgram, plan_for
from stethos.runtime import image
from stethos.runtime.program import (
    FALSE,
    TRUE,
    UNBOUNDED,
    Input,
    Instruction,
    Program,
    Source,
    is_negated,
    node_of,
    opposite,
)
from stethos.spec.size import sized
from stethos.trace.trace import Samples


class When(IntEnum):
    """What a reading says of a step, as in core/feed_judge.c."""

    AT_EVERY_MOMENT = 0
    AT_THE_LAST_MOMENT = 1
    IS_ON_TIME = 2  # true if each moment is at the step's own time, and else unknown
    ENDS_ON_TIME = 3  # the same of its last moment


class Reading(NamedTuple):
    """An input of the second program: whether either of two references holds, and when."""

    either: int
    other: int
    when: When


class Folding:
    """The second program. Its outputs stand for the first's, and `every` maps `wanted` nodes."""

    def __init__(self, program: Program, wanted: Collection[int] = ()) -> None:
        self._first = program
        self._nodes = program.instructions
        self._lags = plan_for(program).lags
        self._follows_event = _following_events(program)
        self._known: dict[Instruction, int] = {Instruction("ALWAYS"): TRUE}
        self._readings: dict[Reading, int] = {}
        self._zero = self._emit("CONST", parameters=(0.0,))
        nothing = self._emit("CONST", parameters=(math.nan,))
        self._unknown = self._emit("EQ", nothing, nothing)
        self._every: dict[int, int] = {}
        self._last: dict[int, int] = {}
        self._final: set[int] = set()  # references that can hold only at the log's last moment
        for i in sorted(self._lags):
            self._fold(2 * i, self._nodes[i])
        premises = {requirement.premise for requirement in program.requirements}
        outputs = tuple(
            self._some(reference) if position in premises else self._all_moments(reference)
            for position, reference in enumerate(program.outputs)
        )
        references = [2 * node + negated for node in wanted for negated in (0, 1)]
        self.every = {reference: self._all_moments(reference) for reference in references}
        """For each wanted reference, the second program's for "at every moment"."""
        self.nodes = {node_of(reference) for reading in self._readings for reference in reading[:2]}
        """The first program's nodes that `input` needs."""
        self._by_position = list(self._readings)
        names = [str(position) for position in range(len(self._readings))]
        self.program = program._replace(
            instructions=sized(tuple(self._known)),
            outputs=outputs,
            inputs=tuple(Input(name, "float", (Source(name),), 0, 0) for name in names),
            subformulas=(),
            networks=(),
            written=None,
        )

    def input(self, verdicts: Mapping[int, Samples], frame: Frame, position: int) -> Samples:
        """One of the second program's inputs, from the verdicts of `nodes` at each moment.

        There may be thousands, so each is computed only when it is read.
        """
        either, other, when = self._by_position[position]
        if when >= When.IS_ON_TIME:
            codes = np.where(frame.leads, planes.UNKNOWN, planes.TRUE)
        else:
            codes = np.maximum(operand_value(verdicts, either), operand_value(verdicts, other))
        is_of_last = when in (When.AT_THE_LAST_MOMENT, When.ENDS_ON_TIME)
        return np.asarray(planes.AS_NUMBER[codes[frame.ends] if is_of_last else frame.least(codes)])

    def timed_part(self) -> bytes:
        """Both programs and the readings between them, as an image holds them."""
        nodes = self._nodes
        if not any(node.op == "NUMBER" and node.bound for node in nodes):
            # Only evidence that looks ahead needs the first program's queues.
            nodes = tuple(node._replace(capacity=0) for node in nodes)
        programs = self._first._replace(instructions=nodes), self.program
        images = [image.encode(program, names=False) for program in programs]
        return b"".join([*images, *(struct.pack("<3I", *reading) for reading in self._readings)])

    def _fold(self, reference: int, node: Instruction) -> None:
        rules = {"AND": self._of_and, "UNTIL": self._of_until}
        if node.op in rules:
            every, last, some = rules[node.op](reference, node)
        else:
            every = last = some = self._of_steady(reference, node)
        self._every[reference] = every
        self._every[opposite(reference)] = opposite(some)
        self._last[reference] = last
        self._last[opposite(reference)] = opposite(last)

    def _of_and(self, reference: int, node: Instruction) -> tuple[int, int, int]:
        p, q = node.operands
        last = self._and(self._last_moment(p), self._last_moment(q))
        every = self._and(self._all_moments(p), self._all_moments(q))
        if self._final.intersection(node.operands):
            self._final.add(reference)
            return every, last, last
        surely = self._or(
            last,
            self._and(self._all_moments(p), self._some(q)),
            self._and(self._some(p), self._all_moments(q)),
        )
        return every, last, self._between(surely, self._and(self._some(p), self._some(q)))

    def _of_until(self, reference: int, node: Instruction) -> tuple[int, int, int]:
        p, q = node.operands
        is_on_time = self._on_time(When.IS_ON_TIME)
        ends_on_time = self._on_time(When.ENDS_ON_TIME)

        def reached(left: int, right: int, on_time: int) -> int:
            """The window's last step is all inside it only for a moment that is on time."""
            whole = self._until(left, right, node.bound)
            if node.bound == UNBOUNDED:
                return whole
            return self._or(self._until(left, right, node.bound - 1), self._and(whole, on_time))

        if p == TRUE:
            # The hardest moment of a step is its last, and the easiest its first.
            surely = self._or(self._last_moment(q), self._ahead(q, 1, _less(node.bound, 1)))
            possibly = self._ahead(q, 1, node.bound)
            every = self._or(surely, self._and(possibly, is_on_time))
            last = self._or(surely, self._and(possibly, ends_on_time))
            return every, last, reached(TRUE, self._witness(q), ends_on_time)
        unbroken = self._either_at_all_moments(p, q)
        surely = reached(unbroken, self._and(unbroken, self._last_moment(q)), is_on_time)
        possibly = self._until(self._last_moment(p), self._witness(q), node.bound)
        last = self._between(self._or(surely, self._last_moment(q)), possibly)
        every = self._between(surely, self._and(possibly, unbroken))
        return every, last, self._between(self._or(surely, self._some(q)), possibly)

    def _of_steady(self, reference: int, node: Instruction) -> int:
        """A verdict that is taken to be the same throughout a step."""
        if node.op == "LAST":
            self._final.add(reference)
        if node.op == "NEXT":
            return self._of_next(node.operands[0], node.bound)
        operands = [self._throughout(operand) for operand in node.operands]
        verdict = self._emit(node.op, *operands, bound=node.bound)
        if node.op not in ("SINCE", "BEFORE") or node.bound in (0, UNBOUNDED):
            return verdict
        # Off the grid, a past window of a verdict that comes late may be a step out.
        is_off = opposite(self._on_time(When.IS_ON_TIME))
        is_calm = opposite(self._emit("SINCE", TRUE, is_off, bound=node.bound))
        shorter = (
            self._emit(node.op, *operands, bound=node.bound - 1) if node.bound > 1 else operands[-1]
        )
        longer = self._emit(node.op, *operands, bound=node.bound + 1)
        return self._agreed(verdict, [shorter, longer], is_calm)

    def _of_next(self, operand: int, low: int) -> int:
        """A window that starts `low` steps ahead. One of a single step covers all of that step."""
        node = self._nodes[node_of(operand)]
        if node.op != "UNTIL" or is_negated(operand):
            return self._next(self._some(operand), low)
        is_on_time = self._on_time(When.IS_ON_TIME)
        p, q = node.operands
        if p != TRUE:
            is_calm = self._and(is_on_time, opposite(self._next(opposite(is_on_time), low)))
            before = self._next(self._last_moment(operand), low - 1)
            return self._agreed(self._next(self._throughout(operand), low), [before], is_calm)
        high = UNBOUNDED if node.bound == UNBOUNDED else low + node.bound
        held_into = self._next(self._last_moment(q), low - 1)
        surely = self._ahead(q, low + 1, _less(high, 1))
        if not self._follows_event[node_of(q)]:  # and so lasts from one moment to the next
            all_along = [self._next(self._all_moments(q), step) for step in (low, low + 1)]
            surely = self._or(surely, reduce(self._and, all_along, held_into))
        at_the_start = self._next(self._and(self._some(q), is_on_time), low)
        on_the_grid = self._and(is_on_time, self._or(at_the_start, self._ahead(q, low + 1, high)))
        return self._or(surely, on_the_grid, self._and(opposite(is_on_time), held_into))

    def _ahead(self, q: int, low: int, high: int) -> int:
        """Whether q holds at some moment from `low` to `high` steps ahead."""
        if high < low:
            return FALSE
        return self._next(self._until(TRUE, self._witness(q), _less(high, low)), low)

    def _witness(self, q: int) -> int:
        """Whether q holds in a step. A log with an open end may stop before its last step does."""
        is_cut_short = self._and(opposite(self._on_time(When.ENDS_ON_TIME)), self._next(FALSE, 1))
        return self._or(self._some(q), is_cut_short)

    def _until(self, p: int, q: int, width: int) -> int:
        return self._emit("UNTIL", p, q, bound=width) if width else q

    def _next(self, p: int, steps: int) -> int:
        return self._emit("NEXT", p, bound=steps) if steps else p

    def _agreed(self, verdict: int, others: list[int], is_exact: int) -> int:
        """The verdict where it is exact or the others are the same, and otherwise unknown."""
        surely = self._and(verdict, self._or(is_exact, reduce(self._and, others)))
        return self._or(surely, self._and(opposite(is_exact), self._or(verdict, *others)))

    def _on_time(self, when: When) -> int:
        return self._read(Reading(TRUE, TRUE, when))

    def _all_moments(self, reference: int) -> int:
        if node_of(reference) in self._lags:
            return self._every[reference]
        return self._read(Reading(reference, reference, When.AT_EVERY_MOMENT))

    def _some(self, reference: int) -> int:
        return opposite(self._all_moments(opposite(reference)))

    def _last_moment(self, reference: int) -> int:
        if node_of(reference) in self._lags:
            return self._last[reference]
        plain = reference & ~1
        return self._read(Reading(plain, plain, When.AT_THE_LAST_MOMENT)) ^ is_negated(reference)

    def _throughout(self, reference: int) -> int:
        """Unknown where the moments of a step differ."""
        return self._between(self._all_moments(reference), self._some(reference))

    def _either_at_all_moments(self, p: int, q: int) -> int:
        if not (node_of(p) in self._lags or node_of(q) in self._lags):
            return self._read(Reading(p, q, When.AT_EVERY_MOMENT))
        surely = self._or(self._all_moments(p), self._all_moments(q))
        possibly = self._or(self._last_moment(p), self._last_moment(q))
        return self._between(surely, possibly)

    def _between(self, surely: int, possibly: int) -> int:
        """True where the first is, false where the second is, and otherwise unknown."""
        return (
            surely if surely == possibly else self._or(surely, self._and(possibly, self._unknown))
        )

    def _read(self, reading: Reading) -> int:
        if reading.when < When.IS_ON_TIME and reading.either == reading.other in (TRUE, FALSE):
            return reading.either
        position = self._readings.setdefault(reading, len(self._readings))
        return self._emit("LT", self._zero, self._emit("INPUT", bound=position))

    def _and(self, p: int, q: int) -> int:
        if FALSE in (p, q):
            return FALSE
        if TRUE in (p, q) or p == q:
            return max(p, q)
        return self._emit("AND", *sorted((p, q)))

    def _or(self, *references: int) -> int:
        return opposite(reduce(self._and, (opposite(reference) for reference in references)))

    def _emit(
        self, op: str, *operands: int, bound: int = 0, parameters: tuple[float, ...] = ()
    ) -> int:
        instruction = Instruction(op, operands, bound, parameters)
        return self._known.setdefault(instruction, 2 * len(self._known))


def folding_for(program: Program, wanted: Collection[int] = ()) -> Folding:
    """A `Folding`, which the logs of a fleet share."""
    return _folding(SameProgram(program), tuple(wanted))


@lru_cache(8)
def _folding(key: SameProgram, wanted: tuple[int, ...]) -> Folding:
    return Folding(key.program, wanted)


def _following_events(program: Program) -> list[bool]:
    """For each instruction, whether an event's arrival can change it."""
    follows: list[bool] = []
    for node in program.instructions:
        is_event = node.op == "INPUT" and program.inputs[node.bound].role == "event"
        follows.append(is_event or any(follows[below] for below in node.operand_nodes))
    return follows


def _less(bound: int, steps: int) -> int:
    return bound if bound == UNBOUNDED else bound - steps
