"""DXF's runtime: the loader, data source and recorder of one scenario, over TCP on loopback.

One thread plays all three. It never blocks on the algorithm, so every wait has its allowance.
"""

import os
import select
import socket
import sys
import tempfile
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from time import monotonic

from stethos._base.budget import Budget
from stethos._base.options import option
from stethos.dxf import MessageStream, format_message, write_catalog
from stethos.dxf.messages import Ack, Answer, Error, Info, Message, Status
from stethos.dxf.parse import messages_of
from stethos.errors import InputError
from stethos.evaluation.answers import checked
from stethos.evaluation.harness.algorithm import Settings
from stethos.evaluation.harness.process import AlgorithmProcess
from stethos.evaluation.result import RunRecord
from stethos.system import Catalog, Scenario

MAX_BYTES = 64 << 20
MAX_MESSAGES = 1000
MORE_FOR_EACH_SENT = 10

_SAMPLE_MEMORY_EVERY = 0.25
# Waking a sleeping process takes longer than a quick algorithm takes to answer.
_SPIN = 200e-6


class _Failure(Exception):
    pass


def run_program(
    command: Sequence[str],
    folder: Path | None,
    catalog: Catalog,
    scenario: Scenario,
    settings: Settings,
    result: RunRecord,
    deadline: Budget,
) -> None:
    """Run a program that speaks DXF's protocol, and record it in `result`."""
    if sys.platform == "win32":
        raise InputError(
            f"on Windows, diagnosers run in this process and in lockstep; "
            f"programs, {option('tcp')} and "
            "other clocks need Linux, macOS or WSL"
        )
    with ExitStack() as stack:
        source = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        recorder = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="stethos-dxc-")))
        ports = {"SDS_DA_PORT": source.getsockname()[1], "SR_DA_PORT": recorder.getsockname()[1]}
        (home / "Dxc.cfg").write_text("".join(f"{name}={port}\n" for name, port in ports.items()))
        write_catalog(catalog, home / "catalog.xml")
        variables = {
            **ports,
            "DXC_HOME": home,
            "DXC_CATALOG": home / "catalog.xml",
            "DXC_CLOCK": "lockstep" if settings.speed is None else f"{settings.speed:g}x",
            "DXC_CANDIDATES": settings.limit,
        }
        process = AlgorithmProcess(command, folder, {k: str(v) for k, v in variables.items()})
        stack.callback(process.stop)
        run = _Run(stack, process, catalog, settings, result, deadline)
        try:
            run.play(source, recorder, list(messages_of(scenario.observations)))
        except _Failure as failure:
            result.failure = str(failure)
    result.cpu = process.cpu
    result.mem = process.mem
    result.output = process.output.decode(errors="replace")


