"""What the recorder keeps of one algorithm on one scenario, and its file."""

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from stethos._base.files import PathLike
from stethos.dxf import format_message, read_messages
from stethos.dxf.messages import Answer, Command, Error, Info, Injection, Message, Sensors, Status
from stethos.dxf.parse import injections_of, messages_of, observations_of
from stethos.errors import InputError, Location, NoEvidenceError
from stethos.system import STEP, Fault, Observation

FORMAT = 1
EXTENSION = ".res"

_LABELS = ("algorithm", "system", "scenario", "fingerprint")


@dataclass
class RunRecord:
    """The record of one run."""

    algorithm: str = ""
    system: str = ""
    scenario: str = ""
    start: float = 0
    end: float = 0
    faults: Sequence[Fault] = ()
    observations: Sequence[Observation] = ()  # kept only where `sat` needs them
    answers: list[Answer] = field(default_factory=list)  # stamped by the recorder
    errors: list[Error] = field(default_factory=list)  # that the algorithm itself reported
    failure: str | None = None
    output: str = ""  # the end of what the algorithm printed
    cpu: float | None = None  # ms
    mem: float | None = None  # kB
    fingerprint: str = ""  # of the algorithm, scenario and settings
    time_unit: str | None = "ms"  # DXF's own, unless the scenario had another

    def text(self) -> str:
        """The result's file."""
        labels = {"format": FORMAT} | {name: getattr(self, name) for name in _LABELS}
        labels["timeUnit"] = self.time_unit or ""
        streams: list[Sequence[Message]] = [
            injections_of(self.faults, "SDS"),
            list(messages_of(self.observations)),
            self.answers,
            self.errors,
        ]
        messages = [
            Info("scenarioInfo", self.start, labels, "SL"),
            *heapq.merge(*streams, key=lambda message: message.time),
            Status(self.end, "SCENARIO_ENDED", "SDS"),
            Info("profilingInfo", self.end, {"cpuTime": self.cpu, "maxMem": self.mem}, "SL"),
        ]
        if self.failure:
            messages.append(Error(self.end, self.failure, "SL"))
        if self.output:
            messages.append(Error(self.end, self.output, "output"))
        return "".join(map(format_message, messages))


def read_result(path: PathLike) -> RunRecord:
    """One of our result files, or the original framework's."""
    result = RunRecord(scenario=Path(path).stem)
    faults: list[Fault] = []
    data: list[Message] = []
    times = []
    for where, message in read_messages(path):
        if message.time or not isinstance(message, Info) or message.source:
            times.append(message.time)
        match message:
            case Sensors() | Command():
                data.append(message)
            case Injection(is_injection=True):
                faults += message.faults
            case Answer():
                result.answers.append(message)
            case Error(source="SL"):
                result.failure = message.text
            case Error(source="output"):
                result.output = message.text
            case Error():
                result.errors.append(message)
            case Info():
                _take_info(result, message, where)
    if not times:
        raise NoEvidenceError("there are no messages", Location(str(path)))
    result.start = min(times)
    result.end = max(times)
    result.faults = sorted(faults, key=lambda fault: fault.time)
    result.answers.sort(key=lambda answer: answer.time)
    result.observations = list(observations_of(data))
    return result


def _take_info(result: RunRecord, info: Info, where: Location) -> None:
    if info.kind == "scenarioInfo":
        if (version := info.fields.get("format", FORMAT)) != FORMAT:
            raise InputError(f"format {version} needs a newer Stethos than this", where)
        for name in _LABELS & info.fields.keys():
            setattr(result, name, str(info.fields[name]))
        if "format" in info.fields:  # one of ours, whose times may be steps
            unit = info.fields.get("timeUnit")
            result.time_unit = str(unit) if unit in ("s", "ms", STEP) else None
    elif info.kind == "profilingInfo":
        if (cpu := _amount(info, "cpuTime", where)) is not None:
            result.cpu = (result.cpu or 0) + cpu  # Eq. 12
        if (mem := _amount(info, "maxMem", where)) is not None:
            result.mem = max(result.mem or 0, mem)  # Eq. 13


def _amount(info: Info, name: str, where: Location) -> float | None:
    amount = info.fields.get(name)
    if amount is None or (isinstance(amount, int | float) and 0 <= amount < math.inf):
        return amount
    raise InputError(f"{name} must be a number that is not negative", where)
