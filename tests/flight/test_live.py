"""Live sources, with a real process, and real sockets on the loopback address."""

import json
import os
import pty
import select
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from datetime import datetime

import pytest
from flight import writers
from paho.mqtt import publish
from ports import free_port

from stethos.flight.live import LiveCheck

SATELLITES = 'INPUT n: int from "GPS_RAW_INT.satellites_visible"; SPEC enough: n >= 6;'
MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")


@contextmanager
def monitoring(spec, source, *flags):
    command = [sys.executable, "-m", "stethos", "monitor", spec, source, *flags]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as process:
        watchdog = threading.Timer(60, process.kill)
        watchdog.start()
        try:
            yield process
        finally:
            watchdog.cancel()
            process.kill()


def until_violated(process, send):
    """Keeps sending, since nothing says when the monitor listens. Then presses Ctrl-C."""
    done = threading.Event()

    def repeat():
        while not done.wait(0.1):
            send()

    sender = threading.Thread(target=repeat)
    sender.start()
    try:
        verdicts = [json.loads(process.stdout.readline()) for _ in range(3)]
    finally:
        done.set()
        sender.join()
    process.send_signal(signal.SIGINT)
    summary = json.loads(process.stdout.readlines()[-1])["summary"]
    assert verdicts[-1]["verdict"] is False
    assert (process.wait(), summary["specs"]["enough"]["status"]) == (1, "fail")
    assert summary["malformed"] >= 1


def test_check_follows_a_link_and_shows_a_terminal_the_changes():
    port = free_port(socket.SOCK_DGRAM)
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "stethos", "check", f"udp:127.0.0.1:{port}"]
    shown = b""
    with (
        subprocess.Popen(command, stdout=terminal, stderr=subprocess.PIPE, text=True) as process,
        socket.socket(type=socket.SOCK_DGRAM) as link,
    ):
        for _ in range(600):
            link.sendto(b"".join(writers.packets(3)), ("127.0.0.1", port))
            if select.select([screen], [], [], 0.1)[0]:
                shown += os.read(screen, 4096)
            if b"Gps is failed" in shown and b"at least 5" in shown:
                break
        process.send_signal(signal.SIGINT)
        summary = process.communicate(timeout=30)[1]
    os.close(screen)
    os.close(terminal)
    lines = shown.decode().splitlines()
    assert any("fail  gps_satellites: satellite_count = 3 (at least 5)" in line for line in lines)
    assert len(lines) <= 4
    assert "The GPS had no good fix." in summary
    assert process.returncode == 1


def test_to_stop_watching_a_vehicle_in_the_air_is_no_failure():
    port = free_port(socket.SOCK_DGRAM)
    vehicle = writers.mavlink.MAVLink(None, 1, 1)
    position = vehicle.global_position_int_encode(0, 0, 0, 0, 20_000, 0, 0, 0, 0).pack(vehicle)
    stop = threading.Event()
    watch = LiveCheck(f"udp:127.0.0.1:{port}", stop=stop)

    def send():
        with socket.socket(type=socket.SOCK_DGRAM) as link:
            for _ in range(20):
                link.sendto(b"".join(writers.packets(12)) + position, ("127.0.0.1", port))
                stop.wait(0.1)
        stop.set()

    threading.Thread(target=send).start()
    list(watch)
    assert watch.account.ending.outcome == "ends-in-air"
    assert watch.live.totals.passed()


def test_standard_input_is_flushed_and_silence_is_reported(write):
    spec = write("s.stx", "INPUT p: bool; SPEC soon: F[0,1] p;")
    with monitoring(spec, "-", "--silence", "0.2") as process:
        print('{"p": 0}\n{"p": \n{"p": 1}\n{"p": "maybe"}', file=process.stdin, flush=True)
        line = json.loads(process.stdout.readline())
        assert abs(datetime.fromisoformat(line.pop("time")).timestamp() - time.time()) < 120
        assert line == {"spec": "soon", "first": 0, "last": 1, "verdict": True, "level": "fail"}
        assert any("silent" in line for line in iter(process.stderr.readline, ""))
        process.send_signal(signal.SIGINT)
        assert json.loads(process.stdout.readlines()[-1])["summary"]["malformed"] == 2
        assert process.wait() == 3


def test_a_violation_has_its_date_level_and_values(write):
    spec = write("s.stx", "INPUT volts: float; SPEC warn margin: volts > 11.5;")
    with monitoring(spec, "-") as process:
        text = "time,volts\n2026-03-01T03:00:00+01:00,12\n2026-03-01T03:00:01+01:00,9\n"
        line = json.loads(process.communicate(text)[0].splitlines()[1])
    assert (line["time"], line["level"]) == ("2026-03-01T02:00:01Z", "warn")
    assert line["values"] == {"volts": 9}


def test_timed_csv_on_standard_input_matches_the_file(cli, write):
    spec = write("s.stx", "RATE 2Hz; INPUT x: float; e: event; SPEC G[0,1s] x > 0; !e;")
    text = "time;x;e\n5;1;\n5.2;2;1\n5.4;;0\n7;-1;\n8;1;\n"
    with monitoring(spec, "-", "--json") as process:
        live = json.loads(process.communicate(text)[0])["specs"]
    for name, batch in cli("monitor", spec, write("l.csv", text), "--json").json["specs"].items():
        assert live[name].items() <= batch.items()


def test_mavlink_over_udp(write):
    port = free_port(socket.SOCK_DGRAM)
    with (
        monitoring(write("s.stx", SATELLITES), f"udp:127.0.0.1:{port}") as process,
        socket.socket(type=socket.SOCK_DGRAM) as radio,
    ):
        until_violated(
            process,
            lambda: radio.sendto(b"noise" + b"".join(writers.packets(3)), ("127.0.0.1", port)),
        )


def test_mavlink_over_a_serial_port(write):
    ours, theirs = pty.openpty()
    with monitoring(
        write("s.stx", f"RATE 20Hz; {SATELLITES}"), f"serial:{os.ttyname(theirs)},115200"
    ) as process:
        until_violated(process, lambda: os.write(ours, b"noise" + b"".join(writers.packets(3))))
    os.close(ours)
    os.close(theirs)


@pytest.mark.skipif(not MOSQUITTO, reason="mosquitto is not installed")
def test_mqtt(cli, write):
    port, spec = free_port(socket.SOCK_STREAM), write("s.stx", "INPUT n: int; SPEC enough: n >= 6;")
    address = f"mqtt://127.0.0.1:{port}/rover/#"
    assert cli("monitor", spec, address).status == 2
    settings = write("broker.conf", f"listener {port} 127.0.0.1\nallow_anonymous true\n")
    with subprocess.Popen([MOSQUITTO, "-c", settings], stderr=subprocess.PIPE, text=True) as broker:
        try:
            assert any("running" in line for line in iter(broker.stderr.readline, ""))
            messages = [("rover/gps", '{"n": 3}'), ("rover/gps", '{"n": '), ("rover/n", "4")]
            with monitoring(spec, address) as process:
                until_violated(process, lambda: publish.multiple(messages, "127.0.0.1", port))
        finally:
            broker.kill()
