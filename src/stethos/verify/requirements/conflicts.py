"""Finds a smallest set of requirements of which every long enough log breaks one."""

from collections.abc import Sequence

from stethos._base.budget import Budget
from stethos.runtime.program import TRUE, UNBOUNDED, Program
from stethos.verify.requirements.script import SmtSolver, all_of, any_of, negation
from stethos.verify.requirements.search import Goal, LogSearch, Refutation
from stethos.verify.requirements.unrolling import POSSIBLE, LogUnrolling, Stretch, cone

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
        found = search.find(Goal([reference], references), _LONGEST_PROOF)
        if isinstance(found, Refutation):
            ruled_out[reference] = found.needed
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
