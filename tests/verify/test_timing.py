"""Verdicts on timed models, against a twin that has a clock for each transition."""

import random
from itertools import product

import pytest
from model import timed

from stethos import InputError, Model, verify
from stethos.model import Is
from stethos.verify.checker import CtlChecker
from stethos.verify.ctl import RECOVERABLE, temporal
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
