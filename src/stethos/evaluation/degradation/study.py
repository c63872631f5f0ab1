"""A torture test at rising levels, repeated, and the paper's three criteria."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import cache, partial
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from stethos._base.budget import NEVER, Budget
from stethos._base.stats import student_margin
from stethos.errors import InputError, suggest
from stethos.evaluation.degradation.background import Background
from stethos.parallel import Workers

TESTS = ("delete-inputs", "change-inputs", "noisy-inputs", "delete-knowledge", "change-knowledge")
MAX_REPEATS = 10_000
_PARTS = 4  # tasks a level; each carries a copy of the diagnoser and its cases

Scores = Mapping[str, float]
"""Means over the cases, with NaN where there is none. "quality" is the one that criteria use."""

_TIE = 1e-9


class Trials(Protocol):
    """A diagnoser and its cases. Trials must pickle, since they may run in other processes."""

    name: str

    def run(self, test: str, level: float, seed: Sequence[int]) -> Scores:
        """The scores of one repeat of a test at one level."""

    def importance(self) -> tuple[dict[str, float], dict[str, float]]:
        """The quality that is lost without each input, and without each piece of knowledge."""


class Level(NamedTuple):
    """The scores of every repeat at one level of corruption."""

    level: float
    repeats: list[Scores]

    def values(self, metric: str) -> NDArray[np.float64]:
        """One metric of each repeat."""
        return np.array([scores[metric] for scores in self.repeats])

    def mean(self, metric: str) -> float | None:
        """The mean over the repeats, or None if none has the metric."""
        return _mean_and_margin(self.values(metric))[0]

    def margin(self, metric: str) -> float | None:
        """Half of the 95% confidence interval, over the repeats."""
        return _mean_and_margin(self.values(metric))[1]


def _mean_and_margin(values: NDArray[np.float64]) -> tuple[float | None, float | None]:
    values = values[~np.isnan(values)]
    if len(values) < 2:
        return (float(values[0]) if len(values) else None), None
    return float(values.mean()), student_margin(values.tolist())


def _gain(before: Level, after: Level) -> tuple[float, float]:
    """Repeats with one seed share their corruption, so they are compared in pairs."""
    mean, margin = _mean_and_margin(after.values("quality") - before.values("quality"))
    return mean or 0.0, margin or 0.0


class Study(NamedTuple):
    """One diagnoser's scores at each level of one test."""

    name: str
    test: str
    levels: list[Level]
    stopped_at: float | None  # the level at which quality fell below the floor

    @property
    def metrics(self) -> list[str]:
        """The names of its scores."""
        return list(self.levels[0].repeats[0])

    def _curve(self) -> tuple[list[float], list[float]]:
        return [level.level for level in self.levels], [
            e.mean("quality") or 0.0 for e in self.levels
        ]

    @property
    def is_monotonic(self) -> bool:
        """Quality never rises with the level by more than its confidence interval."""
        gains = (_gain(*pair) for pair in pairwise(self.levels))
        return all(mean <= margin + 1e-12 for mean, margin in gains)

    @property
    def quality_value(self) -> float:
        """The mean height of the quality curve."""
        x, y = self._curve()
        return float(np.trapezoid(y, x) / (x[-1] - x[0])) if len(x) > 1 else y[0]

    @property
    def rate_of_change(self) -> float | None:
        """The curve's least-squares slope."""
        return float(np.polyfit(*self._curve(), 1)[0]) if len(self.levels) > 1 else None

    def to_json(self) -> dict[str, Any]:
        """Its curve and criteria."""
        levels = [
            {
                "level": level.level,
                **{metric: level.mean(metric) for metric in self.metrics},
                "margins": {metric: level.margin(metric) for metric in self.metrics},
            }
            for level in self.levels
        ]
        return {
            "name": self.name,
            "test": self.test,
            "repeats": len(self.levels[0].repeats),
            "levels": levels,
            "stopped_at": self.stopped_at,
            "monotonic": self.is_monotonic,
            "quality_value": self.quality_value,
            "rate_of_change": self.rate_of_change,
        }


def run_study(
    trials: Trials,
    test: str,
    levels: Sequence[float],
    *,
    repeats: int = 10,
    seed: int = 0,
    floor: float | None = None,
    workers: Workers | None = None,
    deadline: Budget = NEVER,
) -> Study:
    """Run one test at each of the `levels` of corruption, and score each repeat.

    With a `floor`, the study ends after the first level whose quality is below it.
    """
    if test not in TESTS:
        raise InputError(
            f"unknown test {test!r}{suggest(test, TESTS) or '; use ' + ', '.join(TESTS)}"
        )
    if not len(levels) or not all(0 <= level <= 1 for level in levels):
        raise InputError("levels are shares from 0 to 1, as in 0,0.1,0.3")
    if not 1 <= repeats <= MAX_REPEATS or seed < 0:
        raise InputError(f"repeats must be 1 to {MAX_REPEATS:,}, and the seed not negative")
    shares = sorted(set(map(float, levels)))
    done = list[Level]()
    # Nothing is corrupted at level 0, so one repeat stands for all.
    parts = {
        s: np.array_split(range(repeats), min(repeats, _PARTS)) if s else [[0]] for s in shares
    }
    tasks = [(level, list(map(int, part))) for level in shares for part in parts[level]]
    run = partial(_run, trials, test, seed, deadline)
    with closing((workers or Workers()).map(run, tasks)) as answers:
        for level in shares:
            scores = [scores for _ in parts[level] for scores in next(answers)]
            done.append(Level(level, scores if level else scores * repeats))
            if floor is not None and (done[-1].mean("quality") or 0.0) < floor:
                return Study(trials.name, test, done, level)
    return Study(trials.name, test, done, None)


