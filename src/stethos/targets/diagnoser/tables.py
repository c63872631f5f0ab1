"""A model's clauses, modes, sensors and timed transitions, as the constant arrays of its C."""

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

from stethos._base.sat import TOP
from stethos.model.encoding import Encoding
from stethos.model.extension import Extension
from stethos.model.parts import Sensor
from stethos.model.tracking.states import States
from stethos.model.tracking.tolerance import Tolerance, fault_cost

NEVER = 0xFFFF
SOUND, FAULTY, UNKNOWN_FAULT = range(3)  # as in fit.h


class Table(NamedTuple):
    """A constant array in C."""

    kind: str
    name: str
    values: Sequence[float]


def code(literal: int) -> int:
    """A literal as solver.h numbers it."""
    return 2 * abs(literal) + (literal < 0)


def _offsets(name: str, lists: Iterable[Sequence[object]]) -> Table:
    """Where each list starts, once they are joined."""
    return Table("uint16_t", f"first_{name}", list(accumulate(map(len, lists), initial=0)))


def _joined(kind: str, name: str, lists: Iterable[Iterable[float]]) -> Table:
    return Table(kind, name, [value for values in lists for value in values])


def clause_tables(encoding: Encoding) -> list[Table]:
    """The clauses, and the clauses in which each literal is used."""
    # Each also has the literal that is always false, so that a unit clause propagates at the start.
    distinct = (
        {*clause, -TOP} if len(set(clause)) < 2 else set(clause) for clause in encoding.clauses
    )
    clauses = [sorted(map(code, clause)) for clause in distinct]
    uses: list[list[int]] = [[] for _ in range(code(-encoding.top) + 1)]
    for number, clause in enumerate(clauses):
        for literal in clause:
            uses[literal].append(number)
    return [
        _offsets("literal", clauses),
        _joined("uint16_t", "literals", clauses),
        _offsets("use", uses),
        _joined("uint16_t", "uses", uses),
    ]


def component_tables(extension: Extension, states: States) -> list[Table]:
    """The modes with their moves, the faults, and the commands."""
    machines = states.machines
    moves = [leaving for machine in machines for leaving in machine.moves]
    kinds = [
        UNKNOWN_FAULT if (machine.name, mode) in extension.unknown else int(place in machine.faults)
        for machine in machines
        for place, mode in enumerate(machine.modes)
    ]
    model = extension.model
    names = map(states.fault_names, range(len(states.faults)))
    values = {name: model.variables[name].values for name in model.commands}
    orders = [[code(states.encoding.values[name][v]) for v in values[name]] for name in values]
    return [
        _offsets("mode", (machine.modes for machine in machines)),
        _joined("uint16_t", "mode_literal", (map(code, machine.literals) for machine in machines)),
        Table("uint8_t", "mode_kind", kinds),
        _offsets("move", moves),
        Table("uint8_t", "move_target", [move.target for leaving in moves for move in leaving]),
        Table(
            "uint16_t", "move_guard", [code(move.guard) for leaving in moves for move in leaving]
        ),
        Table("uint16_t", "fault_component", [fault.component for fault in states.faults]),
        Table("uint8_t", "fault_mode", [fault.mode for fault in states.faults]),
        Table("uint32_t", "fault_cost", list(map(fault_cost, states.faults))),
        Table("uint8_t", "fault_is_vague", [int(name in model.vague_faults) for name in names]),
        _offsets("order", orders),
        _joined("uint16_t", "order_literal", orders),
        _joined("uint16_t", "order_command", ([k] * len(order) for k, order in enumerate(orders))),
        Table(
            "uint8_t", "idle", [values[name].index(model.commands[name].idle) for name in values]
        ),
    ]


def reading_values(tolerance: Tolerance) -> dict[str, list[str]]:
    """Each observable's values, as the diagnoser numbers them."""
    values: dict[str, list[str]] = {}
    for name, value in tolerance.readings:
        values.setdefault(name, []).append(value)
    return values


def sensor_tables(states: States, tolerance: Tolerance, tick: int) -> list[Table]:
    """The readings, their costs and lags, and the thresholds."""
    model = states.model
    values = reading_values(tolerance)
    sensors = {name: model.sensors.get(name, Sensor()) for name in values}
    literals = [code(states.encoding.values[name][value]) for name, value in tolerance.readings]
    ranges = [list(map(values[name].index, sensor.values)) for name, sensor in sensors.items()]
    # With one after each observable's last, so that ranges and thresholds share their places.
    ceilings = ([*sensor.thresholds, 0.0] for sensor in sensors.values() if sensor.thresholds)
    return [
        _offsets("reading", values.values()),
        Table("uint16_t", "reading_literal", literals),
        Table("uint32_t", "misread_cost", [tolerance.costs[name] for name in values]),
        Table("uint16_t", "lag", [math.ceil(tolerance.lags[name] / tick) for name in values]),
        Table("uint8_t", "is_input", [int(model.is_given(name)) for name in values]),
        _offsets("range", ranges),
        _joined("uint8_t", "range_reading", ranges),
        _joined("double", "range_ceiling", ceilings),
    ]


def timer_tables(
    extension: Extension, states: States, tolerance: Tolerance, tick: int
) -> list[Table]:
    """The timed transitions, and the readings that show them to be over."""
    timers = extension.timed
    parts = list(extension.model.components)
    values = reading_values(tolerance)
    modes = [list(extension.model.components[timed.component].modes) for timed in timers]
    moves = list(zip(modes, (timed.transition for timed in timers), strict=True))
    guards = [code(states.encoding.literal(timed.transition.guard)) for timed in timers]
    signs = [timed.sign for timed in timers]
    return [
        Table("uint16_t", "timer_component", [parts.index(timed.component) for timed in timers]),
        Table("uint8_t", "timer_source", [known.index(move.source) for known, move in moves]),
        Table("uint8_t", "timer_target", [known.index(move.target) for known, move in moves]),
        Table("uint16_t", "timer_guard", guards),
        Table(
            "uint16_t", "timer_least", [math.ceil(least / tick) for least, _ in tolerance.delays]
        ),
        Table("uint16_t", "timer_most", [math.ceil(most / tick) for _, most in tolerance.delays]),
        Table(
            "uint16_t", "sign_observable", [list(values).index(s[0]) if s else NEVER for s in signs]
        ),
        Table("uint8_t", "sign_reading", [values[s[0]].index(s[1]) if s else 0 for s in signs]),
    ]
