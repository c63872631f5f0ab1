"""A model as a folder of C: the diagnoser, the model's tables, and a main that reads CSV."""

import math
from collections.abc import Mapping
from itertools import islice, product
from pathlib import Path
from textwrap import fill
from typing import Any

from stethos._base.files import PathLike
from stethos._base.options import option
from stethos._base.outputs import write_whole
from stethos.errors import InputError
from stethos.model import Formula, Model
from stethos.model.extension import Extension
from stethos.model.tables import column_names
from stethos.model.tracking import fit, planner
from stethos.model.tracking.beam import Limits
from stethos.model.tracking.recovery import STEPS
from stethos.model.tracking.states import States
from stethos.model.tracking.tolerance import (
    IMPOSSIBLE,
    TICKS_A_SECOND,
    UNEXPLAINED,
    Tolerance,
    fault_cost,
)
from stethos.model.tracking.tolerant import MAX_SURPRISE
from stethos.targets.c_export import c_text
from stethos.targets.diagnoser import tables
from stethos.targets.diagnoser.tables import NEVER, Table, code, reading_values

CAPACITIES = {"faults": 2, "spare": 100}
"""How many faults can be open at once, and how many hypotheses are kept, unless it is stated."""
MAX_FAULTS = 4
MAX_MOVES = 8
MAX_VALUES = 255
MAX_TIMERS = 32
_LIMITS = {
    "ANSWERS": 512,  # that are remembered
    "MAX_CONFLICTS": 100,  # in one question to the solver
    "PLAN_STEPS": STEPS,
    "PLAN_COMMANDS": 8,
    "PLAN_CANDIDATES": 16,
    "PLAN_STATES": 64,
    "PLAN_MEMORY": 2048,  # the sets of states that are known to have been searched
    "PLAN_WORK": 500_000,
}
_TYPE_BYTES = {"uint8_t": 1, "uint16_t": 2, "uint32_t": 4, "double": 8}


def _capacities(given: Mapping[str, int | str]) -> tuple[int, int]:
    if any(key not in CAPACITIES or not str(size).isdecimal() for key, size in given.items()):
        raise InputError(f"for a model, {option('capacities')} takes faults=N or spare=N")
    faults, spare = (int(given.get(key, usual)) for key, usual in CAPACITIES.items())
    if not (1 <= faults <= MAX_FAULTS and 2 <= spare <= NEVER):
        raise InputError(f"faults are from 1 to {MAX_FAULTS}, and spare is from 2 to {NEVER:,}")
    return faults, spare


def tick_of(tolerance: Tolerance) -> int:
    """The least power of ten of the tracker's ticks in which the longest time has 16 bits."""
    longest = max([*tolerance.lags.values(), *(most for _, most in tolerance.delays)])
    if tolerance.counts_steps and longest >= NEVER:
        raise InputError(f"to compile, a time has under {NEVER:,} steps")
    return int(10 ** math.ceil(math.log10(max(1, longest / (NEVER - 1)))))


def _check_size(model: Model, states: States, arrays: list[Table], has_goal: bool) -> None:
    variables = states.model.variables.values()
    moves = [len(leaving) for machine in states.machines for leaving in machine.moves]
    entries = (len(table.values) for table in arrays if table.name != "initial_modes")
    for what, size, limit in [
        ("entries in a table", max(entries), NEVER - 3),
        ("values of a variable", max(len(variable.values) for variable in variables), MAX_VALUES),
        ("ways out of a mode", max(moves), MAX_MOVES),
        ("timed transitions", len(states.model.commands) - len(model.commands), MAX_TIMERS),
    ]:
        if size > limit:
            raise InputError(
                f"{model.name} is too large to compile: {size:,} {what}, of {limit:,} at most"
            )
    transitions = (move for part in model.components.values() for move in part.transitions)
    if has_goal and any(move.cost not in (None, 1) for move in transitions):
        raise InputError("the C planner counts commands, so no transition can have another :cost")