def _run(
    trials: Trials, test: str, seed: int, deadline: Budget, task: tuple[float, list[int]]
) -> list[Scores]:
    level, repeats = task
    scores = []
    for repeat in repeats:
        deadline.check()
        scores.append(trials.run(test, level, (seed, repeat)))
    return scores


class Comparison(NamedTuple):
    """The first study against the second. A name is None where neither wins."""

    differences: list[tuple[float, float, float]]  # level, lead in quality, its margin
    higher_quality: str | None  # ahead beyond the margin, at every level that is not a tie
    slower_decay: str | None  # by more than the margin of the slopes


def compare(first: Study, second: Study) -> Comparison:
    """Which of two studies has the higher quality, and which the slower decay.

    Both must have run the same test, levels and seed.
    """
    pairs = list(zip(first.levels, second.levels, strict=False))
    differences = [(a.level, *_gain(b, a)) for a, b in pairs]
    leads = _leads(first, second)
    names = {1: first.name, -1: second.name, 0: None}
    # Where every repeat is a tie, as when nothing is left to corrupt, neither can lead.
    signs = {_clear_sign(lead) for lead in leads if np.abs(lead).max() > _TIE}
    higher = names[signs.pop()] if len(signs) == 1 else None
    levels = [level for level, _, _ in differences]
    slopes = np.polyfit(levels, leads, 1)[0] if len(levels) > 1 else np.zeros(1)
    return Comparison(differences, higher, names[_clear_sign(slopes)])


def mean_lead(first: Study, second: Study) -> tuple[float, float | None]:
    """The first's lead in quality over all levels, and half its 95% interval over the repeats."""
    leads = _leads(first, second)
    levels = [level.level for level in first.levels[: len(leads)]]
    # The mean height of each repeat's curve, as in `quality_value`.
    span = levels[-1] - levels[0]
    heights = np.trapezoid(leads, levels, axis=0) / span if span else leads[0]
    mean, margin = _mean_and_margin(np.asarray(heights))
    return mean or 0.0, margin


def _leads(first: Study, second: Study) -> NDArray[np.float64]:
    """By level and repeat."""
    pairs = zip(first.levels, second.levels, strict=False)
    return np.nan_to_num([a.values("quality") - b.values("quality") for a, b in pairs])


def _clear_sign(values: NDArray[np.float64]) -> int:
    """The sign of their mean, or 0 if its interval holds 0 or one value gives none."""
    mean, margin = _mean_and_margin(values)
    return 0 if mean is None or margin is None or abs(mean) <= margin + _TIE else int(np.sign(mean))


def retrieval(hits: Any, derived: Any, expected: Any) -> dict[str, float]:
    """From each case's counts of solutions. Precision is over the cases that have an answer, and
    recall and the no-answer rate are over those that expect one."""
    with np.errstate(invalid="ignore", divide="ignore"):
        precision = np.sum(hits / derived, where=derived > 0) / np.sum(derived > 0)
        recall = np.sum(hits / expected, where=expected > 0) / np.sum(expected > 0)
        no_answer = np.sum((derived == 0) & (expected > 0)) / np.sum(expected > 0)
    return {
        "precision": float(precision),
        "recall": float(recall),
        "e_measure": float(1 - f_measure(hits, derived, expected).mean()),
        "no_answer": float(no_answer),
    }


def f_measure(hits: Any, derived: Any, expected: Any) -> Any:
    """A case that expects nothing and gets nothing is right."""
    return np.where(derived + expected > 0, 2 * hits / np.maximum(derived + expected, 1), 1.0)


# How much each kind of background knowledge changes a study, which the paper leaves open.


class KnowledgeEffect(NamedTuple):
    """The mean quality that one kind of background knowledge adds, over the corrupted levels.

    A margin is half of the 95% confidence interval over the repeats.
    """

    kind: str  # a field of `Background`
    alone: float  # against no background knowledge
    alone_margin: float | None
    besides: float  # against the other kinds
    besides_margin: float | None


def effects_of(
    background: Background, study_with: Callable[[Background], Study]
) -> list[KnowledgeEffect]:
    """The effect of each kind that is given, the largest first. The studies must share a seed."""
    kinds = frozenset(kind for kind in Background._fields if getattr(background, kind))

    @cache
    def study(kept: frozenset[str]) -> Study:
        return study_with(Background(**{kind: getattr(background, kind) for kind in kept}))

    effects = [
        KnowledgeEffect(
            kind,
            *mean_lead(study(frozenset([kind])), study(frozenset())),
            *mean_lead(study(kinds), study(kinds - {kind})),
        )
        for kind in sorted(kinds)
    ]
    return sorted(effects, key=lambda effect: -abs(effect.alone))
