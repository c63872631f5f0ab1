import math

import numpy as np
import pytest

from stethos import InputError
from stethos.evaluation import Campaign, Suite, score_system
from stethos.plant.residual import course
from stethos.system import Fault, Observation
from stethos.system.registry import load_system

LITE, ADAPT = load_system("adapt-lite"), load_system("adapt")
BURSTS = {"MeanNominalDuration": 12, "MeanFaultDuration": 3.5}


def follow(system, observations):
    """When it first detected, and its last candidates."""
    diagnoser, detected_at = system.diagnoser(), None
    for observation in observations:
        diagnoser.observe(observation)
        if detected_at is None and diagnoser.diagnosis().detected:
            detected_at = observation.time
    return detected_at, list(diagnoser.diagnosis().candidates)


def altered(observations, sensor, change):
    return [
        o._replace(sensors={**o.sensors, sensor: change(o.time / 1000, o.sensors[sensor])})
        if sensor in o.sensors
        else o
        for o in observations
    ]


def assert_finds(system, observations, fault):
    detected_at, [best, *_] = follow(system, observations)
    assert (detected_at >= fault.time, best.faults) == (True, {fault.component: fault.mode})
    found = best.details["parameters"][fault.component]
    assert found["FaultTime"] == pytest.approx(fault.time, abs=8000)
    for name in {"Offset", "Slope", "MeanOffset", "StuckAt"} & fault.parameters.keys():
        assert found[name] == pytest.approx(fault.parameters[name], rel=0.15)


def test_the_five_real_runs(data):
    runs = [LITE.read_scenario(path) for path in data.glob("adapt/*.scn")]
    assert len(runs) == 5
    for run in runs:
        assert_finds(LITE, run.observations, run.faults[0])


@pytest.mark.parametrize(
    ("sensor", "mode", "size", "change"),
    [
        ("E240", "Offset", {"Offset": -1}, lambda since, v: v - 1),
        ("E242", "Drift", {"Slope": 0.005}, lambda since, v: v + 0.005 * since),
        ("E265", "Stuck", {"StuckAt": 0}, lambda since, v: 0.0),
        ("IT281", "Offset", {"Offset": 0.2}, lambda since, v: v + 0.2),
        ("IT267", "IntermittentOffset", {}, lambda since, v: v - 0.3 * (since % 18 < 3)),
    ],
)
def test_other_sensors_failing_in_a_real_run(data, sensor, mode, size, change):
    real = LITE.read_scenario(data / "adapt" / "Exp_1127_020f.scn").observations
    healthy = altered(real, "IT240", lambda t, v: v - 0.005 * max(t - 90, 0))
    faulty = altered(healthy, sensor, lambda t, v: change(t - 70, v) if t >= 70 else v)
    assert_finds(LITE, faulty, Fault(70_000, sensor, mode, size))


@pytest.mark.parametrize(
    ("component", "mode", "size"),
    [
        ("EY244", "StuckOpen", {}),
        ("CB266", "FailedOpen", {}),
        ("BAT2", "Degraded", {"Offset": 0.06}),
        ("FAN416", "OverSpeed", {"Offset": 0.2}),
        ("FAN416", "UnderSpeed", {"Offset": -0.2}),
        ("DC485", "ResistanceOffset", {"Offset": -2.5}),
        ("DC485", "ResistanceDrift", {"Slope": 0.021}),
        ("AC483", "IntermittentResistanceOffset", {"MeanOffset": -21, **BURSTS}),
        ("ISH236", "Stuck", {"StuckAt": False}),
        ("E281", "Stuck", {}),
        ("TE228", "Drift", {"Slope": 0.015}),
    ],
)
def test_it_names_the_component_mode_and_size(component, mode, size):
    run = LITE.simulate([Fault(80_300, component, mode, size)], seed=4)
    assert_finds(LITE, run.observations, run.faults[0])


def test_faults_that_the_sensors_cannot_separate_share_the_weight_by_their_priors():
    _, candidates = follow(LITE, LITE.simulate([Fault(90_000, "INV2", "FailedOff")]).observations)
    assert [(c.faults, c.weight) for c in candidates] == [
        ({"INV2": "FailedOff"}, pytest.approx(2 / 3.25)),
        ({"CB262": "FailedOpen"}, pytest.approx(1.25 / 3.25)),
    ]


