"""Searches for a shortest log on which something happens, or proves that there is none.

Bounded model checking finds the logs. The proofs are by induction over a stretch with loose edges
(Sheeran, Singh and Stålmarck, 2000). The stretch doubles until one of the two succeeds.
"""

import math
import sys
from collections.abc import Collection, Mapping, Sequence
from fractions import Fraction
from itertools import count, pairwise
from typing import NamedTuple

import numpy as np

from stethos._base.budget import Budget
from stethos.monitor.engine import planes
from stethos.monitor.engine.batch import Batch, End
from stethos.runtime.program import TRUE, UNBOUNDED, Program, node_of, opposite
from stethos.trace.trace import Samples
from stethos.verify.requirements.script import MODEST_EFFORT, SmtSolver, all_of, any_of, negation
from stethos.verify.requirements.unrolling import POSSIBLE, SURE, LogUnrolling, Stretch, cone

# Long windows make long stretches, so a log is first sought on a coarser clock.
#
# What is found there is only a guess, until the batch engine has run the real program on it.

TEMPORAL = ("NEXT", "UNTIL", "BEFORE", "SINCE")
COARSE_REACH = 6
"""How many steps of the coarser clock the windows span."""


def coarser(program: Program, factor: int) -> Program:
    """The program with each window divided by a factor, and rounded up."""
    instructions = tuple(
        node._replace(bound=math.ceil(node.bound / factor))
        if node.op in TEMPORAL and node.bound != UNBOUNDED
        else node
        for node in program.instructions
    )
    return program._replace(instructions=instructions)


def verdicts_on(
    program: Program, samples: Mapping[int, Samples], steps: int, end: End, wanted: Collection[int]
) -> dict[int, Samples]:
    """The wanted references' verdicts on a log's first steps. An input that it lacks is 0."""
    inputs = [samples.get(at, np.zeros(steps))[:steps] for at in range(len(program.inputs))]
    batch = Batch(program, {node_of(reference) for reference in wanted})
    batch.feed(inputs, steps)
    batch.close(end)
    return {r: planes.unpacked(batch.read(r, 0, steps), steps) for r in wanted}


def least_delay(program: Program, reference: int) -> int:
    """How many later steps an open log needs, at the very least, to make a reference true."""
    delays: list[int] = []  # by reference
    for node in program.instructions:
        true = [delays[operand] for operand in node.operands]
        false = [delays[opposite(operand)] for operand in node.operands]
        if node.op == "AND":
            delays += [max(true), min(false)]
        elif node.op == "NEXT":
            delays += [node.bound + true[0], node.bound + false[0]]
        elif node.op == "UNTIL":
            delays += [true[1], false[1] + (node.bound if node.operands[0] == TRUE else 0)]
        else:
            delays += [0, 0]
    return delays[reference]


# Searches for a shortest log on which something happens, or proves that there is none.

_PROOF_EFFORT = 25 * MODEST_EFFORT  # a proof that is harder may be easy on the next stretch
LONG_REACH = 40
"""Windows that span more steps than this are first tried on a coarser clock."""
MAX_LOG_STEPS = 2_000_000
_FIRST_LONG_STRETCH = 4
_NICE_DIVISORS = (1, 10, 1000)


class Goal(NamedTuple):
    """What a log is to show, as references to verdicts."""

    together: Sequence[int]  # all true at one step
    never_false: Sequence[int] = ()
    always_true: Sequence[int] = ()
    least_steps: int = 1

    @property
    def references(self) -> list[int]:
        """All that it names."""
        return [*self.together, *self.never_false, *self.always_true]


class WitnessLog(NamedTuple):
    """A log that meets a goal: each input's samples, by its position."""

    samples: dict[int, Samples]
    steps: int
    is_exact: bool  # no block or function was taken to be free
    is_shortest: bool


class Refutation(NamedTuple):
    """There is no such log. `needed` is a minimal part of `never_false` that rules it out."""

    needed: list[int]


