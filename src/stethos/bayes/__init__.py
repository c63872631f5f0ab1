"""Discrete Bayesian networks, their file formats, and their compilation to arithmetic circuits."""

from stethos.bayes.circuit import Circuit, Explanation, ImpossibleEvidence
from stethos.bayes.network import BayesNet
from stethos.bayes.variable import BayesVariable

__all__ = ["BayesNet", "BayesVariable", "Circuit", "Explanation", "ImpossibleEvidence"]
