"""`bench` and `score`, and their results."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from stethos._base.budget import Budget
from stethos._base.files import PathLike, extension, naming
from stethos._base.notices import collected
from stethos._base.options import applicable, is_in_memory, one_or_several, option, refuse_given
from stethos._base.outputs import check_not_input, protect
from stethos._base.status import exit_status
from stethos.errors import BudgetError, InputError
from stethos.evaluation.campaign import Campaign, Suite
from stethos.evaluation.campaign_file import read_campaign
from stethos.evaluation.harness.algorithm import Algorithm, Settings, speed_of
from stethos.evaluation.metrics import Scores, score_system
from stethos.evaluation.outcome import ScoredRun, score_files
from stethos.evaluation.summary import Standing, exporter, leaderboard
from stethos.evaluation.use_case import UseCase
from stethos.parallel import Workers
from stethos.system import System
from stethos.system.registry import BUILT_IN
from stethos.trace import LOG_KINDS, kind_of

MAX_FAILURES_NAMED = 10
MAX_QUOTED = 200
_OF_SUITES = ("count", "seed", "monitor", "settle", "misread")


class Benchmark(NamedTuple):
    """The outcomes of a campaign, ranked: `Benchmark(campaign.run())`."""

    outcomes: list[ScoredRun]
    notices: Sequence[str] = ()  # from reading the scenarios

    @property
    def leaderboard(self) -> list[Standing]:
        """Each algorithm's standing on each system, the best first."""
        return leaderboard(self.outcomes)

    @property
    def warnings(self) -> list[str]:
        """The runs that failed, and those scored on only some of their candidates."""
        failed = [outcome for outcome in self.outcomes if outcome.failure]
        warnings = [*self.notices, *map(_failure, failed[:MAX_FAILURES_NAMED])]
        if len(failed) > MAX_FAILURES_NAMED:
            warnings.append(f"{len(failed) - MAX_FAILURES_NAMED} more runs failed")
        if cut := sum(outcome.is_cut for outcome in self.outcomes):
            warnings.append(
                f"{cut} runs are scored on their first candidates, up to {option('limit')}"
            )
        return warnings

    @property
    def exit_status(self) -> int:
        """A run that fails is a score. It is 3 if every run on a system failed, and else 0."""
        systems = {outcome.system for outcome in self.outcomes}
        answered = {outcome.system for outcome in self.outcomes if outcome.failure is None}
        return exit_status(has_finding=False, is_covered=bool(systems) and answered == systems)

    def to_json(self) -> dict[str, Any]:
        """What `stethos bench --json` prints."""
        return {
            "leaderboard": [standing.to_json() for standing in self.leaderboard],
            "runs": [outcome.to_json() for outcome in self.outcomes],
            "warnings": self.warnings,
        }


class Scoring(Benchmark):
    """The outcomes of result files, taken together: `Scoring(score_files(system, paths))`."""

    @property
    def system(self) -> Scores:
        """DXF's metrics over all the scenarios."""
        return score_system([outcome.scores for outcome in self.outcomes])

    @property
    def warnings(self) -> list[str]:
        """A benchmark's, and one if the files are of several algorithms."""
        algorithms = {outcome.algorithm for outcome in self.outcomes}
        if len(algorithms) < 2:
            return super().warnings
        return [*super().warnings, f"the system's scores mix {len(algorithms)} algorithms"]

    def to_json(self) -> dict[str, Any]:
        """What `stethos score --json` prints."""
        return {
            "scenarios": [outcome.to_json() for outcome in self.outcomes],
            "system": self.system,
            "warnings": self.warnings,
        }


def _failure(outcome: ScoredRun) -> str:
    text = f"{outcome.algorithm or 'the algorithm'} failed {outcome.scenario}: {outcome.failure}"
    last_line = outcome.output.strip().rpartition("\n")[2][-MAX_QUOTED:]
    return f"{text} (its output ends: {last_line})" if last_line else text