class _Problem(NamedTuple):
    unrolling: LogUnrolling
    solver: SmtSolver
    kept: dict[int, str]  # the switch of each reference that is never false
    ends: list[str]  # the switch of each greatest length
    wishes: list[str]  # switches that are nice to have on


class LogSearch:
    """Answers questions about one program's logs, within a budget.

    Without `has_unknowns`, it looks only at logs in which every sample is known.
    """

    def __init__(
        self, program: Program, end: End, budget: Budget, has_unknowns: bool = True
    ) -> None:
        self._has_unknowns = has_unknowns
        self._program = program
        self._end: End = end
        self._budget = budget
        self._never_sure: set[int] = set()
        self._asked: set[int] = set()

    def find(self, goal: Goal, longest: float = math.inf) -> WitnessLog | Refutation | None:
        """A shortest witness, a proof, or None if logs of `longest` steps give neither."""
        for steps in (2**power for power in count()):
            if steps == _FIRST_LONG_STRETCH and (witness := self.on_a_coarser_clock(goal)):
                return witness
            problem = self._problem(goal, Stretch(steps, self._end), range(steps))
            if problem.solver.is_possible(list(problem.kept.values())):
                return self._shortest(problem, steps // 2)
            if refutation := self._refutation(goal, steps):
                return refutation
            if steps >= longest:
                break
        return None

    def on_a_coarser_clock(self, goal: Goal) -> WitnessLog | None:
        """A witness of a goal with long windows, found in fewer and longer steps."""
        reach = self.reach(goal.references)
        factor = math.ceil(reach / COARSE_REACH)
        if reach <= LONG_REACH:
            return None
        search = LogSearch(
            coarser(self._program, factor), self._end, self._budget, self._has_unknowns
        )
        coarse_goal = goal._replace(least_steps=math.ceil(goal.least_steps / factor))
        coarse = search.of_length(coarse_goal, 4 * COARSE_REACH)
        if coarse is None or coarse.steps * factor > MAX_LOG_STEPS:
            return None
        samples = {at: np.repeat(values, factor) for at, values in coarse.samples.items()}
        delays = [least_delay(self._program, reference) for reference in goal.together]
        least = max(goal.least_steps, 1 + max(delays) if self._end == "open" else 1)
        for steps in (least, coarse.steps * factor):
            if steps <= coarse.steps * factor and self._is_met(goal, samples, steps):
                kept = {at: values[:steps] for at, values in samples.items()}
                return WitnessLog(kept, steps, coarse.is_exact, steps == least)
        return None

    def of_length(self, goal: Goal, steps: int) -> WitnessLog | None:
        """A shortest witness of at most this many steps."""
        problem = self._problem(goal, Stretch(steps, self._end), range(steps))
        is_possible = problem.solver.is_possible(list(problem.kept.values()))
        return self._shortest(problem, goal.least_steps - 1) if is_possible else None

    def _is_met(self, goal: Goal, samples: dict[int, Samples], steps: int) -> bool:
        verdicts = verdicts_on(self._program, samples, steps, self._end, goal.references)
        together = np.minimum.reduce([verdicts[reference] for reference in goal.together])
        return (
            bool((together == planes.TRUE).any())
            and all((verdicts[reference] != planes.FALSE).all() for reference in goal.never_false)
            and all((verdicts[reference] == planes.TRUE).all() for reference in goal.always_true)
        )

    def reach(self, references: Sequence[int]) -> int:
        """How many steps the bounded windows of these references span in all."""
        nodes = self._program.instructions
        spans: dict[int, int] = {}
        for i in cone(self._program, references):
            window = (
                nodes[i].bound if nodes[i].op in TEMPORAL else int(nodes[i].op in ("PREV", "SLOPE"))
            )
            below = max((spans[node_of(operand)] for operand in nodes[i].operands), default=0)
            spans[i] = below + (1 if window == UNBOUNDED else window)
        return max(spans.values())

    def _problem(self, goal: Goal, stretch: Stretch, steps: range) -> _Problem:
        """The goal, met at one of `steps`."""
        references = goal.references
        stretch = stretch._replace(has_unknowns=self._has_unknowns)
        unrolling = LogUnrolling(self._program, references, stretch, self._budget)
        script = unrolling.script
        conditions = [unrolling.in_log, *(unrolling.plane(r, SURE) for r in goal.together)]
        script.require(any_of(all_of(condition[t] for condition in conditions) for t in steps))
        script.require(unrolling.in_log[goal.least_steps - 1])
        for reference in goal.always_true:
            script.require(unrolling.throughout(reference, SURE))
        kept = {r: script.switch(unrolling.throughout(r, POSSIBLE)) for r in goal.never_false}
        ends = [script.switch(negation(is_there)) for is_there in unrolling.in_log]
        changes = (pair for signal in unrolling.inputs.values() for pair in pairwise(signal))
        steady = all_of(f"(= {a.term} {b.term})" for a, b in changes)
        wishes = [script.switch(all_of(unrolling.wishes)), script.switch(steady)]
        if not stretch.has_loose_end:
            reals = [
                n.term for signal in unrolling.inputs.values() for n in signal if n.sort == "Real"
            ]
            # Round numbers read well, and are the same as doubles.
            for divisor in _NICE_DIVISORS if len(reals) <= 50 else ():
                wishes.append(script.switch(all_of(f"(is_int (* {divisor} {x}))" for x in reals)))
        return _Problem(unrolling, script.solver(self._budget), kept, ends, wishes)

    def _shortest(self, problem: _Problem, too_short: int) -> WitnessLog:
        unrolling, solver, kept, ends, wishes = problem
        switches = list(kept.values())
        enough = unrolling.stretch.steps
        while enough - too_short > 1:
            middle = (enough + too_short) // 2
            if solver.is_possible([*switches, ends[middle]]):
                enough = middle
            else:
                too_short = middle
        switches.append(ends[enough])
        plain, steady, *round_numbers = wishes
        for switch in (plain, steady):
            if solver.attempt([*switches, switch]):
                switches.append(switch)
        for switch in round_numbers:
            if solver.attempt([*switches, switch]):
                break
        samples = {
            position: np.array(
                [
                    _double(solver.number(n.term, n.sort)) if solver.holds(n.known) else math.nan
                    for n in numbers[:enough]
                ]
            )
            for position, numbers in unrolling.inputs.items()
        }
        return WitnessLog(samples, enough, unrolling.is_exact, unrolling.is_exact)

    def _refutation(self, goal: Goal, steps: int) -> Refutation | None:
        """The goal is met neither in the first half of a log's first stretch, nor in any middle."""
        self._learn_impossible(goal.references)
        middle = steps // 2
        early = Stretch(steps, self._end, False, True, self._never_sure)
        cases = [(early._replace(has_loose_start=True), range(middle, middle + 1))]
        cases += [(early, range(middle))] if middle else []
        problems = []
        for stretch, met_at in cases:
            problem = self._problem(goal, stretch, met_at)
            if problem.solver.attempt(list(problem.kept.values()), _PROOF_EFFORT) is not False:
                return None
            problems.append(problem)
        needed = list(goal.never_false)
        for reference in goal.never_false:
            rest = [other for other in needed if other != reference]
            if all(p.solver.attempt([p.kept[r] for r in rest]) is False for p in problems):
                needed = rest
        return Refutation(needed)

    def _learn_impossible(self, references: Sequence[int]) -> None:
        """What no step can make true cannot come from beyond a loose edge either."""
        for i in cone(self._program, references):
            node = self._program.instructions[i]
            if node.op in TEMPORAL and (awaited := node.operands[-1]) not in self._asked:
                self._asked.add(awaited)
                stretch = Stretch(1, self._end, True, True, self._never_sure)
                if self._problem(Goal([awaited]), stretch, range(1)).solver.attempt([]) is False:
                    self._never_sure.add(awaited)


def _double(number: Fraction) -> float:
    """The nearest double, which past the largest is infinite."""
    if abs(number) > sys.float_info.max:
        return math.inf if number > 0 else -math.inf
    return float(number)


# Finds a smallest set of requirements of which every long enough log breaks one.

MAX_CONSISTENCY_STEPS = 2000
_LONGEST_PROOF = 16  # steps of the stretch on which something awaited is shown never to come


def contradiction(
    program: Program, references: Sequence[int], budget: Budget
) -> tuple[list[int], int]:
    """A smallest set of which one is false in every log of some length, and that length.

    Without one, the set is empty and the length is the greatest that was tried. Unknown samples
    break nothing, so they settle a conflict only if its requirements can then be true together.
    """
    conflict, steps = _conflict(program, references, budget, has_unknowns=False)
    if not conflict or all(program.instructions[i].op != "KNOWN" for i in cone(program, conflict)):
        return conflict, steps
    goal = Goal(conflict, conflict, least_steps=steps)
    if LogSearch(program, "open", budget).of_length(goal, steps) is None:
        return conflict, steps
    return _conflict(program, references, budget, has_unknowns=True)


def _conflict(
    program: Program, references: Sequence[int], budget: Budget, has_unknowns: bool
) -> tuple[list[int], int]:
    search = LogSearch(program, "open", budget, has_unknowns)
    longest = 2 * search.reach(references) + 2
    ruled_out = _awaited_in_vain(program, references, search)
    if not ruled_out and search.on_a_coarser_clock(Goal([TRUE], references, least_steps=longest)):
        return [], longest
    longest = min(longest, MAX_CONSISTENCY_STEPS)
    stretch = Stretch(longest, "open", has_unknowns=has_unknowns, doubted=ruled_out)
    unrolling = LogUnrolling(program, references, stretch, budget)
    script = unrolling.script
    script.require(unrolling.in_log[-2])
    kept = {reference: script.variable() for reference in references}
    for reference, switch in kept.items():
        script.require(f"(= {switch} {unrolling.throughout(reference, POSSIBLE)})")
    for awaited, causes in ruled_out.items():
        is_ruled_out = all_of(kept[reference] for reference in causes)
        script.require(any_of(map(negation, [is_ruled_out, unrolling.comes_later[awaited]])))
    solver = script.solver(budget)
    if solver.is_possible(list(kept.values())):
        return [], longest
    return _smallest_conflict(solver, kept), longest


def _awaited_in_vain(
    program: Program, references: Sequence[int], search: LogSearch
) -> dict[int, list[int]]:
    """What is awaited without a bound and can never come, with the references that rule it out."""
    nodes = (program.instructions[i] for i in cone(program, references))
    awaited = {n.operands[1] for n in nodes if n.op == "UNTIL" and n.bound == UNBOUNDED}
    ruled_out = {}
    for reference in sorted(awaited):
        example = search.find(Goal([reference], references), _LONGEST_PROOF)
        if isinstance(example, Refutation):
            ruled_out[reference] = example.needed
    return ruled_out


def _smallest_conflict(solver: SmtSolver, switches: dict[int, str]) -> list[int]:
    """Each log breaks some of the set, and a conflict has one of those, whatever the log.

    So the smallest set that meets all such sets so far is tried, until it is a conflict.
    """
    from pysat.examples.hitman import Hitman

    with Hitman() as hitman:
        tried: list[int] = []
        while solver.is_possible([switches[reference] for reference in tried]):
            hitman.hit([r for r, switch in switches.items() if not solver.holds(switch)])
            tried = hitman.get()
    return [reference for reference in switches if reference in tried]
