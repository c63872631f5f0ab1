"""Fields whose name or meaning changes with the firmware's version or its settings."""

import numpy as np
import pytest
from flight import writers
from flight.test_causes import FLYING, PLANE, STATUS, T, during, flight
from flight.test_field import NO_FIX, answer, modes

from stethos import check
from stethos.trace import open_log

SWINGING = (T, {"MagX": 200, "MagY": 0, "MagZ": during(30, 40, 1000, 400)})
STEADY = (T, {"MagX": 200, "MagY": 0, "MagZ": 400})
MOTORS = range(1, 5)


@pytest.mark.parametrize(
    ("setting", "second"), [(("COMPASS_USE", 0), "MAG[1]"), (("COMPASS_PRIMARY", 1), "MAG2")]
)
def test_only_the_compass_in_use_is_judged(write, setting, second):
    settings = [(10, *setting)]
    assert answer(write, parameters=settings, MAG=SWINGING, **{second: STEADY})[1] == []
    assert answer(write, parameters=settings, MAG=STEADY, **{second: SWINGING})[1] == ["compass"]


def test_the_heading_of_the_older_filter_is_read(write):
    assert answer(write, ATT={"Yaw": 120}, NKY0=(T, {"YC": 30, "YCS": 1}))[1] == ["compass"]


def test_a_heading_that_was_not_logged_is_not_north(write):
    assert answer(write, XKY0=(T, {"YC": 120, "YCS": 1}))[1] == []


@pytest.mark.parametrize(
    "settings", [{"MOT_THST_MAX": 0.93}, {"MOT_TCRV_ENABLE": 1, "MOT_TCRV_MAXPCT": 93}]
)
def test_full_output_is_where_older_firmware_caps_it(write, settings):
    outputs = {"C1": during(30, 35, 1930, np.where(FLYING, 1500, 1000))}
    log = flight(parameters=[(10, *setting) for setting in settings.items()], RCOU=outputs)
    assert check(write("a.bin", log))["motor_saturation"].status == "warn"


def test_an_early_quad_is_known_though_one_output_was_never_logged_at_idle(write):
    outputs = {f"Ch{i}": np.where(FLYING, 1900, 1070 if i == 4 else 1000) for i in MOTORS}
    log = writers.dataflash({"RCOU": (T, outputs)}, [(10, "FRAME", 1)])
    assert check(write("a.bin", log)).vehicle.frame == "quad X"


def test_the_escs_of_older_firmware_have_a_record_each(write):
    log = open_log(write("a.bin", flight(**{f"ESC{i}": (T, {"RPM": 100 * i}) for i in MOTORS})))
    assert log.samples(log.find("esc[3].rpm"))[1][0] == 400


def test_the_rangefinder_of_older_firmware_shows_a_low_hover(write):
    ranges = (T, {"Dist1": 0.1 + 1.2 * FLYING, "Stat1": 4, "Orient1": 25})
    assert answer(write, BARO={"Alt": 1.2 * FLYING}, RFND=ranges)[0] == "landed"


def test_a_filter_that_runs_unused_cannot_make_a_crash(write):
    changes = {
        "EKF1": (T, {"VD": during(55, 60, 12, 0)}),
        "CTUN": (T, {"CRt": 0}),
        "IMU": {"AccZ": during(56.5, 56.6, -70, -9.8)},
    }
    assert answer(write, parameters=[(10, "AHRS_EKF_USE", 0)], **changes)[0] == "landed"
    assert answer(write, parameters=[(10, "AHRS_EKF_USE", 1)], **changes)[0] == "crashed"


def test_the_height_estimate_outlasts_the_position(write):
    height = np.interp(T, [12, 15, 30, 40, 45, 57], [0, 5, 5, 30, 30, 0])
    position = (T[T < 25], {"RelOriginAlt": height[T < 25]})
    ahead = (T, {"Alt": height + during(42, 46, 15, 0)})
    assert answer(write, BARO={"Alt": height}, POS=position, CTUN=ahead)[1] == ["barometer"]


def test_an_older_plane_keeps_its_target_in_another_record(write):
    attitude = (T, {"Roll": during(30, 36, 80, 0), "Pitch": 0})
    targets = (T, {"NavRoll": 0, "NavPitch": 0})
    changes = PLANE | {"STAT": STATUS, "MODE": modes((10, 5))}
    assert answer(write, **changes, ATT=attitude, CTUN=targets)[1] == ["control"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("Low Battery 9.9V", "battery"), ("Low battery 9.9V", "battery"), ("MSG FS ON 900", "radio")],
)
def test_an_older_plane_has_other_words_for_its_failsafes(write, text, cause):
    topics = {"STAT": STATUS, "BARO": (T, {"Alt": 10 * FLYING})}
    log = writers.dataflash(topics, messages=[(10, "ArduPlane V3.5.0"), (30, text)])
    assert check(write("a.bin", log)).causes[0].cause == cause


def test_a_failsafe_is_seen_though_another_error_follows_at_once(write):
    errors = ([30.001, 30.002, 40], {"Subsys": [5, 10, 5], "ECode": [1, 6, 0]})
    assert answer(write, ERR=errors)[1:] == (["radio"], 1)


def test_system_identification_needs_no_fix(write):
    assert answer(write, GPS=NO_FIX, MODE=modes((10, 25))) == ("landed", [], 0)


def test_a_vtol_that_returns_on_its_wing_is_still_in_the_air(write):
    on_wing = (T > 25) & (T < 50)
    log = flight(
        **PLANE,
        parameters=[(10, "Q_ENABLE", 1), (10, "Q_FRAME_CLASS", 1)],
        STAT=STATUS,
        MODE=modes((10, 19), (25, 21)),
        QTUN=(T, {"ThO": 0.4 * (FLYING & ~on_wing)}),
        GPS={"Spd": 18 * on_wing},
    )
    assert check(write("a.bin", log)).measures["flight_time"] > 44


@pytest.mark.parametrize(("mode", "causes"), [(0, ["control"]), (5, [])])
def test_the_sticks_of_an_early_copter_are_its_target_unless_it_steers_itself(write, mode, causes):
    attitude = (T, {"RollIn": 0, "Roll": during(30, 36, 45, 0), "PitchIn": 0, "Pitch": 0})
    assert answer(write, ATT=attitude, MODE=modes((10, mode)))[1] == causes
