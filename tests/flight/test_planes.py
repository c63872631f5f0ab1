"""A simulated plane suffers each of its faults."""

import numpy as np
import pytest
from flight import airplane
from flight.airplane import AILERON, LAUNCH, ROLL_RATE, SIDE_FORCE, as_dataflash, as_ulog, fly
from flight.test_causes import PLANE, STATUS, T, flight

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


def parts(write, flown, rudder=None):
    result = check(write("a.bin", as_dataflash(flown, rudder)))
    return [cause.part or cause.cause for cause in result.causes], result


@pytest.mark.parametrize(("surface", "gusts", "seed"), [("elevator", 0.5, 1), ("aileron", 1, 0)])
def test_a_jam_near_the_trim_is_named_before_the_command_is_large(write, surface, gusts, seed):
    flown = fly(f"{surface} stuck", at=60, until=65, gusts=gusts, seed=seed)
    command = flown[AILERON + (surface == "elevator"), flown[0] > 60]
    assert np.ptp(command) < 0.5
    assert parts(write, flown)[0] == [surface]


@pytest.mark.parametrize(("gusts", "seed"), [(3, 21), (4, 26)])
def test_a_surface_that_a_gust_overpowers_is_cleared_once_it_works_again(write, gusts, seed):
    named, result = parts(write, fly(until=80, wind=9, gusts=gusts, seed=seed))
    assert (named, result["surfaces"].status) == ([], "warn")


@pytest.mark.parametrize(
    ("forward", "sideways", "until", "named"),
    [(1, 0, 56, []), (-2, 3, 56, []), (-2, 0, 56, ["engine"]), (-2, 0, 80, [])],
    ids=["sinking air", "a skid", "no thrust", "it climbs again"],
)
def test_a_loss_of_energy_is_the_engines_only_if_nothing_else_explains_it(
    write, forward, sideways, until, named
):
    flown = fly(until=until, wind=0, gusts=0)
    sinks = (flown[0] > 52) & (flown[0] < 56)
    flown[airplane.SINK] += 3 * sinks - (flown[0] > 56)
    flown[airplane.ALTITUDE] = -np.cumsum(flown[airplane.SINK]) * airplane.STEP
    flown[airplane.THROTTLE, sinks] = 1
    flown[airplane.FORWARD_FORCE] += forward * sinks
    flown[SIDE_FORCE] = sideways * sinks
    assert parts(write, flown)[0] == named


@pytest.mark.parametrize(("frozen_at", "named"), [(45, ["airspeed"]), (99, [])])
def test_a_blocked_pitot_tube_may_keep_its_noise(write, frozen_at, named):
    flown = fly("stall", at=45, until=53, wind=0)
    gusts = 1.5 * np.sin(flown[0])
    noise = np.random.default_rng(0).normal(0, 0.2, flown.shape[1])
    reading = flown[airplane.AIRSPEED] + gusts
    flown[airplane.AIRSPEED] = np.where(flown[0] > frozen_at - 5, 16 + noise, reading)
    assert [name for name in parts(write, flown)[0] if name != "stall"] == named


@pytest.mark.parametrize(("skid", "status"), [(0, "warn"), (4, "pass")])
def test_a_rudder_that_never_skids_the_plane_gets_a_warning(write, skid, status):
    flown = fly(until=25, gusts=0)
    rudder = 0.7 * ((flown[0] > 19) & (flown[0] < 23))
    flown[SIDE_FORCE] = skid * rudder
    named, result = parts(write, flown, rudder)
    assert (named, result["rudder_effect"].status) == ([], status)


@pytest.mark.parametrize(("skid", "status"), [(0, 3), (4, 0)])
def test_a_landed_plane_whose_rudder_did_nothing_is_not_decided(write, skid, status):
    kick = 0.7 * ((T > 30) & (T < 34))
    surfaces = (T, {"Ail": 0, "Elev": 0, "Thr": 50, "Rudd": 4500 * kick})
    speed = np.interp(T, [12, 15, 55, 60], [0, 15, 15, 0])
    sensors = {"GPS": {"Spd": speed, "VZ": 0}, "IMU": {"AccY": skid * kick}}
    result = check(write("a.bin", flight(**PLANE, **sensors, STAT=STATUS, AETR=surfaces)))
    assert (result.outcome, result.exit_status) == ("landed", status)


def test_an_engine_that_needed_full_throttle_to_cruise_is_seen_to_fail(write):
    flown = fly("engine", at=45, until=50)
    flown[airplane.THROTTLE] = 1
    assert parts(write, flown)[0] == ["engine"]


def test_a_wind_shear_does_not_accuse_an_airspeed_sensor_that_reads_on(write):
    flown = fly(until=110, gusts=0)
    straight = (flown[0] > 70) & (flown[0] < 95)
    flown[airplane.ROLL, straight] = flown[airplane.WANTED_ROLL, straight] = 0
    flown[AILERON, straight] = flown[ROLL_RATE, straight] = 0
    flown[airplane.AIRSPEED, straight] = 16
    flown[airplane.SPEED, straight] = np.interp(flown[0, straight], [85, 89], [11, 13.8])
    flown[airplane.AIRSPEED, flown[0] > 100] -= 2
    named, result = parts(write, flown)
    assert (named, result["airspeed_sensor"].status) == ([], "warn")


def test_the_nose_that_droops_without_an_engine_is_no_fault_of_the_elevator(write):
    flown = fly("engine", at=25, until=50, gusts=0.5, seed=1)
    assert [cause.cause for cause in check(write("a.bin", as_dataflash(flown))).causes] == [
        "engine"
    ]
