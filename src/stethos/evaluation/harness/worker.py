"""Serves a Python diagnoser that the loader has pickled, with its system, into a file."""

import pickle
import sys
from pathlib import Path

from stethos.evaluation.harness.algorithm import serve
from stethos.evaluation.outcome import open_system
from stethos.system.diagnoser import tell_time_unit

if __name__ == "__main__":
    with Path(sys.argv[1]).open("rb") as file:
        sys.path[:] = pickle.load(file)
        algorithm, system, budget, time_unit = pickle.load(file)
    diagnoser = algorithm.start(open_system(system) if isinstance(system, str) else system, budget)
    tell_time_unit(diagnoser, time_unit)
    serve(diagnoser)
