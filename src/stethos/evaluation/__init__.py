"""Running diagnostic algorithms under identical conditions, and scoring them.

It follows Feldman et al., "Empirical Evaluation of Diagnostic Algorithm Performance Using a
Generic Framework" (2010), whose equation numbers the metrics cite.
"""

from stethos.evaluation.benchmark import Benchmark, Scoring
from stethos.evaluation.campaign import Campaign, Suite
from stethos.evaluation.campaign_file import read_campaign
from stethos.evaluation.harness.algorithm import Algorithm, Settings, serve
from stethos.evaluation.harness.trial import run_scenario
from stethos.evaluation.metrics import METRICS, score, score_system
from stethos.evaluation.outcome import ScoredRun, score_files
from stethos.evaluation.result import RunRecord, read_result
from stethos.evaluation.use_case import USE_CASES, UseCase

__all__ = [
    "METRICS",
    "USE_CASES",
    "Algorithm",
    "Benchmark",
    "Campaign",
    "RunRecord",
    "ScoredRun",
    "Scoring",
    "Settings",
    "Suite",
    "UseCase",
    "read_campaign",
    "read_result",
    "run_scenario",
    "score",
    "score_files",
    "score_system",
    "serve",
]
