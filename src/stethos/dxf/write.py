"""Messages as text, one to a line, in the original framework's spelling."""

import math
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from stethos.dxf.messages import (
    Ack,
    Answer,
    Command,
    Error,
    Info,
    Injection,
    Message,
    Sensors,
    Status,
)
from stethos.dxf.syntax import value_of
from stethos.system import Candidate

_PLAIN = re.compile(r"[\w.+\-]+", re.ASCII)
_NEEDS_ESCAPE = re.compile(r"[\\'\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_ESCAPES = {"\\": "\\\\", "'": "\\'", "\n": "\\n"}


def format_message(message: Message) -> str:
    """A message as one line of DXF's text.

    >>> format_message(Sensors(500, {"E240": 23.7, "valve": "half open"}))
    "sensors @500 { E240 = 23.7, valve = 'half open' };\\n"
    """
    time = message.time
    stamp = f"@{int(time) if time == int(time) else float(time)}"
    if isinstance(message, Ack):
        return f"ack {stamp};\n"
    if isinstance(message, Sensors):
        readings = message.values
        return f"sensors {stamp} {{ {', '.join(map(_reading, readings, readings.values()))} }};\n"
    if not isinstance(message, Command) and message.source:
        stamp += f" <{_name(message.source)}>"
    match message:
        case Command(_, values):
            text = f"command {stamp} {_pairs(values) or '{ }'}"
        case Injection(_, faults, is_injection):
            listed = ", ".join(_fault(f.component, f.mode, f.parameters) for f in faults)
            text = f"faultInjection {stamp} isInjection = {_value(is_injection)}, "
            text += f"fault = {{ {listed} }}"
        case Answer(_, detected, isolated, candidates, notes):
            text = f"diagnosis {stamp} {_pairs({'detection': detected, 'isolation': isolated})}, "
            text += f"candidates = {{ {', '.join(map(_candidate, candidates))} }}"
            text += f", notes = {_quoted(notes)}" if notes else ""
        case Status(_, status):
            text = f"scenarioStatus {stamp} {status}"
        case Error(_, cause):
            text = f"error {stamp} {_quoted(cause)}"
        case Info(kind, _, fields):
            text = f"{kind} {stamp} {_pairs(fields)}"
    return text + ";\n"


def _candidate(candidate: Candidate) -> str:
    sizes = candidate.details.get("parameters")
    sizes = sizes if isinstance(sizes, Mapping) else {}
    listed = [_fault(name, mode, sizes.get(name)) for name, mode in candidate.faults.items()]
    return f"{{ {', '.join(listed)} }} [weight = {_value(candidate.weight)}]"


def _fault(component: str, mode: str, parameters: Mapping[str, Any] | None) -> str:
    fault = f"{_name(component)} = {_name(mode)}"
    return f"{fault} [ {_pairs(parameters)} ]" if parameters else fault


@lru_cache(maxsize=1 << 15, typed=True)
def _reading(name: str, value: Any) -> str:
    return f"{_name(name)} = {_value(value)}"


def _pairs(values: Mapping[str, Any]) -> str:
    return ", ".join([f"{_name(name)} = {_value(value)}" for name, value in values.items()])


@lru_cache(maxsize=1 << 14)
def _name(name: str) -> str:
    return name if _PLAIN.fullmatch(name) else _quoted(name)


def _value(value: Any) -> str:
    if value is True or value is False:
        return "true" if value else "false"
    if isinstance(value, float):
        if math.isfinite(value):
            return float.__repr__(value)
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    if isinstance(value, str):
        return _name(value) if value and value_of(value) == value else _quoted(value)
    if isinstance(value, tuple):
        return f"{{ {', '.join(map(_value, value))} }}"
    if hasattr(value, "item"):
        return _value(value.item())
    return "null" if value is None else str(int(value))


def _quoted(text: str) -> str:
    escaped = _NEEDS_ESCAPE.sub(lambda m: _ESCAPES.get(m[0]) or f"\\u{ord(m[0]):04x}", text)
    return f"'{escaped}'"
