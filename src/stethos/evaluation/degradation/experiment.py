"""`degrade`: a whole study, from a system and its cases to the curves and their comparison."""

import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

from stethos._base.budget import Budget
from stethos._base.files import PathLike
from stethos._base.notices import collected, warn
from stethos._base.options import is_in_memory, one_or_several, option, refuse_given
from stethos.diagnosis.scenarios import Tolerances
from stethos.errors import InputError, NoEvidenceError
from stethos.evaluation.degradation import study
from stethos.evaluation.degradation.background import Background
from stethos.evaluation.degradation.of_rules import Analysis, RuleTrials, analyse
from stethos.evaluation.degradation.of_systems import SystemTrials
from stethos.evaluation.degradation.study import KnowledgeEffect, effects_of
from stethos.evaluation.outcome import check_faults, files_in
from stethos.evaluation.recorded import recorded
from stethos.parallel import Workers
from stethos.rules import Case, RuleBase, read_cases
from stethos.system import Diagnoser, Scenario, System
from stethos.system.registry import load_system
from stethos.trace.formats import TABLES

LEVELS = (0, 0.1, 0.2, 0.3, 0.5, 0.7)
SIMULATED = 20
RULE_REPEATS = 30
SYSTEM_REPEATS = 3
MAX_RANKED = 15
MAX_REJECTED_NAMED = 20
SUGGESTED = "suggested"


class Degradation(NamedTuple):
    """A degradation study, with its rival's and its analyses."""

    studies: list[study.Study]  # the diagnoser's, and then the rival's if there is one
    comparison: study.Comparison | None
    analysis: Analysis | None  # of a rule base and its cases
    rejected: list[str]  # the cases that the rule base cannot read
    importance: dict[str, list[tuple[str, float]]]  # of "inputs" and "knowledge": quality lost
    warnings: list[str]
    background: Sequence[KnowledgeEffect] = ()  # of each kind of background knowledge

    @property
    def exit_status(self) -> int:
        """Always 0, since a study finds no fault."""
        return 0

    def to_json(self) -> dict[str, Any]:
        """What `stethos degrade --json` prints."""
        document = self.studies[0].to_json() | {"warnings": self.warnings}
        if self.analysis:
            document.update(analysis=self.analysis.to_json(), rejected=self.rejected)
        if self.comparison:
            document.update(against=self.studies[1].to_json(), comparison=self.comparison._asdict())
        if self.importance:
            document.update(importance=self.importance)
        if self.background:
            document.update(background=[effect._asdict() for effect in self.background])
        return document


def degrade(
    system: System | PathLike,
    cases: PathLike | Iterable[PathLike | Case | Scenario] = (),
    *,
    test: str = "delete-inputs",
    levels: Sequence[float] = LEVELS,
    repeats: int | None = None,
    seed: int = 0,
    floor: float | None = None,
    diagnoser: str | Callable[..., Diagnoser] = "default",
    against: Any = None,
    count: int | None = None,
    budget: float | None = None,
    answer_budget: float | None = None,
    background: Background | PathLike | None = None,
    protect: Sequence[str] = (),
    dialog: bool = False,
    solution_column: str | None = None,
    rank: bool | None = False,
    jobs: int = 1,
    scheduler: str | None = None,
    monitor: PathLike | None = None,
    rank_background: bool = False,
) -> Degradation:
    """Measure how a diagnoser's answers decay as a growing share of its inputs or knowledge goes.

    Args:
        system: A system, its file, or a built-in name such as "adapt-lite".
        cases: Cases or scenarios, or their files. Without any, scenarios are simulated.
        test: "delete-inputs", "change-inputs", "noisy-inputs", "delete-knowledge" or
            "change-knowledge".
        levels: The shares to corrupt, from 0 to 1.
        repeats: How often each level is run. By default, 30 times for a rule base, and otherwise 3.
        seed: That of the corruptions and of the simulation.
        floor: The quality, from 0 to 1, below which the study stops.
        diagnoser: The engine, as for `diagnose`.
        against: A rival rule base or diagnoser, which meets the same corruptions.
        count: How many scenarios to simulate, by default 20.
        budget: The seconds for the whole study. After them, `BudgetError` is raised.
        answer_budget: The seconds for one answer.
        background: What is known of how inputs go wrong, or its file.
        protect: The inputs that are never corrupted. "suggested" takes the analysis's.
        dialog: Whether a rule base gets only the answers that it would ask for.
        solution_column: The cases' column of solutions, where it is not found.
        rank: Whether each input and piece of knowledge is also dropped alone. None does so for a
            rule base only, where it is quick.
        jobs: How many cores to use on this machine.
        scheduler: The address of a Dask scheduler, whose workers are used instead.
        monitor: As for `diagnose`.
        rank_background: Whether to repeat the study with and without each kind of background
            knowledge.

    Returns:
        The quality at each level, and the comparison and rankings that were asked for.

    For example, `stethos.degrade("pump.rules", "cases.csv").studies[0].levels`.
    """
    sources, protect = one_or_several(cases), one_or_several(protect)
    deadline = Budget(budget, clock=time.time)  # a clock that all workers share
    analysis = None
    rejected = []
    contestants: Sequence[RuleTrials | SystemTrials]
    with collected() as warnings:
        system = load_system(system)
        known = _background(background, protect)
        if isinstance(system, RuleBase):
            if diagnoser not in ("default", "rules"):
                raise InputError(
                    f"a rule base is its own diagnoser; leave out {option('diagnoser')}"
                )
            unused = {"count": count, "answer_budget": answer_budget, "monitor": monitor}
            refuse_given(unused, "a rule base")
            given = _cases(system, sources, solution_column)
            if SUGGESTED in protect:
                known = _background(known, analyse(system, given).suggested_protected)
            trials = RuleTrials(system, given, known, dialog)
            contestants = [trials]
            if against:
                rival = _rule_base(against)
                warn(*rival.parts.warnings)
                contestants = [trials, trials.for_rival(rival)]
            analysis = analyse(system, trials.cases)
            rejected = trials.rejected
            warn(*system.parts.warnings, *analysis.warnings, *_left_out(rejected))
        elif dialog or solution_column or SUGGESTED in protect:
            raise InputError(
                f"{option('dialog')}, {option('solution_column')} and "
                f"{option('protect', 'suggested')} need a rule base"
            )
        else:
            if sources:
                refuse_given({"count": count}, "recorded runs")
                scenarios = _scenarios(system, sources, monitor)
            else:
                refuse_given({"monitor": monitor}, "simulated runs")
                scenarios = list(system.scenarios(count or SIMULATED, seed))
            engines = filter(None, [diagnoser, against])
            system = Tolerances().system_for(system, scenarios[0])
            contestants = [
                SystemTrials(system, scenarios, engine, known, answer_budget, deadline)
                for engine in engines
            ]
    if repeats is None:
        repeats = RULE_REPEATS if analysis else SYSTEM_REPEATS
    if rank_background:
        _check_rankable(known, test, levels)
    workers = Workers(jobs, scheduler)
    run_study = partial(
        study.run_study, repeats=repeats, seed=seed, workers=workers, deadline=deadline
    )
    studies = [run_study(contestant, test, levels, floor=floor) for contestant in contestants]
    importance = {}
    if rank or (rank is None and analysis):
        inputs, knowledge = contestants[0].importance()
        importance = {"inputs": _ranked(inputs), "knowledge": _ranked(knowledge)}
    comparison = study.compare(*studies) if against else None

    def study_with(knowledge: Background) -> study.Study:
        reached = [level.level for level in studies[0].levels if level.level] or levels
        informed = contestants[0].with_background(knowledge)
        return run_study(informed, test, reached)

    effects = effects_of(known, study_with) if rank_background else []
    return Degradation(studies, comparison, analysis, rejected, importance, warnings, effects)


