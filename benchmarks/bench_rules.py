"""Torture tests on the plant base, scores against a tree, and what background knowledge adds."""

from itertools import pairwise

import numpy as np
from measuring import DATA, cpu_seconds, report

import stethos
from stethos import RuleBase
from stethos.evaluation.degradation import Background, RuleTrials, run_study
from stethos.rules import learn_scores, learn_tree, read_cases

TESTS = ("delete-inputs", "change-inputs", "delete-knowledge", "change-knowledge")
FOLDS, LEVELS = 5, (0, 0.1, 0.3, 0.5)


def plant_studies() -> None:
    folder = DATA / "rules/d3web/pflanzen"
    trials = RuleTrials(RuleBase.from_file(folder), read_cases(folder / "pflanzen_cases_small.xml"))
    for test in TESTS:
        run_study(trials, test, np.arange(1, 11) / 10, repeats=30)


def soybean(test: str) -> None:
    cases = read_cases(DATA / "rules/uci/soybean.arff")
    folds, studies = np.random.default_rng(0).permutation(len(cases)) % FOLDS, []
    for fold in range(FOLDS):
        training, held_out = (
            [c for c, f in zip(cases, folds, strict=True) if (f == fold) == is_out]
            for is_out in (False, True)
        )
        trials = RuleTrials(learn_scores(training), held_out)
        studies.append(
            [run_study(t, test, LEVELS) for t in (trials, trials.for_rival(learn_tree(training)))]
        )
    for which, name in enumerate(["scores", "tree"]):
        for metric in ("quality", "precision", "no_answer"):
            means = [
                np.mean([s[which].levels[i].mean(metric) for s in studies])
                for i in range(len(LEVELS))
            ]
            print(f"soybean, {test} at {LEVELS}: {name} {metric}", np.round(means, 2))


def background_effects(name: str, base: RuleBase, cases: list) -> None:
    """No expert's knowledge comes with these bases, so it is derived from them by rule."""
    graded = {q.name: q.answers for q in base.questions.values() if len(q.answers) > 2}
    losses, _ = RuleTrials(base, cases).importance()
    background = Background(
        ambivalent=list(graded),
        protected=sorted(losses, key=lambda question: -losses[question])[: len(losses) // 10],
        similar={question: list(pairwise(answers)) for question, answers in graded.items()},
    )
    result = stethos.degrade(
        base,
        cases,
        test="change-inputs",
        levels=LEVELS,
        background=background,
        rank_background=True,
    )
    for effect in result.background:
        what = f"{name}: {effect.kind} alone (± {effect.alone_margin:.3f})"
        report(what, effect.alone, f"({effect.besides:+.3f} besides the others)")


def backgrounds() -> None:
    folder = DATA / "rules/d3web/pflanzen"
    base = RuleBase.from_file(folder)
    background_effects("plants", base, read_cases(folder / "pflanzen_cases_small.xml"))
    cases = read_cases(DATA / "rules/uci/dermatology.arff")
    for name, learn in [("scores", learn_scores), ("tree", learn_tree)]:
        background_effects(f"dermatology, {name}", learn(cases[::2]), cases[1::2])


if __name__ == "__main__" and DATA.is_dir():
    (seconds,) = cpu_seconds(plant_studies, rounds=1)
    report("the plant base: load, and 4 tests at 10 levels and 30 repeats", seconds, "s", most=10)
    for test in TESTS[:2]:
        soybean(test)
    backgrounds()
