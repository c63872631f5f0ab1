"""Outcomes and causes, of public logs and of made-up ones."""

import pickle
from typing import get_args

import numpy as np
import pytest
from flight import writers

from stethos import check, run_fleet
from stethos.flight import compiled
from stethos.flight.compiled import ready_monitor
from stethos.flight.faults import FAULTS, Check

T = np.arange(10, 60, 0.1)
FLYING = (T > 12) & (T < 57)

PUBLIC = {
    "flight-logs/log171.bin": ("copter", "crashed", "control", None),
    "flight-logs/sample_appended_multiple.ulg": ("copter", "never-armed", "cpu", None),
    "flights/copter-2015.tlog": ("copter", "landed", "battery", None),
    "flights/copter-3.6-a.bin": ("copter", "crashed", "motor", "motor 2"),
    "flights/copter-3.6-b.bin": ("copter", "ends-in-air", "supply", None),
    "flights/copter-4-simulated.bin": ("copter", "crashed", "parameter", "SERVO2_FUNCTION"),
    "flights/copter-4.1-c.bin": ("copter", "landed", "motor", "motor 1"),
    "flights/px4-1.12-quad.ulg": ("copter", "landed", "cpu", None),
    "flights/px4-1.15-quad-a.ulg": ("copter", "crashed", "vibration", None),
    "flights/px4-1.15-quad-b.ulg": ("copter", "landed", "battery", "battery monitor"),
    "flights/px4-1.16-quad.ulg": ("copter", "landed", "gps", None),
    "flights/px4-1.17-plane.ulg": ("plane", "landed", "vibration", None),
    "flights/vtol-4.8-simulated.bin": ("vtol", "crashed", "control", None),
}
CONSEQUENCES = {
    "flight-logs/log171.bin": {"compass", "estimator"},
    "flights/copter-3.6-a.bin": {"battery_sag"},
    "flights/px4-1.15-quad-a.ulg": {"land_detector", "impact"},
}
SOUND = {
    "copter-3.4.bin": "landed",
    "copter-3.6-c.bin": "landed",
    "copter-4.1-a.bin": "landed",
    "copter-4.1-b.bin": "landed",
    "copter-4.6-opening.bin": "unknown",
    "px4-1.9-multirotor.ulg": "landed",
    "rover-4.7-simulated.bin": "stopped",
    "sub-4.1.bin": "stopped",
    "sub-4.1.tlog": "stopped",
    "vtol-3.10-simulated.tlog": "landed",
}


@pytest.mark.parametrize("log", PUBLIC)
def test_a_public_log_gets_its_outcome_and_first_cause(data, log):
    result = check(data / log)
    first = result.causes[0]
    assert (result.vehicle.type, result.outcome, first.cause, first.part) == PUBLIC[log]
    assert CONSEQUENCES.get(log, set()) <= set(first.consequences)


@pytest.mark.parametrize("log", SOUND)
def test_a_sound_flight_has_no_cause_and_no_failure(data, log):
    result = check(data / "flights" / log)
    assert result.outcome == SOUND[log]
    assert result.causes == []
    assert result.passed()


def flight(banner="ArduCopter V4.5.0", parameters=(), **changed):
    """A sound hover, with some topics' fields changed."""
    topics = {
        "EV": ([10, 12, 57, 59], {"Id": [10, 28, 18, 11]}),
        "ATT": (T, {"Roll": 0, "Pitch": 0, "DesRoll": 0, "DesPitch": 0}),
        "BARO": (T, {"Alt": 10 * FLYING, "CRt": 0}),
        "IMU": (T, {"AccX": 0, "AccY": 0, "AccZ": -9.8}),
        "RCOU": (T, {f"C{i}": np.where(FLYING, 1500, 1000) for i in range(1, 5)}),
        "MAG": (T, {"MagX": 200, "MagY": 0, "MagZ": 400}),
        "GPS": (T, {"Status": 3, "NSats": 14, "HDop": 0.8, "Spd": 0}),
        "BAT": (T, {"Volt": 16}),
        "XKF4": (T, {"SV": 0.1, "SP": 0.1, "SH": 0.1, "SM": 0.1}),
    }
    for name, fields in changed.items():
        topics[name] = (T, topics[name][1] | fields) if isinstance(fields, dict) else fields
    settings = [(10, "FRAME_CLASS", 1), (10, "BATT_LOW_VOLT", 14), *parameters]
    messages = [(10, banner), (10, "Pixhawk1 00310019 3138510E 35363631")]
    return writers.dataflash({k: v for k, v in topics.items() if v}, settings, messages)


