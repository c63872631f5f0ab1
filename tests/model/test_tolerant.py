"""The tolerant tracker against its twin, and on what real sensors do."""

from functools import partial

import pytest
from model import timed
from model.noisy import MISREAD, case

import stethos
from stethos import InputError, Model
from stethos.model.tracking import TolerantTracker
from stethos.model.tracking.beam import Limits, is_within
from stethos.system import Observation

UNLIMITED = Limits(width=5000, depth=10**6, trials=5000, faults=2, has_unknown_faults=False)
RUNNING = {
    "bus.power": "on",
    "x.wheel.current": "usual",
    "x.encoder.reading": "turning",
    "y.wheel.current": "none",
    "y.encoder.reading": "still",
}


def cases(settle, seeds=120):
    return filter(None, (case(seed, settle, has_input=seed % 4 == 3) for seed in range(seeds)))


def follow(model, run, **settings):
    tracker = TolerantTracker(model, **settings)
    for observation in run:
        tracker.observe(observation)
    return tracker


def found_costs(model, run, settle):
    settings = {"settle": f"{settle}steps", "misread": MISREAD, "limit": 100, "limits": UNLIMITED}
    tracker = TolerantTracker(model, **settings)
    tracker._closing = lambda belief: belief  # the twin keeps the faults that are over
    for observation in run:
        tracker.observe(observation)
    found = {}
    for candidate in tracker.diagnosis().candidates:
        events = candidate.details["events"]
        faults = [(e["component"], e["mode"]) for e in events for _ in range(e["count"])]
        found[tuple(sorted(faults))] = round(candidate.details["cost"] * 1000)
    return found


def candidates_of(costs):
    return {
        faults: cost
        for faults, cost in costs.items()
        if faults and all(cost < costs[f] for f in costs if f != faults and is_within(f, faults))
    }


def test_without_lag_every_candidate_and_cost_is_the_twins():
    detections = 0
    for model, run, costs in cases(settle=0):
        assert found_costs(model, run, 0) == candidates_of(costs)
        detections += bool(candidates_of(costs))
    assert detections > 15


def test_with_lag_every_candidate_and_cost_is_the_twins():
    detections = 0
    for model, run, costs in cases(settle=2):
        assert found_costs(model, run, 2) == candidates_of(costs)
        detections += bool(candidates_of(costs))
    assert detections > 15


@pytest.mark.parametrize(
    ("seed", "settle", "steps", "has_input"),
    [
        (104, 4, 9, False),
        (501, 3, 9, False),
        (695, 3, 9, False),
        (1409, 4, 12, False),
        (2206, 1, 9, False),
        (2652, 2, 9, True),
    ],
)
def test_a_fault_that_gains_only_by_what_is_excused(seed, settle, steps, has_input):
    model, run, costs = case(seed, settle, steps, has_input)
    assert found_costs(model, run, settle) == candidates_of(costs)


@pytest.mark.parametrize(("thorough", "complete"), [(16, True), (0, False)])
def test_an_answer_is_complete_only_if_every_fault_was_tried(thorough, complete):
    model, run, _ = case(2206, settle=1)
    limits = UNLIMITED._replace(thorough=thorough)
    diagnosis = follow(model, run, settle="1step", misread=0.0001, limits=limits).diagnosis()
    assert diagnosis.isolated
    assert diagnosis.complete == complete


@pytest.fixture
def wheels(examples):
    return Model.from_file(examples / "wheels" / "wheels.mpl")


def running(changes, steps=80):
    """Wheel x is switched on at 1 s. `changes` gives a step's readings that differ from then."""
    command = {1: {"x.limiter.cmd": "on"}}
    return [Observation(t, RUNNING | changes(t), command.get(t, {})) for t in range(1, steps)]


def first_faults(model, run):
    tracker = TolerantTracker(model)
    for observation in run:
        tracker.observe(observation)
        listed = tracker.diagnosis().candidates.first(1)
        yield observation.time, dict(listed[0].faults) if listed else {}


