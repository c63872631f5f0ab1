"""What is benchmarked, and under which conditions."""

import math
import os
import re
import shlex
import shutil
import socket
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from stethos._base.files import read_text
from stethos.dxf import MessageStream, format_message
from stethos.dxf.messages import Ack, Message, Status
from stethos.dxf.parse import observations_of
from stethos.errors import InputError, Location
from stethos.evaluation.answers import answers_to
from stethos.system import Diagnoser, System
from stethos.system.registry import find_diagnoser, make_diagnoser

Factory = Callable[..., Diagnoser]


@dataclass(frozen=True)
class Settings:
    """The conditions of every run. Allowances are in seconds of wall time."""

    speed: float | None = None  # 1 is real time, and None is lockstep
    startup: float = 30
    timeout: float = 30  # for each message, in lockstep
    shutdown: float = 10
    tcp: bool = False  # whether Python diagnosers also run as processes
    ahead: int = 0  # in lockstep, how many more messages may go before one is acknowledged
    budget: float | None = None  # that a Python diagnoser may spend on an answer
    limit: int = 1000  # of the candidates taken from a Python diagnoser

    def __post_init__(self) -> None:
        for name in ("speed", "startup", "timeout", "shutdown", "budget", "limit"):
            value = getattr(self, name)
            if value is not None and not 0 < value <= 1e9:
                raise InputError(f"{name} must be above 0 and at most 1e9, not {value}")
        if self.ahead < 0:
            raise InputError("ahead cannot be negative")


def speed_of(clock: str) -> float | None:
    """How many times faster than real time a clock runs, or None for lockstep.

    >>> speed_of("lockstep"), speed_of("real"), speed_of("20x")
    (None, 1.0, 20.0)
    """
    word = clock.strip().lower()
    if word == "lockstep":
        return None
    try:
        speed = 1.0 if word in ("real", "realtime", "real-time") else float(word.rstrip("x×"))
    except ValueError:
        speed = math.nan
    if not 0 < speed < math.inf:
        raise InputError(f"the clock {clock!r} is not lockstep, real, or a speed such as 20x")
    return speed


@dataclass(frozen=True)
class Algorithm:
    """A Python diagnoser, or a program that speaks DXF's protocol.

    `diagnoser` is a function from a system to a `Diagnoser`, or its name: a registered one,
    "module:function" or "file.py:function".
    """

    name: str
    diagnoser: str | Factory | None = None
    command: tuple[str, ...] = ()
    folder: Path | None = None  # where the command runs and a file is looked for

    @classmethod
    def program(cls, name: str, command: str, folder: Path | None = None) -> "Algorithm":
        """An outside program, from its command line."""
        try:
            words = shlex.split(command)
        except ValueError as error:
            raise InputError(f"the command {command!r} has {str(error).lower()}") from error
        if not words:
            raise InputError(f"the command of {name!r} is empty")
        return cls(name, command=tuple(words), folder=folder)

    @property
    def is_registered(self) -> bool:
        """Whether it is given by a name, and not as a user's own function or program."""
        return isinstance(self.diagnoser, str) and ":" not in self.diagnoser

    def check(self) -> None:
        """Refuse a misspelt name before anything runs."""
        if not self.command:
            self.factory()
            return
        program = self.command[0]
        if not shutil.which(self.folder / program if self.folder and "/" in program else program):
            raise InputError(f"{program!r} is not a program that can be run")

    def factory(self) -> Factory:
        """What makes the Python diagnoser."""
        return find_diagnoser(self.diagnoser or self.name, self.folder)

    def start(self, system: System, budget: float | None) -> Diagnoser:
        """A fresh diagnoser of the system."""
        return make_diagnoser(self.factory(), system, budget)


# The algorithm's side of the protocol, for a Python `Diagnoser`.


def serve(diagnoser: Diagnoser) -> None:
    """Follow the scenario of the runtime that started this process: ours, or the original.

    Args:
        diagnoser: A fresh diagnoser of the system that the runtime plays.

    For example, a program for `bench` can end with `stethos.serve(plant.diagnoser())`.
    """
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
