"""A plant's default diagnoser: the cause that best explains its residuals against its model.

The model is calibrated on the healthy start (`expectation`). Page's CUSUM test runs for every cause
at once, and the causes that pass are compared by how well each explains the whole run
(`fit`, `search`). A cause that has a size is fitted freely at each second, and the course of that
size gives its mode (`course`).
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from stethos._base.threads import one_thread
from stethos.plant import tuning
from stethos.plant.history import RunHistory, require_plant
from stethos.plant.residual.course import modes_of
from stethos.plant.residual.expectation import Expectation
from stethos.plant.residual.fit import Suspect
from stethos.plant.residual.search import Beaten, CauseSearch, Rival
from stethos.system import Candidate, Candidates, Diagnosis, Observation, System, Value
from stethos.system.describer import Expected

RECALIBRATE_AT = 2.4
"""The multiple of the healthy start at which a run without suspects is calibrated again."""
UNSEEN_SECONDS = 6
"""The last seconds, which the second calibration leaves out since a fault may hide in them."""
TEST_SECONDS = 2
"""The least time between tests."""
TESTS_A_RUN = 120
"""The time so far, divided by this, also parts two tests, since each looks at the whole run."""
REVIEW_SECONDS = 24
"""The longest time between two comparisons of the suspects with their rivals."""

# When to calibrate, test and compare, and the candidates that come of it.

MAX_CANDIDATES = 20


class _Option(NamedTuple):
    weight: float
    faults: dict[str, str]
    sizes: dict[str, dict[str, Value]]


class ResidualDiagnoser:
    """A plant's default diagnoser, which fits causes to the residuals of the whole run."""

    def __init__(self, system: System, /, budget: float | None = None) -> None:
        plant = require_plant(system)
        self._history = RunHistory(plant)
        self._expectation = Expectation(plant)
        self._suspects: list[Suspect] = []
        self._beaten: Beaten = set()
        self._answer = Diagnosis(complete=False)
        self._next_test = self._expectation.healthy
        self._calibrations = self._changed_at = self._next_review = 0

    def observe(self, observation: Observation) -> None:
        """Take in readings and commands, and test the run when that is due."""
        self._history.add(observation)
        now = len(self._history)
        if now >= self._next_test:
            self._history.update()
            with one_thread():
                self._calibrate(now)
                self._test(now)
            self._next_test = now + max(TEST_SECONDS, now // TESTS_A_RUN)

    def diagnosis(self) -> Diagnosis:
        """The answer so far. It is `complete` once a sensor has read after the healthy start."""
        return self._answer

    def expected(self) -> Expected:
        """The calibrated model's steady readings, from when each command had settled."""
        history = self._history
        times = [(history.origin or 0) + 1000 * second for second, _ in history.settings]
        responses = self._expectation.responses([setting for _, setting in history.settings])
        return {
            sensor: [
                (time, float(response.readings[i]))
                for time, response in zip(times, responses, strict=True)
            ]
            for i, sensor in enumerate(history.streams)
        }

    def _calibrate(self, now: int) -> None:
        """Once on the healthy start, and again if all is well when slow sensors have settled."""
        healthy = self._expectation.healthy
        if not self._calibrations:
            self._expectation.calibrate(self._history, healthy)
            self._calibrations = 1
        elif self._calibrations == 1 and now >= RECALIBRATE_AT * healthy:
            if not self._suspects:
                until = max(round(RECALIBRATE_AT * healthy) - UNSEEN_SECONDS, healthy)
                self._expectation.calibrate(self._history, until)
            self._calibrations = 2

    def _test(self, now: int) -> None:
        search = CauseSearch(self._history, self._expectation, self._beaten)
        suspects = search.grown(self._suspects)
        if len(suspects) > len(self._suspects):
            self._changed_at = self._next_review = now
            if self._suspects:
                # One fault may explain what was taken for several.
                suspects = min(search.grown([]), suspects, key=search.cost)
        if suspects and now >= self._next_review:
            self._suspects, groups = search.reviewed(suspects)
            candidates = _candidates(groups)
            self._answer = Diagnosis(bool(groups), bool(groups), candidates)
            self._next_review = now + min(now - self._changed_at, REVIEW_SECONDS)
        elif not self._answer.complete:
            has_read = (self._history.variances[self._expectation.healthy :] < math.inf).any()
            self._answer = Diagnosis() if has_read else self._answer


def _candidates(groups: Sequence[Sequence[Rival]]) -> Candidates:
    """A choice of one rival and mode from each group."""
    options = [_Option(1.0, {}, {})]
    for rivals in groups:
        choices = [
            (odds * share, fit.suspects[-1].cause.component, mode, parameters)
            for cost, fit in rivals
            if (odds := math.exp((rivals[0].cost - cost) / tuning.TEMPERING)) > tuning.LEAST_WEIGHT
            for mode, share, parameters in modes_of(fit)
        ]
        options = [
            _Option(weight * odds, faults | {name: mode}, sizes | {name: parameters})
            for weight, faults, sizes in options
            for odds, name, mode, parameters in choices
            if name not in faults
        ] or options
        options.sort(key=lambda option: -option.weight)
        least = tuning.LEAST_WEIGHT * options[0].weight
        options = [option for option in options[:MAX_CANDIDATES] if option.weight > least]
    total = sum(weight for weight, _, _ in options)
    return Candidates.of(
        Candidate(faults, weight / total, {"parameters": sizes})
        for weight, faults, sizes in options
        if faults
    )
