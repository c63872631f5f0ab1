"""Commands and readings as they are given, in a model's own spelling."""

from collections.abc import Mapping

from stethos.errors import InputError, Location, suggest
from stethos.model.names import find_value
from stethos.model.structure import Structure
from stethos.system import Observation, Value

_WITHDRAWN = ("?", "unknown")


def command_of(
    model: Structure, name: str, value: object, location: Location | None = None
) -> tuple[str, str]:
    """A command and a value that it can be issued as, in the model's spelling."""
    name, value = model.assignment(name, value, location)
    command = model.representative[name]
    if command not in model.commands:
        raise InputError(f"{name} is not a command{suggest(name, model.commands)}", location)
    if value not in (*model.commands[command].values, model.commands[command].idle):
        raise InputError(f"the command {name} cannot be issued as {value}", location)
    return command, value


def is_withdrawal(model: Structure, name: str, text: str) -> bool:
    """Whether a text says that a variable has no reading, and is none of its own values."""
    return text.lower() in _WITHDRAWN and not find_value(text, model.variables[name].values)


def take_in(
    model: Structure, held: Mapping[str, str], observation: Observation
) -> tuple[dict[str, str], dict[str, str]]:
    """An observation's commands, and the readings that hold after it, in the model's spelling."""
    commands = dict(command_of(model, *issued) for issued in observation.commands.items())
    readings = dict(held)
    for name, value in observation.sensors.items():
        if value is not None and readings.get(name) == value:
            continue
        name = model.names.require(name)
        if model.representative[name] in model.commands:
            continue  # it only echoes a command, which is idle again
        if value is None:
            readings.pop(name, None)
        else:
            readings[name] = model.assignment(name, value)[1]
    return commands, readings


class StepBoundary:
    """Tells the observations that begin a step from those that add to the last one."""

    def __init__(self) -> None:
        self._time: float = 0
        self._read: dict[str, Value] = {}  # in the present step

    def is_crossed(self, observation: Observation, commands: Mapping[str, str]) -> bool:
        """Another reading of the same sensor begins a step, so that neither goes unjudged."""
        read = {name: value for name, value in observation.sensors.items() if value is not None}
        is_new = bool(commands) or observation.time != self._time
        is_new = is_new or any(self._read.get(name, value) != value for name, value in read.items())
        self._time = observation.time
        self._read = read if is_new else self._read | read
        return is_new
