"""Checking a model's properties and analysing its faults, each within a budget."""

import pathlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Literal, TypeVar

from stethos._base.budget import Budget
from stethos._base.document import listed
from stethos._base.files import PathLike, extension
from stethos._base.notices import collected, warn
from stethos._base.outputs import together, write_whole
from stethos.errors import BudgetError, InputError
from stethos.model import TRUE, Formula, Model
from stethos.model.formats import lisp
from stethos.system import System
from stethos.system.registry import load_model
from stethos.verify import ctl as patterns
from stethos.verify.checker import CtlChecker, Path
from stethos.verify.contradictions import Contradictions
from stethos.verify.ctl import Property, Temporal, is_true, mentioned, operators, temporal
from stethos.verify.cut_sets import CutSets, cut_sets
from stethos.verify.declarations import Declarations, read_declarations
from stethos.verify.faults import Effects, Group, SingleFaults
from stethos.verify.losses import find_losses
from stethos.verify.nusmv import find_nusmv, run_nusmv
from stethos.verify.placement import Design, Need, Placement, Placer, needs_of, places_of
from stethos.verify.result import Judgement, Verification
from stethos.verify.smv import Translation
from stethos.verify.symbolic import OUT_OF_BUDGET, Fault, Symbolic
from stethos.verify.timing import TimingError
from stethos.verify.traces import Narrator, cited

BUDGET = 60.0
_SHARE = 0.75  # of what is left of a run's budget, for one check or analysis
NODES = 2**25
MIN_NODES = 100
MAX_NODES = 2**30
Result = TypeVar("Result")
Decide = Callable[[Formula, bool], bool]  # a formula, and whether one initial state is enough


