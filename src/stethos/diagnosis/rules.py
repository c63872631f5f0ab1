"""The diagnoser named `rules`, which suits a rule base or a plant."""

from stethos.rules import RuleBase
from stethos.rules.diagnoser import RuleDiagnoser
from stethos.system import Diagnoser, System

__all__ = ["RuleDiagnoser", "for_system"]


def for_system(system: System, /, budget: float | None = None) -> Diagnoser:
    """The diagnoser named `rules`.

    A rule base scores by its own rules, and a plant by rules learned from its simulation.
    """
    if isinstance(system, RuleBase):
        return system.diagnoser(budget)
    from stethos.plant.diagnosers.learned_rules import LearnedRules

    return LearnedRules(system)
