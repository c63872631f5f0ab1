"""The questions that are asked of each requirement, and of all together."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from stethos._base.budget import Budget
from stethos._base.document import listed
from stethos.errors import BudgetError, Location
from stethos.monitor import Monitor
from stethos.monitor.engine.batch import End
from stethos.runtime.program import TRUE, UNBOUNDED, WARN_SUFFIX, Requirement, opposite
from stethos.verify.requirements.examples import Example, confirmed, free_signals
from stethos.verify.requirements.search import (
    Goal,
    LogSearch,
    Refutation,
    WitnessLog,
    contradiction,
)
from stethos.verify.result import Judgement, Status

Finding = tuple[Status, str, list[str]]
"""A check's status, its reason, and the requirements at fault."""

_SHARE = 0.5  # of what is left of the budget: the most for one check
_SHARE_FOR_ADVICE = 0.25  # of a check's time, for the searches that set no exit status
_HOLDS: Finding = ("holds", "", [])


class Checks:
    """The checks share `budget` seconds. `is_invariant` asks a requirement to hold always."""

    def __init__(self, monitor: Monitor, end: End, budget: float, is_invariant: bool) -> None:
        self.examples: list[Example] = []
        self.warnings: list[str] = []
        self._monitor = monitor
        self._program = program = monitor.program
        self._end: End = end
        self._whole = Budget(budget)
        self._budget = self._whole  # of the check that is under way
        self._is_invariant = is_invariant
        pairs = zip(program.requirements, program.outputs, strict=False)
        self._outputs = {r.name: out for r, out in pairs if not r.name.endswith(WARN_SUFFIX)}
        self._requirements = {r.name: r for r in program.requirements if r.name in self._outputs}

    def verdicts(self) -> Iterator[Judgement]:
        """Those of each requirement alone, and then those of the sound ones together."""
        sound = []
        for index, requirement in enumerate(self._requirements.values()):
            checked = [
                self._verdict(index, "can hold", partial(self._can_hold, requirement)),
                self._verdict(index, "can fail", partial(self._can_fail, requirement)),
            ]
            yield from checked
            if (
                all(verdict.status != "fails" for verdict in checked)
                and not requirement.is_unreadable
            ):
                sound.append(requirement.name)
        contradictory: set[str] = set()
        for verdict in self._consistency(sound):
            contradictory.update(verdict.conflict)
            yield verdict
        sound = [name for name in sound if name not in contradictory]
        for index, requirement in enumerate(self._requirements.values()):
            others = self._related(requirement.name, sound) if requirement.name in sound else []
            if requirement.premise is not None:
                check = partial(self._can_be_triggered, requirement, others)
                yield self._verdict(index, "can be triggered", check)
            if others:
                check = partial(self._is_needed, requirement, others)
                yield self._verdict(index, "is needed", check)

    def _verdict(self, index: int, kind: str, check: Callable[[], Finding]) -> Judgement:
        requirement, *later = list(self._requirements.values())[index:]
        self._budget = self._whole.share(_SHARE / (1 + len(later)))
        status, reason, conflict = _within_budget(check)
        holds = None if status == "undecided" else status == "holds"
        where = Location(self._program.source, requirement.line)
        name = f"{requirement.name} {kind}"
        return Judgement(name, kind, status, holds, requirement.text, reason, conflict, None, where)

    def _end_of(self, name: str, usual: End | None = None) -> End:
        """What waits for the end of the mission is judged there."""
        waits = self._program.lookahead(self._outputs[name]) >= UNBOUNDED
        return "finite" if waits else usual or self._end

    def _joint_search(self, name: str) -> LogSearch:
        """Windows that are cut off at a log's last step would set sound requirements at odds."""
        budget = self._budget.share(_SHARE_FOR_ADVICE)
        return LogSearch(self._program, self._end_of(name, "open"), budget)

    def _search(self, name: str, end: End | None = None) -> LogSearch:
        return LogSearch(self._program, end or self._end_of(name), self._budget)

    def _can_hold(self, requirement: Requirement) -> Finding:
        name = requirement.name
        output = self._outputs[name]
        if requirement.is_unreadable:
            return "undecided", requirement.title, []
        search = self._search(name)
        if isinstance(search.find(Goal([output])), Refutation):
            return "fails", "no log makes it true at any step", []
        has_passing_log = self._find_passing_log(requirement, search.reach([output]))
        is_shown = any(example.requirement == name for example in self.examples)
        holds = self._unless_free([name], is_shown, _HOLDS)
        # A log that ends early may pass where no longer one could.
        if (has_passing_log and not search.reach([output])) or not self._is_invariant:
            return holds
        with suppress(BudgetError):
            conflict, steps = contradiction(self._program, [output], self._budget)
            if conflict:
                return "fails", f"it can hold at a step, but no log of {steps:,} steps keeps it", []
        return holds

    def _unless_free(self, names: list[str], is_confirmed: bool, finding: Finding) -> Finding:
        """A free signal may take values that no log gives it, so only the monitor's word counts."""
        free = self._free_in(names)
        if is_confirmed or not free:
            return finding
        return "undecided", f"the monitor confirms no log, and {listed(free)} may be anything", []

    def _free_in(self, names: list[str]) -> list[str]:
        return free_signals(self._program, [self._outputs[name] for name in names])

    def _find_passing_log(self, requirement: Requirement, reach: int) -> bool:
        """One on which it is put to the test and passes or, failing that, is never false."""
        name = requirement.name
        outputs = self._program.outputs
        output = self._outputs[name]
        premise = [] if requirement.premise is None else [outputs[requirement.premise]]
        settled = output if requirement.settled is None else outputs[requirement.settled]
        never_false = Goal([output, *premise], [output])
        passing = never_false._replace(always_true=[settled])
        attempts: list[tuple[Goal, End]] = [(passing, self._end_of(name))]
        if self._program.lookahead(output):
            attempts += [(passing, "finite"), (never_false, "open")]
        for goal, end in attempts:
            with suppress(BudgetError):
                witness = self._search(name, end).find(goal, 2 * reach + 2)
                if isinstance(witness, WitnessLog):
                    self._keep(name, "passing", "can hold", witness, end)
                    return True
        return False

    def _can_fail(self, requirement: Requirement) -> Finding:
        name = requirement.name
        if requirement.is_unreadable:
            return "undecided", requirement.title, []
        witness = self._search(name).find(Goal([opposite(self._outputs[name])]))
        if not isinstance(witness, WitnessLog):
            return "fails", "no log makes it false, so it checks nothing", []
        is_shown = self._keep(name, "failing", "can fail", witness, self._end_of(name))
        return self._unless_free([name], is_shown, _HOLDS)

    def _keep(self, name: str, kind: str, shown: str, witness: WitnessLog, end: End) -> bool:
        if log := confirmed(self._monitor, [name], witness, end, is_failing=kind == "failing"):
            self.examples.append(Example(name, kind, f"{name} {shown}", log))
        else:
            self.warnings.append(f"{name} has no {kind} log that the monitor confirms")
        return log is not None

    def _can_be_triggered(self, requirement: Requirement, others: list[str]) -> Finding:
        assert requirement.premise is not None
        name = requirement.name
        premise = self._program.outputs[requirement.premise]
        if isinstance(self._search(name).find(Goal([premise])), Refutation):
            return "fails", "its premise can never hold", []
        kept = [self._outputs[other] for other in others]
        goal = Goal([premise, self._outputs[name]], kept)
        example = None
        with suppress(BudgetError):
            example = self._joint_search(name).find(goal) if others else None
        if not isinstance(example, Refutation):
            return _HOLDS
        names = self._names(example.needed, others)
        broken = " or ".join([name, *names])
        return "vacuous", f"whenever its premise holds, {broken} fails", names

    def _is_needed(self, requirement: Requirement, others: list[str]) -> Finding:
        name = requirement.name
        if requirement.level == "fail":
            others = [other for other in others if self._requirements[other].level == "fail"]
        kept = [self._outputs[other] for other in others]
        example = self._joint_search(name).find(Goal([opposite(self._outputs[name])], kept))
        if not isinstance(example, Refutation):
            return _HOLDS
        names = self._names(example.needed, others)
        return "vacuous", f"it is implied by {' and '.join(names)}", names

    def _consistency(self, names: list[str]) -> Iterator[Judgement]:
        """A verdict for each contradiction, the smallest first, or else one that there is none."""
        is_first = True
        while names[1:]:
            self._budget = self._whole.share(_SHARE)
            status, reason, conflict = _within_budget(partial(self._are_consistent, names))
            holds = None if status == "undecided" else status == "holds"
            subject = " and ".join(conflict) or "the requirements"
            if is_first or status != "holds":
                yield Judgement(f"{subject} agree", "agree", status, holds, "", reason, conflict)
            if not conflict:
                return
            is_first = False
            names = [name for name in names if name not in conflict]

    def _are_consistent(self, names: list[str]) -> Finding:
        references = list(dict.fromkeys(self._outputs[name] for name in names))
        conflict, steps = contradiction(self._program, references, self._budget)
        if not conflict:
            is_shown = bool(self._free_in(names)) and self._pass_together(names, steps)
            finding: Finding = ("holds", f"a log of {steps:,} steps breaks none", [])
            return self._unless_free(names, is_shown, finding)
        reason = "they contradict each other: every long enough log breaks one"
        return "fails", reason, self._names(conflict, names)

    def _pass_together(self, names: list[str], steps: int) -> bool:
        """Whether the monitor confirms a log that breaks none of these."""
        references = [self._outputs[name] for name in names]
        search = LogSearch(self._program, "open", self._budget, has_unknowns=False)
        goal = Goal([TRUE], references, least_steps=steps)
        witness = search.on_a_coarser_clock(goal) or search.of_length(goal, steps)
        return bool(witness and confirmed(self._monitor, names, witness, "open", is_failing=False))

    def _names(self, references: list[int], among: list[str]) -> list[str]:
        by_reference = {self._outputs[name]: name for name in reversed(among)}
        return [by_reference[reference] for reference in dict.fromkeys(references)]

    def _related(self, name: str, among: list[str]) -> list[str]:
        """The other requirements that share an input with this one, or with one that does."""
        inputs = set(self._requirements[name].inputs)
        related: list[str] = []
        while True:
            sharing = [n for n in among if inputs.intersection(self._requirements[n].inputs)]
            if sharing == related:
                return [other for other in related if other != name]
            related = sharing
            inputs.update(*(self._requirements[other].inputs for other in related))


def _within_budget(check: Callable[[], Finding]) -> Finding:
    try:
        return check()
    except BudgetError as error:
        return "undecided", error.cause, []
