"""MQTT, against mosquitto on the loopback address."""

import os
import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager

import pytest
from paho.mqtt import publish
from ports import free_port

from stethos import InputError, ReadOptions
from stethos.trace import Request
from stethos.trace.live.log import LiveLog
from stethos.trace.live.mqtt import content_of

MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
needs_broker = pytest.mark.skipif(not MOSQUITTO, reason="mosquitto is not installed")


@contextmanager
def broker(write, is_open=True):
    port = free_port()
    settings = f"listener {port} 127.0.0.1\nallow_anonymous {str(is_open).lower()}\n"
    command = [MOSQUITTO, "-c", write("broker.conf", settings)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any("running" in line for line in iter(process.stderr.readline, ""))
            yield process, port
        finally:
            process.kill()


@contextmanager
def subscribed(port, topics="rover/#"):
    """The log, and a function that reads it until a condition holds and gives the samples."""
    stop = threading.Event()
    log = LiveLog(f"mqtt://127.0.0.1:{port}/{topics}", ReadOptions(), ["n"], stop)
    traces = log.read([Request("n", 0, "int")], needs_time=True)
    samples = []

    def until(condition):
        deadline = time.monotonic() + 20
        while not condition(samples):
            assert time.monotonic() < deadline
            trace = next(traces)
            if len(trace.signals["n"].values):
                samples.extend(zip(trace.times, trace.signals["n"].values, strict=True))
        return samples

    try:
        yield log, until
    finally:
        stop.set()


@needs_broker
def test_only_fresh_messages_that_name_an_input_count_and_a_lost_broker_is_named(write):
    with broker(write) as (process, port):
        publish.single("rover/n", "99", qos=1, retain=True, hostname="127.0.0.1", port=port)
        with subscribed(port) as (log, until):
            until(lambda _: log.warnings)
            texts = ['{"time": 9e5}', '{"time": 1, "n": 3}', '{"time": 9e5}', '{"time": 2, "n": 4}']
            publish.multiple([("rover/data", text) for text in texts], "127.0.0.1", port)
            assert until(lambda samples: len(samples) > 1) == [(1, 3), (2, 4)]
            assert "retained message on rover/n" in log.warnings[0]
            process.kill()
            until(lambda _: log.losses)
            assert log.losses[0].reason == "the connection to the broker is lost"


@needs_broker
def test_a_refused_connection_is_an_error(write):
    with (
        broker(write, is_open=False) as (_, port),
        subscribed(port) as (_, until),
        pytest.raises(InputError, match="the broker refuses"),
    ):
        until(bool)


def test_a_refused_subscription_is_an_error():
    """mosquitto's plain access lists grant every subscription, so this broker is the test's own."""

    def refuse(server):
        with server.accept()[0] as client:
            client.recv(1024)
            client.sendall(b"\x20\x02\0\0")
            client.sendall(b"\x90\x03" + client.recv(1024)[2:4] + b"\x80")
            client.recv(1024)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=refuse, args=[server], daemon=True).start()
        with (
            subscribed(server.getsockname()[1]) as (_, until),
            pytest.raises(InputError, match="refuses the subscription to 'rover/#'"),
        ):
            until(bool)


@pytest.mark.parametrize("topics", ["rover/#/n", "rover#", "ro+/n"])
def test_a_bad_filter_is_an_error(topics):
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        subscribed(server.getsockname()[1], topics) as (_, until),
        pytest.raises(InputError, match="is no topic filter"),
    ):
        until(bool)


def test_a_null_is_no_sample():
    assert content_of("rover/n", b"null").fields == {"n": None, "rover/n": None}
