import socket
import struct
import threading
import warnings

import numpy as np
import pytest
from ports import free_port

from stethos import Monitor, watch
from stethos.flight.live import LiveCheck
from stethos.trace import ReadOptions, Request, open_log
from tests.trace.live.satellite import XTCE, packet

library = pytest.importorskip("space_packet_parser")

SPEC = "INPUT BUS: float; SPEC powered: BUS > 20;"


def test_alarm_ranges_are_the_ready_specification(cli, write):
    log = write("pass.bin", b"".join(map(packet, range(5), [24, 30, 23.5, 20, 19.5])))
    ran = cli("check", log, "--xtce", write("sat.xml", XTCE), "--json")
    assert ran.status == 1
    assert ran.json["specs"]["BUS_warning"]["status"] == "warn"
    assert ran.json["specs"]["BUS_warning"]["violations"] == [[1, 4]]
    assert ran.json["specs"]["BUS_critical"]["violations"] == [[4, 4]]
    assert cli("check", log, "--xtce", write("sat.xml", XTCE)).status == 1


def test_a_link_is_refused_where_the_xtce_has_none_of_the_signals(cli, write):
    spec = write("a.stx", SPEC.replace("BUS", "BUSS"))
    ran = cli("monitor", spec, "udp:127.0.0.1:0", "--xtce", write("sat.xml", XTCE))
    assert ran.status == 2
    assert "the XTCE has no 'BUSS'" in ran.err


def test_gaps_and_bad_packets_go_into_the_coverage(write):
    short = struct.pack(">HHHH", 5, 4, 1, 0)
    parts = [packet(16383, 28), packet(0, 28), packet(3, 28), short, packet(0, 1, apid=9)]
    log = write("pass.dat", b"".join([*parts, packet(5, 28), packet(6, 28)[:-1]]))
    reading = ReadOptions(xtce=str(write("sat.xml", XTCE)))
    result = Monitor.from_text(SPEC).run(log, reading=reading)
    assert result["powered"].counts == (5, 0, 0)
    assert not result.coverage.complete
    losses = open_log(log, (), reading).losses
    assert losses[0][::2] == ("the sequence count of APID 5 skips packets", 2)
    assert losses[1].reason == "a packet is cut short"
    assert "does not fit" in losses[2].reason
    assert "no container for a packet of APID 9" in losses[3].reason


def test_a_packet_is_a_step_unless_a_time_is_named(write):
    log = write("pass.dat", b"".join(packet(count, 28) for count in range(4)))
    monitor = Monitor.from_text("RATE 1Hz;" + SPEC)
    reading = ReadOptions(xtce=str(write("sat.xml", XTCE)))
    assert monitor.run(log, reading=reading).steps == 4
    assert monitor.run(log, reading=reading._replace(time="time", time_unit="s")).steps == 7


def test_packets_come_over_udp(write):
    address = ("127.0.0.1", free_port(socket.SOCK_DGRAM))
    stop = threading.Event()

    def send():
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
            while not stop.wait(0.02):
                sender.sendto(packet(0, 28) + packet(1, 10) + b"\0", address)

    threading.Thread(target=send, daemon=True).start()
    deadline = threading.Timer(60, stop.set)
    deadline.start()
    reading = ReadOptions(xtce=str(write("sat.xml", XTCE)))
    live = Monitor.from_text(SPEC).follow(f"udp:127.0.0.1:{address[1]}", reading=reading, stop=stop)
    said = []
    for news in live:
        said.append(str(news))
        if not isinstance(news, str):
            stop.set()
    deadline.cancel()
    assert live.totals["powered"].counts.true == live.totals["powered"].counts.false > 0
    assert any("cut short" in text for text in said)


def test_a_live_check_and_a_watch_follow_the_alarms(write, tmp_path):
    reading = ReadOptions(xtce=str(write("sat.xml", XTCE)))
    log = write("pass.bin", b"".join(map(packet, range(3), [24, 19.5, 24])))
    history = watch((), log, journal=tmp_path / "j.db", reading=reading)
    assert {i.name: i.worst for i in history.incidents}["BUS_critical"] == 19.5
    address = ("127.0.0.1", free_port(socket.SOCK_DGRAM))
    stop = threading.Event()

    def send():
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
            for count in range(3000):
                sender.sendto(packet(count, 19.5), address)
                if stop.wait(0.02):
                    break
        stop.set()

    threading.Thread(target=send, daemon=True).start()
    check = LiveCheck(f"udp:127.0.0.1:{address[1]}", reading=reading, stop=stop)
    for news in check:
        if not isinstance(news, str):
            stop.set()
    assert check.live.totals["BUS_critical"].status == "fail"


@pytest.mark.parametrize(
    ("name", "xtce", "root"),
    [
        ("J01_G011_LZ_2021-04-09T00-00-00Z_V01.DAT1", "jpss1_geolocation_xtce_v1", "CCSDSPacket"),
        ("ccsds_2021_155_14_39_51", "ctim_xtce_v1", "CCSDSTelemetryPacket"),
    ],
)
def test_real_packets_have_the_librarys_values(data, name, xtce, root):
    path = data / "packets" / name
    definition = library.load_xtce(path.with_name(f"{xtce}.xml"))
    expected = {}
    with warnings.catch_warnings(action="ignore"):
        for row, raw in enumerate(library.ccsds_generator(path.read_bytes())):
            for key, value in definition.parse_bytes(raw, root_container_name=root).items():
                expected.setdefault(key, {})[row] = value
    log = open_log(path, (), ReadOptions(xtce=str(path.with_name(f"{xtce}.xml"))))
    assert log.columns == list(expected)
    is_text = {key: isinstance(next(iter(own.values())), str) for key, own in expected.items()}
    requests = [
        Request(key, i, "string" if is_text[key] else "float") for i, key in enumerate(expected)
    ]
    (trace,) = log.read(requests, needs_time=False)
    # The library keeps only the last value of a parameter that comes twice in a packet.
    firsts = trace.signals["PKT_APID"].row_numbers
    assert len(firsts) == row + 1
    for key, signal in trace.signals.items():
        packets = np.searchsorted(firsts, signal.row_numbers, "right") - 1
        values = dict(zip(packets.tolist(), signal.values.tolist(), strict=True))
        assert values == expected[key], key
