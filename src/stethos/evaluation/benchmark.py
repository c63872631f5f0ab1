"""The results of `bench` and `score`."""

from typing import Any, NamedTuple

from stethos._base.status import exit_status
from stethos.evaluation.metrics import Scores, score_system
from stethos.evaluation.outcome import Outcome
from stethos.evaluation.summary import Standing, leaderboard

MAX_FAILURES_NAMED = 10
MAX_QUOTED = 200


class Benchmark(NamedTuple):
    """The outcomes of a campaign, ranked: `Benchmark(campaign.run())`."""

    outcomes: list[Outcome]

    @property
    def leaderboard(self) -> list[Standing]:
        """Each algorithm's standing on each system, the best first."""
        return leaderboard(self.outcomes)

    @property
    def warnings(self) -> list[str]:
        """The runs that failed, and those scored on only some of their candidates."""
        failed = [outcome for outcome in self.outcomes if outcome.failure]
        warnings = [_failure(outcome) for outcome in failed[:MAX_FAILURES_NAMED]]
        if len(failed) > MAX_FAILURES_NAMED:
            warnings.append(f"{len(failed) - MAX_FAILURES_NAMED} more runs failed")
        if cut := sum(outcome.is_cut for outcome in self.outcomes):
            warnings.append(
                f"{cut} runs are scored on their first candidates only; see bench --limit"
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
        }


def _failure(outcome: Outcome) -> str:
    text = f"{outcome.algorithm or 'the algorithm'} failed {outcome.scenario}: {outcome.failure}"
    last_line = outcome.output.strip().rpartition("\n")[2][-MAX_QUOTED:]
    return f"{text} (its output ends: {last_line})" if last_line else text