class Verifier:
    """The checks and analyses of a model, or of any system that converts to one.

    `files` and `text` hold more `defverify` forms. With `standard`, the standard checks run even
    where properties are given. `run` may take `budget` seconds in all. So may each check or
    analysis that is asked for alone.
    """

    def __init__(
        self,
        model: System | PathLike,
        files: Iterable[PathLike] = (),
        *,
        text: str = "",
        standard: bool = False,
        budget: float | None = BUDGET,
        nodes: int = NODES,
    ) -> None:
        if not MIN_NODES <= nodes <= MAX_NODES:
            raise InputError(f"the node budget is from {MIN_NODES} to {MAX_NODES:,}")
        with collected() as self._warnings:
            self.model: Model = load_model(model)
            if loose := self.model.loose_inputs:
                warn(f"nothing drives, commands or observes the inputs {listed(loose)}")
        forms = [*self.model.declarations, *(f for path in files for f in read_declarations(path))]
        forms += [lisp.as_group(entry, "(defverify ...)") for entry in lisp.read(text, "<text>")]
        self.declared = Declarations(self.model, forms)
        given = self.declared.properties
        asked = given + patterns.standard(self.model) if standard or not given else given
        self.properties = list({check.name: check for check in asked}.values())
        self._budget = budget
        self._nodes = nodes
        self._faults = [
            (name, m) for name, component in self.model.components.items() for m in component.faults
        ]
        self._bdds_made: Symbolic | None = None
        self._deadline = Budget(budget)
        self._of_run: Budget | None = None

    def run(
        self,
        engine: Literal["builtin", "nusmv"] = "builtin",
        *,
        top_events: Iterable[str | Formula] = (),
        goals: Iterable[str | Formula] = (),
        faults: bool = True,
        strict: bool = False,
        design: Design = Design(),  # noqa: B008
    ) -> Verification:
        """Check every property, find cut sets and, with `faults`, analyse each single fault.

        `top_events` and `goals` add to the declared ones. With `strict`, the exit status is 1
        unless every property holds. `design` asks for further analyses.
        """
        self._of_run = Budget(self._budget)
        try:
            return self._run(engine, top_events, goals, faults, strict, design)
        finally:
            self._of_run = None

    def _share(self) -> Budget:
        return self._of_run.share(_SHARE) if self._of_run else Budget(self._budget)

    def _run(
        self,
        engine: Literal["builtin", "nusmv"],
        top_events: Iterable[str | Formula],
        goals: Iterable[str | Formula],
        faults: bool,
        strict: bool,
        design: Design,
    ) -> Verification:
        asked = [self._formula(goal) for goal in goals]
        events = [*self.declared.top_events, *map(self._formula, top_events)]
        needs = design.needs(self.model)
        places = places_of(self.model, design.places)
        verification = Verification(
            self.model.name,
            self.check(engine),
            self.state_counts(),
            [self.cut_sets(event) for event in events],
            [str(goal) for goal in [*self.declared.goals, *asked]],
            strict=strict,
            warnings=self._warnings,
        )
        if not self.consistency[0].holds:
            return verification
        if needs:
            shown = needs_of(self.model, design.detect, design.separate)
            verification = verification._replace(placement=self.placement(needs, places, shown))
        if design.tracking:
            losses = find_losses(self.model, design.limit, design.history, self._share())
            verification = verification._replace(tracking=losses)
        if not faults:
            return verification
        groups = self.ambiguity_groups()
        return verification._replace(groups=groups, effects=self.effects(asked))

    @together()
    def save_smv(self, path: PathLike) -> None:
        """Write the SMV translation, and beside it the order of its variables as .ord."""
        if extension(path) == ".ord":
            raise InputError("the variable order is written as .ord; end the name in .smv")
        translation = self.smv()
        write_whole(pathlib.Path(path).with_suffix(".ord"), translation.order())
        write_whole(path, translation.text)

    def smv(self) -> Translation:
        """The model and its properties in NuSMV's language."""
        return Translation(self.declared.watched, [(p.name, p.formula) for p in self.properties])

    @property
    def _bdds(self) -> Symbolic:
        self._bdds_made = self._bdds_made or Symbolic(self.declared.watched, self._nodes)
        self._bdds_made.deadline = self._deadline
        return self._bdds_made

    @cached_property
    def _narrator(self) -> Narrator:
        return Narrator(self.model, self.declared.watched)

    @cached_property
    def _single(self) -> SingleFaults:
        return SingleFaults(self.model, self._bdds)

    def _within_budget(
        self, job: Callable[[], Result], otherwise: Callable[[str], Result], anew: bool = True
    ) -> Result:
        self._deadline = self._share() if anew else self._deadline
        if self._bdds_made:
            self._bdds_made.deadline = self._deadline
        try:
            return self._bdds_made.collecting(job) if self._bdds_made else job()
        except OUT_OF_BUDGET as error:
            is_time = isinstance(error, BudgetError)
            reason = str(error) if is_time else f"the budget of {self._nodes:,} nodes ran out"
        if self._bdds_made and not is_time:
            self._bdds_made.manager.gc()
        return otherwise(reason)

    def state_counts(self) -> dict[str, int | None]:
        """The numbers of states, and the depth. With observers, a state includes their modes."""
        jobs = {
            "consistent": lambda: self._bdds.count(self._bdds.true),
            "reachable": lambda: self._bdds.count(self._bdds.reachable()),
            "depth": lambda: max(0, len(self._bdds.reachable_rings()) - 1),
        }
        return {name: self._within_budget(job, lambda _: None) for name, job in jobs.items()}

    @cached_property
    def consistency(self) -> list[Judgement]:
        """Whether there is an initial state, always a successor, and a state in each mode."""
        checks = {"initial state": self._starts, "successors": self._goes_on, "modes": self._modes}
        verdicts = []
        for name, check in checks.items():
            passed = Judgement(f"consistency {name}", "consistency", "holds", True)
            verdicts.append(
                self._within_budget(partial(check, passed), partial(_undecided, passed))
            )
        if verdicts[0].holds is False:
            verdicts[1] = _vacuous(verdicts[1], "the model has no initial state", None)
        return verdicts

    def _starts(self, passed: Judgement) -> Judgement:
        conflict = Contradictions(self.model, self._deadline).at_start()
        return _failed(passed, "there is no initial state", conflict) if conflict else passed

    def _modes(self, passed: Judgement) -> Judgement:
        contradictions = list(Contradictions(self.model, self._deadline).in_modes())
        if not contradictions:
            return passed
        reason = f"no state has {', or '.join(mode for mode, _ in contradictions)}"
        return _failed(
            passed,
            reason,
            list(dict.fromkeys(c for _, conflict in contradictions for c in conflict)),
        )

    def _goes_on(self, passed: Judgement) -> Judgement:
        checker = CtlChecker(self._bdds)
        formula = temporal("AG", temporal("EX", TRUE))
        if checker.holds(formula):
            return passed
        try:
            path = checker.counterexample(formula)
        except TimingError as error:
            return _failed(passed, f"no counterexample, as {error}")
        conflict = Contradictions(self.model, self._deadline).after(path.states[-1])
        failed = _failed(passed, "the last state has no successor", conflict)
        return failed._replace(trace=self._narrator.tell(path))

    def check(self, engine: Literal["builtin", "nusmv"] = "builtin") -> list[Judgement]:
        """Consistency first, which is always the built-in checker's, and then each property."""
        if engine not in ("builtin", "nusmv"):
            raise InputError(f"the engine {engine!r} is neither builtin nor nusmv")
        if engine == "nusmv" and self.model.is_timed:
            raise InputError("NuSMV would ignore the times of transitions; use the builtin engine")
        if engine == "nusmv":
            find_nusmv()
        verdicts = list(self.consistency)
        judge = self._with_nusmv() if engine == "nusmv" else self._with_bdds
        for asked in self.properties:
            passed = Judgement(
                asked.name,
                asked.kind,
                "holds",
                True,
                asked.text or str(asked.formula),
                location=asked.location,
            )
            job = partial(judge, asked, passed)
            verdicts.append(self._within_budget(job, partial(_undecided, passed)))
        return verdicts

    def _with_bdds(self, asked: Property, passed: Judgement) -> Judgement:
        checker = CtlChecker(self._bdds)
        ignores_ends = not _is_plain(asked.formula)
        return self._judge(asked, passed, checker.holds, checker.counterexample, ignores_ends)

    def _with_nusmv(self) -> Callable[[Property, Judgement], Judgement]:
        def posed(formula: Formula, one_start: bool) -> Formula:
            return ~formula if one_start else formula

        formulas = [posed(asked.formula, asked.needs_one_start) for asked in self.properties]
        formulas += [weaker for asked in self.properties for _, weaker in asked.vacuity_tests()]
        seconds = None if self._budget is None else self._share().remaining
        answers = run_nusmv(self.declared.watched, formulas, seconds)

        def decide(formula: Formula, one_start: bool) -> bool:
            if posed(formula, one_start) not in answers:
                raise BudgetError(f"the budget of {self._budget:g} s ran out")
            return answers[posed(formula, one_start)][0] != one_start

        def judge(asked: Property, passed: Judgement) -> Judgement:
            verdict = self._judge(asked, passed, decide, lambda formula: answers[formula][1], True)
            is_invariant = _is_plain(asked.formula) and operators(asked.formula) <= {"AG"}
            if verdict.holds is False and not self.consistency[1].holds and not is_invariant:
                return _undecided(passed, "NuSMV leaves out the runs that end")
            return verdict

        return judge

    def _judge(
        self,
        asked: Property,
        passed: Judgement,
        decide: Decide,
        show: Callable[[Formula], Path | None],
        ignores_ends: bool,
    ) -> Judgement:
        starts, goes_on, _ = self.consistency
        if starts.holds is False:
            return _vacuous(passed, "the model has no initial state", None)
        if not decide(asked.formula, asked.needs_one_start):
            failed = _failed(passed, "no run reaches it" if asked.needs_one_start else "")
            if asked.needs_one_start:
                return failed
            return self._within_budget(
                lambda: self._with_trace(asked, failed, show(asked.formula)),
                lambda reason: failed._replace(reason=f"no counterexample, as {reason}"),
            )
        if ignores_ends and goes_on.holds is False:
            return _vacuous(passed, "it leaves out the runs that end without a successor", None)
        if starts.holds is None or (ignores_ends and goes_on.holds is None):
            return _undecided(passed, "it may be vacuous, as consistency is undecided")
        for premise, weaker in asked.vacuity_tests():
            with suppress(TimingError):
                if decide(weaker, False):
                    return _vacuous(passed, f"it holds whatever follows from {premise}", True)
        return passed

    def _with_trace(self, asked: Property, failed: Judgement, path: Path | None) -> Judgement:
        if path is None:
            return failed
        focus = mentioned(asked.formula)
        failed = failed._replace(trace=self._narrator.tell(path, focus))
        if asked.kind not in ("disjointness", "completeness"):
            return failed
        last = path.states[-1]
        part = next(
            component
            for component in self.model.components.values()
            if component.variable == focus[0]
        )
        leaving = part.leaving(last[part.variable])
        enabled = [transition for transition in leaving if is_true(transition.guard, last)]
        how_many = "several transitions are" if enabled else "no transition is"
        reason = f"{how_many} enabled in the last state"
        guards = [cited(f"{t.name}, when {t.guard}", t.location) for t in enabled or leaving]
        return failed._replace(reason=reason, conflict=guards)

    def ambiguity_groups(self) -> list[Group] | None:
        """The single faults that no commands and readings tell apart, or None if undecided."""
        return self._within_budget(lambda: self._single.groups(self._faults), lambda _: None)

    def effects(self, goals: Iterable[str | Formula] = ()) -> list[Effects]:
        """A row for each single fault. `recoverable` is for the declared goals, and then these."""
        wanted = [*self.declared.goals, *map(self._formula, goals)]

        def row(fault: Fault) -> Effects:
            rank = self.model.components[fault[0]].faults[fault[1]]
            blank = Effects(fault, rank, recoverable=["undecided"] * len(wanted))
            if not self._deadline.remaining:
                return blank
            return self._within_budget(
                lambda: self._single.effects(fault, wanted), lambda _: blank, False
            )

        self._deadline = self._of_run or Budget(self._budget)
        return [row(fault) for fault in self._faults]

    def cut_sets(self, top_event: str | Formula) -> CutSets:
        """The least sets of faults with which the top event can be reached."""
        event = self._formula(top_event)
        return self._within_budget(
            lambda: cut_sets(self._bdds, event),
            lambda why: CutSets(str(event), None, [], reason=why),
        )

    def placement(
        self, needs: Sequence[Need], places: Sequence[str], shown: Sequence[Need] = ()
    ) -> Placement:
        """The fewest of `places` to measure so that the needs are met, and what can then go."""
        return self._within_budget(
            lambda: Placer(self.model, self._bdds).place(needs, places, shown),
            lambda _: Placement(),
        )

    def _formula(self, given: str | Formula) -> Formula:
        return self.declared.formula(given) if isinstance(given, str) else given


def _is_plain(formula: Formula) -> bool:
    """Whether it only asks what can be reached, so that runs that end count too."""
    if isinstance(formula, Temporal) and formula.op == "AG":
        formula = formula.operands[0]
    return operators(formula) <= {"EF", "EU", "recoverable"}


def _undecided(verdict: Judgement, reason: str) -> Judgement:
    return verdict._replace(status="undecided", holds=None, reason=reason)


def _vacuous(verdict: Judgement, reason: str, holds: bool | None) -> Judgement:
    return verdict._replace(status="vacuous", holds=holds, reason=reason)


def _failed(verdict: Judgement, reason: str, conflict: Sequence[str] = ()) -> Judgement:
    return verdict._replace(status="fails", holds=False, reason=reason, conflict=conflict)
