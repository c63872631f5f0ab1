"""The tracker and the planner against exhaustive search."""

import os
import pickle
import random

import pytest
from model.explicit import Explicit, random_formula, random_model

from stethos import InputError, Model
from stethos.model import TRUE
from stethos.model.tracking import Tracker, plan_recovery
from stethos.system import Observation, System
from stethos.system.diagnoser import Knowledgeable

SEEDS = int(os.environ.get("STETHOS_SEEDS", "150"))


@pytest.fixture(scope="module")
def feed(examples):
    return Model.from_file(examples / "feed" / "feed.mpl")


def random_observation(chance, model, time):
    sensors = {
        name: chance.choice([*model.variables[name].values, None])
        for name in model.observables
        if chance.random() < 0.5
    }
    commands = {
        k: chance.choice(c.values) for k, c in model.commands.items() if chance.random() < 0.5
    }
    return Observation(time, sensors, commands)


def multiset(candidate):
    events = candidate.details["events"]
    return tuple(sorted((e["component"], e["mode"]) for e in events for _ in range(e["count"])))


def compare(explicit, diagnosis, expected, limit):
    if () in expected:
        assert not diagnosis.detected and not diagnosis.candidates
        return
    parts = explicit.model.components
    ranks = {key: sum(parts[part].faults[mode] for part, mode in key) for key in expected}
    assert [c.details["rank"] for c in diagnosis.candidates] == sorted(ranks.values())[:limit]
    assert diagnosis.complete == (len(expected) <= limit)
    assert len({multiset(c) for c in diagnosis.candidates}) == diagnosis.candidates.count
    for candidate in diagnosis.candidates:
        runs, details = expected[multiset(candidate)], candidate.details
        assert tuple(details["modes"].values()) in {modes for modes, _ in runs}
        for position, (name, mode) in enumerate(details["modes"].items()):
            possible = {modes[position] for modes, _ in runs}
            assert set(details["uncertain_modes"].get(name, [mode])) == possible
        for event in details["events"]:
            fault = event["component"], event["mode"]
            firsts = [min(t for t, each in events if each == fault) for _, events in runs]
            assert (event["earliest"], event["latest"]) == (min(firsts), max(firsts))
    assert diagnosis.details["conflicts"]
    for conflict in diagnosis.details["conflicts"]:
        suspects = set(conflict["components"])
        assert all(suspects & {part for part, _ in key} for key in expected)


def test_candidates_equal_those_of_exhaustive_search():
    faulty = unexplained = 0
    for seed in range(2 * SEEDS):
        chance = random.Random(seed)
        model = random_model(chance)
        explicit, limit = Explicit(model), chance.choice([2, 1000])
        tracker, steps = Tracker(model, limit=limit), [({}, {})]
        if not explicit.candidates(steps):
            continue
        read = set()
        for _ in range(6):
            observation = random_observation(chance, model, len(steps))
            if len(steps) > 1 and chance.random() < 0.2:  # more readings within one step
                held = steps.pop()[0]
                more = {k: v for k, v in observation.sensors.items() if k not in read}
                observation = Observation(len(steps), more)
                read |= more.keys()
            else:
                held = steps[-1][0]
                steps[-1] = held, observation.commands
                read = set(observation.sensors)
            steps.append(({k: v for k, v in (held | observation.sensors).items() if v}, {}))
            tracker.observe(observation)
            expected = explicit.candidates(steps)
            if not expected:
                assert tracker.diagnosis().details["unexplained"], seed
                unexplained += 1
                break
            if chance.random() < 0.7:
                assert not tracker.diagnosis().details["unexplained"], seed
                compare(explicit, tracker.diagnosis(), expected, limit)
                faulty += () not in expected
    assert faulty > SEEDS and unexplained > SEEDS / 10


def test_plans_equal_those_of_exhaustive_search():
    longer = 0
    for seed in range(2 * SEEDS):
        chance = random.Random(seed)
        model = random_model(chance)
        explicit = Explicit(model)
        variables = [each for name, each in model.variables.items() if name not in model.commands]
        goal = random_formula(chance, variables, 1)
        keep = ~random_formula(chance, [*model.variables.values()], 0) if seed % 3 == 0 else TRUE
        start = tuple(chance.choice(list(part.modes)) for part in explicit.parts)
        modes = dict(zip(model.components, start, strict=True))
        bound = 3 if len(model.commands) == 1 else 2
        for optimistic in (False, True):
            plan = plan_recovery(model, goal, modes, keep=keep, steps=bound, optimistic=optimistic)
            expected = explicit.cheapest_plan([start], goal, keep, bound, optimistic)
            assert (plan and (plan.cost, len(plan.steps))) == expected, seed
            if plan:
                assert explicit.cost([start], plan.steps, goal, keep, optimistic) == plan.cost
                longer += bool(plan.steps)
    assert longer > SEEDS / 5


