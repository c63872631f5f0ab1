"""A simulated plane suffers each of its faults."""

import pytest
from flight.airplane import AILERON, LAUNCH, ROLL_RATE, SIDE_FORCE, as_dataflash, as_ulog, fly

from stethos import check

FAULTS = {
    "engine": ("engine", None),
    "stall": ("stall", None),
    "pitot": ("airspeed", None),
    "aileron stuck": ("surface", "aileron"),
    "elevator reversed": ("surface", "elevator"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_is_named_from_the_five_seconds_that_follow_it(write, fault):
    flown = fly(fault, at=45, until=50)
    for log in (write("a.bin", as_dataflash(flown)), write("a.ulg", as_ulog(flown))):
        (cause,) = check(log).causes
        assert (cause.cause, cause.part) == FAULTS[fault]
        assert 44.5 < cause.since < 50


@pytest.mark.parametrize("at", [45, 47, 50])
def test_an_elevator_that_jams_in_a_turn_is_named(write, at):
    flown = fly("elevator stuck", at=at, until=at + 5, gusts=2.5, seed=at - 45)
    assert [cause.part for cause in check(write("a.bin", as_dataflash(flown))).causes] == [
        "elevator"
    ]


@pytest.mark.parametrize("surface", ["aileron", "elevator"])
def test_a_reversed_surface_explains_a_crash_at_the_launch(write, surface):
    result = check(write("a.bin", as_dataflash(fly(f"{surface} reversed", at=LAUNCH, until=25))))
    assert (result.outcome, result.causes[0].part) == ("crashed", surface)


@pytest.mark.parametrize(
    ("commands", "rates", "state"),
    [((1, -1), (-1, 1), "is reversed"), ((1, 1), (-1, -1), "did not follow its command")],
)
def test_a_surface_is_called_reversed_only_if_it_opposes_both_ways(write, commands, rates, state):
    flown = fly(until=24, gusts=0)
    for start, command, rate in zip((18, 21), commands, rates, strict=True):
        is_pushed = (flown[0] > start) & (flown[0] < start + 2)
        flown[AILERON, is_pushed] = command
        flown[ROLL_RATE, is_pushed] = rate
    assert check(write("a.bin", as_dataflash(flown))).causes[0].summary == f"the aileron {state}"


@pytest.mark.parametrize(("first", "second", "parts"), [(4, 0, ["rudder"]), (4, 4, []), (0, 0, [])])
def test_a_rudder_that_skidded_the_plane_and_no_longer_does_is_stuck(write, first, second, parts):
    flown = fly(until=25, gusts=0)
    kicks = [0.7 * ((flown[0] > start) & (flown[0] < start + 3)) for start in (17, 21)]
    flown[SIDE_FORCE] = first * kicks[0] + second * kicks[1]
    log = as_dataflash(flown, sum(kicks))
    assert [cause.part for cause in check(write("a.bin", log)).causes] == parts


@pytest.mark.parametrize(("wind", "gusts"), [(0, 0), (9, 4)])
def test_a_sound_flight_has_no_cause(write, wind, gusts):
    flown = fly(until=150, wind=wind, gusts=gusts, seed=2)
    assert check(write("a.bin", as_dataflash(flown))).causes == []