def test_spikes_and_an_inrush_raise_no_alarm(wheels):
    def changes(time):
        if time < 4:
            return {"x.wheel.current": "high", "x.encoder.reading": "still"}
        return {"x.encoder.reading": "still"} if time in (20, 23, 26, 29, 50, 51, 55) else {}

    assert not any(faults for _, faults in first_faults(wheels, running(changes)))


def test_a_sudden_fault_does_not_wait_for_the_slow_sensor(wheels):
    def changes(time):
        tripped = {"x.wheel.current": "none"} if time >= 30 else {}
        return tripped | ({"x.encoder.reading": "still"} if time >= 38 else {})

    leaders = dict(first_faults(wheels, running(changes)))
    assert not leaders[30]
    assert all(leaders[time] == {"x.limiter": "tripped"} for time in range(32, 80))


def test_an_alarm_is_overturned_and_the_next_one_dates_the_detection(wheels):
    def changes(time):
        return {"x.encoder.reading": "still"} if 20 <= time < 25 or time >= 60 else {}

    findings = stethos.diagnose(wheels, stethos.system.Scenario("", running(changes), [], "s"))
    assert len(findings.details["overturned"]) == 1
    assert 60 < findings.detected_at < 64
    assert findings.candidates[0].faults == {"x.encoder": "dead"}


def test_weights_follow_the_ranks_of_faults_that_fit_alike(wheels):
    dead = {"x.wheel.current": "none", "x.encoder.reading": "still"}
    run = running(lambda time: dead if time >= 30 else {})
    first, second = follow(wheels, run).diagnosis().candidates.first(2)
    assert second.faults == {"x.wheel": "open-winding"}
    assert first.weight == pytest.approx(10 * second.weight)


def test_a_lasting_symptom_finds_two_very_unlikely_faults():
    rig = stethos.ModelBuilder("rig")
    light = rig.observable("light", ["dark", "lit"])
    lamps = [rig.variable(f"{name}.light", ["dark", "lit"]) for name in "ab"]
    rig.constrain(light.eq("lit").iff(lamps[0].eq("lit") | lamps[1].eq("lit")))
    for name, own in zip("ab", lamps, strict=True):
        lamp = rig.component(name)
        lamp.mode("on", own.eq("lit"))
        lamp.fault("unknown")
    run = [Observation(time, {"light": "dark"}) for time in range(1, 40)]
    diagnosis = follow(
        rig.build(), run, misread=0.01, limits=Limits(has_unknown_faults=False)
    ).diagnosis()
    assert diagnosis.candidates[0].faults == {"a": "unknown", "b": "unknown"}


def test_with_delays_every_candidate_and_cost_is_the_twins():
    detections = 0
    for seed in range(60):
        model, run = timed.case(seed)
        expected = candidates_of(timed.costs(model, run))
        assert found_costs(model, run, 0) == expected, seed
        detections += bool(expected)
    assert detections > 15


def test_a_spent_budget_gives_an_answer_that_is_not_complete(wheels):
    run = running(lambda time: {"bus.power": "off"})
    assert not follow(wheels, run, budget=0).diagnosis().complete


def test_a_spent_budget_keeps_the_leader_and_drops_its_rivals(wheels):
    dead = {"x.wheel.current": "none", "x.encoder.reading": "still"}
    *run, last = running(lambda time: dead if time >= 30 else {})
    tracker = follow(wheels, run)
    assert tracker.diagnosis().candidates.count > 1
    tracker.budget = 0
    tracker.observe(last)
    (only,) = tracker.diagnosis().candidates.first(10)
    assert only.faults == {"x.limiter": "tripped"}
    assert not tracker.diagnosis().complete


def test_it_keeps_the_protocol(wheels):
    stethos.check_diagnoser(partial(TolerantTracker, settle="1step", misread=1e-6), wheels)


def test_seconds_need_a_clock(wheels):
    with pytest.raises(InputError, match="no clock"):
        TolerantTracker(wheels, time_unit="step")
