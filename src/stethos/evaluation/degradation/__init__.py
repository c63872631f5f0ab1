"""Degradation studies: how a diagnoser's answers decay as its inputs or knowledge get worse.

They follow the torture tests of Groot et al., with a pre-analysis and background knowledge.
"""

from stethos.evaluation.degradation.background import Background
from stethos.evaluation.degradation.of_rules import RuleTrials
from stethos.evaluation.degradation.of_systems import SystemTrials
from stethos.evaluation.degradation.study import TESTS, Comparison, Level, Study, compare, run_study

__all__ = [
    "TESTS",
    "Background",
    "Comparison",
    "Level",
    "RuleTrials",
    "Study",
    "SystemTrials",
    "compare",
    "run_study",
]