class _Run:
    def __init__(
        self,
        stack: ExitStack,
        process: AlgorithmProcess,
        catalog: Catalog,
        settings: Settings,
        result: RunRecord,
        deadline: Budget,
    ) -> None:
        self._deadline = deadline
        self._stack = stack
        self._process = process
        self._catalog = catalog
        self._settings = settings
        self._result = result
        self._poll = select.poll()
        self._handlers: dict[int, Callable[[], bool]] = {}  # each says whether to go on watching
        self._source: socket.socket | None = None
        self._recorder: socket.socket | None = None
        self._stream = MessageStream()
        self._unsent = bytearray()
        self._unanswered: deque[float] = deque()
        self._last_answered = result.start
        self._is_ready = self._has_left = self._has_ended = False
        self._started: float | None = None
        self._next_sample = monotonic() + _SAMPLE_MEMORY_EVERY
        self._bytes_left = MAX_BYTES
        self._messages_left = MAX_MESSAGES

    def play(self, source: socket.socket, recorder: socket.socket, data: list[Message]) -> None:
        self._watch(self._process.output_fd, self._process.read_output)
        self._watch(self._process.report_fd, self._bury)
        self._watch(source.fileno(), lambda: self._accept_source(source))
        self._watch(recorder.fileno(), lambda: self._accept_recorder(recorder))
        self._start_up()
        self._started = monotonic()
        if self._settings.speed is None:
            self._play_in_lockstep(data)
        else:
            self._play_by_the_clock(data, self._started, self._settings.speed)
        self._shut_down()

    def _start_up(self) -> None:
        allowance = self._settings.startup
        if not self._wait(lambda: self._is_ready and self._source is not None, allowance):
            lacks = (
                "sent DA_READY" if self._source and self._recorder else "connected to both ports"
            )
            raise _Failure(f"it never {lacks} in {allowance:g} s")

    def _play_in_lockstep(self, data: list[Message]) -> None:
        unanswered = self._unanswered
        most = self._settings.ahead
        allowance = self._settings.timeout

        def catch_up() -> None:
            if not self._wait(lambda: len(unanswered) <= most or self._has_left, allowance, _SPIN):
                raise _Failure(
                    f"it hung: no 'ack @{unanswered[0]}' came within {allowance:g} s "
                    "(an algorithm that sends none needs the real or a sped-up clock)"
                )

        for message in data:
            line = format_message(message)  # while the algorithm works on the one before
            catch_up()
            if self._has_left:
                return
            unanswered.append(message.time)
            self._send(line)
        most = 0
        catch_up()

    def _play_by_the_clock(self, data: list[Message], started: float, speed: float) -> None:
        self._send(format_message(Status(self._result.start, "SCENARIO_STARTED", "SDS")))
        for message in data:
            line = format_message(message)
            due = started + (message.time - self._result.start) / 1000 / speed
            if self._wait(lambda: self._has_left, due - monotonic()):
                return
            self._send(line)

    def _shut_down(self) -> None:
        self._has_ended = True
        process = self._process
        allowance = self._settings.shutdown
        self._send(format_message(Status(self._result.end, "SCENARIO_ENDED", "SDS")))
        if not self._wait(lambda: process.status is not None, allowance) and not self._has_left:
            raise _Failure(
                f"it hung: it was still running {allowance:g} s after the scenario ended"
            )
        if process.status:
            raise _Failure(process.ending())
        if self._stream.is_inside_message:
            raise _Failure("it sent a bad message: the last one does not end in ';'")

    def _wait(self, is_done: Callable[[], bool], seconds: float, spin: float = 0) -> bool:
        """Serve the algorithm until something is done, or else return False in time."""
        began = now = monotonic()
        while not is_done():
            self._deadline.check()
            if self._process.status is not None:
                raise _Failure(self._process.ending())
            if self._unsent:
                self._flush()
            left = began + seconds - now
            pause = min(left, 0.001 if self._unsent else _SAMPLE_MEMORY_EVERY)
            is_spinning = now - began < spin
            events = self._poll.poll(0 if is_spinning else max(pause * 1000, 0))
            for fd, _ in events:
                if fd in self._handlers and not self._handlers[fd]():
                    self._forget(fd)
            if is_spinning and not events:
                os.sched_yield()
            if left <= 0:
                return is_done()
            now = monotonic()
            if now > self._next_sample and self._process.status is None:
                self._process.sample_memory()
                self._next_sample = now + _SAMPLE_MEMORY_EVERY
        return True

    def _watch(self, fd: int, handler: Callable[[], bool]) -> None:
        self._poll.register(fd, select.POLLIN)
        self._handlers[fd] = handler

    def _forget(self, fd: int) -> None:
        if self._handlers.pop(fd, None):
            self._poll.unregister(fd)

    def _accept(self, listener: socket.socket) -> socket.socket:
        connection = self._stack.enter_context(listener.accept()[0])
        connection.setblocking(False)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        return connection

    def _accept_source(self, listener: socket.socket) -> bool:
        self._source = self._accept(listener)
        return False

    def _accept_recorder(self, listener: socket.socket) -> bool:
        self._recorder = self._accept(listener)
        self._watch(self._recorder.fileno(), self._receive)
        return False

    def _bury(self) -> bool:
        """The process tree is gone, but what it sent last may still be unread."""
        self._forget(self._process.output_fd)
        self._forget(self._process.report_fd)
        self._process.stop()
        while events := self._poll.poll(0):
            for fd, _ in events:
                if not self._handlers[fd]():
                    self._forget(fd)
        return False

    def _send(self, line: str) -> None:
        self._unsent += line.encode()
        self._messages_left += MORE_FOR_EACH_SENT
        self._flush()

    def _flush(self) -> None:
        assert self._source
        try:
            del self._unsent[: self._source.send(self._unsent)]
            if self._has_ended and not self._unsent:
                self._source.shutdown(socket.SHUT_WR)
        except BlockingIOError:
            pass
        except OSError:
            self._unsent.clear()  # it hung up, and how it ends will say why

    def _receive(self) -> bool:
        assert self._recorder
        try:
            received = self._recorder.recv(1 << 16)
            self._bytes_left -= len(received)
            messages = self._stream.feed(received)
            for message in messages:
                self._record(message)
        except ConnectionError:
            return False
        except InputError as error:
            raise _Failure(f"it sent a bad message: {error.cause}") from None
        self._messages_left -= len(messages)
        if self._messages_left < 0 or self._bytes_left < 0:
            raise _Failure("it flooded the recorder")
        if not (messages and isinstance(messages[-1], Ack)) and hasattr(socket, "TCP_QUICKACK"):
            # Otherwise an algorithm that writes twice waits 40 ms between the two (Nagle).
            self._recorder.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, True)
        if not received:
            with suppress(OSError):
                self._recorder.shutdown(socket.SHUT_WR)  # some runtimes wait for this to exit
        return bool(received)

    def _record(self, message: Message) -> None:
        match message:
            case Ack(time):
                if self._unanswered and time == self._unanswered[0]:
                    self._last_answered = self._unanswered.popleft()
                elif self._settings.speed is None and not self._has_ended:
                    raise InputError(f"'ack @{time}' answers no message that is waiting")
            case Answer():
                stamped = message._replace(time=self._now(), source="DA")
                self._result.answers.append(checked(stamped, self._catalog))
            case Status(_, status):
                self._is_ready |= status == "DA_READY"
                self._has_left |= status == "DA_TERMINATED"
            case Error(_, text):
                self._result.errors.append(Error(self._now(), text, "DA"))
            case Info():
                pass
            case _:
                raise InputError("an algorithm cannot send data or fault injections")

    def _now(self) -> float:
        """Scenario time."""
        if self._started is None:
            return self._result.start
        if self._settings.speed is None:
            return self._unanswered[0] if self._unanswered else self._last_answered
        elapsed = (monotonic() - self._started) * 1000 * self._settings.speed
        return round(self._result.start + elapsed, 3)