def bench(
    *targets: Any,
    diagnosers: Sequence[Algorithm | str] = (),
    programs: Sequence[str] = (),
    folder: PathLike | None = None,
    clock: str | None = None,
    weights: str | None = None,
    costs: str | None = None,
    budget: float | None = None,
    answer_budget: float | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    export: Sequence[PathLike] = (),
    progress: Callable[[Iterable[Any], int], Iterable[Any]] | None = None,
    **options: Any,
) -> Benchmark:
    """Run diagnostic algorithms under identical conditions, and rank them.

    Args:
        targets: Systems, each followed by its scenarios (files, folders or data frames) unless they
            are to be simulated. Or one campaign file.
        diagnosers: Each an `Algorithm`, or "[NAME=]DIAGNOSER". Without any, the system's own runs.
        programs: Each "[NAME=]COMMAND", of a program that speaks DXF's protocol.
        folder: Where each result is saved, and from where the campaign resumes.
        clock: "lockstep", "real", or a speed such as "20x".
        weights: A use case to rank for, or weights such as "fd=3,da=1".
        costs: Those of a recovery, as in "test=1,replace=5".
        budget: The seconds for the whole campaign. After them, `BudgetError` is raised.
        answer_budget: The seconds for one answer of a Python diagnoser.
        jobs: How many processes share the runs.
        scheduler: The address of a Dask cluster to run on instead.
        export: Files for each run's scores, as .csv or .parquet.
        progress: Wraps the loop over the runs, given their number.
        options: Fields of `Suite` and of `Settings`, such as `count` or `limit`.

    Returns:
        Each run's scores, and the leaderboard.

    >>> [standing.algorithm for standing in bench("adapt-lite", count=1).leaderboard]
    ['default']
    """
    deadline = Budget(budget, clock=time.time)  # a clock that all workers share
    if answer_budget is not None and answer_budget <= 0:
        raise InputError(f"{option('answer_budget')} must be above 0")
    targets = tuple(chain.from_iterable(map(one_or_several, targets)))
    export = one_or_several(export)
    save = exporter(export)
    algorithms = _algorithms(one_or_several(diagnosers), one_or_several(programs))
    if targets and extension(targets[0]) == ".toml":
        if len(targets) > 1 or algorithms:
            raise InputError("a campaign file names its own systems and algorithms")
        campaign = read_campaign(str(targets[0]))
    else:
        campaign = Campaign(algorithms or ["default"], _suites(targets))
    of_suites = _given(**{name: options.pop(name, None) for name in _OF_SUITES})
    if all(suite.files for suite in campaign.suites):
        refuse_given({name: of_suites.get(name) for name in ("count", "seed")}, "recorded runs")
    elif not any(suite.files for suite in campaign.suites):
        refuse_given({"monitor": of_suites.get("monitor")}, "simulated runs")
    settings = applicable(options | {"budget": answer_budget}, Settings, "a benchmark")
    settings |= {"speed": speed_of(clock)} if clock else {}
    campaign.suites = [replace(suite, **of_suites) for suite in campaign.suites]
    campaign.settings = replace(campaign.settings, **settings)
    campaign.use_case = campaign.use_case.overridden(weights, costs)
    campaign.folder = folder or campaign.folder
    campaign.deadline = deadline
    scenarios = [file for suite in campaign.suites for file in suite.paths()]
    protect(scenarios)
    for path in export:
        check_not_input(path, scenarios)
    with collected() as notices:
        running = campaign.outcomes(Workers(jobs, scheduler, isolated=campaign.has_outside_code))
        outcomes: list[ScoredRun] = []
        try:
            outcomes.extend(progress(running, len(campaign)) if progress else running)
        except BudgetError as error:
            cause = f"{error} after {len(outcomes):,} of {len(campaign):,} runs"
            raise BudgetError(f"{cause}; that of one answer is {option('answer_budget')}") from None
    save(outcomes)
    return Benchmark(outcomes, notices)


def score(
    system: System | PathLike,
    results: PathLike | Iterable[PathLike],
    *,
    weights: str | None = None,
    costs: str | None = None,
    export: Sequence[PathLike] = (),
) -> Scoring:
    """Compute DXF's metrics from saved results.

    Args:
        system: A DXF catalog, a model or a built-in system's name.
        results: Result files, or folders of them.
        weights: As for `bench`.
        costs: As for `bench`.
        export: As for `bench`.

    Returns:
        Each scenario's scores, and the system's.

    For example, `stethos.score("cooler.mpl", "results/livingstone").system["utl"]`.
    """
    save = exporter(one_or_several(export))
    use_case = UseCase().overridden(weights, costs)
    with collected() as notices:
        outcomes = score_files(system, one_or_several(results), use_case)
    scoring = Scoring(outcomes, notices)
    save(scoring.outcomes)
    return scoring


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _algorithms(diagnosers: Sequence[Algorithm | str], programs: Sequence[str]) -> list[Algorithm]:
    algorithms = []
    for given in diagnosers:
        if isinstance(given, Algorithm):
            algorithms.append(given)
        else:
            algorithms += [Algorithm(*_named(name.strip())) for name in given.split(",")]
    return algorithms + [Algorithm.program(*_named(program)) for program in programs]


def _named(text: str) -> tuple[str, str]:
    name, _, rest = text.partition("=")
    if rest and name and " " not in name:
        return name, rest
    return " ".join(word.rpartition("/")[2] for word in text.split())[:60], text


def _is_run(target: Any) -> bool:
    """Whether it is a recorded run or a folder of them, and so no system."""
    if is_in_memory(target):
        return True
    with naming(target):
        is_folder = str(target) not in BUILT_IN and Path(target).is_dir()
        return is_folder or extension(target) == ".scr" or kind_of(target) in LOG_KINDS


def _suites(targets: Sequence[Any]) -> list[Suite]:
    suites: list[tuple[System | str, list[Any]]] = []
    for given in targets:
        if isinstance(given, System):
            suites.append((given, []))
            continue
        if not _is_run(given):
            suites.append((str(given), []))
        elif suites:
            suites[-1][1].append(given)
        else:
            example = "" if is_in_memory(given) else f", such as {given}"
            raise InputError(f"name the system before its scenarios{example}")
    return [Suite(system, files) for system, files in suites]
