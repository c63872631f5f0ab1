"""The standard checks on ISPP, beside NuSMV on our SMV, and on PITEX with its ambiguity groups."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

from measuring import DATA, ROOT, STETHOS, process_costs, report

from stethos import InputError, Model, Verifier
from stethos.verify.nusmv import find_nusmv

ISPP = DATA / "livingstone" / "ispp" / "ispp.xmpl"
PITEX = DATA / "livingstone" / "pitex" / "mainPropulsionSystem.xmpl"
NUSMV_LIMIT = 300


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
    if ISPP.exists():
        main()
    else:
        print("the public data sets are not beside the checkout")
