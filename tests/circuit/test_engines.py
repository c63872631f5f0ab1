import csv
import pickle
from collections import Counter
from functools import cache
from itertools import count
from random import Random

import pytest
from circuit import definition

from stethos import Netlist
from stethos._base.budget import Budget
from stethos.circuit.diagnosers import (
    Cover,
    Exact,
    HittingSets,
    Safari,
    SubsetMinimal,
    factoring,
    isolate,
)
from stethos.circuit.diagnosers import search as sieve
from stethos.evaluation.metrics import isolation
from stethos.system import Candidates, Observation, check_diagnoser

load = cache(Netlist.from_file)


def answer(engine, observations, budget=None):
    for observation in observations:
        engine.observe(observation)
    return engine.diagnosis(budget)


def listed(diagnosis):
    return [frozenset(each.faults.items()) for each in diagnosis.candidates]


def case(seed, gates, readings, missing, stuck_at=False):
    random = Random(seed)
    netlist = definition.random_netlist(random, gates, stuck_at)
    read = definition.random_readings(random, netlist, readings, missing)
    return netlist, read, definition.observations(netlist, read)


@pytest.mark.parametrize("most_listed", [1, 8])
@pytest.mark.parametrize(
    ("gates", "readings", "missing", "stuck_at"),
    [
        (14, 1, 0, False),
        (11, 1, 0.25, False),
        (10, 3, 0, False),
        (10, 3, 0.25, False),
        (8, 1, 0, True),
        (6, 3, 0.2, True),
    ],
)
def test_groups_equal_brute_force(gates, readings, missing, stuck_at, most_listed, monkeypatch):
    monkeypatch.setattr(factoring, "_MOST_LISTED", most_listed)
    for seed in range(most_listed * 100, most_listed * 100 + 50):
        netlist, read, observations = case(seed, gates, readings, missing, stuck_at)
        expected = definition.minimum_diagnoses(netlist, read)
        found = answer(Exact(netlist), observations)
        assert found.complete
        assert found.detected == (frozenset() not in expected)
        assert Counter(listed(found)) == Counter(expected - {frozenset()}), seed
        group = found.candidates
        assert group.fault_weights() == pytest.approx(Candidates.fault_weights(group))
        if group:
            assert found.details["cardinality"] == len(group[0].faults)


def faulty_readings(random, netlist, count, missing):
    """What a tester would read, where each of a few faults acts up at times."""
    broken = random.sample([gate.name for gate in netlist.gates], random.randint(1, 3))
    stuck = {gate: random.choice(["stuckAt0", "stuckAt1"]) for gate in broken}
    for _ in range(count):
        weak = {gate: "faulty" for gate in broken if random.random() < 0.7}
        inputs = {net: random.random() < 0.5 for net in netlist.inputs}
        values = netlist.simulate(inputs, stuck if netlist.stuck_at else weak)
        ports = [*netlist.inputs, *netlist.outputs]
        yield {net: values[net] for net in ports if random.random() >= missing}


@pytest.mark.parametrize("most_cases", [1, 8, 1 << 16])
@pytest.mark.parametrize("stuck_at", [False, True])
def test_many_observations_equal_brute_force(stuck_at, most_cases, monkeypatch):
    monkeypatch.setattr(sieve, "MOST_CASES", most_cases)
    for seed in range(20):
        random = Random(seed + most_cases)
        netlist = definition.random_netlist(random, 9, stuck_at)
        read = list(faulty_readings(random, netlist, 8, seed % 2 * 0.15))
        expected = Counter(definition.minimum_diagnoses(netlist, read) - {frozenset()})
        observations = definition.observations(netlist, read)
        at_the_end = answer(Exact(netlist), observations)
        engine = Exact(netlist)
        *_, all_along = (answer(engine, [observation]) for observation in observations)
        assert Counter(listed(at_the_end)) == expected, seed
        assert listed(all_along) == listed(at_the_end), seed


