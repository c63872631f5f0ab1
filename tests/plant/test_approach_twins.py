"""The approaches' engines, each against a slow twin."""

from itertools import combinations
from random import Random

import numpy as np
import pytest
from scipy.optimize import linprog

from stethos._base.sat import Solver
from stethos.plant.competition.conflicts import WindowConstraints, hitting_sets
from stethos.plant.competition.consistency import OK, qualitative_model_of
from stethos.plant.competition.fact import Observer, signatures_of
from stethos.plant.competition.flow import HIGH, failures_of
from stethos.plant.competition.intervals import IntervalConstraint, network_of, propagate
from stethos.plant.competition.sparse import lasso
from stethos.plant.steady import steady_model
from stethos.system import Fault
from stethos.system.registry import load_system, make_diagnoser

LITE = load_system("adapt-lite")
MODEL = steady_model(LITE)
FAULTS = [
    [Fault(40_000, "EY260", "StuckOpen")],
    [Fault(40_000, "DC485", "ResistanceOffset", {"Offset": -2.5})],
    [Fault(40_000, "INV2", "FailedOff"), Fault(40_000, "E281", "Offset", {"Offset": 5})],
]


def after_a_minute(name, faults):
    """A diagnoser, and the last window that it judged."""
    diagnoser = make_diagnoser(name, LITE)
    for observation in LITE.simulate(faults, seed=1).observations:
        if observation.time < 60_000:
            diagnoser.observe(observation)
    return diagnoser, diagnoser._judged


def accused(diagnoser):
    return {frozenset(candidate.faults) for candidate in diagnoser.diagnosis().candidates}


def smallest_sets(parts, is_enough):
    for size in range(len(parts)):
        if found := {frozenset(own) for own in combinations(parts, size) if is_enough(own)}:
            return found
    return set()


def test_hitting_sets_hold_every_minimal_one():
    rng = Random(0)
    for _ in range(200):
        conflicts = [rng.randrange(1, 64) for _ in range(rng.randrange(6))]
        size = rng.randrange(4)
        hitting = {
            chosen
            for chosen in range(64)
            if chosen.bit_count() <= size and all(chosen & each for each in conflicts)
        }
        minimal = {one for one in hitting if not any(one & own == own != one for own in hitting)}
        assert minimal <= set(hitting_sets(conflicts, size)) <= hitting


def test_a_conflict_of_intervals_is_infeasible_by_itself():
    rng = np.random.default_rng(0)
    conflicts = 0
    for _ in range(150):
        slopes = rng.normal(size=(6, 4)) * (rng.random((6, 4)) < 0.4)
        lows = rng.normal(0, 3, 6)
        constraints = [
            IntervalConstraint(
                tuple((i, 0, s, s) for i, s in enumerate(row) if s), low, low + 3, 1 << k
            )
            for k, (row, low) in enumerate(zip(slopes, lows, strict=True))
        ]
        conflict = propagate(constraints, [-10.0] * 4, [10.0] * 4)
        if conflict is not None:
            conflicts += 1
            rows = [k for k in range(6) if conflict >> k & 1]
            sides = np.vstack([slopes[rows], -slopes[rows]])
            limits = np.concatenate([lows[rows] + 3, -lows[rows]])
            assert linprog(np.zeros(4), sides, limits, bounds=(-10, 10)).status == 2
    assert 30 < conflicts < 140


def test_narrowing_keeps_a_solution_whose_slopes_are_in_their_intervals():
    rng = np.random.default_rng(1)
    narrowed = 0
    for _ in range(200):
        truth = rng.uniform(-5, 5, 4)
        constraints = []
        for _ in range(6):
            variables = rng.choice(4, rng.integers(1, 4), replace=False)
            slopes, points = rng.normal(size=(2, len(variables)))
            total = slopes @ (truth[variables] - points)
            flat, steep = slopes + rng.random((2, len(variables))) * [[-0.3], [0.3]]
            terms = tuple(zip(variables, points, flat, steep, strict=True))
            constraints.append(IntervalConstraint(terms, total - 0.01, total + 0.01))
        lows, highs = [-10.0] * 4, [10.0] * 4
        assert propagate(constraints, lows, highs) is None
        assert (lows <= truth).all()
        assert (truth <= highs).all()
        narrowed += highs[0] - lows[0] < 10
    assert narrowed > 100