def export_diagnoser(
    model: Model,
    folder: PathLike,
    capacities: Mapping[str, int | str],
    goal: Formula | None,
    keep: Formula,
    has_main: bool,
) -> dict[str, Any]:
    """Write the folder, and say what the diagnoser needs."""
    faults, spare = _capacities(capacities)
    if not model.observables:
        raise InputError(f"{model.name} needs an observable to be compiled")
    extension = Extension(model, has_unknown_faults=True)
    states = States(extension.model)
    aim = {"GOAL": keep if goal is None else goal, "KEEP": keep}
    literals = {name: code(states.encoding.literal(formula)) for name, formula in aim.items()}
    tolerance = Tolerance(extension)
    tick = tick_of(tolerance)
    initial = _initial(extension, spare)
    arrays = [
        *tables.component_tables(extension, states),
        *tables.sensor_tables(states, tolerance, tick),
        *tables.timer_tables(extension, states, tolerance, tick),
        *tables.clause_tables(states.encoding),
        Table("uint8_t", "initial_modes", [mode for modes in initial for mode in modes]),
    ]
    _check_size(model, states, arrays, goal is not None)
    timers = len(extension.timed)
    can_lag = any(tolerance.lags.values())
    stated_faults = len(states.faults) - len(extension.unknown)
    bits = max(len(states.faults), len(tolerance.readings))
    sizes = {
        "COMPONENTS": len(states.machines),
        "STATED_COMPONENTS": len(model.components),
        "COMMANDS": len(model.commands),
        "ORDER_VALUES": sum(len(model.variables[name].values) for name in model.commands),
        "OBSERVABLES": len(model.observables),
        "READINGS": len(tolerance.readings),
        "TIMERS": timers,
        "VARIABLES": states.encoding.top + 1,
        "FAULT_MODES": len(states.faults),
        "MAX_FAULTS": faults,
        "SPARE": spare,
        "INITIAL_STATES": len(initial),
        "ANSWER_BYTES": max(len(states.machines), timers, math.ceil(bits / 8)),
        "MAX_OUTCOMES": fit.MAX_OUTCOMES,
        "MAX_TRIES": fit.MAX_BRANCHES + len(model.observables),
        "ROUNDS": planner.rounds_of(extension),
        "PLAN_TICKS": planner.COMMANDING
        * (1 if tolerance.counts_steps else TICKS_A_SECOND)
        // tick,
        "HAS_GOAL": int(goal is not None),
        "HAS_INPUTS": int(bool(tolerance.inputs)),
        "CAN_LAG": int(can_lag),
        "IS_SMALL": int(can_lag and stated_faults <= Limits().thorough),
        "DEPTH": Limits().depth,
        "MAX_SURPRISE": MAX_SURPRISE,
        "CHEAPEST_FAULT": min(map(fault_cost, states.faults)),
        "GUESS": tolerance.guess,
        "UNEXPLAINED": UNEXPLAINED,
        "IMPOSSIBLE": IMPOSSIBLE,
        **_LIMITS,
        **literals,
    }
    seconds = 0 if tolerance.counts_steps else tick / TICKS_A_SECOND
    names = _names(extension, states, tolerance)
    for fixed in (Path(__file__).parent / "c").iterdir():
        if has_main or fixed.name not in ("main.c", "Makefile.txt"):
            write_whole(Path(folder, fixed.name.removesuffix(".txt")), fixed.read_bytes())
    _write(Path(folder), {**sizes, "TICK_SECONDS": seconds}, arrays, names)
    table_bytes = sum(_TYPE_BYTES[table.kind] * len(table.values) for table in arrays)
    return {
        "faults": faults,
        "spare": spare,
        "tick_seconds": seconds,
        "memory_bytes": _state_bytes(sizes) + table_bytes,
        "table_bytes": table_bytes,
    }


def _state_bytes(sizes: Mapping[str, int]) -> int:
    """The size of an `stx_diagnoser`."""

    def padded(size: int, to: int) -> int:
        return math.ceil(size / to) * to

    observables = sizes["OBSERVABLES"]
    halves = sizes["MAX_FAULTS"] + sizes["READINGS"] + 2 * (sizes["TIMERS"] + 1)
    beam = 4 + sizes["SPARE"] * padded(12 + 2 * halves + sizes["COMPONENTS"], 4)
    answers = sizes["ANSWERS"] * (12 + padded(sizes["ANSWER_BYTES"], 4))
    solver = padded(9 * sizes["VARIABLES"] + 6, 2)
    conflicts = (observables + 1) * padded(3 + observables // 8, 2)
    return padded(padded(answers + solver + conflicts, 8) + 2 * beam + 6 * observables + 8, 8)


def _initial(extension: Extension, spare: int) -> list[tuple[int, ...]]:
    choices = [
        [list(component.modes).index(mode) for mode in component.initial_modes]
        for component in extension.model.components.values()
    ]
    initial = list(islice(product(*choices), spare + 1))
    if len(initial) > spare:
        cause = f"{extension.model.name} can start in {math.prod(map(len, choices)):,} ways"
        raise InputError(
            f"{cause}; give initial modes, or more spare hypotheses in {option('capacities')}"
        )
    return initial


def _names(extension: Extension, states: States, tolerance: Tolerance) -> dict[str, list[str]]:
    """What the main needs to read a table and to print a candidate and a plan."""
    model = extension.stated
    commands = [model.variables[name].values for name in model.commands]
    values = [*commands, *reading_values(tolerance).values()]
    faults = [" ".join(states.fault_names(fault)) for fault in range(len(states.faults))]
    waits = [planner.wait_step(extension, timed) for timed in extension.timed]
    lists = [f"(const char *const[]){{{', '.join(map(c_text, value))}, 0}}" for value in values]
    return {
        "const char *const model_column_names[]": list(map(c_text, column_names(model))),
        "const char *const *const model_value_names[]": lists,
        "const char *const model_fault_names[]": list(map(c_text, faults)),
        "const char *const model_wait_names[]": [
            *(c_text(f"{step['wait']} within {step['within']:g}") for step in waits),
            "0",
        ],
    }


def _write(
    folder: Path,
    defines: Mapping[str, float],
    constants: list[Table],
    names: Mapping[str, list[str]],
) -> None:
    arrays = {f"const {table.kind} model_{table.name}[]": table.values for table in constants}
    header = [
        "/* Written by stethos compile: this model's sizes and tables. */",
        "#ifndef MODEL_H\n#define MODEL_H\n\n#include <stdint.h>\n",
        *(f"#define MODEL_{name} {value!r}" for name, value in defines.items()),
        "",
        *(f"extern {declaration};" for declaration in arrays),
        "\n/* In names.c: the commands' and then the observables' columns and values. */",
        *(f"extern {declaration};" for declaration in names),
        "\n#endif\n",
    ]
    write_whole(folder / "model.h", "\n".join(header))
    source = ['#include "model.h"\n']
    for declaration, values in arrays.items():
        listed = fill(", ".join(map(repr, values or [0])), 96, break_on_hyphens=False)
        source.append(f"{declaration} = {{\n{listed}}};")
    write_whole(folder / "model.c", "\n".join(source) + "\n")
    source = ['#include "model.h"\n']
    for declaration, texts in names.items():
        source += [f"{declaration} = {{", *(f"    {text}," for text in texts), "};"]
    write_whole(folder / "names.c", "\n".join(source) + "\n")
