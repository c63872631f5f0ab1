"""`stethos blame` on a 50-stage pipeline, beside the paper's test of every subset.

With the `src` folder of another version as its argument, it runs that on a million events too.
"""

import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

from measuring import ROOT, STETHOS, process_costs, report

from stethos.blame import Contracts, blame
from stethos.blame.search import SETS_FOR_ALL

sys.path.insert(0, str(ROOT / "tests" / "blame"))
from definition import Definition
from traces import otlp, shop

STAGES = 50
CONTRACTS = "input S0.out\n" + "".join(
    f"component S{i} {{ S{i - 1}.out -> out within [15, 20] }}\n" for i in range(1, STAGES + 1)
)
CONTRACTS += f"property latency: at S0.out: exists S{STAGES}.out in [0, 1050] with same key\n"


def pipeline(events, faulty, chance, lateness):
    """Requests overlap. Each of `faulty` stages is late with this chance, by up to `lateness`."""
    generator, rows = random.Random(1), []
    late = set(generator.sample(range(1, STAGES + 1), faulty))
    for key in range(-(-events // (STAGES + 1))):
        now = 100 * key
        for stage in range(STAGES + 1):
            is_late = stage in late and generator.random() < chance
            now += 20 + generator.randint(1, lateness) if is_late else generator.randint(15, 20)
            rows.append((now, f"S{stage}", "out", str(key)))
    return sorted(rows)


def measure(folder, what, rows, rounds=3, flags=(), **target):
    log = Path(folder, "log.csv")
    log.write_text("time,component,event,key\n" + "".join("{},{},{},{}\n".format(*r) for r in rows))
    command = [STETHOS, "blame", Path(folder, "pipeline.contracts"), log, "--json", *flags]
    found = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
    assert found["complete"] or len(found["culprits"]) == SETS_FOR_ALL, what
    assert found["culprits"], what
    (cost,) = process_costs(command, rounds=rounds)
    report(what, cost.seconds, "s", **target)
    print(
        f"  {len(found['faulty'])} faulty, {len(found['violations']):,} violations, "
        f"{len(found['culprits'])} culprit sets, {cost.megabytes:.0f} MB"
    )
    return cost


def command_cpu(folder, source):
    """The CPU time of the command on the last log, with the package in `source`."""
    files = [Path(folder, "pipeline.contracts"), Path(folder, "log.csv")]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    ran = subprocess.run(
        [sys.executable, "-m", "stethos", "blame", *files, "--json"],
        stdout=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": str(source)},
        check=False,
    )
    assert ran.returncode == 1
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def powerset():
    contracts = Contracts.from_text(CONTRACTS)
    rows = pipeline(250, 6, 0.5, 200)
    start = time.process_time()
    expected = Definition(contracts, rows).minimal_causes()["necessary"]
    middle = time.process_time()
    assert set(map(frozenset, blame(contracts, rows, inputs=0, end="inf").culprits)) == expected
    ratio = (middle - start) / (time.process_time() - middle)
    report("250 events, 6 late stages: powerset, all 64 subsets", middle - start, "s")
    report("  against the search, which finds the same sets", ratio, "times")
    twin = Definition(contracts, pipeline(1000, 20, 0.3, 100))
    start = time.process_time()
    for suspects in islice(twin.subsets(), 8):
        twin.outcomes(suspects)
    hours = (time.process_time() - start) / 8 * 2 ** len(twin.faulty) / 3600
    report("1,000 events, 20 late stages: powerset, projected from 8", hours, "h")


def traces(folder):
    """100 MB of OTLP, in which every other request is slow, beside a bare parse of it."""
    healthy, today, learned = (Path(folder, name) for name in ("h.json", "t.json", "c.contracts"))
    healthy.write_text(otlp(shop(0)))
    today.write_text(otlp(shop(1, 20_000, slow="payment")))
    subprocess.run([STETHOS, "learn", healthy, "-o", learned], capture_output=True, check=True)
    parse, learning, blaming = process_costs(
        [
            sys.executable,
            "-c",
            "import gc, json, sys; gc.disable(); json.load(open(sys.argv[1]))",
            today,
        ],
        [STETHOS, "learn", today, "-o", Path(folder, "big.contracts")],
        [STETHOS, "blame", learned, today],
        rounds=1,
    )
    what = f"{today.stat().st_size / 1e6:.0f} MB of OTLP, against parsing it"
    report(f"learn on {what}", learning.seconds / parse.seconds, "times", most=5.5)
    report(f"blame on {what}", blaming.seconds / parse.seconds, "times", most=5.5)


with tempfile.TemporaryDirectory() as folder:
    Path(folder, "pipeline.contracts").write_text(CONTRACTS)
    traces(folder)
    base = measure(
        folder, "100,000 events, 10 faulty stages", pipeline(10**5, 10, 0.02, 400), most=5
    )
    tenfold = measure(folder, "1,000,000 events", pipeline(10**6, 10, 0.02, 400), rounds=1)
    report("  against 100,000", tenfold.seconds / base.seconds, "times", most=12)
    report("  memory", tenfold.megabytes, "MB", most=500)
    own = min(command_cpu(folder, ROOT / "src") for _ in range(2))
    report("  CPU", own, "s", most=5)
    for other in sys.argv[1:]:
        theirs = min(command_cpu(folder, other) for _ in range(2))
        report("  against the other version", theirs / own, "times", least=4)
    for chance, lateness in ((0.3, 100), (0.5, 30), (1, 100), (1, 20)):
        what = f"1,000 events, 20 stages late {chance:.0%} of the time by 1 to {lateness}"
        rows = pipeline(1000, 20, chance, lateness)
        measure(folder, what, rows, rounds=1, most=10)
        measure(folder, "  contributory causes", rows, 1, ["--cause", "contributory"], most=60)
powerset()