@pytest.mark.parametrize("faults", FAULTS)
def test_ngde_equals_suspending_every_set_of_parts(faults):
    diagnoser, window = after_a_minute("ngde", faults)
    evidence = WindowConstraints(MODEL, diagnoser.windows.start(), window)
    bits = network_of(MODEL, window.setting).bits
    expected = smallest_sets(
        list(LITE.catalog.fault_modes),
        lambda parts: evidence.conflict(sum(bits[name] for name in parts)) is None,
    )
    assert accused(diagnoser) == expected
    assert accused(after_a_minute("rodon", faults)[0]) <= expected


@pytest.mark.parametrize("faults", FAULTS)
def test_lydia_finds_some_of_the_smallest_satisfiable_sets(faults):
    diagnoser, window = after_a_minute("lydia", faults)
    discrete = qualitative_model_of(LITE, False)
    values = discrete.values(diagnoser.windows.start(), window) | discrete.orders(window.setting)
    encoding = discrete.model.encoding
    solver = encoding.solver()
    facts = [encoding.values[name][value] for name, value in values.items() if value]
    healthy = {
        name: encoding.values[discrete.model.components[name].variable][OK]
        for name in LITE.catalog.fault_modes
    }
    expected = smallest_sets(
        list(healthy),
        lambda parts: solver.solve(facts + [healthy[n] for n in healthy if n not in parts]),
    )
    assert set() < accused(diagnoser) <= expected


def large_effects():
    """Each cause that moves a reading by a tenth, with the signs of such moves."""
    effects = MODEL.effects(())
    readings = MODEL.response(()).readings
    for cause, changes in zip(effects.causes, effects.changes, strict=True):
        signs = np.sign(changes) * (np.abs(changes) > 0.1 * readings + 0.01)
        if signs.any():
            yield cause, signs


def test_the_causal_graph_s_signs_are_those_of_the_solved_circuit():
    signatures = signatures_of(MODEL, ())
    effects = list(large_effects())
    assert len(effects) > 30
    for cause, signs in effects:
        predicted = signatures.signs[signatures.causes == cause]
        assert ((predicted == signs) | (signs == 0)).all(axis=1).any(), MODEL.physical[cause]


def test_the_flow_model_s_alarms_of_a_break_are_those_of_the_solved_circuit():
    alarms = {failure.cause: failure.alarms for failure in failures_of(MODEL, ())}
    breaks = [each for each in large_effects() if each[0] < len(MODEL.causes.breaks)]
    assert len(breaks) > 10
    for cause, signs in breaks:
        predicted = {i: 1 if HIGH in states else -1 for i, states in alarms[cause].items()}
        assert predicted == {i: signs[i] for i in np.flatnonzero(signs)}, MODEL.physical[cause]


def test_the_observer_s_prediction_is_the_conditional_mean():
    diagnoser, _ = after_a_minute("fact", [])
    start = diagnoser.windows.start()
    observer = Observer(MODEL, start)
    blind = Observer(MODEL, start._replace(noise=np.full(len(start.noise), np.inf)))
    _, joint = blind.predict(start)
    noise = joint - blind._design @ blind._covariance @ blind._design.T
    seen = start.levels - MODEL.response(start.setting).readings
    expected = noise @ np.linalg.solve(joint, seen)
    assert observer.predict(start)[0] == pytest.approx(expected, abs=1e-6)


def test_the_lasso_meets_its_optimality_conditions():
    rng = np.random.default_rng(0)
    columns = rng.normal(size=(20, 40))
    columns /= np.linalg.norm(columns, axis=0)
    seen, bound = 30 * columns[:, 3] - 20 * columns[:, 9] + rng.normal(size=20), np.full(40, np.inf)
    amounts = lasso(columns, seen, np.full(40, 3.0), -bound, bound)
    pull = columns.T @ (seen - columns @ amounts)
    assert {3, 9} <= {*np.flatnonzero(amounts)}
    assert pull[amounts != 0] == pytest.approx(3 * np.sign(amounts[amounts != 0]), abs=0.02)
    assert np.abs(pull).max() < 3.02


def test_a_climb_in_runs_refuses_what_one_by_one_would():
    rng = Random(0)
    for _ in range(100):
        solver = Solver([[-v for v in rng.sample(range(2, 12), 3)] for _ in range(8)], top=11)
        wanted = rng.sample(range(3, 12), 9)
        accepted = [2]
        for literal in wanted:
            if solver.solve([*accepted, literal]):
                accepted.append(literal)
        expected = [literal for literal in wanted if literal not in accepted]
        assert expected
        assert solver.refused(wanted, fixed=[2]) == expected
