"""A live run that is left before its end frees its port, and leaves the user's event alone."""

import socket
import threading
import warnings

import pytest
from ports import free_port

import stethos
from stethos.monitor.live import Silence

SPEC = 'INPUT v: float from "SYS_STATUS.load"; SPEC low: v < 5;'


@pytest.fixture
def port():
    number = free_port(socket.SOCK_DGRAM)
    yield number
    with socket.socket(type=socket.SOCK_DGRAM) as again:
        again.bind(("127.0.0.1", number))


def test_a_break(port):
    stop = threading.Event()
    monitor = stethos.Monitor.from_text(SPEC)
    live = monitor.follow(f"udp:127.0.0.1:{port}", silence=0.2, stop=stop)
    for news in live:
        if isinstance(news, Silence):
            break
    assert not stop.is_set()


@pytest.mark.parametrize("command", ["monitor", "watch"])
def test_a_listener_that_fails(port, write, tmp_path, command):
    def listener(run):
        for _ in run:
            raise KeyboardInterrupt

    options = {"journal": tmp_path / "j.db"} if command == "watch" else {}
    with pytest.raises(KeyboardInterrupt):
        getattr(stethos, command)(
            write("s.stx", SPEC), f"udp:127.0.0.1:{port}", silence=0.2, listener=listener, **options
        )


def test_a_mission_that_fails_before_its_first_stage(port, write):
    spec = write("s.stx", SPEC)
    stages = {"stage_by": "HEARTBEAT.custom_mode", "stages": {"1": spec}}
    with pytest.raises(UserWarning, match="silent"), warnings.catch_warnings(action="error"):
        stethos.monitor(spec, f"udp:127.0.0.1:{port}", silence=0.2, **stages)
