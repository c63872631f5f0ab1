"""Signs that a sound flight shows too, and logs that lack the sensor which would tell."""

import numpy as np
import pytest
from flight import multirotor, writers
from flight.test_causes import FLYING, T, during, flight
from flight.test_field import GROUNDED, LANDING, LEVEL, TIMES, answer, modes, moved

from stethos import check

DRIFT = np.clip(4 * (T - 20), 0, 100)
LOW = {"Alt": 0}


@pytest.mark.parametrize(("on_its_legs", "outcome"), [(True, "stopped"), (False, "landed")])
def test_a_vehicle_that_leans_on_its_legs_as_it_is_steered_has_not_flown(
    write, on_its_legs, outcome
):
    roll = 6 * np.sin(2 * TIMES) * (abs(TIMES - 30) < 5 * np.pi / 2)
    topics = moved((TIMES, roll), GROUNDED)
    topics["ATT"][1]["DesRoll"] = roll
    if not on_its_legs:
        topics["IMU"][1].update(AccY=0, AccZ=-9.8)
    assert answer(write, **topics) == (outcome, [], 0)


def test_a_slow_lean_on_the_ground_ends_in_a_tip_over(write):
    roll = ([30, 32, 40, 40.5], [0, 35, 40, 100])
    topics = moved(roll, GROUNDED, cut_at=41, jolts=30 * (abs(TIMES - 40.5) < 0.05))
    assert answer(write, **topics)[:2] == ("crashed", ["tip-over"])


@pytest.mark.parametrize(
    "changes",
    [
        {"BARO": LOW, "ATT": None},
        {"BARO": LOW, "IMU": None, "ATT": {"Roll": DRIFT}},
        {"IMU": None, "ATT": None},
    ],
    ids=["a run without an attitude", "an attitude that drifts", "a landing without either"],
)
def test_what_the_missing_sensor_would_tell_is_unknown(write, changes):
    assert answer(write, **changes) == ("unknown", [], 3)


@pytest.mark.parametrize(("metres", "outcome"), [(0, "stopped"), (1, "landed")])
def test_a_rangefinder_refutes_the_rise_of_the_barometer(write, metres, outcome):
    height = 4 * np.interp(T, [14, 16, 50, 52], [0, 1, 1, 0])
    ranged = (T, {"Dist": 0.3 + metres * height, "Stat": 4, "Orient": 25})
    assert answer(write, BARO={"Alt": height}, RFND=ranged)[0] == outcome


def test_an_estimate_that_dives_through_the_ground_is_no_fault_and_no_crash(write):
    dive = np.interp(TIMES, [50, 51.5], [0, 14])
    topics = moved(LEVEL, LANDING, cut_at=55, IMU=None)
    estimate = topics["BARO"][1]["Alt"] - dive
    topics["CTUN"] = (TIMES, {"Alt": estimate})
    topics["XKF1"] = (TIMES, {"VD": -np.gradient(estimate, TIMES)})
    topics["EV"] = ([10, 12, 55], {"Id": [10, 28, 18]})
    assert answer(write, **topics) == ("landed", [], 0)


@pytest.mark.parametrize(("fix", "outcome"), [(14, "crashed"), (4, "landed")])
def test_a_poor_fix_does_not_prove_a_dead_stop(write, fix, outcome):
    gps = {"Spd": np.interp(T, [12, 15, 55, 55.2], [0, 15, 15, 0]), "VZ": 0, "NSats": fix}
    assert answer(write, GPS=gps, IMU={"AccX": during(55, 55.1, -25, 0)})[0] == outcome


@pytest.mark.parametrize(("seconds", "causes"), [(2.2, []), (5, ["thrust"])])
def test_a_brief_descent_at_full_power_that_is_stopped_is_no_fault(write, seconds, causes):
    sink = during(30, 30 + seconds, 1.0, 0)
    pulse = np.where(FLYING, 1500 + 490 * sink, 1000)
    baro = {"Alt": (15 - np.cumsum(sink) / 10) * FLYING, "CRt": -sink}
    assert answer(write, BARO=baro, RCOU={f"C{i}": pulse for i in range(1, 5)})[1] == causes