def during(first, last, value, otherwise):
    return np.where((first <= T) & (last > T), value, otherwise)


THROTTLE = np.where(FLYING, 1500 + 200 * np.sin(T / 2), 1000)
LATE = (T > 20) & FLYING
BIASED = {
    "IMU": {"GyrX": 0.1, "GyrY": 0},
    "BARO": {"Alt": 10 * LATE},
    "RCOU": {f"C{i}": np.where(LATE, 1500, 1000) for i in range(1, 5)},
}
FAULTY = {
    "battery": {"BAT": {"Volt": during(30, 60, 13, 16)}},
    "gps": {"GPS": {"Status": during(30, 40, 1, 3)}, "XKF4": {"SP": during(32, 40, 2, 0.1)}},
    "estimator": {"XKF4": {"SV": during(30, 40, 2, 0.1)}},
    "barometer": {"CTUN": (T, {"Alt": 10 * FLYING - during(30, 40, 12, 0)})},
    "imu": {"EV": ([10, 20, 57, 59], {"Id": [10, 28, 18, 11]}), **BIASED},
    "compass": {
        "RCOU": dict.fromkeys(["C1", "C2", "C3", "C4"], THROTTLE),
        "MAG": {"MagZ": THROTTLE - 700},
    },
    "control": {"ATT": {"Roll": during(30, 45, 9 * np.sin(2 * np.pi * 2.3 * T), 0)}},
    "radio": {"ERR": ([30, 40], {"Subsys": 5, "ECode": [1, 0]})},
    "shutdown": {
        "EV": ([10, 12, 30], {"Id": [10, 28, 11]}),
        "IMU": {"AccZ": during(30, 31.4, -0.5, during(31.4, 31.5, -200, -9.8))},
    },
}


@pytest.mark.parametrize("cause", FAULTY)
def test_each_fault_is_one_cause(write, cause):
    result = check(write("a.bin", flight(**FAULTY[cause])))
    assert [found.cause for found in result.causes] == [cause]
    assert result.causes[0].evidence
    assert result.outcome == ("crashed" if cause == "shutdown" else "landed")


PLANE = {"banner": "ArduPlane V4.5.0", "EV": None}
STATUS = (T, {"Armed": T < 59, "isFlying": FLYING})
HARMLESS = {
    "nothing": {},
    "a short sag": {"BAT": {"Volt": during(30, 30.2, 13, 16)}},
    "two compass spikes": {"MAG": {"MagX": during(30, 30.1, 5000, during(40, 40.1, 4000, 200))}},
    "a firm touchdown": {"IMU": {"AccZ": during(56.8, 56.9, -50, -9.8)}},
    "a plane's turn": PLANE
    | {
        "STAT": STATUS,
        "ATT": {"DesRoll": during(30, 40, 45, 0), "Roll": during(31, 41, 45, 0)},
    },
    "tuning in flight": {"parameters": [(10, "ATC_RAT_RLL_P", 0.1), (30, "ATC_RAT_RLL_P", 0.12)]},
}


@pytest.mark.parametrize("case", HARMLESS)
def test_what_is_no_failure(write, case):
    result = check(write("a.bin", flight(**HARMLESS[case])))
    assert result.outcome == "landed"
    assert result.causes == []
    assert result.passed()


DIVE = {"BARO": {"CRt": during(54, 56.5, -8, 0)}, "IMU": {"AccZ": during(56.5, 56.6, -200, -9.8)}}


def test_a_crash_that_nothing_explains_says_what_to_log(write):
    result = check(write("a.bin", flight(**DIVE)))
    assert result.outcome == "crashed"
    assert result.account.ending.time == pytest.approx(56.5, abs=0.2)
    assert [cause.cause for cause in result.causes] == ["unknown"]
    assert "Next time, log" in result.causes[0].inspect


def test_a_log_that_opens_armed_is_judged(write):
    result = check(write("a.bin", flight(**PLANE, STAT=STATUS, **FAULTY["battery"])))
    assert result.vehicle.type == "plane"
    assert result["battery"].status == "fail"


def test_the_estimator_in_use_is_the_one_that_is_judged(write):
    cores = {"XKF4": {"PI": during(0, 30, 0, 1), "SV": during(31, 60, 5, 0.1)}}
    cores["XKF4[1]"] = (T, {"SV": during(0, 29, 5, 0.1), "SP": 0.1, "SH": 0.1, "SM": 0.1, "PI": 0})
    cores["XKF4"] = (T, cores["XKF4[1]"][1] | cores["XKF4"])
    result = check(write("a.bin", flight(**cores)))
    assert result["estimator"].status == "pass"
    assert result.vehicle.estimator == "EKF3 core 0 and 1"


