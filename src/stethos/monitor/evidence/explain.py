"""Why a requirement is false at a step: the subformulas at fault, and the values they saw.

The walk goes down from the formula to a step that is enough to decide each operator. Of several
parts, the one that changed last turned the verdict, and comes first. The walk stops at a
comparison, or at an operator whose whole window is to blame, such as an F that never came.
"""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest
from typing import Any, NamedTuple

import numpy as np

from stethos.monitor.engine import StepEngine, planes
from stethos.monitor.engine.batch import End
from stethos.monitor.engine.moments import operand_value
from stethos.monitor.engine.plan import plan_for
from stethos.monitor.engine.planes import FALSE, TRUE
from stethos.monitor.evidence import Recording, moment_values
from stethos.runtime.program import (
    Measure,
    Program,
    Shown,
    Subformula,
    comparison_parts,
    lookaheads,
    node_of,
)

MAX_CAUSES = 4
MAX_VISITS = 300  # of parts, for one violation
LOOK_BACK = 1024  # steps, within which a part's last change is found
RECENT = 100  # steps, within which two changes may belong together

_MIRRORED = str.maketrans("<>", "><")
_NEGATED = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}
_DUALS = {"F": "G", "G": "F", "O": "H", "H": "O", "and": "or", "or": "and"}
_PAST = ("O", "H", "S", "T")


class Cause(NamedTuple):
    """One reason for a violation.

    `formula` had the value `holds` on the steps `first` to `last`.
    """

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
    during: int | None = None  # the reference of a formula that is false at the same moment


def explain(
    program: Program, recording: Recording, end: End, asked: Sequence[tuple[int, int]]
) -> list[list[Cause]]:
    """The causes for each (subformula, step at which it is false)."""
    if not asked:
        return []
    ahead = lookaheads(program.instructions)
    reach: list[int] = []
    for formula in program.subformulas:
        reach.append(formula.window[1] + max((reach[part] for part in formula.parts), default=0))
    widest = max(reach[root] for root, _ in asked) + LOOK_BACK
    centres = sorted(step for _, step in asked)

    def is_near(first: int, stop: int) -> bool:
        nearest = bisect_left(centres, first - widest)
        return nearest < len(centres) and centres[nearest] - widest < stop

    kept = {node_of(subformula.reference) for subformula in program.subformulas}
    engine = StepEngine(program, recording.has_moments, kept, is_near)
    last = centres[-1] + max(ahead[node] for node in kept)
    for steps in recording.replay(last + 1):
        engine.feed(steps)
    engine.close(end if engine.steps == recording.steps else "open")
    walker = _Walker(program, engine)
    findings = [walker.causes(root, step) for root, step in asked]
    values = _values(program, recording, list(chain.from_iterable(findings)))
    return [
        [
            Cause(
                f.subformula.text,
                f.holds,
                f.first,
                f.last,
                {s.name: _display(values[f][s.node], s, recording) for s in f.subformula.shown},
            )
            for f in reasons
        ]
        for reasons in findings
    ]


