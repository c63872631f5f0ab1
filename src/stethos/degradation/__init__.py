"""Degradation studies: how a diagnoser's answers decay as its inputs or knowledge get worse.

They follow the torture tests of Groot et al., with a pre-analysis and background knowledge.
"""

from stethos.degradation.background import Background
from stethos.degradation.of_rules import RuleTrials
from stethos.degradation.of_systems import SystemTrials
from stethos.degradation.study import TESTS, Comparison, Level, Study, compare, degrade

__all__ = [
    "TESTS",
    "Background",
    "Comparison",
    "Level",
    "RuleTrials",
    "Study",
    "SystemTrials",
    "compare",
    "degrade",
]
