"""A model as a folder of C: the diagnoser, the model's tables, and a main that reads CSV."""

import math
import string
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, islice, product
from pathlib import Path
from textwrap import fill
from typing import Any, NamedTuple

from stethos._base.files import PathLike
from stethos._base.options import option
from stethos._base.outputs import write_whole
from stethos.errors import InputError
from stethos.model import Model, Sensor
from stethos.model.tables import column_names
from stethos.model.tracking.fit import (
    IMPOSSIBLE,
    TICKS_A_SECOND,
    UNEXPLAINED,
    Tolerance,
    fault_cost,
)
from stethos.targets.diagnoser.diagrams import Diagrams
from stethos.verify.symbolic import OUT_OF_BUDGET

# How much a model's C diagnoser holds, and how much work a step can take.

FAULTS = 2
"""How many faults it is exact up to, unless another number is stated."""
MAX_FAULTS = 4
MAX_FAULT_MODES = 255
MAX_HYPOTHESES = 65_535
LEAST_SPARE = 32
SPARE_A_SET = 4
SPARE_UP_TO_BYTES = 56_000
"""By default, spare hypotheses beyond the least are added only while all fit in this much."""


class Sizes(NamedTuple):
    """The capacities of a diagnoser."""

    faults: int
    sets: int  # of up to so many faults, each of which always keeps its best hypothesis
    spare: int  # hypotheses beyond those
    mode_bits: list[int]  # of each component
    mask_bytes: int  # for one bit for each value of each observable
    hypothesis_bytes: int


def multisets(kinds: int, size: int) -> int:
    """How many ways there are to choose `size` of `kinds` things, with repeats."""
    return math.comb(kinds + size - 1, size) if size else 1


