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


TIMES = np.arange(10, 60, 0.04)


def moved(roll, height, until=60.0, cut_at=50.0, jolts=0.0, **changes):
    """A multirotor whose motors stop at `cut_at`, and whose sensors feel this roll."""
    times = TIMES[until > TIMES]
    angle = np.interp(times, *roll)
    altitude = np.interp(times, *height)
    force = tilted(angle) | {"AccX": np.resize(jolts, len(times))}
    rates = {"GyrX": np.radians(np.gradient(angle, times)), "GyrY": 0}
    pulse = np.where((times > 12) & (times < cut_at), 1500, 1000)
    topics = {
        "EV": ([10, 12], {"Id": [10, 28]}),
        "ATT": (times, {"Roll": angle, "Pitch": 0, "DesRoll": 0, "DesPitch": 0}),
        "BARO": (times, {"Alt": altitude, "CRt": np.gradient(altitude, times)}),
        "IMU": (times, force | rates),
        "RCOU": (times, {f"C{i}": pulse for i in range(1, 5)}),
    }
    return topics | dict.fromkeys(["MAG", "GPS", "BAT", "XKF4"]) | changes


LANDING = ([12, 17, 45, 50], [0, 5, 5, 0])
GROUNDED = ([10, 60], [0, 0])
LEVEL = ([10, 60], [0, 0])
OVER = ([50, 51.5], [0, 180])


@pytest.mark.parametrize("height", [LANDING, GROUNDED], ids=["landing", "take-off"])
@pytest.mark.parametrize("until", [50.3, 50.7, 51.2, 51.6])
def test_a_log_that_is_cut_in_a_tip_over_is_no_all_clear(write, height, until):
    outcome, causes, status = answer(write, **moved(OVER, height, until))
    assert (outcome, causes, status) in [("unknown", [], 3), ("crashed", ["tip-over"], 1)]


@pytest.mark.parametrize(
    ("until", "outcome", "status"),
    [(48, "ends-in-air", 3), (50.3, "unknown", 3), (52, "landed", 0)],
)
def test_a_landing_is_sound_only_once_the_vehicle_rests(write, until, outcome, status):
    assert answer(write, **moved(LEVEL, LANDING, until)) == (outcome, [], status)


@pytest.mark.parametrize(("angle", "outcome"), [(80, "crashed"), (40, "landed")])
def test_a_cartwheel_is_a_crash_though_the_logger_misses_the_blow(write, angle, outcome):
    assert answer(write, **moved(([50, 50.25, 50.5], [0, angle, 0]), LANDING))[0] == outcome


def test_a_landing_on_a_slope_is_clear(write):
    assert answer(write, **moved(([49.8, 50.2], [0, 25]), LANDING)) == ("landed", [], 0)


def test_the_firmwares_crash_check_is_refuted_by_a_vehicle_that_stands_level(write):
    report = ([52], {"Subsys": 12, "ECode": 1})
    assert answer(write, **moved(LEVEL, LANDING, ERR=report))[0] == "landed"
    assert answer(write, **moved(([49.8, 50.2], [0, 35]), LANDING, ERR=report))[0] == "crashed"


@pytest.mark.parametrize(("hertz", "degrees", "causes"), [(1, 15, []), (4, 4, ["control"])])
def test_legs_that_ring_are_a_fault_and_a_hand_that_rocks_them_is_none(
    write, hertz, degrees, causes
):
    roll = degrees * np.sin(2 * np.pi * hertz * TIMES) * (abs(TIMES - 30) < 5)
    assert answer(write, **moved((TIMES, roll), GROUNDED))[:2] == ("stopped", causes)


@pytest.mark.parametrize(("until", "cause"), [(50, "control"), (35, "tip-over")])
def test_what_tips_a_vehicle_over_comes_first_unless_it_had_passed(write, until, cause):
    ringing = 4 * np.sin(8 * np.pi * TIMES) * (TIMES > 25) * (until > TIMES)
    roll = (TIMES, ringing + np.interp(TIMES, *OVER))
    topics = moved(roll, GROUNDED, cut_at=51, jolts=30 * (abs(TIMES - 51.4) < 0.05))
    outcome, causes, _ = answer(write, **topics)
    assert (outcome, causes[0]) == ("crashed", cause)


def test_a_flip_whose_target_runs_ahead_is_no_loss_of_control(write):
    def roll(start):
        return (np.interp(T, [start, start + 0.9], [0, 360]) + 180) % 360 - 180

    flip = {"ATT": {"Roll": roll(30.25), "DesRoll": roll(30)}, "MODE": modes((10, 14))}
    assert answer(write, **flip) == ("landed", [], 0)


@pytest.mark.parametrize(
    ("heading", "doubt", "causes"),
    [
        (120, 1, []),
        (np.radians(120), 0.1, []),
        (30, 1, ["compass"]),
        (np.radians(30), 0.1, ["compass"]),
        (30, 5, []),  # a deviation of 38°
        (np.radians(30), 0.5, []),
    ],
)
def test_the_heading_by_the_gps_is_read_in_either_unit(write, heading, doubt, causes):
    by_gps = (T, {"YC": heading, "YCS": doubt})
    assert answer(write, ATT={"Yaw": 120}, XKY0=by_gps)[1] == causes


