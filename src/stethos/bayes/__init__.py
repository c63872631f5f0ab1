"""Discrete Bayesian networks, their file formats, and their compilation to arithmetic circuits."""

from stethos.bayes.circuit import Circuit, Explanation, ImpossibleEvidence
from stethos.bayes.network import BayesNet, Variable

__all__ = ["BayesNet", "Circuit", "Explanation", "ImpossibleEvidence", "Variable"]
