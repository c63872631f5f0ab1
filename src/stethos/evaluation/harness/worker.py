"""Serves a Python diagnoser that the loader has pickled, with its system, into a file."""

import pickle
import sys
from pathlib import Path

from stethos.evaluation.harness.algorithm import serve
from stethos.evaluation.outcome import open_system

if __name__ == "__main__":
    with Path(sys.argv[1]).open("rb") as file:
        sys.path[:] = pickle.load(file)
        algorithm, system, budget = pickle.load(file)
    serve(algorithm.start(open_system(system) if isinstance(system, str) else system, budget))
