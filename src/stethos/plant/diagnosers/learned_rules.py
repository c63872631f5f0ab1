"""Rules over the characteristic features of faults, as in RulesRule, learned from sample runs.

A feature is how far a sensor has moved since the start, in a few grades. Nothing detects but the
rules: a fault is detected when one is isolated.
"""

from functools import lru_cache

import numpy as np

from stethos.plant import tuning
from stethos.plant.diagnosers.samples import Situation, sample_runs
from stethos.plant.diagnosers.window import CauseSet, SteadyWindow, WindowDiagnoser
from stethos.plant.steady import SteadyModel
from stethos.rules import Engine
from stethos.rules.learning import scores_from
from stethos.rules.parts import Question

_GRADES = tuple(f"grade {grade}" for grade in range(len(tuning.GRADE_EDGES) + 1))


class LearnedRules(WindowDiagnoser):
    """The diagnoser that scores graded changes by rules, learned for each setting."""

    def judge(self, window: SteadyWindow) -> list[CauseSet]:
        start = self.windows.start()
        situation = Situation.of(self.model, start, window)
        features = sample_runs(self.model, situation, False).features_of(start, window)
        frozen = self.model.misreadings(window.is_frozen)
        features[window.is_frozen] = 0
        if np.abs(features).max() < tuning.ALARM_DEVIATIONS:  # every rule needs some symptom
            return self.by_priors([frozen]) if frozen else []
        engine, causes = _rules(self.model, situation)
        grades = np.digitize(features, tuning.GRADE_EDGES).astype(float)
        grades[~window.is_known] = np.nan
        sums = engine.run(grades[:, None]).sums[:, 0]
        leaders = np.flatnonzero(sums >= sums.max() - tuning.TIED_POINTS)
        return self.by_priors({causes[leader], *frozen} for leader in leaders)


@lru_cache(maxsize=16)
def _rules(model: SteadyModel, situation: Situation) -> tuple[Engine, list[int]]:
    """The rule base, and each solution's cause. A solution is a cause in one direction."""
    samples = sample_runs(model, situation, True)
    features = samples.features
    strongest = features[np.arange(len(features)), np.abs(features).argmax(axis=1)]
    kinds = 2 * samples.causes + (strongest > 0)
    distinct = np.unique(kinds)
    questions = {name: Question(name, "oc", _GRADES) for name in model.plant.description.sensors}
    answers = np.digitize(features, tuning.GRADE_EDGES).T.astype(float)
    solutions = [f"solution {kind}" for kind in distinct]
    labels = kinds == distinct[:, None]
    base = scores_from(questions, answers, solutions, labels, tuning.RULES_A_SOLUTION)
    return Engine(base), (distinct // 2).tolist()