def _check_rankable(background: Background, test: str, levels: Sequence[float]) -> None:
    if not any(background):
        raise InputError(
            "there is no background knowledge to rank; "
            f"give {option('background')} or {option('protect')}"
        )
    if test.endswith("knowledge") or not any(levels):
        raise InputError("background knowledge matters only to a test of inputs, above level 0")


def _background(given: Background | PathLike | None, protect: Sequence[str]) -> Background:
    if not isinstance(given, Background):
        given = Background.from_file(given) if given else Background()
    named = [name for name in protect if name != SUGGESTED]
    return given._replace(protected=[*given.protected, *named])


def _rule_base(given: RuleBase | PathLike) -> RuleBase:
    return given if isinstance(given, RuleBase) else RuleBase.from_file(given)


def _cases(base: RuleBase, sources: Sequence[Any], solution_column: str | None) -> list[Case]:
    if not sources:
        raise InputError("a rule base needs a file of cases")
    cases: list[Case] = []
    for source in sources:
        is_read = isinstance(source, Case)
        cases += [source] if is_read else read_cases(source, base.questions, solution_column)
    if not any(value is not None for case in cases for value in case.findings.values()):
        raise NoEvidenceError("no case has a finding")
    return cases


def _left_out(rejected: list[str]) -> list[str]:
    notices = [f"a case is left out: {reason}" for reason in rejected[:MAX_REJECTED_NAMED]]
    if len(rejected) > MAX_REJECTED_NAMED:
        notices.append(f"{len(rejected)} cases are left out in all")
    return notices


def _scenarios(system: System, sources: Sequence[Any], monitor: PathLike | None) -> list[Scenario]:
    scenarios = []
    for source in sources:
        if isinstance(source, Scenario):
            check_faults(source.faults, system, source.name)
            scenarios.append(source)
        elif is_in_memory(source):
            scenarios.append(recorded(system, source, monitor))
        else:
            paths = files_in(source, ".scn", TABLES)
            scenarios += [recorded(system, path, monitor) for path in paths]
    if scenarios and not any(scenario.faults for scenario in scenarios):
        warn(
            "no scenario names an injected fault, so every detection counts as a false alarm; "
            "a .scn file can name one, and so can a table's column `fault`"
        )
    return scenarios


def _ranked(losses: dict[str, float]) -> list[tuple[str, float]]:
    """What costs the most quality, the worst first."""
    real = [(name, loss) for name, loss in losses.items() if loss > 1e-12]
    return sorted(real, key=lambda pair: -pair[1])[:MAX_RANKED]
