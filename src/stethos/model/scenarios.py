"""A model's scenarios in files: Livingstone's scripts, tables, and DXF's messages."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from stethos._base.files import PathLike, extension, read_text
from stethos._base.notices import warn
from stethos.errors import InputError, Location, NoEvidenceError, suggest
from stethos.model.observations import command_of, is_withdrawal
from stethos.model.structure import MAX_FILE_BYTES, Structure
from stethos.system import STEP, Observation, Scenario, Value

if TYPE_CHECKING:
    from stethos.trace import ReadOptions

_VERBS = ("progress", "assign", "unassign", "fc", "plan-steps", "scenario", "exit", "quit")
_STEPS = ("progress", "min-progress", "full-progress")  # they differ in what Livingstone 2 stores
_DEBUGGER = """echo propagate prune ltms-stats cclauses cprops cover explain conflict assumptions
    add remove show candidates classes find-candidates install state store clauses
    propositions variables values verify dump help oldest-time progress-style fc-style truncate
    prune-search ps find-fresh ff tracker-stats stats""".split()  # noqa: SIM905


class Script(NamedTuple):
    """What a Livingstone script says: a run, and perhaps a goal."""

    scenario: Scenario
    goal: dict[str, str]  # what is assigned after `plan-steps`
    plan_steps: int | None


def read_scenario(
    model: Structure, path: PathLike, reading: "ReadOptions | None" = None
) -> Scenario:
    """A script, DXF's messages or a table, by the file's extension."""
    if extension(path) == ".scr":
        script = read_script(model, path)
        if script.plan_steps is not None:
            cause = "this script states a goal, not observations; give it to stethos recover"
            raise InputError(cause, Location(str(path)))
        return script.scenario
    if extension(path) == ".scn":
        return _read_messages(model, path)
    from stethos.model.tables import read_table

    return read_table(model, path, reading)


def _read_messages(model: Structure, path: PathLike) -> Scenario:
    from stethos import dxf

    scenario = dxf.read_scenario(path)
    here = Location(str(path))
    for _, sensors, commands in scenario.observations:
        for name, reading in sensors.items():
            model.names.require(name, here)
            if reading is not None:
                model.assignment(name, reading, here)
        for name, value in commands.items():
            command_of(model, name, value, here)
    return replace(scenario, is_exact=True)


def read_script(model: Structure, path: PathLike) -> Script:
    """A Livingstone script (.scr), in which each `progress` starts a step."""
    steps: list[tuple[dict[str, Value | None], dict[str, Value]]] = [({}, {})]
    pending: dict[str, Value] = {}
    goal: dict[str, str] = {}
    bound = None
    skipped: dict[str, None] = {}
    for number, line in enumerate(read_text(path, MAX_FILE_BYTES).split("\n"), 1):
        verb, *others = line.partition("//")[0].split(None, 1) or [""]
        verb = verb.lower()
        rest = "".join(others).strip()
        here = Location(str(path), number)
        if verb in ("exit", "quit"):
            break
        if verb in ("assign", "unassign") and re.match(r"\d+#", rest):
            skipped[f"{verb} N#..."] = None  # it sets one of Livingstone 2's own variables
        elif verb in _STEPS:
            issued = dict(command_of(model, *pair, here) for pair in _pairs(rest, here))
            steps.append(({}, pending | issued))
            pending = {}
        elif verb == "assign":
            for pair in _pairs(rest or "nothing", here):
                name = model.names.require(pair[0], here)
                if bound is None and is_withdrawal(model, name, pair[1]):
                    steps[-1][0][name] = None
                    pending.pop(name, None)
                    continue
                name, value = model.assignment(*pair, here)
                if bound is not None:
                    goal[name] = value
                elif name in model.commands:
                    pending.update([command_of(model, name, value, here)])
                else:
                    steps[-1][0][name] = value
        elif verb == "unassign":
            name = model.names.require(rest, here)
            steps[-1][0][name] = None
            pending.pop(name, None)
            goal.pop(name, None)
        elif verb == "plan-steps":
            if not re.fullmatch(r"[0-9]{1,9}", rest):
                raise InputError("plan-steps takes a number of steps", here)
            bound = int(rest)
        elif verb in _DEBUGGER:
            skipped[verb] = None
        elif verb and verb not in _VERBS:
            hint = suggest(verb, _VERBS) or f"; use {', '.join(_VERBS[:4])}"
            raise InputError(f"unknown command {verb[:40]!r}{hint}", here)
    if steps == [({}, {})] and bound is None:
        raise NoEvidenceError("the script has no progress or assign", Location(str(path)))
    if skipped:
        warn(f"{path}: skipped the debugger commands {', '.join(skipped)}")
    observations = [Observation(time, *step) for time, step in enumerate(steps)]
    return Script(Scenario(Path(path).stem, observations, (), STEP, is_exact=True), goal, bound)


def _pairs(text: str, location: Location) -> Iterator[tuple[str, str]]:
    while text:
        pair = re.match(r"(\([^=]*\)|[^\s=]+)\s*=\s*([^\s=]+)\s*", text)
        if pair is None:
            raise InputError(f"expected variable=value, not {text[:60]!r}", location)
        yield pair[1], pair[2]
        text = text[pair.end() :]


def script_text(observations: Sequence[Observation], comment: str = "") -> str:
    """A script that `read_script` reads back. The first observation is of the initial state."""
    lines = [f"// {line}" for line in comment.splitlines()]
    held: dict[str, Value | None] = {}
    for step, observation in enumerate(observations):
        if step:
            issued = [f"{name}={value}" for name, value in observation.commands.items()]
            lines.append(" ".join(["progress", *issued]))
        for name, value in observation.sensors.items():
            if held.get(name) != value:
                lines.append(f"unassign {name}" if value is None else f"assign {name}={value}")
        held |= observation.sensors
    if len(observations) < 2 and not held:
        lines.append("progress")  # a script must say something
    return "\n".join([*lines, "fc", ""])