def sizes_of(model: Model, capacities: Mapping[str, int | str]) -> Sizes:
    """The sizes for these `faults` and `spare`, or an `InputError` if the model is too large."""
    if any(
        key not in ("faults", "spare") or not str(n).isdecimal() for key, n in capacities.items()
    ):
        raise InputError(f"for a model, {option('capacities')} takes faults=N or spare=N")
    faults = int(capacities.get("faults", FAULTS))
    if not 1 <= faults <= MAX_FAULTS:
        raise InputError(f"a diagnoser is compiled for 1 to {MAX_FAULTS} faults")
    components = model.components.values()
    fault_modes = sum(len(component.faults) for component in components)
    if not (fault_modes and model.observables):
        raise InputError(f"{model.name} needs a fault mode and an observable to be compiled")
    sets = sum(multisets(fault_modes, size) for size in range(faults + 1))
    mode_bits = [(len(component.modes) - 1).bit_length() for component in components]
    readings = sum(len(model.variables[name].values) for name in model.observables)
    mask_bytes = math.ceil(readings / 8)
    ages = 2 * (len(model.observables) + faults)
    packed = faults * (1 + mask_bytes) + max(1, math.ceil(sum(mode_bits) / 8))
    hypothesis_bytes = ages + packed + packed % 2 + 4
    room = min(SPARE_A_SET * sets, SPARE_UP_TO_BYTES // hypothesis_bytes - sets)
    spare = max(1, int(capacities.get("spare", max(LEAST_SPARE, room))))
    if fault_modes > MAX_FAULT_MODES or sets + spare > MAX_HYPOTHESES:
        raise InputError(
            f"{model.name} is too large to compile: its {fault_modes:,} fault modes make {sets:,} "
            f"sets of up to {faults}, in {(sets + spare) * hypothesis_bytes:,} bytes; the limits "
            f"are {MAX_FAULT_MODES} fault modes and {MAX_HYPOTHESES:,} hypotheses"
        )
    return Sizes(faults, sets, spare, mode_bits, mask_bytes, hypothesis_bytes)


# A model as a folder of C: the diagnoser, the model's tables, and a main that reads CSV.

_NONE = 0xFFFF  # for a level without a component, and an age that excuses nothing
_UNREAD = 0xFF
_PLAIN = f"{string.ascii_letters}{string.digits} ._-".encode()
_TYPE_BYTES = {"uint8_t": 1, "uint16_t": 2, "uint32_t": 4, "double": 8}


class _Table(NamedTuple):
    """A constant array in C."""

    kind: str
    name: str
    values: Sequence[float]


def export_diagnoser(
    model: Model, folder: PathLike, capacities: Mapping[str, int | str]
) -> dict[str, Any]:
    """Write the folder, and say what the diagnoser needs."""
    sizes = sizes_of(model, capacities)
    if any(len(model.variables[name].values) > _UNREAD for name in model.observables):
        raise InputError(f"to compile, an observable has at most {_UNREAD} values")
    try:
        diagrams = Diagrams(model)
    except OUT_OF_BUDGET:
        size = f"{len(model.components):,} components and {len(model.variables):,} variables"
        raise InputError(f"{model.name} is too large to compile: it has {size}") from None
    tolerance = Tolerance(model)
    tick = 1
    while not tolerance.counts_steps and max(tolerance.lags.values()) > (_NONE - 1) * tick:
        tick *= 10
    if max(tolerance.lags.values()) > (_NONE - 1) * tick:
        raise InputError(f"to compile, a settling time has under {_NONE:,} steps")
    initial = _initial(model, sizes)
    tables = [
        *_component_tables(model, sizes, diagrams),
        *_sensor_tables(model, tolerance, tick, diagrams),
        _Table("uint8_t", "initial_modes", [mode for modes in initial for mode in modes]),
    ]
    fault_modes = sum(len(component.faults) for component in model.components.values())
    nodes = 2 + sum(diagrams.layers.sizes)
    defines = {
        "COMPONENTS": len(model.components),
        "COMMANDS": len(model.commands),
        "OBSERVABLES": len(model.observables),
        "FAULT_MODES": fault_modes,
        "MAX_FAULTS": sizes.faults,
        "SETS": sizes.sets,
        "SPARE": sizes.spare,
        "MODE_BYTES": max(1, math.ceil(sum(sizes.mode_bits) / 8)),
        "MASK_BYTES": sizes.mask_bytes,
        "LEVELS": len(diagrams.layers.variables),
        "NODES": nodes,
        "MOVES": len(diagrams.moves),
        "INITIAL_STATES": len(initial),
        "UNEXPLAINED": UNEXPLAINED,
        "IMPOSSIBLE": IMPOSSIBLE,
        "TICK_SECONDS": 0 if tolerance.counts_steps else tick / TICKS_A_SECOND,
    }
    _write(Path(folder), model, tolerance, defines, tables)
    hypotheses = sizes.sets + sizes.spare
    state_bytes = hypotheses * sizes.hypothesis_bytes + 4 * nodes + 4 * len(model.observables) + 8
    table_bytes = sum(_TYPE_BYTES[table.kind] * len(table.values) for table in tables)
    parents = hypotheses - multisets(fault_modes, sizes.faults)
    # A prediction is two passes over the diagram, and a hypothesis takes at most seven in a step.
    one_pass = len(diagrams.layers.edges)
    children = parents * (fault_modes + 1) * (2 * one_pass + sizes.spare)
    return {
        "faults": sizes.faults,
        "fault_sets": sizes.sets,
        "spare": sizes.spare,
        "memory_bytes": state_bytes + table_bytes,
        "table_bytes": table_bytes,
        "worst_step_operations": children + hypotheses * (7 * one_pass + sizes.spare),
    }


def _initial(model: Model, sizes: Sizes) -> list[tuple[int, ...]]:
    choices = [
        [list(component.modes).index(mode) for mode in component.initial_modes]
        for component in model.components.values()
    ]
    initial = list(islice(product(*choices), sizes.spare + 1))
    if len(initial) > sizes.spare:
        cause = f"{model.name} can start in {math.prod(map(len, choices)):,} ways"
        raise InputError(
            f"{cause}; give initial modes, or more spare hypotheses in {option('capacities')}"
        )
    return initial


def _offsets(lengths: Iterable[int], first: int = 0) -> list[int]:
    return list(accumulate(lengths, initial=first))


def _component_tables(model: Model, sizes: Sizes, diagrams: Diagrams) -> list[_Table]:
    components = list(model.components.values())
    faults = [
        (place, list(component.modes).index(mode), fault_cost(rank))
        for place, component in enumerate(components)
        for mode, rank in component.faults.items()
    ]
    kinds = range(len(faults), -1, -1)
    ways = [multisets(left, size) for left in kinds for size in range(sizes.faults + 1)]
    places = {component.variable: place for place, component in enumerate(components)}
    variables, counts, edges = diagrams.layers
    widths = [len(model.variables[name].values) for name in variables]
    edge_counts = (count * width for count, width in zip(counts, widths, strict=True))
    idle = [model.variables[name].values.index(own.idle) for name, own in model.commands.items()]
    return [
        _Table("uint16_t", "mode_offset", _offsets(sizes.mode_bits)),
        _Table("uint16_t", "fault_component", [place for place, _, _ in faults]),
        _Table("uint8_t", "fault_mode", [mode for _, mode, _ in faults]),
        _Table("uint32_t", "fault_cost", [cost for _, _, cost in faults]),
        _Table("uint16_t", "multisets", ways),
        _Table("uint8_t", "idle", idle),
        _Table("uint16_t", "moves", [field for move in diagrams.moves for field in move]),
        _Table("uint16_t", "tests", diagrams.tests),
        _Table("uint16_t", "level_component", [places.get(name, _NONE) for name in variables]),
        _Table("uint16_t", "level_width", widths),
        _Table("uint16_t", "level_node", _offsets(counts, 2)),
        _Table("uint16_t", "level_edge", _offsets(edge_counts)),
        _Table("uint16_t", "edges", edges),
    ]


def _values(model: Model, tolerance: Tolerance) -> dict[str, list[str]]:
    """Each observable's values, as the diagnoser numbers them."""
    values: dict[str, list[str]] = {name: [] for name in model.observables}
    for name, value in tolerance.readings:
        values[name].append(value)
    return values


def _sensor_tables(
    model: Model, tolerance: Tolerance, tick: int, diagrams: Diagrams
) -> list[_Table]:
    names = model.observables
    merged = model.representative
    values = _values(model, tolerance)
    sensors = [model.sensors.get(name, Sensor()) for name in names]
    on_level = [
        [place for place, name in enumerate(names) if merged[name] == variable]
        for variable in diagrams.layers.variables
    ]
    own = [values[name].index(v) for name in names for v in model.variables[merged[name]].values]
    ranges = [
        values[name].index(value)
        for name, sensor in zip(names, sensors, strict=True)
        for value in sensor.values
    ]
    # With one after each observable's last, so that ranges and thresholds share their places.
    ceilings = [limit for s in sensors if s.thresholds for limit in (*s.thresholds, 0.0)]
    return [
        _Table("uint16_t", "first_reading", _offsets(map(len, values.values()))),
        _Table("uint8_t", "reading_of_edge", own),
        _Table("uint16_t", "level_sensor", _offsets(map(len, on_level))),
        _Table("uint16_t", "sensors", [place for level in on_level for place in level]),
        _Table("uint32_t", "misread_cost", [tolerance.costs[name] for name in names]),
        _Table("uint16_t", "lag", [math.ceil(tolerance.lags[name] / tick) for name in names]),
        _Table("uint8_t", "is_input", [int(model.is_given(name)) for name in names]),
        _Table("uint16_t", "first_range", _offsets(len(sensor.values) for sensor in sensors)),
        _Table("uint8_t", "range_reading", ranges),
        _Table("double", "range_ceiling", ceilings),
    ]


def _literal(text: str) -> str:
    """A C string. Whatever is not plain is written in octal, so a name cannot become code."""
    characters = (chr(byte) if byte in _PLAIN else f"\\{byte:03o}" for byte in text.encode())
    return f'"{"".join(characters)}"'


def _names(model: Model, tolerance: Tolerance) -> dict[str, list[str]]:
    """What the main needs to read a table and to print a candidate."""
    commands = [model.variables[name].values for name in model.commands]
    values = [*commands, *_values(model, tolerance).values()]
    faults = [f"{name} {mode}" for name, own in model.components.items() for mode in own.faults]
    lists = [f"(const char *const[]){{{', '.join(map(_literal, own))}, 0}}" for own in values]
    return {
        "const char *const model_column_names[]": list(map(_literal, column_names(model))),
        "const char *const *const model_value_names[]": lists,
        "const char *const model_fault_names[]": list(map(_literal, faults)),
    }


def _write(
    folder: Path,
    model: Model,
    tolerance: Tolerance,
    defines: Mapping[str, float],
    tables: list[_Table],
) -> None:
    for fixed in (Path(__file__).parent / "c").iterdir():
        write_whole(folder / fixed.name.removesuffix(".txt"), fixed.read_bytes())
    arrays = {f"const {table.kind} model_{table.name}[]": table.values for table in tables}
    names = _names(model, tolerance)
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
