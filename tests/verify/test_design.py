"""Sensor placement and fault trees against brute force, the tables, and the search for losses."""

import csv
import math
import random
from dataclasses import replace
from itertools import combinations, product

import pytest

import stethos
from stethos import InputError, ModelBuilder, Verifier
from stethos.model.formula import all_of, any_of, holds
from stethos.verify.placement import Design, all_needs, places_of


def network(seed):
    """Gates that can stick, with their inputs commanded. Also gives each wire's function."""
    chance = random.Random(seed)
    rig = ModelBuilder("network")
    wires = [rig.command(f"in{i}", ["on", "none"]) for i in range(2)]
    gates = []
    for i in range(chance.randint(3, 5)):
        inputs = chance.sample(wires, 2)
        join = chance.choice([all_of, any_of])
        function = join([wire.eq("on") for wire in inputs])
        function = chance.choice([function, ~function])
        declare = rig.observable if i == 2 or chance.random() < 0.25 else rig.variable
        wires.append(declare(f"w{i}", ["on", "none"]))
        gate = rig.component(f"g{i}")
        gate.mode("sound", wires[-1].eq("on").iff(function))
        stuck = chance.choice(["on", "none"])
        gate.fault("stuck", wires[-1].eq(stuck), chance.choice([0.3, 0.02, 0.007]))
        gates.append((f"g{i}", f"w{i}", function, stuck))
    return rig.build(), gates


def states(gates, broken):
    for values in product(["on", "none"], repeat=2):
        state = dict(zip(["in0", "in1"], values, strict=True))
        for name, wire, function, stuck in gates:
            state[wire] = stuck if name in broken else "on" if holds(function, state) else "none"
        yield state


def subsets(items):
    return [set(chosen) for size in range(len(items) + 1) for chosen in combinations(items, size)]


def meets(gates, sensors, need):
    one, other = (states(gates, fault[:1] if fault else ()) for fault in need)
    return any(a[name] != b[name] for a, b in zip(one, other, strict=True) for name in sensors)


@pytest.mark.parametrize("seed", range(25))
def test_placement_equals_brute_force(seed):
    model, gates = network(seed)
    present = set(model.observables)
    places = places_of(model, ())
    needs = random.Random(seed).sample(all_needs(model), 5)
    found = Verifier(model).placement(needs, places)
    possible = [need for need in needs if meets(gates, present | set(places), need)]

    def is_enough(sensors):
        return all(meets(gates, sensors, need) for need in possible)

    assert list(found.impossible) == [need for need in needs if need not in possible]
    assert is_enough((present - set(found.removable)) | set(found.add))
    assert len(found.add) == min(len(s) for s in subsets(places) if is_enough(present | s))
    spare = [s for s in subsets(sorted(present)) if is_enough((present - s) | set(found.add))]
    assert len(found.removable) == max(map(len, spare))


@pytest.mark.parametrize("seed", range(25))
def test_a_trees_probability_and_importance_equal_brute_force(seed):
    model, gates = network(seed)
    healthy = list(states(gates, ()))
    wires = [wire for _, wire, _, _ in gates]
    unseen = [
        dict(zip(wires, values, strict=True)) | {"in0": "on", "in1": "none"}
        for values in product(["on", "none"], repeat=len(wires))
    ]
    events = random.Random(seed).sample([s for s in unseen if s not in healthy], 4)
    event = any_of([all_of([model.variables[k].eq(v) for k, v in s.items()]) for s in events])
    names = [name for name, *_ in gates]
    chances = {name: model.components[name].modes["stuck"].probability for name in names}
    direct = [s for s in subsets(names) if any(holds(event, state) for state in states(gates, s))]
    causing = [s for s in subsets(names) if any(part <= s for part in direct)]

    def probability(chances):
        return sum(math.prod(p if n in s else 1 - p for n, p in chances.items()) for s in causing)

    def is_true(gate, broken):
        if isinstance(gate, str):
            return gate.split()[0] in broken
        [(kind, inputs)] = gate.items()
        return {"and": all, "or": any}[kind](is_true(inner, broken) for inner in inputs)

    found = Verifier(model).cut_sets(event)
    total = probability(chances)
    assert found.probability == pytest.approx(total)
    assert [s for s in subsets(names) if is_true(found.tree, s)] == causing
    for (name, _), _, birnbaum, share, worth in found.importance:
        with_it = probability(chances | {name: 1})
        without = probability(chances | {name: 0})
        assert birnbaum == pytest.approx(with_it - without)
        assert share == pytest.approx(1 - without / total)
        assert worth == pytest.approx(with_it / total)