def test_the_screen_leads_with_the_answer(cli, write):
    log = write("a.bin", flight(**FAULTY["gps"], MODE=([10], {"Mode": 5, "ModeNum": 5})))
    lines = cli("check", log).out.splitlines()
    assert lines[0] == (
        "Copter (quad X), ArduCopter 4.5.0. Landed after 45 s in the air. "
        "The GPS had no good fix, so the estimator disagreed with its sensors."
    )
    assert "(LOITER)" in lines[2]
    assert sum(" pass" in line for line in lines) == 1


def test_the_first_line_says_when_nothing_could_be_checked(cli, write):
    log = write("a.bin", writers.dataflash({"RCIN": (T, {"C1": 1500})}))
    assert cli("check", log).out.startswith("Not decided: nothing could be checked.")
    assert cli("check", log, "--json").json["outcome"] == "unknown"


def test_a_date_is_shown_from_the_start_and_kept_in_json(cli, write):
    log = write("a.tlog", writers.tlog([9] * 20 + [3] * 9))
    assert "from 22.0 s (LOITER)" in cli("check", log).out
    assert cli("check", log, "--json").json["causes"][0]["since"] == 1_700_000_022


def test_a_marker_of_the_unknown_is_no_reading(write):
    assert check(write("a.tlog", writers.tlog([255] * 20)))["gps_satellites"].status != "pass"


def test_the_observers_and_the_network_can_be_copied_and_tuned(cli, write):
    log = write("a.bin", flight(**FAULTY["radio"]))
    text = cli("check", "--show-spec", "ardupilot").out
    network = cli("check", "--show-spec", "flight_health").out
    assert "unheard :=" in text
    copy = write("copy.stx", text)
    assert cli("check", log, "--spec", copy, "--json").json["causes"][0]["cause"] == "radio"
    write("mine.net", network.replace("(Radio) { data = (0.99 0.01)", "(Radio) { data = (1 0)"))
    tuned = write("tuned.stx", text.replace('from "flight_health"', 'from "mine.net"'))
    assert cli("check", log, "--spec", tuned, "--json").json["causes"] == []


def test_a_result_pickles_and_has_a_page(cli, write, tmp_path):
    log = write("a.bin", flight(**FAULTY["battery"]))
    result = check(log)
    assert pickle.loads(pickle.dumps(result)).to_json() == result.to_json()
    cli("check", log, "--report", tmp_path / "a.html")
    assert "The battery ran low." in (tmp_path / "a.html").read_text()


def test_a_fleet_has_the_worst_first_and_each_vehicles_history(cli, write):
    def flown(name, runtime, gain, **changed):
        settings = [(10, "STAT_RUNTIME", runtime), (10, "ATC_RAT_RLL_P", gain)]
        return str(write(name, flight(parameters=settings, **changed)))

    sound = flown("a.bin", 200, 0.25)
    spent = flown("b.bin", 100, 0.125, **FAULTY["battery"])
    crashed = flown("c.bin", 300, 0.25, **FAULTY["shutdown"])
    document = run_fleet(check, [sound, spent, crashed]).to_json()
    assert list(document["logs"]) == [crashed, spent, sound]
    (history,) = document["vehicles"].values()
    assert history["logs"] == [spent, sound, crashed]
    assert history["measures"]["min_volts"] == [13, 16, 16]
    assert history["parameter_changes"] == [
        {"log": sound, "parameter": "ATC_RAT_RLL_P", "before": 0.125, "after": 0.25}
    ]
    rows = cli("check", sound, spent, crashed).out.splitlines()
    assert "the motors were stopped in the air" in rows[2]
    nudged = flown("d.bin", 400, 0.25001)
    assert "0.25001" in cli("check", sound, nudged).out


def descent(speed):
    """From 10 m to the ground at 57 s, in a log without an accelerometer."""
    altitude = np.clip((57 - T) * speed, 0, 10) * (T > 12)
    climb = during(57 - 10 / speed, 57, -speed, 0)
    return flight(IMU=None, BARO={"Alt": altitude, "CRt": climb})


@pytest.mark.parametrize(("speed", "outcome"), [(8, "crashed"), (3, "landed")])
def test_without_an_accelerometer_a_fall_that_stops_dead_is_a_crash(write, speed, outcome):
    assert check(write("a.bin", descent(speed))).outcome == outcome


