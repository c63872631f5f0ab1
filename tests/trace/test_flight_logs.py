"""One bad topic costs only that topic, and damage says where and how much."""

import struct

import numpy as np
import pytest
from flight import writers
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from stethos import InputError, ReadOptions
from stethos.trace import is_log, open_log
from stethos.trace.live.links import MavlinkReader
from stethos.trace.live.sources import Message, Notice

TIMES = np.arange(1, 41)
TOPICS = {"GPS": (TIMES, {"x": TIMES}), "ODD": (TIMES, {"y": TIMES})}


def values(log, name):
    return log.samples(log.require(name))[1].tolist()


def record(kind, payload):
    return struct.pack("<HB", len(payload), ord(kind)) + payload


@pytest.mark.parametrize(
    ("format", "reason"),
    [
        (b"uint64_t timestomp;float y;", "it has no timestamp"),
        (b"uint64_t timestamp;quark y;", "its format is missing or cannot be read"),
        (b"uint64_t timestamp;ODD yyy;", "its format is missing or cannot be read"),
        (b"uint64_t timestamp;bool yy;", "its records do not fit its format"),
    ],
)
def test_a_bad_ulog_topic(write, format, reason):
    content = writers.ulog(TOPICS).replace(b"uint64_t timestamp;float y;", format)
    log = open_log(write("a.ulg", content))
    assert values(log, "GPS.x") == TIMES.tolist()
    assert log.losses == [(reason, "", 40, "ODD")]
    assert reason in log.lacks("ODD.y")
    assert not log.may_omit("ODD.y")


def test_ulog_characters_are_text(write):
    content = writers.ulog({}) + record("F", b"id:uint64_t timestamp;char[6] sign;")
    content += record("A", b"\0\0\0id")
    for second, sign in enumerate([b"D-KX\0z", b"N12345"]):
        content += record("D", struct.pack("<HQ6s", 0, second * 10**6, sign))
    assert values(open_log(write("a.ulg", content)), "id.sign") == ["D-KX", "N12345"]


@pytest.mark.parametrize(
    ("old", "new"), [(b"ODD\0QBf", b"ODD\0QB?"), (b"ODD\0QBf", b"ODD\0QBd")], ids=str
)
def test_a_bad_dataflash_topic(write, old, new):
    log = open_log(write("a.bin", writers.dataflash(TOPICS).replace(old, new)))
    assert values(log, "GPS.x") == TIMES.tolist()
    assert [(loss.topic, loss.samples) for loss in log.losses] == [("ODD", 40)]


LOGS = {
    "a.ulg": (writers.ulog(TOPICS), "GPS.x"),
    "a.bin": (writers.dataflash(TOPICS), "GPS.x"),
    "a.tlog": (writers.tlog(TIMES.tolist()), "GPS_RAW_INT.satellites_visible"),
}


@pytest.mark.parametrize("name", LOGS)
def test_a_log_that_ends_within_a_record_is_not_damaged(write, name):
    content, signal = LOGS[name]
    for cut in range(1, 50):
        log = open_log(write(f"{cut}{name}", content[:-cut]))
        assert log.losses + log.warnings == []
        assert len(values(log, signal)) >= 38


@pytest.mark.parametrize("name", LOGS)
def test_damage_is_placed_and_what_follows_is_read(write, name):
    content, signal = LOGS[name]
    at = len(content) - 500
    log = open_log(write(name, content[:at] + b"\x55" * 100 + content[at + 100 :]))
    (loss,) = log.losses
    first, last = (int(word.replace(",", "")) for word in loss.place.split()[1::2])
    assert at - 60 < first < at + 20
    assert at + 90 < last < at + 160
    assert loss.reason == f"{last - first} bytes are damaged"
    assert values(log, signal)[-1] == 40


