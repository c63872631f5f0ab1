import struct

import numpy as np
import pytest
from flight import writers

from stethos import InputError, Monitor, check
from stethos.trace import open_log

T = np.arange(10, 40, 0.1)


def findings(result):
    return {o.name: (o.status, o.times[0][0]) for o in result.by_first_failure() if o.counts.false}


@pytest.fixture(scope="module")
def logs(data):
    return data / "flight-logs"


def test_the_crash(logs):
    result = check(logs / "log171.bin")
    found = findings(result)
    assert result["attitude"].times[0][0] > found["impact"][1]
    assert found["impact"][1] == pytest.approx(239.18, abs=0.05)
    assert result.worst["impact"].value == pytest.approx(108, abs=0.1)
    assert result["estimator"].times[0] == pytest.approx((239.8, 244.2), abs=0.2)
    for name in ("estimator", "compass", "imu_agreement", "vibration", "ends_armed"):
        assert found[name][1] > found["impact"][1]
    for name in ("gps_satellites", "gps_hdop", "battery", "supply", "supply_swing"):
        assert result[name].status == "pass"
    assert result.sources["volts"] == "CURR.Volt"
    assert result.modes[-1] == (pytest.approx(217.2, abs=0.05), "ACRO")


def test_the_px4_logs(logs, cli):
    never_armed = check(logs / "sample.ulg")
    assert findings(never_armed) == {"errors": ("fail", pytest.approx(158.22, abs=0.06))}
    assert never_armed["errors"].violation_count == 4
    assert never_armed["estimator_height"].status == "skipped"
    assert "no barometer" in cli("check", logs / "sample.ulg").out
    dumps = cli("check", logs / "sample_appended_multiple.ulg", "--json").json["specs"][
        "hard_fault"
    ]
    assert dumps["explanations"][0]["causes"][0]["values"] == {"hard_fault": 3}
    bench = check(logs / "sample_log_small.ulg")
    assert set(findings(bench)) == {"gps_horizontal", "gps_vertical", "gps_jamming"}
    assert bench.time_of(bench.steps - 1) < 27
    assert not never_armed.warnings + bench.warnings


@pytest.mark.parametrize(
    ("log", "signal", "message"),
    [
        ("sample.ulg", "sensor_preflight.accel_inconsistency_m_s_s", "stamped 0 s"),
        ("sample_log_small.ulg", "mission.count", "stamped 1194"),
        ("sample.ulg", "vehicle_local_positon.z", "did you mean 'vehicle_local_position.z'"),
        ("log171.bin", "BARO.Altt", "did you mean 'BARO.Alt'"),
    ],
)
def test_a_signal_that_cannot_be_used_is_named(logs, log, signal, message):
    with pytest.raises(InputError, match=message):
        Monitor.from_text(f'INPUT x: float from "{signal}"; SPEC x > 0;').run(logs / log)


def test_the_traps_in_a_real_log(logs):
    inputs = """INPUT x: float from "IMU.AccX" timeout 1s; fix: int from "GPS.Status";
        yaw: float from "ATT.Yaw"; wanted: float from "ATT.DesYaw"; armed: event from "EV.Id" == 10;
        SPEC peak: abs(x) < 100; gap: age(x) < 1.9s; fix: fix >= 3; arms: !armed;
        plain: abs(yaw - wanted) < 359; wrapped: abs(wrap180(yaw - wanted)) <= 180;"""
    result = Monitor.from_text(inputs).run(logs / "log171.bin")
    statuses = [result[name].status for name in ("peak", "gap", "plain")]
    assert (statuses, result["wrapped"].counts.false) == (["fail"] * 3, 0)
    assert result["peak"].counts.unknown > 45
    assert result["fix"].times[-1][1] == pytest.approx(45, abs=0.5)
    assert result["arms"].times[0][0] == pytest.approx(72.6, abs=0.05)
    slow = Monitor.from_text(f"RATE 10Hz; {inputs}").run(logs / "log171.bin")
    assert slow.worst["peak"].value == result.worst["peak"].value


def new_px4():
    ratios = {f"{name}_test_ratio": 0.1 for name in ("vel", "pos", "hgt")}
    return writers.ulog(
        {
            "vehicle_status": (T, {"arming_state": np.where(T < 38, 2, 1), "nav_state": 3}),
            "vehicle_land_detected": ([1, 12, 37], {"landed": [1, 0, 1]}),
            "vehicle_imu_status": (T, {"accel_vibration_metric": np.where(T > 20, 6, 1)}),
            "estimator_status": (T, ratios | {"hdg_test_ratio": np.where(T > 30, 1.5, 0.2)}),
        },
        [(25, 6, "all is well")],
    )