def test_three_faults_among_commands():
    faults = [
        Fault(50_000, "IT161", "Offset", {"Offset": 2}),
        Fault(100_000, "CB266", "FailedOpen"),
        Fault(150_000, "E181", "Drift", {"Slope": -0.02}),
    ]
    detected_at, [best, *_] = follow(ADAPT, ADAPT.simulate(faults, seed=3).observations)
    assert (detected_at > 50_000, best.faults) == (True, {f.component: f.mode for f in faults})


@pytest.mark.parametrize("lost", [math.nan, math.inf, None, "silent"])
def test_a_lost_sensor_stops_nothing(lost):
    run = LITE.simulate([Fault(60_000, "CB280", "FailedOpen")]).observations[:900]
    run = altered(
        altered(run, "E242", lambda t, v: lost), "IT267", lambda t, v: lost if t > 40 else v
    )
    run = [o._replace(sensors={k: v for k, v in o.sensors.items() if v != "silent"}) for o in run]
    detected_at, [best, *_] = follow(LITE, run)
    assert (detected_at > 60_000, best.faults) == (True, {"CB280": "FailedOpen"})


def test_a_run_that_is_too_short_or_blind_is_not_called_healthy():
    healthy = LITE.simulate().observations
    for run, is_complete in [
        (healthy[:100], False),
        ([o._replace(sensors={}) for o in healthy], False),
        (healthy[:400], True),
    ]:
        diagnoser = LITE.diagnoser()
        for observation in run:
            diagnoser.observe(observation)
        diagnosis = diagnoser.diagnosis()
        assert (diagnosis.detected, diagnosis.complete) == (False, is_complete)
    with pytest.raises(InputError, match="no sensor 'E24O'; did you mean"):
        LITE.diagnoser().observe(Observation(0, {"E24O": 1.0}))


def test_diagnose_reads_a_table_as_it_does_a_scenario(cli, write, examples):
    path = examples / "plant" / "rover.plant"
    rover = load_system(path)
    run = rover.simulate([Fault(40_000, "computer", "ResistanceOffset", {"Offset": 5})])
    names = [*rover.catalog.sensors, "K3_CL"]
    rows = [
        [o.time / 1000, *({**o.sensors, **o.commands}.get(n, "") for n in names)]
        for o in run.observations
    ]
    table = "\n".join(";".join(map(str, row)) for row in [["time", *names], *rows])
    ran = cli("diagnose", path, write("run.csv", table), "--json")
    assert (ran.status, ran.json["candidates"][0]["faults"]) == (
        1,
        {"computer": "ResistanceOffset"},
    )
    assert ran.json["detected_at"] == follow(rover, run.observations)[0]
    wrong = cli("diagnose", path, write("run.scn", "sensors @0 { bus_volt = 1 };"))
    assert (wrong.status, "did you mean 'bus_volts'" in wrong.err) == (2, True)


def test_a_suite_of_a_system_that_was_never_tuned_for(examples):
    suite = Suite(str(examples / "plant" / "rover.plant"), count=25, seed=11)
    scores = score_system([each.scores for each in Campaign(["default"], [suite]).run()])
    assert (scores["fp"], scores["da"] >= 0.95, scores["utl"] > 0.9) == (0, True, True)


def test_each_shape_s_onset_and_size_match_a_search():
    rng = np.random.default_rng(0)
    sizes, weights = rng.normal(size=40).cumsum(), rng.random(40)
    for fitter, shape in [
        (course._step, lambda t: t >= 0),
        (course._drift, lambda t: (t + 1).clip(0)),
    ]:
        tried = []
        for onset in range(40):
            x = shape(np.arange(40) - onset) * 1.0
            amount = (weights * x) @ sizes / (weights @ x**2)
            tried.append((weights @ (sizes - amount * x) ** 2 / 2, onset, amount))
        cost, onset, parameters = fitter(sizes, weights)
        assert (cost, onset, *parameters.values()) == pytest.approx(min(tried), rel=0.005)