@pytest.mark.parametrize(
    ("deviation", "status", "causes"),
    [(1, "skipped", []), (7, "warn", []), (16, "fail", ["vibration"])],
)
def test_without_vibe_the_logged_samples_can_show_vibration_but_not_rule_it_out(
    write, deviation, status, causes
):
    topics = moved(LEVEL, LANDING)
    shaking = np.random.default_rng(0).normal(0, deviation, len(TIMES))
    topics["IMU"][1]["AccX"] = shaking * (abs(TIMES - 30) < 10)
    result = check(write("a.bin", flight(**topics)))
    assert result["vibration"].status == status
    assert [cause.cause for cause in result.causes] == causes


def test_steel_at_the_landing_place_only_warns(write):
    result = check(write("a.bin", flight(MAG={"MagZ": during(55.5, 60, 1200, 400)})))
    assert (result["compass"].status, result.causes, result.exit_status) == ("warn", [], 0)


def test_a_stuck_battery_monitor_shows_in_a_short_hop(write):
    hop = {"BARO": {"Alt": during(12, 18, 10, 0)}, "EV": ([10, 12, 18], {"Id": [10, 28, 18]})}
    hop["RCOU"] = {f"C{i}": during(12, 18, 1500, 1000) for i in range(1, 5)}
    volts = {"Volt": 10 + 0.1 * np.sin(20 * T)}
    log = flight(**hop, BAT=volts, ERR=([15], {"Subsys": 6, "ECode": 1}))
    assert [cause.part for cause in check(write("a.bin", log)).causes] == ["battery monitor"]


@pytest.mark.parametrize(("mode", "causes"), [(5, ["estimator"]), (0, [])])
def test_the_firmwares_variance_failsafe_counts_where_a_position_is_needed(write, mode, causes):
    report = ([30], {"Subsys": 17, "ECode": 1})
    assert answer(write, ERR=report, XKF4=None, MODE=modes((10, mode)))[1] == causes


@pytest.mark.parametrize(
    ("text", "causes"),
    [("emergency yaw reset", ["compass"]), ("MAG0 ground mag anomaly, yaw re-aligned", [])],
)
def test_an_emergency_reset_of_the_heading_blames_the_compass(write, text, causes):
    topics = moved(LEVEL, LANDING)
    messages = [(10, "ArduCopter V4.5.0"), (30, f"EKF3 IMU0 {text}")]
    log = writers.dataflash({k: v for k, v in topics.items() if v}, messages=messages)
    assert [cause.cause for cause in check(write("a.bin", log)).causes] == causes


@pytest.mark.parametrize(
    ("seconds", "causes", "status"), [(0.8, [], "warn"), (3, ["control"], "fail")]
)
def test_an_overshoot_that_is_made_good_at_once_only_warns(write, seconds, causes, status):
    result = check(write("a.bin", flight(ATT={"Roll": during(30, 30 + seconds, 50, 0)})))
    assert [cause.cause for cause in result.causes] == causes
    assert result["control"].status == status


@pytest.mark.parametrize(("sink", "bias", "outcome"), [(5.6, 1.8, "landed"), (7.4, 0, "crashed")])
def test_a_biased_estimate_does_not_make_a_firm_landing_a_crash(write, sink, bias, outcome):
    height = ([12, 25, 45, 50], [0, 5 * sink, 5 * sink, 0])
    topics = moved(LEVEL, height)
    topics["IMU"][1]["AccZ"] = np.where(abs(TIMES - 50.04) < 0.03, -120, -9.8)
    topics["BARO"][1]["CRt"] -= bias
    assert answer(write, **topics)[0] == outcome


