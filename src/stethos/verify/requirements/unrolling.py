"""A `Program` on a stretch of a log, as constraints: a term for each instruction at each step.

A verdict is two conditions, as in the batch engine: that it is sure, and that it is possible. A log
may end anywhere in the stretch. With a loose edge, the log may also go on past that edge in any way
at all, so what cannot happen there cannot happen in a log of any length.
"""

import math
from collections.abc import Callable, Collection
from typing import NamedTuple

from stethos._base.budget import Budget
from stethos.errors import BudgetError
from stethos.monitor.engine.batch import End
from stethos.runtime.program import (
    TRUE,
    UNBOUNDED,
    Instruction,
    Program,
    is_block,
    is_negated,
    node_of,
    opposite,
)
from stethos.verify.requirements.arithmetic import ArithmeticEncoder, Number, alike, literal
from stethos.verify.requirements.script import NO, YES, SmtScript, all_of, any_of, negation

MAX_TERMS = 300_000
SURE, POSSIBLE = 0, 1

_RELATIONS = {"LT": "<", "LE": "<=", "EQ": "="}
_FOLLOW_THEIR_INPUT = ("MOVING", "PHASE", "LOW_PASS", "KALMAN")


class Stretch(NamedTuple):
    """Which logs to consider."""

    steps: int
    end: End
    has_loose_start: bool = False
    has_loose_end: bool = False
    never_sure: Collection[int] = ()  # references that are known to hold nowhere
    has_unknowns: bool = True  # whether a sample may be unknown
    doubted: Collection[int] = ()  # references that may never come, even after an open end


def cone(program: Program, references: Collection[int]) -> list[int]:
    """The instructions that these references need, in order."""
    needed = {node_of(reference) for reference in references}
    for i in range(max(needed), -1, -1):
        if i in needed:
            needed.update(program.instructions[i].operand_nodes)
    return sorted(needed)