@pytest.mark.parametrize(("mode", "causes"), [(5, ["compass"]), (0, ["unknown", "compass"])])
def test_a_wrong_heading_explains_a_crash_in_a_mode_that_steers_by_it(write, mode, causes):
    wrong = {"ATT": {"Yaw": 120}, "XKY0": (T, {"YC": 30, "YCS": 1})}
    assert answer(write, MODE=modes((10, mode)), **wrong, **DIVE)[1] == causes


@pytest.mark.parametrize(("seconds", "outcome"), [(1.8, "landed"), (0.2, "crashed")])
def test_a_plane_that_slides_on_its_belly_has_not_stopped_dead(write, seconds, outcome):
    speed = np.interp(T, [12, 12.5, 56, 56 + seconds], [0, 17, 17, 0])
    force = {"AccX": np.gradient(speed, T), "AccZ": during(55.95, 56.05, -80, -9.8)}
    assert answer(write, **PLANE, STAT=STATUS, GPS={"Spd": speed}, IMU=force)[0] == outcome


@pytest.mark.parametrize(("gap", "causes"), [(0, []), (12, ["vibration"])])
def test_vibration_over_the_advice_is_a_cause_only_once_it_misleads(write, gap, causes):
    shaking = (T, {"VibeX": 5, "VibeY": 5, "VibeZ": 35, "Clip": np.round(20 * T)})
    estimate = (T, {"Alt": 10 * FLYING - during(30, 40, gap, 0)})
    assert answer(write, VIBE=shaking, CTUN=estimate)[1] == causes


@pytest.mark.parametrize("vehicle", [{}, PLANE | {"STAT": STATUS}], ids=["copter", "plane"])
@pytest.mark.parametrize(("seconds", "outcome"), [(1.8, "landed"), (0.2, "crashed")])
def test_a_dead_stop_in_level_flight_is_a_crash_though_the_blow_is_missed(
    write, vehicle, seconds, outcome
):
    speed = np.interp(T, [12, 15, 55, 55 + seconds], [0, 15, 15, 0])
    bump = {"AccX": during(55, 55.1, -25, 0)}
    assert answer(write, **vehicle, GPS={"Spd": speed, "VZ": 0}, IMU=bump)[0] == outcome


@pytest.mark.parametrize(("falling", "outcome"), [(1950, "crashed"), (1300, "landed")])
def test_a_fall_at_full_power_ends_in_no_pull_out(write, falling, outcome):
    height = np.interp(T, [12, 20, 48, 51], [0, 27, 27, 0])
    pulse = during(48, 51, falling, np.where(FLYING, 1950 - 450 * (T < 48), 1000))
    baro = {"Alt": height, "CRt": during(48, 51, -9, 0)}
    outputs = dict.fromkeys(["C1", "C2", "C3", "C4"], pulse)
    assert answer(write, IMU=None, BARO=baro, RCOU=outputs)[0] == outcome


CLIMB = np.interp(T, [30, 36, 46, 52], [0, 30, 30, 0])


@pytest.mark.parametrize(
    ("baro", "gps", "gps_climb", "causes"),
    [(1, 0, 0, ["barometer"]), (0, 1, 1, ["barometer"]), (0, 1, 0, []), (1, 1, 1, [])],
    ids=["it drifts", "it is blocked", "the GPS's height jumps", "all agree"],
)
def test_a_barometer_that_the_estimate_follows_is_held_against_the_gps(
    write, baro, gps, gps_climb, causes
):
    height = {"Alt": 10 * FLYING + baro * CLIMB}
    by_gps = {"Alt": 500 + 10 * FLYING + gps * CLIMB, "VZ": -gps_climb * np.gradient(CLIMB, T)}
    assert answer(write, BARO=height, CTUN=(T, height), GPS=by_gps)[1] == causes


def test_a_run_that_may_have_flown_unseen_is_no_all_clear(write):
    assert answer(write, EV=([10, 59], {"Id": [10, 11]}), BARO=None) == ("unknown", [], 3)


@pytest.mark.parametrize("angle", [60, 85])
@pytest.mark.parametrize(("sway", "outcome"), [(2, "landed"), (0, "crashed")])
def test_a_hand_that_catches_it_sways_and_soft_ground_does_not(write, angle, sway, outcome):
    leaning = np.clip((TIMES - 50.2) / 0.7, 0, 1) * (angle + sway * np.sin(2 * np.pi * TIMES))
    bump = np.where((TIMES > 50) & (TIMES < 50.1), 6, 0)
    events = [10, 12, 50.8], {"Id": [10, 28, 11]}
    log = moved((TIMES, leaning), LANDING, cut_at=50.2, jolts=bump, EV=events)
    assert answer(write, **log)[0] == outcome