class _Walker:
    def __init__(self, program: Program, engine: StepEngine) -> None:
        self._subformulas = program.subformulas
        self._instructions = program.instructions
        self._engine = engine
        self._visits = 0
        self._places = {part.reference: at for at, part in enumerate(program.subformulas)}
        # Of the ways in which one condition is written, the first is the innermost.
        self._by_node = {
            node_of(part.reference): at
            for at, part in reversed(list(enumerate(program.subformulas)))
        }

    def causes(self, root: int, step: int) -> list[_Finding]:
        self._visits = 0
        findings = self._reasons((root, step, False))[:MAX_CAUSES]
        during = self._subformulas[root].reference
        return [f._replace(during=during) if f.last == step else f for f in findings]

    def _reasons(self, item: tuple[int, int, bool] | _Finding) -> list[_Finding]:
        """The first reason of each part, then the second of each, so that none is crowded out."""
        if isinstance(item, _Finding):
            return [item]
        position, step, holds = item
        self._visits += 1
        below = list(self._below(position, step, holds)) if self._visits < MAX_VISITS else []
        by_part = [self._reasons(part) for part in below[: 2 * MAX_CAUSES]]
        in_turn = dict.fromkeys(filter(None, chain.from_iterable(zip_longest(*by_part))))
        ranked = sorted(in_turn, key=self._held_all_along) if by_part[1:] else list(in_turn)
        return ranked[: 2 * MAX_CAUSES] or [
            _Finding(self._subformulas[position], holds, step, step)
        ]

    def _held_all_along(self, finding: _Finding) -> bool:
        position = self._places[finding.subformula.reference]
        return self._onset(position, finding.holds, finding.last) < 0

    def _has(self, position: int, holds: bool, first: int, last: int) -> Any:
        """For each of these steps, whether a subformula has this value at some moment."""
        steps = last - first + 1
        opposite = self._engine.read(self._subformulas[position].reference ^ holds, first, steps)
        return planes.unpacked(opposite, steps) == FALSE

    def _onset(self, position: int, holds: bool, step: int) -> int:
        """The step since which a subformula has had this value, or -1 if it has all along."""
        first = max(0, step - LOOK_BACK)
        others = np.flatnonzero(~self._has(position, holds, first, step))
        return first + int(others[-1]) + 1 if len(others) else -1

    def _latest_first(
        self, wanted: list[tuple[int, bool]], step: int
    ) -> list[tuple[int, bool, int]]:
        """Those of these parts that have their value, each with its onset."""
        held = [(part, value) for part, value in wanted if self._has(part, value, step, step)[0]]
        # That the log has ended is never a reason.
        held = [(part, value) for part, value in held if self._subformulas[part].text != "LAST"]
        dated = [(part, value, self._onset(part, value, step)) for part, value in held]
        return sorted(dated, key=lambda entry: -entry[2])

    def _tells(self, premise: int, onset: int, latest: int) -> bool:
        """A premise of several parts that did not turn the verdict would crowd out the cause."""
        formula = self._subformulas[premise]
        return not formula.parts or (0 <= onset == latest and "LAST" not in formula.text)

    def _within(
        self, position: int, holds: bool, step: int
    ) -> Iterator[tuple[int, int, bool] | _Finding]:
        """The condition that turned a latch or a timer, and then that itself."""
        formula = self._subformulas[position]
        onset = self._onset(position, holds, step)
        inner = [(part, value) for part in self._conditions_in(formula) for value in (False, True)]
        turned = [entry for entry in self._latest_first(inner, max(0, onset)) if entry[2] >= 0]
        if onset >= 0 and turned:
            yield turned[0][0], onset, turned[0][1]
            yield _Finding(formula, holds, step, step)

    def _conditions_in(self, formula: Subformula) -> list[int]:
        """The conditions that an atom remembers, unless it also reads a signal's own values."""
        conditions = []
        waiting = list(self._instructions[node_of(formula.reference)].operand_nodes)
        seen: set[int] = set()
        while waiting and len(seen) < 10 * MAX_VISITS:
            node = waiting.pop()
            instruction = self._instructions[node]
            if node in seen:
                continue
            seen.add(node)
            if node in self._by_node and instruction.operands:
                conditions.append(self._by_node[node])
            elif instruction.op == "INPUT":
                return []
            else:
                waiting += instruction.operand_nodes
        return conditions

    def _below(
        self, position: int, step: int, holds: bool
    ) -> Iterator[tuple[int, int, bool] | _Finding]:
        formula = self._subformulas[position]
        op, parts = formula.op, formula.parts
        if op == "not":
            yield parts[0], step, not holds
        elif op in ("and", "or", "implies", "iff", "xor"):
            wanted = [(part, holds) for part in parts]
            if op in ("iff", "xor"):
                wanted = [(part, value) for part in parts for value in (False, True)]
            elif op == "implies":
                wanted = [(parts[1], holds), (parts[0], not holds)]
            ranked = self._latest_first(wanted, step)
            latest = ranked[0][2] if ranked else -1
            if op == "implies" and self._subformulas[parts[1]].window != (0, 0):
                # A request is always newer than the answer that it did not get.
                ranked.sort(key=lambda entry: entry[0] != parts[1])
            for part, value, onset in ranked:
                if op == "implies" and not holds:
                    is_told = part == parts[1] or self._tells(part, onset, latest)
                elif holds == (op == "and") and op in ("and", "or"):  # so every part is needed
                    is_told = onset == latest or max(0, latest - RECENT) <= onset
                else:
                    is_told = True
                if is_told:
                    yield part, step, value
        elif parts:
            yield from self._in_window(formula, step, holds)
        else:
            yield from self._within(position, holds, step)

    def _in_window(
        self, formula: Subformula, step: int, holds: bool
    ) -> Iterator[tuple[int, int, bool] | _Finding]:
        (low, high), is_past = formula.window, formula.op in _PAST
        first, last = (step - high, step - low) if is_past else (step + low, step + high)
        first, last = max(first, 0), min(last, self._engine.steps - 1)
        if first > last:
            return
        goal = formula.parts[-1]

        def nearest(part: int, start: int = first) -> int | None:
            hits = np.flatnonzero(self._has(part, holds, start, last))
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
        if first <= last and self._has(goal, holds, first, last).all():
            yield _Finding(self._subformulas[goal], holds, first, last)