def new_ardupilot():
    still = {"AccX": 0, "AccY": 0, "AccZ": -9.8}
    return writers.dataflash(
        {
            "EV": ([11, 12, 38, 39], {"Id": [10, 28, 18, 11]}),
            "VIBE": (T, {"VibeX": 5, "VibeY": 5, "VibeZ": np.where(T > 20, 70, 9), "Clip": 0}),
            "IMU": (T, still),
            "IMU[1]": (T, still | {"AccX": np.where(T > 25, 9, 0)}),
            "XKF4": (T, {"SV": 0.1, "SP": np.where(T > 30, 0.9, 0.1), "SH": 0.1}),
            "RCOU": (T, {"C1": 1500, "C2": 1500, "C3": 1500, "C4": 1600}),
            "POWR": (T, {"Vcc": 5}),
            "CTUN": (T, {"BAlt": 5 * (T > 12)}),
            "ATT": (T, {"Roll": 0, "Pitch": 0}),
        }
    )


LOGS = {
    "new.ULG": new_px4,
    "new.BIN": new_ardupilot,
    "new.tlog": lambda: writers.tlog([9] * 20 + [3] * 9),
}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("new.ULG", {"vibration": ("warn", 20), "estimator_heading": ("fail", 30)}),
        ("new.BIN", {"vibration": ("fail", 20), "imu_agreement": ("fail", 26),
                     "estimator": ("fail", 30), "motor_balance": ("warn", 40)}),
        ("new.tlog", {"gps_satellites": ("fail", 1_700_000_020)}),
    ],
)  # fmt: skip
def test_newer_firmware(write, name, expected):
    result = check(write(name, LOGS[name]()))
    assert findings(result) == {
        k: (s, pytest.approx(t, abs=0.25)) for k, (s, t) in expected.items()
    }
    assert not result.warnings


