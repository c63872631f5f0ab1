"""Simulated multirotors lose their motors."""

import pytest
from flight.multirotor import FRAMES, as_dataflash, as_ulog, fly

from stethos import check

EACH_MOTOR = [
    (frame, motor)
    for frame in ("quad", "hexa", "octo")
    for motor in range(1, len(FRAMES[frame].angles) + 1)
]


def causes(result):
    return [(cause.cause, cause.part) for cause in result.causes]


@pytest.mark.parametrize(("frame", "motor"), [*EACH_MOTOR, ("betaflight", 1), ("coaxial", 6)])
def test_the_lost_motor_is_named(write, frame, motor):
    flown = fly(frame, {motor: 0})
    for log in (write("a.bin", as_dataflash(flown)), write("a.ulg", as_ulog(flown))):
        result = check(log)
        assert causes(result) == [("motor", f"motor {motor}")]
        assert result.causes[0].since == pytest.approx(18, abs=0.8)
        assert result.outcome == ("crashed" if len(flown.frame.angles) == 4 else "ends-in-air")


@pytest.mark.parametrize(
    ("frame", "conditions"), [("quad", {"stick": 0.5}), ("hexa", {"hover": 0.55})]
)
def test_it_is_named_in_lively_flight_and_under_a_heavy_load(write, frame, conditions):
    result = check(write("a.bin", as_dataflash(fly(frame, {4: 0}, **conditions))))
    assert causes(result) == [("motor", "motor 4")]


def test_a_motor_is_named_by_its_function_and_not_by_its_output(write):
    result = check(write("a.bin", as_dataflash(fly("quad", {3: 0}), first_output=9)))
    assert causes(result) == [("motor", "motor 3")]
    assert result.vehicle.outputs[3] == "RCOU.C11"
    assert "(front left)" in result.causes[0].evidence[0]


def test_a_fall_with_a_lost_motor_is_a_crash_without_an_accelerometer(write):
    flown = fly("quad", {4: 0})
    log = as_dataflash(flown._replace(force=flown.force * float("nan")))
    assert check(write("a.bin", log)).outcome == "crashed"


def test_a_weak_propeller(write):
    result = check(write("a.bin", as_dataflash(fly("quad", {2: 0.75}, at=0, until=30))))
    assert [cause.summary for cause in result.causes] == ["motor 2 or its propeller is weak"]


@pytest.mark.parametrize("frame", ["quad", "plus", "hexa"])
@pytest.mark.parametrize(
    "conditions", [{"stick": 0.6}, {"load": (0.03, 0.03, 0)}, {"load": (0, 0, 0.05)}]
)
def test_lively_flight_a_shifted_load_and_a_twisted_arm_are_no_lost_motor(write, frame, conditions):
    result = check(write("a.ulg", as_ulog(fly(frame, until=26, **conditions))))
    assert result.causes == []
    assert result.outcome == "ends-in-air"


def test_too_little_thrust_is_no_single_motor(write):
    result = check(write("a.bin", as_dataflash(fly("quad", dict.fromkeys(range(1, 5), 0.3)))))
    assert causes(result) == [("thrust", None)]
    assert result.outcome == "crashed"
    assert "impact" in result.causes[0].consequences


def test_a_parameter_that_was_changed_just_before_is_the_root(write):
    change = [(17.5, "SERVO2_FUNCTION", 1)]
    result = check(write("a.bin", as_dataflash(fly("quad", {2: 0}), parameters=change)))
    assert causes(result) == [("parameter", "SERVO2_FUNCTION")]
    assert "That took motor 2 from the mixer." in result.causes[0].evidence
