"""Why a requirement is false at a step: the subformulas at fault, and the values they saw.

The walk goes down from the formula to a step that is enough to decide each operator. It stops
at a comparison, or at an operator whose whole window is to blame, such as an F that never came.
"""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from stethos.monitor import planes
from stethos.monitor.batch import Batch, End
from stethos.monitor.planes import FALSE, TRUE
from stethos.monitor.recording import Recording
from stethos.runtime.program import Program, Shown, Subformula, lookaheads

MAX_CAUSES = 4
MAX_VISITS = 2000

_PAST = ("O", "H", "S", "T")


class Cause(NamedTuple):
    """`formula` had the value `holds` on the steps `first` to `last`."""

    formula: str
    holds: bool
    first: int
    last: int
    values: dict[str, Any]  # at step `last`; None is unknown


class _Finding(NamedTuple):
    subformula: Subformula
    holds: bool
    first: int
    last: int


def explain(
    program: Program, recording: Recording, steps: int, end: End, asked: Sequence[tuple[int, int]]
) -> list[list[Cause]]:
    """The causes for each (subformula, step at which it is false)."""
    if not asked:
        return []
    ahead = lookaheads(program.instructions)
    reach: list[int] = []
    for each in program.subformulas:
        reach.append(each.window[1] + max((reach[part] for part in each.parts), default=0))
    widest = max(reach[root] for root, _ in asked)
    centres = sorted(step for _, step in asked)

    def is_near(first: int, stop: int) -> bool:
        nearest = bisect_left(centres, first - widest)
        return nearest < len(centres) and centres[nearest] - widest < stop

    batch = Batch(program, {each.reference // 2 for each in program.subformulas}, is_near)
    last = centres[-1] + max(ahead[each.reference // 2] for each in program.subformulas)
    for _, length, inputs in recording.replay(min(steps, last + 1)):
        batch.feed(inputs, length)
    batch.close(end if batch.steps == steps else "open")
    walker = _Walker(program, batch)
    findings = [walker.causes(root, step) for root, step in asked]
    values = _values(program, recording, [each for found in findings for each in found])
    return [
        [
            Cause(
                f.subformula.text,
                f.holds,
                f.first,
                f.last,
                {
                    s.name: _display(values[s.node, f.last], s, recording)
                    for s in f.subformula.shown
                },
            )
            for f in found
        ]
        for found in findings
    ]


class _Walker:
    def __init__(self, program: Program, batch: Batch) -> None:
        self._subformulas, self._batch = program.subformulas, batch

    def causes(self, root: int, step: int) -> list[_Finding]:
        found: dict[_Finding, None] = {}
        waiting: list[tuple[int, int, bool] | _Finding] = [(root, step, False)]
        for _ in range(MAX_VISITS):
            if not waiting or len(found) == MAX_CAUSES:
                break
            item = waiting.pop()
            if isinstance(item, _Finding):
                found[item] = None
                continue
            position, at, holds = item
            below = list(self._below(self._subformulas[position], at, holds))
            waiting += below[::-1] or [_Finding(self._subformulas[position], holds, at, at)]
        return list(found) or [_Finding(self._subformulas[root], False, step, step)]

    def _verdicts(self, position: int, first: int, last: int) -> Any:
        reference, steps = self._subformulas[position].reference, last - first + 1
        return planes.unpacked(self._batch.read(reference, first, steps), steps)

    def _below(
        self, formula: Subformula, step: int, holds: bool
    ) -> Iterator[tuple[int, int, bool] | _Finding]:
        op, parts = formula.op, formula.parts
        if op == "not":
            yield parts[0], step, not holds
        elif op in ("and", "or", "implies", "iff", "xor"):
            now = [(part, self._verdicts(part, step, step)[0]) for part in parts]
            if op == "implies":
                agreeing = [(now[1], holds), (now[0], not holds)]
                # A premise of several parts says little, and would crowd out the cause.
                if not holds and self._subformulas[parts[0]].parts:
                    agreeing.pop()
                now = [pair for pair, wanted in agreeing if pair[1] == 2 * wanted]
            elif op in ("and", "or"):
                now = [pair for pair in now if pair[1] == 2 * holds]
            yield from ((part, step, bool(verdict)) for part, verdict in now)
        elif parts:
            yield from self._in_window(formula, step, holds)

    def _in_window(
        self, formula: Subformula, step: int, holds: bool
    ) -> Iterator[tuple[int, int, bool] | _Finding]:
        (low, high), is_past = formula.window, formula.op in _PAST
        first, last = (step - high, step - low) if is_past else (step + low, step + high)
        first, last = max(first, 0), min(last, self._batch.steps - 1)
        if first > last:
            return
        verdict, goal = TRUE if holds else FALSE, formula.parts[-1]

        def nearest(part: int, start: int = first) -> int | None:
            hits = np.flatnonzero(self._verdicts(part, start, last) == verdict)
            return start + int(hits[-1 if is_past else 0]) if len(hits) else None

        # One step is enough to make an F or U true, and a G or R false.
        if holds != (formula.op in ("G", "H", "R", "T")):
            if (witness := nearest(goal)) is not None:
                yield goal, witness, holds
            return
        if len(formula.parts) == 2:
            start = step if formula.op == "until" else first
            broken = nearest(formula.parts[0], start)
            if broken is not None:
                yield formula.parts[0], broken, holds
                first, last = (broken, last) if is_past else (first, broken)
        if first <= last and (self._verdicts(goal, first, last) == verdict).all():
            yield _Finding(self._subformulas[goal], holds, first, last)


def _values(
    program: Program, recording: Recording, findings: list[_Finding]
) -> dict[tuple[int, int], float]:
    wanted = {(shown.node, each.last) for each in findings for shown in each.subformula.shown}
    values: dict[tuple[int, int], float] = {}
    batch = Batch(program, ())
    for first, length, inputs in recording.replay(max((at for _, at in wanted), default=-1) + 1):
        here = [(node, at) for node, at in wanted if first <= at < first + length]
        numbers = batch.feed(inputs, length, {node for node, _ in here})
        values |= {(node, at): float(numbers[node][at - first]) for node, at in here}
    return values


def _display(number: float, shown: Shown, recording: Recording) -> Any:
    if math.isnan(number):
        return None
    if math.isinf(number):
        return str(number)  # JSON has no infinity
    if shown.kind == "string":
        return recording.strings[int(number)]
    if shown.kind == "int":
        return next((name for name, value in shown.members if value == number), int(number))
    return bool(number) if shown.kind == "bool" else number
