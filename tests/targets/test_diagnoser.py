"""A model's C diagnoser against the tracker."""

import random
import subprocess

import pytest
from model.noisy import MISREAD, Noisy, case, noisy_run
from targets import cases
from targets.diagnosers import CORTEX_M, SANITIZED, build, compiled, tracked, write_logs

import stethos
from stethos import InputError, Model

pytestmark = cases.needs("make", "cc")


@pytest.fixture(scope="module")
def wheels(examples):
    return Model.from_file(examples / "wheels" / "wheels.mpl")


def check_runs(model, folder, count, is_emulated=False):
    names = write_logs(model, folder, count, seed=1, steps=6)
    expected = [tracked(model, folder / name) for name in names]
    assert compiled(folder, names, is_emulated) == expected
    assert any(expected)


def test_it_gives_the_trackers_first_candidate(wheels, tmp_path):
    build(wheels, tmp_path, SANITIZED)
    check_runs(wheels, tmp_path, 16)


def test_with_guards_that_read_other_components(examples, tmp_path):
    feed = Model.from_file(examples / "feed" / "feed.mpl").tolerating("2steps", 0.001)
    build(feed, tmp_path)
    check_runs(feed, tmp_path, 16)


def test_its_first_candidate_is_the_twins_cheapest(tmp_path):
    settle = 3
    model, _, _ = case(70, settle)
    twin = Noisy(model, settle, MISREAD, most_faults=2)
    build(model.tolerating(f"{settle}steps", MISREAD), tmp_path, ["CFLAGS=-O0"])
    runs = {f"{number}.csv": noisy_run(random.Random(number), twin, 12) for number in range(14)}
    for name, run in runs.items():
        rows = [["time", *model.commands, *model.observables]]
        for step in run:
            commands = [step.commands.get(command, "") for command in model.commands]
            rows.append([str(step.time), *commands, *step.sensors.values()])
        (tmp_path / name).write_text("".join(",".join(row) + "\n" for row in rows))
    for run, faults in zip(runs.values(), compiled(tmp_path, list(runs)), strict=True):
        costs = twin.costs(run)
        assert costs[tuple(tuple(fault.split()) for fault in faults)] == min(costs.values())


@cases.needs("arm-none-eabi-gcc", "qemu-system-arm")
def test_on_an_emulated_cortex_m(wheels, tmp_path):
    build(wheels, tmp_path, CORTEX_M)
    check_runs(wheels, tmp_path, 5, is_emulated=True)


def test_the_stated_memory_is_all_that_it_has(wheels, examples, tmp_path):
    needs = build(wheels, tmp_path).needs
    (tmp_path / "size.c").write_text(
        '#include "diagnoser.h"\n#include <stdio.h>\n'
        'int main(void) { printf("%zu", sizeof(stx_diagnoser)); }'
    )
    subprocess.run(["cc", "-o", "size", "size.c"], cwd=tmp_path, check=True)
    size = int(subprocess.check_output(tmp_path / "size"))
    assert 0 <= needs["memory_bytes"] - needs["table_bytes"] - size < 8
    called = subprocess.check_output(["nm", "-u", tmp_path / "libdiagnoser.a"], text=True)
    assert "alloc" not in called
    log = (examples / "wheels" / "tripped.csv").read_text()
    ran = subprocess.run(tmp_path / "diagnose", input=log, capture_output=True, text=True)
    assert ran.stdout == "0,no fault\n32,x.limiter tripped\n"


def lamps(count):
    rig = stethos.ModelBuilder("lamps")
    for number in range(count):
        light = rig.observable(f"light{number}", ["dark", "lit"])
        lamp = rig.component(f'lamp"*/??/{number}')
        lamp.mode("on", light.eq("lit"))
        lamp.fault("burnt", light.eq("dark"), 0.001)
    return rig.build()


def test_names_stay_text(tmp_path):
    build(lamps(1), tmp_path)
    log = "time,light0\n1,dark\n"
    ran = subprocess.run(tmp_path / "diagnose", input=log, capture_output=True, text=True)
    assert ran.stdout == '1,lamp"*/??/0 burnt\n'


def test_a_model_too_large_is_refused_with_its_size(tmp_path):
    with pytest.raises(InputError, match=r"100 fault modes make 176,851 sets of up to 3, in"):
        stethos.compile_model(lamps(100), tmp_path, capacities={"faults": 3})
    assert not list(tmp_path.iterdir())


def test_a_step_that_is_left_open_is_refused(tmp_path):
    rig = stethos.ModelBuilder("rig")
    heat = rig.observable("heat", ["low", "high"])
    fuse = rig.component("fuse", initial="whole")
    fuse.mode("whole")
    fuse.mode("blown")
    fuse.fault("broken")
    fuse.transition("whole", "blown", heat.eq("high"))
    with pytest.raises(InputError, match="fuse can go from whole to either blown or whole"):
        stethos.compile_model(rig.build(), tmp_path)


def test_one_file_is_simulated_diagnosed_and_compiled(cli, examples, tmp_path):
    model = examples / "wheels" / "wheels.mpl"
    logs = cli("simulate", model, "-o", tmp_path, "-n", "4", "--json").json["telemetry"]
    for log in logs:
        findings = stethos.diagnose(model, log["file"])
        assert findings.detected == bool(log["faults"])
        assert not findings.warnings
    assert (
        cli("compile", model, "--target", "c", "-o", tmp_path / "c", "--json").json["faults"] == 2
    )
