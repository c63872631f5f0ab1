"""Verdicts on timed models, against a twin that has a clock for each transition."""

import random
from itertools import product

import pytest
from model import timed
from verify.clocks import Clocked

from stethos import InputError, Model, verify
from stethos.model import Is
from stethos.model.formula import holds
from stethos.verify.checker import CtlChecker
from stethos.verify.ctl import RECOVERABLE, Property, temporal
from stethos.verify.symbolic import Symbolic
from stethos.verify.timing import TimingError
from stethos.verify.verifier import Verifier

TOGETHER = timed.COOLING.replace("(= (flow plate)", "(= (cmd p) (cmd load)) (= (flow plate)")
TOGETHER = TOGETHER.replace("(cmd p) (cmd load)) (:obs", "(cmd p)) (:obs")
TOGETHER = TOGETHER.replace(":type :fault-mode :probability 0.01", "")


@pytest.mark.parametrize(
    ("model", "formula", "status"),
    [
        (timed.COOLING, "(implies (starting p) (always (eventually (not (starting p)))))", "holds"),
        (timed.COOLING, "(always (eventually (running p)))", "fails"),
        (timed.COOLING, "(cool plate)", "fails"),
        (TOGETHER, "(recoverable (running p))", "holds"),
        # The pump always wins this race, which a model without clocks cannot tell.
        (TOGETHER, "(cool plate)", "undecided"),
        (TOGETHER, "(implies (off p) (recoverable (hot plate)))", "undecided"),
    ],
    ids=range(6),
)
def test_a_verdict_holds_for_every_timing(model, formula, status):
    text = f"(defverify (:specification (always (globally {formula}))))"
    assert Verifier(Model.from_text(model), text=text).check()[-1].status == status


def test_cut_sets_that_rest_on_a_race_are_undecided():
    assert Verifier(Model.from_text(TOGETHER)).cut_sets("plate=hot").total is None
    assert Verifier(Model.from_text(timed.COOLING)).cut_sets("plate=hot").sets == [(0, [])]


def test_a_fault_shows_once_a_delay_is_over(examples):
    path = examples / "thrusters" / "thrusters.mpl"
    verification = verify(path)
    burnt = next(row for row in verification.effects if row.fault == ("a.heater", "burnt"))
    assert (burnt.detected, burnt.commands) == ("sometimes", [{"a.driver.cmd": "on"}, {}])
    assert [group.is_proven for group in verification.groups] == [True, True]
    assert verification.exit_status == 0
    with pytest.raises(InputError, match="times"):
        verify(path, engine="nusmv")


def test_what_is_called_recoverable_is_so_with_clocks():
    decided = 0
    for seed in range(8):
        rig = timed.Rig(random.Random(seed))
        states = [(("off",) * 4, ())]
        for state in states:
            after = {later for orders in timed.ORDERS for later in rig.steps(*state, orders)}
            states += after.difference(states)
        checker = CtlChecker(Symbolic(rig.model, 2**16))
        for wanted in product(["off", "on"], ["off"], ["off", "on"], ["off", "on"]):
            goal = Is("valve.mode", "off")
            for part, mode in zip(rig.parts, wanted, strict=True):
                goal &= Is(part.variable, mode)
            try:
                verdict = checker.holds(temporal(RECOVERABLE, goal))
            except TimingError:
                continue
            decided += 1
            assert verdict == any(modes == wanted for modes, _ in states), (seed, wanted)
    assert decided >= 32


def clocked(seed):
    twin = Clocked(seed)
    every = {state for place in twin.reachable(twin.faults) for state in twin.states(place)}
    return twin, every, Verifier(twin.model, nodes=2**16)


def test_each_verdict_and_counterexample_is_real():
    decided = 0
    for seed in range(14):
        twin, every, verifier = clocked(seed)
        formulas = [twin.formula(depth) for depth in (1, 1, 2, 2, 3, 3)]
        formulas += [temporal("AG", twin.formula(0)) for _ in range(6)]
        verifier.properties = [Property(str(f), "specification", f) for f in formulas]
        for formula, verdict in zip(formulas, verifier.check()[3:], strict=True):
            truth = set(twin.states(twin.start)) <= twin.satisfying(formula, every)
            assert verdict.holds in (truth, None), (seed, formula)
            assert not verdict.trace or twin.can_run(verdict.trace), (seed, formula)
            decided += bool(verdict.holds or verdict.trace)
    assert decided >= 140


@pytest.mark.parametrize("seed", [*range(8), 33, 43, 48, 55, 59, 73, 120, 227, 286, 403])
def test_each_answer_about_a_fault_is_real(seed):
    twin, every, verifier = clocked(seed)
    event = twin.formula(0)
    cuts = verifier.cut_sets(event)
    for allowed in [[], twin.faults[:1], twin.faults[1:], twin.faults] * (cuts.total is not None):
        is_reached = any(holds(event, twin.values(modes)) for modes, _ in twin.reachable(allowed))
        assert any(set(cut) <= set(allowed) for _, cut in cuts.sets) == is_reached
    for row in verifier.effects([event]):
        shown = "sometimes" if twin.hides(row.fault) else "always"
        assert row.detected in (shown if twin.shows(row.fault) else "never", "undecided")
        assert row.recoverable[0] in (twin.recovers(row.fault, event, every), "undecided")
        sound = ~Is(f"{row.fault[0]}.mode", "bad")
        assert row.repairable in (twin.recovers(row.fault, sound, every), "undecided")
        assert all(map(twin.can_run, (row.witness or {}).values()))
    differ = twin.shows(*twin.faults) or twin.shows(*twin.faults[::-1])
    groups = verifier.ambiguity_groups()
    assert (groups and not groups[0].is_proven) or bool(groups) != differ
    placement = verifier.placement([tuple(twin.faults)], [])
    assert not placement.is_decided or bool(placement.impossible) != differ
