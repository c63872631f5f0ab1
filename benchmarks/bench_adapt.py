"""Diagnosers on ADAPT: accuracy on simulated and on real runs, and CPU time.

Arguments choose the studies: a system's name for its default diagnoser, and `all` for the ranking.
"""

import statistics
import sys

from measuring import DATA, report

from stethos.evaluation import Campaign, Suite, score_system
from stethos.evaluation.summary import leaderboard
from stethos.plant.steady import Causes
from stethos.system.registry import load_system

SEED = 2026  # the diagnosers were tuned on seeds below 100
SUITES = {"adapt-lite": (1000, 0.98, 0.985), "adapt": (300, 0.98, 0.93)}

RANKED_RUNS = 100


def simulated(name: str, count: int, accuracy: float, utility: float) -> None:
    outcomes = Campaign(["default"], [Suite(name, count=count, seed=SEED)]).run()
    [standing] = leaderboard(outcomes)
    for metric, least in [("da", accuracy), ("utl", utility)]:
        low, high = standing.interval(metric)
        what = f"{name}, {count} simulated runs: {metric} (95%: {low:.4f} to {high:.4f})"
        report(what, standing.scores[metric], "", least=least)
    alike = look_alikes(name)
    lost = [1 - o.scores["utl"] for o in outcomes if any(f[1:3] in alike for f in o.faults)]
    if name == "adapt-lite":
        report("  utility lost on faults that give equal readings", sum(lost) / count, "")
    report("  time to detect", standing.scores["fd"] / 1000, "s")
    seconds = [each.scores["cpu"] / 1000 for each in outcomes]
    report("  CPU time for a four-minute run, median", statistics.median(seconds), "s", most=1)
    report("  and the worst", max(seconds), "s", most=1)


def look_alikes(name: str) -> set[tuple[str, str]]:
    """The faults whose steady readings equal another's, in the system as it starts."""
    plant = load_system(name)
    breaks = Causes(plant).breaks
    values = plant.network.nominal[:, None].repeat(len(breaks), axis=1)
    for column, each in enumerate(breaks):
        values[each.row, column] = each.value
    readings = [tuple(each) for each in plant.network.readings(values).T.round(3)]
    return {
        (each.component, *each.priors)
        for each, own in zip(breaks, readings, strict=True)
        if readings.count(own) > 1
    }


def real() -> None:
    outcomes = Campaign(["default"], [Suite("adapt-lite", [DATA / "adapt"])]).run()
    scores = score_system([each.scores for each in outcomes])
    report("adapt-lite, 5 real runs: da", scores["da"], "", least=1)
    report("adapt-lite, 5 real runs: utl", scores["utl"], "")
    report("  time to detect", scores["fd"] / 1000, "s")


def ranked(title: str, suite: Suite) -> None:
    """Every diagnoser on one suite, as `bench -a all` runs them."""
    outcomes = Campaign(["all"], [suite]).run()
    print(f"{title}: early alarms, misses, seconds to detect, utl, utl_component, CPU seconds")
    for standing in leaderboard(outcomes):
        scores = standing.scores
        own = [outcome.scores for outcome in outcomes if outcome.algorithm == standing.algorithm]
        low, high = standing.interval("utl")
        print(
            f"  {standing.algorithm:12}",
            sum(run["fp"] for run in own),
            sum(run["fn"] for run in own),
            f"{scores['fd'] / 1000:.1f}",
            f"{scores['utl']:.3f} (95%: {low:.3f} to {high:.3f})",
            f"{scores['utl_component']:.3f}",
            f"{scores['cpu'] / 1000:.2f}",
            flush=True,
        )


def rankings() -> None:
    if DATA.is_dir():
        ranked("adapt-lite, 5 real runs", Suite("adapt-lite", [DATA / "adapt"]))
    for name in SUITES:
        ranked(f"{name}, {RANKED_RUNS} simulated runs", Suite(name, count=RANKED_RUNS, seed=SEED))


if __name__ == "__main__":
    if DATA.is_dir():
        real()
    for name in sys.argv[1:] or [*SUITES, "all"]:
        if name == "all":
            rankings()
        else:
            simulated(name, *SUITES[name])
