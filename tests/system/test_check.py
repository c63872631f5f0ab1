"""`check_diagnoser` passes every engine, and finds each way to break the protocol."""

import pytest

from stethos import Netlist, Plant, RuleBase
from stethos.rules import read_cases
from stethos.system import (
    Candidate,
    Candidates,
    Diagnosis,
    Observation,
    Scenario,
    check_diagnoser,
)
from stethos.system.registry import DIAGNOSERS

CIRCUIT = "circuit/adder.bench"
MODEL = "tutorial/cooler.mpl"
PLANT = "plant/rover.plant"
SUITED = {  # the others suit a plant
    **dict.fromkeys(["exact", "cover", "safari", "hitting-sets", "subset-minimal"], CIRCUIT),
    "livingstone": MODEL,
}
FIRST_NAMES = {target: name for name, target in reversed(DIAGNOSERS.items())}.values()


@pytest.mark.parametrize("name", FIRST_NAMES)
def test_every_registered_engine(examples, name):
    if name == "stuck-at":
        check_diagnoser(name, Netlist.from_file(examples / CIRCUIT).with_stuck_at)
    elif name not in SUITED:
        plant = Plant.from_file(examples / PLANT)
        faulty = next(run for run in plant.scenarios(9, 0) if run.faults)
        check_diagnoser(name, plant, [faulty])
    else:
        check_diagnoser(name, examples / SUITED[name])


@pytest.mark.parametrize("name", ["ngde", "rodon", "lydia"])
def test_the_approaches_that_also_suit_a_circuit(examples, name):
    check_diagnoser(name, examples / CIRCUIT)


def test_a_rule_base(examples):
    base = RuleBase.from_file(examples / "rules/pump.rules")
    cases = read_cases(examples / "rules/cases.csv", base.questions)[:5]
    check_diagnoser("rules", base, [Scenario(c.name, [Observation(0, c.findings)]) for c in cases])


def test_a_health_specification(write):
    write(
        "gate.bif",
        """network n {}
        variable y { type discrete [2] { ok, faulty }; }
        variable High { type discrete [2] { yes, no }; }
        probability (y) { table 0.9, 0.1; }
        probability (High | y) { (ok) 0.99, 0.01; (faulty) 0.01, 0.99; }""",
    )
    spec = write("gate.stx", 'INPUT y: bool; HEALTH h from "gate.bif" High := y; watch y;')
    run = Scenario("low", [Observation(0, {"y": True}), Observation(1, {"y": False})])
    check_diagnoser(spec, WIRE, [run])


WIRE = Netlist.from_text("INPUT(a)\nOUTPUT(y)\ny = BUF(a)")
BLAMED = Candidate({"y": "faulty"})


def answering(diagnosis):
    class Fixed:
        def __init__(self, system, budget=None):
            self.has_seen = False

        def observe(self, observation):
            self.has_seen = True

        def diagnosis(self):
            return diagnosis if self.has_seen else Diagnosis()

    return Fixed


def found(*candidates):
    return Diagnosis(True, True, Candidates(len(candidates), lambda: candidates))


Sound = answering(found(BLAMED))


class Greedy(Sound):
    def observe(self, observation):
        observation.sensors.clear()


class Forgetful(Sound):
    def diagnosis(self):
        answer = super().diagnosis()
        self.has_seen = False
        return answer


class Sharing(Sound):
    def __init__(self, system, budget=None):
        Sharing.has_seen = False

    def observe(self, observation):
        Sharing.has_seen = True


class SelfHarming(Sound):
    def knowledge(self):
        return ["all"]

    def without(self, pieces):
        return self

    def altered(self, pieces, seed):
        return self


def test_a_sound_diagnoser_passes():
    assert check_diagnoser(Sound, WIRE) is None


@pytest.mark.parametrize(
    ("factory", "rule"),
    [
        (lambda system, budget=None: object(), "methods observe and diagnosis"),
        (lambda system: Sound(system), "keyword budget"),
        (answering(None), "returns a Diagnosis"),
        (answering(Diagnosis(True, True, [BLAMED])), "as Candidates"),
        (answering(Diagnosis(True, True)), "has a candidate"),
        (answering(found(BLAMED)._replace(detected=False)), "only a detected fault"),
        (answering(Diagnosis(True, True, Candidates(2, lambda: [BLAMED]))), "count is"),
        (answering(found(Candidate({"y": "melted"}))), "y = melted"),
        (answering(found(BLAMED._replace(weight=0.5))), "sum to 1"),
        (answering(found(BLAMED._replace(weight=0.1), BLAMED._replace(weight=0.9))), "best first"),
        (answering(found(BLAMED._replace(details={"at": {1}}))), "JSON"),
        (Greedy, "left as it was given"),
        (Forgetful, "asking twice"),
        (Sharing, "share no state"),
        (SelfHarming, "fresh diagnoser"),
    ],
)
def test_a_broken_rule_is_named(factory, rule):
    with pytest.raises(AssertionError, match=rule):
        check_diagnoser(factory, WIRE)
