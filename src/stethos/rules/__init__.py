"""Rule bases in the manner of d3web: their formats, their cases, scoring, and learning."""

from stethos.rules.base import RuleBase
from stethos.rules.cases import Case, read_cases
from stethos.rules.engine import Engine, Rating
from stethos.rules.learning import learn_scores, learn_tree

__all__ = ["Case", "Engine", "Rating", "RuleBase", "learn_scores", "learn_tree", "read_cases"]
