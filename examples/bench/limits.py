"""limits.js as a Python diagnoser. Run it in-process, or as a program of its own:

stethos bench adapt-lite --algorithm examples/bench/limits.py:Limits
stethos bench adapt-lite --program "python examples/bench/limits.py"
"""

import stethos
from stethos.system import Candidate, Candidates, Diagnosis, Observation, System


class Limits:
    def __init__(self, system: System | None = None, budget: float | None = None) -> None:
        self.first: dict[str, float] = {}
        self.answer = Diagnosis()

    def observe(self, observation: Observation) -> None:
        for sensor, value in observation.sensors.items():
            if isinstance(value, float) and not self.answer.detected:
                first = self.first.setdefault(sensor, value)
                if abs(value - first) > 0.2 * abs(first):
                    candidates = Candidates.of([Candidate({sensor: "Offset"})])
                    self.answer = Diagnosis(True, True, candidates)

    def diagnosis(self) -> Diagnosis:
        return self.answer


if __name__ == "__main__":
    stethos.serve(Limits())
