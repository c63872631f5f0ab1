"""Scenarios state their unit, and every kind of system reads a table in the same way."""

import pytest

from stethos import InputError, Netlist, Plant, ReadOptions
from stethos._base.notices import collected
from stethos.system import Scenario, read_scenario
from stethos.system.registry import find_diagnoser, load_system, make_diagnoser

WIRE = Netlist.from_text("INPUT(a)\nOUTPUT(y)\ny = BUF(a)")
LOAD = Plant.from_text(
    "battery B voltage=12 resistance=0.1\nresistor R resistance=6\nB -> R\n"
    "current y at=R noise=0.01\nvoltage volts at=R noise=0.01"
)
each_kind = pytest.mark.parametrize(
    ("system", "per_second"),
    [(WIRE, 1), (WIRE.to_model(), 1), (LOAD, 1000)],
    ids=["circuit", "model", "plant"],
)


def table(write, system, header, *times):
    reading = "1" if system is LOAD else "true"
    return write("run.csv", f"{header},y\n" + "".join(f"{time},{reading}\n" for time in times))


def times_of(scenario):
    return [observation.time for observation in scenario.observations]


@each_kind
def test_a_clock_has_its_named_unit(write, system, per_second):
    scenario = system.read_scenario(table(write, system, "time_ms", 0, 1500))
    assert times_of(scenario) == [0, 1.5 * per_second]
    assert scenario.time_unit == {1: "s", 1000: "ms"}[per_second]


@each_kind
def test_the_reading_options_apply(write, system, per_second):
    reading = ReadOptions(time="ticks", time_unit="min")
    scenario = read_scenario(system, table(write, system, "ticks", 0, 2), reading)
    assert times_of(scenario) == [0, 120 * per_second]


@each_kind
def test_a_table_without_rows_is_refused(write, system, per_second):
    with pytest.raises(InputError, match="no rows"):
        system.read_scenario(table(write, system, "time"))


@each_kind
def test_a_date_beside_a_time_of_day_is_part_of_the_clock(write, system, per_second):
    path = table(write, system, "date,time", "2026-03-01,23:59:59", "2026-03-02,00:00:01")
    with collected() as notices:
        assert times_of(system.read_scenario(path)) == [0, 2 * per_second]
    assert notices == []


def test_a_step_column_counts_steps(write):
    scenario = WIRE.read_scenario(table(write, WIRE, "step", 3, 7))
    assert times_of(scenario) == [3, 7]
    assert scenario.time_unit == "step"


def test_steps_cannot_run_backwards(write):
    with pytest.raises(InputError, match="backwards"):
        WIRE.read_scenario(table(write, WIRE, "step", 7, 3))


def test_a_plant_names_the_column_that_it_ignores(write):
    with collected() as notices:
        LOAD.read_scenario(write("run.csv", "time,y,vots\n0,2,12\n"))
    assert len(notices) == 1
    assert "ignored the column 'vots'; did you mean 'volts'?" in notices[0]


def test_a_system_may_take_no_reading_options():
    class Plain:
        catalog = WIRE.catalog

        def read_scenario(self, path):
            return Scenario(path, [])

    assert read_scenario(Plain(), "run", ReadOptions()).name == "run"
    with pytest.raises(InputError, match="takes no options"):
        read_scenario(Plain(), "run", ReadOptions(time="ticks"))


def test_systems_and_diagnosers_come_from_files_modules_and_objects(write):
    mine = write(
        "mine.py",
        "from stethos.circuit.diagnosers import Exact as Mine\nfrom stethos import Netlist\n"
        "def rig(): return Netlist.from_text('INPUT(a)\\nOUTPUT(a)', 'rig')",
    )
    exact = find_diagnoser("exact")
    assert find_diagnoser(f"{mine}:Mine") is exact
    assert find_diagnoser("stethos.circuit.diagnosers:Exact") is exact
    assert load_system(f"{mine}:rig").catalog.name == "rig"
    assert load_system(WIRE) is WIRE
    engine = make_diagnoser(exact, WIRE)
    assert make_diagnoser(engine, WIRE) is engine
    with pytest.raises(InputError, match="did you mean 'Mine'"):
        find_diagnoser(f"{mine}:Mien")
    with pytest.raises(InputError, match="name the function too"):
        find_diagnoser(mine)