def test_a_fault_explains_a_dive_in_which_the_log_ends(write):
    topics = moved(LEVEL, ([12, 30, 45, 50], [0, 60, 60, 0]), until=49.5)
    topics["ERR"] = ([44], {"Subsys": 5, "ECode": 1})
    assert answer(write, **topics)[:2] == ("crashed", ["radio"])


@pytest.mark.parametrize(
    ("until", "expected"), [(40, ("ends-in-air", [], 1)), (60, ("landed", [], 0))]
)
def test_a_rangefinder_that_sees_the_load_does_not_hide_the_flight(write, until, expected):
    height = ([12, 22, 40, 50], [0, 20, 20, 0])
    times = T[until > T]
    ranged = (times, {"Dist": 0.3, "Stat": 4, "Orient": 25})
    assert answer(write, **moved(LEVEL, height, until, RFND=ranged)) == expected


@pytest.mark.parametrize(
    ("starts", "rate", "top"),
    [([54.5], 4.0, 10), ([20, 30, 40], 1.0, 30)],
    ids=["down to the ground", "again and again"],
)
def test_a_brief_descent_at_full_power_that_is_not_made_good_is_a_fault(write, starts, rate, top):
    sinks = sum(during(start, start + 2.5, 1, 0) for start in starts)
    pulse = np.where(FLYING, 1500 + 490 * sinks, 1000)
    baro = {"Alt": (top - rate * np.cumsum(sinks) / 10) * FLYING, "CRt": -rate * sinks}
    assert answer(write, BARO=baro, RCOU={f"C{i}": pulse for i in range(1, 5)})[1] == ["thrust"]


def test_an_upset_that_keeps_coming_back_is_a_loss_of_control(write):
    roll = sum(during(start, start + 0.8, 50, 0) for start in (20, 30, 40))
    assert answer(write, ATT={"Roll": roll})[1] == ["control"]


@pytest.mark.parametrize(
    "text", ["GPS emergency yaw reset", "Emergency yaw reset - mag use stopped"]
)
def test_px4_has_two_wordings_for_its_reset_of_the_heading(write, text):
    log = multirotor.as_ulog(multirotor.fly("quad"), [(20, 4, text)])
    assert [cause.cause for cause in check(write("a.ulg", log)).causes] == ["compass"]


def test_a_fix_that_the_blow_spoils_does_not_hide_a_dead_stop(write):
    gps = {"Spd": np.interp(T, [12, 15, 55, 55.2], [0, 15, 15, 0]), "VZ": 0}
    gps["NSats"] = during(55.1, 60, 5, 14)
    assert answer(write, GPS=gps, IMU={"AccX": during(55, 55.1, -25, 0)})[0] == "crashed"


def test_a_slow_barometer_does_not_refute_a_short_fall(write):
    def height(t):
        return max(0, np.interp(t, [2, 10], [0, 8]) - 4.9 * max(0, t - 30) ** 2)

    link = writers.mavlink.MAVLink(None, 1, 1)
    log = b""
    for t in np.arange(200) / 5:
        climb = 10 * (height(t) - height(t - 0.1))
        messages = [
            link.attitude_encode(0, 0, 0, 0, 0, 0, 0),
            link.vfr_hud_encode(0, 0, 0, 50 * int(2 < t < 30), height(t), climb),
            link.global_position_int_encode(
                0, 0, 0, 0, int(1000 * height(t)), 0, 0, int(-100 * climb), 0
            ),
        ]
        if t % 1 == 0:
            pressure = 1013.25 * (1 - height(t - 0.2) / 44330) ** 5.255
            messages.append(link.scaled_pressure_encode(0, pressure, 0, 2000))
            messages.append(link.heartbeat_encode(2, 3, 129, 5, 4 if 2 < t < 36 else 3))
        stamp = int((1.7e9 + t) * 1e6).to_bytes(8, "big")
        log += b"".join(stamp + message.pack(link) for message in messages)
    assert check(write("a.tlog", log)).outcome == "crashed"
