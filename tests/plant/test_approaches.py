"""Our versions of DXF's competitors, as a user meets them."""

import math
import subprocess
import sys
from functools import cache

import pytest

from stethos import InputError, Netlist, Plant
from stethos.dxf import write_scenario
from stethos.system import Fault, Scenario
from stethos.system.registry import load_system, make_diagnoser

LITE = load_system("adapt-lite")
ISOLATORS = ["consistency", "wizards", "hyde-s", "fact", "goalart", "ngde", "rodon", "lydia"]
ISOLATORS += ["statistical", "rules", "bayesian", "sparse"]
BATTERY = """system small duration=80 healthy=20
battery pack voltage=24 resistance=0.05
voltage volts at=pack noise=0.02
current amps at=pack noise=0.01
"""

every_isolator = pytest.mark.parametrize("name", ISOLATORS)


@cache
def lite_run(*faults):
    """The first 80 seconds, with each (second, component, mode, size)."""
    injected = [Fault(1000 * at, part, mode, dict(size)) for at, part, mode, size in faults]
    return [each for each in LITE.simulate(injected, seed=4).observations if each.time < 80_000]


def follow(name, observations, system=LITE):
    """The second of the first detection, and the last diagnosis."""
    diagnoser = make_diagnoser(name, system)
    detected_at = None
    for observation in observations:
        diagnoser.observe(observation)
        if detected_at is None and diagnoser.diagnosis().detected:
            detected_at = observation.time / 1000
    return detected_at, diagnoser.diagnosis()


def suspects(diagnosis):
    return [candidate.faults for candidate in diagnosis.candidates]


@pytest.mark.parametrize("name", [*ISOLATORS, "change"])
def test_the_real_runs_are_detected_with_no_early_alarm(data, name):
    delays = []
    for run in map(LITE.read_scenario, data.glob("adapt/*.scn")):
        detected_at, _ = follow(name, run.observations)
        if detected_at is not None:
            delays.append(detected_at - run.faults[0].time / 1000)
    assert len(delays) >= 4
    assert min(delays) > 0


@every_isolator
@pytest.mark.parametrize(
    ("component", "mode", "size"),
    [("CB280", "FailedOpen", ()), ("E240", "Offset", (("Offset", -4),)), ("IT267", "Stuck", ())],
)
def test_a_fault_is_named(name, component, mode, size):
    detected_at, diagnosis = follow(name, lite_run((45, component, mode, size)))
    assert detected_at > 45
    assert suspects(diagnosis)[0] == {component: mode}


@pytest.mark.parametrize("name", ["hyde-s", "fact", "rodon", "statistical", "rules", "sparse"])
def test_those_that_follow_sizes_tell_a_drift_from_an_offset(name):
    _, diagnosis = follow(name, lite_run((35, "E240", "Drift", (("Slope", 0.05),))))
    assert suspects(diagnosis)[0] == {"E240": "Drift"}


@pytest.mark.parametrize("name", sorted({*ISOLATORS} - {"fact", "statistical", "rules"}))
def test_a_second_fault_joins_the_first(name):
    run = lite_run((40, "CB280", "FailedOpen", ()), (60, "E240", "Offset", (("Offset", -4),)))
    assert suspects(follow(name, run)[1])[0] == {"CB280": "FailedOpen", "E240": "Offset"}


@pytest.mark.parametrize("name", [*ISOLATORS, "change"])
def test_only_a_run_that_was_judged_is_called_healthy(name):
    healthy = lite_run()
    detected_at, diagnosis = follow(name, healthy)
    assert detected_at is None
    assert diagnosis.complete
    too_short = healthy[: 20 if name == "change" else 100]
    assert not follow(name, too_short)[1].complete
    assert not follow(name, [each._replace(sensors={}) for each in healthy])[1].complete


@pytest.mark.parametrize("name", ["default", *ISOLATORS])
def test_an_outage_in_the_healthy_start_is_not_zeroed_away(name):
    run = [each for each in lite_run((45, "CB280", "FailedOpen", ())) if each.time > 47_000]
    assert suspects(follow(name, run)[1])[0] == {"CB280": "FailedOpen"}


def test_fault_buster_does_not_take_a_silent_sensor_for_a_normal_one():
    run = []
    for observation in lite_run((45, "EY260", "StuckOpen", ())):
        lost = ("IT240", "E281", "IT281") if observation.time > 35_000 else ()
        sensors = {key: value for key, value in observation.sensors.items() if key not in lost}
        run.append(observation._replace(sensors=sensors))
    assert {"EY260": "StuckOpen"} in suspects(follow("statistical", run)[1])


def test_wizards_calls_no_run_healthy_that_never_had_a_stable_state(write):
    text = BATTERY + "relay K\nresistor load resistance=10\npack -> K -> load\n"
    text += "".join(f"at {second}..{second} K_CL=toggle\n" for second in range(1, 80, 3))
    plant = Plant.from_file(write("busy.plant", text))
    run = plant.simulate([Fault(40_000, "load", "FailedOff")])
    detected_at, diagnosis = follow("wizards", run.observations, plant)
    assert detected_at is None
    assert not diagnosis.complete


@every_isolator
def test_lost_sensors_stop_nothing(name):
    run = []
    for observation in lite_run((45, "CB280", "FailedOpen", ())):
        sensors = {key: value for key, value in observation.sensors.items() if key != "E242"}
        if observation.time > 35_000:
            sensors["IT267"] = math.nan
        run.append(observation._replace(sensors=sensors))
    detected_at, diagnosis = follow(name, run)
    assert detected_at > 45
    assert suspects(diagnosis)[0] == {"CB280": "FailedOpen"}