def test_a_short_history_raises_no_false_alarm_and_survives_anything():
    healthy = 0
    for seed in range(SEEDS // 2):
        chance = random.Random(seed)
        model = random_model(chance)
        tracker = Tracker(model, history=2)
        for time in range(1, 14):
            tracker.observe(random_observation(chance, model, time))
        diagnosis = tracker.diagnosis()
        assert all(c.details["events"] for c in diagnosis.candidates)
        assert set(dict(diagnosis.details)) >= {"conflicts", "unexplained"}
        try:
            scenarios = list(model.scenarios(4, seed))
        except InputError:
            continue
        for scenario in scenarios:
            tracker = Tracker(model, history=2)
            for observation in scenario.observations:
                tracker.observe(observation)
            if not scenario.faults:
                assert not tracker.diagnosis().detected, seed
                healthy += 1
    assert healthy > 10


def test_faults_and_their_times_outlast_the_history(feed):
    tracker = Tracker(feed, history=4)
    script = {1: "on", 20: "open", 21: "reset", 22: "on", 23: "open"}
    for time in range(1, 100):
        reading = {"primary.switch.reading": "open" if time >= 23 else "closed"}
        commands = {"primary.driver.cmd": script[time]} if time in script else {}
        tracker.observe(Observation(time, reading, commands))
    diagnosis = tracker.diagnosis()
    best = diagnosis.candidates[0]
    assert best.faults == {"primary.driver": "latched"}
    assert best.details["modes"]["primary.driver"] == "on"
    assert best.details["events"][0]["latest"] == 19
    assert "primary.driver" in diagnosis.details["conflicts"][0]["components"]
    assert not diagnosis.complete and len(tracker._steps) <= 9


def test_an_intermittent_fault_is_counted_in_a_short_history(feed):
    tracker, orders = Tracker(feed, limit=3), ["on", "open", "reset", "on", "open", "close", "off"]
    for time in range(7 * 30):
        reading = {"primary.switch.reading": "open" if time % 7 == 4 else "closed"}
        tracker.observe(Observation(time + 1, reading, {"primary.driver.cmd": orders[time % 7]}))
    (event,) = tracker.diagnosis().candidates[0].details["events"]
    assert (event["mode"], event["count"], event["latest"]) == ("latched", 30, 1)
    assert len(tracker._steps) < 100


def test_a_run_that_keeps_contradicting_the_model_has_a_short_history(examples):
    """The main pump burns out, and yet runs again and again."""
    tracker = Tracker(Model.from_file(examples / "tutorial" / "cooler.mpl"))
    for time in range(1, 122):
        level = "some" if time % 2 else "none"
        readings = {"main.current": level, "spare.current": "none", "meter.reading": level}
        tracker.observe(Observation(time, readings, {"main.cmd": "start"}))
    diagnosis = tracker.diagnosis()
    assert diagnosis.candidates[0].faults == {"main": "unknown"}
    assert not diagnosis.complete
    assert len(tracker._steps) < 30


def test_simulated_runs_are_seeded_and_explained_by_their_own_faults(feed):
    assert isinstance(feed, System)
    scenarios = list(feed.scenarios(30, 1))
    assert scenarios == list(pickle.loads(pickle.dumps(feed)).scenarios(30, 1))
    assert scenarios != list(feed.scenarios(30, 2))
    detected = 0
    for scenario in scenarios:
        tracker = Tracker(feed, limit=1000)
        for observation in scenario.observations:
            tracker.observe(observation)
        diagnosis, truth = tracker.diagnosis(), {(f.component, f.mode) for f in scenario.faults}
        if diagnosis.detected:
            assert any(set(c.faults.items()) <= truth for c in diagnosis.candidates)
            detected += 1
    assert detected >= 0.7 * sum(bool(each.faults) for each in scenarios) > 10


def test_knowledge_can_be_dropped_and_altered(feed):
    def detects(tracker, reading):
        tracker.observe(Observation(1, {"primary.switch.reading": reading}))
        return tracker.diagnosis().detected

    tracker = feed.diagnoser()
    assert isinstance(tracker, Knowledgeable)
    piece = tracker.knowledge().index("primary.valve in closed: primary.valve.position = closed")
    assert detects(tracker.without([]), "open") and not detects(tracker.without([piece]), "open")
    assert detects(tracker.altered([piece], 0), "closed")


def test_a_spent_budget_gives_no_healthy_answer(feed):
    tracker = Tracker(feed, 0)
    tracker.observe(Observation(1, {"gauge.reading": "high"}))
    diagnosis = tracker.diagnosis()
    assert not diagnosis.complete
    assert not diagnosis.candidates