def test_without_an_accelerometer_a_dive_that_the_motors_stop_is_no_crash(write):
    altitude = np.interp(T, [12, 20, 30, 32], [0, 17, 17, 1]) * FLYING
    log = flight(IMU=None, BARO={"Alt": altitude, "CRt": np.gradient(altitude, T)})
    assert check(write("a.bin", log)).outcome == "landed"


def test_without_a_height_or_a_land_detector_a_take_off_is_unknown(write):
    log = flight(EV=([10, 59], {"Id": [10, 11]}), BARO=None)
    assert check(write("a.bin", log)).outcome == "unknown"


@pytest.mark.parametrize(
    ("height", "words", "status"),
    [(10, "10 m up. No faulty part was found.", 1), (-6, "6 m below its take-off.", 3)],
)
def test_a_cut_log_says_where_it_ends_and_no_more(cli, write, height, words, status):
    log = flight(EV=([10, 12], {"Id": [10, 28]}), BARO={"Alt": height * (T > 13)}, RCOU=None)
    path = write("a.bin", log)
    assert cli("check", path).out.splitlines()[0].endswith(f"The log ends in the air, {words}")
    assert check(path).exit_status == status


def test_a_sound_flight_shows_no_working_values(cli, write, tmp_path):
    page = tmp_path / "a.html"
    measures = cli("check", write("a.bin", flight()), "--json", "--report", page).json["measures"]
    assert measures["flight_time"] == pytest.approx(45, abs=0.3)
    assert not [name for name in measures if "weak_motor" in name or name.startswith("_")]
    assert "weak_motor" not in page.read_text("utf-8")


def passing_fault(cause, until):
    return {
        "radio": {"ERR": ([30, until], {"Subsys": 5, "ECode": [1, 0]})},
        "estimator": {"XKF4": {"SV": during(30, until, 2, 0.1)}},
        "control": {"ATT": {"Roll": during(30, until, 9 * np.sin(2 * np.pi * 2.3 * T), 0)}},
    }[cause]


@pytest.mark.parametrize("cause", ["radio", "estimator", "control"])
def test_a_fault_that_passed_long_before_does_not_explain_a_crash(write, cause):
    passed = check(write("a.bin", flight(**DIVE, **passing_fault(cause, until=38))))
    lasting = check(write("b.bin", flight(**DIVE, **passing_fault(cause, until=55))))
    assert [found.cause for found in passed.causes] == ["unknown", cause]
    assert [found.cause for found in lasting.causes] == [cause]


def test_a_parameter_that_only_timing_blames_is_called_so(write):
    changes = [(10, "WPNAV_SPEED", 500), (50, "WPNAV_SPEED", 600)]
    result = check(write("a.bin", flight(parameters=changes, **DIVE)))
    assert "Only that timing links WPNAV_SPEED to the trouble." in result.causes[0].evidence


def test_a_plane_at_rest_has_landed_before_its_firmware_says_so(write):
    status = (T, {"Armed": 1, "isFlying": T > 12})
    log = flight(**PLANE, STAT=status, GPS={"Spd": during(12, 58, 15, 0)})
    assert check(write("a.bin", log)).outcome == "landed"


def test_a_run_on_the_bench_is_stopped_whatever_the_firmware_and_the_sticks_say(write):
    result = check(write("a.bin", flight(BARO={"Alt": 0}, ATT={"DesRoll": during(30, 40, 45, 0)})))
    assert (result.outcome, result.causes, result.exit_status) == ("stopped", [], 0)


def test_a_low_hover_shows_in_an_attitude_that_follows_its_target(write):
    sway = 3 * np.sin(T) * FLYING
    log = flight(BARO={"Alt": 0}, ATT={"Roll": sway, "DesRoll": sway})
    assert check(write("a.bin", log)).outcome == "landed"


def tilted(degrees):
    """A vehicle that the ground or a hand holds, whose accelerometer so feels gravity."""
    roll = np.radians(degrees)
    return {"AccY": -9.8 * np.sin(roll), "AccZ": -9.8 * np.cos(roll)}


def test_a_vehicle_that_is_turned_over_by_hand_has_not_crashed(write):
    roll = np.clip((T - 30) * 40, 0, 100)
    log = flight(BARO={"Alt": 0}, ATT={"Roll": roll}, IMU=tilted(roll))
    assert check(write("a.bin", log)).outcome == "stopped"


