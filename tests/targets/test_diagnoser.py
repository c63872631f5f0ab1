"""A model's C diagnoser against the tracker."""

import csv
import random
import shutil
import struct
import subprocess
from pathlib import Path

import pytest
from model import test_loop, timed
from model.noisy import MISREAD, Noisy, case, noisy_run
from targets import cases
from targets.diagnosers import (
    CORTEX_M,
    SANITIZED,
    build,
    compiled,
    planned,
    tracked,
    write_logs,
    write_script,
)
from targets.test_cfs import WAKE, message

import stethos
from stethos import InputError, Model
from stethos.targets.diagnoser import export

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
    check_runs(wheels, tmp_path, 10)


def test_with_guards_that_read_other_components(examples, tmp_path):
    feed = Model.from_file(examples / "feed" / "feed.mpl").tolerating("2steps", 0.001)
    build(feed, tmp_path)
    check_runs(feed, tmp_path, 8)


def test_on_a_random_model(tmp_path):
    settle = 3
    model, _, _ = case(70, settle)
    twin = Noisy(model, settle, MISREAD, most_faults=2)
    model = model.tolerating(f"{settle}steps", MISREAD)
    build(model, tmp_path, ["CFLAGS=-O0"])
    runs = {f"{number}.csv": noisy_run(random.Random(number), twin, 12) for number in range(14)}
    for name, run in runs.items():
        rows = [["time", *model.commands, *model.observables]]
        for step in run:
            commands = [step.commands.get(command, "") for command in model.commands]
            rows.append([str(step.time), *commands, *step.sensors.values()])
        (tmp_path / name).write_text("".join(",".join(row) + "\n" for row in rows))
    assert compiled(tmp_path, list(runs)) == [tracked(model, tmp_path / name) for name in runs]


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
    rig = stethos.ModelBuilder("rig")
    order = rig.command("order", [*"abcdefghij", "none"])
    rig.observable("light", ["dark", "lit"])
    dial = rig.component("dial", initial="a")
    for mode in "abcdefghij":
        dial.mode(mode)
        dial.transition("a", mode, order.eq(mode))
    with pytest.raises(InputError, match="10 ways out of a mode, of 8"):
        stethos.compile_model(rig.build(), tmp_path)
    assert not list(tmp_path.iterdir())


GOAL = "(or (full (thrust (chamber a))) (full (thrust (chamber b))))"
KEEP = ["a.chamber.thrust!=weak", "b.chamber.thrust!=weak"]


@pytest.mark.parametrize(
    "settings",
    [SANITIZED, pytest.param(CORTEX_M, marks=cases.needs("arm-none-eabi-gcc", "qemu-system-arm"))],
    ids=["host", "Cortex-M"],
)
def test_it_plans_as_python_does(examples, tmp_path, settings):
    model = Model.from_file(examples / "thrusters" / "thrusters.mpl")
    build(model, tmp_path, settings, goal=GOAL, keep=KEEP)
    log = shutil.copy(examples / "thrusters" / "tripped.csv", tmp_path)
    ((faults, plan),) = compiled(tmp_path, ["tripped.csv"], settings is CORTEX_M)
    assert faults == tracked(model, log) == ["a.driver tripped"]
    assert plan == planned(model, log, GOAL, KEEP)
    assert "; wait b.bed.warmth=hot within 62;" in plan


def test_its_last_resort_is_pythons(tmp_path):
    model = Model.from_text(timed.COOLING)
    build(model, tmp_path, ["CFLAGS=-O0"], **test_loop.COOLED)
    (tmp_path / "0.csv").write_text(timed.TRIP)
    plan = planned(model, tmp_path / "0.csv", **test_loop.COOLED)
    assert plan.startswith("last resort; p.cmd=off")
    assert compiled(tmp_path, ["0.csv"]) == [(["p tripped"], plan)]


def test_a_search_that_is_cut_short_leaves_the_last_resort(tmp_path, monkeypatch):
    monkeypatch.setitem(export._LIMITS, "PLAN_WORK", 30)
    build(Model.from_text(timed.COOLING), tmp_path, ["CFLAGS=-O0"], **test_loop.COOLED)
    (tmp_path / "0.csv").write_text(timed.TRIP)
    assert compiled(tmp_path, ["0.csv"]) == [(["p tripped"], "last resort; load.cmd=off")]


def test_wild_samples_do_not_add_up_to_a_fault_that_leaves_them_open(tmp_path):
    build(Model.from_text(test_loop.LOOSE), tmp_path, ["CFLAGS=-O0"])
    for name, wild in (("wild.csv", range(7, 400, 40)), ("lasting.csv", range(390, 400))):
        rows = [("", 50 if time in wild else 5) for time in range(400)]
        (tmp_path / name).write_text(test_loop.table(rows))
    assert compiled(tmp_path, ["wild.csv", "lasting.csv"]) == [[], ["l odd"]]


def test_a_fault_that_was_not_stated_is_found_and_ends(tmp_path):
    build(lamps(1).tolerating(None, 0.01), tmp_path, ["CFLAGS=-O0"])
    (tmp_path / "a.csv").write_text("time,light0\n" + "".join(f"{t},dark\n" for t in range(20)))
    lit = "".join(f"{t},lit\n" for t in range(20, 99))
    (tmp_path / "b.csv").write_text((tmp_path / "a.csv").read_text() + lit)
    ran = subprocess.run(["./diagnose", "b.csv"], cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 1
    assert "unknown" in ran.stdout
    assert ran.stdout.endswith("no fault\n")


@pytest.mark.filterwarnings("ignore:.*debugger commands")
def test_pitex_names_its_single_faults(data, tmp_path):
    folder = data / "livingstone" / "pitex"
    model = Model.from_file(folder / "mainPropulsionSystem.xmpl")
    build(model, tmp_path, capacities={"faults": 1})
    for name, fault in [("FS03", "pv02.rp1Pv stuckClosed"), ("FS04", "vr06 stuckOpen")]:
        (script,) = folder.glob(f"scenarios/pitex{name}*")
        write_script(model, script, tmp_path / "run.csv")
        ((named,),) = compiled(tmp_path, ["run.csv"])
        assert named.endswith(fault)


def test_as_a_cfs_application(wheels, examples, tmp_path):
    with (examples / "wheels" / "tripped.csv").open() as file:
        (_, *names), *rows = csv.reader(file)
    fields = ",".join(f"{name}=f64@{16 + 8 * place}" for place, name in enumerate(names))
    options = {"layouts": [f"0x0810,{fields}"], "goal": "x.wheel.motion=turning"}
    stethos.compile(wheels, tmp_path, target="cfs", **options)
    stand_in = Path(__file__).with_name("cfe")
    sources = [stand_in / "cfe.c", *(tmp_path / "fsw/src").glob("*.c")]
    flags = ["-std=c99", "-Wall", "-Werror", f"-I{stand_in}", f"-I{tmp_path}/fsw/src"]
    subprocess.run(["cc", *flags, *sources, "-o", tmp_path / "app"], check=True)
    codes = {"on": 0, "off": 1, "": 2}
    bus = b""
    for _, *cells in rows:
        numbers = [float(codes.get(cell, cell)) for cell in cells]
        bus += message(0x0810, struct.pack(f"=10x{len(numbers)}d", *numbers)) + WAKE
    printed = subprocess.check_output(tmp_path / "app", input=bus).decode().splitlines()
    assert printed.index("Fault: x.limiter tripped") == 32  # a status follows each step
    with pytest.raises(InputError, match="no layout has"):
        stethos.compile(wheels, tmp_path, target="cfs", layouts=["0x0810,bus_v=f64@16"])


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
