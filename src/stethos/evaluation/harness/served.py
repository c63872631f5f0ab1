"""The algorithm's side of the protocol, for a Python `Diagnoser`."""

import os
import re
import socket
from collections.abc import Iterator
from pathlib import Path

from stethos._base.files import read_text
from stethos.dxf import MessageStream, format_message
from stethos.dxf.messages import Ack, Message, Status
from stethos.dxf.scenario import observations_of
from stethos.errors import InputError, Location
from stethos.evaluation.answers import answers_to
from stethos.evaluation.harness.algorithm import Settings
from stethos.system import Diagnoser


def serve(diagnoser: Diagnoser) -> None:
    """Follow the scenario of the runtime that started this process: ours, or the original."""
    limit = int(os.environ.get("DXC_CANDIDATES", Settings.limit))
    with _connect("SDS_DA_PORT") as source, _connect("SR_DA_PORT") as recorder:

        def send(message: Message) -> None:
            recorder.sendall(format_message(message).encode())

        def data() -> Iterator[Message]:
            stream = MessageStream()
            is_lockstep = os.environ.get("DXC_CLOCK") == "lockstep"
            while received := source.recv(1 << 16):
                for message in stream.feed(received):
                    if isinstance(message, Status) and message.status == "SCENARIO_ENDED":
                        return
                    yield message  # by the time this resumes, its answers have been sent
                    if is_lockstep:
                        send(Ack(message.time))

        send(Status(0, "DA_READY", "DA"))
        for answer in answers_to(diagnoser, observations_of(data()), limit):
            send(answer)
        send(Status(0, "DA_TERMINATED", "DA"))


def _connect(port_name: str) -> socket.socket:
    if "DXC_HOME" not in os.environ:
        raise InputError("DXC_HOME is not set; start this program from a benchmark")
    path = Path(os.environ["DXC_HOME"], "Dxc.cfg")
    port = re.search(rf"^\s*{port_name}\W+(\d+)", read_text(path, 1 << 20), re.MULTILINE)
    if not port:
        raise InputError(f"{port_name} is missing", Location(str(path)))
    connection = socket.create_connection(("127.0.0.1", int(port[1])))
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return connection
