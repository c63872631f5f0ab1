"""An option is used or refused, and one value is no list of letters."""

from inspect import signature
from pathlib import Path

import pytest

import stethos
from stethos import InputError, Monitor, ReadOptions

EXAMPLES = Path(__file__).parents[1] / "examples"
FEED = EXAMPLES / "feed/feed.mpl"
PUMP = EXAMPLES / "rules/pump.rules"
CASES = EXAMPLES / "rules/cases.csv"
ADDER = EXAMPLES / "circuit/adder.bench"
TEST = EXAMPLES / "circuit/one-test.scn"
TANKS = EXAMPLES / "tanks/tanks.stx"
DRONE = ReadOptions(vehicle=1)
EITHER = "INPUT x: bool; SPEC a: F[1,2] x || F[1,2] !x;"


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda: stethos.verify(FEED, limit=1), "limit"),
        (lambda: stethos.verify(FEED, places="primary.valve.inlet"), "places"),
        (lambda: stethos.verify(FEED, faults=False, goals="engine.pressure=high"), "goals"),
        (lambda: stethos.verify(FEED, engine="NuSMV"), "engine"),
        (lambda: stethos.verify(Monitor.from_text(EITHER), end="Open"), "Open"),
        (lambda: stethos.bench(FEED, count=1, monitor="none.stx"), "monitor"),
        (lambda: stethos.degrade(FEED, monitor="none.stx"), "monitor"),
        (lambda: stethos.degrade(PUMP, CASES, count=1), "count"),
        (lambda: stethos.recover(FEED, goal="engine.pressure=high", monitor="x.stx"), "monitor"),
        (lambda: stethos.compile(Monitor.from_text(EITHER), constants={"a": 1}), "constants"),
        (lambda: stethos.diagnose(ADDER, TEST, reading=ReadOptions(time="t")), "time"),
        (lambda: stethos.recover(FEED, goal="engine.pressure=high", misread=0.1), "misread"),
        (lambda: stethos.simulate(FEED, "nowhere", count=-1), "count"),
        (lambda: stethos.recover(FEED, goal="engine.pressure=high", reading=DRONE), "vehicle"),
        (lambda: stethos.learn([TANKS, CASES], reading=DRONE), "vehicle"),
        (lambda: stethos.learn([TANKS, CASES], to_failure=True), "to_failure"),
        (lambda: stethos.watch(FEED, {"x": [1]}, journal="none.db", reading=DRONE), "vehicle"),
    ],
)
def test_what_would_be_ignored_is_refused(call, named):
    with pytest.raises(InputError, match=named):
        call()


def test_an_analysis_that_was_cut_short_is_not_decided():
    found = stethos.verify(FEED, nodes=1000, top_events="engine.pressure=low")
    assert found.cut_sets[0].total is None
    assert found.exit_status == 3
    assert not found


def test_cases_in_a_frame_are_those_of_the_file():
    frame = pytest.importorskip("pandas").read_csv(CASES)
    assert stethos.learn(frame, method="tree").counts == stethos.learn(CASES, method="tree").counts


def test_a_table_gives_a_detector_unless_rules_are_asked_for():
    assert "rules" not in stethos.learn(EXAMPLES / "tutorial/healthy.csv").counts


def test_a_specification_s_warnings_go_with_each_run():
    monitor = Monitor.from_text("RATE 1Hz; INPUT x: bool; SPEC a: x -> x -> x;")
    assert monitor.warnings
    assert set(monitor.warnings) <= set(monitor.run({"time": [0, 1], "x": [1, 1]}).warnings)


def test_a_nullable_frame_s_empty_cell_is_no_answer():
    frame = pytest.importorskip("pandas").read_csv(CASES, dtype_backend="numpy_nullable")
    assert stethos.learn(frame, method="tree").counts == stethos.learn(CASES, method="tree").counts


def test_events_in_a_frame_have_the_clock_of_the_file():
    contracts, events = EXAMPLES / "tutorial/controller.contracts", EXAMPLES / "tutorial/events.csv"
    frame = pytest.importorskip("pandas").read_csv(events)
    in_seconds = frame.assign(time_s=frame.pop("time_ms") / 1000)
    assert stethos.blame(contracts, in_seconds).culprits == [("Planner",)]


def test_every_function_spreads_its_work_by_the_same_names():
    for function in (stethos.bench, stethos.degrade, stethos.run_fleet):
        assert signature(function).parameters.keys() >= {"jobs", "scheduler"}
    with pytest.raises(InputError, match="`jobs` from 1"):
        stethos.degrade(PUMP, CASES, jobs=0)