@pytest.mark.parametrize("name", LOGS)
def test_a_cut_off_log_gives_its_valid_part(write, name):
    whole = LOGS[name]()
    result = check(write(name, whole[: len(whole) * 3 // 4 + 1]))
    assert 10 < result.steps < check(write(name, whole)).steps
    assert not result.coverage.left_out


@pytest.mark.parametrize("name", [*LOGS, "x.mcap", "x.db3"])
@pytest.mark.parametrize("content", [b"", b"time,x\n1,2\n" * 99])
def test_a_file_that_is_no_log_is_refused(cli, write, name, content):
    ran = cli("signals", write(name, content))
    assert (ran.status, ran.out) == (2, "")
    assert name in ran.err


@pytest.mark.parametrize("storage", ["SQLITE3", "MCAP"])
def test_ros_bags(tmp_path, storage):
    writers.bag(tmp_path / "run", [0.5] * 10 + [2.0] * 5, storage)
    monitor = Monitor.from_text('INPUT v: float from "cmd_vel.linear.x"; SPEC H[0, 0.1s] v < 1;')
    (inner,) = (tmp_path / "run").glob("run*")
    for log in (tmp_path / "run", inner):
        assert monitor.run(log)[0].times == [(2.0, 2.4)]
    if storage == "MCAP":
        inner.write_bytes(inner.read_bytes()[:-40])
        result = monitor.run(inner)
        assert result.steps == 15


@pytest.mark.parametrize("kind", ["csv", "jsonl", "parquet"])
def test_signals_lists_and_exports(cli, write, tmp_path, kind):
    log, table = write("new.bin", new_ardupilot()), tmp_path / f"out.{kind}"
    (listed,) = cli("signals", log, "vibe.vibez", "--json").json["signals"]
    assert [listed[key] for key in ("name", "rate", "low", "high")] == [
        "VIBE.VibeZ",
        pytest.approx(10),
        9,
        70,
    ]
    cli("signals", log, "IMU[1].Acc*", "EV.Id", "-o", table)
    exported = {each["name"]: each for each in cli("signals", table, "--json").json["signals"]}
    assert [exported["IMU[1].AccX"][key] for key in ("samples", "high")] == [300, 9]


def test_a_pattern_finds_instance_0_and_derived_signals(cli, examples, write, tmp_path):
    def listed(log, pattern):
        return [signal["name"] for signal in cli("signals", log, pattern, "--json").json["signals"]]

    assert listed(write("new.bin", new_ardupilot()), "IMU[*].AccX") == ["IMU.AccX", "IMU[1].AccX"]
    flight = examples / "tutorial/flight.bin"
    motors = ["motor.output", "motor[1].output", "motor[2].output", "motor[3].output"]
    assert listed(flight, "motor[*].output") == motors
    assert listed(flight, "rotor[0].*") == ["rotor.angle", "rotor.spin"]
    options = ["--signals", "ATT.Roll,motor[1].output", "-o", tmp_path / "detector.stx", "--json"]
    assert cli("learn", flight, *options).json["used"] == ["ATT.Roll", "motor[1].output"]


def test_a_changed_parameter_is_dated_by_the_newest_data_before_it(write):
    content = writers.ulog({"a": (T, {"x": T}), "b": ([11], {"x": 1})}, parameters={"GAIN": 1})
    stale = struct.pack("<HBHQf", 14, ord("D"), 1, 12_000_000, 2)
    change = struct.pack("<HBB10sf", 15, ord("P"), 10, b"float GAIN", 2)
    log = open_log(write("a.ulg", content + stale + change))
    assert log.samples(log.find("param.GAIN"))[0][-1] == pytest.approx(T[-1])
    assert log.samples(log.find("a.x"))[1] == pytest.approx(T)


def test_a_ready_specification_can_be_copied_and_tuned(cli, write):
    log, spec = (
        write("new.ulg", new_px4()),
        write("mine.stx", cli("check", "--show-spec", "px4").out),
    )
    ran = cli("check", log, "--spec", spec, "--set", "vibration_warn=7", "--json")
    assert (ran.status, ran.json["specs"]["vibration"]["status"]) == (1, "pass")


def test_a_text_log_without_stamps_is_timed_by_its_ten_records_a_second(write):
    lines = ["FMT, 4, 7, CTUN, eh, BarAlt,ThrOut", "FMT, 13, 4, EV, B, Id", "EV, 10"]
    lines += ["FMT, 1, 7, ATT, cc, Roll,Pitch"]
    lines += [
        f"CTUN, {np.clip(min(i - 15, 115 - i) / 5, 0, 8)}, {500 * (10 < i < 120)}\nATT, 0, 0"
        for i in range(160)
    ]
    result = check(write("old.log", "\n".join([*lines, "EV, 11", ""])))
    assert result.outcome == "landed"
    assert result.measures["flight_time"] == pytest.approx(9, abs=1)
    assert "no stamps" in result.warnings[0]


def test_only_the_autopilot_speaks_for_the_vehicle(write):
    receiver, gimbal = (writers.mavlink.MAVLink(None, 1, component) for component in (156, 154))
    others = [
        receiver.heartbeat_encode(27, 3, 0, 0, 4).pack(receiver),
        gimbal.attitude_encode(0, 0, -1.5, 0, 0, 0, 0).pack(gimbal),
    ]
    stamp = struct.pack(">Q", 1_700_000_019 * 10**6)
    path = write("a.tlog", writers.tlog([9] * 20) + b"".join(stamp + packet for packet in others))
    assert check(path).vehicle.type == "copter"
    assert "ATTITUDE.pitch" not in open_log(path).columns


@pytest.mark.parametrize("components", [(1, 154, 1), (154, 1, 1)])
def test_a_gimbals_attitude_is_not_mixed_with_the_vehicles(write, components):
    content = writers.tlog([9] * 20)
    for second, component in enumerate(components, 1_700_000_019):
        sender = writers.mavlink.MAVLink(None, 1, component)
        packet = sender.attitude_encode(0, 0, component, 0, 0, 0, 0).pack(sender)
        content += struct.pack(">Q", second * 10**6) + packet
    log = open_log(write("a.tlog", content))
    assert log.samples(log.require("ATTITUDE.pitch"))[1].tolist() == [1, 1]


@pytest.mark.parametrize(
    ("parameters", "angle"),
    [({}, 45), ({"MOT_ORDERING": 1}, 135), ({"SYS_AUTOSTART": 4900}, 45)],
)
def test_px4s_older_orders_of_motors(write, parameters, angle):
    settings = {"MAV_TYPE": 2, "SYS_AUTOSTART": 4001} | parameters
    log = writers.ulog({"vehicle_status": (T, {"arming_state": 2})}, parameters=settings)
    rotors = check(write("a.ulg", log)).vehicle.rotors
    assert rotors[0].angle == angle
    assert (rotors[1].angle == -135) == (not parameters)


def test_px4s_newer_failure_flags_and_its_ratios_beside_an_unused_one(write):
    ratios = {"vel_test_ratio": np.nan, "hgt_test_ratio": np.where(T > 30, 3, 0.1)}
    topics = {
        "vehicle_status": (T, {"arming_state": 2}),
        "vehicle_land_detected": ([1, 12], {"landed": [1, 0]}),
        "failure_detector_status": (T, {"fd_motor": T > 30}),
        "estimator_status": (T, ratios),
    }
    result = check(write("a.ulg", writers.ulog(topics)))
    assert result["failure_detector"].status == result["estimator_height"].status == "fail"
