"""`verify` on ISPP, beside NuSMV on our SMV, on PITEX, and on long chains of components."""

import os
import subprocess
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from measuring import DATA, ROOT, STETHOS, process_costs, report

from stethos import InputError, Model, Verifier
from stethos.verify.nusmv import find_nusmv

ISPP = DATA / "livingstone" / "ispp" / "ispp.xmpl"
PITEX = DATA / "livingstone" / "pitex" / "mainPropulsionSystem.xmpl"
NUSMV_LIMIT = 300
CHAIN_LENGTH = 200
LINK = """
(defvalues level (low high))
(defcomponent part (?n) (:inputs ((in ?n) :type level)) (:outputs ((out ?n) :type level))
  (sound :type :ok-mode :model (= (in ?n) (out ?n)))
  (cut :type :fault-mode :probability 0.01 :model (low (out ?n))))
"""
VALVE = """
(defvalues level (low high))
(defvalues order (open close no-command))
(defcomponent part (?n)
  (:inputs ((in ?n) :type level) ((cmd ?n) :type order)) (:outputs ((out ?n) :type level))
  (:background :initial-mode closed)
  (closed :type :ok-mode :model (low (out ?n))
    :transitions ((opening :when (open (cmd ?n)) :next opened) (:otherwise :persist)))
  (opened :type :ok-mode :model (= (in ?n) (out ?n))
    :transitions ((closing :when (close (cmd ?n)) :next closed) (:otherwise :persist)))
  (stuck :type :fault-mode :probability 0.01 :model (low (out ?n))))
"""


def chain(part: str) -> str:
    """A model of parts in a row, with a sensor after every tenth."""
    names = [f"p{i}" for i in range(CHAIN_LENGTH)]
    parts = " ".join(f"(part {name})" for name in names)
    joints = " ".join(f"(= (out {one}) (in {other}))" for one, other in pairwise(names))
    commands = " ".join(f"(cmd {name})" for name in names if "cmd" in part)
    sensors = " ".join(f"(out {name})" for name in names[9::10])
    return f"""{part}
(defmodule chain () (:structure {parts}) (:connections (high (in p0)) {joints}))
(defsystem (:structure (chain)) (:commands {commands}) (:observables {sensors}))
"""


def chains():
    with tempfile.TemporaryDirectory() as folder:
        for label, part in (("links", LINK), ("valves", VALVE)):
            model = Path(folder, f"{label}.mpl")
            model.write_text(chain(part))
            checks, whole = process_costs(
                [STETHOS, "verify", model, "--no-faults"], [STETHOS, "verify", model], rounds=1
            )
            report(f"{CHAIN_LENGTH} {label}: the standard checks", checks.seconds, "s")
            report(f"{CHAIN_LENGTH} {label}: with their faults", whole.seconds, "s", most=10)


def beside_nusmv(ours):
    os.environ["PATH"] += f"{os.pathsep}{ROOT / 'build' / 'nusmv' / 'bin'}"
    try:
        nusmv = find_nusmv()
    except InputError:
        print("there is no NuSMV to compare with; .ci/install-nusmv installs one")
        return
    translation = Verifier(Model.from_file(ISPP)).smv()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "m.smv").write_text(translation.text)
        Path(folder, "m.ord").write_text(translation.order())
        start, command = time.perf_counter(), [nusmv, "-i", "m.ord", "m.smv"]
        try:
            subprocess.run(
                command, cwd=folder, capture_output=True, check=True, timeout=NUSMV_LIMIT
            )
        except subprocess.TimeoutExpired:
            print("NuSMV did not finish, so the next two figures are lower bounds")
        theirs = time.perf_counter() - start
    report("ISPP: NuSMV on our SMV, in our order", theirs, "s")
    report("ISPP: ratio", theirs / ours, "x")


def main():
    checks, whole = process_costs(
        [STETHOS, "verify", ISPP, "--no-faults"], [STETHOS, "verify", ISPP], rounds=3
    )
    report("ISPP: the standard checks", checks.seconds, "s", most=5)
    report("ISPP: with the analysis of its faults", whole.seconds, "s")
    beside_nusmv(checks.seconds)
    checks, whole = process_costs(
        [STETHOS, "verify", PITEX, "--no-faults"], [STETHOS, "verify", PITEX], rounds=1
    )
    report("PITEX: the standard checks", checks.seconds, "s", most=60)
    report("PITEX: with the analysis of its faults", whole.seconds, "s")
    report("PITEX: peak memory", whole.megabytes, "MB")
    start = time.perf_counter()
    groups = Verifier(Model.from_file(PITEX), budget=None).ambiguity_groups()
    assert all(each.is_proven for each in groups)
    report(f"PITEX: its {len(groups)} ambiguity groups", time.perf_counter() - start, "s", most=60)


if __name__ == "__main__":
    chains()
    if ISPP.exists():
        main()
    else:
        print("the public data sets are not beside the checkout")
