"""The cost of DXF's runtime: messages through TCP, and an in-process scenario."""

import os
import socket
import tempfile
import time
from pathlib import Path

from measuring import DATA, cpu_seconds, report

from stethos import dxf
from stethos.evaluation import Algorithm, Settings, run_scenario
from stethos.evaluation.harness.trial import Trial, run_trial
from stethos.evaluation.outcome import BareCatalog
from stethos.system import Candidate, Candidates, Catalog, Diagnosis, Scenario


class Idle:
    """Does no work, so that what is measured is the framework."""

    def __init__(self, system):
        suspects = [*system.catalog.fault_modes][:20]
        candidates = Candidates.of(Candidate({each: "faulty"}) for each in suspects)
        self.answer = Diagnosis(True, True, candidates)

    def observe(self, observation):
        pass

    def diagnosis(self):
        return self.answer


class Stopwatch(Idle):
    """Prints the time from the first message to the last, which leaves start-up out."""

    def observe(self, observation):
        if observation.time == 0:
            self.started = time.perf_counter()
        elif not observation.sensors:
            print(time.perf_counter() - self.started)


def messages_a_second(scenario: Scenario, ahead: int) -> float:
    algorithm = Algorithm("stopwatch", f"{__file__}:Stopwatch")
    system = BareCatalog(Catalog("adapt", {}, {}), None)
    result = run_scenario(algorithm, system, scenario, Settings(tcp=True, ahead=ahead))
    return len(scenario.observations) / float(result.output)


def bare_round_trips(count: int = 10_000) -> float:
    """One byte there and back between two Python processes, each blocking on the other."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        if not os.fork():
            echo = socket.create_connection(server.getsockname())
            while echo.send(echo.recv(1)):
                pass
            os._exit(0)
        with server.accept()[0] as connection:
            started = time.perf_counter()
            for _ in range(count):
                connection.send(b"x")
                connection.recv(1)
            seconds = time.perf_counter() - started
    os.wait()
    return count / seconds


def main() -> None:
    runs = [dxf.read_scenario(path) for path in sorted(DATA.glob("adapt/*.scn"))]
    joined = [
        each._replace(time=each.time + i * 250_000)
        for i, run in enumerate(runs)
        for each in run.observations
    ]
    scenario = Scenario("all", [*joined, joined[-1]._replace(sensors={})])
    rounds = [
        (messages_a_second(scenario, 0), messages_a_second(scenario, 16), bare_round_trips())
        for _ in range(5)
    ]
    strict, ahead, bare = map(max, zip(*rounds, strict=True))
    report("ADAPT's messages through TCP in lockstep", strict, "/s", least=20_000)
    report("  with --ahead 16", ahead, "/s")
    report("  bare round trips of one byte", bare, "/s")

    c432 = BareCatalog(dxf.read_catalog(DATA / "circuits/catalogs/c432.xml"), None)
    paths = sorted(DATA.glob("circuits/scenarios/c432/*.scn"))

    def campaign() -> None:
        with tempfile.TemporaryDirectory() as folder:
            for path in paths:
                saved = Path(folder, f"{path.stem}.res")
                scenario = dxf.read_scenario(path)
                run_trial(Trial(Algorithm("idle", Idle), c432, scenario, Settings(), saved))

    [seconds] = cpu_seconds(campaign)
    report("c432 in-process: read, run, save and score", 1000 * seconds / len(paths), "ms", most=5)


if __name__ == "__main__":
    if DATA.is_dir():
        main()
    else:
        print("skipped: the public data sets are not beside the checkout")
