"""Scenario files (.scn)."""

import heapq
from collections.abc import Iterable, Iterator
from pathlib import Path

from stethos._base.files import PathLike
from stethos._base.outputs import write_whole
from stethos.dxf.messages import Command, Info, Injection, Message, Sensors
from stethos.dxf.parse import read_messages
from stethos.dxf.write import format_message
from stethos.errors import InputError, Location, NoEvidenceError
from stethos.system import Fault, Observation, Scenario
from stethos.system.scenario import STEP


def read_scenario(path: PathLike) -> Scenario:
    """A scenario from DXF's `.scn`.

    Commands, and the readings that follow them at the same time, make one observation.
    """
    data: list[Message] = []
    faults: list[Fault] = []
    unit = "ms"
    for where, message in read_messages(path):
        if isinstance(message, Sensors | Command):
            if data and message.time < data[-1].time:
                raise InputError(
                    f"the time goes back from {data[-1].time} to {message.time}", where
                )
            data.append(message)
        elif isinstance(message, Injection) and message.is_injection:
            faults += message.faults
        elif isinstance(message, Info) and message.fields.get("timeUnit") == STEP:
            unit = STEP
    if not data:
        raise NoEvidenceError("there are no sensors or command messages", Location(str(path)))
    faults.sort(key=lambda fault: fault.time)
    return Scenario(Path(path).stem, list(observations_of(data)), tuple(faults), unit)


def write_scenario(scenario: Scenario, path: PathLike) -> None:
    """Save a scenario as DXF's `.scn`."""
    write_whole(path, scenario_text(scenario))


def scenario_text(scenario: Scenario) -> str:
    """A scenario as the text of DXF's `.scn`."""
    injections = injections_of(scenario.faults)
    data = messages_of(scenario.observations)
    messages = list(heapq.merge(injections, data, key=_time))
    if scenario.time_unit == STEP:
        messages.insert(0, Info("scenarioInfo", 0, {"timeUnit": STEP}))
    return "".join(map(format_message, messages))


def injections_of(faults: Iterable[Fault], source: str = "") -> list[Message]:
    return sorted((Injection(fault.time, (fault,), True, source) for fault in faults), key=_time)


def messages_of(observations: Iterable[Observation]) -> Iterator[Message]:
    for time, sensors, commands in observations:
        for name, value in commands.items():
            yield Command(time, {name: value})
        if sensors or not commands:
            yield Sensors(time, sensors)


def observations_of(messages: Iterable[Message]) -> Iterator[Observation]:
    """Commands wait for the next message, which may bring readings of the same time."""
    waiting: Observation | None = None
    for message in messages:
        if isinstance(message, Sensors):
            if waiting and waiting.time != message.time:
                yield waiting
                waiting = None
            yield Observation(message.time, message.values, waiting.commands if waiting else {})
            waiting = None
        elif isinstance(message, Command):
            earlier = waiting.commands if waiting else {}
            if waiting and (waiting.time != message.time or earlier.keys() & message.values):
                yield waiting
                earlier = {}
            waiting = Observation(message.time, {}, {**earlier, **message.values})
    if waiting:
        yield waiting


def _time(message: Message) -> float:
    return message.time
