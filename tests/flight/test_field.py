"""What real logs hold beside a plain flight: benches, drifts, second flights and odd endings."""

import numpy as np
import pytest
from flight import airplane, writers
from flight.test_causes import DIVE, FLYING, PLANE, STATUS, T, during, flight, tilted

from stethos import check

STILL = {"GyrX": 0, "GyrY": 0}
NO_FIX = {"Status": during(30, 60, 1, 3), "NSats": during(30, 60, 0, 14)}


def modes(*pairs):
    times, numbers = zip(*pairs, strict=True)
    return times, {"Mode": numbers, "ModeNum": numbers}


def answer(write, **changes):
    result = check(write("a.bin", flight(**changes)))
    return result.outcome, [cause.cause for cause in result.causes], result.exit_status


IN_HAND = np.interp(T, [30, 30.5, 31.7, 32.2], [0, 60, 60, 0])
ON_THE_GROUND = {
    "a barometer that warms": {"BARO": {"Alt": (T - 10) / 10}, "IMU": STILL},
    "power from USB": {"BARO": {"Alt": 0}, "BAT": {"Volt": 4.4}, "POWR": (T, {"Vcc": 4.4})},
    "motors tried in the hand": {
        "BARO": {"Alt": 0},
        "ATT": {"Roll": IN_HAND},
        "IMU": tilted(IN_HAND) | {"AccX": during(30.4, 30.5, 15, 0)},
    },
}


@pytest.mark.parametrize("case", ON_THE_GROUND)
def test_a_sound_run_on_the_ground_is_clear(write, case):
    assert answer(write, **ON_THE_GROUND[case]) == ("stopped", [], 0)


SOUND = {
    "LAND after ALT_HOLD, without a fix": {"GPS": NO_FIX, "MODE": modes((10, 2), (40, 9))},
    "LOITER on optical flow": {"GPS": {"Status": 1, "NSats": 0}, "MODE": modes((10, 5))},
    "a plane in FBWA, without a fix": PLANE
    | {"STAT": STATUS, "GPS": NO_FIX, "MODE": modes((10, 5))},
    "an estimate that is off at arming": {
        "CTUN": (T, {"Alt": 10 * FLYING - np.clip(22 - T, 0, 12)})
    },
    "a full stick that is reversed at once": {
        "ATT": {
            "DesRoll": during(29, 30, 45, during(30, 31, -45, 0)),
            "Roll": np.interp(T, [29, 29.4, 30.3, 30.7, 31, 31.4], [0, 44, 44, -44, -44, 0]),
        }
    },
    "a tailsitter that bumps as it lands": PLANE
    | {
        "parameters": [(10, "Q_ENABLE", 1)],
        "STAT": STATUS,
        "MODE": modes((10, 18)),
        "IMU": {"AccX": during(56.8, 56.9, 30, 9.8), "AccZ": 0},
    },
}


@pytest.mark.parametrize("case", SOUND)
def test_a_sound_flight_is_clear(write, case):
    assert answer(write, **SOUND[case]) == ("landed", [], 0)


def test_a_fix_that_is_lost_in_loiter_is_still_missed_in_land(write):
    assert answer(write, GPS=NO_FIX, MODE=modes((10, 5), (31, 9)))[1] == ["gps"]


@pytest.mark.parametrize(("until", "causes"), [(38, ["unknown", "gps"]), (60, ["gps"])])
def test_a_lost_fix_explains_a_crash_while_it_lasts(write, until, causes):
    assert answer(write, GPS={"Status": during(30, until, 1, 3)}, **DIVE)[1] == causes


def test_a_tip_over_needs_no_bump_before_it(write):
    roll = np.clip((T - 50) * 100, 0, 180)
    force = tilted(roll) | {"AccX": during(51.5, 51.6, 30, 0)}
    height = {"Alt": np.clip(50 - T, 0, 5) * FLYING}
    outcome, causes, _ = answer(write, BARO=height, ATT={"Roll": roll}, IMU=force)
    assert (outcome, causes) == ("crashed", ["tip-over"])


def test_a_field_that_doubles_is_a_cause_without_a_second_sign(write):
    assert answer(write, MAG={"MagZ": during(30, 40, 1000, 400)})[1] == ["compass"]


@pytest.mark.parametrize(
    ("pulse", "target", "status"),
    [(1900, 30, "pass"), (1100, 30, "pass"), (1900, 0, "warn"), (1500, 30, "warn")],
)
def test_the_target_is_held_against_the_sticks(write, pulse, target, status):
    roll = during(30, 40, target, 0)
    log = flight(
        MODE=modes((10, 0)),
        RCIN=(T, {"C1": during(30, 40, pulse, 1500), "C2": 1500}),
        ATT={"DesRoll": roll, "Roll": roll},
    )
    assert check(write("a.bin", log))["sticks"].status == status


@pytest.mark.parametrize(("sense", "parts"), [(1, []), (0, []), (-1, ["rudder"])])
def test_a_rudder_is_blamed_only_if_it_skids_the_plane_the_wrong_way(write, sense, parts):
    flown = airplane.fly(until=26)
    rudder = 0.7 * ((flown[0] > 21) & (flown[0] < 24))
    flown[airplane.SIDE_FORCE] = 4 * sense * rudder
    log = airplane.as_dataflash(flown, rudder)
    assert [cause.part for cause in check(write("a.bin", log)).causes] == parts


def test_sessions_that_start_at_the_same_date_are_not_shuffled_together(write):
    first, second = writers.tlog([9] * 30), writers.tlog([3] * 30)
    result = check(write("a.tlog", first + second))
    assert result.causes[0].since > 1_700_000_029
    assert any("laid end to end" in warning for warning in result.warnings)
