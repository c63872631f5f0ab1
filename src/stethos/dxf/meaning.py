"""From a message's syntax to what it says."""

import math
from collections.abc import Callable, Iterable
from typing import cast

from stethos.dxf.messages import (
    STATUSES,
    Ack,
    Answer,
    Command,
    Error,
    Field,
    Info,
    Injection,
    Message,
    Sensors,
    Status,
)
from stethos.dxf.syntax import Item, Tree, text_of, value_of
from stethos.errors import InputError, suggest
from stethos.system import Candidate, Fault, Value

_INFOS = ("profilingInfo", "scenarioInfo", "recoveryInfo", "ambiguityGroup", "normalizationFactor")


def interpret(tree: Tree) -> Message:
    kind = _KINDS.get(tree.kind.lower())
    if kind is None:
        hint = suggest(tree.kind[:40], _KINDS.values())
        raise InputError(f"{tree.kind[:40]!r} is no kind of message{hint}")
    if kind in _INFOS:
        items = _unwrapped(tree.items)
        fields = {item.key or str(i): _field(item) for i, item in enumerate(items)}
        return Info(kind, tree.time or 0, fields, tree.source)
    if tree.time is None:
        raise InputError(f"the time is missing, as in '{kind} @1000'")
    return _READERS[kind](tree.time, tree.source, tree.items)


def check_weights(weights: Iterable[object]) -> None:
    """Weights need not sum to 1, but dividing by their sum must be possible."""
    listed = list(weights)
    for weight in listed:
        if isinstance(weight, bool) or not isinstance(weight, int | float):
            raise InputError(f"the weight {weight!r} is not a number")
        if not 0 <= weight < math.inf:
            raise InputError(f"the weight {weight!r} is negative or not finite")
    if listed and not any(listed):
        raise InputError("every weight is zero")


def _sensors(time: float, source: str, items: list[Item]) -> Sensors:
    return Sensors(time, _values(_unwrapped(items)))


def _command(time: float, source: str, items: list[Item]) -> Command:
    return Command(time, _present(_unwrapped(items)))


def _injection(time: float, source: str, items: list[Item]) -> Injection:
    fields = _fields(items, required=["fault"], optional=["isInjection", "parameters"])
    shared = _present(_group(fields["parameters"])) if "parameters" in fields else {}
    faults = tuple(
        Fault(time, component, text_of(_token(item)), shared | _present(item.notes))
        for component, item in _keyed(_group(fields["fault"])).items()
    )
    is_injection = "isInjection" not in fields or _flag(fields["isInjection"])
    return Injection(time, faults, is_injection, source)


def _answer(time: float, source: str, items: list[Item]) -> Answer:
    fields = _fields(items, ["detection", "isolation"], ["candidates", "weights", "notes"])
    listed = _group(fields["candidates"]) if "candidates" in fields else []
    weights = [_values(item.notes).get("weight", 1.0) for item in listed]
    if "weights" in fields and (given := _group(fields["weights"])):
        if len(given) != len(listed):
            raise InputError(f"there are {len(listed)} candidates and {len(given)} weights")
        weights = [value_of(_token(item)) for item in given]
    else:
        for item in listed:
            _fields(item.notes, [], ["weight"])
    check_weights(weights)
    candidates = tuple(map(_candidate, listed, cast(list[float], weights)))
    notes = text_of(_token(fields["notes"])) if "notes" in fields else ""
    detected, isolated = _flag(fields["detection"]), _flag(fields["isolation"])
    return Answer(time, detected, isolated, candidates, notes, source)


def _candidate(item: Item, weight: float) -> Candidate:
    faults = _keyed(_group(item))
    modes = {component: text_of(_token(fault)) for component, fault in faults.items()}
    sizes = {component: _present(fault.notes) for component, fault in faults.items() if fault.notes}
    return Candidate(modes, float(weight), {"parameters": sizes} if sizes else {})


def _status(time: float, source: str, items: list[Item]) -> Status:
    status = _only_text(items).upper()
    if status not in STATUSES:
        raise InputError(f"{status[:40]!r} is no status{suggest(status[:40], STATUSES)}")
    return Status(time, status, source)


def _error(time: float, source: str, items: list[Item]) -> Error:
    return Error(time, _only_text(items), source)


def _ack(time: float, source: str, items: list[Item]) -> Ack:
    if items:
        raise InputError("expected ';' after the time")
    return Ack(time)


_READERS: dict[str, Callable[[float, str, list[Item]], Message]] = {
    "sensors": _sensors,
    "command": _command,
    "faultInjection": _injection,
    "diagnosis": _answer,
    "scenarioStatus": _status,
    "error": _error,
    "ack": _ack,
}
_KINDS = {kind.lower(): kind for kind in [*_READERS, *_INFOS]}


def _unwrapped(items: list[Item]) -> list[Item]:
    is_braced = len(items) == 1 and items[0].key is None and isinstance(items[0].body, list)
    return _group(items[0]) if is_braced else items


def _keyed(items: list[Item]) -> dict[str, Item]:
    keyed = {}
    for item in items:
        if item.key is None:
            raise InputError(f"expected 'name = value', not {_shown(item)}")
        if item.key in keyed:
            raise InputError(f"{item.key!r} is given twice")
        keyed[item.key] = item
    return keyed


def _fields(items: list[Item], required: list[str], optional: list[str]) -> dict[str, Item]:
    known = {name.lower(): name for name in [*required, *optional]}
    fields = {known.get(key.lower(), key): item for key, item in _keyed(items).items()}
    for key in fields:
        if key.lower() not in known:
            raise InputError(f"unknown field {key[:40]!r}{suggest(key[:40], known.values())}")
    for key in required:
        if key not in fields:
            raise InputError(f"{key!r} is missing")
    return fields


def _values(items: list[Item]) -> dict[str, Value | None]:
    return {key: value_of(_token(item)) for key, item in _keyed(items).items()}


def _present(items: list[Item]) -> dict[str, Value]:
    return {key: value for key, value in _values(items).items() if value is not None}


def _field(item: Item) -> Field:
    return value_of(item.body) if isinstance(item.body, str) else tuple(map(_field, item.body))


def _token(item: Item) -> str:
    if not isinstance(item.body, str):
        raise InputError(f"expected one value for {_shown(item)}")
    return item.body


def _group(item: Item) -> list[Item]:
    if isinstance(item.body, str):
        raise InputError(f"expected braces for {_shown(item)}")
    return item.body


def _flag(item: Item) -> bool:
    flag = value_of(_token(item))
    if not isinstance(flag, bool):
        raise InputError(f"{item.key!r} must be true or false")
    return flag


def _only_text(items: list[Item]) -> str:
    if len(items) != 1:
        raise InputError("expected one word or quoted text after the time")
    return text_of(_token(items[0]))


def _shown(item: Item) -> str:
    return repr((item.key or (item.body if isinstance(item.body, str) else "{…}"))[:40])