def test_cover_is_the_best_list_of_the_likeliest_gates():
    lengths = set()
    for seed in range(30):
        netlist, read, observations = case(seed, 12, 1 + seed % 2, 0.1)
        group = definition.minimum_diagnoses(netlist, read) - {frozenset()}
        found = answer(Cover(netlist), observations)
        assert found.candidates.count == bool(group)
        if not group:
            continue
        shares = Counter(fault for diagnosis in group for fault in diagnosis)
        ranked = [(gate, "faulty") for gate in found.details["fault_probabilities"]]
        assert [shares[fault] for fault in ranked] == sorted(shares.values(), reverse=True)
        utilities = [
            sum(isolation(set(ranked[:length]), truth, 12).utl for truth in group) / len(group)
            for length in range(1, len(ranked) + 1)
        ]
        inspection = list(found.candidates[0].faults.items())
        assert inspection == ranked[: len(inspection)]
        assert utilities[len(inspection) - 1] == pytest.approx(max(utilities))
        assert found.details["expected_utility"] == pytest.approx(max(utilities))
        lengths.add(len(inspection) < len(ranked))
    assert lengths == {True, False}


@pytest.mark.parametrize("stuck_at", [False, True])
def test_cover_keeps_the_protocol(stuck_at):
    check_diagnoser("cover", definition.random_netlist(Random(3), 12, stuck_at))


def test_consistency_equals_the_definition():
    verdicts = set()
    for seed in range(200):
        netlist, read, observations = case(seed, 8, 2, 0.2)
        random = Random(seed)
        modes = ["faulty", "faulty", "stuckAt0", "stuckAt1"]
        faults = {gate.name: random.choice(modes) for gate in random.sample(netlist.gates, 3)}
        expected = definition.is_diagnosis(netlist, read, faults)
        assert netlist.is_consistent(observations, faults) == expected, seed
        verdicts.add(expected)
    assert verdicts == {True, False}


def test_the_other_engines_equal_brute_force():
    for seed in range(40):
        netlist, read, observations = case(seed, 7, 1 + seed % 2, 0.1)
        minimal = definition.minimal_diagnoses(netlist, read) - {frozenset()}
        minimum = definition.minimum_diagnoses(netlist, read) - {frozenset()}
        assert set(listed(answer(SubsetMinimal(netlist), observations))) == minimal
        assert set(listed(answer(HittingSets(netlist), observations))) == minimum
        climbed = set(listed(answer(Safari(netlist), observations)))
        assert climbed <= minimal
        assert bool(climbed) == bool(minimal)


@pytest.mark.parametrize("engine", [Exact, Safari, HittingSets])
def test_a_cut_search_gives_only_consistent_diagnoses(engine, monkeypatch):
    monkeypatch.setattr(factoring, "_MOST_LISTED", 2)
    cut = 0
    for seed in range(12):
        netlist, read, observations = case(seed, 12, 1 + seed % 2, 0)
        if engine is Exact and seed % 4 == 0:
            netlist = netlist.with_stuck_at
        whole = set(listed(answer(Exact(netlist), observations)))
        for ticks in range(0, 40, 2):
            found = answer(engine(netlist), observations, Budget(ticks, clock=count().__next__))
            own = listed(found)
            assert len(set(own)) == len(own) >= bool(whole)
            assert all(definition.is_diagnosis(netlist, read, dict(each)) for each in own)
            assert set(own) == whole or not found.complete
            cut += not found.complete
    assert cut > 20


def chains(number, length):
    lines = ["INPUT(a)"]
    for i in range(number):
        lines += [f"OUTPUT(c{i}_{length - 1})", f"c{i}_0 = BUFF(a)"]
        lines += [f"c{i}_{j} = BUFF(c{i}_{j - 1})" for j in range(1, length)]
    netlist = Netlist.from_text("\n".join(lines))
    return netlist, [Observation(0, {"a": True, **dict.fromkeys(netlist.outputs, False)})]


