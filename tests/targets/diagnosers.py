"""Building a model's C diagnoser, and comparing it with the tracker on simulated logs."""

import csv
import subprocess
from pathlib import Path

import stethos
from stethos.diagnosis.supervisor import Supervisor
from stethos.model.measurements import measure

SANITIZED = ["CFLAGS=-O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all"]
CORTEX_M = [
    "CC=arm-none-eabi-gcc",
    "AR=arm-none-eabi-ar",
    "CFLAGS=-O2 -mcpu=cortex-m4 -mthumb",
    "LDFLAGS=--specs=rdimon.specs -Wl,--section-start=.vectors=0 -Wl,-Tdata=0x20000000 "
    + str(Path(__file__).with_name("cortex_m.c")),
]
LOGS_A_CALL = 20  # a semihosted command line is short


def build(model, folder, settings=(), **options):
    compilation = stethos.compile_model(model, folder, **options)
    made = subprocess.run(["make", "-C", folder, *settings], capture_output=True, text=True)
    assert made.returncode == 0, made.stderr
    return compilation


def write_logs(model, folder, count, seed, steps):
    names = []
    for number, scenario in enumerate(model.scenarios(count, seed, steps=steps)):
        columns = measure(model, scenario, seed).columns
        names.append(f"{number}.csv")
        with (folder / names[-1]).open("w", newline="") as file:
            csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    return names


def write_script(model, script, path):
    """A Livingstone script as a table."""
    with path.open("w", newline="") as file:
        table = csv.DictWriter(
            file, ["time", *model.commands, *model.observables], extrasaction="ignore"
        )
        table.writeheader()
        for time, sensors, commands in model.read_scenario(script).observations:
            table.writerow({"time": time, **commands, **{k: v or "?" for k, v in sensors.items()}})


def supervised(model, log):
    supervisor = Supervisor(model)
    for observation in model.read_scenario(log).observations:
        supervisor.observe(observation)
    return supervisor


def tracked(model, log):
    """The first candidate's open faults."""
    leaders = supervised(model, log).candidates
    return sorted(map(" ".join, leaders[0].faults.items())) if leaders else []


def planned(model, log, goal, keep):
    """The plan, as the C prints it."""
    advice = supervised(model, log).tracker.advise(goal, keep=keep, may_mend=True)
    if advice.plan is None or "only tells" in advice.reason:
        return "none"
    steps = [
        f" wait {step['wait']} within {step['within']:g}"
        if "wait" in step
        else "".join(f" {name}={value}" for name, value in step.items())
        for step in advice.plan.steps
    ]
    outlook = "safe" if advice.is_uncertain else "sure"
    is_last_resort = "only just begun" in advice.reason or "only keeps" in advice.reason
    return ";".join(["last resort" if is_last_resort else outlook, *steps])


def compiled(folder, names, is_emulated=False):
    """The same from the C, for each log. With a goal, each comes with its plan."""
    answers = []
    for first in range(0, len(names), LOGS_A_CALL):
        command = ["./diagnose", *names[first : first + LOGS_A_CALL]]
        if is_emulated:
            arguments = ",".join(f"arg={word}" for word in command)
            command = ["qemu-system-arm", "-M", "mps2-an386", "-display", "none", "-nic", "none"]
            command += ["-semihosting-config", f"enable=on,target=native,{arguments}"]
            command += ["-kernel", "diagnose"]
        ran = subprocess.run(
            command, cwd=folder, capture_output=True, text=True, timeout=300, input=""
        )
        assert ran.returncode in (0, 1, 3), ran.stderr
        assert "runtime error" not in ran.stderr
        for printed in ran.stdout.split("# ")[1:]:
            changes, _, plan = printed.partition("plan,")
            faults = changes.splitlines()[-1].partition(",")[2]
            faults = [] if faults == "no fault" else sorted(set(faults.split(" + ")))
            answers.append((faults, plan.strip()) if plan else faults)
    return answers
