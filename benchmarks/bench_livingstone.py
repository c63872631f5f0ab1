"""Mode identification on PITEX: each scenario's time, and memory over a long healthy run."""

import random
import statistics
import time
import warnings
from functools import partial

import psutil
from measuring import DATA, ROOT, cpu_seconds, report

from stethos import Model
from stethos.system import Observation

PITEX = DATA / "livingstone" / "pitex"
STEPS = 100_000


def track(model, scenario):
    """An answer after every step, and all details of the last."""
    tracker = model.diagnoser()
    for observation in scenario.observations:
        tracker.observe(observation)
        diagnosis = tracker.diagnosis()
    return dict(diagnosis.details), [dict(each.details) for each in diagnosis.candidates]


def scenarios(model):
    times = []
    for path in sorted((PITEX / "scenarios").iterdir()):
        times += cpu_seconds(partial(track, model, model.read_scenario(path)))
        report(path.stem, times[-1], "s", most=2)
    report("median", statistics.median(times), "s", most=0.3)


def cycling(model):
    """The nominal run, and then random valve commands with only their switches read."""
    nominal = model.read_scenario(PITEX / "scenarios" / "pitexNominal.scr").observations
    yield from nominal
    yield Observation(len(nominal), dict.fromkeys(model.observables))
    chance, valves = random.Random(0), ["sv02", "sv03", "sv31", "sv36"]
    for step in range(len(nominal) + 1, STEPS):
        valve, order = chance.choice(valves), chance.choice(["open", "close"])
        reading = {f"test.{valve}.openMicroSwitch": "open" if order == "open" else "notOpen"}
        yield Observation(step, reading, {f"test.{valve}.valveCmdIn": order})


def feeding():
    chance, branches = random.Random(0), ["isolation", "primary", "backup"]
    is_open = dict.fromkeys(branches, False)
    yield Observation(1, {}, {f"{each}.driver.cmd": "on" for each in branches})
    for step in range(2, STEPS + 1):
        branch, order = chance.choice(branches), chance.choice(["open", "close"])
        is_open[branch] = order == "open"
        flows = is_open["isolation"] and (is_open["primary"] or is_open["backup"])
        readings = {f"{k}.switch.reading": "open" if v else "closed" for k, v in is_open.items()}
        readings["gauge.reading"] = "high" if flows else "low"
        yield Observation(step, readings, {f"{branch}.driver.cmd": order})


def long_run(model, observations):
    tracker, process, start = model.diagnoser(), psutil.Process(), time.process_time()
    for step, observation in enumerate(observations):
        tracker.observe(observation)
        if tracker.diagnosis().detected:
            raise SystemExit(f"a false alarm at step {step}")
        if step == STEPS // 10:
            early = process.memory_info().rss
    report(f"{model.name}: a healthy step", (time.process_time() - start) / STEPS * 1e3, "ms")
    growth = (process.memory_info().rss - early) / 2**20
    report(f"{model.name}: growth from step 10,000 to 100,000", growth, "MB", most=2)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if PITEX.is_dir():
        pitex = Model.from_file(PITEX / "mainPropulsionSystem.xmpl")
        scenarios(pitex)
        long_run(pitex, cycling(pitex))
    long_run(Model.from_file(ROOT / "examples" / "feed" / "feed.mpl"), feeding())