def test_a_vast_group_is_counted_and_sampled():
    netlist, observations = chains(40, 8)
    found = pickle.loads(pickle.dumps(answer(Exact(netlist), observations)))
    group = found.candidates
    assert group.count == 8**40
    assert set(group.probabilities().values()) == {1 / 8}
    drawn = Counter(gate for each in group.sample(800, seed=1) for gate in each.faults)
    assert len(drawn) == 320
    assert 60 < min(drawn.values()) <= max(drawn.values()) < 140
    assert found.details["probes_to_isolate"] == {"at_least": 120}


def test_probes_halve_a_chain():
    netlist, observations = chains(1, 8)
    details = answer(Exact(netlist), observations).details
    assert details["next_probe"] == {"net": "c0_3", "predict_true": 0.5, "predict_false": 0.5}
    assert details["probes_to_isolate"] == {"at_least": 3, "mean": 3, "at_most": 3}
    for gate in netlist.gates:
        truth = {gate.name: "faulty"}
        probes, last = isolate(netlist, observations, netlist.simulate({"a": True}, truth).get)
        assert (len(probes), [each.faults for each in last.candidates]) == (3, [truth])


def test_a_probe_under_several_observations_rules_out_what_it_promises():
    advised = 0
    for seed in range(60):
        netlist, read, observations = case(seed, 9, 2, 0.15, stuck_at=seed % 3 == 0)
        found = answer(Exact(netlist), observations)
        probe = found.details.get("next_probe")
        if probe and found.candidates.count <= 32 and not definition.explains(netlist, read[1], {}):
            advised += 1
            for value, key in [(False, "predict_true"), (True, "predict_false")]:
                probed = {**read[1], probe["net"]: value}
                out = [not definition.explains(netlist, probed, c.faults) for c in found.candidates]
                assert probe[key] == pytest.approx(sum(out) / len(out)), seed
    assert advised > 5


@pytest.mark.parametrize("stuck_at", [False, True])
def test_generated_scenarios_rise_and_inject_a_minimum_diagnosis(stuck_at):
    netlist = definition.random_netlist(Random(3), 10, stuck_at)
    scenarios = list(netlist.scenarios(12, 5))
    assert scenarios == list(netlist.scenarios(12, 5)) != list(netlist.scenarios(12, 6))
    sizes = [len(each.faults) for each in scenarios]
    assert sizes[0] == 1 < max(sizes)
    for each in scenarios:
        truth = frozenset((fault.component, fault.mode) for fault in each.faults)
        assert truth in definition.minimum_diagnoses(netlist, [each.observations[1].sensors])


def competition(data, name):
    circuit = name.partition(".")[0]
    netlist = load(data / "circuits" / "catalogs" / f"{circuit}.xml")
    return netlist, netlist.read_scenario(data / "circuits" / "scenarios" / circuit / name)


@pytest.mark.parametrize(("name", "size"), [("74L85.022.scn", 41), ("74181.029.scn", 24)])
@pytest.mark.parametrize("engine", [Exact, HittingSets])
def test_known_groups(data, name, size, engine):
    netlist, scenario = competition(data, name)
    assert answer(engine(netlist), scenario.observations).candidates.count == size


def test_a_sample_of_the_competition(data):
    with open(data / "circuits" / "minimum-cardinality.csv") as file:
        rows = list(csv.DictReader(file))
    for row in rows[::47]:
        netlist, scenario = competition(data, row["scenario"])
        group = answer(Exact(netlist), scenario.observations).candidates
        reading = scenario.observations[-1].sensors
        ordered = sorted(netlist.gates, key=lambda gate: netlist.net(gate.output))
        for candidate in group.sample(3):
            assert len(candidate.faults) == int(row["mincard"]), row
            values = dict(reading)
            for gate in ordered:
                healthy = definition.TRUTH[gate.kind]([values[net] for net in gate.inputs])
                values[gate.output] = healthy != (gate.name in candidate.faults)
            assert reading.items() <= values.items(), row
