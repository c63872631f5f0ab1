"""A simulated plane suffers each of its faults."""

import pytest
from flight.airplane import LAUNCH, as_dataflash, as_ulog, fly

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
    assert (result.outcome, result.causes[0].summary) == ("crashed", f"the {surface} is reversed")


@pytest.mark.parametrize(("wind", "gusts"), [(0, 0), (9, 4)])
def test_a_sound_flight_has_no_cause(write, wind, gusts):
    flown = fly(until=150, wind=wind, gusts=gusts, seed=2)
    assert check(write("a.bin", as_dataflash(flown))).causes == []