@pytest.mark.parametrize("height", [np.clip(50 - T, 0, 5) * FLYING, 0], ids=["landing", "take-off"])
def test_a_tip_over_is_a_crash_that_blames_no_motor(write, height):
    roll = np.clip((T - 50.2) * 150, 0, 110)
    force = tilted(roll) | {"AccX": during(50, 50.1, 20, during(50.9, 51, 30, 0))}
    log = flight(BARO={"Alt": height}, ATT={"Roll": roll}, IMU=force)
    result = check(write("a.bin", log))
    assert (result.outcome, [cause.cause for cause in result.causes]) == ("crashed", ["tip-over"])
    assert result.causes[0].since == pytest.approx(50, abs=1)


def test_a_cause_is_a_finding_though_no_check_fails(write):
    result = check(write("a.bin", flight(**FAULTY["barometer"])))
    assert "fail" not in {outcome.status for outcome in result.values()}
    assert result.exit_status == 1


def test_a_battery_that_reads_low_and_never_sags_is_its_monitors_fault(write):
    result = check(write("a.bin", flight(BAT={"Volt": 6})))
    assert [(cause.cause, cause.part) for cause in result.causes] == [
        ("battery", "battery monitor")
    ]


def test_a_field_that_changes_with_the_heading_is_not_laid_to_the_throttle(write):
    turned = {"MAG": {"MagX": 200 + 400 * np.sin(T / 5) ** 2}, "XKF4": {"SM": during(30, 40, 2, 0)}}
    (cause,) = check(write("a.bin", flight(RCOU=FAULTY["compass"]["RCOU"], **turned))).causes
    assert cause.cause == "compass"
    assert "throttle" not in " ".join(cause.evidence)


@pytest.mark.parametrize(
    ("topic", "fields"),
    [("ATT", {"Roll": 0, "Pitch": 0}), ("VIBE", {"VibeX": 1, "VibeY": 1, "VibeZ": 1})],
)
def test_a_short_silence_in_flight_is_no_all_clear(write, topic, fields):
    heard = T[(T < 30) | (T > 32)]
    assert check(write("a.bin", flight(**{topic: (T, fields)}))).exit_status == 0
    assert check(write("b.bin", flight(**{topic: (heard, fields)}))).exit_status == 3


@pytest.mark.parametrize(
    "record", [{"ERR": ([30], {"Subsys": n, "ECode": 1})} for n in (8, 9, 20, 23, 26)]
)
def test_each_failsafe_fails(write, record):
    assert check(write("a.bin", flight(**record)))["failsafe"].status == "fail"


def test_the_names_in_the_code_are_those_of_the_specifications():
    programs = [ready_monitor(name).program for name in ("ardupilot", "px4", "mavlink")]
    checks = {requirement.name for program in programs for requirement in program.requirements}
    assert set(get_args(Check)) <= checks
    watched = programs[0].networks[0].watched
    assert {(node.name, state) for node in watched for state in node.states[1:]} == set(FAULTS)


def test_a_copy_that_lacks_a_quoted_measure_is_warned_of(cli, write):
    text = cli("check", "--show-spec", "ardupilot").out.replace("_gyro_bias :=", "_renamed :=")
    result = check(write("a.bin", flight()), write("copy.stx", text))
    assert "cannot quote gyro_bias" in result.warnings[0]


def test_a_compiled_specification_is_kept_and_a_damaged_one_is_made_anew(tmp_path, monkeypatch):
    monkeypatch.setattr(compiled, "private_folder", lambda _: tmp_path)
    load = ready_monitor.__wrapped__
    count = len(load("mavlink").program.instructions)
    (file,) = tmp_path.iterdir()
    with monkeypatch.context() as patched:
        patched.setattr(compiled, "_compile", None)
        assert len(load("mavlink").program.instructions) == count
    file.write_bytes(file.read_bytes()[:99])
    assert len(load("mavlink").program.instructions) == count


def test_a_slightly_weak_motor_shows_against_the_vehicles_earlier_flights(write):
    def flown(runtime, first):
        outputs = {f"C{i + 1}": np.where(FLYING, pwm, 1000) for i, pwm in enumerate((first, *trim))}
        log = flight(parameters=[(10, "STAT_RUNTIME", runtime)], RCOU=outputs)
        return str(write(f"{runtime}.bin", log))

    trim = (1540, 1500, 1520)
    fleet = run_fleet(check, [flown(3, 1530), flown(1, 1470), flown(2, 1480)])
    (history,) = fleet.to_json()["vehicles"].values()
    assert not any(flight.account.causes for flight in fleet.flights)
    assert [(item["log"][-5:], item["part"]) for item in history["departures"]] == [
        ("3.bin", "motor 1")
    ]