def test_a_text_log(write):
    lines = [
        "FMT, 128, 89, FMT, BBnNZ, Type,Length,Name,Format,Columns",
        "FMT, 1, 44, FMTU, QBNN, TimeUS,FmtType,UnitIds,MultIds",
        "FMT, 2, 14, BAT, QBc, TimeUS,Inst,Volt",
        "FMT, 3, 75, MSG, QZ, TimeUS,Message",
        "FMT, 4, 12, MODE, QM, TimeUS,Mode",
        "FMT, 5, 31, PARM, QNf, TimeUS,Name,Value",
        "FMTU, 0, 2, s#v, F-0",
        "PARM, 1000000, BATT_LOW_VOLT, 10.5",
        "MSG, 1000000, ArduCopter V4.1, by hand",
        "MODE, 1000000, AltHold",
        "BAT, 1000000, 0, 12.25",
        "BAT, 1000000, 1, 24.5",
        "BAT, 1500000, 0",
        "BAT, 2000000, 0, 11.5",
        "BAT, 21",
    ]
    path = write("a.LOG", "\r\n".join(lines))
    log = open_log(path)
    assert values(log, "BAT.Volt") == [12.25, 11.5]
    assert values(log, "BAT[1].Volt") == [24.5]
    assert values(log, "param.BATT_LOW_VOLT") == [10.5]
    assert log.messages() == [(1, "ArduCopter V4.1, by hand")]
    assert log.modes() == [(1, "ALT_HOLD")]
    assert [loss[1:] for loss in log.losses] == [("the first at line 13", 1, "BAT")]
    assert log.ready_specification == "ardupilot"
    assert is_log(path)
    assert not is_log(write("build.log", "make: done\n"))


def stamped(packets):
    return b"".join(struct.pack(">Q", (10**9 + i) * 10**6) + p for i, p in enumerate(packets))


@pytest.mark.parametrize(("autopilot", "number"), [(12, 7), (12, -1), (12, 0x7F800001), (3, 7)])
def test_an_integer_parameter(write, autopilot, number):
    sender = mavlink.MAVLink(None, 1, 1)
    packet = bytearray(sender.param_value_encode(b"COUNT", 0, 6, 1, 0).pack(sender))
    packet[10:14] = struct.pack("<i" if autopilot == 12 else "<f", number)
    extra = bytes([mavlink.MAVLink_param_value_message.crc_extra])
    packet[-2:] = struct.pack("<H", mavlink.x25crc(bytes(packet[1:-2]) + extra).crc)
    packets = [sender.heartbeat_encode(2, autopilot, 0, 0, 4).pack(sender), bytes(packet)]
    assert values(open_log(write("a.tlog", stamped(packets))), "param.COUNT") == [number]
    assert MavlinkReader("link", None).take(b"".join(packets))[-1] == Message(
        {"param.COUNT": number}
    )


def test_a_message_of_another_dialect_costs_only_itself(write):
    sender = mavlink.MAVLink(None, 1, 1)
    foreign = sender.system_time_encode(1, 1).pack(sender)[:-2] + b"??"
    log = open_log(write("a.tlog", stamped([*writers.packets(9), foreign] * 3)))
    assert log.losses == [("its messages fail their checksum", "", 3, "SYSTEM_TIME")]


def test_a_vehicle_is_picked_on_a_shared_link(write):
    senders = [mavlink.MAVLink(None, system, 1) for system in (4, 9)]
    packets = [s.heartbeat_encode(2, 3, 0, s.srcSystem, 4).pack(s) for s in senders]
    path = write("a.tlog", stamped(packets))
    with pytest.raises(InputError, match="4, 9; pick one with `vehicle`"):
        open_log(path)
    with pytest.raises(InputError, match="4, 9; pick one with `vehicle`"):
        MavlinkReader("link", None).take(b"".join(packets))
    with pytest.raises(InputError, match="no vehicle 5"):
        open_log(path, (), ReadOptions(vehicle=5))
    assert values(open_log(path, (), ReadOptions(vehicle=9)), "HEARTBEAT.custom_mode") == [9]
    message, notice = MavlinkReader("link", 9).take(b"".join(packets))
    assert message.fields["HEARTBEAT.custom_mode"] == 9
    assert notice == Notice("the link carries vehicle 4, which is not followed")


def test_signals_names_what_is_left_out(cli, write):
    content = writers.dataflash(TOPICS).replace(b"ODD\0QBf", b"ODD\0QB?")
    ran = cli("signals", write("a.bin", content), "--json")
    assert [loss["topic"] for loss in ran.json["left_out"]] == ["ODD"]
    assert "left out: 40 samples of ODD" in ran.err


def test_a_tlogs_arrays_have_pymavlinks_values(data):
    path = data / "field-flights" / "copter-52faf.tlog"
    link = pytest.importorskip("pymavlink.mavutil").mavlink_connection(str(path))
    rolls = [message.roll for message in iter(lambda: link.recv_match(type="ATTITUDE"), None)]
    link.close()
    log = open_log(path)
    assert log.samples(log.require("ATTITUDE.roll"))[1].tolist() == rolls