class LogUnrolling:
    """The terms of what `references` need. `in_log[t]` says that the log has step t."""

    def __init__(
        self, program: Program, references: Collection[int], stretch: Stretch, budget: Budget
    ) -> None:
        nodes = cone(program, references)
        if len(nodes) * stretch.steps > MAX_TERMS:
            raise BudgetError(f"it takes logs of over {stretch.steps // 2:,} steps to tell")
        self.script = script = SmtScript()
        self.stretch = stretch
        self.inputs: dict[int, list[Number]] = {}
        """Each input's samples, by its position."""
        self.wishes: list[str] = []
        """What makes a log plain, and likely to do in the monitor what it does here."""
        self.has_blocks = False
        self._program = program
        self._steps = range(stretch.steps)
        self._arithmetic = ArithmeticEncoder(script)
        asks_if_known = any(program.instructions[i].op == "KNOWN" for i in nodes)
        self._sees_unknowns = asks_if_known and stretch.has_unknowns
        self.comes_later = {reference: script.variable() for reference in stretch.doubted}
        """For each doubted reference, the condition on which it may come after the log."""
        self.in_log = [YES, *(script.variable() for _ in self._steps[1:])]
        self.in_log.append(script.variable() if stretch.has_loose_end else NO)
        for step in self._steps:
            script.require(f"(=> {self.in_log[step + 1]} {self.in_log[step]})")
        self._numbers: dict[int, list[Number]] = {}
        self._verdicts: dict[int, list[list[str]]] = {}
        for i in nodes:
            budget.check()
            node = program.instructions[i]
            if node.is_verdict:
                planes = (self._verdict(node, plane) for plane in (SURE, POSSIBLE))
                self._verdicts[i] = [[script.named(term) for term in terms] for terms in planes]
            else:
                self._numbers[i] = self._number(node)
        self.wishes += self._arithmetic.wishes
        self._wish_one_event_a_cell()

    @property
    def is_exact(self) -> bool:
        """Whether nothing in it stands in for a block or a function."""
        return not (self.has_blocks or self._arithmetic.free)

    def plane(self, reference: int, plane: int) -> list[str]:
        """For each step, the condition on which a reference is SURE, or POSSIBLE."""
        planes = self._verdicts[node_of(reference)]
        return list(map(negation, planes[1 - plane])) if is_negated(reference) else planes[plane]

    def throughout(self, reference: int, plane: int) -> str:
        """The condition on which a reference is SURE, or POSSIBLE, at every step of the log."""
        terms = self.plane(reference, plane)
        return all_of(any_of([negation(self.in_log[t]), terms[t]]) for t in self._steps)

    def _verdict(self, node: Instruction, plane: int) -> list[str]:
        if node.op == "ALWAYS":
            return [YES for _ in self._steps]
        if node.op == "LAST":
            return [negation(self.in_log[t + 1]) for t in self._steps]
        if node.op in _RELATIONS:
            sides = zip(*(self._numbers[below] for below in node.operand_nodes), strict=True)
            return [self._compared(node.op, list(pair), plane) for pair in sides]
        p = self.plane(node.operands[0], plane)
        q = self.plane(node.operands[-1], plane)
        if node.op == "AND":
            return [all_of(pair) for pair in zip(p, q, strict=True)]
        if node.op == "IFF":
            not_p, not_q = (self.plane(opposite(operand), plane) for operand in node.operands)
            both = zip(p, q, not_p, not_q, strict=True)
            return [any_of([all_of(terms[:2]), all_of(terms[2:])]) for terms in both]
        return self._temporal(node, plane, p, q)

    def _compared(self, op: str, sides: list[Number], plane: int) -> str:
        test = self.script.named(f"({_RELATIONS[op]} {' '.join(alike(sides)[0])})")
        known = all_of(side.known for side in sides)
        return all_of([known, test]) if plane == SURE else any_of([negation(known), test])

    def _temporal(self, node: Instruction, plane: int, p: list[str], q: list[str]) -> list[str]:
        """A future operator is a past one over the steps in reverse, with another edge."""
        is_future = node.op in ("NEXT", "UNTIL")
        is_open = is_future and plane == POSSIBLE and self.stretch.end == "open"
        outside = YES if is_open else NO
        if is_open and node.op == "UNTIL":
            outside = self.comes_later.get(node.operands[1], YES)
        is_loose = self.stretch.has_loose_end if is_future else self.stretch.has_loose_start
        if plane == SURE and node.operands[-1] in self.stretch.never_sure:
            is_loose = False
        if is_open and node.op == "UNTIL" and node.operands[0] == TRUE and node.bound == UNBOUNDED:
            is_loose = False  # no open log can rule it out
        if is_future:
            p = p[::-1]
            q = [self._or_outside(self.in_log[t], q[t], outside) for t in self._steps][::-1]

        def edge() -> str:
            if not is_loose:
                return outside
            free = self.script.variable()
            return self._or_outside(self.in_log[-1], free, outside) if is_future else free

        if node.op in ("NEXT", "BEFORE"):
            terms = [q[t - node.bound] if t >= node.bound else edge() for t in self._steps]
        else:
            terms = self._since(p, q, node.bound, edge)
        return terms[::-1] if is_future else terms

    def _or_outside(self, is_inside: str, term: str, outside: str) -> str:
        if outside == YES:
            return self.script.named(any_of([negation(is_inside), term]))
        if outside == NO:
            return self.script.named(all_of([is_inside, term]))
        return self.script.named(f"(ite {is_inside} {term} {outside})")

    def _since(self, p: list[str], q: list[str], window: int, edge: Callable[[], str]) -> list[str]:
        """p S q without a bound, and some q in the window, which blocks of its width give."""
        named = self.script.named
        unbounded = [edge()]
        for t in self._steps:
            unbounded.append(named(any_of([q[t], all_of([p[t], unbounded[-1]])])))
        if window == UNBOUNDED:
            return unbounded[1:]
        heads = list(q)
        tails = list(q)
        for t in self._steps[1:]:
            if t % (window + 1):
                heads[t] = named(any_of([heads[t - 1], q[t]]))
        for t in reversed(self._steps[:-1]):
            if (t + 1) % (window + 1):
                tails[t] = named(any_of([tails[t + 1], q[t]]))
        earlier = [tails[t - window] if t >= window else edge() for t in self._steps]
        return [all_of([unbounded[t + 1], any_of([heads[t], earlier[t]])]) for t in self._steps]

    def _number(self, node: Instruction) -> list[Number]:
        if node.op == "CONST":
            return [literal(node.parameters[0])] * len(self._steps)
        if node.op == "INPUT":
            self.inputs[node.bound] = [self._sample(node.bound) for _ in self._steps]
            return self.inputs[node.bound]
        if node.op == "TAU":
            first = self.script.variable("Int") if self.stretch.has_loose_start else "0"
            self.script.require(f"(>= {first} 0)")
            return [Number(f"(+ {first} {t})", "Int") for t in self._steps]
        if node.op == "NUMBER" and not node.bound:
            planes = (self.plane(node.operands[0], plane) for plane in (SURE, POSSIBLE))
            return [self._flag(sure, possible) for sure, possible in zip(*planes, strict=True)]
        if node.op == "NUMBER":
            return [self._block(node, None) for _ in self._steps]
        operands = [self._numbers[below] for below in node.operand_nodes]
        if node.op == "PREV":
            first_value = self._free(True) if self.stretch.has_loose_start else operands[0][0]
            return [first_value, *operands[1][:-1]]
        if node.op == "SLOPE":
            first_value = self._free(True) if self.stretch.has_loose_start else literal(math.nan)
            pairs = zip(operands[0], [first_value, *operands[0][:-1]], strict=True)
            return [self._arithmetic.apply("SUB", list(pair)) for pair in pairs]
        if is_block(node.op):
            return [self._block(node, operands[0][t]) for t in self._steps]
        return [
            self._arithmetic.apply(node.op, list(arguments))
            for arguments in zip(*operands, strict=True)
        ]

    def _flag(self, sure: str, possible: str) -> Number:
        known = YES if sure == possible else self.script.named(any_of([sure, negation(possible)]))
        return Number(self.script.named(f"(ite {sure} 1 0)", "Int"), "Int", known)

    def _free(self, may_be_unknown: bool, sort: str = "Real") -> Number:
        known = self.script.variable() if may_be_unknown else YES
        self.wishes.append(known)
        return Number(self.script.variable(sort), sort, known)

    def _sample(self, position: int) -> Number:
        """An unknown sample decides nothing that a known one does not, except through `known`."""
        signal = self._program.inputs[position]
        self.has_blocks |= signal.role == "block"
        is_counted = signal.role in ("event", "fresh")
        sort = "Real" if signal.kind == "float" and not is_counted else "Int"
        sample = self._free(self._sees_unknowns and not is_counted, sort)
        if is_counted:
            self.script.require(f"(>= {sample.term} 0)")
        elif signal.kind == "bool":
            self.script.require(f"(<= 0 {sample.term} 1)")
        return sample

    def _wish_one_event_a_cell(self) -> None:
        """Events that test one column cannot share a row."""
        by_column: dict[str, list[list[Number]]] = {}
        for position, samples in self.inputs.items():
            if (signal := self._program.inputs[position]).role == "event":
                by_column.setdefault(signal.column, []).append(samples)
        for events in by_column.values():
            for arrivals in zip(*events, strict=True):
                self.wishes.append(f"(<= (+ 0 {' '.join(count.term for count in arrivals)}) 1)")

    def _block(self, node: Instruction, source: Number | None) -> Number:
        self.has_blocks = True
        output = self._free(self._sees_unknowns)
        if node.op in _FOLLOW_THEIR_INPUT and source is not None:
            self.wishes.append(f"(= {output.term} {source.real})")
        elif node.op == "AGE":
            self.wishes.append(f"(= {output.term} 0.0)")
        return output