@every_isolator
def test_rows_that_are_five_seconds_apart(write, name):
    text = BATTERY.replace("noise", "rate=0.2 noise") + "resistor load resistance=10\npack -> load"
    plant = Plant.from_file(write("slow.plant", text))
    run = plant.simulate([Fault(40_000, "load", "FailedOff")])
    detected_at, diagnosis = follow(name, run.observations, plant)
    assert detected_at > 40
    assert {"load": "FailedOff"} in suspects(diagnosis)


@every_isolator
def test_a_load_that_is_said_to_vary_raises_no_alarm(write, name):
    text = BATTERY + "resistor load resistance=10 varies=0.05\npack -> load"
    plant = Plant.from_file(write("varying.plant", text))
    for seed in range(4):
        assert follow(name, plant.simulate(seed=seed).observations, plant)[0] is None
    broken = plant.simulate([Fault(40_000, "load", "FailedOff")])
    assert follow(name, broken.observations, plant)[0] > 40


@pytest.mark.parametrize("name", ["ngde", "rodon"])
def test_intervals_pass_through_parallel_paths(write, name):
    text = "breaker left\nbreaker right\nresistor load resistance=5\npack -> left, right -> load"
    plant = Plant.from_file(write("parallel.plant", BATTERY + text))
    run = plant.simulate([Fault(40_000, "load", "FailedOff")])
    assert {"load": "FailedOff"} in suspects(follow(name, run.observations, plant)[1])


def test_goalart_parts_consequences_from_a_sensor_s_own_alarm():
    run = lite_run((40, "CB280", "FailedOpen", ()), (60, "E240", "Offset", (("Offset", -4),)))
    details = follow("goalart", run)[1].details
    assert details["alarms"]["E281"] == "lost"
    assert details["alarms"].keys() - details["consequences"] == {"E240"}


@pytest.mark.parametrize(
    ("component", "mode", "parameter", "size"),
    [
        ("E240", "Offset", "Offset", -4),
        ("E240", "Drift", "Slope", 0.05),
        ("DC485", "ResistanceOffset", "Offset", -2.5),
    ],
)
def test_fact_identifies_a_fault_s_size(component, mode, parameter, size):
    _, diagnosis = follow("fact", lite_run((35, component, mode, ((parameter, size),))))
    sizes = diagnosis.candidates[0].details["parameters"][component]
    assert sizes == {parameter: pytest.approx(size, rel=0.1)}


@pytest.mark.parametrize(
    ("name", "row"), [("goalart", "E281 lost a root cause"), ("fact", "E281 below")]
)
def test_the_symptoms_are_shown_as_a_table(cli, tmp_path, name, row):
    write_scenario(Scenario("run", lite_run((45, "CB280", "FailedOpen", ()))), tmp_path / "a.scn")
    ran = cli("diagnose", "adapt-lite", tmp_path / "a.scn", "--diagnoser", name)
    assert row in " ".join(ran.out.split())


def test_the_posteriors_of_faults_that_read_alike_are_as_their_priors():
    _, diagnosis = follow("bayesian", lite_run((45, "INV2", "FailedOff", ())))
    assert suspects(diagnosis) == [{"INV2": "FailedOff"}, {"CB262": "FailedOpen"}]
    assert diagnosis.candidates[0].weight == pytest.approx(2 / 3.25, abs=0.02)


def test_only_an_exhaustive_search_is_complete():
    run = lite_run((45, "CB280", "FailedOpen", ()))
    assert follow("ngde", run)[1].complete
    assert not follow("lydia", run)[1].complete


@pytest.mark.parametrize("name", ["ngde", "rodon", "lydia"])
def test_three_suit_circuits_too_and_say_what_they_need(examples, name):
    adder = Netlist.from_file(examples / "circuit/adder.bench")
    run = next(each for each in adder.scenarios(9, 1) if len(each.faults) == 1)
    found = suspects(follow(name, run.observations, adder)[1])
    assert found[0] in suspects(follow("exact", run.observations, adder)[1])
    with pytest.raises(InputError, match="needs a circuit or a plant"):
        make_diagnoser(name, load_system(examples / "tutorial/cooler.mpl"))


def test_one_command_ranks_each_approach_once(cli, examples):
    ran = cli("bench", examples / "plant/rover.plant", "-a", "all", "-n", 4, "--json")
    rows = {row["algorithm"]: row for row in ran.json["leaderboard"]}
    assert rows.keys() == {*ISOLATORS, "change", "residual"}
    for name in ISOLATORS:
        assert rows[name]["failures"] == 0
        assert rows[name]["fp"] == 0
        assert rows[name]["utl"] > rows["change"]["utl"]


def test_none_loads_the_default_s_estimator(examples):
    script = f"""
import sys
from stethos.system.registry import load_system, make_diagnoser
plant = load_system(sys.argv[1])
run = next(each for each in plant.scenarios(9, 0) if each.faults)
for name in {ISOLATORS}:
    diagnoser = make_diagnoser(name, plant)
    for observation in run.observations:
        diagnoser.observe(observation)
print([name for name in sys.modules if name.startswith("stethos.plant.residual")])
"""
    command = [sys.executable, "-c", script, examples / "plant/rover.plant"]
    assert subprocess.check_output(command, text=True) == "[]\n"
