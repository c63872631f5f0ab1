"""Torture tests on any `Diagnoser`, scored by the DXF metrics."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from stethos._base.budget import NEVER, Budget
from stethos.errors import InputError
from stethos.evaluation.answers import answers_to
from stethos.evaluation.degradation.background import Background, chosen
from stethos.evaluation.degradation.study import Scores, retrieval
from stethos.evaluation.metrics import final_candidates, score, score_system
from stethos.evaluation.result import RunRecord
from stethos.system import Diagnoser, Observation, Scenario, System, Value
from stethos.system.diagnoser import Knowledgeable, tell_time_unit
from stethos.system.registry import make_diagnoser

MAX_CANDIDATES = 100
_METRICS = ("da", "fp", "fn", "err", "utl")


class SystemTrials:
    """A system's diagnoser with its scenarios. Quality is DXF's utility.

    Inputs are deleted or changed by the sensor, for a whole run.
    """

    def __init__(
        self,
        system: System,
        scenarios: Sequence[Scenario],
        diagnoser: str | Callable[..., Diagnoser] = "default",
        background: Background | None = None,
        budget: float | None = None,
        deadline: Budget = NEVER,
    ) -> None:
        self.name = getattr(diagnoser, "__name__", str(diagnoser))
        self.system = system
        self.scenarios = scenarios
        self._diagnoser = diagnoser
        self._background = background or Background()
        self._budget = budget  # for one answer
        self._deadline = deadline
        self._sensors = list(system.catalog.sensors)
        self._weights = self._background.weights(
            {k: v.values for k, v in system.catalog.sensors.items()}
        )

    def with_background(self, background: Background) -> "SystemTrials":
        """The same trials under other background knowledge."""
        return SystemTrials(
            self.system, self.scenarios, self._diagnoser, background, self._budget, self._deadline
        )

    def _fresh(self) -> Diagnoser:
        return make_diagnoser(self._diagnoser, self.system, self._budget)

    def _knowing(self) -> Knowledgeable:
        diagnoser = self._fresh()
        if not isinstance(diagnoser, Knowledgeable):
            raise InputError(f"the diagnoser {self.name!r} has no knowledge that can be listed")
        return diagnoser

    def run(self, test: str, level: float, seed: Sequence[int]) -> Scores:
        """The scores with this share of the sensors or knowledge corrupted."""
        rng = np.random.default_rng(seed)
        if test.endswith("knowledge"):
            whole = self._knowing()
            pieces = np.flatnonzero(chosen(np.ones(len(whole.knowledge())), level, rng)).tolist()
            own_seed = int(rng.integers(2**31))
            if test.startswith("delete"):
                return self._scores(self.scenarios, lambda: whole.without(pieces))
            return self._scores(self.scenarios, lambda: whole.altered(pieces, own_seed))
        corrupted = []
        for scenario, generator in zip(self.scenarios, rng.spawn(len(self.scenarios)), strict=True):
            share = 1.0 if test == "noisy-inputs" else level
            picked = {
                self._sensors[i] for i in np.flatnonzero(chosen(self._weights, share, generator))
            }
            if test == "delete-inputs":
                corrupted.append(_without(scenario, picked))
            else:
                readings = self._misread(
                    scenario, picked, level if test == "noisy-inputs" else None, generator
                )
                corrupted.append(replace(scenario, observations=list(readings)))
        return self._scores(corrupted, self._fresh)

    def _misread(
        self, scenario: Scenario, sensors: set[str], noise: float | None, rng: np.random.Generator
    ) -> Iterator[Observation]:
        """Each reading has noise, or each sensor is wrong in one way for the whole run."""
        ports = self.system.catalog.sensors
        draws = dict(zip(self._sensors, rng.random(len(self._sensors)), strict=True))
        sizes = dict.fromkeys(sensors, 0.0)
        for name, value in (
            pair for observation in scenario.observations for pair in observation.sensors.items()
        ):
            if (
                name in sensors
                and ports[name].kind in ("int", "float")
                and isinstance(value, float | int)
            ):
                sizes[name] = max(sizes[name], abs(value)) if math.isfinite(value) else sizes[name]

        def misread(name: str, value: Value | None) -> Value | None:
            if name not in sensors or value is None:
                return value
            draw = draws[name] if noise is None else rng.random()
            if ports[name].kind in ("int", "float") and not isinstance(value, str):
                offset = math.copysign(0.1, draw - 0.5) + 0.8 * (draw - 0.5)
                wrong = value + sizes[name] * (offset if noise is None else noise * rng.normal())
                return (
                    round(wrong)
                    if ports[name].kind == "int" and math.isfinite(wrong)
                    else float(wrong)
                )
            if noise is not None and rng.random() >= noise:
                return value
            if isinstance(value, bool):
                return not value
            options = self._background.mistakes(name, str(value), ports[name].values)
            return options[int(draw * len(options))]

        for observation in scenario.observations:
            yield observation._replace(
                sensors={k: misread(k, v) for k, v in observation.sensors.items()}
            )

    def _scores(self, scenarios: Sequence[Scenario], fresh: Callable[[], object]) -> Scores:
        scored = []
        counts = []
        for scenario in scenarios:
            result = RunRecord(faults=scenario.faults)
            diagnoser = fresh()
            assert isinstance(diagnoser, Diagnoser)
            tell_time_unit(diagnoser, scenario.time_unit)
            observations = self._deadline.limiting(scenario.observations)
            try:
                result.answers += answers_to(diagnoser, observations, MAX_CANDIDATES)
            except (Exception, SystemExit) as error:  # breaking under torture fails the run
                result.failure = repr(error)
            self._deadline.check()
            scored.append(
                score(result, self.system.catalog) | {"failed": float(bool(result.failure))}
            )
            best = max(
                final_candidates(result), key=lambda candidate: candidate.weight
            ).faults.items()
            truth = {(fault.component, fault.mode) for fault in scenario.faults}
            counts.append((len(best & truth), len(best), len(truth)))
        overall = score_system(scored)
        means = {name: math.nan if (mean := overall[name]) is None else mean for name in _METRICS}
        means["failed"] = sum(scores["failed"] or 0.0 for scores in scored) / len(scored)
        return retrieval(*np.array(counts).T) | means | {"quality": means["utl"]}

    def importance(self) -> tuple[dict[str, float], dict[str, float]]:
        """The quality that is lost without each sensor, and without each piece of knowledge."""
        whole = self._scores(self.scenarios, self._fresh)["quality"]
        inputs = {
            name: whole
            - self._scores([_without(s, [name]) for s in self.scenarios], self._fresh)["quality"]
            for name in self._sensors
        }
        diagnoser = self._fresh()
        pieces = {}
        if isinstance(diagnoser, Knowledgeable):
            for i, name in enumerate(diagnoser.knowledge()):
                lacking = self._scores(self.scenarios, partial(diagnoser.without, [i]))
                pieces[name] = whole - lacking["quality"]
        return inputs, pieces


def _without(scenario: Scenario, sensors: Collection[str]) -> Scenario:
    kept = (
        observation._replace(
            sensors={k: v for k, v in observation.sensors.items() if k not in sensors}
        )
        for observation in scenario.observations
    )
    return replace(scenario, observations=list(kept))