def _values(
    program: Program, recording: Recording, findings: list[_Finding]
) -> dict[_Finding, dict[int, float]]:
    """The numbers that each finding shows, at the moment of its last step that bears it out."""
    lags = plan_for(program).lags
    nodes = {shown.node for finding in findings for shown in finding.subformula.shown}
    if recording.has_moments:
        references = (r for f in findings for r in (f.subformula.reference, f.during or 0))
        nodes |= {node_of(reference) for reference in references if node_of(reference) not in lags}
    end = max((finding.last for finding in findings), default=-1) + 1
    values = {}
    for steps, numbers in moment_values(program, recording, nodes, end):
        step_of = steps.step_of + steps.first
        for finding in findings:
            low, high = np.searchsorted(step_of, [finding.last, finding.last + 1])
            if low == high:
                continue
            moments = np.arange(low, high)
            wanted = [(finding.subformula.reference, TRUE if finding.holds else FALSE)]
            for reference, verdict in [*wanted, (finding.during or 0, FALSE)]:
                if node_of(reference) in numbers:
                    matches = moments[operand_value(numbers, reference)[moments] == verdict]
                    moments = matches if len(matches) else moments
            shown = finding.subformula.shown
            values[finding] = {s.node: float(numbers[s.node][moments[-1]]) for s in shown}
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


class _Demand(NamedTuple):
    position: int
    holds: bool = True  # what the formula wants of this part
    is_now: bool = True  # whether it is judged at the verdict's own step
    has_premise: bool = False
    window: tuple[int, int] | None = None


def demands(program: Program, root: int) -> dict[str, tuple[Subformula, tuple[int, int] | None]]:
    """By their text, the parts that a formula asks for: not its premises, nor their deadlines.

    One that must hold throughout a window comes with it, as steps from the verdict's own.
    """
    asked: dict[str, tuple[Subformula, tuple[int, int] | None]] = {}
    waiting = [_Demand(root)]
    while waiting:
        position, holds, is_now, has_premise, window = waiting.pop()
        formula = program.subformulas[position]
        op = formula.op if holds else _DUALS.get(formula.op, formula.op)
        # A goal may be far off until its deadline, so no value on the way to it is a bad one.
        is_deadline = has_premise and op in ("F", "O")
        if formula.text in asked or is_deadline or op in ("iff", "xor"):
            continue
        asked[formula.text] = formula, window
        low, high = formula.window
        if op not in ("and", "not"):
            window = {"G": (low, high), "H": (-high, -low)}.get(op) if is_now else None
        holds ^= op == "not"
        has_premise |= op == "implies"
        parts = formula.parts[1:] if op == "implies" else formula.parts
        waiting += [
            _Demand(part, holds, is_now and not high, has_premise, window) for part in parts
        ]
    return asked


def compared(program: Program, part: Subformula, wanted: bool) -> Measure | None:
    """The quantity and the limit of a comparison, with the relation under which it is `wanted`."""
    instruction = program.instructions[node_of(part.reference)]
    written = comparison_parts(part.text)
    if part.op != "atom" or instruction.op not in ("LT", "LE") or len(written) != 3:
        return None
    relation = {"≤": "<=", "≥": ">="}.get(written[1], written[1])
    texts = written[::2]
    nodes = instruction.operand_nodes[:: 1 if relation[0] == "<" else -1]
    if program.instructions[nodes[0]].op == "CONST":
        texts, nodes, relation = texts[::-1], nodes[::-1], relation.translate(_MIRRORED)
    return Measure(texts[0], nodes[0], relation if wanted else _NEGATED[relation], nodes[1])