@pytest.fixture
def wheels(examples):
    return examples / "wheels" / "wheels.mpl"


def test_a_reset_tells_a_trip_from_an_open_winding(cli, wheels):
    ran = cli("verify", wheels, "--separate", "x.limiter=tripped,x.wheel=open-winding", "--json")
    [test] = ran.json["placement"]["tests"]
    assert test["commands"][-2:] == [{"x.limiter.cmd": "off"}, {"x.limiter.cmd": "on"}]
    assert not ran.json["placement"]["add"]


def test_a_missing_sensor_is_found_again(wheels):
    model = stethos.load_system(wheels)
    blind = replace(model, observables=("bus.power",), sensors={})
    found = Verifier(blind).run(design=Design(detect=["x.encoder"]), faults=False).placement
    assert found.add == ["x.encoder.reading"]


def test_a_fault_that_is_none_is_refused(wheels):
    with pytest.raises(InputError, match="did you mean 'seized'"):
        Verifier(wheels).run(design=Design(detect=["x.wheel=siezed"]))


def test_the_matrix_and_the_fmea(cli, wheels, tmp_path):
    cli("verify", wheels, "--matrix", tmp_path / "m.csv", "--fmea", tmp_path / "f.csv")
    matrix, fmea = (
        list(csv.DictReader((tmp_path / name).read_text().splitlines()))
        for name in ("m.csv", "f.csv")
    )
    seized = next(row for row in matrix if row["fault"] == "x.wheel seized")
    assert [cell for cell in seized.values() if cell] == ["x.wheel seized", "high", "still"]
    tripped = next(row for row in fmea if row["failure mode"] == "tripped")
    assert (tripped["probability"], tripped["repairable"]) == ("0.01", "always")


CHAIN = """
(defvalues level (low high))
(defcomponent link (?n) (:inputs ((in ?n) :type level)) (:outputs ((out ?n) :type level))
  (sound :type :ok-mode :model (= (in ?n) (out ?n)))
  (cut :type :fault-mode :probability 0.01 :model (low (out ?n))))
(defmodule chain () (:structure (link a) (link b)) (:connections (high (in a)) (= (out a) (in b))))
"""


def test_a_lost_run_is_written_and_diagnose_loses_it_too(cli, write, tmp_path):
    model = write("chain.mpl", CHAIN)
    ran = cli("verify", model, "--tracking", "--limit", "1", "--traces", tmp_path, "--json")
    [loss] = ran.json["tracking"]["losses"]
    assert loss["cause"] == "candidates"
    [script] = tmp_path.glob("lost*.scr")
    first = stethos.diagnose(model, script, limit=1).candidates[0]
    assert loss["faults"][0]["component"] not in first.faults


def test_a_tracker_with_room_loses_nothing(write):
    verifier = Verifier(write("chain.mpl", CHAIN))
    losses = verifier.run(design=Design(tracking=True, history=4)).tracking
    assert losses.is_exhausted
    assert not losses.found


def test_a_short_history_is_blamed_for_the_fault_that_it_forgot():
    """Either cut darkens the light. Only the likelier is remembered, and a reset refutes it."""
    rig = ModelBuilder("rig")
    reset = rig.command("reset", ["now", "none"])
    light = rig.observable("light", ["dark", "lit"])
    wires = [rig.variable(f"{name}.out", ["dark", "lit"]) for name in "ab"]
    rig.constrain(light.eq("lit").iff(wires[0].eq("lit") & wires[1].eq("lit")))
    for name, wire, chance in zip("ab", wires, [0.1, 0.01], strict=True):
        part = rig.component(name)
        part.mode("sound", wire.eq("lit"))
        part.fault("cut", wire.eq("dark"), chance)
    rig.components["b"].transition("cut", "sound", reset.eq("now"))
    design = Design(tracking=True, limit=1, history=2)
    losses = Verifier(rig.build()).run(design=design).tracking.found
    assert [loss.cause for loss in losses] == ["candidates", "history"]
    assert losses[1].scenario.observations[-1].sensors == {"light": "lit"}
