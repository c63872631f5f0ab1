"""Diagnosers on ADAPT-Lite under the simulator's harder conditions.

Arguments choose the studies, and `--quick` takes a quarter of the runs, with another seed.
"""

import sys
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from stethos.plant import Conditions, Plant
from stethos.plant.plant import adapt_lite
from stethos.system import Fault, Scenario
from stethos.system.registry import make_diagnoser

IS_QUICK = "--quick" in sys.argv
SEED = 7 if IS_QUICK else 2026  # the diagnosers were tuned on seeds below 100
STRENGTHS = (0.1, 1, 2, 4, 8, 16, 64, float("inf"))
NOISE_FACTORS = (0.5, 2, 4, 8, 30.1)
SECONDS = (0.3, 1, 2, 4, 10, 30.1)
DEFAULT = ("residual",)
EVERY = (
    *DEFAULT,
    *("fact", "statistical", "goalart", "consistency", "hyde-s", "lydia", "ngde", "bayesian"),
    *("change", "rodon", "rules", "sparse", "wizards"),
)


class Run(NamedTuple):
    """What a diagnoser made of a run. Times are in seconds."""

    fault: Fault | None
    length: float
    alarm: float | None  # the first
    named: dict[str, str]  # by the best candidate at the end

    @property
    def is_false_alarm(self) -> bool:
        onset = self.fault.time / 1000 if self.fault else float("inf")
        return self.alarm is not None and self.alarm < onset

    @property
    def is_detected(self) -> bool:
        return self.alarm is not None and not self.is_false_alarm

    @property
    def is_placed(self) -> bool:
        return self.fault is not None and list(self.named) == [self.fault.component]


def diagnosed(name: str, plant: Plant, scenario: Scenario) -> Run:
    diagnoser = make_diagnoser(name, plant)
    alarm = None
    for observation in scenario.observations:
        diagnoser.observe(observation)
        if alarm is None and diagnoser.diagnosis().detected:
            alarm = observation.time / 1000
            if not scenario.faults:
                break
    best = next(iter(diagnoser.diagnosis().candidates), None)
    length = scenario.observations[-1].time / 1000
    return Run(next(iter(scenario.faults), None), length, alarm, dict(best.faults) if best else {})


def runs(
    names: Iterable[str], plant: Plant, count: int, keep: Callable[[Scenario], bool]
) -> dict[str, list[Run]]:
    """Each diagnoser's runs on the same scenarios."""
    done: dict[str, list[Run]] = {name: [] for name in names}
    for scenario in filter(keep, plant.scenarios(count // 4 if IS_QUICK else count, SEED)):
        for name, own in done.items():
            own.append(diagnosed(name, plant, scenario))
    return done


def by_size(
    title: str,
    names: Iterable[str],
    conditions: Conditions,
    count: int,
    parameter: str,
    edges: Sequence[float],
) -> None:
    """Detection and isolation against one parameter of the fault."""
    plant = adapt_lite().under(conditions)
    done = runs(names, plant, count, lambda s: any(parameter in f.parameters for f in s.faults))
    spans = list(pairwise(edges))
    print(f"{title}: detected/right component/right mode too, of so many runs")
    print(f"  {'':12}", *(f"{low:g} to {high:g}".rjust(16) for low, high in spans))
    for name, own in done.items():
        cells = []
        for low, high in spans:
            within = [run for run in own if low <= run.fault.parameters[parameter] < high]
            detected = sum(run.is_detected for run in within)
            placed = [run for run in within if run.is_placed]
            right = sum(run.named[run.fault.component] == run.fault.mode for run in placed)
            cells.append(f"{detected}/{len(placed)}/{right} of {len(within)}".rjust(16))
        print(f"  {name:12}", *cells, flush=True)


def false_alarms(title: str, plant: Plant, count: int) -> None:
    """An alarm stays, so a run counts until its first."""
    print(f"{title}: false alarms")
    for name, done in runs(EVERY, plant, count, lambda _: True).items():
        alarms = sum(run.is_false_alarm for run in done)
        hours = sum(run.length if run.alarm is None else run.alarm for run in done) / 3600
        rate = f"{alarms / hours:.2f} an hour"
        print(f"  {name:12} {alarms} in {len(done)} runs and {hours:.1f} h, {rate}", flush=True)


def faint() -> None:
    by_size("Faint faults, by strength", EVERY, Conditions(faint=True), 600, "Strength", STRENGTHS)


def noise() -> None:
    conditions = Conditions(faint=True, noise_faults=1)
    by_size("Noise faults, by strength", DEFAULT, conditions, 200, "Strength", NOISE_FACTORS)


def transients() -> None:
    by_size("Transients, by seconds", DEFAULT, Conditions(transients=1), 300, "Duration", SECONDS)


def loads() -> None:
    for share in (0.01, 0.05):
        conditions = Conditions(load_variation=share, healthy=True)
        false_alarms(f"Loads vary by {share:.0%}, unstated", adapt_lite().under(conditions), 40)
        stated = Plant(conditions._replace(healthy=False).applied_to(adapt_lite().description))
        false_alarms(f"Loads vary by {share:.0%}, stated", stated.under(conditions), 40)
    [faulty] = runs(DEFAULT, stated, 120, lambda scenario: bool(scenario.faults)).values()
    detected = sum(run.is_detected for run in faulty)
    placed = sum(run.is_placed for run in faulty)
    print(f"Of {len(faulty)} faults, the default detects {detected} and places {placed}")


def long_runs() -> None:
    conditions = Conditions(duration=3600, healthy=True)
    false_alarms("Healthy hours", adapt_lite().under(conditions), 24)


if __name__ == "__main__":
    for study in (faint, noise, transients, loads, long_runs):
        chosen = [word for word in sys.argv[1:] if word != "--quick"]
        if study.__name__ in chosen or not chosen:
            study()
