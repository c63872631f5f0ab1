"""How much each kind of background knowledge changes a study, which the paper leaves open."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from stethos.evaluation.degradation.background import Background
from stethos.evaluation.degradation.study import Study, mean_lead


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
